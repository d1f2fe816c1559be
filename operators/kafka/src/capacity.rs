//! From totals for the cluster to brokers, volumes and per-broker limits.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::RangeInclusive;

use evenkeel::{Observed, Quantity, Resource, Stall};
use evenkeel_blocks::build::{amounts, default};
use evenkeel_blocks::json::{annotation, is_terminating};
use evenkeel_blocks::partial::{spec_of, status_of};
use evenkeel_blocks::spec::given;
use k8s_openapi::api::core::v1::ResourceRequirements;
use k8s_openapi::jiff::{Span, SpanRelativeTo};
use serde_json::Value;

use crate::canary::Report;
use crate::layout::{BROKER_IDS, CONTROLLER_IDS, Layout, NODE_POOL};
use crate::retained::{self, PoolSpec};
use crate::spec::{Amount, Spec};

const PROFILE_LABEL: &str = "bf2.org/kafkaInstanceProfileType";
const MI: u64 = 1 << 20;
const GI: u64 = 1 << 30;
const REPLICAS_PER_BROKER: u64 = 1500;
/// The storage quota is checked about this often, and producers can overshoot it meanwhile.
const QUOTA_CHECK_SECONDS: u64 = 60;
const MAX_PARTITIONS: u64 = 400_000;
const MAX_BYTES: u64 = 1 << 50;
const CONTROLLER: Size = Size { millicores: 500, bytes: GI };
const LEAST_THROTTLE: u64 = 10 * MI;
const MAX_CONNECTIONS: u64 = i32::MAX as u64;

evenkeel_blocks::partial! {
    struct PoolStatus { node_ids: BTreeSet<i32> }
    struct ClaimSpec { resources: Resources }
    struct Resources { requests: Requests }
    struct Requests { storage: Value }
}

/// What one pod asks for.
#[derive(Clone, Copy)]
pub struct Size {
    pub millicores: u64,
    pub bytes: u64,
}

pub struct Profile {
    pub replication: u64,
    broker: Size,
    throughput: u64,
    connections: u64,
    connection_attempts: u64,
    retention: u64,
    margin: u64,
}

const STANDARD: Profile = Profile {
    replication: 3,
    broker: Size { millicores: 1000, bytes: 4 * GI },
    throughput: 30 * MI,
    connections: 3000,
    connection_attempts: 100,
    retention: 1000 * GI,
    margin: 10 * GI,
};
const DEVELOPER: Profile = Profile {
    replication: 1,
    broker: Size { millicores: 500, bytes: 2 * GI },
    throughput: MI,
    connections: 100,
    connection_attempts: 50,
    retention: 10 * GI,
    margin: GI,
};

/// Rates, limits and bytes are for one broker.
pub struct Sizing {
    pub profile: &'static Profile,
    /// The pool's size, which is lowered only once the brokers that leave are empty.
    pub brokers: u64,
    /// The ids of the brokers that the capacity calls for.
    pub staying: BTreeSet<i32>,
    /// The ids of those that Strimzi has now.
    pub nodes: BTreeSet<i32>,
    pub controllers: u64,
    pub partitions: Option<u64>,
    pub retention_millis: Option<i64>,
    /// For moving partitions.
    pub throttle: u64,
    pub produce_rate: u64,
    pub fetch_rate: u64,
    pub connections: u64,
    pub connection_rate: u64,
    /// Producers are stopped when less than this is free.
    pub reserve: u64,
    /// The same, once there are only the brokers that stay.
    pub final_reserve: u64,
    pub needed_volume: u64,
    pub volume: u64,
    pub controller_volume: u64,
}

impl Sizing {
    pub fn new(
        resource: &Resource<Spec>,
        layout: &Layout<'_>,
        observed: &Observed,
        has_canary: bool,
        report: Option<&Report>,
    ) -> Result<Self, Stall> {
        let profile = match resource.labels.get(PROFILE_LABEL).map(String::as_str) {
            None | Some("standard") => &STANDARD,
            Some("developer") => &DEVELOPER,
            _ => {
                return Err(Stall::invalid(&format!("metadata.labels.{PROFILE_LABEL}"), "write standard or developer"));
            }
        };
        let capacity = &resource.spec.capacity;
        let both_ways = bytes("ingressEgressThroughputPerSec", &capacity.ingress_egress_throughput_per_sec)?;
        let ingress = bytes("ingressPerSec", &capacity.ingress_per_sec)?.or(both_ways).unwrap_or(profile.throughput);
        let egress = bytes("egressPerSec", &capacity.egress_per_sec)?.or(both_ways).unwrap_or(profile.throughput);
        let retention = bytes("maxDataRetentionSize", &capacity.max_data_retention_size)?.unwrap_or(profile.retention);
        let partitions = count("maxPartitions", capacity.max_partitions, MAX_PARTITIONS)?;
        let connections = count("totalMaxConnections", capacity.total_max_connections, MAX_CONNECTIONS)?;
        let attempts = count("maxConnectionAttemptsPerSec", capacity.max_connection_attempts_per_sec, MAX_CONNECTIONS)?;

        // A volume cannot shrink, and a KRaft quorum cannot change its size.
        let broker_minimum = Minimum::new(layout, observed, &layout.brokers, BROKER_IDS);
        let controller_minimum = Minimum::new(layout, observed, &layout.controllers, CONTROLLER_IDS);
        let controllers: u64 = match controller_minimum.nodes {
            0 if observed.child(NODE_POOL, &layout.controllers).is_none() => profile.replication,
            nodes => recorded_quorum(layout, observed).unwrap_or(nodes.max(1)),
        };
        // There are as many controllers as the first topics have replicas, whatever the profile is now.
        let needed = (partitions.unwrap_or(1) * profile.replication).div_ceil(REPLICAS_PER_BROKER);
        let wanted = needed.next_multiple_of(profile.replication).max(controllers);
        // Only the canary can empty a broker.
        let wanted = if has_canary { wanted } else { wanted.max(broker_minimum.nodes) };
        // Strimzi removes the highest ids, and adds the lowest that are free.
        let nodes = observed.child(NODE_POOL, &layout.brokers).map(|pool| status_of::<PoolStatus>(pool).node_ids);
        let nodes = nodes.unwrap_or_default();
        let ids = nodes.iter().copied().chain((0..).filter(|id| !nodes.contains(id)));
        let staying = BTreeSet::from_iter(ids.take(wanted as usize));
        let brokers = match report.filter(|report| report.brokers == staying).map(|report| &report.resizing) {
            _ if observed.is_simulated() => wanted,
            Some(None) => wanted,
            // A topic that was made as its brokers were removed needs them back.
            Some(Some(resizing)) => wanted.max(broker_minimum.nodes).max(resizing.needed.min(BROKER_IDS.end() + 1)),
            // Once it has been lowered, a canary that is restarting does not raise it again.
            None if broker_minimum.replicas.is_some_and(|replicas| replicas <= wanted) => wanted,
            None => wanted.max(broker_minimum.nodes),
        };

        // A limit of 0 would shut every client out.
        let share = |total: u64| (total / brokers).max(1);
        let (produce_rate, final_rate) = (share(ingress), (ingress / wanted).max(1));
        // It does not follow the live volume, whose growth may have failed, or which may hold a share from fewer
        // brokers.
        let [reserve, final_reserve] =
            [produce_rate, final_rate].map(|rate| profile.margin + QUOTA_CHECK_SECONDS * rate);
        // The file system takes about 5% for itself.
        let needed_volume: u64 = (retention / wanted + final_reserve) * 105 / 100;
        Ok(Self {
            profile,
            brokers,
            staying,
            nodes,
            controllers,
            partitions,
            retention_millis: given(&capacity.max_data_retention_period).map(period).transpose()?,
            // Replicas that are in sync use up the throttle too, so it must be well above what producers can send.
            throttle: (2 * profile.replication * final_rate).max(LEAST_THROTTLE),
            produce_rate,
            fetch_rate: share(egress),
            connections: share(connections.unwrap_or(profile.connections)),
            connection_rate: share(attempts.unwrap_or(profile.connection_attempts)),
            reserve,
            final_reserve,
            needed_volume,
            volume: needed_volume.max(broker_minimum.volume),
            controller_volume: profile.margin.max(controller_minimum.volume),
        })
    }

    /// How many brokers and how many controllers there are, and of what size.
    pub fn pools(&self) -> [(u64, Size); 2] {
        [(self.brokers, self.profile.broker), (self.controllers, CONTROLLER)]
    }

    pub fn is_shrinking(&self) -> bool {
        self.brokers.max(self.nodes.len() as u64) > self.staying.len() as u64
    }
}

impl Size {
    pub fn resources(self) -> ResourceRequirements {
        let (cpu, memory) = self.amounts();
        let (requests, limits) = (amounts([("cpu", &cpu), ("memory", &memory)]), amounts([("memory", &memory)]));
        ResourceRequirements { requests, limits, ..default() }
    }

    fn amounts(self) -> (String, String) {
        let Self { millicores, bytes } = self;
        (
            if millicores % 1000 == 0 { (millicores / 1000).to_string() } else { format!("{millicores}m") },
            format!("{}Gi", bytes / GI),
        )
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (cpu, memory) = self.amounts();
        write!(f, "{cpu} CPU and {memory}")
    }
}

/// What a pool has now or, if it is gone, what its claims show that it had.
struct Minimum {
    replicas: Option<u64>,
    nodes: u64,
    volume: u64,
}

impl Minimum {
    fn new(layout: &Layout<'_>, observed: &Observed, pool: &str, ids: RangeInclusive<u64>) -> Self {
        if let Some(pool) = observed.child(NODE_POOL, pool) {
            // After someone lowers `replicas`, the status still lists the nodes.
            let (PoolSpec { replicas, storage }, PoolStatus { node_ids }) = (spec_of(pool), status_of(pool));
            let volume = storage.volumes.first().and_then(|volume| amount(&volume.size));
            return Self {
                replicas: Some(replicas),
                nodes: replicas.max(node_ids.len() as u64),
                volume: volume.unwrap_or(0),
            };
        }
        let mut claims = retained::pool_claims(layout, observed, pool);
        claims.retain(|(id, claim)| ids.contains(id) && !is_terminating(claim));
        let sizes =
            claims.iter().filter_map(|(_, claim)| amount(&spec_of::<ClaimSpec>(claim).resources.requests.storage));
        let nodes = claims.iter().map(|(id, _)| id - ids.start() + 1).max();
        Self { replicas: None, nodes: nodes.unwrap_or(0), volume: sizes.max().unwrap_or(0) }
    }
}

/// The number of controllers that the cluster was made with.
pub fn recorded_quorum(layout: &Layout<'_>, observed: &Observed) -> Option<u64> {
    let record = |pool: &str| amount(&annotation(observed.child(NODE_POOL, pool)?, retained::CONTROLLERS)?.into());
    record(&layout.controllers).or_else(|| record(&layout.identity))
}

/// A positive quantity, written as a string or as a number.
pub fn amount(value: &Value) -> Option<u64> {
    Quantity::from_json(value)?.whole().try_into().ok().filter(|whole| *whole > 0)
}

fn bytes(field: &str, written: &Option<Amount>) -> Result<Option<u64>, Stall> {
    // `100m` is a tenth of a byte, and is sure to be a slip.
    let read = |Amount(value): &Amount| amount(value).filter(|bytes| (1024..=MAX_BYTES).contains(bytes));
    let refusal =
        || Stall::invalid(&format!("spec.capacity.{field}"), "write a quantity from 1Ki to 1Pi, such as 4Mi or 100G");
    written.as_ref().map(|written| read(written).ok_or_else(refusal)).transpose()
}

fn count(field: &str, written: Option<i64>, max: u64) -> Result<Option<u64>, Stall> {
    let read = |number: i64| u64::try_from(number).ok().filter(|number| (1..=max).contains(number));
    let refusal = || Stall::invalid(&format!("spec.capacity.{field}"), format!("write a number from 1 to {max}"));
    written.map(|number| read(number).ok_or_else(refusal)).transpose()
}

/// In milliseconds. A month has no fixed length, and `P1M` is easily meant as a minute.
fn period(text: &str) -> Result<i64, Stall> {
    let duration = text.trim().parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let millis =
        duration.ok().and_then(|duration| duration.as_millis().try_into().ok()).filter(|millis| *millis >= 60_000);
    let remedy = "write at least a minute in weeks, days, hours and minutes, such as P14D or PT12H";
    millis.ok_or_else(|| Stall::invalid("spec.capacity.maxDataRetentionPeriod", remedy))
}
