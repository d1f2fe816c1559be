//! The least that the engine must be allowed, for a set of operators.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::{Definition, Kind};

/// Rules for the namespaces that are served.
pub(crate) fn rules<'a>(definitions: impl Iterator<Item = &'a Definition>) -> Vec<Value> {
    let mut verbs: BTreeMap<(&str, String), BTreeSet<&str>> = BTreeMap::new();
    let mut allow = |kind: Kind, subresource: &str, allowed: &[&'static str]| {
        verbs.entry((kind.group(), format!("{}{subresource}", kind.plural))).or_default().extend(allowed);
    };
    allow(Kind::EVENT, "", &["create"]);
    for definition in definitions {
        allow(definition.kind, "", &["list", "watch", "patch"]);
        allow(definition.kind, "/status", &["patch"]);
        // Where OwnerReferencesPermissionEnforcement is on, `blockOwnerDeletion` needs this.
        allow(definition.kind, "/finalizers", &["update"]);
        for kind in &definition.children {
            allow(*kind, "", &["get", "list", "watch", "create", "patch", "delete"]);
        }
        for kind in &definition.inputs {
            let has_content: bool = [Kind::SECRET, Kind::CONFIG_MAP].contains(kind);
            allow(*kind, "", if has_content { &["get", "list", "watch"] } else { &["list", "watch"] });
        }
        if definition.pods {
            allow(Kind::POD, "", &["list", "watch", "delete"]);
            allow(Kind::POD, "/status", &["patch"]);
        }
    }
    let rule = |((group, resource), verbs)| json!({"apiGroups": [group], "resources": [resource], "verbs": verbs});
    verbs.into_iter().map(rule).collect()
}
