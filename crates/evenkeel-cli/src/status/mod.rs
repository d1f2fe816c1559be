//! `evenkeel status`.

mod health;
mod operator;
mod snapshot;
mod view;

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::Args;
use serde_json::Value;

use crate::cluster::{Connection, kind_and_name};
use crate::output::{self, Format};
use crate::scope::Scope;
use snapshot::Snapshot;

/// Changes come in bursts, so `--watch` waits at least this long before it lists again.
const MIN_REFRESH_INTERVAL: Duration = Duration::from_millis(200);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(Args)]
pub struct Status {
    /// A resource, as in mdbc/orders; or a kind alone; or nothing for all kinds
    #[arg(value_name = "KIND/NAME", num_args = 0..=2)]
    resource: Vec<String>,
    #[command(flatten)]
    scope: Scope,
    /// Show it again whenever it changes
    #[arg(short, long)]
    watch: bool,
    /// Print it as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    connection: Connection,
}

impl Status {
    pub async fn run(self) -> Result<()> {
        let (word, name) = kind_and_name(&self.resource)?;
        let cluster = self.connection.open().await?;
        let kind = word.map(|word| cluster.resolve(word)).transpose()?;
        let namespace = self.scope.namespace(&cluster);
        let mut root: Option<Value> = None;
        if let Some((kind, name)) = kind.zip(name) {
            root = Some(
                cluster
                    .get(kind, namespace.context("a name needs one namespace; use -n in place of -A")?, name)
                    .await?,
            );
        }

        let mut shown = String::new();
        loop {
            let (started, mut snapshot) = (Instant::now(), Snapshot::new(&cluster));
            let text = match (kind, &root) {
                (Some(kind), Some(root)) => {
                    let latest = if self.watch { snapshot.refetch(kind, root).await? } else { Some(root.clone()) };
                    let Some(latest) = latest else { return output::print("it has been deleted\n").map(drop) };
                    let tree = snapshot.tree(&latest).await;
                    self.output.map_or_else(|| Ok(view::tree(&tree)), |format| format.show(&tree))?
                }
                _ => {
                    let fleet = snapshot.fleet(kind, namespace).await?;
                    self.output.map_or_else(|| Ok(view::fleet(&fleet, namespace)), |format| format.show(&fleet))?
                }
            };
            if text != shown {
                if !output::print(&format!("{}{text}", self.separator(&shown)))? {
                    return Ok(());
                }
                operator::absence(&cluster).await.inspect(|absence| output::complain("warning", absence));
            }
            if !self.watch {
                return Ok(());
            }
            shown = text;
            // Waiting four times as long as the lists took limits the load that a large fleet causes.
            tokio::join!(snapshot.until_changed(), tokio::time::sleep(MIN_REFRESH_INTERVAL.max(started.elapsed() * 4)))
                .0?;
        }
    }

    fn separator(&self, shown: &str) -> &'static str {
        match (self.watch && self.output.is_none(), std::io::stdout().is_terminal()) {
            (true, true) => CLEAR_SCREEN,
            (true, false) if !shown.is_empty() => "\n",
            _ => "",
        }
    }
}
