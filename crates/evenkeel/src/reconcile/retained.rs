//! What becomes of the children that outlive their resource, once it is gone.

use std::collections::BTreeMap;

use kube::api::PropagationPolicy;
use tracing::info;

use super::executor::Executor;
use super::{orphan, prune};
use crate::api::Definition;
use crate::object::{ApiError, Reference, Request, ResourceId, Role, Target};

/// Deletes their next wave, for a resource that is not in the cache.
pub async fn remove_retained(
    definition: &Definition,
    id: &ResourceId,
    executor: &mut dyn Executor,
) -> Result<(), ApiError> {
    let mut children = BTreeMap::new();
    for kind in definition.children.iter().copied() {
        let owned = executor.owned(kind, Role::Child).await?.into_iter().flatten();
        children.extend(owned.map(|(name, live)| (Reference::new(kind, name), live)));
    }
    children.retain(|_, live| !live.is_of_another_group(definition.kind));
    let retained = || children.iter().filter(|(_, live)| live.outlives_owner());
    let mut wave = prune::due(retained());
    wave.retain(|(_, live)| !live.is_terminating());

    // To a filtered watch, a resource that moved to another shard looks deleted.
    let resource = Target { kind: definition.kind, namespace: id.namespace(), name: id.name(), role: Role::Resource };
    if wave.is_empty() || executor.get(resource).await?.is_some() {
        return Ok(());
    }
    if orphan::were_orphaned(definition.kind, id, &children, executor).await? {
        for (child, live) in retained() {
            let request = Request::Merge { version: live.version(), patch: &orphan::release() };
            executor.send(Target::new(Role::Child, child, id.namespace()), request).await?;
        }
        return Ok(());
    }
    for (child, live) in wave {
        executor.delete(Target::new(Role::Child, child, id.namespace()), live, PropagationPolicy::Background).await?;
        info!("deleted {child}, since its resource is gone");
    }
    Ok(())
}
