//! A stand-in for Strimzi that starts real brokers from what evenkeel rendered. They are processes of the node, and not pods.
//!
//! It has one controller and makes no claims. The external listener has Strimzi's own certificate, and is behind a Gateway or
//! a load balancer. In the order of its steps it follows Strimzi 1.2.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use evenkeel_testkit::Namespace;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::{DynamicObject, Patch};
use kube::{Api, Client};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::authority::Authority;
use super::brokers::{Brokers, CLUSTER_ID, Definition};
use super::client::{ACLS, CLUSTER, CONFIGS};
use super::properties::{CONTROLLER, Site, list, text};
use super::{NAME, services};
use crate::node::ADDRESS;
use crate::{edge, fleet};

/// More lines for the properties of the broker with each id.
pub type Sabotage = Arc<Mutex<BTreeMap<i64, String>>>;

pub struct Strimzi {
    client: Client,
    namespace: Namespace,
    authority: Authority,
    brokers: Brokers,
    sabotage: Sabotage,
    /// The external Service's address.
    balancer: String,
    /// What the last whole reconciliation was for.
    done: Value,
}

impl Strimzi {
    pub async fn new(client: Client, namespace: Namespace, site: Site, sabotage: Sabotage) -> Result<Self> {
        let (authority, balancer) = (Authority::new()?, services::add_bootstraps(&namespace).await?);
        let internal = format!("{NAME}-kafka-bootstrap.{}.svc", namespace.name());
        let hosts = vec![balancer.clone(), ADDRESS.to_string(), internal, format!("*.{}", edge::DOMAIN)];
        fs::create_dir_all(&site.dir)?;
        fs::write(site.dir.join("ca.crt"), authority.pem())?;
        fs::write(site.dir.join("node.pem"), authority.issue(&format!("{NAME}-kafka"), hosts)?)?;
        let (name, files) = (json!({"name": format!("{NAME}-cluster-ca-cert")}), json!({"ca.crt": authority.pem()}));
        namespace.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": name, "stringData": files})).await?;
        let brokers = Brokers { site, running: BTreeMap::new() };
        Ok(Self { client, namespace, authority, brokers, sabotage, balancer, done: Value::Null })
    }

    pub async fn run(mut self) {
        loop {
            if let Err(error) = self.reconcile().await {
                eprintln!("the stand-in for Strimzi: {error:#}");
                tokio::time::sleep(Duration::from_secs(5)).await;
            }
            tokio::time::sleep(Duration::from_millis(300)).await;
        }
    }

    async fn reconcile(&mut self) -> Result<()> {
        let Some(kafka) = self.all("Kafka").await?.pop() else {
            self.brokers.running.clear();
            return Ok(());
        };
        let (pools, sabotage) = (self.all("KafkaNodePool").await?, self.sabotage.lock().clone());
        let versions =
            [&kafka].into_iter().chain(&pools).map(|it| [&it["metadata"]["uid"], &it["metadata"]["generation"]]);
        let due = json!([Vec::from_iter(versions), sabotage]);
        if self.done != due {
            let conditions = self.run_nodes(&kafka, &pools, &sabotage).await?;
            let certificates = [self.authority.pem()];
            let external =
                json!({"name": "external", "addresses": [{"host": self.balancer, "port": services::EXTERNAL_PORT}]});
            let listeners = json!([external, {"name": "oauth", "certificates": certificates}]);
            let version = &kafka["spec"]["kafka"]["version"];
            self.report(&kafka, json!({"conditions": conditions, "listeners": listeners, "kafkaVersion": version}))
                .await?;
            self.done = due;
        }
        for user in self.all("KafkaUser").await? {
            if user["status"]["observedGeneration"] != user["metadata"]["generation"] {
                self.add_user(&user).await?;
            }
        }
        Ok(())
    }

    /// Returns the Kafka's conditions.
    async fn run_nodes(
        &mut self,
        kafka: &Value,
        pools: &[Value],
        sabotage: &BTreeMap<i64, String>,
    ) -> Result<Vec<Value>> {
        let pool = |role: &str| {
            pools.iter().find(|pool| text(&pool["metadata"]["name"]).ends_with(role)).context("a pool is missing")
        };
        let (controllers, brokers) = (pool("controllers")?, pool("brokers")?);
        let (mut count, mut conditions) = (brokers["spec"]["replicas"].as_i64().unwrap_or(0), vec![ready()]);
        let leaving = Vec::from_iter(self.brokers.running.range(count..CONTROLLER).map(|(id, _)| *id));
        let super_user = self.brokers.super_user()?;
        if !leaving.is_empty() && super_user.replicas().await?.iter().any(|(_, ids)| ids.iter().any(|id| *id >= count))
        {
            conditions.push(json!({"type": "Warning", "status": "True", "reason": "ScaleDownPreventionCheck"}));
            count += leaving.len() as i64;
        }
        for id in leaving.into_iter().filter(|id| *id >= count) {
            self.stop(id).await?;
            super_user.run(CLUSTER, &format!("unregister --id {id}")).await?;
        }
        // A pool is called current before its pods have rolled.
        for pool in pools {
            let ids = if pool == brokers {
                Vec::from_iter(0..count)
            } else {
                Vec::from_iter((pool == controllers).then_some(CONTROLLER))
            };
            self.report(pool, json!({"nodeIds": ids, "clusterId": CLUSTER_ID})).await?;
        }

        services::add_routes(&self.namespace, &kafka["spec"]["kafka"]["listeners"][0], count).await?;
        let logging = &kafka["spec"]["kafka"]["logging"]["valueFrom"]["configMapKeyRef"];
        let files = self.namespace.api::<ConfigMap>().get(&text(&logging["name"])).await?.data.unwrap_or_default();
        fs::write(
            self.brokers.site.dir.join("log4j2.properties"),
            files.get(&text(&logging["key"])).context("no logging")?,
        )?;
        let mut wanted: Vec<(i64, Definition)> = Vec::new();
        for id in [CONTROLLER].into_iter().chain(0..count) {
            let properties = self.brokers.site.properties(kafka, id) + sabotage.get(&id).map_or("", String::as_str);
            wanted.push((id, self.in_pod(if id == CONTROLLER { controllers } else { brokers }, properties).await?));
        }
        let (old, new): (Vec<_>, Vec<_>) =
            wanted.into_iter().partition(|(id, _)| self.brokers.running.contains_key(id));
        for (id, definition) in new {
            self.brokers.start(id, definition).await?;
        }
        self.publish().await?;
        for (id, definition) in old {
            if self.brokers.running.get(&id).is_some_and(|(running, _)| *running != definition) {
                self.brokers.until_in_sync().await?;
                self.stop(id).await?;
                self.brokers.start(id, definition).await?;
                self.publish().await?;
            }
        }
        Ok(conditions)
    }

    /// With the variables and the mounts of the pool's template.
    async fn in_pod(&self, pool: &Value, mut properties: String) -> Result<Definition> {
        let (template, mut variables) = (&pool["spec"]["template"], Vec::new());
        for variable in list(&template["kafkaContainer"]["env"]) {
            variables.push((text(&variable["name"]), self.secret(&variable["valueFrom"]["secretKeyRef"]).await?));
        }
        for (volume, mount) in list(&template["pod"]["volumes"]).zip(list(&template["kafkaContainer"]["volumeMounts"]))
        {
            let secret = self.namespace.api::<Secret>().get(&text(&volume["secret"]["secretName"])).await?;
            secret
                .data
                .iter()
                .flatten()
                .try_for_each(|(name, file)| fs::write(self.brokers.site.dir.join(name), &file.0))?;
            properties = properties.replace(&text(&mount["mountPath"]), &self.brokers.site.dir.to_string_lossy());
        }
        Ok(Definition { properties, variables, annotations: template["pod"]["metadata"].to_string() })
    }

    async fn add_user(&self, user: &Value) -> Result<()> {
        let (name, spec, super_user) = (text(&user["metadata"]["name"]), &user["spec"], self.brokers.super_user()?);
        let password = self.secret(&spec["authentication"]["password"]["valueFrom"]["secretKeyRef"]).await?;
        super_user
            .run(CONFIGS, &format!("--alter --user {name} --add-config SCRAM-SHA-512=[password={password}]"))
            .await?;
        // Each call costs seconds, so the rules for the cluster go together, and so do the others.
        let mut rules: BTreeMap<bool, [Vec<String>; 2]> = BTreeMap::new();
        for rule in list(&spec["authorization"]["acls"]) {
            let (kind, named) = (text(&rule["resource"]["type"]).replace("Id", "-id"), rule["resource"].get("name"));
            let [resources, operations] = rules.entry(named.is_some()).or_default();
            resources.push(format!("--{kind}{}", named.map(|name| format!("={}", text(name))).unwrap_or_default()));
            operations.extend(list(&rule["operations"]).map(|operation| format!("--operation {}", text(operation))));
        }
        for mut flags in rules.into_values().map(|flags| flags.concat()) {
            flags.dedup();
            super_user.run(ACLS, &format!("--add --allow-principal User:{name} {}", flags.join(" "))).await?;
        }
        self.report(user, json!({"conditions": [ready()]})).await
    }

    /// Once the nodes have started, puts the brokers behind the bootstrap Services.
    async fn publish(&mut self) -> Result<()> {
        self.brokers.until_started().await?;
        for id in Vec::from_iter(self.brokers.running.keys().copied()) {
            services::set_endpoints(&self.namespace, &self.brokers.site, id, true).await?;
        }
        Ok(())
    }

    async fn stop(&mut self, id: i64) -> Result<()> {
        services::set_endpoints(&self.namespace, &self.brokers.site, id, false).await?;
        self.brokers.stop(id).await
    }

    async fn report(&self, object: &Value, mut status: Value) -> Result<()> {
        status["observedGeneration"] = object["metadata"]["generation"].clone();
        let (name, patch) = (text(&object["metadata"]["name"]), Patch::Merge(json!({"status": status})));
        Ok(self.api(&text(&object["kind"])).patch_status(&name, &Default::default(), &patch).await.map(drop)?)
    }

    async fn secret(&self, reference: &Value) -> Result<String> {
        let mut values = self.namespace.api::<Secret>().get(&text(&reference["name"])).await?.data.unwrap_or_default();
        Ok(String::from_utf8(values.remove(&text(&reference["key"])).context("a Secret lacks its key")?.0)?)
    }

    async fn all(&self, kind: &str) -> Result<Vec<Value>> {
        Ok(self.api(kind).list(&Default::default()).await?.iter().map(|object| json!(object)).collect())
    }

    fn api(&self, kind: &str) -> Api<DynamicObject> {
        fleet::api(&self.client, kind, Some(self.namespace.name()))
    }
}

fn ready() -> Value {
    json!({"type": "Ready", "status": "True"})
}
