//! One watch for each kind and view, shared by the whole process.

mod list_body;
mod raw;
mod source;
mod store;
mod watch;

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;
use tokio::sync::watch::{Receiver, Sender};

use crate::api::{Definition, IndexKeys, Input, Neighbours};
use crate::object::{Kind, Live, ResourceId, Share};
pub use raw::RawObject;
use store::{Change, Slot, Store};
pub use watch::Scope;

/// Which objects of a kind are watched, and how much of each is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum View {
    /// The resources that match the selector, whole.
    Served,
    /// The objects with our label that match it, whole.
    Children,
    /// The objects that took our label from a template, whole. A change of selector must not restart them.
    Stamped,
    /// Everyone's objects, as name and version alone.
    Names,
    /// Everyone's objects, whole.
    Neighbours,
}

impl View {
    /// Whether a shard keeps only its own resources' part. Any of them may read any object of the other views.
    fn is_shared_out(self) -> bool {
        matches!(self, Self::Served | Self::Children | Self::Stamped)
    }
}

/// Why a resource is due a pass, from the most urgent to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Change,
    /// It is new, or newly deleted. Among many such, those that are under way finish first.
    Arrival,
    /// Nothing is known to have changed, as after a start.
    Sweep,
    /// Its last pass asked for another at this time.
    Timer,
}

/// Queues one of an operator's resources.
pub type Wake = Box<dyn Fn(ResourceId, Priority) + Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Starting,
    /// Its CRD is not installed or, for a served kind, is not ours.
    Missing,
    Synced,
}

struct Watched {
    store: Mutex<Store>,
    phase: Sender<Phase>,
}

pub struct Cache {
    watched: BTreeMap<(Kind, View), Watched>,
    operators: Vec<(Definition, Wake)>,
    crds_changed: Sender<()>,
    /// The resources that this process should serve.
    share: Sender<Share>,
    /// Signals that [`Cache::served`] may have changed.
    progress: Sender<()>,
}

/// Held during a write, so that its echo wakes nothing, whether that comes before the reply or after.
pub struct Ticket<'a> {
    cache: &'a Cache,
    kind: Kind,
    view: View,
    key: String,
    epoch: u32,
}

impl Ticket<'_> {
    /// Records the reply, so that the next pass sees it.
    pub fn wrote(self, reply: RawObject<'_>) -> Live {
        let reply = self.cache.as_read(self.kind, self.view, reply);
        let resource =
            if self.view == View::Served { Some(ResourceId::new(self.kind, &self.key)) } else { reply.owner.clone() };
        let mut store = self.cache.store(self.kind, self.view).lock();
        if resource.is_none_or(|resource| store.listed().contains(&resource)) {
            store.put_own(self.epoch, &reply);
        }
        // Removing the last finalizer stores nothing, so that reply has the version of the object before it.
        let stored = store.get(&reply.key).and_then(Slot::live).filter(|_| !reply.meta.terminating);
        stored.filter(|live| live.meta.version == reply.meta.version).unwrap_or_else(|| reply.live())
    }

    /// Marks the object as terminating, until the watch says that it is gone.
    pub fn deleted(self, uid: &str) {
        self.cache.store(self.kind, self.view).lock().mark_deleting(&self.key, uid);
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let held = self.cache.store(self.kind, self.view).lock().end_write(&self.key);
        held.into_iter().for_each(|change| self.cache.announce(self.kind, self.view, change));
    }
}

/// What the cache knows of an input.
pub enum Lookup {
    Known(Vec<Live>),
    /// It exists, and its content has not been fetched since it last changed.
    Named,
}

fn views(definition: &Definition) -> impl Iterator<Item = (Kind, View)> {
    let children = definition.children.iter().map(|kind| (*kind, View::Children));
    let inputs = definition.inputs.iter().map(|kind| (*kind, View::Names));
    let pods = definition.pods.then_some((Kind::POD, View::Stamped));
    let neighbours = definition.neighbours.iter().map(|neighbours| (neighbours.kind, View::Neighbours));
    let always = [(Kind::CRD, View::Names), (definition.kind, View::Served)];
    always.into_iter().chain(children).chain(inputs).chain(neighbours).chain(pods)
}

/// The store that answers an input, and what to subscribe to there.
fn source(reader: &ResourceId, input: &Input) -> ((Kind, View), String) {
    let view = match input {
        Input::Existence(_) | Input::Content(_) | Input::ForeignCrd(_) => View::Names,
        Input::Neighbour(_) | Input::Neighbours(_) | Input::In(..) | Input::Indexed(..) => View::Neighbours,
    };
    let topic = input.topic(reader.namespace());
    ((input.kind(), view), if matches!(input, Input::Existence(_)) { store::existence(&topic) } else { topic })
}

impl Cache {
    pub fn new(operators: Vec<(Definition, Wake)>, share: Share) -> Self {
        let watched = |view| (view, Watched { store: Mutex::default(), phase: Sender::new(Phase::Starting) });
        Self {
            watched: operators.iter().flat_map(|(definition, _)| views(definition)).map(watched).collect(),
            operators,
            crds_changed: Sender::new(()),
            share: Sender::new(share),
            progress: Sender::new(()),
        }
    }

    pub fn share(&self) -> Share {
        *self.share.borrow()
    }

    /// What leaves the share is no longer [served](Self::served) from this moment, and what joins it once it is listed.
    pub fn set_share(&self, share: Share) {
        if self.share.send_if_modified(|current| std::mem::replace(current, share) != share) {
            self.progress.send_replace(());
        }
    }

    /// The part of our share for which each kind that `definition` touches has been listed, or is known to be missing.
    pub fn served(&self, definition: &Definition) -> Share {
        views(definition).fold(self.share(), |share, (kind, view)| share & self.store(kind, view).lock().listed())
    }

    pub fn progress(&self) -> Receiver<()> {
        self.progress.subscribe()
    }

    pub fn is_synced(&self) -> bool {
        self.watched.values().all(|watched| *watched.phase.borrow() != Phase::Starting)
    }

    /// Whether the cluster has this kind of child. Until it has been listed, its absent objects prove nothing.
    pub fn knows(&self, kind: Kind) -> bool {
        *self.watched[&(kind, View::Children)].phase.borrow() == Phase::Synced
    }

    pub fn child_counts(&self) -> impl Iterator<Item = (Kind, usize)> {
        let children = self.watched.iter().filter(|((_, view), _)| *view == View::Children);
        children.map(|((kind, _), watched)| (*kind, watched.store.lock().slots().len()))
    }

    pub fn resource(&self, kind: Kind, id: &ResourceId) -> Option<Live> {
        self.store(kind, View::Served).lock().get(id.key())?.live()
    }

    pub fn owned_by(&self, owner: &ResourceId, kind: Kind, view: View) -> Vec<(String, Live)> {
        // Anyone can write an annotation, so one that points out of its namespace counts only where we were told to
        // write.
        let is_reachable = |namespace: &str| {
            view == View::Children
                && self.operators.iter().any(|(d, _)| d.kind.name == owner.kind() && d.reaches(namespace))
        };
        let store = self.store(kind, view).lock();
        store
            .owned_by(owner)
            .filter(|(name, _)| name.split_once('/').is_none_or(|(namespace, _)| is_reachable(namespace)))
            .collect()
    }

    /// Looks an input up and subscribes `reader`, a resource of `kind`, in one move, so that no change falls between.
    pub fn input(&self, kind: Kind, reader: &ResourceId, input: &Input) -> Lookup {
        let (view, topic) = source(reader, input);
        let Some(watched) = self.watched.get(&view) else { return Lookup::Known(Vec::new()) };
        let mut store = watched.store.lock();
        store.subscribe(&topic, (reader.clone(), kind.group()));
        let topic = input.topic(reader.namespace());
        let slots: Vec<&Slot> = match input {
            Input::Neighbours(_) => store.in_namespace(&topic).collect(),
            Input::Indexed(..) => store.by_index(&topic).collect(),
            Input::ForeignCrd(_) => store.get(&topic).into_iter().filter(|crd| !crd.managed).collect(),
            _ => store.get(&topic).into_iter().collect(),
        };
        slots.into_iter().map(Slot::live).collect::<Option<Vec<Live>>>().map_or(Lookup::Named, Lookup::Known)
    }

    /// Keeps an input's content until it changes or loses its last reader.
    pub fn keep_input(&self, kind: Kind, fetched: &RawObject<'_>) {
        self.store(kind, View::Names).lock().attach(fetched);
    }

    /// Ends the subscription for `input`, unless one of `kept` shares it.
    pub fn unsubscribe(&self, kind: Kind, reader: &ResourceId, input: &Input, kept: &BTreeSet<Input>) {
        let dropped = source(reader, input);
        if let Some(watched) = self.watched.get(&dropped.0)
            && kept.iter().all(|kept| source(reader, kept) != dropped)
        {
            watched.store.lock().unsubscribe(&dropped.1, &(reader.clone(), kind.group()));
        }
    }

    /// Queues each resource of this share, and each that has children and is gone, as after a deletion that we missed.
    pub fn sweep(&self, definition: &Definition, share: Share) {
        let mut due: BTreeMap<ResourceId, Priority> = BTreeMap::new();
        for kind in &definition.children {
            let children = self.store(*kind, View::Children).lock();
            let owners = children.owners().filter(|owner| owner.kind() == definition.kind.name);
            due.extend(owners.map(|owner| (owner.clone(), Priority::Sweep)));
        }
        let served = self.store(definition.kind, View::Served).lock();
        due.extend(served.slots().map(|(key, slot)| (ResourceId::new(definition.kind, key), slot.priority)));
        drop(served);
        due.into_iter().filter(|(id, _)| share.contains(id)).for_each(|(id, priority)| self.wake([id], priority));
    }

    pub fn ticket(&self, kind: Kind, view: View, key: String) -> Ticket<'_> {
        let epoch = self.store(kind, view).lock().begin_write(&key);
        Ticket { cache: self, kind, view, key, epoch }
    }

    /// Notes which of a child's conditions its owner reads. Of two operators for kinds of one name, either may own it.
    fn as_read<'a>(&'a self, kind: Kind, view: View, mut object: RawObject<'a>) -> RawObject<'a> {
        let owner: &str = object.owner.as_ref().filter(|_| view == View::Children).map_or("", ResourceId::kind);
        let mut owners = self.operators.iter().filter(|(definition, _)| definition.kind.name == owner);
        if let (Some((definition, _)), None) = (owners.next(), owners.next()) {
            object.read_conditions = definition.read_conditions.get(&kind).copied();
        }
        object
    }

    fn announce(&self, kind: Kind, view: View, change: Change) {
        if kind == Kind::CRD {
            self.crds_changed.send_replace(());
        }
        match (view, change.priority) {
            (View::Served, Priority::Arrival) => self.wake([ResourceId::new(kind, &change.key)], Priority::Arrival),
            (View::Served, _) => self.wake([ResourceId::new(kind, &change.key)], Priority::Change),
            _ if change.is_news => self.wake(change.concerned, Priority::Change),
            _ => {}
        }
    }

    /// All that operators have said about a kind of neighbour.
    fn declared(&self, kind: Kind) -> impl Iterator<Item = &Neighbours> {
        let all = self.operators.iter().flat_map(|(definition, _)| &definition.neighbours);
        all.filter(move |neighbours| neighbours.kind == kind)
    }

    fn indexes(&self, kind: Kind) -> Vec<IndexKeys> {
        self.operators.iter().flat_map(|(definition, _)| definition.indexes(kind)).collect()
    }

    fn store(&self, kind: Kind, view: View) -> &Mutex<Store> {
        &self.watched[&(kind, view)].store
    }

    fn wake(&self, resources: impl IntoIterator<Item = ResourceId>, priority: Priority) {
        for id in resources {
            // An id names no group. To an operator of another one, the pass costs a look at the cache.
            for (_, wake) in self.operators.iter().filter(|(definition, _)| definition.kind.name == id.kind()) {
                wake(id.clone(), priority);
            }
        }
    }

    /// A kind that comes or goes concerns every resource whose operator touches it.
    fn set_phase(&self, view: (Kind, View), phase: Phase) {
        let before = self.watched[&view].phase.send_replace(phase);
        if before == phase || before == Phase::Starting {
            return;
        }
        for (definition, _) in self.operators.iter().filter(|(definition, _)| views(definition).any(|v| v == view)) {
            self.sweep(definition, self.served(definition));
        }
    }
}
