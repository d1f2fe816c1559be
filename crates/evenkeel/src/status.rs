//! From how a pass went to the status that says so.

use serde_json::{Map, Value, json};

use crate::live::{Live, items, text};
use crate::{guest, redact};

/// Far above any useful message, and far below the 32 KiB that a condition may hold.
const LONGEST_MESSAGE: usize = 2000;
pub(crate) const UNSUPPORTED_FIELDS: &str = "UnsupportedFields";
pub(crate) const TAKING_STEP: &str = "TakingStep";
pub(crate) const CONTESTED: &str = "Contested";

/// Why a resource cannot go on until a person acts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stall(pub(crate) Note);

impl Stall {
    /// `reason` is one CamelCase word for programs. `message` names the field and the remedy, and shows no secret.
    pub fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self(Note::new(reason, message))
    }

    /// A field has a value that cannot be used. Reads as "`field`: `remedy`".
    pub fn invalid(field: &str, remedy: impl std::fmt::Display) -> Self {
        Self::new("InvalidSpec", format!("{field}: {remedy}"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Note {
    pub reason: &'static str,
    pub message: String,
}

impl Note {
    pub fn new(reason: &'static str, message: impl Into<String>) -> Self {
        let mut message: String = message.into();
        if message.len() > LONGEST_MESSAGE {
            message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
            message.push('…');
        }
        let message: String = redact::text(message);
        Self { reason, message }
    }
}

/// Where a resource stands after a pass: ready, on its way, stalled, or at rest because that was asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub(crate) state: State,
    pub(crate) note: Note,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Ready,
    Reconciling,
    Stalled,
    Resting,
}

impl State {
    /// As a metric's label.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::Reconciling => "reconciling",
            Self::Stalled => "stalled",
            Self::Resting => "resting",
        }
    }
}

impl Verdict {
    /// A stall outweighs a wait, and a wait outweighs a rest.
    pub(crate) fn new(stall: Option<Stall>, wait: Option<Note>, rest: Option<Rest>) -> Self {
        let (state, note) = match (stall, wait, rest) {
            (Some(Stall(note)), _, _) => (State::Stalled, note),
            (_, Some(note), _) => (State::Reconciling, note),
            (_, _, Some(Rest::Paused(message))) => (State::Resting, Note::new("Paused", message)),
            (_, _, Some(Rest::Asleep(note))) => (State::Resting, note),
            (_, _, Some(Rest::TornDown)) => (State::Resting, Note::new("Deleted", "all of its children are gone")),
            (None, None, None) => (State::Ready, Note::new("Ready", "")),
        };
        Self { state, note }
    }

    /// Whether all is as the spec asks.
    pub fn is_ready(&self) -> bool {
        self.state == State::Ready
    }

    /// Whether it needs a person.
    pub fn is_stalled(&self) -> bool {
        self.state == State::Stalled
    }

    pub(crate) fn is_torn_down(&self) -> bool {
        self.state == State::Resting && self.reason() == "Deleted"
    }

    /// One CamelCase word.
    pub fn reason(&self) -> &'static str {
        self.note.reason
    }

    /// What it waits for, or what is wrong. Empty when it is ready.
    pub fn message(&self) -> &str {
        &self.note.message
    }

    /// Whether `resource`'s status already has this state and reason.
    pub(crate) fn is_shown_on(&self, resource: &Live) -> bool {
        guest::shows(resource, self)
            || self.abnormal_conditions().iter().all(|ours| {
                let says = |shown: &Value| {
                    (shown["status"] == "True") == (ours.holds == Some(true)) && shown["reason"] == ours.note.reason
                };
                resource.condition(ours.name).is_some_and(says)
            })
    }

    /// kstatus's three. `Ready` always has the message, since that is the one that people wait on.
    pub(crate) fn conditions(&self, (ready, reason): (Option<bool>, &'static str)) -> Vec<Condition> {
        let ready = Condition { name: "Ready", holds: ready, note: Note::new(reason, self.message()) };
        [ready].into_iter().chain(self.abnormal_conditions()).collect()
    }

    fn abnormal_conditions(&self) -> [Condition; 2] {
        [("Reconciling", State::Reconciling), ("Stalled", State::Stalled)].map(|(name, state)| {
            let holds: bool = state == self.state;
            Condition {
                name,
                holds: Some(holds),
                note: Note::new(self.note.reason, if holds { self.message() } else { "" }),
            }
        })
    }
}

/// Why a resource is neither ready nor on its way there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Rest {
    Paused(String),
    Asleep(Note),
    TornDown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Condition {
    pub name: &'static str,
    /// `None` is Unknown.
    pub holds: Option<bool>,
    pub note: Note,
}

impl Condition {
    pub fn unknown(name: &'static str) -> Self {
        Self { name, holds: None, note: Note::new("NotChecked", "") }
    }

    pub fn raised(name: &'static str, message: String) -> Self {
        Self { name, holds: Some(true), note: Note::new(name, message) }
    }
}

/// The whole status. With the same arguments, `now` aside, it equals the status that was last written.
pub(crate) fn compose(
    resource: &Live,
    own_fields: Value,
    ours: &[Condition],
    declared: &[&str],
    children: Vec<String>,
    now: &str,
) -> Value {
    let generation: &Value = &resource.metadata()["generation"];

    let is_ours = |name: &str| {
        [UNSUPPORTED_FIELDS, CONTESTED].contains(&name)
            || declared.contains(&name)
            || ours.iter().any(|c| c.name == name)
    };
    let theirs = items(&resource.json()["status"]["conditions"]).iter().filter(|c| !is_ours(text(&c["type"]))).cloned();
    let written = ours.iter().map(|condition| {
        let status: &str = condition.holds.map_or("Unknown", |holds| if holds { "True" } else { "False" });
        let unchanged: Option<&Value> = resource.condition(condition.name).filter(|before| before["status"] == status);
        json!({
            "type": condition.name,
            "status": status,
            "reason": condition.note.reason,
            "message": condition.note.message,
            "observedGeneration": generation,
            "lastTransitionTime": unchanged.and_then(|before| before["lastTransitionTime"].as_str()).unwrap_or(now),
        })
    });

    let mut status = Value::Object(if let Value::Object(fields) = own_fields { fields } else { Map::new() });
    status["observedGeneration"] = generation.clone();
    status["conditions"] = written.chain(theirs).collect();
    status["children"] = children.into();
    // The server drops them, and the next pass would take that for a change.
    drop_nulls(&mut status);
    status
}

pub(crate) fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(list) => list.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Joins the first few of `names`, and counts the rest.
pub(crate) fn listed(names: &[String], most: usize) -> String {
    match names.len().saturating_sub(most) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names[..most].join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(before: &Value, wait: Option<&str>, now: &str) -> Value {
        let resource = Live::new(json!({"metadata": {"generation": 1}, "status": before}));
        let verdict = Verdict::new(None, wait.map(|message| Note::new("Waiting", message)), None);
        compose(
            &resource,
            json!({"unset": null}),
            &verdict.conditions((Some(verdict.is_ready()), "Reason")),
            &[],
            Vec::new(),
            now,
        )
    }

    #[test]
    fn only_a_transition_moves_the_time() {
        let waiting = after(&Value::Null, Some("for a"), "one");
        assert_eq!(after(&waiting, Some("for a"), "two"), waiting);
        assert_eq!(after(&waiting, Some("for b"), "two")["conditions"][0]["lastTransitionTime"], "one");

        let ready = after(&waiting, None, "two");
        let times: Vec<&str> = items(&ready["conditions"]).iter().map(|c| text(&c["lastTransitionTime"])).collect();
        assert_eq!(times, ["two", "two", "one"]);
    }

    #[test]
    fn our_old_conditions_go_and_other_peoples_stay() {
        let before =
            json!({"conditions": [{"type": "Contested", "status": "True"}, {"type": "Theirs", "status": "True"}]});
        let status = after(&before, None, "now");
        let names: Vec<&str> = items(&status["conditions"]).iter().map(|c| text(&c["type"])).collect();
        assert_eq!(names, ["Ready", "Reconciling", "Stalled", "Theirs"]);
    }
}
