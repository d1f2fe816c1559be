//! Keeps each store current, and wakes the resources that a change concerns.

use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use tokio::task::JoinSet;
use tracing::{info, warn};

use super::raw::RawObject;
use super::source::{Freshness, Interruption, Source};
use super::{Cache, Phase, View, Watched};
use crate::api::IndexKeys;
use crate::cluster::client::collection;
use crate::cluster::throttle;
use crate::object::{Kind, ResourceId, Share, backoff, names};

/// With back-off, these span nearly a minute.
const SETTLING_ATTEMPTS: u32 = 9;
const MAX_PAUSE: Duration = Duration::from_secs(10);

/// The part of the cluster that this process serves.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub namespace: Option<String>,
    pub selector: Option<String>,
}

impl Cache {
    pub fn start(self: &Arc<Self>, client: &Client, scope: &Scope, tasks: &mut JoinSet<()>) {
        for (kind, view) in self.watched.keys().copied() {
            let (cache, client, scope, indexes) = (self.clone(), client.clone(), scope.clone(), self.indexes(kind));
            tasks.spawn(Watch { cache, client, scope, kind, view, indexes }.run());
        }
    }
}

struct Watch {
    cache: Arc<Cache>,
    client: Client,
    scope: Scope,
    kind: Kind,
    view: View,
    indexes: Vec<IndexKeys>,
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
                let why = if crd == Crd::Absent { "is not installed" } else { "belongs to another operator" };
                warn!(kind = %self.kind, "not serving this kind: its CRD {why}; see `evenkeel install`");
            }
            self.begin_list(Share::ALL);
            self.end_list(Phase::Missing, Share::ALL);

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
        // A step in the application has no precondition, so what it goes by must not be from before our predecessor.
        let guides_steps = self.kind == Kind::STATEFUL_SET || self.view == View::Stamped;
        let may_lag = matches!(self.view, View::Children | View::Names) && !guides_steps;
        loop {
            let share = if self.view.is_shared_out() { self.cache.share() } else { Share::ALL };
            let newest = self.watched().store.lock().newest();
            let freshness = if may_lag { Freshness::NotOlderThan(newest) } else { Freshness::Latest };
            let reshared = async { drop(self.cache.share.subscribe().wait_for(|now| *now != share).await) };
            tokio::select! {
                () = self.mirror(share, freshness) => return,
                () = reshared, if self.view.is_shared_out() => {}
            }
        }
    }

    /// Keeps the store equal to the server's objects of this share, for as long as the server knows the kind.
    async fn mirror(&self, share: Share, mut freshness: Freshness) {
        if share == Share::NONE {
            self.begin_list(share);
            self.end_list(Phase::Synced, share);
            return std::future::pending().await;
        }
        let (source, mut version, mut failures) = (self.source(share), None, 0);
        loop {
            let before: Option<String> = version.clone();
            let outcome = async {
                if version.is_none() {
                    self.begin_list(share);
                    let freshness = std::mem::replace(&mut freshness, Freshness::Latest);
                    version = Some(source.list(freshness, |object| self.record(object, false, share)).await?);
                    self.end_list(Phase::Synced, share);
                }
                let record = |object: RawObject<'_>, is_gone| self.record(object, is_gone, share);
                source.watch(version.get_or_insert_default(), record).await
            };
            let outcome = outcome.await;
            let has_moved_on = before.is_some() && version != before;
            failures = if outcome.is_ok() || has_moved_on { 0 } else { failures + 1 };
            let mut pause = backoff(failures).min(MAX_PAUSE);
            match outcome {
                Ok(()) => {}
                Err(Interruption::Refused(status)) if status.code == 404 => return,
                Err(Interruption::Refused(status)) if status.code == 429 => {
                    warn!(kind = %self.kind, "the API server is overloaded; pausing this watch");
                    pause = throttle::pause(&status);
                }
                Err(Interruption::Expired(why)) => {
                    info!(kind = %self.kind, why, "watch expired; listing again");
                    version = None;
                }
                Err(error) => warn!(kind = %self.kind, %error, "watch failed"),
            }
            tokio::time::sleep(pause).await;
        }
    }

    fn source(&self, share: Share) -> Source {
        let ours = Some(format!("{}={}", names::MANAGED_BY, names::MANAGER));
        // A child without the label matches too. So this only saves traffic, and `record` decides.
        let others: Vec<String> = (!share).slots().map(|slot| slot.to_string()).collect();
        let not_others = (share != Share::ALL).then(|| format!("{} notin ({})", names::HASH_SLOT, others.join(",")));
        let terms: Vec<Option<String>> = match self.view {
            View::Names | View::Neighbours => Vec::new(),
            View::Served => vec![self.scope.selector.clone()],
            View::Children => vec![ours, self.scope.selector.clone(), not_others],
            View::Stamped => vec![ours],
        };
        Source {
            client: self.client.clone(),
            collection: collection(self.kind, &self.namespace().unwrap_or_default()),
            selector: terms.into_iter().flatten().reduce(|all, term| format!("{all},{term}")),
            is_name_only: self.view == View::Names,
        }
    }

    fn begin_list(&self, share: Share) {
        self.watched().store.lock().begin_list(share);
        self.cache.progress.send_replace(());
    }

    fn end_list(&self, phase: Phase, share: Share) {
        let vanished = self.watched().store.lock().end_list(share);
        self.cache.set_phase((self.kind, self.view), phase);
        vanished.into_iter().for_each(|change| self.cache.announce(self.kind, self.view, change));
        self.cache.progress.send_replace(());
        self.cache.crds_changed.send_if_modified(|()| self.kind == Kind::CRD);
    }

    fn record(&self, object: RawObject<'_>, is_gone: bool, share: Share) {
        let resource = match self.view {
            View::Served => Some(ResourceId::new(self.kind, &object.key)),
            _ => object.owner.clone().filter(|_| self.view.is_shared_out()),
        };
        let is_in = |share: Share| resource.as_ref().map_or(share == Share::ALL, |resource| share.contains(resource));
        let mut store = self.watched().store.lock();
        let change = match self.view {
            _ if is_gone || !is_in(share) => store.remove(&object),
            View::Neighbours => store.put(&as_neighbour(object, &self.indexes)),
            _ => store.put(&self.cache.as_read(self.kind, self.view, object)),
        };
        // The resources of a share that is being listed for the first time all get a pass afterwards.
        let change = change.filter(|_| is_gone || !is_in(share) || is_in(store.listed()));
        drop(store);
        change.into_iter().for_each(|change| self.cache.announce(self.kind, self.view, change));
    }

    fn watched(&self) -> &Watched {
        &self.cache.watched[&(self.kind, self.view)]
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
fn as_neighbour<'a>(mut object: RawObject<'a>, indexes: &[IndexKeys]) -> RawObject<'a> {
    object.owner = None;
    if !indexes.is_empty() {
        let live = object.live();
        object.index_keys = indexes.iter().flat_map(|keys| keys(live.json())).collect();
        object.index_keys.sort();
        object.index_keys.dedup();
    }
    object
}
