//! Key material that goes missing is restored or reported, and is never replaced unasked.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::ownership;
use crate::child::{Child, Issue};
use crate::kind::ResourceId;
use crate::live::{Live, text};
use crate::pki::{self, Files};
use crate::status::listed;
use crate::{Stall, names};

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
pub fn salvage(child: &Child, live: Option<&Live>, existed: bool, remembered: &Data) -> Salvage {
    let entries = live.into_iter().flat_map(|live| live.json()["data"].as_object()).flatten();
    let mut data: Data = entries.map(|(key, value)| (key.clone(), text(value).to_owned())).collect();
    data.retain(|key, value| !value.is_empty() && (!is_in_ring(child, key) || decode(value).is_some()));

    let had: BTreeSet<String> = match live.and_then(|live| live.annotation(names::KEYS)) {
        Some(keys) => keys.split(',').filter(|key| is_irreplaceable(child, key)).map(str::to_owned).collect(),
        None if existed || live.map_or(child.existed, |live| !ownership::is_being_adopted(live)) => required(child),
        None => BTreeSet::new(),
    };
    if live.is_some_and(|live| live.annotation(names::KEYS).is_some()) {
        // One that someone added would move all the others from their places.
        data.retain(|key, _| !is_in_ring(child, key) || had.contains(key));
    }
    if matches!(child.issue, Some(Issue::Authority { .. } | Issue::Certificate { .. })) {
        // Half of a pair is no use, and a damaged one is as good as gone.
        let files: Files = files(&data);
        for pair in pki::SIGNERS.into_iter().filter(|pair| !pki::is_pair(&files, *pair)) {
            data.retain(|key, _| !pair.contains(&key.as_str()));
        }
    }
    let is_certificate: bool = matches!(child.issue, Some(Issue::Certificate { .. }));
    for (key, value) in remembered.iter().filter(|(key, _)| live.is_none() || is_certificate || had.contains(*key)) {
        data.entry(key.clone()).or_insert_with(|| value.clone());
    }
    let is_stale = |key: &String| live.is_none() && !remembered.is_empty() && !remembered.contains_key(key);
    let lost: Vec<String> = had.into_iter().filter(|key| !data.contains_key(key) && !is_stale(key)).collect();
    Salvage { data, lost }
}

/// Whether something may depend on this very value. A certificate is simply issued again.
pub fn is_irreplaceable(child: &Child, key: &str) -> bool {
    let signs: bool =
        matches!(child.issue, Some(Issue::Authority { .. })) && pki::SIGNERS.as_flattened().contains(&key);
    signs || child.generated.contains_key(key) || is_in_ring(child, key)
}

fn is_in_ring(child: &Child, key: &str) -> bool {
    matches!(&child.issue, Some(Issue::Keys(ring)) if ring.index(key).is_some())
}

/// The irreplaceable keys that a Secret has as soon as it exists.
fn required(child: &Child) -> BTreeSet<String> {
    let issued: Vec<String> = match &child.issue {
        Some(Issue::Authority { .. }) => pki::SIGNERS[0].map(str::to_owned).into(),
        Some(Issue::Keys(ring)) => ring.names().collect(),
        Some(Issue::Certificate { .. }) | None => Vec::new(),
    };
    child.generated.keys().cloned().chain(issued).collect()
}

/// The values that are text.
pub fn files(data: &Data) -> Files {
    data.iter().filter_map(|(key, value)| Some((key.clone(), decode(value)?))).collect()
}

fn decode(value: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(value).ok()?).ok()
}

pub fn stall(child: &Child, live: Option<&Live>, lost: &[String], resource: &ResourceId) -> Stall {
    let secret = &child.reference;
    let trouble: String = match live {
        Some(_) => format!("{secret} has lost {}. Put that back from a backup", listed(lost, 10)),
        None => format!(
            "{secret} is gone, with {}. Put it back from a backup, and annotate it {}=true",
            listed(lost, 10),
            names::ADOPT
        ),
    };
    let advice: &str = child.if_lost.as_deref().unwrap_or("Whatever relies on the old values will not take new ones");
    let (kind, namespace, name) = (resource.kind().to_lowercase(), resource.namespace(), resource.name());
    let command: String =
        format!("kubectl annotate -n {namespace} {kind}/{name} {}={}", names::REGENERATE, secret.name);
    Stall::new(LOST, format!("{trouble}. {advice}. If there is no copy, ask for new ones: {command}"))
}
