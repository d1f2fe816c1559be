//! Installs `evenkeel` as people without a checkout would, for the node tier to run.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use evenkeel_testkit::packages::cache_dir;
use evenkeel_testkit::process::Scratch;

use crate::host;

/// The commit of the last release.
pub const LAST_RELEASE: &str = "e995e74";
const VERSION: &str = env!("CARGO_PKG_VERSION");
/// A package lacks the workspace's profile, without which it could share no compiled dependency.
const AS_WORKSPACE: &str = "--config=profile.dev.debug=false";
const LIBRARIES: [&str; 8] = [
    "evenkeel",
    "evenkeel-blocks",
    "evenkeel-expose",
    "evenkeel-kafka",
    "evenkeel-mongodb",
    "evenkeel-openstack",
    "evenkeel-testkit",
    "evenkeel-upgrade",
];

/// Where a binary was installed from.
#[derive(Clone, Copy, Debug)]
pub enum Origin {
    /// The archives of `cargo package`, and nothing else of the checkout.
    Packages,
    /// The last commit.
    Git,
    /// The commit [`LAST_RELEASE`].
    LastRelease,
}

impl Origin {
    /// The binary, once [`install`] has run.
    pub fn program(self) -> Result<PathBuf> {
        Ok(self.root()?.join("bin/evenkeel"))
    }

    fn root(self) -> Result<PathBuf> {
        Ok(cache_dir()?.join(format!("installed/{self:?}").to_lowercase()))
    }

    /// It is not optimised, and shares the compiled dependencies, since only what is packaged is in question.
    fn cargo_install(self, outside: &Path) -> Result<Command> {
        let mut cargo = host::cargo(&["install", "--debug", "--force", AS_WORKSPACE]);
        cargo.current_dir(outside).arg("--root").arg(self.root()?).arg("--target-dir").arg(host::target_dir()?);
        Ok(cargo)
    }
}

/// Packages the workspace, and installs from each [`Origin`].
pub fn install() -> Result<()> {
    host::run(&mut host::cargo(&["package", "--workspace", "--locked", "--allow-dirty", AS_WORKSPACE]))?;
    let outside = Scratch::new()?;
    let mut from_packages = Origin::Packages.cargo_install(outside.path())?;
    for name in LIBRARIES.into_iter().chain(["evenkeel-cli"]) {
        let archive = host::target_dir()?.join(format!("package/{name}-{VERSION}.crate"));
        host::output(Command::new("tar").arg("--touch").arg("-xf").arg(archive).current_dir(outside.path()))?;
    }
    // Nothing is published, so the unpacked libraries stand in for a registry.
    let patches = LIBRARIES.into_iter().map(|name| format!("{name}.path = '{name}-{VERSION}'\n"));
    fs::create_dir(outside.path().join(".cargo"))?;
    fs::write(
        outside.path().join(".cargo/config.toml"),
        format!("[patch.crates-io]\n{}", patches.collect::<String>()),
    )?;
    host::run(from_packages.arg(format!("--path=evenkeel-cli-{VERSION}")))?;

    let repository = format!("file://{}", host::workspace().display());
    let elsewhere = Scratch::new()?;
    let from_git = ["--locked", "--git", &repository, "evenkeel-cli"];
    host::run(Origin::Git.cargo_install(elsewhere.path())?.args(from_git))?;
    host::run(Origin::LastRelease.cargo_install(elsewhere.path())?.args(from_git).args(["--rev", LAST_RELEASE]))
}
