//! The `evenkeel` command, and its installation on the node.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use evenkeel_testkit::{Cluster, Request, eventually};
use serde_json::{Value, json};

use crate::{host, images};

/// The user agent of the operator, when it serves all namespaces.
pub const AGENT: &str = concat!("evenkeel/", env!("CARGO_PKG_VERSION"));
/// Its counter of finished passes.
pub const PASSES: &str = "evenkeel_passes_total";
const NAMESPACE: &str = "--namespace=evenkeel-system";

/// Runs the command, and returns what it printed.
pub fn evenkeel(args: &[&str]) -> Result<String> {
    host::output(Command::new(host::evenkeel()?).args(args))
}

/// Installs the operator as a user would, adds `run_flags` to it, and waits until its pods are ready.
pub async fn install(cluster: &Cluster, flags: &[&str], run_flags: &[&str]) -> Result<String> {
    let applied = evenkeel(&[&["install", "--image", images::EVENKEEL], flags].concat())?;
    for flag in run_flags {
        let patch =
            json!([{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": flag}]).to_string();
        cluster.kubectl(&[NAMESPACE, "patch", "deployment/evenkeel", "--type=json", "--patch", &patch], "").await?;
    }
    cluster.kubectl(&[NAMESPACE, "rollout", "status", "deployment/evenkeel", "--timeout=5m"], "").await?;
    Ok(applied)
}

/// Stops the installed operator with 0, or starts it again, and waits until it has that many pods.
pub async fn scale(cluster: &Cluster, replicas: usize) -> Result<()> {
    cluster.kubectl(&[NAMESPACE, "scale", "deployment/evenkeel", &format!("--replicas={replicas}")], "").await?;
    eventually("the operator's pods", async || {
        let running =
            cluster.kubectl(&[NAMESPACE, "get", "pods", "-oname", "--field-selector=status.phase=Running"], "").await?;
        ensure!(running.lines().count() == replicas, "these run: {running}");
        Ok(())
    })
    .await
}

/// All that the installed operator's pods have logged.
pub async fn log(cluster: &Cluster) -> Result<String> {
    cluster.kubectl(&[NAMESPACE, "logs", "--selector=app.kubernetes.io/name=evenkeel", "--tail=-1"], "").await
}

/// The RBAC rules that `program install` would give the operator with these flags.
pub fn rules(program: &Path, flags: &[&str]) -> Result<Value> {
    let flags = flags.iter().filter(|flag| !flag.starts_with("--image="));
    let objects =
        host::output(Command::new(program).args(["install", "--image=x", "--dry-run", "-ojson"]).args(flags))?;
    let objects: Value = serde_json::from_str(&objects)?;
    let role = objects["items"].as_array().into_iter().flatten().find(|object| object["kind"] == "ClusterRole");
    Ok(role.context("it installs no ClusterRole")?["rules"].clone())
}

/// Whether a request is one of those that an idle operator makes: a watch, or the lease.
pub fn is_watch_or_lease(request: &Request) -> bool {
    request.verb == "watch" || request.resource == "leases"
}
