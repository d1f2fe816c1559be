//! A kind's page, from its CRD.

use serde_json::{Value, json};

use super::cell;
use crate::json::{items, text};

pub fn api_version(crd: &Value) -> String {
    format!("{}/{}", text(&crd["spec"]["group"]), text(&crd["spec"]["versions"][0]["name"]))
}

pub fn page(crd: &Value) -> String {
    let names = &crd["spec"]["names"];
    let short: String =
        items(&names["shortNames"]).iter().map(|name| format!(" kubectl also calls it `{}`.", text(name))).collect();
    let mut page = format!("# {}\n\nIts `apiVersion` is `{}`.{short}\n", text(&names["kind"]), api_version(crd));
    for part in ["spec", "status"] {
        let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"][part];
        let about = schema["description"].as_str().map(|about| format!("{}\n\n", cell(about))).unwrap_or_default();
        page += &format!("\n## {part}\n\n{about}| Field | Type | Meaning |\n|---|---|---|\n{}", rows(schema, ""));
    }
    page
}

/// One for each field under `schema`, at any depth.
fn rows(schema: &Value, prefix: &str) -> String {
    let row = |(name, field): (&String, &Value)| {
        let required = if items(&schema["required"]).contains(&json!(name)) { ", required" } else { "" };
        let below = match (&field["items"], &field["additionalProperties"]) {
            // These are the same for every kind.
            _ if name == "conditions" => String::new(),
            (Value::Null, Value::Null) => rows(field, &format!("{prefix}{name}.")),
            (Value::Null, entry) => rows(entry, &format!("{prefix}{name}.NAME.")),
            (item, _) => rows(item, &format!("{prefix}{name}[].")),
        };
        format!("| `{prefix}{name}` | {}{required} | {} |\n{below}", form(field), cell(text(&field["description"])))
    };
    schema["properties"].as_object().into_iter().flatten().map(row).collect()
}

fn form(schema: &Value) -> String {
    let choices: Vec<&str> = items(&schema["enum"]).iter().filter_map(Value::as_str).collect();
    match text(&schema["type"]) {
        _ if !choices.is_empty() => format!("`{}`", choices.join("` or `")),
        "array" => format!("list of {}", form(&schema["items"])),
        "object" if schema["additionalProperties"].is_object() => {
            format!("map of {}", form(&schema["additionalProperties"]))
        }
        "" if schema["x-kubernetes-int-or-string"] == true => "integer or string".to_owned(),
        "" => "any".to_owned(),
        name => name.to_owned(),
    }
}
