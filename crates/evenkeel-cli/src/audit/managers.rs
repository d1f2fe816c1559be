//! Finds who wrote a field, as far as `managedFields` can tell.

use serde_json::Value;

use crate::json::{items, text};

/// Removing a field leaves no trace of who did it.
pub const UNKNOWN: &str = "(unknown)";

fn entries(object: &Value) -> &[Value] {
    items(&object["metadata"]["managedFields"])
}

/// The manager whose fields reach furthest along `path` and, of several, the one that wrote last.
pub fn owner<'a>(object: &'a Value, path: &str) -> Option<&'a str> {
    let ranked =
        entries(object).iter().map(|entry| (matched_length(&entry["fieldsV1"], path), text(&entry["time"]), entry));
    ranked.filter(|(length, ..)| *length > 0).max_by_key(|(length, time, _)| (*length, *time))?.2["manager"].as_str()
}

/// The manager that changed `before` into `after`: it gained fields, or else its time moved.
pub fn writer<'a>(before: &Value, after: &'a Value) -> Option<&'a str> {
    let earlier = |entry: &Value| {
        let is_same =
            |old: &&Value| ["manager", "operation", "subresource"].iter().all(|field| old[field] == entry[field]);
        entries(before).iter().find(is_same).unwrap_or(&Value::Null)
    };
    let gained = entries(after).iter().find(|entry| !covers(&earlier(entry)["fieldsV1"], &entry["fieldsV1"]));
    gained.or_else(|| entries(after).iter().find(|entry| earlier(entry)["time"] != entry["time"]))?["manager"].as_str()
}

fn covers(set: &Value, other: &Value) -> bool {
    other.as_object().into_iter().flatten().all(|(name, part)| set.get(name).is_some_and(|own| covers(own, part)))
}

/// How many characters of `path` a field set follows. A list's items are named `[key]` or `[index]` there.
fn matched_length(set: &Value, path: &str) -> usize {
    let follow = |(name, part): (&String, &Value)| {
        let step = match (name.strip_prefix("f:"), path.strip_prefix('[').and_then(|rest| rest.split_once(']'))) {
            (Some(field), _) if path.strip_prefix(field)?.chars().next().is_none_or(|next| ".[".contains(next)) => {
                field
            }
            (None, Some((key, _))) if name.contains(&format!("\"{key}\"")) => &path[..key.len() + 2],
            _ => return None,
        };
        Some(step.len() + matched_length(part, path[step.len()..].trim_start_matches('.')))
    };
    set.as_object().into_iter().flatten().filter_map(follow).max().unwrap_or(0)
}
