//! The members' certificate, and the steps from no TLS to `requireTLS`.

use std::collections::BTreeSet;
use std::time::Duration;

use evenkeel::{Blocked, Kind, Lifetime, MissingInput, Observed, Plan, Stall};
use evenkeel_blocks::build::{self, Strings};
use evenkeel_blocks::certificates::{self, Issuer};
use evenkeel_blocks::spec::{given, require};
use rustls::InconsistentKeys::KeyMismatch;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::sign::CertifiedKey;

use crate::MongoDb;
use crate::certificates::{Certificates, Der, PREVIOUS_AUTHORITIES, PREVIOUS_LEAVES, from_pem, to_pem};
use crate::controls::Controls;
use crate::layout::{AUTHORITIES, Layout, PEM};
use crate::outside::Published;
use crate::report::{Answer, ProbeFailure, Report};
use crate::spec::{Spec, Tls};
use crate::step::Step;
use crate::tls_mode::TlsMode;

pub const EXPIRY_GAUGE: &str = "mongodb_certificate_expiration_timestamp_seconds";
const FIELD: &str = "spec.security.tls";
const CA_FIELD: &str = "spec.security.tls.caCertificateSecretRef";

/// Wants the Secret that the pods mount, if TLS is on.
pub fn want(
    plan: &mut Plan<MongoDb>,
    layout: &Layout<'_>,
    spec: &Spec,
    observed: &Observed,
    report: &Report,
    published: &Published,
) -> Result<(), Stall> {
    let tls = &spec.security.tls;
    if !tls.enabled {
        let was_on = report.nodes.values().any(|node| match node {
            Ok(answer) => answer.tls_mode != TlsMode::Disabled,
            Err(probe_failure) => *probe_failure == ProbeFailure::Untrusted,
        });
        let remedy = "it cannot be turned off under running members; set optional: true instead";
        return require(!was_on, &format!("{FIELD}.enabled"), remedy);
    }
    let files = match given(&tls.certificate_key_secret_ref.name) {
        Some(secret) => Some(theirs(plan, tls, secret, observed, published)?),
        None => issued(plan, layout, spec, observed, published)?,
    };
    let name = layout.tls_secret();
    match files {
        Some(files) => plan.want(Kind::SECRET, &name, build::secret(entries(files, layout, observed, report)?)),
        None => plan.hold(Kind::SECRET, &name),
    };
    Ok(())
}

/// The files, and what they replace for as long as a member may still have that.
fn entries(files: [String; 2], layout: &Layout<'_>, observed: &Observed, report: &Report) -> Result<Strings, Blocked> {
    let [pem, authorities] = files;
    let (live, disabled) = (Certificates::live(layout, observed), Controls::live(layout, observed)?.disabled);
    let is_live = |pem: &str, live: &[Der]| from_pem(pem.as_bytes()).unwrap_or_default() == live;
    let has_loaded = |answer: &Answer| !answer.is_upstreams && !answer.needs_reload(&live);
    let mut running = report.nodes.keys().filter(|ordinal| !disabled.contains(ordinal)).peekable();
    let all_have_loaded =
        running.peek().is_some() && running.all(|ordinal| report.answer(*ordinal).is_some_and(has_loaded));

    let previous: [Vec<Der>; 2] = if !is_live(&pem, &live.chain) || !is_live(&authorities, &live.authorities) {
        [live.leaves(), live.all_authorities()]
    } else if all_have_loaded {
        Default::default()
    } else {
        [live.previous_leaves, live.previous_authorities]
    };
    let previous = [PREVIOUS_LEAVES, PREVIOUS_AUTHORITIES].into_iter().zip(previous).filter(|(_, all)| !all.is_empty());
    Ok(build::strings(previous.map(|(key, all)| (key, to_pem(&all))).chain([(PEM, pem), (AUTHORITIES, authorities)])))
}

fn theirs(
    plan: &mut Plan<MongoDb>,
    tls: &Tls,
    secret: &str,
    observed: &Observed,
    published: &Published,
) -> Result<[String; 2], Stall> {
    let field = format!("{FIELD}.certificateKeySecretRef");
    let pem = read_pair(&field, secret, observed)?;
    if let Some(remedy) = from_pem(pem.as_bytes()).and_then(|chain| published.fault_of(chain.first()?)) {
        plan.block(Blocked::invalid(&field, remedy));
    }
    let remedy = || Stall::invalid(CA_FIELD, "name the Secret with ca.crt, or give caConfigMapRef");
    Ok([pem, their_authorities(tls, observed)?.ok_or_else(remedy)?])
}

/// The certificate and then its key, from a Secret that `field` names.
pub fn read_pair(field: &str, secret: &str, observed: &Observed) -> Result<String, Stall> {
    let has = |key: &str| observed.secret(secret, key).is_ok();
    let read = |key: &str| read_secret(field, secret, key, observed).map(|pem| pem.trim_end().to_owned() + "\n");
    let pem =
        if has(PEM) && !(has("tls.crt") && has("tls.key")) { read(PEM)? } else { read("tls.crt")? + &read("tls.key")? };
    if !observed.is_placeholder(&pem) && !is_pair(pem.as_bytes()) {
        let remedy = format!("put a certificate and its own unencrypted key, as PEM, in Secret {secret:?}");
        return Err(Stall::invalid(field, remedy));
    }
    Ok(pem)
}

/// A key of a kind that only mongod can read is taken on trust.
fn is_pair(pem: &[u8]) -> bool {
    from_pem(pem).zip(PrivateKeyDer::from_pem_slice(pem).ok()).is_some_and(|(chain, key)| {
        let pair = CertifiedKey::from_der(chain, key, &aws_lc_rs::default_provider());
        !matches!(pair, Err(rustls::Error::InconsistentKeys(KeyMismatch)))
    })
}

fn their_authorities(tls: &Tls, observed: &Observed) -> Result<Option<String>, Stall> {
    let pem = match (given(&tls.ca_certificate_secret_ref.name), given(&tls.ca_config_map_ref.name)) {
        (Some(secret), _) => read_secret(CA_FIELD, secret, AUTHORITIES, observed)?,
        (None, Some(map)) => {
            observed.config_map(map, AUTHORITIES).map_err(missing(&format!("{FIELD}.caConfigMapRef")))?
        }
        (None, None) => return Ok(None),
    };
    let is_pem = observed.is_placeholder(&pem) || from_pem(pem.as_bytes()).is_some();
    let remedy = "the authority's ca.crt has no certificate, or a damaged one; put each there whole, as PEM";
    is_pem.then_some(Some(pem)).ok_or_else(|| Stall::invalid(FIELD, remedy))
}

fn read_secret(field: &str, secret: &str, key: &str, observed: &Observed) -> Result<String, Stall> {
    String::from_utf8(observed.secret(secret, key).map_err(missing(field))?)
        .map_err(|_| Stall::invalid(field, format!("{key:?} in Secret {secret:?} is not UTF-8; save it as PEM")))
}

fn missing(field: &str) -> impl FnOnce(MissingInput) -> Stall {
    move |missing| Stall::new("InputMissing", format!("{field}: {missing}; provide it"))
}

/// The user's authorities, if any, are trusted beside ours: they sign X.509 users' certificates.
fn issued(
    plan: &mut Plan<MongoDb>,
    layout: &Layout<'_>,
    spec: &Spec,
    observed: &Observed,
    published: &Published,
) -> Result<Option<[String; 2]>, Stall> {
    let (authority, service) = (format!("{}-ca", layout.name), layout.service_host());
    let outside = spec.replica_set_horizons.iter().flat_map(|horizons| horizons.values());
    let outside = outside.map(|address| address.split(':').next().unwrap_or_default().to_owned());
    let hosts: BTreeSet<String> = outside.chain(published.names()).chain([format!("*.{service}"), service]).collect();
    let theirs: String = their_authorities(&spec.security.tls, observed)?.unwrap_or_default();
    certificates::authority(plan, observed, &authority, Lifetime::new(certificates::AUTHORITY_LIFETIME));
    let (issuer, lifetime) = (Issuer::BuiltIn(authority), Lifetime::new(certificates::LIFETIME));
    let certificate = certificates::want(plan, observed, layout.name, hosts, &issuer, lifetime);
    Ok(certificate.ok().map(|own| [own.chain + &own.key, own.authorities + &theirs]))
}

/// Raises the members to `mode` one by one, and has them load new certificates once the kubelet has delivered those.
pub fn advance(plan: &mut Plan<MongoDb>, mode: Option<TlsMode>, certificates: &Certificates, report: &Report) {
    let speaking = || report.answers().filter(|(_, answer)| answer.tls_mode != TlsMode::Disabled);
    if let Some((mode, (ordinal, _))) =
        mode.and_then(|mode| Some((mode, speaking().find(|(_, answer)| answer.tls_mode < mode)?)))
    {
        plan.step(Step::RaiseTlsMode { ordinal, mode });
    }
    // Membership replaces the pods of those that cannot reload.
    let behind = speaking().filter(|(_, answer)| answer.needs_reload(certificates) && answer.can_reload());
    let ordinals: Vec<u32> = behind.map(|(ordinal, _)| ordinal).collect();
    if !ordinals.is_empty() {
        let message = "waiting for the members to load the new certificate and authorities; if this lasts, see \
                             that the kubelets of their nodes are well";
        plan.block(Blocked::wait("ReloadingCertificate", message).stall_after(Duration::from_secs(600)));
        if !report.just_reloaded {
            plan.step(Step::ReloadCertificates { ordinals });
        }
    }
}

/// Tells a preview of every raise that is to come, and of whom the last one shuts out.
pub fn foresee(plan: &mut Plan<MongoDb>, target: TlsMode, report: &Report) {
    let below = |mode: TlsMode| report.answers().filter(move |(_, answer)| answer.tls_mode < mode);
    for mode in [TlsMode::Prefer, TlsMode::Require].into_iter().filter(|mode| *mode <= target) {
        plan.preview_steps(below(mode).map(|(ordinal, _)| Step::RaiseTlsMode { ordinal, mode }.to_string()));
    }
    if target == TlsMode::Require && below(target).next().is_some() {
        plan.preview_warning(format!(
            "{FIELD}: clients that connect without TLS will be cut off. Unless all of them use it already, set \
             optional: true, and move them to connectionString.tls first"
        ));
    }
}
