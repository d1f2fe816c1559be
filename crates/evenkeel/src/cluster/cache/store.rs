//! The objects of one watch, indexed by owner, and aware of our own writes.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use super::raw::RawObject;
use crate::api::index_topic;
use crate::object::{Live, Meta, Packed, Packer, ResourceId, quick_hash};

/// A resource, and the group of its kind.
type Reader = (ResourceId, &'static str);

#[derive(Debug, Default)]
pub struct Store {
    slots: BTreeMap<Arc<str>, Slot>,
    by_owner: BTreeSet<(ResourceId, Arc<str>)>,
    /// By topic: an object's key, a namespace with its slash, or a key of the index.
    readers: BTreeMap<Box<str>, BTreeSet<Reader>>,
    /// Each topic of the index with the key of an object under it, and the reverse.
    by_index: BTreeSet<(String, Arc<str>)>,
    topics_of: BTreeMap<Arc<str>, Vec<String>>,
    /// Whether objects come whole from the watch, rather than being fetched for their readers.
    whole: bool,
    packer: Packer,
    /// The newest version that the watch has delivered.
    delivered: u64,
    /// Rises as each list begins and as it ends, so it is odd during one.
    epoch: u32,
}

#[derive(Clone, Debug)]
pub struct Slot {
    /// A hash of it, since it only has to tell one object of a name from the next.
    uid: u64,
    meta: Meta,
    owner: Option<ResourceId>,
    body: Option<Packed>,
    /// The epoch in which it was last heard of.
    epoch: u32,
    pub managed: bool,
}

/// An object changed, and these own or read it, or did until now.
#[derive(Debug, PartialEq, Eq)]
pub struct Change {
    pub key: Arc<str>,
    pub concerned: BTreeSet<ResourceId>,
}

impl Slot {
    pub fn version(&self) -> u64 {
        self.meta.version
    }

    pub fn live(&self) -> Option<Live> {
        Some(Live::packed(self.body.clone()?, self.meta))
    }
}

impl Store {
    pub fn get(&self, key: &str) -> Option<&Slot> {
        self.slots.get(key)
    }

    pub fn keys(&self) -> impl ExactSizeIterator<Item = &Arc<str>> {
        self.slots.keys()
    }

    /// With their names, which have the namespace too if that is not the owner's.
    pub fn owned_by(&self, owner: &ResourceId) -> impl Iterator<Item = (String, Live)> {
        let name = |key: &str| {
            key.strip_prefix(owner.namespace()).and_then(|rest| rest.strip_prefix('/')).unwrap_or(key).to_owned()
        };
        self.entries_of(owner).filter_map(move |(_, key)| Some((name(key), self.slots.get(key)?.live()?)))
    }

    fn entries_of<'a>(&'a self, owner: &ResourceId) -> impl Iterator<Item = &'a (ResourceId, Arc<str>)> + use<'a> {
        let owner = owner.clone();
        self.by_owner.range((owner.clone(), Arc::default())..).take_while(move |(next, _)| *next == owner)
    }

    pub fn owners(&self) -> impl Iterator<Item = &ResourceId> {
        self.by_owner.iter().map(|(owner, _)| owner)
    }

    /// `prefix` is a namespace with its slash.
    pub fn in_namespace(&self, prefix: &str) -> impl Iterator<Item = &Slot> {
        let from = self.slots.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        from.take_while(move |(key, _)| key.starts_with(prefix)).map(|(_, slot)| slot)
    }

    pub fn by_index(&self, topic: &str) -> impl Iterator<Item = &Slot> {
        let from = self.by_index.range((topic.to_owned(), Arc::default())..);
        from.take_while(move |(next, _)| next == topic).filter_map(|(_, key)| self.slots.get(key))
    }

    pub fn epoch(&self) -> u32 {
        self.epoch
    }

    /// A list is merged in place, so that there is never a second copy of the store.
    pub fn begin_list(&mut self) {
        self.epoch = (self.epoch + 1) | 1;
        self.delivered = 0;
    }

    /// What the list did not have was deleted while we were not watching.
    pub fn end_list(&mut self) -> Vec<Change> {
        let listed = self.epoch;
        self.epoch += 1;
        let gone: Vec<Arc<str>> =
            self.slots.iter().filter(|(_, slot)| slot.epoch != listed).map(|(key, _)| key.clone()).collect();
        gone.iter().filter_map(|key| self.take(key)).collect()
    }

    /// Records what the watch or a list delivered.
    pub fn put(&mut self, object: &RawObject) -> Option<Change> {
        self.note_delivery(object);
        let listing = self.epoch % 2 == 1;
        if let Some(slot) = self.slots.get_mut(object.key.as_str()) {
            slot.epoch = self.epoch;
            // A list is believed even if it is older, since versions go back when etcd is restored from a backup.
            let (known, version) = (slot.meta.version, object.meta.version);
            if version != 0 && (known == version || (known > version && !listing)) {
                return None;
            }
        }
        Some(self.insert(object))
    }

    /// Records a deletion, unless we have since made another object of that name.
    pub fn remove(&mut self, object: &RawObject) -> Option<Change> {
        self.note_delivery(object);
        let outlived = self.slots.get(object.key.as_str())?.meta.version > object.meta.version;
        if outlived { None } else { self.take(&object.key) }
    }

    /// Records the reply to a write that began in `epoch`, but only if the watch is sure to deliver that write later.
    /// Otherwise the object might be gone already, and nothing would ever remove it.
    pub fn put_own(&mut self, epoch: u32, reply: &RawObject) {
        if epoch == self.epoch && epoch.is_multiple_of(2) && reply.meta.version > self.delivered {
            self.insert(reply);
        }
    }

    pub fn mark_deleting(&mut self, key: &str, uid: &str) {
        if let Some(slot) = self.slots.get_mut(key).filter(|slot| slot.uid == quick_hash(uid)) {
            slot.meta.terminating = true;
        }
    }

    pub fn subscribe(&mut self, topic: &str, reader: Reader) {
        self.readers.entry(topic.into()).or_default().insert(reader);
    }

    pub fn unsubscribe(&mut self, topic: &str, reader: &Reader) {
        if self.readers.get_mut(topic).is_some_and(|readers| readers.remove(reader) && readers.is_empty()) {
            self.readers.remove(topic);
            self.slots.get_mut(topic).filter(|_| !self.whole).map(|slot| slot.body.take());
        }
    }

    /// Gives content to an object that was known by name.
    pub fn attach(&mut self, fetched: &RawObject) {
        let slot = self.slots.get_mut(fetched.key.as_str());
        if let (Some(slot), Some(json)) = (slot.filter(|slot| slot.meta.version == fetched.meta.version), &fetched.json)
        {
            slot.body = Some(self.packer.pack("", json.get().as_bytes()));
        }
    }

    fn note_delivery(&mut self, object: &RawObject) {
        self.delivered = self.delivered.max(object.meta.version);
    }

    fn insert(&mut self, object: &RawObject) -> Change {
        let (uid, mut meta) = (quick_hash(&object.uid), object.meta);
        if let Some(earlier) = self.get(&object.key).filter(|slot| slot.uid == uid) {
            meta.terminating |= earlier.meta.terminating;
            meta.orphaning |= earlier.meta.orphaning;
        }
        let mut change: Change = self.take(&object.key).unwrap_or_else(|| self.change(object.key.as_str().into()));
        // Siblings share one copy of their owner's name.
        let shared = |owner: &ResourceId| self.entries_of(owner).next().map_or(owner, |(shared, _)| shared).clone();
        let owner = object.owner.as_ref().map(shared);
        if let Some(owner) = &owner {
            self.by_owner.insert((owner.clone(), change.key.clone()));
            change.concerned.insert(owner.clone());
        }
        for topic in object.index_keys.iter().map(|key| index_topic(key)) {
            change.concerned.extend(self.readers_of(&topic));
            self.by_index.insert((topic.clone(), change.key.clone()));
            self.topics_of.entry(change.key.clone()).or_default().push(topic);
        }
        self.whole = object.json.is_some();
        let body = object.json.as_ref().map(|json| self.packer.pack(object.role(), json.get().as_bytes()));
        let slot = Slot { uid, meta, owner, body, epoch: self.epoch, managed: object.managed };
        self.slots.insert(change.key.clone(), slot);
        change
    }

    fn take(&mut self, key: &str) -> Option<Change> {
        let (key, slot) = self.slots.remove_entry(key)?;
        let mut change = self.change(key);
        for topic in self.topics_of.remove(&change.key).unwrap_or_default() {
            change.concerned.extend(self.readers_of(&topic));
            self.by_index.remove(&(topic, change.key.clone()));
        }
        if let Some(owner) = slot.owner {
            self.by_owner.remove(&(owner.clone(), change.key.clone()));
            change.concerned.insert(owner);
        }
        Some(change)
    }

    fn change(&self, key: Arc<str>) -> Change {
        let namespace: &str = key.split_inclusive('/').next().unwrap_or_default();
        Change { concerned: self.readers_of(&key).chain(self.readers_of(namespace)).collect(), key }
    }

    fn readers_of(&self, topic: &str) -> impl Iterator<Item = ResourceId> {
        self.readers.get(topic).into_iter().flatten().map(|(id, _)| id.clone())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(name: &str, version: u32) -> RawObject {
        let annotations = json!({crate::object::names::OWNER: "Widget/ns/w"});
        let metadata = json!({
            "namespace": "ns",
            "name": name,
            "resourceVersion": version.to_string(),
            "annotations": annotations,
        });
        RawObject::whole(serde_json::value::to_raw_value(&json!({"metadata": metadata})).unwrap()).unwrap()
    }

    fn children(store: &Store) -> Vec<String> {
        let owner = ResourceId::from_annotation("Widget/ns/w").unwrap();
        store.owned_by(&owner).map(|(name, live)| format!("{name}@{}", live.version())).collect()
    }

    #[test]
    fn our_own_write_is_seen_at_once_and_its_echo_wakes_nothing() {
        let mut store = Store::default();
        store.put_own(store.epoch(), &object("a", 10));
        assert_eq!(store.put(&object("a", 8)), None);
        assert_eq!(store.remove(&object("a", 9)), None);
        assert_eq!(store.put(&object("a", 10)), None);
        assert_eq!(children(&store), ["a@10"]);
        assert_eq!(store.put(&object("a", 11)).unwrap().concerned.len(), 1);
    }

    #[test]
    fn a_late_reply_does_not_bring_a_deleted_object_back() {
        let mut store = Store::default();
        let epoch = store.epoch();
        store.put(&object("a", 1));
        store.remove(&object("a", 2));
        store.put_own(epoch, &object("a", 1));
        store.begin_list();
        store.end_list();
        store.put_own(epoch, &object("b", 3));
        assert_eq!(children(&store), [""; 0]);
    }

    #[test]
    fn a_relist_reports_what_changed_and_what_vanished() {
        let mut store = Store::default();
        for name in ["changed", "same", "vanished"] {
            store.put(&object(name, 1));
        }
        // The first list is abandoned half-way.
        store.begin_list();
        store.put(&object("vanished", 1));
        store.begin_list();
        assert!(store.put(&object("changed", 2)).is_some());
        assert!(store.put(&object("same", 1)).is_none());
        assert_eq!(store.end_list().iter().map(|change| &*change.key).collect::<Vec<_>>(), ["ns/vanished"]);
        assert_eq!(children(&store), ["changed@2", "same@1"]);
    }
}
