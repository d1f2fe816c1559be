//! Proves the newest backup: restores it, and the oplog after it, into a scratch set, and compares that with the real one.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use mongodb::bson::{Document, Timestamp, doc};
use tokio::time::sleep;

use super::archive::Archive;
use super::failure::{Failure, Reason};
use super::mongo::{Mongo, split};
use super::position::{Position, format_time, now};
use super::report::{Reporter, Verification};
use super::restore::Source;
use super::selection::{Selection, VIEWS, is_user_data};
use super::task::{Set, Task};
use super::{dump, oplog};
use crate::driver::number;

/// For the scratch mongod to start, and for the policy to archive the moment that is compared.
const PATIENCE: Duration = Duration::from_secs(300);
const POLL: Duration = Duration::from_secs(2);

/// How many documents, and a sum of their hashes that does not depend on their order.
type Digest = [i64; 2];

/// The result goes in the bucket, where the policy's worker finds it.
pub async fn run(task: &Task, scratch: &Set, reporter: &Reporter) -> Result<(), Failure> {
    let archive = Archive::open(&task.store).await?;
    let outcome = prove(&task.set, scratch, &archive, reporter).await;
    let message = outcome.clone().unwrap_or_else(|failure| failure.message);
    archive.record(&Verification { time: now(), is_good: outcome.is_ok(), message }).await?;
    outcome.map(drop)
}

async fn prove(set: &Set, scratch: &Set, archive: &Archive, reporter: &Reporter) -> Result<String, Failure> {
    reporter.stage("reading the set as of one moment");
    let (_, member) = dump::choose_member(set, &Mongo::to_set(set).await?).await?;
    let mut backups = Vec::new();
    archive.refresh(&mut backups).await?;
    let collections = member.namespaces().await?.into_iter().filter(|(name, is_view)| !is_view && is_user_data(name));
    let (moment, mut expected) = (oplog::committed(&member).await?, BTreeMap::<String, Option<Digest>>::new());
    for (namespace, _) in collections.filter(|(namespace, _)| split(namespace).1 != VIEWS) {
        // mongod keeps five minutes of history, and none of some collections.
        let digest = digest(&member, &namespace, Some(moment)).await.ok();
        expected.insert(namespace, digest);
    }

    let none = || Failure::new(Reason::NotRestorable, "there is no backup yet");
    let backup = backups.iter().rfind(|backup| backup.end <= moment).ok_or_else(none)?;
    let source = patiently(|| Source::find(archive, backup, moment, reporter)).await?;
    let scratch = patiently(|| initiated(scratch)).await?;
    source.restore(&scratch, &Selection::default()).await?;

    reporter.stage("comparing");
    let (id, time) = (&backup.id, format_time(moment.0));
    for (namespace, expected) in expected.iter().filter_map(|(namespace, digest)| Some((namespace, (*digest)?))) {
        let found = digest(&scratch, namespace, None).await?;
        if found != expected {
            let counts = format!("it has {} documents, and the set had {}", found[0], expected[0]);
            let message = format!("{namespace} differs when the backup {id} is restored to {time}: {counts}");
            return Err(Failure::new(Reason::Damaged, message));
        }
    }
    let (compared, all) = (expected.values().flatten().count(), expected.len());
    if compared == 0 && all > 0 {
        return Err(Failure::interrupted(format!("the set could not be read as of {time}, so nothing was compared")));
    }
    Ok(format!(
        "the backup {id} was restored to {time}; {compared} of {all} collections were compared, and are the same"
    ))
}

async fn digest(mongo: &Mongo, namespace: &str, at: Option<Position>) -> Result<Digest, Failure> {
    let (database, collection) = split(namespace);
    let hash = doc! {"$mod": [{"$toHashedIndexKey": "$$ROOT"}, 1_i64 << 24]};
    let pipeline = [doc! {"$group": {"_id": 0, "count": {"$sum": 1}, "hash": {"$sum": hash}}}];
    let mut command = doc! {"aggregate": collection, "pipeline": pipeline.to_vec(), "cursor": {}};
    at.map(|at| command.insert("readConcern", doc! {"level": "snapshot", "atClusterTime": Timestamp::from(at)}));
    let sums: Document = mongo.all(database, command).await?.pop().unwrap_or_default();
    Ok(["count", "hash"].map(|sum| number(&sums, sum).unwrap_or(0)))
}

async fn initiated(scratch: &Set) -> Result<Mongo, Failure> {
    let host = scratch.seeds.first().map_or("", String::as_str);
    let mongo = Mongo::to_member(scratch, host).await?;
    // It fails from the second time on.
    let _ = mongo
        .run("admin", doc! {"replSetInitiate": {"_id": &scratch.name, "members": [{"_id": 0, "host": host}]}})
        .await;
    let is_primary = mongo.run("admin", doc! {"hello": 1}).await?.get_bool("isWritablePrimary")?;
    is_primary.then_some(()).ok_or(Failure::interrupted("the scratch set has no primary"))?;
    Mongo::to_set(scratch).await
}

async fn patiently<T, F: Future<Output = Result<T, Failure>>>(attempt: impl Fn() -> F) -> Result<T, Failure> {
    let began = Instant::now();
    loop {
        match attempt().await {
            Err(_) if began.elapsed() < PATIENCE => sleep(POLL).await,
            outcome => return outcome,
        }
    }
}
