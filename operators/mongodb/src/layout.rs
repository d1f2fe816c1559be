//! The names of a set's objects and hosts. They are upstream's, and existing volumes hold them.

use evenkeel::{Kind, Observed, Resource};
use serde_json::Value;

use crate::spec::{Spec, User, given};

/// mongod's own limits.
pub const MOST_MEMBERS: u32 = 50;
pub const MOST_VOTERS: u32 = 7;

pub const DATA_VOLUME: &str = "data-volume";
pub const KEYFILE_KEY: &str = "keyfile";

pub struct Layout<'a> {
    pub name: &'a str,
    pub namespace: &'a str,
    domain: &'a str,
}

impl<'a> Layout<'a> {
    pub fn new(resource: &'a Resource<Spec>, default_domain: &'a str) -> Self {
        let domain: &str = given(&resource.spec.cluster_domain).unwrap_or(default_domain);
        Self { name: &resource.name, namespace: &resource.namespace, domain }
    }

    pub fn service(&self) -> String {
        format!("{}-svc", self.name)
    }

    pub fn keyfile_secret(&self) -> String {
        format!("{}-keyfile", self.name)
    }

    pub fn pod(&self, ordinal: u32) -> String {
        format!("{}-{ordinal}", self.name)
    }

    pub fn data_claim(&self, ordinal: u32) -> String {
        format!("{DATA_VOLUME}-{}", self.pod(ordinal))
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

    pub fn uri(&self, members: u32, port: u16) -> String {
        format!("mongodb://{}/?replicaSet={}", self.hosts(members, port), self.name)
    }

    /// The ordinal of the pod that a member's host begins with.
    pub fn ordinal(&self, host: &str) -> Option<u32> {
        let (ordinal, _) = host.strip_prefix(self.name)?.strip_prefix('-')?.split_once('.')?;
        ordinal.parse().ok().filter(|ordinal| *ordinal < MOST_MEMBERS)
    }

    pub fn connection_secret(&self, user: &User) -> String {
        match given(&user.connection_string_secret_name) {
            Some(name) => name.to_owned(),
            None => object_name(format!("{}-{}-{}", self.name, user.db(), user.name)),
        }
    }

    /// The key that members log in to each other with. mongod ignores white space in it.
    pub fn key(&self, observed: &Observed) -> Option<String> {
        let keyfile: Vec<u8> = observed.child_secret(&self.keyfile_secret(), KEYFILE_KEY)?;
        Some(String::from_utf8_lossy(&keyfile).split_whitespace().collect())
    }

    /// The port that the live pods listen on, whatever the spec says now.
    pub fn live_port(&self, observed: &Observed) -> Option<u16> {
        let in_pods = || observed.child(Kind::STATEFUL_SET, self.name)?.pointer("/spec/template/spec/containers");
        let in_service = || observed.child(Kind::SERVICE, &self.service())?.pointer("/spec/ports/0/port");
        let mongod: Option<&Value> = in_pods().and_then(|list| list.as_array()?.iter().find(|c| c["name"] == "mongod"));
        mongod
            .and_then(|mongod| mongod.pointer("/ports/0/containerPort"))
            .or_else(in_service)?
            .as_u64()?
            .try_into()
            .ok()
    }
}

pub fn is_dns_name(name: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty() && label.trim_matches('-') == label && label.chars().all(|c| is_plain(c) || c == '-')
    };
    name.len() <= 253 && name.split('.').all(is_label)
}

fn is_plain(c: char) -> bool {
    c.is_ascii_lowercase() || c.is_ascii_digit()
}

/// Upstream's way from any text to a name that Kubernetes accepts.
fn object_name(text: String) -> String {
    if is_dns_name(&text) {
        return text;
    }
    let lower: String = text.to_lowercase();
    let mut name: String =
        lower.split(|c| !is_plain(c)).filter(|word| !word.is_empty()).collect::<Vec<&str>>().join("-");
    name.truncate(253);
    name.trim_end_matches('-').to_owned()
}
