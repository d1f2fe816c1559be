//! A one-node Kubernetes, sealed in network, mount and PID namespaces of its own with no route out.
//!
//! This file is the view from outside. [`init`] is the first process inside, and when it ends, all of them do.

pub mod init;
mod volumes;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use evenkeel_testkit::Cluster;
use evenkeel_testkit::packages::KUBERNETES_CLIENT;
use evenkeel_testkit::process::Scratch;
use rustix::process::{Pid, Signal};

use crate::{Subject, host, images, pins};
use init::{IMAGES_FILE, READY_FILE};

/// Tells a program inside the node where the node's files are.
const DIR_VARIABLE: &str = "EVENKEEL_NODE";
const POLL: Duration = Duration::from_millis(100);

/// The cluster, for a program that runs inside the node.
pub fn cluster() -> Result<Cluster> {
    let dir = std::env::var_os(DIR_VARIABLE).context("this runs inside the node; use `cargo xtask test`")?;
    Ok(Cluster::at(Path::new(&dir)))
}

/// Runs one command inside a new node, which is gone afterwards however the command ends.
pub async fn run_once(subjects: &[Subject], words: &[String]) -> Result<()> {
    let scratch = Scratch::new()?;
    let node = Node { dir: scratch.path().to_owned() };
    let mut interrupts = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt())?;
    let mut terminations = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    let work = async {
        // If we are killed outright, the kernel ends the node.
        node.start(subjects, &["setpriv", "--pdeathsig=KILL"]).await?;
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

/// A node, known by the folder that holds its files.
pub struct Node {
    dir: PathBuf,
}

impl Node {
    /// The node of `cargo xtask cluster`, which outlives the command that starts it.
    pub fn persistent() -> Result<Self> {
        Ok(Self { dir: host::target_dir()?.join("cluster") })
    }

    /// Starts the persistent node afresh.
    pub async fn up(&self) -> Result<()> {
        ensure!(self.pid().is_none(), "the cluster is up already; `cargo xtask cluster down` removes it");
        self.down().await?;
        std::os::unix::fs::DirBuilderExt::mode(&mut fs::DirBuilder::new(), 0o700).create(&self.dir)?;
        let started = tokio::select! {
            started = self.start(Subject::all(), &["nohup"]) => started,
            _ = tokio::signal::ctrl_c() => Err(anyhow::anyhow!("interrupted")),
        };
        if started.is_err() {
            self.down().await?;
        }
        started
    }

    /// Stops the persistent node and removes its files.
    pub async fn down(&self) -> Result<()> {
        self.stop().await?;
        if self.dir.exists() {
            fs::remove_dir_all(&self.dir).with_context(|| format!("removing {}", self.dir.display()))?;
        }
        Ok(())
    }

    /// A command that runs inside the node, with cluster DNS, the administrator's kubeconfig, kubectl and evenkeel.
    pub fn command(&self, words: &[impl AsRef<OsStr>]) -> Result<Command> {
        let pid = self.pid().context("the cluster is not up; start it with `cargo xtask cluster up`")?;
        let tools = [KUBERNETES_CLIENT.fetch()?.join("bin"), host::programs()?];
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

    async fn start(&self, subjects: &[Subject], wrapper: &[&str]) -> Result<()> {
        host::install_packages(subjects)?;
        // Nothing can be downloaded from inside.
        pins::fetch_all(subjects)?;
        let archives = images::build(subjects)?;
        fs::write(self.dir.join(IMAGES_FILE), serde_json::to_vec(&archives)?)?;
        eprintln!("starting a one-node Kubernetes");
        let started = Instant::now();
        let log_path = self.dir.join("init.log");
        let log = File::create(&log_path)?;
        let mut unshare = Command::new("env");
        unshare.args(wrapper).args(["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]);
        unshare.arg(std::env::current_exe()?).arg("node-init").arg(&self.dir);
        without_proxies(&mut unshare);
        let mut child = unshare.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).process_group(0).spawn()?;
        fs::write(self.dir.join("pid"), child.id().to_string())?;
        while !self.dir.join(READY_FILE).exists() {
            if child.try_wait()?.is_some() {
                bail!("the node did not start:\n{}", fs::read_to_string(&log_path)?);
            }
            tokio::time::sleep(POLL).await;
        }
        eprintln!("the node is ready after {:.0} s", started.elapsed().as_secs_f64());
        Ok(())
    }

    async fn stop(&self) -> Result<()> {
        if let Some(pid) = self.pid() {
            let namespace = fs::read_link(format!("/proc/{}/ns/net", pid.as_raw_nonzero()))?;
            rustix::process::kill_process(pid, Signal::KILL)?;
            let inside =
                |process: fs::DirEntry| fs::read_link(process.path().join("ns/net")).is_ok_and(|ns| ns == namespace);
            while fs::read_dir("/proc")?.flatten().any(inside) {
                tokio::time::sleep(POLL).await;
            }
        }
        self.remove_cgroups().await;
        Ok(())
    }

    /// Cgroups outlive the namespaces, so they are removed here.
    async fn remove_cgroups(&self) {
        let entries = |dir: PathBuf| fs::read_dir(dir).into_iter().flatten().flatten();
        let root = PathBuf::from("/sys/fs/cgroup");
        // Version 1 has a hierarchy for each controller, and version 2 has the root alone.
        let hierarchies: Vec<PathBuf> = entries(root.clone()).map(|entry| entry.path()).chain([root]).collect();
        let started = Instant::now();
        for container in entries(self.dir.join("containerd/io.containerd.runtime.v2.task/k8s.io")) {
            for cgroup in hierarchies.iter().map(|hierarchy| hierarchy.join("k8s.io").join(container.file_name())) {
                while fs::remove_dir(&cgroup).is_err() && cgroup.exists() && started.elapsed() < Duration::from_secs(20)
                {
                    tokio::time::sleep(POLL).await;
                }
            }
        }
    }

    /// Process ids are reused, so the one on file counts only if it is still this node's.
    fn pid(&self) -> Option<Pid> {
        let pid: i32 = fs::read_to_string(self.dir.join("pid")).ok()?.parse().ok()?;
        let command = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
        let ours = command.ends_with(format!("node-init\0{}\0", self.dir.display()).as_bytes());
        Pid::from_raw(pid).filter(|_| ours)
    }
}

/// No proxy can be reached from inside.
fn without_proxies(command: &mut Command) {
    for name in ["http_proxy", "https_proxy", "all_proxy"] {
        command.env_remove(name).env_remove(name.to_uppercase());
    }
}
