//! The layout of one set's backups under its prefix. `docs/mongodb/backup-format.md` describes it, and it is stored data.

use futures::TryStreamExt;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::bucket::{Bucket, Object};
use super::failure::{Failure, Reason};
use super::inventory::{Inventory, Listing};
use super::position::Position;
use super::report::Verification;
use super::task::Store;

const VERSION: &str = "v1";
const OWNER: &str = "v1/owner";
const MANIFESTS: &str = "v1/manifests";
pub const BACKUPS: &str = "v1/backups";
pub const OPLOG: &str = "v1/oplog";
const VERIFICATIONS: &str = "v1/verifications";

/// One set's backups.
#[derive(Clone)]
pub struct Archive {
    pub(super) bucket: Bucket,
}

/// A backup that is whole. This is written last, and deleted first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Manifest {
    /// When it began, four random digits, and the name of whatever asked for it.
    pub id: String,
    /// The uid of the `MongoDBBackup` that asked for it.
    pub request: Option<String>,
    /// The server's version.
    pub version: String,
    /// The size of its archive in storage.
    pub bytes: u64,
    pub(super) parts: usize,
    /// The dump has every write up to here, and some of those up to `end`.
    pub(super) start: Position,
    pub(super) end: Position,
}

/// An object with every entry of the oplog after one position, up to and including another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Chunk {
    pub after: Position,
    pub last: Position,
    pub object: Object,
}

impl Manifest {
    /// The first time that it can be restored to, in seconds since 1970.
    pub fn time(&self) -> u32 {
        self.end.0.saturating_add(1)
    }

    pub(super) fn path(&self, part: &str) -> String {
        format!("{BACKUPS}/{}/{part}", self.id)
    }
}

impl Chunk {
    pub fn stem(folder: &str, after: Position, last: Position) -> String {
        format!("{folder}/{after}_{last}")
    }

    fn of(object: Object) -> Option<Self> {
        let (after, last) = object.stem().rsplit('/').next()?.split_once('_')?;
        Some(Self { after: Position::parse(after)?, last: Position::parse(last)?, object })
    }
}

impl Archive {
    /// Refuses a prefix that was written with another key, or by a later release.
    pub async fn open(store: &Store) -> Result<Self, Failure> {
        let bucket = Bucket::open(store)?;
        let owners = bucket.list(OWNER).await?;
        let (ours, mut keys) = (bucket.key_id(), owners.iter().filter_map(|owner| owner.stem().rsplit('_').next()));
        if let Some(theirs) = keys.find(|key| *key != ours) {
            let message = match (theirs, &*ours) {
                ("plain", _) => "the backups under this prefix are not encrypted; give no key, or use another prefix",
                (_, "plain") => "the backups under this prefix are encrypted; give their key",
                _ => "the backups under this prefix were encrypted with another key; give that, or use another prefix",
            };
            return Err(Failure::new(Reason::WrongKey, message));
        }
        let is_later =
            |name: &String| name != VERSION && name.strip_prefix('v').is_some_and(|n| n.parse::<u8>().is_ok());
        if owners.is_empty() && bucket.folders("").await?.iter().any(is_later) {
            let message = "a later release of evenkeel wrote the backups under this prefix; upgrade";
            return Err(Failure::new(Reason::NotRestorable, message));
        }
        Ok(Self { bucket })
    }

    /// The backups, and the times that they can be restored to.
    pub async fn listing(&self) -> Result<Listing, Failure> {
        Ok(Listing { verification: self.verification().await?, ..self.inventory().await?.listing() })
    }

    /// Gives a backup's archive to `sink`, part by part, checked and as `mongodump` wrote it.
    pub async fn read_backup<E: From<Failure>>(
        &self,
        backup: &Manifest,
        mut sink: impl AsyncFnMut(Vec<u8>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (parts, bucket) = (self.parts(backup).await?, self.bucket.patient());
        let mut next = Ok(Vec::new());
        for part in &parts {
            let (taken, fetched) = tokio::join!(sink(next?), bucket.get(part));
            next = taken.map(|()| fetched)?;
        }
        sink(next?).await
    }

    /// Makes the prefix this set's. `id` is mongod's `replicaSetId`, which a new set of the same name does not share.
    ///
    /// Not every store has a conditional write, so this writes and then looks. If two do that at once, both withdraw.
    pub(super) async fn claim(&self, id: &str) -> Result<(), Failure> {
        let stem = format!("{OWNER}/{id}_{}", self.bucket.key_id());
        let mut owners = self.bucket.list(OWNER).await?;
        if owners.is_empty() {
            self.bucket.put(&stem, Vec::new()).await?;
            owners = self.bucket.list(OWNER).await?;
            if owners.iter().any(|owner| owner.stem() != stem) {
                self.bucket.delete(owners.iter().filter(|owner| owner.stem() == stem).cloned()).await?;
            }
        }
        let message = "this prefix has the backups of another set, or of an earlier set of this name; choose another";
        owners.iter().all(|owner| owner.stem() == stem).then_some(()).ok_or(Failure::new(Reason::PrefixTaken, message))
    }

    pub(super) async fn inventory(&self) -> Result<Inventory, Failure> {
        let mut inventory = Inventory::default();
        self.refresh(&mut inventory.backups).await?;
        let mut objects = self.bucket.stream(OPLOG);
        while let Some(object) = objects.try_next().await? {
            Chunk::of(object).into_iter().for_each(|chunk| inventory.coverage.insert(chunk.after, chunk.last));
        }
        Ok(inventory)
    }

    /// Reads only the manifests that are new. One that is damaged takes its own backup away, and no other.
    pub(super) async fn refresh(&self, backups: &mut Vec<Manifest>) -> Result<(), Failure> {
        let mut found: Vec<Manifest> = Vec::new();
        for object in self.bucket.list(MANIFESTS).await? {
            match backups.iter().find(|known| object.stem() == manifest_stem(known)) {
                Some(known) => found.push(known.clone()),
                None => found.extend(self.read_unless_damaged(&object).await?),
            }
        }
        found.sort_by_key(|backup| backup.end);
        *backups = found;
        Ok(())
    }

    /// Fails, by its name, if any manifest is damaged.
    pub(super) async fn check_manifests(&self) -> Result<(), Failure> {
        for object in self.bucket.list(MANIFESTS).await? {
            self.read::<Manifest>(&object).await?;
        }
        Ok(())
    }

    pub(super) async fn publish(&self, backup: &Manifest) -> Result<(), Failure> {
        self.bucket.patient().put(&manifest_stem(backup), serde_json::json!(backup).to_string().into()).await.map(drop)
    }

    /// Even a damaged one counts, since its backup can still be restored by hand.
    pub(super) async fn has_manifest(&self, id: &str) -> Result<bool, Failure> {
        Ok(self.bucket.list(MANIFESTS).await?.iter().any(|object| object.stem() == format!("{MANIFESTS}/{id}")))
    }

    pub(super) async fn delete_backup(&self, id: &str) -> Result<(), Failure> {
        let manifests = self.bucket.list(MANIFESTS).await?.into_iter();
        self.bucket.delete(manifests.filter(|object| object.stem() == format!("{MANIFESTS}/{id}"))).await?;
        self.bucket.delete(self.bucket.list(&format!("{BACKUPS}/{id}")).await?).await
    }

    /// The parts of a backup's archive, in order.
    pub(super) async fn parts(&self, backup: &Manifest) -> Result<Vec<Object>, Failure> {
        let found = self.bucket.list(&backup.path("archive")).await?;
        let part = |number: usize| {
            let stem = part_stem(backup, number);
            let index = found.binary_search_by(|object| object.stem().cmp(&stem)).map_err(|_| missing(&stem))?;
            Ok(found[index].clone())
        };
        (0..backup.parts).map(part).collect()
    }

    pub(super) async fn catalog(&self, backup: &Manifest) -> Result<Object, Failure> {
        self.bucket.list(&backup.path("catalog")).await?.pop().ok_or_else(|| missing(&backup.path("catalog/0")))
    }

    /// The chunks of a folder that reach past `after`, and begin before `until`.
    pub(super) async fn chunks(&self, folder: &str, after: Position, until: Position) -> Result<Vec<Chunk>, Failure> {
        let is_between = |chunk: &Chunk| chunk.last > after && chunk.after < until;
        let found = self.bucket.stream(folder).try_filter_map(|object| async move { Ok(Chunk::of(object)) });
        let mut chunks: Vec<Chunk> =
            found.try_filter(|chunk| std::future::ready(is_between(chunk))).try_collect().await?;
        chunks.sort();
        Ok(chunks)
    }

    /// Those that lead from `after` to `until` with no gap.
    pub(super) async fn chain(&self, folder: &str, after: Position, until: Position) -> Result<Vec<Chunk>, Failure> {
        let (mut chain, mut reached) = (Vec::new(), after);
        for chunk in self.chunks(folder, after, until).await? {
            if chunk.after <= reached && reached < chunk.last && reached < until {
                reached = chunk.last;
                chain.push(chunk);
            }
        }
        if reached >= until { Ok(chain) } else { Err(missing(&format!("{folder}/{reached}"))) }
    }

    pub(super) async fn verification(&self) -> Result<Option<Verification>, Failure> {
        let Some(last) = self.bucket.list(VERIFICATIONS).await?.pop() else { return Ok(None) };
        self.read_unless_damaged(&last).await
    }

    pub(super) async fn record(&self, verification: &Verification) -> Result<(), Failure> {
        let (earlier, stem) =
            (self.bucket.list(VERIFICATIONS).await?, format!("{VERIFICATIONS}/{:010}", verification.time));
        self.bucket.patient().put(&stem, serde_json::json!(verification).to_string().into()).await?;
        self.bucket.delete(earlier.into_iter().filter(|object| object.stem() != stem)).await
    }

    async fn read<T: DeserializeOwned>(&self, object: &Object) -> Result<T, Failure> {
        let unreadable =
            |_| Failure::new(Reason::Damaged, format!("the object {} is not what its name says", object.name));
        serde_json::from_slice(&self.bucket.get(object).await?).map_err(unreadable)
    }

    async fn read_unless_damaged<T: DeserializeOwned>(&self, object: &Object) -> Result<Option<T>, Failure> {
        match self.read(object).await {
            Err(failure) if failure.reason == Reason::Damaged => {
                tracing::warn!("{failure}");
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }
}

pub fn part_stem(backup: &Manifest, number: usize) -> String {
    backup.path(&format!("archive/{number:08}"))
}

fn manifest_stem(backup: &Manifest) -> String {
    format!("{MANIFESTS}/{}", backup.id)
}

pub fn missing(stem: &str) -> Failure {
    Failure::new(Reason::Damaged, format!("the object {stem}_* is missing"))
}
