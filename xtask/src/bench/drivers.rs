//! `cargo xtask bench drivers`: how soon an edit is acted on while thousands of replica sets are polled.
//!
//! The model of mongod is private to the operator's tests, so the benchmark itself is among them.

use anyhow::Result;

use crate::host;

/// Its name there.
pub const NAME: &str = "benchmark_of_many_polled_sets";

/// Needs no root.
pub fn run(sets: u16) -> Result<()> {
    // With the other two, features resolve as for the workspace, and the dependencies that are built already serve.
    let mut cargo = host::cargo(&["test", "--locked", "--lib", "-pevenkeel-mongodb", "-pevenkeel-cli", "-pxtask"]);
    for package in ["evenkeel", "evenkeel-blocks", "evenkeel-mongodb"] {
        cargo.arg(format!("--config=profile.dev.package.{package}.opt-level=2"));
    }
    host::run(cargo.args(["--", "--ignored", "--nocapture", NAME]).env("EVENKEEL_SETS", sets.to_string()))
}
