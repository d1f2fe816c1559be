//! What `kubectl apply` would make of a manifest. The server works it out, in a dry run.

use kube::api::Patch;
use serde_json::{Value, json};

use super::assume;
use super::copy::{ClusterCopy, Key};
use crate::api::Mode;
use crate::object::{ApiError, Live, items, names, text};
use crate::reconcile::normalize;

/// The error completes "Kind/name cannot be applied: …".
pub async fn apply(copy: &mut ClusterCopy, key: &Key, manifest: &Value) -> Result<(), ApiError> {
    let before = copy.entry(key).await?.before.as_ref().map(Live::to_value);
    let mut body = manifest.clone();
    normalize(key.kind, &mut body);
    let (manager, patch) = match before.as_ref().map_or(Some("kubectl"), applier) {
        Some(manager) => (manager, Patch::Apply(&body)),
        None => {
            let last = before.as_ref().map_or("", |live| text(&live["metadata"]["annotations"][names::LAST_APPLIED]));
            let mut last: Value = serde_json::from_str(last).unwrap_or_default();
            normalize(key.kind, &mut last);
            unset_dropped(&mut body, &last);
            ("kubectl", Patch::Merge(&body))
        }
    };
    let tried = match &copy.client {
        Some(client) => client.try_patch(key.target(), manager, &patch).await,
        None => Err(ApiError::Gone),
    };
    let after = match tried {
        Err(ApiError::Gone) if before.is_none() => match copy.list(key.kind, &key.namespace, "").await {
            // Its namespace has yet to be made.
            Ok(()) => assume::created(key, body, Mode::Preview),
            Err(ApiError::Gone) => {
                return Err(ApiError::Unavailable("the cluster does not have this kind; install its CRD".to_owned()));
            }
            Err(error) => return Err(error),
        },
        tried => tried?,
    };
    copy.write(key, Some(Live::new(after)));
    Ok(())
}

/// Whoever keeps the object by server-side apply, as Flux does, if kubectl's own way was not used.
fn applier(live: &Value) -> Option<&str> {
    let has_substance =
        |entry: &Value| ["f:spec", "f:data", "f:stringData"].iter().any(|field| entry["fieldsV1"][field].is_object());
    let applies =
        |entry: &&Value| entry["operation"] == "Apply" && entry["manager"] != names::MANAGER && has_substance(entry);
    let entries = items(&live["metadata"]["managedFields"]).iter();
    entries
        .filter(applies)
        .find_map(|entry| entry["manager"].as_str())
        .filter(|_| live["metadata"]["annotations"][names::LAST_APPLIED].is_null())
}

/// Makes a merge patch remove the fields that were applied last time and are not now.
fn unset_dropped(patch: &mut Value, last: &Value) {
    let (Some(patch), Some(last)) = (patch.as_object_mut(), last.as_object()) else { return };
    for (field, old) in last {
        // Others' entries in these stay.
        let is_shared = ["labels", "annotations"].contains(&field.as_str());
        unset_dropped(patch.entry(field).or_insert(if is_shared { json!({}) } else { Value::Null }), old);
    }
}
