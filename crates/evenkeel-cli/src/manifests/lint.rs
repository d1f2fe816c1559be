//! Finds mistakes that would otherwise be misread: a misspelt name, and text that YAML takes for a number.

use evenkeel::{Engine, Kind};
use serde_json::{Map, Value, json};

use crate::json::{name, text};
use crate::options::dns_name;
use crate::output::suggestion;

pub struct Linter {
    /// Each served kind that has a CRD of ours, with its schema.
    schemas: Vec<(Kind, Value)>,
    /// For all other kinds, and for what they share with ours.
    common: Value,
}

impl Linter {
    pub fn new(engine: &Engine) -> Self {
        let (string, any) = (json!({"type": "string"}), json!({}));
        let strings = json!({"additionalProperties": string});
        let metadata =
            json!({"properties": {"name": string, "namespace": string, "labels": strings, "annotations": strings}});
        let common = json!({"properties": {"metadata": metadata, "stringData": strings, "spec": any, "status": any}});
        let with_spec = |crd: &Value| {
            let kind = engine.kinds().find(|kind| crd["spec"]["names"]["kind"] == kind.to_string())?;
            let mut schema = common.clone();
            schema["properties"]["spec"] =
                crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"].clone();
            Some((kind, schema))
        };
        Self { schemas: engine.crds().iter().filter_map(with_spec).collect(), common }
    }

    /// The error begins with the field's path, and quotes no value.
    pub fn check(&self, object: &Value) -> Result<(), String> {
        let (kind, api_version) = (text(&object["kind"]), text(&object["apiVersion"]));
        let Some((served, schema)) = self.schemas.iter().find(|(served, _)| served.to_string() == kind) else {
            let in_group = self.schemas.iter().filter(|(served, _)| served.api_version() == api_version);
            let kinds: Vec<String> = in_group.map(|(served, _)| served.to_string()).collect();
            return match (suggestion(kind, kinds.iter().map(String::as_str)), kind) {
                (Some(remedy), _) => Err(format!("kind: there is no such kind{remedy}")),
                (None, "Secret" | "ConfigMap" | "Service") => {
                    walk("", object, &self.common).and_then(|()| check_name(object))
                }
                (None, _) => Ok(()),
            };
        };
        // Another project may have a kind of the same name.
        let [theirs, ours] =
            [api_version, served.api_version()].map(|version| version.split('/').next().unwrap_or_default());
        match (api_version == served.api_version(), suggestion(theirs, [ours])) {
            (true, _) => walk("", object, schema).and_then(|()| check_name(object)),
            (false, None) => Ok(()),
            (false, Some(_)) => Err(format!("apiVersion: it is not served; did you mean {}?", served.api_version())),
        }
    }
}

/// An input with a name that the server would refuse would seem to be missing.
fn check_name(object: &Value) -> Result<(), String> {
    dns_name(name(object)).map(drop).map_err(|remedy| format!("metadata.name: {remedy}"))
}

fn walk(path: &str, value: &Value, schema: &Value) -> Result<(), String> {
    // The parser has already turned 4.10 into 4.1, so a number is refused wherever it may have been a version.
    let is_version = || {
        schema["type"].is_null()
            && path.rsplit('.').next().is_some_and(|field| field.to_lowercase().contains("version"))
    };
    let misread =
        |what: &str| Err(format!("{}: YAML reads this as {what}; put it in quotes", path.trim_start_matches('.')));
    match value {
        Value::Number(number) if schema["type"] == "string" || (number.is_f64() && is_version()) => misread("a number"),
        Value::String(quoted) if schema["type"] == "integer" && quoted.parse::<i64>().is_ok() => {
            Err(format!("{}: write the number without quotes", &path[1..]))
        }
        Value::Bool(_) if schema["type"] == "string" => misread("true or false"),
        Value::Array(list) => list
            .iter()
            .enumerate()
            .try_for_each(|(index, item)| walk(&format!("{path}[{index}]"), item, &schema["items"])),
        Value::Object(fields) => fields.iter().try_for_each(|(field, inner)| {
            let (path, known) = (format!("{path}.{field}"), schema["properties"].get(field));
            let unused = schema["properties"]
                .as_object()
                .into_iter()
                .flat_map(Map::keys)
                .filter(|other| !fields.contains_key(*other));
            match known.is_none().then(|| suggestion(field, unused.map(String::as_str))).flatten() {
                Some(remedy) => Err(format!("{}: there is no such field{remedy}", &path[1..])),
                None if path == ".status" => Ok(()),
                None => walk(&path, inner, known.unwrap_or(&schema["additionalProperties"])),
            }
        }),
        _ => Ok(()),
    }
}
