//! What to publish, and how.

use std::collections::BTreeMap;
use std::time::Duration;

use evenkeel::{Blocked, Lifetime};
use serde_json::{Map, Value};

use crate::certificates::Issuer;

/// Gateway API has five digits for the seconds.
pub(super) const MAX_TIMEOUT: Duration = Duration::from_secs(86_400);

/// One port of one Service, and what its URL should be like.
#[derive(Clone)]
#[non_exhaustive]
pub struct Site {
    pub(super) service: String,
    pub(super) namespace: String,
    pub(super) port: u16,
    pub(super) port_name: Option<String>,
    /// The host is `PREFIX-NAMESPACE.DOMAIN`. By default this is the Service's name.
    pub prefix: String,
    /// The whole host, in place of that.
    pub host: Option<String>,
    /// Where encryption ends.
    pub tls: Tls,
    /// The certificate that clients see, with edge or re-encrypt.
    pub identity: Identity,
    /// How long a request may take, and zero for any time. An Ingress or a TLSRoute reports it as unsupported.
    pub timeout: Option<Duration>,
    /// For the route.
    pub labels: BTreeMap<String, String>,
    /// For the route.
    pub annotations: BTreeMap<String, String>,
    /// Merged into an OpenShift Route's spec, last. The other back ends refuse it.
    pub route_spec: Map<String, Value>,
}

/// Where encryption ends.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tls {
    /// Edge, unless the Gateway has only a plain listener for the host and the site has never been encrypted.
    Preferred,
    /// There is none.
    Plain,
    /// At the router, which speaks plain HTTP to the pod.
    Edge,
    /// At the pod, which the router verifies as `SERVICE.NAMESPACE.svc` against these authorities, in PEM.
    Reencrypt(String),
    /// At the pod, whose own certificate reaches the client.
    Passthrough,
}

/// The certificate that clients see.
#[derive(Clone)]
#[non_exhaustive]
pub enum Identity {
    /// The router's, the listener's or the Ingress controller's.
    Default,
    /// One that is issued for the host.
    Issued(Issuer, Lifetime),
    /// The one in the user's Secret.
    Secret(String),
    /// One that the user gave as text.
    Pem {
        /// The certificate and any intermediates.
        chain: String,
        /// Its private key.
        key: String,
        /// Its authorities, or nothing.
        authorities: String,
    },
}

impl Site {
    /// `port` is the Service's own number, and `port_name` its name if it has one.
    pub fn new(namespace: &str, service: &str, port: u16, port_name: Option<&str>) -> Self {
        Self {
            service: service.to_owned(),
            namespace: namespace.to_owned(),
            port,
            port_name: port_name.map(str::to_owned),
            prefix: service.to_owned(),
            host: None,
            tls: Tls::Preferred,
            identity: Identity::Default,
            timeout: None,
            labels: BTreeMap::new(),
            annotations: BTreeMap::new(),
            route_spec: Map::new(),
        }
    }

    /// The name by which the router verifies the pod.
    pub fn backend_host(&self) -> String {
        format!("{}.{}.svc", self.service, self.namespace)
    }

    /// The host's first label, which may be too long.
    pub(super) fn label(&self) -> String {
        format!("{}-{}", self.prefix, self.namespace)
    }

    pub(super) fn has_own_certificate(&self) -> bool {
        !matches!(self.identity, Identity::Default)
    }

    pub(super) fn check(&self) -> Result<(), Blocked> {
        let refuse = |message: String| Err(Blocked::stall("InvalidSpec", message));
        if let Some(ours) = self.labels.keys().chain(self.annotations.keys()).find(|k| k.starts_with("evenkeel.dev/")) {
            return refuse(format!("{ours} is evenkeel's own, and cannot be put on a route; remove it"));
        }
        if matches!(self.tls, Tls::Plain | Tls::Passthrough) && self.has_own_certificate() {
            return refuse("a plain or passthrough route shows no certificate; remove it, or choose edge".to_owned());
        }
        if self.timeout.is_some_and(|timeout| timeout > MAX_TIMEOUT) {
            return refuse("the route's timeout is too long; write at most 24h".to_owned());
        }
        Ok(())
    }
}
