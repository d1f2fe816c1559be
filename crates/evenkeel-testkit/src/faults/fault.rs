//! The faults, and which of them a scenario offers.

use std::fmt;

/// One write or application step: what it is, and how many of the same came before it in its change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Point {
    pub action: String,
    pub earlier: usize,
}

/// What can befall one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    CrashBefore,
    CrashAfter,
    LostReply,
    ServerError,
    Conflict,
    Throttled,
    /// It times out, and reaches the server after the operator has done without it.
    Late,
    /// No answer ever comes.
    Hang,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trouble {
    At(Point, Mishap),
    /// By this many milliseconds.
    WatchesLag(u64),
    WatchesDrop,
    WatchesExpire,
    RemadeUnwatched,
    RemadeWhileDown,
    Admission,
    /// Edits this `Kind/name`.
    Rival(String),
    /// These have the path of a collection, from the API's root and with no namespace.
    Quota(String),
    MayNotWrite(String),
    MayNotRead(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The index of the change during which it happens.
    pub change: usize,
    pub trouble: Trouble,
}

/// What the operator did in one change of a fault-free run.
#[derive(Clone, Default)]
pub struct Record {
    pub points: Vec<Point>,
    /// How many of those found nothing to write to.
    pub in_vain: usize,
    /// The collections that it wrote to, each with whether that made an object.
    pub written: Vec<(String, bool)>,
    /// The objects that it made, as `Kind/name`.
    pub made: Vec<String>,
}

impl Fault {
    /// All that can happen during change number `change`.
    pub fn all(change: usize, record: &Record) -> Vec<Self> {
        use Mishap::*;
        let mut troubles: Vec<Trouble> = Vec::new();
        for point in &record.points {
            let of_writes: &[Mishap] =
                if point.action.starts_with("step ") { &[] } else { &[Conflict, Throttled, Late] };
            let mishaps = [CrashBefore, CrashAfter, LostReply, ServerError].iter().chain(of_writes);
            troubles.extend(mishaps.map(|mishap| Trouble::At(point.clone(), *mishap)));
        }
        troubles.extend([
            Trouble::WatchesLag(50),
            Trouble::WatchesLag(400),
            Trouble::WatchesDrop,
            Trouble::WatchesExpire,
        ]);
        for (collection, made) in record.written.iter().filter(|(collection, _)| !collection.ends_with("/events")) {
            troubles.extend([Trouble::MayNotWrite(collection.clone()), Trouble::MayNotRead(collection.clone())]);
            troubles.extend(made.then(|| Trouble::Quota(collection.clone())));
        }
        // A Job that has run is history, and is left as it is.
        troubles.extend(record.made.iter().filter(|title| !title.starts_with("Job/")).cloned().map(Trouble::Rival));
        if change == 0 {
            troubles.extend([Trouble::RemadeUnwatched, Trouble::RemadeWhileDown, Trouble::Admission]);
            troubles.extend(record.points.first().map(|point| Trouble::At(point.clone(), Hang)));
        }
        let is_first = |(index, trouble): &(usize, &Trouble)| !troubles[..*index].contains(trouble);
        troubles
            .iter()
            .enumerate()
            .filter(is_first)
            .map(|(_, trouble)| Self { change, trouble: trouble.clone() })
            .collect()
    }

    pub fn mishap(&self) -> Option<Mishap> {
        if let Trouble::At(_, mishap) = self.trouble { Some(mishap) } else { None }
    }

    /// What it is counted under.
    pub fn family(&self) -> &'static str {
        match self.trouble {
            Trouble::At(_, Mishap::CrashBefore | Mishap::CrashAfter) => "crash",
            Trouble::At(..) => "failed request",
            Trouble::WatchesLag(_) | Trouble::WatchesDrop | Trouble::WatchesExpire => "watch",
            Trouble::RemadeUnwatched | Trouble::RemadeWhileDown => "remade",
            Trouble::Admission | Trouble::Rival(_) => "other writer",
            Trouble::Quota(_) | Trouble::MayNotWrite(_) | Trouble::MayNotRead(_) => "refusal",
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words: String = match &self.trouble {
            Trouble::At(point, mishap) => format!("{mishap:?} {} #{}", point.action, point.earlier + 1),
            other => format!("{other:?}"),
        };
        write!(f, "change {}: {}", self.change + 1, words.replace(['"', '\''], ""))
    }
}
