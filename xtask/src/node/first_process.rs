//! What the first process of any node does for the others, as an init system would.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use rustix::process::WaitOptions;
use tokio::signal::unix::{SignalKind, signal};

use crate::host;

/// The kubelet sets these for the whole machine unless it finds them so, and one makes a kernel oops reboot it.
const KUBELET_SYSCTLS: [(&str, &str); 6] = [
    ("vm/overcommit_memory", "1"),
    ("vm/panic_on_oom", "0"),
    ("kernel/panic", "10"),
    ("kernel/panic_on_oops", "1"),
    ("kernel/keys/root_maxkeys", "1000000"),
    ("kernel/keys/root_maxbytes", "25000000"),
];

/// Anywhere else, what a first process does would rearrange the machine itself.
pub(super) fn ensure_first() -> Result<()> {
    ensure!(std::process::id() == 1, "this runs only as the first process of a new PID namespace");
    Ok(())
}

pub(super) fn mount_private_folders(cluster: &Path) -> Result<()> {
    // The resolver's file is often a link into /run, which is about to be hidden.
    let resolver = fs::canonicalize("/etc/resolv.conf")?;
    for folder in ["/run", "/var/log", "/var/lib/kubelet", "/var/lib/cni"] {
        fs::create_dir_all(folder)?;
        host::output(Command::new("mount").args(["-t", "tmpfs", "tmpfs", folder]))?;
    }
    if !resolver.exists() {
        fs::create_dir_all(resolver.parent().unwrap_or(&resolver))?;
        fs::write(&resolver, "")?;
    }
    let bind = |from: &Path, over: &Path| host::output(Command::new("mount").arg("--bind").arg(from).arg(over));
    bind(&cluster.join("resolv.conf"), &resolver)?;
    for (name, value) in KUBELET_SYSCTLS {
        let stand_in = Path::new("/run").join(name.replace('/', "."));
        fs::write(&stand_in, value)?;
        bind(&stand_in, &Path::new("/proc/sys").join(name))?;
    }
    host::output(Command::new("mount").args(["--make-rshared", "/"])).map(drop)
}

/// Containers' shims detach from containerd, and so become children of the first process.
pub(super) async fn reap_orphans() -> Result<()> {
    let mut exits = signal(SignalKind::child())?;
    while exits.recv().await.is_some() {
        while let Ok(Some(_)) = rustix::process::wait(WaitOptions::NOHANG) {}
    }
    Ok(())
}
