//! An operator's CustomResourceDefinition, from its types.

use kube_core::schema::{OptionalEnum, OptionalIntOrString, StructuralSchemaRewriter};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use schemars::transform::AddNullable;
use serde_json::{Value, json};

use crate::api::{Definition, Operator};
use crate::object::{Kind, drop_nulls, names};

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";

pub(crate) fn crd<O: Operator>(definition: &Definition) -> Value {
    let kind = definition.kind;
    let ready = |field: &str| format!(".status.conditions[?(@.type==\"Ready\")].{field}");
    let usual_columns = [
        json!({"name": "Ready", "type": "string", "jsonPath": ready("status")}),
        json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}),
        json!({"name": "Message", "type": "string", "jsonPath": ready("message")}),
    ];
    let mut spec = schema::<O::Spec>();
    set_defaults(&mut spec, &definition.defaults);
    let mut crd = json!({
        "apiVersion": Kind::CRD.api_version,
        "kind": Kind::CRD.name,
        "metadata": {"name": kind.crd_name(), "labels": {names::SCHEMA: names::MANAGER}},
        "spec": {
            "group": kind.group(),
            "scope": if kind.cluster_scoped { "Cluster" } else { "Namespaced" },
            "names": {
                "kind": kind.name,
                "plural": kind.plural,
                "singular": kind.name.to_lowercase(),
                "shortNames": definition.short_names,
            },
            "versions": [{
                "name": kind.version(),
                "served": true,
                "storage": true,
                "subresources": {"status": {}, "scale": definition.scale},
                "additionalPrinterColumns": definition.columns.iter().chain(&usual_columns).collect::<Vec<&Value>>(),
                "schema": {"openAPIV3Schema": {
                    "type": "object",
                    PRESERVE: true,
                    "required": ["spec"],
                    "properties": {"spec": spec, "status": status_schema(schema::<O::Status>())},
                    "x-kubernetes-validations": definition.rules,
                }},
            }],
        },
    });
    drop_nulls(&mut crd);
    crd
}

fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::openapi3().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let settings = settings.with_transform(AddNullable::default()).with_transform(StructuralSchemaRewriter);
    let generator = settings.with_transform(OptionalEnum).with_transform(OptionalIntOrString).into_generator();
    let mut schema = generator.into_root_schema_for::<T>().to_value();
    loosen(&mut schema);
    schema
}

/// Keeps the fields that we do not type, so none is lost. Defaults stay in code, so none is frozen into a resource.
fn loosen(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.retain(|keyword, value| match keyword.as_str() {
        "title" | "default" => false,
        "format" => !value.as_str().is_some_and(|format| format.starts_with("uint")),
        "additionalProperties" => value.as_object().is_some_and(|schema| schema.contains_key("type")),
        _ => true,
    });
    let structured = keywords.get("type").is_none_or(|name| name == "object");
    if structured
        && !keywords.contains_key("additionalProperties")
        && !keywords.contains_key("x-kubernetes-int-or-string")
    {
        keywords.insert(PRESERVE.to_owned(), true.into());
    }
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(loosen),
            ("items" | "additionalProperties", value) => loosen(value),
            _ => {}
        }
    }
}

fn set_defaults(schema: &mut Value, defaults: &Value) {
    for (name, default) in defaults.as_object().into_iter().flatten() {
        schema["properties"][name]["default"] = default.clone();
        set_defaults(&mut schema["properties"][name], default);
    }
}

fn status_schema(own: Value) -> Value {
    let mut status = json!({"type": "object", PRESERVE: true, "properties": own["properties"]});
    let string = json!({"type": "string"});
    status["properties"]["observedGeneration"] =
        json!({"type": "integer", "description": "The generation of the spec that this status describes."});
    status["properties"]["children"] =
        json!({"type": "array", "items": string, "description": "The objects made for this resource, as Kind/name."});
    status["properties"]["conditions"] = json!({
        "type": "array",
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["type"],
        "items": {
            "type": "object",
            PRESERVE: true,
            "required": ["type", "status"],
            "properties": {
                "type": string,
                "status": string,
                "reason": string,
                "message": string,
                "observedGeneration": {"type": "integer"},
                "lastTransitionTime": string,
            },
        },
    });
    status
}
