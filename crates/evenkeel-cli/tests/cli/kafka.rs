//! The Kafka operator on a real API server. Strimzi is a stand-in, and its CRDs are real if `EVENKEEL_UPSTREAM` is set.

mod data;

use std::path::Path;

use anyhow::{Result, ensure};
use evenkeel_testkit::{Audit, eventually};
use futures::{StreamExt, TryStreamExt};
use kube::api::WatchEvent;
use serde_json::{Value, json};
use xtask::crds;
use xtask::fleet::{CHILDREN, Fleet, IMAGES, for_each, instance, manifest, strimzi};
use xtask::operator::{AGENT, PASSES};
use xtask::process::Process;

use crate::{EVENKEEL, evenkeel, upstream_samples};

const EXAMPLE: &str = include_str!("../../../../examples/kafka.yaml");

async fn with_strimzi() -> Result<Fleet> {
    let fleet = Fleet::start(Path::new(EVENKEEL)).await?;
    crds::STRIMZI.install(&fleet.cluster).await?;
    Ok(fleet)
}

fn run(fleet: &Fleet, flags: &[&str]) -> Result<Process> {
    fleet.run(Path::new(EVENKEEL), &[&["run", "--operators=kafka"], &IMAGES[..], flags].concat())
}

/// Waits until an instance's Ready condition reads `expected`, as `Status Reason: message`, or begins so.
async fn wait_for_message(fleet: &Fleet, index: usize, expected: &str) -> Result<Value> {
    eventually(expected, async || {
        let mut resource = fleet.near(index, "ManagedKafka").get(&instance(index).1).await?;
        let status = resource.data["status"].take();
        let [state, reason, message] =
            ["status", "reason", "message"].map(|field| status["conditions"][0][field].as_str().unwrap_or_default());
        ensure!(status["observedGeneration"].as_i64() == resource.metadata.generation, "the status is old");
        ensure!(format!("{state} {reason}: {message}").starts_with(expected), "it is {state} {reason}: {message}");
        Ok(status)
    })
    .await
}

async fn requests(audit: &Audit) -> Result<Vec<String>> {
    let requests = audit.requests_by(AGENT).await?.into_iter().filter(|request| request.verb != "watch");
    Ok(requests
        .map(|request| if request.resource == "events" { "event".to_owned() } else { request.to_string() })
        .collect())
}

/// Waits until the operator has made this many Events, since an Event is the last thing that a pass writes.
async fn events(audit: &Audit, count: usize) -> Result<Vec<String>> {
    eventually("the Events", async || {
        let requests = requests(audit).await?;
        ensure!(requests.iter().filter(|request| *request == "event").count() >= count, "{requests:?}");
        Ok(requests)
    })
    .await
}

#[tokio::test]
async fn a_fleet_wastes_no_request_and_no_log_line() -> Result<()> {
    const SIZE: usize = 24;
    let fleet = with_strimzi().await?;
    let _stand_in = strimzi::stand_in(&fleet.client);
    for_each(SIZE, async |index| fleet.create(manifest(index)).await).await?;
    let (audit, operator) = (fleet.cluster.audit()?, run(&fleet, &[])?);
    fleet.ready_counts().reaches(SIZE, SIZE).await?;
    let converging = events(&audit, SIZE).await?;
    let (for_instances, for_children): (Vec<&String>, Vec<&String>) = converging
        .iter()
        .filter(|request| request.starts_with("patch") || *request == "event")
        .partition(|r| r.contains("managedkafkas") || *r == "event");
    assert_eq!(for_children.len(), SIZE * CHILDREN);
    assert!(for_instances.len() <= SIZE * 5, "{for_instances:?}");
    assert!(converging.iter().all(|request| !request.starts_with("get ")), "{converging:?}");
    assert_eq!(
        (instance(0).0, fleet.children(0).await?.len(), fleet.children(20).await?.len()),
        (instance(20).0, CHILDREN, CHILDREN)
    );
    let log = operator.daemon.output();
    let lines: Vec<Value> =
        log.lines().filter(|line| line.contains("/kafka-3\"")).map(serde_json::from_str).collect::<Result<_, _>>()?;
    // In a burst, a state that is over within moments is not reported.
    let mut states = ["KafkaNotReady", "OperandsNotReady", "Ready"].into_iter();
    assert!(
        lines.iter().all(|line| states.any(|state| line["reason"] == state)) && states.next().is_none(),
        "{lines:?}"
    );

    operator.settles(PASSES, SIZE).await?;
    let (audit, passes) = (fleet.cluster.audit()?, operator.metric(PASSES).await?);
    for_each(SIZE, async |index| strimzi::churn(&fleet, index, 1).await).await?;
    // These come after the heartbeats in the same watches, and each brings a pass.
    for (index, kind, suffix) in [(0, "Kafka", ""), (1, "Deployment", "-canary")] {
        fleet.edit(index, kind, suffix, json!({"metadata": {"labels": {"theirs": "x"}}})).await?;
    }
    operator.settles(PASSES, passes as usize + 2).await?;
    assert!(operator.metric(PASSES).await? < passes + SIZE as f64 / 2.0, "heartbeats brought passes");
    assert_eq!((requests(&audit).await?, operator.daemon.output()), (vec![], log));

    let audit = fleet.cluster.audit()?;
    fleet.edit(1, "ConfigMap", "-kafka-logging", json!({"data": {"log4j2.properties": "edited"}})).await?;
    assert_eq!(events(&audit, 1).await?, ["patch configmaps kafka-1-kafka-logging", "event"]);
    let audit = fleet.cluster.audit()?;
    fleet.near(2, "Secret").delete("kafka-2-tls-secret", &Default::default()).await?;
    assert_eq!(
        events(&audit, 1).await?,
        ["get secrets kafka-2-tls-secret", "patch secrets kafka-2-tls-secret", "event"]
    );

    drop(operator);
    let audit = fleet.cluster.audit()?;
    run(&fleet, &[])?.settles(PASSES, SIZE).await?;
    let mut restarting = requests(&audit).await?;
    restarting.retain(|request| request.starts_with("get ") || !(request.starts_with("list") || request == "get"));
    assert_eq!(restarting, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn both_kinds_of_delete_run_in_reverse_and_miss_no_child() -> Result<()> {
    let fleet = with_strimzi().await?;
    let _stand_in = strimzi::stand_in(&fleet.client);
    for_each(2, async |index| fleet.create(manifest(index)).await).await?;
    let operator = run(&fleet, &[])?;
    let status = wait_for_message(&fleet, 0, "True Ready").await?;
    assert_eq!(
        [&status["capacity"], &status["versions"]],
        [&manifest(0)["spec"]["capacity"], &manifest(0)["spec"]["versions"]]
    );
    assert_eq!(status["adminServerURI"], "https://kafka-0-admin-server.tenant-0.svc:8443");
    wait_for_message(&fleet, 1, "True Ready").await?;
    drop(operator);

    // Strimzi would reconcile a Kafka that is deleted in the foreground. A finalizer keeps this one in view.
    let held = |finalizers: Value| json!({"metadata": {"finalizers": finalizers}});
    fleet.edit(1, "Kafka", "", held(json!(["example.com/slow"]))).await?;
    let version = fleet.near(1, "Kafka").get("kafka-1").await?.metadata.resource_version.unwrap_or_default();
    let mut changes = fleet.near(1, "Kafka").watch(&Default::default(), &version).await?.boxed();

    let audit = fleet.cluster.audit()?;
    for index in 0..2 {
        let hidden_and_slow = json!({"metadata": {"labels": null, "finalizers": ["example.com/slow"]}});
        fleet.edit(index, "ConfigMap", "-kafka-metrics", hidden_and_slow).await?;
    }
    fleet.edit(0, "ManagedKafka", "", json!({"spec": {"deleted": true}})).await?;
    fleet.near(1, "ManagedKafka").delete("kafka-1", &Default::default()).await?;
    let operator = run(&fleet, &[])?;
    let Some(WatchEvent::Modified(deleted)) = changes.try_next().await? else { panic!("the Kafka is not deleted") };
    assert_eq!(deleted.metadata.finalizers.unwrap_or_default(), ["example.com/slow"]);
    fleet.edit(1, "Kafka", "", held(Value::Null)).await?;
    for index in 0..2 {
        let last = format!("Unknown Deleted: waiting for ConfigMap/kafka-{index}-kafka-metrics to go");
        evenkeel_testkit::eventually_within(std::time::Duration::from_secs(180), "the last child", async || {
            wait_for_message(&fleet, index, &last).await
        })
        .await?;
        assert!(operator.daemon.output().contains(&format!("waiting for KafkaNodePool/kafka-{index}-")));
        fleet.edit(index, "ConfigMap", "-kafka-metrics", json!({"metadata": {"finalizers": null}})).await?;
    }
    assert_eq!(wait_for_message(&fleet, 0, "False Deleted").await?["children"], json!([]));
    assert_eq!(fleet.children(0).await?.len(), 0);
    fleet.ready_counts().reaches(1, 0).await?;

    let wave = |resource: &str, name: &str| match resource {
        "deployments" | "services" => 3,
        "secrets" if name.ends_with("-connection") => 3,
        "kafkas" => 2,
        "kafkanodepools" | "kafkausers" => 1,
        _ => 0,
    };
    for index in 0..2 {
        let mut deletes = audit.requests_by(AGENT).await?;
        let unordered = ["digest-key", "identity", "admin-server-ca", "scram-password"];
        deletes.retain(|request| request.verb == "delete" && request.namespace == instance(index).0);
        deletes.retain(|request| {
            !request.name.starts_with("cert-") && !unordered.iter().any(|end| request.name.ends_with(end))
        });
        let order = Vec::from_iter(deletes.iter().rev().map(|request| wave(&request.resource, &request.name)));
        assert!(order.is_sorted() && order.len() == CHILDREN - 6, "{deletes:?}");
    }
    Ok(())
}

#[tokio::test]
async fn trouble_is_a_clear_condition_that_prunes_nothing_and_clears_by_itself() -> Result<()> {
    let fleet = Fleet::start(Path::new(EVENKEEL)).await?;
    let _operator = run(&fleet, &[])?;
    fleet.create(manifest(0)).await?;
    wait_for_message(
        &fleet,
        0,
        "False Error: KafkaNodePool/kafka-0-identity needs the CRD kafkanodepools.kafka.strimzi.io",
    )
    .await?;
    crds::STRIMZI.install(&fleet.cluster).await?;
    wait_for_message(&fleet, 0, "False Installing: waiting for Strimzi").await?;
    eventually("the Kafka", async || Ok(fleet.near(0, "Kafka").get("kafka-0").await?)).await?;
    assert!(!fleet.children(0).await?.contains_key("Deployment/kafka-0-canary"));
    let _stand_in = strimzi::stand_in(&fleet.client);
    wait_for_message(&fleet, 0, "True Ready").await?;

    let audit = fleet.cluster.audit()?;
    let edit = async |patch: Value| fleet.edit(0, "ManagedKafka", "", patch).await;
    edit(json!({"spec": {"capacity": {"maxDataRetentionSize": "100GB"}}})).await?;
    wait_for_message(&fleet, 0, "False Error: spec.capacity.maxDataRetentionSize: write a quantity").await?;
    let reference = json!({"name": "master", "key": "secret"});
    edit(json!({"spec": {"capacity": {"maxDataRetentionSize": "100Gi"}, "oauth": {"clientSecretRef": reference}}}))
        .await?;
    wait_for_message(&fleet, 0, "False Error: spec.oauth.clientSecretRef: Secret \"master\" does not exist").await?;
    let values = json!({"secret": manifest(0)["spec"]["oauth"]["clientSecret"]});
    fleet
        .create(json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"namespace": "tenant-0", "name": "master"},
            "stringData": values,
        }))
        .await?;
    wait_for_message(&fleet, 0, "True Ready").await?;

    let pause =
        |value: Value| json!({"metadata": {"annotations": {"managedkafka.bf2.org/pause-reconciliation": value}}});
    edit(pause(json!("true"))).await?;
    edit(json!({"spec": {"capacity": {"maxPartitions": 3000}, "oauth": null}})).await?;
    wait_for_message(&fleet, 0, "Unknown Paused").await?;
    let writes = audit.writes_by(AGENT).await?;
    assert!(
        writes.iter().all(|write| write.contains("managedkafkas/status") || write.contains("events")),
        "{writes:?}"
    );

    edit(pause(Value::Null)).await?;
    wait_for_message(&fleet, 0, "True Ready").await?;
    let children = fleet.children(0).await?;
    assert_eq!(children["KafkaNodePool/kafka-0-brokers"]["spec"]["replicas"], 6);
    assert!(!children.contains_key("Secret/kafka-0-sso-secret"));
    assert!(
        children.contains_key("Secret/kafka-0-connection") && !children.contains_key("Service/kafka-0-admin-server")
    );

    // Our pools would join a Kafka that is someone else's.
    let mut theirs = children["Kafka/kafka-0"].clone();
    theirs["metadata"] = json!({"namespace": "tenant-1", "name": "kafka-1"});
    theirs["spec"]["kafka"]["listeners"][0]["authentication"] = Value::Null;
    fleet.create(theirs).await?;
    fleet.create(manifest(1)).await?;
    wait_for_message(
        &fleet,
        1,
        "False Error: Kafka/kafka-1 exists, and evenkeel did not make it; give this resource another name",
    )
    .await?;
    assert_eq!(fleet.children(1).await?.into_keys().collect::<Vec<_>>(), ["Kafka/kafka-1"]);
    Ok(())
}

#[tokio::test]
async fn selectors_have_their_own_leases_and_cache_only_their_share() -> Result<()> {
    let fleet = with_strimzi().await?;
    let _stand_in = strimzi::stand_in(&fleet.client);
    for (index, shard) in ["a", "a", "b", "none"].into_iter().enumerate() {
        let mut manifest = manifest(index);
        manifest["metadata"]["labels"] = json!({"shard": shard});
        fleet.create(manifest).await?;
    }
    let shards = ["--selector=shard=a", "--selector=shard=b", "--namespace=tenant-3"]
        .map(|scope| run(&fleet, &["--leader-elect", scope]));
    let shards: Vec<Process> = shards.into_iter().collect::<Result<_>>()?;
    let cached = async |expected: [usize; 3]| {
        eventually("each shard to cache its share", async || {
            for (shard, instances) in shards.iter().zip(expected) {
                let count = shard.metric("evenkeel_cached_children").await?;
                ensure!(count == (instances * CHILDREN) as f64, "one has {count}");
            }
            Ok(())
        })
        .await
    };
    fleet.ready_counts().reaches(4, 4).await?;
    cached([2, 1, 1]).await?;
    assert_eq!(
        fleet.cluster.kubectl(&["get", "leases", "--namespace=default", "--output=name"], "").await?.lines().count(),
        3
    );

    // Moving an instance relabels its children, and changes nothing else about them.
    let before = fleet.children(1).await?;
    fleet.edit(1, "ManagedKafka", "", json!({"metadata": {"labels": {"shard": "b"}}})).await?;
    cached([1, 2, 1]).await?;
    for (name, child) in fleet.children(1).await? {
        let essence = |child: &Value| json!([child["metadata"]["uid"], child["spec"], child["data"]]);
        assert_eq!(essence(&child), essence(&before[&name]), "{name}");
    }
    Ok(())
}

#[tokio::test]
async fn samples_are_accepted_and_all_that_they_render_passes_strict_validation() -> Result<()> {
    let fleet = with_strimzi().await?;
    for routers in [crds::ROUTE, crds::GATEWAY_API] {
        routers.install(&fleet.cluster).await?;
    }
    let strictly = async |manifests: &str| {
        fleet.cluster.kubectl(&["create", "--dry-run=server", "--validate=strict", "-f-"], manifests).await
    };
    let account = "  serviceAccounts:\n    - {name: canary, principal: canary, password: x}\nid: top-level\n";
    let (before, after) =
        (EXAMPLE.find("  owners:").expect("it has OAuth"), EXAMPLE.find("  versions:").expect("it is last"));
    let scram = [&EXAMPLE[..before], &EXAMPLE[after..]].concat();
    for sample in upstream_samples("kafka", "ManagedKafka")?.into_iter().chain([
        EXAMPLE.to_owned(),
        format!("{EXAMPLE}{account}"),
        scram.clone(),
        scram + "  allowAnonymous: true\n",
        EXAMPLE.replace("  name: events\n", "  name: events\n  labels: {bf2.org/deployment: reserved}\n"),
    ]) {
        strictly(&sample).await?;
        for exposure in ["--operators=kafka", "--openshift", "--gateway=edge/main", "--ingress-class=nginx"] {
            let rendered = evenkeel(&["render", "-f-", exposure, IMAGES[1], IMAGES[2]], &sample)?;
            assert!(rendered.success, "{}", rendered.stderr);
            assert!(strictly(&rendered.stdout).await?.contains("deployment.apps/"));
        }
    }
    Ok(())
}
