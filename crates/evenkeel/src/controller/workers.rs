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
use crate::object::{Live, ResourceId};
use crate::reconcile::{
    Executor, Failure, Outcome, Reconciler, Registration, ResourceState, Snapshot, remove_retained,
};

/// How many resources of a kind may have a pass at once.
const WORKERS: usize = 16;
const AFTER_PANIC: Duration = Duration::from_secs(60);
const AFTER_FAILED_REMOVAL: Duration = Duration::from_secs(5);

pub struct Controller {
    pub operator: Registration,
    pub queue: Arc<Queue>,
    pub shared: Arc<Shared>,
}

/// What a resource keeps between passes.
struct Kept {
    uid: String,
    state: ResourceState,
    counted: Counted,
    reconciler: Box<dyn Reconciler>,
}

impl Controller {
    /// After `stop`, it lets the passes under way finish.
    pub async fn run(self, stop: CancellationToken) {
        let this = Arc::new(self);
        let workers = Arc::new(Semaphore::new(WORKERS));
        let mut kept: BTreeMap<ResourceId, Box<Kept>> = BTreeMap::new();
        let mut passes: JoinSet<(ResourceId, Option<Box<Kept>>, Option<Duration>)> = JoinSet::new();
        stop.run_until_cancelled(this.shared.cache.synced(&this.operator.definition)).await;
        this.shared.cache.wake_absent_owners(&this.operator.definition);
        loop {
            tokio::select! {
                biased;
                () = stop.cancelled() => break,
                Some(Ok((id, state, again))) = passes.join_next() => {
                    kept.extend(state.map(|state| (id.clone(), state)));
                    this.queue.done(id, again);
                }
                (Ok(worker), id) = async { (workers.clone().acquire_owned().await, this.queue.pop().await) } => {
                    let span = info_span!("pass", resource = id.as_str());
                    passes.spawn(this.clone().pass(kept.remove(&id), id, worker).instrument(span));
                }
            }
        }
        passes.join_all().await;
    }

    async fn pass(
        self: Arc<Self>,
        mut kept: Option<Box<Kept>>,
        id: ResourceId,
        worker: OwnedSemaphorePermit,
    ) -> (ResourceId, Option<Box<Kept>>, Option<Duration>) {
        let (shared, definition, started) = (&*self.shared, &self.operator.definition, Instant::now());
        let (kind, resource) = (definition.kind, shared.cache.resource(definition.kind, &id));
        let uid = resource.as_ref().map(Live::uid).unwrap_or_default().to_owned();
        let mut executor = ClusterExecutor { shared, kind, id: &id, uid: &uid, worker: Some(worker) };
        if let Some(mut former) = kept.take_if(|kept| kept.uid != uid) {
            former.state.inputs.iter().for_each(|input| executor.unsubscribe(input, &BTreeSet::new()));
            shared.metrics.show(kind, &id, None, &[], &mut former.counted);
        }
        let Some(resource) = resource else {
            let removed = remove_retained(definition, &id, &mut executor).await;
            let failure = removed.inspect_err(|error| warn!(%error, "cannot delete what outlived the resource")).err();
            return (id, None, failure.map(|_| AFTER_FAILED_REMOVAL));
        };

        let mut kept = kept.unwrap_or_else(|| {
            let (state, counted) = Default::default();
            Box::new(Kept { uid: uid.clone(), state, counted, reconciler: (self.operator.reconciler)() })
        });
        let mut snapshot =
            Snapshot::new(definition, &id, &shared.shard_labels, resource, &mut kept.state, executor.mode());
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
        (id, Some(kept), again)
    }
}
