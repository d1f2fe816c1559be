//! Policies, backups and restores in the node, as the demo, the benchmark and the tests see them.

use std::fs;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use evenkeel_testkit::eventually_within;
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::{DynamicObject, Patch};
use mongodb::Client;
use mongodb::bson::{Document, doc};
use serde_json::{Value, json};

use crate::mongodb::{NAME, ReplicaSet, TIMEOUT};

/// One resource of the three kinds.
pub struct Task {
    api: Api<DynamicObject>,
    name: String,
}

impl Task {
    /// The set's policy `nightly`. `more` is laid over its spec.
    pub async fn policy(set: &ReplicaSet, storage: &Value, more: Value) -> Result<Self> {
        let spec = json!({"set": NAME, "schedule": "0 2 29 2 *", "storage": storage});
        Self::apply(set, "MongoDBBackupPolicy", "nightly", spec, more).await
    }

    /// A backup by that policy.
    pub async fn backup(set: &ReplicaSet, name: &str) -> Result<Self> {
        Self::apply(set, "MongoDBBackup", name, json!({"policy": "nightly"}), json!({})).await
    }

    /// A restore into the set.
    pub async fn restore(set: &ReplicaSet, name: &str, storage: &Value, more: Value) -> Result<Self> {
        Self::apply(set, "MongoDBRestore", name, json!({"set": NAME, "storage": storage}), more).await
    }

    async fn apply(set: &ReplicaSet, kind: &str, name: &str, mut spec: Value, more: Value) -> Result<Self> {
        more.as_object().into_iter().flatten().for_each(|(field, value)| spec[field] = value.clone());
        let manifest =
            json!({"apiVersion": "evenkeel.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec});
        set.namespace.apply(&manifest).await?;
        Ok(Self { api: set.namespace.api_for(&manifest).await?, name: name.to_owned() })
    }

    /// Waits until a condition is true for the current spec, with this reason if one is given. Returns the status, with that
    /// condition's `message`.
    pub async fn is(&self, condition: &str, reason: Option<&str>) -> Result<Value> {
        eventually_within(TIMEOUT, &format!("{} to be {condition}", self.name), async || {
            let mut resource = self.api.get(&self.name).await?;
            let mut status = resource.data["status"].take();
            let all = status["conditions"].as_array().cloned().unwrap_or_default();
            let found = all.iter().find(|found| found["type"] == condition).context("it has no status")?;
            let is_current = status["observedGeneration"].as_i64() == resource.metadata.generation;
            let has_reason = reason.is_none_or(|reason| found["reason"] == reason);
            ensure!(is_current && found["status"] == "True" && has_reason, "{}", status["conditions"]);
            status["message"] = found["message"].clone();
            Ok(status)
        })
        .await
    }

    /// Waits for `Ready`.
    pub async fn ready(&self) -> Result<Value> {
        self.is("Ready", None).await
    }

    /// Waits for `Stalled`, and returns the message.
    pub async fn stalled(&self, reason: &str) -> Result<String> {
        Ok(self.is("Stalled", Some(reason)).await?["message"].as_str().unwrap_or_default().to_owned())
    }

    /// Merges `spec` into the spec.
    pub async fn edit(&self, spec: Value) -> Result<()> {
        Ok(self.api.patch(&self.name, &Default::default(), &Patch::Merge(json!({"spec": spec}))).await.map(drop)?)
    }

    /// Deletes it.
    pub async fn delete(self) -> Result<()> {
        Ok(self.api.delete(&self.name, &Default::default()).await.map(drop)?)
    }
}

/// The time since 1970.
pub fn now() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

/// Seconds since 1970, as a restore's `time`.
pub fn time(second: u64) -> String {
    Timestamp::from_second(second.cast_signed()).unwrap_or_default().to_string()
}

/// Adds orders of about a kilobyte, which compress as well as text does, until there are `megabytes` of them.
pub async fn fill(client: &Client, megabytes: u64) -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(megabytes);
    let words: Vec<String> = (0..5000).map(|_| (0..rng.usize(3..12)).map(|_| rng.lowercase()).collect()).collect();
    let orders = client.database("bulk").collection::<Document>("orders");
    for thousand in orders.estimated_document_count().await? / 1000..megabytes {
        let order = |number: u64| {
            let note = Vec::from_iter((0..120).map(|_| words[rng.usize(..words.len())].as_str())).join(" ");
            doc! {"_id": (thousand * 1000 + number).cast_signed(), "customer": rng.i32(0..1_000_000), "note": note}
        };
        orders.insert_many(Vec::from_iter((0..1000).map(order))).await?;
    }
    let index = doc! {"createIndexes": "orders", "indexes": [{"name": "customer", "key": {"customer": 1}}]};
    Ok(client.database("bulk").run_command(index).await.map(drop)?)
}

/// The process of the worker in this namespace whose work is `Policy`, `Backup` or `Restore`.
pub fn worker(namespace: &str, work: &str) -> Option<u32> {
    let is_worker = |pid: &u32| {
        let line = fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        ["\0mongodb-worker\0", &format!(".{namespace}.svc"), &format!("{{\"{work}\":")]
            .iter()
            .all(|part| line.contains(part))
    };
    fs::read_dir("/proc").ok()?.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok()).find(is_worker)
}
