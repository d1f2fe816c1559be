//! `rehearse`: one plan, for an operator's unit tests.

use std::collections::BTreeMap;

use futures::FutureExt;
use serde_json::Value;

use super::copy::{ClusterCopy, Key};
use super::executor::CopyExecutor;
use crate::api::{Blockers, Child, Mode, Note, Operator, Plan, Report, Verdict};
use crate::object::{Kind, Live, Reference};
use crate::reconcile::{
    Action, Division, Now, ResourceState, Snapshot, TAKING_STEP, decide, decode, own_conditions, own_status,
    plan_with_inputs,
};

/// One plan, laid out to be looked at.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rehearsal {
    /// The wanted children as they would be applied, with placeholders for generated values.
    pub children: Vec<Value>,
    /// The children, as `Kind/name`, that are held or that [`only_when`](crate::Child::only_when) keeps back.
    pub held: Vec<String>,
    /// The first step's text.
    pub step: Option<String>,
    /// The patches to other people's objects, by `Kind/name`.
    pub amendments: BTreeMap<String, Value>,
    /// The pod to replace.
    pub replacement: Option<String>,
    /// The claims to delete, with that pod or alone.
    pub discarded: Vec<String>,
    /// The Events that would be raised, as `Reason: message`.
    pub events: Vec<String>,
    /// The readiness gates to change, by pod.
    pub gates: BTreeMap<String, bool>,
    /// Whether each label is to be set or taken away, by pod and key.
    pub pod_labels: BTreeMap<(String, &'static str), bool>,
    /// What a preview would warn of.
    pub warnings: Vec<String>,
    /// The verdict, if every child is ready and any trouble has lasted.
    pub verdict: Verdict,
    /// The status and reason of the `Ready` condition.
    pub ready: (Option<bool>, &'static str),
    /// The operator's own conditions. `None` is Unknown.
    pub conditions: BTreeMap<&'static str, Option<bool>>,
    /// Whether the children that are neither wanted nor held would be pruned.
    pub prunes: bool,
    /// The operator's status fields.
    pub status: Value,
    /// The paths of the fields that have no effect.
    pub unsupported: Vec<String>,
}

/// Plans once for `resource`, in a namespace that holds `objects`: its children, its pods and its inputs.
///
/// An object of one of the operator's kinds of children counts as a child, whatever marks it has. One that names no
/// namespace is wherever the plan looks for it.
pub fn rehearse<O: Operator>(operator: &O, resource: &Value, objects: &[Value], report: &Report<O>) -> Rehearsal {
    let definition = operator.definition();
    let (key, mut state) = (Key::of(definition.kind, resource, "default"), ResourceState::default());
    let id = key.id();
    let mut snapshot =
        Snapshot::new(&definition, &id, Division::NONE, Live::new(resource.clone()), &mut state, Mode::Live);
    let mut copy = ClusterCopy::new(None, [&definition].into_iter());
    for object in objects {
        let is_its =
            |kind: &Kind| kind.describes(object) || (object["kind"] == kind.name && object["apiVersion"].is_null());
        let Some(kind) = definition.kinds().chain([Kind::POD]).find(is_its) else { continue };
        let place = Key::of(kind, object, &key.namespace);
        let live = copy.load(&place, object);
        for namespace in definition
            .neighbours
            .iter()
            .filter(|declared| declared.kind == kind)
            .filter_map(|declared| declared.namespace.as_deref())
        {
            copy.load(&Key::of(kind, object, namespace), object);
        }
        if definition.children.contains(&kind) {
            snapshot.observed.children.insert(Reference::new(kind, place.name), live);
        } else if kind == Kind::POD {
            snapshot.observed.pods.push(live);
        }
    }
    let decoded = decode(&definition, &snapshot.resource);
    let mut executor = CopyExecutor::new(&mut copy, &definition, &key);
    let planned = plan_with_inputs(operator, &decoded, report, &mut snapshot, &mut executor).now_or_never();
    let Plan { mut status, steps, effects, report } =
        planned.and_then(Result::ok).expect("a copy alone neither waits nor fails");

    // The children as they would be made where none exists yet.
    let empty = Snapshot::new(&definition, &id, Division::NONE, snapshot.resource, &mut state, Mode::Render);
    let mut made = BTreeMap::new();
    for action in decide(&effects, &empty, Now::read()).actions {
        if let Action::Create(write) = action {
            made.insert(write.child, write.body);
        }
    }

    let step = steps.first().map(ToString::to_string);
    let Blockers { stall, delayed_stall, wait, rest } = report.blockers.clone();
    let wait = wait.or(step.clone().map(|step| Note::new(TAKING_STEP, step)));
    let verdict = Verdict::new(stall.or(delayed_stall.map(|(_, note)| note)), wait, rest);
    let is_held = |child: &&Child| child.body().is_none() || child.waits_for.is_some();
    let discarded = effects.replacement.iter().flat_map(|replacement| &replacement.claims).chain(&effects.discarded);
    Rehearsal {
        held: effects.children.iter().filter(is_held).map(|child| child.reference.to_string()).collect(),
        children: effects.children.iter().filter_map(|child| made.remove(&child.reference)).collect(),
        step,
        amendments: effects.amendments.into_iter().map(|change| (change.reference.to_string(), change.patch)).collect(),
        discarded: discarded.map(|claim| claim.name().to_owned()).collect(),
        replacement: effects.replacement.map(|replacement| replacement.pod.name),
        events: report.events.iter().map(|event| format!("{}: {}", event.reason, event.message)).collect(),
        gates: effects.gates.into_iter().map(|gate| (gate.pod.name, gate.open)).collect(),
        pod_labels: effects.pod_labels.into_iter().map(|label| ((label.pod, label.key), label.is_set)).collect(),
        warnings: report.preview_warnings.clone(),
        ready: operator.ready_condition(&verdict),
        conditions: own_conditions(&definition, &report).map(|condition| (condition.name, condition.holds)).collect(),
        prunes: !effects.holds_rest,
        status: own_status(operator, &mut status, &verdict),
        verdict,
        unsupported: report.unsupported,
    }
}
