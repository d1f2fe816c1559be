//! The members' certificate, and the way from no TLS to nothing else.

use std::collections::BTreeSet;
use std::time::Duration;

use evenkeel::{Kind, Lifetime, Observed, Plan, Stall};
use evenkeel_blocks::certificates::{self, Issuer};
use evenkeel_blocks::spec::given;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::json;

use crate::MongoDb;
use crate::layout::Layout;
use crate::report::Report;
use crate::spec::{Spec, Tls};
use crate::step::Step;

/// The paths never change, so mongod can load new files without a restart.
pub const DIR: &str = "/var/lib/tls";
pub const PEM: &str = "tls.pem";
pub const AUTHORITIES: &str = "ca.crt";
const FIELD: &str = "spec.security.tls";

/// Members can talk to each other only while their modes are neighbours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    #[default]
    Disabled,
    Allow,
    Prefer,
    Require,
}

impl Mode {
    const ALL: [Self; 4] = [Self::Disabled, Self::Allow, Self::Prefer, Self::Require];

    pub fn name(self) -> &'static str {
        ["disabled", "allowTLS", "preferTLS", "requireTLS"][self as usize]
    }

    pub fn parse(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|mode| mode.name() == name)
    }

    pub fn target(tls: &Tls) -> Self {
        match (tls.enabled, tls.optional) {
            (false, _) => Self::Disabled,
            (true, true) => Self::Prefer,
            (true, false) => Self::Require,
        }
    }

    pub fn next_toward(self, target: Self) -> Self {
        Self::ALL.get(self as usize + 1).copied().unwrap_or(self).min(target)
    }
}

/// Wants the Secret that the pods mount, if TLS is on.
pub fn want(
    plan: &mut Plan<MongoDb>,
    layout: &Layout<'_>,
    spec: &Spec,
    observed: &Observed,
    report: &Report,
) -> Result<(), Stall> {
    let tls: &Tls = &spec.security.tls;
    if !tls.enabled {
        let was_on: bool = report.answers().any(|(_, answer)| answer.tls_mode != Mode::Disabled);
        let remedy: &str = "it cannot be turned off under running members; set optional: true instead";
        return if was_on { Err(Stall::invalid(&format!("{FIELD}.enabled"), remedy)) } else { Ok(()) };
    }
    let files: Option<[String; 2]> = match given(&tls.certificate_key_secret_ref.name) {
        Some(secret) => Some(theirs(tls, secret, observed)?),
        None => issued(plan, layout, spec, observed)?,
    };
    match files {
        Some([pem, authorities]) => {
            plan.want(Kind::SECRET, &layout.tls_secret(), json!({"stringData": {PEM: pem, AUTHORITIES: authorities}}))
        }
        None => plan.hold(Kind::SECRET, &layout.tls_secret()),
    };
    Ok(())
}

fn theirs(tls: &Tls, secret: &str, observed: &Observed) -> Result<[String; 2], Stall> {
    let field: String = format!("{FIELD}.certificateKeySecretRef");
    let read = |key: &str| observed.secret(secret, key).map(|pem| String::from_utf8_lossy(&pem).trim_end().to_owned());
    let pem = read("tls.crt")
        .and_then(|chain| Ok(format!("{chain}\n{}", read("tls.key")?)))
        .or_else(|missing| read(PEM).map_err(|_| missing));
    let pem: String =
        pem.map_err(|missing| Stall::new("InputMissing", format!("{field}: {missing}; provide it")))? + "\n";
    if !observed.is_render()
        && (leaf(pem.as_bytes()).is_none() || PrivateKeyDer::from_pem_slice(pem.as_bytes()).is_err())
    {
        return Err(Stall::invalid(
            &field,
            format!("put a certificate and its unencrypted key, as PEM, in Secret {secret:?}"),
        ));
    }
    let remedy = || {
        Stall::invalid(
            &format!("{FIELD}.caCertificateSecretRef"),
            "name the Secret with ca.crt, or give caConfigMapRef",
        )
    };
    Ok([pem, their_authorities(tls, observed)?.ok_or_else(remedy)?])
}

fn their_authorities(tls: &Tls, observed: &Observed) -> Result<Option<String>, Stall> {
    let found = match (given(&tls.ca_certificate_secret_ref.name), given(&tls.ca_config_map_ref.name)) {
        (Some(secret), _) => observed.secret(secret, AUTHORITIES).map(|pem| String::from_utf8_lossy(&pem).into_owned()),
        (None, Some(map)) => observed.config_map(map, AUTHORITIES),
        (None, None) => return Ok(None),
    };
    let pem: String = found.map_err(|missing| Stall::new("InputMissing", format!("{FIELD}: {missing}; provide it")))?;
    let is_pem: bool = observed.is_render() || leaf(pem.as_bytes()).is_some();
    is_pem
        .then_some(Some(pem))
        .ok_or_else(|| Stall::invalid(FIELD, "the authority's ca.crt has no certificate; put one there as PEM"))
}

/// The user's authorities, if any, are trusted beside ours: they sign X.509 users' certificates.
fn issued(
    plan: &mut Plan<MongoDb>,
    layout: &Layout<'_>,
    spec: &Spec,
    observed: &Observed,
) -> Result<Option<[String; 2]>, Stall> {
    let (authority, service) = (format!("{}-ca", layout.name), layout.service_host());
    let outside = spec.replica_set_horizons.iter().flat_map(|horizons| horizons.values());
    let outside = outside.map(|address| address.split(':').next().unwrap_or_default().to_owned());
    let hosts: BTreeSet<String> = outside.chain([format!("*.{service}"), service]).collect();
    let theirs: String = their_authorities(&spec.security.tls, observed)?.unwrap_or_default();
    certificates::authority(plan, observed, &authority, Lifetime::new(certificates::AUTHORITY_LIFETIME));
    let certificate = certificates::want(
        plan,
        observed,
        layout.name,
        hosts,
        &Issuer::BuiltIn(authority),
        Lifetime::new(certificates::LIFETIME),
    );
    Ok(certificate.ok().map(|own| [own.chain + &own.key, own.authorities + &theirs]))
}

/// The certificate that the members should show, as DER.
pub fn wanted_certificate(layout: &Layout<'_>, observed: &Observed) -> Option<Vec<u8>> {
    leaf(&observed.child_secret(&layout.tls_secret(), PEM)?)
}

fn leaf(pem: &[u8]) -> Option<Vec<u8>> {
    CertificateDer::from_pem_slice(pem).ok().map(|certificate| certificate.to_vec())
}

/// Raises the members to `mode` one by one, and has them load a new certificate once the kubelet has delivered it.
/// A pod that `is_outdated` gets both from its restart.
pub fn advance(
    plan: &mut Plan<MongoDb>,
    mode: Option<Mode>,
    wanted: Option<&[u8]>,
    report: &Report,
    is_outdated: impl Fn(u32) -> bool,
) {
    let speaking = || report.answers().filter(|(_, answer)| answer.tls_mode != Mode::Disabled);
    if let Some((mode, (ordinal, _))) =
        mode.and_then(|mode| Some((mode, speaking().find(|(_, answer)| answer.tls_mode < mode)?)))
    {
        plan.step(Step::RaiseTlsMode { ordinal, mode });
    }
    let behind =
        speaking().filter(|(ordinal, answer)| answer.certificate.as_deref() != wanted && !is_outdated(*ordinal));
    let ordinals: Vec<u32> = behind.map(|(ordinal, _)| ordinal).collect();
    if !ordinals.is_empty() {
        let message: &str =
            "waiting for the members to show the new certificate; if this lasts, see that it matches its key";
        plan.stall_after(Duration::from_secs(600), Stall::new("ReloadingCertificate", message));
        if !report.just_reloaded {
            plan.step(Step::ReloadCertificates { ordinals });
        }
    }
}
