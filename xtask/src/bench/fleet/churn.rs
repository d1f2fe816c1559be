//! `cargo xtask bench churn`: whether anything grows while resources come and go.

use std::collections::VecDeque;
use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::implementation::Implementation;
use crate::bench::stats::quantile;
use crate::fleet::{Fleet, for_each, instance, manifest, strimzi};
use crate::process::Process;
use crate::{crds, host};

const SIZE: usize = 200;
const INTERVAL: Duration = Duration::from_secs(2);
const MEASURES: [&str; 3] = ["Resident memory (MB)", "Tasks", "Sockets"];
/// Memory and connections vary a little without any leak.
const TOLERANCE: f64 = 1.05;

/// At each interval the oldest instance is deleted, one with a new name is made, one is resized, and one child drifts.
/// Every tenth instance is stalled. It fails unless each median of the last third is within the tolerance of the middle third's.
pub async fn run(minutes: u64) -> Result<()> {
    let evenkeel = host::build_evenkeel(host::Build::Quick)?;
    let fleet = Fleet::start(&evenkeel).await?;
    crds::STRIMZI.install(&fleet.cluster).await?;
    let create = async |index: usize| {
        let mut resource = manifest(index);
        if index.is_multiple_of(10) {
            resource["spec"]["capacity"]["maxDataRetentionSize"] = json!("plenty");
        }
        fleet.create(resource).await
    };
    for_each(SIZE, create).await?;
    let (_stand_in, operator, mut ready_counts) =
        (strimzi::stand_in(&fleet.client), Implementation::Evenkeel.start(&fleet, &evenkeel)?, fleet.ready_counts());
    ready_counts.reaches(SIZE, SIZE * 9 / 10).await?;

    let (started, mut live, mut samples) = (Instant::now(), VecDeque::from_iter(0..SIZE), Vec::new());
    let mut beats = tokio::time::interval(INTERVAL);
    beats.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    for index in (SIZE..).take_while(|_| started.elapsed() < Duration::from_secs(60 * minutes)) {
        beats.tick().await;
        samples.push(sample(&operator).await?);
        let (oldest, middle): (usize, usize) = (live.pop_front().context("there are none")?, live[SIZE / 2]);
        fleet.near(oldest, "ManagedKafka").delete(&instance(oldest).1, &Default::default()).await?;
        if let Some(gone) = oldest.checked_sub(SIZE / 10) {
            remove_kept(&fleet, gone).await?;
        }
        create(index).await?;
        live.push_back(index);
        if !middle.is_multiple_of(10) {
            fleet.edit(middle, "ManagedKafka", "", json!({"spec": {"capacity": {"totalMaxConnections": 900}}})).await?;
            fleet.edit(middle, "ConfigMap", "-kafka-logging", json!({"data": {"log4j2.properties": "edited"}})).await?;
        }
    }
    ready_counts.reaches(SIZE, SIZE * 9 / 10).await?;

    println!(
        "\n{} instances were replaced in {minutes} minutes. Medians:\n\n| | First third | Middle | Last |\n|---|---|---|---|",
        samples.len()
    );
    let mut grown: Vec<&str> = Vec::new();
    for (column, measure) in MEASURES.into_iter().enumerate() {
        let third = |part: usize| {
            quantile(
                samples
                    .iter()
                    .skip(part * samples.len() / 3)
                    .take(samples.len() / 3)
                    .map(|sample| sample[column])
                    .collect(),
                0.5,
            )
        };
        println!("| {measure} | {:.1} | {:.1} | {:.1} |", third(0), third(1), third(2));
        grown.extend((third(2) > third(1) * TOLERANCE).then_some(measure));
    }
    ensure!(grown.is_empty(), "these grew: {}", grown.join(", "));
    Ok(())
}

/// What a deleted instance keeps stays in the operator's cache, and would be taken for a leak.
async fn remove_kept(fleet: &Fleet, index: usize) -> Result<()> {
    for (kind, suffix) in [("KafkaNodePool", "-identity"), ("Secret", "-admin-server-ca")] {
        match fleet.near(index, kind).delete(&(instance(index).1 + suffix), &Default::default()).await {
            Err(kube::Error::Api(status)) if status.code == 404 => {}
            outcome => drop(outcome?),
        }
    }
    Ok(())
}

async fn sample(operator: &Process) -> Result<[f64; 3]> {
    let pid = operator.daemon.id();
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    // The program's own pages come and go with the machine's other work.
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.split_whitespace().next());
    let files = fs::read_dir(format!("/proc/{pid}/fd"))?.flatten().filter_map(|file| fs::read_link(file.path()).ok());
    let sockets = files.filter(|target| target.to_string_lossy().starts_with("socket:")).count();
    Ok([
        kibibytes.context("the operator has ended")?.parse::<f64>()? * 1024.0 / 1e6,
        operator.metric("evenkeel_tasks").await?,
        sockets as f64,
    ])
}
