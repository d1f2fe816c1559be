//! The operator under every fault, on a real API server and a model of mongod.

use anyhow::Result;
use evenkeel::{Engine, Settings};
use evenkeel_testkit::faults::{self, Coverage, Scenario, Stage};
use serde_json::{Value, json};

use super::model::{Modelled, Set};
use crate::MongoDb;

pub fn password(value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "password"}, "stringData": {"password": value}})
}

pub fn set() -> Value {
    let mut set = super::resource(3);
    (set["apiVersion"], set["kind"], set["metadata"]) =
        (json!("mongodbcommunity.mongodb.com/v1"), json!("MongoDBCommunity"), json!({"name": "db"}));
    set
}

async fn run_by(operator: MongoDb) -> Result<Scenario<Set>> {
    faults::cluster()?.install(&Engine::default().with(MongoDb::default()).crds()).await?;
    let start = move |stage: Stage<Set>| {
        let (mut settings, config) = (Settings::default(), stage.config());
        settings.namespace = Some(stage.namespace().to_owned());
        settings.sharded = stage.is_shared();
        settings.lease = stage.is_shared().then(|| (stage.namespace().to_owned(), "evenkeel".to_owned()));
        let engine = Engine::default().with_driver(operator.clone(), move || Modelled(stage.clone()));
        async move { drop(engine.run(config, settings, std::future::pending()).await) }
    };
    // Who leads depends on the order in which pods came back.
    Ok(Scenario::new("mongodb", start).given(password("first")).ignoring("status.primary"))
}

async fn created() -> Result<Scenario<Set>> {
    Ok(run_by(MongoDb::default()).await?.create(set()))
}

async fn scenario() -> Result<Scenario<Set>> {
    let scale = |members: u32| json!({"spec": {"members": members}});
    let upgrade = json!({"spec": {"version": "8.0.24"}});
    Ok(created().await?.patch(password("second")).patch(scale(4)).patch(upgrade).patch(scale(2)).delete())
}

async fn with_new_key_and_port() -> Result<Scenario<Set>> {
    let (request, port) = (json!({"evenkeel.dev/rotate-keyfile": "1"}), json!({"net.port": 27018}));
    Ok(created().await?.patch(json!({"metadata": {"annotations": request}, "spec": {"additionalMongodConfig": port}})))
}

#[tokio::test]
async fn a_sample_of_faults_changes_nothing_about_a_new_key_and_port() -> Result<()> {
    with_new_key_and_port().await?.check(Coverage::Sample(4)).await?.ensure_at_least(1)
}

#[tokio::test]
#[ignore = "a long matrix"]
async fn no_fault_changes_anything_about_a_new_key_and_port() -> Result<()> {
    with_new_key_and_port().await?.check(Coverage::Thinned(5)).await?.ensure_at_least(100)
}

#[tokio::test]
async fn a_sample_of_faults_changes_nothing() -> Result<()> {
    scenario().await?.check(Coverage::Sample(12)).await?.ensure_at_least(1)
}

#[tokio::test]
#[ignore = "a long matrix"]
async fn no_fault_changes_anything() -> Result<()> {
    scenario().await?.check(Coverage::Thinned(5)).await?.ensure_at_least(200)
}

#[tokio::test]
async fn a_sample_of_handovers_between_shards_changes_nothing() -> Result<()> {
    scenario().await?.ignoring("hash-slot").check_handovers(Coverage::Sample(4)).await?.ensure_at_least(1)
}

#[tokio::test]
#[ignore = "a long matrix"]
async fn no_handover_between_shards_changes_anything() -> Result<()> {
    scenario().await?.ignoring("hash-slot").check_handovers(Coverage::Thinned(5)).await?.ensure_at_least(30)
}

#[tokio::test]
#[ignore = "a long matrix"]
async fn every_field_arrives_and_can_be_rolled_back() -> Result<()> {
    let mut other = password("another");
    other["metadata"]["name"] = json!("walked");
    let mut own = password("first");
    own["stringData"]["walked"] = json!("a third");
    let hints = json!({
        "spec.version": "8.0.24",
        "spec.automationConfig.replicaSet.settings": {"electionTimeoutMillis": 9000},
        "spec.automationConfig.processes": [{"name": "db-1", "disabled": true}],
        // These need TLS, or a user made by hand. The model has neither, and the node tier has both.
        "spec.security.tls.": null,
        "spec.externalAccess.": null,
        "ignoreUnknownUsers": null,
        // It needs the operator's own image.
        "spec.prometheus.": null,
        // It needs a log file.
        "spec.agent.logRotate.": null,
    });
    let scenario = created().await?.given(other).patch(own).ignoring("configurations");
    scenario.walk("MongoDBCommunity/db", &hints).await?.ensure_at_least(31)
}

#[tokio::test]
async fn a_connection_secrets_namespace_that_is_missing_is_named_and_holds_up_no_scaling() -> Result<()> {
    let operator = MongoDb { secret_namespaces: vec!["absent".to_owned()], ..MongoDb::default() };
    let mut set = set();
    set["spec"]["users"][0]["connectionStringSecretNamespace"] = json!("absent");
    let is_done = |set: &Value| {
        let status = &set["status"];
        status["currentMongoDBMembers"] == set["spec"]["members"] && status.to_string().contains("NamespaceMissing")
    };
    let scenario = run_by(operator).await?.create(set).patch(json!({"spec": {"members": 4}})).done_when(is_done);
    scenario.check(Coverage::Sample(0)).await.map(drop)
}
