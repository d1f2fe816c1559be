//! Whose schema a kind has.

use serde_json::Value;

use super::{items, names};

/// The tool with which Go operators write their CRDs marks each with this.
const GENERATOR: &str = "f:controller-gen.kubebuilder.io/version";

/// Whether a live CustomResourceDefinition has one of [our schemas](crate::Engine::crds).
///
/// Applying another operator's over ours leaves our label on it, so it also counts who last wrote the schema.
pub fn is_our_crd(crd: &Value) -> bool {
    let is_other_schema = |manager: &Value| {
        let fields = &manager["fieldsV1"];
        fields["f:metadata"]["f:annotations"][GENERATOR].is_object() && fields["f:spec"]["f:versions"].is_object()
    };
    let metadata = &crd["metadata"];
    metadata["labels"][names::SCHEMA] == names::MANAGER
        && !items(&metadata["managedFields"]).iter().any(is_other_schema)
}
