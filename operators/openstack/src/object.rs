//! Reading objects as types. A spec or status that cannot be read counts as empty, so an odd object stalls no other.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

pub fn spec_of<T: DeserializeOwned + Default>(object: &Value) -> T {
    evenkeel::read(&object["spec"]).unwrap_or_default()
}

pub fn status_of<T: DeserializeOwned + Default>(object: &Value) -> T {
    evenkeel::read(&object["status"]).unwrap_or_default()
}

pub fn label<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["labels"][key].as_str()
}

pub fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

/// The keys of a Secret or a ConfigMap.
pub fn data_keys(object: &Value) -> impl Iterator<Item = &String> {
    object["data"].as_object().into_iter().flat_map(Map::keys)
}

/// Drops nulls and what is then empty, outside lists. Applying an empty object over a full one would store null.
pub fn without_blanks(mut value: Value) -> Value {
    if let Value::Object(fields) = &mut value {
        fields.values_mut().for_each(|field| *field = without_blanks(field.take()));
        // An empty selector is how a part opts out of the one that it would inherit.
        fields.retain(|name, field| {
            !field.is_null() && (*field != json!({}) || name == "nodeSelector") && *field != json!([])
        });
    }
    value
}
