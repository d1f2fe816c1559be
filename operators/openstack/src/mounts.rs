//! Upstream's `extraMounts`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::checks::{Outcome, ensure};
use crate::pod::Pod;

const FIELD: &str = "spec.extraMounts";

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

/// The volumes and mounts that one pod gets.
pub struct Mounts {
    pub volumes: Vec<Value>,
    pub mounts: Vec<Value>,
}

impl Mounts {
    pub fn new(extra: &[ExtraMount], audiences: &[&str]) -> Self {
        let is_for_us = |entry: &&ExtraVolumes| {
            entry.propagation.is_empty()
                || entry.propagation.iter().any(|name| name == "All" || audiences.contains(&&**name))
        };
        let entries = extra.iter().flat_map(|mount| &mount.extra_vol).filter(is_for_us);
        Self {
            volumes: entries.clone().flat_map(|entry| &entry.volumes).cloned().map(Value::from).collect(),
            mounts: entries.flat_map(|entry| &entry.mounts).cloned().map(Value::from).collect(),
        }
    }

    /// Adds each once. Their order means nothing, and the engine knows that.
    pub fn add_to(self, pod: &mut Pod) -> Outcome {
        for volume in self.volumes {
            if is_new(&pod.volumes(), &volume, "name")? {
                pod.extra_volumes.push(volume);
            }
        }
        for mount in self.mounts {
            // A volume claim template has a mount and no volume.
            let has_volume = pod.volumes().iter().chain(&pod.mounts()).any(|known| known["name"] == mount["name"]);
            ensure(has_volume, FIELD, format!("add the volume {} that is mounted", mount["name"]))?;
            if is_new(&pod.mounts(), &mount, "mountPath")? {
                pod.extra_mounts.push(mount);
            }
        }
        Ok(())
    }
}

fn is_new(list: &[Value], item: &Value, key: &str) -> Outcome<bool> {
    ensure(item[key].is_string(), FIELD, format!("give each entry a {key}"))?;
    let known = list.iter().find(|known| known[key] == item[key]);
    ensure(
        known.is_none_or(|known| known == item),
        FIELD,
        format!("the {key} {} is in use; choose another", item[key]),
    )?;
    Ok(known.is_none())
}
