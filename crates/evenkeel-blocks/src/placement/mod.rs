//! Where a replicated group's members run, and what follows when a node is drained, falls silent or is deleted.

mod moves;
mod room;
mod volumes;

use std::collections::{BTreeMap, BTreeSet};

use evenkeel::membership::{Health, Roster};
use evenkeel::{Definition, Kind, Observed, Operator, Plan, Pod};
use serde_json::Value;

use crate::json::label;
use crate::partial::{Conditions, spec_of, status_of};
pub use moves::{Move, Mover, SPARE};
pub use volumes::LostClaim;

/// True while the group would keep its majority through the loss of any one node or zone.
pub const CONDITION: &str = "FaultTolerant";
/// The label that names a node's zone.
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub(crate) const HOSTNAME: &str = "kubernetes.io/hostname";
/// The kind that [`open_nodes`] needs among an operator's neighbours.
pub const NODE: Kind = Kind::new("v1", "Node", "nodes").cluster_scoped();

crate::partial! {
    struct NodeSpec { unschedulable: bool }
    struct NodeStatus { conditions: Conditions }
}

/// Adds what a [`Placement`] reads and reports, and the right to delete a [`LostClaim`].
pub fn declare(definition: Definition) -> Definition {
    definition
        .pods()
        .neighbours([NODE])
        .inputs([Kind::PERSISTENT_VOLUME_CLAIM, volumes::KIND])
        .permission(Kind::PERSISTENT_VOLUME_CLAIM, "", &["delete"])
        .conditions([CONDITION])
}

/// The nodes that would take a pod with no selector and no toleration. There are none in `plan` and `render`.
pub fn open_nodes(observed: &Observed) -> Vec<&Value> {
    let all = (!observed.is_simulated()).then(|| observed.neighbours(NODE)).into_iter().flatten();
    all.filter(|node| room::admits(&Default::default(), node)).collect()
}

/// The members' nodes and lost claims, by ordinal.
#[derive(Default)]
pub struct Placement<'a> {
    nodes: BTreeMap<u32, Node<'a>>,
    lost_claims: BTreeMap<u32, Vec<LostClaim<'a>>>,
}

/// A node that a member's pod was scheduled to.
pub struct Node<'a> {
    /// Its name.
    pub name: String,
    /// How it is doing.
    pub state: NodeState,
    zone: Option<&'a str>,
    is_cordoned: bool,
    live: Option<&'a Value>,
}

/// How a node is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeState {
    /// Its kubelet says that it is well.
    Ready,
    /// Its pods may or may not be running, and it may return.
    NotReady,
    /// Somebody has said that it is gone. Kubernetes removes its pods within about a minute.
    Deleted,
}

impl<'a> Node<'a> {
    fn new(name: &str, live: Option<&'a Value>) -> Self {
        let is_ready = |node: &Value| status_of::<NodeStatus>(node).conditions.with("Ready", "True").is_some();
        let state = match live {
            Some(node) if is_ready(node) => NodeState::Ready,
            Some(_) => NodeState::NotReady,
            None => NodeState::Deleted,
        };
        let is_cordoned = live.is_some_and(|node| spec_of::<NodeSpec>(node).unschedulable);
        Self { name: name.to_owned(), state, zone: live.and_then(|node| label(node, ZONE)), is_cordoned, live }
    }

    fn takes_pods(&self) -> bool {
        self.state == NodeState::Ready && !self.is_cordoned
    }
}

impl<'a> Placement<'a> {
    /// It is empty in `plan` and `render`, whose user may have no right to read nodes.
    pub fn read<'p>(observed: &'a Observed, pods: impl IntoIterator<Item = (u32, &'p Pod)>) -> Self {
        let mut this = Self::default();
        for (ordinal, pod) in pods.into_iter().filter(|_| !observed.is_simulated()) {
            match &pod.node {
                Some(name) => _ = this.nodes.insert(ordinal, Node::new(name, observed.neighbour(NODE, name))),
                None => _ = this.lost_claims.insert(ordinal, volumes::lost(observed, pod)),
            }
        }
        this
    }

    /// A member's node.
    pub fn node(&self, ordinal: u32) -> Option<&Node<'a>> {
        self.nodes.get(&ordinal)
    }

    /// The claims that keep a member's pod from ever being scheduled.
    pub fn lost_claims(&self, ordinal: u32) -> &[LostClaim<'a>] {
        self.lost_claims.get(&ordinal).map_or(&[], Vec::as_slice)
    }

    /// The members with such claims.
    pub fn lost(&self) -> BTreeSet<u32> {
        self.lost_claims.iter().filter(|(_, claims)| !claims.is_empty()).map(|(ordinal, _)| *ordinal).collect()
    }

    /// The members whose nodes are cordoned.
    pub fn draining(&self) -> BTreeSet<u32> {
        self.nodes.iter().filter(|(_, node)| node.is_cordoned).map(|(ordinal, _)| *ordinal).collect()
    }

    /// Sets [`CONDITION`], if any member has a node.
    pub fn report<O: Operator>(&self, plan: &mut Plan<O>, roster: &Roster) {
        let nodes = self.nodes.iter().map(|(ordinal, node)| (*ordinal, node.name.as_str())).collect();
        let zones = self.nodes.iter().filter_map(|(ordinal, node)| Some((*ordinal, node.zone?))).collect();
        let weakness = |what: &str, domains: BTreeMap<u32, &str>| {
            let is_vital = |domain: &&&str| !roster.survives(|ordinal| domains.get(&ordinal) == Some(domain));
            domains.values().find(is_vital).map(|domain| format!("losing the {what} {domain} would cost the majority"))
        };
        let has_voter_down = roster.voters().any(|(_, health)| health == Health::Down);
        match (weakness("node", nodes), weakness("zone", zones)) {
            _ if self.nodes.is_empty() => {}
            _ if !roster.survives(|_| false) => plan.condition(CONDITION, false, "NoMajority", "there is no majority"),
            (None, None) => plan.condition(CONDITION, true, "Spread", ""),
            (Some(message), _) | (_, Some(message)) if has_voter_down => {
                plan.condition(CONDITION, false, "MemberDown", format!("while a member is down, {message}"));
            }
            (Some(message), _) if roster.voters().count() < 3 => {
                plan.condition(CONDITION, false, "TooFewVoters", format!("with fewer than three voters, {message}"));
            }
            (Some(message), _) => plan.condition(CONDITION, false, "SharedNode", message),
            (None, Some(message)) => plan.condition(CONDITION, false, "SharedZone", message),
        }
    }
}

/// A budget's `maxUnavailable`. A budget counts Ready pods, and a pod on a dead node stays Ready for most of a minute. So
/// while a voter with a Ready pod could not acknowledge a write, the one disruption is spent.
pub fn max_unavailable<'p>(roster: &Roster, pod: impl Fn(u32) -> Option<&'p Pod>) -> i32 {
    let looks_well = |ordinal: u32| pod(ordinal).is_some_and(|pod| pod.ready && !pod.terminating);
    i32::from(!roster.voters().any(|(ordinal, health)| health != Health::CaughtUp && looks_well(ordinal)))
}
