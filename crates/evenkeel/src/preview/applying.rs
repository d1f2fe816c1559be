//! What `kubectl apply` would make of a manifest. The server works it out, in a dry run.

use percent_encoding::utf8_percent_encode;
use serde_json::{Value, json};

use super::world::{Key, World};
use super::{PreviewError, assume};
use crate::decide::intent::normalize;
use crate::live::{items, text};
use crate::names;
use crate::runtime::api::{ApiError, ESCAPED};

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub async fn apply(world: &mut World, key: &Key, manifest: &Value) -> Result<(), PreviewError> {
    let before: Option<Value> = world.entry(key).await?.before.clone();
    let mut patch: Value = manifest.clone();
    normalize(key.kind, &mut patch);
    let (format, query): (&str, String) = match before.as_ref().map_or(Some("kubectl"), applier) {
        Some(manager) => (
            "application/apply-patch+yaml",
            format!("force=true&fieldManager={}", utf8_percent_encode(manager, ESCAPED)),
        ),
        None => {
            let last: &str = before.as_ref().map_or("", |live| text(&live["metadata"]["annotations"][LAST_APPLIED]));
            let mut last: Value = serde_json::from_str(last).unwrap_or_default();
            normalize(key.kind, &mut last);
            unset_dropped(&mut patch, &last);
            ("application/merge-patch+json", "fieldManager=kubectl".to_owned())
        }
    };
    let after: Value = match world.api.try_patch(key.target(), format, &query, &patch).await {
        Ok(after) => after,
        Err(ApiError::Gone) if before.is_none() => {
            world.list(key.kind, &key.namespace, "").await?;
            if world.lacks(key.kind) {
                return Err(PreviewError(format!("{key}: the cluster does not have this kind; install its CRD")));
            }
            // Its namespace has yet to be made.
            assume::created(key, patch)
        }
        Err(error) => return Err(PreviewError(format!("{key} cannot be applied: {error}"))),
    };
    world.write(key, Some(after));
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
        .filter(|_| live["metadata"]["annotations"][LAST_APPLIED].is_null())
}

/// Makes a merge patch remove the fields that were applied last time and are not now.
fn unset_dropped(patch: &mut Value, last: &Value) {
    let (Some(patch), Some(last)) = (patch.as_object_mut(), last.as_object()) else { return };
    for (field, old) in last {
        // Others' entries in these stay.
        let is_shared: bool = ["labels", "annotations"].contains(&field.as_str());
        unset_dropped(patch.entry(field).or_insert(if is_shared { json!({}) } else { Value::Null }), old);
    }
}
