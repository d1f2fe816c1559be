use xtask::host;
use xtask::mongodb::is_ready;

use super::*;

/// Nothing here waits for a member to be back, so the budget has to.
async fn drain_each_node(set: &ReplicaSet, writer: Writer) -> Result<()> {
    let before = set.containers().await?;
    for node in nodes_of(set).await? {
        kubectl(&format!("drain {node} --delete-emptydir-data --timeout=5m")).await?;
        kubectl(&format!("uncordon {node}")).await?;
    }
    set.ready(3).await?;
    assert!(set.containers().await?.iter().all(|container| !before.contains(container)));
    assert_no_write_failed(writer).await
}

#[tokio::test]
#[ignore = "--full"]
async fn a_cordon_moves_the_primary_and_every_node_is_drained_with_no_failed_write() -> Result<()> {
    let (set, writer) = started("drained", &manifest(3)).await?;
    let node = set.node_of(0).await?;
    kubectl(&format!("cordon {node}")).await?;
    assert!(has_event(&set, "PrimaryChanged").await?[0].ends_with("from orders-0 as the primary"));
    kubectl(&format!("uncordon {node}")).await?;
    drain_each_node(&set, writer).await?;
    assert_eq!(events(&set, "MemberLost").await?, [""; 0]);
    set.discard().await
}

#[tokio::test]
#[ignore = "--full"]
async fn with_no_operator_status_says_so_and_every_node_is_drained_with_no_failed_write() -> Result<()> {
    let (cluster, (set, writer)) = (cluster().await?, started("unattended", &manifest(3)).await?);
    let warnings =
        || Ok::<_, anyhow::Error>(std::process::Command::new(host::evenkeel()?).arg("status").output()?.stderr);
    assert_eq!(warnings()?, b"");
    operator::scale(&cluster, 0).await?;
    let drained = drain_each_node(&set, writer).await;
    let warning = String::from_utf8(warnings()?)?;
    operator::scale(&cluster, 2).await?;
    assert!(warning.starts_with("warning: no operator has been running since"), "{warning}");
    drained?;
    set.discard().await
}

#[tokio::test]
#[ignore = "--full"]
async fn no_eviction_is_admitted_beside_a_dead_member_whose_pod_is_still_ready() -> Result<()> {
    let (set, writer) = started("guarded", &brisk(3)).await?;
    let drain =
        format!("drain {} --delete-emptydir-data --pod-selector=app=orders-svc --timeout=1s", set.node_of(1).await?);
    let (dead, before) = (worker_of(&set, 2).await?, set.containers().await?);
    dead.power_off().await?;
    assert_eq!(has_event(&set, "MemberLost").await?, [format!("orders-2 on the node {} does not answer", dead.name())]);
    assert!(is_ready(&set.pods().await?["orders-2"]), "Kubernetes knew first, so this would show nothing");
    // From now until Kubernetes knows too.
    let mut is_known = false;
    while !is_known {
        is_known = !is_ready(&set.pods().await?["orders-2"]);
        let refusal = kubectl(&drain).await.expect_err("the drain was admitted");
        assert!(refusal.to_string().contains("disruption budget"), "{refusal}");
    }
    kubectl(&format!("uncordon {}", set.node_of(1).await?)).await?;
    wait_for_message(&set, "Pending", &format!("run `kubectl delete node {}`", dead.name())).await?;
    has_condition(&set, "MemberDown").await?;

    dead.power_on().await?;
    settled_at(&set, 3).await?;
    assert_eq!((&set.containers().await?[..2], events(&set, "ClaimReplaced").await?.len()), (&before[..2], 0));
    assert_nothing_lost(writer).await?;
    is_schedulable(&dead).await?;
    set.discard().await
}
