//! The objects that run a replica set. Any change to the pod template restarts every set, so it has a golden test.

use evenkeel::{Generate, Kind, Observed, Plan};
use serde_json::{Value, json};

use crate::MongoDb;
use crate::layout::{DATA_VOLUME, KEYFILE_KEY, Layout};
use crate::members::MEMBER_GATE;
use crate::mongod_config::{KEYFILE_DIR, MongodConfig};
use crate::spec::Spec;

const IMAGE: &str = "mongodb/mongodb-community-server";
const LOGS_VOLUME: &str = "logs-volume";
const CONFIG_ANNOTATION: &str = "evenkeel.dev/mongod.conf";
const UID: u32 = 2000;

pub fn want(
    plan: &mut Plan<MongoDb>,
    layout: &Layout<'_>,
    spec: &Spec,
    config: &MongodConfig,
    replicas: u32,
    observed: &Observed,
) {
    let labels: Value = json!({"app": layout.service()});
    plan.generate(&layout.keyfile_secret(), KEYFILE_KEY, Generate::Base64(500));

    let service: Value = json!({
        "metadata": {"labels": labels},
        "spec": {
            "clusterIP": "None",
            // A pod has to be found before it can join, and it is not ready until it has.
            "publishNotReadyAddresses": true,
            "selector": labels,
            "ports": [{"name": "mongodb", "port": config.port}],
        },
    });
    plan.want(Kind::SERVICE, &layout.service(), service);

    let budget: Value =
        json!({"metadata": {"labels": labels}, "spec": {"maxUnavailable": 1, "selector": {"matchLabels": labels}}});
    plan.want(Kind::POD_DISRUPTION_BUDGET, layout.name, budget);

    let claim = |name: &str, size: &str| {
        json!({
            "metadata": {"name": name},
            "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}},
        })
    };
    let stateful_set: Value = json!({
        "metadata": {"labels": labels},
        "spec": {
            "replicas": replicas,
            "serviceName": layout.service(),
            "selector": {"matchLabels": labels},
            // Kubernetes does not know who is primary, so the order of starts and restarts is ours.
            "podManagementPolicy": "Parallel",
            "updateStrategy": {"type": "OnDelete"},
            "template": pod_template(layout, spec, config, &labels),
            "volumeClaimTemplates": [claim(DATA_VOLUME, "10G"), claim(LOGS_VOLUME, "2G")],
        },
    });
    plan.want(Kind::STATEFUL_SET, layout.name, stateful_set).only_when(layout.key(observed).is_some(), "the keyfile");
}

fn pod_template(layout: &Layout<'_>, spec: &Spec, config: &MongodConfig, labels: &Value) -> Value {
    // mongod refuses a keyfile that its group can read, as the group can any file of a Secret volume.
    let start: String = format!(
        "umask 077 && rm -f {KEYFILE_DIR}/keyfile && cat /etc/mongod/secret/{KEYFILE_KEY} >{KEYFILE_DIR}/keyfile && \
         umask 002 && exec mongod --config /etc/mongod/config/mongod.conf"
    );
    let config_item: Value = json!({
        "path": "mongod.conf",
        "fieldRef": {"fieldPath": format!("metadata.annotations['{CONFIG_ANNOTATION}']")},
    });
    let apart: Value = json!({"labelSelector": {"matchLabels": labels}, "topologyKey": "kubernetes.io/hostname"});
    json!({
        // Each pod carries its own configuration, so a bad option reaches no member that has not been replaced.
        "metadata": {"labels": labels, "annotations": {CONFIG_ANNOTATION: config.file}},
        "spec": {
            "readinessGates": [{"conditionType": MEMBER_GATE}],
            "affinity": {"podAntiAffinity": {
                "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": apart}],
            }},
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            // Time to step down, to drain and to write a checkpoint.
            "terminationGracePeriodSeconds": 120,
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": UID,
                "fsGroup": UID,
                "fsGroupChangePolicy": "OnRootMismatch",
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [{
                "name": "mongod",
                "image": format!("{IMAGE}:{}-ubi8", spec.version),
                "command": ["/bin/sh", "-c", start],
                "ports": [{"name": "mongodb", "containerPort": config.port}],
                // Recovery can take hours, and killing it would only start it over.
                "startupProbe": {"tcpSocket": {"port": "mongodb"}, "periodSeconds": 1, "failureThreshold": 86_400},
                "resources": {"requests": {"cpu": "100m", "memory": "400M"}, "limits": {"cpu": "1", "memory": "500M"}},
                "securityContext": {
                    "allowPrivilegeEscalation": false,
                    "readOnlyRootFilesystem": true,
                    "capabilities": {"drop": ["ALL"]},
                },
                "terminationMessagePolicy": "FallbackToLogsOnError",
                "volumeMounts": [
                    {"name": DATA_VOLUME, "mountPath": config.db_path},
                    {"name": LOGS_VOLUME, "mountPath": "/var/log/mongodb-mms-automation"},
                    {"name": "config", "mountPath": "/etc/mongod/config"},
                    {"name": "keyfile-secret", "mountPath": "/etc/mongod/secret"},
                    {"name": "keyfile", "mountPath": KEYFILE_DIR},
                    {"name": "tmp", "mountPath": "/tmp"},
                ],
            }],
            "volumes": [
                {"name": "config", "downwardAPI": {"items": [config_item]}},
                {"name": "keyfile-secret", "secret": {"secretName": layout.keyfile_secret(), "defaultMode": 0o440}},
                {"name": "keyfile", "emptyDir": {"medium": "Memory"}},
                {"name": "tmp", "emptyDir": {}},
            ],
        },
    })
}
