use anyhow::Result;
use serde_json::json;

use crate::harness::*;

#[tokio::test]
async fn our_budget_gives_way_to_one_that_selects_the_same_pods_for_as_long_as_that_is_there() -> Result<()> {
    let budget = |selector| json!({"spec": {"maxUnavailable": 1, "selector": selector}});
    let ours =
        json!({"kind": "PodDisruptionBudget", "name": "ours", "body": budget(json!({"matchLabels": {"app": "app"}}))});
    let mut rig = Rig::with("budgets", json!([ours, workload("StatefulSet", json!({}))])).await?;
    rig.put("PodDisruptionBudget", "unrelated", budget(json!({"matchLabels": {"app": "other"}}))).await?;
    rig.put("PodDisruptionBudget", "blank", budget(json!(null))).await?;
    rig.settle().await?;
    assert_eq!(rig.names("PodDisruptionBudget").await?, ["blank", "ours", "unrelated"]);

    for selector in [json!({"matchExpressions": [{"key": "app", "operator": "Exists"}]}), json!({})] {
        rig.put("PodDisruptionBudget", "theirs", budget(selector)).await?;
        rig.sees_only("PodDisruptionBudget", &["blank", "theirs", "unrelated"]).await?;
        rig.sees("Bundle", NAME, "/status/children", json!(["StatefulSet/app"])).await?;
        rig.told(NAME, "Ready", "").await?;
        rig.assert_quiet().await?;
        rig.delete("PodDisruptionBudget", "theirs").await?;
        rig.sees_only("PodDisruptionBudget", &["blank", "ours", "unrelated"]).await?;
    }
    Ok(())
}
