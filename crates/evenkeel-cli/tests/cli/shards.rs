//! `run --sharded`, as processes that are killed.

use std::path::Path;

use anyhow::{Result, ensure};
use evenkeel_testkit::eventually;
use serde_json::json;
use xtask::crds;
use xtask::fleet::{CHILDREN, Fleet, IMAGES, for_each, instance, manifest, strimzi};
use xtask::operator::AGENT;
use xtask::process::Process;

use crate::EVENKEEL;

/// Starts this many, and waits until they have divided the slots.
async fn shards(fleet: &Fleet, count: usize, flags: &[&str]) -> Result<Vec<Process>> {
    let start = |_| fleet.run(Path::new(EVENKEEL), &[&["run", "--sharded"], flags].concat());
    let shards: Vec<Process> = (0..count).map(start).collect::<Result<_>>()?;
    for shard in &shards {
        eventually("a fair share", async || {
            let slots = shard.metric("evenkeel_hash_slots").await?;
            ensure!((slots - 128.0 / count as f64).abs() < 1.0, "it has {slots}");
            Ok(())
        })
        .await?;
    }
    Ok(shards)
}

/// Waits until each has some instances, with their children and no others, and they have `size` in all.
async fn serve(shards: &[Process], size: usize) -> Result<()> {
    eventually("each shard to serve its share", async || {
        let mut total = 0.0;
        for shard in shards {
            let ready = shard.metric(r#"evenkeel_resources{kind="ManagedKafka",state="ready"}"#).await?;
            let children = shard.metric("evenkeel_cached_children").await?;
            ensure!(ready > 0.0 && children == ready * CHILDREN as f64, "one has {ready}, with {children} children");
            total += ready;
        }
        ensure!(total == size as f64, "they have {total}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn each_shard_caches_only_its_share_and_a_killed_ones_is_taken_over_with_no_write() -> Result<()> {
    const SIZE: usize = 12;
    let fleet = Fleet::start(Path::new(EVENKEEL)).await?;
    crds::STRIMZI.install(&fleet.cluster).await?;
    let _stand_in = strimzi::stand_in(&fleet.client);
    let mut shards = shards(&fleet, 3, &[&["--operators=kafka"], &IMAGES[..]].concat()).await?;
    for_each(SIZE, async |index| fleet.create(manifest(index)).await).await?;
    serve(&shards, SIZE).await?;

    let audit = fleet.cluster.audit()?;
    shards.pop();
    serve(&shards, SIZE).await?;
    let mut writes = audit.writes_by(AGENT).await?;
    writes.retain(|write| !write.contains(" leases"));
    assert_eq!(writes, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn a_host_goes_to_one_namespace_though_other_shards_serve_its_rivals() -> Result<()> {
    // Each half of the slots has several of these, so each shard has a loser whoever wins.
    const RIVALS: usize = 20;
    let fleet = Fleet::start(Path::new(EVENKEEL)).await?;
    let shards = shards(&fleet, 2, &["--operators=expose", "--ingress-class=x", "--domain=example.com"]).await?;
    let exposed = json!({"evenkeel.dev/expose": "true", "evenkeel.dev/expose-tls": "plain", "evenkeel.dev/expose-host": "a.example.com"});
    let service = |index: usize| {
        json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"namespace": instance(index).0, "name": "web", "annotations": exposed},
            "spec": {"ports": [{"port": 80}]},
        })
    };
    for_each(RIVALS, async |index| fleet.create(service(index)).await).await?;
    eventually("all but one to be refused", async || {
        let mut stalled = Vec::new();
        for shard in &shards {
            stalled.push(shard.metric(r#"evenkeel_resources{kind="Service",state="stalled"}"#).await?);
        }
        ensure!(!stalled.contains(&0.0) && stalled.iter().sum::<f64>() == RIVALS as f64 - 1.0, "{stalled:?} are");
        let routes = fleet.cluster.kubectl(&["get", "ingresses", "--all-namespaces", "--output=name"], "").await?;
        ensure!(routes.lines().count() == 1, "there are {routes}");
        Ok(())
    })
    .await
}
