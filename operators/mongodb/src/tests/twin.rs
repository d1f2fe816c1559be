//! Checks the model against mongod: both take each step, and must then say the same.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use evenkeel::{Dial, Dialer, Driver, Engine, Observed, Resource, Settings};
use evenkeel_testkit::{Cluster, eventually_within};
use parking_lot::Mutex;
use serde_json::json;

use super::model::{Set, askable};
use crate::MongoDb;
use crate::driver::MongoDriver;
use crate::layout::Layout;
use crate::report::{Report, State};
use crate::spec::Spec;
use crate::step::{Change, Step};

#[derive(Default)]
struct Findings {
    agreed: Vec<String>,
    disagreed: Vec<String>,
}

#[derive(Default)]
struct Twin {
    real: MongoDriver,
    /// As mongod last was, and then as it should be after `taken`.
    model: Set,
    taken: Option<String>,
    findings: Arc<Mutex<Findings>>,
}

/// What the model is meant to know. mongod chooses its own successor.
fn comparable(report: &Report, former_primary: Option<u32>) -> String {
    let mut users = report.users.clone().unwrap_or_default();
    users.sort_by_key(|user| user.name.clone());
    let leads_on =
        former_primary.map(|former| report.answer(former).is_some_and(|answer| answer.state == State::Primary));
    format!("{:?} {users:?} {leads_on:?}", report.config().map(|config| &config.members))
}

impl Driver<Spec> for Twin {
    type Report = Report;
    type Step = Step;

    async fn observe(&mut self, resource: &Resource<Spec>, observed: &Observed, dialer: &Dialer) -> Report {
        let (report, pods) = (self.real.observe(resource, observed, dialer).await, askable(resource, observed));
        let version = |ordinal: &u32| report.answer(*ordinal).map(|answer| answer.version.clone());
        self.model.running =
            pods.iter().filter_map(|(ordinal, uid)| Some((*ordinal, (uid.clone(), version(ordinal)?)))).collect();
        let (Some(config), Some((primary, _)), Some(users)) = (report.config(), report.primary(), &report.users) else {
            return report;
        };
        if let Some(step) = self.taken.take() {
            let former = step.strip_prefix("stepping down member ").and_then(|ordinal| ordinal.parse().ok());
            let (real, modelled) =
                (comparable(&report, former), comparable(&self.model.report(pods.into_iter()), former));
            let mut findings = self.findings.lock();
            if real == modelled {
                findings.agreed.push(step)
            } else {
                findings.disagreed.push(format!("{step}: {real} != {modelled}"))
            }
        }
        let layout = Layout::new(resource, "");
        self.model.members =
            config.members.iter().filter_map(|member| Some((layout.ordinal(&member.host)?, member.clone()))).collect();
        self.model.users = users.iter().map(|user| (user.clone(), None)).collect();
        (self.model.version, self.model.primary) = (config.version, Some(primary));
        report
    }

    async fn perform(&mut self, step: &Step) -> Result<(), impl Display> {
        // Before each removal, both are asked for three things that they must refuse.
        if let Step::Reconfigure { primary, version, host, change: Change::Remove, .. } = step {
            let own = self
                .model
                .members
                .iter()
                .find(|(ordinal, _)| ordinal == primary)
                .map(|(_, member)| member.host.clone());
            let (primary, own) = (*primary, own.unwrap_or_default());
            let remove = |version: i64, host: &String| Step::Reconfigure {
                primary,
                version,
                ordinal: primary,
                host: host.clone(),
                change: Change::Remove,
            };
            for wrong in [
                remove(*version, &own),
                remove(version - 1, host),
                Step::Initiate { ordinal: primary, set: "db".into(), host: own.clone() },
            ] {
                if self.real.perform(&wrong).await.is_ok() || self.model.apply(&wrong).is_ok() {
                    self.findings.lock().disagreed.push(format!("{wrong} was not refused"));
                }
            }
        }
        self.real.perform(step).await.map_err(|error| error.to_string())?;
        if let Err(refusal) = self.model.apply(step) {
            self.findings.lock().disagreed.push(format!("the model refused {step}: {refusal}"));
        }
        self.taken = Some(step.to_string());
        Ok::<(), String>(())
    }
}

#[tokio::test]
#[ignore = "it runs inside the node"]
async fn on_the_node_the_model_agrees_with_mongod() -> Result<()> {
    let cluster = Cluster::at(std::env::var("EVENKEEL_NODE").context("use `cargo xtask test --full`")?.as_ref());
    let (namespace, findings) = (cluster.namespace("twin-mongodb").await?, Arc::<Mutex<Findings>>::default());
    let shared = findings.clone();
    let engine =
        Engine::default().with_driver(MongoDb::default(), move || Twin { findings: shared.clone(), ..Twin::default() });
    cluster.install(&engine.crds()).await?;
    let mut settings = Settings::default();
    (settings.namespace, settings.dial) = (Some(namespace.name().to_owned()), Dial::Direct);
    let _running = tokio::spawn(engine.run(cluster.config().await?, settings, std::future::pending()));

    let mut set = super::faults::set();
    set["spec"]["additionalMongodConfig"] = json!({"setParameter.shutdownTimeoutMillisForSignaledShutdown": 100});
    namespace.apply(&super::faults::password("first")).await?;
    let roles = json!([{"name": "readWrite", "db": "shop"}]);
    for (pointer, value) in [
        ("/spec/members", json!(3)),
        ("/spec/users/0/roles", roles),
        ("/spec/additionalMongodConfig/setParameter.shutdownTimeoutMillisForSignaledShutdown", json!(101)),
        ("/spec/members", json!(1)),
        ("/spec/users", json!([])),
    ] {
        *set.pointer_mut(pointer).context("no such field")? = value;
        namespace.apply(&set).await?;
        eventually_within(Duration::from_secs(300), pointer, async || {
            let live = json!(namespace.api_for(&set).await?.get("db").await?);
            let status = &live["status"];
            ensure!(
                status["observedGeneration"] == live["metadata"]["generation"] && status["phase"] == "Running",
                "{status}"
            );
            Ok(())
        })
        .await?;
    }
    namespace.api_for(&set).await?.delete("db", &Default::default()).await?;
    let findings = findings.lock();
    assert_eq!(findings.disagreed, [""; 0]);
    for verb in ["initiating", "adding", "giving", "stepping", "removing", "creating", "updating", "dropping"] {
        assert!(findings.agreed.iter().any(|step| step.starts_with(verb)), "no {verb} in {:?}", findings.agreed);
    }
    Ok(())
}
