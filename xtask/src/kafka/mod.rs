//! One ManagedKafka on real brokers, inside the node, as the demo and the tests see it.

mod authority;
mod brokers;
pub mod by_hand;
pub mod client;
mod issuer;
pub(crate) mod java;
mod properties;
mod services;
mod strimzi;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use evenkeel_testkit::process::Daemon;
use evenkeel_testkit::{Cluster, Namespace, eventually_within};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::{DynamicObject, Patch};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use crate::{crds, fleet};
use client::Client;
pub use issuer::Issuer;
use properties::Site;
use strimzi::{Sabotage, Strimzi};

/// The instance's name.
pub const NAME: &str = "events";
/// Seven JVMs share two cores.
pub const TIMEOUT: Duration = Duration::from_secs(600);

/// Its brokers stop when this is dropped.
pub struct Instance {
    /// Where it is.
    pub namespace: Namespace,
    /// A folder of its own.
    pub dir: PathBuf,
    api: Api<DynamicObject>,
    sabotage: Sabotage,
    _strimzi: AbortOnDropHandle<()>,
}

/// An instance of this profile. Its brokers are no pods, so they need no room on the node.
pub fn manifest(namespace: &str, profile: &str) -> Value {
    let (labels, annotations) =
        (json!({"bf2.org/kafkaInstanceProfileType": profile}), json!({"evenkeel.dev/assume-room": "true"}));
    json!({
        "apiVersion": "managedkafka.bf2.org/v1alpha1",
        "kind": "ManagedKafka",
        "metadata": {"namespace": namespace, "name": NAME, "labels": labels, "annotations": annotations},
        "spec": {
            "capacity": {"maxPartitions": 100},
            "endpoint": {"bootstrapServerHost": format!("{namespace}.{}", crate::edge::DOMAIN)},
            "versions": {"kafka": "4.3.1"},
        },
    })
}

impl Instance {
    /// Applies `manifest`. Each instance needs a hundred ports of its own.
    pub async fn start(cluster: &Cluster, first_port: u16, manifest: &Value) -> Result<Self> {
        let namespace = manifest["metadata"]["namespace"].as_str().unwrap_or_default();
        crds::STRIMZI.install(cluster).await?;
        let (client, dir, sabotage) = (cluster.client().await?, cluster.dir().join(namespace), Sabotage::default());
        let (api, namespace) =
            (fleet::api(&client, "ManagedKafka", Some(namespace)), cluster.namespace(namespace).await?);
        let strimzi =
            Strimzi::new(client, namespace.clone(), Site { dir: dir.clone(), first_port }, sabotage.clone()).await?;
        namespace.apply(manifest).await?;
        Ok(Self { namespace, dir, api, sabotage, _strimzi: AbortOnDropHandle::new(tokio::spawn(strimzi.run())) })
    }

    /// Merges a patch into it.
    pub async fn edit(&self, patch: Value) -> Result<()> {
        Ok(self.api.patch(NAME, &Default::default(), &Patch::Merge(patch)).await.map(drop)?)
    }

    /// Restarts a broker with these lines at the end of its properties, behind evenkeel's back.
    pub fn sabotage(&self, broker: i64, lines: &str) {
        self.sabotage.lock().insert(broker, lines.to_owned());
    }

    /// A condition for the current spec, as `Status Reason: message`.
    pub async fn condition(&self, name: &str) -> Result<String> {
        let resource = self.api.get(NAME).await?;
        let status = &resource.data["status"];
        ensure!(status["observedGeneration"].as_i64() == resource.metadata.generation, "the status is old");
        let found = properties::list(&status["conditions"])
            .find(|it| it["type"] == name)
            .context("there is no such condition")?;
        let [status, reason, message] = ["status", "reason", "message"].map(|field| properties::text(&found[field]));
        Ok(format!("{status} {reason}: {message}"))
    }

    /// Waits until a condition contains `text`, and returns it.
    pub async fn until(&self, name: &str, text: &str) -> Result<String> {
        eventually_within(TIMEOUT, text, async || {
            let now = self.condition(name).await?;
            ensure!(now.contains(text), "{name} is {now}");
            Ok(now)
        })
        .await
    }

    /// The generated administrator, with nothing but the connection Secret.
    pub async fn administrator(&self) -> Result<Client> {
        let properties = self.connection("client.properties").await?;
        Client::new(
            self.dir.join("administrator.properties"),
            &self.connection("bootstrap.servers").await?,
            &properties,
        )
    }

    /// A client that trusts the brokers, and logs in as `login` says.
    pub async fn client(&self, name: &str, login: &str) -> Result<Client> {
        let trust = format!("ssl.truststore.type=PEM\nssl.truststore.location={}", self.dir.join("ca.crt").display());
        let file = self.dir.join(name).with_extension("properties");
        Client::new(file, &self.connection("bootstrap.servers").await?, &format!("{trust}\n{login}"))
    }

    /// A client with a token.
    pub async fn bearer(&self, name: &str, token: &str) -> Result<Client> {
        std::fs::write(self.dir.join(name).with_extension("token"), token)?;
        let package = "org.apache.kafka.common.security.oauthbearer";
        let login = [
            "security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER".to_owned(),
            format!("sasl.jaas.config={package}.OAuthBearerLoginModule required;"),
            format!("sasl.login.callback.handler.class={package}.OAuthBearerLoginCallbackHandler"),
            format!("sasl.oauthbearer.token.endpoint.url={}", Client::token_url(&self.dir.join(name))),
        ];
        self.client(name, &login.join("\n")).await
    }

    async fn connection(&self, key: &str) -> Result<String> {
        let secret = self.namespace.api::<Secret>().get(&format!("{NAME}-connection")).await?;
        Ok(String::from_utf8(secret.data.unwrap_or_default().remove(key).context("the Secret lacks a key")?.0)?)
    }
}

/// Asks a JVM to end, and waits until it has.
async fn stop(daemon: &mut Daemon) -> Result<()> {
    kill_process(Pid::from_raw(daemon.id().cast_signed()).context("it has no id")?, Signal::TERM)?;
    let began = std::time::Instant::now();
    while daemon.exit_status()?.is_none() {
        ensure!(began.elapsed() < TIMEOUT, "it does not end");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Ok(())
}
