//! `cargo xtask bench mongodb`: the operator beside a bare script of the same safe steps, in one run.

mod script;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use evenkeel_testkit::Cluster;

use super::stats::quantile;
use crate::mongodb::{ReplicaSet, is_ready, manifest};
use crate::operator;
use script::{Script, poll};

const ROUNDS: usize = 5;
const PHASES: [&str; 3] = ["create 3", "3 -> 5", "5 -> 3"];
const TARGET_RATIO: f64 = 3.0;

type Times = [Duration; 3];

/// Runs inside the node.
pub async fn run(cluster: &Cluster) -> Result<()> {
    operator::install(cluster, &[], &[]).await?;
    let (mut operator, mut script): (Vec<Times>, Vec<Times>) = (Vec::new(), Vec::new());
    for round in 1..=ROUNDS {
        // They take turns to go first, so neither always finds the machine warm.
        for operators_turn in [round % 2 == 0, round % 2 == 1] {
            let name = if operators_turn { "operator" } else { "script" };
            let set = ReplicaSet::new(cluster.namespace(&format!("{name}-{round}")).await?).await?;
            let times = if operators_turn { time_operator(set).await? } else { time_script(set).await? };
            eprintln!("round {round}, {name:8} {times:.2?}");
            if operators_turn { &mut operator } else { &mut script }.push(times);
        }
    }

    println!("\nMedians of {ROUNDS} rounds. The target is a ratio of at most {TARGET_RATIO}.\n");
    println!("| Change | Operator | Script | Ratio |\n|---|---|---|---|");
    for (index, phase) in PHASES.iter().enumerate() {
        let [operator, script] = [&operator, &script]
            .map(|rounds| quantile(rounds.iter().map(|times| times[index].as_secs_f64()).collect(), 0.5));
        let missed = if operator / script > TARGET_RATIO { " (missed)" } else { "" };
        println!("| {phase} | {operator:.2} s | {script:.2} s | {:.2}{missed} |", operator / script);
    }
    Ok(())
}

async fn time_operator(set: ReplicaSet) -> Result<Times> {
    set.set_password("bench").await?;
    let running = async || {
        poll(async || {
            set.running().await?;
            ensure!(set.pods().await?.values().all(is_ready), "not every pod is ready");
            Ok(())
        })
        .await
    };
    let times = [
        timed(&set, 3, async { set.namespace.apply(&manifest(3)).await.and(running().await) }).await?,
        timed(&set, 5, async { set.scale(5).await.and(running().await) }).await?,
        timed(&set, 3, async { set.scale(3).await.and(running().await) }).await?,
    ];
    set.discard().await?;
    Ok(times)
}

async fn time_script(set: ReplicaSet) -> Result<Times> {
    let script = Script::prepare(&set)?;
    let times = [
        timed(&set, 3, script.create(3)).await?,
        timed(&set, 5, script.grow(3, 5)).await?,
        timed(&set, 3, script.shrink(5, 3)).await?,
    ];
    script.discard().await?;
    Ok(times)
}

/// Times a change, and then checks that it led to the same place for both sides.
async fn timed(set: &ReplicaSet, members: usize, change: impl Future<Output = Result<()>>) -> Result<Duration> {
    let started = Instant::now();
    change.await?;
    let took = started.elapsed();
    let (votes, pods) = (set.mongod(0).await?.votes().await?, set.pods().await?.len());
    ensure!(
        votes == vec![1; members] && pods == members,
        "expected {members} voters and pods, found {votes:?} and {pods}"
    );
    Ok(took)
}
