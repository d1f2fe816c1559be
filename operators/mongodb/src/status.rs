//! Upstream's status fields, and a few of ours.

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
    pub(crate) mongo_uri: String,
    /// The version that all members were last seen to run.
    pub(crate) version: Option<String>,
    /// As the primary last said.
    pub(crate) feature_compatibility_version: Option<String>,
    /// The replicas of the StatefulSet.
    pub(crate) current_stateful_set_replicas: u32,
    /// The members with data in mongod's replica set configuration.
    #[serde(rename = "currentMongoDBMembers")]
    pub(crate) current_mongodb_members: u32,
    pub(crate) current_stateful_set_arbiters_replicas: Option<u32>,
    #[serde(rename = "currentMongoDBArbiters")]
    pub(crate) current_mongodb_arbiters: Option<u32>,
    /// The pod that was last seen to be the primary.
    pub(crate) primary: Option<String>,
    /// The pods of the members that have failed, and have not answered since.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) failed_members: BTreeSet<String>,
    /// The custom roles that came from the spec, as db.role.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) roles: BTreeSet<String>,
}

impl Status {
    pub(crate) fn summarize(&mut self, verdict: &Verdict) {
        let phase = match (verdict.is_ready(), verdict.is_stalled()) {
            (true, _) => "Running",
            (_, true) => "Failed",
            _ => "Pending",
        };
        self.phase = phase.to_owned();
        self.message = (!verdict.is_ready()).then(|| verdict.message().to_owned());
    }
}
