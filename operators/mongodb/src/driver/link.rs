//! A connection to one mongod.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use evenkeel::{Dialer, Tunnel};
use mongodb::Client;
use mongodb::bson::{Document, doc};
use mongodb::error::ErrorKind;
use mongodb::options::{AuthMechanism, ClientOptions, Credential, ServerAddress};

use super::endpoint::Endpoint;
use super::relay::Relay;
use super::scram;
use super::trust::Trust;
use crate::certificates::Shown;
use crate::report::Silence;

const CONNECT_LIMIT: Duration = Duration::from_secs(3);

pub struct Link {
    pub endpoint: Endpoint,
    client: Client,
    /// A pod's image never changes.
    pub version: String,
    relay: Option<Relay>,
    _tunnel: Tunnel,
}

pub enum Failure {
    Driver(mongodb::error::Error),
    /// Its certificate is not one that a member could have.
    Untrusted,
    Other(&'static str),
}

impl Link {
    pub async fn open(endpoint: Endpoint, namespace: &str, dialer: &Dialer) -> Result<Self, Failure> {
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

    pub async fn run(&self, db: &str, command: Document) -> Result<Document, Failure> {
        let send =
            async |command: Document| Ok::<Document, Failure>(self.client.database(db).run_command(command).await?);
        let reply: Document = match send(command.clone()).await {
            Err(failure) if failure.code_name() == Some("Unauthorized") => {
                scram::log_in(&self.client.database("local"), &self.endpoint.key).await?;
                send(command).await?
            }
            reply => reply?,
        };
        if reply.contains_key("writeConcernError") {
            return Err(Failure::Other("a majority did not acknowledge it in time"));
        }
        Ok(reply)
    }
}

/// With `trust`, nothing is sent but over TLS, and to a server that it accepts.
pub async fn connect(
    pod: SocketAddr,
    key: &str,
    trust: Option<Arc<Trust>>,
) -> Result<(Client, Option<Relay>), Failure> {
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

impl Failure {
    /// The name of mongod's error code.
    pub fn code_name(&self) -> Option<&str> {
        match self {
            Self::Driver(error) if let ErrorKind::Command(refusal) = &*error.kind => Some(&refusal.code_name),
            _ => None,
        }
    }

    pub fn silence(&self) -> Silence {
        match self {
            Self::Driver(error) if matches!(*error.kind, ErrorKind::Authentication { .. }) => Silence::KeyRefused,
            _ if self.code_name() == Some("AuthenticationFailed") => Silence::KeyRefused,
            Self::Untrusted => Silence::Untrusted,
            _ => Silence::Unreachable,
        }
    }
}

impl From<mongodb::error::Error> for Failure {
    fn from(error: mongodb::error::Error) -> Self {
        Self::Driver(error)
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        match error.get_ref().and_then(|cause| cause.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(_)) => Self::Untrusted,
            _ => Self::Driver(error.into()),
        }
    }
}

/// The driver's own text has addresses and timings, and would make a new status of every attempt.
impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Driver(error) if let ErrorKind::Command(refusal) = &*error.kind => {
                write!(f, "{}: {}", refusal.code_name, refusal.message)
            }
            Self::Driver(_) => f.write_str("the connection to mongod failed"),
            Self::Untrusted => f.write_str("mongod's certificate is not trusted"),
            Self::Other(what) => f.write_str(what),
        }
    }
}
