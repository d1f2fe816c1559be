//! One operator process under its own RBAC, for one namespace of a cluster that has the routers' CRDs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use evenkeel_testkit::{Audit, Cluster, Namespace, eventually};
use kube::Api;
use kube::api::{ApiResource, DeleteParams, DynamicObject, Patch};
use serde_json::{Value, json};
use xtask::crds;
use xtask::operator::{PASSES, rules};
use xtask::process::Process;

use crate::{EVENKEEL, evenkeel};

pub struct Stage {
    pub cluster: Cluster,
    pub namespace: Namespace,
    client: kube::Client,
    flags: Vec<String>,
    kubeconfig: PathBuf,
    pub operator: Option<Process>,
}

pub async fn cluster() -> Result<Cluster> {
    static PREPARED: tokio::sync::OnceCell<()> = tokio::sync::OnceCell::const_new();
    let cluster = Cluster::shared_as("routers")?;
    let prepare = async || {
        for crds in [crds::ROUTE, crds::GATEWAY_API, crds::CERT_MANAGER, crds::STRIMZI] {
            crds.install(&cluster).await?;
        }
        let installed =
            evenkeel(&["install", "--crds-only", &format!("--kubeconfig={}", cluster.kubeconfig().display())], "")?;
        ensure!(installed.success, "{}", installed.stderr);
        cluster.namespace("edge").await.map(drop)
    };
    PREPARED.get_or_try_init(prepare).await?;
    Ok(cluster)
}

impl Stage {
    pub async fn new(namespace: &str, flags: &[&str]) -> Result<Self> {
        Self::on(cluster().await?, namespace, &format!("--namespace={namespace}"), flags).await
    }

    pub async fn on(cluster: Cluster, namespace: &str, scope: &str, flags: &[&str]) -> Result<Self> {
        let mut stage = Self {
            namespace: cluster.namespace(namespace).await?,
            kubeconfig: cluster.kubeconfig_with(namespace, &rules(EVENKEEL.as_ref(), flags)?).await?,
            client: cluster.client().await?,
            flags: ["run", scope].iter().chain(flags).map(|flag| flag.to_string()).collect(),
            operator: None,
            cluster,
        };
        stage.start()?;
        Ok(stage)
    }

    pub fn start(&mut self) -> Result<()> {
        self.operator = None;
        let flags: Vec<&str> = self.flags.iter().map(String::as_str).collect();
        self.operator = Some(Process::start(&self.cluster, &self.kubeconfig, Path::new(EVENKEEL), &flags)?);
        Ok(())
    }

    /// The flags that set the operators up.
    pub fn setup(&self) -> String {
        self.flags[2..].join(" ")
    }

    /// Gives the operator the RBAC that `install` would for these flags.
    pub async fn grant(&self, flags: &[&str]) -> Result<()> {
        self.cluster.kubeconfig_with(self.namespace.name(), &rules(EVENKEEL.as_ref(), flags)?).await.map(drop)
    }

    pub fn set_flag(&mut self, old: &str, new: &str) -> Result<()> {
        self.flags.retain(|flag| !flag.starts_with(old));
        self.flags.extend(new.split_whitespace().map(str::to_owned));
        self.start()
    }

    /// The same cluster and operator, seen from another namespace.
    pub fn beside(&self, namespace: Namespace) -> Self {
        let (cluster, client) = (self.cluster.clone(), self.client.clone());
        Self { cluster, client, namespace, flags: Vec::new(), kubeconfig: PathBuf::new(), operator: None }
    }

    pub fn api(&self, kind: &str) -> Api<DynamicObject> {
        let api_version = api_version(kind);
        let (group, version) = api_version.rsplit_once('/').unwrap_or(("", &api_version));
        let mut resource = ApiResource::from_gvk(&kube::api::GroupVersionKind::gvk(group, version, kind));
        resource.plural = resource.plural.replace("novas", "nova").replace("communities", "community");
        Api::namespaced_with(self.client.clone(), self.namespace.name(), &resource)
    }

    /// Applies an object as the manager `test`.
    pub async fn put(&self, kind: &str, name: &str, mut body: Value) -> Result<()> {
        (body["apiVersion"], body["kind"], body["metadata"]["name"]) =
            (api_version(kind).into(), kind.into(), name.into());
        self.namespace.apply(&body).await.map(drop)
    }

    pub async fn edit(&self, kind: &str, name: &str, patch: Value) -> Result<()> {
        Ok(self.api(kind).patch(name, &Default::default(), &Patch::Merge(patch)).await.map(drop)?)
    }

    pub async fn set_status(&self, kind: &str, name: &str, status: Value) -> Result<()> {
        let patch = Patch::Merge(json!({"status": status}));
        Ok(self.api(kind).patch_status(name, &Default::default(), &patch).await.map(drop)?)
    }

    pub async fn delete(&self, kind: &str, name: &str, how: &DeleteParams) -> Result<()> {
        Ok(self.api(kind).delete(name, how).await.map(drop)?)
    }

    pub async fn all(&self, kind: &str) -> Result<Vec<Value>> {
        Ok(self.api(kind).list(&Default::default()).await?.iter().map(|object| json!(object)).collect())
    }

    /// Waits for an object.
    pub async fn get(&self, kind: &str, name: &str) -> Result<Value> {
        self.when(kind, name, |_| true).await
    }

    pub async fn when(&self, kind: &str, name: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
        let title = format!("{kind}/{name}");
        let found = eventually(&title, async || {
            let mut object = json!(self.api(kind).get(name).await?);
            object["metadata"]["managedFields"].take();
            ensure!(holds(&object), "it is {object}");
            Ok(object)
        });
        found.await.with_context(|| self.log())
    }

    /// Waits until these are the operator's objects of these kinds, as `Kind/name`.
    pub async fn has_only(&self, kinds: &[&str], expected: &[&str]) -> Result<()> {
        let found = eventually("the operator's objects", async || {
            let mut names = Vec::new();
            for kind in kinds {
                let ours = kube::api::ListParams::default().labels("app.kubernetes.io/managed-by=evenkeel");
                names.extend(
                    self.api(kind)
                        .list(&ours)
                        .await?
                        .iter()
                        .map(|o| format!("{kind}/{}", kube::ResourceExt::name_any(o))),
                );
            }
            ensure!(names == expected, "they are {names:?}");
            Ok(())
        });
        found.await.with_context(|| self.log())
    }

    /// Waits for a warning Event about an object, with `text` in its message.
    pub async fn warned(&self, name: &str, text: &str) -> Result<()> {
        eventually(text, async || {
            let mut events = self.all("Event").await?;
            events.retain(|event| event["involvedObject"]["name"] == name && event["type"] == "Warning");
            let messages: Vec<&str> = events.iter().filter_map(|event| event["message"].as_str()).collect();
            ensure!(messages.iter().any(|message| message.contains(text)), "there are {messages:?}");
            Ok(())
        })
        .await
    }

    pub fn log(&self) -> String {
        self.operator.as_ref().map(|operator| operator.daemon.output()).unwrap_or_default()
    }

    /// Waits until the operator has made at least this many passes, and has stopped making them.
    pub async fn settle(&self, passes: usize) -> Result<()> {
        self.operator.as_ref().context("the operator is not running")?.settles(PASSES, passes).await
    }

    pub async fn writes(&self, audit: &Audit) -> Result<Vec<String>> {
        audit.writes_by(&format!("namespace/{}", self.namespace.name())).await
    }

    /// A new process has no memory of what the server made of its writes, so it compares everything afresh.
    pub async fn assert_quiet_across_a_restart(&mut self, resources: usize) -> Result<()> {
        self.settle(1).await?;
        self.operator = None;
        let audit = self.cluster.audit()?;
        self.start()?;
        self.settle(resources).await?;
        assert_eq!(self.writes(&audit).await?, [""; 0]);
        Ok(())
    }
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn api_version(kind: &str) -> String {
    match kind {
        "Route" => "route.openshift.io/v1",
        "Gateway" | "HTTPRoute" | "TLSRoute" | "BackendTLSPolicy" | "ListenerSet" => "gateway.networking.k8s.io/v1",
        "Ingress" => "networking.k8s.io/v1",
        "Certificate" => "cert-manager.io/v1",
        "Role" | "RoleBinding" => "rbac.authorization.k8s.io/v1",
        "Deployment" | "StatefulSet" | "ReplicaSet" | "ControllerRevision" => "apps/v1",
        "ManagedKafka" => "managedkafka.bf2.org/v1alpha1",
        "Kafka" | "KafkaNodePool" | "KafkaUser" => "kafka.strimzi.io/v1",
        "Job" => "batch/v1",
        "Subscription" | "ClusterServiceVersion" => "operators.coreos.com/v1alpha1",
        "OperatorCondition" => "operators.coreos.com/v2",
        "UpgradePolicy" => "evenkeel.dev/v1alpha1",
        "MongoDBCommunity" => "mongodbcommunity.mongodb.com/v1",
        "Toy" => "test.evenkeel.dev/v1",
        "OpenStackControlPlane" => "core.openstack.org/v1beta1",
        "Galera" | "MariaDBDatabase" | "MariaDBAccount" => "mariadb.openstack.org/v1beta1",
        "Service" | "Secret" | "ConfigMap" | "Event" | "Pod" | "PersistentVolumeClaim" => "v1",
        // The other OpenStack kinds begin with their group's name.
        _ => {
            let end = kind[1..].find(char::is_uppercase).map_or(kind.len(), |index| index + 1);
            return format!("{}.openstack.org/v1beta1", kind[..end].to_lowercase());
        }
    }
    .to_owned()
}
