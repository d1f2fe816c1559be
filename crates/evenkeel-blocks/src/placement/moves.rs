//! Moves a voter that shares a node or a zone, once there is room elsewhere.
//!
//! If its volumes can follow it, its pod is only replaced. If not, the group is never short of a copy:
//!
//! 1. A spare member, one past the last ordinal, joins on the free node. That also proves that there is room.
//! 2. The member gives up its vote and its volume, starts afresh beside the spare, and gets its vote back.
//! 3. The spare leaves, and the claims that were made for it go.

use std::collections::BTreeMap;

use evenkeel::membership::{FIRST_WITNESS, Group, Health, Next};
use evenkeel::{Event, Kind, Observed, Operator, Plan, Pod, keyed_digest};
use k8s_openapi::api::core::v1::PodSpec;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::room::{Crowding, admits};
use super::{NODE, Node, Placement, volumes};
use crate::json::{is_terminating, name};

/// The label of a spare's pod. Only a group whose affinity names it is moved: see [`crate::pod::spread_members`].
pub const SPARE: &str = "evenkeel.dev/spare";

/// The move that is under way, or the last one. The operator stores it in a child, and acts only on what is stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Move {
    member: u32,
    stage: Stage,
    /// The spare's ordinal, which is the size that was asked for.
    spare: u32,
    /// The spare's claims that did not exist before.
    new_claims: Vec<String>,
    /// A digest of the nodes that had room. A move that did not help is not tried again until this changes.
    room: String,
    crowding: Crowding,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Stage {
    /// The member's pod, which has this uid, is to be replaced.
    Restarting(String),
    Joining,
    /// The same, and its volume too.
    Leaving(String),
    Finishing,
    Over,
}

impl Move {
    /// Makes the group ask for what this stage needs. `pod` is that of any member.
    pub fn shape<'p>(&self, group: &mut Group, pod: impl Fn(u32) -> Option<&'p Pod>) {
        let is_old = |uid: &str| pod(self.member).is_none_or(|pod| pod.uid == uid);
        if self.has_spare() {
            group.desired = group.desired.max(self.spare + 1);
        }
        match (&self.stage, group.seats.get_mut(self.member as usize)) {
            (Stage::Restarting(uid), Some(seat)) => seat.outdated |= pod(self.member).is_some() && is_old(uid),
            (Stage::Leaving(uid), _) if is_old(uid) => _ = group.non_voters.insert(self.member),
            _ => {}
        }
    }

    fn has_spare(&self) -> bool {
        matches!(self.stage, Stage::Joining | Stage::Leaving(_))
    }
}

/// All that a move depends on.
pub struct Mover<'a> {
    /// The snapshot.
    pub observed: &'a Observed,
    /// Where the members are.
    pub placement: &'a Placement<'a>,
    /// The stored move.
    pub live: Option<&'a Move>,
    /// The group, as that has [shaped](Move::shape) it.
    pub group: &'a Group,
    /// The size that the resource asks for.
    pub size: u32,
    /// By ordinal.
    pub pods: &'a BTreeMap<u32, Option<Pod>>,
    /// The live StatefulSet's.
    pub template: Option<&'a PodSpec>,
    /// The claim templates whose data a member can get again from the others.
    pub replicated: Vec<&'a str>,
    /// False ends a move as soon as that is safe.
    pub is_allowed: bool,
}

impl<'a> Mover<'a> {
    /// What should be stored now.
    pub fn next(&self) -> Option<Move> {
        match self.live {
            _ if self.observed.is_simulated() => self.live.cloned(),
            Some(live) if live.stage != Stage::Over => Some(Move { stage: self.next_stage(live), ..live.clone() }),
            last if self.is_allowed && self.is_settled() => self.begin(last),
            last => last.cloned(),
        }
    }

    /// Does what membership does not. Returns whether no move is under way.
    pub fn advance<O: Operator>(&self, plan: &mut Plan<O>) -> bool {
        let next = self.next();
        let spare = self.live.filter(|live| live.has_spare() && live.spare >= self.size).map(|live| live.spare);
        for (ordinal, pod) in self.pods.keys().filter_map(|ordinal| Some((*ordinal, self.pod(*ordinal)?))) {
            plan.label_pod(pod, SPARE, spare == Some(ordinal));
        }
        let Some(current) = next.as_ref().filter(|next| next.stage != Stage::Over) else { return true };
        let message = format!("moving member {}, which shares a node or a zone with another", current.member);
        if self.live.is_none_or(|live| live.stage == Stage::Over) {
            plan.event(Event::normal("Moving", &message));
        }
        plan.wait("Moving", message);
        plan.recheck_soon();
        if self.live != Some(current) || !self.is_settled() {
            return false;
        }
        match (&current.stage, self.pod(current.member)) {
            (Stage::Leaving(uid), Some(pod)) if pod.uid == *uid && self.is_labelled(current.spare) => {
                let tied = self.placement.node(current.spare).and_then(|node| self.tied_claims(pod, node));
                tied.into_iter()
                    .for_each(|tied| plan.rebuild_pod(pod, tied.into_iter().filter(|c| !is_terminating(c))));
            }
            (Stage::Finishing, _) if self.group.seats.len() as u32 <= current.spare => {
                self.leftovers(current).for_each(|claim| plan.discard_claim(claim));
            }
            _ => {}
        }
        false
    }

    fn begin(&self, last: Option<&Move>) -> Option<Move> {
        let (voters, template) = (self.voters()?, self.template?);
        let crowding = Crowding::of(&Vec::from_iter(voters.values().copied()));
        // Fewer than three would have no majority while one restarts.
        if voters.len() < 3 || crowding == Crowding::default() || !names_spare(template) {
            return None;
        }
        let nodes = self.observed.neighbours(NODE).filter(|node| admits(template, node));
        let nodes = Vec::from_iter(nodes.map(|node| Node::new(name(node), Some(node))).filter(Node::takes_pods));
        let leader = self.group.roster.as_ref()?.leader;
        let option = |(member, node): (u32, &Node<'_>)| {
            let (after, pod) = (self.relief(member, node)?, self.pod(member)?);
            let needs_spare = !self.tied_claims(pod, node)?.is_empty();
            Some(((after, needs_spare, leader == Some(member), u32::MAX - member), pod))
        };
        let pairs = voters.range(..FIRST_WITNESS).flat_map(|(member, _)| std::iter::repeat(*member).zip(&nodes));
        let ((_, needs_spare, _, rank), pod) = pairs.filter_map(option).min_by_key(|(rank, _)| *rank)?;

        let names = Vec::from_iter(nodes.iter().map(|node| node.name.as_str()));
        let room = keyed_digest(b"", names.join(" ").as_bytes());
        let was_tried = last.is_some_and(|last| last.room == room && !crowding.is_below(last.crowding));
        // During a drain, more is about to change.
        if was_tried || !voters.values().all(|node| node.takes_pods()) {
            return last.cloned();
        }
        let spares = |claim: &String| Some(format!("{}-{}", claim.rsplit_once('-')?.0, self.size));
        let is_new = |claim: &String| needs_spare && !self.observed.exists(Kind::PERSISTENT_VOLUME_CLAIM, claim);
        Some(Move {
            member: u32::MAX - rank,
            stage: if needs_spare { Stage::Joining } else { Stage::Restarting(pod.uid.clone()) },
            spare: self.size,
            new_claims: pod.claims.iter().filter_map(spares).filter(is_new).collect(),
            room,
            crowding,
        })
    }

    fn next_stage(&self, live: &Move) -> Stage {
        let (pod, is_wanted) = (self.pod(live.member), self.is_allowed && self.size == live.spare);
        let is_same = |uid: &str| pod.is_some_and(|pod| pod.uid == uid);
        let target = self.placement.node(live.spare);
        let helps = target.zip(pod).is_some_and(|(node, pod)| {
            node.takes_pods() && self.relief(live.member, node).is_some() && self.tied_claims(pod, node).is_some()
        });
        let member = self.group.roster.as_ref().and_then(|roster| roster.members.get(&live.member));
        let is_back = member.is_some_and(|member| {
            member.health == Health::CaughtUp && member.voter == self.group.should_vote(live.member)
        });
        // A member whose claim is being deleted must not vote again before it has a new one.
        let is_discarded = pod.is_some_and(|pod| self.claims(&pod.claims).any(is_terminating));
        match &live.stage {
            Stage::Restarting(uid) if !is_wanted || (pod.is_some() && !is_same(uid)) => Stage::Over,
            Stage::Joining if !is_wanted || self.has_no_room(live.spare) => Stage::Finishing,
            Stage::Joining if target.is_some() && pod.is_some() && !helps => Stage::Finishing,
            Stage::Joining if let Some(pod) = pod.filter(|_| helps && self.is_settled()) => {
                Stage::Leaving(pod.uid.clone())
            }
            Stage::Leaving(_) if live.member >= self.size => Stage::Finishing,
            Stage::Leaving(uid) if is_same(uid) && !is_discarded && !(is_wanted && helps) => Stage::Finishing,
            Stage::Leaving(uid) if pod.is_some() && !is_same(uid) && (is_back || !is_wanted) => Stage::Finishing,
            Stage::Finishing if self.is_cleared(live) => Stage::Over,
            stage => stage.clone(),
        }
    }

    /// The nodes of the voters that the resource asks for, if each has one.
    fn voters(&self) -> Option<BTreeMap<u32, &'a Node<'a>>> {
        let is_moving = |ordinal: u32| self.live.is_some_and(|live| live.has_spare() && live.member == ordinal);
        let members = (0..self.size).filter(|ordinal| self.group.should_vote(*ordinal) || is_moving(*ordinal));
        let all = members.chain(FIRST_WITNESS..FIRST_WITNESS + self.group.witnesses);
        all.map(|ordinal| Some((ordinal, self.placement.node(ordinal)?))).collect()
    }

    /// The crowding with this member on that node, if it would be lower.
    fn relief(&self, member: u32, node: &Node<'_>) -> Option<Crowding> {
        let voters = self.voters()?;
        let moved = voters.iter().map(|(ordinal, own)| if *ordinal == member { node } else { own });
        let before = Crowding::of(&Vec::from_iter(voters.values().copied()));
        Some(Crowding::of(&Vec::from_iter(moved))).filter(|after| after.is_below(before))
    }

    /// The pod's claims that could not follow it to the node. `None` if one of them has data that is nowhere else.
    fn tied_claims(&self, pod: &Pod, node: &Node<'_>) -> Option<Vec<&'a Value>> {
        let (node, claims) = (node.live?, self.claims(&pod.claims));
        let tied = Vec::from_iter(claims.filter(|claim| volumes::is_tied_elsewhere(self.observed, claim, node)));
        let is_replicated =
            |claim: &&Value| self.replicated.iter().any(|volume| name(claim) == format!("{volume}-{}", pod.name));
        tied.iter().all(is_replicated).then_some(tied)
    }

    /// The scheduler also gives up on a pod for as long as its volumes are being made.
    fn has_no_room(&self, spare: u32) -> bool {
        let stuck = self.pod(spare).filter(|pod| pod.trouble.as_deref() == Some("Unschedulable"));
        stuck.is_some_and(|pod| {
            let claims = Vec::from_iter(self.claims(&pod.claims));
            claims.len() == pod.claims.len() && !claims.into_iter().any(volumes::is_being_provisioned)
        })
    }

    /// Whether the spare is gone with its claims, or has become a member that the resource asks for.
    fn is_cleared(&self, live: &Move) -> bool {
        live.spare < self.size || (self.group.seats.len() as u32 <= live.spare && self.leftovers(live).next().is_none())
    }

    fn leftovers(&self, live: &Move) -> impl Iterator<Item = &'a Value> {
        self.claims(&live.new_claims).filter(|claim| !is_terminating(claim))
    }

    fn claims(&self, names: &[String]) -> impl Iterator<Item = &'a Value> {
        names.iter().filter_map(|claim| self.observed.input(Kind::PERSISTENT_VOLUME_CLAIM, claim))
    }

    fn is_labelled(&self, spare: u32) -> bool {
        spare < self.size || self.pod(spare).is_some_and(|pod| pod.labels.contains_key(SPARE))
    }

    fn is_settled(&self) -> bool {
        self.group.next() == Next::Settled
    }

    fn pod(&self, ordinal: u32) -> Option<&'a Pod> {
        self.pods.get(&ordinal)?.as_ref().filter(|pod| !pod.terminating)
    }
}

/// Under any other affinity, the spare would drive the member away from the very node that it is meant for.
fn names_spare(pod: &PodSpec) -> bool {
    let apart = pod.affinity.iter().flat_map(|affinity| &affinity.pod_anti_affinity);
    let terms = apart.flat_map(|apart| apart.preferred_during_scheduling_ignored_during_execution.iter().flatten());
    let selectors = terms.flat_map(|term| &term.pod_affinity_term.label_selector);
    selectors.flat_map(|selector| selector.match_expressions.iter().flatten()).any(|rule| rule.key == SPARE)
}
