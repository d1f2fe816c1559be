//! A Kubernetes of one node or several, sealed in network, mount and PID namespaces of its own with no route out.
//!
//! This file is the view from outside. [`init`] is the first process inside, and when it ends, all of them do.

mod cgroups;
mod daemons;
mod first_process;
pub mod init;
mod layout;
mod network;
pub mod outsider;
mod supervisor;
mod volumes;
mod worker;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use evenkeel_testkit::Cluster;
use evenkeel_testkit::packages::KUBERNETES_CLIENT;
use evenkeel_testkit::process::Scratch;

use crate::{Subject, host, images, kafka, pins};
use layout::Layout;
pub use network::POD_RANGE;
use supervisor::Supervisor;
pub use worker::Worker;

/// The most nodes that take pods.
pub const MAX_NODES: u8 = 9;
/// Where pods reach a process that a test has started.
pub const ADDRESS: std::net::Ipv4Addr = network::CONTROL_PLANE;
/// Written by a first process, once it has started all else.
const READY_FILE: &str = "ready";
/// Tells a program inside the node where the node's files are.
const DIR_VARIABLE: &str = "EVENKEEL_NODE";
const POLL: Duration = Duration::from_millis(100);

/// The cluster, for a program that runs inside the node.
pub fn cluster() -> Result<Cluster> {
    let dir = std::env::var_os(DIR_VARIABLE).context("this runs inside the node; use `cargo xtask test`")?;
    Ok(Cluster::at(Path::new(&dir)))
}

/// Runs one command inside a new cluster, which is gone afterwards however the command ends.
pub async fn run_once(subjects: &[Subject], nodes: u8, words: &[String]) -> Result<()> {
    let scratch = Scratch::new()?;
    let node = LocalCluster { dir: scratch.path().to_owned() };
    let mut interrupts = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt())?;
    let mut terminations = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    let work = async {
        // If we are killed outright, the kernel ends the node.
        node.start(subjects, nodes, &["setpriv", "--pdeathsig=KILL"]).await?;
        let status = tokio::process::Command::from(node.command(words)?).status().await?;
        ensure!(status.success(), "{status}");
        Ok(())
    };
    let outcome = tokio::select! {
        outcome = work => outcome,
        _ = interrupts.recv() => Err(anyhow::anyhow!("interrupted")),
        _ = terminations.recv() => Err(anyhow::anyhow!("terminated")),
    };
    node.stop().await?;
    outcome
}

/// A cluster, known by the folder that holds its files.
pub struct LocalCluster {
    dir: PathBuf,
}

impl LocalCluster {
    /// That of `cargo xtask cluster`, which outlives the command that starts it.
    pub fn persistent() -> Result<Self> {
        Ok(Self { dir: host::target_dir()?.join("cluster") })
    }

    /// Starts the persistent cluster afresh, with this many nodes that take pods.
    pub async fn up(&self, nodes: u8) -> Result<()> {
        ensure!(self.supervisor().pid().is_none(), "the cluster is up already; `cargo xtask cluster down` removes it");
        self.down().await?;
        std::os::unix::fs::DirBuilderExt::mode(&mut fs::DirBuilder::new(), 0o700).create(&self.dir)?;
        let started = tokio::select! {
            started = self.start(Subject::all(), nodes, &["nohup"]) => started,
            _ = tokio::signal::ctrl_c() => Err(anyhow::anyhow!("interrupted")),
        };
        if started.is_err() {
            self.down().await?;
        }
        started.and_then(|()| kafka::by_hand::write_programs(&self.dir.join("bin")))
    }

    /// Stops the persistent cluster and removes its files.
    pub async fn down(&self) -> Result<()> {
        self.stop().await?;
        if self.dir.exists() {
            fs::remove_dir_all(&self.dir).with_context(|| format!("removing {}", self.dir.display()))?;
        }
        Ok(())
    }

    /// A command that runs inside the node, with cluster DNS, the administrator's kubeconfig, kubectl and evenkeel.
    pub fn command(&self, words: &[impl AsRef<OsStr>]) -> Result<Command> {
        let pid = self.supervisor().pid().context("the cluster is not up; start it with `cargo xtask cluster up`")?;
        let tools = [KUBERNETES_CLIENT.fetch()?.join("bin"), host::programs()?, self.dir.join("bin")];
        let path = std::env::var_os("PATH").unwrap_or_default();
        let mut nsenter = Command::new("nsenter");
        nsenter
            .args(
                [("net", "net"), ("mount", "mnt"), ("pid", "pid_for_children")]
                    .map(|(option, namespace)| format!("--{option}=/proc/{}/ns/{namespace}", pid.as_raw_nonzero())),
            )
            .args(["env", "--chdir"])
            .arg(std::env::current_dir()?)
            .args(words)
            .env("PATH", std::env::join_paths(tools.into_iter().chain(std::env::split_paths(&path)))?)
            .env("KUBECONFIG", Cluster::at(&self.dir).kubeconfig())
            .env("KUBECACHEDIR", self.dir.join("kubectl-cache"))
            .env(DIR_VARIABLE, &self.dir);
        without_proxies(&mut nsenter);
        Ok(nsenter)
    }

    async fn start(&self, subjects: &[Subject], nodes: u8, wrapper: &[&str]) -> Result<()> {
        host::install_packages(subjects)?;
        // Nothing can be downloaded from inside.
        pins::fetch_all(subjects)?;
        let (workers, xtask) = (if nodes == 1 { 0 } else { nodes }, std::env::current_exe()?);
        let cgroups = cgroups::subtrees(&format!("evenkeel-{}", std::process::id()))?;
        Layout { workers, images: images::build(subjects)?, cgroups, xtask: xtask.clone() }.write(&self.dir)?;
        eprintln!("starting a {nodes}-node Kubernetes");
        let started = Instant::now();
        let mut unshare = Command::new("env");
        unshare.args(wrapper).args(["unshare", "--net"]).args(Supervisor::FLAGS);
        unshare.arg(xtask).arg("node-init").arg(&self.dir);
        without_proxies(&mut unshare);
        self.supervisor().start(unshare).await?;
        eprintln!("it is ready after {:.0} s", started.elapsed().as_secs_f64());
        Ok(())
    }

    async fn stop(&self) -> Result<()> {
        if let Some(pid) = self.supervisor().pid() {
            let namespace = fs::read_link(format!("/proc/{}/ns/net", pid.as_raw_nonzero()))?;
            self.supervisor().kill()?;
            let inside =
                |process: fs::DirEntry| fs::read_link(process.path().join("ns/net")).is_ok_and(|ns| ns == namespace);
            while fs::read_dir("/proc")?.flatten().any(inside) {
                tokio::time::sleep(POLL).await;
            }
        }
        self.remove_cgroups().await
    }

    /// Cgroups outlive the namespaces, so they are removed here.
    async fn remove_cgroups(&self) -> Result<()> {
        let tasks = fs::read_dir(self.dir.join("containerd/io.containerd.runtime.v2.task/k8s.io"));
        let containers = tasks.into_iter().flatten().flatten();
        let of_containers = containers.flat_map(|container| cgroups::of_container(container.file_name().as_ref()));
        let of_workers = Layout::read(&self.dir).map(|layout| layout.cgroups).unwrap_or_default();
        for cgroup in of_containers.chain(of_workers) {
            cgroups::remove(&cgroup).await?;
        }
        Ok(())
    }

    fn supervisor(&self) -> Supervisor {
        Supervisor::new(self.dir.clone(), ["node-init"], &self.dir)
    }
}

/// No proxy can be reached from inside.
fn without_proxies(command: &mut Command) {
    for name in ["http_proxy", "https_proxy", "all_proxy"] {
        command.env_remove(name).env_remove(name.to_uppercase());
    }
}
