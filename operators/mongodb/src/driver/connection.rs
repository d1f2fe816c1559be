//! The operator's connection to one pod.

use evenkeel::{Dialer, Tunnel};
use mongodb::bson::{Document, doc};

use super::endpoint::Endpoint;
use super::error::Error;
use super::session::Session;
use crate::certificates::Handshake;
use crate::keyfile::fingerprint;

pub struct Connection {
    pub endpoint: Endpoint,
    session: Session,
    /// A pod's image never changes.
    pub version: String,
    _tunnel: Tunnel,
}

impl Connection {
    pub async fn open(endpoint: Endpoint, namespace: &str, dialer: &Dialer) -> Result<Self, Error> {
        let tunnel = dialer.tunnel(namespace, &endpoint.pod, endpoint.port).await?;
        // The driver would sit out its whole timeout on a port that is closed.
        tunnel.probe().await?;
        let session = Session::open(tunnel.address(), &endpoint.keys, endpoint.verifier.clone()).await?;
        let build = session.run("admin", doc! {"buildInfo": 1}).await?;
        Ok(Self {
            endpoint,
            session,
            version: build.get_str("version").unwrap_or_default().to_owned(),
            _tunnel: tunnel,
        })
    }

    pub fn is_to(&self, endpoint: &Endpoint) -> bool {
        let ours = &self.endpoint;
        (&ours.pod.uid, ours.port, &ours.keys, ours.verifier.is_some())
            == (&endpoint.pod.uid, endpoint.port, &endpoint.keys, endpoint.verifier.is_some())
    }

    pub fn handshake(&self) -> Option<Handshake> {
        let mut handshake = self.session.proxy.as_ref()?.handshake.clone();
        handshake.authorities.retain(|_| self.endpoint.names_our_authorities);
        Some(handshake)
    }

    pub fn accepted_key(&self) -> String {
        fingerprint(&self.session.key)
    }

    pub async fn run(&self, db: &str, command: Document) -> Result<Document, Error> {
        self.session.run(db, command).await
    }
}
