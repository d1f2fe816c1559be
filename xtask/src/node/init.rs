//! The cluster's first process: it sets up the namespaces, starts Kubernetes in them, and powers the workers on.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use evenkeel_testkit::Cluster;
use evenkeel_testkit::control_plane::ControlPlane;
use evenkeel_testkit::packages::KUBERNETES_SERVER;
use evenkeel_testkit::process::Daemon;
use k8s_openapi::api::core::v1::Node;
use kube::{Api, ResourceExt};

use super::daemons::NodeDaemons;
use super::first_process::{ensure_first, mount_private_folders, reap_orphans};
use super::layout::Layout;
use super::network::{self, CONTROL_PLANE};
use super::outsider::{BALANCER_DOMAIN, BALANCERS};
use super::{READY_FILE, Worker, volumes};
use crate::{edge, host, pins};

/// Runs the cluster until it is killed.
pub async fn run(dir: &Path) -> Result<()> {
    ensure_first()?;
    let layout = Layout::read(dir)?;
    write_dns_configs(dir)?;
    mount_private_folders(dir)?;
    network::configure(0, layout.workers)?;

    let mut processes = ControlPlane::start(dir, CONTROL_PLANE, "*").await?;
    let mut scheduler = Daemon::command(KUBERNETES_SERVER.program("kube-scheduler")?);
    scheduler.args(["--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0"]);
    processes.spawn(dir, "kube-scheduler", scheduler)?;
    let mut dns = Daemon::command(pins::COREDNS.program("coredns")?);
    dns.args(["-conf", "Corefile"]);
    processes.spawn(dir, "coredns", dns)?;

    let is_alone = layout.workers == 0;
    let name = if is_alone { "node" } else { "control-plane" };
    let own = NodeDaemons { name, number: 0, is_schedulable: is_alone, cluster: dir, disk: dir };
    let mut containerd = own.start_containerd().await?;
    for archive in &layout.images {
        host::output(Command::new("ctr").args(["--namespace=k8s.io", "images", "import"]).arg(archive))?;
    }
    let workers = Worker::all(dir)?;
    if !is_alone {
        // Its databases must not change while they are copied.
        drop(containerd);
        workers.iter().try_for_each(Worker::copy_images)?;
        containerd = own.start_containerd().await?;
    }
    processes.adopt(own.join_cluster()?.into_iter().chain([containerd]));
    for worker in &workers {
        worker.power_on().await?;
    }

    let client = Cluster::at(dir).client().await?;
    volumes::install_class(&client).await?;
    let nodes: Api<Node> = Api::all(client.clone());
    let all_are_ready = async || {
        let nodes = nodes.list(&Default::default()).await?.items;
        ensure!(nodes.len() == workers.len() + 1, "{} have registered", nodes.len());
        for node in nodes {
            let taints = node.spec.iter().flat_map(|spec| spec.taints.iter().flatten()).map(|taint| &taint.key);
            let troubles = Vec::from_iter(taints.filter(|key| key.starts_with("node.kubernetes.io/")));
            ensure!(troubles.is_empty(), "{} has the taints {troubles:?}", node.name_any());
        }
        Ok(())
    };
    processes.wait_until("the nodes", all_are_ready).await?;
    fs::write(dir.join(READY_FILE), "")?;
    tokio::try_join!(volumes::provision(client, dir.join("volumes")), reap_orphans()).map(drop)
}

fn write_dns_configs(dir: &Path) -> Result<()> {
    let corefile = "cluster.local:53 in-addr.arpa:53 {
  kubernetes cluster.local in-addr.arpa {
    kubeconfig kubeconfig local
    ttl 1
  }
}
";
    let zone = |domain: &str, pattern: &str, address: &str| {
        let answer = format!("match {pattern}\nanswer \"{{{{ .Name }}}} 60 IN A {address}\"");
        format!("{domain}:53 {{\ntemplate IN A {{\n{answer}\n}}\ntemplate IN AAAA\n}}\n")
    };
    let published = zone(edge::DOMAIN, ".", &CONTROL_PLANE.to_string())
        + &zone(BALANCER_DOMAIN, "^lb-(?P<n>[0-9]+)[.]", &format!("{BALANCERS}.{{{{ .Group.n }}}}"));
    fs::write(dir.join("Corefile"), [corefile, &published].concat())?;
    Ok(fs::write(
        dir.join("resolv.conf"),
        format!("nameserver {CONTROL_PLANE}\nsearch svc.cluster.local cluster.local\n"),
    )?)
}
