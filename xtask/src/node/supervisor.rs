//! The `unshare` process that holds a set of namespaces. When it is killed, the kernel ends everything in them.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, bail};
use rustix::process::{Pid, Signal};

use super::{POLL, READY_FILE};

pub(super) struct Supervisor {
    /// Has its process id, its log and [`READY_FILE`].
    dir: PathBuf,
    /// How its command line ends.
    signature: String,
}

impl Supervisor {
    /// What every one gives `unshare`.
    pub const FLAGS: [&str; 5] = ["--mount", "--pid", "--fork", "--kill-child", "--mount-proc"];

    /// Its command ends with `words` and the cluster's folder.
    pub fn new<const N: usize>(dir: PathBuf, words: [&str; N], cluster: &Path) -> Self {
        Self { dir, signature: format!("{}\0{}\0", words.join("\0"), cluster.display()) }
    }

    /// Returns once the first process inside has said that it is ready.
    pub async fn start(&self, mut command: Command) -> Result<()> {
        let (ready, log_path) = (self.dir.join(READY_FILE), self.dir.join("init.log"));
        if ready.exists() {
            fs::remove_file(&ready)?;
        }
        let log = File::create(&log_path)?;
        let mut child = command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).process_group(0).spawn()?;
        fs::write(self.dir.join("pid"), child.id().to_string())?;
        while !ready.exists() {
            if child.try_wait()?.is_some() {
                bail!("the node did not start:\n{}", fs::read_to_string(&log_path)?);
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }

    /// Process ids are reused, so the one on file counts only if it still has our command line.
    pub fn pid(&self) -> Option<Pid> {
        let pid: i32 = fs::read_to_string(self.dir.join("pid")).ok()?.parse().ok()?;
        let command = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
        Pid::from_raw(pid).filter(|_| command.ends_with(self.signature.as_bytes()))
    }

    pub fn kill(&self) -> Result<()> {
        Ok(self.pid().map_or(Ok(()), |pid| rustix::process::kill_process(pid, Signal::KILL))?)
    }
}
