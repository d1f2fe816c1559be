//! Plain JSON of objects.

use serde_json::{Map, Value, json};

/// The keys of a Secret or a ConfigMap.
pub fn data_keys(object: &Value) -> impl Iterator<Item = &String> {
    object["data"].as_object().into_iter().flat_map(Map::keys)
}

/// Drops nulls and what is then empty, outside lists. Applying an empty object over a full one would store null.
///
/// A field of one of the names in `kept` may be empty.
pub fn without_blanks(mut value: Value, kept: &[&str]) -> Value {
    if let Value::Object(fields) = &mut value {
        fields.values_mut().for_each(|field| *field = without_blanks(field.take(), kept));
        // An empty selector is how a part opts out of the one that it would inherit.
        fields.retain(|name, field| {
            let is_empty = *field == json!({}) || *field == json!([]);
            !field.is_null() && (!is_empty || name == "nodeSelector" || kept.contains(&name.as_str()))
        });
    }
    value
}
