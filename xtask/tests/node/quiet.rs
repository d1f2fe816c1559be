use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use evenkeel_testkit::process::Daemon;
use k8s_openapi::api::apps::v1::ControllerRevision;
use xtask::node::POD_RANGE;
use xtask::{host, operator};

use crate::support::*;

/// The node's firewall keeps this group from the pods.
const LAPTOP_GROUP: &str = "4242";

fn on_a_laptop(program: impl AsRef<std::ffi::OsStr>) -> Command {
    // A change of group would clear a parent-death signal that was set before it.
    let mut command = Command::new("setpriv");
    command.args(["--regid", LAPTOP_GROUP, "--clear-groups"]).arg("setpriv").args(Daemon::command(program).get_args());
    command
}

#[tokio::test]
async fn from_a_laptop_a_set_converges_and_then_costs_nothing_even_across_a_restart() -> Result<()> {
    let rule = format!("-A OUTPUT -d {POD_RANGE} -p tcp --dport 27017 -m owner --gid-owner {LAPTOP_GROUP} -j REJECT");
    host::output(Command::new("iptables").arg("--wait").args(rule.split(' ')))?;
    let (cluster, set, agent) = (cluster().await?, unattended("quiet", 3).await?, "namespace/quiet");
    let start = || local_operator(&set, on_a_laptop(host::evenkeel()?), &["--leader-elect"]);
    let first = start()?;
    settled_at(&set, 3).await?;
    let knock = format!("</dev/tcp/{}", set.host(0).replace(':', "/"));
    host::output(Command::new("bash").args(["-c", &knock]))?;
    assert!(host::output(on_a_laptop("bash").args(["-c", &knock])).is_err(), "the laptop has a route to pods");
    until("the last Event", async || events(&set, "Ready").await?.pop().ok_or(anyhow::anyhow!("none"))).await?;

    let audit = cluster.audit()?;
    tokio::time::sleep(Duration::from_secs(30)).await;
    let (upkeep, others): (Vec<_>, Vec<_>) =
        audit.requests_by(agent).await?.into_iter().partition(operator::is_watch_or_lease);
    assert!(!upkeep.is_empty(), "the operator is not in the audit log");
    assert_eq!(others, []);

    drop(first);
    let audit = cluster.audit()?;
    let second = start()?;
    let reached_all = async || {
        let requests = audit.requests_by(agent).await?;
        let forwarded =
            |pod: &str| requests.iter().any(|request| request.resource == "pods/portforward" && request.name == pod);
        ensure!(["orders-0", "orders-1", "orders-2"].into_iter().all(forwarded), "{}", second.output());
        Ok(())
    };
    until("the new operator's first pass", reached_all).await?;
    // It finishes the pass that it is in before it exits.
    host::output(Command::new("kill").arg(second.id().to_string()))?;
    let mut second = second;
    assert!(until("a clean stop", async || second.exit_status()?.ok_or(anyhow::anyhow!("it runs"))).await?.success());
    let mut writes = audit.writes_by(agent).await?;
    writes.retain(|write| !write.contains("leases"));
    assert_eq!(writes, [""; 0]);
    assert_eq!(set.namespace.api::<ControllerRevision>().list(&Default::default()).await?.items.len(), 1);
    set.discard().await
}
