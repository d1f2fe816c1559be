//! `cargo xtask release`: everything that a release publishes.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Args;
use evenkeel_testkit::process::Scratch;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::host::{self, Build};
use crate::{chart, images, pins};

/// The image's name in `target/images`.
pub const IMAGE_FILE: &str = "evenkeel-release";
const VERSION: &str = env!("CARGO_PKG_VERSION");
const ARCHIVE: &str = concat!("evenkeel-", env!("CARGO_PKG_VERSION"), "-linux-amd64.tar.gz");
const PROGRAMS: [&str; 2] = ["evenkeel", "kubectl-evenkeel"];
/// Each shell, and the name under which it looks for a script.
const COMPLETIONS: [(&str, &str); 3] = [("bash", "evenkeel"), ("zsh", "_evenkeel"), ("fish", "evenkeel.fish")];

/// Where the release will be published. Its files refer to each other by these.
#[derive(Args)]
pub struct Options {
    /// The image's name, which the chart and the manifests ask for
    #[arg(long, value_name = "REF", default_value = concat!("localhost/evenkeel:", env!("CARGO_PKG_VERSION")))]
    image: String,
    /// The folder that the files will be downloaded from, for krew [default: where they are made]
    #[arg(long)]
    url: Option<String>,
}

/// Needs root, for the image.
pub fn make(options: &Options) -> Result<()> {
    let changes = git(&["status", "--porcelain"])?;
    ensure!(changes.is_empty(), "a release is made from a commit, so commit or remove these first:\n{changes}");
    images::prepare(&[], Build::Dist)?;
    host::build_programs(Build::Dist, &PROGRAMS)?;
    let (folder, scratch) = (host::target_dir()?.join("artifacts"), Scratch::new()?);
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder)?;

    // These come before the image, since `install` judges its name.
    fs::write(folder.join("install.yaml"), evenkeel(&["install", "--dry-run", "--image", &options.image])?)?;
    fs::write(folder.join("crds.yaml"), evenkeel(&["install", "--dry-run", "--crds-only"])?)?;
    host::run(host::xtask_as_root()?.args(["root", "release-image", &options.image]))?;
    let image = host::target_dir()?.join(format!("images/{IMAGE_FILE}.tar"));
    fs::copy(image, folder.join(format!("evenkeel-{VERSION}-image.tar")))?;
    package_chart(&options.image, scratch.path(), &folder)?;
    archive(&scratch.path().join("archive"), &folder.join(ARCHIVE))?;
    let url = options.url.clone().unwrap_or_else(|| format!("file://{}", folder.display()));
    fs::write(folder.join("krew.yaml"), serde_saphyr::to_string(&krew(&url, &sha256(&folder.join(ARCHIVE))?))?)?;

    let sums = checksums(&folder)?;
    fs::write(folder.join("SHA256SUMS"), &sums)?;
    println!("\n{sums}\nThese are in {}", folder.display());
    Ok(())
}

/// It has no environment, since `install` would pass this machine's `RELATED_IMAGE_*` on.
fn evenkeel(args: &[&str]) -> Result<String> {
    host::output(Command::new(host::evenkeel()?).args(args).env_clear())
}

fn git(args: &[&str]) -> Result<String> {
    host::output(Command::new("git").args(args).current_dir(host::workspace()))
}

fn package_chart(image: &str, scratch: &Path, into: &Path) -> Result<()> {
    let copy = scratch.join("chart");
    host::output(Command::new("cp").arg("--recursive").arg(chart::folder()).arg(&copy))?;
    let values = fs::read_to_string(copy.join("values.yaml"))?;
    let (before, after) = values.split_once("\nimage: \"\"").context("the chart's values have no empty image")?;
    fs::write(copy.join("values.yaml"), format!("{before}\nimage: {}{after}", json!(image)))?;
    let mut helm = Command::new(pins::HELM.program("helm")?);
    helm.args(["package", "--version", VERSION, "--app-version", VERSION]).arg(copy).arg("--destination").arg(into);
    host::output(&mut helm).map(drop)
}

fn archive(staging: &Path, file: &Path) -> Result<()> {
    fs::create_dir_all(staging.join("completions"))?;
    for program in PROGRAMS {
        fs::copy(host::programs()?.join(program), staging.join(program))?;
    }
    for (shell, name) in COMPLETIONS {
        fs::write(staging.join("completions").join(name), evenkeel(&["completions", shell])?)?;
    }
    fs::copy(host::workspace().join("LICENSE"), staging.join("LICENSE"))?;
    fs::write(staging.join("THIRD-PARTY"), third_parties()?)?;
    let time = format!("--mtime=@{}", git(&["log", "-1", "--format=%ct"])?.trim());
    let mut tar = Command::new("tar");
    tar.args(["--create", "--gzip", "--sort=name", "--owner=0", "--group=0", &time, "--file"]).arg(file);
    host::output(tar.args(PROGRAMS).args(["completions", "LICENSE", "THIRD-PARTY"]).current_dir(staging)).map(drop)
}

/// Each crate in the binary, with its licence and its source.
fn third_parties() -> Result<String> {
    let mut tree = host::cargo(&["tree", "--locked", "--package=evenkeel-cli", "--edges=normal,no-proc-macro"]);
    let tree = host::output(tree.args(["--prefix=none", "--no-dedupe", "--format={p}\t{l}\t{r}"]))?;
    let others: BTreeSet<&str> = tree.lines().filter(|line| !line.starts_with("evenkeel")).collect();
    Ok(others.into_iter().flat_map(|line| [line, "\n"]).collect())
}

fn krew(url: &str, sha256: &str) -> Value {
    json!({
        "apiVersion": "krew.googlecontainertools.github.com/v1alpha2",
        "kind": "Plugin",
        "metadata": {"name": "evenkeel"},
        "spec": {
            "version": format!("v{VERSION}"),
            "shortDescription": "See what would restart, and why it did",
            "description": "Previews a change to the resources that evenkeel serves, shows why any workload rolled, \
                            and finds the controllers that write or restart for nothing.",
            "platforms": [{
                "selector": {"matchLabels": {"os": "linux", "arch": "amd64"}},
                "uri": format!("{}/{ARCHIVE}", url.trim_end_matches('/')),
                "sha256": sha256,
                "bin": PROGRAMS[1],
            }],
        },
    })
}

/// As `sha256sum --check` reads them.
fn checksums(folder: &Path) -> Result<String> {
    let files: BTreeSet<PathBuf> = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    let line = |file: &PathBuf| Ok(format!("{}  {}\n", sha256(file)?, file.strip_prefix(folder)?.display()));
    files.iter().map(line).collect()
}

fn sha256(file: &Path) -> Result<String> {
    Ok(hex::encode(Sha256::digest(fs::read(file)?)))
}
