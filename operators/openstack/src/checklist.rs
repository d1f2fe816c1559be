//! Upstream's conditions are a checklist: each says how one stage went, and those after a failure stay Unknown.

use std::fmt::Display;
use std::time::Duration;

use evenkeel::{Kind, Observed, Operator, Plan, Stall};
use evenkeel_blocks::Setback;
use evenkeel_blocks::json::{current_condition, is_terminating, text};
use serde_json::Value;

const PATIENCE: Duration = Duration::from_secs(60);
/// Far above real use. A Secret holds a mebibyte, and a password is in several of its files.
const LONGEST_PASSWORD: usize = 1024;

/// Why a stage is not done.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// It is on its way.
    Wait(String),
    /// It often clears by itself, and is a stall if it does not.
    Worry(&'static str, String),
    Stall(&'static str, String),
}

pub type Outcome<T = ()> = Result<T, Obstacle>;

impl Obstacle {
    pub fn invalid(field: &str, remedy: impl Display) -> Self {
        Self::Stall("InvalidSpec", format!("{field}: {remedy}"))
    }

    pub fn message(&self) -> &str {
        match self {
            Self::Wait(message) | Self::Worry(_, message) | Self::Stall(_, message) => message,
        }
    }

    pub fn report<O: Operator>(self, plan: &mut Plan<O>) {
        match self {
            Self::Wait(message) => plan.wait("Requested", message),
            Self::Worry(reason, message) => plan.stall_after(PATIENCE, Stall::new(reason, message)),
            Self::Stall(reason, message) => plan.stall(Stall::new(reason, message)),
        }
    }

    /// The one that most needs a person, and the first of equals.
    pub fn worst(outcomes: impl IntoIterator<Item = Outcome>) -> Outcome {
        let rank = |obstacle: &Self| match obstacle {
            Self::Stall(..) => 0,
            Self::Worry(..) => 1,
            Self::Wait(_) => 2,
        };
        outcomes.into_iter().filter_map(Result::err).min_by_key(rank).map_or(Ok(()), Err)
    }
}

impl From<Setback> for Obstacle {
    fn from(setback: Setback) -> Self {
        let kind = if setback.is_pending() { Self::Worry } else { Self::Stall };
        kind(setback.reason(), setback.message().to_owned())
    }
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
            Err(Obstacle::Stall(_, message)) => self.condition(condition, false, "Error", message),
            Err(obstacle) => self.condition(condition, false, "Requested", obstacle.message()),
        }
        outcome.map_err(|obstacle| obstacle.report(self)).ok()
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
    let Some(ready) = condition("Ready") else { return Err(Obstacle::Wait(format!("waiting for {kind}/{name}"))) };
    let message: String = format!("{kind}/{name}: {}", text(&ready["message"]));
    match condition("Stalled") {
        _ if ready["status"] == "True" => Ok(()),
        Some(stalled) if stalled["status"] == "True" => Err(Obstacle::Stall("DependencyStalled", message)),
        _ => Err(Obstacle::Wait(message)),
    }
}

pub fn child_readiness(observed: &Observed, kind: Kind, name: &str) -> Outcome {
    if observed.is_render() { Ok(()) } else { readiness(kind, name, observed.child(kind, name)) }
}

pub fn rollout(observed: &Observed, kind: Kind, name: &str) -> Outcome {
    observed
        .is_ready(kind, name)
        .then_some(())
        .ok_or_else(|| Obstacle::Wait(format!("waiting for the pods of {kind}/{name}")))
}

pub fn ready_count(observed: &Observed, kind: Kind, name: &str) -> u64 {
    observed.child(kind, name).and_then(|live| live["status"]["readyReplicas"].as_u64()).unwrap_or(0)
}

pub fn neighbour<'a>(observed: &'a Observed, kind: Kind, name: &str) -> Option<&'a Value> {
    observed.neighbours(kind).find(|object| object["metadata"]["name"] == name)
}

/// The neighbour that `field` names. Manifests are applied in any order, so one that is missing gets some time.
pub fn named<'a>(observed: &'a Observed, kind: Kind, name: &str, field: &str) -> Outcome<&'a Value> {
    let missing = || Obstacle::Worry("InputMissing", format!("{field}: {kind}/{name} does not exist; create it"));
    neighbour(observed, kind, name).ok_or_else(missing)
}

/// A password in the Secret that `field` names.
pub fn password(observed: &Observed, field: &str, secret: &str, key: &str) -> Outcome<String> {
    if secret.is_empty() {
        return Err(Obstacle::invalid(field, format!("name the Secret that holds {key}")));
    }
    let missing = |missing| Obstacle::Stall("InputMissing", format!("{field}: {missing}; add it"));
    let value: Vec<u8> = observed.secret(secret, key).map_err(missing)?;
    // No INI file can hold a line break.
    let is_usable = |text: &String| (1..=LONGEST_PASSWORD).contains(&text.len()) && !text.contains(char::is_control);
    String::from_utf8(value).ok().filter(is_usable).ok_or_else(|| {
        let remedy: String =
            format!("make it one line of 1 to {LONGEST_PASSWORD} bytes, with no line break at its end");
        Obstacle::Stall("InvalidInput", format!("{field}: {key} of Secret {secret:?} cannot be a password; {remedy}"))
    })
}

pub fn ensure(holds: bool, field: &str, remedy: impl Display) -> Outcome {
    holds.then_some(()).ok_or_else(|| Obstacle::invalid(field, remedy))
}
