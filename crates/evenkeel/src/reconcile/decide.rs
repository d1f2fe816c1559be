//! The one reader of a plan.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use kube::api::PropagationPolicy;
use serde_json::Value;

use super::action::{Action, InSync};
use super::children::{Halt, Turn};
use super::executor::Failure;
use super::intent::live_waves;
use super::snapshot::Snapshot;
use super::{keys, orphan, pending, prune};
use crate::api::{Blocked, Blockers, Child, Deletion, Effects, Mode};
use crate::object::{ApiError, Event, Live, Reference, items, names, readiness};

/// The time, by both clocks.
#[derive(Clone, Copy)]
pub struct Now {
    pub instant: Instant,
    pub wall: Timestamp,
}

impl Now {
    pub fn read() -> Self {
        Self { instant: Instant::now(), wall: Timestamp::now() }
    }

    /// As Kubernetes writes it.
    pub fn to_rfc3339(self) -> String {
        self.wall.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
    }
}

/// What to do next. Once there are no actions, the rest says where the resource stands.
#[derive(Default)]
pub struct Decision {
    /// In order. Each may count on those before it, since the first that fails ends the round.
    pub actions: Vec<Action>,
    /// The children that were compared and need nothing, each with the fingerprint of what admission made of it.
    pub in_sync: Vec<(Reference, InSync, Option<String>)>,
    /// Whether all that the plan lacks is being removed.
    pub prunes: bool,
    pub blockers: Blockers,
    pub rechecks: Vec<Duration>,
    pub failure: Option<Failure>,
}

/// The actions that bring `snapshot` closer to `plan`. It reads no clock and does no I/O, and is random only in the
/// values of a new Secret.
pub fn decide(plan: &Effects, snapshot: &Snapshot<'_>, now: Now) -> Decision {
    let mut decision = Decision::default();
    if snapshot.resource.is_terminating() {
        if plan.is_cleaned_up {
            decision.tear_down(snapshot);
        }
        return decision;
    }

    // No ordered child is made, and nothing is done in the application, before it is sure to be undone.
    let waves = live_waves(plan, &snapshot.observed.children);
    let is_ordered = |(child, wave): (&Child, &Option<u32>)| wave.is_some() && child.deletion == Deletion::WithResource;
    let needs_finalizer = snapshot.definition.finalizes || plan.children.iter().zip(&waves).any(is_ordered);
    if needs_finalizer && plan.pause.is_none() && !snapshot.resource.has_finalizer() {
        decision.actions.push(finalizers(&snapshot.resource, Some(names::FINALIZER)));
    }

    let all_in_sync = decision.sync_children(plan, &waves, snapshot, now);
    // A failure counts for the whole pass, even if this plan no longer needs the action. Deletions fail one by one.
    let failed =
        snapshot.failed.iter().filter(|(_, (verb, error))| *verb != "delete" && !matches!(error, ApiError::Gone));
    for failure in failed.filter_map(|(object, _)| snapshot.failure_of(object)) {
        decision.halt(Halt::Failed(failure));
    }
    // What replaces an old child, or stops using it, comes first. And a plan from before a write removes nothing.
    if all_in_sync && decision.failure.is_none() && decision.actions.is_empty() && !plan.holds_rest {
        let is_absent = |child: &Reference, _: &Live| plan.children.iter().all(|planned| planned.reference != *child);
        decision.remove(snapshot, !plan.tears_down, is_absent);
        decision.prunes = true;
    }
    if decision.actions.is_empty() {
        let stamps = pending::revision_stamps(snapshot, plan);
        let labels = plan.pod_labels.iter().cloned().map(Action::SetPodLabel);
        for action in stamps.chain(plan.gates.iter().cloned().map(Action::SetGate)).chain(labels) {
            decision.attempt(action, snapshot);
        }
    }
    decision
}

impl Decision {
    /// Says whether all wanted children are as intended, once the actions are done.
    fn sync_children(&mut self, plan: &Effects, waves: &[Option<u32>], snapshot: &Snapshot<'_>, now: Now) -> bool {
        let mut order: Vec<&Child> = plan.children.iter().collect();
        order.sort_by_key(|child| !child.goes_first);
        let mut ready = vec![false; order.len()];
        let mut new_secrets = BTreeMap::new();
        let mut all_in_sync = true;
        for child in order {
            let (reference, wave) = (&child.reference, waves[child.id.0]);
            let unready = child.after.iter().find(|id| !ready[id.0]).map(|id| &plan.children[id.0].reference);
            let waits_for = unready.map(|dependency| format!("{dependency} to be ready")).or(child.waits_for.clone());
            // A simulation shows where things end, and so takes every wait to be over.
            let waits_for = waits_for.filter(|_| snapshot.observed.mode == Mode::Live);

            let mut turn = Turn::new(child, wave, waits_for, snapshot, &new_secrets, now);
            let outcome = turn.sync();
            self.rechecks.extend(turn.recheck);
            self.in_sync.extend(turn.in_sync.map(|(in_sync, admitted)| (reference.clone(), in_sync, admitted)));
            let actions = outcome.map_err(|halt| self.halt(halt)).ok();

            let is_whole = match actions.as_deref() {
                Some([]) => {
                    let live = snapshot.observed.children.get(reference).filter(|live| !live.is_terminating());
                    let is_ready = |live| child.ready.unwrap_or_else(|| readiness::is_ready(reference.kind, live));
                    ready[child.id.0] = live.is_some_and(is_ready);
                    true
                }
                Some([.., Action::Create(write) | Action::Apply(write) | Action::Adopt(write)]) => {
                    let is_ready = child.ready.unwrap_or(readiness::is_ready_at_once(reference.kind));
                    ready[child.id.0] = write.in_sync.is_some() && is_ready;
                    if child.generated().is_some() {
                        new_secrets.insert(reference.clone(), Live::new(write.body.clone()));
                    }
                    write.in_sync.is_some()
                }
                _ => false,
            };
            all_in_sync &= is_whole;
            self.actions.extend(actions.into_iter().flatten());
            if self.actions.last().is_some_and(Action::ends_round) {
                return false;
            }
            if child.body().is_some() && is_whole {
                self.actions.extend(keys::spend_permission(&snapshot.resource, reference));
            }
            if child.body().is_some() && !ready[child.id.0] {
                self.blockers.add(Blocked::wait("ChildNotReady", format!("waiting for {reference} to be ready")));
            }
        }
        all_in_sync
    }

    /// Removes the ordered children of a deleted resource, and then lets it go. The garbage collector takes the others.
    fn tear_down(&mut self, snapshot: &Snapshot<'_>) {
        if snapshot.is_orphaning {
            for (child, _) in snapshot.observed.children.iter().filter(|(_, live)| live.outlives_owner()) {
                self.attempt(Action::Patch(child.clone(), orphan::release()), snapshot);
            }
        } else {
            self.remove(snapshot, false, |_, live| live.wave().is_some() && !live.outlives_owner());
        }
        if self.blockers.wait.is_none() && self.failure.is_none() {
            self.actions.push(finalizers(&snapshot.resource, None));
        }
    }

    /// Deletes the next wave of the children that are `leaving`.
    fn remove(&mut self, snapshot: &Snapshot<'_>, is_pruning: bool, leaving: impl Fn(&Reference, &Live) -> bool) {
        let children = snapshot.observed.children.iter();
        for (child, live) in prune::due(children.filter(|(child, live)| leaving(child, live))) {
            let reason = if is_pruning { "Pruning" } else { "TearingDown" };
            self.blockers.add(Blocked::wait(reason, format!("waiting for {child} to go")));
            if !live.is_terminating() {
                let event =
                    is_pruning.then(|| Event::normal("Pruned", format!("deleted {child}, which is no longer wanted")));
                let propagation = match prune::waits_for_dependents(child, live) {
                    true => PropagationPolicy::Foreground,
                    false => PropagationPolicy::Background,
                };
                self.attempt(Action::Delete { child: child.clone(), propagation, event }, snapshot);
            }
        }
    }

    /// Adds an action, unless one for its subject has failed in this pass.
    fn attempt(&mut self, action: Action, snapshot: &Snapshot<'_>) {
        match action.subject().and_then(|subject| snapshot.failure_of(&subject)) {
            Some(failure) => self.halt(Halt::Failed(failure)),
            None => self.actions.push(action),
        }
    }

    fn halt(&mut self, halt: Halt) {
        let has_lost_key = self.blockers.stall.as_ref().is_some_and(|stall| stall.reason == keys::LOST);
        match halt {
            Halt::Blocked(lost) if lost.reason() == keys::LOST && !has_lost_key => self.blockers.put_first(lost),
            Halt::Blocked(blocked) => self.blockers.add(blocked),
            Halt::Failed(failure) => {
                if let Failure::Blocked(blocked) = &failure {
                    self.blockers.add(blocked.clone());
                }
                self.failure.get_or_insert(failure);
            }
        }
    }
}

/// Leaves the resource with other people's finalizers, and `ours`.
fn finalizers(resource: &Live, ours: Option<&str>) -> Action {
    let others = items(&resource.metadata()["finalizers"]).iter().filter(|finalizer| *finalizer != names::FINALIZER);
    Action::SetMetadata("finalizers", others.cloned().chain(ours.map(Value::from)).collect())
}
