//! The requests that change topics and move their partitions.

use std::collections::{BTreeMap, BTreeSet};

use kafka_protocol::ResponseError;
use kafka_protocol::messages::alter_partition_reassignments_request::{ReassignablePartition, ReassignableTopic};
use kafka_protocol::messages::create_topics_request::{
    CreatableReplicaAssignment, CreatableTopic, CreatableTopicConfig,
};
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::elect_leaders_request::TopicPartitions;
use kafka_protocol::messages::incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};
use kafka_protocol::messages::{
    AlterPartitionReassignmentsRequest, BrokerId, CreateTopicsRequest, DeleteTopicsRequest, DescribeConfigsRequest,
    DescribeLogDirsRequest, ElectLeadersRequest, IncrementalAlterConfigsRequest, ListPartitionReassignmentsRequest,
};

use super::connection::{Connection, Failure, TIMEOUT_MILLIS};
use super::topology::{Partition, topic_name};

const RATES: [&str; 2] = ["leader.replication.throttled.rate", "follower.replication.throttled.rate"];
const THROTTLED: [&str; 2] = ["leader.replication.throttled.replicas", "follower.replication.throttled.replicas"];
/// Kinds of configuration. A broker with no name is the default for all.
const TOPIC: i8 = 2;
const BROKER: i8 = 4;
/// Keeps a request well below what a controller takes at once.
const TOPICS_AT_ONCE: usize = 1000;

/// A broker's volume.
pub struct Disk {
    pub free_bytes: Option<u64>,
    /// By topic and index.
    pub partitions: BTreeMap<(String, i32), u64>,
}

impl Connection {
    /// It has one partition, and keeps a few megabytes.
    pub async fn create_topic(&mut self, name: &str, replicas: &[i32]) -> Result<(), Failure> {
        let configs = [("retention.ms", "3600000"), ("segment.bytes", "1048576"), ("segment.index.bytes", "16384")];
        let config = |(name, value): (&'static str, &'static str)| {
            CreatableTopicConfig::default().with_name(name.into()).with_value(Some(value.into()))
        };
        let topic = CreatableTopic::default().with_name(topic_name(name)).with_configs(configs.map(config).into());
        let assignment = CreatableReplicaAssignment::default().with_broker_ids(broker_ids(replicas));
        let topic = topic.with_num_partitions(-1).with_replication_factor(-1).with_assignments(vec![assignment]);
        let request = CreateTopicsRequest::default().with_timeout_ms(TIMEOUT_MILLIS).with_topics(vec![topic]);
        let reply = self.send(7, request).await?;
        self.check(
            "the canary's topic",
            unless(ResponseError::TopicAlreadyExists, reply.topics.iter().map(|it| it.error_code)),
        )
    }

    pub async fn delete_topic(&mut self, name: &str) -> Result<(), Failure> {
        let request = DeleteTopicsRequest::default().with_timeout_ms(TIMEOUT_MILLIS);
        let reply = self.send(5, request.with_topic_names(vec![topic_name(name)])).await?;
        self.check("to delete the canary's topic", unless_gone(reply.responses.iter().map(|it| it.error_code)))
    }

    /// The throttle lasts from before the first move until after the last, so it also says that a resize is unfinished.
    pub async fn is_throttled(&mut self) -> Result<bool, Failure> {
        let defaults = DescribeConfigsResource::default().with_resource_type(BROKER).with_configuration_keys(None);
        let reply = self.send(4, DescribeConfigsRequest::default().with_resources(vec![defaults])).await?;
        self.check("to show its configuration", reply.results.iter().map(|result| result.error_code))?;
        Ok(reply.results.iter().flat_map(|result| &result.configs).any(|config| config.name == *RATES[0]))
    }

    /// In bytes a second.
    pub async fn set_throttle(&mut self, rate: Option<u64>) -> Result<(), Failure> {
        self.configure(BROKER, &[""], RATES, rate.map(|rate| rate.to_string())).await
    }

    /// A replica that is in sync is never held back.
    pub async fn throttle_topics(&mut self, partitions: &[Partition], is_on: bool) -> Result<(), Failure> {
        let topics = Vec::from_iter(BTreeSet::from_iter(partitions.iter().map(|partition| partition.topic.as_str())));
        for names in topics.chunks(TOPICS_AT_ONCE) {
            self.configure(TOPIC, names, THROTTLED, is_on.then(|| "*".to_owned())).await?;
        }
        Ok(())
    }

    /// A broker may still show a partition with its old replicas beside its new ones, so Kafka is told to keep their number.
    pub async fn reassign(&mut self, partitions: &[Partition]) -> Result<(), Failure> {
        let topic = |Partition { topic, index, replicas, .. }: &Partition| {
            let own =
                ReassignablePartition::default().with_partition_index(*index).with_replicas(Some(broker_ids(replicas)));
            ReassignableTopic::default().with_name(topic_name(topic)).with_partitions(vec![own])
        };
        let request = AlterPartitionReassignmentsRequest::default().with_timeout_ms(TIMEOUT_MILLIS);
        let request = request.with_allow_replication_factor_change(false);
        let reply = self.send(1, request.with_topics(partitions.iter().map(topic).collect())).await?;
        let codes = reply.responses.iter().flat_map(|topic| &topic.partitions).map(|partition| partition.error_code);
        self.check("to move a partition", unless_gone(codes.chain([reply.error_code])))
    }

    /// How many partitions are moving, whoever asked for that.
    pub async fn reassignments(&mut self) -> Result<usize, Failure> {
        let request = ListPartitionReassignmentsRequest::default().with_timeout_ms(TIMEOUT_MILLIS).with_topics(None);
        let reply = self.send(0, request).await?;
        self.check("to list the moves", [reply.error_code])?;
        Ok(reply.topics.iter().map(|topic| topic.partitions.len()).sum())
    }

    /// Gives each to its first replica. If that fails, Kafka does it by itself within minutes.
    pub async fn elect(&mut self, partitions: impl Iterator<Item = &Partition>) -> Result<(), Failure> {
        let is_due =
            |it: &&Partition| it.replicas.first().is_some_and(|id| *id != it.leader && it.in_sync.contains(id));
        let mut due: BTreeMap<&str, Vec<i32>> = BTreeMap::new();
        partitions.filter(is_due).for_each(|partition| due.entry(&partition.topic).or_default().push(partition.index));
        if !due.is_empty() {
            let topic = |(name, all): (&str, Vec<i32>)| {
                TopicPartitions::default().with_topic(topic_name(name)).with_partitions(all)
            };
            let request = ElectLeadersRequest::default().with_timeout_ms(TIMEOUT_MILLIS);
            self.send(2, request.with_topic_partitions(Some(due.into_iter().map(topic).collect()))).await?;
        }
        Ok(())
    }

    /// Of the broker at the other end.
    pub async fn disk(&mut self) -> Result<Disk, Failure> {
        let reply = self.send(4, DescribeLogDirsRequest::default().with_topics(None)).await?;
        self.check("to show its volume", reply.results.iter().map(|dir| dir.error_code).chain([reply.error_code]))?;
        let mut partitions = BTreeMap::new();
        for topic in reply.results.iter().flat_map(|dir| &dir.topics) {
            let sizes =
                topic.partitions.iter().map(|it| (it.partition_index, it.partition_size.try_into().unwrap_or(0)));
            partitions.extend(sizes.map(|(index, bytes)| ((topic.name.to_string(), index), bytes)));
        }
        Ok(Disk { free_bytes: reply.results.first().and_then(|dir| dir.usable_bytes.try_into().ok()), partitions })
    }

    /// With no value, the keys are removed.
    async fn configure(
        &mut self,
        kind: i8,
        names: &[&str],
        keys: [&'static str; 2],
        value: Option<String>,
    ) -> Result<(), Failure> {
        let change =
            AlterableConfig::default().with_config_operation(value.is_none().into()).with_value(value.map(Into::into));
        let resource = |name: &&str| {
            let resource = AlterConfigsResource::default().with_resource_type(kind);
            resource
                .with_resource_name(name.to_string().into())
                .with_configs(keys.map(|key| change.clone().with_name(key.into())).into())
        };
        let request = IncrementalAlterConfigsRequest::default().with_resources(names.iter().map(resource).collect());
        let reply = self.send(1, request).await?;
        self.check("a throttle", unless_gone(reply.responses.iter().map(|response| response.error_code)))
    }
}

fn broker_ids(ids: &[i32]) -> Vec<BrokerId> {
    ids.iter().copied().map(BrokerId).collect()
}

fn unless(excused: ResponseError, codes: impl Iterator<Item = i16>) -> impl Iterator<Item = i16> {
    codes.filter(move |code| *code != excused.code())
}

/// A tenant may delete a topic at any time.
fn unless_gone(codes: impl Iterator<Item = i16>) -> impl Iterator<Item = i16> {
    unless(ResponseError::UnknownTopicOrPartition, codes)
}
