//! Two API groups may each have a kind of one name.

use anyhow::{Result, ensure};
use evenkeel::{Definition, Engine, Kind};
use evenkeel_testkit::eventually;
use serde_json::json;

use crate::harness::Rig;
use crate::scripted::{Scripted, manifest, run};

const FIRST: Kind = Kind::new("first.evenkeel.dev/v1", "Cluster", "clusters");
const SECOND: Kind = Kind::new("second.evenkeel.dev/v1", "Cluster", "clusters");

#[tokio::test]
async fn namesakes_are_both_served_and_neither_removes_the_others_children() -> Result<()> {
    let operator = |kind, child: &'static str| {
        Scripted::new(Definition::new(kind).children([Kind::SECRET]), move |_, plan| {
            plan.want(Kind::SECRET, child, json!({})).outlives_resource();
            Ok(())
        })
    };
    let rig = Rig::new("groups").await?;
    let _engine = run(&rig, Engine::default().with(operator(FIRST, "first")).with(operator(SECOND, "second"))).await?;
    let [first, second] = [FIRST, SECOND].map(|kind| manifest(kind, "groups"));
    for resource in [&first, &second] {
        rig.namespace.apply(resource).await?;
    }
    rig.sees_only("Secret", &["first", "second"]).await?;
    let uid = rig.get("Secret", "second").await?["metadata"]["uid"].take();

    rig.namespace.api_for(&first).await?.delete("s", &Default::default()).await?;
    rig.sees_only("Secret", &["second"]).await?;
    assert_eq!(rig.get("Secret", "second").await?["metadata"]["uid"], uid);
    eventually("the other to be ready", async || {
        let status = rig.namespace.api_for(&second).await?.get("s").await?.data["status"].take();
        ensure!(status["conditions"][0]["status"] == "True", "{status}");
        Ok(())
    })
    .await
}
