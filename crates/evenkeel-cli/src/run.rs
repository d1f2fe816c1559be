//! `evenkeel run`.

use std::io::IsTerminal;
use std::net::SocketAddr;

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use evenkeel::{Dial, Settings, keyed_digest};
use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::cluster::Connection;
use crate::options::{Operators, dns_label};

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    connection: Connection,

    /// Serve this namespace alone [default: all]
    #[arg(short, long, value_parser = dns_label)]
    pub namespace: Option<String>,
    /// Serve only the resources that match this label selector
    #[arg(short = 'l', long)]
    pub selector: Option<String>,
    /// Serve /healthz, /readyz and /metrics here, as in 0.0.0.0:8080
    #[arg(long, value_name = "ADDR")]
    metrics_addr: Option<SocketAddr>,
    /// Write only while holding a Lease, in the pod's or the context's namespace
    #[arg(long)]
    leader_elect: bool,
    /// Divide the resources among all processes that run with the same flags, through Leases in that namespace
    #[arg(long, conflicts_with = "leader_elect")]
    pub sharded: bool,
    /// How to reach pods [default: direct in a cluster, port-forward outside]
    #[arg(long)]
    dial: Option<DialFlag>,
    /// error, warn, info or debug. Lines are JSON unless they go to a terminal
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: Level,
    #[command(flatten)]
    pub operators: Operators,
}

#[derive(Clone, Copy, ValueEnum)]
enum DialFlag {
    Direct,
    PortForward,
}

impl Run {
    pub async fn run(mut self) -> Result<()> {
        if self.namespace.is_some() && !self.operators.allow_secret_namespaces.is_empty() {
            bail!("--allow-secret-namespaces needs to watch those namespaces; remove it, or remove --namespace");
        }
        let stop = stop_signal()?;
        let cluster = self.connection.open().await?;
        if let Some(selector) = &self.selector {
            check_selector(&cluster.client, selector).await?;
        }
        self.operators.adapt_to(&cluster).await?;
        let config = cluster.config.clone();
        drop(cluster);
        // From here on, errors are logged and retried.
        log_to_stderr(self.log_level);

        let mut settings = Settings::default();
        let has_lease = self.leader_elect || self.sharded;
        settings.lease = has_lease.then(|| (config.default_namespace.clone(), self.lease_name()));
        settings.sharded = self.sharded;
        settings.metrics_address = self.metrics_addr;
        settings.dial = match self.dial {
            None => settings.dial,
            Some(DialFlag::Direct) => Dial::Direct,
            Some(DialFlag::PortForward) => Dial::PortForward,
        };
        // In an audit log, this tells the processes that share a cluster apart.
        if let Some(namespace) = &self.namespace {
            settings.user_agent = format!("{} namespace/{namespace}", settings.user_agent);
        }
        (settings.namespace, settings.selector) = (self.namespace, self.selector);

        Ok(self.operators.engine().run(config, settings, stop).await?)
    }

    /// Processes that serve different resources must not wait for each other.
    fn lease_name(&self) -> String {
        match [self.operators.chosen(), self.namespace.clone(), self.selector.clone(), self.operators.left_out()] {
            [None, None, None, None] => "evenkeel".to_owned(),
            scope => format!(
                "evenkeel-{}",
                &keyed_digest(b"", scope.map(Option::unwrap_or_default).join("\n").as_bytes())[..10]
            ),
        }
    }
}

/// Asks the API server whether a selector is valid. Other errors are ignored, since the watches retry them.
async fn check_selector(client: &kube::Client, selector: &str) -> Result<()> {
    let params = kube::api::ListParams::default().labels(selector).limit(1);
    let request =
        kube::core::Request::new("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").list_metadata(&params)?;
    match client.request_text(request).await {
        Err(kube::Error::Api(status)) if status.code == 400 => {
            bail!("--selector: {}; write one like shard=a", status.message)
        }
        _ => Ok(()),
    }
}

/// Ends at SIGTERM or SIGINT. As a container's first process, this one would otherwise ignore them.
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let (mut terminations, mut interrupts) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! { _ = terminations.recv() => {}, _ = interrupts.recv() => {} }
    })
}

/// Below warnings only our own lines are shown, since libraries log whole requests.
pub fn log_to_stderr(level: Level) {
    let filter = Targets::new().with_default(level.min(Level::WARN)).with_target("evenkeel", level);
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let lines = if std::io::stderr().is_terminal() {
        lines.boxed()
    } else {
        lines.json().flatten_event(true).with_span_list(false).boxed()
    };
    tracing_subscriber::registry().with(lines.with_filter(filter)).init();
}

/// For the work of a pod that an operator made.
pub async fn until_stopped<E: Into<anyhow::Error>>(work: impl Future<Output = Result<(), E>>) -> Result<()> {
    log_to_stderr(Level::INFO);
    tokio::select! { outcome = work => outcome.map_err(Into::into), () = stop_signal()? => Ok(()) }
}
