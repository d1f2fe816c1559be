//! Processes and folders that cannot outlive this process, however it ends.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{LazyLock, mpsc};

use anyhow::{Context, Result, bail};

/// A background process. It is killed when this value is dropped, or when this process dies.
#[derive(Debug)]
pub struct Daemon {
    child: Child,
    log: PathBuf,
}

impl Daemon {
    /// A command for [`Daemon::spawn`], which the kernel will kill along with its parent.
    pub fn command(program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("setpriv");
        command.args(["--pdeathsig", "KILL"]).arg(program);
        command
    }

    /// Starts a command from [`Daemon::command`], with its output appended to `log`.
    pub fn spawn(mut command: Command, log: impl Into<PathBuf>) -> Result<Self> {
        let log: PathBuf = log.into();
        let output = File::options().create(true).append(true).open(&log)?;
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        let child = spawn_from_long_lived_thread(command).context("starting setpriv, which is in util-linux")?;
        Ok(Self { child, log })
    }

    /// The process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// How the process ended, if it has.
    pub fn exit_status(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.child.try_wait()?)
    }

    /// All that the process has printed.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// Fails, with the end of the log, if the process has ended.
    pub fn ensure_running(&mut self) -> Result<()> {
        let Some(status) = self.exit_status()? else { return Ok(()) };
        let output = self.output();
        let lines: Vec<&str> = output.lines().collect();
        bail!("{status}; {} ends with:\n{}", self.log.display(), lines[lines.len().saturating_sub(15)..].join("\n"))
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The parent-death signal fires when the spawning *thread* ends, and each test has a thread of its own.
fn spawn_from_long_lived_thread(command: Command) -> Result<Child> {
    type Order = (Command, mpsc::Sender<io::Result<Child>>);
    static SPAWN_REQUESTS: LazyLock<mpsc::Sender<Order>> = LazyLock::new(|| {
        let (sender, orders) = mpsc::channel::<Order>();
        std::thread::spawn(move || {
            for (mut command, reply) in orders {
                let _ = reply.send(command.spawn());
            }
        });
        sender
    });
    let (reply, child) = mpsc::channel();
    SPAWN_REQUESTS.send((command, reply))?;
    Ok(child.recv()??)
}

/// A temporary folder that is removed even if it is held in a `static`, or this process is killed.
#[derive(Debug)]
pub struct Scratch {
    path: PathBuf,
    cleaner: Child,
}

impl Scratch {
    /// Makes the folder, readable by this user alone.
    pub fn new() -> Result<Self> {
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let path = tempfile::Builder::new().prefix("evenkeel-").permissions(private).tempdir()?.keep();
        // The cleaner's input closes when we end. In a process group of its own, it does not get our Ctrl-C.
        let cleaner = Command::new("sh")
            .args(["-c", r#"read _; rm -rf "$0" || { sleep 1; rm -rf "$0"; }"#])
            .arg(&path)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        Ok(Self { path, cleaner })
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Waiting closes the cleaner's input first.
        let _ = self.cleaner.wait();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_daemon_outlives_the_thread_that_started_it_but_not_its_handle() {
        let scratch = Scratch::new().unwrap();
        let log = scratch.path().join("log");
        let start = move || {
            let mut command = Daemon::command("sh");
            command.args(["-c", "echo started; exec sleep 600"]);
            let daemon = Daemon::spawn(command, log).unwrap();
            while daemon.output().is_empty() {
                std::thread::yield_now();
            }
            daemon
        };
        let mut daemon = std::thread::spawn(start).join().unwrap();
        daemon.ensure_running().unwrap();

        let leftovers = [PathBuf::from(format!("/proc/{}", daemon.id())), scratch.path().to_owned()];
        drop((daemon, scratch));
        assert_eq!(leftovers.map(|path| path.exists()), [false, false]);
    }
}
