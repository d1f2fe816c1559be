//! The fields of `MongoDBCommunity` that are acted on. The comments are what `kubectl explain` shows.

use std::collections::BTreeMap;

use evenkeel_blocks::spec::given;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

pub const SHA_1: &str = "SCRAM-SHA-1";
pub const SHA_256: &str = "SCRAM-SHA-256";
const EXTERNAL: &str = "$external";
pub const MEMBERS_REMEDY: &str =
    "write a number from 1 to 50; to stop the set, annotate it with evenkeel.dev/hibernate=true";

/// A MongoDB replica set. Its name starts with a letter, and has at most 52 lower-case letters, digits and hyphens,
/// or 48 with arbiters.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// ReplicaSet is the only type.
    #[serde(rename = "type")]
    pub(crate) topology: Topology,
    /// The number of members, from 1 to 50. MongoDB allows seven voters, so the first seven vote, unless memberConfig
    /// takes a vote away.
    #[schemars(extend("x-kubernetes-validations" = [{"rule": "self >= 1 && self <= 50", "message": MEMBERS_REMEDY}]))]
    pub(crate) members: i64,
    /// The server's version in full, such as 8.0.23, from 4.4 on. It selects the image.
    pub(crate) version: String,
    /// The cluster's DNS domain, in place of the operator's --cluster-domain. It cannot change once the set exists.
    pub(crate) cluster_domain: Option<String>,
    #[serde(default)]
    pub(crate) security: Security,
    /// Up to 500 database users. Each gets a Secret with its connection strings.
    #[serde(default)]
    pub(crate) users: Vec<User>,
    /// Up to 64 KiB of mongod's options, nested or with dotted keys. A change restarts the members in turn.
    pub(crate) additional_mongod_config: Option<Map<String, Value>>,
    /// Members that vote and hold no data. They take the last members' votes. Write at most 6, and fewer than members.
    /// Members and arbiters together may not exceed 50.
    #[serde(default)]
    pub(crate) arbiters: i64,
    /// The series whose features are on, such as "7.0". Left out, it stays as it is through an upgrade.
    pub(crate) feature_compatibility_version: Option<String>,
    /// Votes, priorities and tags. The entries go by position: first the members, and then the arbiters.
    #[serde(default)]
    pub(crate) member_config: Vec<MemberConfig>,
    /// Addresses that you publish yourself, as host:port by the horizon's name. Give one entry for each member and
    /// arbiter. They need TLS.
    #[serde(default)]
    pub(crate) replica_set_horizons: Vec<Pairs>,
    /// Publishes each member, for clients outside the cluster. It needs TLS.
    pub(crate) external_access: Option<ExternalAccess>,
    /// Each pod serves metrics of its mongod. A change here restarts the members in turn.
    pub(crate) prometheus: Option<Prometheus>,
    /// More options for every connection string, other than replicaSet, ssl and tls.
    pub(crate) additional_connection_string_config: Option<Map<String, Value>>,
    #[serde(default)]
    pub(crate) stateful_set: StatefulSet,
    /// Settings of the replica set and its processes, under upstream's name.
    #[serde(default)]
    pub(crate) automation_config: Automation,
    #[serde(default)]
    pub(crate) agent: Agent,
}

pub type Pairs = BTreeMap<String, String>;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExternalAccess {
    /// Each member gets a Service of this type, or a TLS route on the operator's Gateway.
    #[serde(rename = "type")]
    pub via: Access,
    /// A member's name is POD.DOMAIN. Without it, the load balancer or the operator's --domain gives the name.
    pub domain: Option<String>,
    /// Annotations for each Service, for example to ask for an internal load balancer.
    #[serde(default)]
    pub annotations: Pairs,
    /// The addresses that may connect. Without it, a public load balancer is open to anyone who has a password.
    #[serde(default)]
    pub load_balancer_source_ranges: Vec<String>,
    /// As on a Service.
    pub load_balancer_class: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum Access {
    LoadBalancer,
    NodePort,
    Gateway,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Prometheus {
    /// For basic authentication.
    pub username: String,
    /// A new password restarts nothing.
    pub password_secret_ref: SecretKey,
    /// The default is 9216.
    pub port: Option<u16>,
    /// The default is /metrics.
    pub metrics_path: Option<String>,
    /// A Secret with tls.crt and tls.key, or tls.pem. With one, metrics are served over HTTPS.
    #[serde(default)]
    pub tls_secret_key_ref: TlsSecret,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct TlsSecret {
    pub name: Option<String>,
    /// Upstream's operator does not read it either.
    #[serde(rename = "key")]
    #[schemars(skip)]
    _key: Option<Value>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct MemberConfig {
    /// 0 or 1.
    pub votes: Option<u8>,
    /// From 0 to 1000, in quotes.
    pub priority: Option<String>,
    /// The member's tags, for read preferences and write concerns.
    #[serde(default)]
    pub tags: Pairs,
}

/// Laid over the StatefulSet.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct StatefulSet {
    /// Labels and annotations for the StatefulSet.
    pub metadata: Metadata,
    /// Its template, selector, serviceName, volumeClaimTemplates and revisionHistoryLimit are laid over evenkeel's.
    pub spec: Map<String, Value>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Metadata {
    pub labels: Pairs,
    pub annotations: Pairs,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Automation {
    /// Members to stop. A majority of the voters must stay enabled.
    pub processes: Vec<Process>,
    pub replica_set: ReplicaSet,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Process {
    /// Its pod's name.
    pub name: String,
    /// Its mongod is stopped, and it stays a member.
    #[serde(default)]
    pub disabled: bool,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ReplicaSet {
    /// The replica set's name. The default is the resource's.
    pub id: Option<String>,
    /// As in a replica set's configuration. A setting that you remove goes back to its default, except
    /// getLastErrorModes and getLastErrorDefaults.
    pub settings: Option<Map<String, Value>>,
}

/// There is no agent, but these two fields of it act on mongod.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Agent {
    /// mongod's own systemLog.
    pub system_log: Option<Map<String, Value>>,
    /// For mongod's log, if that is a file.
    pub log_rotate: LogRotate,
    #[serde(rename = "logLevel")]
    #[schemars(skip)]
    _log_level: AgentOnly,
    #[serde(rename = "logFile")]
    #[schemars(skip)]
    _log_file: AgentOnly,
    #[serde(rename = "maxLogFileDurationHours")]
    #[schemars(skip)]
    _max_log_file_duration_hours: AgentOnly,
}

/// A field that only upstream's agent needs. Nothing is lost without it, so it is read and not reported.
type AgentOnly = Option<Value>;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct LogRotate {
    /// The size at which a new file begins, in quotes. The default is 100 MB, or a twentieth of a smaller volume.
    #[serde(rename = "sizeThresholdMB")]
    pub size_threshold_mb: Option<String>,
    /// The age in hours at which a new file begins. The default is 24.
    pub time_threshold_hrs: Option<u32>,
    /// How many files are kept, counting the current one. The default is 10.
    pub num_total: Option<u32>,
    /// How many old files are left uncompressed. The default is 5.
    pub num_uncompressed: Option<u32>,
    /// The old files' share of the volume, in quotes. The default is 50. A number below 1 is a fraction.
    pub percent_of_diskspace: Option<String>,
    /// mongod rotates its audit log with the other.
    #[serde(rename = "includeAuditLogsWithMongoDBLogs")]
    #[schemars(skip)]
    _include_audit_logs: AgentOnly,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub enum Topology {
    ReplicaSet,
}

/// Authentication is always on.
#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct Security {
    #[serde(default)]
    pub authentication: Authentication,
    #[serde(default)]
    pub tls: Tls,
    /// Up to 500 custom roles.
    #[serde(default)]
    pub roles: Vec<CustomRole>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CustomRole {
    pub role: String,
    pub db: String,
    #[serde(default)]
    pub privileges: Vec<Privilege>,
    /// The roles that it inherits from.
    #[serde(default)]
    pub roles: Vec<Role>,
    #[serde(default)]
    pub authentication_restrictions: Vec<Restriction>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Privilege {
    pub resource: Target,
    pub actions: Vec<String>,
}

/// An empty db or collection is any.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Target {
    pub db: Option<String>,
    pub collection: Option<String>,
    pub cluster: bool,
    pub any_resource: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Restriction {
    pub client_source: Vec<String>,
    pub server_address: Vec<String>,
}

/// How users log in.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Authentication {
    /// The mechanisms that users may log in with. mongod accepts no other. The default is SCRAM-SHA-256, which SCRAM
    /// also means. X509 needs TLS.
    #[serde(default)]
    pub modes: Vec<AuthMode>,
    /// False drops the users that are not in the spec, even those that were made by hand.
    pub ignore_unknown_users: Option<bool>,
    #[serde(rename = "agentMode")]
    #[schemars(skip)]
    _agent_mode: AgentOnly,
    #[serde(rename = "agentCertificateSecretRef")]
    #[schemars(skip)]
    _agent_certificate_secret_ref: AgentOnly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum AuthMode {
    #[serde(rename = "SCRAM")]
    Scram,
    #[serde(rename = "SCRAM-SHA-256")]
    ScramSha256,
    #[serde(rename = "SCRAM-SHA-1")]
    ScramSha1,
    X509,
}

/// It can be turned on for a running set, and not off.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Tls {
    /// Members and clients use TLS.
    pub enabled: bool,
    /// Clients may also connect without it.
    pub optional: bool,
    /// A Secret with tls.crt and tls.key, or tls.pem. Without one, a certificate is issued.
    pub certificate_key_secret_ref: Named,
    /// A Secret with ca.crt.
    pub ca_certificate_secret_ref: Named,
    /// Or else a ConfigMap with ca.crt.
    pub ca_config_map_ref: Named,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct Named {
    pub name: Option<String>,
}

/// A SCRAM user or, in the database $external, an X.509 one.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct User {
    /// The user's name. For X.509, it is the certificate's subject, and db is $external.
    pub name: String,
    /// The database that the user is defined in. The default is admin.
    pub db: Option<String>,
    /// Up to 500 roles.
    #[serde(default)]
    pub roles: Vec<Role>,
    /// The Secret that holds the password: up to 4,096 bytes, with no control character or final newline. It may be
    /// deleted once the user exists.
    pub password_secret_ref: Option<SecretKey>,
    /// The Secret to write the connection strings to. The default is RESOURCE-DB-USER.
    pub connection_string_secret_name: Option<String>,
    /// One that --allow-secret-namespaces names. The default is the resource's.
    pub connection_string_secret_namespace: Option<String>,
    #[serde(default)]
    pub connection_string_secret_annotations: Pairs,
    /// These options win over the resource's.
    pub additional_connection_string_config: Option<Map<String, Value>>,
    #[serde(rename = "scramCredentialsSecretName")]
    #[schemars(skip)]
    _scram_credentials_secret_name: AgentOnly,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
pub struct Role {
    pub name: String,
    pub db: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct SecretKey {
    pub name: String,
    /// The default is password.
    pub key: Option<String>,
}

impl AuthMode {
    pub fn mechanism(self) -> &'static str {
        match self {
            Self::Scram | Self::ScramSha256 => SHA_256,
            Self::ScramSha1 => SHA_1,
            Self::X509 => "MONGODB-X509",
        }
    }
}

impl User {
    pub fn db(&self) -> &str {
        given(&self.db).unwrap_or("admin")
    }

    pub fn is_x509(&self) -> bool {
        self.db() == EXTERNAL
    }
}

impl SecretKey {
    pub fn key(&self) -> &str {
        given(&self.key).unwrap_or("password")
    }
}
