use mongodb::bson::doc;
use serde_json::json;

use super::*;

/// Waits until the set is Running with this many keys, none of which is `without`.
async fn has_keys(set: &ReplicaSet, count: usize, without: &str) -> Result<Vec<String>> {
    until("the keys", async || {
        let keys = set.keys().await?;
        ensure!(keys.len() == count && keys.iter().all(|key| key != without), "they are not there yet");
        set.running().await?;
        for ordinal in 0..3 {
            for key in &keys {
                set.mongod_with(ordinal, key).await?.run(doc! {"replSetGetStatus": 1}).await?;
            }
        }
        Ok(keys)
    })
    .await
}

async fn assert_refused(set: &ReplicaSet, key: &str) -> Result<()> {
    for ordinal in 0..3 {
        let refusal = set.mongod_with(ordinal, key).await?.run(doc! {"ping": 1}).await.expect_err("it was taken");
        assert!(refusal.to_string().contains("Authentication failed"), "{refusal}");
    }
    Ok(())
}

#[tokio::test]
#[ignore = "--full"]
async fn the_keyfile_rotates_on_request_with_no_failed_write_and_the_old_key_is_then_refused() -> Result<()> {
    let (set, writer) = started("rotated", &manifest(3)).await?;
    let (old, uri) = (set.keys().await?.remove(0), set.uri().await?);
    set.mark(json!({"annotations": {"evenkeel.dev/rotate-keyfile": "2026-12"}})).await?;
    until("the second rollout", async || {
        ensure!(replaced(&set).await?.len() == 6, "it is not over");
        Ok(())
    })
    .await?;
    let new = has_keys(&set, 1, &old).await?.remove(0);
    assert_refused(&set, &old).await?;
    assert_no_write_failed(writer).await?;
    assert_eq!((set.uri().await?, replaced(&set).await?.len(), events(&set, "Repaired").await?.len()), (uri, 6, 0));
    let said = [operator::log(&cluster().await?).await?, kubectl("get events,mdbc,pods,sts -nrotated -ojson").await?];
    assert!(said.iter().all(|text| !text.contains(&old[..20]) && !text.contains(&new[..20])));
    set.discard().await
}

#[tokio::test]
#[ignore = "--full"]
async fn a_list_of_two_keys_that_a_person_writes_works_as_mongodb_describes() -> Result<()> {
    let mut manifest = brisk(3);
    manifest["spec"]["arbiters"] = 1.into();
    let set = running("listed", &manifest).await?;
    let (old, writer) = (set.keys().await?.remove(0), Writer::start(set.uri().await?).await?);
    let write = async |file: String, restarts: usize| {
        let patch = kube::api::Patch::Merge(json!({"stringData": {"keyfile": file}}));
        set.namespace
            .api::<k8s_openapi::api::core::v1::Secret>()
            .patch("orders-keyfile", &Default::default(), &patch)
            .await?;
        until("the rollout", async || {
            ensure!(replaced(&set).await?.len() == restarts, "it is not over");
            Ok(())
        })
        .await
    };
    write(format!("# The new key is first.\r\n- 1234567890\r\n- {old}\r\n"), 4).await?;
    has_keys(&set, 2, "").await?;
    write("1234567890".to_owned(), 8).await?;
    has_keys(&set, 1, &old).await?;
    assert_refused(&set, &old).await?;
    assert_nothing_lost(writer).await?;
    set.discard().await
}
