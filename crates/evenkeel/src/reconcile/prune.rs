//! Which of the children that should go may go now.

use crate::object::{Kind, Live, Reference, names};

/// Whether the engine ever deletes this child. Volumes hold data, and a copy that someone made of a child has our
/// marks without being our work.
pub fn is_prunable(reference: &Reference, live: &Live) -> bool {
    let holds_data = reference.kind == Kind::PERSISTENT_VOLUME_CLAIM || live.annotation(names::HOLDS_DATA).is_some();
    !holds_data
        && (live.is_applied() || live.is_terminating() || live.annotation(names::DELEGATED) == Some(&reference.name))
}

/// A wave goes only when all deeper ones are gone, and a child with no wave goes at once. Those that outlive their
/// owner wait for all the others, and then go by the same rule.
pub fn due<'a>(leaving: impl Iterator<Item = (&'a Reference, &'a Live)>) -> Vec<(&'a Reference, &'a Live)> {
    let leaving: Vec<_> = leaving.filter(|(child, live)| is_prunable(child, live)).collect();
    let only_retained = leaving.iter().all(|(_, live)| live.outlives_owner());
    let turn = leaving.iter().copied().filter(|(_, live)| live.outlives_owner() == only_retained);
    let deepest = turn.clone().filter_map(|(_, live)| live.wave()).max();
    turn.filter(|(_, live)| live.wave().is_none() || live.wave() == deepest).collect()
}

/// Whether the child must stay until its own dependents, such as its pods, are gone.
pub fn waits_for_dependents(reference: &Reference, live: &Live) -> bool {
    live.wave().is_some()
        && !live.outlives_owner()
        && live.annotation(names::BACKGROUND).is_none()
        && ![Kind::SECRET, Kind::CONFIG_MAP, Kind::SERVICE].contains(&reference.kind)
}

/// Whether `vanished` children may be the garbage collector's work, for a deletion that the resource's watch has yet to
/// bring. Under our finalizer that takes a foreground deletion, which is too rare to suspect for a single child, unless
/// the resource is itself an ordered child: that is how its owner deletes it.
pub fn may_be_collected(resource: &Live, vanished: usize) -> bool {
    vanished > usize::from(resource.has_finalizer() && resource.wave().is_none())
}
