//! What someone who may write our resources in one namespace cannot do through the operator.

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::routers::DOMAIN;
use crate::stage::{Stage, cluster};

const FLAGS: [&str; 4] = ["--operators=mongodb,kafka,expose,openstack", "--openshift", DOMAIN, "--ingress-class=x"];

/// An operator that sees every namespace, and serves the resources with the label `tenant`.
async fn stages(tenant: &'static str, more: &[&str]) -> Result<(Stage, Stage)> {
    let stage =
        Stage::on(cluster().await?, tenant, &format!("--selector=tenant={tenant}"), &[&FLAGS[..], more].concat())
            .await?;
    let other = stage.beside(stage.cluster.namespace(&format!("{tenant}-other")).await?);
    Ok((stage, other))
}

fn set(stage: &Stage, user: Value) -> Value {
    let mut set = xtask::mongodb::manifest(1);
    set["metadata"] = json!({"labels": {"tenant": stage.namespace.name()}});
    evenkeel_blocks::json::merge(&mut set["spec"]["users"][0], &user);
    set
}

fn kafka(stage: &Stage, spec: Value) -> Value {
    let mut kafka = xtask::fleet::manifest(0);
    kafka["metadata"] = json!({"labels": {"tenant": stage.namespace.name()}});
    evenkeel_blocks::json::merge(&mut kafka["spec"], &spec);
    kafka
}

fn service(tenant: &str, annotations: Value) -> Value {
    json!({"metadata": {"labels": {"tenant": tenant}, "annotations": annotations}, "spec": {"ports": [{"port": 80}]}})
}

async fn says(stage: &Stage, kind: &str, name: &str, text: &str) -> Result<()> {
    let words =
        |object: &Value| format!("{} {}", object["status"], object["metadata"]["annotations"]["evenkeel.dev/status"]);
    stage.when(kind, name, |object| words(object).contains(text)).await.map(drop)
}

#[tokio::test]
async fn nothing_in_another_namespace_is_read_or_written() -> Result<()> {
    let (stage, other) = stages("reach", &[]).await?;
    other.put("Secret", "x", json!({"stringData": {"password": "theirs"}})).await?;
    let plain = json!({"evenkeel.dev/expose": "true", "evenkeel.dev/expose-tls": "plain", "evenkeel.dev/expose-host": "a.example.com"});
    other.put("Service", "web", service("reach", plain.clone())).await?;
    says(&other, "Service", "web", "Ready").await?;
    stage.settle(1).await?;
    let audit = stage.cluster.audit()?;

    stage.put("Secret", "orders-app-password", json!({"stringData": {"password": "own"}})).await?;
    let mut snippet = plain.clone();
    snippet["evenkeel.dev/expose-annotations"] =
        json!(r#"{"nginx.ingress.kubernetes.io/server-alias": "a.example.com"}"#);
    let listing = json!({"evenkeel.dev/children": "Secret/reach-other/x,Secret/reach-other/,Ingress/reach-other/web", "evenkeel.dev/expose": "true"});
    for (kind, name, body, answer) in [
        (
            "MongoDBCommunity",
            "reads",
            set(&stage, json!({"passwordSecretRef": {"name": "reach-other/x"}})),
            r#""phase":"Failed""#,
        ),
        (
            "MongoDBCommunity",
            "writes",
            set(&stage, json!({"connectionStringSecretNamespace": "reach-other", "connectionStringSecretName": "x"})),
            "--allow-secret-namespaces",
        ),
        (
            "MongoDBCommunity",
            "climbs",
            set(&stage, json!({"connectionStringSecretName": "reach-other/x"})),
            r#""phase":"Failed""#,
        ),
        (
            "ManagedKafka",
            "host",
            kafka(&stage, json!({"endpoint": {"bootstrapServerHost": "a.example.com"}})),
            "HostTaken",
        ),
        ("Service", "host", service("reach", plain), "an earlier Ingress in another namespace"),
        ("Service", "snippet", service("reach", snippet), "--allow-ingress-annotations"),
        ("Service", "lists", service("reach", listing), "Ready"),
    ] {
        stage.put(kind, name, body).await?;
        says(&stage, kind, name, answer).await?;
    }
    // A child cannot be given to another namespace's resource either.
    let marks = json!({"labels": {"app.kubernetes.io/managed-by": "evenkeel", "tenant": "reach"}, "annotations": {"evenkeel.dev/owner": "Service/reach-other/web"}});
    stage.put("Secret", "planted", json!({"metadata": marks})).await?;
    stage.settle(1).await?;

    let mut requests = audit.requests_by("").await?;
    requests.retain(|request| request.user.ends_with(":reach") && request.namespace == "reach-other");
    assert_eq!(requests, []);
    stage.get("Secret", "planted").await.map(drop)
}

#[tokio::test]
async fn no_object_of_anothers_is_taken_over_or_pruned() -> Result<()> {
    let (stage, shared) = stages("take", &["--allow-secret-namespaces=take-other"]).await?;
    let secret = json!({"stringData": {"password": "theirs"}});
    for name in ["orders-app-password", "clash-keyfile", "listed", "cert-issued-route-issued"] {
        stage.put("Secret", name, secret.clone()).await?;
    }
    shared.put("Secret", "offered", json!({"metadata": {"annotations": {"evenkeel.dev/adopt": "true"}}})).await?;
    let theirs = async || Ok::<_, anyhow::Error>([stage.all("Secret").await?, shared.all("Secret").await?].concat());
    let before = theirs().await?;

    let mut clash = set(&stage, json!({}));
    clash["metadata"]["annotations"] = json!({"evenkeel.dev/adopt": "true"});
    let certified = json!({"evenkeel.dev/expose": "true", "evenkeel.dev/expose-issuer": "ClusterIssuer/any"});
    let listing = json!({"evenkeel.dev/children": "Secret/listed", "evenkeel.dev/expose": "true"});
    for (kind, name, body, answer) in [
        ("MongoDBCommunity", "clash", clash, "Secret/clash-keyfile exists, and evenkeel did not make it"),
        (
            "Service",
            "issued",
            service("take", certified),
            "Secret/cert-issued-route-issued exists, and evenkeel did not make it",
        ),
        ("Service", "lists", service("take", listing), "Ready"),
    ] {
        stage.put(kind, name, body).await?;
        says(&stage, kind, name, answer).await?;
        stage.delete(kind, name, &Default::default()).await?;
    }
    // With no mongod here the user is never made, so `plan` shows what would come of its Secret.
    let mut offered =
        set(&stage, json!({"connectionStringSecretNamespace": "take-other", "connectionStringSecretName": "offered"}));
    offered["metadata"]["name"] = json!("offered");
    let plan = stage.wager("").plan("", &offered.to_string())?;
    assert!(plan.stderr.contains("Secret/take-other/offered exists and is not this resource's"), "{}", plan.stderr);

    stage.settle(1).await?;
    let after = theirs().await?;
    assert!(before.iter().all(|secret| after.contains(secret)));
    Ok(())
}

#[tokio::test]
async fn no_secret_value_reaches_a_log_an_event_a_status_or_a_metric() -> Result<()> {
    let (mut stage, _) = stages("leak", &[]).await?;
    stage.set_flag("--log-level", "--log-level=debug")?;
    let values = ["hunter2-good", "hunter2-bad\n", "-----BEGIN PRIVATE KEY-----\nhunter2"];
    let data = json!({"password": values[0], "bad": values[1], "tls.key": values[2], "tls.crt": values[0], "AdminPassword": values[1], "DbRootPassword": values[0]});
    stage.put("Secret", "orders-app-password", json!({"stringData": data})).await?;
    let by_reference =
        json!({"oauth": {"clientSecret": "", "clientSecretRef": {"name": "orders-app-password", "key": "bad"}}});
    let own_certificate =
        json!({"evenkeel.dev/expose": "true", "evenkeel.dev/expose-certificate": "orders-app-password"});
    let plane = json!({"metadata": {"labels": {"tenant": "leak"}}, "spec": {
        "secret": "orders-app-password",
        "tls": {"podLevel": {"enabled": false}},
        "galera": {"templates": {"openstack": {"storageRequest": "1Gi"}}},
        "memcached": {"templates": {"memcached": {}}},
        "keystone": {},
    }});
    for (kind, name, body, answer) in [
        ("MongoDBCommunity", "good", set(&stage, json!({})), "waiting for pod"),
        ("MongoDBCommunity", "bad", set(&stage, json!({"passwordSecretRef": {"key": "bad"}})), "no control character"),
        (
            "ManagedKafka",
            "inline",
            kafka(&stage, json!({"oauth": {"clientSecret": values[0]}, "endpoint": {"tls": {"key": values[2]}}})),
            "conditions",
        ),
        ("ManagedKafka", "referenced", kafka(&stage, by_reference), "conditions"),
        ("Service", "web", service("leak", own_certificate), "is not PEM"),
        ("OpenStackControlPlane", "cloud", plane, "AdminPassword"),
    ] {
        stage.put(kind, name, body).await?;
        says(&stage, kind, name, answer).await?;
    }
    stage.settle(1).await?;

    let mut public = stage.log() + &stage.operator.as_ref().expect("it runs").metrics().await?;
    let kinds = "Event ConfigMap Service StatefulSet Kafka Ingress Secret MongoDBCommunity ManagedKafka KeystoneAPI Galera OpenStackControlPlane";
    for kind in kinds.split(' ') {
        for mut object in stage.all(kind).await? {
            object[if kind == "ManagedKafka" {
                "spec"
            } else if kind == "Secret" {
                "data"
            } else {
                "none"
            }]
            .take();
            public += &object.to_string();
        }
    }
    assert!(public.contains("DEBUG") && public.contains("evenkeel_passes_total"));
    assert!(!public.contains("hunter2") && values.iter().all(|value| !public.contains(&BASE64_STANDARD.encode(value))));
    Ok(())
}
