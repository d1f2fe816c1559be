use anyhow::Result;
use kube::api::{DeleteParams, Patch};
use serde_json::{Value, json};

use crate::harness::*;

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
    assert_eq!(rig.names("ConfigMap").await?, ["old-client"], "it goes only once its successor is made");

    // There is no kubelet here, so the test stands in for it.
    let pod =
        evenkeel_testkit::eventually("a pod", async || rig.names("Pod").await?.pop().ok_or(anyhow::anyhow!("none")))
            .await?;
    let ready = json!({
        "status": {
            "phase": "Running",
            "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "2026-01-01T00:00:00Z"}],
        },
    });
    rig.api("Pod").await?.patch_status(&pod, &Default::default(), &Patch::Merge(ready)).await?;
    rig.told(NAME, "Ready", "").await?;
    assert_eq!(rig.names("ConfigMap").await?, ["client"]);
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
    let deletes = ["delete configmaps third", "delete configmaps second", "delete configmaps first"];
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
