//! What becomes of the children that the garbage collector does not take, once their resource is deleted.

use std::time::Duration;

use serde_json::Value;
use tracing::{info, warn};

use super::Shared;
use super::api::{ApiError, Target};
use crate::cache::View;
use crate::decide::orphan::{is_orphaned, is_witness};
use crate::decide::prune::{due, is_prunable};
use crate::kind::{Reference, ResourceId};
use crate::live::Live;
use crate::{Definition, Kind, names};

const RETRY: Duration = Duration::from_secs(5);

type Children<'a> = [(&'a Reference, &'a Live)];

/// Deletes the next wave of those that outlived a resource that is not in the cache, and says when to try again.
pub async fn remove(shared: &Shared, definition: &Definition, owner: &ResourceId) -> Option<Duration> {
    let of_kind = |kind: &Kind| {
        let kind: Kind = *kind;
        let owned = shared.cache.owned_by(owner, kind, View::Children).into_iter();
        owned.map(move |(name, live)| (Reference::new(kind, name), live))
    };
    let children: Vec<(Reference, Live)> = definition.children.iter().flat_map(of_kind).collect();
    let children: Vec<(&Reference, &Live)> = children.iter().map(|(child, live)| (child, live)).collect();
    let outcome: Result<(), ApiError> = delete_if_ownerless(shared, definition, owner, &children).await;
    outcome.inspect_err(|error| warn!(%error, "cannot delete what outlived the resource")).err().map(|_| RETRY)
}

async fn delete_if_ownerless(
    shared: &Shared,
    definition: &Definition,
    owner: &ResourceId,
    children: &Children<'_>,
) -> Result<(), ApiError> {
    let mut survivors: Vec<(&Reference, &Live)> = children.to_vec();
    survivors.retain(|(child, live)| live.outlives_owner() && is_prunable(child, live));
    let mut wave: Vec<(&Reference, &Live)> = due(&survivors);
    wave.retain(|(_, live)| !live.is_terminating());
    // To a filtered watch, a resource that moved to another shard looks deleted.
    if wave.is_empty() || shared.api.get(Target::new(definition.kind, owner.namespace(), owner.name())).await?.is_some()
    {
        return Ok(());
    }
    if were_orphaned(shared, definition, owner, children).await? {
        return spare(shared, owner, children).await;
    }
    for (child, live) in wave {
        shared.api.delete(Target::of(child, owner.namespace()), live.uid(), "Background").await?;
        shared.cache.deleted(child.kind, View::Children, live);
        info!("deleted {child}, since its resource is gone");
    }
    Ok(())
}

/// Whether the children of a deleted resource show that it was deleted with `--cascade=orphan`.
///
/// The garbage collector orphans them all before it lets the resource go, so one is enough. It is read afresh, since
/// its watch may be behind that of the resource.
pub async fn were_orphaned(
    shared: &Shared,
    definition: &Definition,
    owner: &ResourceId,
    children: &Children<'_>,
) -> Result<bool, ApiError> {
    let witnesses = children.iter().filter(|(child, live)| is_witness(child, live));
    let Some((child, _)) = witnesses.min_by_key(|(_, live)| is_orphaned(live, definition.kind)) else {
        return Ok(false);
    };
    let found = shared.api.get(Target::of(child, owner.namespace())).await?;
    Ok(found.is_some_and(|found| is_orphaned(&found.live(), definition.kind)))
}

/// Takes off the mark by which a child would be deleted once the resource is gone.
pub async fn spare(shared: &Shared, owner: &ResourceId, children: &Children<'_>) -> Result<(), ApiError> {
    for (child, live) in children.iter().filter(|(_, live)| live.outlives_owner()) {
        let mut annotations: Value = live.metadata()["annotations"].clone();
        annotations.as_object_mut().map(|annotations| annotations.remove(names::OUTLIVES));
        let (ticket, target) = (shared.cache.ticket(child.kind, View::Children), Target::of(child, owner.namespace()));
        let reply = shared.api.set_metadata(target, live, "annotations", annotations).await?;
        shared.cache.wrote(child.kind, View::Children, ticket, &reply);
    }
    Ok(())
}
