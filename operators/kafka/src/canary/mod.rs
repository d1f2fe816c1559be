//! The process that each instance has beside its brokers. It has no access to Kubernetes.
//!
//! It proves that a client gets through, and keeps inside Kafka what Strimzi does not: the rights, the limit on
//! partitions, and each broker's share of them. All that it must remember is in Kafka, so it can be killed at any moment.

mod access;
mod acl;
mod admin;
mod balance;
mod connection;
mod metrics;
mod probe;
mod resize;
mod task;
#[cfg(test)]
mod tests;
mod topology;
mod trust;
mod upkeep;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use evenkeel_blocks::worker;
use parking_lot::Mutex;
use tokio::time::sleep;

pub(crate) use acl::{OWNER_RIGHTS, STRIMZIS_OWN};
use connection::Failure;
use metrics::Metrics;
pub use metrics::sample_metrics;
pub(crate) use task::{Access, Listener, Task};
pub use task::{Report, Resizing};

/// The subcommand of `evenkeel` that must call [`run`].
pub const SUBCOMMAND: &str = "kafka-canary";
const PROBE_EVERY: Duration = Duration::from_secs(10);
const UPKEEP_EVERY: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_secs(2);
/// A client retries through the restart of one broker, so that is no failure yet.
const TOLERATED_FAILURES: u32 = 4;

/// Why a canary ended.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It was started wrongly.
    #[error("the task cannot be read")]
    Task(#[from] serde_json::Error),
    /// It cannot serve its report.
    #[error("cannot listen on port {}", worker::PORT)]
    Listen(#[from] io::Error),
}

#[derive(Default)]
struct Shared {
    report: Mutex<Report>,
    probe: Mutex<Health>,
    upkeep: Mutex<Health>,
    metrics: Metrics,
}

/// How one of the two loops is doing.
#[derive(Default)]
struct Health {
    has_worked: bool,
    failures: u32,
    last: Option<Failure>,
}

/// Carries out a task that the operator wrote, until it is stopped.
pub async fn run(task: &str) -> Result<(), Error> {
    let (task, shared) = (serde_json::from_str::<Task>(task)?, Arc::new(Shared::default()));
    let keeping_up = async {
        let mut upkeep = upkeep::Upkeep::new(&task);
        loop {
            let outcome = upkeep.round().await.map(|report| {
                shared.metrics.partitions(report.partitions);
                let is_moving = report.resizing.as_ref().is_some_and(|resizing| resizing.obstacle.is_none());
                *shared.report.lock() = report;
                if is_moving { RETRY } else { UPKEEP_EVERY }
            });
            let pause = shared.upkeep.lock().note(outcome);
            sleep(pause).await;
        }
    };
    let probing = async {
        loop {
            let outcome = probe::round(&task, &shared.metrics).await;
            let pause = shared.probe.lock().note(outcome.map(|()| PROBE_EVERY));
            sleep(pause).await;
        }
    };
    type Own = State<Arc<Shared>>;
    let readiness = |report: Report| report.failure.map_or(StatusCode::OK, |_| StatusCode::SERVICE_UNAVAILABLE);
    let router = Router::new()
        .route("/", get(async |State(shared): Own| serde_json::json!(shared.report()).to_string()))
        .route("/ready", get(async move |State(shared): Own| readiness(shared.report())))
        .route("/metrics", get(async |State(shared): Own| shared.metrics.encode()));
    let listener = worker::listen().await?;
    tokio::select! {
        outcome = axum::serve(listener, router.with_state(shared.clone())).into_future() => Ok(outcome?),
        (never, _) = futures::future::join(keeping_up, probing) => never,
    }
}

impl Shared {
    /// The probe needs the topics that upkeep makes, so a failure there comes first.
    fn report(&self) -> Report {
        let failure = self.upkeep.lock().failure().or_else(|| self.probe.lock().failure());
        Report { failure, ..self.report.lock().clone() }
    }
}

impl Health {
    /// Returns how long to pause.
    fn note(&mut self, outcome: Result<Duration, Failure>) -> Duration {
        match outcome {
            Ok(pause) => {
                *self = Self { has_worked: true, ..Self::default() };
                pause
            }
            Err(failure) => {
                if self.last.as_ref() != Some(&failure) {
                    tracing::warn!("{failure}");
                }
                (self.failures, self.last) = (self.failures.saturating_add(1), Some(failure));
                RETRY
            }
        }
    }

    fn failure(&self) -> Option<String> {
        match &self.last {
            Some(failure) if self.failures > TOLERATED_FAILURES => Some(failure.to_string()),
            _ => (!self.has_worked).then(|| "it is starting".to_owned()),
        }
    }
}
