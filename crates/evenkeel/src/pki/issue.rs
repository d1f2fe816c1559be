//! What the Secret of an authority or a certificate should hold at a given moment.
//!
//! All state is in the certificates themselves, so a crash or a long outage needs no special care.

use std::collections::BTreeSet;

use super::lifetime::Lifetime;
use super::managed::{Files, Issued};
use super::x509::{self, Certificate, Pair};

pub const CERTIFICATE: &str = "tls.crt";
pub const KEY: &str = "tls.key";
pub const BUNDLE: &str = "ca.crt";
pub const NEXT_CERTIFICATE: &str = "next.crt";
const NEXT_KEY: &str = "next.key";

/// A rotation has three moments: a successor joins the bundle; it starts to sign; the old one expires and leaves.
pub fn authority(
    title: &str,
    live: &Files,
    lifetime: Lifetime,
    published: &str,
    now: i64,
) -> Result<Issued, rcgen::Error> {
    let usable = |certificate: &str, key: &str| {
        Pair::read(live.get(certificate)?, live.get(key)?)
            .filter(|p| p.certificate.signs && now < p.certificate.expires)
    };
    let new = || Pair::authority(title, now, now + lifetime.seconds);
    let mut next = usable(NEXT_CERTIFICATE, NEXT_KEY);
    let mut signer = usable(CERTIFICATE, KEY).or_else(|| next.take()).map_or_else(new, Ok)?;

    // Clients get half of the time that is left to learn the successor, and servers the rest to load what it signs.
    let handover = |signer: &Pair, next: &Pair| {
        let (joined, end) = (next.certificate.issued, signer.certificate.expires);
        let is_known = published.contains(next.certificate.pem.trim());
        if is_known { joined + (end - joined).min(lifetime.renew_before) / 2 } else { end }
    };
    if let Some(successor) = next.take_if(|next| handover(&signer, next) <= now) {
        signer = successor;
    }
    if next.is_none() && lifetime.due(&signer.certificate) <= now {
        next = Some(new()?);
    }
    let due = next.as_ref().map_or(lifetime.due(&signer.certificate), |next| handover(&signer, next));

    let mut trusted = x509::read_all(live.get(BUNDLE).map_or("", String::as_str));
    trusted.retain(|certificate| now < certificate.expires);
    for pair in std::iter::once(&signer).chain(&next) {
        if !trusted.iter().any(|known| known.der == pair.certificate.der) {
            trusted.push(pair.certificate.clone());
        }
    }
    let mut files: Files = tls_files(signer, trusted.iter().map(|certificate| certificate.pem.as_str()).collect());
    if let Some(next) = next {
        files.extend([(NEXT_CERTIFICATE.to_owned(), next.certificate.pem), (NEXT_KEY.to_owned(), next.key)]);
    }
    Ok(Issued::new(files, trusted.iter().map(|certificate| certificate.expires).fold(due, i64::min)))
}

/// The live certificate if it is still good, and otherwise a new one with a new key.
pub fn certificate(
    authority: &Files,
    live: &Files,
    names: &BTreeSet<String>,
    lifetime: Lifetime,
    now: i64,
) -> Result<Issued, rcgen::Error> {
    let read = |files: &Files| Pair::read(files.get(CERTIFICATE)?, files.get(KEY)?);
    let signer = read(authority).ok_or(rcgen::Error::CouldNotParseCertificate)?;
    let end = signer.certificate.expires;
    // No renewal can outlast the signer, so the last certificate waits for the next signer.
    let due = |c: &Certificate| if c.expires.min(c.issued + lifetime.seconds) >= end { end } else { lifetime.due(c) };
    let is_good = |Pair { certificate, .. }: &Pair| {
        certificate.names == *names && now < due(certificate) && certificate.is_signed_by(&signer.certificate)
    };
    let pair = match read(live).filter(is_good) {
        Some(pair) => pair,
        None => signer.sign(names, now, end.min(now + lifetime.seconds))?,
    };
    let due = due(&pair.certificate);
    Ok(Issued::new(tls_files(pair, authority.get(BUNDLE).cloned().unwrap_or_default()), due))
}

/// The entries of an authority's Secret that cannot be made again: its signer's, and any successor's.
pub const SIGNERS: [[&str; 2]; 2] = [[CERTIFICATE, KEY], [NEXT_CERTIFICATE, NEXT_KEY]];

/// Whether these two entries hold a certificate and its key.
pub fn is_pair(files: &Files, [certificate, key]: [&str; 2]) -> bool {
    files.get(certificate).zip(files.get(key)).and_then(|(certificate, key)| Pair::read(certificate, key)).is_some()
}

/// The names that a Secret's certificate is for.
pub fn names(live: &Files) -> Option<BTreeSet<String>> {
    Some(x509::read_all(live.get(CERTIFICATE)?).into_iter().next()?.names)
}

fn tls_files(pair: Pair, bundle: String) -> Files {
    [(CERTIFICATE, pair.certificate.pem), (KEY, pair.key), (BUNDLE, bundle)].map(|(k, v)| (k.to_owned(), v)).into()
}
