//! When a deleted resource may undo what it did in MariaDB or Keystone.

use evenkeel::{Kind, Observed};
use evenkeel_blocks::json::{is_terminating, items, name, text};
use serde_json::Value;

use crate::checks::{Outcome, requested};
use crate::kinds::CONTROL_PLANE;

pub const OUR_FINALIZER: &str = "evenkeel.dev/teardown";
/// That, and the garbage collector's.
const OWN_FINALIZERS: [&str; 3] = [OUR_FINALIZER, "foregroundDeletion", "orphan"];

/// A service's operator keeps its finalizer on an account or a catalog entry for as long as its pods use it.
pub fn wait_for_finalizers(observed: &Observed, kind: Kind, name: &str) -> Outcome {
    match Vec::from_iter(observed.neighbour(kind, name).into_iter().flat_map(foreign_finalizers)).join(", ") {
        none if none.is_empty() => Ok(()),
        names => Err(requested(format!("it is still in use; waiting for the finalizers {names} to go"))),
    }
}

/// The other resources of `kind` that still need what they share with `own`, which is going.
pub fn others_in_use<'a>(observed: &'a Observed, kind: Kind, own: &'a str) -> impl Iterator<Item = &'a Value> {
    let is_in_use = |other: &Value| !is_terminating(other) || foreign_finalizers(other).next().is_some();
    observed.neighbours(kind).filter(move |other| name(other) != own && is_in_use(other))
}

/// Whether the whole control plane is going. Its passwords may be gone already, as after `kubectl delete -f`.
pub fn is_teardown(observed: &Observed) -> bool {
    observed.neighbours(CONTROL_PLANE).any(is_terminating)
}

fn foreign_finalizers(object: &Value) -> impl Iterator<Item = &str> {
    // Upstream's operator for this very kind leaves this one behind when it hands over.
    let predecessor = format!("openstack.org/{}", text(&object["kind"]).to_lowercase());
    let finalizers = items(&object["metadata"]["finalizers"]).iter().map(text);
    finalizers.filter(move |finalizer| !OWN_FINALIZERS.contains(finalizer) && *finalizer != predecessor)
}
