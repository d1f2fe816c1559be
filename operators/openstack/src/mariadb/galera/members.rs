//! Translates between Galera and the engine's membership.
//!
//! Galera keeps no list of members: whoever is in the primary component is one, and a new pod joins by itself. So the
//! roster is that component, and pods are added one at a time. The leader is the member that the Service leads to.

use std::collections::BTreeMap;

use evenkeel::membership::{Group, Health, Member, Next, Presence, Roster, Seat, Step};
use evenkeel::{Kind, Observed, Pod};
use evenkeel_blocks::placement::Placement;

use super::layout::Layout;
use super::report::{Answer, Contents, Report};
use super::spec::MAX_MEMBERS;

pub struct Members<'a> {
    pub layout: Layout<'a>,
    pub observed: &'a Observed,
    pub report: &'a Report,
    /// One for each replica of the live StatefulSet.
    pub pods: Vec<Option<Pod>>,
    pub placement: Placement<'a>,
    pub group: Group,
}

impl<'a> Members<'a> {
    pub fn new(layout: Layout<'a>, desired: u32, observed: &'a Observed, report: &'a Report) -> Self {
        let pods = layout.live_pods(observed);
        let placement = Placement::read(observed, (0..).zip(&pods).filter_map(|(n, pod)| Some((n, pod.as_ref()?))));
        let group = Group::new(desired, MAX_MEMBERS, Vec::new(), None);
        let mut this = Self { layout, observed, report, pods, placement, group };
        this.group.seats = (0..this.live()).map(|ordinal| this.seat(ordinal)).collect();
        this.group.roster = this.roster();
        (this.group.lost, this.group.draining) = (this.placement.lost(), this.placement.draining());
        this
    }

    pub fn live(&self) -> u32 {
        self.pods.len() as u32
    }

    pub fn pod(&self, ordinal: u32) -> Option<&Pod> {
        self.pods.get(ordinal as usize)?.as_ref()
    }

    pub fn answer(&self, ordinal: u32) -> Option<&'a Answer> {
        self.report.get(&ordinal)?.as_ref().ok()
    }

    /// How many pods there should be now. `plan` and `render` take no steps, so they get the final size at once.
    pub fn size(&self) -> u32 {
        let (desired, live) = (self.group.desired, self.live());
        match &self.group.roster {
            _ if desired == 0 || self.observed.is_simulated() => desired,
            // Any volume may have the last write.
            None if live == 0 => self.volumes(MAX_MEMBERS).max(1),
            None if (0..live).any(|ordinal| self.has_no_data(ordinal)) => self.volumes(MAX_MEMBERS).max(live),
            None => self.volumes(desired).max(live),
            Some(_) if desired > live => live + u32::from(self.synced().count() == live as usize),
            Some(_) => self.group.pods(),
        }
    }

    /// The member that new connections should go to.
    pub fn writer(&self) -> u32 {
        let leader = self.group.roster.as_ref().and_then(|roster| roster.leader);
        match self.group.next() {
            Next::Step(Step::HandOver(successor)) => successor,
            _ => {
                leader.or(self.layout.live_writer(self.observed)).filter(|ordinal| *ordinal < self.live()).unwrap_or(0)
            }
        }
    }

    /// The members that could take writes now.
    pub fn synced(&self) -> impl Iterator<Item = u32> {
        self.group.roster.iter().flat_map(Roster::voters).map(|(ordinal, _)| ordinal)
    }

    /// Every pod as a voter, since the loss of one that is away already counts against the next.
    pub fn voters(&self) -> Roster {
        let health =
            |ordinal| if self.synced().any(|synced| synced == ordinal) { Health::CaughtUp } else { Health::Down };
        let members = (0..self.live()).map(|ordinal| (ordinal, Member::new(true, health(ordinal))));
        Roster::new(members.collect(), None, true)
    }

    /// What its volume holds, if that is known and the member has stopped. A claim that has no volume yet holds nothing.
    pub fn contents(&self, ordinal: u32) -> Option<&'a Contents> {
        let pod = self.pod(ordinal).filter(|pod| !pod.terminating)?;
        let claim = || self.observed.input(Kind::PERSISTENT_VOLUME_CLAIM, &self.layout.claim(ordinal));
        let is_unbound = || {
            claim().is_some_and(|claim| claim["status"]["phase"] == "Pending" && claim["spec"]["volumeName"].is_null())
        };
        match self.answer(ordinal) {
            Some(Answer::Standby { contents, .. }) => Some(contents),
            _ => (pod.trouble.as_deref() == Some("Unschedulable") && is_unbound()).then_some(&Contents::Blank),
        }
    }

    fn has_no_data(&self, ordinal: u32) -> bool {
        matches!(self.contents(ordinal), Some(Contents::Blank | Contents::Partial))
    }

    /// One more than the highest ordinal below `limit` that has a volume.
    fn volumes(&self, limit: u32) -> u32 {
        let has_volume =
            |ordinal: &u32| self.observed.exists(Kind::PERSISTENT_VOLUME_CLAIM, &self.layout.claim(*ordinal));
        (0..limit.min(MAX_MEMBERS)).rfind(has_volume).map_or(0, |highest| highest + 1)
    }

    fn seat(&self, ordinal: u32) -> Seat {
        let Some(pod) = self.pod(ordinal).filter(|pod| !pod.terminating) else {
            return Seat::new(Presence::Absent, false);
        };
        let presence = match self.answer(ordinal) {
            Some(Answer::Standby { contents: Contents::Blank, .. }) => Presence::Blank,
            Some(Answer::Standby { contents: Contents::Standalone, .. } | Answer::Unreplicated) => {
                Presence::Unexplained
            }
            Some(_) => Presence::Enrolled,
            None if pod.running => Presence::Silent,
            None => Presence::Stopped,
        };
        Seat::new(presence, pod.outdated)
    }

    fn roster(&self) -> Option<Roster> {
        let views = self.report.values().filter_map(|answer| match answer {
            Ok(Answer::Member { view, .. }) => Some(view),
            _ => None,
        });
        let newest = views.clone().max()?;
        let live_writer = self.layout.live_writer(self.observed);
        let health = |ordinal: u32| match (self.pod(ordinal).filter(|pod| !pod.terminating), self.answer(ordinal)) {
            (None, _) => Health::Down,
            (Some(pod), Some(Answer::Member { is_synced: true, .. })) if pod.ready => Health::CaughtUp,
            // The others still hear it, so one late answer does not move the clients.
            (Some(pod), None) if pod.ready && live_writer == Some(ordinal) => Health::CaughtUp,
            _ => Health::CatchingUp,
        };
        let member = |ordinal: &u32| (*ordinal, Member::new(health(*ordinal) == Health::CaughtUp, health(*ordinal)));
        let members: BTreeMap<u32, Member> = newest.members.iter().map(member).collect();
        let fit = members.iter().filter(|(_, member)| member.voter).map(|(ordinal, _)| *ordinal);
        let draining = self.placement.draining();
        let leader = fit.min_by_key(|ordinal| (live_writer != Some(*ordinal), draining.contains(ordinal)));
        // The answers are not all of the same moment.
        let has_left =
            |ordinal: &u32| self.answer(*ordinal).is_some_and(|answer| !matches!(answer, Answer::Member { .. }));
        let is_agreed = views.into_iter().all(|view| view == newest) && !newest.members.iter().any(has_left);
        Some(Roster::new(members, leader, is_agreed))
    }
}
