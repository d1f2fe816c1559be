//! The node's first process: it sets up the namespaces and starts Kubernetes in them.

use std::fs;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use evenkeel_testkit::Cluster;
use evenkeel_testkit::control_plane::{ControlPlane, SERVICE_RANGE};
use evenkeel_testkit::packages::KUBERNETES_SERVER;
use evenkeel_testkit::process::Daemon;
use k8s_openapi::api::core::v1::Node;
use kube::Api;
use rustix::process::WaitOptions;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use super::volumes;
use crate::{edge, host, images, pins};

/// Written once the node is ready.
pub(super) const READY_FILE: &str = "ready";
/// Lists the archives to load.
pub(super) const IMAGES_FILE: &str = "images.json";
const ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 213, 0, 1);
/// The range of pods' addresses.
pub const POD_RANGE: &str = "10.213.0.0/24";

/// The kubelet sets these for the whole machine unless it finds them so, and one makes a kernel oops reboot it.
const KUBELET_SYSCTLS: [(&str, &str); 6] = [
    ("vm/overcommit_memory", "1"),
    ("vm/panic_on_oom", "0"),
    ("kernel/panic", "10"),
    ("kernel/panic_on_oops", "1"),
    ("kernel/keys/root_maxkeys", "1000000"),
    ("kernel/keys/root_maxbytes", "25000000"),
];

/// Runs the node until it is killed.
pub async fn run(dir: &Path) -> Result<()> {
    // Anywhere else, what follows would rearrange the machine itself.
    ensure!(std::process::id() == 1, "node-init runs only as the first process of a new PID namespace");
    write_configs(dir)?;
    mount_private_folders(dir)?;
    make_network()?;

    let mut processes = ControlPlane::start(dir, ADDRESS, "*").await?;
    for (name, command) in node_commands()? {
        processes.spawn(dir, name, command)?;
    }
    processes.wait_until("containerd", async || host::output(Command::new("ctr").arg("version")).map(drop)).await?;
    for archive in serde_json::from_slice::<Vec<PathBuf>>(&fs::read(dir.join(IMAGES_FILE))?)? {
        host::output(Command::new("ctr").args(["--namespace=k8s.io", "images", "import"]).arg(archive))?;
    }
    processes.spawn(dir, "kubelet", kubelet(dir)?)?;

    let client = Cluster::at(dir).client().await?;
    volumes::install_class(&client).await?;
    let nodes: Api<Node> = Api::all(client.clone());
    let schedulable = async || {
        let node = nodes.get("node").await?;
        let taints = node.spec.and_then(|spec| spec.taints).unwrap_or_default();
        ensure!(taints.is_empty(), "the node has the taints {taints:?}");
        Ok(())
    };
    processes.wait_until("the node", schedulable).await?;
    fs::write(dir.join(READY_FILE), "")?;
    tokio::try_join!(volumes::provision(client, dir.join("volumes")), reap_orphans()).map(drop)
}

fn mount_private_folders(dir: &Path) -> Result<()> {
    // The resolver's file is often a link into /run, which is about to be hidden.
    let resolver = fs::canonicalize("/etc/resolv.conf")?;
    for folder in ["/run", "/var/log", "/var/lib/kubelet", "/var/lib/cni"] {
        fs::create_dir_all(folder)?;
        host::output(Command::new("mount").args(["-t", "tmpfs", "tmpfs", folder]))?;
    }
    if !resolver.exists() {
        fs::create_dir_all(resolver.parent().unwrap_or(&resolver))?;
        fs::write(&resolver, "")?;
    }
    let bind = |from: &Path, over: &Path| host::output(Command::new("mount").arg("--bind").arg(from).arg(over));
    bind(&dir.join("resolv.conf"), &resolver)?;
    for (name, value) in KUBELET_SYSCTLS {
        let stand_in = Path::new("/run").join(name.replace('/', "."));
        fs::write(&stand_in, value)?;
        bind(&stand_in, &Path::new("/proc/sys").join(name))?;
    }
    host::output(Command::new("mount").args(["--make-rshared", "/"])).map(drop)
}

fn make_network() -> Result<()> {
    for line in [
        "link set lo up",
        // Left to itself, a bridge changes its address as pods come and go, and their neighbour caches go stale.
        "link add cni0 address 02:00:00:00:00:01 type bridge",
        &format!("address add {ADDRESS}/24 dev cni0"),
        "link set cni0 up",
        &format!("route add {SERVICE_RANGE} dev cni0"),
    ] {
        host::output(Command::new("ip").args(line.split(' ')))?;
    }
    fs::write("/proc/sys/net/ipv4/ip_forward", "1")?;
    // Without br_netfilter the file is missing, and only pod-to-pod traffic through a ClusterIP suffers.
    let _ = fs::write("/proc/sys/net/bridge/bridge-nf-call-iptables", "1");
    Ok(())
}

fn node_commands() -> Result<[(&'static str, Command); 4]> {
    let command = |program: PathBuf, args: &[&str]| {
        let mut command = Daemon::command(program);
        command.args(args);
        command
    };
    let scheduler = ["--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0"];
    let pods = format!("--cluster-cidr={POD_RANGE}");
    let proxy = ["--kubeconfig=kubeconfig", "--hostname-override=node", "--conntrack-max-per-core=0", &pods];
    Ok([
        ("containerd", command("containerd".into(), &["--config=containerd.toml"])),
        ("kube-scheduler", command(KUBERNETES_SERVER.program("kube-scheduler")?, &scheduler)),
        ("kube-proxy", command(pins::KUBERNETES_NODE.program("kube-proxy")?, &proxy)),
        ("coredns", command(pins::COREDNS.program("coredns")?, &["-conf", "Corefile"])),
    ])
}

fn kubelet(dir: &Path) -> Result<Command> {
    let mut kubelet = Daemon::command(pins::KUBERNETES_NODE.program("kubelet")?);
    kubelet.args(["--kubeconfig=kubeconfig", "--config=kubelet.json", "--hostname-override=node"]);
    kubelet.arg(format!("--node-ip={ADDRESS}")).arg("--root-dir").arg(dir.join("kubelet"));
    Ok(kubelet)
}

fn write_configs(dir: &Path) -> Result<()> {
    let network = json!({
        "cniVersion": "1.0.0",
        "name": "pods",
        "plugins": [{
            "type": "bridge",
            "bridge": "cni0",
            "isGateway": true,
            "hairpinMode": true,
            "ipam": {"type": "host-local", "subnet": POD_RANGE, "routes": [{"dst": "0.0.0.0/0"}]},
        }],
    });
    fs::create_dir(dir.join("cni"))?;
    fs::write(dir.join("cni/10-pods.conflist"), network.to_string())?;

    // A JSON string is a TOML string too.
    let (root, cni, pause) = (json!(dir.join("containerd")), json!(dir.join("cni")), json!(images::PAUSE));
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
    fs::write(dir.join("containerd.toml"), containerd)?;

    let kubelet = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
        "authorization": {"mode": "AlwaysAllow"},
        "cgroupDriver": "cgroupfs",
        "cgroupsPerQOS": false,
        "enforceNodeAllocatable": [],
        "clusterDNS": [ADDRESS],
        "clusterDomain": "cluster.local",
        "resolvConf": "",
        "failSwapOn": false,
        // An image that is collected cannot be pulled again.
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"memory.available": "100Mi"},
        "podLogsDir": dir.join("pod-logs"),
    });
    fs::write(dir.join("kubelet.json"), kubelet.to_string())?;

    let corefile = "cluster.local:53 in-addr.arpa:53 {
  kubernetes cluster.local in-addr.arpa {
    kubeconfig kubeconfig local
    ttl 1
  }
}
";
    let published = format!(
        r#"{}:53 {{
    template IN A {{
        answer "{{{{ .Name }}}} 60 IN A {ADDRESS}"
    }}
    template IN AAAA
}}
"#,
        edge::DOMAIN
    );
    fs::write(dir.join("Corefile"), [corefile, &published].concat())?;
    Ok(fs::write(dir.join("resolv.conf"), format!("nameserver {ADDRESS}\nsearch svc.cluster.local cluster.local\n"))?)
}

/// Containers' shims detach from containerd, and so become children of the first process.
async fn reap_orphans() -> Result<()> {
    let mut exits = signal(SignalKind::child())?;
    while exits.recv().await.is_some() {
        while let Ok(Some(_)) = rustix::process::wait(WaitOptions::NOHANG) {}
    }
    Ok(())
}
