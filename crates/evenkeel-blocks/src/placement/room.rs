//! Which nodes would take a member, and how crowded the voters are. Only the scheduler knows for sure.

use k8s_openapi::api::core::v1::{NodeSelector, NodeSelectorRequirement, NodeSelectorTerm, PodSpec, Taint, Toleration};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Node;
use crate::json::{label, name};
use crate::partial::spec_of;

crate::partial! {
    struct NodeSpec { taints: Vec<Taint> }
}

/// How many pairs of voters share a node, and how many a zone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Crowding {
    nodes: usize,
    zones: usize,
}

impl Crowding {
    /// A node with no zone could be in anybody's.
    pub fn of(voters: &[&Node<'_>]) -> Self {
        let pairs = voters.iter().enumerate().flat_map(|(index, one)| std::iter::repeat(one).zip(&voters[..index]));
        Self {
            nodes: pairs.clone().filter(|(one, other)| one.name == other.name).count(),
            zones: pairs
                .filter(|(one, other)| one.zone.zip(other.zone).is_none_or(|(one, other)| one == other))
                .count(),
        }
    }

    /// Whether it is lower in one way, and higher in none.
    pub fn is_below(self, other: Self) -> bool {
        self != other && self.nodes <= other.nodes && self.zones <= other.zones
    }
}

/// Whether the pod's selectors and tolerations allow this node.
pub(super) fn admits(pod: &PodSpec, node: &Value) -> bool {
    let has_labels = pod.node_selector.iter().flatten().all(|(key, value)| label(node, key) == Some(value));
    let affinity = pod.affinity.as_ref().and_then(|affinity| affinity.node_affinity.as_ref());
    let required = affinity.and_then(|nodes| nodes.required_during_scheduling_ignored_during_execution.as_ref());
    let is_tolerated = |taint: &Taint| {
        taint.effect == "PreferNoSchedule" || pod.tolerations.iter().flatten().any(|own| tolerates(own, taint))
    };
    has_labels
        && required.is_none_or(|nodes| selects(nodes, node))
        && spec_of::<NodeSpec>(node).taints.iter().all(is_tolerated)
}

pub(super) fn selects(selector: &NodeSelector, node: &Value) -> bool {
    selector.node_selector_terms.iter().any(|NodeSelectorTerm { match_expressions, match_fields }| {
        match_expressions.iter().flatten().all(|rule| holds(rule, label(node, &rule.key)))
            && match_fields.iter().flatten().all(|rule| holds(rule, Some(name(node))))
    })
}

fn holds(rule: &NodeSelectorRequirement, value: Option<&str>) -> bool {
    let is_listed = rule.values.iter().flatten().any(|listed| Some(listed.as_str()) == value);
    match rule.operator.as_str() {
        "In" => is_listed,
        "NotIn" => !is_listed,
        "DoesNotExist" => value.is_none(),
        _ => value.is_some(),
    }
}

fn tolerates(Toleration { key, operator, value, effect, .. }: &Toleration, taint: &Taint) -> bool {
    let covers = |own: &Option<String>, its: &str| own.as_deref().is_none_or(|own| own.is_empty() || own == its);
    let has_value = value.as_deref().unwrap_or_default() == taint.value.as_deref().unwrap_or_default();
    covers(key, &taint.key) && covers(effect, &taint.effect) && (operator.as_deref() == Some("Exists") || has_value)
}
