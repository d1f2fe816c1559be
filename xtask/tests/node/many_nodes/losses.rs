use std::process::Stdio;
use std::time::Instant;

use mongodb::bson::doc;
use tokio::io::AsyncWriteExt;
use xtask::host;

use super::*;

/// What `evenkeel recover` prints, and whether it succeeds, if this is typed.
async fn recover(set: &ReplicaSet, answer: &str) -> Result<(bool, String)> {
    let mut command = tokio::process::Command::new(host::evenkeel()?);
    command.args(["recover", "mdbc/orders", "-n", set.namespace.name()]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    child.stdin.take().context("it has no input")?.write_all(format!("{answer}\n").as_bytes()).await?;
    let output = child.wait_with_output().await?;
    Ok((output.status.success(), String::from_utf8([output.stdout, output.stderr].concat())?))
}

#[tokio::test]
#[ignore = "--full"]
async fn a_primary_that_is_cut_off_is_replaced_and_follows_when_it_returns() -> Result<()> {
    let (set, writer) = started("partition", &brisk(3)).await?;
    let (node, before) = (worker_of(&set, 0).await?, set.containers().await?);
    node.unplug()?;
    assert!(has_event(&set, "Failover").await?[0].ends_with("from orders-0 as the primary"));
    node.plug_in()?;
    settled_at(&set, 3).await?;
    assert_eq!(set.containers().await?, before);
    assert_nothing_lost(writer).await?;
    is_schedulable(&node).await?;
    set.discard().await
}

#[tokio::test]
#[ignore = "--full"]
async fn the_member_of_a_deleted_node_is_rebuilt_on_another_with_nobody_awake() -> Result<()> {
    let (set, writer) = started("healed", &brisk(3)).await?;
    let (node, before) = (worker_of(&set, 0).await?, set.containers().await?);
    node.power_off().await?;
    kubectl(&format!("delete node {}", node.name())).await?;
    let deleted = Instant::now();
    assert_eq!(
        has_event(&set, "ClaimReplaced").await?,
        ["deleted PersistentVolumeClaim/data-volume-orders-0 so that it is made anew"]
    );
    settled_at(&set, 3).await?;
    set.ready(3).await?;
    eprintln!("three members are well again {:.0?} after the deletion", deleted.elapsed());

    let (nodes, steps) = (nodes_of(&set).await?, events(&set, "Step").await?);
    assert!(nodes.len() == 3 && !nodes.contains(node.name()), "{nodes:?}");
    assert!(steps.ends_with(&["taking the vote of member 0".into(), "giving member 0 a vote".into()]), "{steps:?}");
    assert_eq!((&set.containers().await?[1..], events(&set, "Failover").await?.len()), (&before[1..], 1));
    has_condition(&set, "Spread").await?;
    assert_nothing_lost(writer).await?;
    node.power_on().await?;
    is_schedulable(&node).await?;
    set.discard().await
}

#[tokio::test]
#[ignore = "--full"]
async fn recover_brings_back_a_set_that_has_lost_two_of_its_three_nodes() -> Result<()> {
    let (set, writer) = started("recovered", &brisk(3)).await?;
    let (is_done, said) = recover(&set, "orders").await?;
    assert!(!is_done && said.contains("orders-0 is the primary, so there is nothing to recover from"), "{said}");
    // Only what has reached the survivor can be kept.
    let written = writer.finish().await?;
    set.mongod(0).await?.run(doc! {"appendOplogNote": 1, "data": {}, "writeConcern": {"w": 3}}).await?;
    let nodes = [worker_of(&set, 0).await?, worker_of(&set, 1).await?];
    for node in &nodes {
        node.power_off().await?;
    }
    wait_for_message(&set, "Failed", "`evenkeel recover mdbc/orders -n recovered` shows what would be lost").await?;
    until("the nodes to be NotReady", async || {
        ensure!(kubectl("get nodes").await?.matches("NotReady").count() == 2, "they are not");
        Ok(())
    })
    .await?;

    let (is_done, shown) = recover(&set, "yes").await?;
    for part in
        ["orders-2 has the most recent data", "Any write after 20", "data-volume-orders-0, data-volume-orders-1"]
    {
        assert!(!is_done && shown.contains(part), "{shown}");
    }
    assert_eq!(set.mongod(2).await?.votes().await?, [1, 1, 1]);
    let (is_done, said) = recover(&set, "orders").await?;
    assert!(is_done, "{said}");
    settled_at(&set, 3).await?;
    assert_eq!(written.missing_from(&set.uri().await?).await?, 0);
    assert_eq!(Writer::start(set.uri().await?).await?.finish().await?.lost, 0);
    has_condition(&set, "SharedNode").await?;
    for node in &nodes {
        node.power_on().await?;
        is_schedulable(node).await?;
    }
    set.discard().await
}
