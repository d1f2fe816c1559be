//! Checks the override against Kubernetes' types. An unknown field would fail the apply, and upstream drops it.

use evenkeel::Stall;
use k8s_openapi::api::apps::v1::StatefulSetSpec;
use serde_ignored::Path;
use serde_json::Value;

use super::FIELD;

/// Fields that are newer than the oldest types that we may be built with. The API server judges these.
const NEWER: [&str; 12] = [
    "bindMountOptions",
    "defaultUser",
    "evictionResponders",
    "fileKeyRef",
    "hostnameOverride",
    "mode",
    "podCertificate",
    "protocol",
    "restartPolicyRules",
    "schedulingGroup",
    "user",
    "workloadRef",
];

/// Takes out of `spec` the fields that a StatefulSet's does not have, and returns their paths.
pub fn remove_unknown_fields(spec: &mut Value) -> Result<Vec<String>, Stall> {
    drop_nulls(spec);
    let mut unknown: Vec<(String, String, String)> = Vec::new();
    let mut note = |path: Path<'_>| {
        if let Path::Map { parent, key } = &path
            && !NEWER.contains(&key.as_str())
        {
            let (pointer, field) = locate(parent);
            unknown.push((pointer, key.clone(), format!("{field}.{key}")));
        }
    };
    let typed: Result<StatefulSetSpec, _> =
        serde_path_to_error::deserialize(serde_ignored::Deserializer::new(&*spec, &mut note));
    typed.map_err(|error| Stall::invalid(&format!("{FIELD}.{}", error.path()), remedy(&error.inner().to_string())))?;
    for (parent, key, _) in &unknown {
        spec.pointer_mut(parent).and_then(Value::as_object_mut).map(|fields| fields.remove(key));
    }
    Ok(unknown.into_iter().map(|(.., field)| field).collect())
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// As a JSON pointer, and as a field's name.
fn locate(path: &Path<'_>) -> (String, String) {
    match path {
        Path::Root => (String::new(), FIELD.to_owned()),
        Path::Seq { parent, index } => {
            let (pointer, field) = locate(parent);
            (format!("{pointer}/{index}"), format!("{field}[{index}]"))
        }
        Path::Map { parent, key } => {
            let (pointer, field) = locate(parent);
            (format!("{pointer}/{key}"), format!("{field}.{key}"))
        }
        Path::Some { parent } | Path::NewtypeStruct { parent } | Path::NewtypeVariant { parent } => locate(parent),
    }
}

/// serde's own text would repeat the value.
fn remedy(error: &str) -> String {
    match error.rsplit_once("expected ").map_or("", |(_, expected)| expected) {
        "a sequence" => "write a list".to_owned(),
        "a string" => "write text, in quotes".to_owned(),
        "a boolean" => "write true or false".to_owned(),
        "i32" | "i64" => "write a whole number".to_owned(),
        "Quantity" => "write an amount such as 500m or 2Gi".to_owned(),
        "" | "IntOrString" => "write it as in a StatefulSet".to_owned(),
        "a map" => "write an object".to_owned(),
        name if name.starts_with(char::is_uppercase) => "write an object".to_owned(),
        other => format!("write {other}"),
    }
}
