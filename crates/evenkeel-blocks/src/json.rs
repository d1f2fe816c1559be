//! Reading objects that are other people's, and so may lack any field.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde::Deserialize;
use serde_json::Value;

/// A string's text, and nothing for any other value.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A list's items, and none for any other value.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// An object's name.
pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

/// An object's namespace.
pub fn namespace(object: &Value) -> &str {
    text(&object["metadata"]["namespace"])
}

/// One of an object's labels.
pub fn label<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["labels"][key].as_str()
}

/// One of an object's annotations.
pub fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

/// An object's generation.
pub fn generation(object: &Value) -> Option<i64> {
    object["metadata"]["generation"].as_i64()
}

/// An object's owners.
pub fn owners(object: &Value) -> Vec<OwnerReference> {
    Vec::deserialize(&object["metadata"]["ownerReferences"]).unwrap_or_default()
}

/// One value of a ConfigMap.
pub fn data<'a>(config_map: &'a Value, key: &str) -> Option<&'a str> {
    config_map["data"][key].as_str()
}

/// Whether an object has been asked to go.
pub fn is_terminating(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

/// One of the conditions in `status`, unless it describes an older generation of `object`.
pub fn current_condition<'a>(object: &Value, status: &'a Value, name: &str) -> Option<&'a Value> {
    let is_current = |c: &&Value| c["observedGeneration"].as_i64().is_none_or(|seen| Some(seen) >= generation(object));
    items(&status["conditions"]).iter().filter(is_current).find(|condition| condition["type"] == name)
}

/// Of several objects that cannot coexist, the one that sorts first by this stays.
pub fn seniority(object: &Value) -> [&str; 3] {
    ["creationTimestamp", "namespace", "name"].map(|field| text(&object["metadata"][field]))
}

/// As a JSON merge patch, but null removes nothing.
pub fn merge(into: &mut Value, patch: &Value) {
    match (into, patch) {
        (_, Value::Null) => {}
        (Value::Object(into), Value::Object(patch)) => {
            for (name, value) in patch.iter().filter(|(_, value)| !value.is_null()) {
                merge(into.entry(name).or_insert(Value::Null), value);
            }
        }
        (into, patch) => *into = patch.clone(),
    }
}
