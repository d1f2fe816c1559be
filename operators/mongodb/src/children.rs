//! The objects that run a replica set. A change to the pod template needs a new revision, so it has a golden test.

use evenkeel::{Kind, Observed, Plan, Stall};
use evenkeel_blocks::build::{self, Strings, amounts, claim, default, labelled, mount, selector, strings};
use evenkeel_blocks::pod::{locked_down, non_root, spread_members};
use k8s_openapi::api::apps::v1::{StatefulSet, StatefulSetSpec, StatefulSetUpdateStrategy};
use k8s_openapi::api::core::v1::{
    Container, DownwardAPIVolumeFile, DownwardAPIVolumeSource, EmptyDirVolumeSource, PodSpec, PodTemplateSpec, Probe,
    ResourceRequirements, Service, ServicePort, ServiceSpec, TCPSocketAction, Volume,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::{Value, json};

use crate::keyfile::Keys;
use crate::layout::{self, CONFIG_ANNOTATION, DATA_VOLUME, KEYFILE_DIR, KEYFILE_KEY, LOGS_VOLUME, Layout, PORT_NAME};
use crate::mongod_config::MongodConfig;
use crate::mongod_options::refuse;
use crate::overrides::Overrides;
use crate::prometheus::Sidecar;
use crate::series::Series;
use crate::spec::Spec;
use crate::stateful_set_json::CONTAINER;
use crate::versions::Versions;
use crate::volumes::{ARBITER_SIZE, Volumes};
use crate::{MongoDb, logs, readiness_probe, start_script};

pub const UID: i64 = 2000;
pub const DATA_SIZE: &str = "10G";

pub struct Children<'a> {
    pub layout: &'a Layout<'a>,
    pub spec: &'a Spec,
    pub observed: &'a Observed,
    pub config: &'a MongodConfig,
    pub versions: &'a Versions,
    pub image: String,
    pub sidecar: Option<Sidecar>,
    pub is_changing_port: bool,
    pub openshift: bool,
    pub members: u32,
    /// `None` for no StatefulSet at all.
    pub arbiters: Option<u32>,
    /// Whether pods may get the spec's version yet.
    pub can_roll: bool,
}

/// All that differs between the members' StatefulSet and the arbiters'.
struct Size {
    replicas: u32,
    resources: ResourceRequirements,
    /// For data, and for logs.
    storage: [&'static str; 2],
}

impl Size {
    fn members(replicas: u32) -> Self {
        let requests = amounts([("cpu", "100m"), ("memory", "400M")]);
        let limits = amounts([("cpu", "1"), ("memory", "500M")]);
        Self { replicas, resources: ResourceRequirements { requests, limits, ..default() }, storage: [DATA_SIZE, "2G"] }
    }

    /// An arbiter is scheduled like a member, and needs next to nothing unless the override says otherwise.
    fn arbiters(replicas: u32) -> Self {
        let (requests, limits) = (amounts([("cpu", "50m"), ("memory", "200M")]), amounts([("memory", "500M")]));
        Self { replicas, resources: ResourceRequirements { requests, limits, ..default() }, storage: [ARBITER_SIZE; 2] }
    }
}

impl Children<'_> {
    pub fn want(&self, plan: &mut Plan<MongoDb>) -> Result<(), Stall> {
        let (layout, observed, overrides) = (self.layout, self.observed, Overrides::new(self.spec, plan)?);
        let metadata = labelled(&strings([("app", layout.service())]));
        let pod_labels = strings([("app", layout.app())]);
        // By its name, the port of each pod gets into the SRV records.
        let target_port = self.is_changing_port.then(|| IntOrString::String(PORT_NAME.to_owned()));
        let port = ServicePort { target_port, ..build::service_port(PORT_NAME, self.config.port) };
        let spec = Some(ServiceSpec {
            cluster_ip: Some("None".to_owned()),
            // A pod has to be found before it can join, and it is not ready until it has.
            publish_not_ready_addresses: Some(true),
            selector: Some(pod_labels.clone()),
            ports: Some([port].into_iter().chain(self.sidecar.iter().map(|sidecar| sidecar.port.clone())).collect()),
            ..default()
        });
        plan.want(Kind::SERVICE, &layout.service(), Service { metadata: metadata.clone(), spec, status: None });

        let stateful_set = |volumes: &Volumes<'_>, size: Size| {
            let spec = Some(self.stateful_set(&pod_labels, size, volumes.claims_logs(self.config)));
            self.with_overrides(&StatefulSet { metadata: metadata.clone(), spec, status: None }, &overrides)
        };
        let volumes = Volumes { set_name: layout.name, db_path: &self.config.db_path, overrides: &overrides, observed };
        let mut set = stateful_set(&volumes, Size::members(self.members))?;
        let must_recreate = volumes.plan_claims(plan, &mut set)?;
        if self.spec.members > 1 {
            volumes.check_unshared(&set)?;
        }
        self.want_set(plan, volumes.set_name, set, must_recreate)?;
        let Some(count) = self.arbiters else { return Ok(()) };
        let volumes = Volumes { set_name: &layout.arbiter_set(), ..volumes };
        let mut set = stateful_set(&volumes, Size::arbiters(count))?;
        volumes.keep_arbiters_sizes(&mut set);
        volumes.plan_claims(plan, &mut set)?;
        // Their volumes hold nothing, so any change to those is safe.
        self.want_set(plan, volumes.set_name, set, true)
    }

    /// From here on the StatefulSet is JSON, since k8s-openapi's types would drop the user's newer fields.
    fn with_overrides(&self, ours: &StatefulSet, overrides: &Overrides) -> Result<Value, Stall> {
        let mut set = json!(ours);
        overrides.apply(&mut set, self.config)?;
        let pod = &mut set["spec"]["template"]["spec"];
        self.versions.check_image(pod["containers"][0]["image"].as_str().unwrap_or_default())?;
        self.config.log.iter().try_for_each(|log| log.mount_folder(pod))?;
        if self.config.pid_file.as_ref().is_some_and(|file| !logs::is_writable(pod, file)) {
            return Err(refuse("processManagement.pidFilePath", "mongod cannot write there; choose a file in /tmp"));
        }
        Ok(set)
    }

    fn want_set(&self, plan: &mut Plan<MongoDb>, name: &str, set: Value, recreate: bool) -> Result<(), Stall> {
        // Upstream's starts its pods in order, and that cannot change in place.
        let live = self.observed.child_as::<StatefulSet>(Kind::STATEFUL_SET, name)?;
        let is_upstreams = live.and_then(|live| live.spec?.pod_management_policy).as_deref() == Some("OrderedReady");
        let (has_tls, tls_secret) = (self.spec.security.tls.enabled, self.layout.tls_secret());
        let keys = Keys::live(self.layout, self.observed);
        let child = plan
            .want(Kind::STATEFUL_SET, name, set)
            .recreatable(recreate || is_upstreams)
            .only_when(keys.newest().is_some(), "the keyfile")
            .only_when(!has_tls || self.observed.child(Kind::SECRET, &tls_secret).is_some(), "the certificate")
            .only_when(self.can_roll, "the feature compatibility version to be lowered")
            // Readiness comes from `Members`, since a pod may be stopped on purpose.
            .ready_when(true);
        keys.pair().map(|pair| child.restarts_on(KEYFILE_KEY, pair));
        // Before 5.0, mongod loads a certificate only as it starts.
        if has_tls && self.versions.binary < Series(5, 0) {
            for file in [layout::PEM, layout::AUTHORITIES] {
                child.restarts_on(file, self.observed.child_secret(&tls_secret, file).unwrap_or_default());
            }
        }
        Ok(())
    }

    fn stateful_set(&self, labels: &Strings, size: Size, claims_logs: bool) -> StatefulSetSpec {
        // Each pod carries its own configuration, so a bad option reaches no member that has not been replaced.
        let annotations = Some(strings([(CONFIG_ANNOTATION, &self.config.file)]));
        let metadata = ObjectMeta { annotations, ..labelled(labels) };
        let unclaimed = (!claims_logs).then(|| build::empty_dir(LOGS_VOLUME));
        let (exporter, its_volumes) =
            self.sidecar.as_ref().map(|own| (own.container.clone(), own.volumes.clone())).unzip();
        let pod = PodSpec {
            affinity: Some(spread_members(labels)),
            automount_service_account_token: Some(false),
            enable_service_links: Some(false),
            // Time to step down, to drain and to write a checkpoint.
            termination_grace_period_seconds: Some(120),
            security_context: Some(non_root((!self.openshift).then_some(UID))),
            containers: [self.mongod(size.resources)].into_iter().chain(exporter).collect(),
            volumes: Some(
                self.volumes().into_iter().chain(unclaimed).chain(its_volumes.into_iter().flatten()).collect(),
            ),
            ..default()
        };
        let [data, logs] = size.storage;
        let logs = claims_logs.then(|| claim(LOGS_VOLUME, None, logs));
        StatefulSetSpec {
            replicas: Some(size.replicas.cast_signed()),
            service_name: Some(self.layout.service()),
            selector: selector(labels),
            // Kubernetes does not know who is primary, so the order of starts and restarts is ours.
            pod_management_policy: Some("Parallel".to_owned()),
            update_strategy: Some(StatefulSetUpdateStrategy { type_: Some("OnDelete".to_owned()), ..default() }),
            template: PodTemplateSpec { metadata: Some(metadata), spec: Some(pod) },
            volume_claim_templates: Some([claim(DATA_VOLUME, None, data)].into_iter().chain(logs).collect()),
            ..default()
        }
    }

    fn mongod(&self, resources: ResourceRequirements) -> Container {
        let tcp_socket = Some(TCPSocketAction { port: IntOrString::Int(self.config.port.into()), host: None });
        // Recovery can take hours, and killing it would only start it over.
        let startup_probe = Probe { tcp_socket, period_seconds: Some(1), failure_threshold: Some(86_400), ..default() };
        Container {
            name: CONTAINER.to_owned(),
            image: Some(self.image.clone()),
            command: Some(start_script::command(self.config, self.spec.security.tls.enabled)),
            env: Some(vec![build::env_from_field("POD_NAME", "metadata.name")]),
            ports: Some(vec![build::container_port(PORT_NAME, self.config.port)]),
            startup_probe: Some(startup_probe),
            readiness_probe: Some(readiness_probe::probe(self.config.port, self.spec.security.tls.enabled)),
            resources: Some(resources),
            security_context: Some(locked_down()),
            termination_message_policy: Some("FallbackToLogsOnError".to_owned()),
            volume_mounts: Some(vec![
                mount(DATA_VOLUME, &self.config.db_path),
                mount(LOGS_VOLUME, layout::LOGS_DIR),
                mount("config", layout::CONFIG_DIR),
                mount("keyfile-secret", layout::SECRET_DIR),
                mount("keyfile", KEYFILE_DIR),
                mount("tmp", "/tmp"),
                mount("controls", layout::CONTROLS_DIR),
                mount("tls", layout::TLS_DIR),
            ]),
            ..default()
        }
    }

    fn volumes(&self) -> Vec<Volume> {
        let field_ref = Some(build::field(&format!("metadata.annotations['{CONFIG_ANNOTATION}']")));
        let file = DownwardAPIVolumeFile { path: "mongod.conf".to_owned(), field_ref, ..default() };
        let downward_api = Some(DownwardAPIVolumeSource { items: Some(vec![file]), ..default() });
        let in_memory = EmptyDirVolumeSource { medium: Some("Memory".to_owned()), ..default() };
        let mut tls = build::secret_volume("tls", &self.layout.tls_secret());
        tls.secret.get_or_insert_default().optional = Some(!self.spec.security.tls.enabled);
        vec![
            Volume { name: "config".to_owned(), downward_api, ..default() },
            build::secret_volume("keyfile-secret", &self.layout.keyfile_secret()),
            Volume { name: "keyfile".to_owned(), empty_dir: Some(in_memory), ..default() },
            build::empty_dir("tmp"),
            build::config_map_volume("controls", &self.layout.controls()),
            tls,
        ]
    }
}
