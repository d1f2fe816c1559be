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
use super::relay::Relay;
use super::scram;
use super::trust::Trust;
use crate::certificates::Shown;

const CONNECT_LIMIT: Duration = Duration::from_secs(3);

pub struct Link {
    pub endpoint: Endpoint,
    client: Client,
    /// A pod's image never changes.
    pub version: String,
    relay: Option<Relay>,
    _tunnel: Tunnel,
}

impl Link {
    pub async fn open(endpoint: Endpoint, namespace: &str, dialer: &Dialer) -> Result<Self, Error> {
        let tunnel: Tunnel = dialer.tunnel(namespace, &endpoint.pod, endpoint.port).await?;
        // The driver would sit out its whole timeout on a port that is closed.
        tunnel.probe().await?;
        let (client, relay) = connect(tunnel.address(), &endpoint.key, endpoint.trust.clone()).await?;
        let mut link = Self { endpoint, client, version: String::new(), relay, _tunnel: tunnel };
        link.version =
            link.run("admin", doc! {"buildInfo": 1}).await?.get_str("version").unwrap_or_default().to_owned();
        Ok(link)
    }

    pub fn leads_to(&self, endpoint: &Endpoint) -> bool {
        let ours: &Endpoint = &self.endpoint;
        (&ours.pod.uid, ours.port, &ours.key, ours.trust.is_some())
            == (&endpoint.pod.uid, endpoint.port, &endpoint.key, endpoint.trust.is_some())
    }

    pub fn shown(&self) -> Option<Shown> {
        let mut shown: Shown = self.relay.as_ref()?.shown.clone();
        shown.authorities.retain(|_| self.endpoint.names_our_authorities);
        Some(shown)
    }

    pub async fn run(&self, db: &str, command: Document) -> Result<Document, Error> {
        let send =
            async |command: Document| Ok::<Document, Error>(self.client.database(db).run_command(command).await?);
        let reply: Document = match send(command.clone()).await {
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

/// With `trust`, nothing is sent but over TLS, and to a server that it accepts.
pub async fn connect(pod: SocketAddr, key: &str, trust: Option<Arc<Trust>>) -> Result<(Client, Option<Relay>), Error> {
    let relay: Option<Relay> = match trust {
        Some(trust) => Some(Relay::open(pod, trust).await?),
        None => None,
    };
    // Members log in to each other this way. It works before any user exists, and on any volume.
    let credential = Credential::builder()
        .username("__system".to_owned())
        .password(key.to_owned())
        .source("local".to_owned())
        .mechanism(AuthMechanism::ScramSha256);
    let options = ClientOptions::builder()
        .hosts(vec![ServerAddress::from(relay.as_ref().map_or(pod, |relay| relay.address))])
        .direct_connection(true)
        .credential(credential.build())
        .app_name("evenkeel".to_owned())
        .connect_timeout(CONNECT_LIMIT)
        .server_selection_timeout(CONNECT_LIMIT)
        .max_pool_size(1);
    Ok((Client::with_options(options.build())?, relay))
}
