//! `evenkeel plan`.

mod report;

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use clap::{Args, Parser};
use evenkeel::{ResourcePreview, Settings};
use kube::api::ListParams;
use serde_json::Value;

use crate::cluster::{Cluster, Connection};
use crate::install::{DEFAULT_NAMESPACE, INSTALLED_IN, kept_by_upstream, warn_of_webhooks};
use crate::json::{full_title, items, text};
use crate::manifests::{Files, Manifest};
use crate::options::{Operators, dns_label};
use crate::output::{self, Format, complain, counted};
use crate::run::Run;
use report::Report;

#[derive(Args)]
pub struct Plan {
    #[command(flatten)]
    files: Files,
    /// The namespace of the objects that name none [default: the context's]
    #[arg(short, long, value_parser = dns_label)]
    namespace: Option<String>,
    /// Also show each object's diff
    #[arg(long, conflicts_with = "output")]
    diff: bool,
    /// Print it as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    operators: Operators,
}

impl Plan {
    /// Says whether anything would change.
    pub async fn run(mut self) -> Result<bool> {
        let cluster = self.connection.open().await?;
        let namespace = self.namespace.as_deref().unwrap_or(&cluster.config.default_namespace);
        let mut settings = Settings::default();
        settings.user_agent += " plan";
        if self.operators.flags().is_empty()
            && let Some(installed) = installed(&cluster, namespace).await
        {
            (self.operators, settings.selector, settings.sharded) =
                (installed.operators, installed.selector, installed.sharded);
        }
        self.operators.adapt_to(&cluster).await?;
        kept_by_upstream(&cluster).await.into_iter().for_each(|(kind, _)| self.operators.leave_out(kind));
        let engine = self.operators.engine();
        let manifests = self.files.to_apply(&engine, namespace)?;
        let objects: Vec<Value> = manifests.iter().map(|manifest| manifest.object.clone()).collect();
        warn_of_webhooks(&cluster, &engine, &objects).await;
        let preview = engine.preview(cluster.config.clone(), settings, &objects).await?;
        ensure!(
            !preview.resources.is_empty() || !preview.applied.is_empty() || objects.iter().any(is_input),
            "the manifests have nothing that evenkeel serves or reads; check kind, apiVersion and --operators"
        );

        let report = Report::new(&preview)?;
        match self.output {
            Some(format) => output::print(&format.show(&report)?)?,
            None => output::print_lines(report.lines(self.diff))?,
        };
        preview.resources.iter().for_each(|planned| warn(planned, &manifests));
        let stalled = preview.resources.iter().filter(|planned| planned.stall.is_some()).count();
        ensure!(stalled == 0, "{} would be stalled", counted(stalled, "resource"));
        Ok(!report.is_empty())
    }
}

fn is_input(object: &Value) -> bool {
    object["kind"] == "Secret" || object["kind"] == "ConfigMap"
}

fn warn(planned: &ResourcePreview, manifests: &[Manifest]) {
    let about = |message: &str| match manifests.iter().find(|own| full_title(&own.object) == planned.resource) {
        Some(own) => own.about(message),
        None => format!("{}: {message}", planned.resource),
    };
    planned.unsupported.iter().for_each(|field| complain("warning", &about(&format!("{field} has no effect"))));
    planned.warnings.iter().for_each(|warning| complain("warning", &about(warning)));
    planned.wait.iter().for_each(|wait| complain("note", &about(&format!("the forecast ends here: {wait}"))));
    planned.stall.iter().for_each(|stall| complain("error", &about(stall)));
}

/// How the operator that serves `namespace` was set up, if it can be seen. Other flags would give another plan.
async fn installed(cluster: &Cluster, namespace: &str) -> Option<Run> {
    let (kind, params) = (cluster.kind("apps/v1", "Deployment")?, ListParams::default().labels(INSTALLED_IN));
    let mut deployments: Vec<Value> = Vec::new();
    for place in [None, Some(DEFAULT_NAMESPACE), Some(namespace)] {
        if deployments.is_empty() {
            deployments = cluster.list(kind, place, &params).await.map(|found| found.objects).unwrap_or_default();
        }
    }
    let found =
        deployments.iter().filter_map(setup).find(|run| run.namespace.as_deref().is_none_or(|own| own == namespace));
    if found.is_none() {
        complain("note", "no installed operator can be seen, so this assumes the default flags; pass those of `run`");
    }
    found
}

/// The command line of the operator's container.
#[derive(Parser)]
enum Invocation {
    Run(Run),
}

fn setup(deployment: &Value) -> Option<Run> {
    let container = &deployment["spec"]["template"]["spec"]["containers"][0];
    let words = ["evenkeel"].into_iter().chain(items(&container["args"]).iter().map(text));
    let Ok(Invocation::Run(mut run)) = Invocation::try_parse_from(words) else { return None };
    let variable = |entry: &Value| (text(&entry["name"]).to_owned(), text(&entry["value"]).to_owned());
    run.operators.images = Some(items(&container["env"]).iter().map(variable).collect::<BTreeMap<String, String>>());
    Some(run)
}
