//! A copy of the cluster, read as it is needed, that can be written to.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::Value;

use super::change::substance;
use crate::api::{Definition, IndexKeys, index_topic};
use crate::cluster::Client;
use crate::object::{ApiError, Kind, Live, Refusal, Request, ResourceId, Role, Target, names, text};
use crate::reconcile::normalize;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    /// Empty for a kind that is in none.
    pub namespace: String,
    pub kind: Kind,
    pub name: String,
}

/// A kind, and either [`Input::topic`](crate::api::Input::topic) or [`owner_topic`]. All of a kind is under `/`.
pub type Topic = (Kind, String);

#[derive(Default)]
pub struct Entry {
    /// As it is live.
    pub before: Option<Live>,
    pub after: Option<Live>,
    /// What the engine last applied.
    pub applied: Option<Value>,
    /// Whether the live one was deleted on the way.
    pub was_deleted: bool,
    pub pod_template: Option<&'static str>,
}

pub struct ClusterCopy {
    /// With none, the copy is all that there is.
    pub client: Option<Client>,
    /// The resources that have read something which has changed since.
    pub due: BTreeSet<Key>,
    entries: BTreeMap<Key, Entry>,
    indexes: Vec<(Kind, IndexKeys)>,
    members: BTreeMap<Topic, BTreeSet<Key>>,
    readers: BTreeMap<Topic, BTreeSet<Key>>,
    /// How each list went, with its selector in place of a name.
    lists: BTreeMap<Key, Result<(), ApiError>>,
}

impl Key {
    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        Self { kind, namespace: if kind.cluster_scoped { "" } else { namespace }.to_owned(), name: name.to_owned() }
    }

    /// `home` is for a manifest that names no namespace.
    pub fn of(kind: Kind, object: &Value, home: &str) -> Self {
        Self::new(kind, object["metadata"]["namespace"].as_str().unwrap_or(home), text(&object["metadata"]["name"]))
    }

    pub fn id(&self) -> ResourceId {
        ResourceId::new(self.kind, &self.topic().1)
    }

    pub fn topic(&self) -> Topic {
        (self.kind, format!("{}/{}", self.namespace, self.name))
    }

    pub fn target(&self) -> Target<'_> {
        Target { kind: self.kind, namespace: &self.namespace, name: &self.name, role: Role::Other }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

pub fn owner_topic(owner: &str) -> String {
    format!("@{owner}")
}

impl Entry {
    pub fn is_changed(&self) -> bool {
        self.before.as_ref().map(substance) != self.after.as_ref().map(substance)
    }
}

impl ClusterCopy {
    pub fn new<'a>(client: Option<Client>, definitions: impl Iterator<Item = &'a Definition>) -> Self {
        let declared = definitions.flat_map(|definition| &definition.neighbours);
        let indexes = declared.filter_map(|declared| Some((declared.kind, declared.index?))).collect();
        let (due, entries, members, readers, lists) = Default::default();
        Self { client, due, entries, indexes, members, readers, lists }
    }

    /// Adds a manifest as if it had been applied, with any status that it has.
    pub fn load(&mut self, key: &Key, manifest: &Value) -> Live {
        let mut object = manifest.clone();
        normalize(key.kind, &mut object);
        if let Some(fields) = object.as_object_mut() {
            fields.extend(manifest.get("status").map(|status| ("status".to_owned(), status.clone())));
            if let (Some(Value::Object(metadata)), false) = (fields.get_mut("metadata"), key.namespace.is_empty()) {
                metadata.insert("namespace".to_owned(), key.namespace.as_str().into());
            }
        }
        let live = Live::new(object);
        self.write(key, Some(live.clone()));
        live
    }

    /// Reads the object from the cluster, unless that has been done.
    pub async fn entry(&mut self, key: &Key) -> Result<&mut Entry, ApiError> {
        if let Some(client) = self.client.as_ref().filter(|_| !self.entries.contains_key(key)) {
            match client.send(key.target(), Request::Get).await {
                Ok(live) => self.learn(key, live),
                // Code 0 is for a name that no object can have.
                Err(ApiError::Gone | ApiError::Refused(Refusal { code: 0, .. })) => {}
                Err(error) => return Err(ApiError::Unavailable(error.to_string())),
            }
        }
        Ok(self.entries.entry(key.clone()).or_default())
    }

    /// An object that has been read.
    pub fn get(&self, key: &Key) -> Option<&Entry> {
        self.entries.get(key)
    }

    /// Reads a kind from the cluster, unless that has been done. An empty `namespace` means all. The error is
    /// [`ApiError::Gone`] if the cluster has no such kind.
    pub async fn list(&mut self, kind: Kind, namespace: &str, selector: &str) -> Result<(), ApiError> {
        let query = Key::new(kind, namespace, selector);
        if let Some(client) = self.client.as_ref().filter(|_| !self.lists.contains_key(&query)) {
            let listed = match client.list(kind, namespace, selector).await {
                Ok(objects) => {
                    for mut object in objects.into_iter().filter(Value::is_object) {
                        // The items of a built-in kind's list do not say what they are.
                        (object["apiVersion"], object["kind"]) = (kind.api_version.into(), kind.name.into());
                        self.learn(&Key::of(kind, &object, ""), Live::new(object));
                    }
                    Ok(())
                }
                Err(ApiError::Gone) => Err(ApiError::Gone),
                Err(error) => Err(ApiError::Unavailable(error.to_string())),
            };
            self.lists.insert(query.clone(), listed);
        }
        self.lists.get(&query).cloned().unwrap_or(Ok(()))
    }

    /// The objects that there would be under a topic, of those that have been read.
    pub fn find(&self, topic: &Topic) -> impl Iterator<Item = (&Key, &Live)> {
        let keys = self.members.get(topic).into_iter().flatten();
        keys.filter_map(|key| Some((key, self.entries.get(key)?.after.as_ref()?)))
    }

    pub fn subscribe(&mut self, topic: Topic, reader: &Key) {
        self.readers.entry(topic).or_default().insert(reader.clone());
    }

    /// Changes an object, and makes its readers due.
    pub fn write(&mut self, key: &Key, after: Option<Live>) {
        let entry = self.entries.entry(key.clone()).or_default();
        let old = std::mem::replace(&mut entry.after, after.clone());
        if old.as_ref().map(Live::json) != after.as_ref().map(Live::json) {
            for topic in self.topics(key, old.as_ref()) {
                self.members.entry(topic).or_default().remove(key);
            }
            self.add_member(key, after.as_ref());
            self.wake_readers(key, old.as_ref());
        }
    }

    /// Makes those due who read the object as it is, or as it was when it was `old`.
    pub fn wake_readers(&mut self, key: &Key, old: Option<&Live>) {
        let new = self.entries.get(key).and_then(|entry| entry.after.as_ref());
        for topic in self.topics(key, old).into_iter().chain(self.topics(key, new)) {
            self.due.extend(self.readers.get(&topic).into_iter().flatten().cloned());
        }
    }

    pub fn into_changed(self) -> impl Iterator<Item = (Key, Entry)> {
        self.entries.into_iter().filter(|(_, entry)| entry.is_changed())
    }

    fn learn(&mut self, key: &Key, live: Live) {
        if !self.entries.contains_key(key) {
            self.add_member(key, Some(&live));
            self.entries
                .insert(key.clone(), Entry { before: Some(live.clone()), after: Some(live), ..Entry::default() });
        }
    }

    fn add_member(&mut self, key: &Key, live: Option<&Live>) {
        for topic in self.topics(key, live) {
            self.members.entry(topic).or_default().insert(key.clone());
        }
    }

    fn topics(&self, key: &Key, live: Option<&Live>) -> Vec<Topic> {
        let Some(live) = live else { return Vec::new() };
        let indexed = self.indexes.iter().filter(|(kind, _)| *kind == key.kind).flat_map(|(_, keys)| keys(live.json()));
        let topics = [key.topic().1, format!("{}/", key.namespace), "/".to_owned()].into_iter();
        let topics =
            topics.chain(live.annotation(names::OWNER).map(owner_topic)).chain(indexed.map(|key| index_topic(&key)));
        topics.map(|topic| (key.kind, topic)).collect()
    }
}
