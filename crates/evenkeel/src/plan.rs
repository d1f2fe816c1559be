//! A plan is data: what should exist, what to do next, and what to say about it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::{Value, json};

use crate::child::{Child, ChildId, Generate, Issue};
use crate::kind::Reference;
use crate::live::text;

use crate::status::{Condition, Note, Rest};
use crate::{Driver, KeyRing, Kind, Lifetime, Operator, Pod, Stall};

pub(crate) type Step<O> = <<O as Operator>::Driver as Driver<<O as Operator>::Spec>>::Step;
pub(crate) type Report<O> = <<O as Operator>::Driver as Driver<<O as Operator>::Spec>>::Report;

/// An operator's own driver, or one that stands in for it.
pub(crate) trait DriverOf<O: Operator>: Driver<O::Spec, Report = Report<O>, Step = Step<O>> {}
impl<O: Operator, D: Driver<O::Spec, Report = Report<O>, Step = Step<O>>> DriverOf<O> for D {}

/// What an operator wants for one resource.
///
/// A child is *wanted*, *held* or absent, and an absent one is pruned. So when an input is missing, either
/// [`hold`](Self::hold) the children that need it or return a [`Stall`].
pub struct Plan<O: Operator> {
    /// The operator's status fields. They start as they were last written, and are no basis for a decision.
    pub status: O::Status,
    pub(crate) steps: Vec<Step<O>>,
    pub(crate) effects: Effects,
    pub(crate) remarks: Remarks,
}

#[derive(Default)]
pub(crate) struct Effects {
    pub children: Vec<Child>,
    pub gates: Vec<Gate>,
    pub amendments: Vec<Amendment>,
    pub replacement: Option<Pod>,
    /// The children that the plan does not have are held, not absent.
    pub holds_rest: bool,
}

#[derive(Default)]
pub(crate) struct Remarks {
    pub wait: Option<Note>,
    pub stall: Option<Stall>,
    /// A stall that counts only once it has been reported for this long.
    pub worry: Option<(Duration, Stall)>,
    pub rest: Option<Rest>,
    pub conditions: Vec<Condition>,
    pub omitted: Vec<&'static str>,
    /// Each with its member, or nothing for the whole resource.
    pub gauges: Vec<(&'static str, String, i64)>,
    pub unsupported: Vec<String>,
    pub recheck: Option<Duration>,
    pub recheck_soon: bool,
    /// `None` unless this is a preview.
    pub foreseen: Option<Vec<String>>,
}

pub(crate) struct Amendment {
    pub reference: Reference,
    pub version: String,
    pub patch: Value,
    pub description: String,
}

pub(crate) struct Gate {
    pub pod: Pod,
    pub condition: &'static str,
    pub open: bool,
}

impl<O: Operator> Plan<O> {
    pub(crate) fn new(status: O::Status) -> Self {
        Self { status, steps: Vec::new(), effects: Effects::default(), remarks: Remarks::default() }
    }

    /// Whether it has no step, no wait and no trouble.
    pub(crate) fn is_idle(&self) -> bool {
        let Remarks { wait, stall, worry, .. } = &self.remarks;
        self.steps.is_empty()
            && self.effects.amendments.is_empty()
            && wait.is_none()
            && stall.is_none()
            && worry.is_none()
    }

    /// Wants a child. `body` is its manifest; the engine fills in what identifies it.
    ///
    /// One in [another namespace](crate::Definition::other_namespaces) is named `NAMESPACE/NAME`, and outlives the
    /// resource.
    pub fn want(&mut self, kind: Kind, name: &str, body: Value) -> &mut Child {
        self.effects.add(Reference::new(kind, name), Some(body))
    }

    /// Leaves a child as it is live, and does not make it if it is not. One that the plan has already is unaffected.
    pub fn hold(&mut self, kind: Kind, name: &str) -> &mut Child {
        self.effects.hold(Reference::new(kind, name))
    }

    /// Holds every child that the plan does not have, so nothing is pruned. It is for a plan that stops halfway.
    pub fn hold_rest(&mut self) {
        self.effects.holds_rest = true;
    }

    /// Wants a Secret with a random value under `key`. The value is made once, and never written over.
    ///
    /// If it goes missing, it is restored from memory. Failing that the resource stalls, until the value is put back
    /// or a person asks for a new one. The same holds for authorities and key rings.
    pub fn generate(&mut self, name: &str, key: &str, how: Generate) -> &mut Child {
        self.effects.generate(name, key, how)
    }

    /// Wants a Secret with a certificate authority: `tls.crt` and `tls.key` sign, and `ca.crt` is the bundle to trust.
    ///
    /// It is rotated by trusting both first. A successor joins the bundle, and signs only later, once it is also in
    /// `published`, the copy of the bundle that clients read.
    pub fn authority(&mut self, name: &str, lifetime: Lifetime, published: &str) -> &mut Child {
        self.effects.issue(name, Issue::Authority { lifetime, published: published.to_owned() })
    }

    /// Wants a TLS Secret for these DNS names, from an [`authority`](Self::authority) that is earlier in the plan.
    /// It is renewed, with a new key, when it is due and when the names or the signer change.
    pub fn certificate(
        &mut self,
        name: &str,
        authority: &str,
        names: BTreeSet<String>,
        lifetime: Lifetime,
    ) -> &mut Child {
        self.effects.issue(name, Issue::Certificate { authority: authority.to_owned(), names, lifetime })
    }

    /// Wants a Secret with keys that rotate.
    pub fn key_ring(&mut self, name: &str, ring: KeyRing) -> &mut Child {
        let child: &mut Child = self.want(Kind::SECRET, name, json!({}));
        child.issue = Some(Issue::Keys(ring));
        child
    }

    /// Offers a step that is safe to take now, whether or not the others that are offered have been.
    ///
    /// A pass takes the first, passing over any that failed and is waiting to be tried again.
    pub fn step(&mut self, step: Step<O>) {
        self.steps.push(step);
    }

    /// Tells a [preview](crate::Engine::preview) the steps that will follow if all goes well. Nothing else runs the
    /// iterator.
    pub fn foresee(&mut self, steps: impl IntoIterator<Item = String>) {
        if let Some(foreseen) = &mut self.remarks.foreseen {
            foreseen.extend(steps);
        }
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
        self.effects.replacement.get_or_insert_with(|| pod.clone());
    }

    /// Sets one of a pod's readiness gates. Like status, this reports a fact, so it holds even if the plan fails.
    pub fn gate_pod(&mut self, pod: &Pod, condition: &'static str, open: bool) {
        if pod.true_conditions.contains(condition) != open {
            self.effects.gates.push(Gate { pod: pod.clone(), condition, open });
        }
    }

    /// Says that the resource is not ready yet, and why. Only the first counts.
    pub fn wait(&mut self, reason: &'static str, message: impl Into<String>) {
        self.remarks.wait.get_or_insert_with(|| Note::new(reason, message));
    }

    /// Says that the resource needs a person, while the rest of the plan goes ahead.
    pub fn stall(&mut self, stall: Stall) {
        self.remarks.stall.get_or_insert(stall);
    }

    /// As [`stall`](Self::stall), for trouble that often clears by itself: it counts once it has lasted this long.
    pub fn stall_after(&mut self, patience: Duration, stall: Stall) {
        self.remarks.worry.get_or_insert((patience, stall));
    }

    /// Leaves everything as it is live, whatever else the plan says. `message` tells how to resume.
    pub fn pause(&mut self, message: impl Into<String>) {
        self.remarks.rest = Some(Rest::Paused(message.into()));
    }

    /// Says that the resource is not ready because that was asked for. The plan is carried out as usual.
    pub fn rest(&mut self, reason: &'static str, message: impl Into<String>) {
        self.remarks.rest = Some(Rest::Asleep(Note::new(reason, message)));
    }

    /// Removes all children, in order, while the resource stays. The verdict's reason is `TearingDown`, then `Deleted`.
    pub fn tear_down(&mut self) {
        self.remarks.rest = Some(Rest::TornDown);
    }

    /// Sets one of the conditions that the [`Definition`](crate::Definition) names.
    pub fn condition(&mut self, name: &'static str, holds: bool, reason: &'static str, message: impl Into<String>) {
        self.remarks.conditions.push(Condition { name, holds: Some(holds), note: Note::new(reason, message) });
    }

    /// Leaves out one of the conditions that the definition names, since it does not apply to this resource.
    pub fn omit_condition(&mut self, name: &'static str) {
        self.remarks.omitted.push(name);
    }

    /// Sets this resource's series of one of the gauges that the definition names.
    pub fn gauge(&mut self, name: &'static str, value: i64) {
        self.member_gauge(name, "", value);
    }

    /// As [`gauge`](Self::gauge), with the label `member`.
    pub fn member_gauge(&mut self, name: &'static str, member: &str, value: i64) {
        self.remarks.gauges.push((name, member.to_owned(), value));
    }

    /// Reports a field that the spec's type reads but the plan does not act on, by its path.
    pub fn unsupported(&mut self, path: impl Into<String>) {
        self.remarks.unsupported.push(path.into());
    }

    /// Looks again within `delay`. Only the application needs this: a change in Kubernetes wakes the resource.
    pub fn recheck(&mut self, delay: Duration) {
        self.remarks.recheck = Some(self.remarks.recheck.map_or(delay, |sooner| sooner.min(delay)));
    }

    /// Looks again in a moment, and less eagerly the longer nothing changes.
    pub fn recheck_soon(&mut self) {
        self.remarks.recheck_soon = true;
    }
}

impl Effects {
    pub fn generate(&mut self, name: &str, key: &str, how: Generate) -> &mut Child {
        self.add(Reference::new(Kind::SECRET, name), Some(json!({}))).generates(key, how)
    }

    fn hold(&mut self, reference: Reference) -> &mut Child {
        match self.children.iter().position(|child| child.reference == reference) {
            Some(index) => &mut self.children[index],
            None => self.add(reference, None),
        }
    }

    pub fn renew(&mut self, secret: &Reference, issue: Issue) -> &mut Child {
        let child: &mut Child = self.hold(secret.clone());
        (child.body, child.issue, child.renewal) = (Some(json!({"type": "kubernetes.io/tls"})), Some(issue), true);
        child
    }

    fn issue(&mut self, name: &str, issue: Issue) -> &mut Child {
        let child: &mut Child =
            self.add(Reference::new(Kind::SECRET, name), Some(json!({"type": "kubernetes.io/tls"})));
        child.issue = Some(issue);
        child
    }

    /// Takes a child out, and out of the dependencies of the others.
    pub fn remove(&mut self, index: usize) {
        self.children.remove(index);
        for child in &mut self.children {
            child.after.retain(|dependency| dependency.0 != index);
            child.after.iter_mut().chain([&mut child.id]).for_each(|id| id.0 -= usize::from(id.0 > index));
        }
    }

    pub fn add(&mut self, reference: Reference, body: Option<Value>) -> &mut Child {
        let id = ChildId(self.children.len());
        self.children.push(Child {
            id,
            template: if reference.kind.is_workload() || reference.kind == Kind::JOB { "/spec/template" } else { "" },
            goes_first: false,
            outlives: reference.name.contains('/'),
            reference,
            body,
            generated: BTreeMap::new(),
            issue: None,
            if_lost: None,
            existed: false,
            recreatable: false,
            holds_data: false,
            makes_secret: None,
            renewal: false,
            after: Vec::new(),
            blocked: None,
            ready: None,
            restarts_on: BTreeMap::new(),
        });
        &mut self.children[id.0]
    }
}
