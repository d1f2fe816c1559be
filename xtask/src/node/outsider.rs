//! A machine beside the cluster. It reaches the nodes and the load balancers' addresses, and no pod or ClusterIP.

use std::fs::File;
use std::os::fd::AsFd;

use anyhow::{Context, Result};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use tokio::runtime::{Builder, Runtime};

use super::network::{BRIDGE, CONTROL_PLANE, ip};

/// The cluster's DNS leads `lb-N` under this to the address N of [`BALANCERS`].
pub const BALANCER_DOMAIN: &str = "balancers.test";
/// The first three bytes of the addresses that a load balancer may have.
pub const BALANCERS: &str = "10.214.0";
const NAME: &str = "outside";

/// It is removed when this is dropped.
pub struct Outsider(Option<Runtime>);

impl Outsider {
    /// For a program that runs inside a cluster of several nodes.
    pub fn connect() -> Result<Self> {
        ip(&format!("netns add {NAME}"))?;
        ip(&format!("link add {NAME} up master {BRIDGE} type veth peer name eth0 netns {NAME}"))?;
        ip(&format!("-n {NAME} link set eth0 up"))?;
        ip(&format!("-n {NAME} address add 10.213.0.250/24 dev eth0"))?;
        ip(&format!("-n {NAME} route add {BALANCERS}.0/24 via {CONTROL_PLANE}"))?;
        let namespace = File::open(format!("/run/netns/{NAME}"))?;
        let enter = move || {
            move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network)).expect("this runs as root");
        };
        Ok(Self(Some(Builder::new_multi_thread().worker_threads(1).on_thread_start(enter).enable_all().build()?)))
    }

    /// Runs `work` there, and any task that it starts.
    pub async fn run<T: Send + 'static>(&self, work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
        self.0.as_ref().context("it is gone")?.spawn(work).await?
    }
}

impl Drop for Outsider {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
        // What is left goes with the cluster.
        let _ = (ip(&format!("link delete {NAME}")), ip(&format!("netns delete {NAME}")));
    }
}
