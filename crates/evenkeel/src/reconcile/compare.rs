//! Where a live object departs from our intent.
//!
//! The walk follows the intent, so server defaults and other managers' fields are never looked at. Beside it runs
//! our entry in `managedFields`, which says how each list is keyed, and whether a field is still ours.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::object::{Live, Quantity, digest, items, text};

/// Fields whose value, or each of whose entries, is a quantity.
const QUANTITIES: [&str; 6] = ["limits", "requests", "hard", "overhead", "sizeLimit", "divisor"];
/// Lists that are merged by key although their order has meaning.
const ORDERED: [&str; 2] = ["env", "initContainers"];

#[derive(Clone, Debug)]
pub struct Difference<'a> {
    /// For people: `spec.template.spec.containers[app].image`.
    pub path: String,
    /// Whether the field is still ours.
    pub owned: bool,
    /// Whether the value differs, rather than only its owner.
    pub changed: bool,
    intended: &'a Value,
    found: &'a Value,
    /// The path in the `FieldsV1` format.
    fields: Vec<String>,
}

impl Difference<'_> {
    /// Whether it is among the differences that a write leaves behind.
    pub fn survives(&self, after: &[Difference<'_>]) -> bool {
        after.iter().any(|other| other.path == self.path && other.found == self.found)
    }
}

pub fn differences<'a>(intent: &'a Value, live: &'a Live) -> Vec<Difference<'a>> {
    // Nobody can have taken a field then, so `managedFields` need not be parsed.
    if live.meta.sole_manager && is_contained(intent, live.json()) {
        return Vec::new();
    }
    let mut walk = Walk { trail: Vec::new(), found: Vec::new(), buffer: String::new() };
    walk.value(intent, live.json(), live.our_fields().map_or(Ownership::Lost, Ownership::Parts));
    walk.found
}

/// Whether `found` has all of `intended`, in the same order and spelling. An object that came in a list has no kind.
fn is_contained(intended: &Value, found: &Value) -> bool {
    match (intended, found) {
        (Value::Object(fields), Value::Object(_)) => {
            let is_implied = |name: &str| ["apiVersion", "kind"].contains(&name) && found.get("metadata").is_some();
            fields.iter().all(|(name, field)| found.get(name).map_or(is_implied(name), |it| is_contained(field, it)))
        }
        (Value::Array(list), Value::Array(other)) => {
            list.len() == other.len() && list.iter().zip(other).all(|(item, other)| is_contained(item, other))
        }
        _ => intended == found,
    }
}

/// Equal for two objects that depart from one intent in the same way. It covers secret values, so it is never stored.
pub fn fingerprint(differences: &[Difference<'_>]) -> String {
    digest(&differences.iter().map(|d| (&d.path, d.owned, d.intended, d.found)).collect::<Vec<_>>())
}

/// The managers that now own the fields that we lost. A field that was removed leaves no trace of who did it.
pub fn rivals(differences: &[Difference<'_>], live: &Live) -> BTreeSet<String> {
    let owns = |entry: &Value, difference: &Difference<'_>| {
        let reached = difference.fields.iter().try_fold(&entry["fieldsV1"], |set, field| match set.get(field) {
            None if is_leaf(set) => Some(set),
            part => part,
        });
        !difference.owned && reached.is_some()
    };
    let rivals = live.field_managers().filter(|entry| differences.iter().any(|difference| owns(entry, difference)));
    rivals.map(|entry| text(&entry["manager"]).to_owned()).collect()
}

#[derive(Clone, Copy)]
enum Ownership<'a> {
    /// We own the parts that this field set names.
    Parts(&'a Value),
    /// We own all of it: a scalar, an atomic list or struct, or something inside one.
    Whole,
    Lost,
}

impl<'a> Ownership<'a> {
    fn of(set: Option<&'a Value>) -> Self {
        set.map_or(Self::Lost, |set| if is_leaf(set) { Self::Whole } else { Self::Parts(set) })
    }
}

fn is_leaf(set: &Value) -> bool {
    set.as_object().is_some_and(Map::is_empty)
}

enum Turn<'a> {
    Field(&'a str),
    /// An item of a keyed list, with its name in the field set.
    Keyed(&'a Value, &'a str),
    Index(usize),
}

struct Walk<'a> {
    trail: Vec<Turn<'a>>,
    found: Vec<Difference<'a>>,
    buffer: String,
}

impl<'a> Walk<'a> {
    fn value(&mut self, intended: &'a Value, found: &'a Value, ownership: Ownership<'a>) {
        match (intended, ownership) {
            (Value::Object(fields), _) if !fields.is_empty() => self.object(fields, found, ownership),
            // An empty list is in no field set, so whether its items are a rival's or a neighbour's is unknown.
            (Value::Array(list), _) if list.is_empty() => {
                self.compare(intended, found, Ownership::Whole, items(found).is_empty())
            }
            (Value::Array(list), Ownership::Parts(set)) => self.merged_list(intended, list, found, set),
            (Value::Array(list), Ownership::Whole) if list.len() == items(found).len() => {
                for (index, item) in list.iter().enumerate() {
                    self.turn(Turn::Index(index), item, &found[index], Ownership::Whole);
                }
            }
            _ => self.compare(intended, found, ownership, self.is_same(intended, found)),
        }
    }

    fn object(&mut self, fields: &'a Map<String, Value>, found: &'a Value, ownership: Ownership<'a>) {
        for (name, intended) in fields {
            let identifies = matches!(
                (self.trail.as_slice(), name.as_str()),
                ([], "apiVersion" | "kind") | ([Turn::Field("metadata")], "name" | "namespace")
            );
            if identifies {
                continue;
            }
            let ownership = match ownership {
                Ownership::Parts(set) => {
                    self.buffer.clear();
                    self.buffer.extend(["f:", name]);
                    Ownership::of(set.get(&self.buffer))
                }
                inherited => inherited,
            };
            self.turn(Turn::Field(name), intended, &found[name], ownership);
        }
    }

    /// A list whose items are owned one by one, as a set of values or by key.
    fn merged_list(&mut self, intended: &'a Value, list: &'a [Value], found: &'a Value, set: &'a Value) {
        let keys: Vec<(&'a str, Map<String, Value>)> = (set.as_object().into_iter().flat_map(Map::keys))
            .filter_map(|name| Some((name.as_str(), serde_json::from_str(name.strip_prefix("k:")?).ok()?)))
            .collect();
        let mut positions: Vec<usize> = Vec::new();
        for item in list {
            if !item.is_object() {
                let ownership = Ownership::of(set.get(format!("v:{item}")));
                self.compare(item, &Value::Null, ownership, items(found).contains(item));
                continue;
            }
            // A key that the intent leaves out has a default.
            let names_item =
                |key: &Map<String, Value>| key.iter().all(|(field, value)| item.get(field).is_none_or(|v| v == value));
            let Some((name, key)) = keys.iter().find(|(_, key)| names_item(key)) else {
                self.trail.push(Turn::Keyed(item, ""));
                self.compare(item, &Value::Null, Ownership::Lost, false);
                self.trail.pop();
                continue;
            };
            let position = items(found).iter().position(|live| key.iter().all(|(field, value)| live[field] == *value));
            positions.extend(position);
            let live = position.map_or(&Value::Null, |position| &found[position]);
            self.turn(Turn::Keyed(item, name), item, live, Ownership::of(set.get(name)));
        }
        if matches!(self.trail.last(), Some(Turn::Field(name)) if ORDERED.contains(name)) {
            self.compare(intended, found, Ownership::Whole, positions.is_sorted());
        }
    }

    fn turn(&mut self, turn: Turn<'a>, intended: &'a Value, found: &'a Value, ownership: Ownership<'a>) {
        self.trail.push(turn);
        self.value(intended, found, ownership);
        self.trail.pop();
    }

    fn is_same(&self, intended: &Value, found: &Value) -> bool {
        let is_quantity = |turn: &Turn<'_>| matches!(turn, Turn::Field(name) if QUANTITIES.contains(name));
        match intended {
            _ if intended == found => true,
            Value::Object(_) => true,
            // The server leaves out empty values.
            _ if found.is_null() => intended == "" || intended == false || intended == 0,
            _ if self.trail.iter().rev().take(2).any(is_quantity) => Quantity::same(intended, found),
            _ => intended.is_f64() && intended.as_f64() == found.as_f64(),
        }
    }

    fn compare(&mut self, intended: &'a Value, found: &'a Value, ownership: Ownership<'a>, same: bool) {
        let owned = !matches!(ownership, Ownership::Lost);
        if owned && same {
            return;
        }
        let (mut path, mut fields) = (String::new(), Vec::new());
        for turn in &self.trail {
            match turn {
                Turn::Field(name) => {
                    path.extend([if path.is_empty() { "" } else { "." }, name]);
                    fields.push(format!("f:{name}"));
                }
                Turn::Keyed(item, name) => {
                    path.extend(["[", item["name"].as_str().unwrap_or("*"), "]"]);
                    fields.push((*name).to_owned());
                }
                Turn::Index(index) => path.push_str(&format!("[{index}]")),
            }
        }
        self.found.push(Difference { path, owned, changed: !same, intended, found, fields });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_objects_differ_from_an_intent_wherever_its_values_are_not_there() {
        let intent = serde_json::json!({"spec": {"ports": [{"port": 80, "name": "a"}], "tags": ["x"], "size": 1}});
        let fields = r#"{"f:spec":{"f:ports":{"k:{\"port\":80}":{".":{},"f:name":{},"f:port":{}}},"f:tags":{"v:\"x\"":{}},"f:size":{}}}"#;
        let entry = format!(r#"{{"manager":"evenkeel","operation":"Apply","fieldsV1":{fields}}}"#);
        let sample = format!(r#"{{"metadata":{{"name":"a","managedFields":[{entry}]}},"spec":{}}}"#, intent["spec"]);
        assert!(differences(&intent, &Live::parse(sample.as_bytes())).is_empty());
        evenkeel_testkit::fuzz(3000, &[&sample], |text| {
            let live = Live::parse(text.as_bytes());
            let found = differences(&intent, &live);
            assert!(live.json()["spec"]["size"] == 1 || found.iter().any(|difference| difference.path == "spec.size"));
            let is_ours = |difference: &Difference<'_>| difference.owned;
            // Whoever has no entry of ours has lost every field, and with nothing lost there is no rival.
            assert!(live.our_fields().is_some() || (!found.is_empty() && !found.iter().any(is_ours)));
            assert!(!found.iter().all(is_ours) || rivals(&found, &live).is_empty());
            let mut taken = live.json().clone();
            if taken["metadata"].is_object() {
                taken["metadata"]["managedFields"] =
                    super::super::ownership::transferred(crate::object::Kind::SERVICE, &live);
                assert!(Live::new(taken).our_fields().is_some());
            }
        });
    }
}
