//! `evenkeel uninstall`.

use anyhow::{Result, ensure};
use clap::Args;
use kube::api::ListParams;
use serde_json::{Value, json};

use super::objects::DEFAULT_NAMESPACE;
use super::requests::{delete, installed};
use crate::cluster::{ApiKind, Connection};
use crate::json::{full_title, items, name, namespace};
use crate::options::{Operators, dns_label};
use crate::output;

const FINALIZER: &str = "evenkeel.dev/teardown";

#[derive(Args)]
pub struct Uninstall {
    /// The namespace that the operator runs in
    #[arg(short, long, default_value = DEFAULT_NAMESPACE, value_parser = dns_label)]
    namespace: String,
    /// Say what would be deleted instead
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Uninstall {
    pub async fn run(self) -> Result<()> {
        let cluster = self.connection.open().await?;
        let objects = installed(&cluster, &self.namespace).await?;
        ensure!(!objects.is_empty(), "evenkeel is not installed in the namespace {}; check -n", self.namespace);
        for object in &objects {
            match self.dry_run {
                true => output::print(&format!("would delete {}\n", full_title(object))).map(drop)?,
                false => delete(&cluster, object).await?,
            }
        }

        let mut releases: Vec<String> = Vec::new();
        for kind in Operators::all_kinds().iter().filter_map(|kind| cluster.kind(kind.api_version(), &kind.to_string()))
        {
            let resources = cluster.list(kind, None, &ListParams::default()).await?.objects;
            releases.extend(resources.iter().filter_map(|resource| release(kind, resource)));
        }
        let mut advice = "\nThe CRDs, your resources, their workloads, their data and the namespace stay.\n".to_owned();
        if !releases.is_empty() {
            advice += "These resources cannot finish deleting while no operator runs. To delete one in order, install again.\n\
                       To let one go and leave its ordered children behind, release its finalizer:\n\n";
        }
        output::print(&advice)?;
        output::print_lines(releases).map(drop)
    }
}

/// The command that takes our finalizer off, and no other.
fn release(kind: &ApiKind, resource: &Value) -> Option<String> {
    let index = items(&resource["metadata"]["finalizers"]).iter().position(|finalizer| finalizer == FINALIZER)?;
    let path = format!("/metadata/finalizers/{index}");
    let patch = json!([{"op": "test", "path": path, "value": FINALIZER}, {"op": "remove", "path": path}]);
    let place = if kind.namespaced { format!(" -n {}", namespace(resource)) } else { String::new() };
    let plural = format!("{}.{}", kind.resource.plural, kind.resource.group);
    Some(format!("kubectl patch {}/{}{place} --type=json -p '{patch}'", plural.trim_end_matches('.'), name(resource)))
}
