//! `cargo xtask test`: every check, then every tier of tests.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{Subject, bench, crds, host, images, manual, packaging, pins};

/// Substrings of test names, for selecting or skipping them.
const MATRICES: &str = "faults::";
const MODEL_CHECKS: &str = "on_the_node_";
const MANY_NODES: &str = "many_nodes::";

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
    // `--all-targets` leaves out the node tier, even if that is named beside it.
    let clippy = |targets: &str| cargo(&format!("clippy --workspace {targets} --locked -- -D warnings"));
    let rustdoc = || host::run(host::cargo(&["doc", "--workspace", "--no-deps"]).env("RUSTDOCFLAGS", "-D warnings"));
    // API tests mostly wait on the server, so more of them can run at once than there are cores.
    let mut tiers = host::cargo(&["test", "--workspace", "--locked", "--no-fail-fast", "--", "--test-threads=4"]);
    if depth == Depth::Full {
        tiers.args(["--include-ignored", "--skip", MODEL_CHECKS, "--skip", MATRICES, "--skip", bench::drivers::NAME]);
        tiers.env("EVENKEEL_FUZZ", "30");
    }
    let root = host::xtask_as_root();
    let has_root = root.is_ok();
    let mut stages = std::thread::scope(|scope| {
        // Making the images is mostly downloading. If it fails, the node tier tries again and says why.
        scope.spawn(|| has_root.then(build_images));
        vec![
            ("rustfmt", cargo("fmt --all --check")),
            ("clippy", clippy("--all-targets").and(clippy("--test=node"))),
            ("rustdoc", rustdoc()),
            ("the manual's site", manual::build_site()),
            ("actionlint", workflows()),
            ("compiling the tests", cargo("test --workspace --locked --no-run")),
        ]
    });
    stages.push(("plan and API tiers", host::run(&mut tiers)));
    if depth == Depth::Full {
        // One matrix at a time, since each has ten concurrent runs.
        let flags = format!("--test-threads=1 --nocapture --include-ignored {MATRICES}");
        stages.push(("fault matrices", cargo(&format!("test --workspace --tests --no-fail-fast -- {flags}"))));
    }
    let mut skipped: Option<anyhow::Error> = None;
    match root {
        Ok(_) if depth == Depth::Usual => stages.push(("node tier", node_tier("node", &["--test-threads=2"]))),
        Ok(mut root) => stages.extend([
            ("packages for the long tests", host::run(root.args(["root", "long-test-packages"]))),
            (
                "node tier",
                node_tier("node", &["--test-threads=2", "--include-ignored", "--skip=alone::", "--skip", MANY_NODES]),
            ),
            ("node tier, four nodes", node_tier_on(4, "node", &["--test-threads=1", "--ignored", MANY_NODES])),
            ("the model of mongod", node_tier("evenkeel_mongodb", &["--ignored", MODEL_CHECKS])),
            ("the model of OpenStack", node_tier("evenkeel_openstack", &["--ignored", MODEL_CHECKS])),
            ("packages", packaging::install()),
            ("node tier, alone", node_tier("node", &["--test-threads=1", "--include-ignored", "alone::"])),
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
    if crds::upstream().is_none() {
        println!("NOT RUN  upstream's samples and CRDs, so only our own examples were checked: set EVENKEEL_UPSTREAM");
    }
    if let Some(reason) = skipped {
        println!("NOT RUN  node tier, so nothing was tested against real pods: {reason:#}");
    }
    ensure!(stages.iter().all(|(_, outcome)| outcome.is_ok()), "not every stage passed");
    Ok(())
}

/// Checks every dependency by `deny.toml`. The advisories are fetched, so it needs the internet.
pub fn dependencies() -> Result<()> {
    host::run(Command::new(pins::CARGO_DENY.program("cargo-deny")?).arg("check").current_dir(host::workspace()))
}

fn workflows() -> Result<()> {
    let workflow = host::workspace().join(".github/workflows/ci.yaml");
    host::run(Command::new(pins::ACTIONLINT.program("actionlint")?).arg(workflow))
}

fn build_images() -> Result<String> {
    images::prepare(Subject::all(), host::Build::Quick)?;
    host::output(host::xtask_as_root()?.args(["root", "images"]))
}

fn node_tier(target: &str, flags: &[&str]) -> Result<()> {
    node_tier_on(1, target, flags)
}

/// Each call has a new cluster.
fn node_tier_on(nodes: u8, target: &str, flags: &[&str]) -> Result<()> {
    images::prepare(Subject::all(), host::Build::Quick)?;
    let task = ["root", "in-new-node", &format!("--nodes={nodes}"), &test_binary(target)?];
    host::run(host::xtask_as_root()?.args(task).args(flags))
}

/// It is compiled here, as this user, and only run as root.
fn test_binary(target: &str) -> Result<String> {
    let mut build = host::cargo(&[
        "test",
        "--workspace",
        "--lib",
        "--test=node",
        "--no-run",
        "--message-format=json-render-diagnostics",
    ]);
    let messages = host::output(build.stderr(Stdio::inherit()))?;
    let mut artifacts = messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let test = artifacts
        .find(|artifact| artifact["target"]["name"] == target && artifact["profile"]["test"] == true)
        .context("cargo built no node tests")?;
    Ok(test["executable"].as_str().context("the node tests have no executable")?.to_owned())
}
