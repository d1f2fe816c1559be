//! Whether a live child is ready for those that depend on it.

use serde_json::Value;

use crate::object::{Kind, Live};

pub fn is_ready(kind: Kind, live: &Live) -> bool {
    let status = || -> &Value { &live.json()["status"] };
    let count = |field: &str| status()[field].as_i64().unwrap_or(0);
    let replicas = || live.json()["spec"]["replicas"].as_i64().unwrap_or(1);
    let all = |fields: [&str; 3], wanted: i64| live.is_observed() && fields.iter().all(|field| count(field) == wanted);
    let holds = |name: &str| live.condition(name).is_some_and(|condition| condition["status"] == "True");
    match (kind.group(), kind.name) {
        ("apps", "Deployment") => all(["replicas", "updatedReplicas", "availableReplicas"], replicas()),
        ("apps", "StatefulSet") => all(["replicas", "updatedReplicas", "readyReplicas"], replicas()),
        ("apps", "DaemonSet") => all(
            ["currentNumberScheduled", "updatedNumberScheduled", "numberAvailable"],
            count("desiredNumberScheduled"),
        ),
        ("batch", "Job") => holds("Complete"),
        _ if is_ready_at_once(kind) => true,
        _ => holds("Ready") && (status().get("observedGeneration").is_none() || live.is_observed()),
    }
}

/// Most built-in kinds work as soon as they exist.
pub fn is_ready_at_once(kind: Kind) -> bool {
    !kind.has_pod_template() && (!kind.group().contains('.') || kind.group().ends_with(".k8s.io"))
}
