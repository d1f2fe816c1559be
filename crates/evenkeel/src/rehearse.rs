//! Plans with no cluster: for an operator's unit tests, and for `render`.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::child::{Child, Issue};
use crate::decide::intent::{Intent, Stamp, normalize, waves};
use crate::evaluate::{decode, evaluate, own_conditions, own_status};
use crate::kind::{Reference, ResourceId};
use crate::live::{Live, text};
use crate::observed::{Input, Sight};
use crate::plan::{Plan, Report};
use crate::status::{Note, TAKING_STEP};
use crate::{Definition, Kind, Observed, Operator, Stall, Verdict, redact};

const MOST_ROUNDS: usize = 12;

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
    /// The readiness gates to change, by pod.
    pub gates: BTreeMap<String, bool>,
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

/// The children that a resource leads to, once all that they wait for is ready.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rendering {
    /// With named placeholders for generated values, for private keys, and for inputs that were not given.
    pub children: Vec<Value>,
    /// The paths of the fields that have no effect.
    pub unsupported: Vec<String>,
    /// Why the resource would be stalled.
    pub stall: Option<String>,
}

/// Plans once for `resource`, in a namespace that holds `objects`: its children, its pods and its inputs.
pub fn rehearse<O: Operator>(operator: &O, resource: &Value, objects: &[Value], report: &Report<O>) -> Rehearsal {
    let definition: Definition = operator.definition();
    let pods: Vec<Live> = stored(&[Kind::POD], objects).into_values().collect();
    let observed = Observed { children: stored(&definition.children, objects), pods, ..Observed::default() };
    stage(operator, &definition, resource, observed, objects, report)
}

/// Each round sees the children of the last as live, until that changes nothing.
pub(crate) fn render<O: Operator>(operator: &O, resource: &Value, inputs: &[Value]) -> Option<Rendering> {
    let definition: Definition = operator.definition();
    let mut children: Vec<Value> = Vec::new();
    for round in 1.. {
        let observed =
            Observed { children: stored(&definition.children, &children), sight: Sight::Render, ..Observed::default() };
        let rehearsal: Rehearsal = stage(operator, &definition, resource, observed, inputs, &Report::<O>::default());
        let stall: Option<String> = rehearsal.verdict.is_stalled().then(|| rehearsal.verdict.message().to_owned());
        if rehearsal.children == children || stall.is_some() || round == MOST_ROUNDS {
            let Rehearsal { mut children, unsupported, verdict, .. } = rehearsal;
            children.iter_mut().for_each(redact::manifest);
            return (!(definition.guest && verdict.is_torn_down())).then_some(Rendering {
                children,
                unsupported,
                stall,
            });
        }
        children = rehearsal.children;
    }
    unreachable!("the last round returns")
}

fn stored(kinds: &[Kind], objects: &[Value]) -> BTreeMap<Reference, Live> {
    let store = |object: &Value| {
        let kind: Kind = *kinds.iter().find(|kind| object["kind"] == kind.name)?;
        Some((Reference::new(kind, text(&object["metadata"]["name"])), as_live(kind, object)))
    };
    objects.iter().filter_map(store).collect()
}

fn as_live(kind: Kind, object: &Value) -> Live {
    let mut json: Value = object.clone();
    normalize(kind, &mut json);
    json["status"] = object["status"].clone();
    Live::new(json)
}

fn answer(definition: &Definition, input: &Input, parent: &Live, objects: &[Value]) -> Vec<Live> {
    let is_in =
        |object: &Value, namespace: &str| object["metadata"]["namespace"].as_str().is_none_or(|own| own == namespace);
    let is_near = |object: &Value| input.kind().cluster_scoped || is_in(object, text(&parent.metadata()["namespace"]));
    let answers = |object: &&Value| match input {
        Input::Existence(reference) | Input::Content(reference) => {
            is_near(object) && object["metadata"]["name"] == *reference.name
        }
        Input::Landmark { namespace, name, .. } => is_in(object, namespace) && object["metadata"]["name"] == **name,
        Input::Neighbours(_) => is_near(object),
        Input::Claimants(kind, claim) => definition.lays_claim(*kind, object, claim),
    };
    let of_kind = objects.iter().filter(|object| object["kind"] == input.kind().name);
    of_kind.filter(answers).map(|object| as_live(input.kind(), object)).collect()
}

fn stage<O: Operator>(
    operator: &O,
    definition: &Definition,
    resource: &Value,
    mut observed: Observed,
    objects: &[Value],
    report: &Report<O>,
) -> Rehearsal {
    let parent = Live::new(resource.clone());

    let plan: Plan<O> = match decode::<O::Spec>(definition, &parent) {
        Err(stall) => Plan::failed(definition, &parent, stall),
        Ok(decoded) => loop {
            let plan: Plan<O> = evaluate(operator, definition, &parent, &decoded, &observed, report);
            let unanswered = observed.unanswered();
            if unanswered.is_empty() {
                break plan;
            }
            observed.inputs.extend(
                unanswered.into_iter().map(|input| (input.clone(), answer(definition, &input, &parent, objects))),
            );
        },
    };

    let Plan { status, steps, effects, remarks } = plan;
    let conditions = own_conditions(definition, &remarks).map(|condition| (condition.name, condition.holds)).collect();
    let step: Option<String> = steps.first().map(ToString::to_string);
    let worry: Option<Stall> = remarks.worry.map(|(_, stall)| stall).filter(|_| !observed.is_render());
    let verdict = Verdict::new(
        remarks.stall.or(worry),
        remarks.wait.or(step.clone().map(|step| Note::new(TAKING_STEP, step))),
        remarks.rest,
    );
    let namespace: &str = parent.metadata()["namespace"].as_str().unwrap_or("default");
    let owner = ResourceId::new(definition.kind, &format!("{namespace}/{}", parent.name()));
    let stamp = Stamp { definition, owner: &owner, parent: &parent, shard_labels: &[] };
    let is_held = |child: &&Child| child.body.is_none() || child.blocked.is_some();
    Rehearsal {
        held: effects.children.iter().filter(is_held).map(|child| child.reference.to_string()).collect(),
        children: effects
            .children
            .iter()
            .zip(waves(&effects.children))
            .filter_map(|(c, wave)| applied(c, &stamp, wave))
            .collect(),
        step,
        amendments: effects.amendments.into_iter().map(|change| (change.reference.to_string(), change.patch)).collect(),
        replacement: effects.replacement.map(|pod| pod.name),
        gates: effects.gates.into_iter().map(|gate| (gate.pod.name, gate.open)).collect(),
        ready: operator.ready_condition(&verdict),
        conditions,
        prunes: !effects.holds_rest,
        status: own_status(operator, status, &verdict),
        verdict,
        unsupported: remarks.unsupported,
    }
}

fn applied(child: &Child, stamp: &Stamp<'_>, wave: Option<u32>) -> Option<Value> {
    let mut body: Value = child.body.clone()?;
    for key in child.generated.keys() {
        body["data"][key] = BASE64_STANDARD.encode("<generated>").into();
    }
    if let Some(Issue::Keys(ring)) = &child.issue {
        ring.names().for_each(|key| body["data"][key] = BASE64_STANDARD.encode("<generated>").into());
    } else if child.issue.is_some() {
        for (key, text) in [("tls.crt", "<certificate>"), ("tls.key", redact::PLACEHOLDER), ("ca.crt", "<CA bundle>")] {
            body["data"][key] = BASE64_STANDARD.encode(text).into();
        }
    }
    let digests: BTreeMap<&String, &str> = child.restarts_on.keys().map(|name| (name, "<keyed digest>")).collect();
    let inputs: Option<String> = (!digests.is_empty()).then(|| json!(digests).to_string());
    Some(Intent::new(child, body, stamp, wave, inputs).body)
}
