//! `cargo xtask bench shards`: what the busiest of several shards costs, beside one process for the same fleet.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Args;
use evenkeel_testkit::eventually_within;

use super::implementation::Implementation;
use super::measurement::{Measurement, cpu_seconds, peak_megabytes};
use crate::fleet::{Fleet, IMAGES};
use crate::host;
use crate::operator::{AGENT, PASSES};
use crate::process::Process;

const READY: &str = r#"evenkeel_resources{kind="ManagedKafka",state="ready"}"#;

/// What to measure.
#[derive(Args)]
pub struct Options {
    /// How many ManagedKafkas
    #[arg(long, default_value_t = 3000, value_parser = clap::value_parser!(u16).range(100..=30_000))]
    size: u16,
    /// How many processes share them
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(2..=16))]
    shards: u8,
}

/// Needs no root. The two fleets converge side by side, so that a busy moment of the machine falls on both.
pub async fn run(Options { size, shards }: Options) -> Result<()> {
    host::build_evenkeel(host::Build::Dist)?;
    let (size, empty) = (usize::from(size), empty_size().await?);
    let prepare = || Measurement::prepare(Implementation::Evenkeel, size);
    let (mut whole, mut divided) = tokio::try_join!(prepare(), prepare())?;
    let one = [start(&whole.fleet, "--leader-elect")?];
    let mut several: Vec<Process> = (0..shards).map(|_| start(&divided.fleet, "--sharded")).collect::<Result<_>>()?;
    tokio::try_join!(whole.ready_counts.reaches(size, size), divided.ready_counts.reaches(size, size))?;

    let ([cpu, memory], [shard_cpu, shard_memory]) = (most(&one).await?, most(&several).await?);
    println!("\n{size} ManagedKafkas; with none, a process has {empty:.1} MB\n");
    println!("| Measure | One process | The busiest of {shards} shards | Ratio |\n|---|---:|---:|---:|");
    println!("| CPU to converge (s) | {cpu:.1} | {shard_cpu:.1} | {:.2} |", shard_cpu / cpu);
    let (memory, shard_memory) = (memory - empty, shard_memory - empty);
    println!("| Peak memory above that (MB) | {memory:.1} | {shard_memory:.1} | {:.2} |", shard_memory / memory);
    drop((one, whole));

    let (audit, killed) = (divided.fleet.cluster.audit()?, Instant::now());
    several.pop();
    eventually_within(Duration::from_secs(300), "the others to serve its share", async || {
        let ready = futures::future::try_join_all(several.iter().map(|shard| shard.metric(READY))).await?;
        ensure!(ready.iter().sum::<f64>() == size as f64, "they serve {ready:?}");
        Ok(())
    })
    .await?;
    let seconds = killed.elapsed().as_secs_f64();
    let requests = audit.requests_by(AGENT).await?;
    let writes = requests.iter().filter(|request| request.is_write() && request.resource != "leases").count();
    println!("\nThe last of a killed shard's instances had a pass after {seconds:.1} s. That took {writes} writes.");
    Ok(())
}

fn start(fleet: &Fleet, election: &str) -> Result<Process> {
    fleet.run(&host::evenkeel()?, &[&["run", "--operators=kafka", election], &IMAGES[..]].concat())
}

/// The peak memory of a process that has listed everything and found no instance.
async fn empty_size() -> Result<f64> {
    let measurement = Measurement::prepare(Implementation::Evenkeel, 0).await?;
    let (audit, process) = (measurement.fleet.cluster.audit()?, start(&measurement.fleet, "--leader-elect")?);
    eventually_within(Duration::from_secs(60), "it to watch", async || {
        let requests = audit.requests_by(AGENT).await?;
        ensure!(requests.iter().any(|it| it.verb == "watch" && it.resource == "managedkafkas"), "it does not yet");
        Ok(())
    })
    .await?;
    peak_megabytes(&process)
}

/// The most CPU and the most memory that any of them has taken, once all have gone quiet.
async fn most(processes: &[Process]) -> Result<[f64; 2]> {
    let [mut cpu, mut memory] = [0.0_f64; 2];
    for process in processes {
        process.settles(PASSES, 1).await?;
        (cpu, memory) = (cpu.max(cpu_seconds(process.daemon.id())?), memory.max(peak_megabytes(process)?));
    }
    Ok([cpu, memory])
}
