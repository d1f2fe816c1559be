use serde_json::json;

use super::*;

async fn listens_on(set: &ReplicaSet, members: u32, port: u16) -> Result<()> {
    let hosts = Vec::from_iter((0..members).map(|ordinal| set.host(ordinal).replace("27017", &port.to_string())));
    settled_at(set, members).await?;
    has_configured(set, "host", json!(hosts)).await?;
    assert!(set.uri().await?.contains(&format!("@{}/", hosts.join(","))));
    logs_in(&set.uri().await?).await
}

fn port(port: u16) -> Value {
    json!({"additionalMongodConfig": {"net.port": port}})
}

#[tokio::test]
#[ignore = "--full"]
async fn the_port_changes_by_a_rollout_with_no_failed_write() -> Result<()> {
    let (set, writer) = started("ported", &manifest(3)).await?;
    set.edit(port(27018)).await?;
    listens_on(&set, 3, 27018).await?;
    assert_no_write_failed(writer.reading_from(set.uri().await?)).await?;
    assert_eq!(replaced(&set).await?, ["orders-2", "orders-1", "orders-0"]);
    set.discard().await
}

#[tokio::test]
#[ignore = "--full"]
async fn so_it_does_where_no_primary_is_left_to_list_a_member_anew() -> Result<()> {
    let (set, writer) = started("woken", &brisk(3)).await?;
    let written = writer.finish().await?;
    set.mark(json!({"annotations": {"evenkeel.dev/hibernate": "true"}})).await?;
    set.ready(0).await?;
    set.edit(port(27018)).await?;
    set.mark(json!({"annotations": {"evenkeel.dev/hibernate": null}})).await?;
    listens_on(&set, 3, 27018).await?;
    for (members, number) in [(2, 27019), (1, 27020)] {
        set.scale(members).await?;
        settled_at(&set, members).await?;
        set.edit(port(number)).await?;
        listens_on(&set, members, number).await?;
    }
    assert_eq!(written.missing_from(&set.uri().await?).await?, 0);
    set.discard().await
}
