//! Lookups in a pod spec that is JSON, since the user's overrides may have fields that k8s-openapi's types would drop.

use std::path::Path;

use evenkeel_blocks::json::{items, text};
use serde_json::Value;

/// The name of mongod's container. Sidecars do not count towards a member's health.
pub const CONTAINER: &str = "mongod";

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
    let mounts: &[Value] = items(&named(&pod["containers"], CONTAINER)["volumeMounts"]);
    mounts.iter().find(|mount| Path::new(text(&mount["mountPath"])) == Path::new(path))
}
