//! One attempt at a restore: the dump by `mongorestore`, then the oplog, then the indexes.
//!
//! An attempt that fails takes away what it has written, and the next begins from nothing.

use futures::{StreamExt, TryStreamExt};
use mongodb::bson::doc;

use super::archive::{Archive, Chunk, Manifest, OPLOG};
use super::catalog::Catalog;
use super::failure::{Failure, Reason};
use super::lease::{Lease, Record};
use super::mongo::{Mongo, majority, split};
use super::position::{Position, format_time};
use super::replay::{Change, Replay};
use super::report::{Outcome, Reporter};
use super::selection::{SCRIPTS, Scope, Selection, VIEWS};
use super::target::{apply, build, clear, remove_stubs};
use super::task::{Request, Task};
use super::tools::Tool;

const READ_AHEAD: usize = 4;
/// As many as `mongorestore` works on.
const PARALLEL_COLLECTIONS: usize = 4;

/// A backup and the oplog after it, whose objects have all been seen to be there.
pub struct Source<'a> {
    archive: &'a Archive,
    backup: &'a Manifest,
    catalog: Catalog,
    chunks: Vec<Chunk>,
    until: Position,
    reporter: &'a Reporter,
}

pub async fn attempt(task: &Task, request: &Request, reporter: &Reporter) -> Result<Outcome, Failure> {
    let mongo = Mongo::to_set(&task.set).await?;
    let (name, into) = (&request.name, &request.selection.into);
    let earlier = Record::read(&mongo, name).await?;
    // A manifest that is applied again after its resource was lost must not undo all that has been written since.
    let is_repeated = |record: &Record| request.overwrite && record.request == request.digest;
    if let Some(done) = earlier.clone().filter(|it| it.is_done && (it.uid == request.uid || is_repeated(it))) {
        return Ok(done.outcome());
    }

    let archive = Archive::open(&task.store).await?;
    let inventory = archive.inventory().await?;
    let route = match earlier.as_ref().filter(|record| !record.is_done && record.request == request.digest) {
        Some(Record { route: (id, until), .. }) => inventory.route(None, Some(id)).map(|(backup, _)| (backup, *until)),
        None => inventory.route(request.time, request.backup.as_deref()),
    };
    if route.is_err() {
        archive.check_manifests().await?;
    }
    let (backup, until) = route?;
    let source = Source::find(&archive, backup, until, reporter).await?;
    let mut selection = request.selection.clone();
    if earlier.is_none_or(|record| record.uid != request.uid) {
        refuse_if_occupied(&mongo, request).await?;
    }
    // Data is given up only for a backup that is known to be whole.
    let checks_all = request.overwrite || reporter.has_found_damage();
    if checks_all {
        source.check_archive().await?;
    }
    if checks_all || selection.from != Scope::default() {
        source.check_oplog(&mut selection).await?;
    }

    let work = async {
        match Record::read(&mongo, name).await?.filter(|record| record.uid == request.uid) {
            Some(record) if record.is_done => return Ok(record.outcome()),
            Some(record) => withdraw(&mongo, name, record).await?,
            None => {}
        }
        refuse_if_occupied(&mongo, request).await?;
        reporter.update(|report| report.failure = None);
        Record::disown(&mongo, into).await?;
        let (uid, route, scope) = (request.uid.clone(), (backup.id.clone(), until), Some(into.clone()));
        let record = Record { uid, request: request.digest.clone(), route, scope, is_done: false };
        record.write(&mongo, name).await?;
        clear(&mongo, |namespace| into.holds(namespace) || into.has_borrowed(namespace)).await?;
        if let Err(failure) = source.restore(&mongo, &selection).await {
            // If this fails too, the record keeps its scope, and the next attempt does it.
            let _ = withdraw(&mongo, name, record).await;
            return Err(failure);
        }
        let record = Record { scope: None, is_done: true, ..record };
        record.write(&mongo, name).await.map(|()| record.outcome())
    };
    Lease::acquire(&mongo, reporter).await?.guard(work).await
}

impl<'a> Source<'a> {
    pub async fn find(
        archive: &'a Archive,
        backup: &'a Manifest,
        until: Position,
        reporter: &'a Reporter,
    ) -> Result<Self, Failure> {
        archive.parts(backup).await?;
        let catalog = Catalog::from_bytes(&archive.bucket.get(&archive.catalog(backup).await?).await?)?;
        let mut chunks = archive.chain(&backup.path("oplog"), backup.start, backup.end).await?;
        chunks.extend(archive.chain(OPLOG, backup.end, until).await?);
        Ok(Self { archive, backup, catalog, chunks, until, reporter })
    }

    pub async fn restore(&self, mongo: &Mongo, selection: &Selection) -> Result<(), Failure> {
        // A failover between two of the tool's writes is safe only since each waits for a majority.
        let concern = format!("--writeConcern={}", serde_json::json!(majority()));
        let flags = ["--noIndexRestore".to_owned(), "--bypassDocumentValidation".to_owned(), concern];
        let mut tool = Tool::start("mongorestore", mongo, &[&flags[..], &selection.flags()].concat())?;
        self.read_archive("loading", async |part| tool.write(&part).await).await?;
        tool.finish().await?;

        self.reporter.stage("replaying the oplog");
        let collections = mongo.namespaces().await?.into_iter().filter(|(_, is_view)| !is_view);
        let present = collections.map(|(namespace, _)| namespace).collect();
        let mut replay = Replay::new(self.catalog.clone(), selection.clone(), Some(present), self.bounds());
        self.read_oplog(&mut replay, async |changes| apply(mongo, changes).await).await?;
        clear(mongo, |namespace| selection.into.has_borrowed(namespace) && !selection.borrowed.is_empty()).await?;
        remove_stubs(mongo, &selection.into).await?;

        self.reporter.stage("building indexes");
        let chosen = replay.catalog.0.into_iter().filter(|(namespace, _)| selection.from.holds(namespace));
        let indexed = chosen.filter_map(|(namespace, indexes)| Some((selection.map(&namespace)?, indexes?)));
        let indexed = Vec::from_iter(indexed.filter(|(_, indexes)| !indexes.is_empty()));
        let total = indexed.len() as u64;
        let builds = indexed.into_iter().map(|(target, indexes)| build(mongo, target, indexes.into_values().collect()));
        let count = async |done: u64, ()| {
            self.reporter.done(done + 1, total);
            Ok(done + 1)
        };
        futures::stream::iter(builds).buffer_unordered(PARALLEL_COLLECTIONS).try_fold(0, count).await.map(drop)
    }

    async fn check_archive(&self) -> Result<(), Failure> {
        self.read_archive("checking", async |_| Ok(())).await
    }

    /// Also finds what the selection must borrow, and whether it selects anything.
    async fn check_oplog(&self, selection: &mut Selection) -> Result<(), Failure> {
        self.reporter.stage("checking the oplog");
        let mut replay = Replay::new(self.catalog.clone(), selection.clone(), None, self.bounds());
        self.read_oplog(&mut replay, async |_| Ok(())).await?;
        selection.borrow(&replay.renames);
        let is_chosen = |namespace: &String| selection.from.holds(namespace) && split(namespace).1 != VIEWS;
        if selection.from != Scope::default() && !replay.catalog.0.keys().any(is_chosen) {
            let (what, when) = (selection.from.title(), format_time(self.until.0));
            let message =
                format!("spec.only: {what} did not exist at {when}; check its name, or write an earlier time");
            return Err(Failure::new(Reason::NotRestorable, message));
        }
        Ok(())
    }

    async fn read_archive(
        &self,
        verb: &str,
        mut sink: impl AsyncFnMut(Vec<u8>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        self.reporter.stage(&format!("{verb} the backup {}", self.backup.id));
        let mut done: u64 = 0;
        let counted = async |part: Vec<u8>| {
            self.reporter.done(done, self.backup.parts as u64 + 1);
            done += 1;
            sink(part).await
        };
        self.archive.read_backup(self.backup, counted).await
    }

    async fn read_oplog(
        &self,
        replay: &mut Replay,
        mut sink: impl AsyncFnMut(Vec<Change>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let bucket = self.archive.bucket.patient();
        for (group, chunks) in self.chunks.chunks(READ_AHEAD).enumerate() {
            self.reporter.done((group * READ_AHEAD) as u64, self.chunks.len() as u64);
            let mut changes: Vec<Change> = Vec::new();
            for chunk in futures::future::try_join_all(chunks.iter().map(|chunk| bucket.get(&chunk.object))).await? {
                changes.extend(replay.take(&chunk, self.until)?);
            }
            sink(changes).await?;
        }
        Ok(())
    }

    fn bounds(&self) -> [Position; 2] {
        [self.backup.start, self.backup.end]
    }
}

async fn refuse_if_occupied(mongo: &Mongo, request: &Request) -> Result<(), Failure> {
    let into = &request.selection.into;
    for (namespace, _) in mongo.namespaces().await?.iter().filter(|(name, _)| into.holds(name) && !request.overwrite) {
        let has_data = match split(namespace) {
            (database, name @ (VIEWS | SCRIPTS)) => mongo.run(database, doc! {"count": name}).await?.get_i32("n")? > 0,
            _ => true,
        };
        if has_data {
            let message = format!(
                "the set already has {namespace}, and nothing was changed; restore into another set or under another name \
                 with spec.as, or write overwrite: true to replace all of {}",
                into.title()
            );
            return Err(Failure::new(Reason::TargetHasData, message));
        }
    }
    Ok(())
}

async fn withdraw(mongo: &Mongo, name: &str, mut record: Record) -> Result<(), Failure> {
    let Some(scope) = record.scope.take() else { return Ok(()) };
    clear(mongo, |namespace| scope.holds(namespace) || scope.has_borrowed(namespace)).await?;
    record.write(mongo, name).await
}
