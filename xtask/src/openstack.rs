//! A control plane in the node, as the demo and the tests see it: through the real `openstack` client.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use evenkeel_testkit::{Cluster, Namespace, eventually_within};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::host;

/// Far longer than an install takes, even on a busy machine.
pub const TIMEOUT: Duration = Duration::from_secs(600);

/// A handle on the control plane `cloud` in one namespace.
pub struct Cloud {
    /// Where it is.
    pub namespace: Namespace,
    cluster: Cluster,
    /// The client's files.
    pub dir: PathBuf,
    /// What the client trusts.
    pub authority: PathBuf,
}

impl Cloud {
    /// The client will trust `authority`, and nothing else.
    pub async fn new(cluster: &Cluster, namespace: &str, authority: &Path) -> Result<Self> {
        let dir = cluster.dir().join(format!("client-{namespace}"));
        fs::create_dir(&dir)?;
        Ok(Self {
            namespace: cluster.namespace(namespace).await?,
            cluster: cluster.clone(),
            dir,
            authority: authority.to_owned(),
        })
    }

    /// Runs kubectl in its namespace.
    pub async fn kubectl(&self, args: &[&str], input: &str) -> Result<String> {
        self.cluster.kubectl(&[&["--namespace", self.namespace.name()], args].concat(), input).await
    }

    /// One object, or a list.
    pub async fn get(&self, what: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.kubectl(&["get", what, "--output=json"], "").await?)?)
    }

    /// Waits until the control plane is ready, and shows `progress` each new thing that it waits for.
    pub async fn ready(&self, mut progress: impl FnMut(&str)) -> Result<()> {
        let mut last = String::new();
        eventually_within(TIMEOUT, "the control plane", async || {
            let plane = self.get("oscp/cloud").await?;
            let ready = &plane["status"]["conditions"][0];
            let message: &str = ready["message"].as_str().unwrap_or_default();
            if !message.is_empty() && message != last {
                progress(message);
                message.clone_into(&mut last);
            }
            ensure!(
                ready["status"] == "True" && ready["observedGeneration"] == plane["metadata"]["generation"],
                "{message}"
            );
            Ok(())
        })
        .await
    }

    /// Runs the client as the cloud `cloud`, with the files that Keystone's operator writes for clients.
    pub async fn client(&self, cloud: &str, args: &[&str]) -> Result<String> {
        let (open, secure): (ConfigMap, Secret) = (
            self.namespace.api().get("openstack-config").await?,
            self.namespace.api().get("openstack-config-secret").await?,
        );
        fs::write(
            self.dir.join("clouds.yaml"),
            open.data.unwrap_or_default().get("clouds.yaml").context("no clouds.yaml")?,
        )?;
        fs::write(
            self.dir.join("secure.yaml"),
            &secure.data.unwrap_or_default().get("secure.yaml").context("no secure.yaml")?.0,
        )?;
        let mut client = Command::new("openstack");
        client
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("HOME", &self.dir)
            .env("LANG", "C.UTF-8")
            .current_dir(&self.dir);
        client.args(["--os-cloud", cloud, "--os-cacert"]).arg(&self.authority).args(args);
        Ok(tokio::task::spawn_blocking(move || host::output(&mut client)).await??.trim().to_owned())
    }

    /// Uploads 8 MiB of noise as an image, and returns their SHA-256.
    pub async fn upload(&self, image: &str) -> Result<String> {
        let noise: Vec<u8> = (0..1 << 18).flat_map(|block| Sha256::digest(format!("{image} {block}"))).collect();
        fs::write(self.dir.join("upload"), &noise)?;
        self.client("default", &["image", "create", "--file=upload", image]).await?;
        Ok(hex::encode(Sha256::digest(noise)))
    }

    /// Downloads an image, and returns the SHA-256 of its bytes.
    pub async fn download(&self, image: &str) -> Result<String> {
        let file = format!("download-{image}");
        self.client("default", &["image", "save", "--file", &file, image]).await?;
        let bytes = fs::read(self.dir.join(&file))?;
        fs::remove_file(self.dir.join(file))?;
        Ok(hex::encode(Sha256::digest(bytes)))
    }

    /// The catalog's URLs, by `service interface`.
    pub async fn catalog(&self) -> Result<BTreeMap<String, String>> {
        let endpoints: Vec<Value> =
            serde_json::from_str(&self.client("system", &["endpoint", "list", "--format=json"]).await?)?;
        let text = |endpoint: &Value, column: &str| endpoint[column].as_str().unwrap_or_default().to_owned();
        Ok(endpoints
            .iter()
            .map(|e| (format!("{} {}", text(e, "Service Name"), text(e, "Interface")), text(e, "URL")))
            .collect())
    }

    /// For each StatefulSet and Deployment: its revisions, and the containers that have ever been started for it.
    pub async fn history(&self) -> Result<BTreeMap<String, [u64; 2]>> {
        let mut history: BTreeMap<String, [u64; 2]> = BTreeMap::new();
        for revision in self.get("controllerrevisions,replicasets").await?["items"].as_array().into_iter().flatten() {
            let owner: &str = revision["metadata"]["ownerReferences"][0]["name"].as_str().unwrap_or_default();
            history.entry(owner.to_owned()).or_default()[0] += 1;
        }
        for event in self.get("events").await?["items"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|event| event["reason"] == "Started")
        {
            let pod: &str = event["involvedObject"]["name"].as_str().unwrap_or_default();
            let is_job =
                ["db-sync", "bootstrap", "cron", "db-purge", "cleaner", "pruner"].iter().any(|job| pod.contains(job));
            if let Some((_, counts)) = history.iter_mut().find(|(workload, _)| !is_job && pod.starts_with(*workload)) {
                counts[1] += event["count"].as_u64().unwrap_or(1);
            }
        }
        Ok(history)
    }

    /// Deletes it and its namespace. A namespace that still has pods would take half their grace period to go.
    pub async fn discard(self) -> Result<()> {
        self.kubectl(&["delete", "oscp", "cloud", "--cascade=foreground", "--timeout=8m"], "").await?;
        self.kubectl(&["delete", "namespace", self.namespace.name(), "--wait=false"], "").await.map(drop)
    }
}
