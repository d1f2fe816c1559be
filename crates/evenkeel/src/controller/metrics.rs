//! `/metrics`, `/healthz` and `/readyz`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::response::IntoResponse;
use axum::routing::get;
use http::StatusCode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::api::{self, Definition};
use crate::cluster::{Cache, RequestCounts};
use crate::object::{Kind, ResourceId};

const RESULTS: &str =
    "Passes over a resource, by how they ended: ready, reconciling, stalled, resting, deleted, conflict or error";
const STATES: &str = "Resources that are ready, reconciling, stalled, or resting (paused or torn down)";

type Labels<const N: usize> = [(&'static str, &'static str); N];

type ResourceLabels = Vec<(&'static str, String)>;

/// Where one resource appears in the metrics.
#[derive(Default)]
pub struct Counted {
    state: Option<api::State>,
    series: Vec<(&'static str, ResourceLabels)>,
}

pub struct Metrics {
    registry: Registry,
    pub leader: Gauge,
    pub requests: RequestCounts,
    passes: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram, fn() -> Histogram>,
    depths: Family<Labels<1>, Gauge>,
    cached: Family<Labels<1>, Gauge>,
    resources: Family<Labels<2>, Gauge>,
    tasks: Gauge,
    hash_slots: Gauge,
    /// The operators' own, by name.
    gauges: BTreeMap<&'static str, Family<ResourceLabels, Gauge>>,
}

impl Metrics {
    pub fn new<'a>(definitions: impl Iterator<Item = &'a Definition>) -> Self {
        let mut this = Self {
            registry: Registry::with_prefix("evenkeel"),
            leader: Gauge::default(),
            requests: Family::default(),
            passes: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 9))),
            depths: Family::default(),
            cached: Family::default(),
            resources: Family::default(),
            tasks: Gauge::default(),
            hash_slots: Gauge::default(),
            gauges: BTreeMap::new(),
        };
        let registry = &mut this.registry;
        registry.register("leader", "1 while this process may write", this.leader.clone());
        registry.register("requests", "API requests, other than watches, lists and Leases", this.requests.clone());
        registry.register("passes", RESULTS, this.passes.clone());
        registry.register("pass_duration_seconds", "How long a pass over one resource took", this.durations.clone());
        registry.register("queue_depth", "Resources that are waiting for a pass", this.depths.clone());
        registry.register("cached_children", "Children in the cache", this.cached.clone());
        registry.register("resources", STATES, this.resources.clone());
        registry.register("tasks", "Tasks alive in the process", this.tasks.clone());
        registry.register("hash_slots", "How many of the fleet's 128 parts it serves", this.hash_slots.clone());
        for (name, help) in definitions.flat_map(|definition| &definition.gauges) {
            this.registry.register(*name, *help, this.gauges.entry(name).or_default().clone());
        }
        this
    }

    /// Counts a resource under its state and sets its series, in place of what it was `counted` with.
    pub fn show(
        &self,
        kind: Kind,
        id: &ResourceId,
        state: Option<api::State>,
        gauges: &[api::Gauge],
        counted: &mut Counted,
    ) {
        let series = gauges.iter().map(|gauge| (gauge.name, labels(id, gauge))).collect();
        let before = std::mem::replace(counted, Counted { state, series });
        for (state, change) in [(before.state, -1), (state, 1)] {
            state.map(|state| {
                self.resources.get_or_create(&[("kind", kind.name), ("state", state.name())]).inc_by(change)
            });
        }
        for (name, labels) in before.series.iter().filter(|series| !counted.series.contains(series)) {
            self.gauges.get(name).map(|family| family.remove(labels));
        }
        for ((name, labels), gauge) in counted.series.iter().zip(gauges) {
            self.gauges.get(name).map(|family| family.get_or_create(labels).set(gauge.value));
        }
    }

    pub fn count_pass(&self, kind: Kind, result: &'static str, took: Duration, queue_depth: usize) {
        self.passes.get_or_create(&[("kind", kind.name), ("result", result)]).inc();
        self.durations.get_or_create(&[("kind", kind.name)]).observe(took.as_secs_f64());
        self.depths.get_or_create(&[("kind", kind.name)]).set(queue_depth as i64);
    }

    /// A metric with no series is not encoded, so each is given one.
    pub fn sample<'a>(self, definitions: impl Iterator<Item = &'a Definition>) -> String {
        self.count_pass(Kind::SERVICE, "", Duration::ZERO, 0);
        self.requests.get_or_create(&[("kind", ""), ("method", "")]).inc();
        self.cached.get_or_create(&[("kind", "")]).set(0);
        self.resources.get_or_create(&[("kind", ""), ("state", "")]).set(0);
        for definition in definitions {
            let names = &["namespace", "name"][usize::from(definition.kind.cluster_scoped)..];
            let labels: ResourceLabels = names.iter().map(|name| (*name, String::new())).collect();
            for family in definition.gauges.iter().filter_map(|(name, _)| self.gauges.get(name)) {
                family.get_or_create(&labels).set(0);
            }
        }
        self.encode()
    }

    fn encode(&self) -> String {
        let mut text = String::new();
        // Writing to a string does not fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}

fn labels(resource: &ResourceId, gauge: &api::Gauge) -> ResourceLabels {
    let identity = [("namespace", resource.namespace().to_owned()), ("name", resource.name().to_owned())];
    identity.into_iter().filter(|(_, value)| !value.is_empty()).chain(gauge.labels.iter().cloned()).collect()
}

pub fn router(metrics: Arc<Metrics>, cache: Arc<Cache>) -> Router {
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(exposition))
        .with_state((metrics, cache))
}

/// A standby is ready, or a rolling update would wait for ever on the process that it is to replace.
async fn readiness(State((metrics, cache)): State<(Arc<Metrics>, Arc<Cache>)>) -> impl IntoResponse {
    match (metrics.leader.get(), cache.is_synced()) {
        (0, _) => (StatusCode::OK, "standing by\n"),
        (_, true) => (StatusCode::OK, "ok\n"),
        (_, false) => (StatusCode::SERVICE_UNAVAILABLE, "not every kind has been listed; the log says why\n"),
    }
}

async fn exposition(State((metrics, cache)): State<(Arc<Metrics>, Arc<Cache>)>) -> impl IntoResponse {
    for (kind, count) in cache.child_counts() {
        metrics.cached.get_or_create(&[("kind", kind.name)]).set(count as i64);
    }
    metrics.tasks.set(tokio::runtime::Handle::current().metrics().num_alive_tasks() as i64);
    metrics.hash_slots.set(cache.share().count() as i64 * metrics.leader.get());
    ([("content-type", "application/openmetrics-text; version=1.0.0; charset=utf-8")], metrics.encode())
}
