//! What an operator's author writes.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fmt::Display;
use std::time::SystemTime;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Definition, Dialer, Observed, Plan, Stall, Verdict};

/// The logic for one kind of resource. It has no client, no clock and no randomness.
pub trait Operator: Sized + Send + Sync + 'static {
    /// The fields that it acts on. Any other is kept, and reported in the condition `UnsupportedFields`.
    type Spec: DeserializeOwned + JsonSchema + Send + Sync;
    /// Its own status fields, or `()`. The engine adds `conditions`, `observedGeneration` and `children`.
    type Status: Default + Serialize + DeserializeOwned + JsonSchema + Send + Sync;
    /// What talks to the application, or `()`.
    type Driver: Driver<Self::Spec> + Default;

    /// The kind that it serves, and the kinds that it touches.
    fn definition(&self) -> Definition;

    /// Says what should be.
    ///
    /// A [`Stall`] changes nothing live: the plan's children and its step are dropped, and nothing is pruned. `?` on a
    /// [`Blocked`](crate::Blocked) keeps what was planned so far. This may be called several times in one pass.
    fn plan(
        &self,
        resource: &Resource<Self::Spec>,
        observed: &Observed,
        report: &<Self::Driver as Driver<Self::Spec>>::Report,
        plan: &mut Plan<Self>,
    ) -> Result<(), Stall>;

    /// Cleans up in the application after a deleted resource, if the [`Definition`] says that it does.
    ///
    /// The resource and its children stay for as long as this offers a step, waits or stalls. Children that it wants
    /// are ignored. It should give up on an application that is being deleted too, or a namespace could never go.
    fn finalize(
        &self,
        _resource: &Resource<Self::Spec>,
        _observed: &Observed,
        _report: &<Self::Driver as Driver<Self::Spec>>::Report,
        _plan: &mut Plan<Self>,
    ) {
    }

    /// Fills in the status fields that depend on how the whole pass went, such as a phase.
    fn summarize(&self, _status: &mut Self::Status, _verdict: &Verdict) {}

    /// The status and reason of the `Ready` condition, for a kind whose API has its own. `None` is Unknown.
    fn ready_condition(&self, verdict: &Verdict) -> (Option<bool>, &'static str) {
        (Some(verdict.is_ready()), verdict.reason())
    }
}

/// Talks to the application that a resource runs. Each resource has its own, which may keep connections open.
pub trait Driver<Spec>: Send + 'static {
    /// What the application says of itself. The default means that nothing is known.
    type Report: Default + Send + Sync + 'static;
    /// One change to the application. Its text goes into status and an Event, so it must show no secret.
    type Step: Display + Send + Sync;

    /// Asks the application, and changes nothing.
    fn observe(
        &mut self,
        resource: &Resource<Spec>,
        observed: &Observed,
        dialer: &Dialer,
    ) -> impl Future<Output = Self::Report> + Send;

    /// Carries out a step. It may be cut short anywhere, so the next report must show whether it took effect.
    /// The error's text goes into status.
    fn perform(&mut self, step: &Self::Step) -> impl Future<Output = Result<(), impl Display>> + Send;
}

impl<Spec: Sync> Driver<Spec> for () {
    type Report = ();
    type Step = Infallible;

    async fn observe(&mut self, _: &Resource<Spec>, _: &Observed, _: &Dialer) {}

    async fn perform(&mut self, step: &Infallible) -> Result<(), impl Display> {
        Err::<(), _>(*step)
    }
}

/// The resource that a plan is for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Resource<Spec> {
    /// Its name.
    pub name: String,
    /// Its namespace, which is also that of its children and inputs. For a cluster-scoped kind it is `default`.
    pub namespace: String,
    /// Tells it from earlier and later resources of the same name. Empty in a manifest that was never stored.
    pub uid: String,
    /// Its labels.
    pub labels: BTreeMap<String, String>,
    /// Its annotations.
    pub annotations: BTreeMap<String, String>,
    /// For an operator that [`finalizes`](Definition::finalizes), its status as it was last written. It is for what
    /// the application cannot be asked again, such as the id that it gave us.
    pub status: serde_json::Value,
    /// When it was made, unless it is a manifest that was never stored.
    pub created: Option<SystemTime>,
    /// When it was deleted, if it has been.
    pub deleted: Option<SystemTime>,
    /// Its spec.
    pub spec: Spec,
}
