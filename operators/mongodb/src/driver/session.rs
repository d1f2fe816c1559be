//! A login to one mongod, as the members' own account. It works before any user exists, and on any volume.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use mongodb::Client;
use mongodb::bson::{Document, doc};
use mongodb::options::{AuthMechanism, ClientOptions, Credential, ServerAddress};

use super::error::Error;
use super::scram;
use super::tls_proxy::TlsProxy;
use super::verifier::MemberVerifier;
use crate::keyfile::Keys;
use crate::report::ProbeFailure;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Session {
    client: Client,
    /// The one that mongod accepted.
    pub(super) key: String,
    pub(super) proxy: Option<TlsProxy>,
}

impl Session {
    /// Logs in with the newest key that mongod accepts.
    pub async fn open(pod: SocketAddr, keys: &Keys, verifier: Option<Arc<MemberVerifier>>) -> Result<Self, Error> {
        let mut refusal = Error::NoKey;
        for key in keys.newest_first() {
            let (client, proxy) = connect(pod, key, verifier.clone()).await?;
            let session = Self { client, key: key.to_owned(), proxy };
            // Even an arbiter wants a login for this.
            match session.run("admin", doc! {"getParameter": 1, "tlsMode": 1}).await {
                Err(error) if error.probe_failure() == ProbeFailure::KeyRefused => refusal = error,
                outcome => return outcome.map(|_| session),
            }
        }
        Err(refusal)
    }

    pub async fn run(&self, db: &str, command: Document) -> Result<Document, Error> {
        let send =
            async |command: Document| Ok::<Document, Error>(self.client.database(db).run_command(command).await?);
        let reply = match send(command.clone()).await {
            Err(error) if error.has_code(&["Unauthorized"]) => {
                scram::log_in(&self.client.database("local"), &self.key).await?;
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
