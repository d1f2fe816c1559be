//! A forced reconfiguration after the loss of a majority. It can lose acknowledged writes, so a person has to ask.
//!
//! The request names the survivors, the term and the configuration that the person was shown. Any election or change of
//! members voids it, so one that lingers cannot answer a later outage.

use evenkeel::{Inspection, Observed, Plan, Resource};

use crate::MongoDb;
use crate::layout::Layout;
use crate::report::{ConfigMember, Report, State};
use crate::spec::Spec;
use crate::step::Step;
use crate::survey::MemberSurvey;

/// The annotation whose value is [`Recovery::request`].
pub const RECOVER: &str = "evenkeel.dev/recover";

/// What a recovery would do now.
#[derive(Debug)]
#[non_exhaustive]
pub struct Recovery {
    /// The survivor with the most recent data. All that it lacks is lost.
    pub source: MemberSurvey,
    /// The members that do not answer, and would start afresh.
    pub lost: Vec<MemberSurvey>,
    /// Asks the operator for exactly this.
    pub request: String,
    ordinal: u32,
    version: i64,
    survivors: Vec<String>,
}

/// Why a forced reconfiguration is not the remedy.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NoRecovery {
    /// It needs none.
    #[error("{0} is the primary, so there is nothing to recover from")]
    HasPrimary(String),
    /// It can elect a primary by itself.
    #[error("a majority is up, and can elect a primary by itself; if it does not, read the members' logs")]
    HasMajority,
    /// There is nothing to recover from.
    #[error("no member answers with a usable copy of the data; bring one back, or restore a backup")]
    NoSurvivor,
    /// The member is alive, and only we cannot ask it.
    #[error("{0} does not answer us, and the others still reach it; try again in 20 seconds")]
    StillReachable(String),
}

impl MongoDb {
    /// What it would take for a set with no majority to have a primary again.
    pub fn recovery(Inspection { resource, observed, report, .. }: &Inspection<Self>) -> Result<Recovery, NoRecovery> {
        assess(&Layout::new(resource, ""), observed, report)
    }
}

pub(crate) fn advance(
    plan: &mut Plan<MongoDb>,
    resource: &Resource<Spec>,
    layout: &Layout<'_>,
    observed: &Observed,
    report: &Report,
) {
    if let Some(request) = resource.annotations.get(RECOVER)
        && let Ok(Recovery { request: current, ordinal, version, survivors, .. }) = assess(layout, observed, report)
        && current == *request
    {
        plan.step(Step::Force { ordinal, version, survivors });
    }
}

fn assess(layout: &Layout<'_>, observed: &Observed, report: &Report) -> Result<Recovery, NoRecovery> {
    if let Some((primary, _)) = report.primary() {
        return Err(NoRecovery::HasPrimary(layout.pod(primary)));
    }
    let listed = |member: &ConfigMember| layout.ordinal(&member.host);
    let answer = |member: &ConfigMember| report.answer(listed(member)?);
    let voters = report.members().iter().filter(|member| member.votes);
    let up = voters.clone().filter(|member| answer(member).is_some_and(|answer| answer.config.is_some()));
    if 2 * up.count() > voters.count() {
        return Err(NoRecovery::HasMajority);
    }

    // A member in any other state has no whole copy. It is left out, and joins again.
    let secondary = |member: &ConfigMember| {
        Some((listed(member)?, member.host.clone(), answer(member).filter(|answer| answer.state == State::Secondary)?))
    };
    let mut survivors = Vec::from_iter(report.members().iter().filter_map(secondary));
    survivors.sort_by_key(|(_, _, answer)| std::cmp::Reverse((answer.newest_term, answer.newest_entry)));
    let &(ordinal, _, source) = survivors.first().ok_or(NoRecovery::NoSurvivor)?;
    let version = source.config.as_ref().ok_or(NoRecovery::NoSurvivor)?.version;

    let silent = report.members().iter().filter(|member| answer(member).is_none());
    if let Some(member) = silent.clone().find(|member| !source.unreachable.contains(&member.host)) {
        return Err(NoRecovery::StillReachable(
            listed(member).map_or(member.host.clone(), |ordinal| layout.pod(ordinal)),
        ));
    }
    let survey = |ordinal: u32| MemberSurvey::new(layout, observed, report, ordinal);
    let names = Vec::from_iter(survivors.iter().map(|(ordinal, ..)| layout.pod(*ordinal))).join(",");
    Ok(Recovery {
        source: survey(ordinal),
        lost: silent.filter_map(listed).map(survey).collect(),
        request: format!("keep {names} as of term {} and version {version}", source.term),
        ordinal,
        version,
        survivors: survivors.into_iter().map(|(_, host, _)| host).collect(),
    })
}
