//! A cgroup subtree for each worker, which it takes for the whole machine's. Kubelets would otherwise see each other's
//! pods.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use evenkeel_testkit::eventually_within;

use crate::host;

const ROOT: &str = "/sys/fs/cgroup";
/// A cgroup can be removed only once the kernel has ended its processes.
const EMPTYING: Duration = Duration::from_secs(60);

/// Version 1 has a hierarchy for each controller, and version 2 has the root alone.
fn is_v2() -> bool {
    Path::new(ROOT).join("cgroup.controllers").exists()
}

/// Where a cluster of this name may keep its workers' cgroups.
pub(super) fn subtrees(name: &str) -> Result<Vec<PathBuf>> {
    let parents = parents(&fs::read_to_string("/proc/self/cgroup")?, is_v2());
    Ok(parents.into_iter().filter(|parent| parent.is_dir()).map(|parent| parent.join(name)).collect())
}

/// In version 1 they are our own cgroups, so that our limits hold. In version 2 a cgroup with processes cannot share
/// its controllers out, unless it is the root.
fn parents(memberships: &str, is_v2: bool) -> Vec<PathBuf> {
    let own = |line: &str| {
        let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
        let hierarchy = if controllers.is_empty() { "unified" } else { controllers.trim_start_matches("name=") };
        Some(Path::new(ROOT).join(hierarchy).join(path))
    };
    if is_v2 { vec![ROOT.into()] } else { memberships.lines().filter_map(own).collect() }
}

/// Moves this process into a worker's cgroups.
pub(super) fn join(subtrees: &[PathBuf], worker: &str) -> Result<()> {
    for subtree in subtrees {
        create(subtree)?;
        delegate(subtree)?;
        create(&subtree.join(worker))?;
        enter(&subtree.join(worker))?;
    }
    Ok(())
}

/// Mounts each hierarchy again. In a new cgroup namespace, that makes this process's cgroup its root.
pub(super) fn take_as_root() -> Result<()> {
    let columns = ["--raw", "--noheadings", "--types=cgroup,cgroup2", "--output=TARGET,FSTYPE,FS-OPTIONS"];
    for line in host::output(Command::new("findmnt").args(columns))?.lines() {
        let [target, version, options] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
        host::output(Command::new("umount").arg(target))?;
        host::output(Command::new("mount").args(["-t", version, "-o", options, version, target]))?;
    }
    if is_v2() {
        // It only looks like the root, so its processes must make way for its children.
        let leaf = Path::new(ROOT).join("init");
        create(&leaf)?;
        enter(&leaf)?;
        delegate(Path::new(ROOT))?;
    }
    Ok(())
}

/// The cgroups that containerd gives a container on the control plane's node.
pub(super) fn of_container(id: &Path) -> Vec<PathBuf> {
    let hierarchies = if is_v2() { vec![ROOT.into()] } else { children(Path::new(ROOT)) };
    hierarchies.into_iter().map(|hierarchy| hierarchy.join("k8s.io").join(id)).collect()
}

/// Removes a cgroup and all below it, once their processes have ended.
pub(super) async fn remove(cgroup: &Path) -> Result<()> {
    fn remove_empty(cgroup: &Path) {
        children(cgroup).iter().for_each(|child| remove_empty(child));
        let _ = fs::remove_dir(cgroup);
    }
    eventually_within(EMPTYING, "a cgroup to be empty", async || {
        remove_empty(cgroup);
        ensure!(!cgroup.exists(), "{} still has processes", cgroup.display());
        Ok(())
    })
    .await
}

fn children(cgroup: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(cgroup).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(|path| path.is_dir()).collect()
}

fn create(cgroup: &Path) -> Result<()> {
    fs::create_dir_all(cgroup).with_context(|| format!("making the cgroup {}", cgroup.display()))?;
    // In version 1, a new cpuset has no processor and no memory.
    for file in ["cpuset.cpus", "cpuset.mems"].into_iter().filter(|file| !is_v2() && cgroup.join(file).exists()) {
        fs::write(cgroup.join(file), fs::read(cgroup.with_file_name(file))?)?;
    }
    Ok(())
}

fn enter(cgroup: &Path) -> Result<()> {
    fs::write(cgroup.join("cgroup.procs"), "0").with_context(|| format!("joining the cgroup {}", cgroup.display()))
}

/// Gives a cgroup's children all the controllers that it has. Version 1 has nothing of the kind.
fn delegate(cgroup: &Path) -> Result<()> {
    for controller in fs::read_to_string(cgroup.join("cgroup.controllers")).unwrap_or_default().split_whitespace() {
        fs::write(cgroup.join("cgroup.subtree_control"), format!("+{controller}"))
            .with_context(|| format!("enabling {controller} below {}", cgroup.display()))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn workers_go_below_our_own_cgroups_in_version_1_and_below_the_root_in_version_2() {
        let hybrid = "3:name=systemd:/user.slice\n2:cpu,cpuacct:/\n1:memory:/a:b\n0::/user.slice\n";
        let expected = ["systemd/user.slice", "cpu,cpuacct", "memory/a:b", "unified/user.slice"];
        assert_eq!(parents(hybrid, false), expected.map(|path| Path::new(ROOT).join(path)));
        assert_eq!(parents("0::/user.slice/session.scope\n", true), [Path::new(ROOT)]);
    }
}
