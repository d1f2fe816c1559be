//! From a resource as it is stored to the operator's types.

use k8s_openapi::jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::{Definition, Resource, Stall, explain_decoding};
use crate::object::{Live, names, text};

/// A resource in the operator's types, and the paths of the fields that those types have no place for.
pub struct Decoded<Spec> {
    pub resource: Resource<Spec>,
    pub unsupported: Vec<String>,
}

pub fn decode<Spec: DeserializeOwned>(definition: &Definition, live: &Live) -> Result<Decoded<Spec>, Stall> {
    let spec = &live.json()["spec"];
    if spec.is_null() {
        return Err(Stall::invalid(
            "spec",
            "is missing, or is nested more than 120 levels deep; write one that is not",
        ));
    }
    let is_usual = |field: &&String| ["apiVersion", "kind", "metadata", "spec", "status"].contains(&field.as_str());
    let fields = live.json().as_object().into_iter().flat_map(serde_json::Map::keys);
    let mut unsupported: Vec<String> = fields.filter(|field| !is_usual(field)).cloned().collect();
    let mut note = |path: serde_ignored::Path<'_>| {
        let (path, value) = locate(&path, spec);
        let says_nothing = value.is_null()
            || value.as_array().is_some_and(Vec::is_empty)
            || value.as_object().is_some_and(serde_json::Map::is_empty);
        if !says_nothing {
            unsupported.push(path);
        }
    };
    let spec: Spec =
        serde_path_to_error::deserialize(serde_ignored::Deserializer::new(spec, &mut note)).map_err(|error| {
            let path = format!("spec.{}", error.path());
            Stall::invalid(path.trim_end_matches('.'), explain_decoding(&error.inner().to_string()))
        })?;
    let metadata = live.metadata();
    let time = |field: &str| text(&metadata[field]).parse::<Timestamp>().ok().map(Into::into);
    let mut resource = Resource {
        name: live.name().to_owned(),
        namespace: metadata["namespace"].as_str().unwrap_or("default").to_owned(),
        uid: live.uid().to_owned(),
        status: if definition.finalizes { live.json()["status"].clone() } else { Value::Null },
        created: time("creationTimestamp"),
        deleted: time("deletionTimestamp"),
        labels: Deserialize::deserialize(&metadata["labels"]).unwrap_or_default(),
        annotations: Deserialize::deserialize(&metadata["annotations"]).unwrap_or_default(),
        spec,
    };
    // It is the slot of its owner, and must not be passed on to its own children.
    resource.labels.remove(names::HASH_SLOT);
    // The other fields of someone else's kind are for its own controller.
    unsupported.retain(|_| !definition.is_external);
    Ok(Decoded { resource, unsupported })
}

fn locate<'a>(path: &serde_ignored::Path<'_>, spec: &'a Value) -> (String, &'a Value) {
    use serde_ignored::Path;
    match path {
        Path::Root => ("spec".to_owned(), spec),
        Path::Seq { parent, index } => {
            let (path, list) = locate(parent, spec);
            (format!("{path}[{index}]"), &list[*index])
        }
        Path::Map { parent, key } => {
            let (path, object) = locate(parent, spec);
            (format!("{path}.{key}"), &object[key])
        }
        Path::Some { parent } | Path::NewtypeStruct { parent } | Path::NewtypeVariant { parent } => {
            locate(parent, spec)
        }
    }
}

/// A field that does not decode gets its default, and the others keep their values.
pub fn decode_status<Status: Default + Serialize + DeserializeOwned>(stored: &Value) -> Status {
    Status::deserialize(stored).unwrap_or_else(|_| {
        let mut good = serde_json::to_value(Status::default()).unwrap_or_default();
        for (name, value) in stored.as_object().filter(|_| good.is_object()).into_iter().flatten() {
            let mut with_it = good.clone();
            with_it[name] = value.clone();
            if Status::deserialize(&with_it).is_ok() {
                good = with_it;
            }
        }
        Status::deserialize(&good).unwrap_or_default()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::object::Kind;

    #[derive(Deserialize)]
    struct Spec {
        #[expect(dead_code)]
        parts: Vec<Option<Part>>,
    }

    #[derive(Deserialize)]
    struct Part {
        #[expect(dead_code)]
        size: u32,
    }

    fn decoded(spec: Value) -> Result<Vec<String>, String> {
        decode::<Spec>(&Definition::new(Kind::SERVICE), &Live::new(json!({"spec": spec})))
            .map(|d| d.unsupported)
            .map_err(|stall| stall.0.message().to_owned())
    }

    #[test]
    fn unknown_fields_are_named_unless_they_are_empty() {
        let spec = json!({"parts": [{"size": 1}, {"size": 2, "colour": "red"}], "none": [], "off": false});
        assert_eq!(decoded(spec).unwrap(), ["spec.off", "spec.parts[1].colour"]);
    }

    #[test]
    fn an_error_names_the_field_and_never_quotes_its_value() {
        let error = |spec| decoded(spec).unwrap_err();
        assert_eq!(
            error(json!({"parts": [{"size": "hunter2"}]})),
            "spec.parts[0].size: write a whole number that is in range"
        );
        assert_eq!(error(json!({"parts": "hunter2, expected x"})), "spec.parts: write a sequence");
        assert_eq!(error(json!({})), "spec: add the field `parts`");
    }

    #[test]
    fn a_status_field_that_does_not_decode_resets_no_other() {
        #[derive(Debug, Default, PartialEq, Deserialize, Serialize)]
        struct Status {
            members: u32,
            version: String,
        }
        let status = decode_status::<Status>(&json!({"members": "three", "version": "8.0", "children": []}));
        assert_eq!(status, Status { members: 0, version: "8.0".into() });
    }
}
