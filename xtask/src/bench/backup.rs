//! `cargo xtask bench backup`: a backup and a restore, beside `mongodump` and `mongorestore` alone through the same store.

use std::fs;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use evenkeel_testkit::Cluster;
use futures::TryStreamExt;
use mongodb::bson::Document;
use object_store::ObjectStoreExt;
use object_store::buffered::BufWriter;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::stats::quantile;
use crate::backup::{self, Task};
use crate::mongodb::{ReplicaSet, manifest};
use crate::s3::S3;
use crate::{MONGO_TOOLS, operator};

const MEASURES: [&str; 8] = [
    "Backup, s",
    "`mongodump --gzip`, s",
    "`mongodump`, s",
    "Restore, s",
    "`mongorestore --gzip`, s",
    "`mongorestore`, s",
    "The backup's memory, MB",
    "The restore's memory, MB",
];

struct Bench {
    s3: S3,
    source: ReplicaSet,
    target: ReplicaSet,
}

/// Runs inside the node, with this much data and with a tenth of it.
pub async fn run(cluster: &Cluster, megabytes: u64, rounds: u8) -> Result<()> {
    operator::install(cluster, &[], &[]).await?;
    let (source, target) = (started(cluster, "source").await?, started(cluster, "target").await?);
    let (bench, mut medians) = (Bench { s3: S3::start(cluster, 9000).await?, source, target }, Vec::new());
    for size in [megabytes / 10, megabytes] {
        backup::fill(&bench.source.client().await?, size).await?;
        let storage = bench.s3.storage(&bench.source.namespace, &size.to_string()).await?;
        bench.s3.storage(&bench.target.namespace, "").await?;
        let policy = Task::policy(&bench.source, &storage, json!({})).await?;
        policy.ready().await?;
        let mut all: Vec<[f64; 8]> = Vec::new();
        for round in 1..=rounds {
            all.push(bench.round(&format!("round-{size}-{round}"), &storage, size * 1000).await?);
            eprintln!("{size} MB, round {round}: {:.1?}", all.last());
        }
        policy.delete().await?;
        medians.push(Vec::from_iter((0..8).map(|index| quantile(all.iter().map(|one| one[index]).collect(), 0.5))));
    }

    let (small, large) = (&medians[0], &medians[1]);
    println!(
        "\nMedians of {rounds} rounds.\n\n| Measure | {} MB | {megabytes} MB | Growth |\n|---|---:|---:|---:|",
        megabytes / 10
    );
    for (index, measure) in MEASURES.iter().enumerate() {
        println!("| {measure} | {:.1} | {:.1} | {:.2} |", small[index], large[index], large[index] / small[index]);
    }
    for (ours, theirs) in [(0, 1), (0, 2), (3, 4), (3, 5)] {
        let [ours_name, their_name] = [ours, theirs].map(|index| MEASURES[index].trim_end_matches(", s"));
        println!(
            "| {ours_name} over {their_name} | {:.2} | {:.2} | |",
            small[ours] / small[theirs],
            large[ours] / large[theirs]
        );
    }
    println!(
        "\nThe targets are at most 1.2 over the bare tools, and a growth of at most 12 in time and 1.5 in memory."
    );
    Ok(())
}

async fn started(cluster: &Cluster, namespace: &str) -> Result<ReplicaSet> {
    let (set, mut manifest) = (ReplicaSet::new(cluster.namespace(namespace).await?).await?, manifest(1));
    let mongod = json!({"name": "mongod", "resources": {"limits": {"memory": "4Gi"}}});
    manifest["spec"]["statefulSet"] = json!({"spec": {"template": {"spec": {"containers": [mongod]}}}});
    set.set_password("bench").await?;
    set.namespace.apply(&manifest).await?;
    set.settled().await.map(|_| set)
}

impl Bench {
    /// Ours are timed from the moment that the resource is applied until it is Ready, so the start of a pod counts.
    async fn round(&self, name: &str, storage: &Value, documents: u64) -> Result<[f64; 8]> {
        let taking = async { Task::backup(&self.source, name).await?.ready().await };
        let (status, backup, backup_memory) = measured("source", "Backup", taking).await?;
        let spec = json!({"backup": status["backup"]});
        let restoring = async { Task::restore(&self.target, name, storage, spec).await?.ready().await };
        let (_, restore, restore_memory) = measured("target", "Restore", restoring).await?;
        self.check_and_clear(documents).await?;
        let ([gzip_dump, gzip_restore], [dump, load]) =
            (self.bare(&["--gzip"], documents).await?, self.bare(&[], documents).await?);
        Ok([backup, gzip_dump, dump, restore, gzip_restore, load, backup_memory, restore_memory])
    }

    async fn bare(&self, flags: &[&str], documents: u64) -> Result<[f64; 2]> {
        let tool = |name: &str, uri: String| {
            let mut command = Command::new(MONGO_TOOLS.program(name)?);
            command
                .args(["--archive", "--quiet", "--uri", &uri])
                .args(flags)
                .stdin(Stdio::piped())
                .stdout(Stdio::piped());
            Ok::<Command, anyhow::Error>(command)
        };
        let (began, mut dump) =
            (Instant::now(), tool("mongodump", self.source.root_uri().await?)?.arg("--oplog").spawn()?);
        let mut upload = BufWriter::new(self.s3.client.clone(), "bare".into());
        let mut output = tokio::io::BufReader::with_capacity(1 << 20, dump.stdout.take().context("it has no output")?);
        tokio::io::copy_buf(&mut output, &mut upload).await?;
        upload.shutdown().await?;
        ensure!(dump.wait().await?.success(), "mongodump failed");
        let dumped = began.elapsed();

        let mut restore = tool("mongorestore", self.target.root_uri().await?)?.arg("--nsInclude=bulk.*").spawn()?;
        let mut input = restore.stdin.take().context("it has no input")?;
        let mut download = self.s3.client.get(&"bare".into()).await?.into_stream();
        while let Some(bytes) = download.try_next().await? {
            input.write_all(&bytes).await?;
        }
        drop(input);
        ensure!(restore.wait().await?.success(), "mongorestore failed");
        let times = [dumped, began.elapsed() - dumped].map(|time| time.as_secs_f64());
        self.check_and_clear(documents).await.map(|()| times)
    }

    async fn check_and_clear(&self, documents: u64) -> Result<()> {
        let bulk = self.target.client().await?.database("bulk");
        let orders = bulk.collection::<Document>("orders");
        let found = (orders.estimated_document_count().await?, orders.list_index_names().await?.len());
        ensure!(found == (documents, 2), "the documents and indexes that were restored number {found:?}");
        Ok(bulk.drop().await?)
    }
}

/// The outcome, the seconds that it took, and the most megabytes that the worker and its tool had resident together.
async fn measured(namespace: &str, work: &str, task: impl Future<Output = Result<Value>>) -> Result<(Value, f64, f64)> {
    let kilobytes = |pid: &str| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse::<f64>().ok()
    };
    let (began, mut peak, mut worker) = (Instant::now(), 0.0_f64, None);
    let mut task = std::pin::pin!(task);
    loop {
        if let Ok(outcome) = tokio::time::timeout(Duration::from_millis(100), &mut task).await {
            return Ok((outcome?, began.elapsed().as_secs_f64(), peak / 1000.0));
        }
        worker = worker.or_else(|| backup::worker(namespace, work));
        let children = worker.and_then(|pid| fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).ok());
        let family = format!("{} {}", worker.unwrap_or(0), children.unwrap_or_default());
        peak = peak.max(family.split_whitespace().filter_map(kilobytes).sum());
    }
}
