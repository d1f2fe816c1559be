//! The Deployment of our own [canary](crate::canary), and what its report means for the instance.

use std::path::{Path, PathBuf};
use std::time::Duration;

use evenkeel::{Blocked, ChildId, Kind, Observed, Plan, keyed_digest};
use evenkeel_blocks::build::{self, amounts, container_port, default, labelled, literal, mount, selector, strings};
use evenkeel_blocks::pod::{locked_down, non_root};
use evenkeel_blocks::worker::{PORT, Report as _};
use k8s_openapi::api::core::v1::{Container, HTTPGetAction, PodSpec, PodTemplateSpec, Probe, ResourceRequirements};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::json;

use crate::canary::{Access, Listener, Report, Resizing, SUBCOMMAND, Task};
use crate::retained::CLUSTER_CA_CERT;
use crate::{Instance, KafkaFleet, endpoint, scram};

pub const SUFFIX: &str = "evenkeel-canary";
/// False while the tenants have more partitions than the spec allows.
pub const WITHIN_LIMITS: &str = "WithinLimits";
/// It is there, and False, only if the instance has no canary.
pub const PROBED: &str = "Probed";
const UID: i64 = 65532;
const FOLDER: &str = "/etc/evenkeel";
/// Asking the canary costs no API request. Its readiness comes by a watch.
const BUSY_POLL: Duration = Duration::from_secs(2);
const IDLE_POLL: Duration = Duration::from_secs(30);
/// For a pod to start, and for a new DNS record to be known.
const PATIENCE: Duration = Duration::from_secs(300);
const NO_IMAGE: &str = "the canary runs evenkeel's own image; run evenkeel with --image";

/// `cluster` is what it waits for.
pub fn want(plan: &mut Plan<KafkaFleet>, instance: &Instance<'_>, observed: &Observed, cluster: &[ChildId]) {
    let Some(image) = &instance.image else { return };
    let (layout, sizing, accounts) = (&instance.layout, &instance.sizing, &instance.credentials.accounts);
    let (name, mut needs) = (layout.child(SUFFIX), cluster.to_vec());
    let mut volumes = vec![build::secret_volume("cluster-ca", &layout.child(CLUSTER_CA_CERT))];
    let has_logins = instance.has_logins();
    if has_logins {
        needs.push(scram::want_canary(plan, layout));
        volumes.push(build::secret_volume("login", &layout.child(scram::CANARY_PASSWORD)));
    }
    let file = |user: &str| keyed_digest(b"", user.as_bytes());
    let passwords = accounts.iter().map(|(user, password)| (file(user), password.clone()));
    let issuers = instance.credentials.tls.as_ref().map(|(chain, _)| ("ca.crt".to_owned(), scram::issuers(chain)));
    let files = Vec::from_iter(passwords.filter(|_| has_logins).chain(issuers.clone()));
    if !files.is_empty() {
        needs.push(plan.want(Kind::SECRET, &name, build::secret(files)).id());
        volumes.push(build::secret_volume("files", &name));
    }

    let folder = |volume: &str| -> PathBuf { Path::new(FOLDER).join(volume) };
    let account = |user: &String| (user.clone(), folder("files").join(file(user)));
    let task = Task {
        external: Listener {
            bootstrap: endpoint::bootstrap(instance, observed),
            authorities: folder(if issuers.is_some() { "files" } else { "cluster-ca" }),
        },
        internal: Listener { bootstrap: layout.qualified_bootstrap(), authorities: folder("cluster-ca") },
        access: has_logins.then(|| Access {
            user: layout.child(scram::CANARY),
            password: folder("login").join(scram::PASSWORD_KEY),
            owners: instance.owners.clone(),
            accounts: accounts.keys().map(account).collect(),
        }),
        brokers: sizing.staying.clone(),
        replication: sizing.profile.replication as usize,
        max_partitions: sizing.partitions,
        throttle: sizing.throttle,
        reserve: sizing.final_reserve,
    };
    let ready = HTTPGetAction { path: Some("/ready".to_owned()), port: IntOrString::Int(PORT.into()), ..default() };
    let container = Container {
        name: "canary".to_owned(),
        image: Some(image.clone()),
        args: Some(vec![SUBCOMMAND.to_owned(), literal(&json!(task).to_string())]),
        ports: Some(vec![container_port("metrics", PORT)]),
        readiness_probe: Some(Probe { http_get: Some(ready), period_seconds: Some(3), ..default() }),
        resources: Some(ResourceRequirements { requests: amounts([("cpu", "5m"), ("memory", "16Mi")]), ..default() }),
        security_context: Some(locked_down()),
        volume_mounts: Some(volumes.iter().map(|it| mount(&it.name, &folder(&it.name).to_string_lossy())).collect()),
        ..default()
    };
    let pod = PodSpec {
        automount_service_account_token: Some(false),
        enable_service_links: Some(false),
        security_context: Some(non_root((!instance.fleet.openshift).then_some(UID))),
        containers: vec![container],
        volumes: Some(volumes),
        ..default()
    };
    let labels = strings([(Report::LABEL, layout.name)]);
    let template = PodTemplateSpec { metadata: Some(labelled(&labels)), spec: Some(pod) };
    // Two with different tasks would undo each other's work.
    let spec =
        json!({"replicas": 1, "selector": selector(&labels), "strategy": {"type": "Recreate"}, "template": template});
    let deployment = plan.want(Kind::DEPLOYMENT, &name, json!({"spec": spec}));
    if has_logins && !accounts.is_empty() {
        deployment.restarts_on("spec.serviceAccounts", json!(accounts).to_string());
    }
    needs.into_iter().fold(deployment, evenkeel::Child::after);
}

/// The report, unless it may be of an earlier task.
pub fn current<'r>(name: &str, observed: &Observed, report: &'r Option<Report>) -> Option<&'r Report> {
    let is_rolled_out = observed.is_ready(Kind::DEPLOYMENT, name);
    report.as_ref().filter(|report| is_rolled_out && report.failure.is_none())
}

/// Sets the conditions, and asks the canary again in time.
pub fn observe(plan: &mut Plan<KafkaFleet>, instance: &Instance<'_>, observed: &Observed, report: &Option<Report>) {
    match instance.image {
        Some(_) => plan.omit_condition(PROBED),
        None => plan.condition(PROBED, false, "NoImage", NO_IMAGE),
    }
    if observed.pods().any(|pod| pod.labels.contains_key(Report::LABEL)) {
        let is_busy = instance.sizing.is_shrinking() || report.as_ref().is_some_and(|it| it.resizing.is_some());
        let is_ready = observed.is_ready(Kind::DEPLOYMENT, &instance.layout.child(SUFFIX));
        plan.recheck(if is_busy || !is_ready { BUSY_POLL } else { IDLE_POLL });
    }
    let count = report.as_ref().filter(|report| !report.brokers.is_empty()).map(|report| report.partitions);
    match (instance.sizing.partitions.filter(|_| instance.image.is_some()), count) {
        (None, _) => plan.omit_condition(WITHIN_LIMITS),
        (Some(limit), Some(count)) if count > limit => {
            let message = format!(
                "there are {count} partitions, and spec.capacity.maxPartitions is {limit}; raise it, or delete topics"
            );
            plan.condition(WITHIN_LIMITS, false, "TooManyPartitions", message);
        }
        (Some(limit), Some(count)) if count == limit => {
            plan.condition(WITHIN_LIMITS, true, "AtLimit", "no more partitions can be made");
        }
        (Some(_), Some(_)) => plan.condition(WITHIN_LIMITS, true, "WithinLimits", ""),
        (Some(_), None) => {}
    }
}

/// `Ok` once the canary gets through.
pub fn gets_through(instance: &Instance<'_>, observed: &Observed, report: &Option<Report>) -> Result<(), Blocked> {
    let name = instance.layout.child(SUFFIX);
    if instance.image.is_none() {
        let has_work =
            instance.has_logins() && !(instance.owners.is_empty() && instance.credentials.accounts.is_empty());
        let message = format!("spec.owners and spec.serviceAccounts need the canary; {NO_IMAGE}");
        return if has_work { Err(Blocked::stall("NoImage", message)) } else { Ok(()) };
    }
    let pod = observed.pods().find(|pod| pod.labels.contains_key(Report::LABEL) && !pod.terminating);
    let blocked = match (report.as_ref().and_then(|report| report.failure.as_ref()), pod.and_then(|pod| pod.trouble)) {
        (Some(failure), _) => Blocked::wait("CanaryFailing", format!("the canary does not get through: {failure}")),
        _ if observed.is_ready(Kind::DEPLOYMENT, &name) => return Ok(()),
        (None, None) => Blocked::wait("OperandsNotReady", "Kafka is ready; waiting for the Deployments that use it"),
        (None, Some(trouble)) => Blocked::wait("OperandsNotReady", format!("the pod of Deployment/{name}: {trouble}")),
    };
    observed.assume(Err(blocked.stall_after(PATIENCE)))
}

/// `Ok` once each broker that stays has its share, and the others are gone.
pub fn has_resized(instance: &Instance<'_>, observed: &Observed, report: &Option<Report>) -> Result<(), Blocked> {
    let (sizing, count) = (&instance.sizing, instance.sizing.staying.len());
    let report = current(&instance.layout.child(SUFFIX), observed, report).filter(|it| it.brokers == sizing.staying);
    let goal = if sizing.is_shrinking() {
        format!("shrinking to {count} of {} brokers", sizing.nodes.len().max(sizing.brokers as usize))
    } else {
        format!("spreading over {count} brokers")
    };
    let message = match report.and_then(|report| report.resizing.as_ref()) {
        Some(Resizing { obstacle: Some(obstacle), .. }) => format!("{goal} waits: {obstacle}"),
        Some(Resizing { left: left @ 1.., .. }) => format!("{goal}: {left} partitions are left to move"),
        Some(_) => goal,
        None if sizing.is_shrinking() => goal,
        None => return Ok(()),
    };
    observed.assume(Err(Blocked::wait("Resizing", message)))
}
