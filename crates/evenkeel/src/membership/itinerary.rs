//! The steps ahead of a group if all goes well, and each in words.

use std::fmt;

use super::{FIRST_WITNESS, Group, Health, Member, Next, Presence, Roster, Seat, Step, Wait};

impl Group {
    /// Each step until the group is settled, if every pod starts and catches up, with the leader at that moment.
    /// A wait for anything else comes last.
    pub fn itinerary(&self) -> impl Iterator<Item = (Next, Option<u32>)> {
        let mut future = Some(self.clone());
        let advance = move || {
            let mut group = future.take()?;
            group.start_pods();
            let (next, leader) = (group.next(), group.roster.as_ref().and_then(|roster| roster.leader));
            if let Next::Step(step) = next {
                group.suppose(step);
                future = Some(group);
            }
            Some((next, leader)).filter(|(next, _)| *next != Next::Settled)
        };
        // No member needs more than a few steps.
        std::iter::from_fn(advance).take(8 * FIRST_WITNESS as usize)
    }

    fn start_pods(&mut self) {
        let counts = [self.pods(), self.witness_pods()];
        for ((seats, first), count) in
            [(&mut self.seats, 0), (&mut self.witness_seats, FIRST_WITNESS)].into_iter().zip(counts)
        {
            seats.resize(count as usize, Seat::new(Presence::Absent, false));
            for (ordinal, seat) in (first..).zip(seats).filter(|(_, seat)| seat.presence == Presence::Absent) {
                let is_listed = self.roster.as_ref().is_some_and(|roster| roster.members.contains_key(&ordinal));
                seat.presence = if is_listed { Presence::Enrolled } else { Presence::Blank };
            }
        }
    }

    fn suppose(&mut self, step: Step) {
        if let Step::Replace(ordinal) = step {
            return self.suppose_replaced(ordinal);
        }
        let roster: &mut Roster = self.roster.get_or_insert_default();
        let mut list = |ordinal: u32, voter: bool| {
            roster.members.entry(ordinal).or_insert(Member::new(voter, Health::CaughtUp)).voter = voter;
        };
        match step {
            Step::Found(ordinal) | Step::Promote(ordinal) => list(ordinal, true),
            Step::Join(ordinal) => list(ordinal, ordinal >= FIRST_WITNESS),
            Step::Demote(ordinal) => list(ordinal, false),
            Step::Leave(ordinal) => drop(roster.members.remove(&ordinal)),
            Step::HandOver(_) | Step::Replace(_) => {}
        }
        if let Step::Found(leader) | Step::HandOver(leader) = step {
            (roster.leader, roster.committed) = (Some(leader), true);
        }
    }

    fn suppose_replaced(&mut self, ordinal: u32) {
        let (presence, health) = if self.parked.contains(&ordinal) {
            (Presence::Stopped, Health::Down)
        } else {
            (Presence::Absent, Health::CaughtUp)
        };
        let seat = match ordinal.checked_sub(FIRST_WITNESS) {
            Some(witness) => self.witness_seats.get_mut(witness as usize),
            None => self.seats.get_mut(ordinal as usize),
        };
        seat.into_iter().for_each(|seat| *seat = Seat::new(presence, false));
        self.roster
            .iter_mut()
            .filter_map(|roster| roster.members.get_mut(&ordinal))
            .for_each(|member| member.health = health);
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Found(ordinal) => write!(f, "founding the group on member {ordinal}"),
            Self::Join(ordinal @ FIRST_WITNESS..) => write!(f, "adding member {ordinal} as a witness"),
            Self::Join(ordinal) => write!(f, "adding member {ordinal} without a vote"),
            Self::Promote(ordinal) => write!(f, "giving member {ordinal} a vote"),
            Self::Demote(ordinal) => write!(f, "taking the vote of member {ordinal}"),
            Self::HandOver(ordinal) => write!(f, "handing the lead to member {ordinal}"),
            Self::Leave(ordinal) => write!(f, "removing member {ordinal}"),
            Self::Replace(ordinal) => write!(f, "replacing the pod of member {ordinal}"),
        }
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pod(ordinal) => write!(f, "waiting for the pod of member {ordinal} to answer"),
            Self::Member(ordinal) => write!(f, "waiting for member {ordinal} to catch up"),
            Self::Commit => f.write_str("waiting for the last change of members to be committed"),
            Self::Election => f.write_str("waiting for the members to elect a leader"),
            Self::Majority { leaver, awaited } => {
                write!(
                    f,
                    "waiting for member {awaited}, since there would be no healthy majority without member {leaver}"
                )
            }
            Self::QuorumLost(down) => write!(f, "there is no majority while the members {down:?} are down"),
            Self::UnknownData(ordinal) => write!(f, "member {ordinal} has data that belongs to no group"),
            Self::Rebuild(ordinal) => write!(f, "giving member {ordinal} empty storage, so that it syncs afresh"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn itinerary(size: u32, leader: u32, desired: u32, outdated: bool) -> Vec<Next> {
        let members = (0..size).map(|ordinal| (ordinal, Member::new(true, Health::CaughtUp))).collect();
        let roster = (size > 0).then(|| Roster::new(members, Some(leader), true));
        let group = Group::new(desired, 7, vec![Seat::new(Presence::Enrolled, outdated); size as usize], roster);
        group.itinerary().map(|(next, _)| next).collect()
    }

    #[test]
    fn it_lists_every_step_up_down_and_through_a_rollout() {
        use Step::*;
        assert_eq!(itinerary(0, 0, 2, false), [Found(0), Join(1), Promote(1)].map(Next::Step));
        assert_eq!(itinerary(5, 4, 3, false), [Leave(3), HandOver(0), Leave(4)].map(Next::Step));
        assert_eq!(itinerary(3, 1, 3, true), [Replace(2), Replace(0), HandOver(0), Replace(1)].map(Next::Step));
        assert_eq!(itinerary(3, 0, 3, false), []);
    }
}
