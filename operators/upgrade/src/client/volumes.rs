//! What a client has stored at its provider. Some providers delete all of it when the client offboards.

use evenkeel::{Definition, Kind, Observed, Quantity, Resource};
use evenkeel_blocks::json::{items, name, text};
use md5::{Digest, Md5};
use serde_json::Value;

use super::spec::Spec;
use crate::STORAGE_CLIENT;

const VOLUME: Kind = Kind::new("v1", "PersistentVolume", "persistentvolumes").cluster_scoped();
const SNAPSHOT: Kind =
    Kind::new("snapshot.storage.k8s.io/v1", "VolumeSnapshotContent", "volumesnapshotcontents").cluster_scoped();
const BUCKET: Kind = Kind::new("objectbucket.io/v1alpha1", "ObjectBucketClaim", "objectbucketclaims");
/// A volume names its client by the name of one of these, or up to 4.18 by the digest of a claim's name.
const PROFILE: Kind = Kind::new("csi.ceph.io/v1", "ClientProfile", "clientprofiles");
const CLAIM: Kind = Kind::new("ocs.openshift.io/v1alpha1", "StorageClaim", "storageclaims").cluster_scoped();
const QUOTA: Kind =
    Kind::new("quota.openshift.io/v1", "ClusterResourceQuota", "clusterresourcequotas").cluster_scoped();
/// The claim of every volume and snapshot that a Ceph driver made.
const CEPH: &str = "ceph";

pub fn watch(definition: Definition) -> Definition {
    let of_ceph = |object: &Value| Vec::from_iter(driver(object).ends_with(".csi.ceph.com").then(|| CEPH.to_owned()));
    let by_client = |bucket: &Value| {
        Vec::from_iter(bucket["metadata"]["labels"]["ocs.openshift.io/storageclient.name"].as_str().map(str::to_owned))
    };
    definition
        .index(VOLUME, of_ceph)
        .index(SNAPSHOT, of_ceph)
        .index(BUCKET, by_client)
        .index(PROFILE, |profile| vec![name(profile).to_owned()])
        .neighbours([CLAIM, QUOTA])
}

pub struct Stored<'a> {
    volumes: Vec<&'a Value>,
    snapshots: Vec<&'a Value>,
    buckets: Vec<&'a Value>,
}

impl<'a> Stored<'a> {
    /// All that the client operator's drivers made counts, unless it is known to be another client's. A deletion in
    /// the foreground removes the objects that would show it to be this one's.
    pub fn by(client: &Resource<Spec>, observed: &'a Observed, operator_namespace: &str) -> Self {
        let is_ours = |object: &&Value| {
            let prefix: &str = driver(object).split('.').next().unwrap_or_default();
            let owners: Vec<&str> = owners(cluster_id(object), observed);
            match owners.is_empty() {
                true => prefix.starts_with("openshift-storage") || prefix == operator_namespace,
                false => owners.contains(&&*client.name),
            }
        };
        let [volumes, snapshots] =
            [VOLUME, SNAPSHOT].map(|kind| observed.by_index(kind, CEPH).filter(is_ours).collect());
        Self { volumes, snapshots, buckets: observed.by_index(BUCKET, &client.name).collect() }
    }

    /// Such as `PersistentVolume/a and 2 more`, or `None` if there is nothing.
    pub fn summary(&self) -> Option<String> {
        let kinds = [(VOLUME, &self.volumes), (SNAPSHOT, &self.snapshots), (BUCKET, &self.buckets)];
        let mut all =
            kinds.into_iter().flat_map(|(kind, objects)| objects.iter().map(move |object| (kind, name(object))));
        let (kind, name) = all.next()?;
        Some(match all.count() {
            0 => format!("{kind}/{name}"),
            more => format!("{kind}/{name} and {more} more"),
        })
    }

    /// The numbers of CephFS volumes and snapshots.
    pub fn on_cephfs(&self) -> [u32; 2] {
        [&self.volumes, &self.snapshots].map(|objects| {
            let count: usize = objects.iter().filter(|object| driver(object).contains(".cephfs.")).count();
            count.try_into().unwrap_or(u32::MAX)
        })
    }
}

/// The part of its quota that the client has used, from 0 to 1. It is 0 with no quota.
pub fn quota_used(client: &Resource<Spec>, observed: &Observed) -> f64 {
    // Upstream spells it so.
    let wanted: String = format!("storage-client-{}-resourceqouta", md5(&client.name));
    let quota: &Value = observed.neighbours(QUOTA).find(|quota| name(quota) == wanted).unwrap_or(&Value::Null);
    let bytes =
        |field: &str| Quantity::from_json(&quota["status"]["total"][field]["requests.storage"]).map(Quantity::whole);
    match (bytes("used"), bytes("hard")) {
        (Some(used), Some(hard @ 1..)) => (used as f64 / hard as f64).clamp(0.0, 1.0),
        _ => 0.0,
    }
}

/// The names of the clients that this `clusterID` leads to.
fn owners<'a>(cluster_id: &str, observed: &'a Observed) -> Vec<&'a str> {
    let references =
        observed.by_index(PROFILE, cluster_id).flat_map(|profile| items(&profile["metadata"]["ownerReferences"]));
    let by_profile =
        references.filter(|owner| owner["kind"] == STORAGE_CLIENT.to_string()).map(|owner| text(&owner["name"]));
    let claims = observed.neighbours(CLAIM).filter(|claim| md5(name(claim)) == cluster_id);
    by_profile
        .chain(claims.map(|claim| text(&claim["spec"]["storageClient"])))
        .filter(|name| !name.is_empty())
        .collect()
}

fn driver(object: &Value) -> &str {
    object["spec"]["csi"]["driver"].as_str().unwrap_or(text(&object["spec"]["driver"]))
}

/// A snapshot has it only in its handle, which begins `VERSION-LENGTH-ID` with four hexadecimal digits to a number.
fn cluster_id(object: &Value) -> &str {
    let handle: &str = text(&object["status"]["snapshotHandle"]);
    let in_handle = || handle.get(10..)?.get(..usize::from_str_radix(handle.get(5..9)?, 16).ok()?);
    object["spec"]["csi"]["volumeAttributes"]["clusterID"].as_str().or_else(in_handle).unwrap_or_default()
}

fn md5(text: &str) -> String {
    hex::encode(Md5::digest(text))
}
