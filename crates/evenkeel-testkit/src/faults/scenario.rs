//! A scenario: the operator under test, and the changes that it must handle.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::Value;

use super::model::Model;
use super::stage::Stage;
use super::state;
use crate::Cluster;

/// The control plane that all scenarios of this process share. Install your CRDs there.
///
/// It runs the garbage collector and the workloads' controllers. A stand-in for the kubelet says that pods run.
pub fn cluster() -> Result<Cluster> {
    Cluster::shared_with("faults", "garbagecollector,serviceaccount,statefulset,daemonset,deployment,replicaset,job")
}

/// An operator, and a sequence of changes to one resource.
pub struct Scenario<M = ()> {
    pub(super) name: String,
    pub(super) start: Arc<dyn Fn(Stage<M>) -> BoxFuture<'static, ()> + Send + Sync>,
    pub(super) given: Vec<Value>,
    pub(super) changes: Vec<Change>,
    pub(super) is_done: fn(&Value) -> bool,
    /// Parts of paths that are not compared.
    pub(super) ignored: Vec<String>,
    pub(super) timeout: Duration,
}

#[derive(Clone)]
pub(super) enum Change {
    Create(Value),
    /// A merge patch to the resource, or to the object that it names.
    Patch(Value),
    Delete,
}

impl<M: Model> Scenario<M> {
    /// `start` runs the operator for the stage's namespace alone. A crash drops that future and every task that it has
    /// spawned, and calls `start` again.
    ///
    /// The future runs on a thread and a Tokio runtime of its own. A panic there fails the run, even if it is caught. So
    /// does an exit, unless the fault denied the operator a read or hit its Lease.
    pub fn new<F: Future<Output = ()> + Send + 'static>(
        name: &str,
        start: impl Fn(Stage<M>) -> F + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: name.to_owned(),
            start: Arc::new(move |stage| start(stage).boxed()),
            given: Vec::new(),
            changes: Vec::new(),
            is_done: state::is_reconciled,
            ignored: Vec::new(),
            timeout: Duration::from_secs(120),
        }
    }

    /// An object that is there from the start, such as a Secret.
    pub fn given(mut self, object: Value) -> Self {
        self.given.push(object);
        self
    }

    /// The first change: the resource is made.
    pub fn create(self, resource: Value) -> Self {
        self.then(Change::Create(resource))
    }

    /// A change: a merge patch to the resource or, if it has a `kind` and a `metadata.name`, to that object.
    pub fn patch(self, patch: Value) -> Self {
        self.then(Change::Patch(patch))
    }

    /// The last change: the resource is deleted.
    pub fn delete(self) -> Self {
        self.then(Change::Delete)
    }

    /// How to tell that the operator has dealt with the resource. The default is that its `observedGeneration` is
    /// current, and that it is not `Reconciling`.
    pub fn done_when(mut self, is_done: fn(&Value) -> bool) -> Self {
        self.is_done = is_done;
        self
    }

    /// Leaves the fields whose paths contain `part` out of each comparison. What differs between two fault-free runs,
    /// such as a password, is left out anyway.
    pub fn ignoring(mut self, part: &str) -> Self {
        self.ignored.push(part.to_owned());
        self
    }

    /// How long a change may stand still, or take to go silent once it is done. While it moves, it may take five times as
    /// long. The default is two minutes.
    pub fn patience(mut self, patience: Duration) -> Self {
        self.timeout = patience;
        self
    }

    fn then(mut self, change: Change) -> Self {
        self.changes.push(change);
        self
    }
}
