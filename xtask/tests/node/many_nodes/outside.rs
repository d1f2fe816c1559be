use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;
use kube::api::Patch;
use mongodb::bson::doc;
use serde_json::json;
use xtask::node::outsider::{BALANCER_DOMAIN, BALANCERS, Outsider};

use super::*;

/// Stands in for a cloud's controller. It gives each Service an address, and kube-proxy carries the traffic.
async fn balance(set: &ReplicaSet) -> Result<()> {
    let services = set.namespace.api::<Service>();
    for service in services.list(&Default::default()).await? {
        let is_asked = service.spec.as_ref().is_some_and(|spec| spec.type_.as_deref() == Some("LoadBalancer"));
        let name = service.name_any();
        if let Some(ordinal) = name.split('-').nth(1).filter(|_| is_asked) {
            let at = json!({"ip": format!("{BALANCERS}.1{ordinal}"), "hostname": format!("lb-1{ordinal}.{BALANCER_DOMAIN}")});
            let status = Patch::Merge(json!({"status": {"loadBalancer": {"ingress": [at]}}}));
            services.patch_status(&name, &Default::default(), &status).await?;
        }
    }
    Ok(())
}

/// The connection string for outside, once the set is Running with this many members.
async fn published(set: &ReplicaSet, members: u32) -> Result<String> {
    until("the set", async || balance(set).await.and(set.running().await)).await?;
    settled_at(set, members).await?;
    let file = cluster().await?.dir().join("outside-ca.crt");
    std::fs::write(&file, set.secret("orders-admin-app", "ca.crt").await?)?;
    Ok(format!("{}&tlsCAFile={}", set.secret("orders-admin-app", "connectionString.external").await?, file.display()))
}

async fn follows_a_failover_and_a_scale_up(namespace: &str, access: Value, host: &str) -> Result<()> {
    let (set, mut manifest) = (prepared(namespace).await?, brisk(3));
    (manifest["spec"]["security"], manifest["spec"]["externalAccess"]) = (json!({"tls": {"enabled": true}}), access);
    set.namespace.apply(&manifest).await?;
    let (uri, outsider) = (published(&set, 3).await?, Outsider::connect()?);
    let (before, inside) = (set.containers().await?, set.host(0));
    let reached = outsider.run(async move { Ok(tokio::net::TcpStream::connect(inside).await?) }).await;
    assert!(reached.expect_err("it reaches a pod").to_string().contains("unreachable"));
    set.elect(0, 3).await?;
    let writer = outsider.run(Writer::start(uri.clone())).await?;

    set.scale(4).await?;
    let later = published(&set, 4).await?;
    assert!(later.contains(host) && !uri.contains(host), "{}", later.rsplit('@').next().unwrap_or_default());
    assert_eq!(set.containers().await?[..3], before);
    // The writer began with three addresses, and must find the fourth by itself.
    set.elect(3, 4).await?;
    let hello = async move {
        let client = mongodb::Client::with_uri_str(uri).await?;
        Ok(client.database("admin").run_command(doc! {"hello": 1}).await?.get_str("me")?.to_owned())
    };
    assert!(outsider.run(hello).await?.starts_with(host));

    let node = worker_of(&set, 3).await?;
    has_event(&set, "PrimaryChanged").await?;
    node.power_off().await?;
    has_event(&set, "Failover").await?;
    outsider.run(assert_nothing_lost(writer)).await?;
    node.power_on().await?;
    is_schedulable(&node).await?;
    set.scale(3).await?;
    assert!(!published(&set, 3).await?.contains(host));
    until("the fourth Service to go", async || {
        ensure!(set.namespace.api::<Service>().get_opt("orders-3-external").await?.is_none(), "it is there");
        Ok(())
    })
    .await?;
    set.discard().await
}

#[tokio::test]
#[ignore = "--full"]
async fn a_client_outside_follows_the_set_through_node_ports() -> Result<()> {
    let access = json!({"type": "NodePort", "domain": "db.apps.test"});
    follows_a_failover_and_a_scale_up("node-ports", access, "orders-3.db.apps.test:3").await
}

#[tokio::test]
#[ignore = "--full"]
async fn a_client_outside_follows_the_set_through_load_balancers() -> Result<()> {
    follows_a_failover_and_a_scale_up("balanced", json!({"type": "LoadBalancer"}), "lb-13.balancers.test:27017").await
}

#[tokio::test]
#[ignore = "--full"]
async fn a_client_outside_follows_the_set_through_a_gateway() -> Result<()> {
    traefik().await?;
    follows_a_failover_and_a_scale_up("gated", json!({"type": "Gateway"}), "orders-3-gated.apps.test:8443").await
}
