//! Upstream's `extraMounts`.

use evenkeel_blocks::json::{items, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::checklist::{Outcome, ensure};
use crate::pod::Pod;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ExtraMount {
    name: Option<String>,
    region: Option<String>,
    extra_vol: Vec<ExtraVolumes>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct ExtraVolumes {
    /// Who gets them. Everyone does if it is empty.
    propagation: Vec<String>,
    extra_vol_type: Option<String>,
    volumes: Vec<Map<String, Value>>,
    mounts: Vec<Map<String, Value>>,
}

/// Adds those that are for one of `audiences`, each once. Their order means nothing, and the engine knows that.
pub fn add(pod: &mut Pod, extra: &[ExtraMount], audiences: &[&str]) -> Outcome {
    let is_for_us = |entry: &&ExtraVolumes| {
        entry.propagation.is_empty()
            || entry.propagation.iter().any(|name| name == "All" || audiences.contains(&&**name))
    };
    for entry in extra.iter().flat_map(|mount| &mount.extra_vol).filter(is_for_us) {
        for volume in entry.volumes.iter().cloned().map(Value::from) {
            if is_new(&pod.template["spec"]["volumes"], &volume, "name")? {
                pod.add_volume(text(&volume["name"]), volume.clone());
            }
        }
        for mount in entry.mounts.iter().cloned().map(Value::from) {
            if is_new(&pod.container()["volumeMounts"], &mount, "mountPath")? {
                pod.add_mount(mount);
            }
        }
    }
    Ok(())
}

fn is_new(list: &Value, item: &Value, key: &str) -> Outcome<bool> {
    ensure(item[key].is_string(), "spec.extraMounts", format!("give each entry a {key}"))?;
    let twin: Option<&Value> = items(list).iter().find(|known| known[key] == item[key]);
    ensure(
        twin.is_none_or(|twin| twin == item),
        "spec.extraMounts",
        format!("the {key} {} is in use; choose another", item[key]),
    )?;
    Ok(twin.is_none())
}
