//! The fields of the three kinds. The comments are what `kubectl explain` shows.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::spec::Pairs;

/// Backs up a replica set on a schedule, and archives its oplog in between, so that it can be restored to any second.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct PolicySpec {
    /// The MongoDBCommunity, in this namespace.
    pub set: String,
    /// When to take a backup, as in a CronJob, in UTC. The first is taken at once.
    pub schedule: String,
    /// How far back it must be possible to restore, such as 14d. Without it, nothing is deleted.
    pub keep: Option<String>,
    pub storage: Storage,
    pub verify: Option<Verify>,
    #[serde(default)]
    pub pod: PodSettings,
}

/// Restores the newest backup into a scratch set, and compares that with the real one.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Verify {
    /// As in a CronJob, in UTC.
    pub schedule: String,
    /// The size of the scratch set's volume. The default is that of a member's.
    pub size: Option<String>,
    /// The class of that volume.
    pub storage_class_name: Option<String>,
}

/// One backup, now.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct BackupSpec {
    /// The MongoDBBackupPolicy, in this namespace, whose set and storage it is for.
    #[schemars(extend("maxLength" = 253, "x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": "this cannot change; make another MongoDBBackup"}]))]
    pub policy: String,
}

/// Restores from a bucket into a replica set, once.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct RestoreSpec {
    /// The MongoDBCommunity to restore into, in this namespace.
    pub set: String,
    pub storage: Storage,
    /// A whole second with its zone, such as "2026-03-02T09:14:07Z". The restore gets every write from before that
    /// second. The default is the latest. A time that cannot be reached is refused before anything changes.
    pub time: Option<String>,
    /// The id of the backup to begin with. With no time, that backup alone is restored.
    pub backup: Option<String>,
    /// One database or one collection, in place of all.
    pub only: Option<Names>,
    /// The name that the database or collection gets in the set.
    #[serde(rename = "as")]
    pub renamed: Option<Names>,
    /// Drop whatever the set has in the place of what is restored. Without "only", that is all of its data. The whole
    /// backup is read and checked first.
    #[serde(default)]
    pub overwrite: bool,
    #[serde(default)]
    pub pod: PodSettings,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct Names {
    pub database: Option<String>,
    pub collection: Option<String>,
}

/// Exactly one of s3, gcs, azure and volume.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Storage {
    /// A bucket in S3, or in a store that speaks its protocol.
    pub s3: Option<S3>,
    /// A bucket in Google Cloud Storage.
    pub gcs: Option<Gcs>,
    /// A container in Azure Blob Storage.
    pub azure: Option<Azure>,
    /// A folder on a volume.
    pub volume: Option<Volume>,
    /// A Secret with ca.crt, for an endpoint whose certificate is from a private authority.
    pub ca_secret_ref: Option<SecretName>,
    /// A Secret with 32 bytes in base64 under "key". Nothing can be restored without it.
    pub encryption_key_secret_ref: Option<SecretName>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct S3 {
    /// The default is Amazon's.
    pub endpoint: Option<String>,
    /// The default is the pod's AWS_REGION, or us-east-1.
    pub region: Option<String>,
    pub bucket: String,
    /// Each set needs its own.
    pub prefix: Option<String>,
    /// A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Without one, the pod's own identity is used.
    pub credentials_secret_ref: Option<SecretName>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Gcs {
    pub bucket: String,
    /// Each set needs its own.
    pub prefix: Option<String>,
    /// A Secret with a service account's JSON as GOOGLE_SERVICE_ACCOUNT_KEY. Without one, the pod's own identity is used.
    pub credentials_secret_ref: Option<SecretName>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Azure {
    /// The default is the account's own in Azure's public cloud.
    pub endpoint: Option<String>,
    pub account: String,
    pub container: String,
    /// Each set needs its own.
    pub prefix: Option<String>,
    /// A Secret with AZURE_STORAGE_ACCOUNT_KEY. Without one, the pod's own identity is used.
    pub credentials_secret_ref: Option<SecretName>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Volume {
    /// A claim of your own, in this namespace.
    pub claim_name: String,
    /// Each set needs its own.
    pub prefix: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct SecretName {
    pub name: String,
}

/// For the worker's pod. Each field is as in a pod.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSettings {
    pub service_account_name: Option<String>,
    pub labels: Pairs,
    pub annotations: Pairs,
    pub node_selector: Pairs,
    pub tolerations: Vec<Map<String, Value>>,
    pub image_pull_secrets: Vec<SecretName>,
    /// Of the worker's container.
    pub resources: Option<Map<String, Value>>,
}
