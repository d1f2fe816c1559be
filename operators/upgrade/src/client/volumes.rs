//! What a client has stored at its provider. Some providers delete all of it when the client offboards.

use evenkeel::{Definition, Kind, Observed, Quantity, Resource};
use evenkeel_blocks::json::{self, label, name};
use evenkeel_blocks::partial::{spec_of, status_of};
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
/// The index key of every volume and snapshot that a Ceph driver made.
const CEPH: &str = "ceph";

evenkeel_blocks::partial! {
    /// A volume has `csi`, and a snapshot has `driver`.
    struct VolumeSpec { csi: Csi, driver: String }
    struct Csi { driver: Option<String>, volume_attributes: Attributes }
    struct Attributes { #[serde(rename = "clusterID")] cluster_id: Option<String> }
    struct SnapshotStatus { snapshot_handle: String }
    struct ClaimSpec { storage_client: String }
    struct QuotaStatus { total: Total }
    struct Total { used: Amounts, hard: Amounts }
    struct Amounts { #[serde(rename = "requests.storage")] storage: Value }
}

pub fn watch(definition: Definition) -> Definition {
    let of_ceph = |object: &Value| Vec::from_iter(driver(object).ends_with(".csi.ceph.com").then(|| CEPH.to_owned()));
    let by_client =
        |bucket: &Value| Vec::from_iter(label(bucket, "ocs.openshift.io/storageclient.name").map(str::to_owned));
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
            let (driver, owners) = (driver(object), owners(&cluster_id(object), observed));
            let prefix = driver.split('.').next().unwrap_or_default();
            let is_operators = prefix.starts_with("openshift-storage") || prefix == operator_namespace;
            if owners.is_empty() { is_operators } else { owners.contains(&client.name) }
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
            let count = objects.iter().filter(|object| driver(object).contains(".cephfs.")).count();
            count.try_into().unwrap_or(u32::MAX)
        })
    }
}

/// The part of its quota that the client has used, from 0 to 1. It is 0 with no quota.
pub fn quota_used(client: &Resource<Spec>, observed: &Observed) -> f64 {
    // Upstream spells it so.
    let quota = observed.neighbour(QUOTA, &format!("storage-client-{}-resourceqouta", md5(&client.name)));
    let QuotaStatus { total } = quota.map(status_of).unwrap_or_default();
    let bytes = |amounts: Amounts| Quantity::from_json(&amounts.storage).map(Quantity::whole);
    match (bytes(total.used), bytes(total.hard)) {
        (Some(used), Some(hard @ 1..)) => (used as f64 / hard as f64).clamp(0.0, 1.0),
        _ => 0.0,
    }
}

/// The names of the clients that this `clusterID` leads to.
fn owners(cluster_id: &str, observed: &Observed) -> Vec<String> {
    let references = observed.by_index(PROFILE, cluster_id).flat_map(json::owners);
    let by_profile = references.filter(|owner| owner.kind == STORAGE_CLIENT.to_string()).map(|owner| owner.name);
    let claims = observed.neighbours(CLAIM).filter(|claim| md5(name(claim)) == cluster_id);
    let by_claim = claims.map(|claim| spec_of::<ClaimSpec>(claim).storage_client);
    by_profile.chain(by_claim).filter(|name| !name.is_empty()).collect()
}

fn driver(object: &Value) -> String {
    let VolumeSpec { csi, driver } = spec_of(object);
    csi.driver.unwrap_or(driver)
}

/// A snapshot has it only in its handle, which begins `VERSION-LENGTH-ID` with four hexadecimal digits to a number.
fn cluster_id(object: &Value) -> String {
    let handle = status_of::<SnapshotStatus>(object).snapshot_handle;
    let in_handle = || handle.get(10..)?.get(..usize::from_str_radix(handle.get(5..9)?, 16).ok()?);
    let attribute = spec_of::<VolumeSpec>(object).csi.volume_attributes.cluster_id;
    attribute.unwrap_or_else(|| in_handle().unwrap_or_default().to_owned())
}

fn md5(text: &str) -> String {
    hex::encode(Md5::digest(text))
}
