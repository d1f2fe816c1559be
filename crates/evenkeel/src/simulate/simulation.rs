//! Gives passes to the resources in a copy, until none of them has anything left to do.

use std::collections::BTreeMap;

use serde_json::Value;

use super::copy::{ClusterCopy, Key};
use super::executor::CopyExecutor;
use crate::api::Dialer;
use crate::object::{Kind, Live, Reference, Role};
use crate::reconcile::{
    Division, Executor, Failure, Outcome, Reconciler, Registration, ResourceState, Snapshot, is_prunable,
};

/// Of one resource. Each follows one more link in a chain of dependencies, and real chains have about ten.
const MAX_PASSES: usize = 200;

pub struct Simulation<'a> {
    pub copy: ClusterCopy,
    pub resources: BTreeMap<Key, Simulated>,
    pub dialer: Option<Dialer>,
    pub division: Division,
    operators: &'a [Registration],
    served: Vec<Kind>,
}

/// One resource, across its passes.
pub struct Simulated {
    /// Of its last pass. `None` if it is deleted, or has only been probed.
    pub outcome: Option<Outcome>,
    /// In the order of its last plan.
    pub children: Vec<Key>,
    /// The descriptions of the amendments that it has made.
    pub amendments: Vec<String>,
    passes: usize,
    state: ResourceState,
    reconciler: Box<dyn Reconciler>,
}

impl<'a> Simulation<'a> {
    pub fn new(operators: &'a [Registration], copy: ClusterCopy) -> Self {
        let served = operators.iter().map(|operator| &operator.definition);
        let served = served.filter(|definition| !definition.is_external).map(|definition| definition.kind).collect();
        Self { copy, resources: BTreeMap::new(), dialer: None, division: Division::default(), operators, served }
    }

    /// Of all the kinds that the operators touch, that of this manifest.
    pub fn kind_of(&self, manifest: &Value) -> Option<Kind> {
        self.operators.iter().flat_map(|operator| operator.definition.kinds()).find(|kind| kind.describes(manifest))
    }

    /// The error is for people.
    pub async fn settle(&mut self) -> Result<(), String> {
        while !self.copy.due.is_empty() {
            // In sweeps, so that one that reads many others gets one pass for all their changes.
            for key in self.copy.due.clone() {
                self.copy.due.remove(&key);
                self.pass(&key, false).await?;
            }
        }
        Ok(())
    }

    /// Subscribes a resource to what it reads, and changes nothing.
    pub async fn probe(&mut self, key: &Key) -> Result<(), String> {
        self.pass(key, true).await
    }

    async fn pass(&mut self, key: &Key, is_probe: bool) -> Result<(), String> {
        let Some(Registration { definition, reconciler, .. }) =
            self.operators.iter().find(|operator| operator.definition.kind == key.kind)
        else {
            return Ok(());
        };
        let simulated = self.resources.entry(key.clone()).or_insert_with(|| {
            let (outcome, children, amendments, passes, state) = Default::default();
            Simulated { outcome, children, amendments, passes, state, reconciler: reconciler() }
        });
        simulated.passes += 1;
        if simulated.passes > MAX_PASSES {
            return Err(format!(
                "{key}: the plans keep changing as they are carried out; please report this, with the manifests"
            ));
        }
        self.copy.subscribe(key.topic(), key);
        let resource = self.copy.get(key).and_then(|entry| entry.after.clone()).filter(|live| !live.is_terminating());
        let (dialer, served) = (self.dialer.clone(), &self.served);
        let mut executor =
            CopyExecutor { dialer, served, is_probe, ..CopyExecutor::new(&mut self.copy, definition, key) };
        let Some(resource) = resource else {
            simulated.outcome = None;
            return if is_probe { Ok(()) } else { collect_garbage(&mut executor).await };
        };

        let id = key.id();
        let mut snapshot =
            Snapshot::new(definition, &id, &self.division, resource, &mut simulated.state, executor.mode());
        let Some(outcome) = simulated.reconciler.pass(&mut snapshot, &mut executor).await else { return Ok(()) };
        match &outcome.failure {
            Some(Failure::Blocked(why)) if !why.is_stall() => return Err(format!("{key}: {}", why.message())),
            _ if is_probe => return Ok(()),
            _ => {}
        }
        let CopyExecutor { status, events, .. } = executor;
        simulated
            .amendments
            .extend(events.into_iter().filter(|event| event.reason == "Amended").map(|event| event.message));

        // Our own failure to reach an application must not make a resource that is well look otherwise to its dependents.
        let is_believed =
            outcome.report.blockers.awaited().is_none() || self.copy.get(key).is_some_and(|entry| entry.is_changed());
        if let Some(status) = status.filter(|_| is_believed) {
            let mut resource = snapshot.resource.to_value();
            resource["status"] = status;
            self.copy.write(key, Some(Live::new(resource)));
        }

        let planned = &outcome.effects.children;
        let mut children: Vec<_> = snapshot.observed.children.into_keys().collect();
        children.sort_by_cached_key(|child| {
            planned.iter().position(|planned| planned.reference == *child).unwrap_or(usize::MAX)
        });
        let known = std::mem::take(&mut simulated.children);
        for child in children {
            let (namespace, name) = child.location(&key.namespace);
            let key = Key::new(child.kind, namespace, name);
            if let (Some(planned), Ok(entry)) =
                (planned.iter().find(|planned| planned.reference == child), self.copy.entry(&key).await)
            {
                entry.pod_template = planned.template;
            }
            // A child may be a resource in its turn.
            self.copy.due.extend((!known.contains(&key)).then(|| key.clone()));
            simulated.children.push(key);
        }
        simulated.outcome = Some(outcome);
        Ok(())
    }
}

/// Removes the children of a resource that is deleted, as teardown and the garbage collector would between them.
async fn collect_garbage(executor: &mut CopyExecutor<'_>) -> Result<(), String> {
    let (owner, definition) = (executor.resource, executor.definition);
    for kind in definition.children.iter().copied() {
        let owned =
            executor.owned(kind, Role::Child).await.map_err(|error| format!("cannot list {}: {error}", kind.plural))?;
        for (name, live) in owned.into_iter().flatten() {
            let key = Key::of(kind, live.json(), &owner.namespace);
            if is_prunable(&Reference::new(kind, name), &live) {
                executor.copy.write(&key, None);
                executor.copy.due.insert(key);
            }
        }
    }
    Ok(())
}
