//! Reading objects that are other people's, and so may lack any field.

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

/// Whether an object has been asked to go.
pub fn is_terminating(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

/// One of the conditions in `status`, unless it describes an older generation of `object`.
pub fn current_condition<'a>(object: &Value, status: &'a Value, name: &str) -> Option<&'a Value> {
    let is_current = |condition: &&Value| {
        condition["observedGeneration"]
            .as_i64()
            .is_none_or(|seen| Some(seen) >= object["metadata"]["generation"].as_i64())
    };
    items(&status["conditions"]).iter().filter(is_current).find(|condition| condition["type"] == name)
}

/// Of several objects that cannot coexist, the one that sorts first by this stays.
pub fn seniority(object: &Value) -> [&str; 3] {
    ["creationTimestamp", "namespace", "name"].map(|field| text(&object["metadata"][field]))
}

/// A condition's reason, and its message if it has one.
pub(crate) fn explanation(condition: &Value) -> String {
    [text(&condition["reason"]), text(&condition["message"])].join(": ").trim_end_matches(": ").to_owned()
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
