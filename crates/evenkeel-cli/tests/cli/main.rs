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

use xtask::crds::upstream_samples;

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
