//! Calls an operator, and keeps its failures to the one resource.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde_json::Value;

use super::decode::{Decoded, decode_status};
use super::executor::{Executor, Failure};
use super::intent::{DIGEST_KEY, digest_key_name};
use super::ownership::check_name;
use super::snapshot::{MAX_CHILDREN, Snapshot};
use super::{budget, external, orphan, secrets};
use crate::api::{Blocked, Definition, Effects, GeneratedSecret, Mode, Observed, Operator, Plan, Report, Stall};
use crate::object::{Kind, names};
use crate::pki::Generate;

/// A plan with nothing but the status that was last written.
pub fn blank<O: Operator>(snapshot: &Snapshot<'_>) -> Plan<O> {
    Plan::new(decode_status(&external::status_of(snapshot.definition, &snapshot.resource)))
}

/// Plans again and again, until a plan has read only inputs that were fetched.
pub async fn plan_with_inputs<O: Operator>(
    operator: &O,
    decoded: &Result<Decoded<O::Spec>, Stall>,
    report: &Report<O>,
    snapshot: &mut Snapshot<'_>,
    executor: &mut dyn Executor,
) -> Result<Plan<O>, Failure> {
    loop {
        let plan = evaluate(operator, decoded, report, snapshot);
        if !snapshot.fetch_inputs(executor).await? {
            return Ok(plan);
        }
    }
}

/// A plan that is safe to carry out, with the children that the engine adds.
fn evaluate<O: Operator>(
    operator: &O,
    decoded: &Result<Decoded<O::Spec>, Stall>,
    report: &Report<O>,
    snapshot: &Snapshot<'_>,
) -> Plan<O> {
    let Snapshot { definition, resource, observed, .. } = snapshot;
    let mut plan = blank::<O>(snapshot);
    plan.report.preview_steps = (observed.mode == Mode::Preview).then(Vec::new);
    observed.asked.lock().clear();
    let planned = catch_unwind(AssertUnwindSafe(|| {
        match (decoded, resource.is_terminating()) {
            (Ok(decoded), false) => {
                plan.report.unsupported.clone_from(&decoded.unsupported);
                operator.plan(&decoded.resource, observed, report, &mut plan)?;
            }
            (Err(stall), false) => return Err(stall.clone()),
            (Ok(decoded), true) if snapshot.is_planned() => {
                plan.report.unsupported.clone_from(&decoded.unsupported);
                operator.finalize(&decoded.resource, observed, report, &mut plan);
            }
            // Teardown goes by the children's stamps, so it needs no spec.
            (_, true) => {}
        }
        Ok(())
    }));
    let planned = planned.unwrap_or_else(|_| Err(bug("the plan panicked, and the operator's log says where")));
    let planned = planned.or_else(|stall| {
        if stall.refuses_plan() {
            return Err(stall);
        }
        plan.block(stall);
        plan.hold_rest();
        Ok(())
    });

    if resource.is_terminating() {
        let (amendments, blockers) = (std::mem::take(&mut plan.effects.amendments), &plan.report.blockers);
        let is_idle =
            plan.steps.is_empty() && amendments.is_empty() && blockers.stall.is_none() && blockers.awaited().is_none();
        plan.effects = Effects { amendments, holds_rest: true, is_cleaned_up: is_idle, ..Effects::default() };
    } else {
        complete(&mut plan, snapshot);
    }
    let checked = planned.and_then(|()| check(definition, &plan.effects, observed));
    if checked.is_err() || plan.effects.pause.is_some() {
        plan.effects = plan.effects.halted(|child| observed.children.contains_key(child));
        (plan.steps, plan.report.preview_steps) = (Vec::new(), None);
    }
    if let Err(stall) = checked {
        plan.report.blockers.put_first(stall.into());
    }
    match (&plan.effects.pause, plan.effects.tears_down) {
        (Some(message), _) => plan.report.blockers.put_first(Blocked::resting("Paused", message)),
        (_, true) => plan.report.blockers.put_first(Blocked::resting("Deleted", "all of its children are gone")),
        _ if resource.is_terminating() => {}
        _ => secrets::add_renewals(&mut plan.effects, observed),
    }
    plan
}

/// Applies the rules that hold for every operator.
fn complete<O: Operator>(plan: &mut Plan<O>, Snapshot { definition, id, resource, observed, .. }: &Snapshot<'_>) {
    if plan.effects.tears_down {
        return plan.effects.children.clear();
    }
    if resource.annotation(names::PAUSED).is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        (plan.report.blockers.wait, plan.report.blockers.delayed_stall) = (None, None);
        plan.pause(format!("nothing is made or changed until the annotation {} is removed", names::PAUSED));
    }
    // The key outlives its use: a workload that is only held must find the same one when it is wanted again.
    let key = digest_key_name(definition.kind, resource.name());
    let keeps_key = !plan.effects.children.is_empty() && observed.child(Kind::SECRET, &key).is_some();
    if keeps_key || plan.effects.children.iter().any(|child| !child.restarts_on.is_empty()) {
        let cost = "A new key loses nothing, and restarts the resource's pods once";
        plan.secret(&key, GeneratedSecret::new(DIGEST_KEY, Generate::Hex(32)).if_lost(cost)).goes_first = true;
    }
    if is_ordered(&plan.effects) {
        budget::give_way(&mut plan.effects, observed, id.namespace());
        orphan::anchor(&mut plan.effects, definition, resource, observed);
    }
}

/// Refuses a plan that could not be carried out whole.
fn check(definition: &Definition, effects: &Effects, observed: &Observed) -> Result<(), Stall> {
    if let Some(input) = observed.asked.lock().iter().find(|input| !input.is_declared(definition)) {
        return Err(bug(&format!("the plan reads a {} in a way that its definition does not declare", input.kind())));
    }
    if effects.children.len() > MAX_CHILDREN || observed.asked.lock().len() > MAX_CHILDREN {
        return Err(Stall::new(
            "InvalidChild",
            format!("the spec leads to, or reads, more than {MAX_CHILDREN} objects; split it"),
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
                && child.template.and_then(|pointer| body.pointer(pointer)).is_none_or(markable)
                && body.get("kind").is_none_or(|kind| kind == reference.kind.name)
        };
        if child.body().is_some_and(|body| !manifest(body)) {
            return Err(bug(&format!("the plan's {reference} is not a manifest")));
        }
        if child.template.is_none() && !child.restarts_on.is_empty() {
            return Err(bug(&format!("the plan's {reference} restarts on a value, and has no pod template")));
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

fn is_object_or_unset(value: &Value, fields: &[&str]) -> bool {
    (value.is_null() || value.is_object()) && fields.iter().all(|field| is_object_or_unset(&value[field], &[]))
}

pub fn bug(what: &str) -> Stall {
    Stall::new("OperatorBug", format!("{what}; please report this, with the resource's spec"))
}
