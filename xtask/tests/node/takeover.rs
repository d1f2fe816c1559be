//! The fixture stands in for upstream's operator, whose agent is closed: it is laid out from upstream's description.

use anyhow::{Context, Result};
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::ResourceExt;
use kube::api::PostParams;
use mongodb::bson::doc;
use serde_json::{Value, json};
use xtask::images::MONGOD;
use xtask::mongodb::{PASSWORD_SECRET, ReplicaSet, Writer};

use crate::support::*;

const KEY: &str = "dXBzdHJlYW0ncyBrZXk=";

fn stateful_set(name: &str, replicas: u32) -> Value {
    let script = "umask 077; cat /key/keyfile >/tmp/keyfile; exec mongod --dbpath=/data --bind_ip_all --replSet=orders \
                  --keyFile=/tmp/keyfile --setParameter=shutdownTimeoutMillisForSignaledShutdown=100";
    let shell = |name: &str, script: &str| json!({"name": name, "image": MONGOD, "command": ["/bin/sh", "-c", script]});
    let mut mongod = shell("mongod", script);
    mongod["volumeMounts"] = json!([
        {"name": "data-volume", "mountPath": "/data"},
        {"name": "automation-config", "mountPath": "/key"},
        {"name": "tmp", "mountPath": "/tmp"},
    ]);
    let claim = |name: &str, size: &str| {
        let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}});
        json!({"metadata": {"name": name}, "spec": spec})
    };
    let labels = json!({"app": "orders-svc"});
    json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": name, "labels": labels}, "spec": {
        "replicas": replicas,
        "serviceName": "orders-svc",
        "selector": {"matchLabels": labels},
        "volumeClaimTemplates": [claim("data-volume", "10G"), claim("logs-volume", "2G")],
        "template": {"metadata": {"labels": labels}, "spec": {
            "securityContext": {"runAsUser": 2000, "fsGroup": 2000, "runAsNonRoot": true},
            "initContainers": [shell("mongod-posthook", "true"), shell("mongodb-agent-readinessprobe", "true")],
            "containers": [mongod, shell("mongodb-agent", "trap exit TERM; while sleep 1; do :; done")],
            "volumes": [
                {"name": "automation-config", "secret": {"secretName": "orders-keyfile"}},
                {"name": "tmp", "emptyDir": {}},
            ],
        }},
    }})
}

/// Returns the user's connection string.
async fn lay_out(set: &ReplicaSet, resource: &Value) -> Result<String> {
    let hosts: Vec<String> = (0..3).map(|ordinal| set.host(ordinal)).collect();
    let uri = format!("mongodb://app:kept@{}/admin?replicaSet=orders&ssl=false", hosts.join(","));
    let secret = |name: &str, data: Value| {
        json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": name},
            "stringData": data,
        })
    };
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "orders-svc"}, "spec": {
        "clusterIP": "None",
        "publishNotReadyAddresses": true,
        "selector": {"app": "orders-svc"},
        "ports": [{"name": "mongodb", "port": 27017}],
    }});
    for mut object in [
        secret("orders-keyfile", json!({"keyfile": KEY})),
        secret("orders-admin-app", json!({"username": "app", "password": "kept", "connectionString.standard": uri})),
        service,
        stateful_set("orders", 3),
        stateful_set("orders-arb", 0),
    ] {
        object["metadata"]["ownerReferences"] = json!([{
            "apiVersion": resource["apiVersion"],
            "kind": resource["kind"],
            "name": "orders",
            "uid": resource["metadata"]["uid"],
            "controller": true,
            "blockOwnerDeletion": true,
        }]);
        let by = PostParams { field_manager: Some("mongodb-kubernetes-operator".to_owned()), ..PostParams::default() };
        set.namespace.api_for(&object).await?.create(&by, &serde_json::from_value(object)?).await?;
    }

    until("the last pod", async || set.mongod(2).await).await?;
    let members: Vec<_> = hosts.iter().zip(0..).map(|(host, id): (_, i32)| doc! {"_id": id, "host": host}).collect();
    let first = set.mongod(0).await?;
    let initiate = doc! {"replSetInitiate": {"_id": "orders", "members": members}};
    until("the members to find each other", async || first.run(initiate.clone()).await).await?;
    set.elect(0, 3).await?;
    first.run(doc! {"createUser": "app", "pwd": "kept", "roles": [{"role": "readWrite", "db": "shop"}]}).await?;
    Ok(uri)
}

#[tokio::test]
async fn upstreams_set_is_taken_over_with_its_data_and_its_user_in_one_rolling_restart() -> Result<()> {
    let set = prepared("takeover").await?;
    set.namespace.api::<k8s_openapi::api::core::v1::Secret>().delete(PASSWORD_SECRET, &Default::default()).await?;
    let mut manifest = brisk(3);
    manifest["metadata"]["labels"] = json!({OWN_OPERATOR: "yes"});
    let agent = json!({"name": "mongodb-agent", "resources": {"limits": {"memory": "250M"}}});
    manifest["spec"]["statefulSet"] = json!({"spec": {"template": {"spec": {"containers": [agent]}}}});
    let uri = lay_out(&set, &set.namespace.apply(&manifest).await?).await?;
    let writer = Writer::start(uri).await?;
    let claims = async || {
        let claims = set.namespace.api::<PersistentVolumeClaim>().list(&Default::default()).await?;
        Ok::<Vec<_>, anyhow::Error>(claims.iter().map(ResourceExt::uid).collect())
    };
    let (before, old_claims) = (set.containers().await?, claims().await?);

    set.mark(json!({"labels": {OWN_OPERATOR: null}})).await?;
    wait_for_message(&set, "Failed", "evenkeel.dev/adopt").await?;
    assert_eq!(set.containers().await?, before);
    set.mark(json!({"annotations": {"evenkeel.dev/adopt": "true"}})).await?;
    settled_at(&set, 3).await?;

    let template = set.namespace.api::<StatefulSet>().get("orders").await?.spec.context("no spec")?.template;
    for spec in set.pods().await?.into_values().map(|pod| pod.spec).chain([template.spec]).flatten() {
        let all = spec.containers.iter().chain(spec.init_containers.iter().flatten());
        assert_eq!(all.map(|container| &container.name).collect::<Vec<_>>(), ["mongod"]);
    }
    assert_eq!(replaced(&set).await?, ["orders-2", "orders-1", "orders-0"]);
    assert_eq!((claims().await?, set.secret("orders-keyfile", "keyfile").await?), (old_claims, KEY.to_owned()));
    logs_in(&set.uri().await?).await?;
    assert_nothing_lost(writer).await?;
    set.discard().await
}
