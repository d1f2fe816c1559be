//! A replica set is scaled 3 → 5 → 3 under a writer.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use evenkeel_testkit::{Cluster, Request};
use futures::TryStreamExt;
use k8s_openapi::api::core::v1::Event;
use kube::Api;
use kube::runtime::{WatchStreamExt, watcher};
use tokio_util::task::AbortOnDropHandle;

use super::heading;
use crate::mongodb::{NAME, ReplicaSet, Writer};
use crate::{host, images, operator};

const NAMESPACE: &str = "shop";
const IDLE: Duration = Duration::from_secs(30);

/// Runs inside the node.
pub async fn run(cluster: &Cluster) -> Result<()> {
    heading(&format!("evenkeel install --image {}", images::EVENKEEL));
    operator::install(cluster, &[], &[]).await?.lines().for_each(|line| println!("    {line}"));
    let set = ReplicaSet::new(cluster.namespace(NAMESPACE).await?).await?;
    let _narrator = AbortOnDropHandle::new(tokio::spawn(narrate(set.namespace.api())));

    std::env::set_current_dir(host::workspace())?;
    change(cluster, &set, &["apply", "-f", "examples/mongodb.yaml"]).await?;
    let containers = set.containers().await?;
    heading("starting a writer, with majority write concern and the operator's connection string");
    let writer = Writer::start(set.uri().await?).await?;

    let resource = format!("mdbc/{NAME}");
    change(cluster, &set, &["scale", &resource, "--replicas=5"]).await?;
    heading("making member 4 the primary, which is the worst case for a scale-down");
    set.elect(4, 5).await?;
    change(cluster, &set, &["scale", &resource, "--replicas=3"]).await?;
    let tally = writer.finish().await?;
    let restarts: usize =
        containers.iter().collect::<BTreeSet<_>>().difference(&set.containers().await?.iter().collect()).count();

    heading(&format!("watching the API server's audit log for {} s", IDLE.as_secs()));
    let audit = cluster.audit()?;
    tokio::time::sleep(IDLE).await;
    let (upkeep, others): (Vec<Request>, Vec<Request>) =
        audit.requests_by(operator::AGENT).await?.into_iter().partition(operator::is_watch_or_lease);
    let user: &str = &upkeep.first().context("the audit log does not even show the operator's lease")?.user;
    println!("    the operator runs as {user}\n");

    println!("writes acknowledged    {}", tally.acknowledged.len());
    println!("writes lost            {}", tally.lost);
    println!("writes that failed     {}", tally.failed);
    println!("longest pause          {:.2} s", tally.longest_pause.as_secs_f64());
    println!("pod restarts           {restarts}");
    println!(
        "API writes while idle  {}  (besides the lease)",
        others.iter().filter(|request| request.is_write()).count()
    );
    println!(
        "API reads while idle   {}  (besides watches)",
        others.iter().filter(|request| !request.is_write()).count()
    );
    ensure!((tally.lost, restarts, others.len()) == (0, 0, 0), "the set did not hold still");
    Ok(())
}

async fn change(cluster: &Cluster, set: &ReplicaSet, kubectl: &[&str]) -> Result<()> {
    heading(&format!("kubectl {}", kubectl.join(" ")));
    let started = Instant::now();
    cluster.kubectl(&[&["--namespace", NAMESPACE], kubectl].concat(), "").await?;
    let status = set.settled().await?;
    println!(
        "    Running with {} members after {:.1} s",
        status["currentMongoDBMembers"],
        started.elapsed().as_secs_f64()
    );
    Ok(())
}

/// Shows the operator's steps, and what Kubernetes does to the pods in between.
async fn narrate(events: Api<Event>) -> Result<()> {
    let show = async |event: Event| {
        let pod: String = event.involved_object.name.unwrap_or_default();
        match event.reason.as_deref() {
            Some("Step") => println!("    evenkeel: {}", event.message.unwrap_or_default()),
            Some("Started") => println!("    kubelet:  started {pod}"),
            Some("Killing") => println!("    kubelet:  stopping {pod}"),
            _ => {}
        }
        Ok(())
    };
    Ok(watcher(events, Default::default()).applied_objects().try_for_each(show).await?)
}
