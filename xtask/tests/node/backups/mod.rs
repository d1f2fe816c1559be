//! Backups and restores, through a real S3 server.

mod fidelity;
mod transactions;
mod upkeep;

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::TryStreamExt;
use mongodb::Client;
use mongodb::bson::{Document, doc};
use serde_json::{Value, json};
use xtask::backup::{Task, now, time};
use xtask::host;
use xtask::mongodb::ReplicaSet;
use xtask::s3::{BUCKET, LOGIN, S3};

use crate::support::*;

/// Each collection's options, indexes and documents, by namespace.
pub type Contents = BTreeMap<String, String>;

pub async fn contents(client: &Client) -> Result<Contents> {
    let mut all = Contents::new();
    for name in
        client.list_database_names().await?.iter().filter(|name| !["admin", "config", "local"].contains(&&***name))
    {
        let database = client.database(name);
        let read = async |command: Document| {
            Ok::<Vec<Document>, anyhow::Error>(database.run_cursor_command(command).await?.try_collect().await?)
        };
        for listed in read(doc! {"listCollections": 1, "filter": {"name": {"$not": {"$regex": "^system"}}}}).await? {
            let collection = listed.get_str("name")?;
            let mut indexes = read(doc! {"listIndexes": collection}).await.unwrap_or_default();
            indexes.sort_by_key(|index| index.get_str("name").map(str::to_owned).ok());
            let documents = read(doc! {"find": collection, "sort": {"_id": 1}}).await?;
            // The order of a document's fields counts, and that of options does not.
            let shape = json!([listed.get("options"), indexes]);
            let keys = Vec::from_iter(indexes.iter().map(|index| index.get("key").map(ToString::to_string)));
            all.insert(format!("{name}.{collection}"), format!("{shape} {keys:?} {documents:?}"));
        }
    }
    Ok(all)
}

#[track_caller]
pub fn assert_same(found: &Contents, expected: &Contents) {
    assert_eq!(Vec::from_iter(found.keys()), Vec::from_iter(expected.keys()));
    for (namespace, expected) in expected {
        let shown = |text: &str| String::from_iter(text.chars().take(1500));
        assert!(found[namespace] == *expected, "{namespace}:\n{}\n{}", shown(&found[namespace]), shown(expected));
    }
}

/// The next second, once it has begun. Nothing is written meanwhile.
async fn next_second() -> String {
    let second = now().as_secs() + 1;
    tokio::time::sleep((Duration::from_secs(second) + Duration::from_millis(50)).saturating_sub(now())).await;
    time(second)
}

/// What `evenkeel backups` prints for a prefix.
fn from_bucket(s3: &S3, prefix: &str, flags: &[&str]) -> Result<Command> {
    let mut command = Command::new(host::evenkeel()?);
    command.args(["backups", &format!("s3://{BUCKET}/{prefix}"), "--ca-file"]).arg(&s3.authority).args(flags);
    command.envs(LOGIN).env("AWS_ENDPOINT_URL", &s3.endpoint);
    Ok(command)
}

/// What `evenkeel backups` says of the set's policy.
pub fn listing(set: &ReplicaSet) -> Result<Value> {
    Ok(serde_json::from_str(&xtask::operator::evenkeel(&[
        "backups",
        "nightly",
        "-ojson",
        "-n",
        set.namespace.name(),
    ])?)?)
}

/// Waits until all that has been written so far is in the bucket.
pub async fn archived(set: &ReplicaSet) -> Result<()> {
    let second = now().as_secs() + 1;
    let client = set.client().await?;
    until("the oplog to be archived", async || {
        client.database("admin").run_command(doc! {"appendOplogNote": 1, "data": {}}).await?;
        let windows = listing(set)?["windows"].take();
        ensure!(windows.as_array().and_then(|all| all.last()?["until"].as_u64()) >= Some(second), "{windows}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_dropped_collection_comes_back_as_it_was_and_nothing_is_overwritten_unasked() -> Result<()> {
    let (set, s3) = (running("dropped", &brisk(1)).await?, S3::start(&cluster().await?, 9001).await?);
    let (storage, client, before) =
        (s3.storage(&set.namespace, "orders").await?, set.client().await?, set.containers().await?);
    let orders = client.database("shop").collection::<Document>("orders");
    orders.insert_one(doc! {"_id": 1}).await?;
    Task::policy(&set, &storage, json!({})).await?.ready().await?;
    orders.insert_one(doc! {"_id": 2}).await?;
    let (expected, second) = (contents(&client).await?, next_second().await);
    orders.drop().await?;
    orders.insert_one(doc! {"_id": 3}).await?;
    archived(&set).await?;

    let (live, only) = (contents(&client).await?, json!({"database": "shop", "collection": "orders"}));
    let restore = Task::restore(&set, "oops", &storage, json!({"only": only, "time": "2020-01-01T00:00:00Z"})).await?;
    assert!(restore.stalled("NotRestorable").await?.contains("cannot be restored; write a time from 20"));
    restore.edit(json!({"time": second})).await?;
    assert!(restore.stalled("TargetHasData").await?.starts_with("the set already has shop.orders"));
    assert_same(&contents(&client).await?, &live);
    restore.edit(json!({"as": {"collection": "back"}})).await?;
    assert_eq!(restore.ready().await?["time"], second);
    let found = contents(&client).await?;
    assert_eq!([&found["shop.back"], &found["shop.orders"]], [&expected["shop.orders"], &live["shop.orders"]]);
    assert_eq!(set.containers().await?, before);
    forget(set).await
}

/// Stops the workers, and frees the node of the set.
pub async fn forget(set: ReplicaSet) -> Result<()> {
    cluster().await?.kubectl(&["delete", "mdbbp,mdbb,mdbr", "--all", "-n", set.namespace.name()], "").await?;
    set.discard().await
}
