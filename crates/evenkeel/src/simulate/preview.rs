//! `plan`: what applying some manifests to a cluster would lead to.

use std::collections::BTreeSet;

use serde_json::Value;

use super::applying;
use super::change::Change;
use super::copy::{ClusterCopy, Entry, Key};
use super::simulation::{Simulated, Simulation};
use crate::api::{Definition, Dialer};
use crate::object::{ApiError, Kind};
use crate::reconcile::{Division, Registration, pending_change};

/// What applying some manifests would lead to. See [`Engine::preview`](crate::Engine::preview).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Preview {
    /// The manifests' own objects that would change. A spec can hold passwords, and those are not masked.
    pub applied: Vec<Change>,
    /// What the operators would then write. The values of Secrets are masked.
    pub changes: Vec<Change>,
    /// Each resource that the manifests concern.
    pub resources: Vec<ResourcePreview>,
}

/// What lies ahead of one resource.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ResourcePreview {
    /// `Kind/namespace/name`, or `Kind/name` if it is in no namespace.
    pub resource: String,
    /// The steps in the application, in order.
    pub steps: Vec<String>,
    /// The changes to pod templates that come from a newer operator alone, and wait for the next restart.
    pub pending: Vec<String>,
    /// The paths of the fields that have no effect.
    pub unsupported: Vec<String>,
    /// What the change would cost.
    pub warnings: Vec<String>,
    /// Why it would be stalled.
    pub stall: Option<String>,
    /// What it would wait for. What follows from that cannot be foreseen.
    pub wait: Option<String>,
}

/// The cluster could not be read, or it refuses a manifest.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct PreviewError(pub(crate) String);

pub async fn preview(
    operators: &[Registration],
    copy: ClusterCopy,
    dialer: Dialer,
    division: Division,
    manifests: &[Value],
) -> Result<Preview, PreviewError> {
    let mut simulation = Simulation::new(operators, copy);
    (simulation.dialer, simulation.division) = (Some(dialer), division);
    let mut given = BTreeSet::new();
    for manifest in manifests {
        let Some(key) = simulation.kind_of(manifest).map(|kind| Key::of(kind, manifest, "")) else { continue };
        let applied = applying::apply(&mut simulation.copy, &key, manifest).await;
        applied.map_err(|error| PreviewError(format!("{key} cannot be applied: {error}")))?;
        given.insert(key);
    }
    wake_readers(&mut simulation, operators, &given).await.map_err(PreviewError)?;
    simulation.copy.due.extend(given.iter().cloned());
    simulation.settle().await.map_err(PreviewError)?;

    let Simulation { copy, resources, .. } = simulation;
    let resources = resources.into_iter().filter_map(|(key, simulated)| summarize(&key, simulated, &copy)).collect();
    let (mut applied, mut changes) = (Vec::new(), Vec::new());
    for (key, Entry { before, after, was_deleted, pod_template, .. }) in copy.into_changed() {
        // What is done to pods themselves is bookkeeping.
        if ![Kind::POD, Kind::CONTROLLER_REVISION].contains(&key.kind) {
            let list = if given.contains(&key) { &mut applied } else { &mut changes };
            list.push(Change::new(key.kind, [before, after], was_deleted, pod_template));
        }
    }
    Ok(Preview { applied, changes, resources })
}

/// Any resource beside a changed object may be one that reads it, and only planning it tells.
async fn wake_readers(
    simulation: &mut Simulation<'_>,
    operators: &[Registration],
    given: &BTreeSet<Key>,
) -> Result<(), String> {
    let changed: Vec<&Key> =
        given.iter().filter(|key| simulation.copy.get(key).is_some_and(Entry::is_changed)).collect();
    let places: BTreeSet<(Kind, &str)> = changed.iter().map(|key| (key.kind, &*key.namespace)).collect();
    let definitions = || operators.iter().map(|operator| &operator.definition);
    let mut candidates = BTreeSet::new();
    for (kind, namespace) in places {
        let is_served = definitions().any(|definition| definition.kind == kind);
        let may_read = |definition: &&Definition| match is_served {
            true => definition.neighbours.iter().any(|neighbours| neighbours.kind == kind),
            false => definition.kinds().any(|touched| touched == kind),
        };
        for definition in definitions().filter(may_read).filter(|definition| !definition.kind.cluster_scoped) {
            match simulation.copy.list(definition.kind, namespace, "").await {
                Ok(()) | Err(ApiError::Gone) => {}
                Err(error) => return Err(format!("cannot list {}: {error}", definition.kind.plural)),
            }
            let topic = (definition.kind, format!("{namespace}/"));
            candidates.extend(simulation.copy.find(&topic).map(|(key, _)| key.clone()));
        }
    }
    for candidate in candidates.difference(given) {
        simulation.probe(candidate).await?;
    }
    for key in changed {
        let before = simulation.copy.get(key).and_then(|entry| entry.before.clone());
        simulation.copy.wake_readers(key, before.as_ref());
    }
    Ok(())
}

fn summarize(
    key: &Key,
    Simulated { outcome, children, amendments, .. }: Simulated,
    copy: &ClusterCopy,
) -> Option<ResourcePreview> {
    let outcome = outcome?;
    // A step that is offered now is taken before those that have to wait for a pod.
    let mut foreseen = outcome.report.preview_steps.unwrap_or_default();
    for step in &outcome.steps {
        foreseen.iter().position(|same| same == step).map(|index| foreseen.remove(index));
    }
    let steps: Vec<String> = outcome.steps.into_iter().chain(foreseen).chain(amendments).collect();
    let stall = outcome.verdict.is_stalled().then(|| outcome.verdict.message().to_owned());
    let wait = outcome.report.blockers.awaited().filter(|_| steps.is_empty() && stall.is_none());
    let pending = |child: &Key| Some(format!("{child}: {}", pending_change(copy.get(child)?.after.as_ref()?.json())?));
    Some(ResourcePreview {
        resource: key.id().as_str().replace("//", "/"),
        pending: children.iter().filter_map(pending).collect(),
        wait: wait.map(|note| note.message.clone()),
        unsupported: outcome.report.unsupported,
        warnings: outcome.report.preview_warnings,
        steps,
        stall,
    })
}
