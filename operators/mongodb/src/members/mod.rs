//! Translates between mongod and the engine's membership.

mod addresses;
mod budget;
mod explain;
mod moves;
mod publish;
mod steps;

use std::collections::{BTreeMap, BTreeSet};

use evenkeel::membership::{FIRST_WITNESS, Group, Health, Member, Next, Presence, Roster, Seat, Wait};
use evenkeel::{Blocked, Kind, Observed, Pod};
use evenkeel_blocks::placement::Placement;
use k8s_openapi::api::apps::v1::{StatefulSet, StatefulSetSpec};

use crate::certificates::Certificates;
use crate::controls::Controls;
use crate::keyfile::{Keys, Progress, fingerprint};
use crate::layout::{KEYFILE_KEY, Layout, MAX_MEMBERS, MAX_VOTERS, ordinals};
use crate::mongod_config::MongodConfig;
use crate::replica_config;
use crate::report::{Answer, Config, ConfigMember, ProbeFailure, Report, State};
use crate::spec::Spec;
use crate::tls_mode::TlsMode;
pub use publish::{LAG_GAUGE, STATE_GAUGE};

/// Which members may be made to sync afresh.
#[derive(Clone, Copy)]
pub struct Healing {
    pub wipes_stale: bool,
    pub replaces_lost: bool,
    pub moves: bool,
}

pub struct Members<'a> {
    layout: &'a Layout<'a>,
    spec: &'a Spec,
    observed: &'a Observed,
    report: &'a Report,
    /// The members' and the arbiters'.
    stateful_sets: [Option<StatefulSet>; 2],
    /// One for each replica of those.
    pods: BTreeMap<u32, Option<Pod>>,
    has_pods: bool,
    placement: Placement<'a>,
    healing: Healing,
    live_controls: Controls,
    /// The fingerprint of the newer key, while there are two.
    new_key: Option<String>,
    group: Group,
    next: Next,
}

impl<'a> Members<'a> {
    pub fn new(
        layout: &'a Layout<'a>,
        spec: &'a Spec,
        observed: &'a Observed,
        report: &'a Report,
        healing: Healing,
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
        let keys = Keys::live(layout, observed);
        let new_key = keys.pair().and(keys.newest()).map(fingerprint);
        let needs_restart = |pod: &Pod, node: &Result<Answer, ProbeFailure>| match node {
            // A running mongod can raise its TLS mode, but not lower it. And a kubelet's copy of a Secret can be old.
            Ok(answer) => {
                answer.tls_mode > target
                    || (!answer.can_reload() && answer.needs_reload(&certificates))
                    || (new_key.is_some() && pod.restarts_on(KEYFILE_KEY) && answer.accepted_key != new_key)
            }
            Err(failure) => *failure == ProbeFailure::KeyRefused,
        };
        let seats = |range: std::ops::Range<u32>| {
            pods.range(range)
                .map(|(ordinal, pod)| seat(pod.as_ref(), report.nodes.get(ordinal), needs_restart))
                .collect()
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
        let placement =
            Placement::read(observed, pods.iter().filter_map(|(ordinal, pod)| Some((*ordinal, pod.as_ref()?))));
        let stale = report.answers().filter(|(_, answer)| answer.too_stale && healing.wipes_stale);
        group.lost = placement.lost().into_iter().filter(|_| healing.replaces_lost).collect();
        group.lost.extend(stale.map(|(ordinal, _)| ordinal));
        group.draining = draining(spec, &placement);
        live_controls.last_move.iter().for_each(|last| last.shape(&mut group, |ordinal| pods.get(&ordinal)?.as_ref()));
        Ok(Self {
            layout,
            spec,
            observed,
            report,
            stateful_sets,
            pods,
            has_pods,
            placement,
            healing,
            live_controls,
            new_key,
            next: group.next(),
            group,
        })
    }

    /// How many members and how many arbiters should have a pod now. `plan` and `render` take no steps, so they get the
    /// final size at once.
    pub fn pods(&self) -> [u32; 2] {
        if self.observed.is_simulated() {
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

    /// How far the members are with the keys in the Secret.
    pub fn key_progress(&self) -> Progress {
        let has_new_key = |ordinal: &u32| {
            self.pod(*ordinal).is_some_and(|pod| pod.restarts_on(KEYFILE_KEY))
                && self.report.answer(*ordinal).is_some_and(|answer| answer.accepted_key == self.new_key)
        };
        let mut running = self.pods.keys().filter(|ordinal| !self.group.parked.contains(ordinal));
        match self.next == Next::Settled && self.are_templates_current() {
            true if self.new_key.is_some() && running.all(has_new_key) => Progress::HaveNewKey,
            true => Progress::Settled,
            false => Progress::Changing,
        }
    }

    /// What a pod that starts now should be told.
    pub fn controls(&self, config: &MongodConfig) -> Controls {
        let target = TlsMode::target(&self.spec.security.tls);
        // With no pod there is none to agree with. With pods that cannot be asked yet, nothing may be assumed.
        let known = self.next_tls_mode().max(self.live_controls.tls_mode);
        let mode = if self.pods.is_empty() || self.observed.is_simulated() {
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
        let next = || match self.next {
            Next::Wait(Wait::Rebuild(ordinal)) if is_stale(&ordinal) => Some((ordinal, self.pod(ordinal)?.uid.clone())),
            _ => None,
        };
        // Only a primary can fill it again.
        let wipe = unfinished.or_else(next).filter(|_| self.healing.wipes_stale && self.report.primary().is_some());
        Controls {
            tls_mode: Some(mode),
            disabled: self.group.parked.clone(),
            wipe,
            last_move: self.mover(config).next(),
        }
    }

    fn are_templates_current(&self) -> bool {
        let [members, arbiters] = &self.stateful_sets;
        members.iter().any(is_current) && arbiters.iter().all(is_current)
    }

    /// That of the members' StatefulSet.
    fn live_spec(&self) -> Option<&StatefulSetSpec> {
        self.stateful_sets[0].as_ref()?.spec.as_ref()
    }

    fn pod(&self, ordinal: u32) -> Option<&Pod> {
        self.pods.get(&ordinal)?.as_ref()
    }
}

/// A member that outranks all that stay would take over again at once. It steps down as it is evicted.
fn draining(spec: &Spec, placement: &Placement<'_>) -> BTreeSet<u32> {
    let (cordoned, priority) = (placement.draining(), |ordinal: u32| replica_config::priority(spec, ordinal));
    let staying = replica_config::voters(spec).filter(|ordinal| !cordoned.contains(ordinal));
    let highest: f64 = staying.map(priority).fold(0.0, f64::max);
    cordoned.into_iter().filter(|ordinal| priority(*ordinal) <= highest).collect()
}

/// Until its controller has seen the latest size and template, a pod that looks fine may be about to go.
fn is_current(set: &StatefulSet) -> bool {
    let strategy = set.spec.as_ref().and_then(|spec| spec.update_strategy.as_ref()?.type_.as_deref());
    set.status.as_ref().and_then(|status| status.observed_generation) >= set.metadata.generation
        && set.metadata.deletion_timestamp.is_none()
        && strategy != Some("RollingUpdate")
}

fn replicas(stateful_set: &StatefulSet) -> u32 {
    stateful_set.spec.as_ref().and_then(|spec| spec.replicas?.try_into().ok()).unwrap_or(0)
}

fn seat(
    pod: Option<&Pod>,
    node: Option<&Result<Answer, ProbeFailure>>,
    needs_restart: impl Fn(&Pod, &Result<Answer, ProbeFailure>) -> bool,
) -> Seat {
    let Some(pod) = pod.filter(|pod| !pod.terminating) else { return Seat::new(Presence::Absent, false) };
    let presence = match node.and_then(|node| node.as_ref().ok()) {
        Some(answer) if answer.config.is_some() => Presence::Enrolled,
        Some(answer) if answer.has_standalone_data => Presence::Unexplained,
        Some(_) => Presence::Blank,
        None if pod.running => Presence::Silent,
        None => Presence::Stopped,
    };
    Seat::new(presence, pod.outdated || node.is_some_and(|node| needs_restart(pod, node)))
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
