//! Drives [`Group`] against a model of a replicated application, through random sizes, failures and crashes.
//!
//! The model keeps its own books and applies any step that it is given, so only the assertions guard its quorum.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::*;

const MAX_VOTERS: u32 = 7;
const LARGEST: u32 = 9;

#[derive(Clone, Debug)]
enum Happening {
    Resize(u32),
    /// The template changes, and every pod is out of date.
    Edit,
    Fail(u32),
    /// Its node goes for good, with its volume.
    Lose(u32),
    /// A pod starts or recovers, or a member catches up.
    Advance(u32),
    /// The operator cannot reach this pod, though its peers can.
    Mute(u32),
    Commit,
    Elect(u32),
    Pass,
    /// The operator dies after it has scaled the pods, and before its step.
    PassAndCrash,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Process {
    Coming,
    Failed,
    Up,
}

#[derive(Debug, Default)]
struct World {
    desired: u32,
    pods: Vec<Process>,
    outdated: BTreeSet<u32>,
    muted: BTreeSet<u32>,
    lost: BTreeSet<u32>,
    volumes: u32,
    has_data: BTreeSet<u32>,
    caught_up: BTreeSet<u32>,
    /// Whether each member votes.
    config: BTreeMap<u32, bool>,
    /// The config that an election could still bring back.
    previous: Option<BTreeMap<u32, bool>>,
    leader: Option<u32>,
    handovers: u32,
}

impl World {
    fn is_up(&self, ordinal: u32) -> bool {
        self.pods.get(ordinal as usize) == Some(&Process::Up)
    }

    fn voters(&self) -> Vec<u32> {
        self.config.iter().filter(|(_, voter)| **voter).map(|(ordinal, _)| *ordinal).collect()
    }

    fn has_quorum(&self) -> bool {
        2 * self.voters().into_iter().filter(|ordinal| self.is_up(*ordinal)).count() > self.voters().len()
    }

    fn can_be_elected(&self, ordinal: u32) -> bool {
        self.leader.is_none() && self.has_quorum() && self.is_up(ordinal) && self.voters().contains(&ordinal)
    }

    fn observe(&self) -> Group {
        let heard = |ordinal: u32| self.is_up(ordinal) && !self.muted.contains(&ordinal);
        let seat = |ordinal: u32| {
            let presence = match self.pods[ordinal as usize] {
                Process::Coming => Presence::Absent,
                Process::Failed => Presence::Stopped,
                Process::Up if !heard(ordinal) => Presence::Silent,
                Process::Up if self.has_data.contains(&ordinal) => Presence::Enrolled,
                Process::Up => Presence::Blank,
            };
            Seat::new(presence, self.outdated.contains(&ordinal))
        };
        let member = |(&ordinal, &voter): (&u32, &bool)| {
            let health = if self.caught_up.contains(&ordinal) { Health::CaughtUp } else { Health::CatchingUp };
            (ordinal, Member::new(voter, if heard(ordinal) { health } else { Health::Down }))
        };
        let leader = self.leader.filter(|leader| heard(*leader));
        let roster =
            Roster::new(self.config.iter().map(member).collect(), leader, leader.is_some() && self.previous.is_none());
        let known = self.config.keys().any(|ordinal| heard(*ordinal) && self.has_data.contains(ordinal));
        let seats = (0..self.pods.len() as u32).map(seat).collect();
        let (volumes, lost) = (self.volumes, self.lost.clone());
        Group { volumes, lost, ..Group::new(self.desired, MAX_VOTERS, seats, known.then_some(roster)) }
    }

    fn undergo(&mut self, happening: &Happening) {
        match *happening {
            Happening::Resize(size) => self.desired = size,
            Happening::Edit => self.outdated = (0..self.pods.len() as u32).collect(),
            Happening::Fail(ordinal) if self.is_up(ordinal) => self.stop(ordinal, Process::Failed),
            Happening::Mute(ordinal) => drop(self.muted.insert(ordinal)),
            // The loss of a majority is beyond membership.
            Happening::Lose(ordinal) if self.is_up(ordinal) && self.lost.is_empty() && self.voters().len() >= 3 => {
                self.lost.insert(ordinal);
                self.stop(ordinal, Process::Failed);
            }
            Happening::Advance(ordinal) if self.lost.contains(&ordinal) && (ordinal as usize) < self.pods.len() => {
                self.pods[ordinal as usize] = Process::Failed;
            }
            Happening::Advance(ordinal) if (ordinal as usize) < self.pods.len() => {
                self.muted.remove(&ordinal);
                if self.is_up(ordinal) && self.config.contains_key(&ordinal) && self.leader.is_some() {
                    self.caught_up.insert(ordinal);
                    self.has_data.insert(ordinal);
                }
                self.pods[ordinal as usize] = Process::Up;
            }
            Happening::Commit if self.leader.is_some() => self.previous = None,
            Happening::Elect(ordinal) if self.can_be_elected(ordinal) => {
                self.leader = Some(ordinal);
                self.caught_up.insert(ordinal);
            }
            Happening::Pass => match self.scale() {
                Next::Step(step) => self.take(step),
                Next::Wait(Wait::Rebuild(ordinal)) => self.rebuild(ordinal),
                _ => {}
            },
            Happening::PassAndCrash => drop(self.scale()),
            _ => {}
        }
    }

    fn stop(&mut self, ordinal: u32, process: Process) {
        self.pods[ordinal as usize] = process;
        self.caught_up.remove(&ordinal);
        self.leader = self.leader.filter(|leader| *leader != ordinal && self.has_quorum());
    }

    fn scale(&mut self) -> Next {
        let group = self.observe();
        for ordinal in group.pods()..self.pods.len() as u32 {
            let mut lists = [&self.config].into_iter().chain(&self.previous);
            assert!(
                !lists.any(|list| list.contains_key(&ordinal)),
                "pod {ordinal} went before its removal was committed"
            );
            self.outdated.remove(&ordinal);
        }
        self.pods.resize(group.pods() as usize, Process::Coming);
        self.volumes = self.volumes.max(group.pods());
        group.next()
    }

    fn rebuild(&mut self, ordinal: u32) {
        assert!(self.lost.remove(&ordinal), "data that was not lost was discarded");
        assert!(!self.voters().contains(&ordinal) && self.previous.is_none(), "an empty member could vote");
        let fit = self.voters().into_iter().filter(|voter| self.caught_up.contains(voter));
        assert!(2 * fit.count() > self.voters().len(), "no healthy majority has the data");
        self.has_data.remove(&ordinal);
        self.outdated.remove(&ordinal);
        self.stop(ordinal, Process::Coming);
    }

    fn take(&mut self, step: Step) {
        let (had_quorum, before) = (self.has_quorum(), self.config.clone());
        match step {
            Step::Found(ordinal) => {
                assert!(self.has_data.is_empty(), "founded over data");
                self.config.insert(ordinal, true);
                self.has_data.insert(ordinal);
            }
            Step::Join(ordinal) => assert_eq!(self.config.insert(ordinal, false), None),
            Step::Promote(ordinal) => {
                assert!(self.caught_up.contains(&ordinal), "a member that is behind got a vote");
                self.config.insert(ordinal, true);
            }
            Step::Demote(ordinal) => assert_eq!(self.config.insert(ordinal, false), Some(true)),
            Step::HandOver(successor) => {
                assert!(self.caught_up.contains(&successor) && self.voters().contains(&successor));
                self.leader = Some(successor);
                self.handovers += 1;
            }
            Step::Leave(ordinal) => {
                assert!(ordinal >= self.desired && self.leader != Some(ordinal), "a needed member left");
                self.config.remove(&ordinal);
                self.caught_up.remove(&ordinal);
            }
            Step::Replace(ordinal) => {
                assert!(self.outdated.remove(&ordinal), "a current pod was restarted");
                assert!(self.leader != Some(ordinal) || self.voters().len() == 1, "the leader was restarted");
                self.stop(ordinal, Process::Coming);
            }
        }
        if self.config != before && !before.is_empty() {
            assert!(
                self.leader.is_some() && self.previous.is_none(),
                "{step:?} came before the last change was committed"
            );
            self.previous = Some(before);
        }
        // One or two voters cannot spare any, so a restart has to interrupt them.
        let unavoidable = matches!(step, Step::Replace(_)) && self.voters().len() <= 2;
        assert!(self.has_quorum() || !had_quorum || unavoidable, "{step:?} gave up the quorum");
        assert!(self.voters().len() as u32 <= MAX_VOTERS);
    }

    /// Lets all but `dead` recover, and runs passes until nothing is left to do.
    fn settle(&mut self, dead: &[u32]) -> Next {
        for _ in 0..100 {
            for ordinal in (0..LARGEST).filter(|ordinal| !dead.contains(ordinal)) {
                self.undergo(&Happening::Advance(ordinal));
                self.undergo(&Happening::Elect(ordinal));
            }
            self.undergo(&Happening::Commit);
            self.undergo(&Happening::Pass);
        }
        self.observe().next()
    }

    fn settled_at(size: u32) -> Self {
        let mut world = Self { desired: size, ..Self::default() };
        assert_eq!(world.settle(&[]), Next::Settled);
        world
    }
}

fn happening() -> impl Strategy<Value = Happening> {
    prop_oneof![
        2 => (1..=LARGEST).prop_map(Happening::Resize),
        1 => Just(Happening::Edit),
        2 => (0..LARGEST).prop_map(Happening::Fail),
        1 => (0..LARGEST).prop_map(Happening::Lose),
        1 => (0..LARGEST).prop_map(Happening::Mute),
        24 => (0..LARGEST).prop_map(Happening::Advance),
        8 => Just(Happening::Commit),
        6 => (0..LARGEST).prop_map(Happening::Elect),
        14 => Just(Happening::Pass),
        3 => Just(Happening::PassAndCrash),
    ]
}

#[test]
fn quorum_is_never_given_up_and_the_group_converges() {
    let config = Config { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let histories = (1..=LARGEST, any::<bool>(), prop::collection::vec(happening(), 0..400));
    let check = |(size, founded, history): (u32, bool, Vec<Happening>)| {
        let mut world = if founded { World::settled_at(size) } else { World { desired: size, ..World::default() } };
        history.iter().for_each(|happening| world.undergo(happening));
        prop_assert_eq!(world.settle(&[]), Next::Settled);
        prop_assert_eq!(&world.config, &(0..world.desired).map(|ordinal| (ordinal, ordinal < MAX_VOTERS)).collect());
        prop_assert_eq!((world.pods.len() as u32, world.outdated.len()), (world.desired, 0));
        Ok(())
    };
    TestRunner::new(config).run(&histories, check).unwrap();
}

#[test]
fn leadership_moves_once_in_a_shrink_and_once_in_a_rollout() {
    let mut world = World { leader: Some(4), desired: 3, ..World::settled_at(5) };
    assert_eq!((world.settle(&[]), world.handovers), (Next::Settled, 1));
    world.undergo(&Happening::Edit);
    assert_eq!((world.settle(&[]), world.handovers), (Next::Settled, 2));
}

#[test]
fn dead_members_are_scaled_away_while_a_majority_lives() {
    let mut world = World { desired: 3, ..World::settled_at(5) };
    [3, 4].into_iter().for_each(|ordinal| world.undergo(&Happening::Fail(ordinal)));
    assert_eq!((world.settle(&[3, 4]), world.pods.len()), (Next::Settled, 3));
}

#[test]
fn a_shrink_that_would_leave_no_majority_names_the_member_it_waits_for() {
    let mut world = World { leader: Some(1), desired: 2, ..World::settled_at(3) };
    world.undergo(&Happening::Fail(0));
    assert_eq!(world.settle(&[0]), Next::Wait(Wait::Majority { leaver: 2, awaited: 0 }));
}

#[test]
fn with_no_majority_nothing_is_touched() {
    let mut world = World { desired: 1, ..World::settled_at(3) };
    [1, 2].into_iter().for_each(|ordinal| world.undergo(&Happening::Fail(ordinal)));
    assert_eq!((world.settle(&[1, 2]), world.pods.len()), (Next::Wait(Wait::QuorumLost(vec![1, 2])), 3));
}

#[test]
fn a_group_is_not_founded_until_every_volume_is_known_to_be_blank() {
    let seats = |presences: &[Presence]| presences.iter().map(|presence| Seat::new(*presence, false)).collect();
    let next = |presences: &[Presence]| Group::new(2, MAX_VOTERS, seats(presences), None).next();
    assert_eq!(next(&[Presence::Blank, Presence::Silent]), Next::Wait(Wait::Pod(1)));
    assert_eq!(next(&[Presence::Blank, Presence::Unexplained]), Next::Wait(Wait::UnknownData(1)));
    assert_eq!(next(&[Presence::Blank, Presence::Blank]), Next::Step(Step::Found(0)));

    let shrunk = Group { volumes: 3, ..Group::new(1, MAX_VOTERS, seats(&[Presence::Blank]), None) };
    assert_eq!((shrunk.pods(), shrunk.next()), (3, Next::Wait(Wait::Pod(1))));
}

#[test]
fn a_bad_template_takes_no_second_pod_even_one_that_fails_by_itself() {
    let mut world = World::settled_at(3);
    for happening in [Happening::Edit, Happening::Pass, Happening::Advance(2), Happening::Fail(2), Happening::Fail(1)] {
        world.undergo(&happening);
    }
    world.settle(&[1, 2]);
    assert_eq!(world.outdated, [0, 1].into());
}

#[test]
fn a_mended_template_reaches_a_pod_that_runs_but_does_not_answer() {
    let mut world = World::settled_at(3);
    [Happening::Mute(1), Happening::Edit].iter().for_each(|happening| world.undergo(happening));
    assert_eq!(world.observe().next(), Next::Step(Step::Replace(1)));
    world.undergo(&Happening::Mute(2));
    assert!(matches!(world.observe().next(), Next::Wait(_)));
}

#[test]
fn a_pod_with_unexplained_data_does_not_join() {
    let mut group = Group { desired: 2, ..World::settled_at(1).observe() };
    group.seats.push(Seat::new(Presence::Unexplained, false));
    assert_eq!(group.next(), Next::Wait(Wait::UnknownData(1)));
}

/// Members 0 to `data`, and some witnesses, all well and voting, with 0 in the lead.
fn well(data: u32, witnesses: u32) -> Group {
    let seats = |count: u32| vec![Seat::new(Presence::Enrolled, false); count as usize];
    let members = (0..data)
        .chain(FIRST_WITNESS..FIRST_WITNESS + witnesses)
        .map(|ordinal| (ordinal, Member::new(true, Health::CaughtUp)));
    let roster = Some(Roster::new(members.collect(), Some(0), true));
    Group { witnesses, witness_seats: seats(witnesses), ..Group::new(data, MAX_VOTERS, seats(data), roster) }
}

fn stop(group: &mut Group, ordinal: u32) {
    group.seats[ordinal as usize].presence = Presence::Silent;
    group.roster.as_mut().unwrap().members.get_mut(&ordinal).unwrap().health = Health::Down;
}

#[test]
fn a_witness_gets_a_vote_only_once_one_is_free_and_its_pod_outlasts_it() {
    let joining = |data: u32| {
        Group { witnesses: 1, witness_seats: vec![Seat::new(Presence::Blank, false)], ..well(data, 0) }.next()
    };
    assert_eq!([joining(2), joining(7)], [Step::Join(FIRST_WITNESS), Step::Demote(6)].map(Next::Step));
    let leaving = Group { witnesses: 0, ..well(2, 1) };
    assert_eq!((leaving.next(), leaving.witness_pods()), (Next::Step(Step::Leave(FIRST_WITNESS)), 1));
}

#[test]
fn a_witness_is_no_substitute_for_a_member_with_data() {
    let mut group = Group { desired: 2, ..well(3, 1) };
    stop(&mut group, 1);
    assert_eq!(group.next(), Next::Wait(Wait::Majority { leaver: 2, awaited: 1 }));
    assert_eq!(Group { desired: 3, ..group }.successor(), Some(2));
}

#[test]
fn parking_and_demoting_spare_the_leader_and_the_majority() {
    assert_eq!(Group { non_voters: [0].into(), ..well(3, 0) }.next(), Next::Step(Step::HandOver(1)));
    let mut group = Group { parked: [1].into(), ..well(3, 0) };
    assert_eq!(group.next(), Next::Step(Step::Replace(1)));
    stop(&mut group, 1);
    assert_eq!(group.next(), Next::Settled);
    group.seats[2].outdated = true;
    assert_eq!(group.next(), Next::Wait(Wait::Majority { leaver: 2, awaited: 1 }));
}

#[test]
fn a_lost_member_gives_up_its_vote_before_its_data_and_only_beside_a_healthy_majority() {
    let mut group = Group { lost: [2].into(), ..well(3, 0) };
    stop(&mut group, 2);
    assert_eq!(group.next(), Next::Step(Step::Demote(2)));
    let set = |group: &mut Group, ordinal, member| group.roster.as_mut().unwrap().members.insert(ordinal, member);
    set(&mut group, 1, Member::new(true, Health::CatchingUp));
    assert_eq!(group.next(), Next::Wait(Wait::Majority { leaver: 2, awaited: 1 }));
    set(&mut group, 2, Member::new(false, Health::Down));
    assert_eq!(group.next(), Next::Wait(Wait::Member(1)));
    set(&mut group, 1, Member::new(true, Health::CaughtUp));
    assert_eq!(group.next(), Next::Wait(Wait::Rebuild(2)));
}

#[test]
fn a_leader_that_is_being_drained_makes_way_for_one_that_is_not() {
    let next = |draining: &[u32]| Group { draining: draining.iter().copied().collect(), ..well(3, 0) }.next();
    assert_eq!([next(&[0]), next(&[0, 1])], [1, 2].map(Step::HandOver).map(Next::Step));
    assert_eq!([next(&[1]), next(&[0, 1, 2])], [Next::Settled, Next::Settled]);
}
