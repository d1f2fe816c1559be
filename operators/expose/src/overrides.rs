//! The annotations for TLS and for the route's own metadata.

use std::collections::BTreeMap;

use evenkeel::{Blocked, Lifetime, is_object_name};
use evenkeel_blocks::certificates::{self, Issuer};
use evenkeel_blocks::exposure::{Identity, Site};
use evenkeel_blocks::parse_lifetime;

pub const MODE: &str = "evenkeel.dev/expose-tls";
pub const BACKEND_CA: &str = "evenkeel.dev/expose-backend-ca";
const SECRET: &str = "evenkeel.dev/expose-certificate";
const ISSUER: &str = "evenkeel.dev/expose-issuer";
const LIFETIME: &str = "evenkeel.dev/expose-certificate-lifetime";
const CA_LIFETIME: &str = "evenkeel.dev/expose-ca-lifetime";
const LABELS: &str = "evenkeel.dev/expose-labels";
const ANNOTATIONS: &str = "evenkeel.dev/expose-annotations";
const ALL: [&str; 8] = [MODE, BACKEND_CA, SECRET, ISSUER, LIFETIME, CA_LIFETIME, LABELS, ANNOTATIONS];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Plain,
    Edge,
    Reencrypt,
    Passthrough,
}

pub struct Overrides {
    pub mode: Option<Mode>,
    pub identity: Option<Identity>,
    /// The ConfigMap with the authorities of the pod's own certificate.
    pub backend_ca: Option<String>,
    pub lifetime: Lifetime,
    pub ca_lifetime: Lifetime,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

impl Overrides {
    pub fn read(annotations: &BTreeMap<String, String>) -> Result<Self, Blocked> {
        // A misspelt one may be the one that asks for encryption.
        let is_unknown = |name: &&String| {
            name.starts_with("evenkeel.dev/expose") && !Site::ANNOTATIONS.iter().chain(&ALL).any(|known| known == name)
        };
        if let Some(unknown) = annotations.keys().find(is_unknown) {
            let known = Site::ANNOTATIONS.iter().chain(&ALL).map(|name| name.trim_start_matches("evenkeel.dev/"));
            return Err(Blocked::invalid(unknown, format!("write one of {}", known.collect::<Vec<&str>>().join(", "))));
        }
        let lifetime_or = |field, default| {
            read(annotations, field, parse_lifetime).map(|given| given.unwrap_or(Lifetime::new(default)))
        };
        let lifetime = lifetime_or(LIFETIME, certificates::LIFETIME)?;
        let identity = match (read(annotations, SECRET, name)?, read(annotations, ISSUER, issuer)?) {
            (Some(_), Some(_)) => return Err(Blocked::invalid(ISSUER, format!("remove it, or remove {SECRET}"))),
            (Some(secret), None) => Some(Identity::Secret(secret)),
            (None, issuer) => issuer.map(|issuer| Identity::Issued(issuer, lifetime)),
        };
        let (mode, backend_ca) = (read(annotations, MODE, mode)?, read(annotations, BACKEND_CA, name)?);
        if backend_ca.is_some() && mode != Some(Mode::Reencrypt) {
            return Err(Blocked::invalid(BACKEND_CA, format!("remove it, or set {MODE} to reencrypt")));
        }
        Ok(Self {
            mode,
            identity,
            backend_ca,
            lifetime,
            ca_lifetime: lifetime_or(CA_LIFETIME, certificates::AUTHORITY_LIFETIME)?,
            labels: read(annotations, LABELS, pairs)?.unwrap_or_default(),
            annotations: read(annotations, ANNOTATIONS, pairs)?.unwrap_or_default(),
        })
    }
}

fn read<T>(
    annotations: &BTreeMap<String, String>,
    field: &str,
    parse: fn(&str) -> Result<T, &'static str>,
) -> Result<Option<T>, Blocked> {
    let given = annotations.get(field).map(|value| value.trim()).filter(|value| !value.is_empty());
    given.map(parse).transpose().map_err(|remedy| Blocked::invalid(field, remedy))
}

fn mode(text: &str) -> Result<Mode, &'static str> {
    match text.to_ascii_lowercase().as_str() {
        "plain" | "none" => Ok(Mode::Plain),
        "edge" => Ok(Mode::Edge),
        "reencrypt" | "re-encrypt" => Ok(Mode::Reencrypt),
        "passthrough" => Ok(Mode::Passthrough),
        _ => Err("write plain, edge, reencrypt or passthrough"),
    }
}

fn name(text: &str) -> Result<String, &'static str> {
    is_object_name(text).then(|| text.to_owned()).ok_or("write the name of an object in the Service's namespace")
}

fn issuer(text: &str) -> Result<Issuer, &'static str> {
    match text.split_once('/').unwrap_or(("Issuer", text)) {
        ("Issuer", issuer) => name(issuer).map(Issuer::Namespaced),
        ("ClusterIssuer", issuer) => name(issuer).map(Issuer::Cluster),
        _ => Err("write Issuer/NAME or ClusterIssuer/NAME"),
    }
}

fn pairs(text: &str) -> Result<BTreeMap<String, String>, &'static str> {
    serde_json::from_str(text).map_err(|_| r#"write a JSON object of strings, such as {"team": "shop"}"#)
}
