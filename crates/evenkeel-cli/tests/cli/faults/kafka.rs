use std::convert::Infallible;
use std::fmt::Display;

use evenkeel::{Dialer, Driver, Observed, Resource};
use evenkeel_kafka::KafkaFleet;
use evenkeel_kafka::canary::Report;
use evenkeel_testkit::faults::{Coverage, Objects, Write};

use super::*;

/// Says that each Kafka, node pool and user is ready, and runs nothing.
#[derive(Default)]
struct Strimzi;

impl Model for Strimzi {
    fn react(&self, objects: &Objects) -> Vec<Write> {
        let answer = |object: &Value| {
            let generation = &object["metadata"]["generation"];
            let mut status =
                json!({"observedGeneration": generation, "conditions": [{"type": "Ready", "status": "True"}]});
            if let Some(version) = object.pointer("/spec/kafka/version") {
                (status["kafkaVersion"], status["listeners"]) = (version.clone(), xtask::fleet::strimzi::listeners());
            }
            (object["status"]["observedGeneration"] != *generation).then(|| Write::Status(object.clone(), status))
        };
        ["Kafka", "KafkaNodePool", "KafkaUser"]
            .into_iter()
            .flat_map(|kind| objects.of(kind))
            .filter_map(answer)
            .collect()
    }
}

/// Stands in for a canary that has nothing to move.
struct Canary;

impl<Spec: Sync> Driver<Spec> for Canary {
    type Report = Option<Report>;
    type Step = Infallible;

    async fn observe(&mut self, _: &Resource<Spec>, observed: &Observed, _: &Dialer) -> Option<Report> {
        let deployment = observed.child(evenkeel::Kind::DEPLOYMENT, "events-evenkeel-canary")?;
        // A task has the field `brokers` too.
        serde_json::from_str(deployment["spec"]["template"]["spec"]["containers"][0]["args"][1].as_str()?).ok()
    }

    async fn perform(&mut self, step: &Infallible) -> Result<(), impl Display> {
        Err::<(), _>(*step)
    }
}

async fn created() -> Result<Scenario<Strimzi>> {
    let engine = || {
        let mut fleet = KafkaFleet::default();
        (fleet.canary_image, fleet.admin_image) = (Some("canary:1".to_owned()), Some("admin:1".to_owned()));
        fleet.own_image = Some("evenkeel:1".to_owned());
        Engine::default().with_driver(fleet, || Canary)
    };
    let mut kafka = xtask::fleet::manifest(0);
    kafka["metadata"] = json!({"name": "events"});
    kafka["spec"]["capacity"]["maxPartitions"] = 2000.into();
    let secret = object("Secret", "walked", json!({"stringData": {"walked": "another value"}}));
    Ok(scenario("kafka", engine).await?.given(secret).create(kafka))
}

async fn changed() -> Result<Scenario<Strimzi>> {
    let secret = json!({"spec": {"oauth": {"clientSecret": "another"}}});
    let scale = json!({"spec": {"capacity": {"maxDataRetentionSize": "300Gi", "totalMaxConnections": 900, "maxPartitions": 100}}});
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
async fn a_sample_of_handovers_between_shards_changes_nothing() -> Result<()> {
    changed().await?.ignoring("hash-slot").check_handovers(Coverage::Sample(5)).await?.ensure_at_least(1)
}

#[tokio::test]
#[ignore = "a long matrix"]
async fn no_handover_between_shards_changes_anything() -> Result<()> {
    changed().await?.ignoring("hash-slot").check_handovers(Coverage::Thinned(3)).await?.ensure_at_least(40)
}

#[tokio::test]
#[ignore = "a long matrix"]
async fn every_field_arrives_and_can_be_rolled_back() -> Result<()> {
    // Volumes never shrink, and this instance has OAuth, which rules anonymous clients out.
    let hints = json!({"maxDataRetentionSize": "5Ti", "maxDataRetentionPeriod": "P3D", "allowAnonymous": null});
    created().await?.ignoring("storage.volumes[0].size").walk("ManagedKafka/events", &hints).await?.ensure_at_least(21)
}
