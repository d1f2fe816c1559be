use anyhow::Result;
use serde_json::{Value, json};

use crate::harness::*;

fn secrets(ring: usize) -> Value {
    json!([
        {"kind": "Secret", "name": "token", "generate": true},
        {"kind": "Secret", "name": "ring", "ring": ring},
        {"kind": "Secret", "name": "ca", "authority": true},
        {"kind": "Secret", "name": "leaf", "signedBy": "ca"},
    ])
}

/// A Secret, and what becomes of one of its keys. With no key, it is deleted.
const LOSSES: [(&str, &str, Option<&str>); 9] = [
    ("token", "", None),
    ("token", "token", Some("")),
    ("ring", "k1", None),
    ("ring", "k3", None),
    ("ring", "k0", Some("/w==")),
    ("ring", "", None),
    ("ca", "tls.key", Some("")),
    ("ca", "tls.crt", Some("Z2FyYmxlZA==")),
    ("ca", "", None),
];

async fn lose(rig: &Rig, (secret, key, value): (&str, &str, Option<&str>)) -> Result<()> {
    match key {
        "" => rig.delete("Secret", secret).await,
        key => rig.edit("Secret", secret, json!({"data": {key: value}})).await,
    }
}

async fn data(rig: &Rig, secret: &str) -> Value {
    rig.get("Secret", secret).await.map(|mut secret| secret["data"].take()).unwrap_or_default()
}

#[tokio::test]
async fn a_key_that_is_lost_while_the_engine_runs_comes_back_and_the_others_never_change() -> Result<()> {
    let rig = Rig::with("keys-up", secrets(4)).await?;
    let leaf = data(&rig, "leaf").await;
    for loss in LOSSES.into_iter().chain([("leaf", "tls.key", Some(""))]) {
        let before = data(&rig, loss.0).await;
        lose(&rig, loss).await?;
        rig.sees("Secret", loss.0, "/data", before).await?;
    }
    rig.told(NAME, "Ready", "").await?;
    assert_eq!((data(&rig, "leaf").await, rig.events("Repaired").await?.len()), (leaf, LOSSES.len() + 1));
    Ok(())
}

#[tokio::test]
async fn one_that_is_lost_while_it_is_down_stalls_until_it_is_put_back() -> Result<()> {
    let mut rig = Rig::with("keys-down", secrets(4)).await?;
    let leaf = data(&rig, "leaf").await;
    for loss @ (secret, key, _) in LOSSES {
        let backup = rig.get("Secret", secret).await?;
        rig.stop().await?;
        lose(&rig, loss).await?;
        let damaged = data(&rig, secret).await;
        // The second start shows that the stall itself forgets nothing.
        rig.start()?;
        let status = rig.told(NAME, "Stalled", &format!("evenkeel.dev/regenerate={secret}")).await?;
        assert!(status["conditions"][0]["reason"] == "KeyLost" && status.to_string().contains(key), "{status}");
        rig.stop().await?;
        rig.start()?;
        rig.settle().await?;
        assert_eq!(data(&rig, secret).await, damaged);

        let adopt = json!({"annotations": {"evenkeel.dev/adopt": "true"}});
        match key {
            "" => {
                rig.put("Secret", secret, json!({"metadata": adopt, "type": backup["type"], "data": backup["data"]}))
                    .await?
            }
            _ => rig.edit("Secret", secret, json!({"data": backup["data"]})).await?,
        }
        rig.settle().await?;
        rig.told(NAME, "Ready", "").await?;
        assert_eq!([&data(&rig, secret).await, &data(&rig, "leaf").await], [&backup["data"], &leaf]);
    }
    Ok(())
}

#[tokio::test]
async fn a_loss_is_not_forgotten_while_the_plan_fails() -> Result<()> {
    let mut rig = Rig::with("keys-unplanned", secrets(4)).await?;
    rig.stop().await?;
    rig.delete("Secret", "token").await?;
    rig.apply(NAME, json!({"children": secrets(4), "panic": "?"})).await?;
    rig.start()?;
    rig.told(NAME, "Stalled", "spec.panic").await?;
    rig.want(secrets(4)).await?;
    rig.told(NAME, "Stalled", "Secret/token is gone").await.map(drop)
}

#[tokio::test]
async fn new_values_are_made_once_when_asked_for_and_are_not_called_restored() -> Result<()> {
    let mut rig = Rig::with("keys-anew", secrets(4)).await?;
    let before = data(&rig, "ring").await;
    rig.stop().await?;
    lose(&rig, ("ring", "k1", None)).await?;
    rig.delete("Secret", "leaf").await?;
    rig.edit("Bundle", NAME, json!({"metadata": {"annotations": {"evenkeel.dev/regenerate": "ring"}}})).await?;
    rig.start()?;
    rig.sees("Bundle", NAME, "/metadata/annotations/evenkeel.dev~1regenerate", Value::Null).await?;
    rig.settle().await?;
    let after = data(&rig, "ring").await;
    assert_eq!(["k0", "k1", "k2", "k3"].map(|key| after[key] == before[key]), [true, false, true, true]);
    let mut events = rig.events("Repaired").await?;
    events.sort();
    assert_eq!(
        events,
        ["made Secret/leaf again with new values, since it was deleted", "made new values for data.k1 in Secret/ring"]
    );

    // Neither a ring that grows nor a Secret that was pruned is a loss.
    rig.want(secrets(6)).await?;
    assert_eq!(data(&rig, "ring").await["k5"], before["k3"]);
    rig.want(json!([])).await?;
    rig.told(NAME, "Ready", "").await?;
    rig.stop().await?;
    rig.start()?;
    rig.want(secrets(4)).await?;
    rig.told(NAME, "Ready", "").await?;
    rig.assert_quiet().await
}

#[tokio::test]
async fn a_loss_between_two_resources_of_one_name_stalls_the_second() -> Result<()> {
    let children = json!([
        {"kind": "Secret", "name": "token", "generate": true, "olderThan": "password"},
        {"kind": "Secret", "name": "password", "generate": true},
    ]);
    let mut rig = Rig::with("keys-inherited", children.clone()).await?;
    let backup = data(&rig, "token").await;
    rig.stop().await?;
    rig.api("Bundle").await?.delete(NAME, &kube::api::DeleteParams::orphan()).await?;
    rig.sees_only("Bundle", &[]).await?;
    rig.delete("Secret", "token").await?;
    rig.next_second().await?;
    rig.apply(NAME, json!({"children": children})).await?;
    rig.start()?;
    rig.told(NAME, "Stalled", "Secret/token is gone").await?;

    let adopt = json!({"annotations": {"evenkeel.dev/adopt": "true"}});
    rig.put("Secret", "token", json!({"metadata": adopt, "data": backup})).await?;
    rig.told(NAME, "Ready", "").await?;
    assert_eq!(data(&rig, "token").await, backup);
    Ok(())
}
