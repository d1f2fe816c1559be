//! What the members say of themselves, and what they can be told.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

/// By ordinal. A pod that was not asked has no entry.
pub type Report = BTreeMap<u32, Result<Answer, String>>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// It is in a primary component, and so can take writes.
    Member { view: View, is_synced: bool, has_idle_clients: bool },
    /// It runs, and has lost the majority.
    CutOff,
    /// It has found nobody to join, or was told to leave.
    Standby { contents: Contents, has_left: bool },
    /// Its image has no Galera.
    Unreplicated,
}

/// A primary component. Of two, the greater is the later.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct View {
    pub number: u64,
    pub members: BTreeSet<u32>,
}

/// What a volume holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Contents {
    Blank,
    /// The remains of a state transfer.
    Partial,
    /// Databases that have never been replicated.
    Standalone,
    /// Each write of this history, up to the one of this number.
    Writes {
        history: String,
        last: i64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Found,
    Join,
    Leave,
    /// Stop, and then join the others or stand by.
    Stop,
    CloseIdleConnections,
}

pub struct Step {
    pub order: Order,
    pub ordinal: u32,
    pub pod: String,
}

impl Answer {
    /// Reads what `member.sh` gives a server that stands by.
    pub fn standby(note: &str) -> Option<Self> {
        let (holds, has_left) = note.strip_suffix(" left").map_or((note, false), |holds| (holds, true));
        let contents = match (holds, holds.split_once(':')) {
            ("blank", _) => Contents::Blank,
            ("partial", _) => Contents::Partial,
            ("standalone", _) | (_, Some(("00000000-0000-0000-0000-000000000000", _))) => Contents::Standalone,
            (_, Some((history, last))) => Contents::Writes { history: history.to_owned(), last: last.parse().ok()? },
            (_, None) => return None,
        };
        Some(Self::Standby { contents, has_left })
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pod = &self.pod;
        match self.order {
            Order::Found => write!(f, "start the cluster from {pod}, which has the newest data"),
            Order::Join => write!(f, "let {pod} join again"),
            Order::Leave => write!(f, "take {pod} out of the cluster"),
            Order::Stop => write!(f, "stop {pod}, which has lost the majority"),
            Order::CloseIdleConnections => write!(f, "close the idle connections to {pod}, which takes no new ones"),
        }
    }
}
