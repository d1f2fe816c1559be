//! Translates between mongod and the engine's membership.

mod explain;
mod steps;

use std::collections::BTreeMap;

use evenkeel::membership::{FIRST_WITNESS, Group, Health, Member, Presence, Roster, Seat};
use evenkeel::{Blocked, Kind, Observed, Plan, Pod};
use k8s_openapi::api::apps::v1::StatefulSet;

use crate::certificates::Certificates;
use crate::controls::Controls;
use crate::layout::{Layout, MAX_MEMBERS, MAX_VOTERS, ordinals};
use crate::report::{Answer, Config, ConfigMember, Report, State};
use crate::spec::Spec;
use crate::tls_mode::TlsMode;
use crate::{MongoDb, replica_config};

/// True on a pod whose mongod is a primary, an arbiter, or a secondary that has caught up.
pub const MEMBER_GATE: &str = "evenkeel.dev/member";
pub const STATE_GAUGE: &str = "mongodb_member_state";
pub const LAG_GAUGE: &str = "mongodb_member_lag_milliseconds";
const DOWN: i64 = 8;

pub struct Members<'a> {
    layout: &'a Layout<'a>,
    spec: &'a Spec,
    report: &'a Report,
    /// The members' and the arbiters'.
    stateful_sets: [Option<StatefulSet>; 2],
    /// One for each replica of those.
    pods: BTreeMap<u32, Option<Pod>>,
    has_pods: bool,
    live_controls: Controls,
    /// `plan` and `render` take no steps, so they get the final size and TLS mode at once.
    is_simulated: bool,
    group: Group,
}

impl<'a> Members<'a> {
    pub fn new(
        layout: &'a Layout<'a>,
        spec: &'a Spec,
        observed: &'a Observed,
        report: &'a Report,
    ) -> Result<Self, Blocked> {
        let read_set = |name: &str| observed.child_as::<StatefulSet>(Kind::STATEFUL_SET, name);
        let stateful_sets = [read_set(layout.name)?, read_set(&layout.arbiter_set())?];
        let mut pods = BTreeMap::from_iter(ordinals().map(|ordinal| (ordinal, layout.live_pod(observed, ordinal))));
        let has_pods = pods.values().any(Option::is_some);
        for (set, range) in stateful_sets.iter().zip([0..FIRST_WITNESS, FIRST_WITNESS..u32::MAX]) {
            // Pods outlive a StatefulSet that is deleted with --cascade=orphan, and a smaller one would remove them.
            let orphan = pods.range(range.clone()).rfind(|(_, pod)| pod.as_ref().is_some_and(|pod| !pod.terminating));
            let end: u32 = set.as_ref().map_or(orphan.map_or(range.start, |(highest, _)| highest + 1), |set| {
                range.start.saturating_add(replicas(set))
            });
            pods.retain(|ordinal, _| *ordinal < end || !range.contains(ordinal));
        }
        let target = TlsMode::target(&spec.security.tls);
        let certificates = Certificates::live(layout, observed);
        // A running mongod can raise its TLS mode, but not lower it.
        let needs_restart =
            |answer: &Answer| answer.tls_mode > target || (!answer.can_reload() && answer.needs_reload(&certificates));
        let seats = |range: std::ops::Range<u32>| {
            pods.range(range).map(|(ordinal, pod)| seat(pod.as_ref(), report.answer(*ordinal), needs_restart)).collect()
        };
        let roster = report.config().map(|config| roster(layout, spec, config, report));
        let mut group =
            Group::new(spec.members.clamp(1, MAX_MEMBERS.into()) as u32, MAX_VOTERS, seats(0..FIRST_WITNESS), roster);
        (group.witnesses, group.witness_seats) =
            (spec.arbiters.clamp(0, MAX_VOTERS.into()) as u32, seats(FIRST_WITNESS..u32::MAX));
        group.non_voters = (0..MAX_MEMBERS).filter(|ordinal| !replica_config::may_vote(spec, *ordinal)).collect();
        if group.seems_new() {
            let has_volume =
                |ordinal: &u32| observed.exists(Kind::PERSISTENT_VOLUME_CLAIM, &layout.data_claim(*ordinal));
            group.volumes = (0..MAX_MEMBERS).rfind(has_volume).map_or(0, |highest| highest + 1);
        }
        // A member is disabled only once it is a full one, so a new set can form.
        let live_controls = Controls::live(layout, observed)?;
        let is_full = |ordinal: &u32| {
            let member = group.roster.as_ref().and_then(|roster| roster.members.get(ordinal));
            live_controls.disabled.contains(ordinal)
                || member.is_some_and(|member| member.voter == group.should_vote(*ordinal))
        };
        let disabled = spec.automation_config.processes.iter().filter(|process| process.disabled);
        let parked =
            disabled.filter_map(|process| layout.ordinal(&format!("{}.", process.name))).filter(is_full).collect();
        group.parked = parked;
        let is_simulated = observed.is_simulated();
        Ok(Self { layout, spec, report, stateful_sets, pods, has_pods, live_controls, is_simulated, group })
    }

    /// How many members and how many arbiters should have a pod now.
    pub fn pods(&self) -> [u32; 2] {
        if self.is_simulated {
            [self.group.desired, self.group.witnesses]
        } else {
            [self.group.pods(), self.group.witness_pods()]
        }
    }

    /// Whether there is any pod or volume, and so possibly data.
    pub fn exist(&self) -> bool {
        !self.pods.is_empty() || self.group.volumes > 0
    }

    pub fn have_pods(&self) -> bool {
        self.has_pods
    }

    /// The mode one above the lowest member's, if every member that should run has said its own.
    pub fn next_tls_mode(&self) -> Option<TlsMode> {
        let running = self.pods.keys().filter(|ordinal| !self.live_controls.disabled.contains(ordinal));
        let modes: Vec<_> =
            running.map(|ordinal| Some(self.report.answer(*ordinal)?.tls_mode)).collect::<Option<_>>()?;
        Some(modes.into_iter().min()?.next_toward(TlsMode::target(&self.spec.security.tls)))
    }

    /// What a pod that starts now should be told.
    pub fn controls(&self, may_wipe: bool) -> Controls {
        let target = TlsMode::target(&self.spec.security.tls);
        // With no pod there is none to agree with. With pods that cannot be asked yet, nothing may be assumed.
        let known = self.next_tls_mode().max(self.live_controls.tls_mode);
        let mode = if self.pods.is_empty() || self.is_simulated {
            target
        } else {
            known.unwrap_or_default().max(TlsMode::Allow).min(target)
        };

        let is_stale = |ordinal: &u32| self.report.answer(*ordinal).is_some_and(|answer| answer.too_stale);
        let unfinished = self
            .live_controls
            .wipe
            .clone()
            .filter(|(ordinal, _)| is_stale(ordinal) || self.report.answer(*ordinal).is_none());
        let next = || {
            self.pods.keys().copied().find(is_stale).and_then(|ordinal| Some((ordinal, self.pod(ordinal)?.uid.clone())))
        };
        // Only a primary can fill it again.
        let wipe = unfinished.or_else(next).filter(|_| may_wipe && self.report.primary().is_some());
        Controls { tls_mode: Some(mode), disabled: self.group.parked.clone(), wipe }
    }

    /// Sets the counts in status, the metrics, and the pods' readiness gates.
    pub fn publish(&self, plan: &mut Plan<MongoDb>) {
        let [members, arbiters] = self.stateful_sets.each_ref().map(|set| set.as_ref().map_or(0, replicas));
        let status = &mut plan.status;
        (status.current_stateful_set_replicas, status.current_stateful_set_arbiters_replicas) =
            (members, Some(arbiters).filter(|n| *n > 0));
        // While no pod answers, the last count is the best there is.
        if let Some((config, roster)) = self.report.config().zip(self.group.roster.as_ref()) {
            let arbiters = roster.members.range(FIRST_WITNESS..).count() as u32;
            (status.current_mongodb_members, status.current_mongodb_arbiters) =
                (config.members.len() as u32 - arbiters, Some(arbiters).filter(|n| *n > 0));
        } else if self.group.seems_new() && !self.pods.is_empty() {
            (status.current_mongodb_members, status.feature_compatibility_version) = (0, None);
        }
        if let Some(compatibility) = self.report.compatibility {
            status.feature_compatibility_version = Some(compatibility.series.to_string());
        }
        for (ordinal, pod) in &self.pods {
            let (name, answer) = (self.layout.pod(*ordinal), self.report.answer(*ordinal));
            plan.gauge(STATE_GAUGE, &[("member", &name)], answer.map_or(DOWN, |answer| answer.state_code));
            if let Some(lag) = answer.and_then(|answer| self.report.lag_millis(answer)) {
                plan.gauge(LAG_GAUGE, &[("member", &name)], lag);
            }
            if let Some((pod, open)) = pod.as_ref().filter(|pod| !pod.terminating).zip(self.gate(*ordinal)) {
                plan.gate_pod(pod, MEMBER_GATE, open);
            }
        }
    }

    /// `None` leaves the gate as it is: lag comes and goes, and our own failure to reach a pod says nothing about it.
    fn gate(&self, ordinal: u32) -> Option<bool> {
        let member = self.group.roster.as_ref().and_then(|roster| roster.members.get(&ordinal));
        let given_up = || {
            self.report.primary().is_some_and(|(_, primary)| {
                primary.unreachable.iter().any(|host| self.layout.ordinal(host) == Some(ordinal))
            })
        };
        match (self.report.answer(ordinal), member) {
            _ if given_up() => Some(false),
            (None, _) => None,
            (Some(answer), Some(member)) if answer.state != State::Other => {
                (member.health == Health::CaughtUp).then_some(true)
            }
            (Some(_), _) => Some(false),
        }
    }

    fn pod(&self, ordinal: u32) -> Option<&Pod> {
        self.pods.get(&ordinal)?.as_ref()
    }
}

fn replicas(stateful_set: &StatefulSet) -> u32 {
    stateful_set.spec.as_ref().and_then(|spec| spec.replicas?.try_into().ok()).unwrap_or(0)
}

fn seat(pod: Option<&Pod>, answer: Option<&Answer>, needs_restart: impl Fn(&Answer) -> bool) -> Seat {
    let Some(pod) = pod.filter(|pod| !pod.terminating) else { return Seat::new(Presence::Absent, false) };
    let presence = match answer {
        Some(answer) if answer.config.is_some() => Presence::Enrolled,
        Some(answer) if answer.has_standalone_data => Presence::Unexplained,
        Some(_) => Presence::Blank,
        None if pod.running => Presence::Silent,
        None => Presence::Stopped,
    };
    Seat::new(presence, pod.outdated || answer.is_some_and(needs_restart))
}

fn roster(layout: &Layout<'_>, spec: &Spec, config: &Config, report: &Report) -> Roster {
    let primary = report.primary();
    let member = |member: &ConfigMember| {
        let ordinal = layout.ordinal(&member.host)?;
        // The primary takes seconds to notice a death, and we cannot see the network between members. So both count.
        let health = match report.answer(ordinal) {
            None => Health::Down,
            // It has lost its volume, and only a primary could fill it again.
            Some(answer) if answer.config.is_none() && primary.is_none() => Health::Down,
            Some(_) if primary.is_some_and(|(_, primary)| primary.unreachable.contains(&member.host)) => Health::Down,
            Some(answer) if answer.state == State::Other || report.lags(answer) => Health::CatchingUp,
            Some(_) => Health::CaughtUp,
        };
        let mut entry = Member::new(member.votes, health);
        entry.electable = member.priority > 0.0 && replica_config::priority(spec, ordinal) > 0.0;
        Some((ordinal, entry))
    };
    Roster::new(
        config.members.iter().filter_map(member).collect(),
        primary.map(|(ordinal, _)| ordinal),
        config.committed,
    )
}
