//! The `evenkeel` binary as users run it: on files, and against a real API server with no kubelet.

mod cluster;
mod expose;
mod kafka;
mod openstack;
mod render;
mod routers;
mod stage;
mod upgrade;

use std::io::Write;
use std::process::{Command, Stdio};

const EVENKEEL: &str = env!("CARGO_BIN_EXE_evenkeel");
const EXAMPLE: &str = include_str!("../../../../examples/mongodb.yaml");

struct Outcome {
    success: bool,
    stdout: String,
    stderr: String,
}

fn evenkeel(args: &[&str], input: impl AsRef<[u8]>) -> anyhow::Result<Outcome> {
    let mut command = Command::new(EVENKEEL);
    // No test may fall back on a cluster that the user has.
    command.args(args).env("KUBECONFIG", "/dev/null").env_remove("KUBERNETES_SERVICE_HOST");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    child.stdin.take().expect("it is piped").write_all(input.as_ref())?;
    let output = child.wait_with_output()?;
    Ok(Outcome {
        success: output.status.success(),
        stdout: String::from_utf8(output.stdout)?,
        stderr: String::from_utf8(output.stderr)?,
    })
}

/// Upstream's sample manifests, if `EVENKEEL_UPSTREAM` says where they are.
fn upstream_samples(folder: &str, kind: &str) -> anyhow::Result<Vec<String>> {
    let Some(upstream) = std::env::var_os("EVENKEEL_UPSTREAM") else { return Ok(Vec::new()) };
    let (mut folders, mut samples) = (vec![std::path::Path::new(&upstream).join("samples").join(folder)], Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in std::fs::read_dir(folder)? {
            match entry?.path() {
                path if path.is_dir() => folders.push(path),
                path if path.extension().is_some_and(|end| end == "yaml") => {
                    samples.push(std::fs::read_to_string(path)?)
                }
                _ => {}
            }
        }
    }
    samples.retain(|sample| sample.contains(&format!("kind: {kind}")));
    anyhow::ensure!(!samples.is_empty(), "EVENKEEL_UPSTREAM has no samples");
    Ok(samples)
}
