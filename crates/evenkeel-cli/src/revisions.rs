//! A workload's history, from the ControllerRevisions or ReplicaSets that Kubernetes keeps of it.

use serde::Serialize;
use serde_json::Value;

use crate::json::{annotation, items, name, namespace, text};
use crate::meaning::{Difference, differences};

/// Each kind of workload, with the kind that records its revisions and its short name.
pub const WORKLOADS: [(&str, &str, &str); 3] = [
    ("StatefulSet", "ControllerRevision", "sts"),
    ("Deployment", "ReplicaSet", "deploy"),
    ("DaemonSet", "ControllerRevision", "ds"),
];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    pub revision: i64,
    pub created: Option<String>,
    /// The one before it that is still kept. A template that comes back takes its old revision's place.
    pub compared_with: Option<i64>,
    /// It replaced the pods, and means the same as the one before.
    pub needless: bool,
    pub changes: Vec<Difference>,
    /// What evenkeel recorded, if it made this one.
    pub reason: Option<String>,
}

/// The `Kind/namespace/name` of the workload that a ControllerRevision or ReplicaSet records.
pub fn workload_of(record: &Value) -> Option<String> {
    let is_its = |owner: &&Value| {
        WORKLOADS.iter().any(|(kind, recorder, _)| owner["kind"] == *kind && record["kind"] == *recorder)
    };
    let owner = items(&record["metadata"]["ownerReferences"]).iter().find(is_its)?;
    let parts = [text(&owner["kind"]), namespace(record), text(&owner["name"])];
    Some(parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<&str>>().join("/"))
}

/// The revisions, oldest first. `records` may also be copies of the workload itself, which count in the order given.
pub fn history(records: &[&Value]) -> Vec<Revision> {
    let mut numbered: Vec<(i64, &Value)> =
        (1..).zip(records).map(|(position, record)| (number(record).unwrap_or(position), *record)).collect();
    numbered.sort_by_key(|(number, _)| *number);
    numbered.dedup_by(|(_, later), (_, earlier)| name(later) == name(earlier) && template(later) == template(earlier));
    let earlier = std::iter::once(None).chain(numbered.iter().map(Some));
    let revision = |((number, record), earlier): (&(i64, &Value), Option<&(i64, &Value)>)| {
        let changes: Vec<Difference> =
            earlier.map(|(_, old)| differences(&template(old), &template(record))).unwrap_or_default();
        // The annotations are copied from the workload, so someone else's change comes with our last reason.
        let is_ours = earlier.is_none_or(|(_, old)| template_digest(old) != template_digest(record));
        Revision {
            revision: *number,
            created: record["metadata"]["creationTimestamp"].as_str().map(str::to_owned),
            compared_with: earlier.map(|(number, _)| *number),
            needless: earlier.is_some() && changes.iter().all(|change| !change.matters),
            changes,
            reason: annotation(record, "evenkeel.dev/restart-reason").filter(|_| is_ours).map(str::to_owned),
        }
    };
    numbered.iter().zip(earlier).map(revision).collect()
}

fn number(record: &Value) -> Option<i64> {
    match text(&record["kind"]) {
        "ReplicaSet" => annotation(record, "deployment.kubernetes.io/revision")?.parse().ok(),
        _ => record["revision"].as_i64(),
    }
}

/// The pod template, without what Kubernetes adds to tell revisions apart.
fn template(record: &Value) -> Value {
    let mut template = record.get("data").unwrap_or(record)["spec"]["template"].clone();
    for (parent, field) in [("", "$patch"), ("/metadata/labels", "pod-template-hash")] {
        template.pointer_mut(parent).and_then(Value::as_object_mut).map(|fields| fields.remove(field));
    }
    template
}

fn template_digest(record: &Value) -> Option<&str> {
    Some(annotation(record, "evenkeel.dev/intent")?.split_once('.')?.1)
}
