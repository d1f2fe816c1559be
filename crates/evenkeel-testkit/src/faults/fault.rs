//! The faults, and which of them a scenario offers.

use std::fmt;

/// One write or application step: what it is, and how many of the same came before it in its change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Point {
    pub action: String,
    pub earlier: usize,
}

impl Point {
    fn is_step(&self) -> bool {
        self.action.starts_with("step ")
    }
}

/// A fault at one write or step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequestFault {
    CrashBefore,
    CrashAfter,
    LostReply,
    ServerError,
    Conflict,
    Throttled,
    /// The write times out, and reaches the server after the operator has converged.
    Late,
    /// No answer ever comes.
    Hang,
    /// One of two processes dies after the write, and does not come back.
    Killed,
    /// One of two processes stands still until the other has taken over, with its write still on the way.
    FrozenBefore,
    /// The same, once its write has arrived.
    FrozenAfter,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FaultKind {
    At(Point, RequestFault),
    /// Watch events arrive this many milliseconds late.
    WatchesLag(u64),
    WatchesDrop,
    WatchesExpire,
    RemadeUnwatched,
    RemadeWhileDown,
    Admission,
    /// Another field manager edits this `Kind/name`.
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
    pub kind: FaultKind,
}

/// What the operator did in one change of a fault-free run.
#[derive(Clone, Default)]
pub struct WriteLog {
    pub points: Vec<Point>,
    /// How many of those were answered with 404.
    pub not_found: usize,
    /// The collections that it wrote to, each with whether that made an object.
    pub written: Vec<(String, bool)>,
    /// The objects that it made, as `Kind/name`.
    pub created: Vec<String>,
}

impl Fault {
    /// Every fault that can happen during change number `change`.
    pub fn all(change: usize, log: &WriteLog) -> Vec<Self> {
        use RequestFault::*;
        let mut kinds: Vec<FaultKind> = Vec::new();
        for point in &log.points {
            let of_writes: &[RequestFault] = if point.is_step() { &[] } else { &[Conflict, Throttled, Late] };
            let request_faults = [CrashBefore, CrashAfter, LostReply, ServerError].iter().chain(of_writes);
            kinds.extend(request_faults.map(|request_fault| FaultKind::At(point.clone(), *request_fault)));
        }
        kinds.extend([
            FaultKind::WatchesLag(50),
            FaultKind::WatchesLag(400),
            FaultKind::WatchesDrop,
            FaultKind::WatchesExpire,
        ]);
        for (collection, created) in log.written.iter().filter(|(collection, _)| !collection.ends_with("/events")) {
            kinds.extend([FaultKind::MayNotWrite(collection.clone()), FaultKind::MayNotRead(collection.clone())]);
            kinds.extend(created.then(|| FaultKind::Quota(collection.clone())));
        }
        // Operators do not repair a Job that has finished.
        kinds.extend(log.created.iter().filter(|title| !title.starts_with("Job/")).cloned().map(FaultKind::Rival));
        if change == 0 {
            kinds.extend([FaultKind::RemadeUnwatched, FaultKind::RemadeWhileDown, FaultKind::Admission]);
            kinds.extend(log.points.first().map(|point| FaultKind::At(point.clone(), Hang)));
        }
        let is_first = |(index, kind): &(usize, &FaultKind)| !kinds[..*index].contains(kind);
        kinds.iter().enumerate().filter(is_first).map(|(_, kind)| Self { change, kind: kind.clone() }).collect()
    }

    /// Every way in which one of two processes can drop out during change number `change`.
    pub fn handovers(change: usize, log: &WriteLog) -> Vec<Self> {
        use RequestFault::*;
        let at = |point: &Point| {
            let of_writes: &[RequestFault] = if point.is_step() { &[] } else { &[FrozenBefore] };
            let kinds = [Killed, FrozenAfter].iter().chain(of_writes).map(|fault| FaultKind::At(point.clone(), *fault));
            kinds.map(|kind| Self { change, kind }).collect::<Vec<Self>>()
        };
        log.points.iter().flat_map(at).collect()
    }

    pub fn is_handover(&self) -> bool {
        use RequestFault::*;
        matches!(self.request_fault(), Some(Killed | FrozenBefore | FrozenAfter))
    }

    pub fn request_fault(&self) -> Option<RequestFault> {
        if let FaultKind::At(_, request_fault) = self.kind { Some(request_fault) } else { None }
    }

    /// The group that the summary counts it in.
    pub fn family(&self) -> &'static str {
        match self.kind {
            FaultKind::At(_, RequestFault::CrashBefore | RequestFault::CrashAfter) => "crash",
            FaultKind::At(_, RequestFault::Killed) => "killed",
            FaultKind::At(_, RequestFault::FrozenBefore | RequestFault::FrozenAfter) => "frozen",
            FaultKind::At(..) => "failed request",
            FaultKind::WatchesLag(_) | FaultKind::WatchesDrop | FaultKind::WatchesExpire => "watch",
            FaultKind::RemadeUnwatched | FaultKind::RemadeWhileDown => "remade",
            FaultKind::Admission | FaultKind::Rival(_) => "other writer",
            FaultKind::Quota(_) | FaultKind::MayNotWrite(_) | FaultKind::MayNotRead(_) => "refusal",
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = match &self.kind {
            FaultKind::At(point, request_fault) => format!("{request_fault:?} {} #{}", point.action, point.earlier + 1),
            other => format!("{other:?}"),
        };
        write!(f, "change {}: {}", self.change + 1, words.replace(['"', '\''], ""))
    }
}
