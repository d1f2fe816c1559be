//! The fault kit fails an operator that panics, exits or hangs, and a sample whose faults do not strike.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use evenkeel_testkit::faults::{self, Coverage, Scenario, Stage, Summary};
use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams};
use serde_json::{Value, json};

const GROUP: &str = "test.evenkeel.dev";
const FIRST_VALUE: &str = "first";

/// An operator that polls the Toy named `toy`, and gives it the conditions that its `spec.value` leads to.
async fn toys(stage: Stage, conditions: fn(&str) -> Value) {
    let Ok(client) = kube::Client::try_from(stage.config()) else { return };
    let kind = ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(GROUP, "v1", "Toy"), "toys");
    let api = Api::<DynamicObject>::namespaced_with(client, stage.namespace(), &kind);
    loop {
        if let Ok(toy) = api.get("toy").await {
            let value = toy.data["spec"]["value"].as_str().unwrap_or_default();
            let status = json!({"observedGeneration": toy.metadata.generation, "conditions": conditions(value)});
            if toy.data["status"] != status {
                api.patch_status("toy", &PatchParams::default(), &Patch::Merge(json!({"status": status}))).await.ok();
            }
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

fn ready(_: &str) -> Value {
    json!([])
}

/// The conditions of a Toy that has `name` for every value but its first.
fn unless_first(value: &str, name: &str, message: &str) -> Value {
    if value == FIRST_VALUE { json!([]) } else { json!([{"type": name, "status": "True", "message": message}]) }
}

async fn scenario<F: Future<Output = ()> + Send + 'static>(
    start: impl Fn(Stage) -> F + Send + Sync + 'static,
) -> Result<Scenario> {
    static INSTALLED: tokio::sync::OnceCell<()> = tokio::sync::OnceCell::const_new();
    let schema = json!({"type": "object", "properties": {
        "spec": {"type": "object", "properties": {"value": {"type": "string", "maxLength": 10}}},
        "status": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
    }});
    let crds = [json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("toys.{GROUP}")},
        "spec": {"group": GROUP, "scope": "Namespaced", "names": {"kind": "Toy", "plural": "toys"}, "versions": [{
            "name": "v1",
            "served": true,
            "storage": true,
            "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": schema},
        }]},
    })];
    INSTALLED.get_or_try_init(async || faults::cluster()?.install(&crds).await).await?;
    Ok(Scenario::new("toys", start).create(json!({
        "apiVersion": format!("{GROUP}/v1"),
        "kind": "Toy",
        "metadata": {"name": "toy"},
        "spec": {"value": FIRST_VALUE},
    })))
}

fn failure(outcome: Result<Summary>) -> Result<String> {
    Ok(format!("{:#}", outcome.err().context("the kit passed it")?))
}

#[tokio::test]
async fn a_panic_fails_its_own_run_wherever_it_happens() -> Result<()> {
    let verdict = async |place: &'static str| {
        let starts = Arc::new(AtomicUsize::new(0));
        let start = move |stage| {
            // Only the first start panics, so a restart would hide it.
            let is_first = starts.fetch_add(1, Ordering::Relaxed) == 0;
            let fail = move || assert!(!is_first, "in {place}");
            async move {
                match place {
                    "the main task" => fail(),
                    "a spawned task" => drop(tokio::spawn(async move { fail() })),
                    "a blocking task" => drop(tokio::task::spawn_blocking(fail)),
                    "catch_unwind" => drop(std::panic::catch_unwind(fail)),
                    _ => {}
                }
                toys(stage, ready).await;
            }
        };
        scenario(start).await?.check(Coverage::Sample(0)).await
    };
    let places = ["the main task", "a spawned task", "a blocking task", "catch_unwind"];
    let (sound, outcomes) = tokio::join!(verdict("no place"), futures::future::join_all(places.map(&verdict)));
    sound?;
    for (place, outcome) in places.into_iter().zip(outcomes) {
        let failure = failure(outcome)?;
        assert!(failure.contains("the operator panicked at ") && failure.ends_with(place), "{failure}");
    }
    Ok(())
}

#[tokio::test]
async fn an_exit_fails_the_run() -> Result<()> {
    let starts = AtomicUsize::new(0);
    let start = move |stage| {
        let is_first = starts.fetch_add(1, Ordering::Relaxed) == 0;
        async move {
            if !is_first {
                toys(stage, ready).await;
            }
        }
    };
    let failure = failure(scenario(start).await?.check(Coverage::Sample(0)).await)?;
    assert!(failure.contains("the operator exited"), "{failure}");
    Ok(())
}

#[tokio::test]
async fn a_sample_fails_if_its_faults_do_not_strike() -> Result<()> {
    let starts = AtomicUsize::new(0);
    let start = move |stage: Stage| {
        // Only the two fault-free runs take these steps, so no fault at one of them strikes.
        let steps = if starts.fetch_add(1, Ordering::Relaxed) < 2 { 200 } else { 0 };
        async move {
            for step in 0..steps {
                stage.step(&format!("number {step}"), |()| Ok(())).await.ok();
            }
            toys(stage, ready).await;
        }
    };
    let failure = failure(scenario(start).await?.check(Coverage::Sample(3)).await)?;
    assert!(failure.contains("faults struck, and at least 3 must"), "{failure}");
    Ok(())
}

#[tokio::test]
async fn a_process_that_goes_on_after_it_was_frozen_fails_the_handover() -> Result<()> {
    let start = |stage: Stage| async move {
        // With no election, both do this. The fault-free runs do it once, and not after a restart.
        let client = kube::Client::try_from(stage.config()).expect("a client");
        let marks = Api::<k8s_openapi::api::core::v1::ConfigMap>::namespaced(client, stage.namespace());
        if stage.is_shared() || matches!(marks.get_opt("done").await, Ok(None)) {
            stage.step("first", |()| Ok(())).await.ok();
            stage.step("second", |()| Ok(())).await.ok();
            let done = serde_json::from_value(json!({"metadata": {"name": "done"}})).expect("a ConfigMap");
            marks.create(&Default::default(), &done).await.ok();
        }
        toys(stage, ready).await;
    };
    let failure = failure(scenario(start).await?.check_handovers(Coverage::All).await)?;
    let caught = "FrozenAfter step first #1'\n  after change 1: a process wrote after another had taken over from it";
    assert!(failure.contains(caught) && !failure.contains("Killed"), "{failure}");
    Ok(())
}

#[tokio::test]
async fn a_walk_tells_a_refusal_from_a_wait_and_from_a_hang() -> Result<()> {
    let walk = async |value: &str, conditions: fn(&str) -> Value| {
        let scenario = scenario(move |stage| toys(stage, conditions)).await?.patience(Duration::from_secs(20));
        scenario.walk("Toy/toy", &json!({"spec.value": value})).await
    };
    let (invalid, stalled, waiting, hanging) = tokio::join!(
        walk("longer than the schema allows", ready),
        walk("second", |value| unless_first(value, "Stalled", "it is not allowed")),
        walk("second", |value| unless_first(value, "Reconciling", &format!("waiting for Secret/{value}"))),
        walk("second", |value| unless_first(value, "Reconciling", "working on it")),
    );
    assert_eq!(invalid?.to_string(), "1 (always refused 1)");
    assert_eq!(stalled?.to_string(), "1 (always refused 1)");
    assert_eq!(waiting?.to_string(), "1 (waited for 1)");
    let failure = failure(hanging)?;
    assert!(failure.contains("neither applied nor refused"), "{failure}");
    Ok(())
}
