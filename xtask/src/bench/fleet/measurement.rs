//! Measures one operator on one fleet.

use std::collections::BTreeMap;
use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use evenkeel_testkit::{Audit, Request};
use futures::{StreamExt, TryStreamExt};
use kube::ResourceExt;
use kube::api::{ListParams, WatchEvent};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use super::implementation::Implementation;
use crate::bench::stats::quantile;
use crate::crds;
use crate::fleet::{CHILDREN, Fleet, ReadyCounts, api, for_each, instance, manifest, strimzi};
use crate::host;
use crate::process::Process;

const IDLE: Duration = Duration::from_secs(10);
const DRIFTS: usize = 400;

/// Measures by name, in the order that they were taken.
pub type Figures = Vec<(&'static str, f64)>;

pub struct Measurement {
    implementation: Implementation,
    size: usize,
    pub ready_counts: ReadyCounts,
    _stand_in: JoinSet<()>,
    pub fleet: Fleet,
    pub figures: Figures,
}

impl Measurement {
    pub async fn prepare(implementation: Implementation, size: usize) -> Result<Self> {
        let fleet = Fleet::start(&host::evenkeel()?).await?;
        crds::STRIMZI.install(&fleet.cluster).await?;
        for_each(size, async |index| fleet.create(manifest(index)).await).await?;
        let mut ready_counts = fleet.ready_counts();
        ready_counts.reaches(size, 0).await?;
        Ok(Self {
            implementation,
            size,
            ready_counts,
            _stand_in: strimzi::stand_in(&fleet.client),
            fleet,
            figures: Vec::new(),
        })
    }

    /// From the operator's start until every instance is ready. Costs count until it has gone quiet.
    pub async fn converge(&mut self) -> Result<Process> {
        let server = self.fleet.control_plane.api_server_id();
        let (audit, server_before, started) = (self.fleet.cluster.audit()?, cpu_seconds(server)?, Instant::now());
        let operator = self.implementation.start(&self.fleet, &host::evenkeel()?)?;
        self.ready_counts.reaches(self.size, self.size).await?;
        self.note("Time to converge (s)", started.elapsed().as_secs_f64());
        operator.settles(self.implementation.passes(), self.size).await?;
        self.note("Operator CPU to converge (s)", cpu_seconds(operator.daemon.id())?);
        self.note("API server CPU to converge (s)", cpu_seconds(server)? - server_before);
        self.note("Peak memory to converge (MB)", peak_megabytes(&operator)?);
        let requests = self.requests(&audit).await?;
        let writes = requests.iter().filter(|request| request.is_write()).count();
        self.note("Writes to converge", writes as f64);
        self.note("Reads to converge", (requests.len() - writes) as f64);
        Ok(operator)
    }

    /// The first and last instances' children, less what cannot be the same in two clusters.
    pub async fn sample_of_children(&self) -> Result<BTreeMap<String, Value>> {
        let mut children = self.fleet.children(0).await?;
        ensure!(children.len() == CHILDREN, "an instance has the children {:?}", children.keys());
        children.extend(self.fleet.children(self.size - 1).await?);
        for (name, child) in &mut children {
            if ["-admin-server", "-password", "-connection"].iter().any(|random| name.contains(random)) {
                child["data"].as_object_mut().into_iter().flatten().for_each(|(_, issued)| *issued = Value::Null);
            }
            let metadata = child["metadata"].take();
            child["metadata"] = json!({
                "labels": metadata["labels"],
                "annotations": metadata["annotations"],
                "owned": metadata["ownerReferences"].is_array(),
            });
            for own in ["evenkeel.dev/intent", "evenkeel.dev/revision", "evenkeel.dev/keys"] {
                child["metadata"]["annotations"][own] = Value::Null;
            }
            let digests = ["/spec/template", "/spec/template/pod"]
                .map(|template| format!("{template}/metadata/annotations/evenkeel.dev~1inputs"));
            for pointer in ["/status", "/spec/clusterIP", "/spec/clusterIPs", "/data/key", &digests[0], &digests[1]] {
                child.pointer_mut(pointer).map(Value::take);
            }
        }
        Ok(children)
    }

    pub async fn idle(&mut self) -> Result<()> {
        let audit = self.fleet.cluster.audit()?;
        tokio::time::sleep(IDLE).await;
        self.note("Requests while idle", self.requests(&audit).await?.len() as f64);
        Ok(())
    }

    pub async fn churn(&mut self, operator: &Process) -> Result<()> {
        let (audit, before) = (self.fleet.cluster.audit()?, cpu_seconds(operator.daemon.id())?);
        for_each(self.size, async |index| strimzi::churn(&self.fleet, index, 1).await).await?;
        operator.settles(self.implementation.passes(), 0).await?;
        self.note("Operator CPU under status churn (s)", cpu_seconds(operator.daemon.id())? - before);
        self.note("Requests under status churn", self.requests(&audit).await?.len() as f64);
        Ok(())
    }

    /// One ConfigMap at a time is edited or deleted. Each is timed from that request until a watch shows it mended.
    pub async fn drift(&mut self, operator: &Process) -> Result<()> {
        let maps = api(&self.fleet.client, "ConfigMap", None);
        let version: String =
            maps.list_metadata(&ListParams::default().limit(1)).await?.metadata.resource_version.unwrap_or_default();
        let mut events = maps.watch(&Default::default(), &version).await?.boxed();
        let (audit, mut milliseconds) = (self.fleet.cluster.audit()?, Vec::new());
        for index in 0..DRIFTS.min(self.size) {
            let (name, started) = (instance(index).1 + "-kafka-logging", Instant::now());
            if index % 2 == 0 {
                self.fleet
                    .edit(index, "ConfigMap", "-kafka-logging", json!({"data": {"log4j2.properties": "edited"}}))
                    .await?;
            } else {
                self.fleet.near(index, "ConfigMap").delete(&name, &Default::default()).await?;
            }
            loop {
                if let WatchEvent::Added(map) | WatchEvent::Modified(map) =
                    events.try_next().await?.context("no repair came")?
                    && map.name_any() == name
                    && map.data["data"]["log4j2.properties"] != "edited"
                {
                    break milliseconds.push(started.elapsed().as_secs_f64() * 1000.0);
                }
            }
            // What an operator does after the repair must not be timed as part of the next.
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        operator.settles(self.implementation.passes(), 0).await?;
        self.note("Drift repair p50 (ms)", quantile(milliseconds.clone(), 0.5));
        self.note("Drift repair p99 (ms)", quantile(milliseconds.clone(), 0.99));
        let requests = self.requests(&audit).await?;
        let repairs = requests.iter().filter(|request| request.resource != "events").count();
        self.note("Requests per repair, less Events", repairs as f64 / milliseconds.len() as f64);
        Ok(())
    }

    /// Until the new process has looked at every instance.
    pub async fn restart(&mut self, operator: Process) -> Result<Process> {
        drop(operator);
        let (audit, started) = (self.fleet.cluster.audit()?, Instant::now());
        let operator = self.implementation.start(&self.fleet, &host::evenkeel()?)?;
        operator.settles(self.implementation.passes(), self.size).await?;
        self.note("Time to settle after a restart (s)", (started.elapsed() - Process::SETTLE_TIME).as_secs_f64());
        self.note("Peak memory in a restart (MB)", peak_megabytes(&operator)?);
        let requests = self.requests(&audit).await?;
        self.note("Requests after a restart", requests.len() as f64);
        self.note("Writes after a restart", requests.iter().filter(|request| request.is_write()).count() as f64);
        Ok(operator)
    }

    pub async fn tear_down(&mut self, operator: &Process) -> Result<()> {
        let (audit, before, started) =
            (self.fleet.cluster.audit()?, cpu_seconds(operator.daemon.id())?, Instant::now());
        let delete = async |index: usize| {
            Ok(self
                .fleet
                .near(index, "ManagedKafka")
                .delete(&instance(index).1, &Default::default())
                .await
                .map(drop)?)
        };
        for_each(self.size, delete).await?;
        self.ready_counts.reaches(0, 0).await?;
        self.note("Time to tear down (s)", started.elapsed().as_secs_f64());
        self.note("Operator CPU to tear down (s)", cpu_seconds(operator.daemon.id())? - before);
        self.note("Requests to tear down", self.requests(&audit).await?.len() as f64);
        Ok(())
    }

    async fn requests(&self, audit: &Audit) -> Result<Vec<Request>> {
        Ok(audit
            .requests_by(self.implementation.agent())
            .await?
            .into_iter()
            .filter(|request| request.verb != "watch")
            .collect())
    }

    fn note(&mut self, measure: &'static str, value: f64) {
        eprintln!("  {measure}: {value:.2}");
        self.figures.push((measure, value));
    }
}

/// User and system time.
pub fn cpu_seconds(pid: u32) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let after_name = stat.rsplit_once(") ").context("/proc has a stat file of an unknown form")?.1.split(' ');
    // The kernel counts these in hundredths of a second.
    Ok(after_name.skip(11).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()? / 100.0)
}

/// The most that was ever resident, the program's own pages included.
pub fn peak_megabytes(operator: &Process) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{}/status", operator.daemon.id()))?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
    Ok(kibibytes.context("the operator has ended")?.parse::<f64>()? * 1024.0 / 1e6)
}
