//! The brokers that are up, and where the partitions are.

use std::collections::BTreeMap;

use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{BrokerId, MetadataRequest, TopicName};

use super::connection::{Connection, Failure};

/// The canary has a topic for each broker, which that broker leads. Its name is this and the broker's id.
pub const OWN_TOPICS: &str = "__evenkeel_canary_";
/// Kafka's own.
pub const INTERNAL_TOPICS: [&str; 3] = ["__consumer_offsets", "__transaction_state", "__share_group_state"];

#[derive(Clone, Debug, Default)]
pub struct Topology {
    pub brokers: BTreeMap<i32, Broker>,
    /// In order.
    pub partitions: Vec<Partition>,
}

#[derive(Clone, Debug, Default)]
pub struct Broker {
    pub address: String,
    pub rack: Option<String>,
    /// On its volume, if it has been asked.
    pub free_bytes: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Partition {
    pub topic: String,
    pub index: i32,
    /// The first is the one that should lead.
    pub replicas: Vec<i32>,
    pub in_sync: Vec<i32>,
    pub leader: i32,
    pub bytes: u64,
}

impl Topology {
    /// With these topics, or with all.
    pub async fn read(connection: &mut Connection, topics: Option<Vec<String>>) -> Result<Self, Failure> {
        let asked = |name: &String| MetadataRequestTopic::default().with_name(Some(topic_name(name)));
        let request = MetadataRequest::default().with_topics(topics.map(|names| names.iter().map(asked).collect()));
        let (reply, mut this) =
            (connection.send(12, request.with_allow_auto_topic_creation(false)).await?, Self::default());
        for broker in reply.brokers {
            let (host, port) = (broker.host, broker.port);
            let address = if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
            let rack = broker.rack.map(|rack| rack.to_string());
            this.brokers.insert(broker.node_id.0, Broker { address, rack, free_bytes: None });
        }
        let ids = |ids: &[BrokerId]| Vec::from_iter(ids.iter().map(|id| id.0));
        for topic in reply.topics {
            this.partitions.extend(topic.partitions.iter().map(|partition| Partition {
                topic: topic.name.as_ref().map(|name| name.to_string()).unwrap_or_default(),
                index: partition.partition_index,
                replicas: ids(&partition.replica_nodes),
                in_sync: ids(&partition.isr_nodes),
                leader: partition.leader_id.0,
                bytes: 0,
            }));
        }
        this.partitions.sort();
        Ok(this)
    }

    pub fn own_partition(&self, broker: i32) -> Option<&Partition> {
        self.partitions.iter().find(|partition| partition.owner() == Some(broker))
    }
}

impl Partition {
    /// The broker that it is the canary's partition for.
    pub fn owner(&self) -> Option<i32> {
        self.topic.strip_prefix(OWN_TOPICS)?.parse().ok()
    }

    pub fn is_tenants(&self) -> bool {
        self.owner().is_none() && !INTERNAL_TOPICS.contains(&self.topic.as_str())
    }
}

pub fn own_topic(broker: i32) -> String {
    format!("{OWN_TOPICS}{broker}")
}

pub fn topic_name(name: &str) -> TopicName {
    TopicName(name.to_owned().into())
}
