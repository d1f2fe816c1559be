//! A copy of the cluster, read as it is needed, that can be written to.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::Value;

use super::{PreviewError, substance};
use crate::live::text;
use crate::runtime::api::{Api, ApiError, Target};
use crate::{Dialer, Kind};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    /// Empty for a kind that is in none.
    pub namespace: String,
    pub kind: Kind,
    pub name: String,
}

#[derive(Default)]
pub struct Entry {
    /// As it is live.
    pub before: Option<Value>,
    pub after: Option<Value>,
    /// The intent that led to `after`, so that none is tried twice.
    pub intent: Option<Value>,
    pub remade: bool,
    pub pod_template: &'static str,
}

pub struct World {
    pub api: Api,
    pub dialer: Dialer,
    pub shard_labels: Vec<String>,
    /// How often an `after` has changed.
    pub writes: usize,
    /// The children that were seen since this was last emptied.
    pub children: BTreeSet<Key>,
    entries: BTreeMap<Key, Entry>,
    /// With the selector in place of a name.
    listed: BTreeSet<Key>,
    missing: BTreeSet<Kind>,
}

impl Key {
    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        Self { kind, namespace: if kind.cluster_scoped { "" } else { namespace }.to_owned(), name: name.to_owned() }
    }

    pub fn target(&self) -> Target<'_> {
        Target::new(self.kind, &self.namespace, &self.name)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

impl Entry {
    fn live(object: Option<Value>) -> Self {
        Self { before: object.clone(), after: object, ..Self::default() }
    }

    fn is_changed(&self) -> bool {
        self.before.clone().map(substance) != self.after.clone().map(substance)
    }
}

impl World {
    pub fn new(api: Api, dialer: Dialer, shard_labels: Vec<String>) -> Self {
        let (children, entries, listed, missing) = Default::default();
        Self { api, dialer, shard_labels, writes: 0, children, entries, listed, missing }
    }

    pub async fn entry(&mut self, key: &Key) -> Result<&mut Entry, PreviewError> {
        if !self.entries.contains_key(key) {
            let found = self
                .api
                .get(key.target())
                .await
                .map_err(|error| PreviewError(format!("cannot read {key}: {error}")))?;
            let object: Option<Value> = found.and_then(|found| serde_json::from_str(found.json?.get()).ok());
            self.entries.insert(key.clone(), Entry::live(object));
        }
        Ok(self.entries.entry(key.clone()).or_default())
    }

    /// The objects that there would be, in all namespaces if `namespace` is empty. Those that were read by other means
    /// are among them, whatever `selector` says.
    pub async fn list(
        &mut self,
        kind: Kind,
        namespace: &str,
        selector: &str,
    ) -> Result<Vec<(Key, Value)>, PreviewError> {
        let query = Key::new(kind, namespace, selector);
        if !self.missing.contains(&kind) && !self.listed.contains(&query) {
            match self.api.list(Target::new(kind, namespace, ""), selector).await {
                Ok(objects) => objects.into_iter().for_each(|object| self.learn(kind, object)),
                Err(ApiError::Gone) => drop(self.missing.insert(kind)),
                Err(error) => return Err(PreviewError(format!("cannot list {}: {error}", kind.plural))),
            }
            self.listed.insert(query.clone());
        }
        let is_asked = |key: &Key| key.kind == kind && (query.namespace.is_empty() || key.namespace == namespace);
        let entries = self.entries.iter().filter(|(key, _)| is_asked(key));
        Ok(entries.filter_map(|(key, entry)| Some((key.clone(), entry.after.clone()?))).collect())
    }

    /// Whether a list has shown that the cluster does not have this kind.
    pub fn lacks(&self, kind: Kind) -> bool {
        self.missing.contains(&kind)
    }

    /// The object must have been read.
    pub fn write(&mut self, key: &Key, after: Option<Value>) {
        if let Some(entry) = self.entries.get_mut(key).filter(|entry| entry.after != after) {
            entry.intent.take_if(|_| after.is_none());
            entry.after = after;
            self.writes += 1;
        }
    }

    pub fn is_changed(&self, key: &Key) -> bool {
        self.entries.get(key).is_some_and(Entry::is_changed)
    }

    pub fn into_changed(self) -> impl Iterator<Item = (Key, Entry)> {
        self.entries.into_iter().filter(|(_, entry)| entry.is_changed())
    }

    fn learn(&mut self, kind: Kind, mut object: Value) {
        let key = Key::new(kind, text(&object["metadata"]["namespace"]), text(&object["metadata"]["name"]));
        // The items of a built-in kind's list do not say what they are.
        if let Value::Object(fields) = &mut object {
            fields.extend([("apiVersion".to_owned(), kind.api_version.into()), ("kind".to_owned(), kind.name.into())]);
            self.entries.entry(key).or_insert_with(|| Entry::live(Some(object)));
        }
    }
}
