use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use mongodb::bson::doc;
use serde_json::{Value, json};
use xtask::images::MONGOD;
use xtask::mongodb::{ReplicaSet, Writer};

use crate::support::*;

async fn has_default_write_concern(set: &ReplicaSet, wanted: Value) -> Result<()> {
    for ordinal in 0..2 {
        let mongod = set.mongod(ordinal).await?;
        if mongod.is_primary().await? {
            let defaults = json!(mongod.run(doc! {"getDefaultRWConcern": 1}).await?);
            assert_eq!(defaults["defaultWriteConcern"]["w"], wanted);
            return Ok(());
        }
    }
    bail!("there is no primary")
}

#[tokio::test]
async fn an_arbiter_comes_and_goes_and_tuning_and_growing_volumes_restart_nothing() -> Result<()> {
    let set = running("arbiter", &brisk(2)).await?;
    let (writer, before) = (Writer::start(set.uri().await?).await?, set.containers().await?);
    set.edit(json!({"arbiters": 1})).await?;
    assert_eq!(set.settled().await?["currentMongoDBArbiters"], 1);
    has_configured(&set, "arbiterOnly", json!([false, false, true])).await?;
    has_default_write_concern(&set, json!(1)).await?;
    // The driver will not log in to a mongod that is already an arbiter.
    for command in ["delete", "wait --for=create", "wait --for=condition=Ready"] {
        let args = format!("--namespace=arbiter {command} pod/orders-arb-0 --timeout=3m");
        cluster().await?.kubectl(&args.split(' ').collect::<Vec<_>>(), "").await?;
    }
    set.edit(json!({"arbiters": 0})).await?;
    settled_at(&set, 2).await?;
    has_default_write_concern(&set, json!("majority")).await?;

    let defaults = set.mongod(0).await?.config().await?;
    let settings = json!({"replicaSet": {"settings": {"electionTimeoutMillis": 9000}}});
    let members = json!([{"priority": "0", "tags": {"zone": "a"}}, {"priority": "2"}]);
    set.edit(json!({"memberConfig": members, "automationConfig": settings})).await?;
    set.settled().await?;
    has_configured(&set, "priority", json!([0.0, 2.0])).await?;
    has_configured(&set, "tags", json!([{"zone": "a"}, {}])).await?;
    let config = set.mongod(1).await?.config().await?;
    assert_eq!(config.get_document("settings")?.get_i32("electionTimeoutMillis")?, 9000);

    set.edit(json!({"automationConfig": {"replicaSet": {"settings": null}}})).await?;
    set.settled().await?;
    assert_eq!(set.mongod(1).await?.config().await?.get_document("settings")?, defaults.get_document("settings")?);

    let sized = |size: &str| {
        let claim =
            json!({"metadata": {"name": "data-volume"}, "spec": {"resources": {"requests": {"storage": size}}}});
        json!({"statefulSet": {"spec": {"volumeClaimTemplates": [claim]}}})
    };
    set.edit(sized("20G")).await?;
    set.settled().await?;
    let claim = json!(set.namespace.api::<PersistentVolumeClaim>().get("data-volume-orders-1").await?);
    let template = &json!(set.namespace.api::<StatefulSet>().get("orders").await?)["spec"]["volumeClaimTemplates"][0];
    assert_eq!([&claim, template].map(|claim| &claim["spec"]["resources"]["requests"]["storage"]), ["20G"; 2]);
    set.edit(sized("15G")).await?;
    wait_for_message(&set, "Failed", "a volume cannot shrink; ask for at least 20G").await?;
    assert_eq!(set.containers().await?, before);
    assert_nothing_lost(writer).await?;
    set.discard().await
}

#[tokio::test]
#[ignore = "--full"]
async fn a_disabled_member_and_a_hibernating_set_come_back_whole() -> Result<()> {
    let mut manifest = brisk(3);
    manifest["spec"]["arbiters"] = json!(2);
    let set = running("resting", &manifest).await?;
    let (writer, before) = (Writer::start(set.uri().await?).await?, set.containers().await?);
    let disabled = |is: bool| json!({"automationConfig": {"processes": [{"name": "orders-0", "disabled": is}]}});
    set.edit(disabled(true)).await?;
    set.settled().await?;
    until("mongod to stay stopped in a new pod", async || {
        let is_new = set.containers().await?.first().is_some_and(|id| !id.is_empty() && *id != before[0]);
        ensure!(is_new && set.mongod(0).await.is_err(), "it still listens");
        Ok(())
    })
    .await?;
    set.edit(disabled(false)).await?;
    set.settled().await?;
    let tally = writer.finish().await?;

    set.mark(json!({"annotations": {"evenkeel.dev/hibernate": "true"}})).await?;
    until("the pods to go", async || {
        ensure!(set.pods().await?.is_empty(), "some are left");
        Ok(())
    })
    .await?;
    set.mark(json!({"annotations": {"evenkeel.dev/hibernate": null}})).await?;
    set.settled().await?;
    has_configured(&set, "votes", json!([1, 1, 1, 1, 1])).await?;
    assert_eq!(tally.missing_from(&set.uri().await?).await?, 0);
    set.discard().await
}

#[tokio::test]
#[ignore = "--full"]
async fn a_member_that_returns_too_stale_is_wiped_unless_that_is_forbidden() -> Result<()> {
    let mut manifest = brisk(2);
    manifest["spec"]["additionalMongodConfig"]["replication.oplogSizeMB"] = json!(1);
    manifest["spec"]["additionalMongodConfig"]["storage.syncPeriodSecs"] = json!(1);
    let set = running("stale", &manifest).await?;
    let writer = Writer::start(set.uri().await?).await?;
    set.scale(1).await?;
    settled_at(&set, 1).await?;

    let mongod = set.mongod(0).await?;
    let left_at = mongod.run(doc! {"ping": 1}).await?.get_timestamp("operationTime")?;
    until("the oplog to move on", async || {
        let filler = doc! {"filler": "x".repeat(200_000)};
        mongod.run(doc! {"appendOplogNote": 1, "data": filler}).await?;
        let status = mongod.run(doc! {"serverStatus": 1, "oplog": 1}).await?;
        ensure!(status.get_document("oplog")?.get_timestamp("earliestOptime")? > left_at, "it has not");
        Ok(())
    })
    .await?;
    set.mark(json!({"annotations": {"evenkeel.dev/wipe-stale-members": "false"}})).await?;
    set.scale(2).await?;
    wait_for_message(&set, "Failed", "the oplog no longer reaches back to member 1").await?;
    assert_eq!(events(&set, "Restart").await?, [""; 0]);
    assert_eq!(mongod.votes().await?, [1, 0]);
    set.mark(json!({"annotations": {"evenkeel.dev/wipe-stale-members": null}})).await?;
    settled_at(&set, 2).await?;
    assert_nothing_lost(writer).await?;
    set.discard().await
}

#[tokio::test]
#[ignore = "--full"]
async fn two_members_and_an_arbiter_take_default_writes_with_one_stopped() -> Result<()> {
    let mut manifest = brisk(2);
    manifest["spec"]["arbiters"] = json!(1);
    let set = running("one-stopped", &manifest).await?;
    has_default_write_concern(&set, json!(1)).await?;
    set.edit(json!({"automationConfig": {"processes": [{"name": "orders-1", "disabled": true}]}})).await?;
    set.settled().await?;
    until("member 1 to stop", async || set.mongod(1).await.err().context("it still listens")).await?;
    let orders = mongodb::Client::with_uri_str(set.uri().await?).await?.database("shop").collection("orders");
    tokio::time::timeout(xtask::mongodb::TIMEOUT, orders.insert_one(doc! {}).into_future()).await??;

    // A default that the user chose stays, and the set says what it costs.
    let chosen = doc! {"setDefaultRWConcern": 1, "defaultWriteConcern": {"w": "majority"}, "writeConcern": {"w": 1}};
    set.mongod(0).await?.run(chosen).await?;
    wait_for_message(&set, "Failed", "so writes hang; enable all processes").await?;
    has_default_write_concern(&set, json!("majority")).await?;
    set.discard().await
}

#[tokio::test]
#[ignore = "--full"]
async fn a_new_primary_that_is_still_catching_up_is_an_election_and_no_lost_majority() -> Result<()> {
    let mut manifest = brisk(3);
    manifest["spec"]["additionalMongodConfig"]["setParameter.enableTestCommands"] = json!(1);
    let set = running("electing", &manifest).await?;
    set.elect(0, 3).await?;
    let (successor, other) = (set.mongod(1).await?, set.mongod(2).await?);
    // It can win an election, and cannot finish taking over.
    let hold = |mode: &str| doc! {"configureFailPoint": "rsSyncApplyStop", "mode": mode};
    successor.run(hold("alwaysOn")).await?;
    other.run(hold("alwaysOn")).await?;
    // Its applier looks only between batches, and a primary that is told to stop hands over at once.
    successor.run(doc! {"waitForFailPoint": "rsSyncApplyStop", "timesEntered": 1, "maxTimeMS": 60_000}).await?;
    other.run(doc! {"replSetFreeze": 300}).await?;
    kill(&set, 0).await?;
    until("member 1 to win", async || {
        let _ = successor.run(doc! {"replSetStepUp": 1}).await;
        ensure!(successor.run(doc! {"replSetGetStatus": 1}).await?.get_i32("myState")? == 1, "it has not");
        Ok(())
    })
    .await?;
    set.edit(json!({"additionalConnectionStringConfig": {"appName": "another-pass"}})).await?;
    let status = until("a status", async || set.status().await).await?;
    assert!(!successor.is_primary().await?, "it has taken over");
    assert_eq!(status["message"], "the members are electing a primary");

    successor.run(hold("off")).await?;
    other.run(hold("off")).await?;
    revive(&set, 0).await?;
    settled_at(&set, 3).await?;
    set.discard().await
}

#[tokio::test]
#[ignore = "--full"]
async fn sidecars_that_cannot_start_hold_up_neither_founding_nor_scaling_nor_a_rollout() -> Result<()> {
    let mut manifest = brisk(1);
    let password = json!({"secretKeyRef": {"name": "orders-admin-app", "key": "password"}});
    let exporter = json!({
        "name": "exporter",
        "image": MONGOD,
        "command": ["/bin/sh", "-c", "trap exit TERM; while sleep 1; do :; done"],
        "env": [{"name": "PASSWORD", "valueFrom": password}],
    });
    let broken = json!({"name": "broken", "image": MONGOD, "command": ["/bin/sh", "-c", "exit 1"]});
    manifest["spec"]["statefulSet"] = json!({"spec": {"template": {"spec": {"containers": [broken, exporter]}}}});
    let set = running("sidecars", &manifest).await?;
    set.scale(2).await?;
    set.settled().await?;
    set.edit(json!({"additionalMongodConfig": {"operationProfiling.slowOpThresholdMs": 200}})).await?;
    set.settled().await?;
    assert_eq!(replaced(&set).await?, ["orders-1", "orders-0"]);
    logs_in(&set.uri().await?).await?;
    set.discard().await
}
