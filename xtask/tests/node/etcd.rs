//! The tutorial's operator, on real etcd.

use std::collections::BTreeSet;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use evenkeel_testkit::Namespace;
use evenkeel_testkit::process::Daemon;
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use xtask::host;

use crate::support::{cluster, until};

async fn call(ordinal: u32, method: &str, request: Value) -> Result<Value> {
    let url = format!("http://kv-{ordinal}.kv.etcd.svc.cluster.local:2379/v3/{method}");
    let mut curl = tokio::process::Command::new("curl");
    let output =
        curl.args(["--silent", "--fail", "--max-time", "5", "--data", &request.to_string(), &url]).output().await?;
    Ok(serde_json::from_slice(&output.stdout)?)
}

async fn settled(namespace: &Namespace, members: usize) -> Result<Vec<String>> {
    until("the members", async || {
        let list = call(0, "cluster/member/list", json!({})).await?;
        let listed = list["members"].as_array().context("no members")?;
        ensure!(listed.len() == members && listed.iter().all(|member| member["isLearner"] != true), "they are {list}");
        let pods = namespace.api::<Pod>().list(&Default::default()).await?.items;
        ensure!(pods.len() == members, "there are {} pods", pods.len());
        cluster()
            .await?
            .kubectl(&["wait", "-netcd", "etcdcluster/kv", "--for=condition=Ready", "--timeout=0"], "")
            .await?;
        pods.into_iter()
            .map(|pod| pod.status?.container_statuses?.pop()?.container_id)
            .collect::<Option<_>>()
            .context("no container")
    })
    .await
}

async fn write(stop: CancellationToken) -> BTreeSet<String> {
    let mut acknowledged = BTreeSet::new();
    for number in (0..).take_while(|_| !stop.is_cancelled()) {
        let key = BASE64_STANDARD.encode(format!("key-{number}"));
        if call(0, "kv/put", json!({"key": key})).await.is_ok() {
            acknowledged.insert(key);
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    acknowledged
}

#[tokio::test]
async fn the_tutorials_operator_scales_three_five_one_and_loses_no_write() -> Result<()> {
    let (cluster, program) = (cluster().await?, host::programs()?.join("etcd-operator"));
    let namespace = cluster.namespace("etcd").await?;
    cluster.kubectl(&["apply", "-f-"], &host::output(Command::new(&program).arg("crd"))?).await?;
    let operator = Daemon::spawn(Daemon::command(program), cluster.dir().join("etcd-operator.log"))?;
    let example = std::fs::read_to_string(host::workspace().join("examples/etcd/cluster.yaml"))?;
    let scale = async |members: usize| {
        let manifest = example.replace("members: 3", &format!("members: {members}"));
        until("the kind", async || cluster.kubectl(&["apply", "-netcd", "-f-"], &manifest).await).await?;
        settled(&namespace, members).await.with_context(|| operator.output())
    };
    let three = scale(3).await?;
    let stop = CancellationToken::new();
    let writer = tokio::spawn(write(stop.clone()));
    assert_eq!(scale(5).await?[..3], three);

    // So that the leader is among those that leave.
    let last = call(4, "maintenance/status", json!({})).await?["header"]["member_id"].take();
    call(0, "maintenance/transfer-leadership", json!({"targetID": last})).await.ok();
    let led_by_another =
        call(0, "maintenance/status", json!({})).await.map(|status| status["leader"] != status["header"]["member_id"]);
    assert!(led_by_another?);
    assert_eq!(scale(1).await?, three[..1]);
    assert!(operator.output().contains("handing the lead to member 0"), "{}", operator.output());

    stop.cancel();
    let acknowledged = writer.await?;
    let all = call(0, "kv/range", json!({"key": "AA==", "range_end": "AA==", "keys_only": true})).await?;
    let stored: BTreeSet<String> =
        all["kvs"].as_array().into_iter().flatten().filter_map(|kv| Some(kv["key"].as_str()?.to_owned())).collect();
    assert!(acknowledged.len() > 20 && acknowledged.is_subset(&stored), "{} of {}", stored.len(), acknowledged.len());
    cluster.kubectl(&["delete", "-netcd", "etcdcluster/kv"], "").await.map(drop)
}
