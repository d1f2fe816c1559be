//! Parts of a pod template.

use serde_json::{Value, json};

/// `text` as a variable's value or a word of a command. The kubelet would expand `$(NAME)`, and reads `$$` as `$`.
pub fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

/// A security context with no capabilities, no way to gain any, and a read-only root.
pub fn locked_down() -> Value {
    json!({"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}})
}

/// The `affinity` that puts the pods with these labels on different nodes where it can.
pub fn spread(labels: &Value) -> Value {
    let apart: Value = json!({"labelSelector": {"matchLabels": labels}, "topologyKey": "kubernetes.io/hostname"});
    json!({"podAntiAffinity": {
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": apart}],
    }})
}
