//! A record to each broker and back, through the listener that clients use.
//!
//! Each round connects anew. A connection that was kept would outlive a broken route or an expired certificate.

use std::time::{Instant, SystemTime, UNIX_EPOCH};

use bytes::{Bytes, BytesMut};
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{FetchRequest, ProduceRequest};
use kafka_protocol::records::{
    Compression, Record, RecordBatchDecoder, RecordBatchEncoder, RecordEncodeOptions, TimestampType,
};

use super::connection::{Connection, Failure, TIMEOUT_MILLIS};
use super::metrics::Metrics;
use super::task::Task;
use super::topology::{Topology, own_topic, topic_name};

const ALL_IN_SYNC: i16 = -1;

pub async fn round(task: &Task, metrics: &Metrics) -> Result<(), Failure> {
    let topology = async {
        let mut bootstrap = Connection::bootstrap(&task.external, task.access.as_ref()).await?;
        Topology::read(&mut bootstrap, Some(task.brokers.iter().copied().map(own_topic).collect())).await
    };
    let topology = topology.await;
    let probe = async |id: &i32| {
        let outcome = async { through(task, topology.as_ref().map_err(Failure::clone)?, *id, metrics).await }.await;
        metrics.probed(*id, outcome == Ok(true));
        outcome.map(drop)
    };
    futures::future::join_all(task.brokers.iter().map(probe)).await.into_iter().collect()
}

/// Says whether the broker is up. While it is down or leads nothing, its partition is tried where clients would find it.
async fn through(task: &Task, topology: &Topology, id: i32, metrics: &Metrics) -> Result<bool, Failure> {
    let connect = async |id: i32| {
        let broker = topology.brokers.get(&id).ok_or(Failure("a partition has no leader".to_owned()))?;
        Connection::open(&format!("broker {id}"), &broker.address, &task.external, task.access.as_ref()).await
    };
    let partition = topology.own_partition(id).ok_or(Failure(format!("broker {id} has not joined the cluster")))?;
    let is_up = topology.brokers.contains_key(&id);
    if is_up && partition.leader != id {
        connect(id).await?;
    }
    let (mut leader, began) = (connect(partition.leader).await?, Instant::now());
    let sent = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let value = Bytes::from(sent.as_nanos().to_string());
    let offset = produce(&mut leader, &partition.topic, value.clone(), sent.as_millis() as i64).await?;
    let produced = began.elapsed();
    if consume(&mut leader, &partition.topic, offset).await? != Some(value) {
        return Err(leader.failure("did not give back the record that it took"));
    }
    metrics.took(id, produced, began.elapsed());
    Ok(is_up)
}

async fn produce(leader: &mut Connection, topic: &str, value: Bytes, timestamp: i64) -> Result<i64, Failure> {
    let record = Record {
        transactional: false,
        control: false,
        delete_horizon: false,
        partition_leader_epoch: -1,
        producer_id: -1,
        producer_epoch: -1,
        timestamp_type: TimestampType::Creation,
        offset: 0,
        sequence: -1,
        timestamp,
        key: None,
        value: Some(value),
        headers: Default::default(),
    };
    let (mut batch, options) = (BytesMut::new(), RecordEncodeOptions { version: 2, compression: Compression::None });
    RecordBatchEncoder::encode(&mut batch, [&record], &options).map_err(|error| Failure(error.to_string()))?;
    let partition = PartitionProduceData::default().with_records(Some(batch.freeze()));
    let topic = TopicProduceData::default().with_name(topic_name(topic)).with_partition_data(vec![partition]);
    let request = ProduceRequest::default().with_acks(ALL_IN_SYNC).with_timeout_ms(TIMEOUT_MILLIS);
    let reply = leader.send(9, request.with_topic_data(vec![topic])).await?;
    let taken = reply.responses.iter().flat_map(|topic| &topic.partition_responses).next();
    leader.check("a record", taken.map(|taken| taken.error_code))?;
    Ok(taken.map_or(0, |taken| taken.base_offset))
}

async fn consume(leader: &mut Connection, topic: &str, offset: i64) -> Result<Option<Bytes>, Failure> {
    let partition = FetchPartition::default().with_fetch_offset(offset).with_partition_max_bytes(1024);
    let topic = FetchTopic::default().with_topic(topic_name(topic)).with_partitions(vec![partition]);
    let reply = leader.send(12, FetchRequest::default().with_topics(vec![topic])).await?;
    let found = reply.responses.into_iter().flat_map(|topic| topic.partitions).next().unwrap_or_default();
    leader.check("a fetch", [reply.error_code, found.error_code])?;
    let batch = found.records.and_then(|mut records| RecordBatchDecoder::decode(&mut records).ok());
    Ok(batch.and_then(|batch| batch.records.into_iter().next()?.value))
}
