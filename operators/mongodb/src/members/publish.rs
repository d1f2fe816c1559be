//! What is said of the members whatever the spec asks: status, Events, metrics and readiness gates.

use std::collections::BTreeSet;

use evenkeel::membership::{FIRST_WITNESS, Health};
use evenkeel::{Event, Plan};
use evenkeel_blocks::placement::NodeState;

use super::{Members, replicas};
use crate::MongoDb;
use crate::report::State;

pub const STATE_GAUGE: &str = "mongodb_member_state";
pub const LAG_GAUGE: &str = "mongodb_member_lag_milliseconds";
const DOWN: i64 = 8;
/// A pod whose template is pending may have this gate, and no readiness probe.
const MEMBER_GATE: &str = "evenkeel.dev/member";

impl Members<'_> {
    pub fn publish(&self, plan: &mut Plan<MongoDb>) {
        self.publish_counts(plan);
        self.publish_failures(plan);
        self.publish_primary(plan);
        self.group.roster.iter().for_each(|roster| self.placement.report(plan, roster));
        for (ordinal, pod) in &self.pods {
            let (name, answer) = (self.layout.pod(*ordinal), self.report.answer(*ordinal));
            plan.gauge(STATE_GAUGE, &[("member", &name)], answer.map_or(DOWN, |answer| answer.state_code));
            if let Some(lag) = answer.and_then(|answer| self.report.lag_millis(answer)) {
                plan.gauge(LAG_GAUGE, &[("member", &name)], lag);
            }
            let gated = pod.as_ref().filter(|pod| pod.readiness_gates.iter().any(|gate| gate == MEMBER_GATE));
            if let Some((pod, open)) = gated.filter(|pod| !pod.terminating).zip(self.gate(*ordinal)) {
                plan.gate_pod(pod, MEMBER_GATE, open);
            }
        }
    }

    fn publish_counts(&self, plan: &mut Plan<MongoDb>) {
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
    }

    /// A member counts as failed until it answers again, whatever becomes of its pod meanwhile.
    fn publish_failures(&self, plan: &mut Plan<MongoDb>) {
        let before = std::mem::take(&mut plan.status.failed_members);
        let mut failed: BTreeSet<String> = BTreeSet::new();
        for ordinal in self.pods.keys().copied() {
            let name = self.layout.pod(ordinal);
            if before.contains(&name) && self.report.answer(ordinal).is_none() {
                failed.insert(name);
            } else if self.has_failed(ordinal) {
                let place = self.placement.node(ordinal).map(|node| format!(" on the node {}", node.name));
                plan.event(Event::warning(
                    "MemberLost",
                    format!("{name}{} does not answer", place.unwrap_or_default()),
                ));
                failed.insert(name);
            }
        }
        plan.status.failed_members = failed;
    }

    /// A pod that is only being restarted has not failed.
    fn has_failed(&self, ordinal: u32) -> bool {
        let is_node_down = self.placement.node(ordinal).is_some_and(|node| node.state != NodeState::Ready);
        let was_serving = self
            .pod(ordinal)
            .is_some_and(|pod| !pod.terminating && (pod.ready || pod.trouble.as_deref() == Some("CrashLoopBackOff")));
        let is_missed = self.report.answers().any(|(_, answer)| self.is_among(&answer.unreachable, ordinal));
        self.report.answer(ordinal).is_none() && is_missed && (is_node_down || was_serving)
    }

    fn publish_primary(&self, plan: &mut Plan<MongoDb>) {
        let Some((primary, _)) = self.report.primary() else {
            plan.status.primary.take_if(|_| self.pods.is_empty());
            return;
        };
        let name = self.layout.pod(primary);
        let Some(former) = plan.status.primary.replace(name.clone()).filter(|former| *former != name) else { return };
        let message = format!("{name} has taken over from {former} as the primary");
        plan.event(match plan.status.failed_members.contains(&former) {
            true => Event::warning("Failover", message),
            false => Event::normal("PrimaryChanged", message),
        });
    }

    /// `None` leaves the gate as it is: lag comes and goes, and our own failure to reach a pod says nothing about it.
    fn gate(&self, ordinal: u32) -> Option<bool> {
        let member = self.group.roster.as_ref().and_then(|roster| roster.members.get(&ordinal));
        let is_given_up =
            self.report.primary().is_some_and(|(_, primary)| self.is_among(&primary.unreachable, ordinal));
        match (self.report.answer(ordinal), member) {
            _ if is_given_up => Some(false),
            (None, _) => None,
            (Some(answer), Some(member)) if answer.state != State::Other => {
                (member.health == Health::CaughtUp).then_some(true)
            }
            (Some(_), _) => Some(false),
        }
    }

    fn is_among(&self, hosts: &BTreeSet<String>, ordinal: u32) -> bool {
        hosts.iter().any(|host| self.layout.ordinal(host) == Some(ordinal))
    }
}
