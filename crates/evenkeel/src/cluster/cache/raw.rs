//! An object off the wire, parsed no further than the cache needs.
//!
//! Nothing here looks inside a spec, so no object can fail to decode and stop the watch for all the others.

use std::borrow::Cow;
use std::collections::BTreeMap;

use kube::api::ObjectMeta;
use kube::core::DynamicResourceScope;
use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::json;
use serde_json::value::RawValue;

use crate::object::{Kind, Live, Meta, ResourceId, is_our_crd, names, quick_hash};

#[derive(Clone, Debug)]
pub struct RawObject {
    /// `namespace/name`.
    pub key: String,
    pub uid: String,
    pub meta: Meta,
    resource_version: String,
    pub owner: Option<ResourceId>,
    /// In a view that has an index.
    pub index_keys: Vec<String>,
    /// Whether it has our label, as a child or as a CRD.
    pub managed: bool,
    /// `None` in the view of names.
    pub json: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Head<Part, Managers> {
    metadata: Metadata<Part, Managers>,
}

/// The parameters are how the fields that can be large are read.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata<Part, Managers> {
    #[serde(default)]
    name: String,
    #[serde(default)]
    namespace: String,
    #[serde(default)]
    uid: String,
    #[serde(default)]
    resource_version: String,
    generation: Option<i64>,
    deletion_timestamp: Option<IgnoredAny>,
    finalizers: Option<Vec<String>>,
    labels: Option<BTreeMap<String, String>>,
    annotations: Option<Part>,
    owner_references: Option<Part>,
    managed_fields: Option<Managers>,
}

#[derive(Deserialize)]
struct Annotations {
    #[serde(rename = "evenkeel.dev/owner")]
    owner: Option<String>,
}

impl RawObject {
    pub fn whole(json: Box<RawValue>) -> serde_json::Result<Self> {
        let Head::<&RawValue, IgnoredAny> { metadata } = serde_json::from_str(json.get())?;
        let owner = metadata.annotations.map(Annotations::deserialize).transpose()?.and_then(|a| a.owner);
        let mut this = Self::named(&metadata);
        this.owner = owner.and_then(|owner| ResourceId::from_annotation(&owner));
        // Of a kind with generations, all else that is not status raises the generation.
        if let Some(generation) = metadata.generation {
            let parts = [metadata.annotations, metadata.owner_references].map(|part| part.map(RawValue::get));
            let applied = json.get().contains(r#""manager":"evenkeel","operation":"Apply""#);
            this.meta.live_hash = quick_hash((&metadata.uid, generation, &metadata.labels, parts, applied));
        }
        this.json = Some(json);
        Ok(this)
    }

    fn named<Part, Managers>(metadata: &Metadata<Part, Managers>) -> Self {
        let version: u64 = metadata.resource_version.parse().unwrap_or(0);
        let is_ours = |label: &str| {
            metadata.labels.iter().any(|labels| labels.get(label).is_some_and(|value| value == names::MANAGER))
        };
        Self {
            key: [&metadata.namespace, "/", &metadata.name].concat(),
            uid: metadata.uid.clone(),
            meta: Meta {
                version,
                live_hash: version,
                terminating: metadata.deletion_timestamp.is_some(),
                orphaning: metadata.finalizers.iter().flatten().any(|name| name == "orphan"),
            },
            resource_version: metadata.resource_version.clone(),
            owner: None,
            index_keys: Vec::new(),
            managed: is_ours(if metadata.namespace.is_empty() { names::SCHEMA } else { names::MANAGED_BY }),
            json: None,
        }
    }

    pub fn live(&self) -> Live {
        Live::parse(self.json.as_deref().map_or("null", RawValue::get).as_bytes())
    }

    /// Its name less its owner's and less any ordinal: `-svc` for `orders-svc`.
    pub fn role(&self) -> &str {
        let name = self.key.split_once('/').map_or("", |(_, name)| name);
        let role = self.owner.as_ref().map_or("", |owner| name.strip_prefix(owner.name()).unwrap_or(name));
        role.trim_end_matches(|c: char| c.is_ascii_digit())
    }
}

/// What kube's `watcher` needs around a [`RawObject`].
#[derive(Clone, Debug)]
pub struct Watchable<const NAME_ONLY: bool> {
    pub raw: RawObject,
    /// Has the resource version alone, from which the watch resumes.
    meta: ObjectMeta,
}

impl<'de, const NAME_ONLY: bool> Deserialize<'de> for Watchable<NAME_ONLY> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw: RawObject = if NAME_ONLY {
            // Annotations are skipped unread. One of them can hold a whole Secret.
            let Head::<IgnoredAny, Box<RawValue>> { metadata } = Deserialize::deserialize(deserializer)?;
            let mut raw = RawObject::named(&metadata);
            if raw.managed && metadata.namespace.is_empty() {
                raw.managed = is_our_crd(&json!({"metadata": {
                    "labels": metadata.labels,
                    "managedFields": metadata.managed_fields,
                }}));
            }
            raw
        } else {
            RawObject::whole(Deserialize::deserialize(deserializer)?).map_err(D::Error::custom)?
        };
        Ok(Self {
            meta: ObjectMeta { resource_version: Some(raw.resource_version.clone()), ..Default::default() },
            raw,
        })
    }
}

impl<const NAME_ONLY: bool> kube::Resource for Watchable<NAME_ONLY> {
    type DynamicType = Kind;
    type Scope = DynamicResourceScope;

    fn kind(kind: &Kind) -> Cow<'_, str> {
        kind.name.into()
    }

    fn group(kind: &Kind) -> Cow<'_, str> {
        kind.group().into()
    }

    fn version(kind: &Kind) -> Cow<'_, str> {
        kind.version().into()
    }

    fn plural(kind: &Kind) -> Cow<'_, str> {
        kind.plural.into()
    }

    fn metadata_api() -> bool {
        NAME_ONLY
    }

    fn meta(&self) -> &ObjectMeta {
        &self.meta
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.meta
    }
}
