//! Reads and makes certificates. Keys are ECDSA on P-256.

use std::collections::BTreeSet;
use std::time::Duration;

use pem::{EncodeConfig, LineEnding};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};
use x509_parser::extensions::GeneralName;
use x509_parser::parse_x509_certificate;
use x509_parser::pem::Pem;

/// A certificate is valid from this many seconds before it is made, for peers whose clocks are behind.
const BACKDATED: i64 = 300;
const MAX_COMMON_NAME: usize = 64;

#[derive(Clone)]
pub struct Certificate {
    pub pem: String,
    pub der: Vec<u8>,
    pub issued: i64,
    pub expires: i64,
    pub names: BTreeSet<String>,
    /// Whether it is an authority's.
    pub signs: bool,
    public_key: Vec<u8>,
}

/// A certificate and its own key.
pub struct Pair {
    pub certificate: Certificate,
    pub key: String,
}

/// The certificates in PEM text, up to the first block that cannot be read.
pub fn read_all(text: &str) -> Vec<Certificate> {
    Pem::iter_from_buffer(text.as_bytes())
        .map_while(Result::ok)
        .filter_map(|pem| Certificate::new(pem.contents))
        .collect()
}

impl Certificate {
    fn new(der: Vec<u8>) -> Option<Self> {
        let (_, parsed) = parse_x509_certificate(&der).ok()?;
        let alternatives = parsed.subject_alternative_name().ok()?;
        let dns = |name: &GeneralName<'_>| {
            if let GeneralName::DNSName(name) = name { Some((*name).to_owned()) } else { None }
        };
        let unix = EncodeConfig::new().set_line_ending(LineEnding::LF);
        Some(Self {
            pem: pem::encode_config(&pem::Pem::new("CERTIFICATE", der.clone()), unix),
            issued: parsed.validity().not_before.timestamp() + BACKDATED,
            expires: parsed.validity().not_after.timestamp(),
            names: alternatives.iter().flat_map(|names| &names.value.general_names).filter_map(dns).collect(),
            signs: parsed.is_ca(),
            public_key: parsed.public_key().subject_public_key.data.to_vec(),
            der: der.clone(),
        })
    }

    pub fn is_signed_by(&self, signer: &Self) -> bool {
        match (parse_x509_certificate(&self.der), parse_x509_certificate(&signer.der)) {
            (Ok((_, this)), Ok((_, signer))) => this.verify_signature(Some(signer.public_key())).is_ok(),
            _ => false,
        }
    }
}

impl Pair {
    /// `None` unless both can be read and belong together.
    pub fn read(certificate: &str, key: &str) -> Option<Self> {
        let certificate = read_all(certificate).into_iter().next()?;
        let matches = KeyPair::from_pem(key).ok()?.public_key_raw() == certificate.public_key;
        matches.then(|| Self { certificate, key: key.to_owned() })
    }

    pub fn authority(title: &str, now: i64, expires: i64) -> Result<Self, rcgen::Error> {
        let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
        // Two authorities of one name in one bundle confuse some clients.
        let name =
            format!("{} {title}", hex::encode(key.public_key_raw().iter().rev().take(4).copied().collect::<Vec<u8>>()));
        let mut params = params(&name, &BTreeSet::new(), now, expires)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        Self::made(&params.self_signed(&key)?, &key)
    }

    pub fn sign(&self, names: &BTreeSet<String>, now: i64, expires: i64) -> Result<Self, rcgen::Error> {
        let issuer = Issuer::from_ca_cert_pem(&self.certificate.pem, KeyPair::from_pem(&self.key)?)?;
        let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
        let mut params = params(names.first().map_or("", String::as_str), names, now, expires)?;
        params.is_ca = IsCa::ExplicitNoCa;
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        // The members of a cluster show it to each other as clients too.
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        Self::made(&params.signed_by(&key, &issuer)?, &key)
    }

    fn made(certificate: &rcgen::Certificate, key: &KeyPair) -> Result<Self, rcgen::Error> {
        let certificate = Certificate::new(certificate.der().to_vec()).ok_or(rcgen::Error::CouldNotParseCertificate)?;
        Ok(Self { certificate, key: key.serialize_pem() })
    }
}

fn params(name: &str, names: &BTreeSet<String>, now: i64, expires: i64) -> Result<CertificateParams, rcgen::Error> {
    let moment = |seconds: i64| rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(seconds.unsigned_abs());
    let mut params = CertificateParams::default();
    let alternative = |name: &String| name.as_str().try_into().map(rcgen::SanType::DnsName);
    params.subject_alt_names = names.iter().map(alternative).collect::<Result<_, _>>()?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, &name[..name.floor_char_boundary(MAX_COMMON_NAME)]);
    (params.not_before, params.not_after) = (moment(now - BACKDATED), moment(expires));
    Ok(params)
}
