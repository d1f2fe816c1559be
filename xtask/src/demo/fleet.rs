//! A fleet converges, and goes quiet.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use evenkeel_testkit::Audit;
use serde_json::json;

use super::heading;
use crate::crds;
use crate::fleet::{CHILDREN, Fleet, IMAGES, for_each, manifest, strimzi};
use crate::host;
use crate::operator::{AGENT, PASSES};

const SIZE: usize = 200;
const IDLE: Duration = Duration::from_secs(15);

/// It has a control plane of its own.
pub async fn run() -> Result<()> {
    let evenkeel = host::evenkeel()?;
    heading("starting another etcd and API server, for a fleet");
    let fleet = Fleet::start(&evenkeel).await?;
    crds::STRIMZI.install(&fleet.cluster).await?;
    let _stand_in = strimzi::stand_in(&fleet.client);
    println!("    Strimzi is a stand-in here: it marks Kafkas and Deployments ready, and no broker runs");
    let start = || fleet.run(&evenkeel, &[&["run", "--operators=kafka"], &IMAGES[..]].concat());

    heading(&format!("creating {SIZE} ManagedKafkas, each with {CHILDREN} children"));
    let (operator, mut ready_counts, audit) = (start()?, fleet.ready_counts(), fleet.cluster.audit()?);
    let started = Instant::now();
    for_each(SIZE, async |index| fleet.create(manifest(index)).await).await?;
    for ready in (1..=5).map(|fifths| SIZE * fifths / 5) {
        ready_counts.reaches(SIZE, ready).await?;
        println!("    {ready} ready after {:.1} s", started.elapsed().as_secs_f64());
    }
    operator.settles(PASSES, SIZE).await?;
    let converging = audit.writes_by(AGENT).await?.len();

    heading(&format!("leaving it alone for {} s", IDLE.as_secs()));
    let audit = fleet.cluster.audit()?;
    tokio::time::sleep(IDLE).await;
    let idle = requests(&audit).await?.len();

    heading("touching the status of every Kafka and every canary");
    let audit = fleet.cluster.audit()?;
    for_each(SIZE, async |index| strimzi::churn(&fleet, index, 1).await).await?;
    operator.settles(PASSES, SIZE).await?;
    let churning = requests(&audit).await?.len();

    heading("editing one child by hand");
    let (audit, passes) = (fleet.cluster.audit()?, operator.metric(PASSES).await?);
    fleet.edit(7, "ConfigMap", "-kafka-logging", json!({"data": {"log4j2.properties": "edited"}})).await?;
    operator.settles(PASSES, passes as usize + 1).await?;
    requests(&audit).await?.iter().for_each(|request| println!("    evenkeel: {request}"));

    heading("killing the operator and starting another");
    drop(operator);
    let audit = fleet.cluster.audit()?;
    start()?.settles(PASSES, SIZE).await?;
    let restarting = audit.writes_by(AGENT).await?.len();

    println!(
        "\nwrites to converge         {converging}  ({CHILDREN} children and {:.1} more for each)",
        converging as f64 / SIZE as f64 - CHILDREN as f64
    );
    println!("requests while idle        {idle}");
    println!("requests under churn       {churning}");
    println!("writes after a restart     {restarting}");
    ensure!(idle + churning + restarting == 0, "the fleet did not hold still");
    Ok(())
}

async fn requests(audit: &Audit) -> Result<Vec<String>> {
    Ok(audit
        .requests_by(AGENT)
        .await?
        .iter()
        .filter(|request| request.verb != "watch")
        .map(ToString::to_string)
        .collect())
}
