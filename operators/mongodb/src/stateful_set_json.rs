//! Lookups in a StatefulSet as JSON. The user's overrides may have fields that k8s-openapi's types would drop.

use std::path::Path;

use evenkeel_blocks::json::{items, name, text};
use serde_json::Value;

/// The name of mongod's container. Sidecars do not count towards a member's health.
pub const CONTAINER: &str = "mongod";
pub const CLAIMS: &str = "/spec/volumeClaimTemplates";

/// The item of this name in a list, or null.
pub fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    items(list).iter().find(|item| item["name"] == name).unwrap_or(&Value::Null)
}

/// A pod's containers, and then its init containers.
pub fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    items(&pod["containers"]).iter().chain(items(&pod["initContainers"]))
}

/// What mongod's container mounts at this very path.
pub fn mount_at<'a>(pod: &'a Value, path: &str) -> Option<&'a Value> {
    let mounts = items(&named(&pod["containers"], CONTAINER)["volumeMounts"]);
    mounts.iter().find(|mount| Path::new(text(&mount["mountPath"])) == Path::new(path))
}

pub fn pod(set: &Value) -> &Value {
    &set["spec"]["template"]["spec"]
}

pub fn claims(set: &Value) -> &[Value] {
    items(&set["spec"]["volumeClaimTemplates"])
}

pub fn claim<'a>(set: &'a Value, volume: &str) -> Option<&'a Value> {
    claims(set).iter().find(|claim| name(claim) == volume)
}

/// The items of the list at this JSON pointer.
pub fn each<'a>(object: &'a mut Value, list: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    object.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten()
}
