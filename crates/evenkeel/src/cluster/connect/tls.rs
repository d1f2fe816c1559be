//! Which servers are trusted: the same as by kubectl.

use std::error::Error;
use std::io;
use std::sync::Arc;

use kube::Config;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use x509_parser::certificate::X509Certificate;
use x509_parser::oid_registry::{OID_PKCS1_SHA1WITHRSA, OID_SHA1_WITH_RSA};

use super::kubeconfig::{certificates, is_https};
use super::{Result, fail};

/// With no authorities, it trusts the system's.
pub fn tls(config: &Config, authorities: Option<&[Vec<u8>]>, keys: Option<&[Vec<u8>; 2]>) -> Result<ClientConfig> {
    // The drivers' libraries count on a default too. This fails only if there is one already.
    let _ = default_provider().install_default();
    let provider: Arc<CryptoProvider> =
        CryptoProvider::get_default().map_or_else(|| default_provider().into(), Arc::clone);
    let builder = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions();
    let builder = builder.or_else(|error| fail(format!("cannot set up TLS: {error}")))?;
    let trust: Trust = match authorities {
        _ if config.accept_invalid_certs => Trust::Anyone,
        Some(authorities) => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(authorities.iter().map(|der| CertificateDer::from(&der[..])));
            let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build();
            let verifier = verifier.or_else(|_| fail("certificate-authority: none of its certificates can be read"))?;
            Trust::Authorities(verifier, authorities.to_vec())
        }
        None => match rustls_platform_verifier::Verifier::new(provider.clone()) {
            Ok(verifier) => Trust::Authorities(Arc::new(verifier), Vec::new()),
            Err(_) if !is_https(&config.cluster_url) => Trust::NoOne,
            Err(error) => return fail(format!("cannot load the system's authorities: {error}")),
        },
    };
    let verifier = Arc::new(Verifier { trust, provider: provider.clone() });
    let builder = builder.dangerous().with_custom_certificate_verifier(verifier);
    let Some([chain, key]) = keys else { return Ok(builder.with_no_client_auth()) };
    let chain = certificates(chain, "user.client-certificate")?.into_iter().map(CertificateDer::from).collect();
    let key = PrivateKeyDer::from_pem_slice(key).ok().and_then(|key| provider.key_provider.load_private_key(key).ok());
    let Some(key) = key else { return fail("user.client-key: write an unencrypted RSA, EC or Ed25519 key in PEM") };
    // The usual way parses the certificate, and refuses the version 1 that `openssl x509 -req` makes.
    Ok(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(CertifiedKey::new(chain, key)))))
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    provider: Arc<CryptoProvider>,
}

#[derive(Debug)]
enum Trust {
    /// The usual verifier, and the certificates that the kubeconfig gave it.
    Authorities(Arc<dyn ServerCertVerifier>, Vec<Vec<u8>>),
    /// The kubeconfig says `insecure-skip-tls-verify`.
    Anyone,
    NoOne,
}

type Verified<T> = Result<T, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Verified<ServerCertVerified> {
        match &self.trust {
            Trust::Anyone => Ok(ServerCertVerified::assertion()),
            Trust::NoOne => Err(rustls::CertificateError::UnknownIssuer.into()),
            Trust::Authorities(usual, given) => match usual.verify_server_cert(own, intermediates, name, ocsp, now) {
                Err(_) if is_vouched_for(own, given, now) => {
                    verify_server_name(&ParsedCertificate::try_from(own)?, name)
                        .map(|()| ServerCertVerified::assertion())
                }
                verdict => verdict,
            },
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        rustls::crypto::verify_tls12_signature(
            message,
            own,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        rustls::crypto::verify_tls13_signature(
            message,
            own,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

/// Two servers that Go trusts and webpki does not: one whose own certificate is among the `trusted`, and one whose
/// certificate is marked as an authority and is signed by one of them. Either must be in date and meant for a server.
fn is_vouched_for(own: &[u8], trusted: &[Vec<u8>], now: UnixTime) -> bool {
    let is_usable = |certificate: &X509Certificate<'_>| {
        let (validity, usage) = (certificate.validity(), certificate.extended_key_usage());
        (validity.not_before.timestamp()..=validity.not_after.timestamp()).contains(&now.as_secs().cast_signed())
            && usage.is_ok_and(|usage| usage.is_none_or(|usage| usage.value.any || usage.value.server_auth))
    };
    let Ok((_, server)) = x509_parser::parse_x509_certificate(own) else { return false };
    let has_signed = |der: &Vec<u8>| {
        x509_parser::parse_x509_certificate(der).is_ok_and(|(_, signer)| {
            signer.is_ca()
                && is_usable(&signer)
                && signer.key_usage().is_ok_and(|usage| usage.is_none_or(|usage| usage.value.key_cert_sign()))
                && signer.name_constraints().is_ok_and(|constraints| constraints.is_none())
                && signer.subject() == server.issuer()
                && ![OID_PKCS1_SHA1WITHRSA, OID_SHA1_WITH_RSA].contains(&server.signature_algorithm.algorithm)
                && server.verify_signature(Some(signer.public_key())).is_ok()
        })
    };
    is_usable(&server) && (trusted.iter().any(|der| der == own) || (server.is_ca() && trusted.iter().any(has_signed)))
}

/// What TLS objected to, if that is why a request failed. The server is then up, and trying again will not help.
pub fn tls_refusal(error: &(dyn Error + 'static)) -> Option<String> {
    // An I/O error hides what it wraps from `source`.
    let mut causes = std::iter::successors(Some(error), |&cause| match cause.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as &(dyn Error + 'static)),
        None => cause.source(),
    });
    let refusal = match causes.find_map(|cause| cause.downcast_ref::<rustls::Error>())? {
        rustls::Error::InvalidCertificate(fault) => match fault {
            CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
                "its certificate is for another name; connect by a name that the certificate has"
            }
            CertificateError::Expired | CertificateError::ExpiredContext { .. } => {
                "its certificate has expired; renew it, or correct this machine's clock"
            }
            CertificateError::NotValidYet | CertificateError::NotValidYetContext { .. } => {
                "its certificate is not valid yet; correct this machine's clock"
            }
            CertificateError::UnknownIssuer | CertificateError::BadSignature => {
                "its certificate is from an authority that is not trusted; give the authority that signed it"
            }
            other => return Some(format!("its certificate cannot be accepted: {other}")),
        },
        rustls::Error::AlertReceived(alert) => {
            return Some(format!("it ended the handshake with {alert:?}; if you use a client certificate, renew it"));
        }
        _ => "it does not speak TLS 1.2 or later; check the scheme and the port",
    };
    Some(refusal.to_owned())
}
