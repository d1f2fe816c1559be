//! Which servers count as a member.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{ResolvesClientCert, verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::CertifiedKey;
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};
use x509_parser::extensions::GeneralName;
use x509_parser::prelude::{FromDer, X509Certificate, X509Name};

use crate::certificates::{Certificates, Der, subject};

/// A server is trusted if it has a certificate that we gave the members, even one that has expired, since it must still
/// be told to reload. Any other has to be valid, for this pod's name, and from a current or a previous authority.
#[derive(Debug)]
pub struct MemberVerifier {
    leaves: Vec<Der>,
    authorities: Vec<Der>,
    name: Option<ServerName<'static>>,
}

impl MemberVerifier {
    /// `service` is the Service's DNS name. It may stop before the cluster's domain, which our own certificates know.
    pub fn new(certificates: &Certificates, pod: &str, service: &str) -> Self {
        let leaves = certificates.leaves();
        let host = format!("{pod}.{service}");
        let mut names = leaves.iter().rev().flat_map(dns_names).map(|name| name.replacen('*', pod, 1));
        let name = names.find(|name| name.starts_with(&host)).and_then(|name| name.try_into().ok());
        Self { leaves, authorities: certificates.all_authorities(), name }
    }
}

fn dns_names(certificate: &Der) -> Vec<String> {
    let Ok((_, parsed)) = X509Certificate::from_der(certificate) else { return Vec::new() };
    let Ok(Some(names)) = parsed.subject_alternative_name() else { return Vec::new() };
    let dns =
        |name: &GeneralName<'_>| if let GeneralName::DNSName(name) = name { Some((*name).to_owned()) } else { None };
    names.value.general_names.iter().filter_map(dns).collect()
}

fn algorithms() -> WebPkiSupportedAlgorithms {
    aws_lc_rs::default_provider().signature_verification_algorithms
}

type Verified<T> = Result<T, rustls::Error>;

impl ServerCertVerifier for MemberVerifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Verified<ServerCertVerified> {
        if !self.leaves.iter().any(|ours| ours == leaf) {
            let (parsed, mut roots) = (ParsedCertificate::try_from(leaf)?, RootCertStore::empty());
            roots.add_parsable_certificates(self.authorities.iter().cloned());
            verify_server_cert_signed_by_trust_anchor(&parsed, &roots, intermediates, now, algorithms().all)?;
            verify_server_name(&parsed, self.name.as_ref().ok_or(CertificateError::NotValidForName)?)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        verify_tls12_signature(message, leaf, signed, &algorithms())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        verify_tls13_signature(message, leaf, signed, &algorithms())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        algorithms().supported_schemes()
    }
}

/// Offers no client certificate, and records the authorities that the server names. No command lists those.
#[derive(Debug, Default)]
pub struct CaNameRecorder(pub Mutex<BTreeSet<String>>);

impl ResolvesClientCert for CaNameRecorder {
    fn resolve(&self, names: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        *self.0.lock() = names.iter().filter_map(|der| Some(subject(&X509Name::from_der(der).ok()?.1))).collect();
        None
    }

    fn has_certs(&self) -> bool {
        false
    }
}
