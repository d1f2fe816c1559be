//! What a worker is told. A pod keeps its task together with its image, so this need suit no other release.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::selection::Selection;

#[derive(Debug, Serialize, Deserialize)]
pub struct Task {
    pub set: Set,
    pub store: Store,
    pub work: Work,
}

/// How to reach a replica set.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Set {
    pub name: String,
    pub seeds: Vec<String>,
    /// `None` for a scratch set, which has no logins.
    pub keyfile: Option<PathBuf>,
    /// `None` without TLS.
    pub authorities: Option<PathBuf>,
}

/// Where backups are kept.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Store {
    /// Whose it is.
    pub provider: Provider,
    /// The bucket, the container or the folder.
    pub bucket: String,
    /// The place in it.
    pub prefix: String,
    /// By the names of the provider's usual environment variables, which count too.
    pub options: BTreeMap<String, String>,
    /// A folder with more of those, as a file for each.
    pub credentials: Option<PathBuf>,
    /// A file with authorities to trust besides the public ones.
    pub authorities: Option<PathBuf>,
    /// A file with the key that objects are encrypted with.
    pub key: Option<PathBuf>,
}

/// The kinds of storage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Provider {
    /// Amazon's, or any that speaks its protocol.
    #[default]
    S3,
    /// Google Cloud Storage.
    Gcs,
    /// Azure Blob Storage.
    Azure,
    /// A folder.
    Folder,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Work {
    Policy(Upkeep),
    Backup { name: String, uid: String },
    Restore(Request),
    Verify { scratch: Set },
}

/// A `MongoDBBackupPolicy`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Upkeep {
    pub schedule: String,
    pub keep_seconds: Option<u64>,
    pub verify_schedule: Option<String>,
}

/// A `MongoDBRestore`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Request {
    pub name: String,
    pub uid: String,
    /// Of all that decides which data ends up where.
    pub digest: String,
    /// In seconds since 1970. Every write before this second is restored, and none from it on.
    pub time: Option<u32>,
    pub backup: Option<String>,
    pub selection: Selection,
    pub overwrite: bool,
}
