//! The parts of an object that a manager owns, by its field set in the `FieldsV1` format.

use serde_json::{Map, Value};

use crate::object::items;

/// Copies the fields that `set` names from `source` into `target`, wherever `target` has no value of its own.
pub fn graft(target: &mut Value, source: &Value, set: &Value) {
    let parts: Vec<(&String, &Value)> =
        set.as_object().into_iter().flatten().filter(|(name, _)| *name != ".").collect();
    if parts.is_empty() && target.is_null() && set.is_object() {
        // With the mark `.`, the manager owns that it exists and nothing in it.
        *target = match source {
            Value::Object(_) if set.get(".").is_some() => Map::new().into(),
            Value::Array(_) if set.get(".").is_some() => Value::Array(Vec::new()),
            whole => whole.clone(),
        };
    }
    let mut keys: Vec<Map<String, Value>> = Vec::new();
    for (name, part) in parts {
        match name.split_once(':') {
            Some(("f", field)) if !source[field].is_null() && (target.is_null() || target.is_object()) => {
                graft(&mut target[field], &source[field], part);
            }
            Some(("k", key)) => {
                let key: Map<String, Value> = serde_json::from_str(key).unwrap_or_default();
                graft_item(target, source, &key, part);
                keys.push(key);
            }
            Some(("v", value)) => {
                let value: Value = serde_json::from_str(value).unwrap_or_default();
                if items(source).contains(&value) && !items(target).contains(&value) {
                    as_list(target).into_iter().for_each(|list| list.push(value.clone()));
                }
            }
            _ => {}
        }
    }
    if let Some((list, key)) = target.as_array_mut().zip(keys.first()) {
        // Another order would be another pod template.
        let position =
            |item: &Value| items(source).iter().position(|twin| key.keys().all(|field| twin[field] == item[field]));
        if list.iter().all(|item| position(item).is_some()) {
            list.sort_by_cached_key(position);
        }
    }
}

fn graft_item(target: &mut Value, source: &Value, key: &Map<String, Value>, set: &Value) {
    let has_key = |item: &Value| key.iter().all(|(field, value)| item[field] == *value);
    let Some(original) = items(source).iter().find(|item| has_key(item)) else { return };
    // Whoever owns only a field of an item must not bring back an item that its owner has dropped.
    let owns_item = set.get(".").is_some() || set.as_object().is_some_and(Map::is_empty);
    match items(target).iter().position(has_key) {
        Some(index) => graft(&mut target[index], original, set),
        None if owns_item => {
            let mut item: Value = key.clone().into();
            graft(&mut item, original, set);
            as_list(target).into_iter().for_each(|list| list.push(item.clone()));
        }
        None => {}
    }
}

fn as_list(value: &mut Value) -> Option<&mut Vec<Value>> {
    if value.is_null() {
        *value = Value::Array(Vec::new());
    }
    value.as_array_mut()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn grafted(mut target: Value, set: Value) -> Value {
        let source = json!({
            "containers": [{"name": "proxy", "image": "p", "default": 1}, {"name": "app", "image": "old", "tty": true}],
            "tolerations": [{"key": "k"}],
            "tags": ["a", "b"],
        });
        graft(&mut target, &source, &set);
        target
    }

    #[test]
    fn only_the_owned_fields_are_copied_and_in_their_order() {
        let set = json!({
            "f:containers": {
                r#"k:{"name":"app"}"#: {"f:tty": {}, "f:image": {}},
                r#"k:{"name":"proxy"}"#: {".": {}, "f:image": {}, "f:name": {}},
            },
            "f:tolerations": {},
            "f:tags": {r#"v:"b""#: {}},
            "f:gone": {},
        });
        assert_eq!(
            grafted(json!({"containers": [{"name": "app", "image": "new"}]}), set),
            json!({
                "containers": [{"name": "proxy", "image": "p"}, {"name": "app", "image": "new", "tty": true}],
                "tolerations": [{"key": "k"}],
                "tags": ["b"],
            })
        );
    }

    #[test]
    fn a_field_of_an_item_that_was_dropped_does_not_bring_it_back() {
        let target = json!({"containers": [{"name": "other"}]});
        assert_eq!(grafted(target.clone(), json!({"f:containers": {r#"k:{"name":"app"}"#: {"f:tty": {}}}})), target);
    }
}
