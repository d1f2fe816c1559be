//! Tests that need four nodes, and may stop any of them. They run one at a time.

mod chaos;
mod drains;
mod galera;
mod keys;
mod losses;
mod metrics;
mod moves;
mod openstack;
mod outside;
mod ports;

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::Api;
use serde_json::Value;
use xtask::mongodb::{ReplicaSet, Writer, manifest};
use xtask::node::Worker;
use xtask::operator;

use crate::support::*;

async fn kubectl(line: &str) -> Result<String> {
    cluster().await?.kubectl(&line.split(' ').collect::<Vec<_>>(), "").await
}

async fn worker_of(set: &ReplicaSet, ordinal: u32) -> Result<Worker> {
    worker(&set.node_of(ordinal).await?).await
}

async fn worker(node: &str) -> Result<Worker> {
    Worker::named(cluster().await?.dir(), node)
}

/// A set of three whose member 0 leads and whose pods are Ready, and a writer.
async fn started(namespace: &str, manifest: &Value) -> Result<(ReplicaSet, Writer)> {
    let set = running(namespace, manifest).await?;
    set.elect(0, 3).await?;
    set.ready(3).await?;
    let writer = Writer::start(set.uri().await?).await?;
    Ok((set, writer))
}

async fn assert_no_write_failed(writer: Writer) -> Result<()> {
    let report = writer.finish().await?;
    assert_eq!((report.failed, report.lost, report.misordered), (0, 0, 0));
    Ok(())
}

async fn has_condition(set: &ReplicaSet, reason: &str) -> Result<()> {
    until(reason, async || {
        let status = set.status().await?;
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        let found = conditions.find(|condition| condition["type"] == "FaultTolerant").context("there is none")?;
        ensure!(found["reason"] == reason, "{found}");
        Ok(())
    })
    .await
}

async fn has_event(set: &ReplicaSet, reason: &str) -> Result<Vec<String>> {
    until(reason, async || Some(events(set, reason).await?).filter(|all| !all.is_empty()).context("there is none"))
        .await
}

async fn nodes_of(set: &ReplicaSet) -> Result<BTreeSet<String>> {
    Ok(BTreeSet::from([set.node_of(0).await?, set.node_of(1).await?, set.node_of(2).await?]))
}

/// Waits until the node takes pods again, so that the next test finds all four.
async fn is_schedulable(worker: &Worker) -> Result<()> {
    let nodes = Api::<Node>::all(cluster().await?.client().await?);
    until("the node", async || {
        let node = serde_json::to_value(nodes.get(worker.name()).await?)?;
        ensure!(node["spec"]["taints"].is_null(), "{}", node["spec"]["taints"]);
        Ok(())
    })
    .await
}

#[tokio::test]
#[ignore = "--full"]
async fn members_and_operators_spread_and_status_says_where_each_member_is() -> Result<()> {
    let (set, _writer) = started("spread", &brisk(3)).await?;
    assert_eq!(nodes_of(&set).await?.len(), 3);
    has_condition(&set, "Spread").await?;
    let operators = Api::<Pod>::namespaced(cluster().await?.client().await?, "evenkeel-system");
    let operators = operators.list(&Default::default()).await?.into_iter().filter_map(|pod| pod.spec?.node_name);
    assert!(operators.collect::<BTreeSet<String>>().len() >= 2);

    let shown = operator::evenkeel(&["status", "mdbc/orders", "-nspread"])?;
    for (ordinal, role) in [(0, "primary"), (1, " s behind"), (2, " s behind")] {
        let node = set.node_of(ordinal).await?;
        let place = format!("{role}, on {node} in {}", node.replace("node", "zone"));
        assert!(
            shown.lines().any(|line| line.contains(&format!("Pod/orders-{ordinal}")) && line.ends_with(&place)),
            "{shown}"
        );
    }
    set.discard().await
}
