use anyhow::Result;
use kube::api::DeleteParams;
use serde_json::{Value, json};

use crate::harness::*;

const ANCHOR: &str = "b-bundle-anchor";

fn after(mut child: Value, dependency: &str) -> Value {
    child["after"] = json!(dependency);
    child
}

fn chain() -> Value {
    let link = |name: &str| config_map(name, json!({}));
    json!([link("first"), after(link("second"), "first"), after(link("third"), "second"), link("unordered")])
}

#[tokio::test]
async fn a_child_waits_until_its_dependency_is_ready() -> Result<()> {
    let mut database = workload("Deployment", json!({}));
    database["body"]["spec"]["replicas"] = json!(1);
    let rig = Rig::with("up", json!([config_map("old-client", json!({}))])).await?;
    rig.want(json!([database, after(config_map("client", json!({})), "app")])).await?;
    rig.told(NAME, "Reconciling", "waiting for Deployment/app to be ready").await?;
    assert_eq!(rig.names("ConfigMap").await?, [ANCHOR, "old-client"], "it goes only once its successor is made");

    rig.run_pods().await?;
    assert_eq!(rig.names("ConfigMap").await?, [ANCHOR, "client"]);
    Ok(())
}

async fn tears_down_in_order(namespace: &str, how: DeleteParams) -> Result<()> {
    let mut rig = Rig::with(namespace, chain()).await?;
    rig.edit("ConfigMap", "third", json!({"metadata": {"finalizers": ["test.evenkeel.dev/slow"]}})).await?;
    rig.stop().await?;
    rig.edit("ConfigMap", "second", json!({"metadata": {"labels": null}})).await?;
    let audit = rig.cluster.audit()?;
    rig.api("Bundle").await?.delete(NAME, &how).await?;
    rig.start()?;
    rig.told(NAME, "Reconciling", "waiting for ConfigMap/third to go").await?;
    for waiting in ["first", "second"] {
        assert_eq!(rig.get("ConfigMap", waiting).await?["metadata"]["deletionTimestamp"], Value::Null);
    }

    rig.edit("ConfigMap", "third", json!({"metadata": {"finalizers": null}})).await?;
    rig.sees_only("Bundle", &[]).await?;
    rig.sees_only("ConfigMap", &[]).await?;
    let mut deletes = rig.requests(&audit).await?;
    deletes.retain(|request| request.starts_with("delete"));
    assert_eq!(deletes, ["delete configmaps third", "delete configmaps second", "delete configmaps first"]);
    Ok(())
}

#[tokio::test]
async fn teardown_runs_in_reverse_under_a_background_delete() -> Result<()> {
    tears_down_in_order("down", DeleteParams::background()).await
}

#[tokio::test]
async fn teardown_runs_in_reverse_under_a_foreground_delete() -> Result<()> {
    tears_down_in_order("down-foreground", DeleteParams::foreground()).await
}

#[tokio::test]
async fn pruning_runs_in_reverse_and_spares_volumes() -> Result<()> {
    let claim = json!({"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1G"}}}});
    let mut children = chain();
    children[3] = json!({"kind": "PersistentVolumeClaim", "name": "data", "body": claim});
    let rig = Rig::with("prune", children).await?;
    let audit = rig.cluster.audit()?;
    rig.want(json!([])).await?;
    rig.told(NAME, "Ready", "").await?;
    let deletes = [ANCHOR, "third", "second", "first"].map(|name| format!("delete configmaps {name}"));
    assert_eq!(rig.requests_for(&audit, "configmaps").await?, deletes);
    let claim = rig.get("PersistentVolumeClaim", "data").await?;
    assert_eq!([&claim["metadata"]["ownerReferences"], &claim["metadata"]["deletionTimestamp"]], [&Value::Null; 2]);
    Ok(())
}

#[tokio::test]
async fn an_orphaning_delete_spares_ordered_children() -> Result<()> {
    let rig = Rig::with("orphans", chain()).await?;
    rig.api("Bundle").await?.delete(NAME, &DeleteParams::orphan()).await?;
    rig.sees_only("Bundle", &[]).await?;
    assert_eq!(rig.names("ConfigMap").await?, ["first", "second", "third", "unordered"]);
    Ok(())
}

/// Two ordered children, and one that outlives the resource. None of them has an owner reference.
async fn deleted_unseen(namespace: &str, ordered: bool, how: DeleteParams) -> Result<Rig> {
    let mut children = vec![json!({"kind": "ConfigMap", "name": "survivor", "outlives": true})];
    children.extend(chain().as_array().into_iter().flatten().take(if ordered { 2 } else { 0 }).cloned());
    let mut rig = Rig::with(namespace, children.clone().into()).await?;
    children[0] = json!({"kind": "ConfigMap", "name": "survivor", "hold": true});
    rig.want(children.into()).await?;
    rig.stop().await?;
    rig.api("Bundle").await?.delete(NAME, &how).await?;
    if ordered {
        rig.sees("Bundle", NAME, "/metadata/finalizers", json!(["evenkeel.dev/teardown"])).await?;
    } else {
        rig.sees_only("Bundle", &[]).await?;
    }
    rig.start()?;
    rig.sees_only("Bundle", &[]).await?;
    Ok(rig)
}

#[tokio::test]
async fn an_orphaning_delete_is_honoured_although_the_engine_was_down() -> Result<()> {
    for (namespace, ordered, left) in [
        ("orphans-unseen", true, &[ANCHOR, "first", "second", "survivor"][..]),
        ("orphans-unheld", false, &[ANCHOR, "survivor"]),
    ] {
        let rig = deleted_unseen(namespace, ordered, DeleteParams::orphan()).await?;
        rig.sees("ConfigMap", "survivor", "/metadata/annotations/evenkeel.dev~1outlives-owner", Value::Null).await?;
        assert_eq!(rig.names("ConfigMap").await?, left);
    }
    Ok(())
}

#[tokio::test]
async fn no_other_delete_is_taken_for_an_orphaning_one() -> Result<()> {
    for (namespace, ordered, how) in [
        ("unseen-background", true, DeleteParams::background()),
        ("unseen-foreground", true, DeleteParams::foreground()),
        ("unheld-background", false, DeleteParams::background()),
    ] {
        deleted_unseen(namespace, ordered, how).await?.sees_only("ConfigMap", &[]).await?;
    }
    Ok(())
}

#[tokio::test]
async fn an_orphaned_child_gets_no_owner_while_the_resources_watch_is_behind() -> Result<()> {
    let rig = Rig::with("orphans-lagging", chain()).await?;
    let audit = rig.cluster.audit()?;
    rig.proxy.refuse(Some("/bundles?"));
    rig.proxy.drop_watches();
    rig.api("Bundle").await?.delete(NAME, &DeleteParams::orphan()).await?;
    evenkeel_testkit::eventually("a second pass", async || {
        anyhow::ensure!(rig.requests_for(&audit, "bundles").await?.len() >= 2, "none yet");
        Ok(())
    })
    .await?;
    assert_eq!(rig.requests_for(&audit, "configmaps").await?, [""; 0]);
    Ok(())
}
