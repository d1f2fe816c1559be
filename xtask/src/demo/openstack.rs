//! One control plane is applied, and the real client stores an image in it.

use std::time::Instant;

use anyhow::{Result, ensure};
use evenkeel_testkit::Cluster;

use super::heading;
use crate::edge::{Edge, GATEWAY_FLAGS};
use crate::openstack::Cloud;
use crate::{host, operator};

/// Runs inside the node.
pub async fn run(cluster: &Cluster) -> Result<()> {
    heading("starting Traefik, with a Gateway");
    let traefik = Edge::start(cluster).await?;
    heading(&format!("evenkeel install {}", GATEWAY_FLAGS.join(" ")));
    operator::install(cluster, &GATEWAY_FLAGS, &[]).await?;

    heading("kubectl apply -f examples/openstack/controlplane.yaml");
    let (cloud, started) = (Cloud::new(cluster, "openstack", &traefik.authority).await?, Instant::now());
    std::env::set_current_dir(host::workspace())?;
    cloud.kubectl(&["apply", "-f", "examples/openstack/controlplane.yaml"], "").await?;
    cloud.ready(|message| println!("    {:>3} s  {message}", started.elapsed().as_secs())).await?;
    println!("    ready after {} s", started.elapsed().as_secs());

    heading("the openstack client, verifying TLS through Traefik");
    let expires = cloud.client("default", &["token", "issue", "--format=value", "--column=expires"]).await?;
    println!("    got a token that expires at {expires}");
    cloud.catalog().await?.iter().for_each(|(endpoint, url)| println!("    {endpoint:<18} {url}"));
    let (uploaded, downloaded) = (cloud.upload("demo").await?, cloud.download("demo").await?);
    println!("    uploaded    {uploaded}\n    downloaded  {downloaded}");

    println!("\n{:<24} revisions  pods started", "workload");
    let history = cloud.history().await?;
    history.iter().for_each(|(workload, [revisions, starts])| println!("{workload:<24} {revisions:<10} {starts}"));
    ensure!(uploaded == downloaded, "the image came back changed");
    ensure!(history.values().all(|counts| *counts == [1, 1]), "the control plane did not hold still");
    Ok(())
}
