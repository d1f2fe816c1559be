//! `evenkeel install`.

mod objects;
mod requests;
mod shared;
mod takeover;
mod uninstall;
mod webhooks;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use serde_json::Value;

use crate::cluster::{Cluster, Connection, explain};
use crate::json::{full_title, items, name, namespace};
use crate::options::{Operators, dns_label, dns_name};
use crate::output::{Format, complain};
use objects::Installation;
pub use objects::{DEFAULT_NAMESPACE, INSTALLED_IN};
use requests::{apply, delete, installed, live, wait_if_terminating, wait_until};
pub use shared::kept_by_upstream;
pub use takeover::warn_of_webhooks;
pub use uninstall::Uninstall;

#[derive(Args)]
pub struct Install {
    /// A Secret in the operator's namespace with which to pull --image
    #[arg(long, value_name = "NAME", conflicts_with = "crds_only", value_parser = dns_name)]
    image_pull_secret: Option<String>,
    /// Install only the CRDs, as for `evenkeel run` on a laptop
    #[arg(long, conflicts_with = "image")]
    crds_only: bool,
    /// The namespace that the operator runs in
    #[arg(short, long, default_value = DEFAULT_NAMESPACE, value_parser = dns_label)]
    namespace: String,
    /// Serve this namespace alone, and get rights in others only for a Gateway or for StorageClients
    #[arg(long, value_name = "NAMESPACE", value_parser = dns_label, conflicts_with_all = ["crds_only", "allow_secret_namespaces"])]
    watch_namespace: Option<String>,
    /// Run this many pods that divide the resources among themselves, in place of a leader and a standby
    #[arg(long, value_name = "N", conflicts_with = "crds_only", value_parser = clap::value_parser!(u8).range(1..=64))]
    shards: Option<u8>,
    /// Replace a CRD that another operator installed. Its resources are kept; stop that operator first
    #[arg(long)]
    take_over: bool,
    /// Webhooks whose operators keep running after the takeover, separated by commas
    #[arg(long, value_name = "NAMES", value_delimiter = ',', requires = "take_over")]
    keep_webhooks: Vec<String>,
    /// Print the objects instead, without a cluster
    #[arg(long)]
    dry_run: bool,
    /// How --dry-run prints them
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    operators: Operators,
}

impl Install {
    pub async fn run(mut self) -> Result<()> {
        if self.operators.image.is_none() && !self.crds_only {
            bail!("--image is needed; name evenkeel's image, as docs/install.md says, or pass --crds-only");
        }
        let flags = self.operators.flags();
        if self.dry_run {
            return self.output.print_objects(&self.objects(flags).concat());
        }
        let cluster = self.connection.open().await?;
        // The RBAC must cover what `run` will find. The flags stay as given, so that it finds it again after an
        // upgrade.
        self.operators.adapt_to(&cluster).await?;
        let [mut crds, operator] = self.objects(flags);
        for (kind, operator) in kept_by_upstream(&cluster).await {
            if self.operators.engine().kinds().any(|served| served == kind)
                && (!self.take_over || shared::is_running(&cluster, operator).await?)
            {
                complain("note", &format!("{kind} is left to upstream's {operator}-operator, which has its CRD"));
                crds.retain(|crd| name(crd) != kind.crd_name());
                self.operators.leave_out(kind);
            }
        }
        for object in crds.iter().chain(&operator) {
            wait_if_terminating(&cluster, object).await?;
        }
        let earlier = if self.crds_only { Vec::new() } else { installed(&cluster, &self.namespace).await? };
        self.check(&cluster, &crds, &operator).await?;
        for object in crds.iter().chain(&operator) {
            apply(&cluster, object).await?;
        }
        // Rights that other flags needed must not linger.
        for object in earlier.iter().filter(|old| operator.iter().all(|new| full_title(new) != full_title(old))) {
            delete(&cluster, object).await?;
        }
        for crd in &crds {
            // So that a manifest can be applied as soon as this command returns.
            let is_served = |condition: &Value| condition["type"] == "Established" && condition["status"] == "True";
            wait_until(&cluster, crd, "served", |live| {
                let staying = live.filter(|live| live.metadata.deletion_timestamp.is_none());
                staying.is_some_and(|live| items(&live.data["status"]["conditions"]).iter().any(is_served))
            })
            .await?;
        }
        Ok(())
    }

    /// The CRDs, and the rest.
    fn objects(&self, flags: Vec<String>) -> [Vec<Value>; 2] {
        let (engine, served) = (self.operators.engine(), self.watch_namespace.as_deref());
        let installation = self.operators.image.as_deref().map(|image| Installation {
            namespace: &self.namespace,
            image,
            pull_secret: self.image_pull_secret.as_deref(),
            shards: self.shards,
            flags: served.map(|served| format!("--namespace={served}")).into_iter().chain(flags).collect(),
        });
        [engine.crds(), installation.map(|installation| installation.objects(engine.rules(served))).unwrap_or_default()]
    }

    /// Checks, before the first write, everything that could stop the install halfway.
    async fn check(&self, cluster: &Cluster, crds: &[Value], operator: &[Value]) -> Result<()> {
        for crd in crds {
            let Some(live) = live(cluster, crd).await? else { continue };
            ensure!(
                self.take_over || !takeover::is_foreign(&live),
                "the CRD {} is another operator's, and nothing was changed; stop that operator and pass --take-over, \
                 or leave this kind out with --operators or --without",
                name(crd)
            );
            takeover::check_versions(crd, &live)?;
        }
        match self.take_over {
            true => takeover::check_webhooks(cluster, &self.operators.engine(), &self.keep_webhooks).await?,
            false => warn_of_webhooks(cluster, &self.operators.engine(), &[]).await,
        }
        let namespaces = cluster.api(cluster.built_in("v1", "Namespace")?, None);
        for other in operator.iter().map(namespace).filter(|other| !other.is_empty() && *other != self.namespace) {
            let found =
                namespaces.get_metadata_opt(other).await.map_err(explain).context("cannot read the namespaces")?;
            ensure!(found.is_some(), "there is no namespace {other}, and nothing was changed; create it first");
        }
        Ok(())
    }
}
