//! Runs a [`Scenario`] once without faults, and then again under each fault.
//!
//! Each run has a namespace of its own on a real API server. After each change it must reach the state of the
//! fault-free run, with no more creates, deletes, workload revisions or new Secret values, and in the end go silent.
//!
//! ```no_run
//! # use evenkeel_testkit::faults::{self, Coverage, Scenario, Stage};
//! # use serde_json::json;
//! # async fn my_operator(_: kube::Config, _: &str) {}
//! # async fn test(crd: serde_json::Value, resource: serde_json::Value) -> anyhow::Result<()> {
//! faults::cluster()?.install(&[crd]).await?;
//! Scenario::new("greeter", |stage: Stage| async move { my_operator(stage.config(), stage.namespace()).await })
//!     .create(resource)
//!     .patch(json!({"spec": {"greeting": "hello"}}))
//!     .delete()
//!     .check(Coverage::All)
//!     .await?;
//! # Ok(()) }
//! ```

mod fault;
mod fields;
mod mirror;
mod model;
mod obstacles;
mod operator;
mod run;
mod saboteur;
mod state;
mod trial;
mod walk;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::Value;

use crate::Cluster;
pub use model::{Model, Objects, Stage, Write};
pub(crate) use saboteur::Saboteur;
pub use trial::Summary;

/// The control plane that all scenarios of this process share. Install your CRDs there.
///
/// It runs the garbage collector and the workloads' controllers. A stand-in for the kubelet says that pods run.
pub fn cluster() -> Result<Cluster> {
    Cluster::shared_with("faults", "garbagecollector,serviceaccount,statefulset,daemonset,deployment,replicaset,job")
}

/// An operator, and a sequence of changes to one resource.
pub struct Scenario<M = ()> {
    name: String,
    start: Arc<dyn Fn(Stage<M>) -> BoxFuture<'static, ()> + Send + Sync>,
    given: Vec<Value>,
    changes: Vec<Change>,
    is_done: fn(&Value) -> bool,
    /// Parts of paths that are not compared.
    ignored: Vec<String>,
    patience: Duration,
}

#[derive(Clone)]
enum Change {
    Create(Value),
    /// Of the resource, unless it names a kind.
    Patch(Value),
    Delete,
}

/// How many of the faults to run.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Coverage {
    /// This many, chosen by `EVENKEEL_SEED`, or by a fixed seed. One that does not strike is replaced by another.
    Sample(usize),
    /// As `All`, but of the other mishaps at a write only one in this many. No crash is left out.
    Thinned(usize),
    /// Every one.
    All,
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
            patience: Duration::from_secs(120),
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
        self.patience = patience;
        self
    }

    /// Runs the faults. Each failure names its fault, and `EVENKEEL_FAULT` set to that runs it alone.
    ///
    /// It also fails if a sample cannot be filled, or if over a quarter of a matrix's faults do not strike.
    pub async fn check(&self, coverage: Coverage) -> Result<Summary> {
        trial::check(self, coverage).await
    }

    /// After the scenario's changes, takes each field in the CRD of `object`, which is written `Kind/name`.
    ///
    /// A new value must arrive in another object, in the model, or in the condition `UnsupportedFields`. One that
    /// stalls the resource must leave the running system alone. A resource may wait for the value only if a
    /// condition names it. Rolling it back must bring the first state back.
    ///
    /// `hints` has the value to try, by a part of the path, or null for fields to leave out. With the
    /// whole path of an object or a list, it is tried in one piece.
    pub async fn walk(&self, object: &str, hints: &Value) -> Result<Summary> {
        walk::walk(self, object, hints).await
    }

    fn then(mut self, change: Change) -> Self {
        self.changes.push(change);
        self
    }
}
