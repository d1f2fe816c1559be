//! A worker's pod, and the Deployment that keeps it running.

use std::path::{Path, PathBuf};
use std::time::Duration;

use evenkeel::{Blocked, Kind, Observed, Operator, Plan, Resource, Stall};
use evenkeel_blocks::build::{self, amounts, default, labelled, literal, mount, selector, strings};
use evenkeel_blocks::dns;
use evenkeel_blocks::json::merge;
use evenkeel_blocks::pod::{locked_down, non_root};
use evenkeel_blocks::spec::{given, require};
use evenkeel_blocks::worker::{PORT, Report as _};
use k8s_openapi::api::core::v1::{
    Container, EmptyDirVolumeSource, PodSpec, PodTemplateSpec, ResourceRequirements, Volume, VolumeMount,
};
use serde_json::{Value, json};

use super::set::Target;
use super::spec::{PodSettings, Storage};
use super::{MAX_NAME, name_remedy};
use crate::MongoDb;
use crate::children::UID;
use crate::worker::{self, Report, Store, Task, Work};

const FOLDER: &str = "/etc/evenkeel";
const WORKER: &str = Report::LABEL;
const ON_CLAIM: &str = "evenkeel.dev/backup-claim";
/// A pod can be slow to schedule and to pull.
const POD_PATIENCE: Duration = Duration::from_secs(300);

/// The volumes that a task's paths lead into.
#[derive(Default)]
pub struct Mounts(Vec<(Volume, VolumeMount)>);

impl Mounts {
    /// Returns where it is mounted.
    pub fn add(&mut self, volume: Volume) -> PathBuf {
        let folder = Path::new(FOLDER).join(&volume.name);
        self.0.push((volume.clone(), mount(&volume.name, &folder.to_string_lossy())));
        folder
    }
}

/// All that a worker's pod is made from, but its work.
pub struct Worker<'a> {
    pub target: Target,
    store: Store,
    mounts: Mounts,
    image: String,
    openshift: bool,
    claim: Option<&'a str>,
    settings: &'a PodSettings,
}

impl<'a> Worker<'a> {
    pub fn new<Spec>(
        operator: &MongoDb,
        resource: &Resource<Spec>,
        observed: &Observed,
        (set, storage, settings): (&str, &'a Storage, &'a PodSettings),
    ) -> Result<Self, Stall> {
        require(resource.name.len() <= MAX_NAME && dns::is_label(&resource.name), "metadata.name", &name_remedy())?;
        let no_image =
            || Stall::new("NoImage", "the data moves in a pod of evenkeel's own image; run evenkeel with --image");
        let image = operator.image_for_pods(observed).ok_or_else(no_image)?;
        let mut mounts = Mounts::default();
        let store = storage.store(observed, &mut mounts)?;
        let target = Target::read(operator, &resource.namespace, set, observed, &mut mounts)?;
        let claim = storage.volume.as_ref().map(|volume| volume.claim_name.as_str());
        Ok(Self { target, store, mounts, image, openshift: operator.openshift, claim, settings })
    }

    /// Wants the Deployment. Returns its worker's report, unless that may be of an earlier task.
    pub fn want<'r, O: Operator>(
        &self,
        plan: &mut Plan<O>,
        observed: &Observed,
        name: &str,
        work: Work,
        report: &'r Option<Report>,
    ) -> Result<&'r Report, Blocked> {
        let labels = selector(&strings([(WORKER, name)]));
        let spec = json!({"replicas": 1, "selector": labels, "strategy": {"type": "Recreate"}, "template": self.template(name, work)});
        let may_start = self.target.has_started || observed.child(Kind::DEPLOYMENT, name).is_some();
        plan.want(Kind::DEPLOYMENT, name, json!({"spec": spec}))
            .only_when(may_start, "the set to be ready")
            .ready_when(true);
        plan.recheck(super::POLL);
        report.as_ref().filter(|_| observed.is_ready(Kind::DEPLOYMENT, name)).ok_or_else(|| {
            let trouble = observed
                .pods()
                .find_map(|pod| Some(format!(" ({}; see `kubectl describe pod {}`)", pod.trouble?, pod.name)));
            match (may_start, trouble) {
                (false, _) => Blocked::wait("Starting", "waiting for the set to be ready"),
                (_, trouble) => {
                    let message =
                        format!("waiting for the pod of Deployment/{name} to answer{}", trouble.unwrap_or_default());
                    Blocked::wait("WorkerDown", message).stall_after(POD_PATIENCE)
                }
            }
        })
    }

    pub fn template(&self, name: &str, work: Work) -> Value {
        let task = Task { set: self.target.set.clone(), store: self.store.clone(), work };
        // It holds the key for as long as a tool runs.
        let in_memory = EmptyDirVolumeSource { medium: Some("Memory".to_owned()), ..default() };
        let scratch = (Volume { empty_dir: Some(in_memory), ..build::empty_dir("tmp") }, mount("tmp", "/tmp"));
        let (volumes, mounts) = self.mounts.0.iter().cloned().chain([scratch]).unzip();
        let resources = ResourceRequirements { requests: amounts([("cpu", "50m"), ("memory", "128Mi")]), ..default() };
        let container = Container {
            name: "worker".to_owned(),
            image: Some(self.image.clone()),
            args: Some(vec![worker::SUBCOMMAND.to_owned(), literal(&json!(task).to_string())]),
            ports: Some(vec![build::container_port("report", PORT)]),
            resources: Some(resources).filter(|_| self.settings.resources.is_none()),
            security_context: Some(locked_down()),
            volume_mounts: Some(mounts),
            ..default()
        };
        let pod = PodSpec {
            automount_service_account_token: Some(false),
            enable_service_links: Some(false),
            service_account_name: given(&self.settings.service_account_name).map(str::to_owned),
            security_context: Some(non_root((!self.openshift).then_some(UID))),
            containers: vec![container],
            volumes: Some(volumes),
            ..default()
        };
        let mut template = json!(PodTemplateSpec { metadata: Some(labelled(&self.settings.labels)), spec: Some(pod) });
        merge(&mut template, &self.placement(name));
        merge(&mut template["spec"]["containers"][0], &json!({"resources": self.settings.resources}));
        template
    }

    fn placement(&self, name: &str) -> Value {
        let PodSettings { annotations, node_selector, tolerations, image_pull_secrets, .. } = self.settings;
        // It keeps nothing, and while it waits for its node to return, no write is archived.
        let troubles = ["not-ready", "unreachable"].map(|trouble| {
            let key = format!("node.kubernetes.io/{trouble}");
            json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 10})
        });
        // A claim that only one node can mount is then open to all the workers that use it.
        let claim = self.claim.map(dns::shortened);
        let beside = claim.as_ref().map(|claim| {
            let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {ON_CLAIM: claim}}});
            json!({"podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": term}]}})
        });
        json!({
            "metadata": {"labels": {WORKER: name, ON_CLAIM: claim}, "annotations": annotations},
            "spec": {
                "affinity": beside,
                "nodeSelector": node_selector,
                "tolerations": Vec::from_iter(tolerations.iter().map(|own| json!(own)).chain(troubles)),
                "imagePullSecrets": Vec::from_iter(image_pull_secrets.iter().map(|secret| json!({"name": secret.name}))),
            },
        })
    }
}
