//! Whether a resource was deleted with `--cascade=orphan`.
//!
//! The finalizer `orphan` says so for a moment. The lasting trace is that the garbage collector takes the owner
//! reference off each child, where any other deletion leaves it or takes the child. So a resource whose deletion
//! gives us work always has a child with an owner reference: if need be an empty ConfigMap, its anchor.

use serde_json::json;

use super::intent::waves;
use crate::child::Child;
use crate::digest::digest;
use crate::kind::Reference;
use crate::live::{Live, items};
use crate::plan::Effects;
use crate::{Definition, Kind, Observed, names};

/// Leaves room in a name for the kind and the suffix.
const MAX_STEM: usize = 160;

/// Adds the anchor to a plan that needs one.
pub fn anchor(effects: &mut Effects, definition: &Definition, resource: &Live, observed: &Observed) {
    if resource.uid().is_empty() || definition.kind.cluster_scoped {
        return;
    }
    let stem: String = if resource.name().len() > MAX_STEM { digest(&resource.name()) } else { resource.name().into() };
    let name: String = format!("{stem}-{}-anchor", definition.kind.name.to_lowercase());
    let exists: bool = observed.child(Kind::CONFIG_MAP, &name).is_some();

    let children = || effects.children.iter().zip(waves(&effects.children));
    // A plan does not say what a held child is, so the anchor stays for its sake.
    let is_ours_to_delete =
        |(child, wave): (&Child, Option<u32>)| wave.is_some() || child.outlives || (exists && child.body.is_none());
    let is_sure_witness = |(child, wave): (&Child, Option<u32>)| {
        child.body.is_some() && child.blocked.is_none() && child.is_collected(wave)
    };
    if (definition.finalizes || children().any(is_ours_to_delete)) && (exists || !children().any(is_sure_witness)) {
        effects.add(Reference::new(Kind::CONFIG_MAP, name), Some(json!({}))).goes_first = true;
    }
}

/// Whether we gave this child an owner reference.
pub fn is_witness(child: &Reference, live: &Live) -> bool {
    child.kind != Kind::PERSISTENT_VOLUME_CLAIM
        && [names::WAVE, names::OUTLIVES, names::HOLDS_DATA].iter().all(|mark| live.annotation(mark).is_none())
        && live.our_fields().is_some()
}

/// Whether a witness has lost its reference to a resource of this kind.
pub fn is_orphaned(witness: &Live, owner: Kind) -> bool {
    items(&witness.metadata()["ownerReferences"]).iter().all(|reference| reference["kind"] != owner.name)
}
