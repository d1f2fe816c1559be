//! `spec.statefulSet`, merged over our StatefulSet by upstream's rules.

mod checks;
mod defaults;
mod merge;
mod schema;

use evenkeel::{Plan, Stall};
use evenkeel_blocks::json::{items, text};
use serde_json::{Map, Value, json};

use crate::MongoDb;
use crate::mongod_config::MongodConfig;
use crate::spec::Spec;
use crate::stateful_set_json::{CONTAINER, claim, containers, each, named, pod};

pub const FIELD: &str = "spec.statefulSet.spec";
pub const POD: &str = "spec.statefulSet.spec.template.spec";
const AGENT_CONTAINERS: [&str; 3] = ["mongodb-agent", "mongod-posthook", "mongodb-agent-readinessprobe"];
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// The part of `spec.statefulSet` that has an effect, in the shape of a StatefulSet.
pub struct Overrides(Value);

impl Overrides {
    /// Reports the other fields as unsupported, unless the set already behaves as they ask.
    pub fn new(spec: &Spec, plan: &mut Plan<MongoDb>) -> Result<Self, Stall> {
        let mut usable: Map<String, Value> = Map::new();
        for (name, value) in spec.stateful_set.spec.iter().filter(|(_, value)| !value.is_null()) {
            match name.as_str() {
                "template" | "selector" | "volumeClaimTemplates" | "revisionHistoryLimit" => {
                    usable.insert(name.clone(), value.clone());
                }
                "replicas" if *value == spec.members => {}
                "replicas" => {
                    return Err(Stall::invalid(&format!("{FIELD}.{name}"), "remove it; spec.members gives the size"));
                }
                _ if is_satisfied(name, value) => {}
                _ => plan.unsupported(format!("{FIELD}.{name}")),
            }
        }
        let mut usable: Value = usable.into();
        for list in ["containers", "initContainers"] {
            if let Some(Value::Array(containers)) = usable.pointer_mut(&format!("/template/spec/{list}")) {
                containers.retain(|container| !AGENT_CONTAINERS.contains(&text(&container["name"])));
            }
        }
        schema::remove_unknown_fields(&mut usable)?.into_iter().for_each(|field| plan.unsupported(field));
        remove_command(&mut usable, plan);

        let metadata = &spec.stateful_set.metadata;
        let set = json!({"metadata": {"labels": metadata.labels, "annotations": metadata.annotations}, "spec": usable});
        for (path, labels) in [("", &set["metadata"]), (".spec.template", &set["spec"]["template"]["metadata"])] {
            if labels["labels"].get(MANAGED_BY).is_some_and(|manager| manager != "evenkeel") {
                plan.unsupported(format!("spec.statefulSet{path}.metadata.labels[{MANAGED_BY}]"));
            }
        }
        Ok(Self(set))
    }

    pub fn mounts(&self, volume: &str) -> bool {
        containers(pod(&self.0)).any(|container| named(&container["volumeMounts"], volume).is_object())
    }

    pub fn has_claim(&self, name: &str) -> bool {
        claim(&self.0, name).is_some()
    }

    pub fn apply(&self, set: &mut Value, config: &MongodConfig) -> Result<(), Stall> {
        checks::before_merging(&self.0, config)?;
        let theirs = pod(&self.0);
        defaults::rename_volumes(&mut set["spec"]["template"]["spec"], |name| {
            self.has_claim(name) || named(&theirs["volumes"], name).is_object()
        });
        merge::merge(set, &self.0, "");
        // A selector that the pods do not match is refused by the API server.
        let labels = json!({"metadata": {"labels": set["spec"]["selector"]["matchLabels"]}});
        merge::merge(&mut set["spec"]["template"], &labels, "");
        defaults::resolve_conflicts(&mut set["spec"]["template"]["spec"], theirs, config);
        checks::after_merging(set, &self.0["spec"]["template"]["metadata"]["labels"])
    }
}

/// Whether a set behaves as this field asks anyway: members join and restart in turn, and claims are kept.
fn is_satisfied(name: &str, value: &Value) -> bool {
    match name {
        "serviceName" | "podManagementPolicy" => true,
        "updateStrategy" => value["type"] != "OnDelete" && value["rollingUpdate"]["partition"].as_u64() < Some(1),
        "persistentVolumeClaimRetentionPolicy" => value["whenDeleted"] != "Delete" && value["whenScaled"] != "Delete",
        "minReadySeconds" => *value == 0,
        _ => false,
    }
}

/// A command that was written for upstream waits for the agent.
fn remove_command(spec: &mut Value, plan: &mut Plan<MongoDb>) {
    for mongod in each(spec, "/template/spec/containers").filter(|container| container["name"] == CONTAINER) {
        for field in ["command", "args"] {
            let words: Value = mongod.as_object_mut().and_then(|fields| fields.remove(field)).unwrap_or_default();
            if items(&words).iter().any(|word| word != "") {
                plan.unsupported(format!("{POD}.containers[mongod].{field}"));
            }
        }
    }
}
