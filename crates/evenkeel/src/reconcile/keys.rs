//! Key material that goes missing is restored or reported, and is never replaced unasked.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::action::Action;
use super::ownership;
use crate::api::{Blocked, GeneratedSecret};
use crate::object::{Kind, Live, Reference, ResourceId, listed, names, text};
use crate::pki::Files;

/// The reason of the stall.
pub const LOST: &str = "KeyLost";

/// A Secret's values, as base64.
pub type Data = BTreeMap<String, String>;

/// What is left of a Secret that the engine fills.
pub struct Salvage {
    /// The live values that can be used, and remembered ones in place of those that are missing.
    pub data: Data,
    /// The keys that it had, that cannot be made again, and that are nowhere to be found.
    pub lost: Vec<String>,
}

/// `existed` says whether the resource's status lists the Secret.
pub fn salvage(secret: &GeneratedSecret, live: Option<&Live>, existed: bool, remembered: &Data) -> Salvage {
    let noted = live.and_then(|live| live.annotation(names::KEYS));
    let mut had: BTreeSet<String> = match noted {
        Some(keys) => keys.split(',').map(str::to_owned).collect(),
        None if existed || live.map_or(secret.existed, |live| !ownership::is_being_adopted(live)) => {
            secret.entries().collect()
        }
        None => BTreeSet::new(),
    };
    had.retain(|key| secret.is_irreplaceable(key));

    let mut data = live.map(data).unwrap_or_default();
    data.retain(|_, value| !value.is_empty());
    if let Some(managed) = &secret.managed {
        let mut usable = files(&data);
        // One that someone added is none of ours, and could move the others from their places.
        if noted.is_some() && had.iter().any(|key| managed.is_irreplaceable(key)) {
            let expected = managed.entries();
            usable.retain(|key, _| had.contains(key) || expected.contains(key) || !managed.is_irreplaceable(key));
        }
        managed.discard_damaged(&mut usable);
        data.retain(|key, _| usable.contains_key(key) || secret.random.contains_key(key));
    }
    let is_replaceable = !secret.entries().any(|key| secret.is_irreplaceable(&key));
    for (key, value) in remembered.iter().filter(|(key, _)| live.is_none() || is_replaceable || had.contains(*key)) {
        data.entry(key.clone()).or_insert_with(|| value.clone());
    }
    let is_stale = |key: &String| live.is_none() && !remembered.is_empty() && !remembered.contains_key(key);
    let lost: Vec<String> = had.into_iter().filter(|key| !data.contains_key(key) && !is_stale(key)).collect();
    Salvage { data, lost }
}

pub fn data(secret: &Live) -> Data {
    let entries = secret.json()["data"].as_object().into_iter().flatten();
    entries.map(|(key, value)| (key.clone(), text(value).to_owned())).collect()
}

/// The values that are text.
pub fn files(data: &Data) -> Files {
    data.iter().filter_map(|(key, value)| Some((key.clone(), decode(value)?))).collect()
}

fn decode(value: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(value).ok()?).ok()
}

/// Permission to replace a Secret's keys is for one loss, so it is taken off once that Secret is whole.
pub fn spend_permission(resource: &Live, whole: &Reference) -> Option<Action> {
    (whole.kind == Kind::SECRET && resource.annotation(names::REGENERATE) == Some(&whole.name)).then(|| {
        let mut annotations = resource.metadata()["annotations"].clone();
        annotations.as_object_mut().map(|annotations| annotations.remove(names::REGENERATE));
        Action::SetMetadata("annotations", annotations)
    })
}

pub fn stall(
    secret: &Reference,
    advice: Option<&str>,
    live: Option<&Live>,
    lost: &[String],
    resource: &ResourceId,
) -> Blocked {
    let trouble = match live {
        Some(_) => format!("{secret} has lost {}. Put that back from a backup", listed(lost, 10)),
        None => format!(
            "{secret} is gone, with {}. Put it back from a backup, and annotate it {}=true",
            listed(lost, 10),
            names::ADOPT
        ),
    };
    let advice = advice.unwrap_or("Whatever relies on the old values will not take new ones");
    let (kind, namespace, name) = (resource.kind().to_lowercase(), resource.namespace(), resource.name());
    let command = format!("kubectl annotate -n {namespace} {kind}/{name} {}={}", names::REGENERATE, secret.name);
    Blocked::stall(LOST, format!("{trouble}. {advice}. If there is no copy, ask for new ones: {command}"))
}
