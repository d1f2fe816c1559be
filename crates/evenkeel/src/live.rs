//! An object as the API server has it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::names;

#[derive(Clone, Debug)]
pub(crate) struct Live {
    pub json: Value,
    /// We have asked for its deletion, whether or not `json` shows that yet.
    pub doomed: bool,
    /// It was deleted with `--cascade=orphan`. The mark of that in `json` is gone within moments.
    pub orphaning: bool,
}

impl Live {
    pub fn new(json: Value) -> Self {
        Self { json, doomed: false, orphaning: false }
    }

    /// An object that is nested too deeply to parse keeps enough of itself to be told so in its status.
    pub fn parse(bytes: &[u8]) -> Self {
        #[derive(Deserialize, Serialize)]
        struct Outline {
            metadata: Identity,
            #[serde(default)]
            status: Value,
        }
        #[derive(Deserialize, Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Identity {
            name: String,
            namespace: Option<String>,
            uid: String,
            resource_version: String,
            generation: Option<i64>,
            deletion_timestamp: Option<String>,
            finalizers: Option<Vec<String>>,
        }
        let outline = |_| serde_json::from_slice::<Outline>(bytes).and_then(serde_json::to_value);
        Self::new(serde_json::from_slice(bytes).or_else(outline).unwrap_or_default())
    }

    pub fn metadata(&self) -> &Value {
        &self.json["metadata"]
    }

    pub fn name(&self) -> &str {
        text(&self.metadata()["name"])
    }

    pub fn uid(&self) -> &str {
        text(&self.metadata()["uid"])
    }

    pub fn version(&self) -> &str {
        text(&self.metadata()["resourceVersion"])
    }

    pub fn annotation(&self, name: &str) -> Option<&str> {
        self.metadata()["annotations"][name].as_str()
    }

    pub fn is_terminating(&self) -> bool {
        self.doomed || self.metadata()["deletionTimestamp"].is_string()
    }

    pub fn has_finalizer(&self) -> bool {
        items(&self.metadata()["finalizers"]).iter().any(|finalizer| finalizer == names::FINALIZER)
    }

    pub fn wave(&self) -> Option<u32> {
        self.annotation(names::WAVE)?.parse().ok()
    }

    /// Whether its controller has seen its latest spec. Until then its status describes an older one.
    pub fn is_observed(&self) -> bool {
        self.json["status"]["observedGeneration"].as_i64() >= self.metadata()["generation"].as_i64()
    }

    /// The fields that we own, in the `FieldsV1` format.
    pub fn our_fields(&self) -> Option<&Value> {
        let applied = |entry: &&Value| entry["manager"] == names::MANAGER && entry["operation"] == "Apply";
        self.field_managers().find(applied).map(|entry| &entry["fieldsV1"])
    }

    /// The entries of `managedFields`, less those for status.
    pub fn field_managers(&self) -> impl Iterator<Item = &Value> {
        items(&self.metadata()["managedFields"]).iter().filter(|entry| entry["subresource"] != "status")
    }

    pub fn condition(&self, name: &str) -> Option<&Value> {
        items(&self.json["status"]["conditions"]).iter().find(|condition| condition["type"] == name)
    }

    /// One value of a Secret.
    pub fn secret_value(&self, key: &str) -> Option<Vec<u8>> {
        BASE64_STANDARD.decode(self.json["data"][key].as_str()?).ok()
    }
}

/// A string's text, and nothing for any other value.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A list's items, and none for any other value.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// As [`items`], for a list that may not be there.
pub(crate) fn items_mut(value: Option<&mut Value>) -> &mut [Value] {
    value.and_then(Value::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
}
