//! Places in the oplog, and the stretches of it that the bucket has.

use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::jiff;
use mongodb::bson::Timestamp;
use serde::{Deserialize, Serialize};

/// An entry's timestamp: seconds since 1970, and a count within that second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position(pub u32, pub u32);

impl Position {
    pub fn parse(text: &str) -> Option<Self> {
        let (second, count) = text.split_once('.')?;
        Some(Self(second.parse().ok()?, count.parse().ok()?))
    }
}

/// It sorts as text too.
impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:010}.{:010}", self.0, self.1)
    }
}

impl From<Timestamp> for Position {
    fn from(Timestamp { time, increment }: Timestamp) -> Self {
        Self(time, increment)
    }
}

impl From<Position> for Timestamp {
    fn from(Position(time, increment): Position) -> Self {
        Self { time, increment }
    }
}

/// Seconds since 1970, as RFC 3339.
pub fn format_time(seconds: u32) -> String {
    jiff::Timestamp::from_second(seconds.into()).unwrap_or_default().to_string()
}

pub fn now() -> u32 {
    jiff::Timestamp::now().as_second().try_into().unwrap_or(u32::MAX)
}

/// Unbroken stretches. Each has every entry after its key, up to and including its value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coverage(BTreeMap<Position, Position>);

impl Coverage {
    /// They may come in any order, and overlap.
    pub fn insert(&mut self, mut after: Position, mut last: Position) {
        while let Some((&other, &its_last)) = self.0.range(..=last).next_back().filter(|(_, last)| **last >= after) {
            self.0.remove(&other);
            (after, last) = (after.min(other), last.max(its_last));
        }
        self.0.insert(after, last);
    }

    /// How far the oplog can be replayed from here.
    pub fn reach(&self, from: Position) -> Position {
        self.0.range(..=from).next_back().map_or(from, |(_, last)| from.max(*last))
    }

    /// The newest stretch.
    pub fn last(&self) -> Option<(Position, Position)> {
        self.0.last_key_value().map(|(after, last)| (*after, *last))
    }
}
