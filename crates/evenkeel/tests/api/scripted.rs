//! An operator whose plan is a function that the test gives.

use std::sync::Arc;

use anyhow::Result;
use evenkeel::{Definition, Dial, Engine, Kind, Observed, Operator, Plan, Resource, RunError, Stall};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use crate::harness::Rig;

pub const SCRIPT: Kind = Kind::new("test.evenkeel.dev/v1", "Script", "scripts");

type Planner = dyn Fn(&Observed, &mut Plan<Scripted>) -> Result<(), Stall> + Send + Sync;

pub struct Scripted(Definition, Arc<Planner>);

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub struct Spec {}

impl Scripted {
    pub fn new(
        definition: Definition,
        plan: impl Fn(&Observed, &mut Plan<Self>) -> Result<(), Stall> + Send + Sync + 'static,
    ) -> Self {
        Self(definition, Arc::new(plan))
    }
}

impl Operator for Scripted {
    type Spec = Spec;
    type Status = ();
    type Driver = ();

    fn definition(&self) -> Definition {
        self.0.clone()
    }

    fn plan(&self, _: &Resource<Spec>, observed: &Observed, _: &(), plan: &mut Plan<Self>) -> Result<(), Stall> {
        self.1(observed, plan)
    }
}

pub fn manifest(kind: Kind, namespace: &str) -> Value {
    let metadata = json!({"name": "s", "namespace": namespace});
    json!({"apiVersion": kind.api_version(), "kind": kind.to_string(), "metadata": metadata, "spec": {}})
}

pub async fn run(rig: &Rig, engine: Engine) -> Result<AbortOnDropHandle<Result<(), RunError>>> {
    rig.cluster.install(&engine.crds()).await?;
    let mut settings = rig.settings();
    settings.dial = Dial::Direct;
    Ok(AbortOnDropHandle::new(tokio::spawn(engine.run(rig.cluster.config().await?, settings, std::future::pending()))))
}
