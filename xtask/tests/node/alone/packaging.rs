//! Each way of getting evenkeel, on a cluster that does not have it.

use std::process::Command;

use anyhow::{Result, ensure};
use evenkeel_testkit::Cluster;
use evenkeel_testkit::process::Daemon;
use xtask::mongodb::{ReplicaSet, Writer};
use xtask::packaging::Origin;
use xtask::{HELM, chart, host, images};

use super::without_evenkeel;
use crate::support::{PASSWORD, assert_nothing_lost, brisk, until};

async fn runs_a_set(cluster: &Cluster, namespace: &str) -> Result<ReplicaSet> {
    let namespace = cluster.namespace(namespace).await?;
    let set = until("the kind", async || ReplicaSet::new(namespace.clone()).await).await?;
    set.set_password(PASSWORD).await?;
    set.namespace.apply(&brisk(3)).await?;
    set.settled().await?;
    let writer = Writer::start(set.uri().await?).await?;
    set.scale(2).await?;
    set.settled().await?;
    assert_nothing_lost(writer).await?;
    Ok(set)
}

#[tokio::test]
#[ignore = "it needs the packages"]
async fn installed_from_the_packages_and_from_git_it_runs_a_replica_set() -> Result<()> {
    for (origin, namespace) in [(Origin::Packages, "from-packages"), (Origin::Git, "from-git")] {
        let (cluster, program) = (without_evenkeel().await?, origin.program()?);
        host::output(Command::new(&program).args(["install", "--crds-only"]).current_dir("/"))?;
        let mut run = Daemon::command(&program);
        run.arg("run").current_dir("/");
        let _operator = Daemon::spawn(run, cluster.dir().join(format!("{namespace}.log")))?;
        runs_a_set(&cluster, namespace).await?.discard().await?;
    }
    Ok(())
}

#[tokio::test]
#[ignore = "it needs a cluster of its own"]
async fn helm_installs_it_in_a_restricted_namespace_and_leaves_the_data_when_it_goes() -> Result<()> {
    let cluster = without_evenkeel().await?;
    cluster.namespace("charted").await?;
    cluster.kubectl(&["label", "namespace", "charted", "pod-security.kubernetes.io/enforce=restricted"], "").await?;
    let helm = |args: &[&str]| {
        let mut helm = Command::new(HELM.program("helm")?);
        host::output(
            helm.args(args).args(["-ncharted", "--wait"]).env("HOME", cluster.dir()).current_dir(chart::folder()),
        )
    };
    helm(&["install", "evenkeel", ".", &format!("--set=image={}", images::EVENKEEL)])?;
    let set = runs_a_set(&cluster, "from-helm").await?;

    let before = set.containers().await?;
    helm(&["upgrade", "evenkeel", ".", "--reuse-values", "--set=operators={mongodb}"])?;
    ensure!(
        xtask::operator::evenkeel(&["uninstall", "-ncharted"])
            .is_err_and(|error| error.to_string().contains("helm uninstall"))
    );
    helm(&["uninstall", "evenkeel"])?;
    set.settled().await?;
    assert_eq!(set.containers().await?, before);
    set.discard().await
}
