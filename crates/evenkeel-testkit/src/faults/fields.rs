//! The fields of a schema, each with specs in which it has another value.

use serde_json::{Value, json};

/// One of these suits most fields: a name, an amount, a URL or a number.
const CANDIDATE_STRINGS: [&str; 4] = ["walked", "2Gi", "https://walked.example.com", "2"];
const INVALID_STRING: &str = "not\n a '\"value\" $(x) ${x} /../";

pub struct Field {
    /// `spec.users[].name`, with `*` for the key of a map.
    pub path: String,
    pub candidates: Vec<Value>,
    pub invalid: Option<Value>,
    /// It is an unset boolean or enumeration, so one candidate equals its default and has no effect.
    pub hides_default: bool,
}

/// From the root of the spec to a field, with the schema of each.
type Steps<'a> = Vec<(Step, &'a Value)>;

#[derive(Clone)]
enum Step {
    Key(String),
    /// The first item, which is added if there is none.
    First,
}

impl Field {
    pub fn all(schema: &Value, spec: &Value, hints: &Value) -> Vec<Self> {
        let mut fields: Vec<Self> = Vec::new();
        descend("spec".to_owned(), schema, spec, hints, &Vec::new(), &mut |path, schema, current, steps| {
            let hinted = hints.as_object().into_iter().flatten().filter(|(part, _)| path.contains(*part));
            let hint = hinted.max_by_key(|(part, _)| part.len()).map(|(_, hint)| hint);
            let values = hint.map_or_else(
                || values(schema, current),
                |hint| Vec::from_iter(Some(hint.clone()).filter(|hint| !hint.is_null())),
            );
            let invalid: Option<Value> = match schema["type"].as_str() {
                Some("string") => Some(INVALID_STRING.into()),
                Some("integer") => Some((-1).into()),
                _ => None,
            };
            fields.push(Self {
                hides_default: current.is_null() && (schema["type"] == "boolean" || schema["enum"].is_array()),
                invalid: invalid.filter(|_| !values.is_empty()).map(|value| with_value(spec, steps, value)),
                candidates: values
                    .into_iter()
                    .filter(|value| value != current)
                    .map(|value| with_value(spec, steps, value))
                    .collect(),
                path,
            });
        });
        fields
    }
}

fn descend<'a>(
    path: String,
    schema: &'a Value,
    current: &Value,
    hints: &Value,
    steps: &Steps<'a>,
    leaf: &mut impl FnMut(String, &Value, &Value, &Steps<'a>),
) {
    let mut step = |name: &str, next: Step, inner: &'a Value, current: &Value| {
        descend(format!("{path}{name}"), inner, current, hints, &[&steps[..], &[(next, inner)]].concat(), leaf)
    };
    match (
        schema["properties"].as_object().filter(|fields| !fields.is_empty()),
        schema.get("additionalProperties"),
        schema.get("items"),
    ) {
        _ if !hints[&path].is_null() => leaf(path, schema, current, steps),
        (Some(fields), ..) => fields
            .iter()
            .for_each(|(name, inner)| step(&format!(".{name}"), Step::Key(name.clone()), inner, &current[name])),
        (_, Some(inner), _) => {
            let key = current.as_object().and_then(|entries| entries.keys().next()).map_or("walked", String::as_str);
            step(".*", Step::Key(key.to_owned()), inner, &current[key]);
        }
        (_, _, Some(inner)) => step("[]", Step::First, inner, &current[0]),
        _ => leaf(path, schema, current, steps),
    }
}

fn values(schema: &Value, current: &Value) -> Vec<Value> {
    match (schema["enum"].as_array(), schema["type"].as_str()) {
        (Some(choices), _) => choices.iter().filter(|choice| !choice.is_null()).cloned().collect(),
        (_, Some("boolean")) => vec![true.into(), false.into()],
        (_, Some("integer" | "number")) => vec![(current.as_i64().unwrap_or(1) + 1).into(), 0.into(), 1000.into()],
        (_, Some("object")) => vec![json!({"walked": "yes"})],
        _ => CANDIDATE_STRINGS.map(Value::from).into(),
    }
}

/// `spec` with `value` at the end of `steps`. An object that has to be added on the way gets the fields that it needs.
fn with_value(spec: &Value, steps: &Steps<'_>, value: Value) -> Value {
    let mut spec = spec.clone();
    let mut place = &mut spec;
    for (next, schema) in steps {
        if matches!(next, Step::First) && place.get(0).is_none() {
            *place = json!([null]);
        }
        place = match next {
            Step::Key(key) => &mut place[key],
            Step::First => &mut place[0],
        };
        if place.is_null() {
            *place = minimal_value(schema);
        }
    }
    *place = value;
    spec
}

fn minimal_value(schema: &Value) -> Value {
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    match schema["type"].as_str() {
        Some("object") => required.map(|name| (name, minimal_value(&schema["properties"][name]))).collect(),
        Some("array") => json!([]),
        _ => values(schema, &Value::Null).into_iter().next().unwrap_or_default(),
    }
}
