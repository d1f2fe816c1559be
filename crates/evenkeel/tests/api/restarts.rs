use anyhow::Result;
use serde_json::{Value, json};

use crate::harness::*;

fn stateful_set(order: [&str; 2], memory: &str) -> Value {
    let env = order.map(|name| json!({"name": name, "value": "x"}));
    let mounts = order.map(|name| json!({"name": name, "mountPath": format!("/{name}")}));
    let mut set = workload(
        "StatefulSet",
        json!({"env": env, "volumeMounts": mounts, "resources": {"limits": {"memory": memory}}}),
    );
    set["body"]["spec"]["template"]["spec"]["volumes"] = json!(order.map(|name| json!({"name": name, "emptyDir": {}})));
    set
}

async fn revisions(rig: &Rig) -> Result<usize> {
    rig.told(NAME, "Ready", "").await?;
    Ok(rig.names("ControllerRevision").await?.len())
}

#[tokio::test]
async fn another_order_or_spelling_rolls_nothing() -> Result<()> {
    let rig = Rig::with("spelling", json!([stateful_set(["b", "a"], "1Gi")])).await?;
    let audit = rig.cluster.audit()?;
    rig.want(json!([stateful_set(["a", "b"], "1Gi")])).await?;
    assert_eq!(rig.requests_for(&audit, "statefulsets").await?, [""; 0]);
    rig.want(json!([stateful_set(["a", "b"], "1073741824")])).await?;
    assert_eq!((revisions(&rig).await?, rig.events("Restart").await?), (1, vec![]));

    rig.want(json!([stateful_set(["a", "b"], "2Gi")])).await?;
    assert_eq!(revisions(&rig).await?, 2);
    assert_eq!(
        rig.events("Restart").await?,
        ["StatefulSet/app gets new pods: changed spec.containers[app].resources.limits.memory"]
    );
    Ok(())
}

#[tokio::test]
async fn adopting_an_equivalent_workload_rolls_nothing() -> Result<()> {
    let mut rig = Rig::new("equivalent").await?;
    let mut theirs = stateful_set(["b", "a"], "1073741824")["body"].take();
    theirs["metadata"] = json!({"annotations": {"evenkeel.dev/adopt": "true"}});
    rig.put("StatefulSet", "app", theirs).await?;
    rig.cluster.kubectl(&["rollout", "restart", "--namespace=equivalent", "statefulset/app"], "").await?;
    rig.sees("StatefulSet", "app", "/status/observedGeneration", 2).await?;
    let before = rig.names("ControllerRevision").await?.len();
    rig.start()?;
    rig.want(json!([stateful_set(["a", "b"], "1Gi")])).await?;
    assert_eq!(revisions(&rig).await?, before);
    rig.assert_quiet().await
}

#[tokio::test]
async fn pods_restart_for_the_one_key_that_they_read_and_the_revision_says_so() -> Result<()> {
    let mut set = workload("StatefulSet", json!({}));
    set["restartsOn"] = json!("login");
    let mut rig = Rig::new("restarts-on").await?;
    let login = |password: &str, other: &str| json!({"stringData": {"password": password, "other": other}});
    rig.put("Secret", "login", login("first", "a")).await?;
    rig.start()?;
    rig.want(json!([set])).await?;
    rig.told(NAME, "Ready", "").await?;
    let inputs = "/spec/template/metadata/annotations/evenkeel.dev~1inputs";
    let digest = rig.get("StatefulSet", "app").await?.pointer(inputs).cloned().unwrap();

    rig.put("Secret", "login", login("first", "b")).await?;
    rig.stop().await?;
    rig.start()?;
    rig.want(json!([{"kind": "StatefulSet", "name": "app", "hold": true}])).await?;
    rig.want(json!([set])).await?;
    assert_eq!(revisions(&rig).await?, 1);

    rig.put("Secret", "login", login("second", "b")).await?;
    let reason = "/metadata/annotations/evenkeel.dev~1restart-reason";
    rig.sees("StatefulSet", "app", reason, "changed Secret/login").await?;
    rig.sees("StatefulSet", "app", "/status/observedGeneration", 2).await?;
    let revision = rig.get("StatefulSet", "app").await?["status"]["updateRevision"].take();
    rig.sees("ControllerRevision", revision.as_str().unwrap(), reason, "changed Secret/login").await?;

    // The digest is keyed: the same password gives another in another resource.
    let mut other = Rig::new("restarts-on-too").await?;
    other.put("Secret", "login", login("first", "a")).await?;
    other.start()?;
    other.want(json!([set])).await?;
    other.told(NAME, "Ready", "").await?;
    assert_ne!(other.get("StatefulSet", "app").await?.pointer(inputs).unwrap(), &digest);
    Ok(())
}

#[tokio::test]
async fn a_job_is_made_anew_only_if_the_new_one_is_valid() -> Result<()> {
    let job = |zone: &str| {
        let containers = json!([{"name": "app", "image": "app:1"}]);
        let pod = json!({"restartPolicy": "Never", "nodeSelector": {"zone": zone}, "containers": containers});
        json!([{"kind": "Job", "name": "j", "body": {"spec": {"template": {"spec": pod}}}}])
    };
    let rig = Rig::with("remade", job("a")).await?;
    let first = rig.get("Job", "j").await?;
    rig.want(job("not a label")).await?;
    rig.told(NAME, "Stalled", "cannot replace Job/j").await?;
    rig.told(NAME, "Stalled", "spec.template.spec.nodeSelector").await?;
    assert_eq!(rig.get("Job", "j").await?["metadata"]["uid"], first["metadata"]["uid"]);
    assert_eq!(rig.events("Recreating").await?, [""; 0]);

    rig.want(job("b")).await?;
    rig.sees("Job", "j", "/spec/template/spec/nodeSelector/zone", "b").await
}
