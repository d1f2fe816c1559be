use evenkeel_testkit::faults::{Coverage, Objects, Write};
use evenkeel_upgrade::UpgradePolicies;

use super::*;

/// Installs each channel's one release, and records the order.
#[derive(Default)]
struct Olm {
    channels: Vec<String>,
}

impl Model for Olm {
    fn state(&self) -> Value {
        json!(self.channels)
    }

    fn react(&self, objects: &Objects) -> Vec<Write> {
        let Some(subscription) = objects.get("Subscription/client") else { return Vec::new() };
        let version =
            format!("{}.1", subscription["spec"]["channel"].as_str().unwrap_or_default().trim_start_matches("stable-"));
        let name = format!("client.v{version}");
        let spec = json!({"displayName": "client", "install": {"strategy": "deployment"}, "version": version});
        let wanted = [
            object("OperatorCondition", &name, json!({"spec": {"deployments": ["client"]}})),
            object("ClusterServiceVersion", &name, json!({"spec": spec, "status": {"phase": "Succeeded"}})),
        ];
        let is_missing = |object: &Value| {
            objects.of(object["kind"].as_str().unwrap_or_default()).all(|live| live["metadata"]["name"] != name)
        };
        let status = json!({"installedCSV": name, "lastUpdated": "2026-01-01T00:00:00Z"});
        let old = objects
            .of("ClusterServiceVersion")
            .chain(objects.of("OperatorCondition"))
            .filter(|old| old["metadata"]["name"] != name);
        let mut writes: Vec<Write> = wanted.into_iter().filter(is_missing).map(Write::Create).collect();
        writes.extend(
            (subscription["status"]["installedCSV"] != name).then(|| Write::Status(subscription.clone(), status)),
        );
        writes.extend(old.cloned().map(Write::Delete));
        writes
    }

    fn notice(&mut self, _: Option<&Value>, after: Option<&Value>) -> Result<()> {
        self.channels.extend(after.and_then(|object| object["spec"]["channel"].as_str()).map(str::to_owned));
        self.channels.dedup();
        Ok(())
    }
}

async fn created() -> Result<Scenario<Olm>> {
    let spec = json!({"name": "client", "channel": "stable-4.14", "source": "catalog", "sourceNamespace": "default"});
    let policy = json!({"spec": {"package": "client", "platform": "None", "desired": {"version": "4.14"}}});
    let scenario = scenario("upgrade", || Engine::default().with(UpgradePolicies::default())).await?;
    Ok(scenario.given(object("Subscription", "client", json!({"spec": spec}))).create(object(
        "UpgradePolicy",
        "client",
        policy,
    )))
}

/// A policy has no size, so several steps at once stand for scaling.
async fn changed() -> Result<Scenario<Olm>> {
    let wish = |version: &str| json!({"spec": {"desired": {"version": version}}});
    Ok(created().await?.patch(wish("4.15")).patch(wish("4.17")).patch(wish("4.16")).delete())
}

#[tokio::test]
async fn a_sample_of_faults_changes_nothing() -> Result<()> {
    changed().await?.check(Coverage::Sample(12)).await?.ensure_at_least(1)
}

#[tokio::test]
#[ignore = "a long matrix"]
async fn no_fault_changes_anything() -> Result<()> {
    changed().await?.check(Coverage::All).await?.ensure_at_least(100)
}

#[tokio::test]
#[ignore = "a long matrix"]
async fn every_field_arrives_and_can_be_rolled_back() -> Result<()> {
    // A channel never steps back, so nothing here may move it, and a path matters only for a move.
    let hints = json!({"desired.version": "4.13", "spec.path": null});
    created().await?.walk("UpgradePolicy/client", &hints).await?.ensure_at_least(5)
}
