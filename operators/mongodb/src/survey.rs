//! The members as they are this second, for `evenkeel status` and `evenkeel recover`.

use std::time::{Duration, SystemTime};

use evenkeel::{Inspection, Observed, Pod};

use crate::MongoDb;
use crate::layout::{Layout, ordinals};
use crate::report::{ProbeFailure, Report, State};

/// One member.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MemberSurvey {
    /// Its pod's name.
    pub name: String,
    /// Its pod, if there is one.
    pub pod: Option<Pod>,
    /// Whether it answered.
    pub answers: bool,
    /// Its role or its state, in a word or two.
    pub role: &'static str,
    /// How far it is behind the primary, if it is a secondary.
    pub lag: Option<Duration>,
    /// When the last write that it has was made.
    pub last_write: Option<SystemTime>,
}

impl MongoDb {
    /// Each member that has a pod or is in the configuration.
    pub fn survey(Inspection { resource, observed, report, .. }: &Inspection<Self>) -> Vec<MemberSurvey> {
        let layout = Layout::new(resource, "");
        let is_listed =
            |ordinal: u32| report.members().iter().any(|member| layout.ordinal(&member.host) == Some(ordinal));
        let known = ordinals().filter(|ordinal| is_listed(*ordinal) || layout.live_pod(observed, *ordinal).is_some());
        known.map(|ordinal| MemberSurvey::new(&layout, observed, report, ordinal)).collect()
    }
}

impl MemberSurvey {
    pub(crate) fn new(layout: &Layout<'_>, observed: &Observed, report: &Report, ordinal: u32) -> Self {
        let role = match report.nodes.get(&ordinal) {
            None => "not running",
            Some(Err(ProbeFailure::Unreachable)) => "no answer",
            Some(Err(ProbeFailure::KeyRefused)) => "another key",
            Some(Err(ProbeFailure::Untrusted)) => "untrusted",
            Some(Ok(answer)) => match (answer.state, answer.state_code) {
                (State::Primary, _) => "primary",
                (State::Secondary, _) => "secondary",
                (State::Arbiter, _) => "arbiter",
                _ if answer.config.is_none() => "not a member",
                _ if answer.too_stale => "too stale",
                (_, 1) => "taking over",
                (_, 5) => "syncing",
                (_, 9) => "rolling back",
                (_, 10) => "removed",
                _ => "recovering",
            },
        };
        let (answer, span) =
            (report.answer(ordinal), |millis: i64| Some(Duration::from_millis(millis.try_into().ok()?)));
        let applied = answer.and_then(|answer| span(answer.applied_millis)).filter(|since| !since.is_zero());
        Self {
            name: layout.pod(ordinal),
            pod: layout.live_pod(observed, ordinal),
            answers: answer.is_some(),
            role,
            lag: answer.and_then(|answer| span(report.lag_millis(answer)?)),
            last_write: applied.and_then(|since| SystemTime::UNIX_EPOCH.checked_add(since)),
        }
    }
}
