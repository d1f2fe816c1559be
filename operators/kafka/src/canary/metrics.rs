//! The canary's series.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type ByBroker<Metric> = Family<[(&'static str, i32); 1], Metric>;

pub struct Metrics {
    registry: Registry,
    up: ByBroker<Gauge>,
    probes: ByBroker<Counter>,
    failures: ByBroker<Counter>,
    produce: ByBroker<Histogram>,
    round_trip: ByBroker<Histogram>,
    partitions: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        let latency =
            || ByBroker::<Histogram>::new_with_constructor(|| Histogram::new(exponential_buckets(0.002, 2.0, 12)));
        let (up, probes, failures, partitions) = Default::default();
        let registry = Registry::with_prefix("evenkeel_kafka_canary");
        let mut this = Self { registry, up, probes, failures, produce: latency(), round_trip: latency(), partitions };
        this.registry.register("up", "1 if the last probe of this broker got through", this.up.clone());
        this.registry.register("probes", "Probes of this broker", this.probes.clone());
        this.registry.register("failures", "Probes of this broker that failed", this.failures.clone());
        this.registry.register(
            "produce_seconds",
            "Time until all in-sync replicas have a record",
            this.produce.clone(),
        );
        this.registry.register("round_trip_seconds", "Time until a record has been read back", this.round_trip.clone());
        this.registry.register("partitions", "The partitions of the tenants' topics", this.partitions.clone());
        this
    }
}

/// What a canary's `/metrics` can have, with one made-up series of each metric. It is for writing a reference.
pub fn sample_metrics() -> String {
    let metrics = Metrics::default();
    metrics.probed(0, true);
    metrics.took(0, Duration::ZERO, Duration::ZERO);
    metrics.encode()
}

impl Metrics {
    pub fn probed(&self, broker: i32, got_through: bool) {
        let labels = [("broker", broker)];
        self.up.get_or_create(&labels).set(got_through.into());
        self.probes.get_or_create(&labels).inc();
        self.failures.get_or_create(&labels).inc_by((!got_through).into());
    }

    pub fn took(&self, broker: i32, produce: Duration, round_trip: Duration) {
        self.produce.get_or_create(&[("broker", broker)]).observe(produce.as_secs_f64());
        self.round_trip.get_or_create(&[("broker", broker)]).observe(round_trip.as_secs_f64());
    }

    pub fn partitions(&self, count: u64) {
        self.partitions.set(count.cast_signed());
    }

    pub fn encode(&self) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}
