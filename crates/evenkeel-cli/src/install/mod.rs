//! `evenkeel install`.

mod objects;

use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use evenkeel::Engine;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams, TypeMeta};
use kube::runtime::wait::await_condition;
use kube::{Api, Client, ResourceExt};
use serde_json::Value;

use crate::manifests::{self, title};
use crate::options::{Connection, Format, Operators, dns_label, image_reference};

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

#[derive(Args)]
pub struct Install {
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    operators: Operators,
    /// The operator's image. None is published: the README says how to build one
    #[arg(long, value_name = "REF", conflicts_with = "crds_only", value_parser = image_reference)]
    image: Option<String>,
    /// Install only the CRDs, as for `evenkeel run` on a laptop
    #[arg(long)]
    crds_only: bool,
    /// The namespace that the operator runs in
    #[arg(short, long, default_value = "evenkeel-system", value_parser = dns_label)]
    namespace: String,
    /// Replace a CRD that another operator installed. Its resources are kept; stop that operator first
    #[arg(long)]
    take_over: bool,
    /// Print the objects instead, without a cluster
    #[arg(long)]
    dry_run: bool,
    /// How --dry-run prints them
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
}

impl Install {
    pub async fn run(mut self) -> Result<()> {
        if self.image.is_none() && !self.crds_only {
            bail!("--image is needed, since no image is published; build one as the README says, or pass --crds-only");
        }
        let flags: Vec<String> = self.operators.flags();
        if self.dry_run {
            return manifests::print(&self.objects(flags).concat(), self.output);
        }
        let mut config: kube::Config = self.connection.config().await?;
        config
            .headers
            .push(("user-agent".parse()?, concat!("evenkeel/", env!("CARGO_PKG_VERSION"), " install").parse()?));
        let client: Client = config.try_into()?;
        // The RBAC must cover what `run` will find. The flags stay as given, so that it finds it again after an
        // upgrade.
        self.operators.adapt_to(&client).await?;
        let [crds, operator] = self.objects(flags);
        for crd in crds.iter().filter(|_| !self.take_over) {
            refuse_if_foreign(&client, crd).await?;
        }
        for object in crds.iter().chain(&operator) {
            let params = PatchParams::apply("evenkeel-install").force().validation_strict();
            let applied = api(&client, object)?.patch(name(object), &params, &Patch::Apply(object)).await;
            applied.map_err(explain).with_context(|| format!("applying {}", title(object)))?;
            println!("applied {}", title(object));
        }
        for crd in &crds {
            established(&client, crd).await.with_context(|| format!("waiting for {}", title(crd)))?;
        }
        Ok(())
    }

    /// The CRDs, and the rest.
    fn objects(&self, flags: Vec<String>) -> [Vec<Value>; 2] {
        let engine: Engine = self.operators.engine();
        let operator =
            self.image.as_ref().map(|image| objects::operator(&self.namespace, image, engine.rules(), flags));
        [engine.crds(), operator.unwrap_or_default()]
    }
}

async fn refuse_if_foreign(client: &Client, crd: &Value) -> Result<()> {
    let live =
        api(client, crd)?.get_metadata_opt(name(crd)).await.map_err(explain).context("looking for existing CRDs")?;
    if live.is_some_and(|live| live.labels().get(MANAGED_BY).is_none_or(|manager| manager != "evenkeel")) {
        bail!(
            "the CRD {} is another operator's, and nothing was changed; stop that operator and pass --take-over, \
             or leave this kind out with --operators",
            name(crd)
        );
    }
    Ok(())
}

/// So that a manifest can be applied as soon as this command returns.
async fn established(client: &Client, crd: &Value) -> Result<()> {
    let is_established = |live: Option<&DynamicObject>| {
        let mut conditions = live.and_then(|live| live.data["status"]["conditions"].as_array()).into_iter().flatten();
        conditions.any(|condition| condition["type"] == "Established" && condition["status"] == "True")
    };
    tokio::time::timeout(Duration::from_secs(60), await_condition(api(client, crd)?, name(crd), is_established))
        .await??;
    Ok(())
}

fn api(client: &Client, object: &Value) -> Result<Api<DynamicObject>> {
    let resource =
        ApiResource::from_gvk(&GroupVersionKind::try_from(serde_json::from_value::<TypeMeta>(object.clone())?)?);
    Ok(match object["metadata"]["namespace"].as_str() {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, &resource),
        None => Api::all_with(client.clone(), &resource),
    })
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

/// The server's message, without the dump of its whole reply.
fn explain(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) => anyhow::anyhow!("{}", status.message),
        error => error.into(),
    }
}
