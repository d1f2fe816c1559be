//! `cargo xtask bench fleet`: evenkeel beside the same operator on controller-runtime, tuned and plain.

pub mod churn;
mod implementation;
mod measurement;
mod report;
pub mod secrets;
pub mod shards;

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::Value;

use crate::host;
pub use implementation::{Implementation, build_peer};
use measurement::{Figures, Measurement};

/// What to measure.
#[derive(Args)]
pub struct Options {
    /// How many ManagedKafkas
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u16).range(1..=30_000))]
    size: u16,
    /// How many times each operator runs
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// Which operators run. The peers need Go
    #[arg(long, value_delimiter = ',', default_value = "evenkeel,tuned,plain")]
    operators: Vec<Implementation>,
    /// Measure only convergence and a restart
    #[arg(long)]
    short: bool,
}

/// Needs no root. Each measurement has a control plane of its own.
pub async fn run(mut options: Options) -> Result<()> {
    host::build_evenkeel(host::Build::Dist)?;
    if options.operators != [Implementation::Evenkeel] {
        build_peer()?;
    }

    let mut results: BTreeMap<Implementation, Vec<Figures>> = BTreeMap::new();
    let mut reference: Option<BTreeMap<String, Value>> = None;
    for round in 1..=options.rounds {
        for implementation in options.operators.clone() {
            eprintln!("round {round}: {}", implementation.name());
            let mut measurement: Measurement = Measurement::prepare(implementation, options.size.into()).await?;
            let operator = measurement.converge().await?;
            let children = measurement.sample_of_children().await?;
            let expected = reference.get_or_insert_with(|| children.clone());
            for name in expected.keys().chain(children.keys()) {
                let [expected, made] = [expected, &children].map(|children| children.get(name).unwrap_or(&Value::Null));
                ensure!(expected == made, "the operators disagree on {name}:\n{expected}\n{made}");
            }
            if !options.short {
                measurement.idle().await?;
                measurement.churn(&operator).await?;
                measurement.drift(&operator).await?;
            }
            let operator = measurement.restart(operator).await?;
            if !options.short {
                measurement.tear_down(&operator).await?;
            }
            results.entry(implementation).or_default().push(measurement.figures);
        }
        // They take turns to go first.
        options.operators.rotate_left(1);
    }

    let rounds =
        if options.rounds == 1 { "one round".to_owned() } else { format!("medians of {} rounds", options.rounds) };
    let title = format!("{} ManagedKafkas, {rounds}", options.size);
    let (table, dir) = (report::table(&results), host::target_dir()?.join("bench"));
    fs::create_dir_all(&dir)?;
    fs::write(dir.join("fleet.md"), &table)?;
    fs::write(dir.join("fleet.svg"), report::chart(&title, &results))?;
    println!("\n{title}\n\n{table}\nThe table and a chart are in {}", dir.display());
    Ok(())
}
