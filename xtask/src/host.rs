//! This machine: its commands, its packages and its root.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use evenkeel_testkit::packages::cache_dir;
use xtask_start::is_installed;

use crate::Subject;

/// What the node, its tests and the image builds need from Debian, each with a file that shows that it is there.
const PACKAGES: [(&str, &str); 10] = [
    ("curl", "curl"),
    ("containerd", "ctr"),
    ("runc", "runc"),
    ("containernetworking-plugins", "/usr/lib/cni/bridge"),
    ("iptables", "iptables"),
    ("iproute2", "ip"),
    ("conntrack", "conntrack"),
    ("util-linux", "nsenter"),
    ("buildah", "buildah"),
    ("mmdebstrap", "mmdebstrap"),
];

/// What only one subject needs. Maven brings Java.
const OWN_PACKAGES: [(Subject, (&str, &str)); 5] = [
    (Subject::Tests, ("tcpdump", "tcpdump")),
    (Subject::Openstack, ("python3-openstackclient", "openstack")),
    (Subject::Openstack, ("python3-osc-placement", "/usr/lib/python3/dist-packages/osc_placement")),
    (Subject::Kafka, ("maven", "mvn")),
    (Subject::Kafka, ("openssl", "openssl")),
];

/// `python3-swift` has the servers' code, and starts none of them as it is installed.
const LONG_TEST_PACKAGES: [(&str, &str); 3] = [
    ("tempest", "tempest"),
    ("python3-swift", "/usr/lib/python3/dist-packages/swift"),
    ("python3-keystonemiddleware", "/usr/lib/python3/dist-packages/keystonemiddleware"),
];

/// The root of the repository.
pub fn workspace() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

/// Cargo's target folder, found from where this program or test runs.
pub fn target_dir() -> Result<PathBuf> {
    let program = std::env::current_exe()?;
    let profile = program.ancestors().find(|dir| dir.ends_with("debug") || dir.ends_with("release"));
    Ok(profile.and_then(Path::parent).context("run this through `cargo xtask`")?.to_owned())
}

/// How `evenkeel` is compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Build {
    /// Unoptimised, from the same compiled dependencies as this program. It is for all that is not timed.
    Quick,
    /// Fully optimised, as a release has it.
    Dist,
}

/// The `evenkeel` that [`build_evenkeel`] last made.
pub fn evenkeel() -> Result<PathBuf> {
    Ok(programs()?.join("evenkeel"))
}

/// The folder with `evenkeel` and the other programs that run on the node.
pub fn programs() -> Result<PathBuf> {
    Ok(target_dir()?.join("node"))
}

/// Builds `evenkeel`.
pub fn build_evenkeel(build: Build) -> Result<PathBuf> {
    build_programs(build, &["evenkeel"])?;
    evenkeel()
}

/// Builds these, and puts them among the [`programs`].
pub fn build_programs(build: Build, names: &[&str]) -> Result<()> {
    let (flags, folder): (&[&str], &str) = match build {
        Build::Quick => (&["--workspace"], "debug"),
        Build::Dist => (&["--profile=dist", "--package=evenkeel-cli"], "dist"),
    };
    run(cargo(&["build", "--locked"]).args(flags).args(names.iter().map(|name| format!("--bin={name}"))))?;
    std::fs::create_dir_all(programs()?)?;
    for name in names {
        output(Command::new("install").arg("--strip").arg(target_dir()?.join(folder).join(name)).arg(programs()?))?;
    }
    Ok(())
}

/// Cargo, in the workspace.
pub fn cargo(args: &[&str]) -> Command {
    let mut cargo = xtask_start::cargo();
    cargo.current_dir(workspace()).args(args);
    cargo
}

/// Runs a command with its output on ours.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("starting {:?}", command.get_program()))?;
    ensure!(status.success(), "{} failed: {status}", shown(command));
    Ok(())
}

/// Runs a command and returns its output. What it says on standard error is shown only if it fails.
pub fn output(command: &mut Command) -> Result<String> {
    let output =
        command.stdin(Stdio::null()).output().with_context(|| format!("starting {:?}", command.get_program()))?;
    ensure!(output.status.success(), "{} failed:\n{}", shown(command), String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

fn shown(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}

/// This program again, as root. It goes through sudo if it has to, and keeps using this user's cache.
pub fn xtask_as_root() -> Result<Command> {
    // `cargo package` replaces the file, after which this process can no longer say where it came from.
    static FIRST: OnceLock<PathBuf> = OnceLock::new();
    let now = std::env::current_exe()?;
    let xtask = FIRST.get_or_init(|| now);
    let mut root = xtask_start::as_root("env").map_err(anyhow::Error::msg)?;
    root.arg(format!("EVENKEEL_CACHE={}", cache_dir()?.display())).arg(xtask);
    Ok(root)
}

/// Hands what root made in `dir` to the owner of the folder above, so that `cargo clean` and `rm` still work.
pub fn restore_owner(dir: &Path) -> Result<()> {
    let above = dir.parent().context("the root folder has no owner to give it to")?;
    output(Command::new("chown").arg("--recursive").arg("--reference").arg(above).arg(dir)).map(drop)
}

/// Installs the Debian packages that are missing, after saying so.
pub fn install_packages(subjects: &[Subject]) -> Result<()> {
    let own = OWN_PACKAGES.iter().filter(|(subject, _)| subjects.contains(subject)).map(|(_, package)| package);
    install(PACKAGES.iter().chain(own))
}

/// The same for those that only the long tests need. The node has no way out, so they cannot do it themselves.
pub fn install_long_test_packages() -> Result<()> {
    install(LONG_TEST_PACKAGES.iter())
}

fn install<'a>(packages: impl Iterator<Item = &'a (&'a str, &'a str)>) -> Result<()> {
    let missing: Vec<&str> = packages.filter(|(_, file)| !is_installed(file)).map(|(name, _)| *name).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let names = missing.join(" ");
    ensure!(is_installed("apt-get"), "the local node needs Debian or Ubuntu, to install these packages: {names}");
    eprintln!("installing with apt-get: {names}");
    // One unreachable source fails the update, and need not be a source of these packages.
    if let Err(error) = output(Command::new("apt-get").arg("update")) {
        eprintln!("{error:#}");
    }
    let mut install = Command::new("apt-get");
    install.args(["install", "--yes", "--no-install-recommends", "-o", "DPkg::Lock::Timeout=300"]).args(&missing);
    output(install.env("DEBIAN_FRONTEND", "noninteractive")).map(drop)
}
