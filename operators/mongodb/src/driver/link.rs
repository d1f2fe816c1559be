//! A connection to one mongod.

use std::fmt;
use std::time::Duration;

use evenkeel::{Dialer, Pod, Tunnel};
use mongodb::Client;
use mongodb::bson::{Document, doc};
use mongodb::error::ErrorKind;
use mongodb::options::{AuthMechanism, ClientOptions, Credential, ServerAddress};

use super::relay::Relay;
use super::scram;
use crate::report::Silence;

const CONNECT_LIMIT: Duration = Duration::from_secs(3);

pub struct Endpoint {
    pub pod: Pod,
    pub port: u16,
    pub key: String,
    /// Whether it may speak TLS.
    pub tls: bool,
}

pub struct Link {
    endpoint: Endpoint,
    client: Client,
    /// A pod's image never changes.
    pub version: String,
    relay: Option<Relay>,
    _tunnel: Tunnel,
}

pub enum Failure {
    Driver(mongodb::error::Error),
    Other(&'static str),
}

impl Link {
    pub async fn open(endpoint: Endpoint, namespace: &str, dialer: &Dialer) -> Result<Self, Failure> {
        let tunnel: Tunnel = dialer.tunnel(namespace, &endpoint.pod, endpoint.port).await?;
        // The driver would sit out its whole timeout on a port that is closed.
        tunnel.probe().await?;
        let relay: Option<Relay> = if endpoint.tls { Relay::open(tunnel.address()).await.ok() } else { None };

        // Members log in to each other this way. It works before any user exists, and on any volume.
        let credential = Credential::builder()
            .username("__system".to_owned())
            .password(endpoint.key.clone())
            .source("local".to_owned())
            .mechanism(AuthMechanism::ScramSha256);
        let options = ClientOptions::builder()
            .hosts(vec![ServerAddress::from(relay.as_ref().map_or(tunnel.address(), |relay| relay.address))])
            .direct_connection(true)
            .credential(credential.build())
            .app_name("evenkeel".to_owned())
            .connect_timeout(CONNECT_LIMIT)
            .server_selection_timeout(CONNECT_LIMIT)
            .max_pool_size(1);
        let mut link = Self {
            endpoint,
            client: Client::with_options(options.build())?,
            version: String::new(),
            relay,
            _tunnel: tunnel,
        };
        link.version =
            link.run("admin", doc! {"buildInfo": 1}).await?.get_str("version").unwrap_or_default().to_owned();
        Ok(link)
    }

    pub fn leads_to(&self, endpoint: &Endpoint) -> bool {
        let ours: &Endpoint = &self.endpoint;
        (&ours.pod.uid, ours.port, &ours.key, ours.tls)
            == (&endpoint.pod.uid, endpoint.port, &endpoint.key, endpoint.tls)
    }

    pub fn certificate(&self) -> Option<Vec<u8>> {
        self.relay.as_ref().map(|relay| relay.certificate.clone())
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
        Self::Driver(error.into())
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
            Self::Other(what) => f.write_str(what),
        }
    }
}
