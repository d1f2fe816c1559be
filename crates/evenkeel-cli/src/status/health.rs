//! The health of an object of any kind, read from its status.

use serde::Serialize;
use serde_json::Value;

use crate::json::{annotation, items, text};

/// Ordered so that problems sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum State {
    Stalled,
    Waiting,
    Deleting,
    /// We may not read it.
    Unknown,
    Resting,
    Ready,
}

/// Its state, and what it waits for.
pub fn health(object: &Value) -> (State, String) {
    let (state, message) = match (text(&object["kind"]), annotation(object, "evenkeel.dev/status")) {
        ("Service", Some(line)) => exposed_service(object, line),
        ("Pod", _) => pod(object),
        ("StatefulSet" | "Deployment", _) => workload(object),
        ("Job", _) => job(object),
        ("PersistentVolumeClaim", _) if object["status"]["phase"] != "Bound" => {
            (State::Waiting, "waiting for a volume".to_owned())
        }
        ("Route", _) => route(object, &object["status"]["ingress"], "Admitted"),
        ("HTTPRoute" | "TLSRoute", _) => route(object, &object["status"]["parents"], "Accepted"),
        ("BackendTLSPolicy", _) => route(object, &object["status"]["ancestors"], "Accepted"),
        ("KafkaNodePool", _) => (State::Ready, String::new()),
        _ => custom(object),
    };
    match (object["metadata"]["deletionTimestamp"].is_string(), state) {
        (true, State::Ready | State::Resting) => {
            let finalizers: Vec<&str> = items(&object["metadata"]["finalizers"]).iter().map(text).collect();
            (
                State::Deleting,
                if finalizers.is_empty() { String::new() } else { format!("waiting for {}", finalizers.join(", ")) },
            )
        }
        (true, State::Waiting) => (State::Deleting, message),
        _ => (state, message),
    }
}

/// The conditions that add something to `message`.
pub fn remarks(object: &Value, message: &str) -> Vec<String> {
    let is_remarkable = |condition: &&Value| match text(&condition["type"]) {
        "Ready" | "Reconciling" | "Stalled" => false,
        "UnsupportedFields" | "Contested" => true,
        _ => {
            condition["status"] == "False"
                && object["status"]["children"].is_array()
                && !message.contains(text(&condition["message"]))
        }
    };
    let conditions = items(&object["status"]["conditions"]).iter().filter(is_remarkable);
    conditions.map(|condition| format!("{}: {}", text(&condition["type"]), text(&condition["message"]))).collect()
}

fn condition<'a>(status: &'a Value, name: &str) -> &'a Value {
    items(&status["conditions"]).iter().find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
}

fn reason_and_message(condition: &Value) -> String {
    let parts = ["reason", "message"].map(|field| text(&condition[field])).into_iter().filter(|part| !part.is_empty());
    parts.collect::<Vec<&str>>().join(": ")
}

fn is_status_stale(object: &Value) -> bool {
    object["status"]["observedGeneration"]
        .as_i64()
        .is_some_and(|seen| Some(seen) < object["metadata"]["generation"].as_i64())
}

fn custom(object: &Value) -> (State, String) {
    let [ready, stalled, reconciling] =
        ["Ready", "Stalled", "Reconciling"].map(|name| condition(&object["status"], name));
    let group: &str = text(&object["apiVersion"]).split('/').next().unwrap_or_default();
    match ready["status"].as_str() {
        _ if !group.contains('.') || group.ends_with(".k8s.io") => (State::Ready, String::new()),
        _ if is_status_stale(object) => (State::Waiting, "its operator has not seen the latest spec".to_owned()),
        _ if stalled["status"] == "True" => (State::Stalled, reason_and_message(stalled)),
        None => (State::Waiting, "its operator has not reported on it".to_owned()),
        Some("True") => (State::Ready, String::new()),
        Some(_) if reconciling["status"] == "False" => (State::Resting, reason_and_message(ready)),
        Some(_) => (State::Waiting, ready["message"].as_str().map_or_else(|| reason_and_message(ready), str::to_owned)),
    }
}

/// The line is `Ready`, or `State (Reason): message`.
fn exposed_service(service: &Value, line: &str) -> (State, String) {
    let (headline, message) = line.split_once("): ").unwrap_or((line, ""));
    match headline.split_once(" (") {
        Some(("Stalled", reason)) => (State::Stalled, format!("{reason}: {message}")),
        Some(("Resting", reason)) => (State::Resting, format!("{reason}: {message}")),
        Some(("Reconciling", _)) => (State::Waiting, message.to_owned()),
        _ => (State::Ready, annotation(service, "evenkeel.dev/url").unwrap_or_default().to_owned()),
    }
}

fn workload(object: &Value) -> (State, String) {
    let wanted: u64 = object["spec"]["replicas"].as_u64().unwrap_or(1);
    let [ready, current] =
        ["readyReplicas", "updatedReplicas"].map(|field| object["status"][field].as_u64().unwrap_or(0));
    let outdated = if current < ready { format!(", {} outdated", ready - current) } else { String::new() };
    let is_done = ready == wanted && current == wanted && !is_status_stale(object);
    (if is_done { State::Ready } else { State::Waiting }, format!("{ready}/{wanted} ready{outdated}"))
}

fn job(object: &Value) -> (State, String) {
    match ["Complete", "Failed"].map(|name| condition(&object["status"], name)) {
        [complete, _] if complete["status"] == "True" => (State::Ready, "complete".to_owned()),
        [_, failed] if failed["status"] == "True" => (State::Stalled, reason_and_message(failed)),
        _ => (State::Waiting, "not complete yet".to_owned()),
    }
}

fn pod(object: &Value) -> (State, String) {
    let status = &object["status"];
    let containers = items(&status["initContainerStatuses"]).iter().chain(items(&status["containerStatuses"]));
    let stuck = containers.map(|container| &container["state"]["waiting"]).find(|waiting| waiting.is_object());
    let unmet =
        ["PodScheduled", "Ready"].map(|name| condition(status, name)).into_iter().find(|c| c["status"] == "False");
    match (text(&status["phase"]), stuck.or(unmet)) {
        ("Succeeded", _) => (State::Ready, "complete".to_owned()),
        ("Failed", _) => (State::Stalled, "it failed; see its log".to_owned()),
        (_, Some(cause)) => (State::Waiting, reason_and_message(cause)),
        ("Running", None) => (State::Ready, String::new()),
        (_, None) => (State::Waiting, "waiting for a node".to_owned()),
    }
}

/// For a kind whose status has an entry from each router.
fn route(object: &Value, entries: &Value, name: &str) -> (State, String) {
    let answers: Vec<&Value> = items(entries).iter().map(|entry| condition(entry, name)).collect();
    match ["True", "False"].map(|status| answers.iter().find(|answer| answer["status"] == status)) {
        [Some(_), _] => {
            (State::Ready, object["spec"]["host"].as_str().unwrap_or(text(&object["spec"]["hostnames"][0])).to_owned())
        }
        [None, Some(refusal)] => (State::Stalled, reason_and_message(refusal)),
        [None, None] => (State::Waiting, "waiting for a router to accept it".to_owned()),
    }
}
