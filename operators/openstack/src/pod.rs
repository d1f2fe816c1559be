//! The pod that every workload here is a variation of: one container, not root, with a read-only image.

use evenkeel::{Child, Kind, Operator, Plan};
use evenkeel_blocks::build::{self, Strings, default, empty_dir, literal, secret_volume, selector};
use evenkeel_blocks::pod::{locked_down, non_root};
use k8s_openapi::api::apps::v1::{Deployment, DeploymentSpec, StatefulSet, StatefulSetSpec};
use k8s_openapi::api::core::v1::{
    Container, EnvVar, KeyToPath, PersistentVolumeClaim, PodSecurityContext, PodSpec, PodTemplateSpec, Probe, Service,
    ServiceSpec, Volume, VolumeMount,
};
use k8s_openapi::api::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::settings::OpenStack;
use crate::topology::Topology;

/// Kubernetes puts it on each pod of a StatefulSet.
pub const POD_NAME_LABEL: &str = "statefulset.kubernetes.io/pod-name";
/// The key of a CA bundle's Secret.
pub const BUNDLE_KEY: &str = "tls-ca-bundle.pem";
const BUNDLE_DIR: &str = "/etc/pki/ca-trust/extracted/pem";
pub const BUNDLE_FILE: &str = "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem";

#[derive(Default)]
pub struct Pod {
    metadata: ObjectMeta,
    pub spec: PodSpec,
    pub container: Container,
    // The user's parts stay JSON: k8s-openapi drops fields that it does not know, and refuses a number as a quantity.
    resources: Map<String, Value>,
    pub extra_volumes: Vec<Value>,
    pub extra_mounts: Vec<Value>,
}

impl Pod {
    /// `id` is the user and group that it runs as, except on OpenShift, which assigns its own.
    pub fn new(settings: &OpenStack, name: &str, image: &str, id: i64, node_selector: Option<&Strings>) -> Self {
        let id = (!settings.openshift).then_some(id);
        let spec = PodSpec {
            automount_service_account_token: Some(false),
            enable_service_links: Some(false),
            node_selector: node_selector.filter(|selector| !selector.is_empty()).cloned(),
            security_context: Some(PodSecurityContext { run_as_group: id, ..non_root(id) }),
            ..default()
        };
        let container = Container {
            name: name.to_owned(),
            image: Some(image.to_owned()),
            security_context: Some(locked_down()),
            termination_message_policy: Some("FallbackToLogsOnError".to_owned()),
            ..default()
        };
        let mut pod = Self { spec, container, ..default() };
        pod.mount(empty_dir("tmp"), "/tmp");
        pod
    }

    pub fn add_volume(&mut self, volume: Volume) {
        self.spec.volumes.get_or_insert_default().push(volume);
    }

    pub fn add_mount(&mut self, mount: VolumeMount) {
        self.container.volume_mounts.get_or_insert_default().push(mount);
    }

    pub fn add_env(&mut self, variable: EnvVar) {
        self.container.env.get_or_insert_default().push(variable);
    }

    pub fn annotate(&mut self, key: &str, value: &str) {
        self.metadata.annotations.get_or_insert_default().insert(key.to_owned(), value.to_owned());
    }

    /// Adds a volume, and mounts all of it.
    pub fn mount(&mut self, volume: Volume, path: &str) {
        self.add_mount(build::mount(&volume.name, path));
        self.add_volume(volume);
    }

    /// Mounts one key of a volume as a file, which does not follow later changes.
    pub fn mount_file(&mut self, volume: &str, key: &str, path: &str) {
        self.add_mount(VolumeMount { sub_path: Some(key.into()), read_only: Some(true), ..build::mount(volume, path) });
    }

    /// It is mounted as a folder, so a new CA reaches running pods. Their clients read it for each connection.
    pub fn mount_ca_bundle(&mut self, bundle: Option<&str>) {
        if let Some(bundle) = bundle {
            self.mount(secret_volume("combined-ca-bundle", bundle), BUNDLE_DIR);
            self.add_env(build::env("REQUESTS_CA_BUNDLE", BUNDLE_FILE));
        }
    }

    pub fn command<'a>(&mut self, words: impl IntoIterator<Item = &'a str>) {
        self.container.command = Some(words.into_iter().map(literal).collect());
    }

    /// Makes it a server's pod, which is ready while `probe` succeeds, and is spread over the nodes.
    pub fn make_server(&mut self, labels: &Strings, probe: Probe, resources: &Map<String, Value>, topology: Topology) {
        let probe = Probe { timeout_seconds: Some(30), ..probe };
        let timed =
            |period, tries| Probe { period_seconds: Some(period), failure_threshold: Some(tries), ..probe.clone() };
        // A database's recovery can take hours, and killing it would only start it over.
        self.container.startup_probe = Some(timed(1, 86_400));
        self.container.readiness_probe = Some(timed(10, 3));
        self.resources = resources.clone();
        topology.place(&mut self.spec, labels);
        self.metadata.labels = Some(labels.clone());
    }

    /// Asks Multus for more networks.
    pub fn attach_networks(&mut self, networks: &[String]) {
        if !networks.is_empty() {
            let networks = Value::from_iter(networks.iter().map(|name| json!({"name": name})));
            self.annotate("k8s.v1.cni.cncf.io/networks", &networks.to_string());
        }
    }

    /// Ours, and then the user's.
    pub fn volumes(&self) -> Vec<Value> {
        self.spec.volumes.iter().flatten().map(|ours| json!(ours)).chain(self.extra_volumes.clone()).collect()
    }

    /// Ours, and then the user's.
    pub fn mounts(&self) -> Vec<Value> {
        self.container.volume_mounts.iter().flatten().map(|ours| json!(ours)).chain(self.extra_mounts.clone()).collect()
    }

    /// It lacks the user's parts, which only servers have.
    pub fn template(&self) -> PodTemplateSpec {
        let spec = PodSpec { containers: vec![self.container.clone()], ..self.spec.clone() };
        PodTemplateSpec { metadata: Some(self.metadata.clone()), spec: Some(spec) }
    }

    pub fn deployment(&self, replicas: u32) -> Value {
        let (replicas, selector) =
            (replicas.try_into().ok(), selector(&self.metadata.labels.clone().unwrap_or_default()));
        let spec = DeploymentSpec { replicas, selector, template: self.template(), ..default() };
        self.with_user_parts(json!(Deployment { spec: Some(spec), ..default() }))
    }

    pub fn stateful_set(&self, replicas: u32, service: &str, claims: Vec<PersistentVolumeClaim>) -> Value {
        let spec = StatefulSetSpec {
            replicas: replicas.try_into().ok(),
            service_name: Some(service.to_owned()),
            pod_management_policy: Some("Parallel".to_owned()),
            selector: selector(&self.metadata.labels.clone().unwrap_or_default()),
            template: self.template(),
            volume_claim_templates: Some(claims).filter(|claims| !claims.is_empty()),
            ..default()
        };
        self.with_user_parts(json!(StatefulSet { spec: Some(spec), ..default() }))
    }

    fn with_user_parts(&self, mut workload: Value) -> Value {
        let spec = &mut workload["spec"]["template"]["spec"];
        spec["volumes"] = self.volumes().into();
        spec["containers"][0]["volumeMounts"] = self.mounts().into();
        spec["containers"][0]["resources"] = (!self.resources.is_empty()).then(|| self.resources.clone()).into();
        workload
    }
}

/// A volume with some of a Secret's keys, each under a path.
pub fn secret_items<S: Into<String>>(name: &str, secret: &str, items: impl IntoIterator<Item = (S, S)>) -> Volume {
    let mut volume = secret_volume(name, secret);
    let items = items.into_iter().map(|(key, path)| KeyToPath { key: key.into(), path: path.into(), ..default() });
    volume.secret.get_or_insert_default().items = Some(items.collect());
    volume
}

/// The Service that gives a StatefulSet's pods their names.
pub fn headless_service(labels: &Strings, port: u16) -> Service {
    let (selector, ports) = (Some(labels.clone()), Some(vec![build::service_port("main", port)]));
    build::service(ServiceSpec { cluster_ip: Some("None".to_owned()), selector, ports, ..default() })
}

/// Lets this many of the pods with these labels be evicted at a time.
pub fn want_budget<O: Operator>(plan: &mut Plan<O>, name: &str, labels: &Strings, most: i32) {
    let (max_unavailable, selector) = (Some(IntOrString::Int(most)), Some(selector(labels)));
    let spec = Some(PodDisruptionBudgetSpec { max_unavailable, selector, ..default() });
    plan.want(Kind::POD_DISRUPTION_BUDGET, name, PodDisruptionBudget { spec, ..default() });
}

/// Lets one of a workload's pods be evicted at a time, if it has several.
pub fn want_budget_for<O: Operator>(plan: &mut Plan<O>, name: &str, workload: &Value) {
    let spec = &workload["spec"];
    if spec["replicas"].as_u64() > Some(1) {
        want_budget(plan, name, &Deserialize::deserialize(&spec["selector"]["matchLabels"]).unwrap_or_default(), 1);
    }
}

/// A change to any of `inputs`, which the pods read as they start, replaces them.
pub fn restart_on(workload: &mut Child, inputs: impl IntoIterator<Item = (String, String)>) -> &mut Child {
    inputs.into_iter().fold(workload, |workload, (name, value)| workload.restarts_on(name, value))
}
