//! A shrink under faults.

use anyhow::Result;
use serde_json::json;
use xtask::kafka::client::{PERFORMANCE, TOPICS};
use xtask::kafka::{Instance, manifest};

use crate::support::*;

#[tokio::test]
#[ignore = "it needs a cluster of its own"]
async fn a_shrink_waits_for_what_cannot_move_and_ends_with_nothing_lost_though_all_is_killed_at_each_step() -> Result<()>
{
    let (cluster, mut manifest) = (cluster().await?, manifest("shrink", "standard"));
    traefik().await?;
    manifest["spec"]["capacity"] = json!({"maxPartitions": 3000, "ingressPerSec": "12Mi"});
    let instance = Instance::start(&cluster, 20_400, &manifest).await?;
    instance.until("Ready", "True Ready").await?;
    let client = instance.administrator().await?;
    client.run(TOPICS, "--create --topic orders --partitions 12").await?;
    client.run(TOPICS, "--create --topic wide --replication-factor 4").await?;
    client.run(TOPICS, "--create --topic bulk --partitions 6").await?;
    client.run(PERFORMANCE, "--topic bulk --num-records 4000 --record-size 100000 --throughput -1").await?;
    let producer = client.produce("orders")?;
    let kill = async || {
        for namespace in ["-nevenkeel-system", "-nshrink"] {
            cluster.kubectl(&["delete", "pods", "--all", namespace, "--force", "--wait=false"], "").await?;
        }
        anyhow::Ok(())
    };
    let pool = async |path: &str| {
        cluster
            .kubectl(&["get", "-nshrink", "kafkanodepool/events-brokers", &format!("-ojsonpath={{{path}}}")], "")
            .await
    };
    let reaches = async |path: &str, value: &str| {
        until(path, async || {
            Some(pool(path).await?).filter(|now| now == value).ok_or(anyhow::anyhow!("it is not {value}"))
        })
        .await
    };

    instance.edit(json!({"spec": {"capacity": {"maxPartitions": 100}}})).await?;
    kill().await?;
    instance.until("Ready", "True Resizing: shrinking to 3 of 6 brokers waits: the topic wide has 4 replicas").await?;
    assert_eq!(pool(".spec.replicas").await?, "6");
    client.run(TOPICS, "--delete --topic wide").await?;
    instance.until("Ready", "partitions are left to move").await?;
    kill().await?;
    reaches(".spec.replicas", "3").await?;
    kill().await?;
    reaches(".status.nodeIds", "[0,1,2]").await?;
    kill().await?;
    instance.until("Ready", "True Ready").await?;

    assert!(client.replicas().await?.iter().all(|(_, ids)| ids.len() == 3 && ids.iter().all(|id| *id < 3)));
    assert!(!client.run(TOPICS, "--describe").await?.contains("throttled"));
    let tally = producer.finish(&client).await?;
    assert!(tally.acknowledged > 1000 && tally.failed + tally.lost == 0, "{tally:?}");
    Ok(())
}
