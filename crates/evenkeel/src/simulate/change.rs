//! A write, as it is shown to people.

use serde_json::Value;

use crate::object::{Kind, Live, names, redact};

/// One object that would be written, less its status and the server's and the engine's bookkeeping.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Change {
    /// `None` if it would be created.
    pub before: Option<Value>,
    /// `None` if it would be deleted.
    pub after: Option<Value>,
    /// Whether it cannot change in place, and would be deleted and made again.
    pub remade: bool,
    /// A JSON pointer to the part whose change replaces pods.
    pub pod_template: Option<&'static str>,
}

impl Change {
    pub(super) fn new(
        kind: Kind,
        sides: [Option<Live>; 2],
        was_deleted: bool,
        pod_template: Option<&'static str>,
    ) -> Self {
        let [mut before, mut after] = sides.map(|object| object.as_ref().map(substance));
        if kind == Kind::SECRET {
            let data =
                |secret: &Option<Value>| secret.as_ref().map(|secret| secret["data"].clone()).unwrap_or_default();
            let (old, new) = (data(&before), data(&after));
            mask(&mut before, &new, "before");
            mask(&mut after, &old, "after");
        }
        before.iter_mut().chain(&mut after).for_each(redact::manifest);
        Self { remade: was_deleted && before.is_some() && after.is_some(), before, after, pod_template }
    }
}

fn mask(secret: &mut Option<Value>, other: &Value, side: &str) {
    for (key, value) in secret.iter_mut().filter_map(|secret| secret.get_mut("data")?.as_object_mut()).flatten() {
        *value = if other.get(key).is_none_or(|other| other == value) {
            "***".into()
        } else {
            format!("*** ({side})").into()
        };
    }
}

/// An object less its status and all bookkeeping.
pub fn substance(live: &Live) -> Value {
    let mut object = live.json().clone();
    let bookkeeping: [(&str, &[&str]); 3] = [
        ("", &["status"]),
        ("/metadata", &["resourceVersion", "generation", "uid", "creationTimestamp", "ownerReferences", "finalizers"]),
        // kubectl's holds the whole object, and so the values of a Secret.
        (
            "/metadata/annotations",
            &[
                names::LAST_APPLIED,
                names::INTENT,
                names::RESTART_REASON,
                names::REVISION,
                names::PENDING,
                names::KEYS,
                names::OWNER_GROUP,
            ],
        ),
    ];
    for (pointer, fields) in bookkeeping {
        if let Some(Value::Object(part)) = object.pointer_mut(pointer) {
            part.retain(|field, _| !fields.contains(&field.as_str()));
        }
    }
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.retain(|_, value| value.as_object().is_none_or(|fields| !fields.is_empty()));
    }
    object
}
