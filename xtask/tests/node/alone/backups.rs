//! Backups and restores under faults. Each ends in the right data, or in an error that names its cause.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use mongodb::bson::{Document, doc};
use object_store::ObjectStoreExt;
use rustix::process::Signal;
use serde_json::{Value, json};
use xtask::backup::{self, Task};
use xtask::mongodb::{ReplicaSet, TIMEOUT, Writer};
use xtask::s3::S3;

use crate::backups::{archived, assert_same, contents, forget, listing};
use crate::sabotage::signal;
use crate::support::*;

/// Returns the process of this Deployment's worker as it reaches a stage.
async fn reaches(set: &ReplicaSet, deployment: &str, work: &str, stage: &str) -> Result<u32> {
    let labels = ListParams::default().labels(&format!("evenkeel.dev/worker={deployment}"));
    let address = until("the worker's pod", async || {
        let pod = set.namespace.api::<Pod>().list(&labels).await?.items.pop();
        pod.and_then(|pod| pod.status?.pod_ip).context("it has no address")
    });
    let (url, client, began) = (format!("http://{}:8080/", address.await?), reqwest::Client::new(), Instant::now());
    loop {
        let report = async { client.get(&url).send().await?.json::<Value>().await }.await.unwrap_or_default();
        if report["progress"]["stage"].as_str().is_some_and(|now| now.starts_with(stage)) {
            break;
        }
        ensure!(report["outcome"].is_null() && began.elapsed() < TIMEOUT, "it was never seen {stage}: {report}");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    backup::worker(set.namespace.name(), work).context("there is no worker")
}

/// Kills it there, and then the operator.
async fn kill_at(set: &ReplicaSet, deployment: &str, work: &str, stage: &str) -> Result<()> {
    signal(reaches(set, deployment, work, stage).await?, Signal::KILL)?;
    let kill = ["delete", "pods", "--all", "-nevenkeel-system", "--force", "--wait=false"];
    cluster().await?.kubectl(&kill, "").await.map(drop)
}

#[tokio::test]
#[ignore = "it needs a cluster of its own"]
async fn the_worker_and_the_operator_are_killed_at_each_stage_and_the_bucket_is_down_for_a_minute() -> Result<()> {
    let (set, mut s3) = (running("killed", &brisk(1)).await?, S3::start(&cluster().await?, 9005).await?);
    let (storage, client) = (s3.storage(&set.namespace, "orders").await?, set.client().await?);
    backup::fill(&client, 100).await?;
    let writer = Writer::start(set.uri().await?).await?;
    let policy = Task::policy(&set, &storage, json!({})).await?;
    kill_at(&set, "nightly-policy", "Policy", "dumping").await?;
    policy.ready().await?;
    let once = Task::backup(&set, "once").await?;
    kill_at(&set, "once-backup", "Backup", "dumping").await?;
    once.ready().await?;
    signal(backup::worker("killed", "Policy").context("there is no worker")?, Signal::KILL)?;
    backup::fill(&client, 130).await?;
    archived(&set).await?;

    s3.stop();
    assert!(policy.stalled("StorageDown").await?.starts_with("the storage cannot be reached: "));
    s3.resume().await?;
    policy.ready().await?;
    assert_nothing_lost(writer).await?;
    archived(&set).await?;
    assert_eq!(
        (listing(&set)?["windows"].as_array().map(Vec::len), s3.names("orders/v1/manifests").await?.len()),
        (Some(1), 2)
    );
    let (expected, before) = (contents(&client).await?, backup::time(backup::now().as_secs()));

    // The policy archives what the first attempt drops, and the second must not take that for the latest.
    let in_place = Task::restore(&set, "in-place", &storage, json!({"overwrite": true})).await?;
    let worker = reaches(&set, "in-place-restore", "Restore", "loading").await?;
    signal(worker, Signal::STOP)?;
    archived(&set).await?;
    signal(worker, Signal::KILL)?;
    in_place.ready().await?;
    assert_same(&contents(&client).await?, &expected);
    forget(set).await?;

    let copy = running("killed-copy", &brisk(1)).await?;
    let storage = s3.storage(&copy.namespace, "orders").await?;
    let restore = Task::restore(&copy, "all", &storage, json!({"time": before, "overwrite": true})).await?;
    for stage in ["checking the backup", "loading", "replaying", "building indexes"] {
        kill_at(&copy, "all-restore", "Restore", stage).await?;
    }
    restore.ready().await?;
    assert_same(&contents(&copy.client().await?).await?, &expected);

    let client = copy.client().await?;
    let restore = Task::restore(
        &copy,
        "again",
        &storage,
        json!({"time": before, "only": {"database": "bulk"}, "as": {"database": "again"}}),
    )
    .await?;
    let again = client.database("again").collection::<Document>("orders");
    until("the restore to begin", async || again.find_one(doc! {}).await?.context("it has not")).await?;
    s3.stop();
    // This is the fault.
    tokio::time::sleep(Duration::from_secs(60)).await;
    s3.resume().await?;
    restore.ready().await?;
    assert!(contents(&client).await?["again.orders"] == expected["bulk.orders"]);
    forget(copy).await
}

#[tokio::test]
#[ignore = "it needs a cluster of its own"]
async fn wrong_credentials_a_flipped_byte_and_a_missing_object_are_each_named_and_leave_no_partial_data() -> Result<()>
{
    let (cluster, set) = (cluster().await?, running("damaged", &brisk(1)).await?);
    let s3 = S3::start(&cluster, 9006).await?;
    let (storage, client) = (s3.storage(&set.namespace, "orders").await?, set.client().await?);
    let entries = json!({"AWS_ACCESS_KEY_ID": "evenkeel", "AWS_SECRET_ACCESS_KEY": "not-the-secret"});
    set.namespace
        .apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "wrong"}, "stringData": entries}))
        .await?;
    backup::fill(&client, 40).await?;
    let mut wrong = storage.clone();
    wrong["s3"]["credentialsSecretRef"]["name"] = "wrong".into();
    let policy = Task::policy(&set, &wrong, json!({})).await?;
    assert!(policy.stalled("StorageRefused").await?.starts_with("the storage answers SignatureDoesNotMatch; check"));
    assert!(!cluster.kubectl(&["logs", "-ndamaged", "deploy/nightly-policy"], "").await?.contains("not-the-secret"));
    policy.edit(json!({"storage": storage})).await?;
    policy.ready().await?;
    for size in [41, 42, 43] {
        backup::fill(&client, size).await?;
        archived(&set).await?;
    }

    let (expected, names) = (contents(&client).await?, s3.names("orders").await?);
    let last_in = |folder: &str, skipped: usize| {
        names.iter().rev().filter(|name| name.contains(folder)).nth(skipped).context("none")
    };
    let (part, chunk, manifest) = (last_in("/archive/", 0)?, last_in("v1/oplog/", 1)?, last_in("/manifests/", 0)?);
    let beside = json!({"only": {"database": "bulk"}, "as": {"database": "beside"}});
    let cases = [
        (part, true, &beside),
        (part, true, &json!({"overwrite": true})),
        (chunk, true, &beside),
        (manifest, true, &beside),
    ];
    for (number, (name, flips, spec)) in
        cases.into_iter().chain([(part, false, &beside), (chunk, false, &beside)]).enumerate()
    {
        let path = name.as_str().into();
        let good = s3.client.get(&path).await?.bytes().await?;
        let mut bad = good.to_vec();
        bad[good.len() / 2] ^= 1;
        if flips {
            s3.client.put(&path, bad.into()).await.map(drop)?
        } else {
            s3.client.delete(&path).await?
        }
        let restore = Task::restore(&set, &format!("bad-{number}"), &storage, spec.clone()).await?;
        let (said, name) = (restore.stalled("Damaged").await?, name.trim_start_matches("orders/"));
        assert!(said.contains(if flips { name } else { name.split('_').next().unwrap_or(name) }), "{said}");
        assert_same(&contents(&client).await?, &expected);
        restore.delete().await?;
        until("its worker to end", async || {
            backup::worker("damaged", "Restore").is_none().then_some(()).context("it runs")
        })
        .await?;
        s3.client.put(&path, good.into()).await?;
    }
    forget(set).await
}

#[tokio::test]
#[ignore = "it needs a cluster of its own"]
async fn a_gap_in_the_oplog_leads_to_a_new_backup_at_once() -> Result<()> {
    let mut manifest = brisk(1);
    manifest["spec"]["additionalMongodConfig"]["replication.oplogSizeMB"] = 1.into();
    manifest["spec"]["additionalMongodConfig"]["storage.syncPeriodSecs"] = 1.into();
    let (set, s3) = (running("gap", &manifest).await?, S3::start(&cluster().await?, 9007).await?);
    let (storage, client) = (s3.storage(&set.namespace, "orders").await?, set.client().await?);
    Task::policy(&set, &storage, json!({})).await?.ready().await?;
    archived(&set).await?;
    let (worker, stopped) = (backup::worker("gap", "Policy").context("there is no worker")?, backup::now().as_secs());
    signal(worker, Signal::STOP)?;
    let mut size = 0;
    until("the oplog to move on", async || {
        size += 1;
        backup::fill(&client, size).await?;
        let oldest = client
            .database("local")
            .collection::<Document>("oplog.rs")
            .find_one(doc! {})
            .await?
            .context("it is empty")?;
        ensure!(u64::from(oldest.get_timestamp("ts")?.time) > stopped + 2, "it has not");
        Ok(())
    })
    .await?;
    signal(worker, Signal::KILL)?;
    archived(&set).await?;
    assert_eq!(["backups", "windows"].map(|list| listing(&set).ok()?[list].as_array().map(Vec::len)), [Some(2); 2]);

    let spec = json!({"time": backup::time(stopped + 2), "only": {"database": "bulk"}, "as": {"database": "beside"}});
    let restore = Task::restore(&set, "in-the-gap", &storage, spec).await?;
    assert!(restore.stalled("NotRestorable").await?.contains(", and from 20"));
    restore.edit(json!({"time": null})).await?;
    restore.ready().await?;
    let found = contents(&client).await?;
    assert!(found["beside.orders"] == found["bulk.orders"]);
    forget(set).await
}
