//! How drivers reach pods.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio_util::task::AbortOnDropHandle;

use super::observed::Observed;
use super::pod::Pod;
use crate::object::Kind;

/// The way to pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dial {
    /// To the pod's address, from inside the cluster.
    Direct,
    /// Through the API server, from anywhere. It needs the right to `pods/portforward`, and to list EndpointSlices.
    PortForward,
}

/// Gives a driver an address for a pod's port, wherever the operator runs.
#[derive(Clone)]
pub struct Dialer {
    /// `None` dials directly.
    pub(crate) port_forward: Option<Arc<dyn PortForward>>,
}

pub(crate) trait PortForward: Send + Sync {
    /// Leads each connection to `listener` to `peer`, until the task is aborted.
    fn serve(&self, listener: TcpListener, namespace: &str, peer: Peer) -> JoinHandle<()>;
}

pub(crate) enum Peer {
    Pod(String, u16),
    Service(String),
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
        self.open(namespace, Peer::Pod(pod.name.clone(), port), pod.ip.map(|ip| SocketAddr::new(ip, port))).await
    }

    /// As [`tunnel`](Self::tunnel), to any ready pod behind a Service whose only port is `port`. Services must be among
    /// the operator's inputs.
    pub async fn service(&self, observed: &Observed, namespace: &str, name: &str, port: u16) -> io::Result<Tunnel> {
        // Without a selector, whoever wrote the Service could point us at any host that we can reach.
        let spec = observed
            .input(Kind::SERVICE, name)
            .map(|service| &service["spec"])
            .filter(|spec| spec["selector"].is_object());
        let ip: Option<IpAddr> = spec.and_then(|spec| spec["clusterIP"].as_str()?.parse().ok());
        let ip =
            ip.ok_or_else(|| io::Error::other(format!("there is no Service/{name} with a selector and a cluster IP")))?;
        self.open(namespace, Peer::Service(name.to_owned()), Some(SocketAddr::new(ip, port))).await
    }

    async fn open(&self, namespace: &str, peer: Peer, direct: Option<SocketAddr>) -> io::Result<Tunnel> {
        let Some(port_forward) = &self.port_forward else {
            let address = direct.ok_or_else(|| io::Error::other("the pod has no address yet"))?;
            return Ok(Tunnel { address, forwarder: None });
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        Ok(Tunnel { address, forwarder: Some(AbortOnDropHandle::new(port_forward.serve(listener, namespace, peer))) })
    }
}
