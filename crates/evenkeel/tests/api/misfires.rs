//! Ways in which the server stores something other than what it was sent. None may cost a second write.

use anyhow::Result;
use evenkeel_testkit::eventually;
use serde_json::{Value, json};

use crate::harness::*;

/// Checks that the server did rewrite the child, and that the engine holds still all the same.
async fn holds_still(namespace: &str, child: Value, pointer: &str, stored: Value) -> Result<()> {
    let mut rig = Rig::with(namespace, json!([child])).await?;
    rig.told(NAME, "Ready", "").await?;
    rig.sees(child["kind"].as_str().unwrap_or_default(), "app", pointer, stored).await?;
    rig.assert_quiet().await
}

#[tokio::test]
async fn defaults_inside_volume_claim_templates() -> Result<()> {
    let mut set = workload("StatefulSet", json!({}));
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}});
    set["body"]["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": claim}]);
    holds_still("claims", set, "/spec/volumeClaimTemplates/0/status/phase", json!("Pending")).await
}

#[tokio::test]
async fn defaults_inside_an_atomic_struct() -> Result<()> {
    let env = json!([{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]);
    let pointer = "/spec/template/spec/containers/0/env/0/valueFrom/fieldRef/apiVersion";
    holds_still(
        "atomic",
        workload("Deployment", json!({"env": env, "ports": [{"containerPort": 80}]})),
        pointer,
        json!("v1"),
    )
    .await
}

#[tokio::test]
async fn quantities() -> Result<()> {
    let resources = json!({"limits": {"cpu": "1000m", "memory": "0.5Gi"}, "requests": {"cpu": 1, "memory": 1000}});
    let stored = json!({"limits": {"cpu": "1", "memory": "512Mi"}, "requests": {"cpu": "1", "memory": "1k"}});
    holds_still(
        "quantities",
        workload("Deployment", json!({"resources": resources})),
        "/spec/template/spec/containers/0/resources",
        stored,
    )
    .await
}

#[tokio::test]
async fn string_data() -> Result<()> {
    let secret = json!({"kind": "Secret", "name": "app", "body": {"stringData": {"a": "b", "empty": ""}}});
    holds_still("string-data", secret, "/data", json!({"a": "Yg==", "empty": ""})).await
}

#[tokio::test]
async fn empty_values_in_a_pod_template() -> Result<()> {
    let container =
        json!({"env": [{"name": "EMPTY", "value": ""}], "args": [], "resources": {"limits": {}}, "tty": false});
    let mut deployment = workload("Deployment", container);
    deployment["body"]["spec"]["minReadySeconds"] = json!(0);
    deployment["body"]["spec"]["template"]["metadata"]["annotations"] = json!({});
    deployment["body"]["spec"]["template"]["spec"]["volumes"] = json!([]);
    holds_still("empty", deployment, "/spec/template/spec/containers/0/env", json!([{"name": "EMPTY"}])).await
}

#[tokio::test]
async fn an_empty_ingress_path() -> Result<()> {
    let path = json!({
        "path": "",
        "pathType": "ImplementationSpecific",
        "backend": {"service": {"name": "app", "port": {"number": 80}}},
    });
    let ingress = json!({"kind": "Ingress", "name": "app", "body": {"spec": {"rules": [{"http": {"paths": [path]}}]}}});
    holds_still("ingress", ingress, "/spec/rules/0/http/paths/0/path", Value::Null).await
}

/// The server does not swallow this no-op: each apply would move the version.
#[tokio::test]
async fn an_owned_list_that_is_absent_from_the_object() -> Result<()> {
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"});
    let binding = json!({"kind": "RoleBinding", "name": "app", "body": {"roleRef": role, "subjects": []}});
    holds_still("absent", binding, "/subjects", Value::Null).await
}

#[tokio::test]
async fn mutating_admission_costs_one_write_and_after_a_restart_one_dry_run() -> Result<()> {
    let mut rig = Rig::new("admission").await?;
    let patch = r#"[
        JSONPatch{op: "replace", path: "/spec/template/spec/containers/0/resources/requests/cpu", value: "250m"},
        JSONPatch{op: "add", path: "/spec/template/spec/containers/0/workingDir", value: "/"},
        JSONPatch{op: "remove", path: "/spec/template/spec/containers/0/workingDir"}
    ]"#;
    let object = |kind: &str, spec: Value| {
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1beta1",
            "kind": kind,
            "metadata": {"name": "autopilot"},
            "spec": spec,
        })
    };
    let policy = object(
        "MutatingAdmissionPolicy",
        json!({
            "matchConstraints": {
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "admission"}},
                "resourceRules": [{
                    "apiGroups": ["apps"],
                    "apiVersions": ["v1"],
                    "resources": ["deployments"],
                    "operations": ["CREATE", "UPDATE"],
                }],
            },
            "reinvocationPolicy": "Never",
            "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": patch}}],
        }),
    );
    let binding = object("MutatingAdmissionPolicyBinding", json!({"policyName": "autopilot"}));
    rig.cluster.kubectl(&["apply", "-f-"], &format!("{policy}\n{binding}")).await?;

    let app = |image: &str| {
        workload("Deployment", json!({"image": image, "workingDir": "/srv", "resources": {"requests": {"cpu": "10m"}}}))
    };
    let container = "/spec/template/spec/containers/0";
    eventually("the policy to take effect", async || {
        let mut probe = app("probe")["body"].take();
        probe["apiVersion"] = json!("apps/v1");
        (probe["kind"], probe["metadata"]) = (json!("Deployment"), json!({"name": "probe"}));
        let args = ["create", "--namespace=admission", "--dry-run=server", "--output=json", "-f-"];
        anyhow::ensure!(rig.cluster.kubectl(&args, &probe.to_string()).await?.contains("250m"), "it has not");
        Ok(())
    })
    .await?;

    let audit = rig.cluster.audit()?;
    rig.start()?;
    rig.want(json!([app("app:1")])).await?;
    rig.told(NAME, "Ready", "").await?;
    rig.sees("Deployment", "app", &format!("{container}/resources/requests/cpu"), "250m").await?;
    rig.sees("Deployment", "app", &format!("{container}/workingDir"), Value::Null).await?;
    assert_eq!(rig.requests_for(&audit, "deployments").await?, ["patch deployments app"]);
    assert_eq!(rig.cost_of_standing_still().await?, [vec![], vec!["patch deployments app (dry run)"]]);

    // An owned field that is absent from the object must not keep the child from being updated or repaired.
    rig.want(json!([app("app:2")])).await?;
    rig.sees("Deployment", "app", &format!("{container}/image"), "app:2").await?;
    let reason = "/metadata/annotations/evenkeel.dev~1restart-reason";
    rig.sees("Deployment", "app", reason, "changed spec.containers[app].image").await?;
    rig.edit("Deployment", "app", json!({"spec": {"replicas": 1}})).await?;
    rig.sees("Deployment", "app", "/spec/replicas", 0).await
}
