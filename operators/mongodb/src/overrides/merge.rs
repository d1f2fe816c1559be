//! Which parts of a StatefulSet are merged, and which are replaced.

use serde_json::{Value, json};

/// The lists that are merged, each with a JSON pointer to its items' key. Any other is replaced.
const KEYED: [(&str, &str); 8] = [
    (".containers", "/name"),
    (".initContainers", "/name"),
    (".volumes", "/name"),
    (".env", "/name"),
    (".volumeMounts", "/mountPath"),
    (".ports", "/containerPort"),
    (".readinessGates", "/conditionType"),
    (".volumeClaimTemplates", "/metadata/name"),
];
/// The objects that are replaced, even by an empty one. Any other is merged.
const WHOLE: [&str; 7] = [
    ".template.spec.securityContext",
    ".securityContext.capabilities",
    ".resources.limits",
    ".resources.requests",
    ".affinity.podAntiAffinity",
    ".volumes[]",
    ".env[]",
];

/// `path` is where the two are in the StatefulSet.
pub fn merge(ours: &mut Value, theirs: &Value, path: &str) {
    let is_whole = |path: &str| WHOLE.iter().any(|end| path.ends_with(end));
    let key = KEYED.iter().find(|(end, _)| path.ends_with(end)).map(|(_, key)| *key);
    match (ours, theirs, key) {
        (_, Value::Null, _) => {}
        (ours, _, _) if is_whole(path) => *ours = theirs.clone(),
        (Value::Object(ours), Value::Object(theirs), _) => {
            for (name, value) in theirs {
                let path = format!("{path}.{name}");
                if *value != json!({}) || is_whole(&path) {
                    merge(ours.entry(name).or_insert(Value::Null), value, &path);
                }
            }
        }
        (Value::Array(ours), Value::Array(theirs), Some(key)) => {
            // `/data/` is `/data`.
            let id = |item: &Value| item.pointer(key).map(|id| id.to_string().trim_end_matches(['"', '/']).to_owned());
            for item in theirs {
                match ours.iter_mut().find(|known| id(known) == id(item)) {
                    Some(known) => merge(known, item, &format!("{path}[]")),
                    None => ours.push(item.clone()),
                }
            }
        }
        // Upstream cannot tell an empty value from an absent one, so charts leave them in.
        (Value::String(_) | Value::Array(_), _, _) if *theirs == "" || *theirs == json!([]) => {}
        (ours, _, _) => *ours = theirs.clone(),
    }
}
