//! Where a claim can be mounted: nowhere ever again, not yet, or only on some nodes.

use evenkeel::{Kind, Observed, Pod};
use k8s_openapi::api::core::v1::{NodeSelector, NodeSelectorRequirement, NodeSelectorTerm, PersistentVolumeSpec};
use serde_json::Value;

use super::NODE;
use super::room::selects;
use crate::json::{annotation, is_terminating, label, name};
use crate::partial::{spec_of, status_of};

pub(super) const KIND: Kind = Kind::new("v1", "PersistentVolume", "persistentvolumes").cluster_scoped();
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
const PROVISIONER: &str = "volume.kubernetes.io/storage-provisioner";
/// How the labels end by which storage drivers tie a volume to one node. A zone may get new nodes, so it is not here.
const NODE_KEYS: [&str; 5] = ["/hostname", "/node", "/nodeid", "/nodename", "metadata.name"];

crate::partial! {
    struct ClaimSpec { volume_name: Option<String> }
    struct ClaimStatus { phase: String }
}

/// A claim that its pod would wait on for ever.
pub struct LostClaim<'a> {
    /// What has become of it, as a clause that names it.
    pub cause: String,
    /// The claim, if it has yet to be deleted.
    pub live: Option<&'a Value>,
}

/// Only a pod that the scheduler has given up on costs any request.
pub(super) fn lost<'a>(observed: &'a Observed, pod: &Pod) -> Vec<LostClaim<'a>> {
    let lost = |claim: &String| {
        let live = observed.input(Kind::PERSISTENT_VOLUME_CLAIM, claim).filter(|live| !is_terminating(live));
        let fate = live.map_or(Some("was deleted".to_owned()), |live| fate(observed, live))?;
        Some(LostClaim { cause: format!("the claim {claim} {fate}"), live })
    };
    pod.claims.iter().filter(|_| pod.trouble.as_deref() == Some("Unschedulable")).filter_map(lost).collect()
}

/// Whether the claim's volume cannot be mounted on this node.
pub(super) fn is_tied_elsewhere(observed: &Observed, claim: &Value, node: &Value) -> bool {
    let nodes = spec_of::<ClaimSpec>(claim).volume_name.and_then(|volume| nodes_of(observed, &volume));
    nodes.is_some_and(|nodes| !selects(&nodes, node))
}

/// Whether a provisioner is making the claim's volume.
pub(super) fn is_being_provisioned(claim: &Value) -> bool {
    status_of::<ClaimStatus>(claim).phase == "Pending" && annotation(claim, PROVISIONER).is_some()
}

fn nodes_of(observed: &Observed, volume: &str) -> Option<NodeSelector> {
    spec_of::<PersistentVolumeSpec>(observed.input(KIND, volume)?).node_affinity?.required
}

fn fate(observed: &Observed, claim: &Value) -> Option<String> {
    if status_of::<ClaimStatus>(claim).phase == "Lost" {
        return Some("has lost its volume".to_owned());
    }
    let node = match spec_of::<ClaimSpec>(claim).volume_name {
        Some(volume) => {
            let terms = nodes_of(observed, &volume)?.node_selector_terms;
            terms.iter().map(|term| deleted_node(observed, term)).collect::<Option<Vec<_>>>()?.pop()?
        }
        None => annotation(claim, SELECTED_NODE).filter(|node| observed.neighbour(NODE, node).is_none())?.to_owned(),
    };
    Some(format!("is on the node {node}, which was deleted"))
}

/// The node that a term asks for, if it asks for particular nodes and none of them exists.
fn deleted_node(observed: &Observed, term: &NodeSelectorTerm) -> Option<String> {
    let names_nodes = |rule: &&NodeSelectorRequirement| {
        rule.operator == "In" && NODE_KEYS.iter().any(|end| rule.key.to_lowercase().ends_with(end))
    };
    let rule = term.match_expressions.iter().chain(&term.match_fields).flatten().find(names_nodes)?;
    // A node that has just come back has its name, and gets its driver's label a little later.
    let exists = |wanted: &String| {
        observed.neighbours(NODE).any(|node| name(node) == wanted || label(node, &rule.key) == Some(wanted))
    };
    rule.values.as_ref().filter(|nodes| !nodes.iter().any(exists))?.first().cloned()
}
