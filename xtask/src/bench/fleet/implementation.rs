//! The operators that the fleet benchmark compares.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use clap::ValueEnum;

use crate::fleet::{Fleet, IMAGES};
use crate::process::Process;
use crate::{host, operator};

/// An operator for the fleet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Implementation {
    /// Ours
    Evenkeel,
    /// The peer, with every usual saving
    Tuned,
    /// The peer, as the tutorials write it
    Plain,
}

impl Implementation {
    pub(super) fn name(self) -> &'static str {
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
        let assets = format!("--assets={}", host::workspace().join("operators/kafka/assets").display());
        let (program, args) = match self {
            Self::Evenkeel => (evenkeel.to_owned(), ["run", "--operators=kafka"]),
            Self::Tuned => (peer()?, [&assets, "--tuned=true"]),
            Self::Plain => (peer()?, [&assets, "--tuned=false"]),
        };
        fleet.run(&program, &[&args[..], &IMAGES].concat())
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
