//! `cargo xtask bench fleet`: evenkeel beside the same operator on controller-runtime, tuned and plain.

pub mod churn;
mod report;
pub mod secrets;
mod trial;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use serde_json::Value;

use crate::fleet::{Fleet, IMAGES};
use crate::process::Process;
use crate::{host, operator};
use trial::{Figures, Trial};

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
    operators: Vec<Contestant>,
    /// Measure only convergence and a restart
    #[arg(long)]
    short: bool,
}

/// An operator for the fleet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Contestant {
    /// Ours
    Evenkeel,
    /// The peer, with every usual saving
    Tuned,
    /// The peer, as the tutorials write it
    Plain,
}

impl Contestant {
    fn name(self) -> &'static str {
        ["evenkeel", "tuned", "plain"][self as usize]
    }

    /// Its user agent.
    pub fn agent(self) -> &'static str {
        if self == Self::Evenkeel { operator::AGENT } else { "fleet-peer" }
    }

    /// Its counter of finished passes.
    pub fn passes(self) -> &'static str {
        if self == Self::Evenkeel { operator::PASSES } else { "controller_runtime_reconcile_total" }
    }

    /// Starts it.
    pub fn start(self, fleet: &Fleet, evenkeel: &Path) -> Result<Process> {
        let assets: String = format!("--assets={}", host::workspace().join("operators/kafka/assets").display());
        let (program, args): (PathBuf, [&str; 2]) = match self {
            Self::Evenkeel => (evenkeel.to_owned(), ["run", "--operators=kafka"]),
            Self::Tuned => (peer()?, [&assets, "--tuned=true"]),
            Self::Plain => (peer()?, [&assets, "--tuned=false"]),
        };
        fleet.run(&program, &[args, IMAGES].concat())
    }
}

fn peer() -> Result<PathBuf> {
    Ok(host::target_dir()?.join("bench/fleet-peer"))
}

/// Compiles the peer.
pub fn build_peer() -> Result<()> {
    let mut build = Command::new("go");
    build.current_dir(host::workspace().join("bench/peers/fleet")).args(["build", "-o"]).arg(peer()?);
    host::run(&mut build).context("building the peer, which needs Go")
}

/// Needs no root. Each trial has a control plane of its own.
pub async fn run(mut options: Options) -> Result<()> {
    host::build_evenkeel(host::Build::Release)?;
    if options.operators != [Contestant::Evenkeel] {
        build_peer()?;
    }

    let mut results: BTreeMap<Contestant, Vec<Figures>> = BTreeMap::new();
    let mut reference: Option<BTreeMap<String, Value>> = None;
    for round in 1..=options.rounds {
        for contestant in options.operators.clone() {
            eprintln!("round {round}: {}", contestant.name());
            let mut trial: Trial = Trial::prepare(contestant, options.size.into()).await?;
            let operator: Process = trial.converge().await?;
            let children: BTreeMap<String, Value> = trial.sample_of_children().await?;
            let expected: &BTreeMap<String, Value> = reference.get_or_insert_with(|| children.clone());
            for name in expected.keys().chain(children.keys()) {
                let [expected, made] = [expected, &children].map(|children| children.get(name).unwrap_or(&Value::Null));
                ensure!(expected == made, "the operators disagree on {name}:\n{expected}\n{made}");
            }
            if !options.short {
                trial.idle().await?;
                trial.churn(&operator).await?;
                trial.drift(&operator).await?;
            }
            let operator: Process = trial.restart(operator).await?;
            if !options.short {
                trial.tear_down(&operator).await?;
            }
            results.entry(contestant).or_default().push(trial.figures);
        }
        // They take turns to go first.
        options.operators.rotate_left(1);
    }

    let rounds: String =
        if options.rounds == 1 { "one round".to_owned() } else { format!("medians of {} rounds", options.rounds) };
    let title: String = format!("{} ManagedKafkas, {rounds}", options.size);
    let (table, dir) = (report::table(&results), host::target_dir()?.join("bench"));
    fs::create_dir_all(&dir)?;
    fs::write(dir.join("fleet.md"), &table)?;
    fs::write(dir.join("fleet.svg"), report::chart(&title, &results))?;
    println!("\n{title}\n\n{table}\nThe table and a chart are in {}", dir.display());
    Ok(())
}
