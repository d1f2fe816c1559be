//! The `evenkeel` binary as users run it: on files, and against a real API server with no kubelet.

mod agreement;
mod audit;
mod cluster;
mod expose;
mod faults;
mod install;
mod kafka;
mod kubeconfigs;
mod manifests;
mod manual;
mod openstack;
mod plan;
mod render;
mod routers;
mod shards;
mod stage;
mod stand_in_server;
mod status;
mod takeover;
mod tenants;
mod upgrade;
mod why;

use std::io::Write;
use std::process::{Command, Stdio};

use xtask::crds::upstream_samples;

const EVENKEEL: &str = env!("CARGO_BIN_EXE_evenkeel");
const EXAMPLE: &str = include_str!("../../../../examples/mongodb.yaml");

struct Outcome {
    success: bool,
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

fn evenkeel(args: &[&str], input: impl AsRef<[u8]>) -> anyhow::Result<Outcome> {
    let mut command = Command::new(EVENKEEL);
    // No test may fall back on a cluster that the user has.
    command.args(args).env("KUBECONFIG", "/dev/null").env_remove("KUBERNETES_SERVICE_HOST");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    // It may refuse before it has read everything.
    let _ = child.stdin.take().expect("it is piped").write_all(input.as_ref());
    let output = child.wait_with_output()?;
    Ok(Outcome {
        success: output.status.success(),
        code: output.status.code(),
        stdout: String::from_utf8(output.stdout)?,
        stderr: String::from_utf8(output.stderr)?,
    })
}

/// Runs `line`, split at its spaces, as the administrator.
fn evenkeel_on(cluster: &evenkeel_testkit::Cluster, line: &str, input: &str) -> anyhow::Result<Outcome> {
    let kubeconfig = format!("--kubeconfig={}", cluster.kubeconfig().display());
    evenkeel(&line.split_whitespace().chain([&*kubeconfig]).collect::<Vec<_>>(), input)
}

impl Outcome {
    fn json(&self) -> anyhow::Result<serde_json::Value> {
        serde_json::from_str(&self.stdout).map_err(|error| anyhow::anyhow!("{error}: {}", self.stderr))
    }

    #[track_caller]
    fn assert_refused(&self, text: &str) {
        let errors: Vec<&str> = self.stderr.lines().filter(|line| !line.starts_with("note: ")).collect();
        assert!(
            self.code == Some(2) && errors.len() == 1 && errors[0].contains(text),
            "no {text:?} in {}",
            self.stderr
        );
    }
}
