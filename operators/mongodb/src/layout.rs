//! The names of a set's objects, hosts and folders. Most are upstream's, and existing volumes hold them.

use evenkeel::membership::FIRST_WITNESS;
use evenkeel::{Kind, Observed, Pod, Resource, is_object_name};
use evenkeel_blocks::dns;
use evenkeel_blocks::spec::given;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::Service;
use serde_json::Value;

use crate::mongod_options::db_path;
use crate::spec::{Spec, User};
use crate::stateful_set_json::{CONTAINER, mount_at};

/// mongod's own limits.
pub const MAX_MEMBERS: u32 = 50;
pub const MAX_VOTERS: u32 = 7;

pub const DATA_VOLUME: &str = "data-volume";
pub const LOGS_VOLUME: &str = "logs-volume";
pub const KEYFILE_KEY: &str = "keyfile";
pub const DEFAULT_PORT: u16 = 27017;
pub const PORT_NAME: &str = "mongodb";
/// On a pod: its mongod's configuration file.
pub const CONFIG_ANNOTATION: &str = "evenkeel.dev/mongod.conf";

pub const CONFIG_DIR: &str = "/etc/mongod/config";
pub const CONTROLS_DIR: &str = "/etc/mongod/controls";
pub const SECRET_DIR: &str = "/etc/mongod/secret";
pub const KEYFILE_DIR: &str = "/var/lib/mongodb-mms-automation/authentication";
pub const LOGS_DIR: &str = "/var/log/mongodb-mms-automation";
/// The paths of the TLS files never change, so mongod can load new ones without a restart.
pub const TLS_DIR: &str = "/var/lib/tls";
pub const PEM: &str = "tls.pem";
pub const AUTHORITIES: &str = "ca.crt";
pub const OUR_FOLDERS: [&str; 5] = [CONFIG_DIR, SECRET_DIR, KEYFILE_DIR, CONTROLS_DIR, TLS_DIR];

pub struct Layout<'a> {
    pub name: &'a str,
    pub namespace: &'a str,
    /// The replica set's name.
    pub set: &'a str,
    /// The volume that is mounted where mongod keeps its data.
    pub data_volume: &'a str,
    domain: &'a str,
    service: Option<&'a str>,
    app: Option<&'a str>,
}

impl<'a> Layout<'a> {
    pub fn new(resource: &'a Resource<Spec>, default_domain: &'a str) -> Self {
        Self::of(&resource.name, &resource.namespace, &resource.spec, default_domain)
    }

    pub fn of(name: &'a str, namespace: &'a str, spec: &'a Spec, default_domain: &'a str) -> Self {
        let domain = given(&spec.cluster_domain).unwrap_or(default_domain);
        let set = given(&spec.automation_config.replica_set.id).unwrap_or(name);
        let service = spec.stateful_set.spec.get("serviceName").and_then(Value::as_str).filter(|name| !name.is_empty());
        let template = spec.stateful_set.spec.get("template").unwrap_or(&Value::Null);
        let mount = mount_at(&template["spec"], &db_path(spec));
        let data_volume = mount.and_then(|mount| mount["name"].as_str()).unwrap_or(DATA_VOLUME);
        let selector = spec.stateful_set.spec.get("selector").unwrap_or(&Value::Null);
        let app = selector["matchLabels"]["app"].as_str().filter(|app| !app.is_empty());
        Self { name, namespace, set, data_volume, domain, service, app }
    }

    pub fn service(&self) -> String {
        self.service.map_or_else(|| format!("{}-svc", self.name), str::to_owned)
    }

    /// The pods' label `app`.
    pub fn app(&self) -> String {
        self.app.map_or_else(|| self.service(), str::to_owned)
    }

    pub fn arbiter_set(&self) -> String {
        format!("{}-arb", self.name)
    }

    pub fn tls_secret(&self) -> String {
        format!("{}-tls-files", self.name)
    }

    pub fn controls(&self) -> String {
        format!("{}-controls", self.name)
    }

    pub fn keyfile_secret(&self) -> String {
        format!("{}-keyfile", self.name)
    }

    pub fn pod(&self, ordinal: u32) -> String {
        match ordinal.checked_sub(FIRST_WITNESS) {
            Some(arbiter) => format!("{}-arb-{arbiter}", self.name),
            None => format!("{}-{ordinal}", self.name),
        }
    }

    pub fn external_service(&self, ordinal: u32) -> String {
        dns::shortened(&format!("{}-external", self.pod(ordinal)))
    }

    pub fn data_claim(&self, ordinal: u32) -> String {
        format!("{}-{}", self.data_volume, self.pod(ordinal))
    }

    pub fn service_host(&self) -> String {
        format!("{}.{}.svc.{}", self.service(), self.namespace, self.domain)
    }

    pub fn host(&self, ordinal: u32, port: u16) -> String {
        format!("{}.{}:{port}", self.pod(ordinal), self.service_host())
    }

    /// The ordinal of the pod that a member's host begins with.
    pub fn ordinal(&self, host: &str) -> Option<u32> {
        let (ordinal, _) = host.strip_prefix(self.name)?.strip_prefix('-')?.split_once('.')?;
        let (ordinal, first) = ordinal.strip_prefix("arb-").map_or((ordinal, 0), |arbiter| (arbiter, FIRST_WITNESS));
        ordinal.parse::<u32>().ok().filter(|ordinal| *ordinal < MAX_MEMBERS).map(|ordinal| first + ordinal)
    }

    /// With its namespace and a slash, if that is another.
    pub fn connection_secret(&self, user: &User) -> String {
        let name = match given(&user.connection_string_secret_name) {
            Some(name) => name.to_owned(),
            None => object_name(format!("{}-{}-{}", self.name, user.db(), user.name)),
        };
        let elsewhere =
            given(&user.connection_string_secret_namespace).filter(|namespace| *namespace != self.namespace);
        elsewhere.map_or(name.clone(), |namespace| format!("{namespace}/{name}"))
    }

    pub fn live_pod(&self, observed: &Observed, ordinal: u32) -> Option<Pod> {
        observed.pod_running(&self.pod(ordinal), CONTAINER)
    }

    /// The port in the live template, whatever the spec says now.
    pub fn live_port(&self, observed: &Observed) -> Option<u16> {
        let in_pods = || {
            let pod = observed.child_as::<StatefulSet>(Kind::STATEFUL_SET, self.name).ok()??.spec?.template.spec?;
            let ports = pod.containers.into_iter().find(|container| container.name == CONTAINER)?.ports?;
            Some(ports.iter().find(|port| port.name.as_deref() == Some(PORT_NAME))?.container_port)
        };
        let service = || observed.child_as::<Service>(Kind::SERVICE, &self.service()).ok()?;
        in_pods().or_else(|| Some(service()?.spec?.ports?.first()?.port))?.try_into().ok()
    }
}

/// Every ordinal that a pod can have. An arbiter's begins at 100, as its `_id` does.
pub fn ordinals() -> impl Iterator<Item = u32> {
    (0..MAX_MEMBERS).chain(FIRST_WITNESS..FIRST_WITNESS + MAX_VOTERS)
}

pub fn without_port(host: &str) -> &str {
    host.rsplit_once(':').map_or(host, |(name, _)| name)
}

fn is_plain(c: char) -> bool {
    c.is_ascii_lowercase() || c.is_ascii_digit()
}

/// Upstream's way from any text to a name that Kubernetes accepts.
fn object_name(text: String) -> String {
    if is_object_name(&text) {
        return text;
    }
    let lower = text.to_lowercase();
    let mut name = lower.split(|c| !is_plain(c)).filter(|word| !word.is_empty()).collect::<Vec<&str>>().join("-");
    name.truncate(253);
    name.trim_end_matches('-').to_owned()
}
