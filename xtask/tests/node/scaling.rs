use anyhow::Result;
use k8s_openapi::api::apps::v1::ControllerRevision;
use mongodb::bson::doc;
use serde_json::json;
use xtask::mongodb::{NAME, Writer, manifest};

use crate::support::*;

#[tokio::test]
async fn three_five_three_one_three_loses_no_write_and_restarts_no_pod() -> Result<()> {
    let set = running("scaling", &manifest(3)).await?;
    let writer = Writer::start(set.uri().await?).await?;
    for (from, to) in [(3, 5), (5, 3), (3, 1), (1, 3)] {
        if to < from {
            set.elect(from - 1, from).await?;
        }
        let before = set.containers().await?;
        let scale = ["--namespace=scaling", "scale", "mdbc", NAME, &format!("--replicas={to}")];
        let (taken, foreseen) = (events(&set, "Step").await?.len(), foreseen(&set, manifest(to), json!({})).await?);
        cluster().await?.kubectl(&scale, "").await?;
        settled_at(&set, to).await?;
        assert_eq!(events(&set, "Step").await?[taken..], foreseen);
        let remaining = from.min(to) as usize;
        assert_eq!(set.containers().await?[..remaining], before[..remaining]);
    }
    assert_nothing_lost(writer).await?;

    let mut steps = events(&set, "Step").await?;
    steps.retain(|step| step.starts_with("removing") || step.starts_with("stepping"));
    let shrinks = [
        ["removing member 3", "stepping down member 4", "removing member 4"],
        ["removing member 1", "stepping down member 2", "removing member 2"],
    ];
    assert_eq!(steps, shrinks.concat());
    assert_eq!(set.namespace.api::<ControllerRevision>().list(&Default::default()).await?.items.len(), 1);
    set.discard().await
}

#[tokio::test]
async fn a_member_in_initial_sync_is_not_ready_and_the_budget_admits_no_eviction() -> Result<()> {
    let mut manifest = manifest(1);
    let hang = "initialSyncHangBeforeCopyingDatabases";
    let parameters = json!({"enableTestCommands": 1, format!("failpoint.{hang}"): "{mode: 'alwaysOn'}"});
    manifest["spec"]["additionalMongodConfig"] = json!({"setParameter": parameters});
    let set = running("syncing", &manifest).await?;
    let evict = async || {
        cluster()
            .await?
            .kubectl(
                &["create", "--raw", "/api/v1/namespaces/syncing/pods/orders-0/eviction?dryRun=All", "-f-"],
                EVICTION,
            )
            .await
    };

    set.scale(2).await?;
    wait_for_message(&set, "Pending", "waiting for member 1 to catch up").await?;
    let syncing = set.mongod(1).await?;
    until("the initial sync", async || {
        syncing.run(doc! {"waitForFailPoint": hang, "timesEntered": 1, "maxTimeMS": 1000}).await
    })
    .await?;
    let status = set.status().await?;
    assert_eq!([&status["currentStatefulSetReplicas"], &status["currentMongoDBMembers"]], [2, 2]);
    assert_eq!(set.mongod(0).await?.votes().await?, [1, 0]);
    let refusal = evict().await.expect_err("the eviction was admitted");
    assert!(refusal.to_string().contains("disruption budget"), "{refusal}");

    syncing.run(doc! {"configureFailPoint": hang, "mode": "off"}).await?;
    settled_at(&set, 2).await?;
    until("the budget to admit an eviction", evict).await?;
    set.discard().await
}

const EVICTION: &str = r#"{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "orders-0"}}"#;

#[tokio::test]
#[ignore = "--full"]
async fn past_seven_members_the_rest_do_not_vote() -> Result<()> {
    let set = running("large", &manifest(7)).await?;
    let writer = Writer::start(set.uri().await?).await?;
    for members in [9, 7, 2] {
        set.scale(members).await?;
        settled_at(&set, members).await?;
    }
    assert_nothing_lost(writer).await?;
    set.discard().await
}
