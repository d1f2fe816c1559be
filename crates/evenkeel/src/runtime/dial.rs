//! How drivers reach pods.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use http::StatusCode;
use k8s_openapi::api::core::v1::Pod as PodObject;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::api::ListParams;
use kube::client::UpgradeConnectionError;
use kube::{Api, Client};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
use tracing::warn;

use crate::{Kind, Observed, Pod};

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
        self.forward(namespace, Peer::Pod(pod.name.clone(), port)).await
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
        let ip: IpAddr =
            ip.ok_or_else(|| io::Error::other(format!("there is no Service/{name} with a selector and a cluster IP")))?;
        match self.dial {
            Dial::Direct => Ok(Tunnel { address: SocketAddr::new(ip, port), forwarder: None }),
            Dial::PortForward => self.forward(namespace, Peer::Service(name.to_owned())).await,
        }
    }

    async fn forward(&self, namespace: &str, peer: Peer) -> io::Result<Tunnel> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address: SocketAddr = listener.local_addr()?;
        let forwarder = tokio::spawn(serve(listener, self.client.clone(), namespace.to_owned(), peer));
        Ok(Tunnel { address, forwarder: Some(AbortOnDropHandle::new(forwarder)) })
    }
}

enum Peer {
    Pod(String, u16),
    Service(String),
}

async fn serve(listener: TcpListener, client: Client, namespace: String, peer: Peer) {
    let mut connections: JoinSet<()> = JoinSet::new();
    while let Ok((local, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        let target: Option<(String, u16)> = match &peer {
            Peer::Pod(name, port) => Some((name.clone(), *port)),
            Peer::Service(name) => ready_pod(Api::namespaced(client.clone(), &namespace), name).await,
        };
        if let Some((name, port)) = target {
            connections.spawn(forward(local, Api::namespaced(client.clone(), &namespace), name, port));
        }
    }
}

async fn ready_pod(slices: Api<EndpointSlice>, service: &str) -> Option<(String, u16)> {
    let of_service = ListParams::default().labels(&format!("kubernetes.io/service-name={service}"));
    let slices =
        slices.list(&of_service).await.inspect_err(|error| warn!(service, %error, "cannot port-forward")).ok()?;
    slices.into_iter().find_map(|slice| {
        let port: u16 = slice.ports?.first()?.port?.try_into().ok()?;
        let mut ready =
            slice.endpoints.into_iter().filter(|e| e.conditions.as_ref().is_none_or(|c| c.ready != Some(false)));
        Some((ready.find_map(|endpoint| endpoint.target_ref?.name)?, port))
    })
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
        Err(kube::Error::UpgradeConnection(UpgradeConnectionError::ProtocolSwitch(StatusCode::NOT_FOUND))) => {}
        Err(error) => warn!(pod = name, %error, "cannot port-forward"),
    }
}
