//! An operator that runs outside the cluster, and what its metrics say.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use evenkeel_testkit::process::Daemon;
use evenkeel_testkit::{Cluster, eventually_within};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

const TIMEOUT: Duration = Duration::from_secs(900);

/// An operator's process.
pub struct Process {
    /// The process.
    pub daemon: Daemon,
    metrics: SocketAddr,
}

impl Process {
    /// Starts one, with its metrics on a port of its own and its log in a file of its own.
    pub fn start(cluster: &Cluster, kubeconfig: &Path, program: &Path, args: &[&str]) -> Result<Self> {
        let metrics = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let mut command = Daemon::command(program);
        command.args(args).arg(format!("--metrics-addr={metrics}")).env("KUBECONFIG", kubeconfig);
        let log = tempfile::Builder::new().prefix("operator-").tempfile_in(cluster.dir())?.keep()?.1;
        Ok(Self { daemon: Daemon::spawn(command, log)?, metrics })
    }

    /// Its reply to `/metrics`.
    pub async fn metrics(&self) -> Result<String> {
        let mut stream = tokio::net::TcpStream::connect(self.metrics).await?;
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").await?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply).await?;
        Ok(reply)
    }

    /// The sum of the series whose lines begin with `prefix`.
    pub async fn metric(&self, prefix: &str) -> Result<f64> {
        let reply = self.metrics().await?;
        let values = reply
            .lines()
            .filter(|line| line.starts_with(prefix))
            .filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok());
        Ok(values.sum())
    }

    /// Waits until the counter `passes` has reached `at_least`, and has then stood still for a moment.
    pub async fn settles(&self, passes: &str, at_least: usize) -> Result<()> {
        eventually_within(TIMEOUT, "the operator to settle", async || {
            let count = self.metric(passes).await?;
            ensure!(count >= at_least as f64, "it has made {count} passes");
            tokio::time::sleep(Self::SETTLE_TIME).await;
            ensure!(self.metric(passes).await? == count, "it is still at work");
            Ok(())
        })
        .await
    }

    /// How long the counter must stand still for [`Process::settles`].
    pub const SETTLE_TIME: Duration = Duration::from_millis(300);
}
