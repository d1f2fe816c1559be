//! A fleet of ManagedKafkas on a real API server, as the demo, the benchmark and the tests see it. It needs no root.

pub mod strimzi;

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use evenkeel_testkit::Cluster;
use evenkeel_testkit::control_plane::ControlPlane;
use evenkeel_testkit::process::Scratch;
use futures::{StreamExt, TryStreamExt};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::host;
use crate::process::Process;

/// The kinds of an instance's children.
pub const CHILD_KINDS: [&str; 7] =
    ["Secret", "ConfigMap", "KafkaNodePool", "Kafka", "KafkaUser", "Deployment", "Service"];
/// How many children [`manifest`] leads to, with [`IMAGES`].
pub const CHILDREN: usize = 24;
/// The flags that turn both canaries and the admin server on.
pub const IMAGES: [&str; 3] = ["--image=evenkeel:1", "--kafka-canary-image=canary:1", "--kafka-admin-image=admin:1"];
/// Instances are dealt out over this many namespaces.
const NAMESPACES: usize = 20;
const CLIENTS: usize = 8;
/// How long a fleet may go without any progress.
const TIMEOUT: Duration = Duration::from_secs(900);

/// A control plane of its own. It runs no Deployment controller, since the stand-in writes those statuses.
pub struct Fleet {
    /// The cluster.
    pub cluster: Cluster,
    /// The administrator's client.
    pub client: Client,
    /// Its processes.
    pub control_plane: ControlPlane,
    _scratch: Scratch,
}

/// How many ManagedKafkas there are, and how many of them are ready.
pub struct ReadyCounts {
    counts: watch::Receiver<Option<(usize, usize)>>,
    _watcher: AbortOnDropHandle<()>,
}

/// The namespace and name of an instance.
pub fn instance(index: usize) -> (String, String) {
    (format!("tenant-{}", index % NAMESPACES), format!("kafka-{index}"))
}

/// An instance with OAuth and a certificate. Its secrets are as long as real ones, and as hard to compress.
pub fn manifest(index: usize) -> Value {
    let noise = |seed: String, blocks: usize| {
        BASE64_STANDARD
            .encode((0..blocks).flat_map(|block| Sha256::digest(format!("{seed} {block}"))).collect::<Vec<u8>>())
    };
    let (namespace, name) = instance(index);
    json!({
        "apiVersion": "managedkafka.bf2.org/v1alpha1",
        "kind": "ManagedKafka",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {
            "capacity": {
                "ingressEgressThroughputPerSec": "4Mi",
                "maxDataRetentionSize": format!("{}Gi", 100 + index % 400),
                "maxPartitions": 100 + index % 3000,
                "totalMaxConnections": 500,
            },
            "endpoint": {
                "bootstrapServerHost": format!("{name}.kafka.example.com"),
                "tls": {"cert": noise(format!("cert {index}"), 28), "key": noise(format!("key {index}"), 38)},
            },
            "oauth": {
                "clientId": name,
                "clientSecret": noise(format!("secret {index}"), 1),
                "tokenEndpointURI": "https://sso.example.com/token",
                "jwksEndpointURI": "https://sso.example.com/keys",
                "validIssuerEndpointURI": "https://sso.example.com",
                "tlsTrustedCertificate": noise("ca".to_owned(), 28),
            },
            "versions": {"kafka": "4.3.1"},
        },
    })
}

/// A client for one of the kinds that a fleet involves, in one namespace or in all.
pub fn api(client: &Client, kind: &str, namespace: Option<&str>) -> Api<DynamicObject> {
    let (group, version) = match kind {
        "ManagedKafka" => ("managedkafka.bf2.org", "v1alpha1"),
        "Kafka" | "KafkaNodePool" | "KafkaUser" => ("kafka.strimzi.io", "v1"),
        "Deployment" => ("apps", "v1"),
        _ => ("", "v1"),
    };
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
    match namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, &resource),
        None => Api::all_with(client.clone(), &resource),
    }
}

/// Does something for each of `0..count`, several at a time.
pub async fn for_each(count: usize, action: impl AsyncFn(usize) -> Result<()>) -> Result<()> {
    futures::stream::iter(0..count).map(|index| action(index)).buffer_unordered(CLIENTS).try_collect().await
}

impl Fleet {
    /// Starts the control plane, and installs `evenkeel`'s CRDs but not Strimzi's.
    pub async fn start(evenkeel: &Path) -> Result<Self> {
        let scratch = Scratch::new()?;
        let control_plane =
            ControlPlane::start(scratch.path(), Ipv4Addr::LOCALHOST, "garbagecollector,serviceaccount").await?;
        let cluster = Cluster::at(scratch.path());
        host::output(
            Command::new(evenkeel).args(["install", "--crds-only", "--kubeconfig"]).arg(cluster.kubeconfig()),
        )?;
        for index in 0..NAMESPACES {
            cluster.namespace(&instance(index).0).await?;
        }
        Ok(Self { client: cluster.client().await?, cluster, control_plane, _scratch: scratch })
    }

    /// Creates an object of any kind that [`api`] knows.
    pub async fn create(&self, object: Value) -> Result<()> {
        let api =
            api(&self.client, object["kind"].as_str().unwrap_or_default(), object["metadata"]["namespace"].as_str());
        Ok(api.create(&Default::default(), &serde_json::from_value(object)?).await.map(drop)?)
    }

    /// A client for one kind in the namespace of an instance.
    pub fn near(&self, index: usize, kind: &str) -> Api<DynamicObject> {
        api(&self.client, kind, Some(&instance(index).0))
    }

    /// Merges `patch` into the object that is named like an instance, plus `suffix`.
    pub async fn edit(&self, index: usize, kind: &str, suffix: &str, patch: Value) -> Result<()> {
        let name = instance(index).1 + suffix;
        Ok(self.near(index, kind).patch(&name, &PatchParams::default(), &Patch::Merge(patch)).await.map(drop)?)
    }

    /// An instance's children, by `Kind/name`.
    pub async fn children(&self, index: usize) -> Result<BTreeMap<String, Value>> {
        let (name, mut children) = (instance(index).1, BTreeMap::new());
        for kind in CHILD_KINDS {
            for child in self.near(index, kind).list(&Default::default()).await? {
                let own = child.name_any();
                if own == name || own.trim_start_matches("cert-").starts_with(&format!("{name}-")) {
                    children.insert(format!("{kind}/{}", child.name_any()), serde_json::to_value(child)?);
                }
            }
        }
        Ok(children)
    }

    /// Starts an operator as the administrator.
    pub fn run(&self, program: &Path, args: &[&str]) -> Result<Process> {
        Process::start(&self.cluster, &self.cluster.kubeconfig(), program, args)
    }

    /// Starts counting the ManagedKafkas.
    pub fn ready_counts(&self) -> ReadyCounts {
        let (sender, counts) = watch::channel(None);
        let mut events = watcher(api(&self.client, "ManagedKafka", None), Default::default()).default_backoff().boxed();
        let count = async move {
            let (mut all, mut ready): (BTreeMap<String, bool>, usize) = Default::default();
            while let Some(event) = events.next().await {
                match event {
                    Ok(watcher::Event::Init) => (all, ready) = Default::default(),
                    Ok(watcher::Event::InitApply(object) | watcher::Event::Apply(object)) => {
                        let is_ready = object.data["status"]["conditions"][0]["status"] == "True";
                        ready = ready + usize::from(is_ready)
                            - usize::from(all.insert(object.name_any(), is_ready) == Some(true));
                        sender.send_modify(|counts| *counts = counts.map(|_| (all.len(), ready)));
                    }
                    Ok(watcher::Event::Delete(object)) => {
                        ready -= usize::from(all.remove(&object.name_any()) == Some(true));
                        sender.send_replace(Some((all.len(), ready)));
                    }
                    Ok(watcher::Event::InitDone) => drop(sender.send_replace(Some((all.len(), ready)))),
                    Err(_) => {}
                }
            }
        };
        ReadyCounts { counts, _watcher: AbortOnDropHandle::new(tokio::spawn(count)) }
    }
}

impl ReadyCounts {
    /// Waits until there are `total` instances, of which at least `ready` are ready.
    pub async fn reaches(&mut self, total: usize, ready: usize) -> Result<()> {
        loop {
            let counts = *self.counts.borrow_and_update();
            if counts.is_some_and(|counts| counts.0 == total && counts.1 >= ready) {
                return Ok(());
            }
            tokio::time::timeout(TIMEOUT, self.counts.changed())
                .await
                .with_context(|| format!("stuck at {counts:?}"))??;
        }
    }
}
