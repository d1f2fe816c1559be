//! The fields of `MongoDBCommunity` that are acted on. The comments are what `kubectl explain` shows.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::validate::MEMBERS_REMEDY;

/// A MongoDB replica set.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// ReplicaSet is the only type.
    #[serde(rename = "type")]
    pub topology: Topology,
    /// The number of members, from 1 to 50. The first seven vote.
    #[schemars(extend("x-kubernetes-validations" = [{"rule": "self >= 1 && self <= 50", "message": MEMBERS_REMEDY}]))]
    pub members: i64,
    /// The server's version in full, such as 8.0.23. It selects the image.
    pub version: String,
    /// The cluster's DNS domain, if it is not the one that the operator was given.
    pub cluster_domain: Option<String>,
    #[serde(default)]
    pub security: Security,
    /// Database users. Each gets a Secret with its connection strings.
    #[serde(default)]
    pub users: Vec<User>,
    /// Options of mongod's configuration file, nested or with dotted keys. A change restarts the members in turn.
    pub additional_mongod_config: Option<Map<String, Value>>,
    /// Not supported.
    #[serde(default)]
    pub arbiters: i64,
    /// Not supported.
    pub stateful_set: Option<Map<String, Value>>,
    /// Not supported.
    pub automation_config: Option<Map<String, Value>>,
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
    pub tls: Option<Tls>,
}

/// How users log in.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Authentication {
    /// The mechanisms that users get credentials for. None means SCRAM-SHA-256.
    #[serde(default)]
    pub modes: Vec<Mode>,
    /// Users that were made by hand are left alone. False is not supported.
    pub ignore_unknown_users: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum Mode {
    #[serde(rename = "SCRAM")]
    Scram,
    #[serde(rename = "SCRAM-SHA-256")]
    ScramSha256,
    #[serde(rename = "SCRAM-SHA-1")]
    ScramSha1,
    X509,
}

/// Not supported.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Tls {
    #[serde(default)]
    pub enabled: bool,
}

/// A SCRAM user.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct User {
    pub name: String,
    /// The database that the user is defined in. The default is admin.
    pub db: Option<String>,
    #[serde(default)]
    pub roles: Vec<Role>,
    /// The Secret that holds the password. It may be deleted once the user exists.
    pub password_secret_ref: Option<SecretKey>,
    /// The Secret to write the connection strings to. The default is RESOURCE-DB-USER.
    pub connection_string_secret_name: Option<String>,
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

/// Upstream takes an empty string for an absent one.
pub fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

impl User {
    pub fn db(&self) -> &str {
        given(&self.db).unwrap_or("admin")
    }
}

impl SecretKey {
    pub fn key(&self) -> &str {
        given(&self.key).unwrap_or("password")
    }
}
