//! The side that has a client, a clock and randomness.

pub mod api;
mod children;
pub mod controller;
pub mod dial;
pub mod issuing;
pub mod lease;
pub mod memory;
pub mod metrics;
mod observe;
mod pass;
mod pending;
mod progress;
mod publish;
pub mod queue;
mod recreate;
mod removal;
mod settled;
pub mod steps;
mod survivors;
pub mod throttle;

use std::sync::Arc;

use crate::Dialer;
use crate::cache::Cache;

/// What every pass in the process shares.
pub struct Shared {
    pub api: api::Api,
    pub cache: Arc<Cache>,
    pub dialer: Dialer,
    pub metrics: Arc<metrics::Metrics>,
    /// The keys of the labels that split the fleet among processes.
    pub shard_labels: Vec<String>,
}
