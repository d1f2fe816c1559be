//! The changes that the driver can make.

use std::fmt;

use serde_json::{Map, Value};

use crate::report::{Account, ConfigMember};
use crate::roles::RoleDefinition;
use crate::series::Series;
use crate::spec::Pairs;
use crate::tls_mode::TlsMode;

pub enum Step {
    /// `replSetInitiate`, with this member alone.
    Initiate { ordinal: u32, set: String, host: String },
    /// `replSetReconfig`. It applies only over the configuration with this `version`.
    Reconfigure { primary: u32, version: i64, ordinal: u32, host: String, change: Change },
    /// `replSetReconfig` with `force`, on the first of the hosts that remain. Only a person can ask for it.
    Force { ordinal: u32, version: i64, survivors: Vec<String> },
    /// The same, where only ports change. Every member keeps its vote and its data, so no write can be lost.
    ForcePorts { ordinal: u32, version: i64, hosts: Vec<String> },
    /// `replSetStepDown`.
    HandOver { primary: u32, successor: u32 },
    /// `createUser` or `updateUser`. Without a password, the credentials stay as they are.
    PutUser { primary: u32, account: Account, password: Option<Password>, exists: bool },
    /// `dropUser`.
    DropUser { primary: u32, account: Account },
    /// `createRole` or `updateRole`.
    PutRole { primary: u32, role: RoleDefinition, exists: bool },
    /// `dropRole`.
    DropRole { primary: u32, role: RoleDefinition },
    /// `setFeatureCompatibilityVersion`.
    SetCompatibility { primary: u32, series: Series },
    /// `setDefaultRWConcern`, to a majority or else to one member.
    SetWriteConcern { primary: u32, is_majority: bool },
    /// `setParameter`, for `tlsMode`.
    RaiseTlsMode { ordinal: u32, mode: TlsMode },
    /// `rotateCertificates`.
    ReloadCertificates { ordinals: Vec<u32> },
}

/// One change to the replica set's configuration.
pub enum Change {
    /// Adds a member with no vote. One that was removed may still be running with no drain time, so that is set again.
    Add { drain_millis: i64, horizons: Pairs },
    /// Adds an arbiter, which votes from the start.
    AddArbiter { drain_millis: i64, horizons: Pairs },
    /// Sets `votes` to 1.
    GiveVote { priority: f64 },
    /// Sets `votes` and `priority` to 0.
    TakeVote,
    /// Gives a member the port that it now listens on.
    Readdress,
    /// Removes a member, and sets its drain time to 0.
    Remove,
    /// Sets priorities, tags, horizons and settings. It changes no vote.
    Tune { members: Vec<ConfigMember>, settings: Map<String, Value> },
}

/// It has no `Debug` or `Display`, so it cannot slip into a message.
#[derive(Clone)]
pub struct Password(pub String);

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = |exists: &bool| if *exists { "updating" } else { "creating" };
        match self {
            Self::Initiate { ordinal, .. } => write!(f, "initiating the replica set on member {ordinal}"),
            Self::Reconfigure { ordinal, host, change, .. } => match change {
                Change::Add { .. } => write!(f, "adding member {ordinal} without a vote"),
                Change::AddArbiter { .. } => write!(f, "adding member {ordinal} as an arbiter"),
                Change::GiveVote { .. } => write!(f, "giving member {ordinal} a vote"),
                Change::TakeVote => write!(f, "taking the vote of member {ordinal}"),
                Change::Readdress => write!(f, "listing member {ordinal} as {host}"),
                Change::Remove => write!(f, "removing member {ordinal}"),
                Change::Tune { .. } => f.write_str("setting priorities, tags, horizons and settings"),
            },
            Self::Force { ordinal, .. } => write!(f, "forcing a configuration of the survivors on member {ordinal}"),
            Self::ForcePorts { .. } => f.write_str("listing the members at their new port, which needs no primary"),
            Self::HandOver { primary, .. } => write!(f, "stepping down member {primary}"),
            Self::PutUser { account, exists, .. } => {
                write!(f, "{} the user {:?} in {}", verb(exists), account.name, account.db)
            }
            Self::DropUser { account, .. } => write!(f, "dropping the user {:?} in {}", account.name, account.db),
            Self::PutRole { role, exists, .. } => write!(f, "{} the role {:?} in {}", verb(exists), role.name, role.db),
            Self::DropRole { role, .. } => write!(f, "dropping the role {:?} in {}", role.name, role.db),
            Self::SetCompatibility { series, .. } => write!(f, "setting the feature compatibility version to {series}"),
            Self::SetWriteConcern { is_majority, .. } => {
                write!(f, "setting the default write concern to {}", if *is_majority { "majority" } else { "1" })
            }
            Self::RaiseTlsMode { ordinal, mode } => write!(f, "raising member {ordinal} to {}", mode.name()),
            Self::ReloadCertificates { .. } => f.write_str("reloading certificates"),
        }
    }
}
