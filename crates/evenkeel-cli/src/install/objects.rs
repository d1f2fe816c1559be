//! The objects that run evenkeel in a cluster. A test holds the Helm chart equal to them.

use std::collections::BTreeMap;

use evenkeel_blocks::build::strings;
use evenkeel_blocks::pod::{locked_down, spread_over_zones};
use serde_json::{Value, json};

use crate::options::related_images;

pub const DEFAULT_NAMESPACE: &str = "evenkeel-system";
/// A label on each installed object but the CRDs. Its value is the namespace of the operator's pod.
pub const INSTALLED_IN: &str = "evenkeel.dev/installed-in";
pub const RBAC: &str = "rbac.authorization.k8s.io/v1";
const NAME: &str = "evenkeel";
const PORT: u16 = 8080;

pub struct Installation<'a> {
    pub namespace: &'a str,
    pub image: &'a str,
    pub pull_secret: Option<&'a str>,
    pub shards: Option<u8>,
    /// For `run`.
    pub flags: Vec<String>,
}

impl Installation<'_> {
    /// `rules` are by namespace, where `None` is the whole cluster.
    pub fn objects(&self, rules: BTreeMap<Option<String>, Vec<Value>>) -> Vec<Value> {
        let (home, labels) = (Some(self.namespace), json!({"app.kubernetes.io/name": NAME}));
        let for_shards = self.shards.iter().flat_map(|_| ["list", "delete"]);
        let verbs: Vec<&str> = ["get", "create", "update"].into_iter().chain(for_shards).collect();
        let lease = json!({"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": verbs});
        let mut objects = vec![
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}}),
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": self.metadata(home, NAME)}),
        ];
        objects.extend(self.grant(home, NAME, &[lease]));
        // Several installations can share a cluster.
        let name = format!("{NAME}:{}", self.namespace);
        objects.extend(rules.iter().flat_map(|(scope, rules)| self.grant(scope.as_deref(), &name, rules)));
        objects.push(json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": self.metadata(home, NAME),
            "spec": {
                "replicas": self.shards.unwrap_or(2),
                "selector": {"matchLabels": labels},
                // Other flags can mean another lease, and then only this keeps the old process and the new apart.
                "strategy": {"type": "Recreate"},
                "template": {"metadata": {"labels": labels}, "spec": self.pod()},
            },
        }));
        objects
    }

    fn metadata(&self, namespace: Option<&str>, name: &str) -> Value {
        let mut metadata =
            json!({"name": name, "labels": {"app.kubernetes.io/name": NAME, INSTALLED_IN: self.namespace}});
        namespace.inspect(|namespace| metadata["namespace"] = json!(namespace));
        metadata
    }

    fn grant(&self, namespace: Option<&str>, name: &str, rules: &[Value]) -> [Value; 2] {
        let (kind, metadata) = (namespace.map_or("ClusterRole", |_| "Role"), self.metadata(namespace, name));
        let binding = json!({
            "apiVersion": RBAC,
            "kind": format!("{kind}Binding"),
            "metadata": metadata,
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": NAME, "namespace": self.namespace}],
        });
        [json!({"apiVersion": RBAC, "kind": kind, "metadata": metadata, "rules": rules}), binding]
    }

    /// It names no uid: the image has one, and OpenShift assigns its own.
    fn pod(&self) -> Value {
        let election = if self.shards.is_some() { "--sharded" } else { "--leader-elect" };
        let own = ["run".to_owned(), election.to_owned(), format!("--metrics-addr=0.0.0.0:{PORT}")];
        let env: Vec<Value> =
            related_images().iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
        // It keeps nothing, so it need not wait five minutes for its node to return.
        let tolerations = ["not-ready", "unreachable"].map(|trouble| {
            let key = format!("node.kubernetes.io/{trouble}");
            json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 10})
        });
        json!({
            "affinity": spread_over_zones(&strings([("app.kubernetes.io/name", NAME)])),
            "tolerations": tolerations,
            "serviceAccountName": NAME,
            "imagePullSecrets": Vec::from_iter(self.pull_secret.map(|name| json!({"name": name}))),
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [{
                "name": NAME,
                "image": self.image,
                "args": ([&own[..], &self.flags].concat()),
                "env": env,
                "ports": [{"name": "metrics", "containerPort": PORT}],
                "livenessProbe": {"httpGet": {"path": "/healthz", "port": "metrics"}, "timeoutSeconds": 5},
                "readinessProbe": {
                    "httpGet": {"path": "/readyz", "port": "metrics"},
                    "timeoutSeconds": 5,
                    "periodSeconds": 5,
                },
                "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}},
                "securityContext": locked_down(),
            }],
        })
    }
}
