//! Checks of inputs and of readiness, and the conditions that report them.
//!
//! As upstream, each condition says how one stage went, and those after a failure stay Unknown.

use std::fmt::Display;
use std::ops::RangeInclusive;

use evenkeel::{Blocked, Driver, Kind, Observed, Operator, Plan, Quantity, Resource};
use evenkeel_blocks::json::{current_condition, is_terminating, text};
use evenkeel_blocks::partial::status_of;
use k8s_openapi::api::apps::v1::StatefulSetStatus;
use serde_json::Value;

/// On an API of ours: it makes its Services, and nothing that runs. On a Glance: the APIs that are held.
pub const HOLD: &str = "evenkeel.dev/hold";
/// Far above real use. A Secret holds a mebibyte, and a password is in several of its files.
const MAX_PASSWORD: usize = 1024;

pub type Outcome<T = ()> = Result<T, Blocked>;

/// A wait, with upstream's reason for one.
pub fn requested(message: impl Into<String>) -> Blocked {
    Blocked::wait("Requested", message)
}

pub trait Conditions {
    /// Sets a condition from how its stage went, and returns the outcome for `?`.
    fn require<T>(&mut self, condition: &'static str, outcome: Outcome<T>) -> Outcome<T>;

    /// As [`require`](Self::require), for a stage that the plan can go on without. Returns whether it succeeded.
    fn check(&mut self, condition: &'static str, outcome: Outcome) -> bool;
}

impl<O: Operator> Conditions for Plan<O> {
    fn require<T>(&mut self, condition: &'static str, outcome: Outcome<T>) -> Outcome<T> {
        match &outcome {
            Ok(_) => self.condition(condition, true, "Ready", ""),
            Err(stall) if stall.is_stall() => self.condition(condition, false, "Error", stall.message()),
            Err(blocked) => self.condition(condition, false, "Requested", blocked.message()),
        }
        outcome
    }

    fn check(&mut self, condition: &'static str, outcome: Outcome) -> bool {
        self.require(condition, outcome).map_err(|blocked| self.block(blocked)).is_ok()
    }
}

/// Offers a step, and returns the wait for it.
pub fn wait_for_step<O: Operator>(plan: &mut Plan<O>, step: <O::Driver as Driver<O::Spec>>::Step) -> Blocked {
    let waiting = requested(step.to_string());
    plan.step(step);
    waiting
}

/// What `server` told the driver. No watch shows when a server is back, so one that failed is asked again soon.
pub fn reply<'a, O: Operator, T>(
    plan: &mut Plan<O>,
    server: &str,
    report: &'a Option<Result<T, impl Display>>,
) -> Outcome<&'a T> {
    report.as_ref().ok_or_else(|| requested(format!("waiting for {server}")))?.as_ref().map_err(|error| {
        plan.recheck_soon();
        Blocked::pending("Unreachable", format!("cannot ask {server}: {error}"))
    })
}

/// Whether the control plane has let an API start.
pub fn not_held<S>(resource: &Resource<S>) -> Outcome {
    let held = || requested(format!("waiting for its certificates and URLs; the control plane then removes {HOLD}"));
    resource.annotations.get(HOLD).map_or(Ok(()), |_| Err(held()))
}

/// Whether a resource of ours or of upstream's is ready at its current generation. If not, its message is passed on.
pub fn readiness(kind: Kind, name: &str, live: Option<&Value>) -> Outcome {
    let is_current = |live: &&Value| {
        let seen = live["status"]["observedGeneration"].as_i64();
        !is_terminating(live) && (seen.is_none() || seen >= live["metadata"]["generation"].as_i64())
    };
    let condition =
        |name: &str| live.filter(is_current).and_then(|live| current_condition(live, &live["status"], name));
    let Some(ready) = condition("Ready") else { return Err(requested(format!("waiting for {kind}/{name}"))) };
    let message = format!("{kind}/{name}: {}", text(&ready["message"]));
    match condition("Stalled") {
        _ if ready["status"] == "True" => Ok(()),
        Some(stalled) if stalled["status"] == "True" => Err(Blocked::stall("DependencyStalled", message)),
        _ => Err(requested(message)),
    }
}

pub fn child_readiness(observed: &Observed, kind: Kind, name: &str) -> Outcome {
    readiness(kind, name, observed.child(kind, name))
}

pub fn rollout(observed: &Observed, kind: Kind, name: &str) -> Outcome {
    let waiting = || requested(format!("waiting for the pods of {kind}/{name}"));
    observed.is_ready(kind, name).then_some(()).ok_or_else(waiting)
}

/// The ready pods of a StatefulSet, or of a Deployment, whose status has the same field.
pub fn ready_count(observed: &Observed, kind: Kind, name: &str) -> u64 {
    let ready = observed.child(kind, name).and_then(|live| status_of::<StatefulSetStatus>(live).ready_replicas);
    ready.unwrap_or(0).unsigned_abs().into()
}

/// The neighbour that `field` names. Manifests are applied in any order, so one that is missing gets some time.
pub fn referenced<'a>(observed: &'a Observed, kind: Kind, name: &str, field: &str) -> Outcome<&'a Value> {
    let missing = || Blocked::pending("InputMissing", format!("{field}: {kind}/{name} does not exist; create it"));
    observed.neighbour(kind, name).ok_or_else(missing)
}

/// A password in the Secret that `field` names.
pub fn password(observed: &Observed, field: &str, secret: &str, key: &str) -> Outcome<String> {
    if secret.is_empty() {
        return Err(Blocked::invalid(field, format!("name the Secret that holds {key}")));
    }
    let missing = |missing| Blocked::stall("InputMissing", format!("{field}: {missing}; add it"));
    let value = observed.secret(secret, key).map_err(missing)?;
    // No INI file can hold a line break.
    let is_usable = |text: &String| (1..=MAX_PASSWORD).contains(&text.len()) && !text.contains(char::is_control);
    String::from_utf8(value).ok().filter(is_usable).ok_or_else(|| {
        let remedy = format!("make it one line of 1 to {MAX_PASSWORD} bytes, with no line break at its end");
        Blocked::stall("InvalidInput", format!("{field}: {key} of Secret {secret:?} cannot be a password; {remedy}"))
    })
}

pub fn ensure_size(size: &str, field: &str) -> Outcome {
    ensure(size.parse::<Quantity>().is_ok_and(|size| size.whole() > 0), field, "write a quantity such as 10Gi")
}

pub fn ensure_within(value: Option<u32>, range: RangeInclusive<u32>, field: &str) -> Outcome {
    let remedy = format!("write {} to {}", range.start(), range.end());
    ensure(value.is_none_or(|value| range.contains(&value)), field, remedy)
}

pub fn ensure(holds: bool, field: &str, remedy: impl Display) -> Outcome {
    holds.then_some(()).ok_or_else(|| Blocked::invalid(field, remedy))
}
