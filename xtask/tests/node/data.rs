use std::fs;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim, Pod};
use kube::Api;
use mongodb::bson::doc;
use serde_json::json;
use xtask::images;
use xtask::mongodb::{ReplicaSet, Writer, manifest};

use crate::support::*;

async fn wipe(set: &ReplicaSet, claim: &str) -> Result<()> {
    let claim = set.namespace.api::<PersistentVolumeClaim>().get(claim).await?;
    let name = claim.spec.and_then(|spec| spec.volume_name).context("the claim is not bound")?;
    let volume = Api::<PersistentVolume>::all(cluster().await?.client().await?).get(&name).await?;
    for entry in fs::read_dir(volume.spec.and_then(|spec| spec.host_path).context("no folder")?.path)? {
        let path = entry?.path();
        if path.is_dir() { fs::remove_dir_all(path)? } else { fs::remove_file(path)? }
    }
    Ok(())
}

async fn assert_not_initiated(set: &ReplicaSet) -> Result<()> {
    let error = set.mongod(0).await?.run(doc! {"replSetGetStatus": 1}).await.expect_err("it is in a set");
    assert!(error.to_string().contains("NotYetInitialized"), "{error}");
    Ok(())
}

#[tokio::test]
async fn with_the_majority_down_nothing_is_forced_and_a_wiped_first_member_is_not_initiated() -> Result<()> {
    let set = running("wiped", &manifest(3)).await?;
    let tally = Writer::start(set.uri().await?).await?.finish().await?;
    // The next step takes member 0's copy away, so the others need theirs.
    let everywhere = doc! {"appendOplogNote": 1, "data": {}, "writeConcern": {"w": 3, "j": true}};
    set.elect(0, 3).await?;
    set.mongod(0).await?.run(everywhere).await?;
    kill(&set, 1).await?;
    kill(&set, 2).await?;
    set.scale(1).await?;
    let remedy = wait_for_message(&set, "Failed", "down or out of the operator's reach: orders-1, orders-2").await?;
    assert!(!remedy.contains("force"), "{remedy}");
    assert_eq!((set.mongod(0).await?.votes().await?, set.pods().await?.len()), (vec![1, 1, 1], 3));

    kill(&set, 0).await?;
    wipe(&set, "data-volume-orders-0").await?;
    revive(&set, 0).await?;
    // At a size of one, pod 0 is all that the spec asks for. Each edit also brings a whole pass.
    for members in [1, 2, 1, 3] {
        set.scale(members).await?;
        wait_for_message(&set, "Pending", "no set is initiated until every volume is known to be empty").await?;
    }
    assert_not_initiated(&set).await?;

    revive(&set, 1).await?;
    revive(&set, 2).await?;
    settled_at(&set, 3).await?;
    assert_eq!(tally.missing_from(&set.uri().await?).await?, 0);
    assert_eq!(events(&set, "Step").await?.iter().filter(|step| step.starts_with("initiating")).count(), 1);
    set.discard().await
}

#[tokio::test]
async fn deleting_the_resource_keeps_its_data_for_the_next_one() -> Result<()> {
    let set = running("reapplied", &manifest(3)).await?;
    let tally = Writer::start(set.uri().await?).await?.finish().await?;
    let key = set.secret("orders-keyfile", "keyfile").await?;
    set.delete().await?;
    assert_eq!(set.namespace.api::<PersistentVolumeClaim>().list(&Default::default()).await?.items.len(), 3);

    let mut older = manifest(1);
    older["spec"]["version"] = json!("6.0.16");
    set.namespace.apply(&older).await?;
    wait_for_message(&set, "Failed", "have the feature compatibility version 8.0; start with a release of 8.0").await?;
    assert!(set.pods().await?.is_empty());

    // It asks for fewer members than the volumes remember, so it has to bring them all back and then shrink.
    set.namespace.apply(&manifest(1)).await?;
    settled_at(&set, 1).await?;
    assert_eq!(set.secret("orders-keyfile", "keyfile").await?, key);
    assert_eq!(tally.missing_from(&set.uri().await?).await?, 0);
    set.discard().await
}

#[tokio::test]
async fn a_standalone_servers_data_is_not_initiated_over() -> Result<()> {
    let set = prepared("standalone").await?;
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1G"}}});
    let claim = json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": "data-volume-orders-0"},
        "spec": claim,
    });
    set.namespace.apply(&claim).await?;
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "standalone"}, "spec": {
        "securityContext": {"runAsUser": 2000},
        "containers": [{
            "name": "mongod",
            "image": images::MONGOD,
            "args": ["mongod", "--dbpath=/data", "--bind_ip_all"],
            "volumeMounts": [{"name": "data", "mountPath": "/data"}],
        }],
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data-volume-orders-0"}}],
    }});
    until("the namespace's service account", async || set.namespace.apply(&pod).await).await?;
    let pods = set.namespace.api::<Pod>();
    let ip = until("an address", async || pods.get("standalone").await?.status.and_then(|s| s.pod_ip).context("none"))
        .await?;
    let client = mongodb::Client::with_uri_str(format!("mongodb://{ip}/?journal=true")).await?;
    until("a write", async || Ok(client.database("shop").collection("old").insert_one(doc! {}).await?)).await?;
    pods.delete("standalone", &Default::default()).await?;
    until("the pod to go", async || pods.get_opt("standalone").await?.is_none().then_some(()).context("it is there"))
        .await?;

    set.namespace.apply(&manifest(1)).await?;
    wait_for_message(&set, "Failed", "the volume data-volume-orders-0 has data but belongs to no replica set").await?;
    assert_not_initiated(&set).await?;
    set.discard().await
}
