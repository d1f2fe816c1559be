use std::process::Command;

use evenkeel_testkit::process::Daemon;
use serde_json::json;
use xtask::openstack::Cloud;

use super::*;
use crate::openstack::rows::{Rows, TEXT};
use crate::openstack::{edit, steps, when};

const GALERA: &str = "galera/openstack";

async fn started(namespace: &str, replicas: u32) -> Result<(Cloud, Rows)> {
    let cloud = Cloud::new(&cluster().await?, namespace, "".as_ref()).await?;
    cloud.kubectl(&["create", "secret", "generic", "osp-secret", "--from-literal=DbRootPassword=root"], "").await?;
    let spec = json!({"secret": "osp-secret", "storageRequest": "1Gi", "replicas": replicas});
    let metadata = json!({"name": "openstack"});
    cloud.namespace.apply(&json!({"apiVersion": "mariadb.openstack.org/v1beta1", "kind": "Galera", "metadata": metadata, "spec": spec})).await?;
    settled(&cloud, replicas).await?;
    let rows = Rows::start(&cloud, "root").await?;
    Ok((cloud, rows))
}

pub async fn settled(cloud: &Cloud, members: u32) -> Result<Value> {
    when(cloud, GALERA, |galera| {
        let status = &galera["status"];
        status["observedGeneration"] == galera["metadata"]["generation"]
            && status["conditions"][0]["status"] == "True"
            && status["members"].as_array().is_some_and(|pods| pods.len() == members as usize)
    })
    .await
}

pub async fn worker_under(cloud: &Cloud, pod: &Value) -> Result<Worker> {
    let pod = cloud.get(&format!("pod/{}", pod.as_str().context("there is no such pod")?)).await?;
    worker(pod["spec"]["nodeName"].as_str().context("it has no node")?).await
}

async fn pod_ids(cloud: &Cloud) -> Result<Vec<Value>> {
    let pods = cloud.get("pods").await?["items"].take();
    Ok(pods
        .as_array()
        .into_iter()
        .flatten()
        .map(|pod| pod["status"]["containerStatuses"][0]["containerID"].clone())
        .collect())
}

#[tokio::test]
#[ignore = "--full"]
async fn it_goes_from_one_to_three_to_five_to_three_and_rolls_with_no_failed_write() -> Result<()> {
    let (cloud, rows) = started("resized", 1).await?;
    let first = pod_ids(&cloud).await?;
    // All that crosses the network between the nodes. Only the client's own connection is in the clear.
    let (file, mut tcpdump) = (cloud.dir.join("packets"), Daemon::command("tcpdump"));
    tcpdump
        .args(["-i", "any", "-n", "-Z", "root", "-B", "65536", "-U", "-w"])
        .arg(&file)
        .arg("tcp port 3306 or 4444 or 4567 or 4568");
    let tcpdump = Daemon::spawn(tcpdump, cloud.dir.join("tcpdump.log"))?;
    for members in [3, 5, 3] {
        edit(&cloud, GALERA, json!({"spec": {"replicas": members}})).await?;
        settled(&cloud, members).await?;
        rows.progress().await?;
    }
    drop(tcpdump);
    let shown = |ports: &str| {
        Command::new("tcpdump").args(["-n", "-A", "-r"]).arg(&file).arg(format!("tcp port {ports}")).output()
    };
    for (ports, is_clear) in [("3306", true), ("4444", false), ("4567", false)] {
        let packets = String::from_utf8_lossy(&shown(ports)?.stdout).into_owned();
        assert!(packets.len() > 100_000 && packets.contains(TEXT) == is_clear, "on the port {ports}");
    }
    assert_eq!(pod_ids(&cloud).await?[0], first[0]);
    let mut left = steps(&cloud).await?;
    left.retain(|step| step.starts_with("take"));
    left.sort();
    assert_eq!(left, [3, 4].map(|n| format!("take openstack-galera-{n} out of the cluster")));

    // Members have different passwords for root meanwhile.
    let before = pod_ids(&cloud).await?;
    edit(&cloud, "secret/osp-secret", json!({"stringData": {"DbRootPassword": "another"}})).await?;
    until("every pod to be replaced", async || {
        let now = pod_ids(&cloud).await?;
        ensure!(now.len() == 3 && now.iter().all(|id| id.is_string() && !before.contains(id)), "{now:?}");
        Ok(())
    })
    .await?;
    settled(&cloud, 3).await?;
    rows.assert_none_lost().await?;
    let tally = rows.tally();
    assert_eq!(
        (tally.failures, tally.servers),
        (vec![], vec!["openstack-galera-0".into(), "openstack-galera-1".into()])
    );

    // All five volumes are opened, since any of them could have been the last.
    edit(&cloud, GALERA, json!({"spec": {"replicas": 0}})).await?;
    when(&cloud, "pods", |pods| pods["items"] == json!([])).await?;
    edit(&cloud, GALERA, json!({"spec": {"replicas": 1}})).await?;
    settled(&cloud, 1).await?;
    rows.assert_none_lost().await?;
    kubectl("delete namespace resized").await.map(drop)
}

#[tokio::test]
#[ignore = "--full"]
async fn it_waits_for_the_member_with_the_last_writes_and_replaces_one_whose_node_is_deleted() -> Result<()> {
    let (cloud, rows) = started("outage", 3).await?;
    let pods = settled(&cloud, 3).await?["status"]["members"].take();
    let nodes = [
        worker_under(&cloud, &pods[0]).await?,
        worker_under(&cloud, &pods[1]).await?,
        worker_under(&cloud, &pods[2]).await?,
    ];
    // Member 0 misses the writes that the other two go on to take.
    nodes[0].power_off().await?;
    when(&cloud, GALERA, |galera| galera["status"]["writer"] == pods[1]).await?;
    rows.progress().await?;
    nodes[1].power_off().await?;
    nodes[2].power_off().await?;

    nodes[0].power_on().await?;
    let says =
        |galera: &Value| galera["status"]["conditions"][0]["message"].to_string().contains("may have the last writes");
    assert_eq!(when(&cloud, GALERA, says).await?["status"]["bootstrapped"], false);
    nodes[1].power_on().await?;
    nodes[2].power_on().await?;
    settled(&cloud, 3).await?;
    rows.assert_none_lost().await?;
    let steps = steps(&cloud).await?;
    let founders = Vec::from_iter(steps.iter().filter(|step| step.starts_with("start the cluster from")));
    assert!(founders.len() == 2 && founders.iter().any(|step| !step.contains("galera-0")), "{steps:?}");

    nodes[0].power_off().await?;
    kubectl(&format!("delete node {}", nodes[0].name())).await?;
    when(&cloud, "events", |events| events.to_string().contains("ClaimReplaced")).await?;
    settled(&cloud, 3).await?;
    assert_ne!(worker_under(&cloud, &pods[0]).await?.name(), nodes[0].name());
    rows.assert_none_lost().await?;
    nodes[0].power_on().await?;
    is_schedulable(&nodes[0]).await?;
    kubectl("delete namespace outage").await.map(drop)
}
