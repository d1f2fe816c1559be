//! Between an operator's types and JSON.

use std::any::Any;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::blocked::Blocked;
use crate::object::text;

/// Reads an observed object as one of k8s-openapi's types, or as a struct with just the fields that you need.
///
/// The error names the object and the field, and never a value.
pub fn read<T: DeserializeOwned>(object: &Value) -> Result<T, Blocked> {
    serde_path_to_error::deserialize(object).map_err(|error| {
        let (kind, name) = (object["kind"].as_str().unwrap_or("object"), text(&object["metadata"]["name"]));
        let remedy = explain_decoding(&error.inner().to_string());
        Blocked::stall("InvalidInput", format!("{} of {kind}/{name} cannot be read; {remedy}", error.path()))
    })
}

/// What is JSON already is not copied. What cannot become JSON is null, which is no manifest.
pub fn to_json(mut body: impl Serialize + 'static) -> Value {
    match (&mut body as &mut dyn Any).downcast_mut::<Value>() {
        Some(json) => json.take(),
        None => serde_json::to_value(body).unwrap_or_default(),
    }
}

/// Serde quotes the value that it refused, and a spec can hold secrets.
pub fn explain_decoding(error: &str) -> String {
    match (error.rsplit_once(", expected "), error.strip_prefix("missing field ")) {
        (Some((_, expected)), _) if expected.starts_with("struct ") => "write an object".to_owned(),
        (Some((_, "i32" | "i64" | "u16" | "u32" | "u64")), _) => "write a whole number that is in range".to_owned(),
        (Some((_, expected)), _) => format!("write {expected}"),
        (None, Some(field)) => format!("add the field {field}"),
        (None, None) => "the value cannot be read; see `kubectl explain` for its form".to_owned(),
    }
}
