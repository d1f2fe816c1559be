use anyhow::Result;
use mongodb::bson::doc;
use serde_json::json;
use xtask::mongodb::{ReplicaSet, Writer};

use crate::support::*;

async fn versions(set: &ReplicaSet, ordinal: u32) -> Result<[String; 2]> {
    let mongod = set.mongod(ordinal).await?;
    let parameters = mongod.run(doc! {"getParameter": 1, "featureCompatibilityVersion": 1}).await?;
    let compatibility = parameters.get_document("featureCompatibilityVersion")?.get_str("version")?;
    Ok([mongod.run(doc! {"buildInfo": 1}).await?.get_str("version")?.to_owned(), compatibility.to_owned()])
}

async fn all_run(set: &ReplicaSet, wanted: [&str; 2]) -> Result<()> {
    settled_at(set, 3).await?;
    for ordinal in 0..3 {
        until("the change to replicate", async || {
            let found = versions(set, ordinal).await?;
            anyhow::ensure!(found == wanted, "member {ordinal} has {found:?}");
            Ok(())
        })
        .await?;
    }
    Ok(())
}

#[tokio::test]
#[ignore = "--full"]
async fn compatibility_is_raised_after_the_binaries_and_lowered_before_them() -> Result<()> {
    let mut manifest = brisk(3);
    manifest["spec"]["version"] = json!("7.0.34");
    let set = running("versions", &manifest).await?;
    let writer = Writer::start(set.uri().await?).await?;
    set.edit(json!({"version": "8.0.23"})).await?;
    all_run(&set, ["8.0.23", "7.0"]).await?;
    let before = set.containers().await?;
    set.edit(json!({"featureCompatibilityVersion": "8.0"})).await?;
    all_run(&set, ["8.0.23", "8.0"]).await?;
    assert_eq!(set.containers().await?, before);

    set.edit(json!({"version": "7.0.34", "featureCompatibilityVersion": null})).await?;
    all_run(&set, ["7.0.34", "7.0"]).await?;
    assert_nothing_lost(writer).await?;
    set.discard().await
}

#[tokio::test]
#[ignore = "--full"]
async fn a_set_made_with_5_0_is_upgraded_to_8_0_a_series_at_a_time_and_loses_nothing() -> Result<()> {
    let mut manifest = brisk(3);
    manifest["spec"]["version"] = json!("5.0.3");
    let set = running("series", &manifest).await?;
    all_run(&set, ["5.0.3", "5.0"]).await?;
    let writer = Writer::start(set.uri().await?).await?;
    for (version, series) in [("6.0.16", "6.0"), ("7.0.34", "7.0"), ("8.0.23", "8.0")] {
        set.edit(json!({"version": version, "featureCompatibilityVersion": series})).await?;
        all_run(&set, [version, series]).await?;
    }
    assert_nothing_lost(writer).await?;
    set.discard().await
}

#[tokio::test]
async fn a_skipped_series_and_a_compatibility_that_is_no_version_touch_nothing() -> Result<()> {
    let mut manifest = brisk(1);
    manifest["spec"]["version"] = json!("6.0.16");
    let set = running("skipping", &manifest).await?;
    let (writer, audit) = (Writer::start(set.uri().await?).await?, cluster().await?.audit()?);
    set.edit(json!({"version": "8.0.23"})).await?;
    wait_for_message(
        &set,
        "Failed",
        "spec.version: the set's feature compatibility version is 6.0; go one series at a time",
    )
    .await?;
    set.edit(json!({"version": "7.0.34", "featureCompatibilityVersion": "latest"})).await?;
    wait_for_message(&set, "Failed", r#"spec.featureCompatibilityVersion: write "7.0""#).await?;

    let mut writes = audit.requests_by(xtask::operator::AGENT).await?;
    writes.retain(|write| write.is_write() && write.namespace == "skipping" && write.resource != "events");
    assert!(!writes.is_empty() && writes.iter().all(|write| write.resource == "mongodbcommunity/status"), "{writes:?}");
    assert_eq!(versions(&set, 0).await?, ["6.0.16", "6.0"]);
    assert_eq!(writer.finish().await?.lost, 0);
    set.discard().await
}
