//! A connection to one mongod.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use evenkeel::{Dialer, Tunnel};
use mongodb::Client;
use mongodb::bson::{Document, doc};
use mongodb::options::{AuthMechanism, ClientOptions, Credential, ServerAddress};

use super::endpoint::Endpoint;
use super::error::Error;
use super::scram;
use super::tls_proxy::TlsProxy;
use super::verifier::MemberVerifier;
use crate::certificates::Handshake;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Connection {
    pub endpoint: Endpoint,
    client: Client,
    /// A pod's image never changes.
    pub version: String,
    proxy: Option<TlsProxy>,
    _tunnel: Tunnel,
}

impl Connection {
    pub async fn open(endpoint: Endpoint, namespace: &str, dialer: &Dialer) -> Result<Self, Error> {
        let tunnel = dialer.tunnel(namespace, &endpoint.pod, endpoint.port).await?;
        // The driver would sit out its whole timeout on a port that is closed.
        tunnel.probe().await?;
        let (client, proxy) = connect(tunnel.address(), &endpoint.key, endpoint.verifier.clone()).await?;
        let mut conn = Self { endpoint, client, version: String::new(), proxy, _tunnel: tunnel };
        conn.version =
            conn.run("admin", doc! {"buildInfo": 1}).await?.get_str("version").unwrap_or_default().to_owned();
        Ok(conn)
    }

    pub fn is_to(&self, endpoint: &Endpoint) -> bool {
        let ours = &self.endpoint;
        (&ours.pod.uid, ours.port, &ours.key, ours.verifier.is_some())
            == (&endpoint.pod.uid, endpoint.port, &endpoint.key, endpoint.verifier.is_some())
    }

    pub fn handshake(&self) -> Option<Handshake> {
        let mut handshake = self.proxy.as_ref()?.handshake.clone();
        handshake.authorities.retain(|_| self.endpoint.names_our_authorities);
        Some(handshake)
    }

    pub async fn run(&self, db: &str, command: Document) -> Result<Document, Error> {
        let send =
            async |command: Document| Ok::<Document, Error>(self.client.database(db).run_command(command).await?);
        let reply = match send(command.clone()).await {
            Err(error) if error.has_code(&["Unauthorized"]) => {
                scram::log_in(&self.client.database("local"), &self.endpoint.key).await?;
                send(command).await?
            }
            reply => reply?,
        };
        if reply.contains_key("writeConcernError") {
            return Err(Error::WriteConcern);
        }
        Ok(reply)
    }
}

/// With a `verifier`, everything goes over TLS, and only to a server that it accepts.
pub async fn connect(
    pod: SocketAddr,
    key: &str,
    verifier: Option<Arc<MemberVerifier>>,
) -> Result<(Client, Option<TlsProxy>), Error> {
    let proxy = match verifier {
        Some(verifier) => Some(TlsProxy::open(pod, verifier).await?),
        None => None,
    };
    // Members log in to each other this way. It works before any user exists, and on any volume.
    let credential = Credential::builder()
        .username("__system".to_owned())
        .password(key.to_owned())
        .source("local".to_owned())
        .mechanism(AuthMechanism::ScramSha256);
    let options = ClientOptions::builder()
        .hosts(vec![ServerAddress::from(proxy.as_ref().map_or(pod, |proxy| proxy.address))])
        .direct_connection(true)
        .credential(credential.build())
        .app_name("evenkeel".to_owned())
        .connect_timeout(CONNECT_TIMEOUT)
        .server_selection_timeout(CONNECT_TIMEOUT)
        .max_pool_size(1);
    Ok((Client::with_options(options.build())?, proxy))
}
