//! Where partitions should go when brokers come and go. This does no I/O.
//!
//! A move keeps a partition's number of replicas. Kafka drops the old ones only once the new ones are in sync, so no move
//! takes a partition below its minimum.

use std::collections::{BTreeMap, BTreeSet};

use super::topology::{Partition, Topology};

/// The brokers that stay, as they would be after the moves so far.
struct Shares<'a> {
    topology: &'a Topology,
    /// How many replicas each has.
    replicas: BTreeMap<i32, i64>,
    /// How many bytes more each can take.
    room: BTreeMap<i32, u64>,
}

/// Each partition that should move, with its new replicas. If any replica has nowhere to go, nothing should.
///
/// Brokers that leave are emptied first. After that, call it again until it gives nothing.
pub fn moves(topology: &Topology, staying: &BTreeSet<i32>, reserve: u64) -> Result<Vec<Partition>, String> {
    let mut shares = Shares { topology, replicas: BTreeMap::new(), room: BTreeMap::new() };
    for id in staying {
        let broker = topology.brokers.get(id).ok_or_else(|| format!("broker {id} is down"))?;
        let count = topology.partitions.iter().filter(|partition| partition.replicas.contains(id)).count();
        shares.replicas.insert(*id, count as i64);
        shares.room.insert(*id, broker.free_bytes.map_or(u64::MAX, |free| free.saturating_sub(reserve)));
    }
    let mut stranded = Vec::from_iter(topology.partitions.iter().filter(|it| !it.is_within(staying)).cloned());
    // The largest are the hardest to place.
    stranded.sort_by_key(|partition| std::cmp::Reverse(partition.bytes));
    stranded.iter_mut().try_for_each(|partition| shares.evacuate(partition))?;
    if !stranded.is_empty() {
        return Ok(stranded);
    }
    let topics = topology.partitions.chunk_by(|one, other| one.topic == other.topic);
    Ok(topics.flat_map(|topic| shares.spread(topic)).collect())
}

impl Partition {
    pub fn is_within(&self, brokers: &BTreeSet<i32>) -> bool {
        self.replicas.iter().all(|id| brokers.contains(id))
    }
}

impl Shares<'_> {
    fn evacuate(&mut self, partition: &mut Partition) -> Result<(), String> {
        let (topic, wanted, brokers) = (partition.topic.clone(), partition.replicas.len(), self.replicas.len());
        if wanted > brokers {
            return Err(format!(
                "the topic {topic} has {wanted} replicas, and {brokers} brokers would stay; give it fewer, or raise \
                 spec.capacity.maxPartitions again"
            ));
        }
        if !self.topology.brokers.contains_key(&partition.leader) {
            return Err(format!("a partition of the topic {topic} has no leader"));
        }
        for slot in 0..wanted {
            if self.replicas.contains_key(&partition.replicas[slot]) {
                continue;
            }
            let best =
                self.takers(partition).min_by_key(|id| (self.neighbours(partition, slot, *id), self.replicas[id]));
            let to = best.ok_or_else(|| {
                format!(
                    "the data would not fit on the brokers that stay, beginning with the topic {topic}; delete some, or \
                     raise spec.capacity.maxDataRetentionSize"
                )
            })?;
            self.assign(partition, slot, to);
        }
        Ok(())
    }

    /// Each topic is spread by itself, since an even count of empty partitions would move no load. Each move makes its
    /// topic more even, or leaves that as it is and makes the whole more even. So they come to an end.
    fn spread(&mut self, topic: &[Partition]) -> Vec<Partition> {
        let mut own: BTreeMap<i32, i64> = self.replicas.keys().map(|id| (*id, 0)).collect();
        topic.iter().flat_map(|partition| &partition.replicas).for_each(|id| *own.entry(*id).or_default() += 1);
        let mut moves: Vec<Partition> = Vec::new();
        for before in topic.iter().filter(|it| it.owner().is_none() && it.in_sync.len() == it.replicas.len()) {
            let mut after = before.clone();
            for (slot, from) in before.replicas.iter().enumerate() {
                let gain = |to: &i32| (own[from] - own[to], self.replicas[from] - self.replicas[to]);
                let keeps_racks = |to: &i32| self.neighbours(&after, slot, *to) <= self.neighbours(&after, slot, *from);
                let is_new = |to: &i32| !before.replicas.contains(to);
                let best = self.takers(&after).filter(is_new).filter(keeps_racks).max_by_key(gain);
                if let Some(to) = best.filter(|to| gain(to) > (1, 1)) {
                    own.extend([(*from, own[from] - 1), (to, own[&to] + 1)]);
                    self.assign(&mut after, slot, to);
                }
            }
            moves.extend(Some(after).filter(|after| after != before));
        }
        moves
    }

    /// The brokers that could take a replica of it.
    fn takers(&self, partition: &Partition) -> impl Iterator<Item = i32> {
        let fits = |(id, room): &(&i32, &u64)| **room >= partition.bytes && !partition.replicas.contains(id);
        self.room.iter().filter(fits).map(|(id, _)| *id)
    }

    /// How many of its other replicas are in that broker's rack.
    fn neighbours(&self, partition: &Partition, slot: usize, broker: i32) -> usize {
        let rack = |id: &i32| self.topology.brokers.get(id).and_then(|broker| broker.rack.as_deref());
        let others = partition.replicas.iter().enumerate().filter(|(other, _)| *other != slot);
        others.filter(|(_, id)| rack(id).is_some() && rack(id) == rack(&broker)).count()
    }

    /// The room that it leaves is not counted, since that is free only afterwards.
    fn assign(&mut self, partition: &mut Partition, slot: usize, to: i32) {
        let from = std::mem::replace(&mut partition.replicas[slot], to);
        self.replicas.entry(from).and_modify(|count| *count -= 1);
        self.replicas.entry(to).and_modify(|count| *count += 1);
        self.room.entry(to).and_modify(|room| *room -= partition.bytes);
    }
}
