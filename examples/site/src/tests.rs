use evenkeel::{Engine, Settings};
use evenkeel_testkit::faults::{self, Coverage, Scenario, Stage};
use serde_json::{Value, json};

use crate::site::Site;

fn site(page: &str) -> Value {
    json!({"apiVersion": "tutorial.evenkeel.dev/v1", "kind": "Site", "metadata": {"name": "hello"}, "spec": {"page": page}})
}

#[test]
fn an_empty_page_is_refused() {
    let rehearsal = evenkeel::rehearse(&Site, &site(""), &[], &());
    assert_eq!(rehearsal.ready, (Some(false), "InvalidSpec"));
}

#[tokio::test]
async fn faults_change_nothing() -> anyhow::Result<()> {
    faults::cluster()?.install(&Engine::default().with(Site).crds()).await?;
    let operator = async |stage: Stage| {
        let mut settings = Settings::default();
        settings.namespace = Some(stage.namespace().to_owned());
        Engine::default().with(Site).run(stage.config(), settings, std::future::pending()).await.ok();
    };
    let scenario = Scenario::new("site", operator).create(site("Hello")).patch(json!({"spec": {"gzip": true}}));
    scenario.delete().check(Coverage::Sample(3)).await?.ensure_at_least(3)
}
