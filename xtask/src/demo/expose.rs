//! Three annotated Services get URLs through a Gateway, and then move to Ingresses.

use std::path::Path;

use anyhow::{Context, Result};
use evenkeel_testkit::{Cluster, Namespace, eventually};
use k8s_openapi::api::networking::v1::Ingress;

use super::heading;
use crate::edge::{self, Edge, GATEWAY_FLAGS, INGRESS_FLAGS};
use crate::{host, operator};

/// Runs inside the node.
pub async fn run(cluster: &Cluster) -> Result<()> {
    heading("starting Traefik, with a Gateway and an IngressClass");
    let traefik = Edge::start(cluster).await?;
    heading(&format!("evenkeel install {}", GATEWAY_FLAGS.join(" ")));
    operator::install(cluster, &GATEWAY_FLAGS, &[]).await?;

    heading("kubectl apply -f examples/expose.yaml");
    let shop = cluster.namespace("shop").await?;
    std::env::set_current_dir(host::workspace())?;
    cluster.kubectl(&["apply", "--namespace=shop", "-f", "examples/expose.yaml"], "").await?;
    println!("    curl verifies each certificate against the Gateway's authority");
    for service in ["web-plain", "web", "web-secure"] {
        visit(&shop, service, "Ready", &traefik.authority).await?;
    }

    heading(&format!("evenkeel install {}", INGRESS_FLAGS.join(" ")));
    operator::install(cluster, &INGRESS_FLAGS, &[]).await?;
    for service in ["web-plain", "web"] {
        eventually("the Ingress", async || Ok(shop.api::<Ingress>().get(service).await?)).await?;
    }
    println!("    an Ingress brings no certificate, so curl trusts the built-in authority in ConfigMap/web-ca");
    let bundle = edge::bundle(cluster, &shop, "web-ca").await?;
    for service in ["web-plain", "web"] {
        visit(&shop, service, "Ready", &bundle).await?;
    }
    heading("an Ingress cannot re-encrypt, so the third Service says so and keeps the route that works");
    println!("    {}", visit(&shop, "web-secure", "Stalled", &traefik.authority).await?);
    Ok(())
}

/// Returns the Service's status.
async fn visit(namespace: &Namespace, service: &str, status: &str, authorities: &Path) -> Result<String> {
    let (url, status) = edge::published(namespace, service, status).await?;
    let url = url.context("the Service has no URL")?;
    println!("    {service:<11} {url:<36} {}", edge::answer(&url, authorities).await?);
    Ok(status)
}
