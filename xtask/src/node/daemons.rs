//! What makes a host a node: containerd, the kubelet and kube-proxy.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use evenkeel_testkit::process::Daemon;
use evenkeel_testkit::{Cluster, eventually};
use serde_json::json;

use super::network::{self, BRIDGE, CONTROL_PLANE, POD_RANGE};
use crate::{host, images, pins};

/// The folder of a node's disk that holds its images and containers.
pub(super) const CONTAINERD: &str = "containerd";

pub(super) struct NodeDaemons<'a> {
    pub name: &'a str,
    pub number: u8,
    /// Whether it takes pods. The control plane's does not, if there are workers.
    pub is_schedulable: bool,
    pub cluster: &'a Path,
    pub disk: &'a Path,
}

impl NodeDaemons<'_> {
    /// Returns once `ctr` can talk to it.
    pub async fn start_containerd(&self) -> Result<Daemon> {
        let ipam =
            json!({"type": "host-local", "subnet": network::pod_subnet(self.number), "routes": [{"dst": "0.0.0.0/0"}]});
        let bridge = json!({"type": "bridge", "bridge": BRIDGE, "isGateway": true, "hairpinMode": true, "ipam": ipam});
        let network = json!({"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]});
        fs::create_dir_all(self.disk.join("cni"))?;
        fs::write(self.disk.join("cni/10-pods.conflist"), network.to_string())?;

        // A JSON string is a TOML string too.
        let (root, cni, pause) =
            (json!(self.disk.join(CONTAINERD)), json!(self.disk.join("cni")), json!(images::PAUSE));
        let containerd = format!(
            r#"version = 2
root = {root}
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = {pause}
restrict_oom_score_adj = true
disable_apparmor = true
cni = {{ bin_dir = "/usr/lib/cni", conf_dir = {cni} }}
"#
        );
        fs::write(self.disk.join("containerd.toml"), containerd)?;
        let mut daemon = self.spawn("containerd".into(), &["--config=containerd.toml".to_owned()])?;
        // If it has died, its own words say more than those of `ctr`.
        let answered = eventually("containerd", async || host::output(Command::new("ctr").arg("version"))).await;
        daemon.ensure_running().and(answered).map(|_| daemon)
    }

    /// Starts the kubelet, which registers the node in a zone of its own, and kube-proxy.
    pub fn join_cluster(&self) -> Result<[Daemon; 2]> {
        let taint = json!({"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"});
        let kubelet = json!({
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
            "authorization": {"mode": "AlwaysAllow"},
            "cgroupDriver": "cgroupfs",
            "cgroupsPerQOS": false,
            // With no cgroup for a pod, the kubelet can panic when it takes a container's restart for a resize.
            "featureGates": {"InPlacePodVerticalScaling": false},
            "enforceNodeAllocatable": [],
            "clusterDNS": [CONTROL_PLANE],
            "clusterDomain": "cluster.local",
            "resolvConf": "",
            "failSwapOn": false,
            // An image that is collected cannot be pulled again.
            "imageGCHighThresholdPercent": 100,
            "evictionHard": {"memory.available": "100Mi"},
            "registerWithTaints": Vec::from_iter((!self.is_schedulable).then_some(taint)),
            "podLogsDir": self.disk.join("pod-logs"),
        });
        fs::write(self.disk.join("kubelet.json"), kubelet.to_string())?;
        let identity = [
            format!("--kubeconfig={}", Cluster::at(self.cluster).kubeconfig().display()),
            format!("--hostname-override={}", self.name),
        ];
        let kubelet = [
            "--config=kubelet.json".to_owned(),
            format!("--node-ip={}", network::address(self.number)),
            format!("--node-labels=topology.kubernetes.io/zone=zone{}", self.number),
            format!("--root-dir={}", self.disk.join("kubelet").display()),
        ];
        let proxy = ["--conntrack-max-per-core=0".to_owned(), format!("--cluster-cidr={POD_RANGE}")];
        Ok([
            self.spawn(pins::KUBERNETES_NODE.program("kubelet")?, &[&identity[..], &kubelet].concat())?,
            self.spawn(pins::KUBERNETES_NODE.program("kube-proxy")?, &[identity, proxy].concat())?,
        ])
    }

    fn spawn(&self, program: PathBuf, args: &[String]) -> Result<Daemon> {
        let log = self.disk.join(program.file_name().unwrap_or_default()).with_extension("log");
        let mut command = Daemon::command(program);
        command.args(args).current_dir(self.disk);
        Daemon::spawn(command, log)
    }
}
