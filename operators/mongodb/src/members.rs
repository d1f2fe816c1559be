//! Translates between mongod and the engine's membership.

use std::time::Duration;

use evenkeel::membership::{self, Group, Health, Member, Next, Presence, Roster, Seat, Wait};
use evenkeel::{Kind, Observed, Plan, Pod, Stall};
use serde_json::Value;

use crate::MongoDb;
use crate::layout::{Layout, MOST_MEMBERS, MOST_VOTERS};
use crate::mongod_config::MongodConfig;
use crate::report::{Config, ConfigMember, Report, Silence, State};
use crate::step::{Change, Step};

/// True on a pod whose mongod is a primary, or a secondary that has caught up.
pub const MEMBER_GATE: &str = "evenkeel.dev/member";

/// How long each kind of trouble may last before it is a stall. Pods can be slow to schedule and to pull.
const QUORUM_PATIENCE: Duration = Duration::from_secs(30);
const POD_PATIENCE: Duration = Duration::from_secs(300);

pub struct Members<'a> {
    layout: &'a Layout<'a>,
    report: &'a Report,
    stateful_set: Option<&'a Value>,
    pods: Vec<Option<Pod>>,
    group: Group,
}

impl<'a> Members<'a> {
    pub fn new(layout: &'a Layout<'a>, desired: i64, observed: &'a Observed, report: &'a Report) -> Self {
        let stateful_set: Option<&Value> = observed.child(Kind::STATEFUL_SET, layout.name);
        let mut pods: Vec<Option<Pod>> = (0..MOST_MEMBERS).map(|ordinal| observed.pod(&layout.pod(ordinal))).collect();
        // Pods outlive a StatefulSet that is deleted with --cascade=orphan, and a smaller one would remove them.
        let orphans: usize =
            pods.iter().rposition(|pod| pod.as_ref().is_some_and(|pod| !pod.terminating)).map_or(0, |i| i + 1);
        pods.truncate(stateful_set.map_or(orphans, |set| replicas(set) as usize));

        let seats: Vec<Seat> = (0..).zip(&pods).map(|(ordinal, pod)| seat(pod.as_ref(), report, ordinal)).collect();
        let roster: Option<Roster> = report.config().map(|config| roster(layout, config, report));
        let mut group = Group::new(desired.clamp(1, MOST_MEMBERS.into()) as u32, MOST_VOTERS, seats, roster);
        if group.seems_new() {
            let has_volume =
                |ordinal: &u32| observed.exists(Kind::PERSISTENT_VOLUME_CLAIM, &layout.data_claim(*ordinal));
            group.volumes = (0..MOST_MEMBERS).rfind(has_volume).map_or(0, |highest| highest + 1);
        }
        Self { layout, report, stateful_set, pods, group }
    }

    pub fn pods(&self) -> u32 {
        self.group.pods()
    }

    /// Whether there is any pod or volume, and so possibly data.
    pub fn exist(&self) -> bool {
        !self.pods.is_empty() || self.group.volumes > 0
    }

    /// Sets the counts in status, and the pods' readiness gates.
    pub fn publish(&self, plan: &mut Plan<MongoDb>) {
        plan.status.set_current_stateful_set_replicas(self.stateful_set.map_or(0, replicas));
        // While no pod answers, the last count is the best there is.
        if let Some(config) = self.report.config() {
            plan.status.set_current_mongodb_members(config.members.len() as u32);
        } else if self.group.seems_new() && !self.pods.is_empty() {
            plan.status.set_current_mongodb_members(0);
        }
        for (ordinal, pod) in (0..).zip(&self.pods).filter_map(|(ordinal, pod)| Some((ordinal, pod.as_ref()?))) {
            if let Some(open) = self.gate(ordinal).filter(|_| !pod.terminating) {
                plan.gate_pod(pod, MEMBER_GATE, open);
            }
        }
    }

    /// `None` leaves the gate as it is: lag comes and goes, and our own failure to reach a pod says nothing about it.
    fn gate(&self, ordinal: u32) -> Option<bool> {
        let member: Option<&Member> = self.group.roster.as_ref().and_then(|roster| roster.members.get(&ordinal));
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

    /// Plans the next step or says what it waits for. Returns whether there is nothing to do.
    pub fn advance(&self, plan: &mut Plan<MongoDb>, config: &MongodConfig) -> bool {
        // Until its controller has seen the latest size and template, a pod that looks fine may be about to go.
        let is_current =
            |set: &Value| set["status"]["observedGeneration"].as_i64() >= set["metadata"]["generation"].as_i64();
        let next: Next = self.group.next();
        match &next {
            Next::Wait(wait) if self.stateful_set.is_some() => self.explain(plan, wait),
            _ if !self.stateful_set.is_some_and(is_current) => return false,
            Next::Step(step) => self.take(plan, *step, config),
            Next::Wait(_) | Next::Settled => {}
        }
        next == Next::Settled
    }

    fn take(&self, plan: &mut Plan<MongoDb>, step: membership::Step, config: &MongodConfig) {
        let primary: u32 = self.report.primary().map_or(0, |(ordinal, _)| ordinal);
        let version: i64 = self.report.config().map_or(0, |config| config.version);
        let host = |ordinal: u32| self.layout.host(ordinal, config.port);
        let reconfigure =
            |ordinal: u32, change: Change| Step::Reconfigure { primary, version, ordinal, host: host(ordinal), change };
        let step: Step = match step {
            membership::Step::Found(ordinal) => {
                Step::Initiate { ordinal, set: self.layout.name.to_owned(), host: host(ordinal) }
            }
            membership::Step::Join(ordinal) => reconfigure(ordinal, Change::Add { drain_millis: config.drain_millis }),
            membership::Step::Promote(ordinal) => reconfigure(ordinal, Change::GiveVote),
            membership::Step::Leave(ordinal) => reconfigure(ordinal, Change::Remove),
            membership::Step::HandOver(successor) => Step::HandOver { primary, successor },
            membership::Step::Replace(ordinal) => {
                self.pod(ordinal).inspect(|pod| plan.replace_pod(pod));
                return plan.wait("Restarting", format!("replacing the outdated pod {}", self.layout.pod(ordinal)));
            }
        };
        plan.step(step);
    }

    fn explain(&self, plan: &mut Plan<MongoDb>, wait: &Wait) {
        plan.recheck_soon();
        if let Some((ordinal, _)) = self.report.nodes.iter().find(|(_, node)| matches!(node, Err(Silence::KeyRefused)))
        {
            let (pod, secret, service) =
                (self.layout.pod(*ordinal), self.layout.keyfile_secret(), self.layout.service());
            let remedy: String =
                format!("restore its old value, or delete all pods with the label app={service} at once");
            let message: String =
                format!("pod {pod} was started with another key than the one in Secret {secret}; {remedy}");
            return plan.stall_after(QUORUM_PATIENCE, Stall::new("KeyfileChanged", message));
        }
        match wait {
            Wait::Commit => plan.wait("Committing", "waiting for a majority to commit the last change of members"),
            Wait::Election => {
                plan.stall_after(POD_PATIENCE, Stall::new("NoPrimary", "waiting for the members to elect a primary"))
            }
            Wait::Pod(ordinal) if self.group.roster.is_none() && self.report.answers().next().is_some() => {
                self.await_pod(plan, *ordinal, "no set is initiated until every volume is known to be empty; ");
            }
            Wait::Pod(ordinal) | Wait::Member(ordinal) => self.await_pod(plan, *ordinal, ""),
            Wait::Majority { leaver, awaited } => {
                self.await_pod(
                    plan,
                    *awaited,
                    &format!("removing member {leaver} now would leave no healthy majority; "),
                );
            }
            Wait::QuorumLost(down) => {
                let pods: Vec<String> = down.iter().map(|ordinal| self.layout.pod(*ordinal)).collect();
                let message: String = format!(
                    "there is no majority while these are down or empty: {}. Bring them back. If their volumes are \
                     lost, run rs.reconfig(config, {{force: true}}) on the most recent survivor, with only the \
                     survivors in config; that can lose acknowledged writes, so the operator never does it. To start \
                     afresh instead, delete the resource and all of its claims, also those of former members",
                    pods.join(", ")
                );
                plan.stall_after(QUORUM_PATIENCE, Stall::new("QuorumLost", message));
            }
            Wait::UnknownData(ordinal) => {
                let claim: String = self.layout.data_claim(*ordinal);
                let keep: &str = if self.group.roster.is_none() {
                    "initiate the set there by hand to keep it"
                } else {
                    "copy it out"
                };
                let remedy: String = format!("{keep}, or delete the claim and its pod");
                plan.stall(Stall::new(
                    "UnknownData",
                    format!("the volume {claim} has data but belongs to no replica set; {remedy}"),
                ));
            }
        }
    }

    fn await_pod(&self, plan: &mut Plan<MongoDb>, ordinal: u32, why: &str) {
        let name: String = self.layout.pod(ordinal);
        if self.report.answer(ordinal).is_some_and(|answer| answer.too_stale) {
            let remedy: String = format!(
                "delete the claim {} and the pod {name}, and it will sync afresh",
                self.layout.data_claim(ordinal)
            );
            return plan.stall(Stall::new(
                "TooStale",
                format!("{why}the oplog no longer reaches back to member {ordinal}; {remedy}"),
            ));
        }
        if self.report.answer(ordinal).is_some() {
            // An initial sync takes as long as it takes.
            return plan.wait("CatchingUp", format!("{why}waiting for member {ordinal} to catch up"));
        }
        let trouble: Option<&str> = self.pod(ordinal).and_then(|pod| pod.trouble.as_deref());
        let advice: String =
            trouble.map(|trouble| format!(" ({trouble}; see `kubectl describe pod {name}`)")).unwrap_or_default();
        plan.stall_after(POD_PATIENCE, Stall::new("PodDown", format!("{why}waiting for pod {name} to answer{advice}")));
    }

    fn pod(&self, ordinal: u32) -> Option<&Pod> {
        self.pods.get(ordinal as usize)?.as_ref()
    }
}

fn replicas(stateful_set: &Value) -> u32 {
    stateful_set["spec"]["replicas"].as_u64().and_then(|count| count.try_into().ok()).unwrap_or(0)
}

fn seat(pod: Option<&Pod>, report: &Report, ordinal: u32) -> Seat {
    let Some(pod) = pod.filter(|pod| !pod.terminating) else { return Seat::new(Presence::Absent, false) };
    let presence: Presence = match report.answer(ordinal) {
        Some(answer) if answer.config.is_some() => Presence::Enrolled,
        Some(answer) if answer.stray_data => Presence::Unexplained,
        Some(_) => Presence::Blank,
        None if pod.running => Presence::Silent,
        None => Presence::Stopped,
    };
    Seat::new(presence, pod.outdated)
}

fn roster(layout: &Layout<'_>, config: &Config, report: &Report) -> Roster {
    let primary = report.primary();
    let member = |member: &ConfigMember| {
        let ordinal: u32 = layout.ordinal(&member.host)?;
        // The primary takes seconds to notice a death, and we cannot see the network between members. So both count.
        let health: Health = match report.answer(ordinal) {
            None => Health::Down,
            // It has lost its volume, and only a primary could fill it again.
            Some(answer) if answer.config.is_none() && primary.is_none() => Health::Down,
            Some(_) if primary.is_some_and(|(_, primary)| primary.unreachable.contains(&member.host)) => Health::Down,
            Some(answer) if answer.state == State::Other || report.lags(answer) => Health::CatchingUp,
            Some(_) => Health::CaughtUp,
        };
        Some((ordinal, Member::new(member.votes, health)))
    };
    Roster::new(
        config.members.iter().filter_map(member).collect(),
        primary.map(|(ordinal, _)| ordinal),
        config.committed,
    )
}
