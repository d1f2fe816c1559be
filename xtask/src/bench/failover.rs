//! `cargo xtask bench failover`: how long writes pause when the primary's node loses power, with the operator and without.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use evenkeel_testkit::{Cluster, eventually_within};
use mongodb::bson::doc;

use super::stats::quantile;
use crate::mongodb::{ReplicaSet, TIMEOUT, Writer, manifest};
use crate::node::Worker;
use crate::operator;

const TARGET_RATIO: f64 = 1.5;
const MEASURES: [&str; 3] = ["Until a member is elected", "Until it takes writes", "The writer's pause"];

/// Runs inside a cluster of three nodes.
pub async fn run(cluster: &Cluster, rounds: usize) -> Result<()> {
    operator::install(cluster, &[], &[]).await?;
    let set = ReplicaSet::new(cluster.namespace("failover").await?).await?;
    set.set_password("bench").await?;
    set.namespace.apply(&manifest(3)).await?;
    set.settled().await?;
    let mut sides: [Vec<[Duration; 3]>; 2] = Default::default();
    for round in 1..=rounds {
        for (replicas, side) in [2, 0].into_iter().zip(&mut sides) {
            operator::scale(cluster, replicas).await?;
            let times = cut_power(cluster, &set).await?;
            eprintln!("round {round}, {replicas} operators {times:.1?}");
            side.push(times);
        }
    }

    println!("\nMedians of {rounds} rounds. The target is a ratio of at most {TARGET_RATIO} for the pause.\n");
    println!("| Measure | With the operator | Without | Ratio |\n|---|---:|---:|---:|");
    for (index, measure) in MEASURES.iter().enumerate() {
        let [with, without] =
            sides.each_ref().map(|side| quantile(side.iter().map(|times| times[index].as_secs_f64()).collect(), 0.5));
        println!("| {measure} | {with:.1} s | {without:.1} s | {:.2} |", with / without);
    }
    Ok(())
}

async fn cut_power(cluster: &Cluster, set: &ReplicaSet) -> Result<[Duration; 3]> {
    set.elect(0, 3).await?;
    let (node, others) =
        (Worker::named(cluster.dir(), &set.node_of(0).await?)?, [set.mongod(1).await?, set.mongod(2).await?]);
    let writer = Writer::start(set.uri().await?).await?;
    let started = Instant::now();
    node.power_off().await?;
    let elected = eventually_within(TIMEOUT, "an election", async || {
        for member in &others {
            if member.run(doc! {"replSetGetStatus": 1}).await?.get_i32("myState")? == 1 {
                return Ok((member, started.elapsed()));
            }
        }
        anyhow::bail!("nobody has won")
    });
    let (winner, elected) = elected.await?;
    let writable = eventually_within(TIMEOUT, "a primary", async || {
        ensure!(winner.is_primary().await?, "it is catching up");
        Ok(started.elapsed())
    });
    let (writable, report) = (writable.await?, writer.finish().await?);
    ensure!(report.lost == 0, "{} acknowledged writes were lost", report.lost);

    node.power_on().await?;
    eventually_within(TIMEOUT, "the member to be back", async || {
        ensure!(set.mongod(0).await?.run(doc! {"hello": 1}).await?.get_bool("secondary")?, "it is not a secondary");
        Ok(())
    })
    .await?;
    Ok([elected, writable, report.longest_pause])
}
