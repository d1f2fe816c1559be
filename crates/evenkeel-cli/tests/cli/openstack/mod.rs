//! The OpenStack operators on a real API server, whose own controllers make the revisions, the pods and the deletions.
//!
//! No pod runs. A stand-in marks them ready, and stands in for the four kinds that talk to MariaDB and Keystone.

mod install;
mod plan;
mod teardown;
mod trouble;
mod upstream;

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use evenkeel_testkit::eventually_within;
use serde_json::{Value, json};

use crate::routers::{DOMAIN, key_pair};
use crate::stage::{Stage, items};

const PLANE: &str = "OpenStackControlPlane";
const OPENSTACK: &str = "--operators=openstack";
const STOOD_IN: [&str; 4] = ["MariaDBDatabase", "MariaDBAccount", "KeystoneService", "KeystoneEndpoint"];
const TIMEOUT: Duration = Duration::from_secs(240);

/// A control plane with one single API, and the built-in authorities.
fn plane() -> Value {
    json!({"spec": {
        "secret": "osp-secret",
        "galera": {"templates": {"openstack": {"storageRequest": "1Gi"}}},
        "memcached": {"templates": {"memcached": {}}},
        "keystone": {},
        "glance": {"template": {"storage": {"storageRequest": "1Gi"}, "glanceAPIs": {"default": {"type": "single"}}}},
    }})
}

fn secrets() -> Result<BTreeMap<&'static str, Value>> {
    Ok(BTreeMap::from([
        (
            "osp-secret",
            json!({"AdminPassword": "a", "DbRootPassword": "r", "GlancePassword": "g", "PlacementPassword": "p"}),
        ),
        ("swift", json!({"backend.conf": "[DEFAULT]\nenabled_backends = s:swift"})),
        ("corporate-ca", json!({"ca.crt": key_pair()?["tls.crt"]})),
    ]))
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

fn condition<'a>(object: &'a Value, name: &str) -> &'a Value {
    items(&object["status"]["conditions"]).iter().find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
}

fn is_ready(object: &Value) -> bool {
    let ready = condition(object, "Ready");
    ready["status"] == "True" && ready["observedGeneration"] == object["metadata"]["generation"]
}

impl Stage {
    async fn for_openstack(namespace: &str, on_gateway: bool) -> Result<Self> {
        let (without, gateway) = (format!("--without={}", STOOD_IN.join(",")), format!("--gateway=edge/{namespace}"));
        let backend: &[&str] = if on_gateway { &[&gateway, DOMAIN] } else { &["--openshift"] };
        let stage = Self::new(namespace, &[&[OPENSTACK, &without], backend].concat()).await?;
        stage.make_gateway().await?;
        Ok(stage)
    }

    async fn installed(namespace: &str, plane: Value) -> Result<Self> {
        let stage = Self::for_openstack(namespace, false).await?;
        stage.put("Secret", "osp-secret", json!({"stringData": secrets()?["osp-secret"]})).await?;
        stage.put(PLANE, "cloud", plane).await?;
        stage.converge().await?;
        Ok(stage)
    }

    /// Plays every part at once, until the control plane is ready.
    async fn converge(&self) -> Result<()> {
        let converged = eventually_within(TIMEOUT, "the control plane", async || {
            self.run_pods().await?;
            for (kind, name) in self.unanswered().await? {
                self.accept(kind, &name).await?;
            }
            self.settle(1).await?;
            let plane = self.get(PLANE, "cloud").await?;
            ensure!(is_ready(&plane), "{}", condition(&plane, "Ready"));
            Ok(())
        });
        converged.await.with_context(|| self.log())
    }

    /// As `converge`, but one thing arrives at a time, in an order that `seed` decides.
    async fn converge_shuffled(&self, seed: u64) -> Result<()> {
        let mut secrets = secrets()?;
        let converged = eventually_within(TIMEOUT, "the control plane", async || {
            self.run_pods().await?;
            self.settle(1).await?;
            let due =
                self.unanswered().await?.into_iter().chain(secrets.keys().map(|name| ("Secret", name.to_string())));
            let rank = |arrival: &(&str, String)| {
                let mut hasher = DefaultHasher::new();
                (seed, arrival).hash(&mut hasher);
                hasher.finish()
            };
            match due.min_by_key(rank) {
                Some(("Secret", name)) => {
                    self.put("Secret", &name, json!({"stringData": secrets.remove(&*name)})).await?
                }
                Some((kind, name)) => drop(self.accept(kind, &name).await?),
                None => {}
            }
            let plane = self.get(PLANE, "cloud").await?;
            ensure!(is_ready(&plane), "{}", condition(&plane, "Ready"));
            Ok(())
        });
        converged.await.with_context(|| format!("with the seed {seed}: {}", self.log()))
    }

    /// What a router or cert-manager has yet to answer.
    async fn unanswered(&self) -> Result<Vec<(&'static str, String)>> {
        let mut due = Vec::new();
        for kind in ["Route", "HTTPRoute", "BackendTLSPolicy", "Certificate"] {
            let is_due = |object: &&Value| match kind {
                "Route" => object["status"]["ingress"].is_null(),
                _ => !object["status"]
                    .to_string()
                    .contains(&format!(r#""observedGeneration":{},"#, object["metadata"]["generation"])),
            };
            due.extend(self.all(kind).await?.iter().filter(is_due).map(|object| (kind, name(object).to_owned())));
        }
        Ok(due)
    }

    /// A pod whose image is `broken` fails.
    async fn run_pods(&self) -> Result<()> {
        for pod in self.all("Pod").await?.iter().filter(|pod| pod["status"]["phase"] == "Pending") {
            let status = match (pod["spec"]["restartPolicy"].as_str(), pod["spec"]["containers"][0]["image"].as_str()) {
                (_, Some("broken")) => json!({"phase": "Failed"}),
                (Some("Never"), _) => json!({"phase": "Succeeded"}),
                _ => json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}),
            };
            self.set_status("Pod", name(pod), status).await?;
        }
        for kind in STOOD_IN {
            for object in self.all(kind).await?.iter().filter(|object| !is_ready(object)) {
                let ready =
                    json!({"type": "Ready", "status": "True", "observedGeneration": object["metadata"]["generation"]});
                self.set_status(kind, name(object), json!({"conditions": [ready], "tlsSupport": true})).await?;
            }
        }
        Ok(())
    }

    /// How many revisions each StatefulSet and Deployment has had.
    async fn revisions(&self) -> Result<BTreeMap<String, usize>> {
        let mut counts = BTreeMap::new();
        for revision in [self.all("ControllerRevision").await?, self.all("ReplicaSet").await?].concat() {
            *counts
                .entry(revision["metadata"]["ownerReferences"][0]["name"].as_str().unwrap_or_default().to_owned())
                .or_default() += 1;
        }
        Ok(counts)
    }

    /// The pods, other than Jobs', that were deleted since `audit` began.
    async fn replaced_pods(&self, audit: &evenkeel_testkit::Audit) -> Result<Vec<String>> {
        let mut requests = audit.requests_by("").await?;
        requests.retain(|r| r.namespace == self.namespace.name() && r.verb == "delete" && r.resource == "pods");
        Ok(requests
            .into_iter()
            .map(|request| request.name)
            .filter(|pod| !pod.contains("db-sync") && !pod.contains("bootstrap"))
            .collect())
    }
}
