//! TLS to a pod, behind a plain port on loopback. The MongoDB driver could neither verify a pod that it knows only by
//! its address, nor say which certificate it was shown.
//!
//! Any certificate gets a connection, since one that has expired or been replaced must still be told to reload. The
//! login proves who the server is, and the plan sends a password only if the certificate is the very one that we hold.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, SignatureScheme};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_util::task::AbortOnDropHandle;

pub struct Relay {
    pub address: SocketAddr,
    /// As DER. It carries no connection that is shown another.
    pub certificate: Vec<u8>,
    _task: AbortOnDropHandle<()>,
}

impl Relay {
    pub async fn open(pod: SocketAddr) -> io::Result<Self> {
        let (_, certificate) = handshake(pod).await?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address: SocketAddr = listener.local_addr()?;
        let task = tokio::spawn(serve(listener, pod, certificate.clone()));
        Ok(Self { address, certificate, _task: AbortOnDropHandle::new(task) })
    }
}

async fn serve(listener: TcpListener, pod: SocketAddr, certificate: Vec<u8>) {
    let mut connections: JoinSet<io::Result<()>> = JoinSet::new();
    while let Ok((local, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        connections.spawn(carry(local, pod, certificate.clone()));
    }
}

async fn carry(mut local: TcpStream, pod: SocketAddr, expected: Vec<u8>) -> io::Result<()> {
    local.set_nodelay(true)?;
    let (mut remote, shown) = handshake(pod).await?;
    if shown == expected {
        tokio::io::copy_bidirectional(&mut local, &mut remote).await?;
    }
    Ok(())
}

async fn handshake(pod: SocketAddr) -> io::Result<(TlsStream<TcpStream>, Vec<u8>)> {
    let builder = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().map_err(io::Error::other)?;
    let config: ClientConfig =
        builder.dangerous().with_custom_certificate_verifier(Arc::new(HoldsItsKey)).with_no_client_auth();
    let tcp: TcpStream = TcpStream::connect(pod).await?;
    tcp.set_nodelay(true)?;
    let stream: TlsStream<TcpStream> = TlsConnector::from(Arc::new(config)).connect(pod.ip().into(), tcp).await?;
    let shown: Option<Vec<u8>> =
        stream.get_ref().1.peer_certificates().and_then(<[_]>::first).map(|leaf| leaf.to_vec());
    Ok((stream, shown.ok_or_else(|| io::Error::other("it showed no certificate"))?))
}

/// Checks only that the server has the key of the certificate that it shows.
#[derive(Debug)]
struct HoldsItsKey;

type Verified<T> = Result<T, rustls::Error>;

impl ServerCertVerifier for HoldsItsKey {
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
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        verify_tls12_signature(message, leaf, signed, &aws_lc_rs::default_provider().signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        verify_tls13_signature(message, leaf, signed, &aws_lc_rs::default_provider().signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        aws_lc_rs::default_provider().signature_verification_algorithms.supported_schemes()
    }
}
