//! Which hash slots one shard should claim and serve, from what it has seen of the others' Leases.
//!
//! A shard first writes its claim and then reads everyone's. It takes a slot only if nobody else claims it then. Of two
//! that want one slot, the later reader sees the other's claim, so they never both take it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tokio::time::Instant;

use crate::cluster::lease::DURATION;
use crate::object::{HashSlot, Share};

/// Another shard's Lease.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Peer {
    pub version: String,
    /// `None` once it has been released.
    pub claim: Option<Share>,
}

struct Seen {
    peer: Peer,
    since: Instant,
    /// Whether it has renewed since the last shard joined, which may have come in its place.
    is_proven: bool,
}

pub struct Roster {
    name: String,
    peers: BTreeMap<String, Seen>,
    /// What our Lease says, or is about to.
    claim: Share,
    /// The part of that which nobody else can have.
    held: Share,
    /// Shards that start together get a moment to see each other, or the first would take everything.
    is_new: bool,
}

/// The version of a Lease that has vanished.
const DELETED: &str = "";

impl Roster {
    pub fn new(name: String) -> Self {
        Self { name, peers: BTreeMap::new(), claim: Share::NONE, held: Share::NONE, is_new: true }
    }

    /// Takes in the others' Leases, as they were read after our claim was written. Returns the share to serve.
    pub fn observe(&mut self, mut leases: BTreeMap<String, Peer>, now: Instant) -> Share {
        // A shard whose Lease someone deleted may write until it finds out.
        for (name, Seen { peer, since, .. }) in &self.peers {
            if peer.claim.is_some() && (peer.version != DELETED || now - *since <= DURATION) {
                leases.entry(name.clone()).or_insert(Peer { version: DELETED.to_owned(), claim: peer.claim });
            }
        }
        let has_newcomer = leases.keys().any(|name| !self.peers.contains_key(name));
        let seen = |(name, peer): (String, Peer)| {
            let same = self.peers.get(&name).filter(|seen| seen.peer == peer);
            let is_proven = !has_newcomer && same.is_none_or(|seen| seen.is_proven);
            (name, Seen { since: same.map_or(now, |seen| seen.since), peer, is_proven })
        };
        self.peers = leases.into_iter().map(seen).collect();
        self.held = self.claim & (self.held | !self.claimed_by_others());
        self.held & self.wanted()
    }

    /// What our Lease should say next. Once the share to serve is in force, `busy` is where passes still run.
    pub fn next_claim(&mut self, busy: Share) -> Share {
        let wanted = if std::mem::take(&mut self.is_new) { Share::NONE } else { self.wanted() };
        self.held = self.held & (wanted | busy);
        self.claim = self.held | (wanted & (self.claim | !self.claimed_by_others()));
        self.claim
    }

    /// The Leases that have stood unchanged for so long that their shards have stopped writing.
    pub fn expired(&self, now: Instant) -> impl Iterator<Item = &str> {
        let is_expired = move |seen: &Seen| now - seen.since > DURATION && seen.peer.version != DELETED;
        self.peers.iter().filter(move |(_, seen)| is_expired(seen)).map(|(name, _)| name.as_str())
    }

    fn claimed_by_others(&self) -> Share {
        self.peers.values().filter_map(|seen| seen.peer.claim).fold(Share::NONE, |all, claim| all | claim)
    }

    fn wanted(&self) -> Share {
        let others = self.peers.iter().filter_map(|(name, seen)| Some((name.as_str(), seen.peer.claim?)));
        let fair = assign(others.chain([(self.name.as_str(), self.claim)]).collect())[self.name.as_str()];
        // Room that is made for a dead shard's successor would only have to be taken back.
        let all_live = self.peers.values().all(|seen| seen.is_proven || seen.peer.claim.is_none());
        if all_live { fair } else { fair | self.held }
    }
}

/// Equal shares, in which each shard keeps as much as it can of what it claims. All shards work this out from the same
/// Leases, so of two that claim one slot, they agree on which gives way.
fn assign(mut shards: Vec<(&str, Share)>) -> BTreeMap<&str, Share> {
    let (least, spare) = (HashSlot::COUNT / shards.len(), HashSlot::COUNT % shards.len());
    // A spare slot goes last to a shard that needs no change otherwise.
    shards.sort_by_key(|(name, share)| (share.count() == least, Reverse(share.count()), *name));
    let quota = |rank: usize| least + usize::from(rank < spare);
    let mut free = Share::ALL;
    let mut take = |among: Share, most: usize| {
        let taken: Share = (among & free).slots().take(most).collect();
        free = free & !taken;
        taken
    };
    for (rank, (_, share)) in shards.iter_mut().enumerate() {
        *share = take(*share, quota(rank));
    }
    for (rank, (_, share)) in shards.iter_mut().enumerate() {
        *share = *share | take(Share::ALL, quota(rank) - share.count());
    }
    shards.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use proptest::collection::vec;
    use proptest::test_runner::TestRunner;

    use super::*;

    /// Shards and an API server. A shard's write and its read are steps of their own, so others can come between.
    struct World {
        now: Instant,
        writes: u32,
        leases: BTreeMap<String, Peer>,
        shards: Vec<Shard>,
    }

    struct Shard {
        roster: Roster,
        has_written: bool,
        served: Share,
        /// What it serves, or still has a pass running for.
        active: Share,
    }

    impl World {
        fn of(count: usize) -> Self {
            let mut world = Self { now: Instant::now(), writes: 0, leases: BTreeMap::new(), shards: Vec::new() };
            (0..count).for_each(|_| world.join());
            world.run(10);
            world
        }

        fn join(&mut self) {
            let roster = Roster::new(format!("shard-{}", self.writes));
            self.shards.push(Shard { roster, has_written: false, served: Share::NONE, active: Share::NONE });
            self.step(self.shards.len() - 1, false);
        }

        fn write(&mut self, name: String, claim: Option<Share>) {
            self.writes += 1;
            self.leases.insert(name, Peer { version: self.writes.to_string(), claim });
        }

        fn step(&mut self, index: usize, is_slow: bool) {
            let shard = &mut self.shards[index];
            let name = shard.roster.name.clone();
            shard.has_written = !shard.has_written;
            if shard.has_written {
                let claim = shard.roster.claim;
                return self.write(name, Some(claim));
            }
            let mut others = self.leases.clone();
            others.remove(&name);
            shard.served = shard.roster.observe(others, self.now);
            shard.active = shard.served | if is_slow { shard.active } else { Share::NONE };
            shard.roster.next_claim(shard.active);
            for name in Vec::from_iter(shard.roster.expired(self.now).map(str::to_owned)) {
                self.write(name, None);
            }
            let active = self.shards.iter().map(|shard| shard.active);
            let all = active.clone().fold(Share::NONE, |all, share| all | share);
            assert_eq!(active.map(Share::count).sum::<usize>(), all.count(), "a slot has two writers");
        }

        /// Each round takes two seconds.
        fn run(&mut self, rounds: usize) {
            for _ in 0..rounds {
                self.now += Duration::from_secs(2);
                (0..self.shards.len() * 2).for_each(|step| self.step(step / 2, false));
            }
        }

        fn served(&self) -> Vec<Share> {
            self.shards.iter().map(|shard| shard.served).collect()
        }

        fn assert_is_even(&self) {
            let counts = Vec::from_iter(self.served().into_iter().map(Share::count));
            assert_eq!(counts.iter().sum::<usize>(), HashSlot::COUNT);
            assert!(counts.iter().max().unwrap() - counts.iter().min().unwrap() <= 1, "{counts:?}");
        }
    }

    #[test]
    fn in_any_order_of_events_no_slot_has_two_writers_and_all_end_up_evenly_served() {
        let test = |events: Vec<(u8, usize)>| {
            let mut world = World::of(1);
            for (event, index) in events {
                let index = index % world.shards.len();
                match event {
                    0..3 => world.join(),
                    3 if world.shards.len() > 1 => drop(world.shards.remove(index)),
                    4 if world.shards.len() > 1 => {
                        let name = world.shards.remove(index).roster.name;
                        world.write(name, None);
                    }
                    _ => world.step(index, event % 2 == 0),
                }
            }
            world.run(20);
            world.assert_is_even();
            Ok(())
        };
        TestRunner::deterministic().run(&vec((0..60_u8, 0..100_usize), 0..150), test).unwrap();
    }

    #[test]
    fn only_the_share_of_a_shard_that_joins_or_dies_moves() {
        for count in 1..14 {
            let mut world = World::of(count);
            let before = world.served();
            world.join();
            world.run(10);
            world.assert_is_even();
            let joined = world.served();
            assert!(before.iter().zip(&joined).all(|(before, after)| *after & !*before == Share::NONE));

            world.shards.remove(0);
            for _ in 0..12 {
                world.run(1);
                assert!(joined[1..].iter().zip(world.served()).all(|(before, after)| *before & !after == Share::NONE));
            }
            world.assert_is_even();
        }
    }

    #[test]
    fn a_shard_that_comes_back_under_another_name_gets_its_share_and_disturbs_nobody() {
        let mut world = World::of(3);
        let mut before = world.served();
        world.shards.remove(0);
        before.rotate_left(1);
        world.join();
        for _ in 0..12 {
            world.run(1);
            assert_eq!(world.served()[..2], before[..2]);
        }
        assert_eq!(world.served(), before);
    }

    #[test]
    fn the_slots_of_a_lease_that_someone_deleted_wait_as_long_as_if_it_had_expired() {
        let mut world = World::of(2);
        let name = world.shards.remove(0).roster.name;
        world.leases.remove(&name);
        world.run(8);
        assert_eq!(world.served()[0].count(), HashSlot::COUNT / 2);
        world.run(4);
        world.assert_is_even();
    }
}
