//! The part of `cargo xtask` that has no dependency, and so can speak in the first second.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::process::{Command, Stdio};
use std::time::SystemTime;

/// Each demo's name, and what it shows. The first is the default.
pub const DEMOS: [(&str, &str); 6] = [
    ("mongodb", "a MongoDB replica set goes from 3 members to 5 and back, and loses no write"),
    ("backup", "a dropped MongoDB collection comes back as it was at a chosen second"),
    ("kafka", "Kafka goes from 3 brokers to 6 and back under a producer, and then a fleet goes quiet"),
    ("expose", "annotated Services get URLs and certificates"),
    ("openstack", "an OpenStack control plane is installed in one rollout"),
    ("upgrade", "an OLM operator is upgraded one release at a time, and waits for its platform"),
];
/// When a demo began, in seconds since 1970.
pub const BEGAN: &str = "EVENKEEL_DEMO_BEGAN";

/// The parts of a demo, in order.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// `xtask` and the libraries that it shares with `evenkeel`.
    Tooling,
    /// `evenkeel`, the downloads and the images.
    Programs,
    /// The cluster, and the demo itself.
    Run,
}

impl Step {
    /// Says that it begins. Outside a demo, it says nothing.
    pub fn announce(self) {
        if let Some(began) = std::env::var(BEGAN).ok().and_then(|began| began.parse().ok()) {
            self.announce_since(began);
        }
    }

    /// Says that it begins, and how long after `began`.
    pub fn announce_since(self, began: u64) {
        let what = match self {
            Self::Tooling => "compiling the tooling; the first time, this is the longest step",
            Self::Programs => "compiling evenkeel, and fetching what this demo runs",
            Self::Run => "starting Kubernetes, and running the demo",
        };
        let elapsed = now().saturating_sub(began);
        eprintln!("\n[{}/3, at {}:{:02}] {what}", self as u8 + 1, elapsed / 60, elapsed % 60);
    }
}

/// Seconds since 1970.
pub fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

/// The Cargo that started this program.
pub fn cargo() -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    // Build scripts watch these, so passing on what `cargo run` set for us would rebuild their crates.
    for (name, _) in std::env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// Whether there is such a program on the `PATH`, or such a file if the path is absolute.
pub fn is_installed(file: &str) -> bool {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).any(|dir| dir.join(file).exists())
}

/// A command that runs as root. It goes through sudo if it has to, which may ask for a password now.
pub fn as_root(program: impl AsRef<OsStr>) -> Result<Command, String> {
    if std::fs::metadata("/proc/self").is_ok_and(|process| process.uid() == 0) {
        return Ok(Command::new(program));
    }
    let prompt = "--prompt=The local cluster needs root, for its namespaces. Password for %u: ";
    if !succeeds(Command::new("sudo").args([prompt, "true"])) {
        return Err(
            "the local cluster needs root, and sudo did not grant it. `cargo xtask demo upgrade` needs no root, \
                    and docs/quick-start.md shows evenkeel on kind or on a cluster that you have"
                .to_owned(),
        );
    }
    let mut sudo = Command::new("sudo");
    sudo.arg(program);
    Ok(sudo)
}

/// Fails, with the remedy, if this machine cannot run that demo.
pub fn check_needs(demo: &str) -> Result<(), String> {
    let otherwise = "docs/quick-start.md shows evenkeel on kind or on a cluster that you have";
    if !cfg!(all(target_os = "linux", target_arch = "x86_64")) {
        return Err(format!("the demos need Linux on x86-64; {otherwise}"));
    }
    if demo == "upgrade" {
        return Ok(());
    }
    if !is_installed("apt-get") {
        return Err(format!("this demo installs containerd with apt-get, so it needs Debian or Ubuntu; {otherwise}"));
    }
    if !succeeds(as_root("unshare")?.args(["--net", "--mount", "--pid", "--fork", "--mount-proc", "true"])) {
        return Err(format!("root cannot make namespaces here, as in a container with no privileges; {otherwise}"));
    }
    Ok(())
}

fn succeeds(command: &mut Command) -> bool {
    command.stdout(Stdio::null()).status().is_ok_and(|status| status.success())
}
