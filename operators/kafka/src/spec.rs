//! The fields of `ManagedKafka` that are acted on. The comments are what `kubectl explain` shows.
//!
//! Nothing here has `Debug`, since a spec holds secrets.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A Kafka cluster, described by what it must be able to do.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    #[serde(default)]
    pub(crate) capacity: Capacity,
    pub(crate) oauth: Option<OAuth>,
    /// Lets anyone who can reach a listener read, write and delete with no login. It cannot be combined with oauth.
    #[serde(default)]
    pub(crate) allow_anonymous: bool,
    pub(crate) endpoint: Endpoint,
    pub(crate) versions: Versions,
    /// Erases the cluster and its data, while this resource stays to report that. Deleting the resource keeps the data.
    #[serde(default)]
    pub(crate) deleted: bool,
    /// These may manage all topics, groups and ACLs. Each is the name in a token, or a SCRAM user; "*" is everyone.
    #[serde(default)]
    pub(crate) owners: Vec<String>,
    /// Each can log in by SCRAM-SHA-512, and may do what it is granted.
    #[serde(default)]
    pub(crate) service_accounts: Vec<ServiceAccount>,
}

/// How clients log in, on both listeners.
#[derive(Clone, Copy)]
pub enum Login<'a> {
    OAuth(&'a OAuth),
    Scram,
    Anonymous,
}

impl Spec {
    pub(crate) fn login(&self) -> Login<'_> {
        match &self.oauth {
            Some(oauth) => Login::OAuth(oauth),
            None if self.allow_anonymous => Login::Anonymous,
            None => Login::Scram,
        }
    }
}

/// Totals for the whole cluster.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Capacity {
    /// Bytes each way, unless the direction has its own limit.
    pub ingress_egress_throughput_per_sec: Option<Amount>,
    pub ingress_per_sec: Option<Amount>,
    pub egress_per_sec: Option<Amount>,
    /// Bytes on disk, counting every replica.
    pub max_data_retention_size: Option<Amount>,
    pub total_max_connections: Option<i64>,
    pub max_connection_attempts_per_sec: Option<i64>,
    /// Sets the number of brokers. Once there are this many, no more can be made.
    pub max_partitions: Option<i64>,
    /// How long a topic keeps its records unless it says otherwise, such as P14D.
    pub max_data_retention_period: Option<String>,
}

/// A quantity as it was written. It is judged in the plan, where the error can name its field.
#[derive(Clone, Serialize, Deserialize)]
pub struct Amount(pub Value);

impl JsonSchema for Amount {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Amount".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"x-kubernetes-int-or-string": true})
    }
}

/// Clients may log in with a token from this issuer, besides by SCRAM.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OAuth {
    pub client_id: Option<String>,
    pub client_id_ref: Option<SecretKey>,
    pub client_secret: Option<String>,
    pub client_secret_ref: Option<SecretKey>,
    /// With it, clients may also use SASL PLAIN.
    #[serde(rename = "tokenEndpointURI")]
    pub token_endpoint_uri: Option<String>,
    #[serde(rename = "jwksEndpointURI")]
    pub jwks_endpoint_uri: Option<String>,
    #[serde(rename = "validIssuerEndpointURI")]
    pub valid_issuer_endpoint_uri: Option<String>,
    pub user_name_claim: Option<String>,
    pub fallback_user_name_claim: Option<String>,
    pub custom_claim_check: Option<String>,
    /// A token is refused unless its claim "aud" has this.
    pub audience: Option<String>,
    /// The issuer's CA, as PEM.
    pub tls_trusted_certificate: Option<String>,
    /// Milliseconds until a client must log in again.
    pub maximum_session_lifetime: Option<i64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Endpoint {
    /// The host that clients start from. Brokers are at broker-ID-HOST.
    pub bootstrap_server_host: String,
    pub tls: Option<Tls>,
}

/// The external listener's certificate and key, as PEM. Without them, Strimzi's CA issues one.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tls {
    pub cert: Option<String>,
    pub cert_ref: Option<SecretKey>,
    pub key: Option<String>,
    pub key_ref: Option<SecretKey>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Versions {
    /// Passed to Strimzi as written.
    pub kafka: String,
    /// Passed to Strimzi as the metadata version.
    pub kafka_ibp: Option<String>,
    /// Only echoed in status.
    pub strimzi: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServiceAccount {
    pub name: String,
    pub principal: Option<String>,
    pub principal_ref: Option<SecretKey>,
    pub password: Option<String>,
    pub password_ref: Option<SecretKey>,
}

/// One value of a Secret in the same namespace.
#[derive(Deserialize, JsonSchema)]
pub struct SecretKey {
    pub name: String,
    pub key: String,
}
