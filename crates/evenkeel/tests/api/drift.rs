use anyhow::{Result, ensure};
use evenkeel_testkit::eventually;
use futures::{StreamExt, TryStreamExt};
use kube::api::{DeleteParams, WatchEvent, WatchParams};
use serde_json::{Value, json};

use crate::harness::*;

#[tokio::test]
async fn converging_costs_one_write_for_each_child() -> Result<()> {
    let mut rig = Rig::new("converge").await?;
    let audit = rig.cluster.audit()?;
    rig.apply(NAME, json!({"children": [config_map("one", json!({})), config_map("two", json!({"a": "1"}))]})).await?;
    rig.start()?;
    let status = rig.told(NAME, "Ready", "").await?;
    rig.settle().await?;
    assert_eq!(status["children"], json!(["ConfigMap/one", "ConfigMap/two"]));
    let requests = rig.requests(&audit).await?;
    assert_eq!(requests[..3], ["patch configmaps one", "patch configmaps two", "patch bundles/status b"]);
    assert!(requests.len() == 4 && requests[3].starts_with("create events"), "{requests:?}");
    rig.assert_quiet().await
}

#[tokio::test]
async fn a_field_that_leaves_the_plan_leaves_the_child() -> Result<()> {
    let tolerating = |toleration: Value| {
        let mut deployment = workload("Deployment", json!({}));
        deployment["body"]["spec"]["template"]["spec"]["tolerations"] = json!([toleration]);
        deployment
    };
    let secret = |data: Value| json!({"kind": "Secret", "name": "s", "body": {"stringData": data}});
    let before = [
        config_map("c", json!({"a": "1", "b": "2"})),
        secret(json!({"a": "1", "b": "2"})),
        tolerating(json!({"key": "k", "value": "v"})),
    ];
    let mut rig = Rig::with("removal", json!(before)).await?;

    // While it is down, so that no memory of the old plan can help. One removal is inside an atomic list.
    rig.stop().await?;
    rig.apply(NAME, json!({
        "children": [config_map("c", json!({"a": "1"})), secret(json!({"a": "1"})), tolerating(json!({"key": "k"}))],
    })).await?;
    rig.start()?;
    rig.sees("ConfigMap", "c", "/data", json!({"a": "1"})).await?;
    rig.sees("Secret", "s", "/data", json!({"a": "MQ=="})).await?;
    rig.sees("Deployment", "app", "/spec/template/spec/tolerations", json!([{"key": "k"}])).await?;
    rig.told(NAME, "Ready", "").await?;
    rig.assert_quiet().await
}

#[tokio::test]
async fn our_fields_are_repaired_and_other_peoples_are_left() -> Result<()> {
    let service = json!({
        "kind": "Service",
        "name": "app",
        "body": {"spec": {"selector": {"app": "a"}, "ports": [{"port": 80}]}},
    });
    let mut rig = Rig::with("repair", json!([config_map("c", json!({"a": "1", "b": "2"})), service])).await?;
    let audit = rig.cluster.audit()?;
    rig.edit("ConfigMap", "c", json!({"data": {"theirs": "x"}, "metadata": {"labels": {"theirs": "x"}}})).await?;
    rig.edit("ConfigMap", "c", json!({"data": {"a": "changed", "b": null}})).await?;
    rig.sees("ConfigMap", "c", "/data", json!({"a": "1", "b": "2", "theirs": "x"})).await?;
    rig.settle().await?;
    assert_eq!(rig.requests_for(&audit, "configmaps").await?, ["patch configmaps c"]);
    assert_eq!(rig.events("Repaired").await?, ["repaired data.a, data.b in ConfigMap/c"]);

    // A selector is atomic, so one more key in it is a change to our field.
    rig.edit("Service", "app", json!({"spec": {"selector": {"extra": "key"}}})).await?;
    rig.sees("Service", "app", "/spec/selector", json!({"app": "a"})).await?;
    rig.assert_quiet().await
}

#[tokio::test]
async fn a_deleted_child_is_restored() -> Result<()> {
    let rig = Rig::with("deleted", json!([config_map("c", json!({"a": "1"}))])).await?;
    let audit = rig.cluster.audit()?;
    rig.delete("ConfigMap", "c").await?;
    rig.sees("ConfigMap", "c", "/data/a", "1").await?;
    rig.settle().await?;
    let mut requests = rig.requests(&audit).await?;
    requests.retain(|request| !request.starts_with("create events"));
    assert_eq!(requests, ["get bundles b", "patch configmaps c"]);
    Ok(())
}

/// The garbage collector takes one ConfigMap while the resource's watch is behind.
async fn restores_no_collected_child(rig: Rig, how: DeleteParams) -> Result<()> {
    let audit = rig.cluster.audit()?;
    rig.proxy.refuse(Some("/bundles?"));
    rig.proxy.drop_watches();
    rig.api("Bundle").await?.delete(NAME, &how).await?;
    let requests = eventually("a second pass", async || {
        let requests = rig.requests(&audit).await?;
        ensure!(requests.len() >= 2, "there were {requests:?}");
        Ok(requests)
    })
    .await?;
    assert_eq!(requests[..2], ["get bundles b"; 2]);
    Ok(())
}

#[tokio::test]
async fn a_child_that_went_with_its_resource_is_not_restored() -> Result<()> {
    let rig = Rig::with("collected", json!([config_map("c", json!({}))])).await?;
    restores_no_collected_child(rig, DeleteParams::background()).await
}

#[tokio::test]
async fn nor_is_it_when_the_resource_is_an_ordered_child_with_a_finalizer() -> Result<()> {
    let mut second = config_map("second", json!({}));
    second["after"] = json!("first");
    let children = json!([config_map("first", json!({})), second, config_map("c", json!({}))]);
    let rig = Rig::with("nested", children).await?;
    rig.edit("Bundle", NAME, json!({"metadata": {"annotations": {"evenkeel.dev/wave": "1"}}})).await?;
    rig.settle().await?;
    restores_no_collected_child(rig, DeleteParams::foreground()).await
}

#[tokio::test]
async fn a_child_that_is_stripped_of_our_marks_is_neither_lost_nor_made_anew() -> Result<()> {
    let generated = json!({"kind": "Secret", "name": "token", "generate": true});
    let mut rig = Rig::with("stripped", json!([generated, config_map("old", json!({"a": "1"}))])).await?;
    let before = rig.get("Secret", "token").await?;
    let label = "/metadata/labels/app.kubernetes.io~1managed-by";
    rig.edit("Secret", "token", json!({"metadata": {"labels": null}})).await?;
    rig.sees("Secret", "token", label, "evenkeel").await?;

    rig.stop().await?;
    let bare = json!({"metadata": {"labels": null, "annotations": null, "ownerReferences": null}});
    rig.edit("Secret", "token", bare.clone()).await?;
    rig.edit("ConfigMap", "old", bare).await?;
    rig.apply(NAME, json!({"children": [generated]})).await?;
    rig.start()?;
    rig.sees("Secret", "token", label, "evenkeel").await?;
    rig.sees_only("ConfigMap", &[]).await?;
    let after = rig.get("Secret", "token").await?;
    assert_eq!([&after["data"], &after["metadata"]["uid"]], [&before["data"], &before["metadata"]["uid"]]);
    Ok(())
}

#[tokio::test]
async fn a_lost_label_looks_like_a_deletion_and_the_create_that_follows_overwrites_nothing() -> Result<()> {
    let rig = Rig::with("unlabelled", json!([config_map("c", json!({"a": "1"}))])).await?;
    let (before, audit) = (rig.get("ConfigMap", "c").await?, rig.cluster.audit()?);
    let ours = WatchParams::default().labels("app.kubernetes.io/managed-by=evenkeel");
    let version = before["metadata"]["resourceVersion"].as_str().unwrap_or_default();
    let mut events = rig.api("ConfigMap").await?.watch(&ours, version).await?.boxed();
    rig.edit("ConfigMap", "c", json!({"metadata": {"labels": null}, "data": {"theirs": "x"}})).await?;
    let Some(WatchEvent::Deleted(carried)) = events.try_next().await? else { panic!("it did not look deleted") };
    assert_eq!(json!(carried.metadata.labels), before["metadata"]["labels"]);

    rig.sees("ConfigMap", "c", "/metadata/labels", before["metadata"]["labels"].clone()).await?;
    rig.settle().await?;
    let after = rig.get("ConfigMap", "c").await?;
    assert_eq!((&after["metadata"]["uid"], &after["data"]["theirs"]), (&before["metadata"]["uid"], &json!("x")));
    let requests = rig.requests_for(&audit, "configmaps").await?;
    assert_eq!(requests, ["patch configmaps c", "get configmaps c", "patch configmaps c"]);
    Ok(())
}

#[tokio::test]
async fn in_a_burst_status_is_held_back_and_still_comes() -> Result<()> {
    const BURST: usize = 48;
    let mut rig = Rig::new("burst").await?;
    for index in 0..BURST {
        // No kubelet runs here, so this is never ready.
        let mut child = workload("Deployment", json!({}));
        (child["name"], child["body"]["spec"]["replicas"]) = (format!("app-{index}").into(), 1.into());
        rig.apply(&format!("b-{index:02}"), json!({"children": [child]})).await?;
    }
    let audit = rig.cluster.audit()?;
    rig.start()?;
    for index in 0..BURST {
        rig.told(&format!("b-{index:02}"), "Reconciling", "to be ready").await?;
    }
    let requests = rig.requests(&audit).await?;
    let position = |request: &str| requests.iter().position(|made| made == request);
    assert!(position("patch bundles/status b-00") > position("patch deployments app-16"), "{requests:?}");
    Ok(())
}

#[tokio::test]
async fn a_deletion_during_a_watch_outage_is_noticed_at_the_relist() -> Result<()> {
    let rig =
        Rig::with("outage", json!([config_map("gone", json!({"a": "1"})), config_map("kept", json!({}))])).await?;
    rig.proxy.cut_watches();
    rig.delete("ConfigMap", "gone").await?;
    let audit = rig.cluster.audit()?;
    assert_eq!(rig.names("ConfigMap").await?, ["kept"]);
    rig.proxy.expire_watches();
    rig.sees("ConfigMap", "gone", "/data/a", "1").await?;
    assert!(audit.requests_by(&rig.agent()).await?.iter().any(|request| request.to_string() == "list configmaps"));
    assert_eq!(rig.requests_for(&audit, "configmaps").await?, ["patch configmaps gone"]);
    Ok(())
}

#[tokio::test]
async fn a_rival_is_named_and_slowed_but_not_given_in_to() -> Result<()> {
    let rig = Rig::with("rival", json!([config_map("c", json!({"a": "ours"}))])).await?;
    // It puts back a whole old copy, as a sync tool would, so our digest is old too.
    let old_copy = json!({"data": {"a": "theirs"}, "metadata": {"annotations": {"evenkeel.dev/intent": "old"}}});
    for _ in 0..4 {
        rig.edit("ConfigMap", "c", old_copy.clone()).await?;
        rig.sees("ConfigMap", "c", "/data/a", "ours").await?;
    }
    rig.told(NAME, "Contested", "ConfigMap/c by rival").await?;

    // The pauses double, so one of them soon outlasts the time that it takes us to look.
    eventually("a repair to be put off", async || {
        rig.edit("ConfigMap", "c", json!({"data": {"a": "theirs"}})).await?;
        rig.settle().await?;
        ensure!(rig.status(NAME).await?["conditions"][0]["reason"] == "Contested", "it was prompt");
        Ok(())
    })
    .await?;
    rig.sees("ConfigMap", "c", "/data/a", "ours").await
}

#[tokio::test]
async fn a_child_whose_managed_fields_are_reset_is_ours_again_and_can_be_pruned() -> Result<()> {
    let rig = Rig::with("reset", json!([workload("Deployment", json!({}))])).await?;
    rig.told(NAME, "Ready", "").await?;
    rig.edit("Deployment", "app", json!({"metadata": {"managedFields": [{}]}})).await?;
    eventually("a repair", async || rig.events("Repaired").await?.pop().ok_or(anyhow::anyhow!("none"))).await?;
    rig.want(json!([])).await?;
    rig.sees_only("Deployment", &[]).await
}
