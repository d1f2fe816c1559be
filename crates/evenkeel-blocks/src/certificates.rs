//! Server certificates, from a built-in authority or from cert-manager.
//!
//! All that this makes outlives the resource, since pods and routes use it until they are gone. An authority is never
//! deleted, since clients have been told to trust it.

use std::collections::BTreeSet;
use std::time::Duration;

use evenkeel::{Blocked, ChildId, Definition, GeneratedSecret, Kind, Lifetime, Observed, Operator, Plan, pki};
use serde_json::json;

use crate::build::config_map;
use crate::json::data;
use crate::partial::{Conditions, spec_of, status_of};

const CERTIFICATE: Kind = Kind::new("cert-manager.io/v1", "Certificate", "certificates");
const BUNDLE: &str = "ca.crt";
const CERT_MANAGER_MIN_LIFETIME: Duration = Duration::from_secs(3600);
const CERT_MANAGER_MIN_MARGIN: Duration = Duration::from_secs(300);

/// How long an authority lasts unless someone says otherwise.
pub const AUTHORITY_LIFETIME: Duration = Duration::from_secs(3650 * 86_400);
/// The same for a server's certificate.
pub const LIFETIME: Duration = Duration::from_secs(90 * 86_400);

crate::partial! {
    struct CertificateSpec { dns_names: Vec<String> }
    struct CertificateStatus { conditions: Conditions }
}

/// Adds the kinds that this block touches.
pub fn declare(definition: Definition) -> Definition {
    definition.children([Kind::SECRET, Kind::CONFIG_MAP, CERTIFICATE]).inputs([Kind::SECRET])
}

/// Who signs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Issuer {
    /// The [`authority`] of this name, which is earlier in the plan.
    BuiltIn(String),
    /// The cert-manager Issuer of this name.
    Namespaced(String),
    /// The cert-manager ClusterIssuer of this name.
    Cluster(String),
}

/// A certificate that exists, and is for the names that were asked for.
#[derive(Clone)]
#[non_exhaustive]
pub struct Certificate {
    /// The TLS Secret that holds it.
    pub secret: String,
    /// The certificate and any intermediates, as PEM.
    pub chain: String,
    /// The authorities to trust for it, as PEM. Empty for a public issuer.
    pub authorities: String,
    /// Its private key, as PEM.
    pub key: String,
    pub(crate) child: Option<ChildId>,
}

/// Wants a built-in authority in the Secret `name`, and publishes its bundle as `ca.crt` in the ConfigMap `name`.
/// Returns that bundle once there is one. The Secret stays for a later resource of the same name.
pub fn authority<O: Operator>(
    plan: &mut Plan<O>,
    observed: &Observed,
    name: &str,
    lifetime: Lifetime,
) -> Option<String> {
    let published = observed.child(Kind::CONFIG_MAP, name).and_then(|map| data(map, BUNDLE)).unwrap_or_default();
    let authority = GeneratedSecret::managed(pki::Authority { lifetime, published: published.to_owned() });
    plan.secret(name, authority.if_lost("Every client must be given a new authority to trust")).holds_data();
    let bundle = observed.child_secret(name, BUNDLE).and_then(|bundle| String::from_utf8(bundle).ok());
    match &bundle {
        Some(bundle) => plan.want(Kind::CONFIG_MAP, name, config_map([(BUNDLE, bundle)])).outlives_resource(),
        None => plan.hold(Kind::CONFIG_MAP, name),
    };
    bundle
}

/// Leaves the authority of this name as it is live.
pub fn hold_authority<O: Operator>(plan: &mut Plan<O>, name: &str) {
    plan.hold(Kind::SECRET, name);
    plan.hold(Kind::CONFIG_MAP, name);
}

/// Wants a certificate for `hosts`. Until it exists, the caller holds what needs it.
///
/// Its Secret is `cert-NAME`, or `cert-NAME-issued` from cert-manager, so that a change of issuer leaves no gap.
pub fn want<O: Operator>(
    plan: &mut Plan<O>,
    observed: &Observed,
    name: &str,
    hosts: BTreeSet<String>,
    issuer: &Issuer,
    lifetime: Lifetime,
) -> Result<Certificate, Blocked> {
    want_as(plan, observed, name, (hosts, Usage::Server), issuer, lifetime)
}

/// What a certificate is shown as. A built-in authority's are good for both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    /// A server's.
    Server,
    /// A server's, and a client's too.
    Peer,
}

/// As [`want`], for any [`Usage`].
pub fn want_as<O: Operator>(
    plan: &mut Plan<O>,
    observed: &Observed,
    name: &str,
    subject: (BTreeSet<String>, Usage),
    issuer: &Issuer,
    lifetime: Lifetime,
) -> Result<Certificate, Blocked> {
    let outcome = match issuer {
        Issuer::BuiltIn(authority) => {
            let secret = own_secret(name);
            let certificate = pki::Certificate { authority: authority.clone(), names: subject.0, lifetime };
            let child = plan.secret(&secret, GeneratedSecret::managed(certificate)).outlives_resource().id();
            let read = |key: &str| observed.child_secret(&secret, key);
            let waiting = Blocked::pending("CertificatePending", format!("waiting for Secret/{secret} to be issued"));
            Certificate::read(&secret, child, read).and_then(|issued| issued.ok_or(waiting))
        }
        Issuer::Namespaced(issuer) => from_cert_manager(plan, observed, name, subject, ("Issuer", issuer), lifetime),
        Issuer::Cluster(issuer) => {
            from_cert_manager(plan, observed, name, subject, ("ClusterIssuer", issuer), lifetime)
        }
    };
    outcome.inspect_err(|_| hold(plan, name))
}

/// Leaves the certificate of this name as it is live, but for its renewals.
pub fn hold<O: Operator>(plan: &mut Plan<O>, name: &str) {
    plan.hold(Kind::SECRET, &own_secret(name));
    plan.hold(Kind::SECRET, &issued_secret(name));
    plan.hold(CERTIFICATE, name);
}

fn issued_secret(name: &str) -> String {
    format!("cert-{name}-issued")
}

pub(crate) fn own_secret(name: &str) -> String {
    format!("cert-{name}")
}

fn from_cert_manager<O: Operator>(
    plan: &mut Plan<O>,
    observed: &Observed,
    name: &str,
    (hosts, usage): (BTreeSet<String>, Usage),
    (kind, issuer): (&str, &str),
    lifetime: Lifetime,
) -> Result<Certificate, Blocked> {
    if !observed.has_kind(CERTIFICATE) {
        let message = format!("{kind}/{issuer} needs cert-manager; install it, or name no issuer");
        return Err(Blocked::stall("KindMissing", message));
    }
    if lifetime.duration() < CERT_MANAGER_MIN_LIFETIME || lifetime.margin() < CERT_MANAGER_MIN_MARGIN {
        let message = "cert-manager needs a lifetime of at least 1h, renewed at least 5m before its end";
        return Err(Blocked::stall("InvalidSpec", message));
    }
    let secret = issued_secret(name);
    // cert-manager would write over it.
    if observed.exists(Kind::SECRET, &secret)
        && observed.child(Kind::SECRET, &secret).or(observed.child(CERTIFICATE, name)).is_none()
    {
        let message = format!("Secret/{secret} exists, and evenkeel did not make it; move it to another name");
        return Err(Blocked::stall("NameTaken", message));
    }
    let as_client = (usage == Usage::Peer).then_some("client auth");
    let usages = Vec::from_iter(["digital signature", "key encipherment", "server auth"].into_iter().chain(as_client));
    let spec = json!({
        "secretName": secret,
        "dnsNames": hosts,
        "issuerRef": {"group": "cert-manager.io", "kind": kind, "name": issuer},
        "usages": usages,
        "duration": go_duration(lifetime.duration()),
        "renewBefore": go_duration(lifetime.margin()),
    });
    let certificate = plan.want(CERTIFICATE, name, json!({"spec": spec})).outlives_resource();
    let child = certificate.makes_secret(&secret, "secretTemplate").id();
    plan.hold(Kind::SECRET, &secret);

    // After the names change, the Secret still holds the old certificate for a time.
    let live = observed.child(CERTIFICATE, name).filter(|l| spec_of::<CertificateSpec>(l).dns_names.iter().eq(&hosts));
    let status: CertificateStatus = live.map(status_of).unwrap_or_default();
    let condition = |name| status.conditions.current(live?, name);
    let is_ready = condition("Ready").is_some_and(|ready| ready.status == "True");
    let read = |key: &str| observed.secret(&secret, key).ok();
    if is_ready && let Some(certificate) = Certificate::read(&secret, child, read)? {
        return Ok(certificate);
    }
    if let Some(failure) = condition("Issuing").filter(|issuing| issuing.reason == "Failed") {
        let message = format!("cert-manager could not issue Certificate/{name}: {}", failure.explanation());
        return Err(Blocked::stall("CertificateFailed", message));
    }
    let message = format!("waiting for cert-manager to issue Certificate/{name}; see that {kind}/{issuer} is ready");
    Err(Blocked::pending("CertificatePending", message))
}

/// As Go prints it, so that it reads back the same.
fn go_duration(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ 3600.. => format!("{}h{}m{}s", seconds / 3600, seconds / 60 % 60, seconds % 60),
        seconds => format!("{}m{}s", seconds / 60, seconds % 60),
    }
}

/// The text of one of a Secret's keys that should hold PEM.
pub fn pem_text(secret: &str, key: &str, value: Vec<u8>) -> Result<String, Blocked> {
    let message = || format!("{key} of Secret {secret:?} is not UTF-8 text; save it as PEM");
    String::from_utf8(value).map_err(|_| Blocked::stall("InvalidInput", message()))
}

/// The PEM under `key` of someone else's Secret: a private key under `tls.key`, and certificates under any other.
pub fn read_pem(observed: &Observed, secret: &str, key: &str) -> Result<String, Blocked> {
    let missing = |missing| Blocked::stall("InputMissing", format!("{missing}; add it"));
    let pem = pem_text(secret, key, observed.secret(secret, key).map_err(missing)?)?;
    let what = if key == "tls.key" { "private key" } else { "certificate" };
    if pem.contains(&format!("{}-----", what.to_uppercase())) || observed.is_placeholder(&pem) {
        return Ok(pem);
    }
    Err(Blocked::stall("InvalidInput", format!("{key} of Secret {secret:?} is not PEM; put a {what} there")))
}

impl Certificate {
    /// The certificate in someone else's Secret, which needs `tls.crt` and `tls.key`.
    pub(crate) fn from_secret(observed: &Observed, secret: &str) -> Result<Self, Blocked> {
        Ok(Self {
            secret: secret.to_owned(),
            chain: read_pem(observed, secret, "tls.crt")?,
            key: read_pem(observed, secret, "tls.key")?,
            authorities: pem_text(secret, BUNDLE, observed.secret(secret, BUNDLE).unwrap_or_default())?,
            child: None,
        })
    }

    /// `None` until it has been issued.
    fn read(secret: &str, child: ChildId, read: impl Fn(&str) -> Option<Vec<u8>>) -> Result<Option<Self>, Blocked> {
        let pem = |key: &str| pem_text(secret, key, read(key).unwrap_or_default());
        let (chain, key, authorities) = (pem("tls.crt")?, pem("tls.key")?, pem(BUNDLE)?);
        let is_issued = !chain.is_empty() && !key.is_empty();
        Ok(is_issued.then(|| Self { secret: secret.to_owned(), chain, key, authorities, child: Some(child) }))
    }
}
