//! Upstream's status fields.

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
    mongo_uri: String,
    /// The version that all members were last seen to run.
    version: Option<String>,
    /// The replicas of the StatefulSet.
    current_stateful_set_replicas: u32,
    /// The members in mongod's replica set configuration.
    #[serde(rename = "currentMongoDBMembers")]
    current_mongodb_members: u32,
}

impl Status {
    pub fn set_current_stateful_set_replicas(&mut self, replicas: u32) {
        self.current_stateful_set_replicas = replicas;
    }

    pub fn set_current_mongodb_members(&mut self, members: u32) {
        self.current_mongodb_members = members;
    }

    pub fn set_mongo_uri(&mut self, uri: String) {
        self.mongo_uri = uri;
    }

    pub fn version(&self) -> Option<&str> {
        self.version.as_deref()
    }

    pub fn set_version(&mut self, version: &str) {
        self.version = Some(version.to_owned());
    }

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
