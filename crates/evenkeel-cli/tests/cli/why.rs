//! `why`, and `audit` of revisions, on workloads that plain kubectl made.

use anyhow::{Result, ensure};
use evenkeel_testkit::{Cluster, eventually};
use serde_json::{Value, json};

use crate::{evenkeel, evenkeel_on};

fn workload(kind: &str, volumes: [&str; 2], image: &str, env: [&str; 2]) -> Value {
    let volumes = volumes.map(|name| json!({"name": name, "emptyDir": {}}));
    let env = env.map(|name| json!({"name": name, "value": if name == "B" { "$(A)" } else { "hunter2" }}));
    let labels = json!({"app": kind});
    let pod = json!({"volumes": volumes, "containers": [{"name": "app", "image": image, "env": env}]});
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "web"}, "spec": {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }})
}

fn versions(kind: &str) -> [Value; 4] {
    [
        workload(kind, ["a", "b"], "web:1", ["A", "B"]),
        workload(kind, ["b", "a"], "web:1", ["A", "B"]),
        workload(kind, ["b", "a"], "web:2", ["A", "B"]),
        workload(kind, ["b", "a"], "web:2", ["B", "A"]),
    ]
}

/// Less the times.
fn said(stdout: &str) -> Vec<String> {
    let is_time = |part: &&str| part.starts_with("20") && part.ends_with('Z');
    stdout.lines().map(|line| line.split("  ").filter(|part| !is_time(part)).collect::<Vec<_>>().join("  ")).collect()
}

fn expected(workload: &str) -> Vec<String> {
    let lines = [
        "revision 1  the oldest that is kept",
        "revision 2  needless",
        "  spec.volumes: reordered, which means nothing",
        "revision 3",
        "  spec.containers[app].image: web:1 -> web:2",
        "revision 4",
        "  spec.containers[app].env: reordered",
    ];
    [format!("{workload}: 4 revisions, 1 needless")].into_iter().chain(lines.map(str::to_owned)).collect()
}

#[tokio::test]
async fn a_swap_of_volumes_is_needless_and_a_new_image_is_named() -> Result<()> {
    let cluster = Cluster::shared()?;
    cluster.namespace("why").await?;
    assert_eq!(evenkeel_on(&cluster, "audit -nwhy", "")?.code, Some(0));
    for (kind, typed) in
        [("StatefulSet", "statefulset/web"), ("Deployment", "deploy web"), ("DaemonSet", "daemonsets.apps/web")]
    {
        for (index, version) in versions(kind).iter().enumerate() {
            cluster.kubectl(&["apply", "-nwhy", "-f-"], &version.to_string()).await?;
            eventually("its revision", async || {
                let history = evenkeel_on(&cluster, &format!("why -nwhy {typed} -ojson"), "")?.json()?;
                ensure!(history[0]["revisions"][index].is_object(), "it has {history}");
                Ok(())
            })
            .await?;
        }
        let expected = expected(&format!("{kind}/why/web"));
        assert_eq!(said(&evenkeel_on(&cluster, &format!("why -nwhy {typed}"), "")?.stdout), expected);
        let dump =
            cluster.kubectl(&["get", "-nwhy", "controllerrevisions,replicasets,statefulsets", "-oyaml"], "").await?;
        assert_eq!(said(&evenkeel(&["why", "-f-", &format!("{kind}/web")], dump)?.stdout), expected);
    }

    let audit = cluster.audit()?;
    let outcome = evenkeel_on(&cluster, "audit -nwhy", "")?;
    assert_eq!((outcome.code, outcome.stdout.lines().next()), (Some(1), Some("kubectl-client-side-apply: 3 findings")));
    assert!(
        outcome.stdout.contains("needless     1  StatefulSet/why/web  revision 2: spec.volumes"),
        "{}",
        outcome.stdout
    );
    assert!(audit.requests_by(" cli").await?.iter().all(|request| !request.is_write() || request.namespace != "why"));
    assert_eq!(evenkeel_on(&cluster, "audit -nwhy --by=evenkeel", "")?.code, Some(0));
    evenkeel_on(&cluster, "why -nwhy sts/wbe", "")?.assert_refused("there is no StatefulSet/wbe in the namespace why");
    Ok(())
}

#[test]
fn saved_copies_of_a_workload_count_as_its_revisions() -> Result<()> {
    let copies = versions("StatefulSet").map(|version| version.to_string()).concat();
    assert_eq!(said(&evenkeel(&["why", "-f-"], &copies)?.stdout), expected("StatefulSet/web"));
    evenkeel(&["why", "-f-", "deploy/web"], &copies)?.assert_refused("no revision of Deployment/web");
    evenkeel(&["why", "statefulsat/web"], "")?.assert_refused("did you mean StatefulSet?");
    Ok(())
}
