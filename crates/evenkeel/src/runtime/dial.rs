//! How drivers reach pods.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use k8s_openapi::api::core::v1::Pod as PodObject;
use kube::{Api, Client};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
use tracing::warn;

use crate::Pod;

/// The way to pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dial {
    /// To the pod's address, from inside the cluster.
    Direct,
    /// Through the API server, from anywhere. It needs the right to `pods/portforward`.
    PortForward,
}

/// Gives a driver an address for a pod's port, wherever the operator runs.
pub struct Dialer {
    pub(crate) client: Client,
    pub(crate) dial: Dial,
}

/// An address that leads to a pod's port for as long as this value lives.
#[derive(Debug)]
pub struct Tunnel {
    address: SocketAddr,
    forwarder: Option<AbortOnDropHandle<()>>,
}

impl Tunnel {
    /// Where to connect.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Fails at once if the pod is known not to listen. Through a port-forward only a real request can tell.
    pub async fn probe(&self) -> io::Result<()> {
        if self.forwarder.is_none() {
            TcpStream::connect(self.address).await?;
        }
        Ok(())
    }
}

impl Dialer {
    /// Keep the tunnel, and its connections: when port-forwarding, each new one is a request to the API server.
    pub async fn tunnel(&self, namespace: &str, pod: &Pod, port: u16) -> io::Result<Tunnel> {
        if self.dial == Dial::Direct {
            let ip = pod.ip.ok_or_else(|| io::Error::other("the pod has no address yet"))?;
            return Ok(Tunnel { address: SocketAddr::new(ip, port), forwarder: None });
        }
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address: SocketAddr = listener.local_addr()?;
        let pods: Api<PodObject> = Api::namespaced(self.client.clone(), namespace);
        let forwarder = AbortOnDropHandle::new(tokio::spawn(serve(listener, pods, pod.name.clone(), port)));
        Ok(Tunnel { address, forwarder: Some(forwarder) })
    }
}

async fn serve(listener: TcpListener, pods: Api<PodObject>, name: String, port: u16) {
    let mut connections: JoinSet<()> = JoinSet::new();
    while let Ok((local, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        connections.spawn(forward(local, pods.clone(), name.clone(), port));
    }
}

async fn forward(mut local: TcpStream, pods: Api<PodObject>, name: String, port: u16) {
    let _ = local.set_nodelay(true);
    match pods.portforward(&name, &[port]).await {
        Ok(mut forwarder) => {
            if let (Some(mut remote), Some(failure)) = (forwarder.take_stream(port), forwarder.take_error(port)) {
                // Either way the driver sees its connection close, and reports that.
                tokio::select! { _ = tokio::io::copy_bidirectional(&mut local, &mut remote) => {}, _ = failure => {} }
            }
        }
        Err(kube::Error::UpgradeConnection(error)) if error.to_string().contains("404") => {}
        Err(error) => warn!(pod = name, %error, "cannot port-forward"),
    }
}
