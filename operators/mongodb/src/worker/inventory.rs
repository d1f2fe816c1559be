//! Which times a prefix can be restored to, and from which backup.

use serde::{Deserialize, Serialize};

use super::archive::{Manifest, OPLOG, missing};
use super::failure::{Failure, Reason};
use super::position::{Coverage, Position, format_time};
use super::report::Verification;

/// The times that can be restored, in seconds since 1970. Both ends count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Window {
    /// The first.
    pub from: u32,
    /// The last.
    pub until: u32,
}

/// What a prefix holds, for people.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Listing {
    /// The oldest first.
    pub backups: Vec<Manifest>,
    /// There is more than one only after a gap in the oplog.
    pub windows: Vec<Window>,
    /// The last one.
    pub verification: Option<Verification>,
}

/// What a prefix holds.
#[derive(Clone, Default)]
pub struct Inventory {
    /// The oldest first.
    pub backups: Vec<Manifest>,
    pub coverage: Coverage,
}

impl Inventory {
    pub fn listing(&self) -> Listing {
        Listing { backups: self.backups.clone(), windows: self.windows(), verification: None }
    }

    /// A second can be restored to once an entry from it or a later one has been archived.
    fn windows(&self) -> Vec<Window> {
        let mut windows: Vec<Window> = Vec::new();
        for backup in &self.backups {
            let (from, until) = (backup.time(), self.coverage.reach(backup.end).0);
            match windows.last_mut() {
                Some(last) if from <= last.until.saturating_add(1) => last.until = last.until.max(until),
                _ => windows.extend((from <= until).then_some(Window { from, until })),
            }
        }
        windows
    }

    /// The backup to begin with, and the last position to replay. With no time that is the latest, or a named backup's own.
    pub fn route(&self, time: Option<u32>, id: Option<&str>) -> Result<(&Manifest, Position), Failure> {
        let refuse = |message: String| Failure::new(Reason::NotRestorable, message);
        let mut named = self.backups.iter().rev().filter(|backup| id.is_none_or(|id| id == backup.id));
        let newest = named.clone().next().ok_or_else(|| match id {
            Some(id) => refuse(format!("spec.backup: there is no backup {id}; `evenkeel backups` lists them")),
            None => {
                refuse("spec.storage: there is no backup under this prefix; check the bucket and the prefix".into())
            }
        })?;
        let windows =
            self.windows().into_iter().map(|w| format!("from {} to {}", format_time(w.from), format_time(w.until)));
        let windows = Some(Vec::from_iter(windows).join(", and ")).filter(|windows| !windows.is_empty());
        let remedy =
            windows.map_or(format!("write backup: {}, and no time", newest.id), |all| format!("write a time {all}"));
        match time.map(|time| Position(time, 0)) {
            Some(until) => {
                let backup = named.find(|backup| backup.end < until && self.coverage.reach(backup.end) >= until);
                let refusal = || refuse(format!("spec.time: {} cannot be restored; {remedy}", format_time(until.0)));
                backup.map(|backup| (backup, until)).ok_or_else(refusal)
            }
            None if id.is_some() => Ok((newest, newest.end)),
            None => match self.coverage.reach(newest.end) {
                reach if self.coverage.last().is_none_or(|(_, latest)| latest <= reach) => Ok((newest, reach)),
                reach => Err(Failure::new(
                    Reason::Damaged,
                    format!(
                        "{}, so the latest writes cannot be restored; {remedy}",
                        missing(&format!("{OPLOG}/{reach}"))
                    ),
                )),
            },
        }
    }
}
