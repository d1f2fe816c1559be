//! `render`: what some manifests lead to, with no cluster.

use std::collections::{BTreeSet, VecDeque};

use futures::FutureExt;
use serde_json::Value;

use super::copy::{ClusterCopy, Key};
use super::preview::PreviewError;
use super::simulation::Simulation;
use crate::object::redact;
use crate::reconcile::Registration;

/// The children that one resource leads to, once all that they wait for is ready.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rendering {
    /// The index of the manifest that this follows from.
    pub manifest: usize,
    /// The resource as `Kind/name`, if it is not that manifest but one of its descendants.
    pub descendant: Option<String>,
    /// With named placeholders for generated values, for private keys, and for inputs that were not given.
    pub children: Vec<Value>,
    /// The paths of the fields that have no effect.
    pub unsupported: Vec<String>,
    /// Why the resource would be stalled.
    pub stall: Option<String>,
}

pub fn render(operators: &[Registration], manifests: &[Value]) -> Result<Vec<Rendering>, PreviewError> {
    let copy = ClusterCopy::new(None, operators.iter().map(|operator| &operator.definition));
    let mut simulation = Simulation::new(operators, copy);
    let mut given = Vec::new();
    for (index, manifest) in manifests.iter().enumerate() {
        let Some(kind) = simulation.kind_of(manifest) else { continue };
        if !manifest["metadata"]["name"].is_string() {
            return Err(PreviewError(format!("a {kind} has no metadata.name; give it one")));
        }
        let key = Key::of(kind, manifest, "default");
        simulation.copy.load(&key, manifest);
        simulation.copy.due.insert(key.clone());
        given.push((index, key));
    }
    simulation.settle().now_or_never().expect("nothing waits where there is no cluster").map_err(PreviewError)?;

    let (mut renderings, mut seen) = (Vec::new(), BTreeSet::new());
    for (manifest, root) in &given {
        let mut due = VecDeque::from([root]);
        while let Some(key) = due.pop_front() {
            let Some(simulated) = simulation.resources.get(key).filter(|_| seen.insert(key)) else { continue };
            let is_external = operators.iter().any(|o| o.definition.kind == key.kind && o.definition.is_external);
            let Some(outcome) = simulated.outcome.as_ref().filter(|o| !(is_external && o.verdict.is_torn_down()))
            else {
                continue;
            };
            let applied = |child: &Key| simulation.copy.get(child)?.applied.clone();
            let mut children: Vec<Value> = simulated.children.iter().filter_map(applied).collect();
            children.iter_mut().for_each(redact::manifest);
            renderings.push(Rendering {
                manifest: *manifest,
                descendant: (key != root).then(|| key.to_string()),
                children,
                unsupported: outcome.report.unsupported.clone(),
                stall: outcome.verdict.is_stalled().then(|| outcome.verdict.message().to_owned()),
            });
            due.extend(&simulated.children);
        }
    }
    Ok(renderings)
}
