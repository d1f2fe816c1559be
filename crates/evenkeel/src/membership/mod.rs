//! Quorum first: from a group's desired size and its live member list, the one next step.
//!
//! A member is known by the ordinal of its StatefulSet pod. To grow: the pod, then [`Step::Join`] with no vote, then
//! [`Step::Promote`] once it has caught up. To shrink: [`Step::HandOver`] if it leads, then [`Step::Leave`], and
//! the pod only once that change is committed. Nothing here remembers anything, so the target may change at any
//! moment, and a crash between any two steps is harmless.
//!
//! A member whose data is [lost](Group::lost) gives up its vote. Once that is committed, the others hold every committed
//! write, and [`Wait::Rebuild`] lets it start afresh. It then gets its vote back as a new member would.

mod itinerary;
mod next;
#[cfg(test)]
mod simulation;

use std::collections::{BTreeMap, BTreeSet};

/// A witness votes and holds no data. Witnesses have a StatefulSet of their own, and this is added to their ordinals.
pub const FIRST_WITNESS: u32 = 100;

/// All that is known of a group.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Group {
    /// The size that is asked for, at least 1.
    pub desired: u32,
    /// The most votes that there may be. The witnesses get theirs, and the lowest ordinals the rest.
    max_voters: u32,
    /// Members that get no vote whatever their ordinal.
    pub non_voters: BTreeSet<u32>,
    /// Members that should be stopped. Replacing the pod of one must leave it stopped.
    pub parked: BTreeSet<u32>,
    /// Members that can never catch up from the data that they have, or whose volume is gone. Silence is no proof of that.
    pub lost: BTreeSet<u32>,
    /// Members that are about to be evicted, and so should not lead.
    pub draining: BTreeSet<u32>,
    /// How many witnesses are asked for.
    pub witnesses: u32,
    /// One for each replica of the witnesses' StatefulSet.
    pub witness_seats: Vec<Seat>,
    /// One for each replica of the live StatefulSet.
    pub seats: Vec<Seat>,
    /// One more than the highest ordinal that has a volume. It is needed only when [`Group::seems_new`].
    pub volumes: u32,
    /// The leader's member list or, with no leader, the newest that any pod has.
    pub roster: Option<Roster>,
}

/// One ordinal's pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Seat {
    /// What is there.
    pub presence: Presence,
    /// Whether the pod's template is out of date.
    pub outdated: bool,
}

/// What an ordinal's pod shows of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Presence {
    /// There is no pod, or it is terminating.
    Absent,
    /// Kubernetes says that the application is not running.
    Stopped,
    /// It runs but does not answer, so nothing may be assumed about it.
    Silent,
    /// It answers, and has neither data nor a member list.
    Blank,
    /// It answers, and has a member list.
    Enrolled,
    /// It answers, and has data but no member list. Founding or joining would destroy that data.
    Unexplained,
}

/// The application's member list.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Roster {
    /// By ordinal.
    pub members: BTreeMap<u32, Member>,
    /// The member that accepts changes.
    pub leader: Option<u32>,
    /// Whether the leader says that this list can no longer be undone.
    pub committed: bool,
}

/// One entry of the member list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Member {
    /// Whether it counts toward the majority.
    pub voter: bool,
    /// How it is doing.
    pub health: Health,
    /// Whether it may lead, if it votes.
    pub electable: bool,
}

/// How a member is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    /// It cannot be reached.
    Down,
    /// It is up, and lacks some of the data.
    CatchingUp,
    /// It could acknowledge a write now.
    CaughtUp,
}

/// What to do about a group now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Next {
    /// Nothing: it has the desired members, each caught up on a current pod.
    Settled,
    /// This one thing.
    Step(Step),
    /// Nothing yet.
    Wait(Wait),
}

/// One change, to the member with this ordinal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Start the group with this member alone.
    Found(u32),
    /// Add it, with no vote unless it is a witness.
    Join(u32),
    /// Give it a vote.
    Promote(u32),
    /// Take its vote.
    Demote(u32),
    /// Have the leader make way, for this member if the application lets one choose.
    HandOver(u32),
    /// Take it off the list.
    Leave(u32),
    /// Delete its pod, so that a current one is made.
    Replace(u32),
}

/// Why there is no step.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wait {
    /// For this pod to answer.
    Pod(u32),
    /// For this member to be up and caught up.
    Member(u32),
    /// For the last change to be committed.
    Commit,
    /// For the voters, a majority of which are up, to elect a leader.
    Election,
    /// This member must leave, but that would leave no healthy majority while that one is not caught up.
    Majority {
        /// The one that must leave.
        leaver: u32,
        /// The one that is waited for.
        awaited: u32,
    },
    /// These voters are down and the rest are no majority. If they do not return, only a person can mend it.
    QuorumLost(Vec<u32>),
    /// This pod has data but no member list, so making it a member could destroy that data.
    UnknownData(u32),
    /// For this lost member to be given empty storage. It is now safe to discard what it had.
    Rebuild(u32),
}

impl Seat {
    /// A seat.
    pub fn new(presence: Presence, outdated: bool) -> Self {
        Self { presence, outdated }
    }

    fn answers(self) -> bool {
        !matches!(self.presence, Presence::Absent | Presence::Stopped | Presence::Silent)
    }
}

impl Member {
    /// A member.
    pub fn new(voter: bool, health: Health) -> Self {
        Self { voter, health, electable: true }
    }
}

impl Roster {
    /// A member list.
    pub fn new(members: BTreeMap<u32, Member>, leader: Option<u32>, committed: bool) -> Self {
        Self { members, leader, committed }
    }

    /// Whether a majority would be up without the members for which `fails` holds.
    pub fn survives(&self, fails: impl Fn(u32) -> bool) -> bool {
        let left = self.voters().filter(|(ordinal, health)| *health != Health::Down && !fails(*ordinal));
        2 * left.count() > self.voters().count()
    }

    /// The members that count toward the majority, and how each is doing.
    pub fn voters(&self) -> impl Iterator<Item = (u32, Health)> + Clone {
        self.members.iter().filter(|(_, member)| member.voter).map(|(ordinal, member)| (*ordinal, member.health))
    }

    /// Why the group cannot do without this member now. Witnesses help to elect, but acknowledge no write.
    fn needs(&self, absent: u32, leaves: bool) -> Option<Wait> {
        let counted = self.voters().filter(|(ordinal, _)| !(leaves && *ordinal == absent));
        let (fit, unfit): (Vec<_>, Vec<_>) = counted
            .clone()
            .filter(|(ordinal, _)| *ordinal != absent)
            .partition(|(_, health)| *health == Health::CaughtUp);
        let majority: usize = counted.count() / 2 + 1;
        let with_data =
            |voters: &[(u32, Health)]| voters.iter().filter(|(ordinal, _)| *ordinal < FIRST_WITNESS).count();
        let can_write = with_data(&fit) >= majority || with_data(&unfit) == 0;
        let is_spare =
            !self.members.get(&absent).is_some_and(|member| member.voter) || (fit.len() >= majority && can_write);
        (!is_spare)
            .then(|| Wait::Majority { leaver: absent, awaited: unfit.first().map_or(absent, |(ordinal, _)| *ordinal) })
    }

    /// The leader, if it can still reach a majority. One that cannot may have been replaced without knowing it.
    fn trusted_leader(&self) -> Option<u32> {
        self.leader.filter(|_| is_majority(self.voters(), Health::CatchingUp))
    }
}

fn is_majority(voters: impl Iterator<Item = (u32, Health)> + Clone, at_least: Health) -> bool {
    2 * voters.clone().filter(|(_, health)| *health >= at_least).count() > voters.count()
}

impl Group {
    /// A group of which no volume is known.
    pub fn new(desired: u32, max_voters: u32, seats: Vec<Seat>, roster: Option<Roster>) -> Self {
        let (non_voters, parked, lost, draining, witnesses, witness_seats, volumes) = Default::default();
        Self {
            desired,
            max_voters,
            non_voters,
            parked,
            lost,
            draining,
            witnesses,
            witness_seats,
            seats,
            volumes,
            roster,
        }
    }

    /// Whether every pod is blank. An old volume that has no pod could still prove otherwise.
    pub fn seems_new(&self) -> bool {
        self.roster.is_none() && self.seats.iter().all(|seat| seat.presence == Presence::Blank)
    }

    /// How many pods there should be now. It falls only on the word of a leader whose list is committed.
    pub fn pods(&self) -> u32 {
        let live = self.seats.len() as u32;
        let needed: u32 = match &self.roster {
            // Before a group is founded, every volume has to be opened.
            None if self.seems_new() && live > 0 => live.max(self.volumes),
            _ => self.needed(0..FIRST_WITNESS, live),
        };
        needed.max(self.desired)
    }

    /// As [`pods`](Self::pods), for the witnesses.
    pub fn witness_pods(&self) -> u32 {
        self.needed(FIRST_WITNESS..u32::MAX, self.witness_seats.len() as u32).max(self.witnesses)
    }

    /// Whether a member that is asked for should vote.
    pub fn should_vote(&self, ordinal: u32) -> bool {
        let places = self.max_voters.saturating_sub(self.witnesses) as usize;
        let mut voters = (0..FIRST_WITNESS).filter(|ordinal| !self.non_voters.contains(ordinal)).take(places);
        ordinal >= FIRST_WITNESS || voters.any(|voter| voter == ordinal)
    }

    /// The member that the leader should make way for, if it has to: one that is caught up and is staying as it is.
    pub fn successor(&self) -> Option<u32> {
        let roster = self.roster.as_ref()?;
        let can_lead = |(ordinal, member): &(&u32, &Member)| {
            member.voter && member.electable && member.health == Health::CaughtUp && roster.leader != Some(**ordinal)
        };
        let candidates = roster.members.range(..FIRST_WITNESS).filter(can_lead).map(|(ordinal, _)| *ordinal);
        candidates.min_by_key(|ordinal| (self.is_going(*ordinal), self.draining.contains(ordinal)))
    }

    fn is_going(&self, ordinal: u32) -> bool {
        !self.is_wanted(ordinal) || !self.should_vote(ordinal) || self.parked.contains(&ordinal)
    }

    fn needed(&self, ordinals: std::ops::Range<u32>, live: u32) -> u32 {
        let Some(roster) = &self.roster else { return live };
        let listed: u32 =
            roster.members.range(ordinals.clone()).next_back().map_or(0, |(highest, _)| highest + 1 - ordinals.start);
        if roster.committed && roster.trusted_leader().is_some() { listed } else { listed.max(live) }
    }

    /// The members that are asked for, and then the witnesses.
    pub fn wanted(&self) -> impl DoubleEndedIterator<Item = u32> + Clone + use<> {
        (0..self.desired).chain(FIRST_WITNESS..FIRST_WITNESS + self.witnesses)
    }

    /// Whether this member is asked for.
    pub fn is_wanted(&self, ordinal: u32) -> bool {
        self.wanted().any(|wanted| wanted == ordinal)
    }

    fn seat(&self, ordinal: u32) -> Seat {
        let seat = match ordinal.checked_sub(FIRST_WITNESS) {
            Some(witness) => self.witness_seats.get(witness as usize),
            None => self.seats.get(ordinal as usize),
        };
        seat.copied().unwrap_or(Seat::new(Presence::Absent, false))
    }
}
