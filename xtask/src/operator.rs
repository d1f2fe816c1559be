//! The `evenkeel` command, and its installation on the node.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use evenkeel_testkit::{Cluster, Request};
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

/// Installs the operator as a user would, adds `run_flags` to it, and waits until its pod is ready.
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

/// The RBAC rules that `program install` would give the operator with these flags.
pub fn rules(program: &Path, flags: &[&str]) -> Result<Value> {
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
