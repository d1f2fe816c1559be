//! Faults in one process or one pod.

use std::process::Command;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Pod;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use xtask::host;

pub fn signal(pid: u32, signal: Signal) -> Result<()> {
    Ok(kill_process(Pid::from_raw(pid.try_into()?).context("no pid")?, signal)?)
}

/// The process of a pod's container.
pub fn process(pod: &Pod) -> Result<u32> {
    let id = json!(pod)["status"]["containerStatuses"][0]["containerID"]
        .as_str()
        .context("no container")?
        .replace("containerd://", "");
    let tasks = host::output(Command::new("ctr").args(["--namespace=k8s.io", "task", "list"]))?;
    Ok(tasks
        .lines()
        .find_map(|line| line.strip_prefix(&id)?.split_whitespace().next())
        .context("it does not run")?
        .parse()?)
}

/// With `add`, nothing that `pod` sends reaches the others, until `delete`.
pub fn blackhole<'a>(verb: &str, pod: &Pod, others: impl IntoIterator<Item = &'a Pod>) -> Result<()> {
    for address in
        others.into_iter().filter(|other| *other != pod).filter_map(|other| other.status.as_ref()?.pod_ip.as_ref())
    {
        let mut ip = Command::new("nsenter");
        host::output(ip.arg(format!("--net=/proc/{}/ns/net", process(pod)?)).args([
            "ip",
            "route",
            verb,
            "blackhole",
            address,
        ]))?;
    }
    Ok(())
}
