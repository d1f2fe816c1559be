//! The driver's way to a server, as root. Names are quoted, and no password is ever in a statement.

use std::fmt;
use std::time::Duration;

use evenkeel::{Blocked, Dialer, Observed, Operator, Plan, Tunnel};
use evenkeel_blocks::json::text;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, OptsBuilder, SslOpts};
use serde_json::Value;
use sha1::{Digest, Sha1};

use super::{PORT, ROOT_PASSWORD_KEY};
use crate::checklist::{Outcome, named, password, readiness, requested};
use crate::endpoints::authorities;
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
    /// The authorities of its certificate, if it has one.
    pub authorities: Option<Vec<u8>>,
}

impl Server {
    pub fn find(observed: &Observed, name: &str, field: &str) -> Outcome<Self> {
        let galera: &Value = named(observed, GALERA, name, field)?;
        readiness(GALERA, name, Some(galera))?;
        if galera["spec"]["replicas"] == 0 {
            return Err(requested(format!("{GALERA}/{name} has no replica")));
        }
        let tls = |field: &str| Some(text(&galera["spec"]["tls"][field])).filter(|name| !name.is_empty());
        Ok(Self {
            name: name.to_owned(),
            root_password: password(
                observed,
                "the Galera's spec.secret",
                text(&galera["spec"]["secret"]),
                ROOT_PASSWORD_KEY,
            )?,
            authorities: authorities(
                observed,
                &format!("{GALERA}/{name}"),
                tls("secretName"),
                tls("caBundleSecretName"),
            )?,
        })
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
pub type Report = Option<Result<Vec<Row>, String>>;
pub type Row = (String, String, String);

/// Only asking again will tell when a server is back.
pub fn rows<'a, O: Operator>(report: &'a Report, plan: &mut Plan<O>) -> Outcome<&'a [Row]> {
    match report {
        Some(Ok(rows)) => Ok(rows),
        Some(Err(error)) => {
            plan.recheck_soon();
            Err(Blocked::pending("Unreachable", format!("cannot ask the database: {error}")))
        }
        None => Err(requested("waiting for the database".to_owned())),
    }
}

/// The connection of the last observation, for the step that follows it.
#[derive(Default)]
pub struct Session(Option<(Conn, Tunnel)>);

impl Session {
    pub async fn ask(
        &mut self,
        dialer: &Dialer,
        observed: &Observed,
        namespace: &str,
        server: Server,
        query: &str,
        name: &str,
    ) -> Report {
        let asking = async {
            let tunnel: Tunnel = dialer.service(observed, namespace, &server.name, PORT).await?;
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
        Some(match tokio::time::timeout(TIMEOUT, asking).await {
            Ok(rows) => rows.map_err(|error: mysql_async::Error| error.to_string()),
            Err(_) => Err("it did not answer".to_owned()),
        })
    }

    pub async fn perform(&mut self, step: &Step) -> Result<(), String> {
        let (connection, _) = self.0.as_mut().ok_or("there is no connection")?;
        connection.query_drop(&step.statement).await.map_err(|error| error.to_string())
    }
}
