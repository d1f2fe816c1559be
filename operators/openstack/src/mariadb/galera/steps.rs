//! The next thing to do about the members, or why there is none.

use std::time::Duration;

use evenkeel::membership::{self, Next, Wait};
use evenkeel::{Blocked, Kind, Plan};
use evenkeel_blocks::json::generation;
use evenkeel_blocks::placement::NodeState;

use super::Galeras;
use super::founder::{self, Doubt};
use super::members::Members;
use super::report::{Answer, Order, Step};
use crate::checks::{Outcome, requested, wait_for_step};

/// Pods can be slow to schedule and to pull.
const POD_PATIENCE: Duration = Duration::from_secs(300);

impl Members<'_> {
    /// Succeeds when there is nothing to do.
    pub fn advance(&self, plan: &mut Plan<Galeras>) -> Outcome {
        if let Some(ordinal) = (0..self.live()).find(|n| self.answer(*n) == Some(&Answer::Unreplicated)) {
            if self.group.desired == 1 {
                return Err(requested(format!("waiting for {} to be ready", self.layout.pod(ordinal))));
            }
            let remedy = "has no Galera; build it from deploy/mariadb.Containerfile, or write spec.replicas: 1";
            return Err(Blocked::stall("NoGalera", format!("the image of {} {remedy}", self.layout.pod(ordinal))));
        }
        if !self.is_set_current() {
            return Err(requested(format!("waiting for the pods of StatefulSet/{}", self.layout.set())));
        }
        let outcome = match self.group.next() {
            Next::Step(membership::Step::Replace(ordinal)) => {
                self.pod(ordinal).inspect(|pod| plan.replace_pod(pod));
                return Err(requested(format!("replacing the outdated pod {}", self.layout.pod(ordinal))));
            }
            _ if self.group.roster.is_none() => self.start(plan),
            Next::Settled => return Ok(()),
            Next::Step(step) => self.take(plan, step),
            Next::Wait(wait) => self.explain(plan, &wait),
        };
        plan.recheck_soon();
        Err(outcome)
    }

    /// A connection stays with the member that it was made to, however long ago that was the writer.
    pub fn close_stray_connections(&self, plan: &mut Plan<Galeras>) {
        let writer = self.layout.live_writer(self.observed).filter(|live| *live == self.writer());
        for ordinal in (0..self.live()).filter(|ordinal| writer.is_some_and(|writer| writer != *ordinal)) {
            if let Some(Answer::Member { has_idle_clients: true, .. }) = self.answer(ordinal) {
                plan.step(self.step(Order::CloseIdleConnections, ordinal));
            }
        }
    }

    /// There is no primary component. One is started only when every member has stopped and said what it has.
    fn start(&self, plan: &mut Plan<Galeras>) -> Blocked {
        let is_known = |n: &u32| self.contents(*n).is_some() || self.answer(*n) == Some(&Answer::CutOff);
        if let Some(silent) = (0..self.live()).find(|n| !is_known(n)) {
            return self.await_pod(silent);
        }
        let mut volumes = Vec::new();
        for ordinal in 0..self.live() {
            match self.contents(ordinal) {
                Some(contents) => volumes.push(contents),
                None => return wait_for_step(plan, self.step(Order::Stop, ordinal)),
            }
        }
        let message = match founder::choose(&volumes) {
            Ok(ordinal) if self.answer(ordinal).is_none() => return self.await_pod(ordinal),
            Ok(ordinal) => return wait_for_step(plan, self.step(Order::Found, ordinal)),
            Err(Doubt::Unrelated(one, other)) => format!(
                "the claims {} and {} hold different databases; delete the one that you do not want, and its pod",
                self.layout.claim(one),
                self.layout.claim(other)
            ),
            Err(Doubt::OnlyPartial(ordinal)) => format!(
                "the claim {} holds part of a copy, and the others are empty; put their volumes back, or delete that \
                 claim and its pod to start with no data",
                self.layout.claim(ordinal)
            ),
        };
        Blocked::stall("UnknownData", message)
    }

    fn take(&self, plan: &mut Plan<Galeras>, step: membership::Step) -> Blocked {
        // The roster has only those that are there. Without most of those that stay, the leavers may be the only copies.
        let away = || self.group.wanted().filter(|ordinal| self.synced().all(|synced| synced != *ordinal));
        let awaited = away().next().filter(|_| 2 * away().count() as u32 > self.group.desired);
        match step {
            membership::Step::Leave(_) if let Some(ordinal) = awaited => self.await_pod(ordinal),
            membership::Step::Leave(ordinal) if self.answer(ordinal).is_none() => self.await_pod(ordinal),
            membership::Step::Leave(ordinal) => wait_for_step(plan, self.step(Order::Leave, ordinal)),
            membership::Step::Join(ordinal) => match self.answer(ordinal) {
                // It looks for the others only at the addresses that they once had.
                Some(Answer::CutOff) => wait_for_step(plan, self.step(Order::Stop, ordinal)),
                Some(Answer::Standby { has_left: true, .. }) => wait_for_step(plan, self.step(Order::Join, ordinal)),
                _ => {
                    let message = format!("waiting for {} to find the others, on port 3306", self.layout.pod(ordinal));
                    Blocked::wait("Joining", message).stall_after(POD_PATIENCE)
                }
            },
            // The Service does that.
            _ => requested(format!("sending new connections to {}", self.layout.pod(self.writer()))),
        }
    }

    fn explain(&self, plan: &mut Plan<Galeras>, wait: &Wait) -> Blocked {
        match *wait {
            Wait::Rebuild(ordinal) => {
                let lost = self.placement.lost_claims(ordinal);
                self.pod(ordinal).inspect(|pod| plan.rebuild_pod(pod, lost.iter().filter_map(|claim| claim.live)));
                let cause = lost.first().map(|claim| format!(", since {}", claim.cause)).unwrap_or_default();
                requested(format!("{} starts afresh{cause}", self.layout.pod(ordinal)))
            }
            // A state transfer takes as long as it takes.
            Wait::Member(ordinal) | Wait::Majority { awaited: ordinal, .. } => {
                requested(format!("waiting for {} to catch up, or to finish leaving", self.layout.pod(ordinal)))
            }
            Wait::Pod(ordinal) => self.await_pod(ordinal),
            Wait::UnknownData(ordinal) => {
                let remedy = "joining would erase them, so move that volume to another claim";
                let claim = self.layout.claim(ordinal);
                Blocked::stall("UnknownData", format!("the claim {claim} holds databases of its own; {remedy}"))
            }
            _ => requested("waiting for the members to agree on who is in the cluster, and for one to be ready"),
        }
    }

    /// People do what this says, in a hurry. So it is plain about what a step can lose.
    fn await_pod(&self, ordinal: u32) -> Blocked {
        let (name, claim) = (self.layout.pod(ordinal), self.layout.claim(ordinal));
        let node = self.placement.node(ordinal).filter(|node| node.state != NodeState::Ready);
        let lost = self.placement.lost_claims(ordinal).first();
        let trouble = self.pod(ordinal).and_then(|pod| pod.trouble.as_ref());
        let error = self.report.get(&ordinal).and_then(|answer| answer.as_ref().err());
        let cause = match (node, lost, trouble.or(error)) {
            (Some(node), ..) => format!(": its node {} is not ready", node.name),
            (_, Some(lost), _) => format!(": {}", lost.cause),
            (.., Some(trouble)) => format!(": {trouble}"),
            _ => String::new(),
        };
        let advice = match (node, self.group.roster.is_some()) {
            (Some(node), true) => format!(
                ". If it will not return, see that it is off and run `kubectl delete node {}`; the member is then replaced",
                node.name
            ),
            (.., false) if self.live() > 1 && (node.is_some() || trouble.is_some()) => format!(
                ". The cluster cannot start without it, since it may have the last writes. If its data is gone for good, \
                 delete the claim {claim}, the pod, and its node if that is gone too; writes that only it had are then lost"
            ),
            _ => String::new(),
        };
        Blocked::wait("PodDown", format!("waiting for {name} to answer{cause}{advice}")).stall_after(POD_PATIENCE)
    }

    /// Until its controller has seen the latest size and template, a pod that looks fine may be about to go.
    fn is_set_current(&self) -> bool {
        self.observed.child(Kind::STATEFUL_SET, &self.layout.set()).is_some_and(|set| {
            set["status"]["observedGeneration"].as_i64() >= generation(set) && self.live() == self.size()
        })
    }

    fn step(&self, order: Order, ordinal: u32) -> Step {
        Step { order, ordinal, pod: self.layout.pod(ordinal) }
    }
}
