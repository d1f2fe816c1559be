//! From totals for the cluster to brokers, volumes and per-broker limits.

use std::ops::RangeInclusive;

use evenkeel::{Observed, Quantity, Resource, Stall};
use evenkeel_blocks::json::{annotation, is_terminating};
use evenkeel_blocks::partial::{spec_of, status_of};
use serde_json::Value;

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
const MAX_CONNECTIONS: u64 = i32::MAX as u64;

evenkeel_blocks::partial! {
    struct PoolStatus { node_ids: Vec<u64> }
    struct ClaimSpec { resources: Resources }
    struct Resources { requests: Requests }
    struct Requests { storage: Value }
}

pub struct Profile {
    pub replication: u64,
    pub broker_cpu: &'static str,
    pub broker_memory: &'static str,
    throughput: u64,
    connections: u64,
    connection_attempts: u64,
    retention: u64,
    margin: u64,
}

const STANDARD: Profile = Profile {
    replication: 3,
    broker_cpu: "1",
    broker_memory: "4Gi",
    throughput: 30 * MI,
    connections: 3000,
    connection_attempts: 100,
    retention: 1000 * GI,
    margin: 10 * GI,
};
const DEVELOPER: Profile = Profile {
    replication: 1,
    broker_cpu: "500m",
    broker_memory: "2Gi",
    throughput: MI,
    connections: 100,
    connection_attempts: 50,
    retention: 10 * GI,
    margin: GI,
};

/// Rates, limits and bytes are for one broker.
pub struct Sizing {
    pub profile: &'static Profile,
    pub brokers: u64,
    pub controllers: u64,
    pub produce_rate: u64,
    pub fetch_rate: u64,
    pub connections: u64,
    pub connection_rate: u64,
    /// Producers are stopped when less than this is free.
    pub reserve: u64,
    pub volume: u64,
    pub controller_volume: u64,
}

impl Sizing {
    pub fn new(resource: &Resource<Spec>, layout: &Layout<'_>, observed: &Observed) -> Result<Self, Stall> {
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
        let partitions = count("maxPartitions", capacity.max_partitions, MAX_PARTITIONS)?.unwrap_or(1);
        let connections = count("totalMaxConnections", capacity.total_max_connections, MAX_CONNECTIONS)?;
        let attempts = count("maxConnectionAttemptsPerSec", capacity.max_connection_attempts_per_sec, MAX_CONNECTIONS)?;

        // Fewer brokers would lose partitions, a volume cannot shrink, and a KRaft quorum cannot change its size.
        let broker_minimum = Minimum::new(layout, observed, &layout.brokers, BROKER_IDS);
        let controller_minimum = Minimum::new(layout, observed, &layout.controllers, CONTROLLER_IDS);
        let needed = (partitions * profile.replication).div_ceil(REPLICAS_PER_BROKER);
        let brokers = needed.next_multiple_of(profile.replication).max(broker_minimum.nodes);
        let controllers: u64 = match controller_minimum.nodes {
            0 if observed.child(NODE_POOL, &layout.controllers).is_none() => profile.replication,
            nodes => recorded_quorum(layout, observed).unwrap_or(nodes.max(1)),
        };

        // A limit of 0 would shut every client out.
        let share = |total: u64| (total / brokers).max(1);
        let (produce_rate, data) = (share(ingress), share(retention));
        // It does not follow the live volume, whose growth may have failed, or which may hold a share from fewer
        // brokers.
        let reserve = profile.margin + QUOTA_CHECK_SECONDS * produce_rate;
        // The file system takes about 5% for itself.
        let volume: u64 = (data + reserve) * 105 / 100;
        Ok(Self {
            profile,
            brokers,
            controllers,
            produce_rate,
            fetch_rate: share(egress),
            connections: share(connections.unwrap_or(profile.connections)),
            connection_rate: share(attempts.unwrap_or(profile.connection_attempts)),
            reserve,
            volume: volume.max(broker_minimum.volume),
            controller_volume: profile.margin.max(controller_minimum.volume),
        })
    }
}

/// What a pool has now or, if it is gone, what its claims show that it had.
struct Minimum {
    nodes: u64,
    volume: u64,
}

impl Minimum {
    fn new(layout: &Layout<'_>, observed: &Observed, pool: &str, ids: RangeInclusive<u64>) -> Self {
        if let Some(pool) = observed.child(NODE_POOL, pool) {
            // After someone lowers `replicas`, the status still lists the nodes.
            let (PoolSpec { replicas, storage }, PoolStatus { node_ids }) = (spec_of(pool), status_of(pool));
            let volume = storage.volumes.first().and_then(|volume| amount(&volume.size));
            return Self { nodes: replicas.max(node_ids.len() as u64), volume: volume.unwrap_or(0) };
        }
        let mut claims = retained::pool_claims(layout, observed, pool);
        claims.retain(|(id, claim)| ids.contains(id) && !is_terminating(claim));
        let sizes =
            claims.iter().filter_map(|(_, claim)| amount(&spec_of::<ClaimSpec>(claim).resources.requests.storage));
        let nodes = claims.iter().map(|(id, _)| id - ids.start() + 1).max();
        Self { nodes: nodes.unwrap_or(0), volume: sizes.max().unwrap_or(0) }
    }
}

/// The number of controllers that the cluster was made with.
pub fn recorded_quorum(layout: &Layout<'_>, observed: &Observed) -> Option<u64> {
    let record = |pool: &str| amount(&annotation(observed.child(NODE_POOL, pool)?, retained::CONTROLLERS)?.into());
    record(&layout.controllers).or_else(|| record(&layout.identity))
}

/// A positive quantity, written as a string or as a number.
fn amount(value: &Value) -> Option<u64> {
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
