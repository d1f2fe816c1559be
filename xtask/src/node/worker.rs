//! A node beside the control plane's, in namespaces of its own. It can lose its power or its network.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use super::daemons::{CONTAINERD, NodeDaemons};
use super::first_process::{ensure_first, mount_private_folders, reap_orphans};
use super::layout::Layout;
use super::network::{self, BRIDGE, ip};
use super::supervisor::Supervisor;
use super::{READY_FILE, cgroups};
use crate::host;

/// containerd's own files that change. All others are only ever added or removed.
const DATABASES: [&str; 2] =
    ["io.containerd.metadata.v1.bolt/meta.db", "io.containerd.snapshotter.v1.overlayfs/metadata.db"];

/// A handle on one worker, for a program that runs inside the cluster.
pub struct Worker {
    cluster: PathBuf,
    number: u8,
    name: String,
}

impl Worker {
    /// The workers of the cluster in this folder. A cluster of one node has none.
    pub fn all(cluster: &Path) -> Result<Vec<Self>> {
        let worker = |number| Self { cluster: cluster.to_owned(), number, name: format!("node{number}") };
        Ok((1..=Layout::read(cluster)?.workers).map(worker).collect())
    }

    /// The worker whose Node has this name.
    pub fn named(cluster: &Path, name: &str) -> Result<Self> {
        let all = Self::all(cluster)?;
        let names = Vec::from_iter(all.iter().map(Self::name)).join(", ");
        ensure!(!all.is_empty(), "this cluster has one node; start one with `cargo xtask cluster up --nodes 3`");
        all.into_iter().find(|worker| worker.name == name).ok_or_else(|| anyhow::anyhow!("name one of {names}"))
    }

    /// Its Node's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Boots it from its disk, and returns once its kubelet has been started.
    pub async fn power_on(&self) -> Result<()> {
        let Self { name, number, .. } = self;
        ensure!(self.supervisor().pid().is_none(), "{name} is on already");
        ip(&format!("netns add {name}"))?;
        // With a fixed address, the neighbours' caches are still right after a reboot.
        let far_end = format!("eth0 address 02:00:00:00:{number:02x}:02 netns {name}");
        ip(&format!("link add {name} up master {BRIDGE} type veth peer name {far_end}"))?;

        let mut boot = Command::new("nsenter");
        boot.arg(format!("--net=/run/netns/{name}")).args(["unshare", "--uts", "--ipc"]).args(Supervisor::FLAGS);
        boot.arg(Layout::read(&self.cluster)?.xtask).args(["worker-init", name]).arg(&self.cluster);
        self.supervisor().start(boot).await
    }

    /// Ends all of its processes at once. Its disk stays, with all that was in the page cache.
    pub async fn power_off(&self) -> Result<()> {
        let name = &self.name;
        ensure!(self.supervisor().pid().is_some(), "{name} is off already");
        // First, so that its peers hear silence and not the resets of closing sockets.
        self.unplug()?;
        self.supervisor().kill()?;
        for subtree in Layout::read(&self.cluster)?.cgroups {
            cgroups::remove(&subtree.join(name)).await?;
        }
        ip(&format!("link delete {name}"))?;
        ip(&format!("netns delete {name}"))
    }

    /// Drops all traffic to and from it, while it runs on.
    pub fn unplug(&self) -> Result<()> {
        ip(&format!("link set {} nomaster", self.name))
    }

    /// Undoes [`unplug`](Self::unplug).
    pub fn plug_in(&self) -> Result<()> {
        ip(&format!("link set {} master {BRIDGE}", self.name))
    }

    /// Gives it the images of the control plane's node. Links make that as quick for many nodes as for one.
    pub(super) fn copy_images(&self) -> Result<()> {
        let (from, to) = (self.cluster.join(CONTAINERD), self.disk().join(CONTAINERD));
        fs::create_dir_all(self.disk())?;
        host::output(Command::new("cp").args(["--archive", "--link"]).arg(&from).arg(&to))?;
        for database in DATABASES {
            fs::remove_file(to.join(database))?;
            fs::copy(from.join(database), to.join(database))?;
        }
        Ok(())
    }

    /// Its first process. A cgroup namespace is rooted where its maker is, so it joins its cgroups and starts again.
    pub async fn init(&self, has_joined: bool) -> Result<()> {
        ensure_first()?;
        let (Self { cluster, number, name }, layout) = (self, Layout::read(&self.cluster)?);
        if !has_joined {
            cgroups::join(&layout.cgroups, name)?;
            let mut again = Command::new("unshare");
            again.arg("--cgroup").arg(layout.xtask).args(["worker-init", "--joined", name]).arg(cluster);
            return Err(again.exec().into());
        }
        cgroups::take_as_root()?;
        mount_private_folders(cluster)?;
        network::configure(*number, layout.workers)?;
        let daemons = NodeDaemons { name, number: *number, is_schedulable: true, cluster, disk: &self.disk() };
        let _running = (daemons.start_containerd().await?, daemons.join_cluster()?);
        fs::write(self.disk().join(READY_FILE), "")?;
        reap_orphans().await
    }

    fn disk(&self) -> PathBuf {
        self.cluster.join(&self.name)
    }

    fn supervisor(&self) -> Supervisor {
        Supervisor::new(self.disk(), ["worker-init", &self.name], &self.cluster)
    }
}
