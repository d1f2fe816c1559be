//! A driver talks to what a tenant runs, and that may hang, or quote a password.

use std::fmt::Display;

use anyhow::Result;
use evenkeel::{Definition, Dial, Dialer, Driver, Engine, Kind, Observed, Operator, Plan, Resource, Stall};
use evenkeel_testkit::eventually;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use crate::harness::Rig;

struct Callers;

#[derive(Default)]
struct Caller(String);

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
            "dial" => plan.wait("Dialled", report),
            _ => {}
        }
        Ok(())
    }
}

impl Driver<Spec> for Caller {
    type Report = String;
    type Step = &'static str;

    async fn observe(&mut self, resource: &Resource<Spec>, observed: &Observed, dialer: &Dialer) -> String {
        self.0 = String::from_utf8_lossy(&observed.secret("login", "password").unwrap_or_default()).into();
        match resource.spec.does.as_str() {
            "hang" => std::future::pending().await,
            "panic" => panic!("the spec asked for this panic"),
            // It only finds the address, and connects to nothing.
            _ => format!(
                "{:?}",
                dialer.service(observed, &resource.namespace, &resource.name, 80).await.map(|tunnel| tunnel.address())
            ),
        }
    }

    async fn perform(&mut self, _: &&'static str) -> Result<(), impl Display> {
        Err(format!("{} is the wrong password", self.0))
    }
}

async fn started(namespace: &str) -> Result<(Rig, AbortOnDropHandle<Result<(), evenkeel::RunError>>)> {
    let (rig, engine) = (Rig::new(namespace).await?, Engine::default().with(Callers));
    rig.cluster.install(&engine.crds()).await?;
    let mut settings = rig.settings();
    settings.dial = Dial::Direct;
    let running = tokio::spawn(engine.run(rig.cluster.config().await?, settings, std::future::pending()));
    Ok((rig, AbortOnDropHandle::new(running)))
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
