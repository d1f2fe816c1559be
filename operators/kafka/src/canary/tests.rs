//! The canary's decisions.

use std::collections::{BTreeMap, BTreeSet};

use super::acl::{self, Acl};
use super::balance::moves;
use super::task::Access;
use super::topology::{Broker, Partition, Topology};

/// Topics of these sizes on the first `filled` of `brokers`, which take turns in three racks.
fn topology(brokers: i32, filled: i32, topics: &[i32], replication: i32) -> Topology {
    let broker = |id: i32| (id, Broker { rack: Some((id % 3).to_string()), ..Broker::default() });
    let mut topology = Topology { brokers: (0..brokers).map(broker).collect(), partitions: Vec::new() };
    for (topic, size) in topics.iter().enumerate() {
        for index in 0..*size {
            let replicas = Vec::from_iter((0..replication).map(|slot| (topic as i32 + index + slot) % filled));
            let (topic, in_sync, leader) = (format!("t{topic:02}"), replicas.clone(), replicas[0]);
            topology.partitions.push(Partition { topic, index, replicas, in_sync, leader, bytes: 100 });
        }
    }
    topology
}

/// Carries out a few moves at a time, until there are none.
fn settle(topology: &mut Topology, staying: &BTreeSet<i32>) {
    for _ in 0..1000 {
        let moves = moves(topology, staying, 0).unwrap();
        if moves.is_empty() {
            return;
        }
        for moved in moves.into_iter().take(7) {
            let live =
                topology.partitions.iter_mut().find(|it| (&it.topic, it.index) == (&moved.topic, moved.index)).unwrap();
            assert_eq!(BTreeSet::from_iter(&moved.replicas).len(), live.replicas.len());
            *live = Partition { in_sync: moved.replicas.clone(), leader: moved.replicas[0], ..moved };
        }
    }
    panic!("the moves do not end");
}

#[test]
fn any_resize_ends_even_with_each_replica_in_a_rack_of_its_own() {
    let mut rng = fastrand::Rng::with_seed(18);
    for _ in 0..60 {
        let (from, to, topics) =
            (3 * rng.i32(1..5), 3 * rng.i32(1..5), Vec::from_iter((0..rng.u8(1..9)).map(|_| rng.i32(1..30))));
        let (mut topology, staying) = (topology(from.max(to), from, &topics, 3), BTreeSet::from_iter(0..to));
        settle(&mut topology, &staying);
        let mut counts: BTreeMap<i32, i32> = staying.iter().map(|id| (*id, 0)).collect();
        for partition in &topology.partitions {
            assert_eq!(BTreeSet::from_iter(partition.replicas.iter().map(|id| id % 3)).len(), 3);
            partition.replicas.iter().for_each(|id| *counts.get_mut(id).expect("it stays") += 1);
        }
        assert!(counts.values().max().unwrap() - counts.values().min().unwrap() <= 1, "{from} -> {to}: {counts:?}");
    }
}

#[test]
fn a_new_broker_gets_its_share_of_each_topic_and_leads_some() {
    let mut topology = topology(6, 3, &[50, 12], 3);
    settle(&mut topology, &(0..6).collect());
    for id in 0..6 {
        let own = topology.partitions.iter().filter(|it| it.topic == "t01" && it.replicas.contains(&id)).count();
        let led = topology.partitions.iter().filter(|it| it.leader == id).count();
        assert!(own == 6 && (8..=13).contains(&led), "broker {id} has {own} and leads {led}");
    }
}

#[test]
fn nothing_moves_off_a_broker_unless_all_of_it_can() {
    let (mut topology, staying) = (topology(2, 2, &[6], 1), BTreeSet::from([0]));
    topology.brokers.get_mut(&0).unwrap().free_bytes = Some(1300);
    assert_eq!(moves(&topology, &staying, 1000).unwrap().len(), 3);
    assert!(moves(&topology, &staying, 1001).unwrap_err().starts_with("the data would not fit"));
    assert!(
        moves(&self::topology(2, 2, &[1], 2), &staying, 0).unwrap_err().starts_with("the topic t00 has 2 replicas")
    );
    assert_eq!(moves(&topology, &[0, 2].into(), 0).unwrap_err(), "broker 2 is down");
}

#[test]
fn only_what_the_spec_once_gave_is_taken_away() {
    let apply = |live: &mut BTreeSet<Acl>, owners: &[&str], is_full: bool| {
        let access = Access { owners: owners.iter().map(ToString::to_string).collect(), ..Access::default() };
        let (missing, surplus) = acl::changes(live, &access, is_full);
        live.retain(|acl| !surplus.contains(acl));
        live.extend(missing);
        assert_eq!(acl::changes(live, &access, is_full), (vec![], vec![]));
    };
    let mut plain = BTreeSet::new();
    apply(&mut plain, &["alice"], false);
    // An owner has given another all that an owner has.
    let granted = plain.iter().filter(|acl| acl.principal == "User:alice" && !acl.name.starts_with("evenkeel"));
    plain.extend(Vec::from_iter(granted.map(|acl| Acl { principal: "User:carol".to_owned(), ..acl.clone() })));
    let mut live = plain.clone();
    apply(&mut live, &["alice", "bob"], true);
    assert_eq!(live.len(), plain.len() + 7 + 3);
    apply(&mut live, &["alice"], false);
    assert_eq!(live, plain);
}
