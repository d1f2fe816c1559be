//! A real Traefik on the node's own address, as a Gateway and as an Ingress controller.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use evenkeel_testkit::process::Daemon;
use evenkeel_testkit::{Cluster, Namespace, eventually, eventually_within};
use k8s_openapi::api::core::v1::{ConfigMap, Service};
use kube::ResourceExt;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose};
use serde_json::{Value, json};

use crate::{crds, host, pins};

/// The node's DNS sends every name under this to Traefik.
pub const DOMAIN: &str = "apps.test";
/// Makes evenkeel publish through the Gateway.
pub const GATEWAY_FLAGS: [&str; 2] = ["--gateway=edge/main", "--domain=apps.test"];
/// Makes evenkeel publish through Ingresses.
pub const INGRESS_FLAGS: [&str; 2] = ["--ingress-class=traefik", "--domain=apps.test"];
const GATEWAY_API: &str = "gateway.networking.k8s.io/v1";
const TIMEOUT: Duration = Duration::from_secs(300);

/// A running Traefik. It stops when this is dropped.
pub struct Edge {
    /// A file with the authority of the Gateway's certificate.
    pub authority: PathBuf,
    _traefik: Daemon,
}

impl Edge {
    /// Runs inside the node.
    pub async fn start(cluster: &Cluster) -> Result<Self> {
        crds::GATEWAY_API.install(cluster).await?;
        let authority = cluster.dir().join("edge-ca.crt");
        let objects: String = objects(&authority)?.iter().map(Value::to_string).collect();
        cluster.kubectl(&["apply", "-f-"], &objects).await?;

        let mut traefik = Daemon::command(pins::TRAEFIK.program("traefik")?);
        traefik.env("KUBECONFIG", cluster.kubeconfig()).args([
            "--global.checknewversion=false",
            "--entrypoints.web.address=:80",
            "--entrypoints.websecure.address=:443",
            "--entrypoints.passthrough.address=:8443",
            "--providers.kubernetesgateway",
            "--providers.kubernetesingress",
            "--providers.providersthrottleduration=200ms",
        ]);
        let mut traefik = Daemon::spawn(traefik, cluster.dir().join("traefik.log"))?;
        let accepted = r#"--output=jsonpath={.status.conditions[?(@.type=="Accepted")].status}"#;
        eventually("Traefik to accept its Gateway", async || {
            traefik.ensure_running()?;
            let status = cluster.kubectl(&["get", "gateway/main", "--namespace=edge", accepted], "").await?;
            ensure!(status == "True", "it is {status:?}: {}", traefik.output());
            Ok(())
        })
        .await?;
        Ok(Self { authority, _traefik: traefik })
    }
}

fn objects(authority_file: &Path) -> Result<[Value; 5]> {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "the local cluster's edge");
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let (authority, key) = (CertifiedIssuer::self_signed(params, KeyPair::generate()?)?, KeyPair::generate()?);
    let wildcard = format!("*.{DOMAIN}");
    let mut params = CertificateParams::new([wildcard.clone()])?;
    params.use_authority_key_identifier_extension = true;
    let certificate = params.signed_by(&key, &authority)?.pem();
    fs::write(authority_file, authority.pem())?;

    let listener = |name: &str, port: u16, tls: Value| {
        json!({
            "name": name,
            "protocol": name.to_uppercase(),
            "port": port,
            "hostname": wildcard,
            "tls": tls,
            "allowedRoutes": {"namespaces": {"from": "All"}},
        })
    };
    let secret = json!({"group": "", "kind": "Secret", "name": "wildcard"});
    Ok([
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "edge"}}),
        json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"namespace": "edge", "name": "wildcard"},
            "type": "kubernetes.io/tls",
            "stringData": {"tls.crt": certificate, "tls.key": key.serialize_pem()},
        }),
        json!({
            "apiVersion": "networking.k8s.io/v1",
            "kind": "IngressClass",
            "metadata": {"name": "traefik"},
            "spec": {"controller": "traefik.io/ingress-controller"},
        }),
        json!({
            "apiVersion": GATEWAY_API,
            "kind": "GatewayClass",
            "metadata": {"name": "traefik"},
            "spec": {"controllerName": "traefik.io/gateway-controller"},
        }),
        json!({
            "apiVersion": GATEWAY_API,
            "kind": "Gateway",
            "metadata": {"namespace": "edge", "name": "main"},
            "spec": {"gatewayClassName": "traefik", "listeners": [
                listener("http", 80, Value::Null),
                listener("https", 443, json!({"mode": "Terminate", "certificateRefs": [secret]})),
                listener("tls", 8443, json!({"mode": "Passthrough"})),
            ]},
        }),
    ])
}

/// Waits until a Service's status annotation begins with `status`, and returns its URL, if any, and all of the status.
pub async fn published(namespace: &Namespace, service: &str, status: &str) -> Result<(Option<String>, String)> {
    eventually_within(TIMEOUT, &format!("Service/{service} to be {status}"), async || {
        let service: Service = namespace.api().get(service).await?;
        let [url, found] =
            ["url", "status"].map(|name| service.annotations().get(&format!("evenkeel.dev/{name}")).cloned());
        Ok((url, found.clone().filter(|found| found.starts_with(status)).with_context(|| format!("it is {found:?}"))?))
    })
    .await
}

/// Saves the bundle that evenkeel publishes in a ConfigMap, for a client to trust.
pub async fn bundle(cluster: &Cluster, namespace: &Namespace, name: &str) -> Result<PathBuf> {
    let map: ConfigMap = namespace.api().get(name).await?;
    let file = tempfile::Builder::new().prefix("bundle-").tempfile_in(cluster.dir())?.keep()?.1;
    fs::write(&file, map.data.unwrap_or_default().get("ca.crt").context("the ConfigMap has no bundle")?)?;
    Ok(file)
}

/// One request by curl, which verifies the certificate against `authorities` and nothing else.
pub fn fetch(url: &str, authorities: &Path) -> Result<String> {
    let mut curl = Command::new("curl");
    curl.args(["--disable", "--silent", "--show-error", "--fail", "--max-time", "20", "--capath", "/nonexistent"]);
    Ok(host::output(curl.arg("--cacert").arg(authorities).arg(url))?.trim().to_owned())
}

/// As [`fetch`], until the pod is up.
pub async fn answer(url: &str, authorities: &Path) -> Result<String> {
    eventually_within(TIMEOUT, url, async || fetch(url, authorities)).await
}
