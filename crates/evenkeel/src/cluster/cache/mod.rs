//! One watch for each kind and view, shared by the whole process.

mod raw;
mod store;
mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch::Sender;

use crate::api::{Definition, IndexKeys, Input, Neighbours};
use crate::object::{Kind, Live, ResourceId, text};
pub use raw::RawObject;
use store::{Slot, Store};
pub use watch::Scope;

/// Which objects of a kind are watched, and how much of each is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum View {
    /// The resources of this shard, whole.
    Served,
    /// The objects with our label and this shard's, whole.
    Children,
    /// The objects that took our label from a template, whole. A change of shard must not restart them.
    Stamped,
    /// Everyone's objects, as name and version alone.
    Names,
    /// Everyone's objects, whole.
    Neighbours,
}

/// Why a resource is due a pass, from the most urgent to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Change,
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
}

/// Taken before a write, so that the cache can tell whether its reply may be recorded.
#[derive(Clone, Copy)]
pub struct Ticket(u32);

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
    ((input.kind(), view), input.topic(reader.namespace()))
}

impl Cache {
    pub fn new(operators: Vec<(Definition, Wake)>) -> Self {
        let watched = |view| (view, Watched { store: Mutex::default(), phase: Sender::new(Phase::Starting) });
        Self {
            watched: operators.iter().flat_map(|(definition, _)| views(definition)).map(watched).collect(),
            operators,
            crds_changed: Sender::new(()),
        }
    }

    /// Returns once each kind that `definition` touches has been listed, or is known to be missing.
    pub async fn synced(&self, definition: &Definition) {
        for view in views(definition) {
            let _ = self.watched[&view].phase.subscribe().wait_for(|phase| *phase != Phase::Starting).await;
        }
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
        children.map(|((kind, _), watched)| (*kind, watched.store.lock().keys().len()))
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
        let slots: Vec<&Slot> = match input {
            Input::Neighbours(_) => store.in_namespace(&topic).collect(),
            Input::Indexed(..) => store.by_index(&topic).collect(),
            Input::ForeignCrd(_) => store.get(&topic).into_iter().filter(|crd| !crd.managed).collect(),
            _ => store.get(&topic).into_iter().collect(),
        };
        slots.into_iter().map(Slot::live).collect::<Option<Vec<Live>>>().map_or(Lookup::Named, Lookup::Known)
    }

    /// Keeps an input's content until it changes or loses its last reader.
    pub fn keep_input(&self, kind: Kind, fetched: &RawObject) {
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

    /// Queues the resources that have children and are not there themselves, as after a deletion that we missed.
    pub fn wake_absent_owners(&self, definition: &Definition) {
        let mut owners: BTreeSet<ResourceId> = BTreeSet::new();
        for kind in &definition.children {
            owners.extend(self.store(*kind, View::Children).lock().owners().cloned());
        }
        owners.retain(|owner| owner.kind() == definition.kind.name && self.resource(definition.kind, owner).is_none());
        self.wake(owners, Priority::Sweep);
    }

    pub fn ticket(&self, kind: Kind, view: View) -> Ticket {
        Ticket(self.store(kind, view).lock().epoch())
    }

    /// Records the reply to a write of ours, so that the next pass sees it and its echo wakes nothing.
    pub fn wrote(&self, kind: Kind, view: View, ticket: Ticket, reply: &RawObject) -> Live {
        let mut store = self.store(kind, view).lock();
        store.put_own(ticket.0, reply);
        let stored = store.get(&reply.key).and_then(Slot::live);
        stored.filter(|live| live.meta.version == reply.meta.version).unwrap_or_else(|| reply.live())
    }

    /// Marks an object that we deleted as terminating, until the watch says that it is gone.
    pub fn deleted(&self, kind: Kind, view: View, object: &Live) {
        let key = format!("{}/{}", text(&object.metadata()["namespace"]), object.name());
        self.store(kind, view).lock().mark_deleting(&key, object.uid());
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
            let keys: BTreeSet<Arc<str>> = self.store(definition.kind, View::Served).lock().keys().cloned().collect();
            self.wake(keys.iter().map(|key| ResourceId::new(definition.kind, key)), Priority::Sweep);
        }
    }
}
