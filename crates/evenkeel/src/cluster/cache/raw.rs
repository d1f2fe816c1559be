//! An object off the wire, parsed no further than the cache needs.
//!
//! Nothing here decodes a spec, so no object can fail to decode and stop the watch for all the others.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use super::Priority;
use crate::object::{Live, Meta, ResourceId, is_our_crd, names, quick_hash};

/// Controllers move these in a condition that says the same as before.
const HEARTBEATS: [&str; 4] = ["lastHeartbeatTime", "lastProbeTime", "lastTransitionTime", "lastUpdateTime"];

#[derive(Debug)]
pub struct RawObject<'a> {
    /// `namespace/name`.
    pub key: String,
    /// A hash of it, since it only has to tell one object of a name from the next.
    pub uid: u64,
    pub meta: Meta,
    pub resource_version: Cow<'a, str>,
    pub owner: Option<ResourceId>,
    /// In a view that has an index.
    pub index_keys: Vec<String>,
    /// Whether it has our label, as a child or as a CRD.
    pub managed: bool,
    /// `None` in the view of names.
    pub json: Option<&'a str>,
    /// The types of the conditions that a plan may read, unless that is all.
    pub read_conditions: Option<&'a [&'a str]>,
    generation: Option<i64>,
    /// A hash of the metadata that is not mere bookkeeping.
    marks: u64,
    spec: Option<&'a RawValue>,
    status: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Parts<'a, Managers> {
    #[serde(borrow)]
    metadata: Metadata<'a, Managers>,
    spec: Option<&'a RawValue>,
    status: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata<'a, Managers> {
    #[serde(default, borrow)]
    name: Cow<'a, str>,
    #[serde(default, borrow)]
    namespace: Cow<'a, str>,
    #[serde(default, borrow)]
    uid: Cow<'a, str>,
    #[serde(default, borrow)]
    resource_version: Cow<'a, str>,
    generation: Option<i64>,
    deletion_timestamp: Option<IgnoredAny>,
    finalizers: Option<Vec<String>>,
    labels: Option<&'a RawValue>,
    annotations: Option<&'a RawValue>,
    owner_references: Option<&'a RawValue>,
    managed_fields: Option<Managers>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manager<'a> {
    #[serde(borrow)]
    manager: Cow<'a, str>,
    #[serde(borrow)]
    operation: Cow<'a, str>,
    #[serde(borrow)]
    subresource: Cow<'a, str>,
}

/// Those of ours among labels or annotations.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Marks<'a> {
    #[serde(borrow, rename = "app.kubernetes.io/managed-by")]
    managed_by: Cow<'a, str>,
    #[serde(borrow, rename = "evenkeel.dev/schema")]
    schema: Cow<'a, str>,
    #[serde(borrow, rename = "evenkeel.dev/owner")]
    owner: Cow<'a, str>,
}

type Fields<'a> = BTreeMap<&'a str, &'a RawValue>;

fn read<'a, T: Deserialize<'a>>(part: Option<&'a RawValue>) -> Option<T> {
    serde_json::from_str(part?.get()).ok()
}

impl<'a> RawObject<'a> {
    pub fn whole(json: &'a str) -> serde_json::Result<Self> {
        let Parts::<Vec<Manager<'_>>> { metadata, spec, status } = serde_json::from_str(json)?;
        let mut this = Self { json: Some(json), spec, status, ..Self::from_metadata(&metadata) };
        this.owner = read(metadata.annotations).and_then(|marks: Marks<'_>| ResourceId::from_annotation(&marks.owner));

        let mut managers = metadata.managed_fields.iter().flatten().filter(|entry| entry.subresource != "status");
        let is_ours = |entry: &Manager<'_>| entry.manager == names::MANAGER && entry.operation == "Apply";
        this.meta.applied = managers.clone().any(is_ours);
        this.meta.sole_manager = this.meta.applied && managers.all(is_ours);

        let parts = [metadata.labels, metadata.annotations, metadata.owner_references];
        let marks =
            quick_hash((this.uid, this.generation, parts.map(|part| part.map(RawValue::get)), this.meta.applied));
        // Of a kind with generations, all else that is not status raises the generation.
        if this.generation.is_some() {
            this.meta.live_hash = marks;
        }
        this.marks = quick_hash((marks, &metadata.finalizers, this.meta.terminating));
        Ok(this)
    }

    /// Annotations are left unread. One of them can hold a whole Secret.
    pub fn named(json: &'a str) -> serde_json::Result<Self> {
        let Parts::<&RawValue> { metadata, .. } = serde_json::from_str(json)?;
        let mut this = Self::from_metadata(&metadata);
        if this.managed && metadata.namespace.is_empty() {
            let crd = json!({"metadata": {"labels": metadata.labels, "managedFields": metadata.managed_fields}});
            this.managed = is_our_crd(&crd);
        }
        Ok(this)
    }

    fn from_metadata<Managers>(metadata: &Metadata<'a, Managers>) -> Self {
        let version: u64 = metadata.resource_version.parse().unwrap_or(0);
        let labels: Marks<'_> = read(metadata.labels).unwrap_or_default();
        Self {
            key: [&metadata.namespace, "/", &metadata.name].concat(),
            uid: quick_hash(&metadata.uid),
            meta: Meta {
                version,
                live_hash: version,
                terminating: metadata.deletion_timestamp.is_some(),
                orphaning: metadata.finalizers.iter().flatten().any(|name| name == "orphan"),
                ..Meta::default()
            },
            resource_version: metadata.resource_version.clone(),
            owner: None,
            index_keys: Vec::new(),
            managed: names::MANAGER == if metadata.namespace.is_empty() { labels.schema } else { labels.managed_by },
            json: None,
            read_conditions: None,
            generation: metadata.generation,
            marks: 0,
            spec: None,
            status: None,
        }
    }

    pub fn live(&self) -> Live {
        Live::parse(self.json.unwrap_or("null").as_bytes())
    }

    /// Its name less its owner's and less any ordinal: `-svc` for `orders-svc`.
    pub fn role(&self) -> &str {
        let name = self.key.split_once('/').map_or("", |(_, name)| name);
        let role = self.owner.as_ref().map_or("", |owner| name.strip_prefix(owner.name()).unwrap_or(name));
        role.trim_end_matches(|c: char| c.is_ascii_digit())
    }

    /// A hash of all that a plan may go by. It is 0 if that cannot be told from the rest.
    pub fn meaning(&self) -> u64 {
        let (Some(spec), Some(mut status)) = (self.spec, read::<Fields<'_>>(self.status)) else { return 0 };
        let conditions = status.remove("conditions");
        let Some(mut conditions) = conditions.map_or(Some(Vec::new()), |all| read::<Vec<Fields<'_>>>(Some(all))) else {
            return 0;
        };
        if let Some(types) = self.read_conditions {
            conditions.retain(|condition| read(condition.get("type").copied()).is_none_or(|it| types.contains(&it)));
        }
        let fields = conditions.iter().flatten().filter(|(name, _)| !HEARTBEATS.contains(name)).chain(&status);
        let fields: Vec<(&str, &str)> = fields.map(|(name, value)| (*name, value.get())).collect();
        quick_hash((self.marks, spec.get(), fields))
    }

    /// How soon it needs a pass, if it is a resource and nothing else is known.
    pub fn priority(&self) -> Priority {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Status {
            observed_generation: i64,
        }
        match (self.generation, read(self.status).map(|status: Status| status.observed_generation)) {
            _ if self.meta.terminating => Priority::Arrival,
            (Some(_), None) => Priority::Arrival,
            (Some(generation), Some(observed)) if observed < generation => Priority::Change,
            _ => Priority::Sweep,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn meaning(edit: Value, read_conditions: Option<&[&str]>) -> u64 {
        let mut object = json!({
            "metadata": {"name": "a", "resourceVersion": "1"},
            "spec": {"size": 1},
            "status": {"conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": "one"}]},
        });
        json_patch::merge(&mut object, &edit);
        let text = object.to_string();
        RawObject { read_conditions, ..RawObject::whole(&text).unwrap() }.meaning()
    }

    #[test]
    fn only_heartbeats_bookkeeping_and_unread_conditions_leave_the_meaning_as_it_was() {
        let conditions = |conditions: Value| json!({"status": {"conditions": conditions}});
        let is_same = |edit: &Value, types| meaning(edit.clone(), types) == meaning(json!({}), types);
        assert_ne!(meaning(json!({}), None), 0);
        for edit in [
            json!({"metadata": {"resourceVersion": "2", "managedFields": [{"manager": "kubelet"}]}}),
            conditions(json!([{"type": "Ready", "status": "True", "lastHeartbeatTime": "two"}])),
        ] {
            assert!(is_same(&edit, None), "{edit}");
        }
        for edit in [
            json!({"metadata": {"labels": {"a": "b"}}}),
            json!({"metadata": {"finalizers": ["a"]}}),
            json!({"metadata": {"deletionTimestamp": "now"}}),
            json!({"spec": {"size": 2}}),
            json!({"status": {"lastScheduleTime": "now"}}),
            conditions(json!([{"type": "Ready", "status": "False"}])),
            conditions(json!("not a list")),
        ] {
            assert!(!is_same(&edit, None) && !is_same(&edit, Some(&["Ready"])), "{edit}");
        }
        let another = conditions(json!([{"type": "Ready", "status": "True"}, {"type": "Other", "status": "True"}]));
        assert!(!is_same(&another, None) && is_same(&another, Some(&["Ready"])));
    }
}
