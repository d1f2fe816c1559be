//! From a plan's child to the object that is applied.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value, json};

use super::template;
use crate::api::{Child, Definition, Deletion, Effects};
use crate::object::{HashSlot, Kind, Live, Reference, ResourceId, digest, drop_nulls, items_mut, keyed_digest, names};

/// The entry of the Secret that holds a resource's key for digests.
pub const DIGEST_KEY: &str = "key";

pub fn digest_key_name(kind: Kind, resource: &str) -> String {
    format!("{resource}-{}-digest-key", kind.name.to_lowercase())
}

/// How resources are divided among processes, as far as their children show it.
#[derive(Clone, Debug, Default)]
pub struct Division {
    /// The keys of the labels that the selector names.
    pub selector_labels: Vec<String>,
    pub is_sharded: bool,
}

impl Division {
    /// One process serves them all.
    pub const NONE: &Self = &Self { selector_labels: Vec::new(), is_sharded: false };
}

/// What all children of one resource are marked with.
pub struct Stamp<'a> {
    pub definition: &'a Definition,
    pub owner: &'a ResourceId,
    pub parent: &'a Live,
    pub division: &'a Division,
}

impl Stamp<'_> {
    pub fn owner_reference(&self) -> Value {
        json!({
            "apiVersion": self.definition.kind.api_version,
            "kind": self.definition.kind.name,
            "name": self.owner.name(),
            "uid": self.parent.uid(),
            "controller": true,
            "blockOwnerDeletion": true,
        })
    }
}

/// A child as we mean it to be.
pub struct Intent {
    pub kind: Kind,
    pub body: Value,
    /// Changes when the meaning does. A workload's has a second part, for its pod template alone.
    pub digest: String,
}

impl Intent {
    /// `wave` is `None` for a child whose order does not matter, and `inputs` comes from [`input_digests`].
    pub fn new(child: &Child, mut body: Value, stamp: &Stamp<'_>, wave: Option<u32>, inputs: Option<String>) -> Self {
        let (reference, kind) = (&child.reference, child.reference.kind);
        normalize(kind, &mut body);
        body["apiVersion"] = kind.api_version.into();
        body["kind"] = kind.name.into();

        let metadata = &mut body["metadata"];
        let (namespace, name) = reference.location(stamp.owner.namespace());
        (metadata["namespace"], metadata["name"]) = (namespace.into(), name.into());
        mark(metadata, stamp.owner);
        // A plan may have copied it from another resource's child.
        metadata["labels"].as_object_mut().map(|labels| labels.remove(names::HASH_SLOT));
        for key in &stamp.division.selector_labels {
            if let Some(value) = stamp.parent.metadata()["labels"].get(key) {
                metadata["labels"][key] = value.clone();
            }
        }
        metadata["annotations"][names::OWNER_GROUP] = stamp.definition.kind.group().into();
        match child.deletion {
            Deletion::WithResource => {}
            Deletion::AfterResource => metadata["annotations"][names::OUTLIVES] = "true".into(),
            Deletion::Never => metadata["annotations"][names::HOLDS_DATA] = "true".into(),
        }
        if child.is_background {
            metadata["annotations"][names::BACKGROUND] = "true".into();
        }
        if let Some(wave) = wave {
            metadata["annotations"][names::WAVE] = wave.to_string().into();
        }
        if child.is_collected(wave) && !stamp.parent.uid().is_empty() {
            metadata["ownerReferences"] = json!([stamp.owner_reference()]);
        }
        if kind.has_pod_template()
            && let Some(revision) = stamp.definition.revision_mark()
        {
            metadata["annotations"][names::REVISION] = revision.into();
        }

        if let Some((secret, field)) = &child.makes_secret {
            // Wave 0 goes last, so its controller is no longer there to make it again.
            let mut marks = json!({
                "labels": body["metadata"]["labels"],
                "annotations": {names::DELEGATED: secret, names::WAVE: "0", names::OWNER_GROUP: stamp.definition.kind.group()},
            });
            mark(&mut marks, stamp.owner);
            if child.deletion == Deletion::AfterResource {
                marks["annotations"][names::OUTLIVES] = "true".into();
            }
            body["spec"][field] = marks;
        }
        if let Some((inputs, template)) = inputs.zip(child.template.and_then(|pointer| body.pointer_mut(pointer))) {
            template["metadata"]["annotations"][names::INPUTS] = inputs.into();
        }
        let mut template_digest = String::new();
        if let Some(template) = template::of_mut(kind, &mut body) {
            if stamp.definition.pods {
                mark(&mut template["metadata"], stamp.owner);
            }

            template::canonicalize(template);
            template_digest = digest(template);
        }
        let mut intent = Self { kind, body, digest: String::new() };
        intent.seal(&template_digest);
        intent
    }

    /// A child gets this label as it is made or never, and keeps it, since some operators pass a change of labels on
    /// to their pods. So it is no part of the digest.
    pub fn label_hash_slot(&mut self, stamp: &Stamp<'_>, live: Option<&Live>) {
        if live.map_or(stamp.division.is_sharded, |live| live.metadata()["labels"][names::HASH_SLOT].is_string()) {
            self.body["metadata"]["labels"][names::HASH_SLOT] = HashSlot::of(stamp.owner).to_string().into();
        }
    }

    fn seal(&mut self, template_digest: &str) {
        let labels = self.body["metadata"]["labels"].as_object_mut();
        let hash_slot: Option<Value> = labels.and_then(|labels| labels.remove(names::HASH_SLOT));
        self.digest = digest_without_secrets(self.kind, &mut self.body);
        if !template_digest.is_empty() {
            self.digest = format!("{}.{template_digest}", self.digest);
        }
        self.body["metadata"]["annotations"][names::INTENT] = self.digest.as_str().into();
        if let Some(hash_slot) = hash_slot {
            self.body["metadata"]["labels"][names::HASH_SLOT] = hash_slot;
        }
    }

    /// Empty unless it is a workload.
    pub fn template_digest(&self) -> &str {
        template_part(&self.digest)
    }

    /// Puts the template that was last applied to `live` in place of the planned one.
    pub fn keep_template(&mut self, template: Value, live: &Live) {
        self.body["spec"]["template"] = template;
        self.seal(applied_template_digest(live));
    }

    /// Spells the intent as the live object does wherever both mean the same, since another spelling would roll pods.
    pub fn follow(&mut self, live: &Live) {
        if let Some(template) = template::of_mut(self.kind, &mut self.body) {
            template::follow(template, &live.json()["spec"]["template"]);
        }
    }

    pub fn has_secret_values(&self) -> bool {
        self.kind == Kind::SECRET
    }
}

/// The digest of the pod template that was last applied to a workload.
pub fn applied_template_digest(live: &Live) -> &str {
    template_part(live.annotation(names::INTENT).unwrap_or_default())
}

fn template_part(digest: &str) -> &str {
    digest.split_once('.').map_or("", |(_, template)| template)
}

/// The annotation that changes when one of the inputs that `child` restarts on does. With no key, it has placeholders.
pub fn input_digests(child: &Child, key: Option<&[u8]>) -> String {
    let digest = |value| key.map_or_else(|| "<keyed digest>".to_owned(), |key| keyed_digest(key, value));
    let digests: BTreeMap<&String, String> =
        child.restarts_on.iter().map(|(name, value)| (name, digest(value))).collect();
    json!(digests).to_string()
}

/// Each child's depth among the dependencies, or `None` if it has none and is none.
pub fn waves(children: &[Child]) -> Vec<Option<u32>> {
    let mut waves = vec![None; children.len()];
    for (index, child) in children.iter().enumerate() {
        waves[index] = child.after.iter().map(|dependency| *waves[dependency.0].get_or_insert(0) + 1).max();
    }
    waves
}

/// As [`waves`], but half a plan does not show all that depends on a child, so there the live one counts.
pub fn live_waves(effects: &Effects, live: &BTreeMap<Reference, Live>) -> Vec<Option<u32>> {
    let is_renewal = |child: &Child| child.generated().is_some_and(|secret| secret.is_renewal);
    let kept = |child: &Child| live.get(&child.reference).filter(|_| effects.holds_rest || is_renewal(child))?.wave();
    waves(&effects.children)
        .into_iter()
        .zip(&effects.children)
        .map(|(wave, child)| wave.or_else(|| kept(child)))
        .collect()
}

/// Brings a manifest to the form in which the server stores it and lists its fields.
pub fn normalize(kind: Kind, body: &mut Value) {
    drop_nulls(body);
    let Some(fields) = body.as_object_mut() else { return };
    fields.remove("status");
    if kind == Kind::SECRET
        && let Some(Value::Object(plain)) = fields.remove("stringData")
        && let Value::Object(data) = fields.entry("data").or_insert_with(|| Map::new().into())
    {
        let encode = |value: Value| value.as_str().map_or(value.clone(), |text| BASE64_STANDARD.encode(text).into());
        data.extend(plain.into_iter().map(|(key, value)| (key, encode(value))));
    }
    // k8s-openapi writes these into each claim template, where the server has no use for them.
    for claim in items_mut(body.pointer_mut("/spec/volumeClaimTemplates").filter(|_| kind == Kind::STATEFUL_SET)) {
        claim
            .as_object_mut()
            .into_iter()
            .for_each(|claim| claim.retain(|field, _| field != "apiVersion" && field != "kind"));
    }
    if kind == Kind::SERVICE {
        template::default_protocols(items_mut(body.pointer_mut("/spec/ports")));
    }
}

pub fn mark(metadata: &mut Value, owner: &ResourceId) {
    metadata["labels"][names::MANAGED_BY] = names::MANAGER.into();
    metadata["annotations"][names::OWNER] = owner.as_str().into();
}

/// An unkeyed digest of a password can be reversed by guessing, and more people can read annotations than values.
fn digest_without_secrets(kind: Kind, body: &mut Value) -> String {
    let Some(data) = body.get_mut("data").filter(|_| kind == Kind::SECRET).map(Value::take) else {
        return digest(body);
    };
    body["data"] = data.as_object().into_iter().flat_map(Map::keys).cloned().collect();
    let digest = digest(body);
    body["data"] = data;
    digest
}
