//! What the server and other controllers are taken to make of a write: that all goes well.

use serde_json::{Value, json};

use super::world::Key;
use crate::Kind;
use crate::live::items;

/// Later than anything that is live.
pub const SOON: &str = "9999-01-01T00:00:00Z";

pub fn created(key: &Key, mut body: Value) -> Value {
    let identity: Value =
        json!({"metadata": {"uid": format!("future-{key}"), "generation": 1, "creationTimestamp": SOON}});
    json_patch::merge(&mut body, &identity);
    body
}

/// Gives `object` the status of one that is ready. `known` is the one that it would have until then.
pub fn ready(kind: Kind, object: &mut Value, known: &Value, live: Option<&Value>) {
    let generation: Value = object["metadata"]["generation"].clone();
    let mut status: Value = if known.is_object() && kind != Kind::JOB { known.clone() } else { json!({}) };
    let condition: &str = if kind == Kind::JOB { "Complete" } else { "Ready" };
    let others = items(&status["conditions"]).iter().filter(|other| other["type"] != condition).cloned();
    status["conditions"] = others.chain([json!({"type": condition, "status": "True"})]).collect();
    status["observedGeneration"] = Value::Null;
    catch_up(&mut status, &generation);
    if kind.is_workload() {
        for count in ["replicas", "updatedReplicas", "readyReplicas", "availableReplicas"] {
            status[count] = object["spec"]["replicas"].as_i64().unwrap_or(1).into();
        }
        let same: Option<&Value> = live.filter(|live| live["spec"]["template"] == object["spec"]["template"]);
        status["updateRevision"] = same.map_or("future".into(), |live| live["status"]["updateRevision"].clone());
    }
    object["status"] = status;
}

fn catch_up(status: &mut Value, generation: &Value) {
    match status {
        Value::Object(fields) => {
            fields.values_mut().for_each(|field| catch_up(field, generation));
            fields.entry("observedGeneration").and_modify(|observed| *observed = generation.clone());
        }
        Value::Array(list) => list.iter_mut().for_each(|item| catch_up(item, generation)),
        _ => {}
    }
}
