//! From how a pass went to the status that says so.

use serde_json::{Map, Value, json};

use crate::live::{Live, items, text};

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
        Self { reason, message }
    }
}

/// Where a resource stands after a pass: ready, on its way, or stalled.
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
}

impl Verdict {
    /// A stall outweighs a wait.
    pub(crate) fn new(stall: Option<Stall>, wait: Option<Note>) -> Self {
        match (stall, wait) {
            (Some(Stall(note)), _) => Self { state: State::Stalled, note },
            (None, Some(note)) => Self { state: State::Reconciling, note },
            (None, None) => Self { state: State::Ready, note: Note::new("Ready", "") },
        }
    }

    /// Whether all is as the spec asks.
    pub fn is_ready(&self) -> bool {
        self.state == State::Ready
    }

    /// Whether it needs a person.
    pub fn is_stalled(&self) -> bool {
        self.state == State::Stalled
    }

    /// One CamelCase word.
    pub fn reason(&self) -> &str {
        self.note.reason
    }

    /// What it waits for, or what is wrong. Empty when it is ready.
    pub fn message(&self) -> &str {
        &self.note.message
    }

    /// Whether `resource`'s status already has this state and reason.
    pub(crate) fn is_shown_on(&self, resource: &Live) -> bool {
        let shown: Option<&Value> = resource.condition(self.state.condition());
        shown.is_some_and(|condition| condition["status"] == "True" && condition["reason"] == self.note.reason)
    }

    /// kstatus's three. `Ready` always has the message, since that is the one that people wait on.
    fn conditions(&self) -> [Condition; 3] {
        [State::Ready, State::Reconciling, State::Stalled].map(|state| {
            let told: bool = state == self.state || state == State::Ready;
            let note = Note::new(self.note.reason, if told { self.message() } else { "" });
            Condition { name: state.condition(), holds: Some(state == self.state), note }
        })
    }
}

impl State {
    fn condition(self) -> &'static str {
        match self {
            Self::Ready => "Ready",
            Self::Reconciling => "Reconciling",
            Self::Stalled => "Stalled",
        }
    }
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
    verdict: &Verdict,
    conditions: Vec<Condition>,
    children: Vec<String>,
    now: &str,
) -> Value {
    let generation: &Value = &resource.metadata()["generation"];
    let ours: Vec<Condition> = verdict.conditions().into_iter().chain(conditions).collect();
    let is_ours = |name: &str| [UNSUPPORTED_FIELDS, CONTESTED].contains(&name) || ours.iter().any(|c| c.name == name);
    let theirs = items(&resource.json["status"]["conditions"]).iter().filter(|c| !is_ours(text(&c["type"]))).cloned();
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
        let verdict = Verdict::new(None, wait.map(|message| Note::new("Waiting", message)));
        compose(&resource, json!({"unset": null}), &verdict, Vec::new(), Vec::new(), now)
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
