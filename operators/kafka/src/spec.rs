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
    /// Where clients connect.
    pub(crate) endpoint: Endpoint,
    /// The version of Kafka.
    pub(crate) versions: Versions,
    /// Erases the cluster and its data, while this resource stays to report that. Deleting the resource keeps the data.
    #[serde(default)]
    pub(crate) deleted: bool,
    /// Up to 256 users who may manage all topics, groups and ACLs. Each is the name in a token, or a SCRAM user. "*" is
    /// everyone who can log in.
    #[serde(default)]
    pub(crate) owners: Vec<String>,
    /// Up to 100 logins by SCRAM-SHA-512. Each may do what it is granted.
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
    /// Bytes a second in each direction, from 1Ki to 1Pi.
    pub ingress_egress_throughput_per_sec: Option<Amount>,
    /// Bytes a second from producers, in place of ingressEgressThroughputPerSec.
    pub ingress_per_sec: Option<Amount>,
    /// Bytes a second to consumers, in place of ingressEgressThroughputPerSec.
    pub egress_per_sec: Option<Amount>,
    /// Bytes on disk, counting every replica, from 1Ki to 1Pi.
    pub max_data_retention_size: Option<Amount>,
    /// How many connections the external listener keeps open.
    pub total_max_connections: Option<i64>,
    /// How many new connections the external listener takes in a second.
    pub max_connection_attempts_per_sec: Option<i64>,
    /// Sets the number of brokers. Once there are this many partitions, no more can be made. At most 400,000.
    pub max_partitions: Option<i64>,
    /// How long a topic keeps its records unless it says otherwise, such as P14D or PT12H. The default is 7 days.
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
    /// The brokers' own client at the issuer.
    pub client_id: Option<String>,
    pub client_id_ref: Option<SecretKey>,
    /// That client's secret. Anyone who can read this resource sees it, so prefer clientSecretRef.
    pub client_secret: Option<String>,
    pub client_secret_ref: Option<SecretKey>,
    /// The https URL at which the issuer gives out tokens. With it, clients may also use SASL PLAIN.
    #[serde(rename = "tokenEndpointURI")]
    pub token_endpoint_uri: Option<String>,
    /// The https URL of the issuer's keys. It is required.
    #[serde(rename = "jwksEndpointURI")]
    pub jwks_endpoint_uri: Option<String>,
    /// The issuer that a token must name. It is required.
    #[serde(rename = "validIssuerEndpointURI")]
    pub valid_issuer_endpoint_uri: Option<String>,
    /// The claim with the user's name, or a path such as `['user'].['name']`. The default is sub. Choose one that users
    /// cannot edit.
    pub user_name_claim: Option<String>,
    /// The claim to use if a token lacks that of userNameClaim.
    pub fallback_user_name_claim: Option<String>,
    /// A JSONPath filter that a token must pass, of up to 4,096 bytes.
    pub custom_claim_check: Option<String>,
    /// A token is refused unless its claim "aud" has this. Set it if the issuer serves other applications too.
    pub audience: Option<String>,
    /// The issuer's CA, as PEM.
    pub tls_trusted_certificate: Option<String>,
    /// Milliseconds until a client must log in again, or 0 for no limit.
    pub maximum_session_lifetime: Option<i64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Endpoint {
    /// The host that clients start from. Its first label has at most 52 characters. Brokers are at broker-ID-HOST.
    pub bootstrap_server_host: String,
    pub tls: Option<Tls>,
}

/// The external listener's certificate and key, as PEM. Without them, Strimzi's CA issues one.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tls {
    /// The certificate, followed by its issuers.
    pub cert: Option<String>,
    pub cert_ref: Option<SecretKey>,
    /// Its private key. Anyone who can read this resource sees it, so prefer keyRef.
    pub key: Option<String>,
    pub key_ref: Option<SecretKey>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Versions {
    /// Such as 4.3.1. It is passed to Strimzi as written.
    pub kafka: String,
    /// Passed to Strimzi as the metadata version.
    pub kafka_ibp: Option<String>,
    /// It has no effect, and is only repeated in status.
    pub strimzi: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServiceAccount {
    /// A name for this entry, which no other may have.
    pub name: String,
    /// The name that it logs in with.
    pub principal: Option<String>,
    pub principal_ref: Option<SecretKey>,
    /// Anyone who can read this resource sees it, so prefer passwordRef.
    pub password: Option<String>,
    pub password_ref: Option<SecretKey>,
}

/// Takes the value, of up to 100,000 bytes, from a Secret in the same namespace, and follows it when it changes.
#[derive(Deserialize, JsonSchema)]
pub struct SecretKey {
    pub name: String,
    pub key: String,
}
