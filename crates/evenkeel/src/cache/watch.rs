//! Keeps each store current, and wakes the resources that a change concerns.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client};
use tokio::task::JoinSet;
use tracing::{info, warn};

use super::received::{Received, Watchable};
use super::store::Change;
use super::{Cache, Phase, View};
use crate::kind::ResourceId;
use crate::runtime::queue::{Priority, backoff};
use crate::{Kind, names};

/// A page is held whole while it is parsed. Even as metadata an object can be large, by its annotations.
const PAGE: u32 = 50;
const PAGE_OF_NAMES: u32 = 25;

/// The part of the cluster that this process serves.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub namespace: Option<String>,
    pub selector: Option<String>,
}

type Events = BoxStream<'static, watcher::Result<Event<Received>>>;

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
        if self.view == View::Served {
            let _ =
                self.cache.watched[&(Kind::CRD, View::Names)].phase.subscribe().wait_for(|p| *p == Phase::Synced).await;
        }
        for attempt in 0.. {
            let crd: Crd = self.crd();
            if self.view != View::Served {
                self.follow().await;
            } else if crd == Crd::Ours {
                tokio::select! { () = self.follow() => {}, () = self.crd_departs_from(crd) => {} }
            } else {
                let why: &str =
                    if crd == Crd::Absent { "is not installed" } else { "is not ours, and would drop our status" };
                warn!(kind = %self.kind, "not serving this kind: its CRD {why}; see `evenkeel install`");
            }

            let store = self.cache.store(self.kind, self.view);
            store.lock().begin_list();
            let vanished: Vec<Change> = store.lock().end_list();
            self.cache.set_phase((self.kind, self.view), Phase::Missing);
            self.announce(vanished, Priority::Change);

            // A new CRD takes a moment to be served, and nothing says when that is over.
            let settling: bool = crd == Crd::Ours || (crd == Crd::Theirs && self.view != View::Served);
            let pause: Duration = if settling { backoff(attempt) } else { Duration::MAX };
            let _ = tokio::time::timeout(pause, self.crd_departs_from(crd)).await;
        }
    }

    /// Returns only when the server does not know the kind.
    async fn follow(&self) {
        let mut events: Events = if self.view == View::Names { self.events::<true>() } else { self.events::<false>() };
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
        let api: Api<Watchable<NAME_ONLY>> = match &self.scope.namespace {
            Some(namespace) if self.kind != Kind::CRD => {
                Api::namespaced_with(self.client.clone(), namespace, &self.kind)
            }
            _ => Api::all_with(self.client.clone(), &self.kind),
        };
        let ours: String = format!("{}={}", names::MANAGED_BY, names::MANAGER);
        let label_selector: Option<String> = match (self.view, &self.scope.selector) {
            (View::Names, _) => None,
            (View::Served, shard) => shard.clone(),
            (View::Children, Some(shard)) => Some(format!("{ours},{shard}")),
            (View::Children | View::Stamped, _) => Some(ours),
        };
        let config = watcher::Config { label_selector, ..Default::default() };
        let unwrap = |event: Event<Watchable<NAME_ONLY>>| match event {
            Event::Init => Event::Init,
            Event::InitApply(object) => Event::InitApply(object.received),
            Event::InitDone => Event::InitDone,
            Event::Apply(object) => Event::Apply(object.received),
            Event::Delete(object) => Event::Delete(object.received),
        };
        let page: u32 = if NAME_ONLY { PAGE_OF_NAMES } else { PAGE };
        watcher::watcher(api, config.page_size(page)).map(move |event| event.map(unwrap)).boxed()
    }

    fn record(&self, event: Event<Received>) {
        let store = self.cache.store(self.kind, self.view);
        let starting: bool = *self.cache.watched[&(self.kind, self.view)].phase.borrow() == Phase::Starting;
        let (changes, priority): (Vec<Change>, Priority) = match &event {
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

    fn crd(&self) -> Crd {
        match self.cache.store(Kind::CRD, View::Names).lock().get(&format!("/{}", self.kind.crd_name())) {
            None => Crd::Absent,
            Some(slot) if slot.managed => Crd::Ours,
            Some(_) => Crd::Theirs,
        }
    }

    async fn crd_departs_from(&self, known: Crd) {
        let _ = self.cache.crds_changed.subscribe().wait_for(|()| self.crd() != known).await;
    }
}
