//! One engine for one namespace of the shared cluster.

use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result, ensure};
use evenkeel::{Engine, RunError, Settings};
use evenkeel_testkit::{Audit, Cluster, Namespace, Proxy, eventually};
use kube::Api;
use kube::api::{DynamicObject, Patch, PatchParams};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::bundle::Bundles;

/// The name of the resource that most tests use.
pub const NAME: &str = "b";

pub struct Rig {
    pub cluster: Cluster,
    pub namespace: Namespace,
    /// The engine goes through it.
    pub proxy: Proxy,
    pub operator: Bundles,
    engine: Option<Running>,
}

pub struct Running {
    stop: CancellationToken,
    pub task: AbortOnDropHandle<Result<(), RunError>>,
}

impl Running {
    pub fn start(config: kube::Config, operator: Bundles, settings: Settings) -> Self {
        let stop = CancellationToken::new();
        let run = Engine::default().with(operator).run(config, settings, stop.clone().cancelled_owned());
        Self { stop, task: AbortOnDropHandle::new(tokio::spawn(run)) }
    }

    pub async fn stop(self) -> Result<()> {
        self.stop.cancel();
        Ok(self.task.await??)
    }
}

impl Rig {
    /// Nothing runs yet.
    pub async fn new(namespace: &str) -> Result<Self> {
        static INSTALLED: tokio::sync::OnceCell<()> = tokio::sync::OnceCell::const_new();
        let cluster = Cluster::shared()?;
        let install = async || install(&cluster, &Engine::default().with(Bundles::default()).crds()[0]).await;
        INSTALLED.get_or_try_init(install).await?;
        let (namespace, proxy) = (cluster.namespace(namespace).await?, Proxy::start(&cluster).await?);
        Ok(Self { cluster, namespace, proxy, operator: Bundles::default(), engine: None })
    }

    /// A running engine that has dealt with a resource with these children.
    pub async fn with(namespace: &str, children: Value) -> Result<Self> {
        let mut rig = Self::new(namespace).await?;
        rig.start()?;
        rig.want(children).await?;
        Ok(rig)
    }

    pub fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        settings.namespace = Some(self.namespace.name().to_owned());
        settings.user_agent = self.agent();
        settings
    }

    pub fn agent(&self) -> String {
        format!("evenkeel test/{}", self.namespace.name())
    }

    pub fn start(&mut self) -> Result<()> {
        self.operator = Bundles { revision: self.operator.revision, pods: self.operator.pods, ..Bundles::default() };
        self.engine = Some(Running::start(self.proxy.config()?, self.operator.clone(), self.settings()));
        Ok(())
    }

    pub async fn stop(&mut self) -> Result<()> {
        self.engine.take().context("the engine is not running")?.stop().await
    }

    /// Ends the engine wherever it is.
    pub fn crash(&mut self) {
        self.engine = None;
    }

    /// Applies the resource, and waits until the engine has dealt with it.
    pub async fn want(&self, children: Value) -> Result<()> {
        self.apply(NAME, json!({"children": children})).await?;
        eventually("the status to describe the spec", async || self.status(NAME).await).await?;
        self.settle().await
    }

    pub async fn apply(&self, name: &str, spec: Value) -> Result<()> {
        self.put("Bundle", name, json!({"spec": spec})).await
    }

    /// Applies an object as another manager.
    pub async fn put(&self, kind: &str, name: &str, mut body: Value) -> Result<()> {
        (body["apiVersion"], body["kind"], body["metadata"]["name"]) =
            (api_version(kind).into(), kind.into(), name.into());
        self.namespace.apply(&body).await.map(drop)
    }

    /// Returns once a whole pass has run. Passes do not overlap, so a later poke that is seen proves the earlier done.
    pub async fn settle(&self) -> Result<()> {
        static POKES: AtomicU32 = AtomicU32::new(0);
        for _ in 0..2 {
            let poke = POKES.fetch_add(1, Ordering::Relaxed).to_string();
            self.edit("Bundle", NAME, json!({"metadata": {"annotations": {"poke": poke}}})).await?;
            eventually("a pass", async || (*self.operator.poked.borrow() == poke).then_some(()).context("none yet"))
                .await?;
        }
        Ok(())
    }

    pub async fn api(&self, kind: &str) -> Result<Api<DynamicObject>> {
        self.namespace.api_for(&json!({"apiVersion": api_version(kind), "kind": kind})).await
    }

    pub async fn get(&self, kind: &str, name: &str) -> Result<Value> {
        Ok(serde_json::to_value(self.api(kind).await?.get(name).await?)?)
    }

    pub async fn names(&self, kind: &str) -> Result<Vec<String>> {
        let all = self.api(kind).await?.list(&Default::default()).await?;
        Ok(all
            .into_iter()
            .filter_map(|object| object.metadata.name)
            .filter(|name| name != "kube-root-ca.crt")
            .collect())
    }

    /// A merge patch by the manager `rival`.
    pub async fn edit(&self, kind: &str, name: &str, patch: Value) -> Result<()> {
        let params = PatchParams { field_manager: Some("rival".to_owned()), ..Default::default() };
        Ok(self.api(kind).await?.patch(name, &params, &Patch::Merge(patch)).await.map(drop)?)
    }

    pub async fn delete(&self, kind: &str, name: &str) -> Result<()> {
        Ok(self.api(kind).await?.delete(name, &Default::default()).await.map(drop)?)
    }

    /// Kubernetes gives times in whole seconds, so what happens after this is later than what happened before.
    pub async fn next_second(&self) -> Result<()> {
        let second = || k8s_openapi::jiff::Timestamp::now().as_second();
        let before = second();
        eventually("the next second", async || {
            ensure!(second() > before, "it has not come");
            Ok(())
        })
        .await
    }

    /// As `kubectl rollout restart`.
    pub async fn restart(&self, workload: &str) -> Result<()> {
        self.cluster
            .kubectl(&["rollout", "restart", "--namespace", self.namespace.name(), workload], "")
            .await
            .map(drop)
    }

    /// There is no kubelet here, so the test stands in for it, until the resource is ready.
    pub async fn run_pods(&self) -> Result<()> {
        let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": "2026-01-01T00:00:00Z"});
        let running = Patch::Merge(json!({"status": {"phase": "Running", "conditions": [ready]}}));
        eventually("the pods to run", async || {
            for pod in self.names("Pod").await? {
                self.api("Pod").await?.patch_status(&pod, &Default::default(), &running).await?;
            }
            let status = self.status(NAME).await?;
            ensure!(status["conditions"][0]["status"] == "True", "the status is {status}");
            Ok(())
        })
        .await
    }

    /// Waits until a field has this value. `Value::Null` stands for none.
    pub async fn sees(&self, kind: &str, name: &str, pointer: &str, expected: impl Into<Value>) -> Result<()> {
        let expected = expected.into();
        eventually(&format!("{pointer} of {kind}/{name} to be {expected}"), async || {
            let object = self.get(kind, name).await?;
            let found = object.pointer(pointer).unwrap_or(&Value::Null);
            ensure!(*found == expected, "it is {found}");
            Ok(())
        })
        .await
    }

    pub async fn sees_only(&self, kind: &str, expected: &[&str]) -> Result<()> {
        eventually(&format!("the {kind}s to be {expected:?}"), async || {
            let names = self.names(kind).await?;
            ensure!(names == expected, "they are {names:?}");
            Ok(())
        })
        .await
    }

    pub async fn status(&self, name: &str) -> Result<Value> {
        let mut bundle = self.get("Bundle", name).await?;
        ensure!(
            bundle["status"]["observedGeneration"] == bundle["metadata"]["generation"],
            "the status is {}",
            bundle["status"]
        );
        Ok(bundle["status"].take())
    }

    /// Waits until a condition is True with a message that contains `text`.
    pub async fn told(&self, name: &str, condition: &str, text: &str) -> Result<Value> {
        eventually(&format!("{condition}: {text}"), async || {
            let status = self.status(name).await?;
            let mut conditions = status["conditions"].as_array().into_iter().flatten();
            let holds = |c: &Value| {
                c["type"] == condition
                    && c["status"] == "True"
                    && c["message"].as_str().is_some_and(|m| m.contains(text))
            };
            ensure!(conditions.any(holds), "the status is {status}");
            Ok(status)
        })
        .await
    }

    /// The engine's requests since `audit` began, as text, less watches and lists.
    pub async fn requests(&self, audit: &Audit) -> Result<Vec<String>> {
        let requests = audit.requests_by(&self.agent()).await?;
        Ok(requests
            .iter()
            .filter(|request| !["watch", "list"].contains(&&*request.verb))
            .map(ToString::to_string)
            .collect())
    }

    /// As [`Rig::requests`], but only for one resource, such as `deployments`.
    pub async fn requests_for(&self, audit: &Audit, resource: &str) -> Result<Vec<String>> {
        Ok(self
            .requests(audit)
            .await?
            .into_iter()
            .filter(|request| request.split(' ').nth(1) == Some(resource))
            .collect())
    }

    /// The requests of some more passes, and then those of a restart.
    pub async fn cost_of_standing_still(&mut self) -> Result<[Vec<String>; 2]> {
        self.settle().await?;
        let audit = self.cluster.audit()?;
        self.settle().await?;
        self.stop().await?;
        let passes = self.requests(&audit).await?;
        let audit = self.cluster.audit()?;
        self.start()?;
        self.settle().await?;
        Ok([passes, self.requests(&audit).await?])
    }

    pub async fn assert_quiet(&mut self) -> Result<()> {
        assert_eq!(self.cost_of_standing_still().await?, [[""; 0]; 2]);
        Ok(())
    }

    pub async fn events(&self, reason: &str) -> Result<Vec<String>> {
        let events = self.api("Event").await?.list(&Default::default()).await?.into_iter();
        Ok(events
            .filter(|event| event.data["reason"] == reason)
            .filter_map(|e| e.data["message"].as_str().map(str::to_owned))
            .collect())
    }
}

pub async fn install(cluster: &Cluster, crd: &Value) -> Result<()> {
    cluster.install(std::slice::from_ref(crd)).await
}

fn api_version(kind: &str) -> &'static str {
    match kind {
        "Bundle" | "Caller" | "Gadget" => "test.evenkeel.dev/v1",
        "Deployment" | "StatefulSet" | "ControllerRevision" => "apps/v1",
        "PodDisruptionBudget" => "policy/v1",
        "Job" => "batch/v1",
        "Ingress" => "networking.k8s.io/v1",
        "RoleBinding" => "rbac.authorization.k8s.io/v1",
        "Lease" => "coordination.k8s.io/v1",
        _ => "v1",
    }
}

pub fn config_map(name: &str, data: Value) -> Value {
    json!({"kind": "ConfigMap", "name": name, "body": {"data": data}})
}

/// A workload named `app` with no replicas, which is as ready as it can be with no kubelet.
pub fn workload(kind: &str, mut container: Value) -> Value {
    (container["name"], container["image"]) = ("app".into(), container.get("image").cloned().unwrap_or("app:1".into()));
    let labels = json!({"app": "app"});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
    json!({
        "kind": kind,
        "name": "app",
        "body": {"spec": {"replicas": 0, "selector": {"matchLabels": labels}, "template": template}},
    })
}
