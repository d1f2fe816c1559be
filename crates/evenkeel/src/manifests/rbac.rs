//! The least that the engine must be allowed, for a set of operators.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::api::Definition;
use crate::object::Kind;

/// Verbs, by group and resource.
type Verbs = BTreeMap<(&'static str, String), BTreeSet<&'static str>>;

/// Rules by the namespace that they are needed in. `None` is the whole cluster, there and in `served`.
pub(crate) fn rules<'a>(
    definitions: impl Iterator<Item = &'a Definition>,
    served: Option<&str>,
) -> BTreeMap<Option<String>, Vec<Value>> {
    let mut scopes: BTreeMap<Option<String>, Verbs> = BTreeMap::new();
    let mut allow = |elsewhere: Option<&str>, kind: Kind, subresource: &str, allowed: &[&'static str]| {
        let scope = served.filter(|_| !kind.cluster_scoped).map(|served| elsewhere.unwrap_or(served));
        let verbs: &mut Verbs = scopes.entry(scope.map(str::to_owned)).or_default();
        verbs.entry((kind.group(), format!("{}{subresource}", kind.plural))).or_default().extend(allowed);
    };
    allow(None, Kind::CRD, "", &["list", "watch"]);
    for definition in definitions {
        allow(definition.kind.cluster_scoped.then_some("default"), Kind::EVENT, "", &["create"]);
        // A resource that left the cache is read once, before the children that outlived it are deleted.
        allow(None, definition.kind, "", &["get", "list", "watch", "patch"]);
        if !definition.is_external {
            allow(None, definition.kind, "/status", &["patch"]);
        }
        // Where OwnerReferencesPermissionEnforcement is on, `blockOwnerDeletion` needs this.
        allow(None, definition.kind, "/finalizers", &["update"]);
        for neighbours in &definition.neighbours {
            allow(neighbours.namespace.as_deref(), neighbours.kind, "", &["list", "watch"]);
        }
        for (kind, subresource, verbs) in &definition.permissions {
            allow(None, *kind, subresource, verbs);
        }
        for kind in &definition.children {
            allow(None, *kind, "", &["get", "list", "watch", "create", "patch"]);
            if *kind != Kind::PERSISTENT_VOLUME_CLAIM {
                allow(None, *kind, "", &["delete"]);
            }
        }
        if definition.children.contains(&Kind::STATEFUL_SET) {
            allow(None, Kind::CONTROLLER_REVISION, "", &["get", "create", "delete"]);
        }
        for kind in &definition.inputs {
            allow(None, *kind, "", &["get", "list", "watch"]);
        }
        if definition.pods {
            allow(None, Kind::POD, "", &["get", "list", "watch"]);
        }
    }
    let rule = |((group, resource), verbs)| json!({"apiGroups": [group], "resources": [resource], "verbs": verbs});
    scopes.into_iter().map(|(scope, verbs)| (scope, verbs.into_iter().map(rule).collect())).collect()
}
