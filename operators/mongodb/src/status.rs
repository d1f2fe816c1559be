//! Upstream's status fields, and two of ours.

use std::collections::BTreeSet;

use evenkeel::Verdict;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    /// Pending, Running or Failed.
    phase: String,
    /// What the set waits for, or what is wrong.
    message: Option<String>,
    /// The members' addresses, without credentials, as of the last time that all were in place.
    pub mongo_uri: String,
    /// The version that all members were last seen to run.
    pub version: Option<String>,
    /// As the primary last said.
    pub feature_compatibility_version: Option<String>,
    /// The replicas of the StatefulSet.
    pub current_stateful_set_replicas: u32,
    /// The members with data in mongod's replica set configuration.
    #[serde(rename = "currentMongoDBMembers")]
    pub current_mongodb_members: u32,
    pub current_stateful_set_arbiters_replicas: Option<u32>,
    #[serde(rename = "currentMongoDBArbiters")]
    pub current_mongodb_arbiters: Option<u32>,
    /// The custom roles that came from the spec, as db.role.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub roles: BTreeSet<String>,
}

impl Status {
    pub fn summarize(&mut self, verdict: &Verdict) {
        let phase: &str = match (verdict.is_ready(), verdict.is_stalled()) {
            (true, _) => "Running",
            (_, true) => "Failed",
            _ => "Pending",
        };
        self.phase = phase.to_owned();
        self.message = (!verdict.is_ready()).then(|| verdict.message().to_owned());
    }
}
