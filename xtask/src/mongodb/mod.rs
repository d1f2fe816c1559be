//! A MongoDB replica set in the node, as the demo, the benchmark and the tests see it.

pub mod mongod;
mod writer;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use evenkeel_testkit::{Namespace, eventually_within};
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::api::{DeleteParams, DynamicObject, ListParams, Patch};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use mongod::Mongod;
pub use writer::{WriteReport, Writer};

/// The name of the set in `examples/mongodb.yaml`. Other sets have it too, each in a namespace of its own.
pub const NAME: &str = "orders";
/// The Secret with its user's password.
pub const PASSWORD_SECRET: &str = "orders-app-password";
/// Far longer than anything takes, even on a busy machine.
pub const TIMEOUT: Duration = Duration::from_secs(300);

/// A handle on the set in one namespace, whether or not it exists.
pub struct ReplicaSet {
    /// Where it is.
    pub namespace: Namespace,
    resources: Api<DynamicObject>,
}

/// The resource, with the user that [`Writer`] logs in as.
pub fn manifest(members: u32) -> Value {
    json!({
        "apiVersion": "mongodbcommunity.mongodb.com/v1",
        "kind": "MongoDBCommunity",
        "metadata": {"name": NAME},
        "spec": {
            "type": "ReplicaSet",
            "members": members,
            "version": "8.0.23",
            "users": [{
                "name": "app",
                "passwordSecretRef": {"name": PASSWORD_SECRET},
                "roles": [{"name": "readWrite", "db": "shop"}],
            }],
        },
    })
}

/// Whether a pod is Ready.
pub fn is_ready(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True")
}

impl ReplicaSet {
    /// The CRD must be installed.
    pub async fn new(namespace: Namespace) -> Result<Self> {
        Ok(Self { resources: namespace.api_for(&manifest(1)).await?, namespace })
    }

    /// Writes the user's password Secret.
    pub async fn set_password(&self, password: &str) -> Result<()> {
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": PASSWORD_SECRET},
            "stringData": {"password": password},
        });
        self.namespace.apply(&secret).await.map(drop)
    }

    /// Changes the size through the subresource that `kubectl scale` uses.
    pub async fn scale(&self, members: u32) -> Result<()> {
        Ok(self
            .resources
            .patch_scale(NAME, &Default::default(), &Patch::Merge(json!({"spec": {"replicas": members}})))
            .await
            .map(drop)?)
    }

    /// Merges `spec` into the spec.
    pub async fn edit(&self, spec: Value) -> Result<()> {
        Ok(self.resources.patch(NAME, &Default::default(), &Patch::Merge(json!({"spec": spec}))).await.map(drop)?)
    }

    /// Merges `metadata` into the metadata.
    pub async fn mark(&self, metadata: Value) -> Result<()> {
        let patch = Patch::Merge(json!({"metadata": metadata}));
        Ok(self.resources.patch(NAME, &Default::default(), &patch).await.map(drop)?)
    }

    /// The status, if it describes the current spec.
    pub async fn status(&self) -> Result<Value> {
        let mut resource = self.resources.get(NAME).await?;
        let status = resource.data["status"].take();
        ensure!(
            status["observedGeneration"].as_i64() == resource.metadata.generation,
            "the status is for an older spec"
        );
        Ok(status)
    }

    /// The status, if the set is Running at the current spec and has no pod to spare.
    pub async fn running(&self) -> Result<Value> {
        let status = self.status().await?;
        ensure!(status["phase"] == "Running", "the phase is {}: {}", status["phase"], status["message"]);
        let pods = self.pods().await?.len();
        let members =
            ["currentMongoDBMembers", "currentMongoDBArbiters"].map(|field| status[field].as_u64().unwrap_or(0));
        ensure!(members.iter().sum::<u64>() == pods as u64, "there are {pods} pods");
        Ok(status)
    }

    /// Waits for [`ReplicaSet::running`].
    pub async fn settled(&self) -> Result<Value> {
        eventually_within(TIMEOUT, "the set to be Running", async || self.running().await).await
    }

    /// Its pods, by name.
    pub async fn pods(&self) -> Result<BTreeMap<String, Pod>> {
        let pods = self.namespace.api::<Pod>().list(&ListParams::default().labels(&format!("app={NAME}-svc"))).await?;
        Ok(pods.into_iter().map(|pod| (pod.name_any(), pod)).collect())
    }

    /// The node of a member's pod.
    pub async fn node_of(&self, ordinal: u32) -> Result<String> {
        let pod = self.namespace.api::<Pod>().get(&format!("{NAME}-{ordinal}")).await?;
        pod.spec.and_then(|spec| spec.node_name).context("the pod has no node")
    }

    /// Waits until there are this many pods, all Ready.
    pub async fn ready(&self, count: usize) -> Result<()> {
        eventually_within(TIMEOUT, "the pods to be ready", async || {
            let pods = self.pods().await?;
            ensure!(pods.len() == count && pods.values().all(is_ready), "they are not");
            Ok(())
        })
        .await
    }

    /// The id of each pod's container, by ordinal. It changes with any kind of restart.
    pub async fn containers(&self) -> Result<Vec<String>> {
        let id = |pod: Pod| pod.status?.container_statuses?.pop()?.container_id;
        Ok(self.pods().await?.into_values().map(|pod| id(pod).unwrap_or_default()).collect())
    }

    /// One value of a Secret in its namespace.
    pub async fn secret(&self, name: &str, key: &str) -> Result<String> {
        let data = self.namespace.api::<Secret>().get(name).await?.data;
        Ok(String::from_utf8(
            data.and_then(|mut data| data.remove(key)).with_context(|| format!("{name} has no {key}"))?.0,
        )?)
    }

    /// The connection string that the operator wrote for the user.
    pub async fn uri(&self) -> Result<String> {
        self.secret(&format!("{NAME}-admin-app"), "connectionString.standard").await
    }

    /// A member's name in the replica set's configuration, at the default port.
    pub fn host(&self, ordinal: u32) -> String {
        format!("{NAME}-{ordinal}.{NAME}-svc.{}.svc.cluster.local:27017", self.namespace.name())
    }

    /// A connection to one member, with every right.
    pub async fn mongod(&self, ordinal: u32) -> Result<Mongod> {
        self.mongod_with(ordinal, self.keys().await?.first().context("there is no key")?).await
    }

    /// The one or two keys in its keyfile.
    pub async fn keys(&self) -> Result<Vec<String>> {
        let file = self.secret(&format!("{NAME}-keyfile"), "keyfile").await?;
        Ok(serde_saphyr::from_str(&file).unwrap_or_else(|_| vec![file]))
    }

    /// The same connection, with this key.
    pub async fn mongod_with(&self, ordinal: u32, key: &str) -> Result<Mongod> {
        let pod = self.namespace.api::<Pod>().get(&format!("{NAME}-{ordinal}")).await?;
        let port: i32 = pod
            .spec
            .and_then(|spec| spec.containers.first()?.ports.clone()?.pop())
            .map_or(27017, |port| port.container_port);
        let ip = pod.status.and_then(|status| status.pod_ip).context("the pod has no address")?;
        let tls = self.resources.get(NAME).await?.data["spec"]["security"]["tls"].take();
        let needs_tls = tls["enabled"] == true && tls["optional"] != true;
        Mongod::connect((ip.parse::<std::net::IpAddr>()?, port.try_into()?).into(), key, needs_tls).await
    }

    /// A client of the whole set, with every right. It verifies no certificate.
    pub async fn client(&self) -> Result<mongodb::Client> {
        let tls = self.resources.get(NAME).await?.data["spec"]["security"]["tls"]["enabled"] == true;
        let tls = if tls { "&tls=true&tlsAllowInvalidCertificates=true" } else { "" };
        Ok(mongodb::Client::with_uri_str(self.root_uri().await? + tls).await?)
    }

    /// A connection string with every right.
    pub async fn root_uri(&self) -> Result<String> {
        let key = self.keys().await?.swap_remove(0).replace('+', "%2B").replace('/', "%2F").replace('=', "%3D");
        let hosts = [0, 1, 2].map(|ordinal| self.host(ordinal)).join(",");
        let options = "authSource=local&connectTimeoutMS=5000&heartbeatFrequencyMS=5000";
        Ok(format!("mongodb://__system:{key}@{hosts}/?replicaSet={NAME}&{options}"))
    }

    /// Makes one of `members` the primary, by barring the others from election for a moment.
    pub async fn elect(&self, ordinal: u32, members: u32) -> Result<()> {
        let mut others: Vec<Mongod> = Vec::new();
        for other in (0..members).filter(|other| *other != ordinal) {
            others.push(self.mongod(other).await?);
        }
        let chosen = self.mongod(ordinal).await?;
        eventually_within(TIMEOUT, "the chosen primary", async || chosen.take_over_from(&others).await).await
    }

    /// Deletes the resource and waits until its pods are gone. They are not given time to drain.
    pub async fn delete(&self) -> Result<()> {
        self.resources.delete(NAME, &DeleteParams::background()).await?;
        eventually_within(TIMEOUT, "the pods to go", async || {
            let pods = self.pods().await?;
            for (name, _) in pods.iter().filter(|(_, pod)| pod.metadata.deletion_grace_period_seconds > Some(1)) {
                self.namespace.api::<Pod>().delete(name, &DeleteParams::default().grace_period(1)).await?;
            }
            ensure!(pods.is_empty(), "{} are left", pods.len());
            Ok(())
        })
        .await
    }

    /// Frees the node of the set's pods and volumes.
    pub async fn discard(self) -> Result<()> {
        self.delete().await?;
        let claims = self.namespace.api::<k8s_openapi::api::core::v1::PersistentVolumeClaim>();
        Ok(claims.delete_collection(&Default::default(), &Default::default()).await.map(drop)?)
    }
}
