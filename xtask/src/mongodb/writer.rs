//! An application that writes all the time, and afterwards checks that nothing it was promised is missing.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::TryStreamExt;
use mongodb::bson::{Document, Timestamp, doc};
use mongodb::options::{ReadConcern, WriteConcern};
use mongodb::{Client, Collection};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

/// Leaves most of two cores to the cluster.
const INTERVAL: Duration = Duration::from_millis(10);
/// How long the last write may take to be acknowledged.
const FINISH_TIMEOUT: Duration = Duration::from_secs(300);

/// Inserts numbered documents with majority write concern, one after another.
pub struct Writer {
    uri: String,
    stop: CancellationToken,
    task: AbortOnDropHandle<WriteReport>,
}

/// The results of a [`Writer`]'s writes.
#[derive(Debug, Default)]
pub struct WriteReport {
    /// The writes that a majority acknowledged.
    pub acknowledged: BTreeSet<i64>,
    /// How many writes ended in an error, after the driver's own retry.
    pub failed: u64,
    /// The longest time between two acknowledgements.
    pub longest_pause: Duration,
    /// How many acknowledged writes were missing at the end.
    pub lost: usize,
    /// How many of them mongod dated before the one that was acknowledged before.
    pub misordered: usize,
    /// How many documents there were at the end that no write can explain.
    pub unexplained: usize,
}

impl Writer {
    /// Continues the numbering of any earlier writer, and returns once the first write is acknowledged.
    pub async fn start(uri: String) -> Result<Self> {
        let orders = orders(&uri).await?;
        let last = orders.find_one(doc! {}).sort(doc! {"_id": -1}).await?;
        let first: i64 = last.map_or(Ok(-1), |order| order.get_i64("_id"))? + 1;
        orders.insert_one(order(first)).write_concern(WriteConcern::majority()).await?;
        let stop = CancellationToken::new();
        let task = AbortOnDropHandle::new(tokio::spawn(write(orders, first, stop.clone())));
        Ok(Self { uri, stop, task })
    }

    /// Has it read its writes back from another address than it began with.
    pub fn reading_from(self, uri: String) -> Self {
        Self { uri, ..self }
    }

    /// Stops after one more acknowledged write, and reads everything back.
    pub async fn finish(self) -> Result<WriteReport> {
        self.stop.cancel();
        let mut tally = tokio::time::timeout(FINISH_TIMEOUT, self.task).await??;
        let found = read_back(&self.uri).await?;
        let dates = Vec::from_iter(tally.acknowledged.iter().filter_map(|id| found.get(id)));
        tally.lost = tally.acknowledged.len() - dates.len();
        tally.misordered = dates.windows(2).filter(|pair| pair[0] >= pair[1]).count();
        tally.unexplained = found.keys().filter(|id| Some(*id) > tally.acknowledged.last()).count();
        Ok(tally)
    }
}

impl WriteReport {
    /// How many of the acknowledged writes the set at `uri` does not have.
    pub async fn missing_from(&self, uri: &str) -> Result<usize> {
        let found = read_back(uri).await?;
        Ok(self.acknowledged.iter().filter(|id| !found.contains_key(id)).count())
    }
}

/// mongod puts its own clock in place of an empty timestamp.
fn order(id: i64) -> Document {
    doc! {"_id": id, "at": Timestamp { time: 0, increment: 0 }}
}

async fn read_back(uri: &str) -> Result<BTreeMap<i64, Timestamp>> {
    let found: Vec<Document> =
        orders(uri).await?.find(doc! {}).read_concern(ReadConcern::majority()).await?.try_collect().await?;
    found.iter().map(|order| Ok((order.get_i64("_id")?, order.get_timestamp("at")?))).collect()
}

async fn orders(uri: &str) -> Result<Collection<Document>> {
    Ok(Client::with_uri_str(uri).await?.database("shop").collection("orders"))
}

async fn write(orders: Collection<Document>, first: i64, stop: CancellationToken) -> WriteReport {
    let mut tally = WriteReport { acknowledged: BTreeSet::from([first]), ..WriteReport::default() };
    let mut last = Instant::now();
    for id in first + 1.. {
        tokio::time::sleep(INTERVAL).await;
        let stopping = stop.is_cancelled();
        if orders.insert_one(order(id)).write_concern(WriteConcern::majority()).await.is_err() {
            tally.failed += 1;
            continue;
        }
        tally.acknowledged.insert(id);
        tally.longest_pause = tally.longest_pause.max(last.elapsed());
        last = Instant::now();
        if stopping {
            break;
        }
    }
    tally
}
