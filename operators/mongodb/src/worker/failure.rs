//! Why a worker cannot go on. Its text goes into status, so it quotes no credential and no document.

use std::time::Duration;

use mongodb::error::ErrorKind;
use serde::{Deserialize, Serialize};

/// One failure.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Failure {
    /// Its kind.
    pub reason: Reason,
    /// The cause, and the remedy if there is one.
    pub message: String,
}

/// The kinds of failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Reason {
    /// The bucket does not answer.
    StorageDown,
    /// It answers, and refuses.
    StorageRefused,
    /// An object is missing or is not as it was written.
    Damaged,
    /// The objects were written with another key.
    WrongKey,
    /// Another set's backups are there.
    PrefixTaken,
    /// The bucket cannot give what was asked for.
    NotRestorable,
    /// A restore would overwrite data.
    TargetHasData,
    /// The oplog no longer has the last entry that was archived.
    OplogGap,
    /// mongod or one of its tools failed.
    #[serde(other)]
    Interrupted,
}

impl Reason {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::StorageDown => "StorageDown",
            Self::StorageRefused => "StorageRefused",
            Self::Damaged => "Damaged",
            Self::WrongKey => "WrongKey",
            Self::PrefixTaken => "PrefixTaken",
            Self::NotRestorable => "NotRestorable",
            Self::TargetHasData => "TargetHasData",
            Self::OplogGap => "OplogGap",
            Self::Interrupted => "Interrupted",
        }
    }

    pub(crate) fn may_pass(self) -> bool {
        matches!(self, Self::StorageDown | Self::OplogGap | Self::Interrupted)
    }

    /// Between two attempts. Some failures are found again only after a long download or dump.
    pub(super) fn longest_pause(self) -> Duration {
        let is_costly = matches!(self, Self::Damaged | Self::NotRestorable | Self::OplogGap | Self::Interrupted);
        Duration::from_secs(if is_costly { 600 } else { 30 })
    }
}

impl Failure {
    pub(crate) fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }

    pub(super) fn interrupted(message: impl Into<String>) -> Self {
        Self::new(Reason::Interrupted, message)
    }
}

/// mongod's own message can quote a document, and the driver's has timings.
impl From<mongodb::error::Error> for Failure {
    fn from(error: mongodb::error::Error) -> Self {
        Self::interrupted(match &*error.kind {
            ErrorKind::Command(refusal) => {
                format!("mongod refused a command with {}; its log says why", refusal.code_name)
            }
            ErrorKind::Write(_) => "a majority of the set did not take a write".to_owned(),
            ErrorKind::Authentication { .. } => "mongod refused the keyfile".to_owned(),
            ErrorKind::ServerSelection { .. } => "the set has no primary that can be reached".to_owned(),
            _ => "the connection to mongod failed".to_owned(),
        })
    }
}

impl From<mongodb::bson::error::Error> for Failure {
    fn from(_: mongodb::bson::error::Error) -> Self {
        Self::interrupted("a reply of mongod, or an entry of its oplog, has a form that this release does not know")
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::interrupted(error.to_string())
    }
}
