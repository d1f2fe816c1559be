//! Reads the few fields that are needed of other people's objects, as structs.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::json::generation;

/// Declares structs with some of an object's fields, whose names are in camel case there. A field that is missing, null
/// or of another type gets its default, so an odd object stalls nothing and its other fields still count.
///
/// ```
/// evenkeel_blocks::partial! { struct PoolStatus { cluster_id: String, node_ids: Vec<u32> } }
///
/// let pool = serde_json::json!({"status": {"clusterId": "id", "nodeIds": null}});
/// let status: PoolStatus = evenkeel_blocks::partial::status_of(&pool);
/// assert!(status.cluster_id == "id" && status.node_ids.is_empty());
/// ```
#[macro_export]
macro_rules! partial {
    ($($(#[$outer:meta])* $vis:vis struct $name:ident { $($(#[$inner:meta])* $field:ident: $type:ty),* $(,)? })*) => {$(
        #[derive(Default, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        $(#[$outer])*
        $vis struct $name {
            $($(#[$inner])* #[serde(deserialize_with = "evenkeel_blocks::partial::or_default")] $vis $field: $type),*
        }
    )*};
}

#[doc(hidden)]
pub fn or_default<'de, T: Default + Deserialize<'de>, D: Deserializer<'de>>(field: D) -> Result<T, D::Error> {
    Ok(T::deserialize(field).unwrap_or_default())
}

/// An object's spec. The fields that `T` does not have are not decoded.
pub fn spec_of<'a, T: Default + Deserialize<'a>>(object: &'a Value) -> T {
    T::deserialize(&object["spec"]).unwrap_or_default()
}

/// The same for its status.
pub fn status_of<'a, T: Default + Deserialize<'a>>(object: &'a Value) -> T {
    T::deserialize(&object["status"]).unwrap_or_default()
}

partial! {
    /// One entry of a list of conditions, with the fields that Kubernetes gives it.
    #[allow(missing_docs)]
    pub struct Condition {
        r#type: String, status: String, reason: String, message: String, observed_generation: Option<i64>
    }
}

impl Condition {
    /// Its reason, and its message if it has one.
    pub(crate) fn explanation(&self) -> String {
        format!("{}: {}", self.reason, self.message).trim_end_matches(": ").to_owned()
    }
}

/// A list of conditions.
#[derive(Default, Deserialize)]
pub struct Conditions(Vec<Condition>);

impl Conditions {
    /// The one of this type.
    pub fn get(&self, name: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.r#type == name)
    }

    /// The one of this type and status.
    pub fn with(&self, name: &str, status: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.r#type == name && condition.status == status)
    }

    /// The one of this type, unless it describes an older generation of `object`.
    pub(crate) fn current(&self, object: &Value, name: &str) -> Option<&Condition> {
        let is_current = |seen| Some(seen) >= generation(object);
        self.0.iter().find(|condition| condition.r#type == name && condition.observed_generation.is_none_or(is_current))
    }
}
