//! Whether a resource was deleted with `--cascade=orphan`.
//!
//! The finalizer `orphan` says so for a moment. The lasting trace is that the garbage collector takes the owner
//! reference off each child, where any other deletion leaves it or takes the child. So a resource whose deletion
//! gives us work always has a child with an owner reference: if need be an empty ConfigMap, its anchor.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::executor::Executor;
use super::intent::waves;
use crate::api::{Child, Content, Definition, Deletion, Effects, Observed};
use crate::object::{ApiError, Kind, Live, Reference, ResourceId, Role, Target, digest, items, names};

/// Leaves room in a name for the kind and the suffix.
const MAX_STEM: usize = 160;

/// Adds the anchor to a plan that needs one.
pub fn anchor(effects: &mut Effects, definition: &Definition, resource: &Live, observed: &Observed) {
    if definition.kind.cluster_scoped {
        return;
    }
    let stem: String = if resource.name().len() > MAX_STEM { digest(&resource.name()) } else { resource.name().into() };
    let name = format!("{stem}-{}-anchor", definition.kind.name.to_lowercase());
    let exists = observed.child(Kind::CONFIG_MAP, &name).is_some();

    let children = || effects.children.iter().zip(waves(&effects.children));
    // A plan does not say what a held child is, so the anchor stays for its sake.
    let is_ours_to_delete = |(child, wave): (&Child, Option<u32>)| {
        wave.is_some() || child.deletion == Deletion::AfterResource || (exists && child.body().is_none())
    };
    let is_sure_witness = |(child, wave): (&Child, Option<u32>)| {
        child.body().is_some() && child.waits_for.is_none() && child.is_collected(wave)
    };
    if (definition.finalizes || children().any(is_ours_to_delete)) && (exists || !children().any(is_sure_witness)) {
        effects.add(Reference::new(Kind::CONFIG_MAP, name), Content::Manifest(json!({}))).goes_first = true;
    }
}

/// Whether we gave this child an owner reference.
pub fn is_witness(child: &Reference, live: &Live) -> bool {
    child.kind != Kind::PERSISTENT_VOLUME_CLAIM
        && [names::WAVE, names::OUTLIVES, names::HOLDS_DATA].iter().all(|mark| live.annotation(mark).is_none())
        && live.is_applied()
}

/// Whether a witness has lost its reference to a resource of this kind.
pub fn is_orphaned(witness: &Live, owner: Kind) -> bool {
    items(&witness.metadata()["ownerReferences"]).iter().all(|reference| reference["kind"] != owner.name)
}

/// Whether the children of a deleted resource show that it was deleted with `--cascade=orphan`.
///
/// The garbage collector orphans them all before it lets the resource go, so one is enough. It is read afresh, since
/// its watch may be behind that of the resource.
pub async fn were_orphaned(
    kind: Kind,
    owner: &ResourceId,
    children: &BTreeMap<Reference, Live>,
    executor: &mut dyn Executor,
) -> Result<bool, ApiError> {
    let witnesses = children.iter().filter(|(child, live)| is_witness(child, live));
    let Some((child, _)) = witnesses.min_by_key(|(_, live)| is_orphaned(live, kind)) else { return Ok(false) };
    let found = executor.get(Target::new(Role::Child, child, owner.namespace())).await?;
    Ok(found.is_some_and(|found| is_orphaned(&found, kind)))
}

/// The merge patch that takes off the mark by which a child would be deleted once its resource is gone.
pub fn release() -> Value {
    json!({"metadata": {"annotations": {names::OUTLIVES: null}}})
}
