//! gRPC over TLS, and what its failures mean.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{DigitallySignedStruct, SignatureScheme};
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};
use tonic::{Code, Response, Status};

use super::spec::Spec;

pub mod proto {
    tonic::include_proto!("provider");
}

pub type Provider = proto::ocs_provider_client::OcsProviderClient<Channel>;

/// For a whole call, with its connection.
const DEADLINE: Duration = Duration::from_secs(10);
const MAX_EXPLANATION: usize = 300;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    /// `None` if the provider itself did not answer.
    pub code: Option<Code>,
    pub message: String,
    /// The provider has no consumer with our id.
    pub is_gone: bool,
}

impl Failure {
    pub fn new(code: Option<Code>, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), is_gone: false }
    }
}

/// A provider, and how to verify it.
#[derive(Clone, PartialEq, Eq)]
pub struct Peer {
    pub spec: Spec,
    pub service_ca: Option<String>,
}

impl Peer {
    /// Each call has a connection of its own: they are a minute apart, and a dead one would cost a heartbeat.
    pub async fn call<T>(
        &self,
        id: Option<&str>,
        method: impl AsyncFnOnce(Provider) -> Result<Response<T>, Status>,
    ) -> Result<T, Failure> {
        let calling = async {
            let channel = self.connect().await.map_err(|error| Failure::new(None, root_cause(&error)))?;
            method(Provider::new(channel)).await.map(Response::into_inner).map_err(|status| match status.source() {
                Some(_) => Failure::new(None, root_cause(&status)),
                None => self.refusal(id, &status),
            })
        };
        let late = |_| Failure::new(None, "it did not answer within 10 s");
        tokio::time::timeout(DEADLINE, calling).await.map_err(late)?
    }

    async fn connect(&self) -> Result<Channel, tonic::transport::Error> {
        let spec = &self.spec;
        let endpoint = Endpoint::from_shared(format!("https://{}", spec.storage_provider_endpoint))?;
        let tls = ClientTlsConfig::new().domain_name(spec.server_name());
        let endpoint = match &spec.tls.ca_bundle {
            _ if spec.tls.insecure_skip_verify => endpoint.tls_config_with_verifier(tls, Arc::new(AnyServer))?,
            Some(pem) => endpoint.tls_config(tls.ca_certificate(Certificate::from_pem(pem)))?,
            None => {
                let service_ca = self.service_ca.iter().map(Certificate::from_pem);
                endpoint.tls_config(tls.with_native_roots().ca_certificates(service_ca))?
            }
        };
        endpoint.connect().await
    }

    /// The provider's words can quote the ticket, or the id that is the client's only credential after that.
    fn refusal(&self, id: Option<&str>, status: &Status) -> Failure {
        let quoted_id = id.filter(|id| status.message().contains(id));
        // It answers Internal to nearly all that goes wrong, and quotes the id only when that leads to no consumer.
        let is_gone = status.code() == Code::NotFound || (status.code() == Code::Internal && quoted_id.is_some());
        let words = status.message().replace(self.spec.ticket(), "<the ticket>");
        let mut words = quoted_id.into_iter().fold(words, |words, id| words.replace(id, "<its id>"));
        words.truncate(words.floor_char_boundary(MAX_EXPLANATION));
        Failure { code: Some(status.code()), message: format!("{:?}: {words}", status.code()), is_gone }
    }
}

fn root_cause(error: &dyn Error) -> String {
    let causes = std::iter::successors(Some(error), |error| (*error).source());
    let cause = causes.last().unwrap_or(error).to_string();
    // An expired certificate's error has the current time in it, and would be a status write for each heartbeat.
    let cause: &str = cause.split(": verification time").next().unwrap_or_default();
    let remedy = "see spec.tls: caBundle takes the service CA of the provider's cluster, and serverName its \
        Service's name, such as ocs-provider-server.openshift-storage.svc";
    if cause.contains("certificate") { format!("{cause}; {remedy}") } else { cause.to_owned() }
}

#[derive(Debug)]
struct AnyServer;

type Verified<T> = Result<T, rustls::Error>;

impl ServerCertVerifier for AnyServer {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Verified<ServerCertVerified> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        default_provider().signature_verification_algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::proto::*;

    /// Short strings by field number, encoded by hand: a tag, a length, and the bytes.
    fn bytes(fields: &[(u8, &str)]) -> Vec<u8> {
        fields
            .iter()
            .flat_map(|(number, text)| [&[number << 3 | 2, text.len() as u8], text.as_bytes()].concat())
            .collect()
    }

    #[test]
    fn replies_of_both_generations_decode() {
        for (fields, release) in [
            (&[(1, "4.15")][..], "4.15"),
            (&[(1, "stable-4.15"), (2, "a config hash")], "stable-4.15"),
            (&[(2, "a config hash")], ""),
        ] {
            assert_eq!(Wish::decode(&*bytes(fields)).unwrap().release, release);
        }
        assert_eq!(Consumer::decode(&*bytes(&[(1, "uuid")])).unwrap().uuid, "uuid");
    }

    #[test]
    fn requests_have_the_providers_field_numbers() {
        let [operator, platform, namespace, id, name, cluster] =
            ["operator", "platform", "namespace", "id", "name", "cluster"];
        let onboarding = Onboarding {
            ticket: "ticket".into(),
            consumer_name: "consumer".into(),
            operator_version: operator.into(),
            platform_version: platform.into(),
            operator_namespace: namespace.into(),
            client_id: id.into(),
            client_name: name.into(),
            cluster_id: cluster.into(),
            cluster_name: "domain".into(),
        };
        let expected = [
            (1, "ticket"),
            (2, "consumer"),
            (3, operator),
            (4, platform),
            (5, namespace),
            (6, id),
            (7, name),
            (8, cluster),
            (9, "domain"),
        ];
        assert_eq!(onboarding.encode_to_vec(), bytes(&expected));
        let [before, after] = [
            &[(1, "uuid"), (2, platform), (3, operator), (4, cluster), (5, "domain"), (6, name)][..],
            &[(8, id), (9, namespace)],
        ]
        .map(bytes);
        let expected = [&before[..], &[7 << 3 | 1], &0.5_f64.to_le_bytes(), &after, &[10 << 3, 2, 11 << 3, 3]].concat();
        let identity = super::super::driver::heartbeat(&onboarding, "uuid");
        let beat = Heartbeat { quota_used: 0.5, cephfs_volumes: 2, cephfs_snapshots: 3, ..identity };
        assert_eq!(beat.encode_to_vec(), expected);
    }
}
