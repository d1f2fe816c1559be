//! What a canary is told, and what it says. Only the report must suit other releases, so its fields have defaults.

use std::collections::BTreeSet;
use std::path::PathBuf;

use evenkeel_blocks::worker;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Task {
    /// The probe goes through this.
    pub external: Listener,
    /// All else does through this.
    pub internal: Listener,
    /// `None` if there are no logins.
    pub access: Option<Access>,
    /// Those that are to have partitions. Any other is emptied.
    pub brokers: BTreeSet<i32>,
    pub replication: usize,
    pub max_partitions: Option<u64>,
    /// Bytes a second, for each broker, at which partitions move.
    pub throttle: u64,
    /// No partition moves to where it would leave fewer bytes free.
    pub reserve: u64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Listener {
    /// A host and a port.
    pub bootstrap: String,
    /// Each `.crt` in this folder is trusted.
    pub authorities: PathBuf,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Access {
    /// The canary's own login, which is a super user.
    pub user: String,
    pub password: PathBuf,
    pub owners: BTreeSet<String>,
    /// Each service account's principal, and the file with its password.
    pub accounts: Vec<(String, PathBuf)>,
}

/// A canary's state.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Report {
    /// Why it is not ready.
    pub failure: Option<String>,
    /// The brokers of its task, once it has seen the cluster.
    pub brokers: BTreeSet<i32>,
    /// How many partitions the tenants' topics have.
    pub partitions: u64,
    /// `None` while those brokers have their shares, and no other has a replica.
    pub resizing: Option<Resizing>,
}

/// What is left of a change to the brokers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Resizing {
    /// How many partitions have yet to move.
    pub left: usize,
    /// Why none can, and the remedy.
    pub obstacle: Option<String>,
    /// How many brokers there must be for every partition to have a leader again, if some has none.
    pub needed: u64,
}

impl worker::Report for Report {
    const LABEL: &str = "evenkeel.dev/canary";
}
