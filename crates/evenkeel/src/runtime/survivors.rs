//! The children that outlive their resource. Nothing else would delete them: they have no owner reference.

use std::time::Duration;

use tracing::{info, warn};

use super::Shared;
use super::api::{ApiError, Target};
use crate::Definition;
use crate::cache::View;
use crate::decide::prune::{due, is_prunable};
use crate::kind::{Reference, ResourceId};
use crate::live::Live;

const RETRY: Duration = Duration::from_secs(5);

/// Deletes the next wave of those of a resource that is not in the cache, and says when to try again.
pub async fn remove(shared: &Shared, definition: &Definition, owner: &ResourceId) -> Option<Duration> {
    let of_kind = |kind: &crate::Kind| {
        let kind: crate::Kind = *kind;
        let owned = shared.cache.owned_by(owner, kind, View::Children).into_iter();
        owned.map(move |(name, live)| (Reference::new(kind, name), live))
    };
    let children: Vec<(Reference, Live)> = definition.children.iter().flat_map(of_kind).collect();
    let survivors: Vec<(&Reference, &Live)> = children
        .iter()
        .filter(|(r, live)| live.outlives_owner() && is_prunable(r, live))
        .map(|(r, l)| (r, l))
        .collect();
    let mut wave: Vec<(&Reference, &Live)> = due(&survivors);
    wave.retain(|(_, live)| !live.is_terminating());
    if wave.is_empty() {
        return None;
    }
    let outcome: Result<(), ApiError> = delete_if_ownerless(shared, definition, owner, &wave).await;
    outcome.inspect_err(|error| warn!(%error, "cannot delete what outlived the resource")).err().map(|_| RETRY)
}

async fn delete_if_ownerless(
    shared: &Shared,
    definition: &Definition,
    owner: &ResourceId,
    wave: &[(&Reference, &Live)],
) -> Result<(), ApiError> {
    // To a filtered watch, a resource that moved to another shard looks deleted.
    if shared.api.get(Target::new(definition.kind, owner.namespace(), owner.name())).await?.is_some() {
        return Ok(());
    }
    for (child, live) in wave {
        shared.api.delete(Target::of(child, owner.namespace()), live.uid(), "Background").await?;
        shared.cache.deleted(child.kind, View::Children, live);
        info!("deleted {child}, since its resource is gone");
    }
    Ok(())
}
