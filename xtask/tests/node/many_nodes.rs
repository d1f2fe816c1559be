//! Tests that need three nodes, and may stop any of them. They run one at a time.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::{Node, PersistentVolume};
use kube::{Api, ResourceExt};
use xtask::mongodb::{NAME, ReplicaSet, Writer};
use xtask::node::Worker;

use crate::support::*;

/// The node of each member's pod.
async fn placement(set: &ReplicaSet) -> Result<BTreeMap<String, String>> {
    Ok(set.pods().await?.into_iter().filter_map(|(name, pod)| Some((name, pod.spec?.node_name?))).collect())
}

/// Makes a member the primary, and returns its node.
async fn lead_from(set: &ReplicaSet, ordinal: u32) -> Result<Worker> {
    set.elect(ordinal, 3).await?;
    Worker::named(cluster().await?.dir(), &placement(set).await?[&format!("{NAME}-{ordinal}")])
}

async fn one_leads(set: &ReplicaSet, ordinals: [u32; 2]) -> Result<()> {
    until("another primary", async || {
        let [first, second] = [set.mongod(ordinals[0]).await?, set.mongod(ordinals[1]).await?];
        ensure!(first.is_primary().await? || second.is_primary().await?, "neither leads");
        Ok(())
    })
    .await
}

/// Status may be from before the fault, or from an operator that has yet to come back. So the member is asked too.
async fn is_back(set: &ReplicaSet, ordinal: u32) -> Result<()> {
    until("the member to follow the new primary", async || {
        let hello = set.mongod(ordinal).await?.run(mongodb::bson::doc! {"hello": 1}).await?;
        ensure!(hello.get_bool("secondary")? && hello.contains_key("primary"), "it does not");
        Ok(())
    })
    .await?;
    settled_at(set, 3).await
}

#[tokio::test]
#[ignore = "--full"]
async fn members_spread_over_the_zones_and_keep_their_volumes_on_their_nodes() -> Result<()> {
    let set = running("spread", &brisk(3)).await?;
    let client = cluster().await?.client().await?;
    let volumes = Api::<PersistentVolume>::all(client.clone()).list(&Default::default()).await?.items;
    let mut zones = Vec::new();
    for (pod, node) in placement(&set).await? {
        zones.push(Api::<Node>::all(client.clone()).get(&node).await?.labels()["topology.kubernetes.io/zone"].clone());
        let claim = [Some(set.namespace.name().to_owned()), Some(format!("data-volume-{pod}"))];
        let mut specs = volumes.iter().filter_map(|volume| volume.spec.clone());
        let spec = specs.find(|spec| spec.claim_ref.clone().is_some_and(|held| [held.namespace, held.name] == claim));
        let affinity = serde_json::to_value(spec.context("it has no volume")?.node_affinity)?;
        assert_eq!(affinity["required"]["nodeSelectorTerms"][0]["matchExpressions"][0]["values"][0], node);
    }
    zones.sort();
    assert_eq!(zones, ["zone1", "zone2", "zone3"]);
    set.discard().await
}

#[tokio::test]
#[ignore = "--full"]
async fn no_acknowledged_write_is_lost_when_the_primarys_node_loses_power() -> Result<()> {
    let set = running("power-cut", &brisk(3)).await?;
    let (node, before) = (lead_from(&set, 0).await?, set.containers().await?);
    let writer = Writer::start(set.uri().await?).await?;
    node.power_off().await?;
    one_leads(&set, [1, 2]).await?;
    node.power_on().await?;
    is_back(&set, 0).await?;

    let after = set.containers().await?;
    assert!(before[0] != after[0] && before[1..] == after[1..], "only the member on that node starts again");
    assert_nothing_lost(writer).await?;
    set.discard().await
}

#[tokio::test]
#[ignore = "--full"]
async fn no_acknowledged_write_is_lost_when_the_primarys_node_is_cut_off() -> Result<()> {
    let set = running("partition", &brisk(3)).await?;
    let (node, before) = (lead_from(&set, 2).await?, set.containers().await?);
    let writer = Writer::start(set.uri().await?).await?;
    node.unplug()?;
    one_leads(&set, [0, 1]).await?;
    node.plug_in()?;
    is_back(&set, 2).await?;

    assert_eq!(set.containers().await?, before);
    assert_nothing_lost(writer).await?;
    set.discard().await
}
