//! The changes that the driver can make. None of them is ever forced.

use std::fmt;

use crate::report::Account;

pub enum Step {
    Initiate {
        ordinal: u32,
        set: String,
        host: String,
    },
    /// Applies only over the configuration with this `version`.
    Reconfigure {
        primary: u32,
        version: i64,
        ordinal: u32,
        host: String,
        change: Change,
    },
    HandOver {
        primary: u32,
        successor: u32,
    },
    CreateUser {
        primary: u32,
        account: Account,
        password: Password,
    },
    /// Without a password, only the roles change.
    UpdateUser {
        primary: u32,
        account: Account,
        password: Option<Password>,
    },
    DropUser {
        primary: u32,
        account: Account,
    },
}

pub enum Change {
    /// A member that was removed may still be running, with the drain that [`Change::Remove`] took from it.
    Add {
        drain_millis: i64,
    },
    GiveVote,
    Remove,
}

/// It has no `Debug` or `Display`, so it cannot slip into a message.
#[derive(Clone)]
pub struct Password(pub String);

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Initiate { ordinal, .. } => write!(f, "initiating the replica set on member {ordinal}"),
            Self::Reconfigure { ordinal, change: Change::Add { .. }, .. } => {
                write!(f, "adding member {ordinal} without a vote")
            }
            Self::Reconfigure { ordinal, change: Change::GiveVote, .. } => write!(f, "giving member {ordinal} a vote"),
            Self::Reconfigure { ordinal, change: Change::Remove, .. } => write!(f, "removing member {ordinal}"),
            Self::HandOver { primary, .. } => write!(f, "stepping down member {primary}"),
            Self::CreateUser { account, .. } => write!(f, "creating the user {:?} in {}", account.name, account.db),
            Self::UpdateUser { account, .. } => write!(f, "updating the user {:?} in {}", account.name, account.db),
            Self::DropUser { account, .. } => write!(f, "dropping the user {:?} in {}", account.name, account.db),
        }
    }
}
