//! Keeps each store current, and wakes the resources that a change concerns.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client};
use tokio::task::JoinSet;
use tracing::{info, warn};

use super::raw::{RawObject, Watchable};
use super::store::Change;
use super::{Cache, Phase, Priority, View};
use crate::api::IndexKeys;
use crate::cluster::throttle;
use crate::object::{Kind, ResourceId, backoff, names};

/// A page is held whole while it is parsed. Even as metadata an object can be large, by its annotations.
const PAGE: u32 = 50;
const PAGE_OF_NAMES: u32 = 25;
/// With back-off, these span nearly a minute.
const SETTLING_ATTEMPTS: u32 = 9;

/// The part of the cluster that this process serves.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub namespace: Option<String>,
    pub selector: Option<String>,
}

type Events = BoxStream<'static, watcher::Result<Event<RawObject>>>;

impl Cache {
    pub fn start(self: &Arc<Self>, client: &Client, scope: &Scope, tasks: &mut JoinSet<()>) {
        for (kind, view) in self.watched.keys().copied() {
            tasks.spawn(Watch { cache: self.clone(), client: client.clone(), scope: scope.clone(), kind, view }.run());
        }
    }
}

struct Watch {
    cache: Arc<Cache>,
    client: Client,
    scope: Scope,
    kind: Kind,
    view: View,
}

/// What is known of a kind's CRD.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Crd {
    Absent,
    Theirs,
    Ours,
}

impl Watch {
    async fn run(self) {
        let needs_our_crd = self.view == View::Served
            && self
                .cache
                .operators
                .iter()
                .any(|(definition, _)| definition.kind == self.kind && !definition.is_external);
        if needs_our_crd {
            let _ =
                self.cache.watched[&(Kind::CRD, View::Names)].phase.subscribe().wait_for(|p| *p == Phase::Synced).await;
        }
        let mut attempts: u32 = 0;
        loop {
            let (crd, version) = self.crd();
            if !needs_our_crd {
                self.follow().await;
            } else if crd == Crd::Ours {
                tokio::select! { () = self.follow() => {}, () = self.until_crd(|(now, _)| now != crd) => {} }
            } else {
                let why =
                    if crd == Crd::Absent { "is not installed" } else { "is not ours, and would drop our status" };
                warn!(kind = %self.kind, "not serving this kind: its CRD {why}; see `evenkeel install`");
            }
            let store = self.cache.store(self.kind, self.view);
            store.lock().begin_list();
            let vanished = store.lock().end_list();
            self.cache.set_phase((self.kind, self.view), Phase::Missing);
            self.announce(vanished, Priority::Change);

            // A new CRD takes a moment to be served, and nothing says when that is over. One that lacks our version
            // is not asked about again until it changes.
            let settling = attempts < SETTLING_ATTEMPTS && (crd == Crd::Ours || (crd == Crd::Theirs && !needs_our_crd));
            let pause = if settling { backoff(attempts) } else { Duration::MAX };
            let changed = tokio::time::timeout(pause, self.until_crd(|now| now != (crd, version))).await.is_ok();
            attempts = if changed { 0 } else { attempts + 1 };
        }
    }

    /// Returns only when the server does not know the kind.
    async fn follow(&self) {
        let mut events = if self.view == View::Names { self.events::<true>() } else { self.events::<false>() };
        let mut failures: u32 = 0;
        while let Some(event) = events.next().await {
            use watcher::Error::{InitialListFailed, WatchError, WatchStartFailed};
            match event {
                // A list that fails begins with this too.
                Ok(Event::Init) => self.record(Event::Init),
                Ok(event) => {
                    failures = 0;
                    self.record(event);
                }
                Err(InitialListFailed(kube::Error::Api(status)) | WatchStartFailed(kube::Error::Api(status)))
                    if status.code == 404 =>
                {
                    return;
                }
                Err(InitialListFailed(kube::Error::Api(status)) | WatchStartFailed(kube::Error::Api(status)))
                    if status.code == 429 =>
                {
                    warn!(kind = %self.kind, "the API server is overloaded; pausing this watch");
                    tokio::time::sleep(throttle::pause(&status)).await;
                }
                Err(WatchError(status)) if status.code == 410 => {
                    info!(kind = %self.kind, "watch expired; listing again")
                }
                Err(error) => {
                    warn!(kind = %self.kind, %error, "watch failed");
                    tokio::time::sleep(backoff(failures).min(Duration::from_secs(10))).await;
                    failures = failures.saturating_add(1);
                }
            }
        }
    }

    fn events<const NAME_ONLY: bool>(&self) -> Events {
        let api: Api<Watchable<NAME_ONLY>> = match self.namespace() {
            Some(namespace) => Api::namespaced_with(self.client.clone(), &namespace, &self.kind),
            None => Api::all_with(self.client.clone(), &self.kind),
        };
        let ours = format!("{}={}", names::MANAGED_BY, names::MANAGER);
        let label_selector = match (self.view, &self.scope.selector) {
            (View::Names | View::Neighbours, _) => None,
            (View::Served, shard) => shard.clone(),
            (View::Children, Some(shard)) => Some(format!("{ours},{shard}")),
            (View::Children | View::Stamped, _) => Some(ours),
        };
        let config = watcher::Config { label_selector, ..Default::default() };
        let (view, indexes) = (self.view, self.cache.indexes(self.kind));
        let open = move |object: Watchable<NAME_ONLY>| match view {
            View::Neighbours => as_neighbour(object.raw, &indexes),
            _ => object.raw,
        };
        let unwrap = move |event: Event<Watchable<NAME_ONLY>>| match event {
            Event::Init => Event::Init,
            Event::InitApply(object) => Event::InitApply(open(object)),
            Event::InitDone => Event::InitDone,
            Event::Apply(object) => Event::Apply(open(object)),
            Event::Delete(object) => Event::Delete(object.raw),
        };
        let page = if NAME_ONLY { PAGE_OF_NAMES } else { PAGE };
        watcher::watcher(api, config.page_size(page)).map(move |event| event.map(&unwrap)).boxed()
    }

    fn record(&self, event: Event<RawObject>) {
        let store = self.cache.store(self.kind, self.view);
        let starting = *self.cache.watched[&(self.kind, self.view)].phase.borrow() == Phase::Starting;
        let (changes, priority) = match &event {
            Event::Init => return store.lock().begin_list(),
            // Every resource is about to get a pass, so their children need not ask for one.
            Event::InitApply(object) if starting && self.view != View::Served => return drop(store.lock().put(object)),
            Event::InitApply(object) if starting && object.live().is_observed() => {
                (Vec::from_iter(store.lock().put(object)), Priority::Sweep)
            }
            Event::InitApply(object) | Event::Apply(object) => {
                (Vec::from_iter(store.lock().put(object)), Priority::Change)
            }
            Event::Delete(object) => (Vec::from_iter(store.lock().remove(object)), Priority::Change),
            Event::InitDone => (store.lock().end_list(), Priority::Change),
        };
        if matches!(event, Event::InitDone) {
            self.cache.set_phase((self.kind, self.view), Phase::Synced);
        }
        self.announce(changes, priority);
    }

    fn announce(&self, changes: Vec<Change>, priority: Priority) {
        if self.kind == Kind::CRD {
            self.cache.crds_changed.send_replace(());
        }
        for change in changes {
            match self.view {
                View::Served => self.cache.wake([ResourceId::new(self.kind, &change.key)], priority),
                _ => self.cache.wake(change.concerned, priority),
            }
        }
    }

    /// The one namespace to watch, or `None` for all.
    fn namespace(&self) -> Option<String> {
        let served = &self.scope.namespace;
        if self.view != View::Neighbours || self.kind.cluster_scoped {
            return served.clone().filter(|_| !self.kind.cluster_scoped);
        }
        let wanted = self.cache.declared(self.kind).map(|declared| declared.namespace.clone().or(served.clone()));
        wanted.reduce(|one, other| one.filter(|one| Some(one) == other.as_ref())).flatten()
    }

    /// The kind's CRD, and its resource version.
    fn crd(&self) -> (Crd, u64) {
        match self.cache.store(Kind::CRD, View::Names).lock().get(&format!("/{}", self.kind.crd_name())) {
            None => (Crd::Absent, 0),
            Some(slot) => (if slot.managed { Crd::Ours } else { Crd::Theirs }, slot.version()),
        }
    }

    async fn until_crd(&self, condition: impl Fn((Crd, u64)) -> bool) {
        let _ = self.cache.crds_changed.subscribe().wait_for(|()| condition(self.crd())).await;
    }
}

/// A neighbour wakes those who read it, and not its owner, who has a watch of its own.
fn as_neighbour(mut object: RawObject, indexes: &[IndexKeys]) -> RawObject {
    object.owner = None;
    if !indexes.is_empty() {
        let live = object.live();
        object.index_keys = indexes.iter().flat_map(|keys| keys(live.json())).collect();
        object.index_keys.sort();
        object.index_keys.dedup();
    }
    object
}
