//! A StatefulSet that is made anew over running pods must have their template, and so what others added to it.

use serde_json::{Value, json};

use super::fields::graft;
use super::intent::{Intent, Stamp};
use super::ownership;
use crate::object::{Kind, Live, Reference, items, names};

const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

/// Where a StatefulSet is kept between its deletion and its successor, so that a crash loses nothing. Whoever can
/// write this kind can change a StatefulSet's pods already.
pub fn record_name(set: &Reference) -> Reference {
    Reference::new(Kind::CONTROLLER_REVISION, format!("{}-predecessor", set.name))
}

/// The ControllerRevision that keeps `live`. It has no labels, so no StatefulSet takes it for one of its own.
pub fn record(set: &Reference, live: &Live, stamp: &Stamp<'_>) -> Value {
    let mut data = json!({"metadata": live.metadata(), "spec": live.json()["spec"], "status": live.json()["status"]});
    data["metadata"]["managedFields"] = match ownership::is_being_adopted(live) {
        true => ownership::transferred(set.kind, live),
        false => live.managed_fields().into(),
    };
    let metadata = json!({
        "name": record_name(set).name,
        "annotations": {names::OWNER: stamp.owner.as_str()},
        "ownerReferences": [stamp.owner_reference()],
    });
    json!({"apiVersion": "apps/v1", "kind": "ControllerRevision", "metadata": metadata, "revision": 0, "data": data})
}

/// The intent with the fields of `predecessor`'s other managers. A create makes all fields ours, so the successor
/// names their real owners in an annotation, and its digest is one that calls for an update.
pub fn successor(intent: &Intent, predecessor: &Live) -> Value {
    let mut body = intent.body.clone();
    let mut entries: Vec<Value> = predecessor.field_managers().cloned().collect();
    for entry in &mut entries {
        let is_ours = entry["manager"] == names::MANAGER;
        let set = &mut entry["fieldsV1"];
        // Whoever put a finalizer on the old one has let it go.
        set.get_mut("f:metadata").and_then(Value::as_object_mut).map(|set| set.remove("f:finalizers"));
        if is_ours {
            json_patch::merge(set, &json!({"f:metadata": {"f:annotations": {format!("f:{}", names::INTENT): {}}}}));
        } else {
            graft(&mut body, predecessor.json(), set);
        }
    }
    let annotations = &mut body["metadata"]["annotations"];
    annotations[names::INHERITED] = Value::from(entries).to_string().into();
    annotations[names::INTENT] = format!("inherited.{}", intent.template_digest()).into();
    body
}

/// For a [`successor`], the merge patch that gives each field back to its manager.
pub fn hand_back(child: &Reference, live: &Live) -> Option<Value> {
    let inherited = live.annotation(names::INHERITED).filter(|_| child.kind == Kind::STATEFUL_SET)?;
    let entries: Value = serde_json::from_str(inherited).unwrap_or_default();
    Some(json!({"metadata": {"managedFields": entries, "annotations": {names::INHERITED: null}}}))
}

/// What the pods that a StatefulSet left still show of it: the last `kubectl rollout restart`.
pub fn from_orphans(set: &Reference, pods: &[Live]) -> Option<Live> {
    let is_orphan = |pod: &&Live| {
        pod.name().rsplit_once('-').is_some_and(|(stem, _)| stem == set.name)
            && items(&pod.metadata()["ownerReferences"]).is_empty()
    };
    let restarted = pods.iter().filter(is_orphan).filter_map(|pod| pod.annotation(RESTARTED_AT)).max()?;
    let fields =
        json!({"f:spec": {"f:template": {"f:metadata": {"f:annotations": {format!("f:{RESTARTED_AT}"): {}}}}}});
    let entry = |manager: &str, operation: &str, fields: Value| {
        json!({
            "manager": manager,
            "operation": operation,
            "apiVersion": set.kind.api_version,
            "fieldsType": "FieldsV1",
            "fieldsV1": fields,
        })
    };
    let entries = [entry(names::MANAGER, "Apply", json!({})), entry("kubectl-rollout", "Update", fields)];
    Some(Live::new(json!({
        "metadata": {"managedFields": entries},
        "spec": {"template": {"metadata": {"annotations": {RESTARTED_AT: restarted}}}},
    })))
}
