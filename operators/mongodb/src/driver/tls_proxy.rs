//! TLS to a pod, behind a plain port on loopback. The MongoDB driver could neither verify a pod that it knows only by
//! its address, nor say what it was shown.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::crypto::aws_lc_rs;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_util::task::AbortOnDropHandle;

use super::verifier::{CaNameRecorder, MemberVerifier};
use crate::certificates::Handshake;

pub struct TlsProxy {
    pub address: SocketAddr,
    /// It carries no connection whose handshake differs from this one.
    pub handshake: Handshake,
    _task: AbortOnDropHandle<()>,
}

impl TlsProxy {
    pub async fn open(pod: SocketAddr, verifier: Arc<MemberVerifier>) -> io::Result<Self> {
        let (_, handshake) = connect_tls(pod, verifier.clone()).await?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let task = tokio::spawn(serve(listener, pod, verifier, handshake.clone()));
        Ok(Self { address, handshake, _task: AbortOnDropHandle::new(task) })
    }
}

async fn serve(listener: TcpListener, pod: SocketAddr, verifier: Arc<MemberVerifier>, handshake: Handshake) {
    let mut connections: JoinSet<io::Result<()>> = JoinSet::new();
    while let Ok((local, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        connections.spawn(carry(local, pod, verifier.clone(), handshake.clone()));
    }
}

async fn carry(
    mut local: TcpStream,
    pod: SocketAddr,
    verifier: Arc<MemberVerifier>,
    expected: Handshake,
) -> io::Result<()> {
    local.set_nodelay(true)?;
    let (mut remote, handshake) = connect_tls(pod, verifier).await?;
    if handshake == expected {
        tokio::io::copy_bidirectional(&mut local, &mut remote).await?;
    }
    Ok(())
}

async fn connect_tls(pod: SocketAddr, verifier: Arc<MemberVerifier>) -> io::Result<(TlsStream<TcpStream>, Handshake)> {
    let ca_names: Arc<CaNameRecorder> = Arc::default();
    let builder = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().map_err(io::Error::other)?;
    let config =
        builder.dangerous().with_custom_certificate_verifier(verifier).with_client_cert_resolver(ca_names.clone());
    let tcp = TcpStream::connect(pod).await?;
    tcp.set_nodelay(true)?;
    let stream: TlsStream<TcpStream> = TlsConnector::from(Arc::new(config)).connect(pod.ip().into(), tcp).await?;
    let chain = stream.get_ref().1.peer_certificates().unwrap_or_default().to_vec();
    let authorities = ca_names.0.lock().clone();
    Ok((stream, Handshake { chain, authorities }))
}
