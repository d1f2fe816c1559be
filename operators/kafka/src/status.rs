//! Upstream's status fields, and its reasons for `Ready`.

use evenkeel::Verdict;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::spec::{Capacity, Spec, Versions};

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Status {
    /// The spec's capacity when the instance was last ready.
    capacity: Option<Capacity>,
    /// The spec's versions when the instance was last ready.
    versions: Option<Versions>,
    /// The admin server's published URL or, where nothing can publish it, its address inside the cluster.
    #[serde(rename = "adminServerURI")]
    pub(crate) admin_server_uri: Option<String>,
    #[serde(skip)]
    once_ready: Option<Box<Status>>,
}

impl Status {
    /// Notes what to report if the pass ends ready.
    pub(crate) fn expect(&mut self, spec: &Spec, admin_server_uri: Option<String>) {
        let (capacity, versions) = (Some(spec.capacity.clone()), Some(spec.versions.clone()));
        self.once_ready = Some(Box::new(Self { capacity, versions, admin_server_uri, once_ready: None }));
    }

    pub(crate) fn summarize(&mut self, verdict: &Verdict) {
        match self.once_ready.take() {
            Some(ready) if verdict.is_ready() => *self = *ready,
            _ if verdict.reason() == "Deleted" => *self = Self::default(),
            _ => {}
        }
    }
}

pub fn ready_condition(verdict: &Verdict) -> (Option<bool>, &'static str) {
    match verdict.reason() {
        _ if verdict.is_stalled() => (Some(false), "Error"),
        // The brokers are replaced one by one, and go on serving.
        reason @ ("Ready" | "KafkaUpdating" | "KafkaIbpUpdating") => (Some(true), reason),
        reason @ ("Paused" | "RequestFailed") => (None, reason),
        "TearingDown" => (None, "Deleted"),
        "Deleted" => (Some(false), "Deleted"),
        _ => (Some(false), "Installing"),
    }
}
