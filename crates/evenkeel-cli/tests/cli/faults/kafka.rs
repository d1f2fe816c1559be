use evenkeel_kafka::KafkaFleet;
use evenkeel_testkit::faults::{Coverage, Objects, Write};

use super::*;

/// Says that each Kafka and node pool is ready, and runs nothing.
#[derive(Default)]
struct Strimzi;

impl Model for Strimzi {
    fn react(&self, objects: &Objects) -> Vec<Write> {
        let answer = |object: &Value| {
            let generation = &object["metadata"]["generation"];
            let mut status =
                json!({"observedGeneration": generation, "conditions": [{"type": "Ready", "status": "True"}]});
            object.pointer("/spec/kafka/version").inspect(|version| status["kafkaVersion"] = json!(version));
            (object["status"]["observedGeneration"] != *generation).then(|| Write::Status(object.clone(), status))
        };
        objects.of("Kafka").chain(objects.of("KafkaNodePool")).filter_map(answer).collect()
    }
}

async fn created() -> Result<Scenario<Strimzi>> {
    let engine = || {
        let mut fleet = KafkaFleet::default();
        (fleet.canary_image, fleet.admin_image) = (Some("canary:1".to_owned()), Some("admin:1".to_owned()));
        Engine::default().with(fleet)
    };
    let mut kafka = xtask::fleet::manifest(0);
    kafka["metadata"] = json!({"name": "events"});
    let secret = object("Secret", "walked", json!({"stringData": {"walked": "another value"}}));
    Ok(scenario("kafka", engine).await?.given(secret).create(kafka))
}

async fn changed() -> Result<Scenario<Strimzi>> {
    let secret = json!({"spec": {"oauth": {"clientSecret": "another"}}});
    let scale = json!({"spec": {"capacity": {"maxDataRetentionSize": "300Gi", "totalMaxConnections": 900}}});
    Ok(created().await?.patch(secret).patch(scale).delete())
}

#[tokio::test]
async fn a_sample_of_faults_changes_nothing() -> Result<()> {
    changed().await?.check(Coverage::Sample(12)).await?.ensure_at_least(1)
}

#[tokio::test]
#[ignore = "a long matrix"]
async fn no_fault_changes_anything() -> Result<()> {
    changed().await?.check(Coverage::Thinned(3)).await?.ensure_at_least(200)
}

#[tokio::test]
#[ignore = "a long matrix"]
async fn every_field_arrives_and_can_be_rolled_back() -> Result<()> {
    // Volumes and brokers never shrink, and this instance has OAuth, which rules anonymous clients out.
    let hints = json!({"maxDataRetentionSize": "5Ti", "maxPartitions": null, "allowAnonymous": null});
    created().await?.ignoring("storage.volumes[0].size").walk("ManagedKafka/events", &hints).await?.ensure_at_least(21)
}
