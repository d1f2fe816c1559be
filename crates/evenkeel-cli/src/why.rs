//! `evenkeel why`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use kube::api::ListParams;
use serde::Serialize;
use serde_json::Value;

use crate::cluster::{Connection, kind_and_name};
use crate::json::{full_title, text};
use crate::manifests::Files;
use crate::options::dns_label;
use crate::output::{self, BAD, BOLD, DIM, Format, PLAIN, counted, paint, suggestion};
use crate::revisions::{Revision, WORKLOADS, history, workload_of};

#[derive(Args)]
pub struct Why {
    /// The workload, as in statefulset/orders. With -f, the default is all that are in the files
    #[arg(value_name = "KIND/NAME", num_args = 1..=2, required_unless_present = "files")]
    workload: Vec<String>,
    /// Its namespace [default: the context's]
    #[arg(short, long, value_parser = dns_label)]
    namespace: Option<String>,
    #[command(flatten)]
    files: Files,
    /// Print it as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Serialize)]
struct History {
    workload: String,
    revisions: Vec<Revision>,
}

/// The kind, the kind that records it, and the name.
type Wanted<'a> = (&'static str, &'static str, &'a str);

impl Why {
    pub async fn run(self) -> Result<()> {
        let wanted = match kind_and_name(&self.workload)? {
            (None, _) => None,
            (Some(word), Some(name)) => Some(workload_kind(word).map(|(kind, recorder)| (kind, recorder, name))?),
            (Some(word), None) => bail!("write KIND/NAME, such as statefulset/{word}"),
        };
        let histories = match wanted.filter(|_| self.files.files.is_empty()) {
            Some(wanted) => vec![self.live(wanted).await?],
            None => self.saved(wanted)?,
        };
        match self.output {
            Some(format) => output::print(&format.show(&histories)?),
            None => output::print_lines(histories.iter().flat_map(lines)),
        }
        .map(drop)
    }

    async fn live(&self, (kind, recorder, name): Wanted<'_>) -> Result<History> {
        let cluster = self.connection.open().await?;
        let namespace = self.namespace.as_deref().unwrap_or(&cluster.config.default_namespace);
        let workload = cluster.get(cluster.built_in("apps/v1", kind)?, namespace, name).await?;
        let labels = workload["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
        let selector = labels.map(|(key, value)| format!("{key}={}", text(value))).collect::<Vec<String>>().join(",");
        let params = ListParams::default().labels(&selector);
        let records = cluster.list(cluster.built_in("apps/v1", recorder)?, Some(namespace), &params).await?.objects;
        let workload = full_title(&workload);
        let own: Vec<&Value> =
            records.iter().filter(|record| workload_of(record).as_ref() == Some(&workload)).collect();
        Ok(History { revisions: history(&own), workload })
    }

    fn saved(&self, wanted: Option<Wanted<'_>>) -> Result<Vec<History>> {
        let objects: Vec<Value> = self.files.read()?.into_iter().map(|manifest| manifest.object).collect();
        let mut records: BTreeMap<String, Vec<&Value>> = BTreeMap::new();
        for (workload, record) in objects.iter().filter_map(|record| Some((workload_of(record)?, record))) {
            records.entry(workload).or_default().push(record);
        }
        let recorded: BTreeSet<String> = records.keys().cloned().collect();
        for copy in objects.iter().filter(|object| WORKLOADS.iter().any(|(kind, ..)| object["kind"] == *kind)) {
            if !recorded.contains(&full_title(copy)) {
                records.entry(full_title(copy)).or_default().push(copy);
            }
        }
        records.retain(|workload, _| {
            wanted.is_none_or(|(kind, _, name)| workload.starts_with(kind) && workload.ends_with(&format!("/{name}")))
                && self.namespace.as_ref().is_none_or(|namespace| workload.contains(&format!("/{namespace}/")))
        });
        ensure!(
            !records.is_empty(),
            "the files have no revision of {}; save them with `kubectl get controllerrevisions,replicasets -o yaml`",
            wanted.map_or("any workload".to_owned(), |(kind, _, name)| format!("{kind}/{name}"))
        );
        Ok(records.into_iter().map(|(workload, own)| History { workload, revisions: history(&own) }).collect())
    }
}

fn workload_kind(word: &str) -> Result<(&'static str, &'static str)> {
    let bare = word.trim_end_matches(".apps");
    let is_it =
        |(kind, _, short): &(&str, &str, &str)| bare == *short || kind.eq_ignore_ascii_case(bare.trim_end_matches('s'));
    let remedy = || {
        suggestion(bare, WORKLOADS.map(|(kind, ..)| kind))
            .unwrap_or("; write statefulset, deployment or daemonset".to_owned())
    };
    WORKLOADS
        .into_iter()
        .find(is_it)
        .map(|(kind, recorder, _)| (kind, recorder))
        .with_context(|| format!("{word:?} is not a kind that rolls{}", remedy()))
}

fn lines(history: &History) -> Vec<String> {
    let needless = history.revisions.iter().filter(|revision| revision.needless).count();
    let summary = format!("{}, {needless} needless", counted(history.revisions.len(), "revision"));
    let mut lines = vec![format!("{}: {summary}", paint(BOLD, &history.workload))];
    for Revision { revision, created, compared_with, needless, changes, reason } in &history.revisions {
        let remark = match compared_with {
            None => Some("the oldest that is kept".to_owned()),
            Some(earlier) => (earlier.saturating_add(1) != *revision).then(|| format!("compared with {earlier}")),
        };
        let parts = [created.as_ref().map(|time| paint(DIM, time)), needless.then(|| paint(BAD, "needless")), remark];
        lines.push(parts.into_iter().flatten().fold(format!("revision {revision}"), |line, part| line + "  " + &part));
        lines.extend(
            changes.iter().map(|change| paint(if change.matters { PLAIN } else { DIM }, &format!("  {change}"))),
        );
        lines.extend(reason.iter().map(|reason| paint(PLAIN, &format!("  recorded by evenkeel: {reason}"))));
    }
    lines
}
