//! Runs one operator's passes.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, error, info_span};

use super::memory::Memory;
use super::pass::{Ending, Pass};
use super::queue::Queue;
use super::{Shared, survivors};
use crate::kind::ResourceId;
use crate::plan::DriverOf;
use crate::staff::Staff;
use crate::{Definition, Operator};

/// How many resources of a kind may have a pass at once.
const WORKERS: usize = 16;

pub struct Controller<O, D> {
    pub staff: Arc<Staff<O, D>>,
    pub definition: Definition,
    pub queue: Arc<Queue>,
    pub shared: Arc<Shared>,
}

/// What a resource keeps between passes.
type Kept<D> = Box<(Memory, D)>;

impl<O: Operator, D: DriverOf<O>> Controller<O, D> {
    /// After `stop`, it lets the passes under way finish.
    pub async fn run(self, stop: CancellationToken) {
        let this: Arc<Self> = Arc::new(self);
        let workers: Arc<Semaphore> = Arc::new(Semaphore::new(WORKERS));
        let mut kept: BTreeMap<ResourceId, Kept<D>> = BTreeMap::new();
        let mut passes: JoinSet<(ResourceId, Option<Kept<D>>, Option<Duration>)> = JoinSet::new();
        stop.run_until_cancelled(this.shared.cache.synced(&this.definition)).await;
        this.shared.cache.wake_absent_owners(&this.definition);
        loop {
            tokio::select! {
                biased;
                () = stop.cancelled() => break,
                Some(Ok((id, memory, again))) = passes.join_next() => {
                    kept.extend(memory.map(|memory| (id.clone(), memory)));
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
        mut kept: Option<Kept<D>>,
        id: ResourceId,
        worker: OwnedSemaphorePermit,
    ) -> (ResourceId, Option<Kept<D>>, Option<Duration>) {
        let started = Instant::now();
        let parent = self.shared.cache.resource(self.definition.kind, &id);
        if let Some(mut former) = kept.take_if(|kept| parent.as_ref().is_none_or(|parent| parent.uid() != kept.0.uid)) {
            former.0.inputs.iter().for_each(|input| self.shared.cache.unsubscribe(&id, input, &BTreeSet::new()));
            self.shared.metrics.show(&id, &[], &mut former.0.series);
            self.shared.metrics.count_resource(self.definition.kind, &mut former.0.state, None);
        }
        let Some(parent) = parent else {
            let again: Option<Duration> = survivors::remove(&self.shared, &self.definition, &id).await;
            return (id, None, again);
        };

        let mut kept: Kept<D> = kept.unwrap_or_else(|| Box::new((Memory::default(), (self.staff.driver)())));
        let (memory, driver) = &mut *kept;
        parent.uid().clone_into(&mut memory.uid);
        let pass = Pass::new(&self.shared, &self.definition, &id, parent, memory, worker);
        let ending: Ending =
            AssertUnwindSafe(pass.run(&self.staff.operator, driver)).catch_unwind().await.unwrap_or_else(|_| {
                error!("the pass panicked");
                Ending { result: "error", again: Some(Duration::from_secs(60)) }
            });
        self.shared.metrics.count_pass(self.definition.kind, ending.result, started.elapsed(), self.queue.depth());
        (id, Some(kept), ending.again)
    }
}
