//! Upstream's conditions are a checklist: each says how one stage went, and those after a failure stay Unknown.

use std::fmt::Display;

use evenkeel::{Blocked, Kind, Observed, Operator, Plan};
use evenkeel_blocks::json::{current_condition, is_terminating, text};
use serde_json::Value;

/// Far above real use. A Secret holds a mebibyte, and a password is in several of its files.
const MAX_PASSWORD: usize = 1024;

pub type Outcome<T = ()> = Result<T, Blocked>;

/// A wait, with upstream's reason for one.
pub fn requested(message: impl Into<String>) -> Blocked {
    Blocked::wait("Requested", message)
}

pub trait Checklist {
    /// Sets a condition from how its stage went. The plan can go on either way.
    fn check<T>(&mut self, condition: &'static str, outcome: Outcome<T>) -> Option<T>;

    /// As [`check`](Self::check), for a stage that the rest of the plan needs. Without it, all else is held.
    fn require<T>(&mut self, condition: &'static str, outcome: Outcome<T>) -> Option<T>;
}

impl<O: Operator> Checklist for Plan<O> {
    fn check<T>(&mut self, condition: &'static str, outcome: Outcome<T>) -> Option<T> {
        match &outcome {
            Ok(_) => self.condition(condition, true, "Ready", ""),
            Err(stall) if stall.is_stall() => self.condition(condition, false, "Error", stall.message()),
            Err(blocked) => self.condition(condition, false, "Requested", blocked.message()),
        }
        outcome.map_err(|blocked| self.block(blocked)).ok()
    }

    fn require<T>(&mut self, condition: &'static str, outcome: Outcome<T>) -> Option<T> {
        if outcome.is_err() {
            self.hold_rest();
        }
        self.check(condition, outcome)
    }
}

/// Whether a resource of ours or of upstream's is ready at its current generation. If not, its own words are passed on.
pub fn readiness(kind: Kind, name: &str, live: Option<&Value>) -> Outcome {
    let is_current = |live: &&Value| {
        let seen: Option<i64> = live["status"]["observedGeneration"].as_i64();
        !is_terminating(live) && (seen.is_none() || seen >= live["metadata"]["generation"].as_i64())
    };
    let condition =
        |name: &str| live.filter(is_current).and_then(|live| current_condition(live, &live["status"], name));
    let Some(ready) = condition("Ready") else { return Err(requested(format!("waiting for {kind}/{name}"))) };
    let message: String = format!("{kind}/{name}: {}", text(&ready["message"]));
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
    observed
        .is_ready(kind, name)
        .then_some(())
        .ok_or_else(|| requested(format!("waiting for the pods of {kind}/{name}")))
}

pub fn ready_count(observed: &Observed, kind: Kind, name: &str) -> u64 {
    observed.child(kind, name).and_then(|live| live["status"]["readyReplicas"].as_u64()).unwrap_or(0)
}

/// The neighbour that `field` names. Manifests are applied in any order, so one that is missing gets some time.
pub fn named<'a>(observed: &'a Observed, kind: Kind, name: &str, field: &str) -> Outcome<&'a Value> {
    let missing = || Blocked::pending("InputMissing", format!("{field}: {kind}/{name} does not exist; create it"));
    observed.neighbour(kind, name).ok_or_else(missing)
}

/// A password in the Secret that `field` names.
pub fn password(observed: &Observed, field: &str, secret: &str, key: &str) -> Outcome<String> {
    if secret.is_empty() {
        return Err(Blocked::invalid(field, format!("name the Secret that holds {key}")));
    }
    let missing = |missing| Blocked::stall("InputMissing", format!("{field}: {missing}; add it"));
    let value: Vec<u8> = observed.secret(secret, key).map_err(missing)?;
    // No INI file can hold a line break.
    let is_usable = |text: &String| (1..=MAX_PASSWORD).contains(&text.len()) && !text.contains(char::is_control);
    String::from_utf8(value).ok().filter(is_usable).ok_or_else(|| {
        let remedy: String = format!("make it one line of 1 to {MAX_PASSWORD} bytes, with no line break at its end");
        Blocked::stall("InvalidInput", format!("{field}: {key} of Secret {secret:?} cannot be a password; {remedy}"))
    })
}

pub fn ensure(holds: bool, field: &str, remedy: impl Display) -> Outcome {
    holds.then_some(()).ok_or_else(|| Blocked::invalid(field, remedy))
}
