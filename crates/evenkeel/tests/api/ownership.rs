use anyhow::Result;
use serde_json::{Value, json};

use crate::bundle::Bundles;
use crate::harness::*;

#[tokio::test]
async fn someone_elses_object_is_taken_only_with_leave_and_then_whole() -> Result<()> {
    let mut rig = Rig::new("adoption").await?;
    rig.put("ConfigMap", "c", json!({"data": {"a": "theirs", "old": "x"}})).await?;
    let before = rig.get("ConfigMap", "c").await?;
    rig.start()?;
    rig.want(json!([config_map("c", json!({"a": "ours"}))])).await?;
    rig.told(
        NAME,
        "Stalled",
        "ConfigMap/c exists, and evenkeel did not make it; annotate it with evenkeel.dev/adopt=true",
    )
    .await?;
    assert_eq!(rig.get("ConfigMap", "c").await?, before);

    rig.edit("ConfigMap", "c", json!({"metadata": {"annotations": {"evenkeel.dev/adopt": "true"}}})).await?;
    rig.told(NAME, "Ready", "").await?;
    let after = rig.get("ConfigMap", "c").await?;
    assert_eq!([&after["data"], &after["metadata"]["uid"]], [&json!({"a": "ours"}), &before["metadata"]["uid"]]);
    assert_eq!(after["metadata"]["annotations"]["evenkeel.dev/adopt"], Value::Null);
    rig.assert_quiet().await
}

#[tokio::test]
async fn two_resources_do_not_fight_over_one_name() -> Result<()> {
    let rig = Rig::with("namesakes", json!([config_map("c", json!({"a": "first"}))])).await?;
    rig.apply("late", json!({"children": [config_map("c", json!({"a": "second"}))]})).await?;
    rig.told("late", "Stalled", "ConfigMap/c belongs to Bundle/namesakes/b").await?;
    assert_eq!(rig.get("ConfigMap", "c").await?["data"]["a"], "first");
    Ok(())
}

#[tokio::test]
async fn a_copy_of_a_child_is_not_pruned() -> Result<()> {
    let rig = Rig::with("copies", json!([config_map("c", json!({}))])).await?;
    let metadata = rig.get("ConfigMap", "c").await?["metadata"].take();
    rig.put(
        "ConfigMap",
        "backup",
        json!({"metadata": {"labels": metadata["labels"], "annotations": metadata["annotations"]}}),
    )
    .await?;
    rig.want(json!([])).await?;
    rig.sees_only("ConfigMap", &["backup"]).await?;
    rig.told(NAME, "Ready", "").await.map(drop)
}

#[tokio::test]
async fn a_shard_serves_its_own_resources_and_labels_their_children() -> Result<()> {
    let rig = Rig::new("shards").await?;
    for shard in ["a", "b"] {
        let spec = json!({"children": [config_map(shard, json!({}))]});
        rig.put("Bundle", shard, json!({"metadata": {"labels": {"shard": shard}}, "spec": spec})).await?;
    }
    let mut settings = rig.settings();
    settings.selector = Some("shard=a".to_owned());
    let engine = Running::start(rig.proxy.config()?, Bundles::default(), settings);
    rig.told("a", "Ready", "").await?;
    engine.stop().await?;
    assert_eq!(rig.names("ConfigMap").await?, ["a"]);
    assert_eq!(rig.get("ConfigMap", "a").await?["metadata"]["labels"]["shard"], "a");
    Ok(())
}
