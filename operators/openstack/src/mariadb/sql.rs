//! The drivers' connections to a server. Names are quoted, and no password is ever in a statement.

use std::fmt;
use std::time::Duration;

use evenkeel::{Dialer, Observed, Tunnel};
use evenkeel_blocks::partial::{spec_of, status_of};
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

/// A Galera that takes writes, and how to log in to it.
pub struct Server {
    name: String,
    root_password: String,
    /// The CAs of its certificate, if it has one.
    pub authorities: Option<Vec<u8>>,
}

impl Server {
    pub fn find(observed: &Observed, name: &str, field: &str) -> Outcome<Self> {
        let live = referenced(observed, GALERA, name, field)?;
        // With one member down it is not Ready, and serves all the same.
        if !status_of::<galera::spec::Status>(live).bootstrapped {
            readiness(GALERA, name, Some(live))?;
        }
        let galera::spec::Spec { replicas, secret, tls, .. } = spec_of(live);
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
    #[error(transparent)]
    Dial(#[from] std::io::Error),
    #[error("it did not answer")]
    Timeout(#[from] tokio::time::error::Elapsed),
    #[error("there is no connection")]
    NotConnected,
}

impl Error {
    /// The same words each time for the same trouble, since new ones cost a status write.
    pub fn brief(&self) -> String {
        match self {
            Self::Client(mysql_async::Error::Server(error)) => {
                format!("it refuses the operator with error {}; delete the pods one at a time", error.code)
            }
            Self::Client(error) if error.to_string().contains("certificate") => {
                "its certificate is not from an authority in tls.caBundleSecretName; add that, or delete the pods one at a time".to_owned()
            }
            _ => "it takes no connection yet".to_owned(),
        }
    }
}

pub struct Login<'a> {
    pub user: &'a str,
    pub password: &'a str,
    /// With these it speaks TLS.
    pub authorities: Option<&'a [u8]>,
    /// The server's certificate must be for this Service.
    pub service: &'a str,
    pub namespace: &'a str,
}

pub struct Connection {
    pub sql: Conn,
    _tunnel: Tunnel,
}

impl Login<'_> {
    pub async fn connect(&self, tunnel: Tunnel) -> Result<Connection, Error> {
        let tls: Option<SslOpts> = self.authorities.map(|pem| {
            // The address is the tunnel's, so the name to verify is given apart.
            SslOpts::default()
                .with_disable_built_in_roots(true)
                .with_root_certs(vec![pem.to_vec().into()])
                .with_danger_tls_hostname_override(Some(format!("{}.{}.svc", self.service, self.namespace)))
        });
        // Given the last two, the client asks nothing as it connects. A member without the majority would refuse that.
        let options = OptsBuilder::default()
            .ip_or_hostname(tunnel.address().ip().to_string())
            .tcp_port(tunnel.address().port())
            .prefer_socket(false)
            .user(Some(self.user))
            .pass(Some(self.password))
            .ssl_opts(tls)
            .max_allowed_packet(Some(1 << 20))
            .wait_timeout(Some(28_800));
        Ok(Connection { sql: Conn::new(options).await?, _tunnel: tunnel })
    }
}

/// The connection of the last observation, for the step that follows it.
#[derive(Default)]
pub struct Session(Option<Connection>);

impl Session {
    pub async fn query(
        &mut self,
        dialer: &Dialer,
        observed: &Observed,
        namespace: &str,
        Server { name: service, root_password, authorities }: Server,
        query: &str,
        name: &str,
    ) -> Result<Vec<Row>, Error> {
        let (password, authorities) = (&root_password, authorities.as_deref());
        let login = Login { user: "root", password, authorities, service: &service, namespace };
        let rows = async {
            let connection = login.connect(dialer.service(observed, namespace, &service, PORT).await?).await?;
            Ok(self.0.insert(connection).sql.exec(query, (name,)).await?)
        };
        tokio::time::timeout(TIMEOUT, rows).await?
    }

    pub async fn perform(&mut self, step: &Step) -> Result<(), Error> {
        Ok(self.0.as_mut().ok_or(Error::NotConnected)?.sql.query_drop(&step.statement).await?)
    }
}
