//! `evenkeel audit`. It only reads.

mod changes;
mod log;
mod managers;
mod report;
mod watch;
mod write_history;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use kube::api::ListParams;
use serde_json::Value;

use crate::cluster::Connection;
use crate::json::full_title;
use crate::output::{self, Format, GOOD, paint};
use crate::revisions::{Revision, WORKLOADS, history, workload_of};
use crate::scope::Scope;
use report::{Finding, by_manager, lines};

#[derive(Args)]
pub struct Audit {
    #[command(flatten)]
    scope: Scope,
    /// Also watch for this long, as in 60s, for writes that change nothing and for fights over a field
    #[arg(long = "for", value_name = "TIME", value_parser = duration)]
    duration: Option<Duration>,
    /// Read an API server's audit log instead, or - for standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["duration", "all_namespaces"])]
    log: Option<PathBuf>,
    /// Report only the field managers or user agents whose names contain this
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    by: String,
    /// Print it as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    connection: Connection,
}

impl Audit {
    /// Says whether anything was found.
    pub async fn run(self) -> Result<bool> {
        let mut writers = match &self.log {
            Some(file) => log::read(file, self.scope.given())?,
            None => by_manager(self.findings().await?),
        };
        writers.retain(|writer| writer.name.contains(&self.by));
        writers.sort_by_key(|writer| Reverse((writer.wasted, writer.tally.as_ref().map(|tally| tally.writes))));
        writers.iter_mut().for_each(|writer| writer.findings.sort_by_key(|finding| Reverse(finding.count)));
        let found = writers.iter().any(|writer| writer.wasted > 0);
        match self.output {
            Some(format) => output::print(&format.show(&writers)?)?,
            None => {
                output::print_lines(writers.iter().flat_map(lines).chain((!found).then(|| paint(GOOD, "no findings"))))?
            }
        };
        Ok(found)
    }

    /// The findings in a live cluster, each with its field manager.
    async fn findings(&self) -> Result<Vec<(String, Finding)>> {
        let cluster = self.connection.open().await?;
        let namespace = self.scope.namespace(&cluster);
        let mut findings = match self.duration {
            Some(duration) => watch::watch(&cluster, namespace, duration).await?,
            None => Vec::new(),
        };
        let list = async |kind: &str| {
            Ok::<_, anyhow::Error>(
                cluster.list(cluster.built_in("apps/v1", kind)?, namespace, &ListParams::default()).await?.objects,
            )
        };
        let records = [list("ControllerRevision").await?, list("ReplicaSet").await?].concat();
        let mut by_workload: BTreeMap<String, Vec<&Value>> = BTreeMap::new();
        for (workload, record) in records.iter().filter_map(|record| Some((workload_of(record)?, record))) {
            by_workload.entry(workload).or_default().push(record);
        }
        for (kind, ..) in WORKLOADS {
            findings.extend(
                list(kind)
                    .await?
                    .iter()
                    .filter_map(|workload| needless(workload, by_workload.get(&full_title(workload))?)),
            );
        }
        Ok(findings)
    }
}

fn needless(workload: &Value, records: &[&Value]) -> Option<(String, Finding)> {
    let needless: Vec<Revision> = history(records).into_iter().filter(|revision| revision.needless).collect();
    let latest = needless.last()?;
    let path = latest.changes.first().map_or("", |change| &change.path);
    let numbers: Vec<String> = needless.iter().map(|revision| revision.revision.to_string()).collect();
    let what: String = latest.changes.first().map(|change| format!(": {change}")).unwrap_or_default();
    let detail = format!("revision {}{what}", numbers.join(", "));
    let finding = Finding { verdict: "needless", object: full_title(workload), count: needless.len(), detail };
    Some((managers::owner(workload, &format!("spec.template.{path}")).unwrap_or(managers::UNKNOWN).to_owned(), finding))
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed: Option<Duration> =
        evenkeel_blocks::parse_duration(text).ok().or_else(|| text.parse().ok().map(Duration::from_secs));
    parsed
        .filter(|duration| (1..=86_400).contains(&duration.as_secs()))
        .ok_or("write a time from 1s to 24h, such as 60s")
}
