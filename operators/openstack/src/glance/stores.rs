//! Whether an API's back ends keep each image, where every replica finds it.

use std::path::Path;

use evenkeel_blocks::json::text;
use serde_json::Value;

use super::custom::Options;
use super::files::{DATA_DIR, IMAGE_DIR};
use super::spec::{ApiSpec, ApiType};
use crate::checks::{Outcome, ensure};
use crate::mounts::Mounts;

/// The name of each replica's claim.
pub const DATA_VOLUME: &str = "glance";
/// Volume sources that go with the pod, or that it cannot write to.
const EPHEMERAL: [&str; 7] = ["emptyDir", "ephemeral", "configMap", "secret", "projected", "downwardAPI", "image"];

/// What becomes of a file in a folder.
#[derive(PartialEq, Eq)]
enum Persistence {
    Lost,
    OneReplica,
    Shared,
}

/// `field` is where the user wrote this API.
pub fn check(spec: &ApiSpec, options: &Options<'_>, mounts: &Mounts, field: &str) -> Outcome {
    let (backends, replicas) = (options.backends(), spec.replicas.unwrap_or(1));

    let in_files = backends.iter().filter(|(_, kind)| *kind == "file" && replicas > 0);
    for folder in in_files.flat_map(|(backend, _)| folders(options, backend)) {
        let is_split = matches!(spec.api_type, Some(ApiType::Internal | ApiType::External));
        let remedy =
            "the two halves of a split API cannot share a file back end; write single, or set enabled_backends";
        ensure(!is_split, &format!("{field}.type"), remedy)?;

        let persistence = persistence(spec, mounts, Path::new(folder));
        let remedy = format!(
            "with a file back end, images would be lost with the pod; mount a lasting, writable volume at {folder}, or \
             keep them under {DATA_DIR} and give storageRequest. Save any that a running pod has first"
        );
        ensure(persistence != Persistence::Lost, &format!("{field}.storage"), remedy)?;
        let remedy = format!(
            "each replica would have a {folder} of its own, and only the images that were sent to it; write 1, or \
             mount a volume there that all share. If several have run, copy their images together first"
        );
        ensure(persistence == Persistence::Shared || replicas == 1, &format!("{field}.replicas"), remedy)?;
    }
    Ok(())
}

fn folders<'a>(options: &'a Options<'_>, backend: &str) -> Vec<&'a str> {
    let values = |option: &str| {
        let sections = [backend, "backend_defaults"].into_iter();
        sections.map(|section| options.values(section, option)).find(|values| !values.is_empty()).unwrap_or_default()
    };
    match values("filesystem_store_datadirs") {
        none if none.is_empty() => vec![values("filesystem_store_datadir").pop().unwrap_or(IMAGE_DIR)],
        // Each may end in a priority.
        several => several.into_iter().map(|folder| folder.split_once(':').map_or(folder, |(path, _)| path)).collect(),
    }
}

/// The deepest mount that holds the folder decides.
fn persistence(spec: &ApiSpec, Mounts { volumes, mounts }: &Mounts, folder: &Path) -> Persistence {
    let has_claim = spec.storage.size().is_some();
    let depth = |path: &str| folder.starts_with(path).then(|| Path::new(path).components().count());
    let deepest = mounts.iter().filter_map(|mount| Some((depth(text(&mount["mountPath"]))?, mount)));
    let deepest = deepest.max_by_key(|(depth, _)| *depth).filter(|(deep, _)| Some(*deep) >= depth(DATA_DIR));
    let Some((_, mount)) = deepest else {
        return if has_claim && folder.starts_with(DATA_DIR) { Persistence::OneReplica } else { Persistence::Lost };
    };
    let volume = volumes.iter().find(|volume| volume["name"] == mount["name"]);
    let sources = || volume.and_then(Value::as_object).into_iter().flatten().filter(|(field, _)| *field != "name");
    if mount["readOnly"] == true {
        Persistence::Lost
    } else if has_claim && mount["name"] == DATA_VOLUME {
        Persistence::OneReplica
    } else if sources().all(|(kind, source)| EPHEMERAL.contains(&kind.as_str()) || source["readOnly"] == true) {
        Persistence::Lost
    } else if sources().any(|(kind, _)| kind == "hostPath") || mount["subPathExpr"].is_string() {
        Persistence::OneReplica
    } else {
        Persistence::Shared
    }
}
