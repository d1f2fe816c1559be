//! An object as the API server has it.

use std::sync::{Arc, OnceLock};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::json::{items, text};
use super::packed::Packed;
use super::{Kind, names, parse};

/// It is parsed when it is first looked into, and most passes never look into most children.
#[derive(Clone, Debug)]
pub(crate) struct Live {
    packed: Option<Packed>,
    json: OnceLock<Arc<Value>>,
    /// Half of a typical object, and needed only to decide on a write. So `json` leaves it out.
    managed_fields: OnceLock<Arc<Value>>,
    pub meta: Meta,
}

/// What is known of an object without parsing it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Meta {
    /// Its resource version, or 0 if that is not a number.
    pub version: u64,
    /// Changes whenever anything but its status may have. It is 0 if that cannot be told.
    pub live_hash: u64,
    /// It has a deletion timestamp, or we have asked for one.
    pub terminating: bool,
    /// It was deleted with `--cascade=orphan`. The mark of that on the object is gone within moments.
    pub orphaning: bool,
    /// It is known to have fields that we applied.
    pub applied: bool,
    /// It is known that nobody else has written anything but its status.
    pub sole_manager: bool,
}

impl Live {
    pub fn new(mut json: Value) -> Self {
        let meta = Meta { terminating: json["metadata"]["deletionTimestamp"].is_string(), ..Meta::default() };
        let metadata = json.get_mut("metadata").and_then(Value::as_object_mut);
        let managed_fields = metadata.and_then(|metadata| metadata.remove("managedFields")).unwrap_or_default();
        Self { packed: None, json: Arc::new(json).into(), managed_fields: Arc::new(managed_fields).into(), meta }
    }

    pub fn parse(bytes: &[u8]) -> Self {
        Self { managed_fields: Arc::new(parse::managed_fields(bytes)).into(), ..Self::new(parse::object(bytes)) }
    }

    pub fn packed(packed: Packed, meta: Meta) -> Self {
        Self { packed: Some(packed), json: OnceLock::new(), managed_fields: OnceLock::new(), meta }
    }

    pub fn json(&self) -> &Value {
        self.json.get_or_init(|| self.unpacked(parse::object))
    }

    pub fn managed_fields(&self) -> &[Value] {
        items(self.managed_fields.get_or_init(|| self.unpacked(parse::managed_fields)))
    }

    fn unpacked(&self, parse: fn(&[u8]) -> Value) -> Arc<Value> {
        Arc::new(self.packed.as_ref().map_or(Value::Null, |packed| parse(&packed.unpack())))
    }

    /// All of it, with `managedFields`.
    pub fn to_value(&self) -> Value {
        let mut whole = self.json().clone();
        whole["metadata"]["managedFields"] = self.managed_fields().into();
        whole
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
        self.packed.clone().map_or_else(|| self.clone(), |packed| Self::packed(packed, self.meta))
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
        self.meta.terminating
    }

    /// Whether it is another group's resource that owns it, of the same kind and name as ours.
    pub fn is_of_another_group(&self, owner: Kind) -> bool {
        self.annotation(names::OWNER_GROUP).is_some_and(|group| group != owner.group())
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

    /// Whether any of its fields are ours.
    pub fn is_applied(&self) -> bool {
        self.meta.applied || self.our_fields().is_some()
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
