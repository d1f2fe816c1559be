//! Real faults under a majority writer.

use std::fs;

use anyhow::{Context, Result, ensure};
use evenkeel_testkit::process::Daemon;
use k8s_openapi::api::core::v1::Pod;
use rustix::process::Signal;
use serde_json::json;
use xtask::mongodb::{ReplicaSet, Writer};
use xtask::{host, operator};

use crate::sabotage::*;
use crate::support::*;

async fn primary(set: &ReplicaSet) -> Result<Pod> {
    until("a primary", async || {
        for (name, pod) in set.pods().await? {
            let ordinal = name.rsplit('-').next().unwrap_or_default().parse()?;
            if async { set.mongod(ordinal).await?.is_primary().await }.await.unwrap_or(false) {
                return Ok(pod);
            }
        }
        anyhow::bail!("there is none")
    })
    .await
}

async fn logged(operator: &Daemon, text: &str) -> Result<()> {
    until(text, async || operator.output().contains(text).then_some(()).with_context(|| operator.output())).await
}

async fn unattended_and_brisk(namespace: &str, members: u32) -> Result<ReplicaSet> {
    let set = unattended(namespace, members).await?;
    set.edit(brisk(members)["spec"].take()).await?;
    Ok(set)
}

#[tokio::test]
#[ignore = "it needs a cluster of its own"]
async fn the_primary_and_the_operator_are_killed_in_the_middle_of_scaling_and_of_a_rollout() -> Result<()> {
    let set = unattended_and_brisk("killed", 3).await?;
    let start = || local_operator(&set, Daemon::command(host::evenkeel()?), &["--dial=direct"]);
    let mut operator = start()?;
    settled_at(&set, 3).await?;
    let writer = Writer::start(set.uri().await?).await?;
    let rollout = json!({"additionalMongodConfig": {"operationProfiling.slowOpThresholdMs": 321}});
    for (spec, midway, members) in [
        (json!({"members": 5}), "adding member 3", 5),
        (json!({"members": 3}), "removing member", 3),
        (rollout, "deleted Pod/", 3),
    ] {
        let victim = process(&primary(&set).await?)?;
        set.edit(spec).await?;
        logged(&operator, midway).await?;
        drop(operator);
        signal(victim, Signal::KILL)?;
        operator = start()?;
        settled_at(&set, members).await?;
    }
    for ordinal in 0..3 {
        assert_eq!(set.mongod(ordinal).await?.run(mongodb::bson::doc! {"profile": -1}).await?.get_i32("slowms")?, 321);
    }
    assert_nothing_lost(writer).await?;
    set.discard().await
}

#[tokio::test]
#[ignore = "it needs a cluster of its own"]
async fn the_operator_is_cut_off_from_mongod_and_then_the_primary_from_its_peers() -> Result<()> {
    let set = running("partitioned", &brisk(4)).await?;
    let (writer, pods, before) = (Writer::start(set.uri().await?).await?, set.pods().await?, set.containers().await?);
    let operators = kube::Api::<Pod>::namespaced(cluster().await?.client().await?, "evenkeel-system");
    let operators = operators.list(&Default::default()).await?.items;
    operators.iter().try_for_each(|operator| blackhole("add", operator, pods.values()))?;
    set.scale(3).await?;
    wait_for_message(&set, "Pending", "to answer").await?;
    assert_eq!((set.containers().await?, set.mongod(0).await?.votes().await?.len()), (before.clone(), 4));
    operators.iter().try_for_each(|operator| blackhole("delete", operator, pods.values()))?;
    settled_at(&set, 3).await?;

    // The operator and the writer still reach it, and for a time it believes that it leads.
    set.elect(2, 3).await?;
    let (pods, cut_off) = (set.pods().await?, primary(&set).await?);
    blackhole("add", &cut_off, pods.values())?;
    set.scale(2).await?;
    settled_at(&set, 2).await?;
    assert_eq!(set.containers().await?, before[..2]);
    assert_nothing_lost(writer).await?;
    set.discard().await
}

#[tokio::test]
#[ignore = "it needs a cluster of its own"]
async fn the_api_server_and_etcd_are_killed_in_the_middle_of_scaling() -> Result<()> {
    let (cluster, set) = (cluster().await?, running("outage", &brisk(3)).await?);
    let (writer, before) = (Writer::start(set.uri().await?).await?, set.containers().await?);
    set.scale(5).await?;
    until("a step", async || {
        events(&set, "Step").await?.iter().any(|step| step.contains("member 3")).then_some(()).context("none")
    })
    .await?;

    let mut commands = Vec::new();
    for name in ["etcd", "kube-apiserver"] {
        let pid: u32 = fs::read_to_string(cluster.dir().join(format!("{name}.pid")))?.parse()?;
        let words = fs::read_to_string(format!("/proc/{pid}/cmdline"))?;
        signal(pid, Signal::KILL)?;
        until("it to end", async || fs::metadata(format!("/proc/{pid}")).err().context("it runs")).await?;
        commands.push((name, words));
    }
    for (name, words) in commands {
        let mut command = Daemon::command("env");
        command.args(words.split_terminator('\0')).current_dir(cluster.dir());
        // The other tests need them too, and they end with the node.
        std::mem::forget(Daemon::spawn(command, cluster.dir().join(format!("{name}.log")))?);
    }
    settled_at(&set, 5).await?;
    assert_eq!(set.containers().await?[..3], before);
    assert_nothing_lost(writer).await?;
    set.discard().await
}

#[tokio::test]
#[ignore = "it needs a cluster of its own"]
async fn a_leader_that_is_frozen_past_its_lease_undoes_nothing_when_it_thaws() -> Result<()> {
    let (cluster, set) = (cluster().await?, unattended_and_brisk("frozen", 5).await?);
    let mut rules = operator::rules(&host::evenkeel()?, &["--operators=mongodb"])?;
    rules
        .as_array_mut()
        .context("no rules")?
        .push(json!({"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["*"]}));
    let own = format!("--kubeconfig={}", cluster.kubeconfig_with("frozen", &rules).await?.display());
    let start = |more: &[&str]| {
        local_operator(
            &set,
            Daemon::command(host::evenkeel()?),
            &[&["--dial=direct", "--leader-elect", "--operators=mongodb"], more].concat(),
        )
    };
    let mut leader = start(&[&own])?;
    settled_at(&set, 5).await?;
    let (successor, writer) = (start(&[])?, Writer::start(set.uri().await?).await?);

    // It is frozen on its way down to one member, and its successor goes to four.
    set.scale(1).await?;
    logged(&leader, "removing member").await?;
    signal(leader.id(), Signal::STOP)?;
    set.scale(4).await?;
    logged(&successor, "leading").await?;
    settled_at(&set, 4).await?;
    let (audit, config, containers) = (cluster.audit()?, set.mongod(0).await?.config().await?, set.containers().await?);

    signal(leader.id(), Signal::CONT)?;
    let status = until("it to give up", async || leader.exit_status()?.context("it runs")).await?;
    ensure!(!status.success() && leader.output().contains("lost the lease"), "{}", leader.output());
    let mut writes = audit.requests_by("namespace/frozen").await?;
    writes.retain(|request| {
        request.user.ends_with(":frozen") && request.is_write() && request.code < 300 && request.resource != "events"
    });
    assert_eq!(writes, []);
    assert_eq!((set.mongod(0).await?.config().await?, set.containers().await?), (config, containers));
    assert_nothing_lost(writer).await?;
    set.discard().await
}
