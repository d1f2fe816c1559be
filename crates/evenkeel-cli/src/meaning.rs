//! How two versions of an object differ, and whether that means anything.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use evenkeel::Quantity;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::json::text;

/// On a pod template of ours: keyed digests of the inputs that its pods restart on, by name.
const INPUTS_ANNOTATION: &str = "evenkeel.dev/inputs";
/// On a replica set's: mongod's configuration, as JSON.
const MONGOD_CONFIG_ANNOTATION: &str = "evenkeel.dev/mongod.conf";
const MAX_VALUE_LENGTH: usize = 100;
/// Whether two items may swap places is asked of each pair, so a longer list is taken to be ordered.
const MAX_REORDERABLE_ITEMS: usize = 2000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Difference {
    /// `spec.containers[app].image`.
    pub path: String,
    pub how: How,
    /// Whether it changes behaviour.
    pub matters: bool,
    /// Short values, other than those of variables and inputs.
    pub before: Option<String>,
    pub after: Option<String>,
    /// Hashes of the two values, whatever they are.
    #[serde(skip)]
    pub fingerprints: [u64; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum How {
    Added,
    Removed,
    Changed,
    Reordered,
    /// As `1Gi` for `1024Mi`, or an empty list for none.
    Respelled,
}

pub fn differences(before: &Value, after: &Value) -> Vec<Difference> {
    let mut found: Vec<Difference> = Vec::new();
    walk("", "", before, after, &mut found);
    found
}

fn walk(path: &str, field: &str, before: &Value, after: &Value, found: &mut Vec<Difference>) {
    let is_map = |value: &Value| value.is_object() || (value.is_null() && is_plain_map(field));
    match (before, after) {
        _ if before == after => {}
        _ if is_blank(field, before) && is_blank(field, after) => {
            found.push(Difference::new(path, How::Respelled, false))
        }
        _ if field == INPUTS_ANNOTATION => found.extend(changed_inputs(path, before, after)),
        _ if field == MONGOD_CONFIG_ANNOTATION && before.is_string() && after.is_string() => {
            found.extend(changed_options(path, before, after))
        }
        _ if is_map(before) && is_map(after) => {
            let fields: BTreeSet<&String> =
                [before, after].into_iter().filter_map(Value::as_object).flat_map(Map::keys).collect();
            for field in fields {
                let path = if path.is_empty() { field.clone() } else { format!("{path}.{field}") };
                walk(&path, field, &before[field], &after[field], found);
            }
        }
        (Value::Array(before), Value::Array(after)) => list(path, field, before, after, found),
        _ if is_same_amount(path, field, before, after) => found.push(Difference::new(path, How::Respelled, false)),
        _ => {
            let how = match (before, after) {
                (Value::Null, _) => How::Added,
                (_, Value::Null) => How::Removed,
                _ => How::Changed,
            };
            let fingerprints = [before, after].map(fingerprint);
            let [before, after] = [before, after].map(|value| shown(value).filter(|_| field != "value"));
            found.push(Difference { before, after, fingerprints, ..Difference::new(path, how, true) });
        }
    }
}

fn list(path: &str, field: &str, before: &[Value], after: &[Value], found: &mut Vec<Difference>) {
    // Items with no key of their own are their own keys.
    let by_name = keyed(before, |item| key(field, item)).zip(keyed(after, |item| key(field, item)));
    let by_value = || {
        let (old, new) =
            keyed(before, |item| Some(item.to_string())).zip(keyed(after, |item| Some(item.to_string())))?;
        old.keys().eq(new.keys()).then_some((old, new))
    };
    let Some((old, new)) = by_name.or_else(by_value) else {
        if before.len() != after.len() {
            return found.push(Difference {
                fingerprints: [before, after].map(fingerprint),
                ..Difference::new(path, How::Changed, true)
            });
        }
        return (0..before.len())
            .for_each(|index| walk(&format!("{path}[{index}]"), "", &before[index], &after[index], found));
    };
    for key in old.keys().chain(new.keys()).collect::<BTreeSet<&String>>() {
        let [was, is] = [(&old, before), (&new, after)]
            .map(|(keys, list)| keys.get(key).map_or(&Value::Null, |index| &list[*index]));
        walk(&format!("{path}[{key}]"), "", was, is, found);
    }

    let mut kept: Vec<(usize, usize)> = old.iter().filter_map(|(key, index)| Some((*index, *new.get(key)?))).collect();
    kept.sort_unstable();
    let places: Vec<usize> = kept.into_iter().map(|(_, place)| place).collect();
    if !places.is_sorted() {
        let pairs = places
            .iter()
            .enumerate()
            .flat_map(|(index, first)| places[index..].iter().map(move |second| (first, second)));
        let mut swapped = pairs.filter(|(first, second)| first > second);
        let matters = places.len() > MAX_REORDERABLE_ITEMS
            || swapped.any(|(a, b)| order_matters(path, field, &after[*a], &after[*b]));
        found.push(Difference::new(path, How::Reordered, matters));
    }
}

/// Each item's index by its key, if all have one and no two share it.
fn keyed(list: &[Value], key: impl Fn(&Value) -> Option<String>) -> Option<BTreeMap<String, usize>> {
    let indexes: BTreeMap<String, usize> =
        list.iter().enumerate().map(|(index, item)| Some((key(item)?, index))).collect::<Option<_>>()?;
    (indexes.len() == list.len()).then_some(indexes)
}

fn key(list: &str, item: &Value) -> Option<String> {
    let field = match list {
        "volumeMounts" => "mountPath",
        "volumeDevices" => "devicePath",
        "items" => "path",
        "conditions" => "type",
        _ => "name",
    };
    item[field].as_str().map(str::to_owned)
}

/// Whether it makes a difference which of two items comes first. In a list that is not known, it does.
fn order_matters(path: &str, list: &str, a: &Value, b: &Value) -> bool {
    let either = |holds: fn(&Value, &Value) -> bool| holds(a, b) || holds(b, a);
    match list {
        // `$(VAR)` expands only from earlier entries.
        "env" => {
            a["name"] == b["name"]
                || either(|a, b| text(&a["value"]).replace("$$", " ").contains(&format!("$({})", text(&b["name"]))))
        }
        // A parent that is mounted later can hide its child.
        "volumeMounts" => either(|a, b| std::path::Path::new(text(&a["mountPath"])).starts_with(text(&b["mountPath"]))),
        // The first toleration that matches sets how long the pod may stay.
        "tolerations" => a["tolerationSeconds"] != b["tolerationSeconds"],
        "volumes" | "volumeDevices" | "ports" | "conditions" | "finalizers" | "ownerReferences"
        | "matchExpressions" => false,
        "items" => !path.contains("volumes["),
        "add" | "drop" => !path.contains("capabilities"),
        "values" => !path.contains("matchExpressions"),
        _ => true,
    }
}

/// Maps for which empty means the same as absent, unlike `emptyDir`.
fn is_plain_map(field: &str) -> bool {
    [
        "metadata",
        "labels",
        "annotations",
        "resources",
        "limits",
        "requests",
        "securityContext",
        "nodeSelector",
        "status",
        "data",
    ]
    .contains(&field)
}

fn is_blank(field: &str, value: &Value) -> bool {
    value.is_null()
        || value.as_array().is_some_and(Vec::is_empty)
        || (is_plain_map(field) && value.as_object().is_some_and(Map::is_empty))
}

fn is_same_amount(path: &str, field: &str, before: &Value, after: &Value) -> bool {
    let parent: &str = path.strip_suffix(field).unwrap_or_default();
    let amount = |value: &Value| shown(value)?.parse::<Quantity>().ok();
    (field == "sizeLimit" || parent.ends_with("limits.") || parent.ends_with("requests."))
        && amount(before).is_some_and(|old| Some(old) == amount(after))
}

fn changed_inputs(path: &str, before: &Value, after: &Value) -> Vec<Difference> {
    let [old, new] =
        [before, after].map(|inputs| serde_json::from_str::<Map<String, Value>>(text(inputs)).unwrap_or_default());
    let changed: BTreeSet<&String> =
        old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name)).collect();
    let paths =
        changed.iter().map(|name| format!("the input {name}")).chain(changed.is_empty().then(|| path.to_owned()));
    paths.map(|path| Difference::new(&path, How::Changed, true)).collect()
}

/// An option can be a password, so only numbers and switches are shown.
fn changed_options(path: &str, before: &Value, after: &Value) -> Vec<Difference> {
    fn flatten(prefix: &str, value: Value, options: &mut Map<String, Value>) {
        match value {
            Value::Object(section) => {
                section.into_iter().for_each(|(name, inner)| flatten(&format!("{prefix}.{name}"), inner, options))
            }
            leaf => _ = options.insert(prefix.trim_start_matches('.').to_owned(), leaf),
        }
    }
    let [old, new] = [before, after].map(|file| {
        let mut options = Map::new();
        flatten("", serde_json::from_str(text(file)).unwrap_or_default(), &mut options);
        Value::from(options)
    });
    let mut found = differences(&old, &new);
    for option in &mut found {
        if [&old, &new]
            .iter()
            .any(|options| !matches!(options[&option.path], Value::Null | Value::Bool(_) | Value::Number(_)))
        {
            (option.before, option.after) = (None, None);
        }
        option.path = format!("the option {}", option.path);
    }
    if found.is_empty() { vec![Difference::new(path, How::Changed, true)] } else { found }
}

pub fn fingerprint(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

fn shown(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => (text.len() <= MAX_VALUE_LENGTH && !text.contains('\n')).then(|| text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

impl Difference {
    fn new(path: &str, how: How, matters: bool) -> Self {
        Self { path: path.to_owned(), how, matters, before: None, after: None, fingerprints: [0; 2] }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let how = format!("{:?}", self.how).to_lowercase();
        match (&self.before, &self.after, self.how) {
            (Some(before), Some(after), _) => write!(f, "{}: {before} -> {after}", self.path),
            (None, Some(value), How::Added) | (Some(value), None, How::Removed) => {
                write!(f, "{}: {how} {value}", self.path)
            }
            _ if !self.matters => write!(f, "{}: {how}, which means nothing", self.path),
            _ => write!(f, "{}: {how}", self.path),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn said(before: Value, after: Value) -> Vec<String> {
        differences(&before, &after).iter().map(Difference::to_string).collect()
    }

    #[test]
    fn a_swap_matters_only_where_order_does() {
        let variable = |name: &str, value: &str| json!({"name": name, "value": value});
        for (list, a, b, matters) in [
            ("volumes", json!({"name": "a"}), json!({"name": "b"}), false),
            ("ports", json!({"containerPort": 1}), json!({"containerPort": 2}), false),
            ("env", variable("A", "$(ELSEWHERE)"), variable("B", "$$(A)"), false),
            ("env", variable("A", "1"), variable("B", "x$(A)"), true),
            ("env", variable("A", "1"), variable("A", "2"), true),
            ("volumeMounts", json!({"mountPath": "/a"}), json!({"mountPath": "/ab"}), false),
            ("volumeMounts", json!({"mountPath": "/a"}), json!({"mountPath": "/a/b"}), true),
            ("tolerations", json!({"key": "a"}), json!({"key": "b"}), false),
            ("initContainers", json!({"name": "a"}), json!({"name": "b"}), true),
            ("envFrom", json!({"prefix": "a"}), json!({"prefix": "b"}), true),
            ("args", json!("a"), json!("b"), true),
        ] {
            let found = differences(&json!({list: [a, b]}), &json!({list: [b, a]}));
            assert_eq!(found, [Difference::new(list, How::Reordered, matters)], "{a} and {b}");
        }
    }

    #[test]
    fn fields_are_named_by_key_and_variables_keep_their_values_to_themselves() {
        let pod = |image: &str, password: &str, memory: &str| {
            let env = [json!({"name": "PASSWORD", "value": password})];
            json!({"containers": [{"name": "app", "image": image, "env": env, "resources": {"limits": {"memory": memory}}}]})
        };
        let expected = [
            "containers[app].env[PASSWORD].value: changed",
            "containers[app].image: a:1 -> a:2",
            "containers[app].resources.limits.memory: respelled, which means nothing",
        ];
        assert_eq!(said(pod("a:1", "old", "1Gi"), pod("a:2", "new", "1024Mi")), expected);
        assert_eq!(
            said(json!({"emptyDir": {}, "args": []}), json!({})),
            ["args: respelled, which means nothing", "emptyDir: removed"]
        );
        assert_eq!(
            said(
                json!({INPUTS_ANNOTATION: r#"{"a":"1","b":"1"}"#}),
                json!({INPUTS_ANNOTATION: r#"{"a":"1","b":"2"}"#})
            ),
            ["the input b: changed"]
        );
    }

    #[test]
    fn mongods_options_are_named_and_their_text_is_not_shown() {
        let file = |config: Value| json!({MONGOD_CONFIG_ANNOTATION: config.to_string()});
        let before = file(json!({"net": {"port": 1}, "security": {"ldap": {"password": "old"}}}));
        let after =
            file(json!({"net": {"port": 2}, "security": {"ldap": {"password": "new"}}, "log": {"quiet": true}}));
        let expected = ["log.quiet: added true", "net.port: 1 -> 2", "security.ldap.password: changed"];
        assert_eq!(said(before, after), expected.map(|line| format!("the option {line}")));
    }
}
