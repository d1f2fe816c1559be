//! One backup: `mongodump` from a secondary, and the oplog of the time that it took.
//!
//! A secondary can hold writes that are later rolled back. So a backup counts only once a majority is known to have the very
//! history that the member had as the dump ended.

use futures::StreamExt;
use futures::stream::FuturesOrdered;
use mongodb::bson::{Bson, Document, Timestamp, doc};

use super::archive::{Archive, Manifest, part_stem};
use super::catalog::Catalog;
use super::failure::{Failure, Reason};
use super::mongo::Mongo;
use super::oplog::{self, Tail};
use super::position::{Position, format_time, now};
use super::report::{Outcome, Reporter};
use super::task::{Set, Task};
use super::tools::Tool;
use crate::driver::{documents, number};
use crate::report::TOLERATED_LAG_MILLIS;

const PART_BYTES: usize = 16 << 20;
/// How many parts are compressed and sent while the next is read.
const PARTS_IN_FLIGHT: usize = 2;
/// A failover should not waste a dump that is done.
const COMMIT_ATTEMPTS: u32 = 10;

/// The backup of a `MongoDBBackup`, unless it has been taken already.
pub async fn on_request(task: &Task, name: &str, uid: &str, reporter: &Reporter) -> Result<Outcome, Failure> {
    let (archive, mut taken) = (Archive::open(&task.store).await?, Vec::new());
    archive.refresh(&mut taken).await?;
    let backup = match taken.into_iter().find(|backup| backup.request.as_deref() == Some(uid)) {
        Some(backup) => backup,
        None => take(&task.set, &archive, name, Some(uid), reporter).await?,
    };
    Ok(Outcome { time: backup.time(), backup: backup.id, ..Outcome::default() })
}

pub async fn take(
    set: &Set,
    archive: &Archive,
    name: &str,
    request: Option<&str>,
    reporter: &Reporter,
) -> Result<Manifest, Failure> {
    let mongo = Mongo::to_set(set).await?;
    archive.claim(&mongo.set_id().await?).await?;
    // A worker on a node that is cut off may run beside its successor.
    let id = format!("{}-{:04x}-{name}", format_time(now()).replace(['-', ':'], ""), fastrand::u16(..));
    let mut backup = Manifest { id, request: request.map(str::to_owned), ..Manifest::default() };
    if let Err(failure) = fill(&mut backup, set, &mongo, archive, reporter).await {
        // If this fails too, the policy removes what is left.
        let _ = archive.delete_backup(&backup.id).await;
        return Err(failure);
    }
    archive.publish(&backup).await?;
    Ok(backup)
}

async fn fill(
    backup: &mut Manifest,
    set: &Set,
    mongo: &Mongo,
    archive: &Archive,
    reporter: &Reporter,
) -> Result<(), Failure> {
    let ((pod, member), bucket) = (choose_member(set, mongo).await?, archive.bucket.patient());
    reporter.stage(&format!("dumping {pod}"));
    let history = history(&member).await?;
    backup.version = member.run("admin", doc! {"buildInfo": 1}).await?.get_str("version")?.to_owned();
    backup.start = start(&member).await?;
    bucket.put(&backup.path("catalog/0"), Catalog::read(&member).await?.to_bytes()?).await?;

    let (mut tool, size) = (Tool::start("mongodump", &member, &["--oplog".to_owned()])?, data_size(&member).await?);
    let mut uploads = FuturesOrdered::new();
    loop {
        let part = tool.read(PART_BYTES).await?;
        let (is_last, bucket, stem) = (part.len() < PART_BYTES, bucket.clone(), part_stem(backup, backup.parts));
        uploads.push_back(tokio_util::task::AbortOnDropHandle::new(tokio::spawn(async move {
            bucket.put(&stem, part).await
        })));
        backup.parts += 1;
        reporter.done((backup.parts * PART_BYTES) as u64, size);
        while (is_last || uploads.len() > PARTS_IN_FLIGHT)
            && let Some(stored) = uploads.next().await
        {
            backup.bytes += stored.map_err(std::io::Error::from)??;
        }
        if is_last {
            break tool.finish().await?;
        }
    }

    let last = oplog::newest(&member, doc! {}, "local").await?;
    backup.end = last.get_timestamp("ts")?.into();
    if self::history(&member).await? != history {
        return Err(Failure::interrupted("the member that was dumped rolled back or restarted meanwhile"));
    }
    reporter.stage("waiting for a majority to have what was dumped");
    let mut copied = backup.start;
    for attempt in 1.. {
        match confirm(backup, &mut copied, &last, mongo, archive).await {
            Ok(None) => break,
            Ok(Some(flaw)) => return Err(Failure::interrupted(flaw)),
            Err(failure) if failure.reason != Reason::Interrupted || attempt == COMMIT_ATTEMPTS => return Err(failure),
            Err(_) => tokio::time::sleep(super::FIRST_PAUSE).await,
        }
    }
    Ok(())
}

/// Archives the backup's own oplog, from `copied` on. Returns why the dump cannot be used, if so.
async fn confirm(
    backup: &Manifest,
    copied: &mut Position,
    last: &Document,
    mongo: &Mongo,
    archive: &Archive,
) -> Result<Option<&'static str>, Failure> {
    let mut tail = Tail::open(mongo, *copied).await?;
    while tail.position < backup.end {
        tail.archive(&archive.bucket.patient(), &backup.path("oplog"), Some(backup.end)).await?;
        *copied = tail.position;
    }
    let find = |filter: Document| doc! {"find": "oplog.rs", "filter": filter, "limit": 1, "readConcern": {"level": "majority"}};
    if mongo.all("local", find(last.clone())).await?.is_empty() {
        return Ok(Some("the member that was dumped had writes that were then rolled back"));
    }
    // A dump may have such a collection under either name, or under none.
    let during = doc! {"$gt": Timestamp::from(backup.start), "$lte": Timestamp::from(backup.end)};
    let renames =
        mongo.all("local", find(doc! {"ts": during, "op": "c", "o.renameCollection": {"$exists": true}})).await?;
    Ok((!renames.is_empty()).then_some(
        "a collection was renamed during the dump, which $out also does; schedule backups away from such jobs",
    ))
}

/// The member to read from, and its pod's name.
pub async fn choose_member(set: &Set, mongo: &Mongo) -> Result<(String, Mongo), Failure> {
    let status = mongo.run("admin", doc! {"replSetGetStatus": 1}).await?;
    let config = mongo.run("admin", doc! {"replSetGetConfig": 1}).await?;
    let host = source(&status, config.get_document("config")?).ok_or(Failure::interrupted("no member can be read"))?;
    Ok((host.split('.').next().unwrap_or(host).to_owned(), Mongo::to_member(set, host).await?))
}

/// A secondary that is caught up, and one with no vote if there is such a one. The primary only if there is none.
pub fn source<'a>(status: &'a Document, config: &Document) -> Option<&'a str> {
    let applied = |member: &Document| member.get_datetime("optimeDate").map_or(0, |time| time.timestamp_millis());
    let readable = || documents(status, "members").filter(|member| matches!(number(member, "state"), Some(1 | 2)));
    let latest = readable().map(applied).max()?;
    let rank = |member: &&Document| {
        let listed = documents(config, "members").find(|listed| listed.get("host") == member.get("name"));
        // An idle set's secondaries seem one note behind for a moment.
        let is_current = latest.saturating_sub(applied(member)) <= 2 * TOLERATED_LAG_MILLIS;
        (is_current, number(member, "state"), listed.and_then(|listed| number(listed, "votes")) == Some(0))
    };
    readable().max_by_key(rank)?.get_str("name").ok()
}

/// It changes when the member rolls back or restarts.
async fn history(member: &Mongo) -> Result<[Option<Bson>; 2], Failure> {
    let (hello, rollbacks) =
        (member.run("admin", doc! {"hello": 1}).await?, member.run("admin", doc! {"replSetGetRBID": 1}).await?);
    Ok([hello.get_document("topologyVersion")?.get("processId").cloned(), rollbacks.get("rbid").cloned()])
}

/// A committed position that is before every transaction which the member has yet to finish.
async fn start(member: &Mongo) -> Result<Position, Failure> {
    let committed = oplog::committed(member).await?;
    let open = doc! {"find": "transactions", "filter": {"state": {"$in": ["prepared", "inProgress"]}}};
    let open = member.all("config", open).await?;
    let begun = open.iter().filter_map(|open| open.get_document("startOpTime").ok()?.get_timestamp("ts").ok()).min();
    match begun.filter(|begun| Position::from(*begun) <= committed) {
        Some(begun) => {
            Ok(oplog::newest(member, doc! {"ts": {"$lt": begun}}, "majority").await?.get_timestamp("ts")?.into())
        }
        None => Ok(committed),
    }
}

async fn data_size(member: &Mongo) -> Result<u64, Failure> {
    let mut size: i64 = 0;
    for database in member.client.list_database_names().await?.iter().filter(|name| *name != "local") {
        size = size.saturating_add(number(&member.run(database, doc! {"dbStats": 1}).await?, "dataSize").unwrap_or(0));
    }
    Ok(size.unsigned_abs())
}
