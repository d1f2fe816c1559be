//! The objects that run evenkeel in a cluster.

use serde_json::{Value, json};

use crate::options::related_images;

const NAME: &str = "evenkeel";
const RBAC: &str = "rbac.authorization.k8s.io/v1";
const PORT: u16 = 8080;

pub fn operator(namespace: &str, image: &str, mut rules: Vec<Value>, flags: Vec<String>) -> Vec<Value> {
    let labels: Value = json!({"app.kubernetes.io/name": NAME});
    let global: Value = json!({"name": NAME, "labels": labels});
    let local: Value = json!({"name": NAME, "namespace": namespace, "labels": labels});
    let binding = |kind: &str, metadata: &Value| {
        json!({
            "apiVersion": RBAC,
            "kind": format!("{kind}Binding"),
            "metadata": metadata,
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": NAME},
            "subjects": [{"kind": "ServiceAccount", "name": NAME, "namespace": namespace}],
        })
    };
    rules.push(json!({
        "apiGroups": ["apiextensions.k8s.io"],
        "resources": ["customresourcedefinitions"],
        "verbs": ["list", "watch"],
    }));
    let lease: Value =
        json!({"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["get", "create", "update"]});
    vec![
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}),
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": local}),
        json!({"apiVersion": RBAC, "kind": "ClusterRole", "metadata": global, "rules": rules}),
        binding("ClusterRole", &global),
        json!({"apiVersion": RBAC, "kind": "Role", "metadata": local, "rules": [lease]}),
        binding("Role", &local),
        json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": local,
            "spec": {
                "selector": {"matchLabels": labels},
                // Other flags can mean another lease, and then only this keeps the old process and the new apart.
                "strategy": {"type": "Recreate"},
                "template": {"metadata": {"labels": labels}, "spec": pod(image, flags)},
            },
        }),
    ]
}

/// It names no uid: the image has one, and OpenShift assigns its own.
fn pod(image: &str, flags: Vec<String>) -> Value {
    let args: Vec<String> = ["run".to_owned(), "--leader-elect".to_owned(), format!("--metrics-addr=0.0.0.0:{PORT}")]
        .into_iter()
        .chain(flags)
        .collect();
    let env: Vec<Value> = related_images().iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
    json!({
        "serviceAccountName": NAME,
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [{
            "name": NAME,
            "image": image,
            "args": args,
                "env": env,
            "ports": [{"name": "metrics", "containerPort": PORT}],
            "livenessProbe": {"httpGet": {"path": "/healthz", "port": "metrics"}, "timeoutSeconds": 5},
            "readinessProbe": {
                "httpGet": {"path": "/readyz", "port": "metrics"},
                "timeoutSeconds": 5,
                "periodSeconds": 5,
            },
            "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}},
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]},
            },
        }],
    })
}
