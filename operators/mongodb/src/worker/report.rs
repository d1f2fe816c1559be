//! What a worker says of itself. A newer operator reads an older worker, so every field has a default.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tracing::{info, warn};

use super::failure::{Failure, Reason};
use super::inventory::Listing;

/// A worker's state.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Report {
    /// What it is doing now.
    pub progress: Option<Progress>,
    /// Why its last attempt at a backup or a restore failed.
    pub failure: Option<Failure>,
    /// Its one backup or restore, once that is done.
    pub outcome: Option<Outcome>,
    /// Why a policy's oplog does not reach the bucket.
    pub stream_failure: Option<Failure>,
    /// Whether a policy has a backup that the oplog which it archives now leads on from.
    pub is_protected: bool,
    /// What a policy's bucket holds.
    pub listing: Listing,
}

impl evenkeel_blocks::worker::Report for Report {
    const LABEL: &str = "evenkeel.dev/worker";
}

/// How far a long piece of work has got.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Progress {
    /// In words.
    pub stage: String,
    /// Of that stage, if it can be told.
    pub percent: Option<u8>,
}

/// A backup or a restore that is done.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Outcome {
    /// The backup's id.
    pub backup: String,
    /// What the data is as of, in seconds since 1970.
    pub time: u32,
    /// The digest of a restore's request.
    pub request: String,
}

/// The last proof that a backup restores.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Verification {
    /// When it ended, in seconds since 1970.
    pub time: u32,
    /// Whether the backup restored, and nothing differed.
    pub is_good: bool,
    /// What was found.
    pub message: String,
}

#[derive(Clone, Default)]
pub struct Reporter(Arc<Mutex<Report>>);

impl Reporter {
    pub fn update(&self, change: impl FnOnce(&mut Report)) {
        change(&mut self.0.lock());
    }

    pub fn stage(&self, stage: &str) {
        info!("{stage}");
        self.update(|report| report.progress = Some(Progress { stage: stage.to_owned(), percent: None }));
    }

    pub fn done(&self, done: u64, of: u64) {
        let percent = done.saturating_mul(100).checked_div(of).map(|percent| percent.min(99) as u8);
        self.update(|report| report.progress.iter_mut().for_each(|progress| progress.percent = percent));
    }

    pub fn fail(&self, failure: Failure) {
        warn!(reason = failure.reason.name(), "{failure}");
        self.update(|report| (report.failure, report.progress) = (Some(failure), None));
    }

    pub fn has_found_damage(&self) -> bool {
        self.0.lock().failure.as_ref().is_some_and(|failure| failure.reason == Reason::Damaged)
    }

    pub fn to_json(&self) -> String {
        serde_json::json!(*self.0.lock()).to_string()
    }
}
