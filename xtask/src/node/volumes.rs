//! The cluster's storage: a folder for each claim, made on demand, which only the pods of one node can mount.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use futures::StreamExt;
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use k8s_openapi::api::storage::v1::StorageClass;
use kube::api::{Patch, PatchParams};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use serde_json::json;

const PROVISIONER: &str = "evenkeel.dev/local";
const CLASS: &str = "local";

pub async fn install_class(client: &Client) -> Result<()> {
    let class: StorageClass = serde_json::from_value(json!({
        "metadata": {"name": CLASS, "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
        "provisioner": PROVISIONER,
        "volumeBindingMode": "WaitForFirstConsumer",
        // A folder has no size to change.
        "allowVolumeExpansion": true,
    }))?;
    Ok(Api::all(client.clone()).create(&Default::default(), &class).await.map(drop)?)
}

/// Makes a volume under `root` for each claim that a pod waits for, and removes it once its claim is deleted.
pub async fn provision(client: Client, root: PathBuf) -> Result<()> {
    let volumes: Api<PersistentVolume> = Api::all(client.clone());
    let report = |outcome: Result<()>| outcome.unwrap_or_else(|error| eprintln!("provisioner: {error:#}"));
    let claims = watcher(Api::all(client), Default::default()).default_backoff().applied_objects();
    let making = claims.for_each(async |claim| report(async { make(&volumes, &root, claim?).await }.await));
    let released = watcher(volumes.clone(), Default::default()).default_backoff().applied_objects();
    let removing = released.for_each(async |volume| report(async { remove(&volumes, &root, volume?).await }.await));
    tokio::join!(making, removing);
    Ok(())
}

async fn make(volumes: &Api<PersistentVolume>, root: &Path, claim: PersistentVolumeClaim) -> Result<()> {
    let spec = claim.spec.clone().unwrap_or_default();
    let asked = claim.annotations().get("volume.kubernetes.io/storage-provisioner").is_some_and(|p| p == PROVISIONER);
    if !asked || spec.volume_name.is_some() {
        return Ok(());
    }
    let node = claim.annotations().get("volume.kubernetes.io/selected-node").context("the claim has no node yet")?;
    let on_node = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": [node]});
    let name = format!("pvc-{}", claim.uid().unwrap_or_default());
    let folder = root.join(&name);
    fs::create_dir_all(&folder)?;
    // fsGroup does not apply to a host path.
    fs::set_permissions(&folder, Permissions::from_mode(0o777))?;
    let volume = json!({
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name, "annotations": {"pv.kubernetes.io/provisioned-by": PROVISIONER}},
        "spec": {
            "storageClassName": CLASS,
            "accessModes": spec.access_modes,
            "capacity": spec.resources.and_then(|resources| resources.requests),
            "claimRef": claim.object_ref(&()),
            "persistentVolumeReclaimPolicy": "Delete",
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [on_node]}]}},
            "hostPath": {"path": folder},
        },
    });
    Ok(volumes.patch(&name, &PatchParams::apply(CLASS).force(), &Patch::Apply(volume)).await.map(drop)?)
}

async fn remove(volumes: &Api<PersistentVolume>, root: &Path, volume: PersistentVolume) -> Result<()> {
    let folder = root.join(volume.name_any());
    if volume.status.as_ref().and_then(|status| status.phase.as_deref()) == Some("Released") && folder.exists() {
        fs::remove_dir_all(folder)?;
        volumes.delete(&volume.name_any(), &Default::default()).await?;
    }
    Ok(())
}
