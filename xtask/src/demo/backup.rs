//! A collection is dropped under a writer, and comes back as it was at a chosen second.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use evenkeel_testkit::Cluster;
use mongodb::Collection;
use mongodb::bson::{Document, doc};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::heading;
use crate::backup::{self, Task, now};
use crate::mongodb::{ReplicaSet, manifest};
use crate::s3::S3;
use crate::{images, operator};

const INTERVAL: Duration = Duration::from_millis(70);
/// mongod dates a write by a clock that may be this much behind.
const CLOCK_STEP: Duration = Duration::from_millis(15);

/// When a write was sent, and when a majority had it, since 1970.
type Write = [Duration; 2];

/// Runs inside the node.
pub async fn run(cluster: &Cluster) -> Result<()> {
    heading(&format!("evenkeel install --image {}, a replica set of three, and an S3 server", images::EVENKEEL));
    operator::install(cluster, &[], &[]).await?;
    let (set, s3) = (ReplicaSet::new(cluster.namespace("shop").await?).await?, S3::start(cluster, 9000).await?);
    set.set_password("demo").await?;
    set.namespace.apply(&manifest(3)).await?;
    set.settled().await?;
    let shop = mongodb::Client::with_uri_str(set.uri().await?).await?.database("shop");
    let stop = CancellationToken::new();
    let writer = tokio::spawn(write(shop.collection("orders"), stop.clone()));

    heading("adding a MongoDBBackupPolicy, while a client writes");
    let (storage, before, began) =
        (s3.storage(&set.namespace, "orders").await?, set.containers().await?, Instant::now());
    let status = Task::policy(&set, &storage, json!({})).await?.ready().await?;
    println!("    Ready after {:.1} s, with the backup {}", began.elapsed().as_secs_f64(), status["lastBackup"]);
    tokio::time::sleep(Duration::from_secs(10)).await;

    let dropped = now().as_secs();
    heading(&format!("db.orders.drop(), at {}; the client writes on", backup::time(dropped)));
    shop.collection::<Document>("orders").drop().await?;
    tokio::time::sleep(Duration::from_secs(6)).await;
    stop.cancel();
    let writes = writer.await??;
    heading("evenkeel backups nightly");
    operator::evenkeel(&["backups", "nightly", "-nshop"])?.lines().for_each(|line| println!("    {line}"));

    // A write that was under way as a second began may rightly be on either side of it.
    let is_clear = |second: &Duration| {
        writes.iter().all(|[sent, acknowledged]| *sent - CLOCK_STEP > *second || acknowledged < second)
    };
    let second =
        (dropped - 8..dropped).rev().map(Duration::from_secs).find(is_clear).context("the writes never paused")?;
    let (time, began) = (backup::time(second.as_secs()), Instant::now());
    heading(&format!("a MongoDBRestore of shop.orders as of {time}, as shop.orders_restored"));
    let only = json!({"database": "shop", "collection": "orders"});
    let spec = json!({"time": time, "only": only, "as": {"collection": "orders_restored"}});
    Task::restore(&set, "oops", &storage, spec).await?.ready().await?;
    println!("    Ready after {:.1} s\n", began.elapsed().as_secs_f64());

    let found = shop.collection::<Document>("orders_restored").distinct("_id", doc! {}).await?;
    let found: BTreeSet<i64> = found.iter().filter_map(|id| id.as_i64()).collect();
    let due: BTreeSet<i64> =
        (0..).zip(&writes).filter(|(_, [_, acknowledged])| *acknowledged < second).map(|(id, _)| id).collect();
    let restarts = set.containers().await?.iter().filter(|container| !before.contains(container)).count();
    println!("writes acknowledged          {}", writes.len());
    println!("of them before that second   {}", due.len());
    println!("rows restored                {}", found.len());
    println!("missing                      {}", due.difference(&found).count());
    println!("surplus                      {}", found.difference(&due).count());
    println!("member restarts              {restarts}");
    ensure!(found == due && restarts == 0, "the restore is not exact");
    Ok(())
}

async fn write(orders: Collection<Document>, stop: CancellationToken) -> Result<Vec<Write>> {
    let mut writes: Vec<Write> = Vec::new();
    while !stop.is_cancelled() {
        let sent = now();
        orders.insert_one(doc! {"_id": writes.len() as i64}).await?;
        writes.push([sent, now()]);
        tokio::time::sleep(INTERVAL).await;
    }
    Ok(writes)
}
