//! Why there is no step, in words.

use std::time::Duration;

use evenkeel::membership::Wait;
use evenkeel::{Plan, Stall};

use super::Members;
use crate::MongoDb;
use crate::report::Silence;

/// How long each kind of trouble may last before it is a stall. Pods can be slow to schedule and to pull.
const QUORUM_PATIENCE: Duration = Duration::from_secs(30);
const POD_PATIENCE: Duration = Duration::from_secs(300);

impl Members<'_> {
    pub(super) fn explain(&self, plan: &mut Plan<MongoDb>, wait: &Wait) {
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
        let stale: Option<u32> = self.report.answers().find(|(_, answer)| answer.too_stale).map(|(ordinal, _)| ordinal);
        match wait {
            Wait::Commit if let Some(ordinal) = stale => self.await_pod(plan, ordinal, ""),
            Wait::Commit => plan.wait("Committing", "waiting for a majority to commit the last change of members"),
            Wait::Election => {
                plan.stall_after(POD_PATIENCE, Stall::new("NoPrimary", "waiting for the members to elect a primary"))
            }
            Wait::Pod(ordinal) if self.group.roster.is_none() && self.report.answers().next().is_some() => {
                self.await_pod(plan, *ordinal, "no set is initiated until every volume is known to be empty; ");
            }
            Wait::Pod(ordinal) | Wait::Member(ordinal) => self.await_pod(plan, *ordinal, ""),
            Wait::Majority { leaver, awaited } if self.group.parked.contains(awaited) || leaver == awaited => {
                let message: String =
                    format!("the set would have no majority without member {leaver}; enable all of its processes");
                plan.stall(Stall::new("NoMajority", message));
            }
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
            other => plan.wait("Waiting", other.to_string()),
        }
    }

    fn await_pod(&self, plan: &mut Plan<MongoDb>, ordinal: u32, why: &str) {
        let name: String = self.layout.pod(ordinal);
        if self.report.answer(ordinal).is_some_and(|answer| answer.too_stale) {
            let remedy: String = format!(
                "delete the claim {} and the pod {name}, or annotate the resource with {}=true, and it syncs afresh",
                self.layout.data_claim(ordinal),
                crate::WIPE_STALE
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
}
