//! The driver's connection to a server, as root. Names are quoted, and no password is ever in a statement.

use std::fmt;
use std::time::Duration;

use evenkeel::{Dialer, Observed, Tunnel};
use evenkeel_blocks::partial::spec_of;
use evenkeel_blocks::spec::given;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, OptsBuilder, SslOpts};
use sha1::{Digest, Sha1};

use super::{PORT, ROOT_PASSWORD_KEY, galera};
use crate::checks::{Outcome, password, readiness, referenced, requested};
use crate::endpoints::server_cas;
use crate::kinds::GALERA;

const TIMEOUT: Duration = Duration::from_secs(10);

pub fn identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// In a grant, a database's name is a pattern.
pub fn pattern(name: &str) -> String {
    name.replace('\\', r"\\").replace('_', r"\_").replace('%', r"\%")
}

/// As `mysql_native_password` stores it.
pub fn password_hash(password: &str) -> String {
    format!("*{}", hex::encode_upper(Sha1::digest(Sha1::digest(password))))
}

/// A Galera that is ready, and how to log in to it.
pub struct Server {
    name: String,
    root_password: String,
    /// The CAs of its certificate, if it has one.
    pub authorities: Option<Vec<u8>>,
}

impl Server {
    pub fn find(observed: &Observed, name: &str, field: &str) -> Outcome<Self> {
        let live = referenced(observed, GALERA, name, field)?;
        readiness(GALERA, name, Some(live))?;
        let galera::Spec { replicas, secret, tls, .. } = spec_of(live);
        if replicas == Some(0) {
            return Err(requested(format!("{GALERA}/{name} has no replica")));
        }
        let root_password = password(observed, "the Galera's spec.secret", &secret, ROOT_PASSWORD_KEY)?;
        let (certificate, bundle) = (given(&tls.secret_name), given(&tls.ca_bundle_secret_name));
        let authorities = server_cas(observed, &format!("{GALERA}/{name}"), certificate, bundle)?;
        Ok(Self { name: name.to_owned(), root_password, authorities })
    }
}

pub struct Step {
    pub description: String,
    pub statement: String,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description)
    }
}

/// The rows of a query of three text columns, or why there are none. `None` is a server that was not asked.
pub type Report = Option<Result<Vec<Row>, Error>>;
pub type Row = (String, String, String);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Client(#[from] mysql_async::Error),
    #[error("it did not answer")]
    Timeout(#[from] tokio::time::error::Elapsed),
    #[error("there is no connection")]
    NotConnected,
}

/// The connection of the last observation, for the step that follows it.
#[derive(Default)]
pub struct Session(Option<(Conn, Tunnel)>);

impl Session {
    pub async fn query(
        &mut self,
        dialer: &Dialer,
        observed: &Observed,
        namespace: &str,
        server: Server,
        query: &str,
        name: &str,
    ) -> Result<Vec<Row>, Error> {
        let rows = async {
            let tunnel = dialer.service(observed, namespace, &server.name, PORT).await?;
            let tls: Option<SslOpts> = server.authorities.map(|pem| {
                // The address is the tunnel's, so the name to verify is given apart.
                SslOpts::default()
                    .with_disable_built_in_roots(true)
                    .with_root_certs(vec![pem.into()])
                    .with_danger_tls_hostname_override(Some(format!("{}.{namespace}.svc", server.name)))
            });
            let options = OptsBuilder::default()
                .ip_or_hostname(tunnel.address().ip().to_string())
                .tcp_port(tunnel.address().port())
                .prefer_socket(false)
                .user(Some("root"))
                .pass(Some(server.root_password))
                .ssl_opts(tls);
            let (connection, _) = self.0.insert((Conn::new(options).await?, tunnel));
            connection.exec(query, (name,)).await
        };
        Ok(tokio::time::timeout(TIMEOUT, rows).await??)
    }

    pub async fn perform(&mut self, step: &Step) -> Result<(), Error> {
        let (connection, _) = self.0.as_mut().ok_or(Error::NotConnected)?;
        Ok(connection.query_drop(&step.statement).await?)
    }
}
