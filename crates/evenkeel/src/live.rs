//! An object as the API server has it.

use std::sync::OnceLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::cache::packed::Packed;
use crate::{names, parse};

/// It is parsed when it is first looked into, and most passes never look into most children.
#[derive(Clone, Debug)]
pub(crate) struct Live {
    packed: Option<Packed>,
    json: OnceLock<Value>,
    /// Half of a typical object, and needed only to decide on a write. So `json` leaves it out.
    managed_fields: OnceLock<Value>,
    pub outline: Outline,
}

/// What is known of an object without parsing it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Outline {
    /// Its resource version, or 0 if that is not a number.
    pub version: u64,
    /// Changes whenever anything but its status may have. It is 0 if that cannot be told.
    pub essence: u64,
    /// It has a deletion timestamp, or we have asked for one.
    pub terminating: bool,
    /// It was deleted with `--cascade=orphan`. The mark of that on the object is gone within moments.
    pub orphaning: bool,
}

impl Live {
    pub fn new(mut json: Value) -> Self {
        let outline = Outline { terminating: json["metadata"]["deletionTimestamp"].is_string(), ..Outline::default() };
        let managed_fields: Value = json.pointer_mut("/metadata/managedFields").map(Value::take).unwrap_or_default();
        Self { packed: None, json: json.into(), managed_fields: managed_fields.into(), outline }
    }

    pub fn parse(bytes: &[u8]) -> Self {
        Self { managed_fields: parse::managed_fields(bytes).into(), ..Self::new(parse::object(bytes)) }
    }

    pub fn packed(packed: Packed, outline: Outline) -> Self {
        Self { packed: Some(packed), json: OnceLock::new(), managed_fields: OnceLock::new(), outline }
    }

    pub fn json(&self) -> &Value {
        self.json.get_or_init(|| self.unpacked(parse::object))
    }

    pub fn managed_fields(&self) -> &[Value] {
        items(self.managed_fields.get_or_init(|| self.unpacked(parse::managed_fields)))
    }

    fn unpacked(&self, parse: fn(&[u8]) -> Value) -> Value {
        self.packed.as_ref().map_or(Value::Null, |packed| parse(&packed.unpack()))
    }

    /// Frees the parsed tree, which is some fifty times the size of the packed bytes.
    pub fn fold(&mut self) {
        if self.packed.is_some() {
            self.json.take();
            self.managed_fields.take();
        }
    }

    /// A copy to keep.
    pub fn folded(&self) -> Self {
        self.packed.clone().map_or_else(|| self.clone(), |packed| Self::packed(packed, self.outline))
    }

    pub fn metadata(&self) -> &Value {
        &self.json()["metadata"]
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
        self.outline.terminating
    }

    pub fn has_finalizer(&self) -> bool {
        items(&self.metadata()["finalizers"]).iter().any(|finalizer| finalizer == names::FINALIZER)
    }

    pub fn wave(&self) -> Option<u32> {
        self.annotation(names::WAVE)?.parse().ok()
    }

    pub fn outlives_owner(&self) -> bool {
        self.annotation(names::OUTLIVES).is_some()
    }

    /// Whether its controller has seen its latest spec. Until then its status describes an older one.
    pub fn is_observed(&self) -> bool {
        self.json()["status"]["observedGeneration"].as_i64() >= self.metadata()["generation"].as_i64()
    }

    /// The fields that we own, in the `FieldsV1` format.
    pub fn our_fields(&self) -> Option<&Value> {
        self.our_entry().map(|entry| &entry["fieldsV1"])
    }

    /// The entry of `managedFields` for what we applied.
    pub fn our_entry(&self) -> Option<&Value> {
        self.field_managers().find(|entry| entry["manager"] == names::MANAGER && entry["operation"] == "Apply")
    }

    /// The entries of `managedFields`, less those for status.
    pub fn field_managers(&self) -> impl Iterator<Item = &Value> {
        self.managed_fields().iter().filter(|entry| entry["subresource"] != "status")
    }

    pub fn condition(&self, name: &str) -> Option<&Value> {
        items(&self.json()["status"]["conditions"]).iter().find(|condition| condition["type"] == name)
    }

    /// One value of a Secret.
    pub fn secret_value(&self, key: &str) -> Option<Vec<u8>> {
        BASE64_STANDARD.decode(self.json()["data"][key].as_str()?).ok()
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
