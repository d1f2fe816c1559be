//! Copies the oplog to the bucket. It reads only what a majority has, so nothing that it writes can be rolled back.

use std::time::{Duration, Instant};

use futures::TryStreamExt;
use mongodb::Cursor;
use mongodb::bson::{Document, RawDocument, RawDocumentBuf, Timestamp, doc};
use mongodb::options::{CursorType, ReadConcern};
use tokio::time::timeout_at;

use super::archive::Chunk;
use super::bucket::Bucket;
use super::failure::{Failure, Reason};
use super::mongo::Mongo;
use super::position::Position;

/// The most that a write waits before it is sent to the bucket.
const FLUSH: Duration = Duration::from_secs(4);
/// An idle primary writes a note every ten seconds. Those keep the window growing, and are in no hurry.
const IDLE_FLUSH: Duration = Duration::from_secs(60);
/// So a member that gives nothing for this long has lost its majority, or its network.
const SILENCE: Duration = Duration::from_secs(25);
const CHUNK_BYTES: usize = 16 << 20;

/// A reader that stands just after an entry that it has seen to be there.
pub struct Tail {
    cursor: Cursor<RawDocumentBuf>,
    pub position: Position,
    /// Whether the last chunk had more than notes.
    was_busy: bool,
}

impl Tail {
    pub async fn open(mongo: &Mongo, after: Position) -> Result<Self, Failure> {
        let oplog = mongo.client.database("local").collection::<RawDocumentBuf>("oplog.rs");
        let query = oplog.find(doc! {"ts": {"$gte": Timestamp::from(after)}}).read_concern(ReadConcern::majority());
        let mut cursor = query.cursor_type(CursorType::TailableAwait).await?;
        let first =
            tokio::time::timeout(SILENCE, cursor.try_next()).await.map_err(|_| silence())??.ok_or_else(silence)?;
        if position(&first)? != after {
            let message =
                "the oplog no longer has the entries that were to be archived; raise storage.oplogMinRetentionHours";
            return Err(Failure::new(Reason::OplogGap, message));
        }
        Ok(Self { cursor, position: after, was_busy: true })
    }

    /// Writes the next chunk, which goes no further than `until`. After a failure this reader is of no more use, since the
    /// batch that was lost would be skipped.
    pub async fn archive(&mut self, bucket: &Bucket, folder: &str, until: Option<Position>) -> Result<(), Failure> {
        let (mut entries, mut last, mut is_busy, mut due) = (Vec::new(), self.position, false, None::<Instant>);
        let mut outcome: Result<(), Failure> = Ok(());
        while entries.len() < CHUNK_BYTES && until.is_none_or(|until| last < until) {
            let silent = Instant::now() + SILENCE;
            let entry = match timeout_at(due.map_or(silent, |due| due.min(silent)).into(), self.cursor.try_next()).await
            {
                Ok(Ok(Some(entry))) => entry,
                Err(_) if !entries.is_empty() => break,
                Ok(Err(error)) => {
                    outcome = Err(error.into());
                    break;
                }
                _ => {
                    outcome = Err(silence());
                    break;
                }
            };
            last = position(&entry)?;
            is_busy |= entry.get_str("op")? != "n";
            entries.extend(entry.as_bytes());
            let latest = Instant::now() + if is_busy || self.was_busy { FLUSH } else { IDLE_FLUSH };
            if *due.insert(due.map_or(latest, |due| due.min(latest))) <= Instant::now() {
                break;
            }
        }
        if !entries.is_empty() {
            bucket.put(&Chunk::stem(folder, self.position, last), entries).await?;
        }
        (self.position, self.was_busy) = (last, is_busy);
        outcome
    }
}

/// The newest entry that matches.
pub async fn newest(mongo: &Mongo, filter: Document, level: &str) -> Result<Document, Failure> {
    let query = doc! {
        "find": "oplog.rs",
        "filter": filter,
        "sort": {"$natural": -1},
        "projection": {"ts": 1, "t": 1},
        "limit": 1,
        "readConcern": {"level": level},
    };
    mongo.all("local", query).await?.pop().ok_or_else(|| {
        Failure::interrupted("the oplog is too short for a backup; raise storage.oplogMinRetentionHours")
    })
}

/// The newest position that a majority has.
pub async fn committed(mongo: &Mongo) -> Result<Position, Failure> {
    Ok(newest(mongo, doc! {}, "majority").await?.get_timestamp("ts")?.into())
}

pub fn position(entry: &RawDocument) -> Result<Position, Failure> {
    Ok(entry.get_timestamp("ts")?.into())
}

/// The documents that follow each other in an object.
pub fn documents(mut bytes: &[u8]) -> impl Iterator<Item = Result<&RawDocument, Failure>> {
    std::iter::from_fn(move || {
        let size = bytes.first_chunk().map_or(usize::MAX, |size| u32::from_le_bytes(*size) as usize);
        let (document, rest) = bytes.split_at_checked(size.max(1)).unwrap_or((bytes, &[]));
        bytes = rest;
        (!document.is_empty()).then(|| Ok(RawDocument::from_bytes(document)?))
    })
}

fn silence() -> Failure {
    Failure::interrupted(
        "the set commits nothing to a majority; see that it has a primary, and that enough members are up",
    )
}
