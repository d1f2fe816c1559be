//! `evenkeel mongodb-exporter`, which the operator runs beside each mongod.

use anyhow::{Context, Result};
use clap::Args;
use tracing::Level;

use crate::run::{log_to_stderr, stop_signal};

#[derive(Args)]
pub struct Exporter {
    /// Where to listen
    #[arg(long)]
    port: u16,
    /// Where the metrics are
    #[arg(long)]
    path: String,
    /// Who may read them
    #[arg(long)]
    username: String,
    /// Serve them over TLS
    #[arg(long)]
    https: bool,
    /// Where mongod listens
    #[arg(long)]
    mongod_port: u16,
    /// mongod was started with TLS
    #[arg(long)]
    mongod_tls: bool,
}

impl Exporter {
    pub async fn run(self) -> Result<()> {
        let Self { port, path, username, https, mongod_port, mongod_tls } = self;
        let exporter = evenkeel_mongodb::exporter::Exporter { port, path, username, https, mongod_port, mongod_tls };
        log_to_stderr(Level::INFO);
        tokio::select! {
            Err(error) = exporter.serve() => Err(error).with_context(|| format!("cannot listen on port {port}")),
            () = stop_signal()? => Ok(()),
        }
    }
}
