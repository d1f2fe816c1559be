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

use super::trust::{AskedFor, Trust};
use crate::certificates::Shown;

pub struct Relay {
    pub address: SocketAddr,
    /// It carries no connection that is shown anything else.
    pub shown: Shown,
    _task: AbortOnDropHandle<()>,
}

impl Relay {
    pub async fn open(pod: SocketAddr, trust: Arc<Trust>) -> io::Result<Self> {
        let (_, shown) = handshake(pod, trust.clone()).await?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address: SocketAddr = listener.local_addr()?;
        let task = tokio::spawn(serve(listener, pod, trust, shown.clone()));
        Ok(Self { address, shown, _task: AbortOnDropHandle::new(task) })
    }
}

async fn serve(listener: TcpListener, pod: SocketAddr, trust: Arc<Trust>, shown: Shown) {
    let mut connections: JoinSet<io::Result<()>> = JoinSet::new();
    while let Ok((local, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        connections.spawn(carry(local, pod, trust.clone(), shown.clone()));
    }
}

async fn carry(mut local: TcpStream, pod: SocketAddr, trust: Arc<Trust>, expected: Shown) -> io::Result<()> {
    local.set_nodelay(true)?;
    let (mut remote, shown) = handshake(pod, trust).await?;
    if shown == expected {
        tokio::io::copy_bidirectional(&mut local, &mut remote).await?;
    }
    Ok(())
}

async fn handshake(pod: SocketAddr, trust: Arc<Trust>) -> io::Result<(TlsStream<TcpStream>, Shown)> {
    let asked_for: Arc<AskedFor> = Arc::default();
    let builder = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().map_err(io::Error::other)?;
    let config: ClientConfig =
        builder.dangerous().with_custom_certificate_verifier(trust).with_client_cert_resolver(asked_for.clone());
    let tcp: TcpStream = TcpStream::connect(pod).await?;
    tcp.set_nodelay(true)?;
    let stream: TlsStream<TcpStream> = TlsConnector::from(Arc::new(config)).connect(pod.ip().into(), tcp).await?;
    let chain = stream.get_ref().1.peer_certificates().unwrap_or_default().to_vec();
    let authorities = asked_for.0.lock().clone();
    Ok((stream, Shown { chain, authorities }))
}
