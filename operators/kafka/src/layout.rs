//! The names of an instance's objects. Each begins with the instance's own, so several can share a namespace.

use std::ops::RangeInclusive;

use evenkeel::{Kind, Resource, keyed_digest};

use crate::spec::Spec;

pub const PRIORITY_CLASS: Kind = Kind::new("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses").cluster_scoped();
pub const KAFKA: Kind = Kind::new("kafka.strimzi.io/v1", "Kafka", "kafkas");
pub const NODE_POOL: Kind = Kind::new("kafka.strimzi.io/v1", "KafkaNodePool", "kafkanodepools");
pub const USER: Kind = Kind::new("kafka.strimzi.io/v1", "KafkaUser", "kafkausers");

/// On what belongs to a Kafka: its name.
pub const CLUSTER_LABEL: &str = "strimzi.io/cluster";

/// Strimzi makes a Service named `NAME-kafka-external-bootstrap`, which must fit in 63 characters.
pub const MAX_NAME: usize = 38;
/// Its pods are named `NAME-POOL-ID`, under the same limit, so a longer name cannot appear there twice.
const MAX_POOL_PREFIX: usize = 22;

pub const EXTERNAL_PORT: u16 = 9094;
pub const INTERNAL_PORT: u16 = 9095;
pub const OPERAND_PORT: u16 = 8080;
pub const ADMIN_TLS_PORT: u16 = 8443;

/// Strimzi gives each node the lowest free id of its pool's range, so a pool that is made again finds its volumes.
pub const BROKER_IDS: RangeInclusive<u64> = 0..=999;
pub const CONTROLLER_IDS: RangeInclusive<u64> = 1000..=1099;

pub struct Layout<'a> {
    pub name: &'a str,
    pub namespace: &'a str,
    pub brokers: String,
    pub controllers: String,
    /// The pool that has no nodes, and keeps the cluster id.
    pub identity: String,
}

impl<'a> Layout<'a> {
    pub fn new(resource: &'a Resource<Spec>) -> Self {
        let name = resource.name.as_str();
        let prefix = if name.len() <= MAX_POOL_PREFIX { name } else { &keyed_digest(b"", name.as_bytes())[..7] };
        Self {
            name,
            namespace: &resource.namespace,
            brokers: format!("{prefix}-brokers"),
            controllers: format!("{prefix}-controllers"),
            identity: format!("{prefix}-identity"),
        }
    }

    /// The pools that have nodes.
    pub fn node_pools(&self) -> [&str; 2] {
        [&self.controllers, &self.brokers]
    }

    pub fn child(&self, suffix: &str) -> String {
        [self.name, "-", suffix].concat()
    }

    /// From any namespace.
    pub fn qualified_bootstrap(&self) -> String {
        format!("{}-kafka-bootstrap.{}.svc:{INTERNAL_PORT}", self.name, self.namespace)
    }

    pub fn internal_bootstrap(&self) -> String {
        format!("{}-kafka-bootstrap:{INTERNAL_PORT}", self.name)
    }
}
