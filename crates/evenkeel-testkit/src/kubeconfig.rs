//! Writes and loads the kubeconfigs of a local cluster.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};

/// The administrator's kubeconfig, for the cluster whose files are in `dir`.
pub fn admin_path(dir: &Path) -> PathBuf {
    dir.join("kubeconfig")
}

/// The administrator's client settings. They ignore any proxy that the environment names.
pub async fn admin_config(dir: &Path) -> Result<Config> {
    let kubeconfig = Kubeconfig::read_from(admin_path(dir))?;
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    config.proxy_url = None;
    Ok(config)
}

pub fn write(path: &Path, cluster: &Value, user: &Value) -> Result<()> {
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "local", "cluster": cluster}],
        "users": [{"name": "local", "user": user}],
        "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
        "current-context": "local",
    });
    Ok(fs::write(path, kubeconfig.to_string())?)
}
