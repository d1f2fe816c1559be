//! The operators that have no application, under every fault. The others' scenarios are beside their models.

mod broken;
mod expose;
mod kafka;
mod upgrade;

use anyhow::Result;
use evenkeel::{Engine, Settings};
use evenkeel_testkit::faults::{self, Model, Scenario, Stage};
use serde_json::{Value, json};
use xtask::crds;

async fn scenario<M: Model>(name: &str, engine: fn() -> Engine) -> Result<Scenario<M>> {
    static PREPARED: tokio::sync::OnceCell<()> = tokio::sync::OnceCell::const_new();
    let prepare = async || {
        let cluster = faults::cluster()?;
        for crds in [crds::ROUTE, crds::STRIMZI, crds::OLM] {
            crds.install(&cluster).await?;
        }
        anyhow::ensure!(crate::evenkeel_on(&cluster, "install --crds-only --operators=kafka,upgrade", "")?.success);
        Ok(())
    };
    PREPARED.get_or_try_init(prepare).await?;
    Ok(Scenario::new(name, move |stage: Stage<M>| async move {
        let mut settings = Settings::default();
        settings.namespace = Some(stage.namespace().to_owned());
        settings.sharded = stage.is_shared();
        settings.lease = stage.is_shared().then(|| (stage.namespace().to_owned(), "evenkeel".to_owned()));
        engine().run(stage.config(), settings, std::future::pending()).await.ok();
    }))
}

fn object(kind: &str, name: &str, mut body: Value) -> Value {
    (body["apiVersion"], body["kind"], body["metadata"]["name"]) =
        (json!(crate::stage::api_version(kind)), json!(kind), json!(name));
    body
}
