//! From how a pass went to the status that says so.

use std::panic::{AssertUnwindSafe, catch_unwind};

use serde_json::{Map, Value, json};

use super::decide::Now;
use super::snapshot::Snapshot;
use super::{external, keys};
use crate::api::{Blockers, Condition, Definition, Mode, Note, Operator, State, StatusReport, Verdict};
use crate::object::{Live, drop_nulls, items, items_mut, listed, text};

pub const UNSUPPORTED_FIELDS: &str = "UnsupportedFields";
pub const TAKING_STEP: &str = "TakingStep";
pub const CONTESTED: &str = "Contested";

/// Weighs what the plan reports against what stopped its `children`.
pub fn verdict(report: &mut StatusReport, children: Blockers, snapshot: &mut Snapshot<'_>, now: Now) -> Verdict {
    let Blockers { stall, delayed_stall, mut wait, rest } = report.blockers.clone();
    let mut stall = match children.stall {
        // Whatever else is wrong probably follows from that.
        Some(lost) if lost.reason == keys::LOST => Some(lost),
        other => stall.or(other),
    };
    // A simulation shows where things end, and so takes every wait to be over.
    if snapshot.observed.mode != Mode::Live {
        return Verdict::new(stall, None, rest);
    }
    match delayed_stall {
        None => snapshot.state.delayed_stall.end(),
        Some((patience, note)) => {
            let left = patience.saturating_sub(snapshot.state.delayed_stall.extend(note.reason, now.instant));
            // The clock starts again with the process, and that must not lift a stall.
            if left.is_zero() || is_shown(&Verdict::new(Some(note.clone()), None, None), &snapshot.resource) {
                stall.get_or_insert(note);
            } else {
                report.recheck(left);
                wait.get_or_insert(note);
            }
        }
    }
    Verdict::new(stall, wait.or(children.wait), rest)
}

/// Whether `resource`'s status already has this state and reason.
pub fn is_shown(verdict: &Verdict, resource: &Live) -> bool {
    external::shows(resource, verdict)
        || abnormal_conditions(verdict).iter().all(|ours| {
            let says = |shown: &Value| {
                (shown["status"] == "True") == (ours.holds == Some(true)) && shown["reason"] == ours.note.reason
            };
            resource.condition(ours.name).is_some_and(says)
        })
}

/// The operator's status fields, once it has seen the verdict.
pub fn own_status<O: Operator>(operator: &O, status: &mut O::Status, verdict: &Verdict) -> Value {
    // After a panic, the conditions still tell the truth.
    let _ = catch_unwind(AssertUnwindSafe(|| operator.summarize(status, verdict)));
    serde_json::to_value(status).unwrap_or_default()
}

/// The operator's own conditions, which are Unknown where the plan did not get to them.
pub fn own_conditions<'a>(
    definition: &'a Definition,
    report: &'a StatusReport,
) -> impl Iterator<Item = Condition> + 'a {
    definition.conditions.iter().filter(|name| !report.omitted.contains(name)).map(|name| {
        let set = report.conditions.iter().rfind(|condition| condition.name == *name);
        set.cloned().unwrap_or_else(|| Condition { name, holds: None, note: Note::new("NotChecked", "") })
    })
}

/// kstatus's three. `Ready` always has the message, since that is the one that people wait on.
pub fn standard_conditions(verdict: &Verdict, (ready, reason): (Option<bool>, &'static str)) -> Vec<Condition> {
    let ready = Condition { name: "Ready", holds: ready, note: Note::new(reason, verdict.message()) };
    [ready].into_iter().chain(abnormal_conditions(verdict)).collect()
}

fn abnormal_conditions(verdict: &Verdict) -> [Condition; 2] {
    [("Reconciling", State::Reconciling), ("Stalled", State::Stalled)].map(|(name, state)| {
        let holds = state == verdict.state;
        let note = Note::new(verdict.reason(), if holds { verdict.message() } else { "" });
        Condition { name, holds: Some(holds), note }
    })
}

pub fn unsupported(fields: &[String]) -> Option<Condition> {
    (!fields.is_empty())
        .then(|| raised(UNSUPPORTED_FIELDS, format!("these fields have no effect: {}", listed(fields, 30))))
}

pub fn raised(name: &'static str, message: String) -> Condition {
    Condition { name, holds: Some(true), note: Note::new(name, message) }
}

/// The whole status. With the same arguments, `now` aside, it equals the status that was last written.
pub fn compose(
    resource: &Live,
    own_fields: Value,
    ours: &[Condition],
    declared: &[&str],
    children: Vec<String>,
    now: &str,
) -> Value {
    let generation = &resource.metadata()["generation"];

    let is_ours = |name: &str| {
        [UNSUPPORTED_FIELDS, CONTESTED].contains(&name)
            || declared.contains(&name)
            || ours.iter().any(|c| c.name == name)
    };
    let theirs = items(&resource.json()["status"]["conditions"]).iter().filter(|c| !is_ours(text(&c["type"]))).cloned();
    let written = ours.iter().map(|condition| {
        let status = condition.holds.map_or("Unknown", |holds| if holds { "True" } else { "False" });
        let unchanged = resource.condition(condition.name).filter(|before| before["status"] == status);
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

/// `Reconciling` and `Stalled` get none, since they are False while all is well.
pub fn add_severities(status: &mut Value, declared: &[&str], verdict: &Verdict) {
    for condition in items_mut(status.get_mut("conditions")) {
        let name = text(&condition["type"]);
        if condition["status"] == "False" && (name == "Ready" || declared.contains(&name)) {
            condition["severity"] = if verdict.state == State::Stalled { "Error" } else { "Info" }.into();
        }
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
            &standard_conditions(&verdict, (Some(verdict.is_ready()), "Reason")),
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
