//! Calls an operator, and keeps its failures to the one resource.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::decide::intent::{DIGEST_KEY, digest_key_name};
use crate::decide::{budget, orphan};
use crate::kind::{Reference, is_object_name};
use crate::live::{Live, text};
use crate::observed::Sight;
use crate::plan::{Effects, Remarks, Report};
use crate::status::{Condition, Rest, UNSUPPORTED_FIELDS, listed};
use crate::{Definition, Generate, Kind, Observed, Operator, Plan, Resource, Stall, Verdict, names};

/// Of one resource. Real ones have a few dozen.
pub(crate) const MOST_CHILDREN: usize = 2000;

/// A resource in the operator's types, and the paths of the fields that those types have no place for.
pub(crate) struct Decoded<Spec> {
    pub resource: Resource<Spec>,
    pub unsupported: Vec<String>,
}

pub(crate) fn decode<Spec: DeserializeOwned>(definition: &Definition, live: &Live) -> Result<Decoded<Spec>, Stall> {
    let spec: &Value = &live.json()["spec"];
    if spec.is_null() {
        return Err(Stall::invalid(
            "spec",
            "is missing, or is nested more than 120 levels deep; write one that is not",
        ));
    }
    let is_usual = |field: &&String| ["apiVersion", "kind", "metadata", "spec", "status"].contains(&field.as_str());
    let fields = live.json().as_object().into_iter().flat_map(serde_json::Map::keys);
    let mut unsupported: Vec<String> = fields.filter(|field| !is_usual(field)).cloned().collect();
    let mut note = |path: serde_ignored::Path<'_>| {
        let (path, value) = locate(&path, spec);
        let says_nothing: bool = value.is_null()
            || value.as_array().is_some_and(Vec::is_empty)
            || value.as_object().is_some_and(serde_json::Map::is_empty);
        if !says_nothing {
            unsupported.push(path);
        }
    };
    let spec: Spec =
        serde_path_to_error::deserialize(serde_ignored::Deserializer::new(spec, &mut note)).map_err(|error| {
            let path: String = format!("spec.{}", error.path());
            Stall::invalid(path.trim_end_matches('.'), remedy(&error.inner().to_string()))
        })?;
    let metadata: &Value = live.metadata();
    let time = |field: &str| text(&metadata[field]).parse::<Timestamp>().ok().map(Into::into);
    let resource = Resource {
        name: live.name().to_owned(),
        namespace: metadata["namespace"].as_str().unwrap_or("default").to_owned(),
        uid: live.uid().to_owned(),
        status: if definition.finalizes { live.json()["status"].clone() } else { Value::Null },
        created: time("creationTimestamp"),
        deleted: time("deletionTimestamp"),
        labels: Deserialize::deserialize(&metadata["labels"]).unwrap_or_default(),
        annotations: Deserialize::deserialize(&metadata["annotations"]).unwrap_or_default(),
        spec,
    };
    // The other fields of someone else's kind are for its own controller.
    unsupported.retain(|_| !definition.guest);
    Ok(Decoded { resource, unsupported })
}

fn locate<'a>(path: &serde_ignored::Path<'_>, spec: &'a Value) -> (String, &'a Value) {
    use serde_ignored::Path;
    match path {
        Path::Root => ("spec".to_owned(), spec),
        Path::Seq { parent, index } => {
            let (path, list) = locate(parent, spec);
            (format!("{path}[{index}]"), &list[*index])
        }
        Path::Map { parent, key } => {
            let (path, object) = locate(parent, spec);
            (format!("{path}.{key}"), &object[key])
        }
        Path::Some { parent } | Path::NewtypeStruct { parent } | Path::NewtypeVariant { parent } => {
            locate(parent, spec)
        }
    }
}

/// Serde quotes the value that it refused, and a spec can hold secrets.
fn remedy(error: &str) -> String {
    match (error.rsplit_once(", expected "), error.strip_prefix("missing field ")) {
        (Some((_, expected)), _) if expected.starts_with("struct ") => "write an object".to_owned(),
        (Some((_, "i32" | "i64" | "u16" | "u32" | "u64")), _) => "write a whole number that is in range".to_owned(),
        (Some((_, expected)), _) => format!("write {expected}"),
        (None, Some(field)) => format!("add the field {field}"),
        (None, None) => "the value cannot be read; see `kubectl explain` for its form".to_owned(),
    }
}

impl<O: Operator> Plan<O> {
    /// For a resource that could not be planned at all.
    pub(crate) fn failed(definition: &Definition, live: &Live, stall: Stall) -> Self {
        Self::blank(definition, live).discarded(stall)
    }

    pub(crate) fn blank(definition: &Definition, live: &Live) -> Self {
        Self::new(O::Status::deserialize(&*definition.status_of(live)).unwrap_or_default())
    }

    fn discarded(mut self, stall: Stall) -> Self {
        self.remarks.stall = Some(stall);
        self.without_effects()
    }

    fn without_effects(mut self) -> Self {
        self.effects = Effects { gates: self.effects.gates, holds_rest: true, ..Effects::default() };
        self.steps.clear();
        self.remarks.foreseen = None;
        self
    }
}

/// A plan that is safe to carry out.
pub(crate) fn evaluate<O: Operator>(
    operator: &O,
    definition: &Definition,
    live: &Live,
    decoded: &Decoded<O::Spec>,
    observed: &Observed,
    report: &Report<O>,
) -> Plan<O> {
    let mut plan: Plan<O> = Plan::blank(definition, live);
    plan.remarks.foreseen = (observed.sight == Sight::Preview).then(Vec::new);
    plan.remarks.unsupported.clone_from(&decoded.unsupported);
    observed.asked.lock().clear();
    let planned = catch_unwind(AssertUnwindSafe(|| {
        if !live.is_terminating() {
            return operator.plan(&decoded.resource, observed, report, &mut plan);
        }
        operator.finalize(&decoded.resource, observed, report, &mut plan);
        plan.effects = Effects {
            amendments: std::mem::take(&mut plan.effects.amendments),
            holds_rest: true,
            ..Effects::default()
        };
        Ok(())
    }));
    let is_paused: bool = live.annotation(names::PAUSED).is_some_and(|value| value.eq_ignore_ascii_case("true"));
    if is_paused && !live.is_terminating() && plan.remarks.rest != Some(Rest::TornDown) {
        (plan.remarks.wait, plan.remarks.worry) = (None, None);
        plan.pause(format!("nothing is made or changed until the annotation {} is removed", names::PAUSED));
    }
    if plan.remarks.rest == Some(Rest::TornDown) {
        plan.effects.children.clear();
    }
    // The key outlives its use: a workload that is only held must find the same one when it is wanted again.
    let key: String = digest_key_name(definition.kind, live.name());
    let keeps_key: bool = !plan.effects.children.is_empty() && observed.child(Kind::SECRET, &key).is_some();
    if keeps_key || plan.effects.children.iter().any(|child| !child.restarts_on.is_empty()) {
        let cost: &str = "A new key loses nothing, and restarts the resource's pods once";
        plan.effects.generate(&key, DIGEST_KEY, Generate::Hex(32)).if_lost(cost).goes_first = true;
    }
    if !live.is_terminating() && plan.remarks.rest != Some(Rest::TornDown) && is_ordered(&plan.effects) {
        budget::give_way(&mut plan.effects, observed);
        orphan::anchor(&mut plan.effects, definition, live, observed);
    }
    let panicked = |_| Err(bug("the plan panicked, and the operator's log says where"));
    match planned.unwrap_or_else(panicked).and_then(|()| check(definition, &plan.effects, observed)) {
        Ok(()) if matches!(plan.remarks.rest, Some(Rest::Paused(_))) => plan.without_effects(),
        Ok(()) => plan,
        Err(stall) => plan.discarded(stall),
    }
}

/// Refuses a plan that could not be carried out whole.
fn check(definition: &Definition, effects: &Effects, observed: &Observed) -> Result<(), Stall> {
    if let Some(input) = observed.asked.lock().iter().find(|input| !input.is_declared(definition)) {
        return Err(bug(&format!("the plan reads a {} in a way that its definition does not declare", input.kind())));
    }
    if effects.children.len() > MOST_CHILDREN || observed.asked.lock().len() > MOST_CHILDREN {
        return Err(Stall::new(
            "InvalidChild",
            format!("the spec leads to, or reads, more than {MOST_CHILDREN} objects; split it"),
        ));
    }
    if !is_ordered(effects) {
        return Err(bug("one of the plan's children depends on a child that does not come before it"));
    }
    let mut seen = BTreeSet::new();
    for child in &effects.children {
        let reference = &child.reference;
        if !definition.children.contains(&reference.kind) {
            return Err(bug(&format!("the plan has {reference}, and its kind is not among the children")));
        }
        let manifest = |body: &Value| {
            let markable = |object: &Value| {
                is_object_or_unset(object, &[]) && is_object_or_unset(&object["metadata"], &["labels", "annotations"])
            };
            body.is_object()
                && markable(body)
                && (child.template.is_empty() || body.pointer(child.template).is_none_or(markable))
        };
        if child.body.as_ref().is_some_and(|body| !manifest(body)) {
            return Err(bug(&format!("the plan's {reference} is not a manifest")));
        }
        check_name(definition, reference)?;
        if !seen.insert(reference) {
            return Err(Stall::new(
                "InvalidChild",
                format!("the spec leads to {reference} twice; give one another name"),
            ));
        }
    }
    Ok(())
}

fn is_ordered(effects: &Effects) -> bool {
    effects.children.iter().all(|child| child.after.iter().all(|dependency| dependency.0 < child.id.0))
}

pub(crate) fn check_name(definition: &Definition, child: &Reference) -> Result<(), Stall> {
    let message: String = match child.name.split_once('/') {
        Some((namespace, _)) if !definition.reaches(namespace) => {
            format!("{child} is in a namespace that evenkeel may not write to")
        }
        _ if is_object_name(child.location("").1) => return Ok(()),
        _ => format!(
            "{:?} cannot name a {}; choose a name of at most 253 lower-case letters, digits, '-' and '.'",
            child.name, child.kind
        ),
    };
    Err(Stall::new("InvalidChild", message))
}

fn is_object_or_unset(value: &Value, fields: &[&str]) -> bool {
    (value.is_null() || value.is_object()) && fields.iter().all(|field| is_object_or_unset(&value[field], &[]))
}

pub(crate) fn bug(what: &str) -> Stall {
    Stall::new("OperatorBug", format!("{what}; please report this, with the resource's spec"))
}

/// The operator's status fields, once it has seen the verdict.
pub(crate) fn own_status<O: Operator>(operator: &O, mut status: O::Status, verdict: &Verdict) -> Value {
    // After a panic, the conditions still tell the truth.
    let _ = catch_unwind(AssertUnwindSafe(|| operator.summarize(&mut status, verdict)));
    serde_json::to_value(status).unwrap_or_default()
}

/// The operator's own conditions, which are Unknown where the plan did not get to them.
pub(crate) fn own_conditions<'a>(
    definition: &'a Definition,
    remarks: &'a Remarks,
) -> impl Iterator<Item = Condition> + 'a {
    definition.conditions.iter().filter(|name| !remarks.omitted.contains(name)).map(|name| {
        let set: Option<&Condition> = remarks.conditions.iter().rfind(|condition| condition.name == *name);
        set.cloned().unwrap_or_else(|| Condition::unknown(name))
    })
}

/// All conditions that follow from the plan.
pub(crate) fn conditions<O: Operator>(
    operator: &O,
    definition: &Definition,
    verdict: &Verdict,
    remarks: &Remarks,
) -> Vec<Condition> {
    let mut conditions: Vec<Condition> = verdict.conditions(operator.ready_condition(verdict));
    conditions.extend(own_conditions(definition, remarks));
    if !remarks.unsupported.is_empty() {
        let message: String = format!("these fields have no effect: {}", listed(&remarks.unsupported, 30));
        conditions.push(Condition::raised(UNSUPPORTED_FIELDS, message));
    }
    conditions
}

/// Whether a manifest is of the kind that `definition` serves.
pub(crate) fn is_served(definition: &Definition, manifest: &Value) -> bool {
    text(&manifest["kind"]) == definition.kind.name && text(&manifest["apiVersion"]) == definition.kind.api_version
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[derive(Deserialize)]
    struct Spec {
        #[expect(dead_code)]
        parts: Vec<Option<Part>>,
    }

    #[derive(Deserialize)]
    struct Part {
        #[expect(dead_code)]
        size: u32,
    }

    fn decoded(spec: Value) -> Result<Vec<String>, String> {
        decode::<Spec>(&Definition::new(Kind::SERVICE), &Live::new(json!({"spec": spec})))
            .map(|d| d.unsupported)
            .map_err(|stall| stall.0.message)
    }

    #[test]
    fn unknown_fields_are_named_unless_they_are_empty() {
        let spec = json!({"parts": [{"size": 1}, {"size": 2, "colour": "red"}], "none": [], "off": false});
        assert_eq!(decoded(spec).unwrap(), ["spec.off", "spec.parts[1].colour"]);
    }

    #[test]
    fn an_error_names_the_field_and_never_quotes_its_value() {
        let error = |spec| decoded(spec).unwrap_err();
        assert_eq!(
            error(json!({"parts": [{"size": "hunter2"}]})),
            "spec.parts[0].size: write a whole number that is in range"
        );
        assert_eq!(error(json!({"parts": "hunter2, expected x"})), "spec.parts: write a sequence");
        assert_eq!(error(json!({})), "spec: add the field `parts`");
    }
}
