//! `status`, and how every command that reads a cluster fails.

use anyhow::{Context, Result};
use evenkeel_testkit::eventually;
use evenkeel_testkit::process::Daemon;
use serde_json::json;

use crate::routers::DOMAIN;
use crate::stage::{Stage, cluster};
use crate::{EVENKEEL, EXAMPLE, evenkeel, evenkeel_on};

fn squeezed(text: &str) -> Vec<String> {
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[tokio::test]
async fn the_troubled_come_first_and_a_watch_follows_the_tree() -> Result<()> {
    let stage = Stage::new("status", &["--operators=mongodb,expose", DOMAIN, "--ingress-class=x"]).await?;
    let annotations = json!({"evenkeel.dev/expose": "true", "evenkeel.dev/expose-tls": "plain"});
    stage
        .put("Service", "api", json!({"metadata": {"annotations": annotations}, "spec": {"ports": [{"port": 80}]}}))
        .await?;
    let (secret, set) = EXAMPLE.split_once("---\n").expect("two documents");
    stage.cluster.kubectl(&["apply", "-nstatus", "-f-"], set).await?;
    let fleet = eventually("the summary", async || {
        let lines = squeezed(&evenkeel_on(&stage.cluster, "status -nstatus", "")?.stdout);
        lines
            .ends_with(&["2 resources: 1 stalled, 1 ready".to_owned()])
            .then_some(lines.clone())
            .context(lines.join("\n"))
    })
    .await?;
    assert!(fleet[0].starts_with("MongoDBCommunity/orders Stalled PasswordMissing: spec.users[0]"), "{fleet:?}");
    assert_eq!(fleet[1], "Service/api Ready http://api-status.apps.example.com");

    let mut command = Daemon::command(EVENKEEL);
    command.args(["status", "-nstatus", "mdbc/orders", "--watch"]).env("KUBECONFIG", stage.cluster.kubeconfig());
    let mut watch = Daemon::spawn(command, stage.cluster.dir().join("status-watch.log"))?;
    let shows = async |line: &str| {
        let has_it = || squeezed(&watch.output()).iter().any(|shown| shown.starts_with(line));
        eventually(line, async || has_it().then_some(()).with_context(|| watch.output())).await
    };
    shows("MongoDBCommunity/orders Stalled").await?;
    stage.cluster.kubectl(&["apply", "-nstatus", "-f-"], secret).await?;
    shows("MongoDBCommunity/orders Waiting waiting for pod orders-0").await?;
    shows("└─ StatefulSet/orders Waiting 0/3 ready").await?;
    shows("└─ Pod/orders-2 Waiting waiting for a node").await?;
    stage.cluster.kubectl(&["delete", "-nstatus", "mdbc/orders"], "").await?;
    shows("it has been deleted").await?;
    assert!(eventually("it to end", async || watch.exit_status()?.context("it runs")).await?.success());

    for (line, message) in [
        ("status -nstatus service/appi", "there is no Service/appi in the namespace status; did you mean api?"),
        ("status mongodbcomunity/x", "the cluster has no kind \"mongodbcomunity\"; did you mean mongodbcommunity?"),
        ("status a/b/c", "write KIND/NAME"),
        ("uninstall -nnowhere", "evenkeel is not installed in the namespace nowhere"),
    ] {
        evenkeel_on(&stage.cluster, line, "")?.assert_refused(message);
    }
    Ok(())
}

#[tokio::test]
async fn an_unreachable_cluster_and_a_missing_permission_each_get_one_line() -> Result<()> {
    let cluster = cluster().await?;
    cluster.namespace("powerless").await?;
    let powerless = cluster.kubeconfig_with("powerless", &json!([])).await?;
    // Bound, so that nobody else gets the port, and not listening.
    let socket = tokio::net::TcpSocket::new_v4()?;
    socket.bind("127.0.0.1:0".parse()?)?;
    let mut kubeconfig: serde_json::Value = serde_json::from_slice(&std::fs::read(&powerless)?)?;
    let (stranger, unreachable) = (cluster.dir().join("stranger.json"), cluster.dir().join("unreachable.json"));
    kubeconfig["users"][0]["user"]["token"] = json!("hunter2");
    std::fs::write(&stranger, kubeconfig.to_string())?;
    kubeconfig["clusters"][0]["cluster"]["server"] = json!(format!("https://{}", socket.local_addr()?));
    std::fs::write(&unreachable, kubeconfig.to_string())?;

    for line in [
        "plan -f-",
        "status",
        "status mdbc/x",
        "why sts/x",
        "recover mdbc/x",
        "audit",
        "audit --for=1s",
        "install --crds-only",
        "uninstall",
        "run",
    ] {
        let run = |kubeconfig: &std::path::Path| {
            evenkeel(
                &line.split(' ').chain(["--kubeconfig", &kubeconfig.display().to_string()]).collect::<Vec<_>>(),
                EXAMPLE,
            )
        };
        run(&unreachable)?.assert_refused("cannot reach the cluster at https://127.0.0.1");
        run(&stranger)?.assert_refused("does not accept your credentials");
        // An operator waits for its rights, and says so in its log.
        if line != "run" {
            run(&powerless)?.assert_refused(if line.contains("--for") {
                "cannot list any kind"
            } else {
                "is forbidden"
            });
        }
    }
    Ok(())
}
