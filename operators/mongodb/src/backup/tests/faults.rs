//! The three operators under every fault, on a real API server.

use std::convert::Infallible;
use std::fmt::Display;

use anyhow::Result;
use evenkeel::{Dialer, Driver, Engine, Observed, Resource, Settings};
use evenkeel_testkit::faults::{self, Coverage, Scenario, Stage};

use super::*;
use crate::Backups;
use crate::worker::Manifest;

/// Stands in for a worker, whose work is done as soon as its pod runs.
struct Prompt;

impl<Spec: Sync> Driver<Spec> for Prompt {
    type Report = Option<Report>;
    type Step = Infallible;

    async fn observe(&mut self, _: &Resource<Spec>, observed: &Observed, _: &Dialer) -> Option<Report> {
        observed.pods().find(|pod| pod.running && !pod.terminating)?;
        let (_, deployment) = observed.children(evenkeel::Kind::DEPLOYMENT).next()?;
        let mut report = Report { outcome: Some(done(&deployment["spec"]["template"])), ..protected() };
        report.listing.backups.push(Manifest::default());
        report.listing.backups[0].id = "first".to_owned();
        Some(report)
    }

    async fn perform(&mut self, step: &Infallible) -> Result<(), impl Display> {
        Err::<(), _>(*step)
    }
}

async fn scenario<O: Operator<Driver = WorkerDriver> + Clone>(name: &str, operator: O) -> Result<Scenario<()>> {
    faults::cluster()?.install(&settings().add_to(Engine::default()).crds()).await?;
    let start = move |stage: Stage<()>| {
        let (mut settings, engine) = (Settings::default(), Engine::default().with_driver(operator.clone(), || Prompt));
        settings.namespace = Some(stage.namespace().to_owned());
        async move { drop(engine.run(stage.config(), settings, std::future::pending()).await) }
    };
    Ok(surroundings().into_iter().fold(Scenario::new(name, start), Scenario::given))
}

async fn scenarios() -> Result<[Scenario<()>; 3]> {
    let is_over =
        |it: &Value| it["status"]["backup"] == "first" && it["status"]["children"].as_array().is_none_or(Vec::is_empty);
    let policy = resource("MongoDBBackupPolicy", json!({}));
    let edit = json!({"spec": {"keep": "7d", "verify": {"schedule": "@yearly"}}});
    let policies = scenario("backup-policy", Policies(settings())).await?.create(policy.clone()).patch(edit).delete();
    let backups =
        scenario("backup", Backups(settings())).await?.given(policy).create(resource("MongoDBBackup", json!({})));
    let restores = scenario("restore", Restores(settings())).await?.create(resource("MongoDBRestore", json!({})));
    Ok([policies, backups.done_when(is_over).delete(), restores.done_when(is_over).delete()])
}

#[tokio::test]
async fn a_sample_of_faults_changes_no_restore() -> Result<()> {
    let [.., restores] = scenarios().await?;
    restores.check(Coverage::Sample(4)).await?.ensure_at_least(1)
}

#[tokio::test]
#[ignore = "a long matrix"]
async fn no_fault_changes_anything() -> Result<()> {
    for scenario in scenarios().await? {
        scenario.check(Coverage::Thinned(2)).await?.ensure_at_least(20)?;
    }
    Ok(())
}
