use anyhow::Result;
use serde_json::json;

use crate::harness::*;

#[tokio::test]
async fn a_panic_or_a_spec_that_does_not_decode_stalls_that_resource_alone() -> Result<()> {
    let rig = Rig::with("isolation", json!([config_map("c", json!({"a": "1"}))])).await?;
    let children = json!([config_map("kept", json!({}))]);
    rig.apply("bad", json!({"children": children})).await?;
    rig.told("bad", "Planned", "").await?;

    let mut deep = json!(1);
    (0..200).for_each(|_| deep = json!([deep.take()]));
    for (panic, message) in [(json!(true), "the plan panicked"), (json!("hunter2"), "spec.panic: write a boolean")] {
        rig.apply("bad", json!({"children": [], "panic": panic})).await?;
        let status = rig.told("bad", "Stalled", message).await?;
        assert_eq!([&status["conditions"][3]["type"], &status["conditions"][3]["status"]], ["Planned", "Unknown"]);
        assert!(!status.to_string().contains("hunter2"));
    }
    // The test's own client could not read this one back either.
    let nested = json!({
        "apiVersion": "test.evenkeel.dev/v1",
        "kind": "Bundle",
        "metadata": {"name": "deep"},
        "spec": {"panic": deep},
    });
    rig.cluster.kubectl(&["create", "--namespace=isolation", "-f-"], &nested.to_string()).await?;
    rig.cluster
        .kubectl(&["wait", "--namespace=isolation", "bundle/deep", "--for=condition=Stalled", "--timeout=1m"], "")
        .await?;

    rig.want(json!([config_map("c", json!({"a": "2"}))])).await?;
    assert_eq!(rig.get("ConfigMap", "c").await?["data"]["a"], "2");
    assert_eq!(rig.names("ConfigMap").await?, ["c", "kept"]);
    rig.apply("bad", json!({"children": children})).await?;
    rig.told("bad", "Ready", "").await.map(drop)
}

#[tokio::test]
async fn fields_with_no_effect_are_kept_and_named() -> Result<()> {
    let rig = Rig::with("unsupported", json!([{"kind": "ConfigMap", "name": "c", "colour": "red"}])).await?;
    rig.told(NAME, "UnsupportedFields", "spec.children[0].colour").await?;
    rig.told(NAME, "Ready", "").await?;
    assert_eq!(rig.get("Bundle", NAME).await?["spec"]["children"][0]["colour"], "red");
    rig.want(json!([])).await?;
    assert!(!rig.status(NAME).await?.to_string().contains("UnsupportedFields"));
    Ok(())
}

#[tokio::test]
async fn a_missing_crd_is_a_condition_and_is_picked_up_when_it_appears() -> Result<()> {
    let gadget = json!({"kind": "Gadget", "name": "g", "body": {"spec": {"size": 1, "list": [{"a": 1}], "empty": {}}}});
    let mut rig = Rig::with("missing-crd", json!([gadget, config_map("c", json!({}))])).await?;
    rig.told(NAME, "Stalled", "Gadget/g needs the CRD gadgets.test.evenkeel.dev").await?;
    assert_eq!(rig.names("ConfigMap").await?, ["c"]);

    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "gadgets.test.evenkeel.dev"},
        "spec": {
            "group": "test.evenkeel.dev",
            "scope": "Namespaced",
            "names": {"kind": "Gadget", "plural": "gadgets"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    });
    install(&rig.cluster, &crd).await?;
    rig.told(NAME, "Reconciling", "waiting for Gadget/g to be ready").await?;
    rig.edit("Gadget", "g", json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}})).await?;
    rig.told(NAME, "Ready", "").await?;
    rig.assert_quiet().await
}

#[tokio::test]
async fn a_refused_child_stalls_with_the_reason_and_nothing_is_pruned_meanwhile() -> Result<()> {
    let rig = Rig::with("refused", json!([workload("StatefulSet", json!({})), config_map("old", json!({}))])).await?;
    let mut renamed = workload("StatefulSet", json!({}));
    renamed["body"]["spec"]["serviceName"] = json!("other");
    rig.want(json!([renamed])).await?;
    rig.told(NAME, "Stalled", "spec.serviceName of StatefulSet/app cannot change; undo the change").await?;

    let mut malformed = workload("StatefulSet", json!({}));
    malformed["body"]["spec"]["template"]["metadata"]["annotations"] = json!([]);
    rig.want(json!([malformed])).await?;
    rig.told(NAME, "Stalled", "StatefulSet/app is not a manifest").await?;

    rig.want(json!([{"kind": "Secret", "name": "s", "body": {"data": {"password": 987654321}}}])).await?;
    let status = rig.told(NAME, "Stalled", "cannot create Secret/s").await?;
    assert!(!status.to_string().contains("987654321"), "{status}");
    assert_eq!(
        (rig.names("ConfigMap").await?, rig.names("StatefulSet").await?),
        (vec!["old".to_owned()], vec!["app".to_owned()])
    );
    Ok(())
}

#[tokio::test]
async fn an_unavailable_server_is_tried_again() -> Result<()> {
    let rig = Rig::with("unavailable", json!([])).await?;
    rig.proxy.refuse(Some("/configmaps/c"));
    rig.want(json!([config_map("c", json!({}))])).await?;
    rig.told(NAME, "Reconciling", "cannot create ConfigMap/c").await?;
    rig.proxy.refuse(None);
    rig.told(NAME, "Ready", "").await.map(drop)
}

#[tokio::test]
async fn a_stale_cache_overwrites_nothing() -> Result<()> {
    let rig = Rig::with("stale", json!([config_map("c", json!({"a": "1"}))])).await?;
    // The engine has a write to retry, and meanwhile neither sees nor can see that the child has moved on.
    rig.proxy.refuse(Some("/configmaps/c"));
    rig.want(json!([config_map("c", json!({"a": "2"}))])).await?;
    rig.proxy.cut_watches();
    rig.apply(NAME, json!({"children": [config_map("c", json!({"a": "3"}))]})).await?;
    rig.edit("ConfigMap", "c", json!({"data": {"a": "3"}})).await?;
    let audit = rig.cluster.audit()?;
    rig.proxy.refuse(None);
    evenkeel_testkit::eventually("the retry to be turned away", async || {
        anyhow::ensure!(audit.requests_by(&rig.agent()).await?.iter().any(|request| request.code == 409), "none yet");
        Ok(())
    })
    .await?;
    assert_eq!(rig.get("ConfigMap", "c").await?["data"]["a"], "3");
    rig.proxy.expire_watches();
    rig.told(NAME, "Ready", "").await.map(drop)
}

#[tokio::test]
async fn a_429_pauses_every_request_for_as_long_as_its_header_asks_and_costs_no_status_write() -> Result<()> {
    let rig = Rig::with("throttled", json!([])).await?;
    let (audit, asked) = (rig.cluster.audit()?, std::time::Instant::now());
    rig.proxy.throttle_writes(1);
    rig.apply(NAME, json!({"children": [config_map("c", json!({})), config_map("d", json!({}))]})).await?;
    rig.sees("ConfigMap", "d", "/metadata/name", "d").await?;
    // A lower bound, which a slow machine cannot break.
    assert!(asked.elapsed().as_secs() >= 2);
    rig.told(NAME, "Ready", "").await?;
    assert_eq!(rig.requests_for(&audit, "bundles/status").await?.len(), 1);
    Ok(())
}
