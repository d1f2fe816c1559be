//! A replica set's members, asked directly, since their roles and lag change too often to be in status.

use anyhow::{Context, Result};
use evenkeel::{Inspection, Settings};
use evenkeel_blocks::placement::ZONE;
use evenkeel_mongodb::{KIND, MemberSurvey, MongoDb};
use k8s_openapi::api::core::v1::Node;
use kube::{Api, ResourceExt};
use serde::Serialize;
use serde_json::Value;

use crate::cluster::Cluster;
use crate::json::text;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    role: &'static str,
    lag_seconds: Option<f64>,
    node: Option<String>,
    zone: Option<String>,
}

pub fn is_replica_set(object: &Value) -> bool {
    object["apiVersion"] == KIND.api_version() && text(&object["kind"]) == KIND.to_string()
}

pub async fn inspect(cluster: &Cluster, set: &Value) -> Result<Inspection<MongoDb>> {
    let mut settings = Settings::default();
    settings.user_agent += " cli";
    let inspection = evenkeel::inspect(&MongoDb::default(), cluster.config.clone(), &settings, set).await;
    inspection.context("cannot ask the members, which takes the rights to read Secrets and to pods/portforward")
}

impl Member {
    /// Whoever may not read nodes is shown no zone.
    pub async fn new(cluster: &Cluster, survey: &MemberSurvey) -> Self {
        let node = survey.pod.as_ref().and_then(|pod| pod.node.clone());
        let zone = async {
            let node = Api::<Node>::all(cluster.client.clone()).get_metadata(node.as_ref()?).await.ok()?;
            node.labels().get(ZONE).cloned()
        };
        Self { role: survey.role, lag_seconds: survey.lag.map(|lag| lag.as_secs_f64()), zone: zone.await, node }
    }

    /// "secondary, 0.2 s behind, on node2 in zone2".
    pub fn describe(&self) -> String {
        let lag = self.lag_seconds.map(|lag| format!(", {lag:.1} s behind"));
        let node = self.node.as_ref().map(|node| format!(", on {node}"));
        let zone = self.zone.as_ref().map(|zone| format!(" in {zone}"));
        [lag, node, zone].into_iter().flatten().fold(self.role.to_owned(), |line, part| line + &part)
    }
}
