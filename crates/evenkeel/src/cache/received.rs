//! An object off the wire, parsed no further than the cache needs.
//!
//! Nothing here looks inside a spec, so no object can fail to decode and stop the watch for all the others.

use std::borrow::Cow;

use kube::api::ObjectMeta;
use kube::core::DynamicResourceScope;
use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::kind::ResourceId;
use crate::live::{Live, Outline};
use crate::{Kind, names};

#[derive(Clone, Debug)]
pub struct Received {
    /// `namespace/name`.
    pub key: String,
    pub uid: String,
    pub outline: Outline,
    resource_version: String,
    pub owner: Option<ResourceId>,
    /// Whether it has our label.
    pub managed: bool,

    /// `None` in the view of names.
    pub json: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Head {
    metadata: Metadata,
}

/// The annotations that it does not name are skipped unread. One of them can hold a whole Secret.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    namespace: String,
    uid: String,
    resource_version: String,
    deletion_timestamp: Option<IgnoredAny>,
    finalizers: Option<Vec<String>>,
    labels: Option<Labels>,
    annotations: Option<Annotations>,
}

#[derive(Deserialize)]
struct Labels {
    #[serde(rename = "app.kubernetes.io/managed-by")]
    managed_by: Option<String>,
}

#[derive(Deserialize)]
struct Annotations {
    #[serde(rename = "evenkeel.dev/owner")]
    owner: Option<String>,
}

impl Received {
    pub fn whole(json: Box<RawValue>) -> serde_json::Result<Self> {
        Ok(Self::new(serde_json::from_str(json.get())?, Some(json)))
    }

    fn new(Head { metadata }: Head, json: Option<Box<RawValue>>) -> Self {
        let owner: Option<String> = metadata.annotations.and_then(|annotations| annotations.owner);
        Self {
            key: format!("{}/{}", metadata.namespace, metadata.name),
            uid: metadata.uid,
            outline: Outline {
                version: metadata.resource_version.parse().unwrap_or(0),
                terminating: metadata.deletion_timestamp.is_some(),
                orphaning: metadata.finalizers.is_some_and(|finalizers| finalizers.iter().any(|name| name == "orphan")),
            },
            resource_version: metadata.resource_version,
            owner: owner.and_then(|owner| ResourceId::from_annotation(&owner, &metadata.namespace)),
            managed: metadata.labels.and_then(|labels| labels.managed_by).is_some_and(|by| by == names::MANAGER),
            json,
        }
    }

    pub fn live(&self) -> Live {
        Live::parse(self.json.as_deref().map_or("null", RawValue::get).as_bytes())
    }

    /// Its name less its owner's and less any ordinal: `-svc` for `orders-svc`.
    pub fn role(&self) -> &str {
        let name: &str = self.key.split_once('/').map_or("", |(_, name)| name);
        let role: &str = self.owner.as_ref().map_or("", |owner| name.strip_prefix(owner.name()).unwrap_or(name));
        role.trim_end_matches(|c: char| c.is_ascii_digit())
    }
}

/// What kube's `watcher` needs around a [`Received`].
#[derive(Clone, Debug)]
pub struct Watchable<const NAME_ONLY: bool> {
    pub received: Received,
    /// Has the resource version alone, from which the watch resumes.
    meta: ObjectMeta,
}

impl<'de, const NAME_ONLY: bool> Deserialize<'de> for Watchable<NAME_ONLY> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let received: Received = if NAME_ONLY {
            Received { owner: None, ..Received::new(Head::deserialize(deserializer)?, None) }
        } else {
            Received::whole(Deserialize::deserialize(deserializer)?).map_err(D::Error::custom)?
        };
        Ok(Self {
            meta: ObjectMeta { resource_version: Some(received.resource_version.clone()), ..Default::default() },
            received,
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
