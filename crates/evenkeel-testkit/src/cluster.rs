//! A test's handle on a running cluster.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow, ensure};
use k8s_openapi::NamespaceResourceScope;
use kube::api::{DynamicObject, GroupVersionKind, Patch, PatchParams};
use kube::{Api, Client, Config};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use crate::control_plane::ControlPlane;
use crate::packages::KUBERNETES_CLIENT;
use crate::process::Scratch;
use crate::{Audit, eventually, kubeconfig};

/// A running cluster, known by the folder that holds its kubeconfig and its audit log.
#[derive(Clone, Debug)]
pub struct Cluster {
    dir: PathBuf,
}

impl Cluster {
    /// The control plane that all tests in this process share. The first call starts it, and it ends with the process.
    pub fn shared() -> Result<Self> {
        Self::shared_as("")
    }

    /// As [`Cluster::shared`], but one for each name. It is for tests that need other CRDs than the rest.
    pub fn shared_as(name: &'static str) -> Result<Self> {
        Self::shared_with(name, "*")
    }

    pub(crate) fn shared_with(name: &'static str, controllers: &'static str) -> Result<Self> {
        type Started = OnceLock<Result<(ControlPlane, Scratch)>>;
        static ALL: Mutex<BTreeMap<&str, Arc<Started>>> = Mutex::new(BTreeMap::new());
        let shared = ALL.lock().entry(name).or_default().clone();
        let start = move || -> Result<(ControlPlane, Scratch)> {
            let scratch = Scratch::new()?;
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            Ok((runtime.block_on(ControlPlane::start(scratch.path(), Ipv4Addr::LOCALHOST, controllers))?, scratch))
        };
        // The caller is likely inside a runtime, where another cannot be blocked on.
        let started =
            shared.get_or_init(|| std::thread::spawn(start).join().map_err(|_| anyhow!("start-up panicked"))?);
        match started {
            Ok((_, scratch)) => Ok(Self::at(scratch.path())),
            Err(error) => Err(anyhow!("starting the control plane: {error:#}")),
        }
    }

    /// The cluster whose files are in `dir`.
    pub fn at(dir: &Path) -> Self {
        Self { dir: dir.to_owned() }
    }

    /// The folder with the cluster's logs. A test may put its own there.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> PathBuf {
        kubeconfig::admin_path(&self.dir)
    }

    /// The administrator's client settings.
    pub async fn config(&self) -> Result<Config> {
        kubeconfig::admin_config(&self.dir).await
    }

    /// The administrator's client.
    pub async fn client(&self) -> Result<Client> {
        Ok(Client::try_from(self.config().await?)?)
    }

    /// A kubeconfig for a new service account in `namespace`, which has these RBAC rules everywhere.
    pub async fn kubeconfig_with(&self, namespace: &str, rules: &Value) -> Result<PathBuf> {
        let (version, metadata) = ("rbac.authorization.k8s.io/v1", json!({"name": namespace, "namespace": namespace}));
        let objects = [
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}),
            json!({"apiVersion": version, "kind": "ClusterRole", "metadata": metadata, "rules": rules}),
            json!({
                "apiVersion": version,
                "kind": "ClusterRoleBinding",
                "metadata": metadata,
                "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": namespace},
                "subjects": [{"kind": "ServiceAccount", "name": namespace, "namespace": namespace}],
            }),
        ];
        self.kubectl(&["apply", "-f-"], &objects.map(|object| object.to_string()).concat()).await?;
        let token = self.kubectl(&["create", "token", namespace, "--namespace", namespace], "").await?;
        let own: Value = serde_json::from_slice(&std::fs::read(self.kubeconfig())?)?;
        let path = self.dir.join(format!("{namespace}.kubeconfig"));
        kubeconfig::write(&path, &own["clusters"][0]["cluster"], &json!({"token": token.trim()}))?;
        Ok(path)
    }

    /// The requests that the API server answers from now on.
    pub fn audit(&self) -> Result<Audit> {
        Audit::from_now(&self.dir)
    }

    /// Runs kubectl as the administrator, with `input` on its standard input, and returns what it printed.
    pub async fn kubectl(&self, args: &[&str], input: &str) -> Result<String> {
        let mut kubectl = tokio::process::Command::new(KUBERNETES_CLIENT.program("kubectl")?)
            .arg("--cache-dir")
            .arg(self.dir.join("kubectl-cache"))
            .args(args)
            .env("KUBECONFIG", self.kubeconfig())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        kubectl.stdin.take().context("kubectl has no input")?.write_all(input.as_bytes()).await?;
        let output = kubectl.wait_with_output().await?;
        ensure!(output.status.success(), "kubectl {}: {}", args.join(" "), String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    /// Installs CRDs, and waits until they are served.
    pub async fn install(&self, crds: &[Value]) -> Result<()> {
        self.kubectl(&["apply", "--server-side", "-f-"], &crds.iter().map(Value::to_string).collect::<String>())
            .await?;
        let names: Vec<&str> = crds.iter().filter_map(|crd| crd["metadata"]["name"].as_str()).collect();
        eventually("the kinds to be served", async || self.kubectl(&["get", &names.join(",")], "").await.map(drop))
            .await
    }

    /// Makes a namespace, which keeps one test's objects and requests apart from the others'.
    pub async fn namespace(&self, name: &str) -> Result<Namespace> {
        let client = self.client().await?;
        let object = serde_json::from_value(json!({"metadata": {"name": name}}))?;
        Api::<k8s_openapi::api::core::v1::Namespace>::all(client.clone()).create(&Default::default(), &object).await?;
        Ok(Namespace { client, name: name.to_owned() })
    }

    /// The namespace `default`, which every cluster has.
    pub async fn default_namespace(&self) -> Result<Namespace> {
        Ok(Namespace { client: self.client().await?, name: "default".to_owned() })
    }
}

/// One namespace, with the administrator's rights, and objects as JSON.
#[derive(Clone)]
pub struct Namespace {
    client: Client,
    name: String,
}

impl Namespace {
    /// The namespace's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A typed client for one kind.
    pub fn api<K: kube::Resource<DynamicType = (), Scope = NamespaceResourceScope>>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.name)
    }

    /// A client for the kind that `object` names in its `apiVersion` and `kind`.
    pub async fn api_for(&self, object: &Value) -> Result<Api<DynamicObject>> {
        let kind = GroupVersionKind::try_from(serde_json::from_value::<kube::api::TypeMeta>(object.clone())?)?;
        let (resource, _) = kube::discovery::pinned_kind(&self.client, &kind).await?;
        Ok(Api::namespaced_with(self.client.clone(), &self.name, &resource))
    }

    /// Applies `object` as the field manager `test`, with strict field validation.
    pub async fn apply(&self, object: &Value) -> Result<Value> {
        let name = object["metadata"]["name"].as_str().context("the object has no metadata.name")?;
        let params = PatchParams::apply("test").force().validation_strict();
        Ok(serde_json::to_value(self.api_for(object).await?.patch(name, &params, &Patch::Apply(object)).await?)?)
    }
}
