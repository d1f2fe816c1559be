//! What an operator's author writes.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fmt::Display;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Dialer, Kind, Observed, Plan, Stall, Verdict};

/// The logic for one kind of resource. It has no client, no clock and no randomness.
pub trait Operator: Sized + Send + Sync + 'static {
    /// The fields that it acts on. Any other is kept, and reported in the condition `UnsupportedFields`.
    type Spec: DeserializeOwned + JsonSchema + Send + Sync;
    /// Its own status fields, or `()`. The engine adds `conditions`, `observedGeneration` and `children`.
    type Status: Default + Serialize + DeserializeOwned + JsonSchema + Send + Sync;
    /// What talks to the application, or `()`.
    type Driver: Driver<Self::Spec>;

    /// The kind that it serves, and the kinds that it touches.
    fn definition(&self) -> Definition;

    /// Says what should be.
    ///
    /// An error changes nothing live: the plan's children and its step are dropped, and nothing is pruned. This may
    /// be called several times in one pass.
    fn plan(
        &self,
        resource: &Resource<Self::Spec>,
        observed: &Observed,
        report: &<Self::Driver as Driver<Self::Spec>>::Report,
        plan: &mut Plan<Self>,
    ) -> Result<(), Stall>;

    /// Fills in the status fields that depend on how the whole pass went, such as a phase.
    fn summarize(&self, _status: &mut Self::Status, _verdict: &Verdict) {}

    /// The status and reason of the `Ready` condition, for a kind whose API has its own. `None` is Unknown.
    fn ready_condition(&self, verdict: &Verdict) -> (Option<bool>, &'static str) {
        (Some(verdict.is_ready()), verdict.reason())
    }
}

/// Talks to the application that a resource runs. Each resource has its own, which may keep connections open.
pub trait Driver<Spec>: Default + Send + 'static {
    /// What the application says of itself. The default means that nothing is known.
    type Report: Default + Send + Sync;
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
    fn perform(&mut self, step: &Self::Step) -> impl Future<Output = Result<(), String>> + Send;
}

impl<Spec: Sync> Driver<Spec> for () {
    type Report = ();
    type Step = Infallible;

    async fn observe(&mut self, _: &Resource<Spec>, _: &Observed, _: &Dialer) {}

    async fn perform(&mut self, step: &Infallible) -> Result<(), String> {
        match *step {}
    }
}

/// The resource that a plan is for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Resource<Spec> {
    /// Its name.
    pub name: String,
    /// Its namespace, which is also that of its children and inputs.
    pub namespace: String,
    /// Its labels.
    pub labels: BTreeMap<String, String>,
    /// Its annotations.
    pub annotations: BTreeMap<String, String>,
    /// Its spec.
    pub spec: Spec,
}

/// What an operator serves and touches. Its watches, its CRD and its RBAC all follow from this.
#[derive(Clone, Debug)]
pub struct Definition {
    pub(crate) kind: Kind,
    pub(crate) children: Vec<Kind>,
    pub(crate) inputs: Vec<Kind>,
    pub(crate) pods: bool,
    pub(crate) conditions: Vec<&'static str>,
    pub(crate) short_names: Vec<&'static str>,
    pub(crate) columns: Vec<Value>,
    pub(crate) scale: Option<Value>,
    pub(crate) rules: Vec<Value>,
}

impl Definition {
    /// Serves `kind`, and so far touches nothing.
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            children: Vec::new(),
            inputs: Vec::new(),
            pods: false,
            conditions: Vec::new(),
            short_names: Vec::new(),
            columns: Vec::new(),
            scale: None,
            rules: Vec::new(),
        }
    }

    /// The kinds that its plans may want.
    pub fn children(mut self, kinds: impl IntoIterator<Item = Kind>) -> Self {
        self.children.extend(kinds);
        self
    }

    /// The kinds of other people's objects that its plans may read.
    pub fn inputs(mut self, kinds: impl IntoIterator<Item = Kind>) -> Self {
        self.inputs.extend(kinds);
        self
    }

    /// It observes, gates and replaces the pods of its workloads.
    ///
    /// This marks their pod templates, so adding it to an operator that is in use restarts them.
    pub fn pods(mut self) -> Self {
        self.pods = true;
        self
    }

    /// Conditions of its own. Each is Unknown in any pass whose plan does not set it.
    pub fn conditions(mut self, names: impl IntoIterator<Item = &'static str>) -> Self {
        self.conditions.extend(names);
        self
    }

    /// A short name for kubectl.
    pub fn short_name(mut self, name: &'static str) -> Self {
        self.short_names.push(name);
        self
    }

    /// A column for `kubectl get`.
    pub fn column(mut self, heading: &str, json_path: &str) -> Self {
        self.columns.push(json!({"name": heading, "type": "string", "jsonPath": json_path}));
        self
    }

    /// Makes `kubectl scale` work, through these two fields.
    pub fn scale(mut self, spec_path: &str, status_path: &str) -> Self {
        self.scale = Some(json!({"specReplicasPath": spec_path, "statusReplicasPath": status_path}));
        self
    }

    /// A CEL rule that a new resource must meet. It is for names: they cannot be mended, and must not block deletion.
    pub fn rule_on_create(mut self, rule: &str, message: &str) -> Self {
        self.rules.push(
            json!({"rule": format!("oldSelf.hasValue() || ({rule})"), "optionalOldSelf": true, "message": message}),
        );
        self
    }
}
