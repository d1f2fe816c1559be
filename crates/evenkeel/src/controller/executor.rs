//! The executor that acts on a real cluster.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::metrics::Metrics;
use super::queue::Queue;
use super::workers::WORKERS;
use crate::api::{Dialer, Input, Mode};
use crate::cluster::{self, Cache, Client, Lookup, Passes, View};
use crate::object::{ApiError, Event, Kind, Live, Request, ResourceId, Role, Target};
use crate::reconcile::{Division, Executor};

/// What every pass in the process shares.
pub struct Shared {
    pub client: Client,
    pub cache: Arc<Cache>,
    pub dialer: Dialer,
    pub metrics: Arc<Metrics>,
    pub division: Division,
    pub passes: Arc<Passes>,
}

/// It reads from the cache, and writes through the client.
pub struct ClusterExecutor<'a> {
    pub shared: &'a Shared,
    pub kind: Kind,
    pub id: &'a ResourceId,
    pub uid: &'a str,
    pub queue: &'a Queue,
    pub workers: &'a Arc<Semaphore>,
    pub worker: Option<OwnedSemaphorePermit>,
}

#[async_trait]
impl Executor for ClusterExecutor<'_> {
    fn mode(&self) -> Mode {
        Mode::Live
    }

    fn dialer(&self) -> Option<Dialer> {
        Some(self.shared.dialer.clone())
    }

    async fn owned(&mut self, kind: Kind, role: Role) -> Result<Option<Vec<(String, Live)>>, ApiError> {
        let (cache, view) = (&self.shared.cache, if role == Role::Pod { View::Stamped } else { View::Children });
        Ok((role == Role::Pod || cache.knows(kind)).then(|| cache.owned_by(self.id, kind, view)))
    }

    async fn subscribe(&mut self, input: &Input) -> Result<Vec<Live>, ApiError> {
        match (self.shared.cache.input(self.kind, self.id, input), input) {
            (Lookup::Known(found), _) => Ok(found),
            (Lookup::Named, Input::Content(object)) => {
                let target = Target::new(Role::Other, object, self.id.namespace());
                Ok(Vec::from_iter(self.shared.client.fetch_input(target).await?))
            }
            (Lookup::Named, _) => Ok(vec![Live::new(Value::Null)]),
        }
    }

    fn unsubscribe(&mut self, input: &Input, kept: &BTreeSet<Input>) {
        self.shared.cache.unsubscribe(self.kind, self.id, input, kept);
    }

    async fn send(&mut self, target: Target<'_>, request: Request<'_>) -> Result<Live, ApiError> {
        self.shared.client.send(target, request).await
    }

    async fn record(&mut self, event: Event) {
        let resource =
            Target { kind: self.kind, namespace: self.id.namespace(), name: self.id.name(), role: Role::Resource };
        cluster::record(&self.shared.client, resource, self.uid, event).await;
    }

    fn is_overtaken(&self, resource: &Live) -> bool {
        let identity = |resource: &Live| (resource.uid().to_owned(), resource.metadata()["generation"].clone());
        self.shared.cache.resource(self.kind, self.id).as_ref().map(identity) != Some(identity(resource))
    }

    fn may_step(&self) -> bool {
        self.shared.client.fence.is_held()
    }

    fn has_backlog(&self) -> bool {
        self.queue.arrivals() >= WORKERS
    }

    fn release_worker(&mut self) {
        self.worker = None;
    }

    async fn reclaim_worker(&mut self) {
        self.worker = self.workers.clone().acquire_owned().await.ok();
    }
}
