//! A driver talks to what a tenant runs, and that may hang, or quote a password.

use std::collections::BTreeSet;
use std::fmt::Display;

use anyhow::Result;
use evenkeel::{Definition, Dialer, Driver, Engine, Kind, Observed, Operator, Plan, Resource, Stall};
use evenkeel_testkit::eventually;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use crate::harness::Rig;
use crate::scripted::run;

struct Callers;

#[derive(Default)]
struct Caller {
    password: String,
    /// Each that it has gone on with.
    passwords: BTreeSet<String>,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Spec {
    does: String,
}

impl Operator for Callers {
    type Spec = Spec;
    type Status = ();
    type Driver = Caller;

    fn definition(&self) -> Definition {
        Definition::new(Kind::new("test.evenkeel.dev/v1", "Caller", "callers")).inputs([Kind::SECRET, Kind::SERVICE])
    }

    fn plan(
        &self,
        resource: &Resource<Spec>,
        _: &Observed,
        report: &String,
        plan: &mut Plan<Self>,
    ) -> Result<(), Stall> {
        match resource.spec.does.as_str() {
            "quote" => plan.step("logging in"),
            "repeat" => plan.step("doing nothing"),
            "dial" | "recall" => plan.wait("Dialled", report),
            _ => {}
        }
        Ok(())
    }
}

impl Driver<Spec> for Caller {
    type Report = String;
    type Step = &'static str;

    async fn observe(&mut self, resource: &Resource<Spec>, observed: &Observed, dialer: &Dialer) -> String {
        self.password = String::from_utf8_lossy(&observed.secret("login", "password").unwrap_or_default()).into();
        self.passwords.insert(self.password.clone());
        match resource.spec.does.as_str() {
            "recall" => format!("went on with {:?}.", Vec::from_iter(self.passwords.iter().map(String::len))),
            "hang" => std::future::pending().await,
            "panic" => panic!("the spec asked for this panic"),
            // It only finds the address, and connects to nothing.
            _ => format!(
                "{:?}",
                dialer.service(observed, &resource.namespace, &resource.name, 80).await.map(|tunnel| tunnel.address())
            ),
        }
    }

    async fn perform(&mut self, step: &&'static str) -> Result<(), impl Display> {
        if *step == "doing nothing" { Ok(()) } else { Err(format!("{} is the wrong password", self.password)) }
    }
}

async fn started(namespace: &str) -> Result<(Rig, AbortOnDropHandle<Result<(), evenkeel::RunError>>)> {
    let rig = Rig::new(namespace).await?;
    let running = run(&rig, Engine::default().with(Callers)).await?;
    Ok((rig, running))
}

async fn says(rig: &Rig, name: &str, does: &str, text: &str) -> Result<Value> {
    rig.put("Caller", name, json!({"spec": {"does": does}})).await?;
    eventually(text, async || {
        let status = rig.get("Caller", name).await?["status"].take();
        anyhow::ensure!(status.to_string().contains(text), "it says {status}");
        Ok(status)
    })
    .await
}

#[tokio::test]
async fn more_hung_drivers_than_there_are_workers_hold_up_no_other_resource() -> Result<()> {
    let (rig, _engine) = started("hung").await?;
    for index in 0..40 {
        rig.put("Caller", &format!("hung-{index}"), json!({"spec": {"does": "hang"}})).await?;
    }
    says(&rig, "broken", "panic", "the driver panicked").await?;
    says(&rig, "well", "nothing", r#""reason":"Ready""#).await?;
    assert_eq!(rig.get("Caller", "hung-0").await?["status"], Value::Null);
    Ok(())
}

#[tokio::test]
async fn a_password_that_the_application_quotes_is_taken_out() -> Result<()> {
    let (rig, _engine) = started("quoted").await?;
    rig.put("Secret", "login", json!({"stringData": {"password": "hunter2"}})).await?;
    assert!(!says(&rig, "a", "quote", "<secret> is the wrong password").await?.to_string().contains("hunter2"));
    Ok(())
}

#[tokio::test]
async fn a_service_is_dialled_only_if_it_leads_to_its_own_namespaces_pods() -> Result<()> {
    let (rig, _engine) = started("dialled").await?;
    for (name, spec, outcome) in [
        ("own", json!({"ports": [{"port": 80}], "selector": {"app": "a"}}), "Ok(10.214."),
        (
            "alias",
            json!({"type": "ExternalName", "externalName": "localhost", "selector": {"app": "a"}}),
            "with a selector and",
        ),
        ("by-hand", json!({"ports": [{"port": 80}]}), "with a selector and"),
    ] {
        rig.put("Service", name, json!({"spec": spec})).await?;
        says(&rig, name, "dial", outcome).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_factory_that_panics_stalls_the_resource() -> Result<()> {
    let engine = Engine::default().with_driver(Callers, || -> Caller { panic!("the test asked for this panic") });
    let rig = Rig::new("factory").await?;
    let _engine = run(&rig, engine).await?;
    says(&rig, "a", "nothing", "the driver panicked").await.map(drop)
}

#[tokio::test]
async fn a_step_that_succeeds_and_changes_nothing_is_one_event_and_then_a_failure() -> Result<()> {
    let (rig, _engine) = started("futile").await?;
    says(&rig, "a", "repeat", "the application accepts it, but it has no effect").await?;
    assert_eq!(rig.events("Step").await?, ["doing nothing"]);
    Ok(())
}

#[tokio::test]
async fn a_driver_never_goes_on_without_an_input_that_exists() -> Result<()> {
    let rig = Rig::new("unfetched").await?;
    rig.put("Secret", "login", json!({"stringData": {"password": "hunter2"}})).await?;
    let _engine = run(&rig, Engine::default().with(Callers)).await?;
    says(&rig, "a", "recall", "went on with [7].").await.map(drop)
}
