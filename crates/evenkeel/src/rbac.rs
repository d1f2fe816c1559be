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
        // A resource that left the cache is read once, before the children that outlived it are deleted.
        allow(definition.kind, "", &["get", "list", "watch", "patch"]);
        if !definition.guest {
            allow(definition.kind, "/status", &["patch"]);
        }
        // Where OwnerReferencesPermissionEnforcement is on, `blockOwnerDeletion` needs this.
        allow(definition.kind, "/finalizers", &["update"]);
        for neighbours in &definition.neighbours {
            allow(neighbours.kind, "", &["list", "watch"]);
        }
        for (kind, subresource, verbs) in &definition.permissions {
            allow(*kind, subresource, verbs);
        }
        for kind in &definition.children {
            allow(*kind, "", &["get", "list", "watch", "create", "patch", "delete"]);
        }
        for kind in &definition.inputs {
            allow(*kind, "", &["get", "list", "watch"]);
        }
        if definition.pods {
            allow(Kind::POD, "", &["get", "list", "watch", "patch", "delete"]);
            allow(Kind::POD, "/status", &["patch"]);
        }
    }
    let rule = |((group, resource), verbs)| json!({"apiGroups": [group], "resources": [resource], "verbs": verbs});
    verbs.into_iter().map(rule).collect()
}
