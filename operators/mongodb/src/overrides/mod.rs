//! `spec.statefulSet`, laid over ours as upstream lays it over its own.

use evenkeel::{Plan, Stall};
use evenkeel_blocks::json::{items, text};
use serde_json::{Map, Value, json};

use crate::MongoDb;
use crate::spec::Spec;

const FIELD: &str = "spec.statefulSet.spec";
const AGENT_CONTAINERS: [&str; 3] = ["mongodb-agent", "mongod-posthook", "mongodb-agent-readinessprobe"];
/// The lists that are merged, each with a JSON pointer to its items' key. Any other is replaced.
const KEYED: [(&str, &str); 7] = [
    ("containers", "/name"),
    ("initContainers", "/name"),
    ("volumes", "/name"),
    ("env", "/name"),
    ("volumeMounts", "/mountPath"),
    ("ports", "/containerPort"),
    ("volumeClaimTemplates", "/metadata/name"),
];

/// The part of the override that has an effect. The rest is reported.
pub fn usable(spec: &Spec, plan: &mut Plan<MongoDb>) -> Result<Value, Stall> {
    let mut usable: Map<String, Value> = Map::new();
    for (name, value) in spec.stateful_set.spec.iter().filter(|(_, value)| !value.is_null()) {
        match name.as_str() {
            "template" | "selector" | "volumeClaimTemplates" | "revisionHistoryLimit" => {
                drop(usable.insert(name.clone(), value.clone()))
            }
            "serviceName" => {}
            "replicas" if *value == spec.members => {}
            "replicas" => {
                return Err(Stall::invalid(&format!("{FIELD}.replicas"), "remove it; spec.members gives the size"));
            }
            _ => plan.unsupported(format!("{FIELD}.{name}")),
        }
    }
    let mut usable: Value = usable.into();
    for list in ["containers", "initContainers"] {
        let field: String = format!("{FIELD}.template.spec.{list}");
        let Some(Value::Array(containers)) = usable.pointer_mut(&format!("/template/spec/{list}")) else { continue };
        for agent in containers.extract_if(.., |container| AGENT_CONTAINERS.contains(&text(&container["name"]))) {
            plan.unsupported(format!("{field}[{}]", text(&agent["name"])));
        }
        for container in containers {
            let is_mongod: bool = list == "containers" && container["name"] == "mongod";
            if !is_mongod && (text(&container["name"]).is_empty() || text(&container["image"]).is_empty()) {
                return Err(Stall::invalid(&field, "give each container but mongod a name and an image"));
            }
            // Upstream's command waits for the agent, and the port is read back from the pod.
            for ours in ["command", "args", "ports"].into_iter().filter(|_| is_mongod) {
                if container.as_object_mut().and_then(|fields| fields.remove(ours)).is_some() {
                    plan.unsupported(format!("{field}[mongod].{ours}"));
                }
            }
        }
    }
    let metadata = &spec.stateful_set.metadata;
    Ok(json!({"metadata": {"labels": metadata.labels, "annotations": metadata.annotations}, "spec": usable}))
}

pub fn apply(set: &mut Value, overrides: &Value) -> Result<(), Stall> {
    merge(set, overrides, "spec.statefulSet", false)?;
    // A selector that the pods do not match is refused by the API server.
    let labels: Value = json!({"spec": {"template": {"metadata": {"labels": set["spec"]["selector"]["matchLabels"]}}}});
    merge(set, &labels, "spec.statefulSet", false)
}

fn merge(ours: &mut Value, theirs: &Value, path: &str, is_whole: bool) -> Result<(), Stall> {
    let key: Option<&str> = KEYED.iter().find(|(list, _)| path.rsplit('.').next() == Some(list)).map(|(_, key)| *key);
    match (ours, theirs, key) {
        (_, Value::Null, _) => {}
        (ours, Value::Object(_), _) if is_whole => *ours = theirs.clone(),
        (Value::Object(ours), Value::Object(theirs), _) => {
            for (name, value) in
                theirs.iter().filter(|(_, value)| **value != json!({}) || path.ends_with(".template.spec"))
            {
                // An empty security context for the pod is how upstream's users leave the ids to the platform.
                let is_whole: bool = path.ends_with(".template.spec") && name == "securityContext";
                merge(ours.entry(name).or_insert(Value::Null), value, &format!("{path}.{name}"), is_whole)?;
            }
        }
        (Value::Array(ours), Value::Array(_), Some(key)) => {
            for item in items(theirs) {
                match ours.iter_mut().find(|known| known.pointer(key) == item.pointer(key)) {
                    // A volume has one source.
                    Some(known) => merge(known, item, &format!("{path}[]"), path.ends_with(".volumes"))?,
                    None => ours.push(item.clone()),
                }
            }
        }
        (Value::Object(_), ..) => return Err(Stall::invalid(path, "write an object")),
        (Value::Array(_), other, _) if !other.is_array() => return Err(Stall::invalid(path, "write a list")),
        (ours, theirs, _) => *ours = theirs.clone(),
    }
    Ok(())
}
