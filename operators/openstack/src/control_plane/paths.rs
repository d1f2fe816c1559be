//! Places in a template, which can hold anything. [`row`](super::row) has the notation.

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

/// Gives each place that has no value the default for its key. Upstream reads an empty string as none.
pub fn fill(template: &mut Value, pattern: &str, default: impl Fn(&str) -> Value) -> Result<(), String> {
    for Place { path, key } in places(template, pattern) {
        let (default, is_unset) = (default(&key), |value: &Value| value.is_null() || value == "");
        if !default.is_null() && is_unset(get(template, &path)) {
            *entry(template, &path)? = default;
        }
    }
    Ok(())
}

/// A condition is empty, which always holds, or alternatives with `|` between them. Each is `PATH=TEXT`, `PATH` for a
/// value that is not false, zero or empty, or `!PATH` for one that is. `{*}` stands for `key`.
pub fn holds(template: &Value, condition: &str, key: &str) -> bool {
    let value = |path: &str| get(template, path.split('.').map(|name| if name == "{*}" { key } else { name }));
    let is_set =
        |path: &str| ![Value::Null, false.into(), 0.into(), "".into(), Map::new().into()].contains(value(path));
    condition.is_empty()
        || condition.split('|').any(|term| match (term.split_once('='), term.strip_prefix('!')) {
            (Some((path, text)), _) => *value(path) == text.replace("{*}", key),
            (None, Some(path)) => !is_set(path),
            (None, None) => is_set(term),
        })
}
