//! The cluster's network. The control plane's bridge is the switch, and each node routes to the others' pods.
//!
//! The control plane's node is number 0. Node N has its pods in 10.213.N.0/24, and a worker is at 10.213.0.(200 + N).

use std::fs;
use std::net::Ipv4Addr;
use std::process::Command;

use anyhow::Result;
use evenkeel_testkit::control_plane::SERVICE_RANGE;

use crate::host;

/// The range of all nodes' and pods' addresses.
pub const POD_RANGE: &str = "10.213.0.0/16";
/// The API server and the cluster's DNS are here.
pub(super) const CONTROL_PLANE: Ipv4Addr = Ipv4Addr::new(10, 213, 0, 1);
/// Each node's bridge for its pods.
pub(super) const BRIDGE: &str = "cni0";

pub(super) fn address(node: u8) -> Ipv4Addr {
    if node == 0 { CONTROL_PLANE } else { Ipv4Addr::new(10, 213, 0, 200 + node) }
}

pub(super) fn pod_subnet(node: u8) -> String {
    format!("10.213.{node}.0/24")
}

/// Sets up the network namespace of this process as that of `node`. A worker's has its end of the cable already.
pub(super) fn configure(node: u8, workers: u8) -> Result<()> {
    ip("link set lo up")?;
    // Left to itself, a bridge changes its address as pods come and go, and their neighbour caches go stale.
    ip(&format!("link add {BRIDGE} address 02:00:00:00:{node:02x}:01 up type bridge"))?;
    ip(&format!("address add 10.213.{node}.1/24 dev {BRIDGE}"))?;
    if node == 0 {
        ip(&format!("route add {SERVICE_RANGE} dev {BRIDGE}"))?;
    } else {
        ip("link set eth0 up")?;
        ip(&format!("address add {}/24 dev eth0", address(node)))?;
        ip(&format!("route add default via {CONTROL_PLANE}"))?;
    }
    for other in (1..=workers).filter(|other| *other != node) {
        ip(&format!("route add {} via {}", pod_subnet(other), address(other)))?;
    }
    fs::write("/proc/sys/net/ipv4/ip_forward", "1")?;
    // A switch must not apply its own node's Service rules to what passes between others. Without br_netfilter the file
    // is missing, and only pod-to-pod traffic through a ClusterIP suffers.
    let is_switch = node == 0 && workers > 0;
    let _ = fs::write("/proc/sys/net/bridge/bridge-nf-call-iptables", if is_switch { "0" } else { "1" });
    Ok(())
}

/// Runs `ip` with these words.
pub(super) fn ip(line: &str) -> Result<()> {
    host::output(Command::new("ip").args(line.split(' '))).map(drop)
}
