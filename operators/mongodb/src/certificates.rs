//! The certificates that the pods mount, and whether a running mongod has loaded them.

use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use evenkeel::Observed;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use x509_parser::parse_x509_certificate;
use x509_parser::x509::X509Name;

use crate::layout::{AUTHORITIES, Layout, PEM};

/// What was replaced stays in the Secret under these keys, which mongod does not read, until every member has
/// reloaded. The operator could not otherwise verify the members that it has to tell.
pub const PREVIOUS_LEAVES: &str = "previous.crt";
pub const PREVIOUS_AUTHORITIES: &str = "previous-ca.crt";

pub type Der = CertificateDer<'static>;

#[derive(Debug, Default)]
pub struct Certificates {
    /// The members' own certificate, and any intermediates.
    pub chain: Vec<Der>,
    pub authorities: Vec<Der>,
    pub previous_leaves: Vec<Der>,
    pub previous_authorities: Vec<Der>,
}

/// What a mongod presents in a TLS handshake.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Handshake {
    pub chain: Vec<Der>,
    /// The [`subject`] of each authority whose clients it accepts. Empty if that is not known.
    pub authorities: BTreeSet<String>,
}

impl Certificates {
    pub fn live(layout: &Layout<'_>, observed: &Observed) -> Self {
        Self::read(|key| observed.child_secret(&layout.tls_secret(), key))
    }

    /// From the Secret's entries, wherever they are.
    pub fn read(entry: impl Fn(&str) -> Option<Vec<u8>>) -> Self {
        let [chain, authorities, previous_leaves, previous_authorities] =
            [PEM, AUTHORITIES, PREVIOUS_LEAVES, PREVIOUS_AUTHORITIES]
                .map(|key| entry(key).and_then(|pem| from_pem(&pem)).unwrap_or_default());
        Self { chain, authorities, previous_leaves, previous_authorities }
    }

    /// When the first certificate of the chain expires, or the last of the authorities, in seconds since 1970.
    pub fn expiry(&self) -> Option<i64> {
        let end = |der: &Der| Some(parse_x509_certificate(der).ok()?.1.validity().not_after.timestamp());
        self.chain.iter().filter_map(end).chain(self.authorities.iter().filter_map(end).max()).min()
    }

    /// The authorities as PEM, with nothing else that their file may hold.
    pub fn for_clients(&self, layout: &Layout<'_>, observed: &Observed) -> Option<String> {
        let file = observed.child_secret(&layout.tls_secret(), AUTHORITIES)?;
        let placeholder = String::from_utf8(file).ok().filter(|file| observed.is_placeholder(file));
        placeholder.or_else(|| (!self.authorities.is_empty()).then(|| to_pem(&self.authorities)))
    }

    /// Every certificate that a member may have been given and still show.
    pub fn leaves(&self) -> Vec<Der> {
        union(&self.previous_leaves, self.chain.first())
    }

    /// Every authority that a member may still have.
    pub fn all_authorities(&self) -> Vec<Der> {
        union(&self.previous_authorities, &self.authorities)
    }

    /// Whether the authorities changed in a way that no handshake shows. It gives only names, which a renewal keeps.
    pub fn have_hidden_change(&self, has_ca_names: bool) -> bool {
        let (old, new) = (&self.previous_authorities, &self.authorities);
        let changed: Vec<Der> =
            self.all_authorities().into_iter().filter(|der| old.contains(der) != new.contains(der)).collect();
        let kept = &subjects(old) & &subjects(new);
        !old.is_empty() && subjects(&changed).iter().any(|name| !has_ca_names || kept.contains(name))
    }
}

/// Names that OpenSSL takes for the same are equal in this form.
pub fn subject(name: &X509Name<'_>) -> String {
    name.to_string().to_ascii_lowercase().split_ascii_whitespace().collect()
}

pub fn subjects(certificates: &[Der]) -> BTreeSet<String> {
    certificates.iter().filter_map(|der| Some(subject(parse_x509_certificate(der).ok()?.1.subject()))).collect()
}

fn union<'a>(first: &[Der], second: impl IntoIterator<Item = &'a Der>) -> Vec<Der> {
    first.iter().cloned().chain(second.into_iter().filter(|der| !first.contains(der)).cloned()).collect()
}

/// `None` unless there is a certificate, and all can be read.
pub fn from_pem(pem: &[u8]) -> Option<Vec<Der>> {
    let all: Vec<Der> = CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>().ok()?;
    (!all.is_empty() && all.iter().all(|der| parse_x509_certificate(der).is_ok())).then_some(all)
}

pub fn to_pem(certificates: &[Der]) -> String {
    let block = |der: &Der| {
        let lines: Vec<String> = der.chunks(48).map(|line| BASE64_STANDARD.encode(line)).collect();
        format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n"))
    };
    certificates.iter().map(block).collect()
}
