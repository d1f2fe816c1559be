//! From a section's template to its child's whole spec.
//!
//! Upstream's service operators run without their webhooks, and count on the control plane to have filled in what those
//! would. Some crash if it has not.

use serde_json::{Map, Value};

use super::paths::{self, Place};
use super::spec::Spec;
use crate::images::Image;
use crate::settings::OpenStack;

/// Each fills in only what is unset. [`row`](super::row) has the notation.
pub enum Rule {
    /// This JSON.
    Default(&'static str, &'static str),
    /// The control plane's setting of the path's last name.
    Inherit(&'static str),
    /// The control plane's setting of this name.
    InheritAs(&'static str, &'static str),
    Image(&'static str, Image),
    /// The value at the second path.
    Copy(&'static str, &'static str),
    /// The only key of the map at the second path, if it has just one.
    OnlyKey(&'static str, &'static str),
    /// The value of an older field, at the second path, which is then removed.
    Renamed(&'static str, &'static str),
    /// Adds this JSON to a list, unless an item has the same `key`.
    Add(&'static str, &'static str),
    /// Adds the control plane's `extraMounts` to the child's.
    Mounts,
    /// Removes a field that upstream's samples have and its schemas do not, so it has no effect there either.
    Drop(&'static str),
    When(&'static str, &'static [Rule]),
    /// These, if upstream's operator serves the kind. Ours has its defaults in code.
    ForUpstream(&'static [Rule]),
    All(&'static [Rule]),
}

/// What rules draw on.
pub struct Context<'a> {
    pub settings: &'a OpenStack,
    pub plane: &'a Spec,
    pub namespace: &'a str,
    pub is_ours: bool,
}

impl Context<'_> {
    /// The error is the path of something in `spec` that is not an object.
    pub fn apply(&self, rules: &[Rule], spec: &mut Value) -> Result<(), String> {
        rules.iter().try_for_each(|rule| self.apply_one(rule, spec))
    }

    fn apply_one(&self, rule: &Rule, spec: &mut Value) -> Result<(), String> {
        let constant = |spec: &mut Value, path: &str, value: Value| paths::fill(spec, path, |_| value.clone());
        match *rule {
            Rule::Default(path, json) => paths::fill(spec, path, |key| self.parse(json, key)),
            Rule::Inherit(path) => constant(spec, path, self.plane.shared(path.rsplit('.').next().unwrap_or(path))),
            Rule::InheritAs(path, setting) => constant(spec, path, self.plane.shared(setting)),
            Rule::Image(path, image) => {
                let image = if self.is_ours { image } else { image.upstreams() };
                constant(spec, path, self.settings.image(image, None).into())
            }
            Rule::Copy(path, from) => constant(spec, path, paths::get(spec, from.split('.')).clone()),
            Rule::OnlyKey(path, map) => {
                let map = spec[map].as_object().filter(|map| map.len() == 1);
                constant(spec, path, map.into_iter().flat_map(Map::keys).next().cloned().into())
            }
            Rule::Renamed(path, old) => {
                paths::places(spec, old).into_iter().try_for_each(|Place { path: old, key }| {
                    let value = Some(paths::entry(spec, old)?.take()).filter(|value| value != "").unwrap_or_default();
                    paths::fill(spec, path, |its| if its == key { value.clone() } else { Value::Null })
                })
            }
            Rule::Add(list, json) => {
                let item = self.parse(json, "");
                append(spec, list, |items| {
                    Vec::from_iter(items.iter().all(|own| own["key"] != item["key"]).then_some(item))
                })
            }
            Rule::Mounts => {
                append(spec, "extraMounts", |_| self.plane.extra_mounts.iter().cloned().map(Value::from).collect())
            }
            Rule::Drop(path) => paths::places(spec, path)
                .into_iter()
                .try_for_each(|place| paths::entry(spec, place.path).map(|old| *old = Value::Null)),
            Rule::When(condition, _) if !paths::holds(spec, condition, "") => Ok(()),
            Rule::ForUpstream(_) if self.is_ours => Ok(()),
            Rule::When(_, rules) | Rule::ForUpstream(rules) | Rule::All(rules) => self.apply(rules, spec),
        }
    }

    fn parse(&self, json: &str, key: &str) -> Value {
        let key: String = key.escape_default().collect();
        serde_json::from_str(&json.replace("{namespace}", self.namespace).replace("{*}", &key)).unwrap_or_default()
    }
}

/// Something there that is no list is left for the child's schema to refuse.
fn append(spec: &mut Value, list: &str, more: impl FnOnce(&[Value]) -> Vec<Value>) -> Result<(), String> {
    match paths::entry(spec, [list])? {
        Value::Array(own) => own.extend(more(own)),
        none @ Value::Null => *none = more(&[]).into(),
        _ => {}
    }
    Ok(())
}
