use anyhow::{Result, ensure};
use evenkeel::RunError;
use evenkeel_testkit::eventually;
use serde_json::{Value, json};

use crate::bundle::Bundles;
use crate::harness::*;

/// The second one does not go through the proxy.
async fn leader_and_standby(rig: &Rig) -> Result<[Running; 2]> {
    let start = |config: kube::Config, name: &str| {
        let mut settings = rig.settings();
        settings.lease = Some((rig.namespace.name().to_owned(), "lease".to_owned()));
        settings.user_agent = format!("{} {name}", rig.agent());
        Running::start(config, Bundles::default(), settings)
    };
    let (audit, leader) = (rig.cluster.audit()?, start(rig.proxy.config()?, "leader"));
    rig.apply(NAME, json!({})).await?;
    rig.told(NAME, "Ready", "").await?;
    let standby = start(rig.cluster.config().await?, "standby");
    let asked = eventually("the standby to ask twice", async || {
        let requests = audit.requests_by(&format!("{} standby", rig.agent())).await?;
        ensure!(requests.len() >= 2, "not yet");
        Ok(requests)
    });
    assert!(asked.await?.iter().all(|request| request.to_string() == "get leases lease"));
    Ok([leader, standby])
}

#[tokio::test]
async fn a_leader_that_is_stopped_gives_up_its_lease() -> Result<()> {
    let rig = Rig::new("handover").await?;
    let [leader, standby] = leader_and_standby(&rig).await?;
    leader.stop().await?;
    rig.apply(NAME, json!({"children": [config_map("c", json!({}))]})).await?;
    rig.sees_only("ConfigMap", &["c"]).await?;
    standby.stop().await?;
    assert_eq!(rig.get("Lease", "lease").await?["spec"]["holderIdentity"], Value::Null);
    Ok(())
}

#[tokio::test]
async fn a_leader_that_cannot_renew_has_ended_before_the_standby_takes_over() -> Result<()> {
    let rig = Rig::new("partition").await?;
    let [leader, _standby] = leader_and_standby(&rig).await?;
    rig.proxy.refuse(Some("/leases/"));
    rig.sees("Lease", "lease", "/spec/leaseTransitions", 1).await?;
    assert!(leader.task.is_finished());
    assert!(matches!(leader.task.await?, Err(RunError::LeaseLost)));
    Ok(())
}

#[tokio::test]
async fn a_leader_whose_lease_is_taken_stops_writing() -> Result<()> {
    let rig = Rig::new("usurped").await?;
    let [leader, standby] = leader_and_standby(&rig).await?;
    standby.stop().await?;
    rig.edit("Lease", "lease", json!({"spec": {"holderIdentity": "usurper"}})).await?;
    assert!(matches!(leader.task.await?, Err(RunError::LeaseLost)));
    assert_eq!(rig.get("Lease", "lease").await?["spec"]["holderIdentity"], "usurper");
    Ok(())
}

#[tokio::test]
async fn probes_on_any_address_are_answered_in_both_families() -> Result<()> {
    let rig = Rig::new("families").await?;
    let port = std::net::TcpListener::bind("[::]:0")?.local_addr()?.port();
    let mut settings = rig.settings();
    settings.metrics_address = Some(([0, 0, 0, 0], port).into());
    let running = Running::start(rig.proxy.config()?, rig.operator.clone(), settings);
    for host in ["127.0.0.1", "::1"] {
        evenkeel_testkit::eventually(host, async || Ok(tokio::net::TcpStream::connect((host, port)).await?)).await?;
    }
    running.stop().await
}
