//! A `StorageClient`'s fields: upstream's two, and ours.

use std::time::Duration;

use evenkeel::Stall;
use evenkeel_blocks::spec::require;
use evenkeel_blocks::{dns, parse_duration};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MAX_TICKET: usize = 64 << 10;

#[derive(Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// The provider's host and port.
    pub(crate) storage_provider_endpoint: String,
    pub(crate) onboarding_ticket: String,
    /// From 1s to 1h. The default is 1m.
    heartbeat_interval: Option<String>,
    #[serde(default)]
    pub(crate) tls: Tls,
}

#[derive(Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Tls {
    /// The authorities of the provider's certificate, as PEM. The default is the system's, and OpenShift's service CA.
    pub ca_bundle: Option<String>,
    /// The name to verify. The default is the endpoint's host.
    pub server_name: Option<String>,
    /// Trust any server, as upstream's client does.
    pub insecure_skip_verify: bool,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Status {
    pub(crate) phase: Option<String>,
    /// What the provider knows this client by.
    pub(crate) id: Option<String>,
    pub(crate) operator: Versions,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Versions {
    pub current_version: Option<String>,
    /// The release that the provider last asked for.
    pub desired_version: Option<String>,
}

impl Spec {
    /// Checks the spec, and returns the time between heartbeats.
    pub(crate) fn checked_interval(&self) -> Result<Duration, Stall> {
        let endpoint: &str = &self.storage_provider_endpoint;
        let is_named = endpoint
            .rsplit_once(':')
            .is_some_and(|(host, port)| dns::is_host(&host.to_ascii_lowercase()) && port.parse::<u16>().is_ok());
        let remedy = "write host:port, as in provider.example.com:50051";
        require(is_named || endpoint.parse::<std::net::SocketAddr>().is_ok(), "spec.storageProviderEndpoint", remedy)?;
        let remedy = "paste the provider's ticket, of at most 64 KiB";
        require((1..=MAX_TICKET).contains(&self.ticket().len()), "spec.onboardingTicket", remedy)?;
        let Tls { ca_bundle, insecure_skip_verify, .. } = &self.tls;
        let is_pem = ca_bundle.as_ref().is_none_or(|pem| pem.contains("BEGIN CERTIFICATE"));
        require(is_pem, "spec.tls.caBundle", "write PEM, not base64")?;
        let remedy = "remove it, so that caBundle verifies the provider";
        require(!(ca_bundle.is_some() && *insecure_skip_verify), "spec.tls.insecureSkipVerify", remedy)?;
        let interval = parse_duration(self.heartbeat_interval.as_deref().unwrap_or("1m"))
            .map_err(|remedy| Stall::invalid("spec.heartbeatInterval", remedy))?;
        require((1..=3600).contains(&interval.as_secs()), "spec.heartbeatInterval", "write 1s to 1h").map(|()| interval)
    }

    /// The name that the provider's certificate must have.
    pub(crate) fn server_name(&self) -> &str {
        let host =
            || self.storage_provider_endpoint.rsplit_once(':').map_or("", |(host, _)| host.trim_matches(['[', ']']));
        self.tls.server_name.as_deref().unwrap_or_else(host)
    }

    /// Whether that is a Service's, as in `NAME.NAMESPACE.svc`. The service CA is trusted for no other.
    pub(crate) fn names_service(&self) -> bool {
        self.server_name().split('.').nth(2) == Some("svc")
    }

    /// A block scalar leaves a line break at its end.
    pub(crate) fn ticket(&self) -> &str {
        self.onboarding_ticket.trim()
    }
}
