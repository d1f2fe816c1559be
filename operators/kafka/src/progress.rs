//! What Strimzi and the Deployments say. Their statuses churn, and a message here changes only with their meaning.

use evenkeel::{Blocked, Kind, Observed, Plan};
use evenkeel_blocks::json::text;
use evenkeel_blocks::spec::given;
use serde_json::Value;

use crate::layout::{KAFKA, NODE_POOL};
use crate::operands::{ADMIN_SERVER, CANARY};
use crate::{Instance, KafkaFleet};

pub enum Progress {
    Installing,
    /// With upstream's reason, and the version that is being moved to.
    Updating(&'static str, String),
    Paused,
    Failed(String),
    /// Kafka is ready, and the operands are not.
    Starting,
    OperandFailed(String),
    Ready,
}

impl Progress {
    pub fn new(instance: &Instance<'_>, observed: &Observed) -> Self {
        let (layout, versions) = (&instance.layout, &instance.spec.versions);
        let Some(kafka) = observed.child(KAFKA, layout.name) else { return Self::Installing };
        if condition(kafka, "ReconciliationPaused", "True").is_some() {
            return Self::Paused;
        }
        // Editing a pool does not change the Kafka's generation.
        let pools_seen: bool = [&layout.brokers, &layout.controllers, &layout.identity]
            .iter()
            .all(|pool| observed.child(NODE_POOL, pool).is_some_and(is_current));
        let failure: Option<&Value> =
            condition(kafka, "NotReady", "True").filter(|failure| failure["reason"] != "Creating");
        if let Some(failure) = failure.filter(|_| is_current(kafka)) {
            return Self::Failed(format!(
                "Strimzi reports {}: {}",
                text(&failure["reason"]),
                text(&failure["message"])
            ));
        }
        if condition(kafka, "Ready", "True").is_none() {
            return Self::Installing;
        }
        if !(pools_seen && is_current(kafka)) {
            let behind = |field: &str, wanted: &str| {
                kafka["status"][field].as_str().is_some_and(|running| !running.starts_with(wanted))
            };
            return match given(&versions.kafka_ibp) {
                _ if behind("kafkaVersion", &versions.kafka) => Self::Updating("KafkaUpdating", versions.kafka.clone()),
                Some(ibp) if behind("kafkaMetadataVersion", ibp) => Self::Updating("KafkaIbpUpdating", ibp.to_owned()),
                _ => Self::Installing,
            };
        }

        let operands = [(CANARY, instance.fleet.canary_image.as_deref()), (ADMIN_SERVER, instance.admin_image())];
        let mut progress: Self = Self::Ready;
        for name in operands.into_iter().filter(|(_, image)| image.is_some()).map(|(suffix, _)| layout.child(suffix)) {
            let deployment: Option<&Value> =
                observed.child(Kind::DEPLOYMENT, &name).filter(|deployment| is_current(deployment));
            if let Some(stuck) = deployment.and_then(|deployment| condition(deployment, "Progressing", "False")) {
                return Self::OperandFailed(format!(
                    "Deployment/{name} is stuck: {} See its pods.",
                    text(&stuck["message"])
                ));
            }
            if deployment.is_none_or(|deployment| deployment["status"]["availableReplicas"].as_u64() < Some(1)) {
                progress = Self::Starting;
            }
        }
        progress
    }

    pub fn kafka_is_ready(&self) -> bool {
        matches!(self, Self::Starting | Self::OperandFailed(_) | Self::Ready)
    }

    pub fn report(self, plan: &mut Plan<KafkaFleet>) {
        match self {
            Self::Installing => plan.wait("KafkaNotReady", "waiting for Strimzi to make the Kafka cluster ready"),
            Self::Updating(reason, version) => plan.wait(reason, format!("Strimzi is moving the cluster to {version}")),
            Self::Paused => {
                plan.wait("Paused", "Strimzi is paused by the Kafka's annotation strimzi.io/pause-reconciliation")
            }
            Self::Failed(message) => plan.block(Blocked::stall("KafkaFailed", message)),
            Self::Starting => plan.wait("OperandsNotReady", "Kafka is ready; waiting for the Deployments that use it"),
            Self::OperandFailed(message) => plan.block(Blocked::stall("OperandFailed", message)),
            Self::Ready => {}
        }
    }
}

fn is_current(object: &Value) -> bool {
    let seen: &Value = &object["status"]["observedGeneration"];
    !seen.is_null() && *seen == object["metadata"]["generation"]
}

/// Warnings share the list, so position means nothing.
fn condition<'a>(object: &'a Value, name: &str, status: &str) -> Option<&'a Value> {
    object["status"]["conditions"]
        .as_array()?
        .iter()
        .find(|condition| condition["type"] == name && condition["status"] == status)
}
