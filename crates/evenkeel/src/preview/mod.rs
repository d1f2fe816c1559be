//! What applying some manifests would lead to, worked out on a copy of the cluster.
//!
//! Each resource is planned as a pass would plan it, its children are written to the copy and taken to be ready, and
//! that repeats until nothing changes.

mod applying;
mod assume;
mod round;
mod world;

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use crate::live::{Live, text};
use crate::staff::AnyStaff;
use crate::{Definition, Kind, names, redact};
pub(crate) use round::round;
pub(crate) use world::World;
use world::{Entry, Key};

/// Each round settles one more link of a chain of dependencies, and real chains have about ten.
const MOST_ROUNDS: usize = 40;

/// What applying some manifests would lead to. See [`Engine::preview`](crate::Engine::preview).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Preview {
    /// The manifests' own objects that would change. A spec can hold passwords, and those are not masked.
    pub applied: Vec<Change>,
    /// What the operators would then write. The values of Secrets are masked.
    pub changes: Vec<Change>,
    /// Each resource that was planned.
    pub outlooks: Vec<Outlook>,
}

/// One object that would be written, less its status and the server's and the engine's bookkeeping.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Change {
    /// `None` if it would be created.
    pub before: Option<Value>,
    /// `None` if it would be deleted.
    pub after: Option<Value>,
    /// Whether it cannot change in place, and would be deleted and made again.
    pub remade: bool,
    /// A JSON pointer to the part whose change replaces pods.
    pub pod_template: Option<&'static str>,
}

/// What lies ahead of one resource.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Outlook {
    /// `Kind/namespace/name`, or `Kind/name` if it is in no namespace.
    pub resource: String,
    /// The steps in the application, in order.
    pub steps: Vec<String>,
    /// The changes to pod templates that come from a newer operator alone, and wait for the next restart.
    pub pending: Vec<String>,
    /// The paths of the fields that have no effect.
    pub unsupported: Vec<String>,
    /// Why it would be stalled.
    pub stall: Option<String>,
    /// What it would wait for. What follows from that cannot be foreseen.
    pub wait: Option<String>,
}

/// The cluster could not be read, or it refuses a manifest.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct PreviewError(pub(crate) String);

/// One resource, across the rounds.
pub(crate) struct Case {
    key: Key,
    /// As its first round found it.
    applied: Option<Live>,
    /// The application is asked once, before anything is taken to have changed.
    report: Option<Box<dyn Any + Send + Sync>>,
    outlook: Outlook,
    amendments: Vec<String>,
}

pub(crate) async fn run(
    operators: &[(Definition, Arc<dyn AnyStaff>)],
    mut world: World,
    manifests: &[Value],
) -> Result<Preview, PreviewError> {
    let kinds: Vec<Kind> = operators.iter().flat_map(|(definition, _)| definition.kinds()).collect();
    let operator_of = |kind: Kind| operators.iter().find(|(definition, _)| definition.kind == kind);
    let mut given: Vec<Key> = Vec::new();
    for manifest in manifests {
        let is_its = |kind: &&Kind| manifest["kind"] == kind.name && manifest["apiVersion"] == kind.api_version;
        let Some(kind) = kinds.iter().find(is_its) else { continue };
        let key = Key::new(*kind, text(&manifest["metadata"]["namespace"]), text(&manifest["metadata"]["name"]));
        applying::apply(&mut world, &key, manifest).await?;
        given.push(key);
    }

    let mut due: Vec<Key> = given.clone();
    // Any resource beside a changed input may be one that reads it.
    let inputs: Vec<&Key> = given.iter().filter(|key| world.is_changed(key)).collect();
    for (input, (definition, _)) in
        inputs.iter().flat_map(|input| operators.iter().map(move |operator| (input, operator)))
    {
        let may_read: bool = match operator_of(input.kind) {
            Some(_) => definition.neighbours.iter().any(|neighbours| neighbours.kind == input.kind),
            None => definition.kinds().any(|kind| kind == input.kind),
        };
        if may_read && !definition.kind.cluster_scoped {
            due.extend(world.list(definition.kind, &input.namespace, "").await?.into_iter().map(|(key, _)| key));
        }
    }

    let mut cases: BTreeMap<Key, Case> = BTreeMap::new();
    for _ in 0..MOST_ROUNDS {
        let (known, writes): (usize, usize) = (cases.len(), world.writes);
        for key in
            due.drain(..).chain(std::mem::take(&mut world.children)).filter(|key| operator_of(key.kind).is_some())
        {
            cases.entry(key.clone()).or_insert(Case {
                key,
                applied: None,
                report: None,
                outlook: Outlook::default(),
                amendments: Vec::new(),
            });
        }
        for case in cases.values_mut() {
            if let Some((definition, staff)) = operator_of(case.key.kind) {
                staff.preview(definition, case, &mut world).await?;
            }
        }
        if (cases.len(), world.writes) == (known, writes) {
            let (applied, changes): (Vec<_>, Vec<_>) = world.into_changed().partition(|(key, _)| given.contains(key));
            let [applied, changes] = [applied, changes].map(|entries| entries.into_iter().map(shown).collect());
            let outlooks = cases.into_values().map(|case| case.outlook).filter(|outlook| !outlook.resource.is_empty());
            return Ok(Preview { applied, changes, outlooks: outlooks.collect() });
        }
    }
    Err(PreviewError(
        "the plans keep changing as they are carried out; please report this, with the manifests".to_owned(),
    ))
}

fn shown((key, entry): (Key, Entry)) -> Change {
    let [mut before, mut after] = [entry.before, entry.after].map(|object| object.map(substance));
    if key.kind == Kind::SECRET {
        let data = |secret: &Option<Value>| secret.as_ref().map(|secret| secret["data"].clone()).unwrap_or_default();
        let (old, new) = (data(&before), data(&after));
        mask(&mut before, &new, "before");
        mask(&mut after, &old, "after");
    }
    before.iter_mut().chain(&mut after).for_each(redact::manifest);
    Change {
        before,
        after,
        remade: entry.remade,
        pod_template: Some(entry.pod_template).filter(|pointer| !pointer.is_empty()),
    }
}

fn mask(secret: &mut Option<Value>, other: &Value, side: &str) {
    for (key, value) in secret.iter_mut().filter_map(|secret| secret.get_mut("data")?.as_object_mut()).flatten() {
        *value = if other.get(key).is_none_or(|other| other == value) {
            "***".into()
        } else {
            format!("*** ({side})").into()
        };
    }
}

fn substance(mut object: Value) -> Value {
    let bookkeeping: [(&str, &[&str]); 3] = [
        ("", &["status"]),
        (
            "/metadata",
            &[
                "managedFields",
                "resourceVersion",
                "generation",
                "uid",
                "creationTimestamp",
                "ownerReferences",
                "finalizers",
            ],
        ),
        // kubectl's holds the whole object, and so the values of a Secret.
        (
            "/metadata/annotations",
            &[
                applying::LAST_APPLIED,
                names::INTENT,
                names::RESTART_REASON,
                names::REVISION,
                names::PENDING,
                names::KEYS,
            ],
        ),
    ];
    for (pointer, fields) in bookkeeping {
        if let Some(Value::Object(part)) = object.pointer_mut(pointer) {
            part.retain(|field, _| !fields.contains(&field.as_str()));
        }
    }
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.retain(|_, value| value.as_object().is_none_or(|fields| !fields.is_empty()));
    }
    object
}
