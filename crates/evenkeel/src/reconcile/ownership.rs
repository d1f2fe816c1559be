//! Whose object is this?

use serde_json::{Map, Value, json};

use super::intent::Stamp;
use crate::api::{Blocked, Definition, Stall};
use crate::object::{Kind, Live, Reference, is_object_name, items, names};

/// Managers whose fields are not the former owner's: a claim's bound volume, or the mark of `kubectl rollout restart`.
const KEEPERS: [&str; 3] = ["kube-controller-manager", "kube-scheduler", "kubectl-rollout"];

#[derive(Debug, PartialEq, Eq)]
pub enum Claim {
    Ours,
    /// Someone else's, with permission to take it over.
    Adoptable,
    /// It belongs to a deleted resource of the same name, and the garbage collector is coming for it.
    Leftover,
    Foreign,
}

/// `recorded` says whether the resource's status lists the object as a child.
pub fn claim(object: &Live, Stamp { definition, owner, parent, .. }: &Stamp<'_>, recorded: bool) -> Claim {
    let owner_uid = parent.uid();
    let namesake = |reference: &&Value| reference["kind"] == owner.kind() && reference["name"] == owner.name();
    let referenced = items(&object.metadata()["ownerReferences"])
        .iter()
        .find(namesake)
        .filter(|_| !owner_uid.is_empty())
        .map(|reference| reference["uid"] == owner_uid);
    let applied = object.is_applied();
    match object.annotation(names::OWNER) {
        Some(named) if named != owner.as_str() || object.is_of_another_group(definition.kind) => Claim::Foreign,
        Some(_) if referenced == Some(false) => Claim::Leftover,
        Some(_) => Claim::Ours,
        // Permission to take it over is for its own namespace's resources.
        None if object.metadata()["namespace"] != owner.namespace() && !(applied && recorded) => Claim::Foreign,
        None if object.annotation(names::ADOPT) == Some("true") => Claim::Adoptable,
        // Another operator made it for this very resource.
        None if !applied && referenced == Some(true) && parent.annotation(names::ADOPT) == Some("true") => {
            Claim::Adoptable
        }
        // Our marks were stripped from it.
        None if applied && (recorded || referenced == Some(true)) => Claim::Ours,
        None => Claim::Foreign,
    }
}

/// Whether an object that we may write is still someone else's.
pub fn is_being_adopted(object: &Live) -> bool {
    object.annotation(names::OWNER).is_none() && (object.annotation(names::ADOPT).is_some() || !object.is_applied())
}

/// For a wanted name that a [`Claim::Foreign`] object has.
pub fn name_taken(child: &Reference, object: &Live) -> Blocked {
    let message = match object.annotation(names::OWNER) {
        _ if child.name.contains('/') => format!("{child} exists and is not this resource's; choose another name"),
        Some(owner) => format!("{child} belongs to {owner}; rename one of the two resources"),
        None => format!(
            "{child} exists, and evenkeel did not make it; annotate it with {}=true to hand it over, or choose another name",
            names::ADOPT
        ),
    };
    Blocked::stall("NameTaken", message)
}

/// `managedFields` in which every field is ours, so that the next apply removes those that we do not want.
pub fn transferred(kind: Kind, object: &Live) -> Value {
    let mut fields: Map<String, Value> = Map::new();
    let stays =
        |entry: &&Value| entry["subresource"].is_string() || KEEPERS.iter().any(|keeper| entry["manager"] == *keeper);
    let (kept, taken): (Vec<&Value>, Vec<&Value>) = object.managed_fields().iter().partition(stays);
    taken.iter().for_each(|entry| unite(&mut fields, &entry["fieldsV1"]));
    // Finalizers are promises that other controllers made.
    if let Some(Value::Object(metadata)) = fields.get_mut("f:metadata") {
        metadata.remove("f:finalizers");
    }
    let ours = json!({
        "manager": names::MANAGER,
        "operation": "Apply",
        "apiVersion": kind.api_version,
        "fieldsType": "FieldsV1",
        "fieldsV1": fields,
    });
    kept.into_iter().cloned().chain([ours]).collect()
}

fn unite(into: &mut Map<String, Value>, set: &Value) {
    for (name, part) in set.as_object().into_iter().flatten() {
        if let Value::Object(into) = into.entry(name).or_insert_with(|| Map::new().into()) {
            unite(into, part);
        }
    }
}

/// Refuses a name that no child of this operator can have.
pub fn check_name(definition: &Definition, child: &Reference) -> Result<(), Stall> {
    let message = match child.name.split_once('/') {
        Some((namespace, _)) if !definition.reaches(namespace) => {
            format!("{child} is in a namespace that evenkeel may not write to")
        }
        _ if is_object_name(child.location("").1) => return Ok(()),
        _ => format!(
            "{:?} cannot name a {}; choose a name of at most 253 lower-case letters, digits, '-' and '.'",
            child.name, child.kind
        ),
    };
    Err(Stall::new("InvalidChild", message))
}
