//! Parts of a container.

use serde_json::{Value, json};

/// `text` as a variable's value or a word of a command. The kubelet would expand `$(NAME)`, and reads `$$` as `$`.
pub fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

/// A security context with no capabilities, no way to gain any, and a read-only root.
pub fn locked_down() -> Value {
    json!({"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}})
}
