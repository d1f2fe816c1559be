//! The pod that every workload here is a variation of: one container, not root, with a read-only image.

use std::collections::BTreeMap;

use evenkeel_blocks::build::literal;
use evenkeel_blocks::pod::{locked_down, spread};
use serde_json::{Map, Value, json};

use crate::OpenStack;

pub type Labels = BTreeMap<String, String>;

/// The key of a CA bundle's Secret.
pub const BUNDLE_KEY: &str = "tls-ca-bundle.pem";
const BUNDLE_DIR: &str = "/etc/pki/ca-trust/extracted/pem";
pub const BUNDLE_FILE: &str = "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem";

#[derive(Clone)]
pub struct Pod {
    pub template: Value,
}

impl Pod {
    /// `id` is the user and group that it runs as, except on OpenShift, which assigns its own.
    pub fn new(settings: &OpenStack, name: &str, image: &str, id: u32, node_selector: Option<&Labels>) -> Self {
        let id: Option<u32> = (!settings.openshift).then_some(id);
        let template: Value = json!({"spec": {
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "nodeSelector": node_selector.filter(|selector| !selector.is_empty()),
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": id,
                "runAsGroup": id,
                "fsGroup": id,
                "fsGroupChangePolicy": "OnRootMismatch",
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [{
                "name": name,
                "image": image,
                "securityContext": locked_down(),
                "terminationMessagePolicy": "FallbackToLogsOnError",
            }],
        }});
        let mut pod = Self { template };
        pod.volume("tmp", json!({"emptyDir": {}}), "/tmp");
        pod
    }

    pub fn container(&mut self) -> &mut Value {
        &mut self.template["spec"]["containers"][0]
    }

    /// `source` is a volume less its name.
    pub fn add_volume(&mut self, name: &str, mut source: Value) {
        source["name"] = name.into();
        push(&mut self.template["spec"]["volumes"], source);
    }

    pub fn add_mount(&mut self, mount: Value) {
        push(&mut self.container()["volumeMounts"], mount);
    }

    pub fn volume(&mut self, name: &str, source: Value, path: &str) {
        self.add_volume(name, source);
        self.add_mount(json!({"name": name, "mountPath": path}));
    }

    /// Mounts one key of a volume as a file, which does not follow later changes.
    pub fn file(&mut self, volume: &str, key: &str, path: &str) {
        self.add_mount(json!({"name": volume, "mountPath": path, "subPath": key, "readOnly": true}));
    }

    /// It is a folder, so a new authority reaches running pods. Their clients read it for each connection.
    pub fn trust(&mut self, bundle: Option<&str>) {
        if let Some(bundle) = bundle {
            self.volume("combined-ca-bundle", secret(bundle), BUNDLE_DIR);
            self.env("REQUESTS_CA_BUNDLE", BUNDLE_FILE);
        }
    }

    pub fn env(&mut self, name: &str, value: &str) {
        self.add_env(json!({"name": name, "value": literal(value)}));
    }

    pub fn add_env(&mut self, variable: Value) {
        push(&mut self.container()["env"], variable);
    }

    pub fn command<'a>(&mut self, words: impl IntoIterator<Item = &'a str>) {
        self.container()["command"] = words.into_iter().map(literal).collect();
    }

    /// Makes it a server's pod, which is ready while `probe` succeeds, and is spread over the nodes.
    pub fn serve(&mut self, labels: &Value, probe: Value, resources: &Map<String, Value>) {
        let timed = |period: u32, failures: u32| {
            let mut probe: Value = probe.clone();
            (probe["periodSeconds"], probe["timeoutSeconds"], probe["failureThreshold"]) =
                (period.into(), 30.into(), failures.into());
            probe
        };
        // A database's recovery can take hours, and killing it would only start it over.
        self.container()["startupProbe"] = timed(1, 86_400);
        self.container()["readinessProbe"] = timed(10, 3);
        self.container()["resources"] = Some(resources.clone()).filter(|resources| !resources.is_empty()).into();

        self.template["spec"]["affinity"] = json!(spread(&serde_json::from_value(labels.clone()).unwrap_or_default()));
        self.template["metadata"]["labels"] = labels.clone();
    }

    /// Asks Multus for more networks.
    pub fn attach(&mut self, networks: &[String]) {
        if !networks.is_empty() {
            let networks: Value = networks.iter().map(|name| json!({"name": name})).collect();
            self.template["metadata"]["annotations"]["k8s.v1.cni.cncf.io/networks"] = networks.to_string().into();
        }
    }
}

/// A volume source.
pub fn secret(name: &str) -> Value {
    json!({"secret": {"secretName": name, "defaultMode": 0o440}})
}

/// A volume source with some of a Secret's keys, each under a path.
pub fn secret_items(name: &str, items: impl IntoIterator<Item = (String, String)>) -> Value {
    let mut source: Value = secret(name);
    source["secret"]["items"] = items.into_iter().map(|(key, path)| json!({"key": key, "path": path})).collect();
    source
}

pub fn claim(name: &str, class: Option<&str>, size: &str) -> Value {
    let resources: Value = json!({"requests": {"storage": size}});
    json!({
        "metadata": {"name": name},
        "spec": {"accessModes": ["ReadWriteOnce"], "storageClassName": class, "resources": resources},
    })
}

/// The Service that gives a StatefulSet's pods their names.
pub fn headless(selector: &Value, port: u16) -> Value {
    json!({"spec": {"clusterIP": "None", "selector": selector, "ports": [{"name": "main", "port": port}]}})
}

fn push(list: &mut Value, item: Value) {
    match list {
        Value::Array(list) => list.push(item),
        _ => *list = json!([item]),
    }
}

/// Drops nulls and what is then empty, outside lists. Applying an empty object over a full one would store null.
pub fn without_blanks(mut value: Value) -> Value {
    if let Value::Object(fields) = &mut value {
        fields.values_mut().for_each(|field| *field = without_blanks(field.take()));
        // An empty selector is how a part opts out of the one that it would inherit.
        fields.retain(|name, field| {
            !field.is_null() && (*field != json!({}) || name == "nodeSelector") && *field != json!([])
        });
    }
    value
}
