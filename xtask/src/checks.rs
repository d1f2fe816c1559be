//! `cargo xtask test`: every check, then every tier of tests.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{Subject, host, images, packaging};

/// How much to run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// What CI runs.
    Usual,
    /// The long matrices too.
    Full,
}

/// Runs all stages, even after one fails, and ends with a line for each.
pub fn run(depth: Depth) -> Result<()> {
    let cargo = |args: &str| host::run(&mut host::cargo(&args.split(' ').collect::<Vec<&str>>()));
    let rustdoc = || host::run(host::cargo(&["doc", "--workspace", "--no-deps"]).env("RUSTDOCFLAGS", "-D warnings"));
    let ignored: &str = if depth == Depth::Full { " --include-ignored" } else { "" };
    let mut stages: Vec<(&str, Result<()>)> = vec![
        ("rustfmt", cargo("fmt --all --check")),
        ("clippy", cargo("clippy --workspace --all-targets --test=node --locked -- -D warnings")),
        ("rustdoc", rustdoc()),
        // API tests mostly wait on the server, so more of them can run at once than there are cores.
        (
            "plan and API tiers",
            cargo(&format!("test --workspace --locked --no-fail-fast -- --test-threads=4{ignored}")),
        ),
    ];
    let mut skipped: Option<anyhow::Error> = None;
    match host::xtask_as_root() {
        Ok(_) if depth == Depth::Usual => stages.push(("node tier", node_tier(&["--test-threads=2"]))),
        Ok(_) => stages.extend([
            ("node tier", node_tier(&["--test-threads=2", "--include-ignored", "--skip=alone::"])),
            ("packages", packaging::install()),
            ("node tier, alone", node_tier(&["--test-threads=1", "--include-ignored", "alone::"])),
        ]),
        Err(reason) if std::env::var_os("CI").is_some() => stages.push(("node tier", Err(reason))),
        Err(reason) => skipped = Some(reason),
    }

    println!();
    for (name, outcome) in &stages {
        match outcome {
            Ok(()) => println!("ok       {name}"),
            Err(error) => println!("FAILED   {name}: {error:#}"),
        }
    }
    if let Some(reason) = skipped {
        println!("NOT RUN  node tier, so nothing was tested against real pods: {reason:#}");
    }
    ensure!(stages.iter().all(|(_, outcome)| outcome.is_ok()), "not every stage passed");
    Ok(())
}

/// Each call has a new node.
fn node_tier(flags: &[&str]) -> Result<()> {
    images::prepare(Subject::all(), host::Build::Quick)?;
    host::run(host::xtask_as_root()?.args(["root", "in-new-node", &node_test_binary()?]).args(flags))
}

/// It is compiled here, as this user, and only run as root.
fn node_test_binary() -> Result<String> {
    let mut build =
        host::cargo(&["test", "--workspace", "--test=node", "--no-run", "--message-format=json-render-diagnostics"]);
    let messages: String = host::output(build.stderr(Stdio::inherit()))?;
    let mut artifacts = messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let test: Value =
        artifacts.find(|artifact| artifact["target"]["name"] == "node").context("cargo built no node tests")?;
    Ok(test["executable"].as_str().context("the node tests have no executable")?.to_owned())
}
