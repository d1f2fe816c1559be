//! The one next step.

use super::{FIRST_WITNESS, Group, Health, Member, Next, Presence, Roster, Seat, Step, Wait, is_majority};

impl Group {
    /// The one next step.
    pub fn next(&self) -> Next {
        // Only a new pod can mend a bad template, and the group loses nothing with one that is not running.
        if let Some(ordinal) = self.idle_outdated_pod() {
            return Next::Step(Step::Replace(ordinal));
        }
        let Some(roster) = &self.roster else { return self.found() };
        let Some(leader) = roster.trusted_leader() else {
            let down = roster.voters().filter(|(_, health)| *health == Health::Down).map(|(ordinal, _)| ordinal);
            let electable = is_majority(roster.voters(), Health::CatchingUp);
            return Next::Wait(if electable { Wait::Election } else { Wait::QuorumLost(down.collect()) });
        };
        if !roster.committed {
            return Next::Wait(Wait::Commit);
        }
        let stays = |successor: &u32| !self.draining.contains(successor) && !self.is_going(*successor);
        if let Some(successor) = self.successor().filter(stays).filter(|_| self.draining.contains(&leader)) {
            return Next::Step(Step::HandOver(successor));
        }
        match [self.heal(roster), self.grow(roster), self.shrink(roster, leader)] {
            [Next::Step(step), _, _] | [_, Next::Step(step), _] | [_, _, Next::Step(step)] => Next::Step(step),
            [Next::Wait(wait), _, _] | [_, _, Next::Wait(wait)] | [_, Next::Wait(wait), _] => Next::Wait(wait),
            [Next::Settled, Next::Settled, Next::Settled] => self.roll(roster, leader),
        }
    }

    /// With an empty volume and a vote, a member could elect one that lacks a committed write. So the vote goes first.
    fn heal(&self, roster: &Roster) -> Next {
        let is_due = |ordinal: &u32| self.is_wanted(*ordinal) && !self.parked.contains(ordinal);
        let Some(lost) = self.lost.iter().copied().find(is_due) else { return Next::Settled };
        if lost < FIRST_WITNESS && roster.members.get(&lost).is_some_and(|member| member.voter) {
            return roster.needs(lost, true).map_or(Next::Step(Step::Demote(lost)), Next::Wait);
        }
        let unfit = roster.voters().find(|(ordinal, health)| *ordinal != lost && *health != Health::CaughtUp);
        match unfit.filter(|_| !is_majority(roster.voters(), Health::CaughtUp)) {
            Some((awaited, _)) => Next::Wait(Wait::Member(awaited)),
            None => Next::Wait(Wait::Rebuild(lost)),
        }
    }

    fn idle_outdated_pod(&self) -> Option<u32> {
        // While a current pod is down the template is suspect, and an old pod may yet recover as it is.
        let is_unproven = |(ordinal, seat): (u32, &Seat)| {
            !self.parked.contains(&ordinal)
                && (seat.presence == Presence::Absent || (!seat.outdated && !seat.answers()))
        };
        if (0..).zip(&self.seats).chain((FIRST_WITNESS..).zip(&self.witness_seats)).any(is_unproven) {
            return None;
        }
        let listed = |ordinal: u32| self.roster.as_ref().is_none_or(|roster| roster.members.contains_key(&ordinal));
        let sure_of_list =
            self.roster.as_ref().is_some_and(|roster| roster.committed && roster.trusted_leader().is_some());
        let is_idle =
            |ordinal: u32| self.seat(ordinal).presence == Presence::Stopped || (sure_of_list && !listed(ordinal));
        let mut all = (0..self.pods()).chain(FIRST_WITNESS..FIRST_WITNESS + self.witness_pods());
        all.rfind(|ordinal| self.seat(*ordinal).outdated && is_idle(*ordinal))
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

    /// Works on the lowest ordinal that is not a full member yet, so witnesses come last.
    fn grow(&self, roster: &Roster) -> Next {
        let has_room = (roster.voters().count() as u32) < self.max_voters;
        for ordinal in self.wanted() {
            match roster.members.get(&ordinal) {
                None if self.seat(ordinal).presence == Presence::Unexplained => {
                    return Next::Wait(Wait::UnknownData(ordinal));
                }
                None if ordinal >= FIRST_WITNESS && !has_room => {}
                None if self.seat(ordinal).answers() => return Next::Step(Step::Join(ordinal)),
                None => return Next::Wait(Wait::Pod(ordinal)),
                Some(member) if member.voter || self.is_parked(ordinal) => {}
                Some(member) if member.health != Health::CaughtUp => return Next::Wait(Wait::Member(ordinal)),
                Some(_) if self.should_vote(ordinal) && has_room => return Next::Step(Step::Promote(ordinal)),
                Some(_) => {}
            }
        }
        Next::Settled
    }

    /// Takes away members, and then votes. Those that the group can best spare go first, and the leader last, so
    /// leadership moves once at most.
    fn shrink(&self, roster: &Roster, leader: u32) -> Next {
        let is_surplus = |(ordinal, member): &(&u32, &Member)| {
            !self.is_wanted(**ordinal) || (member.voter && !self.should_vote(**ordinal))
        };
        let worth = |(ordinal, member): &(&u32, &Member)| {
            (self.is_wanted(**ordinal), member.voter, member.health, **ordinal == leader, u32::MAX - **ordinal)
        };
        let Some((&leaver, _)) = roster.members.iter().filter(is_surplus).min_by_key(worth) else {
            return Next::Settled;
        };
        let step = if self.is_wanted(leaver) { Step::Demote(leaver) } else { Step::Leave(leaver) };
        match (roster.needs(leaver, true), self.successor()) {
            (Some(wait), _) => Next::Wait(wait),
            (None, _) if leaver != leader => Next::Step(step),
            (None, Some(successor)) => Next::Step(Step::HandOver(successor)),
            (None, None) => Next::Wait(Wait::Election),
        }
    }

    /// Replaces one pod that is outdated or should be parked, and only while every other member is well. So a bad
    /// template stops at its first pod.
    fn roll(&self, roster: &Roster, leader: u32) -> Next {
        let mut unwell = roster
            .members
            .iter()
            .filter(|(ordinal, member)| member.health != Health::CaughtUp && !self.is_parked(**ordinal));
        if let Some((&ordinal, member)) = unwell.next() {
            // If it is the only one, the template that it runs may be why, and replacing it takes no other down.
            let is_next = member.health == Health::Down && self.seat(ordinal).outdated && unwell.next().is_none();
            return if is_next { Next::Step(Step::Replace(ordinal)) } else { Next::Wait(Wait::Member(ordinal)) };
        }
        let is_due = |ordinal: &u32| {
            !self.is_parked(*ordinal) && (self.seat(*ordinal).outdated || self.parked.contains(ordinal))
        };
        let Some(ordinal) = self.wanted().filter(is_due).max_by_key(|ordinal| (*ordinal != leader, *ordinal)) else {
            return Next::Settled;
        };
        // One or two voters can spare none, and have to bear a restart. Beside a parked member, nobody has to.
        match (roster.needs(ordinal, false).filter(|_| !self.parked.is_empty()), self.successor()) {
            (Some(wait), _) => Next::Wait(wait),
            (None, Some(successor)) if ordinal == leader => Next::Step(Step::HandOver(successor)),
            (None, _) => Next::Step(Step::Replace(ordinal)),
        }
    }

    fn is_parked(&self, ordinal: u32) -> bool {
        self.parked.contains(&ordinal) && !self.seat(ordinal).answers()
    }
}
