//! What to do when the server refuses to change a child, or does not know its kind.

use kube::api::PropagationPolicy;

use super::compare::Difference;
use crate::api::Blocked;
use crate::object::{Kind, Reference, Refusal};

const IMMUTABLE_IN_STATEFUL_SET: [&str; 4] =
    ["spec.selector", "spec.serviceName", "spec.volumeClaimTemplates", "spec.podManagementPolicy"];

/// If the child is to be deleted and made anew, the deletion's propagation policy. Validation objects alike to a value
/// and to a change, so a dry run must still accept the successor.
pub fn remake(kind: Kind, recreatable: bool, refusal: &Refusal) -> Option<PropagationPolicy> {
    match kind {
        Kind::JOB if refusal.fields.iter().any(|field| field.starts_with("spec.")) => {
            Some(PropagationPolicy::Foreground)
        }
        Kind::STATEFUL_SET if recreatable && refusal.fields.iter().any(|field| is_immutable(field)) => {
            Some(PropagationPolicy::Orphan)
        }
        _ => None,
    }
}

/// Older servers name the whole spec, and newer ones the field.
fn is_immutable(path: &str) -> bool {
    path == "spec" || IMMUTABLE_IN_STATEFUL_SET.iter().any(|field| path.starts_with(field))
}

pub fn explain(child: &Reference, found: &[Difference<'_>], refusal: &Refusal) -> Blocked {
    let changed = found.iter().filter(|difference| difference.changed).map(|difference| &difference.path);
    let paths: Vec<&String> = changed.chain(&refusal.fields).collect();
    let field = IMMUTABLE_IN_STATEFUL_SET.into_iter().find(|field| paths.iter().any(|path| path.starts_with(field)));
    match field.filter(|_| child.kind == Kind::STATEFUL_SET) {
        Some(field) => {
            let remedy = "undo the change, or delete the StatefulSet with --cascade=orphan to have it made anew";
            Blocked::stall("ImmutableField", format!("{field} of {child} cannot change; {remedy}"))
        }
        None => Blocked::stall("RequestRefused", format!("cannot update {child}: {refusal}")),
    }
}

pub fn kind_missing(child: &Reference) -> Blocked {
    let (crd, version) = (child.kind.crd_name(), child.kind.version());
    Blocked::stall("KindMissing", format!("{child} needs the CRD {crd} with version {version}; install it"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remake_goes_by_the_fields_that_are_refused_whatever_the_words() {
        let remake = |kind, field: &str, message: &str| {
            let fields = [field.to_owned()].into_iter().filter(|field| !field.is_empty()).collect();
            remake(kind, true, &Refusal { message: message.into(), code: 422, fields, is_built_in: false })
        };
        assert_eq!(remake(Kind::STATEFUL_SET, "spec", "?"), Some(PropagationPolicy::Orphan));
        assert_eq!(remake(Kind::STATEFUL_SET, "spec.volumeClaimTemplates", "?"), Some(PropagationPolicy::Orphan));
        assert_eq!(remake(Kind::STATEFUL_SET, "spec.replicas", "updates to statefulset spec for fields other"), None);
        assert_eq!(remake(Kind::JOB, "spec.template", "?"), Some(PropagationPolicy::Foreground));
        assert_eq!(remake(Kind::JOB, "", "a policy says that this field is immutable"), None);
    }
}
