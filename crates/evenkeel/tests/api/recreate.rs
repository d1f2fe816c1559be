use anyhow::{Result, ensure};
use evenkeel_testkit::eventually;
use kube::api::DeleteParams;
use serde_json::{Value, json};

use crate::harness::*;

fn set(size: &str) -> Value {
    let mut set = workload("StatefulSet", json!({"env": [{"name": "OURS", "value": "1"}]}));
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}});
    set["body"]["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": claim}]);
    (set["body"]["spec"]["replicas"], set["recreatable"]) = (1.into(), true.into());
    json!([set])
}

/// A running StatefulSet that three other managers have written to, and that has a change pending.
async fn shared(namespace: &str) -> Result<(Rig, Value)> {
    let mut rig = Rig::with(namespace, set("1Gi")).await?;
    rig.restart("statefulset/app").await?;
    rig.edit("StatefulSet", "app", json!({"metadata": {"labels": {"team": "a"}}, "spec": {"minReadySeconds": 1}}))
        .await?;
    let containers = json!([{"name": "proxy", "image": "proxy:1"}, {"name": "app", "env": [{"name": "THEIRS"}]}]);
    rig.put("StatefulSet", "app", json!({"spec": {"template": {"spec": {"containers": containers}}}})).await?;
    rolled_out(&rig).await?;
    rig.stop().await?;
    rig.operator.revision = 1;
    rig.start()?;
    rig.settle().await?;
    let state = state(&rig).await?;
    Ok((rig, state))
}

async fn rolled_out(rig: &Rig) -> Result<()> {
    eventually("the rollout", async || {
        rig.run_pods().await?;
        let set = rig.get("StatefulSet", "app").await?;
        ensure!(set["status"]["observedGeneration"] == set["metadata"]["generation"], "it has not begun");
        ensure!(set["status"]["currentRevision"] == set["status"]["updateRevision"], "it has not ended");
        Ok(())
    })
    .await
}

/// All that a new StatefulSet must leave as it was.
async fn state(rig: &Rig) -> Result<Value> {
    let set = rig.get("StatefulSet", "app").await?;
    let entries = set["metadata"]["managedFields"].as_array().into_iter().flatten();
    let mut managers: Vec<String> = (entries.filter(|entry| entry["subresource"] != "status"))
        .map(|entry| format!("{} {}", entry["manager"], entry["fieldsV1"]))
        .collect();
    managers.sort();
    Ok(json!([
        [set["spec"]["template"], set["spec"]["minReadySeconds"], set["metadata"]["labels"]],
        managers,
        rig.names("ControllerRevision").await?,
        rig.get("Pod", "app-0").await?["metadata"]["uid"],
    ]))
}

async fn sees_state(rig: &Rig, expected: &Value) -> Result<()> {
    eventually("the same state", async || {
        let found = state(rig).await?;
        ensure!(found == *expected, "it is\n{found}\nand was\n{expected}");
        Ok(())
    })
    .await?;
    rig.told(NAME, "Ready", "").await.map(drop)
}

const SIZE: &str = "/spec/volumeClaimTemplates/0/spec/resources/requests/storage";

#[tokio::test]
async fn other_managers_fields_and_the_pods_outlive_a_remaking_with_a_crash_after_every_write() -> Result<()> {
    let (mut rig, before) = shared("recreate").await?;
    rig.stop().await?;
    rig.apply(NAME, json!({"children": set("2Gi")})).await?;
    // A start that stores nothing is allowed one request more the next time: some are refused, or are dry runs.
    let (mut allowed, mut crashes) = (1, 0);
    while rig.status(NAME).await.map_or(true, |status| status["conditions"][0]["status"] != "True") {
        let audit = rig.cluster.audit()?;
        rig.proxy.limit_writes(Some(allowed));
        rig.start()?;
        let ready = async || rig.told(NAME, "Ready", "").await;
        tokio::select! { () = rig.proxy.write_held() => crashes += 1, ready = ready() => drop(ready?) }
        rig.crash();
        let requests = audit.requests_by(&rig.agent()).await?;
        let has_moved = requests.iter().any(|request| request.to_string() == "delete statefulsets app");
        allowed = if has_moved { 1 } else { allowed + 1 };
    }
    assert!(crashes >= 5, "it crashed only {crashes} times");
    rig.proxy.limit_writes(None);
    rig.start()?;
    rig.sees("StatefulSet", "app", SIZE, "2Gi").await?;
    sees_state(&rig, &before).await?;
    rig.assert_quiet().await
}

#[tokio::test]
async fn they_outlive_an_orphaning_delete_by_hand_but_not_one_that_takes_the_pods() -> Result<()> {
    let (rig, before) = shared("recreate-by-hand").await?;
    for how in [DeleteParams::orphan(), DeleteParams::foreground()] {
        sees_state(&rig, &before).await?;
        let old = rig.get("StatefulSet", "app").await?["metadata"]["uid"].take();
        rig.api("StatefulSet").await?.delete("app", &how).await?;
        eventually("a successor", async || {
            ensure!(rig.get("StatefulSet", "app").await?["metadata"]["uid"] != old, "there is none yet");
            Ok(())
        })
        .await?;
    }
    rig.sees("StatefulSet", "app", "/metadata/labels/team", Value::Null).await
}

#[tokio::test]
async fn a_restart_by_hand_is_read_from_the_pods_if_the_engine_was_down() -> Result<()> {
    let mut rig = Rig::new("recreate-unseen").await?;
    rig.operator.pods = true;
    rig.start()?;
    rig.want(set("1Gi")).await?;
    rig.restart("statefulset/app").await?;
    rolled_out(&rig).await?;
    let before = state(&rig).await?;
    rig.stop().await?;
    rig.api("StatefulSet").await?.delete("app", &DeleteParams::orphan()).await?;
    rig.sees_only("StatefulSet", &[]).await?;
    rig.sees("Pod", "app-0", "/metadata/ownerReferences", Value::Null).await?;
    rig.start()?;
    sees_state(&rig, &before).await
}
