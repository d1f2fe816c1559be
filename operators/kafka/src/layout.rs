//! The names of an instance's objects. Each begins with the instance's own, so several can share a namespace.

use evenkeel::{Kind, Resource, keyed_digest};

use crate::spec::Spec;

pub const KAFKA: Kind = Kind::new("kafka.strimzi.io/v1", "Kafka", "kafkas");
pub const NODE_POOL: Kind = Kind::new("kafka.strimzi.io/v1", "KafkaNodePool", "kafkanodepools");

/// Strimzi makes a Service named `NAME-kafka-external-bootstrap`, which must fit in 63 characters.
pub const LONGEST_NAME: usize = 38;
/// Its pods are named `NAME-POOL-ID`, under the same limit, so a longer name cannot appear there twice.
const LONGEST_POOL_PREFIX: usize = 22;

pub const EXTERNAL_PORT: u16 = 9094;
pub const INTERNAL_PORT: u16 = 9095;
pub const OPERAND_PORT: u16 = 8080;

pub struct Layout<'a> {
    pub name: &'a str,
    pub namespace: &'a str,
    pub brokers: String,
    pub controllers: String,
}

impl<'a> Layout<'a> {
    pub fn new(resource: &'a Resource<Spec>) -> Self {
        let name: &str = &resource.name;
        let prefix: String = if name.len() <= LONGEST_POOL_PREFIX {
            name.to_owned()
        } else {
            keyed_digest(b"", name.as_bytes())[..7].to_owned()
        };
        Self {
            name,
            namespace: &resource.namespace,
            brokers: format!("{prefix}-brokers"),
            controllers: format!("{prefix}-controllers"),
        }
    }

    pub fn child(&self, suffix: &str) -> String {
        [self.name, "-", suffix].concat()
    }

    pub fn internal_bootstrap(&self) -> String {
        format!("{}-kafka-bootstrap:{INTERNAL_PORT}", self.name)
    }

    pub fn admin_uri(&self) -> String {
        format!("http://{}-admin-server.{}.svc:{OPERAND_PORT}", self.name, self.namespace)
    }
}
