//! Gives new brokers their share, and empties those that leave, a batch at a time. At other times nothing moves.

use tracing::info;

use super::balance;
use super::connection::{Connection, Failure};
use super::task::{Resizing, Task};
use super::topology::{Partition, Topology, own_topic};

const BATCH_PARTITIONS: usize = 50;
/// A larger partition moves alone. Until it has, its bytes are on both volumes.
const BATCH_BYTES: u64 = 1 << 30;

/// Takes the next step. A broker is new for as long as it has no topic of the canary's.
pub async fn step(kafka: &mut Connection, task: &Task, topology: Topology) -> Result<Option<Resizing>, Failure> {
    let new = Vec::from_iter(task.brokers.iter().copied().filter(|id| topology.own_partition(*id).is_none()));
    let is_contained = topology.partitions.iter().all(|partition| partition.is_within(&task.brokers));
    if !kafka.is_throttled().await? {
        if new.is_empty() && is_contained {
            return Ok(None);
        }
        kafka.set_throttle(Some(task.throttle)).await?;
    }
    let former = topology.partitions.iter().filter(|it| it.owner().is_some_and(|id| !task.brokers.contains(&id)));
    let (former, joined) =
        (Vec::from_iter(former), Vec::from_iter(new.iter().filter(|id| topology.brokers.contains_key(id))));
    if !former.is_empty() || !joined.is_empty() {
        for partition in former {
            kafka.delete_topic(&partition.topic).await?;
        }
        for id in joined {
            let ring = task.brokers.range(id..).chain(task.brokers.range(..id));
            let replicas =
                Vec::from_iter(ring.filter(|id| topology.brokers.contains_key(id)).take(task.replication).copied());
            if replicas.len() == task.replication {
                kafka.create_topic(&own_topic(*id), &replicas).await?;
            }
        }
        return Ok(Some(Resizing::default()));
    }

    let moving = kafka.reassignments().await?;
    if moving > 0 {
        let left = match topology.partitions.iter().filter(|partition| !partition.is_within(&task.brokers)).count() {
            0 => moving + balance::moves(&topology, &task.brokers, 0).map_or(0, |moves| moves.len()),
            stranded => stranded,
        };
        return Ok(Some(Resizing { left, ..Resizing::default() }));
    }
    let topology = measured(task, Topology::read(kafka, None).await?).await?;
    match balance::moves(&topology, &task.brokers, task.reserve) {
        Err(obstacle) => {
            let leaderless = topology.partitions.iter().filter(|it| !topology.brokers.contains_key(&it.leader));
            let needed = leaderless.flat_map(|it| &it.replicas).max().map_or(0, |id| u64::from(id.unsigned_abs()) + 1);
            Ok(Some(Resizing { left: 0, obstacle: Some(obstacle), needed }))
        }
        Ok(moves) if moves.is_empty() && topology.partitions.iter().any(|it| it.in_sync.len() < it.replicas.len()) => {
            Ok(Some(Resizing { obstacle: Some("some replicas are not in sync".to_owned()), ..Resizing::default() }))
        }
        Ok(moves) if moves.is_empty() => {
            kafka.elect(topology.partitions.iter()).await?;
            kafka.throttle_topics(&topology.partitions, false).await?;
            kafka.set_throttle(None).await.map(|()| None)
        }
        Ok(moves) => {
            let batch = batch(&moves);
            info!(now = batch.len(), left = moves.len(), "moving partitions");
            kafka.set_throttle(Some(task.throttle)).await?;
            kafka.throttle_topics(batch, true).await?;
            kafka.reassign(batch).await?;
            Ok(Some(Resizing { left: moves.len(), ..Resizing::default() }))
        }
    }
}

fn batch(moves: &[Partition]) -> &[Partition] {
    let totals = moves.iter().take(BATCH_PARTITIONS).scan(0, |total: &mut u64, partition| {
        *total = total.saturating_add(partition.bytes);
        Some(*total)
    });
    &moves[..totals.take_while(|total| *total <= BATCH_BYTES).count().max(1)]
}

/// With the size of each partition, and the room on each broker.
async fn measured(task: &Task, mut topology: Topology) -> Result<Topology, Failure> {
    for (id, broker) in &mut topology.brokers {
        let name = format!("broker {id}");
        let disk = Connection::open(&name, &broker.address, &task.internal, task.access.as_ref()).await?.disk().await?;
        broker.free_bytes = disk.free_bytes;
        for partition in topology.partitions.iter_mut().filter(|partition| partition.leader == *id) {
            partition.bytes = disk.partitions.get(&(partition.topic.clone(), partition.index)).copied().unwrap_or(0);
        }
    }
    Ok(topology)
}
