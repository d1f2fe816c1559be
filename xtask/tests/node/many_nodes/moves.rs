use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::ResourceExt;

use super::*;

#[tokio::test]
#[ignore = "--full"]
async fn a_member_that_shares_a_node_moves_when_room_returns_and_a_spare_joins_first() -> Result<()> {
    cluster().await?;
    kubectl("cordon node3 node4").await?;
    let (set, writer) = started("moved", &brisk(3)).await?;
    has_condition(&set, "SharedNode").await?;
    let (before, earlier_steps) = (set.containers().await?, events(&set, "Step").await?.len());
    kubectl("uncordon node3").await?;
    has_event(&set, "ClaimDiscarded").await?;
    settled_at(&set, 3).await?;
    has_condition(&set, "Spread").await?;
    assert_eq!(nodes_of(&set).await?, ["node1", "node2", "node3"].map(String::from).into());

    let after = set.containers().await?;
    let moved = Vec::from_iter((0..3).filter(|ordinal| before[*ordinal] != after[*ordinal]));
    let [member @ (1 | 2)] = moved[..] else { panic!("one secondary should have moved, and not {moved:?}") };
    assert_eq!(
        events(&set, "Step").await?[earlier_steps..],
        [
            "adding member 3 without a vote".to_owned(),
            "giving member 3 a vote".to_owned(),
            format!("taking the vote of member {member}"),
            format!("giving member {member} a vote"),
            "removing member 3".to_owned(),
        ]
    );
    until("the spare's claim to go", async || {
        let claims = set.namespace.api::<PersistentVolumeClaim>().list(&Default::default()).await?;
        let names = Vec::from_iter(claims.iter().map(ResourceExt::name_any));
        ensure!(names == [0, 1, 2].map(|ordinal| format!("data-volume-orders-{ordinal}")), "{names:?}");
        Ok(())
    })
    .await?;
    assert_no_write_failed(writer).await?;
    kubectl("uncordon node4").await?;
    set.discard().await
}
