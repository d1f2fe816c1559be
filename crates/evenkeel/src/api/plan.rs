//! A plan is data: what should exist, what to do next, and what to say about it.

use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use super::blocked::{Blocked, Blockers, Note};
use super::child::{Child, ChildId, Content};
use super::operator::{Driver, Operator};
use super::pod::Pod;
use super::read::to_json;
use super::secret::GeneratedSecret;
use crate::object::{Event, Kind, Live, Reference, text};
use crate::pki::Generate;

pub(crate) type Step<O> = <<O as Operator>::Driver as Driver<<O as Operator>::Spec>>::Step;
pub(crate) type Report<O> = <<O as Operator>::Driver as Driver<<O as Operator>::Spec>>::Report;

/// An operator's own driver, or one that stands in for it.
pub(crate) trait DriverOf<O: Operator>: Driver<O::Spec, Report = Report<O>, Step = Step<O>> {}
impl<O: Operator, D: Driver<O::Spec, Report = Report<O>, Step = Step<O>>> DriverOf<O> for D {}

/// What an operator wants for one resource.
///
/// A child is *wanted*, *held* or absent, and an absent one is pruned. So when an input is missing, either
/// [`hold`](Self::hold) the children that need it or end the plan with an error.
pub struct Plan<O: Operator> {
    /// The operator's status fields. They start as they were last written, and are no basis for a decision.
    pub status: O::Status,
    pub(crate) steps: Vec<Step<O>>,
    pub(crate) effects: Effects,
    pub(crate) report: StatusReport,
}

#[derive(Default)]
pub(crate) struct Effects {
    pub children: Vec<Child>,
    pub gates: Vec<Gate>,
    pub pod_labels: Vec<PodLabel>,
    pub amendments: Vec<Amendment>,
    pub replacement: Option<Replacement>,
    /// Claims to delete, which no pod is to have again.
    pub discarded: Vec<Live>,
    /// The children that the plan does not have are held, not absent.
    pub holds_rest: bool,
    /// All children go, while the resource stays.
    pub tears_down: bool,
    /// The resource is deleted, and the operator has nothing more to do for it.
    pub is_cleaned_up: bool,
    /// How to resume, if nothing may be made or changed.
    pub pause: Option<String>,
}

/// What a plan says, apart from the operator's own status fields.
#[derive(Default)]
pub(crate) struct StatusReport {
    pub blockers: Blockers,
    pub conditions: Vec<Condition>,
    pub omitted: Vec<&'static str>,
    pub gauges: Vec<Gauge>,
    pub events: Vec<Event>,
    pub unsupported: Vec<String>,
    pub recheck: Option<Duration>,
    pub recheck_soon: bool,
    /// `None` unless this is a preview.
    pub preview_steps: Option<Vec<String>>,
    pub preview_warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Condition {
    pub name: &'static str,
    /// `None` is Unknown.
    pub holds: Option<bool>,
    pub note: Note,
}

pub(crate) struct Gauge {
    pub name: &'static str,
    pub labels: Vec<(&'static str, String)>,
    pub value: i64,
}

#[derive(Clone)]
pub(crate) struct Amendment {
    pub reference: Reference,
    pub version: String,
    pub patch: Value,
    pub description: String,
}

pub(crate) struct Replacement {
    pub pod: Pod,
    /// The claims that go first.
    pub claims: Vec<Live>,
}

#[derive(Clone)]
pub(crate) struct Gate {
    pub pod: Pod,
    pub condition: &'static str,
    pub open: bool,
}

#[derive(Clone)]
pub(crate) struct PodLabel {
    pub pod: String,
    pub key: &'static str,
    pub is_set: bool,
}

impl<O: Operator> Plan<O> {
    pub(crate) fn new(status: O::Status) -> Self {
        Self { status, steps: Vec::new(), effects: Effects::default(), report: StatusReport::default() }
    }

    /// Wants a child. `body` is its manifest, as one of k8s-openapi's types, a struct of your own, or `json!`. The
    /// engine fills in what identifies it.
    ///
    /// One in [another namespace](crate::Definition::other_namespaces) is named `NAMESPACE/NAME`, and outlives the
    /// resource.
    pub fn want(&mut self, kind: Kind, name: &str, body: impl Serialize + 'static) -> &mut Child {
        self.effects.add(Reference::new(kind, name), Content::Manifest(to_json(body)))
    }

    /// Leaves a child as it is live, and does not make it if it is not. One that the plan has already is unaffected.
    pub fn hold(&mut self, kind: Kind, name: &str) -> &mut Child {
        self.effects.hold(Reference::new(kind, name))
    }

    /// Holds every child that the plan does not have, so nothing is pruned. It is for a plan that stops halfway.
    pub fn hold_rest(&mut self) {
        self.effects.holds_rest = true;
    }

    /// Wants a Secret whose values the engine makes.
    pub fn secret(&mut self, name: &str, secret: GeneratedSecret) -> &mut Child {
        self.effects.add(Reference::new(Kind::SECRET, name), Content::Generated(Box::new(secret)))
    }

    /// Wants a [`secret`](Self::secret) with one random value under `key`.
    pub fn generate(&mut self, name: &str, key: &str, how: Generate) -> &mut Child {
        self.secret(name, GeneratedSecret::new(key, how))
    }

    /// Offers a step that is safe to take now, whether or not the others that are offered have been.
    ///
    /// A pass takes the first, passing over any that failed and is waiting to be tried again.
    pub fn step(&mut self, step: Step<O>) {
        self.steps.push(step);
    }

    /// Tells a [preview](crate::Engine::preview) the steps that will follow if all goes well. Nothing else runs the
    /// iterator.
    pub fn preview_steps(&mut self, steps: impl IntoIterator<Item = String>) {
        if let Some(known) = &mut self.report.preview_steps {
            known.extend(steps);
        }
    }

    /// Tells a preview what the change would cost, though it goes ahead.
    pub fn preview_warning(&mut self, message: impl Into<String>) {
        self.report.preview_warnings.push(message.into());
    }

    /// Changes the spec of someone else's object, by a merge patch. `live` is the object as it was observed, and if
    /// it has changed since, nothing is written. See [`Definition::amends`](crate::Definition::amends).
    ///
    /// `description` becomes an Event. Amendments are made in order, after status is written.
    pub fn amend(&mut self, kind: Kind, live: &Value, spec: Value, description: impl Into<String>) {
        let [name, version] = ["name", "resourceVersion"].map(|field| text(&live["metadata"][field]).to_owned());
        let (reference, patch) = (Reference::new(kind, name), json!({"spec": spec}));
        self.effects.amendments.push(Amendment { reference, version, patch, description: description.into() });
    }

    /// Deletes a pod, so that its workload makes a new one. A pass does this only if it takes no step.
    pub fn replace_pod(&mut self, pod: &Pod) {
        self.rebuild_pod(pod, []);
    }

    /// As [`replace_pod`](Self::replace_pod), and first deletes these of its claims, as they were observed. **Their data
    /// is then gone.** It needs the [permission](crate::Definition::permission) to delete claims.
    pub fn rebuild_pod<'a>(&mut self, pod: &Pod, claims: impl IntoIterator<Item = &'a Value>) {
        let claims = claims.into_iter().cloned().map(Live::new).collect();
        self.effects.replacement.get_or_insert_with(|| Replacement { pod: pod.clone(), claims });
    }

    /// Deletes a claim, as it was observed. **Its data is then gone.** It needs the same permission.
    pub fn discard_claim(&mut self, claim: &Value) {
        self.effects.discarded.push(Live::new(claim.clone()));
    }

    /// Gives one pod the label `key=true`, or takes it away. In the template, it would be on them all.
    pub fn label_pod(&mut self, pod: &Pod, key: &'static str, is_set: bool) {
        if pod.labels.contains_key(key) != is_set {
            self.effects.pod_labels.push(PodLabel { pod: pod.name.clone(), key, is_set });
        }
    }

    /// Sets one of a pod's readiness gates. Like status, this reports a fact, so it holds even if the plan fails.
    pub fn gate_pod(&mut self, pod: &Pod, condition: &'static str, open: bool) {
        if pod.true_conditions.contains(condition) != open {
            self.effects.gates.push(Gate { pod: pod.clone(), condition, open });
        }
    }

    /// Says why the resource is not ready, while the rest of the plan goes ahead. Status shows the first stall, or else
    /// the first wait.
    pub fn block(&mut self, blocked: impl Into<Blocked>) {
        self.report.blockers.add(blocked.into());
    }

    /// Short for [`block`](Self::block) with [`Blocked::wait`].
    pub fn wait(&mut self, reason: &'static str, message: impl Into<String>) {
        self.block(Blocked::wait(reason, message));
    }

    /// Leaves everything as it is live, whatever else the plan says. `message` tells how to resume.
    pub fn pause(&mut self, message: impl Into<String>) {
        self.effects.pause = Some(message.into());
    }

    /// Removes all children, in order, while the resource stays. The verdict's reason is `TearingDown`, then `Deleted`.
    pub fn tear_down(&mut self) {
        self.effects.tears_down = true;
    }

    /// Sets one of the conditions that the [`Definition`](crate::Definition) names.
    pub fn condition(&mut self, name: &'static str, holds: bool, reason: &'static str, message: impl Into<String>) {
        self.report.conditions.push(Condition { name, holds: Some(holds), note: Note::new(reason, message) });
    }

    /// Leaves out one of the conditions that the definition names, since it does not apply to this resource.
    pub fn omit_condition(&mut self, name: &'static str) {
        self.report.omitted.push(name);
    }

    /// Records an Event if this pass changes status. So raise one where a field of status changes, and it is raised once.
    pub fn event(&mut self, event: Event) {
        let Note { message, .. } = Note::new(event.reason, event.message);
        self.report.events.push(Event { message, ..event });
    }

    /// Sets a series of one of the gauges that the definition names. The resource's namespace and name are labels too.
    pub fn gauge(&mut self, name: &'static str, labels: &[(&'static str, &str)], value: i64) {
        let labels = labels.iter().map(|(label, value)| (*label, (*value).to_owned())).collect();
        self.report.gauges.push(Gauge { name, labels, value });
    }

    /// Reports a field that the spec's type reads but the plan does not act on, by its path.
    pub fn unsupported(&mut self, path: impl Into<String>) {
        self.report.unsupported.push(path.into());
    }

    /// Looks again within `delay`. Only the application needs this: a change in Kubernetes wakes the resource.
    pub fn recheck(&mut self, delay: Duration) {
        self.report.recheck(delay);
    }

    /// Looks again in a moment, and less eagerly the longer nothing changes.
    pub fn recheck_soon(&mut self) {
        self.report.recheck_soon = true;
    }
}

impl StatusReport {
    pub fn recheck(&mut self, delay: Duration) {
        self.recheck = Some(self.recheck.map_or(delay, |sooner| sooner.min(delay)));
    }
}

impl Effects {
    /// Whether any of it is done only once status has said why.
    pub fn acts_after_status(&self) -> bool {
        self.replacement.is_some() || !self.discarded.is_empty() || !self.amendments.is_empty()
    }

    pub fn hold(&mut self, reference: Reference) -> &mut Child {
        match self.children.iter().position(|child| child.reference == reference) {
            Some(index) => &mut self.children[index],
            None => self.add(reference, Content::Held),
        }
    }

    /// What is left of a plan that is refused or paused.
    pub fn halted(self, is_live: impl Fn(&Reference) -> bool) -> Self {
        let Self { children, gates, pause, .. } = self;
        let mut left = Self { gates, pause, holds_rest: true, ..Self::default() };
        let is_paused = left.pause.is_some();
        let goes_on =
            |child: &Child| child.despite_stall && !is_paused && child.after.is_empty() && is_live(&child.reference);
        for child in children.into_iter().filter(goes_on) {
            left.children.push(Child { id: ChildId(left.children.len()), ..child });
        }
        left
    }

    /// Takes a child out, and out of the dependencies of the others.
    pub fn remove(&mut self, index: usize) {
        self.children.remove(index);
        for child in &mut self.children {
            child.after.retain(|dependency| dependency.0 != index);
            child.after.iter_mut().chain([&mut child.id]).for_each(|id| id.0 -= usize::from(id.0 > index));
        }
    }

    pub fn add(&mut self, reference: Reference, content: Content) -> &mut Child {
        let id = ChildId(self.children.len());
        self.children.push(Child::new(id, reference, content));
        &mut self.children[id.0]
    }
}
