//! Places in a template, which can hold anything. [`services`](super::services) has the notation.

use serde_json::{Map, Value};

/// A place, and the key that `*` stood for on the way there.
pub struct Place {
    pub path: Vec<String>,
    pub key: String,
}

pub fn places(template: &Value, pattern: &str) -> Vec<Place> {
    let mut places = vec![Place { path: Vec::new(), key: String::new() }];
    for segment in pattern.split('.').filter(|segment| !segment.is_empty()) {
        let step = |place: Place| -> Vec<Place> {
            let here = get(template, &place.path);
            let below = |name: &str, key: &str| Place {
                path: [&place.path[..], &[name.to_owned()]].concat(),
                key: key.to_owned(),
            };
            match (segment, segment.strip_suffix('?')) {
                ("*", _) => here.as_object().into_iter().flat_map(Map::keys).map(|key| below(key, key)).collect(),
                (_, Some(name)) if here[name].is_null() => Vec::new(),
                (name, optional) => vec![below(optional.unwrap_or(name), &place.key)],
            }
        };
        places = places.into_iter().flat_map(step).collect();
    }
    places
}

pub fn get(template: &Value, path: impl IntoIterator<Item = impl AsRef<str>>) -> &Value {
    path.into_iter().fold(template, |value, name| &value[name.as_ref()])
}

/// Makes the objects on the way. The error is the path of a value on the way that is something else.
pub fn entry(template: &mut Value, path: impl IntoIterator<Item = impl AsRef<str>>) -> Result<&mut Value, String> {
    let (mut value, mut walked) = (template, String::new());
    for name in path {
        if !(value.is_null() || value.is_object()) {
            return Err(walked);
        }
        value = &mut value[name.as_ref()];
        walked.extend([".", name.as_ref()]);
    }
    Ok(value)
}

/// Sets each place that has no value. Upstream reads an empty string as none.
pub fn fill(template: &mut Value, pattern: &str, default: &Value) -> Result<(), String> {
    for place in places(template, pattern).into_iter().filter(|_| !default.is_null()) {
        let value = entry(template, &place.path)?;
        if value.is_null() || *value == "" {
            *value = default.clone();
        }
    }
    Ok(())
}
