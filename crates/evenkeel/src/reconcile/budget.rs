//! Kubernetes evicts no pod that two PodDisruptionBudgets select. So where someone has their own, ours gives way.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use serde_json::Value;

use crate::api::{Child, Effects, Observed};
use crate::object::Kind;

type Labels = BTreeMap<String, String>;

/// Takes each budget out of the plan that shares a pod with someone else's.
pub fn give_way(effects: &mut Effects, observed: &Observed, namespace: &str) {
    while let Some(index) = effects.children.iter().position(|child| overlaps(child, effects, observed, namespace)) {
        effects.remove(index);
    }
}

fn overlaps(child: &Child, effects: &Effects, observed: &Observed, namespace: &str) -> bool {
    let Some(ours) = child.body().filter(|_| child.reference.kind == Kind::POD_DISRUPTION_BUDGET) else {
        return false;
    };
    observed
        .by_index(Kind::POD_DISRUPTION_BUDGET, namespace)
        .any(|theirs| pod_labels(effects, observed).any(|labels| selects(ours, &labels) && selects(theirs, &labels)))
}

/// Those of the pods that there are, and of those that the plan's workloads will make.
fn pod_labels<'a>(effects: &'a Effects, observed: &'a Observed) -> impl Iterator<Item = Labels> + 'a {
    let workloads = effects.children.iter().filter(|child| child.reference.kind.is_workload());
    let manifests = workloads
        .flat_map(|child| child.body().into_iter().chain(observed.child(child.reference.kind, &child.reference.name)));
    let pods =
        manifests.map(|workload| &workload["spec"]["template"]).chain(observed.pods.iter().map(|pod| pod.json()));
    pods.map(|pod| Deserialize::deserialize(&pod["metadata"]["labels"]).unwrap_or_default())
}

/// A budget with no selector selects nothing, and one with an empty selector everything.
fn selects(budget: &Value, labels: &Labels) -> bool {
    let selector: Option<LabelSelector> = Deserialize::deserialize(&budget["spec"]["selector"]).ok().flatten();
    selector.and_then(|selector| Selector::try_from(selector).ok()).is_some_and(|selector| selector.matches(labels))
}
