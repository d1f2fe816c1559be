//! The objects of one watch, indexed by owner, and aware of our own writes.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use super::Priority;
use super::raw::RawObject;
use crate::api::index_topic;
use crate::object::{Live, Meta, Packed, Packer, ResourceId, Share, quick_hash};

/// A resource, and the group of its kind.
type Reader = (ResourceId, &'static str);

#[derive(Debug, Default)]
pub struct Store {
    slots: BTreeMap<Arc<str>, Slot>,
    by_owner: BTreeSet<(ResourceId, Arc<str>)>,
    /// By topic: an object's key, its [`existence`], a namespace with its slash, or a key of the index.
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
    /// The newest version that was ever heard of, from a list, the watch or a reply.
    newest: u64,
    /// The resources for which it is complete.
    listed: Share,
    /// The objects that we are writing, each with the changes that came meanwhile. One of those may be the echo.
    writing: BTreeMap<Box<str>, Vec<(u64, Change)>>,
}

#[derive(Clone, Debug)]
pub struct Slot {
    uid: u64,
    meta: Meta,
    meaning: u64,
    owner: Option<ResourceId>,
    body: Option<Packed>,
    /// The epoch in which it was last heard of.
    epoch: u32,
    pub managed: bool,
    pub priority: Priority,
}

/// An object changed, and these own or read it, or did until now.
#[derive(Debug, PartialEq, Eq)]
pub struct Change {
    pub key: Arc<str>,
    pub concerned: BTreeSet<ResourceId>,
    /// Whether that is news to a plan, and not only a heartbeat.
    pub is_news: bool,
    /// For the object itself, if it is a resource.
    pub priority: Priority,
}

/// The topic for those who only ask whether the object with this key is there.
pub fn existence(key: &str) -> String {
    format!("?{key}")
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

    pub fn slots(&self) -> impl ExactSizeIterator<Item = (&Arc<str>, &Slot)> {
        self.slots.iter()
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

    pub fn newest(&self) -> u64 {
        self.newest
    }

    pub fn listed(&self) -> Share {
        self.listed
    }

    /// A list is merged in place, so that there is never a second copy of the store.
    pub fn begin_list(&mut self, share: Share) {
        self.epoch = (self.epoch + 1) | 1;
        (self.delivered, self.listed) = (0, self.listed & share);
    }

    /// What the list did not have was deleted while we were not watching, or is no longer in our share.
    pub fn end_list(&mut self, share: Share) -> Vec<Change> {
        self.listed = share;
        let listed = self.epoch;
        self.epoch += 1;
        let gone: Vec<Arc<str>> =
            self.slots.iter().filter(|(_, slot)| slot.epoch != listed).map(|(key, _)| key.clone()).collect();
        gone.iter().filter_map(|key| self.take(key)).collect()
    }

    /// Records what the watch or a list delivered.
    pub fn put(&mut self, object: &RawObject<'_>) -> Option<Change> {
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
        let change = self.insert(object);
        match self.writing.get_mut(object.key.as_str()) {
            Some(held) => held.push((object.meta.version, change)),
            None => return Some(change),
        }
        None
    }

    /// Records a deletion, unless we have since made another object of that name.
    pub fn remove(&mut self, object: &RawObject<'_>) -> Option<Change> {
        self.note_delivery(object);
        let outlived = self.slots.get(object.key.as_str())?.meta.version > object.meta.version;
        if outlived { None } else { self.take(&object.key) }
    }

    /// Holds back the changes to an object until [`Store::end_write`], and returns the epoch.
    pub fn begin_write(&mut self, key: &str) -> u32 {
        self.writing.entry(key.into()).or_default();
        self.epoch
    }

    /// Records the reply to a write that began in `epoch`, but only if the watch is sure to deliver that write later.
    /// Otherwise the object might be gone already, and nothing would ever remove it.
    pub fn put_own(&mut self, epoch: u32, reply: &RawObject<'_>) {
        let (key, version) = (reply.key.as_str(), reply.meta.version);
        self.newest = self.newest.max(version);
        self.writing.get_mut(key).into_iter().for_each(|held| held.retain(|(echo, _)| *echo != version));
        if epoch == self.epoch && epoch.is_multiple_of(2) && version > self.delivered {
            self.insert(reply);
        }
    }

    /// The changes that were held back, and were not our own.
    pub fn end_write(&mut self, key: &str) -> Vec<Change> {
        self.writing.remove(key).into_iter().flatten().map(|(_, change)| change).collect()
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
    pub fn attach(&mut self, fetched: &RawObject<'_>) {
        let slot = self.slots.get_mut(fetched.key.as_str());
        if let (Some(slot), Some(json)) = (slot.filter(|slot| slot.meta.version == fetched.meta.version), fetched.json)
        {
            slot.body = Some(self.packer.pack("", json.as_bytes()));
        }
    }

    fn note_delivery(&mut self, object: &RawObject<'_>) {
        self.delivered = self.delivered.max(object.meta.version);
        self.newest = self.newest.max(self.delivered);
    }

    fn insert(&mut self, object: &RawObject<'_>) -> Change {
        self.whole = object.json.is_some();
        let mut slot = Slot {
            uid: object.uid,
            meta: object.meta,
            meaning: object.meaning(),
            // Siblings share one copy of their owner's name.
            owner: object.owner.as_ref().map(|owner| self.entries_of(owner).next().map_or(owner, |it| &it.0).clone()),
            body: object.json.map(|json| self.packer.pack(object.role(), json.as_bytes())),
            epoch: self.epoch,
            managed: object.managed,
            priority: object.priority(),
        };
        let earlier = self.slots.get_key_value(object.key.as_str());
        let mut change = self.change(earlier.map_or_else(|| object.key.as_str().into(), |(key, _)| key.clone()));
        match earlier.filter(|(_, earlier)| earlier.uid == slot.uid) {
            Some((_, earlier)) => {
                slot.meta.terminating |= earlier.meta.terminating;
                slot.meta.orphaning |= earlier.meta.orphaning;
                change.is_news = slot.meaning == 0 || slot.meaning != earlier.meaning;
            }
            None => change.concerned.extend(self.readers_of(&existence(&change.key))),
        }
        let owner = slot.owner.clone();
        change.priority = slot.priority;
        let former_owner = self.slots.insert(change.key.clone(), slot).and_then(|earlier| earlier.owner);
        self.reindex(&mut change, former_owner, owner, &object.index_keys);
        change
    }

    fn take(&mut self, key: &str) -> Option<Change> {
        let (key, slot) = self.slots.remove_entry(key)?;
        let mut change = self.change(key);
        change.concerned.extend(self.readers_of(&existence(&change.key)));
        self.reindex(&mut change, slot.owner, None, &[]);
        Some(change)
    }

    /// Files an object under this owner and these keys, and adds all who had it or have it to those concerned.
    fn reindex(&mut self, change: &mut Change, former: Option<ResourceId>, owner: Option<ResourceId>, keys: &[String]) {
        if former != owner {
            former.as_ref().map(|former| self.by_owner.remove(&(former.clone(), change.key.clone())));
            self.by_owner.extend(owner.clone().map(|owner| (owner, change.key.clone())));
        }
        change.concerned.extend(former.into_iter().chain(owner));
        for topic in self.topics_of.remove(&change.key).unwrap_or_default() {
            change.concerned.extend(self.readers_of(&topic));
            self.by_index.remove(&(topic, change.key.clone()));
        }
        for topic in keys.iter().map(|key| index_topic(key)) {
            change.concerned.extend(self.readers_of(&topic));
            self.by_index.insert((topic.clone(), change.key.clone()));
            self.topics_of.entry(change.key.clone()).or_default().push(topic);
        }
    }

    fn change(&self, key: Arc<str>) -> Change {
        let namespace: &str = key.split_inclusive('/').next().unwrap_or_default();
        let concerned = self.readers_of(&key).chain(self.readers_of(namespace)).collect();
        Change { key, concerned, is_news: true, priority: Priority::Change }
    }

    fn readers_of(&self, topic: &str) -> impl Iterator<Item = ResourceId> {
        self.readers.get(topic).into_iter().flatten().map(|(id, _)| id.clone())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(name: &str, version: u32) -> RawObject<'static> {
        let annotations = json!({crate::object::names::OWNER: "Widget/ns/w"});
        let metadata = json!({
            "namespace": "ns",
            "name": name,
            "resourceVersion": version.to_string(),
            "annotations": annotations,
        });
        RawObject::whole(json!({"metadata": metadata}).to_string().leak()).unwrap()
    }

    fn children(store: &Store) -> Vec<String> {
        let owner = ResourceId::from_annotation("Widget/ns/w").unwrap();
        store.owned_by(&owner).map(|(name, live)| format!("{name}@{}", live.version())).collect()
    }

    #[test]
    fn our_own_write_is_seen_at_once_and_its_echo_wakes_nothing() {
        let mut store = Store::default();
        store.put_own(store.epoch, &object("a", 10));
        assert_eq!(store.put(&object("a", 8)), None);
        assert_eq!(store.remove(&object("a", 9)), None);
        assert_eq!(store.put(&object("a", 10)), None);
        assert_eq!(children(&store), ["a@10"]);
        assert_eq!(store.put(&object("a", 11)).unwrap().concerned.len(), 1);
    }

    #[test]
    fn nor_does_an_echo_that_comes_before_the_reply_but_another_change_does() {
        let mut store = Store::default();
        for (delivered, woken) in [(&[1][..], 0), (&[2, 3], 1)] {
            let epoch = store.begin_write("ns/a");
            assert!(delivered.iter().all(|version| store.put(&object("a", *version)).is_none()));
            store.put_own(epoch, &object("a", delivered[0]));
            assert_eq!(store.end_write("ns/a").len(), woken);
        }
        assert_eq!(children(&store), ["a@3"]);
    }

    #[test]
    fn whoever_asks_only_whether_an_object_exists_is_woken_only_as_it_comes_and_goes() {
        let (mut store, reader) = (Store::default(), ResourceId::from_annotation("Widget/ns/reader").unwrap());
        store.subscribe(&existence("ns/a"), (reader.clone(), ""));
        let changes = [store.put(&object("a", 1)), store.put(&object("a", 2)), store.remove(&object("a", 3))];
        assert_eq!(changes.map(|change| change.unwrap().concerned.contains(&reader)), [true, false, true]);
    }

    #[test]
    fn a_late_reply_does_not_bring_a_deleted_object_back() {
        let mut store = Store::default();
        let epoch = store.epoch;
        store.put(&object("a", 1));
        store.remove(&object("a", 2));
        store.put_own(epoch, &object("a", 1));
        store.begin_list(Share::ALL);
        store.end_list(Share::ALL);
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
        store.begin_list(Share::ALL);
        store.put(&object("vanished", 1));
        store.begin_list(Share::ALL);
        assert!(store.put(&object("changed", 2)).is_some());
        assert!(store.put(&object("same", 1)).is_none());
        assert_eq!(store.end_list(Share::ALL).iter().map(|change| &*change.key).collect::<Vec<_>>(), ["ns/vanished"]);
        assert_eq!(children(&store), ["changed@2", "same@1"]);
    }
}
