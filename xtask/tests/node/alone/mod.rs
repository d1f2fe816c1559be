//! Tests that change the whole cluster. `cargo xtask test --full` gives them a node of their own, one at a time.

mod backups;
mod faults;
mod kafka;
mod packaging;
mod release;

use anyhow::Result;
use evenkeel_testkit::Cluster;
use xtask::node;

async fn without_evenkeel() -> Result<Cluster> {
    let cluster = node::cluster()?;
    if cluster.kubectl(&["get", "-nevenkeel-system", "deployment/evenkeel"], "").await.is_ok() {
        xtask::operator::evenkeel(&["uninstall"])?;
    }
    cluster.kubectl(&["delete", "crd", "--selector=evenkeel.dev/schema"], "").await?;
    Ok(cluster)
}
