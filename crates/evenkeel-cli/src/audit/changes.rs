//! Finds idle writes and fights between field managers in the versions of one object.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::managers::{UNKNOWN, owner, writer};
use super::report::Finding;
use crate::meaning::{Difference, How, differences};

/// A timestamp that moves once can be news, such as that of a last backup.
const MIN_IDLE_TIMESTAMPS: usize = 2;
/// One manager undoing another once can be a repair.
const MIN_FIGHT_REVERSALS: usize = 2;

#[derive(Default)]
pub struct Changes {
    /// By manager: how many writes had no meaning, how many of them moved a timestamp, and what the last one did.
    idle: BTreeMap<String, (usize, usize, String)>,
    fields: BTreeMap<String, Field>,
}

#[derive(Default)]
struct Field {
    last_writer: String,
    /// A hash of its value before the last change.
    former: u64,
    reversals: usize,
    /// Those who undid a change, or had theirs undone.
    rivals: BTreeSet<String>,
}

impl Changes {
    pub fn record(&mut self, before: &Value, after: &Value) {
        let found = differences(&without_bookkeeping(before), &without_bookkeeping(after));
        let known = writer(before, after);
        let blame = |change: &Difference| {
            known.or_else(|| owner(after, &change.path).filter(|_| change.how != How::Removed)).unwrap_or(UNKNOWN)
        };
        if found.iter().all(|change| !change.matters || is_timestamp_change(change)) {
            let (writes, timestamps, last) =
                self.idle.entry(found.first().map_or(known.unwrap_or(UNKNOWN), blame).to_owned()).or_default();
            (*writes, *timestamps) = (*writes + 1, *timestamps + usize::from(found.iter().any(is_timestamp_change)));
            *last = match found.first() {
                None => "only its version moves".to_owned(),
                Some(change) if change.matters => format!("only a timestamp moves: {}", change.path),
                Some(change) => change.to_string(),
            };
            return;
        }
        for change in found.iter().filter(|change| change.matters && !is_timestamp_change(change)) {
            let (field, manager) = (self.fields.entry(change.path.clone()).or_default(), blame(change));
            if !field.last_writer.is_empty() && field.last_writer != manager && field.former == change.fingerprints[1] {
                field.reversals += 1;
                field.rivals.extend([field.last_writer.clone(), manager.to_owned()]);
            }
            (field.last_writer, field.former) = (manager.to_owned(), change.fingerprints[0]);
        }
    }

    /// The findings, each with its field manager. They name fields and never values.
    pub fn findings(self, object: &str) -> Vec<(String, Finding)> {
        let finding = |verdict: &'static str, count: usize, detail: String| Finding {
            verdict,
            object: object.to_owned(),
            count,
            detail,
        };
        let idle = self
            .idle
            .into_iter()
            .filter(|(_, (writes, timestamps, _))| writes > timestamps || *timestamps >= MIN_IDLE_TIMESTAMPS);
        let mut findings: Vec<(String, Finding)> =
            idle.map(|(manager, (writes, _, last))| (manager, finding("idle", writes, last))).collect();
        for (path, field) in self.fields.iter().filter(|(_, field)| field.reversals >= MIN_FIGHT_REVERSALS) {
            for manager in &field.rivals {
                let others: Vec<&str> =
                    field.rivals.iter().filter(|other| *other != manager).map(String::as_str).collect();
                findings.push((
                    manager.clone(),
                    finding("fight", field.reversals, format!("{path}, with {}", others.join(" and "))),
                ));
            }
        }
        findings
    }
}

/// The object without the metadata that changes with every write.
pub fn without_bookkeeping(object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.retain(|field, _| !["resourceVersion", "generation", "managedFields"].contains(&field.as_str()));
    }
    object
}

/// Only status and annotations count. A time in a spec asks for something, as with `kubectl rollout restart`.
fn is_timestamp_change(change: &Difference) -> bool {
    let is_time = |value: &Option<String>| value.as_ref().is_some_and(|value| value.parse::<Timestamp>().is_ok());
    let is_informational = ["status.", "metadata.annotations."].iter().any(|part| change.path.starts_with(part));
    is_informational && is_time(&change.before) && is_time(&change.after)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_versions_blame_only_managers_that_are_there() {
        let fields = r#"{"f:spec":{"f:env":{"k:{\"name\":\"A\"}":{"f:value":{}}}}}"#;
        let entry = format!(r#"{{"manager":"one","time":"2026-01-01T00:00:00Z","fieldsV1":{fields}}}"#);
        let sample = format!(
            r#"{{"metadata":{{"managedFields":[{entry}]}},"spec":{{"env":[{{"name":"A","value":"1"}},{{"name":"B"}}]}}}}"#
        );
        let first: Value = serde_json::from_str(&sample).unwrap();
        evenkeel_testkit::fuzz(3000, &[&sample], |text| {
            let (Ok(second), mut changes) = (serde_json::from_str::<Value>(text), Changes::default()) else { return };
            for _ in 0..2 {
                changes.record(&first, &second);
                changes.record(&second, &first);
            }
            let is_there = |manager: &str| {
                ["one", UNKNOWN].contains(&manager) || second.to_string().contains(&Value::from(manager).to_string())
            };
            assert!(changes.findings("it").iter().all(|(manager, _)| is_there(manager)));
        });
    }
}
