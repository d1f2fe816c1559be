use anyhow::Result;
use mongodb::bson::doc;
use serde_json::json;
use xtask::mongodb::Writer;

use crate::support::*;

#[tokio::test]
async fn outdated_pods_are_replaced_in_turn_and_a_bad_option_stops_at_the_first() -> Result<()> {
    let set = running("rollout", &brisk(3)).await?;
    let writer = Writer::start(set.uri().await?).await?;
    set.elect(1, 3).await?;
    let (before, term) = (set.containers().await?, set.mongod(1).await?.term().await?);

    let replacing = |ordinal: u32| format!("replacing the outdated pod orders-{ordinal}");
    let foreseen =
        foreseen(&set, brisk(3), json!({"additionalMongodConfig": {"operationProfiling.slowOpThresholdMs": 321}}))
            .await?;
    assert_eq!(foreseen, [replacing(2), replacing(0), "stepping down member 1".to_owned(), replacing(1)]);

    set.edit(json!({"additionalMongodConfig": {"net.noSuchOption": 1}})).await?;
    wait_for_message(&set, "Pending", "waiting for pod orders-2 to answer (CrashLoopBackOff").await?;
    assert_eq!(set.containers().await?[..2], before[..2]);

    set.edit(
        json!({"additionalMongodConfig": {"net.noSuchOption": null, "operationProfiling.slowOpThresholdMs": 321}}),
    )
    .await?;
    settled_at(&set, 3).await?;
    for ordinal in 0..3 {
        assert_eq!(set.mongod(ordinal).await?.run(doc! {"profile": -1}).await?.get_i32("slowms")?, 321);
    }
    assert_eq!(set.mongod(0).await?.term().await?, term + 1, "the primary did not change exactly once");
    let restarts = events(&set, "Restart").await?;
    assert_eq!(replaced(&set).await?, ["orders-2", "orders-2", "orders-0", "orders-1"]);
    assert!(restarts[0].ends_with("changed metadata.annotations.evenkeel.dev/mongod.conf"), "{restarts:?}");
    assert_eq!(events(&set, "Step").await?.last().map(String::as_str), Some("stepping down member 1"));
    assert_nothing_lost(writer).await?;
    set.discard().await
}
