//! An OLM operator on a real API server, as the demo and the tests see it. OLM and OpenShift are stand-ins.

pub mod provider;

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use evenkeel_testkit::control_plane::ControlPlane;
use evenkeel_testkit::process::Scratch;
use evenkeel_testkit::{Cluster, eventually};
use serde_json::{Value, json};

use crate::process::Process;
use crate::{crds, host, operator};

/// The operator that is upgraded. Its Subscription and its policy have this name too.
pub const PACKAGE: &str = "ocs-client-operator";
/// The flags for serving StorageClient as well.
pub const SERVING: [&str; 2] = ["--operators=upgrade", "--serve-storage-clients"];
const LONG_AGO: &str = "2026-01-01T00:00:00Z";

/// A control plane of its own, since StorageClients are in no namespace. All else is in `default`.
pub struct UpgradeCluster {
    /// The cluster.
    pub cluster: Cluster,
    program: PathBuf,
    flags: &'static [&'static str],
    kubeconfig: PathBuf,
    _running: (ControlPlane, Scratch),
}

impl UpgradeCluster {
    /// Has the package installed at `release` on this `platform`, and the policy of `examples/upgrade.yaml`.
    pub async fn start(program: &Path, flags: &'static [&'static str], release: &str, platform: &str) -> Result<Self> {
        let scratch = Scratch::new()?;
        let control_plane = ControlPlane::start(scratch.path(), Ipv4Addr::LOCALHOST, "serviceaccount").await?;
        let cluster = Cluster::at(scratch.path());
        crds::OLM.install(&cluster).await?;
        crds::CLUSTER_VERSION.install(&cluster).await?;
        host::output(
            Command::new(program).args(["install", "--crds-only"]).args(flags).env("KUBECONFIG", cluster.kubeconfig()),
        )?;
        let kubeconfig = cluster.kubeconfig_with("default", &operator::rules(program, flags)?).await?;
        let world =
            Self { cluster, program: program.to_owned(), flags, kubeconfig, _running: (control_plane, scratch) };

        let spec = json!({"clusterID": "0d6c3c2e-6f0a-4d0b-9d55-3f1b1f0f7a11"});
        world
            .apply(&json!({
                "apiVersion": "config.openshift.io/v1",
                "kind": "ClusterVersion",
                "metadata": {"name": "version"},
                "spec": spec,
            }))
            .await?;
        world.set_platform(&[(platform, "Completed")]).await?;
        world.subscribe(PACKAGE, &format!("stable-{release}")).await?;
        world.run_olm().await?;
        world
            .cluster
            .kubectl(&["apply", "-f-"], &std::fs::read_to_string(host::workspace().join("examples/upgrade.yaml"))?)
            .await?;
        Ok(world)
    }

    /// Starts evenkeel under its own RBAC.
    pub fn run(&self) -> Result<Process> {
        Process::start(&self.cluster, &self.kubeconfig, &self.program, &[&["run"], self.flags].concat())
    }

    /// Applies an object, with strict validation.
    pub async fn apply(&self, object: &Value) -> Result<()> {
        self.cluster
            .kubectl(&["apply", "--server-side", "--force-conflicts", "-f-"], &object.to_string())
            .await
            .map(drop)
    }

    /// Merges `patch` into an object, or into its status if it has that field.
    pub async fn edit(&self, what: &str, patch: Value) -> Result<()> {
        let part = if patch["status"].is_null() { "--subresource=" } else { "--subresource=status" };
        self.cluster.kubectl(&["patch", what, part, "--type=merge", "--patch", &patch.to_string()], "").await.map(drop)
    }

    /// One object.
    pub async fn get(&self, what: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.cluster.kubectl(&["get", what, "--output=json"], "").await?)?)
    }

    /// Waits until an object's Ready condition has `text` in its reason or message, and returns its status.
    pub async fn wait_for_message(&self, what: &str, text: &str) -> Result<Value> {
        eventually(&format!("{what} to say {text:?}"), async || {
            let status = self.get(what).await?["status"].take();
            let said = ["reason", "message"]
                .map(|field| status["conditions"][0][field].as_str().unwrap_or_default())
                .join(": ");
            ensure!(said.contains(text), "it says {said:?}");
            Ok(status)
        })
        .await
    }

    /// The Subscription's channel.
    pub async fn channel(&self) -> Result<String> {
        Ok(self.get(&format!("subscription/{PACKAGE}")).await?["spec"]["channel"]
            .as_str()
            .context("it has no channel")?
            .to_owned())
    }

    /// Makes a Subscription to the package.
    pub async fn subscribe(&self, name: &str, channel: &str) -> Result<()> {
        let spec = json!({"name": PACKAGE, "channel": channel, "source": "catalog", "sourceNamespace": "default"});
        self.apply(&olm_object("v1alpha1", "Subscription", name, spec)).await
    }

    /// Sets the platform's history, from the newest release, each with its state.
    pub async fn set_platform(&self, history: &[(&str, &str)]) -> Result<()> {
        let entry = |(release, state): &(&str, &str)| {
            let version = format!("{release}.3");
            json!({
                "version": version,
                "state": state,
                "image": "x",
                "verified": true,
                "startedTime": LONG_AGO,
                "completionTime": LONG_AGO,
            })
        };
        let history: Vec<Value> = history.iter().map(entry).collect();
        let desired = json!({"version": history[0]["version"], "image": "x"});
        let status = json!({
            "history": history,
            "desired": desired,
            "availableUpdates": [],
            "observedGeneration": 1,
            "versionHash": "x",
        });
        self.edit("clusterversion/version", json!({"status": status})).await
    }

    /// The stand-in for OLM takes one turn: it makes the channel's CSV, and installs it unless the old one's gate is
    /// shut. Returns whether it did.
    pub async fn run_olm(&self) -> Result<bool> {
        let subscription = self.get(&format!("subscription/{PACKAGE}")).await?;
        let version = format!("{}.1", self.channel().await?.trim_start_matches("stable-"));
        let name = format!("{PACKAGE}.v{version}");
        let existing = self.get("clusterserviceversions").await?["items"].take();
        let old = existing
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|csv| csv["metadata"]["name"].as_str())
            .find(|old| *old != name);
        if subscription["status"]["installedCSV"] != name {
            let spec = json!({
                "displayName": PACKAGE,
                "install": {"strategy": "deployment"},
                "version": version,
                "replaces": old.unwrap_or_default(),
            });
            self.apply(&olm_object("v1alpha1", "ClusterServiceVersion", &name, spec)).await?;
            self.apply(&olm_object("v2", "OperatorCondition", &name, json!({"deployments": [PACKAGE]}))).await?;
            self.edit(
                &format!("subscription/{PACKAGE}"),
                json!({"status": {"installedCSV": name, "lastUpdated": LONG_AGO}}),
            )
            .await?;
        }
        let is_held = match old {
            Some(old) => self.gate(old).await?["status"] == "False",
            None => false,
        };
        let phase = if is_held { "Pending" } else { "Succeeded" };
        self.edit(&format!("clusterserviceversion/{name}"), json!({"status": {"phase": phase}})).await?;
        if let Some(old) = old.filter(|_| !is_held) {
            self.cluster.kubectl(&["delete", "clusterserviceversion,operatorcondition", old], "").await?;
        }
        Ok(!is_held)
    }

    /// The `Upgradeable` entry of a CSV's OperatorCondition, or null.
    pub async fn gate(&self, csv: &str) -> Result<Value> {
        let conditions =
            self.get(&format!("operatorconditions.v2.operators.coreos.com/{csv}")).await?["spec"]["conditions"].take();
        Ok(conditions
            .as_array()
            .into_iter()
            .flatten()
            .find(|entry| entry["type"] == "Upgradeable")
            .cloned()
            .unwrap_or_default())
    }
}

fn olm_object(version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({
        "apiVersion": format!("operators.coreos.com/{version}"),
        "kind": kind,
        "metadata": {"name": name},
        "spec": spec,
    })
}
