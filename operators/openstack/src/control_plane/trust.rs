//! The control plane's authorities, the certificates that they sign, and the bundle that every pod trusts.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use evenkeel::{Blocked, Kind, Lifetime, Observed, Plan, is_object_name};
use evenkeel_blocks::certificates::{self, Certificate, Issuer, Usage};
use evenkeel_blocks::spec::given;
use evenkeel_blocks::{build, parse_duration, parse_lifetime};

use pem::{EncodeConfig, LineEnding, Pem};

use super::ControlPlanes;
use super::spec::{Authority, PodLevel, Tls, Validity};
use crate::checks::{Outcome, ensure, requested};
use crate::object::data_keys;
use crate::pod::BUNDLE_KEY;

pub const BUNDLE: &str = "combined-ca-bundle";
/// The same, less the user's authorities and the public ones.
const OWN_BUNDLE_KEY: &str = "internal-ca-bundle.pem";

/// Mozilla's, as a system would have them. The bundle takes the place of the image's own.
static PUBLIC_CAS: LazyLock<String> = LazyLock::new(|| {
    let certificates = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().map(|der| Pem::new("CERTIFICATE", der.to_vec()));
    pem::encode_many_config(&Vec::from_iter(certificates), EncodeConfig::new().set_line_ending(LineEnding::LF))
});

#[derive(Clone, Copy)]
pub enum Ca {
    Public,
    Internal,
    Ovn,
    Libvirt,
}

pub struct Signer {
    /// Whether the plan has its built-in authority.
    is_wanted: bool,
    name: &'static str,
    own_lifetime: Lifetime,
    pub issuer: Issuer,
    pub lifetime: Lifetime,
}

pub struct Trust {
    /// In the order of [`Ca`].
    signers: [Signer; 4],
    /// By name, since several children can have the same.
    issued: BTreeMap<String, Outcome<Certificate>>,
    pub ingress: bool,
    pub pod_level: bool,
    /// Certificates in PEM: those of our issuers, and the user's.
    own_cas: BTreeSet<String>,
    user_cas: BTreeSet<String>,
    /// A certificate is held, so its authority may be missing from `own_cas`.
    incomplete: bool,
}

impl Trust {
    pub fn new(tls: &Tls, observed: &Observed) -> Outcome<Self> {
        let user_cas = given(&tls.ca_bundle_secret_name).map(|name| read_user_cas(observed, name));
        let user_cas = user_cas.transpose()?.unwrap_or_default();
        let PodLevel { internal, ovn, libvirt, .. } = &tls.pod_level;
        Ok(Self {
            signers: [
                Signer::new("rootca-public", "spec.tls.ingress", &tls.ingress.ca, &tls.ingress.cert)?,
                Signer::new("rootca-internal", "spec.tls.podLevel.internal", &internal.ca, &internal.cert)?,
                Signer::new("rootca-ovn", "spec.tls.podLevel.ovn", &ovn.ca, &ovn.cert)?,
                Signer::new("rootca-libvirt", "spec.tls.podLevel.libvirt", &libvirt.ca, &libvirt.cert)?,
            ],
            issued: BTreeMap::new(),
            ingress: tls.ingress.enabled.unwrap_or(true),
            pod_level: tls.pod_level.enabled.unwrap_or(true),
            own_cas: BTreeSet::new(),
            user_cas,
            incomplete: false,
        })
    }

    pub fn signer(&self, ca: Ca) -> &Signer {
        &self.signers[ca as usize]
    }

    /// These two are made even with TLS off or with a custom issuer, so that a change of either cuts no pod off. The
    /// others are made when they first sign.
    pub fn want_authorities(&mut self, plan: &mut Plan<ControlPlanes>, observed: &Observed) -> Outcome {
        Blocked::worst([Ca::Public, Ca::Internal].map(|ca| self.want_authority(plan, observed, ca)))
    }

    /// A custom issuer's authority is learned from what it signs.
    pub fn want_certificate(
        &mut self,
        plan: &mut Plan<ControlPlanes>,
        observed: &Observed,
        name: &str,
        ca: Ca,
        subject: (BTreeSet<String>, Usage),
    ) -> Outcome<Certificate> {
        if let Some(outcome) = self.issued.get(name) {
            return outcome.clone();
        }
        // Until that exists, the certificate waits for it.
        let _ = self.want_authority(plan, observed, ca);
        let Signer { issuer, lifetime, .. } = self.signer(ca);
        let outcome = certificates::want_as(plan, observed, name, subject, issuer, *lifetime);
        match &outcome {
            Ok(certificate) => self.own_cas.extend(split_own(observed, &certificate.authorities)),
            Err(_) => self.incomplete = true,
        }
        self.issued.insert(name.to_owned(), outcome.clone());
        outcome
    }

    fn want_authority(&mut self, plan: &mut Plan<ControlPlanes>, observed: &Observed, ca: Ca) -> Outcome {
        let signer = &mut self.signers[ca as usize];
        if !std::mem::replace(&mut signer.is_wanted, true) {
            let bundle = certificates::authority(plan, observed, signer.name, signer.own_lifetime);
            self.own_cas.extend(split_own(
                observed,
                &bundle.ok_or_else(|| requested("waiting for the certificate authorities"))?,
            ));
        }
        Ok(())
    }

    /// All CAs, for a pod that serves the user's own certificate.
    pub fn all_cas(&self) -> impl Iterator<Item = &String> {
        self.own_cas.union(&self.user_cas)
    }

    /// A CA leaves the bundle only once `all_ready`, since until then a pod may serve a certificate that it signed.
    pub fn want_bundle(mut self, plan: &mut Plan<ControlPlanes>, observed: &Observed, all_ready: bool) {
        if self.incomplete || !all_ready {
            let earlier: Vec<u8> = observed.child_secret(BUNDLE, OWN_BUNDLE_KEY).unwrap_or_default();
            // We wrote it as text. One that someone spoilt is repaired like any other child.
            self.own_cas.extend(String::from_utf8(earlier).iter().flat_map(|pem| split(pem)));
        }
        let public = observed.placeholder(|| "<the public authorities>\n").unwrap_or(&PUBLIC_CAS);
        let all = self.all_cas().map(String::as_str).chain([public]).collect();
        let body = build::secret([(BUNDLE_KEY, all), (OWN_BUNDLE_KEY, String::from_iter(self.own_cas))]);
        plan.want(Kind::SECRET, BUNDLE, body).outlives_resource();
    }
}

impl Signer {
    fn new(name: &'static str, field: &str, ca: &Authority, cert: &Validity) -> Outcome<Self> {
        let lifetime = |part: &str, duration: &Option<String>, margin: &Option<String>, default: &str| {
            let invalid =
                |name: &'static str| move |remedy: &str| Blocked::invalid(&format!("{field}.{part}.{name}"), remedy);
            let lifetime = parse_lifetime(given(duration).unwrap_or(default)).map_err(invalid("duration"))?;
            match given(margin).map(parse_duration).transpose().map_err(invalid("renewBefore"))? {
                Some(margin) if margin >= lifetime.duration() => {
                    Err(invalid("renewBefore")("write a shorter time than the certificate's duration"))
                }
                margin => Ok(margin.map_or(lifetime, |margin| lifetime.renew_before(margin))),
            }
        };
        let custom = given(&ca.custom_issuer);
        let remedy = "write the name of a cert-manager Issuer";
        ensure(custom.is_none_or(is_object_name), &format!("{field}.ca.customIssuer"), remedy)?;
        Ok(Self {
            is_wanted: false,
            name,
            own_lifetime: lifetime("ca", &ca.duration, &ca.renew_before, "87600h")?,
            issuer: custom.map_or(Issuer::BuiltIn(name.to_owned()), |issuer| Issuer::Namespaced(issuer.to_owned())),
            lifetime: lifetime("cert", &cert.duration, &cert.renew_before, "43800h")?,
        })
    }
}

/// The certificates under all keys of the user's Secret. None may be passed over in silence.
fn read_user_cas(observed: &Observed, name: &str) -> Outcome<BTreeSet<String>> {
    let stall =
        |reason: &'static str, what: &str| Blocked::stall(reason, format!("spec.tls.caBundleSecretName: {what}"));
    let secret = observed.input(Kind::SECRET, name);
    let mut all: BTreeSet<String> = BTreeSet::new();
    for key in secret.into_iter().flat_map(data_keys) {
        let pem = certificates::pem_text(name, key, observed.secret(name, key).unwrap_or_default())
            .map_err(|blocked| stall(blocked.reason(), blocked.message()))?;
        let found = split(&pem);
        if pem.matches("CERTIFICATE-----").count() != 2 * found.len() {
            let remedy = "save each between BEGIN CERTIFICATE and END CERTIFICATE";
            return Err(stall("InvalidInput", &format!("{key} of Secret {name:?} has a broken certificate; {remedy}")));
        }
        all.extend(found);
    }
    all.extend(observed.placeholder(|| format!("<the certificates in Secret/{name}>\n")).filter(|_| secret.is_none()));
    if all.is_empty() {
        return Err(stall("InputMissing", &format!("Secret {name:?} does not exist, or has no PEM certificate")));
    }
    Ok(all)
}

fn split_own(observed: &Observed, pem: &str) -> Vec<String> {
    if observed.is_placeholder(pem) { vec![format!("{pem}\n")] } else { split(pem) }
}

/// Only certificates are taken, so a key beside them goes no further.
fn split(pem: &str) -> Vec<String> {
    const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
    const END: &str = "-----END CERTIFICATE-----";
    let bodies = pem.split(BEGIN).skip(1).filter_map(|rest| Some(rest.split_once(END)?.0.trim().replace('\r', "")));
    bodies.map(|body| format!("{BEGIN}\n{body}\n{END}\n")).collect()
}
