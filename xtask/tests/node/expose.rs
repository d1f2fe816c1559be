//! Real Traefik in front of a real nginx, and curl.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use evenkeel_testkit::Namespace;
use k8s_openapi::api::core::v1::Secret;
use xtask::edge::{self, INGRESS_FLAGS};
use xtask::host;
use xtask::process::Process;

use crate::support::{OWN_OPERATOR, cluster, traefik, until};

const EXAMPLE: &str = include_str!("../../../examples/expose.yaml");
const OVER_HTTP: &str = "the pod was reached over http";
const OVER_HTTPS: &str = "the pod was reached over https";

async fn url(namespace: &Namespace, service: &str) -> Result<String> {
    Ok(edge::published(namespace, service, "Ready").await?.0.unwrap_or_default())
}

async fn annotate(namespace: &Namespace, service: &str, annotations: &[&str]) -> Result<()> {
    let command = ["annotate", "--overwrite", "--namespace", namespace.name(), "service", service];
    cluster().await?.kubectl(&[&command, annotations].concat(), "").await.map(drop)
}

#[tokio::test]
async fn a_gateway_serves_plain_edge_reencrypt_and_passthrough() -> Result<()> {
    let (cluster, trusted) = (cluster().await?, &traefik().await?.authority);
    let shop = cluster.namespace("gateway").await?;
    cluster.kubectl(&["apply", "-ngateway", "-f-"], EXAMPLE).await?;
    for (service, expected, answer) in [
        ("web-plain", "http://web-plain-gateway.apps.test", OVER_HTTP),
        ("web", "https://web-gateway.apps.test", OVER_HTTP),
        ("web-secure", "https://web-secure-gateway.apps.test", OVER_HTTPS),
    ] {
        assert_eq!(url(&shop, service).await?, expected);
        assert_eq!(edge::answer(expected, trusted).await?, answer);
    }
    assert!(edge::fetch("http://web-secure-gateway.apps.test", trusted).is_err(), "it is served in the clear too");

    // The gateway really verifies the pod: against the wrong authority, no request gets through.
    let wrong = format!("--from-file=ca.crt={}", trusted.display());
    cluster.kubectl(&["create", "configmap", "wrong", "-ngateway", &wrong], "").await?;

    annotate(&shop, "web-secure", &["evenkeel.dev/expose-backend-ca=wrong"]).await?;
    until("a server error", async || {
        let outcome = edge::fetch("https://web-secure-gateway.apps.test", trusted);
        ensure!(outcome.as_ref().is_err_and(|error| error.to_string().contains("error: 50")), "{outcome:?}");
        Ok(())
    })
    .await?;

    // Passed through, the client meets the pod's own certificate. nginx loads that only as it starts.
    annotate(&shop, "web-secure", &["evenkeel.dev/expose-backend-ca-", "evenkeel.dev/expose-tls=passthrough"]).await?;
    let passed_through = "https://web-secure-gateway.apps.test:8443";
    until("its new URL", async || {
        let url = url(&shop, "web-secure").await?;
        ensure!(url == passed_through, "it is {url}");
        Ok(())
    })
    .await?;
    cluster.kubectl(&["delete", "pods", "--all", "-ngateway"], "").await?;
    assert_eq!(edge::answer(passed_through, &edge::bundle(&cluster, &shop, "web-secure-ca").await?).await?, OVER_HTTPS);
    cluster.kubectl(&["delete", "namespace", "gateway", "--timeout=3m"], "").await.map(drop)
}

#[tokio::test]
async fn an_ingress_serves_plain_and_edge_and_no_handshake_fails_while_its_authority_rotates() -> Result<()> {
    const CLIENT_LAG: Duration = Duration::from_secs(3);
    let cluster = cluster().await?;
    traefik().await?;
    let shop = cluster.namespace("ingress").await?;
    let labelled =
        cluster.kubectl(&["label", "--local", "-ojson", "-f-", &format!("{OWN_OPERATOR}=yes")], EXAMPLE).await?;
    cluster.kubectl(&["apply", "-ningress", "-f-"], &labelled).await?;
    let flags = [&["run", "--operators=expose", "--namespace=ingress"], &INGRESS_FLAGS[..]].concat();
    let _operator = Process::start(&cluster, &cluster.kubeconfig(), &host::evenkeel()?, &flags)?;

    let (plain, secure) = (url(&shop, "web-plain").await?, url(&shop, "web").await?);
    assert_eq!([&plain, &secure], ["http://web-plain-ingress.apps.test", "https://web-ingress.apps.test"]);
    let first = edge::bundle(&cluster, &shop, "web-ca").await?;
    assert_eq!([edge::answer(&plain, &first).await?, edge::answer(&secure, &first).await?], [OVER_HTTP; 2]);
    assert!(edge::fetch("http://web-ingress.apps.test", &first).is_err(), "it is served in the clear too");
    assert!(edge::published(&shop, "web-secure", "Stalled").await?.1.contains("neither re-encrypt"));

    // The client always trusts a bundle that is some seconds old.
    annotate(&shop, "web", &["evenkeel.dev/expose-certificate-lifetime=36s", "evenkeel.dev/expose-ca-lifetime=75s"])
        .await?;
    let (started, mut bundles, mut leaves) =
        (Instant::now(), VecDeque::from([(Instant::now(), first.clone())]), BTreeSet::new());
    while leaves.len() < 4 || edge::fetch(&secure, &first).is_ok() {
        ensure!(started.elapsed() < Duration::from_secs(300), "there were {} certificates", leaves.len());
        bundles.push_back((Instant::now(), edge::bundle(&cluster, &shop, "web-ca").await?));
        while bundles.get(1).is_some_and(|(read, _)| read.elapsed() > CLIENT_LAG) {
            bundles.pop_front();
        }
        assert_eq!(edge::fetch(&secure, &bundles[0].1)?, OVER_HTTP);
        leaves.insert(shop.api::<Secret>().get("cert-web-route").await?.data.unwrap_or_default()["tls.crt"].0.clone());
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    cluster.kubectl(&["delete", "namespace", "ingress", "--timeout=3m"], "").await.map(drop)
}
