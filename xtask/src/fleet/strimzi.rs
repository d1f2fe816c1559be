//! A stand-in for Strimzi and for the Deployment controller. It runs no Kafka: it only writes the status that they
//! would write once all was well, and the authority that SCRAM clients are given.

use anyhow::Result;

use futures::{StreamExt, future};
use kube::api::{DynamicObject, Patch, PatchParams};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Client, ResourceExt};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use super::{CLIENTS, Fleet, api, instance};

/// What stands for the certificate of Strimzi's authority.
pub const AUTHORITY: &str = "-----BEGIN CERTIFICATE-----\nstand-in\n-----END CERTIFICATE-----\n";

const STRIMZI_KINDS: [&str; 3] = ["KafkaNodePool", "Kafka", "KafkaUser"];

/// What a Kafka's status says of its listeners.
pub fn listeners() -> Value {
    json!([{"name": "oauth", "certificates": [AUTHORITY]}])
}

/// Marks each new generation as ready, until the result is dropped.
pub fn stand_in(client: &Client) -> JoinSet<()> {
    STRIMZI_KINDS.into_iter().chain(["Deployment"]).map(|kind| mark_all(client.clone(), kind)).collect()
}

/// As [`stand_in`], for a cluster that has a Deployment controller.
pub fn without_deployments(client: &Client) -> JoinSet<()> {
    STRIMZI_KINDS.into_iter().map(|kind| mark_all(client.clone(), kind)).collect()
}

async fn mark_all(client: Client, kind: &'static str) {
    let is_new = |object: &DynamicObject| {
        object.metadata.deletion_timestamp.is_none()
            && object.data["status"]["observedGeneration"].as_i64() != object.metadata.generation
    };
    let objects = watcher(api(&client, kind, None), Default::default()).default_backoff().applied_objects();
    let new = objects.filter_map(|object| future::ready(object.ok().filter(is_new)));
    new.for_each_concurrent(CLIENTS, |object| mark(client.clone(), kind, object)).await;
}

async fn mark(client: Client, kind: &'static str, object: DynamicObject) {
    if object.data["spec"]["kafka"]["listeners"][0]["authentication"]["type"] == "scram-sha-512" {
        // A test that needs it fails by waiting for it.
        let _ = publish_authority(&client, &object).await;
    }
    let mut status = match kind {
        "KafkaUser" => json!({"conditions": ready_since(0)}),
        "Kafka" => json!({
            "conditions": ready_since(0),
            "kafkaVersion": object.data["spec"]["kafka"]["version"],
            "listeners": listeners(),
        }),
        "Deployment" => json!({"replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1}),
        _ => json!({"replicas": object.data["spec"]["replicas"]}),
    };
    status["observedGeneration"] = object.metadata.generation.into();
    let (api, patch) = (api(&client, kind, object.namespace().as_deref()), Patch::Merge(json!({"status": status})));
    while let Err(error) = api.patch_status(&object.name_any(), &Default::default(), &patch).await {
        if matches!(&error, kube::Error::Api(status) if status.code < 500) {
            return;
        }
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    }
}

async fn publish_authority(client: &Client, kafka: &DynamicObject) -> Result<()> {
    let name = kafka.name_any() + "-cluster-ca-cert";
    let owner =
        json!({"apiVersion": "kafka.strimzi.io/v1", "kind": "Kafka", "name": kafka.name_any(), "uid": kafka.uid()});
    let is_owned = kafka.data["spec"]["clusterCa"]["generateSecretOwnerReference"] != false;
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, "ownerReferences": Vec::from_iter(is_owned.then_some(owner))},
        "stringData": {"ca.crt": AUTHORITY},
    });
    let secrets = api(client, "Secret", kafka.namespace().as_deref());
    Ok(secrets.patch(&name, &PatchParams::apply("strimzi"), &Patch::Apply(secret)).await.map(drop)?)
}

/// Moves a timestamp in the status of an instance's Kafka and of its canary, as a heartbeat would.
pub async fn churn(fleet: &Fleet, index: usize, second: usize) -> Result<()> {
    let patch = Patch::Merge(json!({"status": {"conditions": ready_since(second)}}));
    for (kind, suffix) in [("Kafka", ""), ("Deployment", "-canary")] {
        fleet.near(index, kind).patch_status(&(instance(index).1 + suffix), &Default::default(), &patch).await?;
    }
    Ok(())
}

fn ready_since(second: usize) -> Value {
    json!([{
        "type": "Ready",
        "status": "True",
        "reason": "Ready",
        "lastTransitionTime": format!("2026-01-01T00:00:{second:02}Z"),
    }])
}
