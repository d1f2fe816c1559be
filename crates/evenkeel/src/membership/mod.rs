//! Quorum first: from a group's desired size and its live member list, the one next step.
//!
//! A member is known by the ordinal of its StatefulSet pod. To grow: the pod, then [`Step::Join`] with no vote, then
//! [`Step::Promote`] once it has caught up. To shrink: [`Step::HandOver`] if it leads, then [`Step::Leave`], and
//! the pod only once that change is committed. Nothing here remembers anything, so the target may change at any
//! moment, and a crash between any two steps is harmless.

#[cfg(test)]
mod simulation;

use std::collections::BTreeMap;

/// All that is known of a group.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Group {
    /// The size that is asked for, at least 1.
    pub desired: u32,
    /// Members at or past this ordinal get no vote.
    pub max_voters: u32,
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
    /// Add it, with no vote.
    Join(u32),
    /// Give it a vote.
    Promote(u32),
    /// Have the leader make way, for this member if the application lets one choose.
    HandOver(u32),
    /// Take it off the list.
    Leave(u32),
    /// Delete its pod, so that a current one is made.
    Replace(u32),
}

/// Why there is no step.
#[derive(Clone, Debug, PartialEq, Eq)]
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
        Self { voter, health }
    }
}

impl Roster {
    /// A member list.
    pub fn new(members: BTreeMap<u32, Member>, leader: Option<u32>, committed: bool) -> Self {
        Self { members, leader, committed }
    }

    fn voters(&self) -> impl Iterator<Item = (u32, Health)> + Clone {
        self.members.iter().filter(|(_, member)| member.voter).map(|(ordinal, member)| (*ordinal, member.health))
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
        Self { desired, max_voters, seats, volumes: 0, roster }
    }

    /// Whether every pod is blank. An old volume that has no pod could still prove otherwise.
    pub fn seems_new(&self) -> bool {
        self.roster.is_none() && self.seats.iter().all(|seat| seat.presence == Presence::Blank)
    }

    /// How many pods there should be now. It falls only on the word of a leader whose list is committed.
    pub fn pods(&self) -> u32 {
        let live: u32 = self.seats.len() as u32;
        let needed: u32 = match &self.roster {
            // Before a group is founded, every volume has to be opened.
            None if self.seems_new() && live > 0 => live.max(self.volumes),
            None => live,
            Some(roster) => {
                let listed: u32 = roster.members.keys().next_back().map_or(0, |highest| highest + 1);
                if roster.committed && roster.trusted_leader().is_some() { listed } else { listed.max(live) }
            }
        };
        needed.max(self.desired)
    }

    /// The one next step.
    pub fn next(&self) -> Next {
        // Only a new pod can mend a bad template, and the group loses nothing with one that is not running.
        if let Some(ordinal) = self.idle_outdated_pod() {
            return Next::Step(Step::Replace(ordinal));
        }
        let Some(roster) = &self.roster else { return self.found() };
        let Some(leader) = roster.trusted_leader() else {
            let down = roster.voters().filter(|(_, health)| *health == Health::Down).map(|(ordinal, _)| ordinal);
            let electable: bool = is_majority(roster.voters(), Health::CatchingUp);
            return Next::Wait(if electable { Wait::Election } else { Wait::QuorumLost(down.collect()) });
        };
        if !roster.committed {
            return Next::Wait(Wait::Commit);
        }
        match (self.grow(roster), self.shrink(roster, leader)) {
            (Next::Step(step), _) | (_, Next::Step(step)) => Next::Step(step),
            (_, Next::Wait(wait)) | (Next::Wait(wait), _) => Next::Wait(wait),
            (Next::Settled, Next::Settled) => self.roll(roster, leader),
        }
    }

    fn seat(&self, ordinal: u32) -> Seat {
        self.seats.get(ordinal as usize).copied().unwrap_or(Seat::new(Presence::Absent, false))
    }

    fn idle_outdated_pod(&self) -> Option<u32> {
        // While a current pod is down the template is suspect, and an old pod may yet recover as it is.
        let is_unproven = |seat: &Seat| seat.presence == Presence::Absent || (!seat.outdated && !seat.answers());
        if self.seats.iter().any(is_unproven) {
            return None;
        }
        let listed = |ordinal: u32| self.roster.as_ref().is_none_or(|roster| roster.members.contains_key(&ordinal));
        let sure_of_list: bool =
            self.roster.as_ref().is_some_and(|roster| roster.committed && roster.trusted_leader().is_some());
        let is_idle =
            |ordinal: u32| self.seat(ordinal).presence == Presence::Stopped || (sure_of_list && !listed(ordinal));
        (0..self.pods()).rfind(|ordinal| self.seat(*ordinal).outdated && is_idle(*ordinal))
    }

    fn found(&self) -> Next {
        let first =
            |test: fn(Seat) -> bool| (0..self.pods().max(self.volumes)).find(|ordinal| test(self.seat(*ordinal)));
        match (first(|seat| !seat.answers()), first(|seat| seat.presence != Presence::Blank)) {
            (Some(ordinal), _) => Next::Wait(Wait::Pod(ordinal)),
            (None, Some(ordinal)) => Next::Wait(Wait::UnknownData(ordinal)),
            (None, None) => Next::Step(Step::Found(0)),
        }
    }

    /// Works on the lowest ordinal that is not a full member yet.
    fn grow(&self, roster: &Roster) -> Next {
        let has_room: bool = (roster.voters().count() as u32) < self.max_voters;
        for ordinal in 0..self.desired {
            match roster.members.get(&ordinal) {
                None if self.seat(ordinal).presence == Presence::Unexplained => {
                    return Next::Wait(Wait::UnknownData(ordinal));
                }
                None if self.seat(ordinal).answers() => return Next::Step(Step::Join(ordinal)),
                None => return Next::Wait(Wait::Pod(ordinal)),
                Some(member) if member.voter => {}
                Some(member) if member.health != Health::CaughtUp => return Next::Wait(Wait::Member(ordinal)),
                Some(_) if ordinal < self.max_voters && has_room => return Next::Step(Step::Promote(ordinal)),
                Some(_) => {}
            }
        }
        Next::Settled
    }

    /// Those that the group can best spare go first, and the leader last, so leadership moves once at most.
    fn shrink(&self, roster: &Roster, leader: u32) -> Next {
        let leavers = roster.members.range(self.desired..);
        let worth = |(ordinal, member): &(&u32, &Member)| {
            (member.voter, member.health, **ordinal == leader, u32::MAX - **ordinal)
        };
        let Some((&leaver, member)) = leavers.min_by_key(worth) else { return Next::Settled };
        let remaining = roster.voters().filter(|(ordinal, _)| *ordinal != leaver);
        let fit = |(_, health): &(u32, Health)| *health == Health::CaughtUp;
        if member.voter && !is_majority(remaining.clone(), Health::CaughtUp) {
            let awaited: u32 = remaining.clone().find(|voter| !fit(voter)).map_or(0, |(ordinal, _)| ordinal);
            return Next::Wait(Wait::Majority { leaver, awaited });
        }
        match remaining.clone().find(fit) {
            Some((successor, _)) if leaver == leader => Next::Step(Step::HandOver(successor)),
            _ => Next::Step(Step::Leave(leaver)),
        }
    }

    /// Replaces one outdated pod, and only while every other member is well. So a bad template stops at its first pod.
    fn roll(&self, roster: &Roster, leader: u32) -> Next {
        let mut unwell = roster.members.iter().filter(|(_, member)| member.health != Health::CaughtUp);
        if let Some((&ordinal, member)) = unwell.next() {
            // If it is the only one, the template that it runs may be why, and replacing it takes no other down.
            let is_next: bool = member.health == Health::Down && self.seat(ordinal).outdated && unwell.next().is_none();
            return if is_next { Next::Step(Step::Replace(ordinal)) } else { Next::Wait(Wait::Member(ordinal)) };
        }
        let outdated = (0..self.desired).filter(|ordinal| self.seat(*ordinal).outdated);
        let successor: Option<u32> = roster.voters().map(|(ordinal, _)| ordinal).find(|ordinal| *ordinal != leader);
        match (outdated.max_by_key(|ordinal| (*ordinal != leader, *ordinal)), successor) {
            (None, _) => Next::Settled,
            (Some(ordinal), Some(successor)) if ordinal == leader => Next::Step(Step::HandOver(successor)),
            (Some(ordinal), _) => Next::Step(Step::Replace(ordinal)),
        }
    }
}
