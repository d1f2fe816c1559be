//! Other projects' CRDs: the real ones if `EVENKEEL_UPSTREAM` has them, and otherwise stand-ins that accept anything.

use std::path::PathBuf;

use anyhow::Result;
use evenkeel_testkit::{Cluster, eventually};
use serde_json::{Value, json};

/// Strimzi's.
pub const STRIMZI: Crds = Crds {
    folder: "strimzi",
    group: "kafka.strimzi.io",
    kinds: &[("Kafka", "kafkas"), ("KafkaNodePool", "kafkanodepools")],
};
/// OpenShift's Route.
pub const ROUTE: Crds = Crds { folder: "route", group: "route.openshift.io", kinds: &[("Route", "routes")] };
/// cert-manager's.
pub const CERT_MANAGER: Crds =
    Crds { folder: "cert-manager", group: "cert-manager.io", kinds: &[("Certificate", "certificates")] };
/// Gateway API's.
pub const GATEWAY_API: Crds = Crds {
    folder: "gateway-api",
    group: "gateway.networking.k8s.io",
    kinds: &[
        ("BackendTLSPolicy", "backendtlspolicies"),
        ("Gateway", "gateways"),
        ("GatewayClass", "gatewayclasses"),
        ("GRPCRoute", "grpcroutes"),
        ("HTTPRoute", "httproutes"),
        ("ListenerSet", "listenersets"),
        ("ReferenceGrant", "referencegrants"),
        ("TLSRoute", "tlsroutes"),
    ],
};

/// One project's.
pub struct Crds {
    folder: &'static str,
    group: &'static str,
    /// Each with its plural.
    kinds: &'static [(&'static str, &'static str)],
}

/// The folder with other projects' real `crds` and `samples`, if there is one.
pub fn upstream() -> Option<PathBuf> {
    std::env::var_os("EVENKEEL_UPSTREAM").map(PathBuf::from)
}

impl Crds {
    /// Installs them, and waits until they are served.
    pub async fn install(&self, cluster: &Cluster) -> Result<()> {
        let (source, input): (String, String) = match upstream() {
            Some(upstream) => (upstream.join("crds").join(self.folder).display().to_string(), String::new()),
            None => ("-".to_owned(), self.kinds.iter().map(|kind| stand_in(self.group, *kind).to_string()).collect()),
        };
        cluster.kubectl(&["apply", "--server-side", "-f", &source], &input).await?;
        let names: Vec<String> = self.kinds.iter().map(|(_, plural)| format!("{plural}.{}", self.group)).collect();
        eventually(self.group, async || cluster.kubectl(&["get", &names.join(",")], "").await.map(drop)).await
    }
}

/// A CRD that keeps whatever it is given.
pub fn stand_in(group: &str, (kind, plural): (&str, &str)) -> Value {
    let version = |name: &str| {
        json!({
            "name": name,
            "served": true,
            "storage": name == "v1",
            "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
        })
    };
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}"), "annotations": {"api-approved.kubernetes.io": "unapproved"}},
        "spec": {
            "group": group,
            "scope": if kind == "GatewayClass" { "Cluster" } else { "Namespaced" },
            "names": {"kind": kind, "plural": plural},
            "versions": [version("v1"), version("v1beta1")],
        },
    })
}
