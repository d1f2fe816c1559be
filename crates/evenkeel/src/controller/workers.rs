//! Runs one operator's passes.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, error, info_span, warn};

use super::executor::{ClusterExecutor, Shared};
use super::metrics::Counted;
use super::queue::Queue;
use crate::api::State;
use crate::cluster::Running;
use crate::object::{Live, ResourceId, Share};
use crate::reconcile::{
    Executor, Failure, Outcome, Reconciler, Registration, ResourceState, Snapshot, remove_retained,
};

/// How many resources of a kind may have a pass at once.
pub const WORKERS: usize = 16;
const LINGER: Duration = Duration::from_millis(750);
const AFTER_PANIC: Duration = Duration::from_secs(60);
const AFTER_FAILED_REMOVAL: Duration = Duration::from_secs(5);

pub struct Controller {
    operator: Registration,
    queue: Arc<Queue>,
    shared: Arc<Shared>,
    workers: Arc<Semaphore>,
}

/// What a resource keeps between passes.
struct Kept {
    uid: String,
    state: ResourceState,
    counted: Counted,
    reconciler: Box<dyn Reconciler>,
}

impl Controller {
    pub fn new(operator: Registration, queue: Arc<Queue>, shared: Arc<Shared>) -> Self {
        Self { operator, queue, shared, workers: Arc::new(Semaphore::new(WORKERS)) }
    }

    /// After `stop`, it lets the passes under way finish.
    pub async fn run(self, stop: CancellationToken) {
        let this = Arc::new(self);
        let (mut served, mut progress) = (Share::NONE, this.shared.cache.progress());
        let mut kept: BTreeMap<ResourceId, Box<Kept>> = BTreeMap::new();
        let mut passes: JoinSet<(ResourceId, Option<Box<Kept>>, Option<Duration>)> = JoinSet::new();
        progress.mark_changed();
        loop {
            tokio::select! {
                biased;
                () = stop.cancelled() => break,
                Ok(()) = progress.changed() => this.follow_share(&mut served, &mut kept),
                Some(Ok((id, state, again))) = passes.join_next() => {
                    match state {
                        Some(state) if served.contains(&id) => drop(kept.insert(id.clone(), state)),
                        former => this.forget(&id, former),
                    }
                    this.queue.done(id, again);
                }
                (Ok(worker), id) = async { (this.workers.clone().acquire_owned().await, this.queue.pop().await) } => {
                    // In this order, a slot that is being given up either counts as busy or gets no pass.
                    let running = this.shared.passes.begin(&id);
                    this.follow_share(&mut served, &mut kept);
                    if served.contains(&id) {
                        let span = info_span!("pass", resource = id.as_str());
                        passes.spawn(this.clone().pass(kept.remove(&id), id, worker, running).instrument(span));
                    } else {
                        this.queue.done(id, None);
                    }
                }
            }
        }
        passes.join_all().await;
    }

    /// Forgets the resources that are no longer ours, and queues those that have become so.
    fn follow_share(&self, served: &mut Share, kept: &mut BTreeMap<ResourceId, Box<Kept>>) {
        let (cache, definition) = (&self.shared.cache, &self.operator.definition);
        let before = std::mem::replace(served, cache.served(definition));
        if before != *served {
            kept.extract_if(.., |id, _| !served.contains(id)).for_each(|(id, former)| self.forget(&id, Some(former)));
            cache.sweep(definition, *served & !before);
        }
    }

    fn forget(&self, id: &ResourceId, former: Option<Box<Kept>>) {
        let (Some(mut former), kind) = (former, self.operator.definition.kind) else { return };
        former.state.inputs.iter().for_each(|input| self.shared.cache.unsubscribe(kind, id, input, &BTreeSet::new()));
        self.shared.metrics.show(kind, id, None, &[], &mut former.counted);
    }

    async fn pass(
        self: Arc<Self>,
        mut kept: Option<Box<Kept>>,
        id: ResourceId,
        worker: OwnedSemaphorePermit,
        _running: Running,
    ) -> (ResourceId, Option<Box<Kept>>, Option<Duration>) {
        let (shared, definition, started) = (&*self.shared, &self.operator.definition, Instant::now());
        let (kind, resource) = (definition.kind, shared.cache.resource(definition.kind, &id));
        let uid = resource.as_ref().map(Live::uid).unwrap_or_default().to_owned();
        let (queue, workers, worker) = (&*self.queue, &self.workers, Some(worker));
        let mut executor = ClusterExecutor { shared, kind, id: &id, uid: &uid, queue, workers, worker };
        self.forget(&id, kept.take_if(|kept| kept.uid != uid));
        let Some(resource) = resource else {
            let removed = remove_retained(definition, &id, &mut executor).await;
            let failure = removed.inspect_err(|error| warn!(%error, "cannot delete what outlived the resource")).err();
            return (id, None, failure.map(|_| AFTER_FAILED_REMOVAL));
        };

        let mut kept = kept.unwrap_or_else(|| {
            let (state, counted) = Default::default();
            Box::new(Kept { uid: uid.clone(), state, counted, reconciler: (self.operator.reconciler)() })
        });
        let mut snapshot = Snapshot::new(definition, &id, &shared.division, resource, &mut kept.state, executor.mode());
        let passed = AssertUnwindSafe(kept.reconciler.pass(&mut snapshot, &mut executor)).catch_unwind().await;
        drop(snapshot);
        let (result, again) = match passed {
            Ok(Some(Outcome { verdict, failure, again, report, .. })) => {
                // Most resources of someone else's kind are none of our business.
                let state = Some(verdict.state).filter(|_| !(definition.is_external && verdict.is_torn_down()));
                shared.metrics.show(kind, &id, state, &report.gauges, &mut kept.counted);
                let result = match failure {
                    None => verdict.state.name(),
                    Some(Failure::Stale) => "conflict",
                    Some(Failure::Blocked(_)) => "error",
                };
                (result, again)
            }
            Ok(None) => ("deleted", None),
            Err(_) => {
                error!("the pass panicked");
                kept.reconciler = (self.operator.reconciler)();
                ("error", Some(AFTER_PANIC))
            }
        };
        shared.metrics.count_pass(kind, result, started.elapsed(), self.queue.depth());
        // Its children are about to answer one by one. In a burst, one pass for all their answers is soon enough.
        if executor.has_backlog() && result == State::Reconciling.name() {
            drop(executor);
            tokio::time::sleep(LINGER).await;
        }
        (id, Some(kept), again)
    }
}
