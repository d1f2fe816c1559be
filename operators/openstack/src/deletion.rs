//! When a deleted resource may undo what it did in MariaDB or Keystone.

use evenkeel::{Kind, Observed};
use evenkeel_blocks::json::{is_terminating, items, text};
use serde_json::Value;

use crate::checklist::{Outcome, requested};
use crate::kinds::CONTROL_PLANE;

/// Ours, and the garbage collector's.
const HOUSEKEEPING: [&str; 3] = ["evenkeel.dev/teardown", "foregroundDeletion", "orphan"];

/// A service's operator keeps its finalizer on an account or a catalog entry for as long as its pods use it.
pub fn unheld(observed: &Observed, kind: Kind, name: &str) -> Outcome {
    let holders: Vec<&str> = observed.neighbour(kind, name).into_iter().flat_map(holders).collect();
    match holders.join(", ") {
        none if none.is_empty() => Ok(()),
        holders => Err(requested(format!("it is still in use; waiting for the finalizers {holders} to go"))),
    }
}

/// Whether another resource still needs what it shares with one that is going.
pub fn is_in_use(other: &Value) -> bool {
    !is_terminating(other) || holders(other).next().is_some()
}

/// Whether the whole control plane is going. Its passwords may be gone already, as after `kubectl delete -f`.
pub fn is_teardown(observed: &Observed) -> bool {
    observed.neighbours(CONTROL_PLANE).any(is_terminating)
}

fn holders(object: &Value) -> impl Iterator<Item = &str> {
    // Upstream's operator for this very kind leaves this one behind when it hands over.
    let predecessor: String = format!("openstack.org/{}", text(&object["kind"]).to_lowercase());
    let finalizers = items(&object["metadata"]["finalizers"]).iter().map(text);
    finalizers.filter(move |finalizer| !HOUSEKEEPING.contains(finalizer) && *finalizer != predecessor)
}
