//! The checks before evenkeel takes kinds over from another operator.

use anyhow::{Context, Result, ensure};
use evenkeel::{Engine, is_our_crd};
use serde_json::Value;

use super::requests::live;
use super::webhooks;
use crate::cluster::Cluster;
use crate::json::{items, name, text};
use crate::output::{complain, counted};

pub fn is_foreign(crd: &Value) -> bool {
    !is_our_crd(crd)
}

/// Our CRD has one version and no conversion, so it could not read resources that are stored as another.
pub fn check_versions(ours: &Value, live: &Value) -> Result<()> {
    let version = &ours["spec"]["versions"][0]["name"];
    let others: Vec<&str> =
        items(&live["status"]["storedVersions"]).iter().filter(|own| *own != version).map(text).collect();
    ensure!(
        others.is_empty(),
        "the CRD {} may have resources that are stored as {}, and nothing was changed; while its operator runs, make \
         {} its storage version, write each resource again, and then leave only that in its status.storedVersions",
        name(ours),
        others.join(" or "),
        text(version)
    );
    Ok(())
}

/// `kept` are the names of the webhooks whose operators stay.
pub async fn check_webhooks(cluster: &Cluster, engine: &Engine, kept: &[String]) -> Result<()> {
    let found = webhooks::find(cluster, engine, &engine.crds()).await;
    let mut blocking = found.context("cannot look for other operators' webhooks, and nothing was changed")?;
    blocking.retain(|blocker| !kept.contains(&blocker.name));
    blocking.iter().for_each(|blocker| complain("warning", &blocker.message));
    let names: Vec<&str> = blocking.iter().map(|blocker| &*blocker.name).collect();
    ensure!(
        names.is_empty(),
        "{} would block writes, and nothing was changed; do as each warning says, or name those whose operators keep \
         running, from --keep-webhooks={}",
        counted(names.len(), "webhook"),
        names.join(",")
    );
    Ok(())
}

/// Warns of the webhooks that block writes now. If one of `manifests` is of a kind that has yet to be taken over, it
/// warns of those that will then too. It says nothing to someone who may not read them.
pub async fn warn_of_webhooks(cluster: &Cluster, engine: &Engine, manifests: &[Value]) {
    let (crds, mut is_ahead) = (engine.crds(), false);
    for crd in crds.iter().filter(|crd| manifests.iter().any(|own| own["kind"] == crd["spec"]["names"]["kind"])) {
        is_ahead |= live(cluster, crd).await.is_ok_and(|live| live.as_ref().is_some_and(is_foreign));
    }
    let blocking = webhooks::find(cluster, engine, if is_ahead { &crds } else { &[] }).await;
    blocking.unwrap_or_default().iter().for_each(|blocker| complain("warning", &blocker.message));
}
