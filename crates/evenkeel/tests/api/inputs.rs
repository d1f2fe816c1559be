use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::Result;
use evenkeel::{Definition, Engine, Kind};
use serde_json::json;

use crate::harness::*;
use crate::scripted::{SCRIPT, Scripted, manifest, run};

#[tokio::test]
async fn reading_an_input_subscribes_to_it_and_losing_it_prunes_nothing() -> Result<()> {
    let mut rig = Rig::with("inputs", json!([{"kind": "ConfigMap", "name": "copy", "copies": "source"}])).await?;
    rig.told(NAME, "Reconciling", r#"ConfigMap "source" does not exist"#).await?;
    for text in ["one", "two"] {
        rig.put("ConfigMap", "source", json!({"data": {"text": text}})).await?;
        rig.sees("ConfigMap", "copy", "/data/text", text).await?;
    }
    rig.put("ConfigMap", "unrelated", json!({})).await?;
    assert_eq!(rig.cost_of_standing_still().await?, [vec![], vec!["get configmaps source"]]);

    rig.put("ConfigMap", "source", json!({})).await?;
    rig.told(NAME, "Reconciling", r#"ConfigMap "source" has no key "text""#).await?;
    rig.delete("ConfigMap", "source").await?;
    rig.told(NAME, "Reconciling", "does not exist").await?;
    rig.settle().await?;
    assert_eq!(rig.get("ConfigMap", "copy").await?["data"]["text"], "two");
    Ok(())
}

#[tokio::test]
async fn a_generated_value_is_made_once_even_if_neither_cache_nor_status_knows_of_it() -> Result<()> {
    let mut rig = Rig::with("generated", json!([{"kind": "Secret", "name": "token", "generate": true}])).await?;
    let token = rig.get("Secret", "token").await?["data"]["token"].take();
    assert_eq!(token.as_str().map(str::len), Some(44));
    rig.delete("Secret", "token").await?;
    rig.sees("Secret", "token", "/data/token", token.clone()).await?;

    rig.stop().await?;
    rig.edit("Secret", "token", json!({"metadata": {"labels": null}})).await?;
    let forget = kube::api::Patch::Merge(json!({"status": null}));
    rig.api("Bundle").await?.patch_status(NAME, &Default::default(), &forget).await?;
    rig.start()?;
    rig.told(NAME, "Ready", "").await?;
    assert_eq!(rig.get("Secret", "token").await?["data"]["token"], token);
    rig.assert_quiet().await
}

#[tokio::test]
async fn a_plan_may_find_its_inputs_one_at_a_time() -> Result<()> {
    let mut rig = Rig::new("many-inputs").await?;
    let mut children = Vec::new();
    for index in 0..15 {
        rig.put("Secret", &format!("s{index}"), json!({"stringData": {"password": "x"}})).await?;
        children.push(json!({"kind": "ConfigMap", "name": format!("c{index}"), "restartsOn": format!("s{index}")}));
    }
    rig.start()?;
    rig.want(json!(children)).await?;
    rig.told(NAME, "Ready", "").await?;
    let [_, restart] = rig.cost_of_standing_still().await?;
    assert!(restart.len() == 15 && restart.iter().all(|request| request.starts_with("get secrets")), "{restart:?}");
    Ok(())
}

#[tokio::test]
async fn one_neighbour_is_read_and_subscribed_to_alone() -> Result<()> {
    let (rig, plans) = (Rig::new("one-neighbour").await?, Arc::new(AtomicU32::new(0)));
    let (counter, definition) = (plans.clone(), Definition::new(SCRIPT).children([]).neighbours([Kind::SECRET]));
    let operator = Scripted::new(definition, move |observed, plan| {
        counter.fetch_add(1, Ordering::Relaxed);
        let labels = observed.neighbour(Kind::SECRET, "read").map(|secret| &secret["metadata"]["labels"]);
        plan.want(Kind::CONFIG_MAP, "seen", json!({"data": labels}));
        Ok(())
    });
    let _engine = run(&rig, Engine::default().with(operator)).await?;
    rig.namespace.apply(&manifest(SCRIPT, "one-neighbour")).await?;
    rig.sees("ConfigMap", "seen", "/metadata/name", "seen").await?;
    for index in 0..30 {
        rig.put("Secret", &format!("other-{index}"), json!({})).await?;
    }
    // One watch brings them all, in order.
    rig.put("Secret", "read", json!({"metadata": {"labels": {"a": "b"}}})).await?;
    rig.sees("ConfigMap", "seen", "/data/a", "b").await?;
    assert!(plans.load(Ordering::Relaxed) < 15, "{plans:?}");
    Ok(())
}
