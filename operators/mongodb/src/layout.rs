//! The names of a set's objects and hosts. They are upstream's, and existing volumes hold them.

use evenkeel::membership::FIRST_WITNESS;
use evenkeel::{Kind, Observed, Resource, is_object_name};
use evenkeel_blocks::spec::given;
use serde_json::Value;

use crate::overrides::named;
use crate::spec::{Spec, User};
use crate::{mongod_config, volumes};

/// mongod's own limits.
pub const MAX_MEMBERS: u32 = 50;
pub const MAX_VOTERS: u32 = 7;

pub const DATA_VOLUME: &str = "data-volume";
pub const LOGS_VOLUME: &str = "logs-volume";
pub const KEYFILE_KEY: &str = "keyfile";

pub struct Layout<'a> {
    pub name: &'a str,
    pub namespace: &'a str,
    /// The replica set's name.
    pub set: &'a str,
    /// The volume that is mounted where mongod keeps its data.
    pub data_volume: &'a str,
    domain: &'a str,
    service: Option<&'a str>,
}

impl<'a> Layout<'a> {
    pub fn new(resource: &'a Resource<Spec>, default_domain: &'a str) -> Self {
        let domain: &str = given(&resource.spec.cluster_domain).unwrap_or(default_domain);
        let set: &str = given(&resource.spec.automation_config.replica_set.id).unwrap_or(&resource.name);
        let service: Option<&str> =
            resource.spec.stateful_set.spec.get("serviceName").and_then(Value::as_str).filter(|name| !name.is_empty());
        let template: &Value = resource.spec.stateful_set.spec.get("template").unwrap_or(&Value::Null);
        let mount: Option<&Value> = volumes::mount_at(&template["spec"], &mongod_config::db_path(&resource.spec));
        let data_volume: &str = mount.and_then(|mount| mount["name"].as_str()).unwrap_or(DATA_VOLUME);
        Self { name: &resource.name, namespace: &resource.namespace, set, data_volume, domain, service }
    }

    pub fn service(&self) -> String {
        self.service.map_or_else(|| format!("{}-svc", self.name), str::to_owned)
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

    pub fn data_claim(&self, ordinal: u32) -> String {
        format!("{}-{}", self.data_volume, self.pod(ordinal))
    }

    pub fn service_host(&self) -> String {
        format!("{}.{}.svc.{}", self.service(), self.namespace, self.domain)
    }

    pub fn host(&self, ordinal: u32, port: u16) -> String {
        format!("{}.{}:{port}", self.pod(ordinal), self.service_host())
    }

    pub fn hosts(&self, members: u32, port: u16) -> String {
        (0..members).map(|ordinal| self.host(ordinal, port)).collect::<Vec<String>>().join(",")
    }

    /// The ordinal of the pod that a member's host begins with.
    pub fn ordinal(&self, host: &str) -> Option<u32> {
        let (ordinal, _) = host.strip_prefix(self.name)?.strip_prefix('-')?.split_once('.')?;
        let (ordinal, first) = ordinal.strip_prefix("arb-").map_or((ordinal, 0), |arbiter| (arbiter, FIRST_WITNESS));
        ordinal.parse::<u32>().ok().filter(|ordinal| *ordinal < MAX_MEMBERS).map(|ordinal| first + ordinal)
    }

    /// With its namespace and a slash, if that is another.
    pub fn connection_secret(&self, user: &User) -> String {
        let name: String = match given(&user.connection_string_secret_name) {
            Some(name) => name.to_owned(),
            None => object_name(format!("{}-{}-{}", self.name, user.db(), user.name)),
        };
        let elsewhere: Option<&str> =
            given(&user.connection_string_secret_namespace).filter(|namespace| *namespace != self.namespace);
        elsewhere.map_or(name.clone(), |namespace| format!("{namespace}/{name}"))
    }

    /// The key that members log in to each other with. mongod ignores white space in it.
    pub fn key(&self, observed: &Observed) -> Option<String> {
        let keyfile: Vec<u8> = observed.child_secret(&self.keyfile_secret(), KEYFILE_KEY)?;
        Some(str::from_utf8(&keyfile).ok()?.split_ascii_whitespace().collect())
    }

    /// The port that the live pods listen on, whatever the spec says now.
    pub fn live_port(&self, observed: &Observed) -> Option<u16> {
        let in_pods = || {
            let pod: &Value = &observed.child(Kind::STATEFUL_SET, self.name)?["spec"]["template"]["spec"];
            named(&named(&pod["containers"], "mongod")["ports"], "mongodb").get("containerPort")
        };
        let in_service = || observed.child(Kind::SERVICE, &self.service())?.pointer("/spec/ports/0/port");
        in_pods().or_else(in_service)?.as_u64()?.try_into().ok()
    }
}

/// Every ordinal that a pod can have. An arbiter's begins at 100, as its `_id` does.
pub fn ordinals() -> impl Iterator<Item = u32> {
    (0..MAX_MEMBERS).chain(FIRST_WITNESS..FIRST_WITNESS + MAX_VOTERS)
}

fn is_plain(c: char) -> bool {
    c.is_ascii_lowercase() || c.is_ascii_digit()
}

/// Upstream's way from any text to a name that Kubernetes accepts.
fn object_name(text: String) -> String {
    if is_object_name(&text) {
        return text;
    }
    let lower: String = text.to_lowercase();
    let mut name: String =
        lower.split(|c| !is_plain(c)).filter(|word| !word.is_empty()).collect::<Vec<&str>>().join("-");
    name.truncate(253);
    name.trim_end_matches('-').to_owned()
}
