use anyhow::Result;
use evenkeel::Engine;
use serde_json::{Value, json};

use crate::harness::*;

const GRACE: &str = "/spec/template/spec/terminationGracePeriodSeconds";

fn children(kind: &str, replicas: u32, image: &str) -> Value {
    let mut app = workload(kind, json!({"image": image, "ports": [{"containerPort": 80}], "resources": {}}));
    (app["body"]["spec"]["replicas"], app["restartsOn"]) = (replicas.into(), "login".into());
    json!([app])
}

/// A ready resource that revision 0 made, and revision 1 about to start.
async fn before_upgrade(namespace: &str, children: Value) -> Result<Rig> {
    let mut rig = Rig::new(namespace).await?;
    rig.put("Secret", "login", json!({"stringData": {"password": "first"}})).await?;
    rig.start()?;
    rig.want(children).await?;
    rig.run_pods().await?;
    rig.stop().await?;
    rig.operator.revision = 1;
    Ok(rig)
}

async fn upgraded(namespace: &str, kind: &str) -> Result<Rig> {
    let mut rig = before_upgrade(namespace, children(kind, 1, "app:1")).await?;
    let before = rig.get(kind, "app").await?["spec"].take();
    rig.start()?;
    rig.sees(kind, "app", "/metadata/annotations/evenkeel.dev~1revision", "1").await?;
    assert_eq!(rig.get(kind, "app").await?["spec"], before);
    Ok(rig)
}

#[tokio::test]
async fn a_better_default_waits_through_scaling_and_further_releases_and_goes_with_the_next_restart() -> Result<()> {
    for (namespace, kind) in [("pending-set", "StatefulSet"), ("pending-deployment", "Deployment")] {
        let mut rig = upgraded(namespace, kind).await?;
        rig.want(children(kind, 2, "app:1")).await?;
        rig.run_pods().await?;
        assert_eq!(rig.cost_of_standing_still().await?, [vec![], vec!["get secrets login"]]);
        let change = "changed spec.terminationGracePeriodSeconds";
        assert_eq!(
            rig.events("RestartPending").await?,
            [format!("{kind}/app keeps its pods until their next restart; this release has {change}")]
        );

        rig.stop().await?;
        rig.operator.revision = 2;
        let resource = rig.get("Bundle", NAME).await?;
        let manifest = json!({
            "apiVersion": resource["apiVersion"],
            "kind": "Bundle",
            "metadata": {"name": NAME, "namespace": namespace},
            "spec": resource["spec"],
        });
        let engine = Engine::default().with(rig.operator.clone());
        let preview = engine.preview(rig.proxy.config()?, rig.settings(), &[manifest]).await?;
        assert_eq!(
            (preview.changes.len(), &*preview.resources[0].pending),
            (0, &[format!("{kind}/app: {change}")][..])
        );
        rig.start()?;
        rig.settle().await?;
        assert_eq!(rig.get(kind, "app").await?.pointer(GRACE).unwrap(), 30);

        rig.want(children(kind, 2, "app:2")).await?;
        rig.sees(kind, "app", GRACE, 2).await?;
        rig.sees(kind, "app", "/metadata/annotations/evenkeel.dev~1pending", Value::Null).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_restart_by_hand_or_a_rivals_edit_releases_it() -> Result<()> {
    let rig = upgraded("pending-restart", "StatefulSet").await?;
    rig.restart("statefulset/app").await?;
    rig.sees("StatefulSet", "app", GRACE, 1).await?;

    let rig = upgraded("pending-rival", "StatefulSet").await?;
    rig.cluster.kubectl(&["set", "image", "--namespace=pending-rival", "statefulset/app", "app=other"], "").await?;
    rig.sees("StatefulSet", "app", GRACE, 1).await?;
    rig.sees("StatefulSet", "app", "/spec/template/spec/containers/0/image", "app:1").await
}

#[tokio::test]
async fn a_plan_that_comes_to_need_the_same_template_releases_it() -> Result<()> {
    let rig = upgraded("pending-needed", "StatefulSet").await?;
    rig.settle().await?;
    let mut needy = children("StatefulSet", 1, "app:1");
    needy[0]["needsTemplate"] = true.into();
    rig.want(needy).await?;
    rig.sees("StatefulSet", "app", GRACE, 1).await
}

#[tokio::test]
async fn what_the_user_changed_during_the_upgrade_does_not_wait() -> Result<()> {
    let mut rig = before_upgrade("pending-spec", children("StatefulSet", 1, "app:1")).await?;
    rig.apply(NAME, json!({"children": children("StatefulSet", 1, "app:2")})).await?;
    rig.start()?;
    rig.sees("StatefulSet", "app", "/spec/template/spec/containers/0/image", "app:2").await?;

    let mut rig = before_upgrade("pending-input", children("StatefulSet", 1, "app:1")).await?;
    rig.put("Secret", "login", json!({"stringData": {"password": "second"}})).await?;
    rig.start()?;
    rig.sees("StatefulSet", "app", GRACE, 1).await
}

#[tokio::test]
async fn a_workload_that_does_not_run_gets_it_at_once_and_a_job_is_not_run_again() -> Result<()> {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "app", "image": "app:1"}]});
    let job = json!({"kind": "Job", "name": "j", "body": {"spec": {"template": {"spec": pod}}}});
    let mut down = workload("Deployment", json!({}));
    down["body"]["spec"]["replicas"] = json!(1);
    let mut rig = Rig::with("pending-down", json!([job, down])).await?;
    let uid = rig.get("Job", "j").await?["metadata"]["uid"].take();
    rig.stop().await?;
    rig.operator.revision = 1;
    rig.start()?;
    rig.sees("Deployment", "app", GRACE, 1).await?;
    rig.sees("Job", "j", "/metadata/annotations/evenkeel.dev~1revision", "1").await?;
    assert_eq!(
        (rig.get("Job", "j").await?["metadata"]["uid"].take(), rig.events("RestartPending").await?),
        (uid, vec![])
    );
    Ok(())
}

#[tokio::test]
async fn nor_does_an_edit_that_is_held_up_or_a_password_inside_a_file() -> Result<()> {
    let mut rig = before_upgrade("pending-held", children("StatefulSet", 1, "app:1")).await?;
    let mut edited = children("StatefulSet", 1, "app:2");
    edited[0]["restartsOn"] = "later".into();
    rig.apply(NAME, json!({"children": edited})).await?;
    rig.start()?;
    rig.told(NAME, "Stalled", "later").await?;
    rig.put("Secret", "later", json!({"stringData": {"password": "first"}})).await?;
    rig.sees("StatefulSet", "app", "/spec/template/spec/containers/0/image", "app:2").await?;

    let mut in_file = children("StatefulSet", 1, "app:1");
    in_file[0]["inFile"] = true.into();
    let mut rig = before_upgrade("pending-file", in_file).await?;
    rig.next_second().await?;
    rig.put("Secret", "login", json!({"stringData": {"password": "second"}})).await?;
    rig.start()?;
    rig.sees("StatefulSet", "app", GRACE, 1).await
}
