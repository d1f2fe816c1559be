//! Upstream's `topologyRef`: where pods run, in place of our own spreading.

use evenkeel::{Definition, Kind, Observed, Operator, Plan};
use evenkeel_blocks::build::{Strings, selector};
use evenkeel_blocks::partial::spec_of;
use evenkeel_blocks::pod::spread_over_zones;
use k8s_openapi::api::core::v1::{Affinity, PodSpec, TopologySpreadConstraint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::checks::{Outcome, referenced};

const TOPOLOGY: Kind = Kind::new("topology.openstack.org/v1beta1", "Topology", "topologies");

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct TopologyRef {
    /// A Topology in the same namespace.
    #[serde(default)]
    name: String,
}

evenkeel_blocks::partial! {
    pub struct Topology { affinity: Option<Affinity>, topology_spread_constraints: Option<Vec<TopologySpreadConstraint>> }
}

pub fn declare(definition: Definition) -> Definition {
    definition.neighbours([TOPOLOGY])
}

/// Names a reference that has no effect, since the cluster has no such kind.
pub fn warn_if_ignored<O: Operator>(plan: &mut Plan<O>, observed: &Observed, reference: &Option<TopologyRef>) {
    if reference.as_ref().is_some_and(|reference| !reference.name.is_empty()) && !observed.is_foreign(TOPOLOGY) {
        plan.unsupported("spec.topologyRef (it needs upstream's infra-operator)");
    }
}

impl Topology {
    pub fn find(observed: &Observed, reference: Option<&TopologyRef>) -> Outcome<Self> {
        let Some(TopologyRef { name }) =
            reference.filter(|reference| !reference.name.is_empty() && observed.is_foreign(TOPOLOGY))
        else {
            return Ok(Self::default());
        };
        let live = referenced(observed, TOPOLOGY, name, "spec.topologyRef");
        live.map(spec_of).or_else(|missing| observed.placeholder(Self::default).ok_or(missing))
    }

    /// A constraint that selects no pods is for those with these `labels`.
    pub fn place(self, pod: &mut PodSpec, labels: &Strings) {
        let Self { affinity, topology_spread_constraints: mut constraints } = self;
        for constraint in constraints.iter_mut().flatten() {
            constraint.label_selector.get_or_insert_with(|| selector(labels));
        }
        pod.affinity = affinity.or_else(|| constraints.is_none().then(|| spread_over_zones(labels)));
        pod.topology_spread_constraints = constraints;
    }
}
