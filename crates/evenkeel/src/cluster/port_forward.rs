//! Reaches pods through the API server, for an operator that runs outside the cluster.

use std::sync::Arc;

use http::StatusCode;
use k8s_openapi::api::core::v1::Pod as PodObject;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::api::ListParams;
use kube::client::UpgradeConnectionError;
use kube::{Api, Client};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, JoinSet};
use tracing::warn;

use crate::api::{Dial, Dialer, Peer, PortForward};

pub fn dialer(client: &Client, dial: Dial) -> Dialer {
    Dialer { port_forward: (dial == Dial::PortForward).then(|| Arc::new(client.clone()) as Arc<dyn PortForward>) }
}

impl PortForward for Client {
    fn serve(&self, listener: TcpListener, namespace: &str, peer: Peer) -> JoinHandle<()> {
        tokio::spawn(serve(listener, self.clone(), namespace.to_owned(), peer))
    }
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
