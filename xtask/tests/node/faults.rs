use anyhow::{Result, ensure};
use evenkeel_testkit::Proxy;
use evenkeel_testkit::process::Daemon;
use k8s_openapi::api::apps::v1::StatefulSet;
use xtask::host;
use xtask::mongodb::{NAME, ReplicaSet, Writer, manifest};

use crate::support::*;

/// Runs one operator after another until `goal` holds. Each is killed at its second write, and a step comes between
/// two writes, its status and its Event. So none lives to take two steps. Returns the steps that were taken.
async fn crash_until(set: &ReplicaSet, goal: impl AsyncFn() -> Result<()>) -> Result<Vec<String>> {
    let (cluster, mut steps) = (cluster().await?, Vec::new());
    for _ in 0..1000 {
        let proxy = Proxy::start(&cluster).await?;
        proxy.limit_writes(Some(1));
        let kubeconfig = format!("--kubeconfig={}", proxy.kubeconfig().display());
        let operator = local_operator(set, Daemon::command(host::evenkeel()?), &["--dial=direct", &kubeconfig])?;
        tokio::select! { () = proxy.write_held() => {}, reached = until("the goal", &goal) => reached? }
        let log = operator.output();
        drop(operator);

        let lines = log.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
        let taken: Vec<String> = lines
            .filter(|line| line["reason"] == "Step")
            .filter_map(|line| line["message"].as_str().map(str::to_owned))
            .collect();
        assert!(taken.len() <= 1, "one operator took the steps {taken:?}");
        steps.extend(taken);
        assert_no_member_lacks_a_pod(set).await?;
        if goal().await.is_ok() {
            return Ok(steps);
        }
    }
    anyhow::bail!("no end after the steps {steps:?}")
}

async fn assert_no_member_lacks_a_pod(set: &ReplicaSet) -> Result<()> {
    let replicas =
        set.namespace.api::<StatefulSet>().get_opt(NAME).await?.and_then(|set| set.spec?.replicas).unwrap_or(0);
    for ordinal in 0..replicas as u32 {
        if let Ok(mongod) = set.mongod(ordinal).await
            && mongod.is_primary().await.unwrap_or(false)
        {
            let config = mongod.config().await?;
            let mut ids =
                config.get_array("members")?.iter().filter_map(|member| member.as_document()?.get_i32("_id").ok());
            assert!(ids.all(|id| id < replicas), "there are {replicas} replicas for {config}");
        }
    }
    Ok(())
}

async fn crash_to(set: &ReplicaSet, members: u32) -> Result<Vec<String>> {
    set.scale(members).await?;
    let steps = crash_until(set, async || set.running().await.map(drop)).await?;
    settled_at(set, members).await?;
    Ok(steps)
}

#[tokio::test]
async fn scaling_survives_the_operator_being_killed_at_each_step() -> Result<()> {
    let set = unattended("crashes", 3).await?;
    assert_eq!(crash_to(&set, 3).await?.len(), 6, "an initiate, a user, and two steps for each other member");
    let writer = Writer::start(set.uri().await?).await?;
    for (from, to, steps) in [(3, 5, 4), (5, 3, 3), (3, 1, 3), (1, 3, 4)] {
        if to < from {
            set.elect(from - 1, from).await?;
        }
        let before = set.containers().await?;
        let taken = crash_to(&set, to).await?;
        assert_eq!(taken.len(), steps, "{taken:?}");
        let remaining = from.min(to) as usize;
        assert_eq!(set.containers().await?[..remaining], before[..remaining]);
    }
    assert_nothing_lost(writer).await?;
    set.discard().await
}

#[tokio::test]
async fn a_shrink_can_be_reversed_midway() -> Result<()> {
    let set = unattended("reversal", 5).await?;
    let start = || local_operator(&set, Daemon::command(host::evenkeel()?), &["--dial=direct"]);
    let mut operator = start()?;
    settled_at(&set, 5).await?;
    let writer = Writer::start(set.uri().await?).await?;
    let before = set.containers().await?;

    // Once with the first leaver's pod still there, and once with it on its way out.
    for replicas in [5, 4] {
        drop(operator);
        set.scale(3).await?;
        let midway = async || {
            let status = set.status().await?;
            let members = set.mongod(0).await?.votes().await?.len();
            ensure!(members < 5 && status["currentStatefulSetReplicas"].as_i64() <= Some(replicas), "not there yet");
            Ok(())
        };
        // The step may show in mongod before the operator has logged it.
        crash_until(&set, midway).await?;
        let config = set.mongod(0).await?.config().await?.to_string();
        assert!(config.contains(&format!("{NAME}-0.")) && !config.contains(&format!("{NAME}-4.")), "{config}");
        set.scale(5).await?;
        operator = start()?;
        settled_at(&set, 5).await?;
        let after = set.containers().await?;
        assert_eq!((&after[..4], after[4] == before[4]), (&before[..4], replicas == 5));
    }
    assert_nothing_lost(writer).await?;
    set.discard().await
}

#[tokio::test]
async fn a_dead_member_is_scaled_away_but_not_a_needed_one() -> Result<()> {
    let set = running("dead-leaver", &manifest(5)).await?;
    let writer = Writer::start(set.uri().await?).await?;
    let before = set.containers().await?;
    set.elect(4, 5).await?;
    kill(&set, 4).await?;
    set.scale(3).await?;
    settled_at(&set, 3).await?;
    assert_eq!(set.containers().await?, before[..3]);

    set.elect(0, 3).await?;
    kill(&set, 1).await?;
    set.scale(2).await?;
    wait_for_message(
        &set,
        "Pending",
        "removing member 2 now would leave no healthy majority; waiting for pod orders-1",
    )
    .await?;
    assert_eq!(set.mongod(0).await?.votes().await?, [1, 1, 1]);
    revive(&set, 1).await?;
    settled_at(&set, 2).await?;
    assert_nothing_lost(writer).await?;
    set.discard().await
}
