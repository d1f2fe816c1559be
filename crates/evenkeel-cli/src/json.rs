//! Looks into objects of any shape, without failing.

pub use evenkeel_blocks::json::{items, name, text};
use serde_json::Value;

pub fn namespace(object: &Value) -> &str {
    text(&object["metadata"]["namespace"])
}

pub fn annotation<'a>(object: &'a Value, name: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][name].as_str()
}

/// `Kind/name`.
pub fn title(object: &Value) -> String {
    format!("{}/{}", text(&object["kind"]), name(object))
}

/// `Kind/namespace/name`, which tells it from all others.
pub fn full_title(object: &Value) -> String {
    let parts = [text(&object["kind"]), namespace(object), name(object)];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<&str>>().join("/")
}
