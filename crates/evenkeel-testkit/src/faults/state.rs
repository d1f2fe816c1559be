//! What two runs must have in common.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::model::Objects;

/// The annotation that admission adds, and the label of the namespaces where it does.
pub const ADMISSION_MARK: &str = "faults.evenkeel.dev/admitted";
/// What admission puts before each workload's first image.
pub const ADMISSION_REGISTRY: &str = "mirror.example.com/";
const BOOKKEEPING_FIELDS: [&str; 4] = ["uid", "resourceVersion", "generation", "observedGeneration"];
/// Fields that record earlier changes, and so differ after a rollback.
pub const HISTORY_FIELDS: [&str; 4] =
    ["restart-reason", "deployment.kubernetes.io/revision", "lastTransitionTime", "controller-uid"];

/// Every value by its path, without ids, times and the namespace's name.
#[derive(Clone, Default, PartialEq)]
pub struct State(pub BTreeMap<String, String>);

/// Counts of creates, deletes, workload revisions and new Secret values, by description.
#[derive(Clone, Default, PartialEq)]
pub struct Counts(pub BTreeMap<String, usize>);

/// A state, and the paths whose values are random.
#[derive(Clone)]
pub struct Expected {
    pub state: State,
    pub random: BTreeSet<String>,
}

pub fn title(object: &Value) -> String {
    [&object["kind"], &object["metadata"]["name"]].map(|part| part.as_str().unwrap_or_default()).join("/")
}

pub fn condition<'a>(object: &'a Value, name: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
}

pub fn is_reconciled(resource: &Value) -> bool {
    resource["status"]["observedGeneration"] == resource["metadata"]["generation"]
        && condition(resource, "Reconciling")["status"] != "True"
}

/// The pods of Deployments and Jobs have names that are made up, and a quota is the kit's own.
fn is_incidental(object: &Value) -> bool {
    let owner = object["metadata"]["ownerReferences"][0]["kind"].as_str();
    (object["kind"] == "Pod" && owner.is_some_and(|kind| kind != "StatefulSet"))
        || title(object) == "ResourceQuota/full"
}

/// Fails while Kubernetes' own controllers have work left.
pub fn ensure_at_rest(objects: &Objects, known_kinds: impl Fn(&str) -> bool) -> Result<()> {
    for (name, object) in objects.0.iter().filter(|(_, object)| !is_incidental(object)) {
        ensure!(object["metadata"]["deletionTimestamp"].is_null(), "{name} is being deleted");
        for owner in object["metadata"]["ownerReferences"].as_array().into_iter().flatten() {
            let [kind, own] = ["kind", "name"].map(|field| owner[field].as_str().unwrap_or_default());
            let is_there =
                objects.get(&format!("{kind}/{own}")).is_some_and(|live| live["metadata"]["uid"] == owner["uid"]);
            ensure!(is_there || !known_kinds(kind), "{name} has outlived its owner");
        }
        if object["kind"] == "StatefulSet" || object["kind"] == "Deployment" {
            let has_pods = object["status"]["replicas"].as_u64().unwrap_or(0) == object["spec"]["replicas"];
            ensure!(has_pods && is_reconciled(object), "the controller of {name} is at work");
        }
    }
    Ok(())
}

impl State {
    pub fn new(objects: &Objects, model: &Value, namespace: &str) -> Self {
        let mut state = Self::default();
        state.add("the model".to_owned(), model, namespace);
        for (name, object) in objects.0.iter().filter(|(_, object)| !is_incidental(object)) {
            let is_built_in = !object["apiVersion"].as_str().unwrap_or_default().contains('.');
            for (field, value) in object.as_object().into_iter().flatten() {
                let path = format!("{name} {field}");
                match field.as_str() {
                    "status" if object["kind"] == "Pod" => {
                        state.add(path, &condition(object, "Ready")["status"], namespace)
                    }
                    // The StatefulSet controller lists a pod's volumes in the order of a hash map.
                    "spec" if object["kind"] == "Pod" => state.add(path, &value["containers"][0]["image"], namespace),
                    "status" if is_built_in => {}
                    "data" if object["kind"] == "Secret" => state.add(path, &decoded(value), namespace),
                    _ => state.add(path, value, namespace),
                }
            }
        }
        state
    }

    fn add(&mut self, path: String, value: &Value, namespace: &str) {
        match value {
            Value::Null => {}
            Value::Object(fields) => {
                for (field, inner) in fields
                    .iter()
                    .filter(|(field, _)| !BOOKKEEPING_FIELDS.contains(&field.as_str()) && *field != ADMISSION_MARK)
                {
                    self.add(format!("{path}.{field}"), inner, namespace);
                }
            }
            Value::Array(list) => {
                list.iter().enumerate().for_each(|(index, item)| self.add(format!("{path}[{index}]"), item, namespace))
            }
            // One password in a file should hide no more than its line. PEM stays whole, since its number of lines varies.
            Value::String(text) if text.contains('\n') && !text.contains("-----BEGIN") => {
                self.add(path, &text.split('\n').collect(), namespace)
            }
            Value::String(text) if text.parse::<Timestamp>().is_ok() => {}
            Value::String(text) => {
                drop(self.0.insert(path, text.replace(namespace, "NAMESPACE").replace(ADMISSION_REGISTRY, "")))
            }
            _ => drop(self.0.insert(path, value.to_string())),
        }
    }

    /// The paths at which they differ.
    pub fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a String> {
        let only_theirs = other.0.keys().filter(|path| !self.0.contains_key(*path));
        self.0.iter().filter(|(path, value)| other.0.get(*path) != Some(value)).map(|(path, _)| path).chain(only_theirs)
    }
}

fn decoded(data: &Value) -> Value {
    let decode =
        |value: &Value| Some(String::from_utf8_lossy(&BASE64_STANDARD.decode(value.as_str()?).ok()?).into_owned());
    data.as_object().into_iter().flatten().map(|(key, value)| (key, decode(value))).collect()
}

impl Expected {
    /// Two fault-free runs may differ in values, but not in which fields there are.
    pub fn from_pair(state: State, other: &State, ignored: &[String]) -> Result<Self> {
        let random: BTreeSet<String> = state.differences(other).cloned().collect();
        let mut compared = random.iter().filter(|path| !ignored.iter().any(|part| path.contains(part)));
        let only_in_one = compared.find(|path| state.0.contains_key(*path) != other.0.contains_key(*path));
        ensure!(
            only_in_one.is_none(),
            "only one of two fault-free runs has {}",
            only_in_one.map_or("", String::as_str)
        );
        Ok(Self { state, random })
    }

    pub fn ensure_met(&self, found: &State, ignored: &[String]) -> Result<()> {
        let is_random = |path: &str| self.random.contains(path) && found.0.contains_key(path);
        let wrong = found
            .differences(&self.state)
            .filter(|path| !is_random(path) && !ignored.iter().any(|part| path.contains(part)));
        let shown = |state: &State, path: &str| match state.0.get(path) {
            None => "nothing".to_owned(),
            Some(_) if path.starts_with("Secret/") && path.contains(" data") => "a value".to_owned(),
            Some(value) => format!("{:?}", &value[..value.floor_char_boundary(200)]),
        };
        let lines: Vec<String> = wrong
            .take(4)
            .map(|path| format!("{path} is {}, not {}", shown(found, path), shown(&self.state, path)))
            .collect();
        ensure!(lines.is_empty(), "{}", lines.join("; "));
        Ok(())
    }
}

impl Counts {
    pub fn add(&mut self, what: String) {
        *self.0.entry(what).or_default() += 1;
    }

    pub fn note(&mut self, before: Option<&Value>, after: Option<&Value>) {
        let Some(object) = after.or(before).filter(|object| !is_incidental(object)) else { return };
        let mut count = |what: &str| self.add(format!("{} {what}", title(object)));
        let (Some(before), Some(after)) = (before, after) else {
            return count(if after.is_some() { "was created" } else { "was deleted" });
        };
        if before["apiVersion"] == "apps/v1" && before["spec"]["template"] != after["spec"]["template"] {
            count("got a new revision");
        }
        let values = before["data"].as_object().filter(|_| before["kind"] == "Secret").into_iter().flatten();
        values
            .filter(|(key, value)| after["data"][key] != **value)
            .for_each(|(key, _)| count(&format!("got a new {key}")));
    }

    pub fn ensure_within(&self, most: &Self) -> Result<()> {
        for (what, count) in &self.0 {
            let allowed: usize = most.0.get(what).copied().unwrap_or(0);
            ensure!(*count <= allowed, "{what} too often: {count} against {allowed}");
        }
        Ok(())
    }
}
