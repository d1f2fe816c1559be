//! Other projects' CRDs: the real ones if `EVENKEEL_UPSTREAM` has them, and otherwise stand-ins that accept anything.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use evenkeel_testkit::{Cluster, eventually};
use serde_json::{Value, json};

/// Strimzi's CRDs.
pub const STRIMZI: Crds = Crds {
    folder: "strimzi",
    group: "kafka.strimzi.io",
    kinds: &[("Kafka", "kafkas"), ("KafkaNodePool", "kafkanodepools"), ("KafkaUser", "kafkausers")],
};
/// OpenShift's Route.
pub const ROUTE: Crds = Crds { folder: "route", group: "route.openshift.io", kinds: &[("Route", "routes")] };
/// cert-manager's CRDs.
pub const CERT_MANAGER: Crds =
    Crds { folder: "cert-manager", group: "cert-manager.io", kinds: &[("Certificate", "certificates")] };
/// Gateway API's CRDs.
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

/// OLM's CRDs.
pub const OLM: Crds = Crds {
    folder: "olm",
    group: "operators.coreos.com",
    kinds: &[
        ("Subscription", "subscriptions"),
        ("ClusterServiceVersion", "clusterserviceversions"),
        ("OperatorCondition", "operatorconditions"),
    ],
};
/// OpenShift's ClusterVersion.
pub const CLUSTER_VERSION: Crds =
    Crds { folder: "olm", group: "config.openshift.io", kinds: &[("ClusterVersion", "clusterversions")] };
/// The StorageClient of ocs-client-operator.
pub const STORAGE_CLIENT: Crds =
    Crds { folder: "olm", group: "ocs.openshift.io", kinds: &[("StorageClient", "storageclients")] };

/// One project's CRDs.
pub struct Crds {
    folder: &'static str,
    group: &'static str,
    /// Each with its plural.
    kinds: &'static [(&'static str, &'static str)],
}

const CLUSTER_SCOPED: [&str; 6] =
    ["GatewayClass", "ClusterVersion", "StorageClient", "DNS", "ClusterResourceQuota", "VolumeSnapshotContent"];

/// The folder with other projects' real `crds` and `samples`, if there is one.
pub fn upstream() -> Option<PathBuf> {
    std::env::var_os("EVENKEEL_UPSTREAM").map(PathBuf::from)
}

/// Upstream's sample manifests of one kind. Without `EVENKEEL_UPSTREAM` there are none, and it prints that.
pub fn upstream_samples(folder: &str, kind: &str) -> Result<Vec<String>> {
    let Some(upstream) = upstream() else {
        let thread = std::thread::current();
        let test = thread.name().unwrap_or("this test");
        // The test harness captures `eprintln!` and drops it when the test passes. It does not capture this.
        writeln!(
            std::io::stderr(),
            "\nnote: {test} checks only our own examples; set EVENKEEL_UPSTREAM to check upstream's {kind} samples too"
        )?;
        return Ok(Vec::new());
    };
    let (mut folders, mut samples) = (vec![upstream.join("samples").join(folder)], Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in std::fs::read_dir(folder)? {
            match entry?.path() {
                path if path.is_dir() => folders.push(path),
                path if path.extension().is_some_and(|end| end == "yaml") => {
                    samples.push(std::fs::read_to_string(path)?)
                }
                _ => {}
            }
        }
    }
    samples.retain(|sample| sample.contains(&format!("kind: {kind}")));
    anyhow::ensure!(!samples.is_empty(), "EVENKEEL_UPSTREAM has no samples");
    Ok(samples)
}

impl Crds {
    /// Installs them, and waits until they are served.
    pub async fn install(&self, cluster: &Cluster) -> Result<()> {
        let (sources, input): (Vec<PathBuf>, String) = match upstream() {
            Some(upstream) => (self.files(upstream.join("crds").join(self.folder)), String::new()),
            None => (vec!["-".into()], self.kinds.iter().map(|kind| stand_in(self.group, *kind).to_string()).collect()),
        };
        for source in sources {
            cluster.kubectl(&["apply", "--server-side", "-f", &source.display().to_string()], &input).await?;
        }
        let names: Vec<String> = self.kinds.iter().map(|(_, plural)| format!("{plural}.{}", self.group)).collect();
        eventually(self.group, async || cluster.kubectl(&["get", &names.join(",")], "").await.map(drop)).await
    }

    /// A file for each kind if they have the usual names, and otherwise the whole folder.
    fn files(&self, folder: PathBuf) -> Vec<PathBuf> {
        let files: Vec<PathBuf> =
            self.kinds.iter().map(|(_, plural)| folder.join(format!("{}_{plural}.yaml", self.group))).collect();
        if files.iter().all(|file| file.exists()) { files } else { vec![folder] }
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
            "scope": if CLUSTER_SCOPED.contains(&kind) { "Cluster" } else { "Namespaced" },
            "names": {"kind": kind, "plural": plural},
            "versions": (["v1", "v1beta1", "v1alpha1", "v2"].map(version)),
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// It runs itself in a second process, whose output the test harness captures.
    #[test]
    fn a_passing_test_says_that_it_had_no_upstream_samples() -> Result<()> {
        const TEST: &str = "crds::tests::a_passing_test_says_that_it_had_no_upstream_samples";
        const IS_CHILD: &str = "EVENKEEL_TEST_CHILD";
        if std::env::var_os(IS_CHILD).is_some() {
            return upstream_samples("kafka", "ManagedKafka").map(drop);
        }
        let mut child = std::process::Command::new(std::env::current_exe()?);
        child.args(["--exact", TEST]).env(IS_CHILD, "1");
        let output = child.env_remove("EVENKEEL_UPSTREAM").env_remove("RUST_TEST_NOCAPTURE").output()?;
        let stderr = String::from_utf8(output.stderr)?;
        assert!(output.status.success() && stderr.contains("checks only our own examples"), "{stderr}");
        Ok(())
    }
}
