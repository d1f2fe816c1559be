//! `cargo xtask bench secrets`: what other people's Secrets cost.

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::implementation::Implementation;
use super::measurement::{Measurement, peak_megabytes};
use crate::fleet::{for_each, instance};
use crate::host;
use crate::operator::PASSES;

const INSTANCES: usize = 100;
const SECRETS: usize = 2000;
const SECRET_BYTES: usize = 100_000;

/// Needs no root.
pub async fn run() -> Result<()> {
    host::build_evenkeel(host::Build::Dist)?;
    let mut measurement = Measurement::prepare(Implementation::Evenkeel, INSTANCES).await?;
    let operator = measurement.converge().await?;
    let operator = measurement.restart(operator).await?;
    let without = peak_megabytes(&operator)?;

    for_each(SECRETS, async |index| measurement.fleet.create(applied_secret(index)).await).await?;
    operator.settles(PASSES, INSTANCES).await?;
    let watching = peak_megabytes(&operator)?;
    let listing = peak_megabytes(&measurement.restart(operator).await?)?;
    println!(
        "\nPeak memory with {INSTANCES} instances is {without:.1} MB. \
         {SECRETS} unrelated Secrets of {SECRET_BYTES} bytes add:"
    );
    println!("  {:.1} MB as they are created\n  {:.1} MB in a restart", watching - without, listing - without);
    Ok(())
}

/// As client-side `kubectl apply` leaves it, with a copy of itself in an annotation.
fn applied_secret(index: usize) -> Value {
    let metadata = json!({"namespace": instance(index).0, "name": format!("unrelated-{index}")});
    let data = json!({"value": BASE64_STANDARD.encode(vec![index as u8; SECRET_BYTES])});
    let mut secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data});
    secret["metadata"]["annotations"] = json!({"kubectl.kubernetes.io/last-applied-configuration": secret.to_string()});
    secret
}
