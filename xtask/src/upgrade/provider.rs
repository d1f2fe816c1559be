//! A stand-in for a storage provider: a real gRPC server over TLS, on loopback, with the real one's rules.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::Result;
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Identity, Server, ServerTlsConfig};
use tonic::{Request, Response, Status};

use proto::ocs_provider_server::{OcsProvider, OcsProviderServer};
use proto::{Consumer, Heartbeat, Nothing, Onboarding, Wish};

mod proto {
    tonic::include_proto!("provider");
}

/// The only onboarding ticket that the provider accepts.
pub const TICKET: &str = "eyJpZCI6IjEifQ==.c2lnbmF0dXJl";

/// The name that a real one's certificate has. This one's has its address too.
pub const SERVICE: &str = "ocs-provider-server.openshift-storage.svc";

/// What it does, and what it has seen.
#[derive(Default)]
pub struct State {
    /// Its reply to a heartbeat.
    pub wish: String,
    /// Its own release, which a client must have to be onboarded. At first it is that of the wish.
    pub release: String,
    /// Whether it needs an onboarding to be acknowledged.
    pub first_generation: bool,
    /// Whether it takes calls and never answers.
    pub hangs: bool,
    /// Each consumer's id, and whether it may send heartbeats.
    pub consumers: BTreeMap<String, bool>,
    /// The consumers that have been offboarded. The second generation keeps them, and forgets only their clients.
    pub offboarded: BTreeSet<String>,
    /// The operator version in each heartbeat.
    pub heard: Vec<String>,
    /// The rest of the last one: the cluster's name, the quota that is used, and CephFS's volumes and snapshots.
    pub usage: (String, f64, u32, u32),
}

/// A running provider. It stops when this is dropped.
pub struct Provider {
    state: Arc<Mutex<State>>,
    address: SocketAddr,
    certificate: String,
    _server: AbortOnDropHandle<Result<(), tonic::transport::Error>>,
}

impl Provider {
    /// Starts one that replies `wish`.
    pub fn start(wish: &str) -> Result<Self> {
        let release = wish.trim_start_matches("stable-").to_owned();
        let state = Arc::new(Mutex::new(State { wish: wish.to_owned(), release, ..State::default() }));
        let pair = rcgen::generate_simple_self_signed([Ipv4Addr::LOCALHOST.to_string(), SERVICE.to_owned()])?;
        let tls =
            ServerTlsConfig::new().identity(Identity::from_pem(pair.cert.pem(), pair.signing_key.serialize_pem()));
        let incoming = TcpIncoming::bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let (address, server) = (incoming.local_addr()?, Server::builder().tls_config(tls)?);
        let serving = server.serve_with_incoming(OcsProviderServer::new(Service(state.clone())), incoming);
        Ok(Self {
            state,
            address,
            certificate: pair.cert.pem(),
            _server: AbortOnDropHandle::new(tokio::spawn(serving)),
        })
    }

    /// Locks the provider's state, for a test to read or change.
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// A StorageClient for it, with a heartbeat each second.
    pub fn client(&self, name: &str) -> Value {
        json!({
            "apiVersion": "ocs.openshift.io/v1alpha1",
            "kind": "StorageClient",
            "metadata": {"name": name},
            "spec": {
                "storageProviderEndpoint": self.address,
                "onboardingTicket": TICKET,
                "heartbeatInterval": "1s",
                "tls": {"caBundle": self.certificate},
            },
        })
    }
}

struct Service(Arc<Mutex<State>>);

impl Service {
    async fn answer<T>(&self, reply: impl FnOnce(&mut State) -> Result<T, Status>) -> Result<Response<T>, Status> {
        if self.0.lock().hangs {
            std::future::pending::<()>().await;
        }
        reply(&mut self.0.lock()).map(Response::new)
    }
}

#[tonic::async_trait]
impl OcsProvider for Service {
    async fn onboard_consumer(&self, request: Request<Onboarding>) -> Result<Response<Consumer>, Status> {
        let request = request.into_inner();
        self.answer(|state| {
            let uuid = format!("consumer-{}", request.client_id);
            match state.consumers.get(&uuid) {
                _ if request.operator_version.is_empty() => Err(Status::invalid_argument("the version is malformed")),
                _ if !request.operator_version.starts_with(&format!("{}.", state.release)) => {
                    Err(Status::failed_precondition("the client is of another release"))
                }
                _ if request.ticket != TICKET => {
                    Err(Status::invalid_argument(format!("the ticket {} is not valid", request.ticket)))
                }
                Some(true) if state.first_generation => Err(Status::already_exists("it is onboarded")),
                _ => {
                    state.consumers.insert(uuid.clone(), !state.first_generation);
                    Ok(Consumer { uuid })
                }
            }
        })
        .await
    }

    async fn acknowledge_onboarding(&self, request: Request<Consumer>) -> Result<Response<Nothing>, Status> {
        self.answer(|state| match state.consumers.get_mut(&request.get_ref().uuid) {
            _ if !state.first_generation => Err(Status::unimplemented("unknown method")),
            Some(enabled) => {
                *enabled = true;
                Ok(Nothing {})
            }
            None => Err(unknown(&request.get_ref().uuid)),
        })
        .await
    }

    async fn report_status(&self, request: Request<Heartbeat>) -> Result<Response<Wish>, Status> {
        let beat = request.into_inner();
        self.answer(|state| {
            if [&beat.operator_version, &beat.platform_version]
                .iter()
                .any(|version| !version.is_empty() && version.split('.').count() < 3)
            {
                return Err(Status::invalid_argument("a version is not X.Y.Z"));
            }
            if state.consumers.get(&beat.consumer_uuid) != Some(&true)
                && !state.offboarded.contains(&beat.consumer_uuid)
            {
                return Err(unknown(&beat.consumer_uuid));
            }
            state.heard.push(beat.operator_version);
            state.usage = (beat.cluster_name, beat.quota_used, beat.cephfs_volumes, beat.cephfs_snapshots);
            Ok(Wish { release: state.wish.clone() })
        })
        .await
    }

    async fn offboard_consumer(&self, request: Request<Consumer>) -> Result<Response<Nothing>, Status> {
        let uuid = request.into_inner().uuid;
        self.answer(|state| match state.consumers.remove(&uuid) {
            _ if state.first_generation => Ok(Nothing {}),
            None if !state.offboarded.contains(&uuid) => Err(unknown(&uuid)),
            _ => {
                state.offboarded.insert(uuid);
                Ok(Nothing {})
            }
        })
        .await
    }
}

/// The real one does not answer NotFound either.
fn unknown(uuid: &str) -> Status {
    Status::internal(format!("nothing has the UID {uuid:?}"))
}
