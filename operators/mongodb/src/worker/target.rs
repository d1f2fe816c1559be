//! The commands by which a restore changes its target.

use mongodb::bson::{Document, RawArrayBuf, RawDocumentBuf, doc, rawdoc};

use super::failure::Failure;
use super::mongo::{Mongo, acknowledged, majority, split};
use super::replay::Change;
use super::selection::{BUCKETS, SCRIPTS, Scope, VIEWS};

/// For one `applyOps`. A larger write goes alone.
const BATCH_BYTES: usize = 4 << 20;
const BATCH_WRITES: usize = 5000;

/// Dropping a time series drops its buckets too, so views go first.
pub async fn clear(mongo: &Mongo, is_doomed: impl Fn(&str) -> bool) -> Result<(), Failure> {
    for views in [true, false] {
        for (namespace, _) in
            mongo.namespaces().await?.iter().filter(|(name, is_view)| *is_view == views && is_doomed(name))
        {
            match split(namespace) {
                (_, VIEWS) => {}
                (database, SCRIPTS) => delete(mongo, database, SCRIPTS, doc! {}).await?,
                (database, collection) => drop(mongo.write(database, doc! {"drop": collection}).await?),
            }
        }
    }
    Ok(())
}

/// A bucket of a time series may expire between two of its updates, and the second then makes a part of one.
pub async fn remove_stubs(mongo: &Mongo, scope: &Scope) -> Result<(), Failure> {
    for (namespace, _) in mongo.namespaces().await?.iter().filter(|(namespace, _)| scope.holds(namespace)) {
        let (database, collection) = split(namespace);
        if collection.starts_with(BUCKETS) {
            delete(mongo, database, collection, doc! {"control.version": {"$exists": false}}).await?;
        }
    }
    Ok(())
}

async fn delete(mongo: &Mongo, database: &str, collection: &str, filter: Document) -> Result<(), Failure> {
    mongo.write(database, doc! {"delete": collection, "deletes": [{"q": filter, "limit": 0}]}).await.map(drop)
}

pub async fn apply(mongo: &Mongo, changes: Vec<Change>) -> Result<(), Failure> {
    let (mut batch, mut count) = (RawArrayBuf::new(), 0);
    for change in changes {
        let fits = |write: &RawDocumentBuf| {
            count < BATCH_WRITES && batch.as_bytes().len() + write.as_bytes().len() <= BATCH_BYTES
        };
        if count > 0 && !matches!(&change, Change::Write(write) if fits(write)) {
            apply_ops(mongo, std::mem::take(&mut batch)).await?;
            count = 0;
        }
        match change {
            Change::Write(write) => (_, count) = (batch.push(write), count + 1),
            Change::Alone(operation) => apply_ops(mongo, RawArrayBuf::from_iter([operation])).await?,
            Change::Rename { from, to } => {
                mongo.write("admin", doc! {"renameCollection": from, "to": to, "dropTarget": true}).await?;
            }
        }
    }
    if count > 0 { apply_ops(mongo, batch).await } else { Ok(()) }
}

async fn apply_ops(mongo: &Mongo, operations: RawArrayBuf) -> Result<(), Failure> {
    let concern = RawDocumentBuf::try_from(&majority())?;
    let command = rawdoc! {"applyOps": operations, "bypassDocumentValidation": true, "writeConcern": concern};
    acknowledged(mongo.client.database("admin").run_raw_command(command).await?).map(drop)
}

pub async fn build(mongo: &Mongo, target: String, mut indexes: Vec<Document>) -> Result<(), Failure> {
    // An index that names no collation would be given its collection's.
    for index in &mut indexes {
        index.entry("collation".to_owned()).or_insert(doc! {"locale": "simple"}.into());
    }
    // By default a build waits for every voter, and so for ever if one is down.
    let (database, collection) = split(&target);
    let command = doc! {"createIndexes": collection, "indexes": indexes, "commitQuorum": "majority"};
    let named = |failure: Failure| Failure::interrupted(format!("the indexes of {target} were not built: {failure}"));
    mongo.write(database, command).await.map(drop).map_err(named)
}
