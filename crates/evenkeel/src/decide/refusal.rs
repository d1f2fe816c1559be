//! What to do when the server refuses to change a child, or does not know its kind.

use super::compare::Difference;
use crate::kind::Reference;
use crate::{Kind, Stall};

/// The server's refusal to change these does not say which it was.
const IMMUTABLE_IN_STATEFUL_SET: [&str; 4] =
    ["spec.selector", "spec.serviceName", "spec.volumeClaimTemplates", "spec.podManagementPolicy"];

/// If the child is to be deleted and made anew, the deletion's propagation policy.
pub fn remake(kind: Kind, recreatable: bool, refusal: &str) -> Option<&'static str> {
    if kind == Kind::JOB && refusal.contains("field is immutable") {
        return Some("Foreground");
    }
    (recreatable && refusal.contains("updates to statefulset spec for fields other")).then_some("Orphan")
}

pub fn explain(child: &Reference, found: &[Difference<'_>], refusal: &str) -> Stall {
    let changes =
        |field: &&str| found.iter().any(|difference| difference.changed && difference.path.starts_with(field));
    match IMMUTABLE_IN_STATEFUL_SET.into_iter().find(changes).filter(|_| child.kind == Kind::STATEFUL_SET) {
        Some(field) => {
            let remedy: &str = "undo the change, or delete the StatefulSet with --cascade=orphan to have it made anew";
            Stall::new("ImmutableField", format!("{field} of {child} cannot change; {remedy}"))
        }
        None => Stall::new("RequestRefused", format!("cannot update {child}: {refusal}")),
    }
}

pub fn kind_missing(child: &Reference) -> Stall {
    let (crd, version) = (child.kind.crd_name(), child.kind.version());
    Stall::new("KindMissing", format!("{child} needs the CRD {crd} with version {version}; install it"))
}
