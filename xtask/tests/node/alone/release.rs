//! From the last release to this checkout, with one of everything running.
//!
//! Strimzi is a stand-in, so for Kafka the test compares what Strimzi would make its pods from.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use evenkeel_testkit::{Cluster, eventually_within};
use serde_json::{Value, json};
use xtask::mongodb::{ReplicaSet, Writer};
use xtask::openstack::{Cloud, TIMEOUT};
use xtask::packaging::{LAST_RELEASE, Origin};
use xtask::process::Process;
use xtask::{crds, edge, fleet, host, operator};

use super::without_evenkeel;
use crate::openstack::rows::Rows;
use crate::openstack::{edit, when};
use crate::support::{PASSWORD, assert_nothing_lost, brisk, until};

const NAMESPACES: [&str; 5] = ["old-database", "old-set", "old-kafka", "old-web", "old-cloud"];

fn example(path: &str) -> Result<String> {
    let file = format!("{LAST_RELEASE}:examples/{path}");
    host::output(Command::new("git").current_dir(host::workspace()).args(["-c", "safe.directory=*", "show", &file]))
}

fn start(cluster: &Cluster, program: &Path) -> Result<Process> {
    host::output(Command::new(program).args(["install", "--crds-only"]))?;
    Process::start(
        cluster,
        &cluster.kubeconfig(),
        program,
        &[&["run", "--dial=direct"], &edge::GATEWAY_FLAGS[..]].concat(),
    )
}

/// One thing about each object of these kinds, by `namespace/Kind/name`.
async fn pick_from_all(
    cluster: &Cluster,
    kinds: &str,
    pick: impl Fn(&Value) -> Value,
) -> Result<BTreeMap<String, Value>> {
    let mut found = BTreeMap::new();
    for namespace in NAMESPACES {
        let list: Value =
            serde_json::from_str(&cluster.kubectl(&["get", kinds, "-ojson", "-n", namespace], "").await?)?;
        for object in list["items"].as_array().into_iter().flatten() {
            let [kind, name] =
                [&object["kind"], &object["metadata"]["name"]].map(|text| text.as_str().unwrap_or_default());
            found.insert(format!("{namespace}/{kind}/{name}"), pick(object));
        }
    }
    Ok(found)
}

async fn all_ready(cluster: &Cluster, operator: &Process) -> Result<()> {
    operator.settles(operator::PASSES, 10).await?;
    let kinds = "mdbc,managedkafkas,oscp,keystoneapis,glances,glanceapis,galeras,memcacheds";
    let ready = |resource: &Value| {
        let ready = &resource["status"]["conditions"][0];
        let is_ready = ready["status"] == "True" && ready["observedGeneration"] == resource["metadata"]["generation"];
        if is_ready { Value::Null } else { ready["message"].clone() }
    };
    eventually_within(TIMEOUT, "everything to be ready", async || {
        let mut unready = pick_from_all(cluster, kinds, ready).await?;
        unready.retain(|_, message| !message.is_null());
        ensure!(unready.is_empty(), "{unready:?}");
        Ok(())
    })
    .await
}

/// What must not change: the containers, the templates that they come from, and what Strimzi makes pods from.
async fn running(cluster: &Cluster) -> Result<BTreeMap<String, Value>> {
    pick_from_all(cluster, "pods,statefulsets,deployments,jobs,kafkas,kafkanodepools", |object| {
        match object["kind"].as_str() {
            Some("Pod") => {
                let containers = object["status"]["containerStatuses"].as_array().into_iter().flatten();
                containers.map(|container| container["containerID"].clone()).collect()
            }
            Some("Kafka") => object["spec"]["kafka"].clone(),
            Some("KafkaNodePool") => {
                let (spec, template) = (&object["spec"], &object["spec"]["template"]);
                json!([
                    spec["replicas"],
                    spec["resources"],
                    spec["jvmOptions"],
                    template["pod"],
                    template["kafkaContainer"]
                ])
            }
            _ => json!([object["metadata"]["uid"], object["spec"]["template"]]),
        }
    })
    .await
}

#[tokio::test]
#[ignore = "it needs the last release"]
async fn an_upgrade_from_the_last_release_restarts_only_kafka_and_changes_no_generated_value() -> Result<()> {
    let cluster = without_evenkeel().await?;
    let edge = edge::Edge::start(&cluster).await?;
    crds::STRIMZI.install(&cluster).await?;
    let _strimzi = fleet::strimzi::without_deployments(&cluster.client().await?);
    let old = start(&cluster, &Origin::LastRelease.program()?)?;

    let cloud = Cloud::new(&cluster, "old-cloud", &edge.authority).await?;
    cloud.kubectl(&["apply", "-f-"], &example("openstack/controlplane.yaml")?).await?;
    let small = Cloud::new(&cluster, "old-database", &edge.authority).await?;
    small
        .kubectl(&["create", "secret", "generic", "words", "--from-literal=DbRootPassword=change-me-root"], "")
        .await?;
    let (metadata, spec) = (json!({"name": "openstack"}), json!({"secret": "words", "storageRequest": "1Gi"}));
    let galera =
        json!({"apiVersion": "mariadb.openstack.org/v1beta1", "kind": "Galera", "metadata": metadata, "spec": spec});
    small.namespace.apply(&galera).await?;
    let set = ReplicaSet::new(cluster.namespace("old-set").await?).await?;
    set.set_password(PASSWORD).await?;
    set.namespace.apply(&brisk(3)).await?;
    let web = cluster.namespace("old-web").await?;
    cluster.kubectl(&["apply", "-nold-web", "-f-"], &example("expose.yaml")?).await?;
    let kafka = cluster.namespace("old-kafka").await?;
    let events = example("kafka.yaml")?.replace("kafka.example.com", edge::DOMAIN);
    cluster.kubectl(&["apply", "-nold-kafka", "-f-"], &events).await?;
    let mut open = fleet::manifest(0);
    (open["metadata"], open["spec"]["oauth"]) = (json!({"name": "open"}), Value::Null);
    open["spec"]["endpoint"] = json!({"bootstrapServerHost": format!("open.{}", edge::DOMAIN)});
    kafka.apply(&open).await?;

    all_ready(&cluster, &old).await?;
    let url = edge::published(&web, "web-secure", "Ready").await?.0.unwrap_or_default();
    let page = edge::answer(&url, &edge.authority).await?;
    let image = cloud.upload("before").await?;
    let writer = Writer::start(set.uri().await?).await?;
    let secrets = async || pick_from_all(&cluster, "secrets", Value::clone).await;
    let (before, secrets_before) = (running(&cluster).await?, secrets().await?);

    drop(old);
    let new = start(&cluster, &host::evenkeel()?)?;
    let revision = |workload: &Value| workload["metadata"]["annotations"]["evenkeel.dev/revision"].clone();
    until("every StatefulSet to be taken on", async || {
        let revisions = pick_from_all(&cluster, "statefulsets", revision).await?;
        ensure!(revisions.values().all(Value::is_string), "{revisions:?}");
        Ok(())
    })
    .await?;
    all_ready(&cluster, &new).await?;
    assert_eq!((cloud.download("before").await?, edge::answer(&url, &edge.authority).await?), (image.clone(), page));

    let after = running(&cluster).await?;
    let changed = before.iter().filter(|(name, was)| after.get(*name) != Some(was)).map(|(name, _)| name);
    let (pools, others): (Vec<_>, Vec<_>) = changed.partition(|name| name.contains("/KafkaNodePool/"));
    assert_eq!(others, ["old-kafka/Kafka/events", "old-kafka/Kafka/open"]);
    assert!(pools.iter().all(|pool| after[*pool][3]["affinity"].is_object() && after[*pool][0] == before[*pool][0]));
    assert_eq!(after["old-kafka/Kafka/events"]["authorization"]["superUsers"], json!(["events-canary-user"]));
    assert!(after["old-kafka/Kafka/open"]["listeners"].to_string().contains("scram-sha-512"));
    let new_pods = after.keys().filter(|name| name.contains("/Pod/") && !before.contains_key(*name));
    assert_eq!(Vec::from_iter(new_pods.filter(|name| !name.contains("cron") && !name.contains("purge"))), [""; 0]);

    let mut compared = 0;
    let secrets_after = secrets().await?;
    for (name, was) in &secrets_before {
        let now = &secrets_after[name];
        let generated = now["metadata"]["annotations"]["evenkeel.dev/keys"].as_str().unwrap_or_default();
        for key in generated.split(',').chain(["tls.crt", "tls.key"]).filter(|key| now["data"][key].is_string()) {
            assert!(now["data"][key] == was["data"][key], "{key} of {name} changed");
            compared += 1;
        }
    }
    assert!(compared >= 20, "only {compared} values were compared");

    // What waits is shown, and arrives with the next restart.
    let file = cluster.dir().join("old-set.json");
    std::fs::write(&file, brisk(3).to_string())?;
    let plan = operator::evenkeel(&["plan", "-nold-set", "-f", &file.to_string_lossy()])?;
    assert!(plan.contains("pending for MongoDBCommunity/old-set/orders"), "{plan}");
    cluster.kubectl(&["rollout", "restart", "-nold-set", "statefulset"], "").await?;
    cloud.kubectl(&["rollout", "restart", "statefulset,deployment"], "").await?;
    eventually_within(TIMEOUT, "the restarts", async || {
        let pending = |workload: &Value| workload["metadata"]["annotations"]["evenkeel.dev/pending"].clone();
        let pending = pick_from_all(&cluster, "statefulsets,deployments", pending).await?;
        let is_restarted = |name: &str| !name.starts_with("old-database/");
        ensure!(pending.iter().all(|(name, change)| change.is_null() == is_restarted(name)), "{pending:?}");
        let now = running(&cluster).await?;
        let is_old =
            |(name, was): &(&String, &Value)| is_restarted(name) && name.ends_with("-0") && now.get(*name) == Some(was);
        ensure!(before.iter().find(is_old).is_none(), "not every pod has been replaced");
        Ok(())
    })
    .await?;
    all_ready(&cluster, &new).await?;
    assert_eq!(until("the image", async || cloud.download("before").await).await?, image);
    assert_nothing_lost(writer).await?;

    // This one's pod is still the last release's.
    let rows = Rows::start(&small, "change-me-root").await?;
    edit(&small, "galera/openstack", json!({"spec": {"replicas": 3}})).await?;
    when(&small, "galera/openstack", |galera| galera["status"]["members"][2].is_string()).await?;
    rows.assert_none_lost().await?;
    small.kubectl(&["delete", "galera", "--all"], "").await?;
    cloud.kubectl(&["delete", "oscp", "--all"], "").await?;
    cluster.kubectl(&["delete", "managedkafkas", "--all", "-nold-kafka"], "").await?;
    set.discard().await
}
