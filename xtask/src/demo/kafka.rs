//! Real brokers carry records while their instance grows and shrinks.

use std::collections::BTreeMap;
use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use evenkeel_testkit::Cluster;
use serde_json::json;

use super::heading;
use crate::kafka::client::{Client, PERFORMANCE, TOPICS};
use crate::kafka::{Instance, TIMEOUT, manifest};
use crate::{images, operator};

/// Runs inside the node.
pub async fn run(cluster: &Cluster) -> Result<()> {
    heading(&format!("evenkeel install --image {}, and a ManagedKafka of three brokers", images::EVENKEEL));
    println!("    Strimzi is a stand-in here, which starts real Kafka 4.3.1 from what evenkeel renders");
    operator::install(cluster, &[], &[]).await?;
    let instance = Instance::start(cluster, 20_000, &manifest("shop", "standard")).await?;
    follow(&instance).await?;

    heading("with the Secret events-connection: a topic of 12 partitions and 30 MB, and a producer with acks=all");
    let client = instance.administrator().await?;
    client.run(TOPICS, "--create --topic orders --partitions 12").await?;
    client.run(PERFORMANCE, "--topic orders --num-records 300 --record-size 100000 --throughput -1").await?;
    let producer = client.produce("orders")?;
    show_replicas(&client).await?;
    for (partitions, brokers) in [(3000, 6), (100, 3)] {
        heading(&format!("maxPartitions: {partitions}, which takes {brokers} brokers"));
        instance.edit(json!({"spec": {"capacity": {"maxPartitions": partitions}}})).await?;
        follow(&instance).await?;
        ensure!(show_replicas(&client).await? == brokers, "the partitions are not on all brokers");
    }

    heading("reading it all back");
    let tally = producer.finish(&client).await?;
    println!(
        "\nrecords acknowledged   {}\nfailed                 {}\nlost                   {}",
        tally.acknowledged, tally.failed, tally.lost
    );
    println!("the canary's memory    {:.1} MB, besides the program's own pages", canary_megabytes()?);
    ensure!(tally.acknowledged > 0 && tally.failed + tally.lost == 0, "records went astray");
    Ok(())
}

/// Shows each state of the instance, until it is at rest.
async fn follow(instance: &Instance) -> Result<()> {
    let (began, mut shown) = (Instant::now(), String::new());
    while !shown.starts_with("True Ready") {
        ensure!(began.elapsed() < TIMEOUT, "it does not become ready");
        match instance.condition("Ready").await {
            Ok(now) if now != shown => {
                println!("    {:5.0} s  {}", began.elapsed().as_secs_f64(), now.trim_end_matches(": "));
                shown = now;
            }
            _ => tokio::time::sleep(Duration::from_millis(250)).await,
        }
    }
    Ok(())
}

/// Returns how many brokers have some.
async fn show_replicas(client: &Client) -> Result<usize> {
    let mut counts: BTreeMap<i64, usize> = BTreeMap::new();
    let replicas = client.replicas().await?.into_iter().filter(|(topic, _)| topic == "orders");
    replicas.flat_map(|(_, ids)| ids).for_each(|id| *counts.entry(id).or_default() += 1);
    println!("    its replicas, by broker: {counts:?}");
    Ok(counts.len())
}

fn canary_megabytes() -> Result<f64> {
    let mut processes = fs::read_dir("/proc")?.flatten().map(|entry| entry.path());
    let canary =
        processes.find(|it| fs::read_to_string(it.join("cmdline")).is_ok_and(|line| line.contains("\0kafka-canary\0")));
    let status = fs::read_to_string(canary.context("no canary runs")?.join("status"))?;
    let kilobytes = status.split_once("RssAnon:").and_then(|(_, rest)| rest.split_whitespace().next());
    Ok(kilobytes.context("it has no memory")?.parse::<f64>()? / 1000.0)
}
