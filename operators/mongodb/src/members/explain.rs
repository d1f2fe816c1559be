//! The status message for each thing that membership may wait for.
//!
//! People do what these messages say, in a hurry. So one names a step that can lose data only when the loss is sure
//! and has lasted, and until then a calmer one stands in for it.

use std::time::Duration;

use evenkeel::membership::Wait;
use evenkeel::{Blocked, Plan};
use evenkeel_blocks::placement::NodeState;

use super::Members;
use crate::MongoDb;
use crate::report::ProbeFailure;

/// How long each kind of trouble may last before it is a stall. Pods can be slow to schedule and to pull.
const QUORUM_PATIENCE: Duration = Duration::from_secs(30);
const LOSS_PATIENCE: Duration = Duration::from_secs(300);
const POD_PATIENCE: Duration = Duration::from_secs(300);

impl Members<'_> {
    pub(super) fn explain(&self, plan: &mut Plan<MongoDb>, wait: &Wait) {
        plan.recheck_soon();
        if let Some(pod) = self.pod_failing_with(ProbeFailure::KeyRefused) {
            let message = format!(
                "pod {pod} was started with another key than the one in Secret {}; restore its old value. To keep the \
                 new key, stop the set with the annotation {}=true and wake it again",
                self.layout.keyfile_secret(),
                crate::HIBERNATE
            );
            return plan.block(Blocked::wait("KeyfileChanged", message).stall_after(QUORUM_PATIENCE));
        }
        if let Some(pod) = self.pod_failing_with(ProbeFailure::Untrusted) {
            let message = format!(
                "pod {pod} shows a certificate that is neither in Secret {} nor valid for it by the authorities there, \
                 so the operator does not log in; add its authority to ca.crt, or restart that one pod",
                self.layout.tls_secret()
            );
            plan.wait("Verifying", format!("waiting to verify the certificate of pod {pod}"));
            return plan.block(Blocked::wait("UntrustedCertificate", message).stall_after(QUORUM_PATIENCE));
        }
        let stale = self.report.answers().find(|(_, answer)| answer.too_stale).map(|(ordinal, _)| ordinal);
        match wait {
            Wait::Commit if let Some(ordinal) = stale => self.await_pod(plan, ordinal, ""),
            Wait::Commit => {
                plan.wait("Committing", "waiting for a majority to confirm the last election or change of members")
            }
            Wait::Election => {
                plan.wait("Electing", "the members are electing a primary");
                let message = "the members elect no primary; see that they reach each other, and read their logs";
                plan.block(Blocked::wait("NoPrimary", message).stall_after(POD_PATIENCE));
            }
            Wait::Pod(ordinal) if self.group.roster.is_none() && self.report.answers().next().is_some() => {
                self.await_pod(plan, *ordinal, "no set is initiated until every volume is known to be empty; ");
            }
            Wait::Pod(ordinal) | Wait::Member(ordinal) => self.await_pod(plan, *ordinal, ""),
            Wait::Majority { leaver, awaited } if self.group.parked.contains(awaited) || leaver == awaited => {
                let message =
                    format!("the set would have no majority without member {leaver}; enable all of its processes");
                plan.block(Blocked::stall("NoMajority", message));
            }
            Wait::Majority { leaver, awaited } => {
                let why = format!("removing member {leaver} now would leave no healthy majority; ");
                self.await_pod(plan, *awaited, &why);
            }
            Wait::QuorumLost(down) => self.await_quorum(plan, down),
            Wait::UnknownData(ordinal) => {
                let claim = self.layout.data_claim(*ordinal);
                let remedy = if self.group.roster.is_none() {
                    "to keep that data, run rs.initiate there, with that pod's full DNS name as the only member"
                } else {
                    "joining would erase it, so move that volume to another claim, and give this member an empty one"
                };
                let message = format!("the volume {claim} has data but belongs to no replica set; {remedy}");
                plan.block(Blocked::stall("UnknownData", message));
            }
            other => plan.wait("Waiting", other.to_string()),
        }
    }

    fn pod_failing_with(&self, probe_failure: ProbeFailure) -> Option<String> {
        let (ordinal, _) = self.report.nodes.iter().find(|(_, node)| node.as_ref().err() == Some(&probe_failure))?;
        Some(self.layout.pod(*ordinal))
    }

    /// A pod that does not answer may be starting, or out of our reach alone. Only one that answers can show a loss.
    fn await_quorum(&self, plan: &mut Plan<MongoDb>, down: &[u32]) {
        let pods = down.iter().map(|ordinal| self.layout.pod(*ordinal)).collect::<Vec<String>>().join(", ");
        plan.wait("Electing", format!("electing a primary, which needs some of these to be back: {pods}"));

        let is_empty = |ordinal: &u32| {
            self.report.answer(*ordinal).is_some_and(|answer| answer.config.is_none() && !answer.has_standalone_data)
        };
        let recover = format!("`evenkeel recover mdbc/{} -n {}`", self.layout.name, self.layout.namespace);
        // A member that is only away may have writes that no survivor has.
        if down.iter().all(|ordinal| is_empty(ordinal) || !self.placement.lost_claims(*ordinal).is_empty()) {
            let message = format!(
                "the volumes of {pods} are empty or gone, and the others are no majority. Put the volumes back if you \
                 can. If not, run {recover}; that can lose acknowledged writes, so the operator never does it unasked"
            );
            return plan.block(Blocked::wait("VolumesLost", message).stall_after(LOSS_PATIENCE));
        }
        let message = format!(
            "there is no majority while these are down or out of the operator's reach: {pods}. Bring them back, and \
             keep their claims; the set then recovers by itself. If they cannot return, {recover} shows what would be lost"
        );
        plan.block(Blocked::wait("QuorumLost", message).stall_after(QUORUM_PATIENCE));
    }

    fn await_pod(&self, plan: &mut Plan<MongoDb>, ordinal: u32, why: &str) {
        let name = self.layout.pod(ordinal);
        // Only a primary is sure to have all that this member has.
        let is_stale = self.report.answer(ordinal).is_some_and(|answer| answer.too_stale);
        if is_stale && !self.healing.wipes_stale && self.report.primary().is_some() {
            let remedy = format!(
                "delete the claim {} and the pod {name}, or remove the annotation {}, and it syncs afresh",
                self.layout.data_claim(ordinal),
                crate::WIPE_STALE
            );
            let message = format!("{why}the oplog no longer reaches back to member {ordinal}; {remedy}");
            return plan.block(Blocked::stall("TooStale", message));
        }
        if self.report.answer(ordinal).is_some() {
            // An initial sync takes as long as it takes.
            return plan.wait("CatchingUp", format!("{why}waiting for member {ordinal} to catch up"));
        }
        let message = format!("{why}waiting for pod {name} to answer{}", self.diagnosis(ordinal).unwrap_or_default());
        plan.block(Blocked::wait("PodDown", message).stall_after(POD_PATIENCE));
    }

    /// Why a pod does not answer, if Kubernetes knows.
    fn diagnosis(&self, ordinal: u32) -> Option<String> {
        // Only a primary is sure to have all that this member has.
        let may_advise = self.report.primary().is_some();
        let node = self.placement.node(ordinal).map(|node| (&node.name, node.state));
        Some(match (node, self.placement.lost_claims(ordinal).first()) {
            (_, Some(claim)) if may_advise && !self.healing.replaces_lost => {
                format!(": {}. Bring that back, or remove the annotation {}", claim.cause, crate::REPLACE_LOST)
            }
            (_, Some(claim)) => format!(": {}", claim.cause),
            (Some((node, NodeState::Deleted)), _) => format!(": its node {node} was deleted"),
            (Some((node, NodeState::NotReady)), _) if may_advise => format!(
                ": its node {node} is not ready, and may return. If it will not, see that it is off and run `kubectl \
                 delete node {node}`; the member is then replaced"
            ),
            (Some((node, NodeState::NotReady)), _) => format!(": its node {node} is not ready"),
            _ => {
                let pod = self.pod(ordinal)?;
                format!(" ({}; see `kubectl describe pod {}`)", pod.trouble.as_ref()?, pod.name)
            }
        })
    }
}
