//! What the server and other controllers are taken to make of a write: that all goes well.

use serde_json::{Map, Value, json};

use super::copy::Key;
use crate::api::Mode;
use crate::object::{Kind, Live, items, names};
use crate::reconcile::differences;

/// Later than anything that is live.
const SOON: &str = "9999-01-01T00:00:00Z";

pub fn created(key: &Key, mut body: Value, mode: Mode) -> Value {
    let uid = (mode == Mode::Preview).then(|| format!("future-{key}"));
    json_patch::merge(&mut body, &json!({"metadata": {"uid": uid, "generation": 1, "creationTimestamp": SOON}}));
    body
}

/// What our apply of `body` leaves of an object that the server does not have. `replaced` is the live one, if it is
/// being made anew.
pub fn applied(key: &Key, body: &Value, so_far: Option<&Live>, replaced: Option<&Live>, mode: Mode) -> Value {
    let mut after = created(key, body.clone(), mode);
    let fields: Map<String, Value> =
        body.as_object().into_iter().flatten().map(|(name, _)| (format!("f:{name}"), json!({}))).collect();
    after["metadata"]["managedFields"] = json!([{"manager": names::MANAGER, "operation": "Apply", "fieldsV1": fields}]);
    if let Some(so_far) = so_far {
        let generation =
            so_far.metadata()["generation"].as_i64().unwrap_or(1) + i64::from(so_far.json()["spec"] != body["spec"]);
        json_patch::merge(
            &mut after,
            &json!({"metadata": {"generation": generation, "finalizers": so_far.metadata()["finalizers"]}}),
        );
    }
    // The server cannot be asked for its defaults, so the live pod template stands in if it means the same.
    let is_same = |live: &&Live| {
        !differences(body, live).iter().any(|found| found.changed && found.path.starts_with("spec.template"))
    };
    if let Some(template) = replaced.filter(is_same).and_then(|live| live.json()["spec"].get("template")) {
        after["spec"]["template"] = template.clone();
    }
    after
}

pub fn set_condition(status: &mut Value, condition: Value) {
    let others = items(&status["conditions"]).iter().filter(|other| other["type"] != condition["type"]).cloned();
    status["conditions"] = others.chain([condition.clone()]).collect();
}

/// Gives `object` the status of one that is ready.
pub fn ready(kind: Kind, object: &mut Value, live: Option<&Live>) {
    let generation = object["metadata"]["generation"].clone();
    let mut status =
        Some(object["status"].take()).filter(|known| known.is_object() && kind != Kind::JOB).unwrap_or_default();
    let name = if kind == Kind::JOB { "Complete" } else { "Ready" };
    // A plan may read it as k8s-openapi's `Condition`, which needs all of these.
    let condition = json!({"type": name, "status": "True", "reason": name, "message": "", "lastTransitionTime": SOON});
    set_condition(&mut status, condition);
    status["observedGeneration"] = Value::Null;
    catch_up(&mut status, &generation);
    if kind.is_workload() {
        for count in ["replicas", "updatedReplicas", "readyReplicas", "availableReplicas"] {
            status[count] = object["spec"]["replicas"].as_i64().unwrap_or(1).into();
        }
        let same = live.map(Live::json).filter(|live| live["spec"]["template"] == object["spec"]["template"]);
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
