//! The objects that run a replica set. Any change to the pod template restarts every set, so it has a golden test.

use evenkeel::{Generate, Kind, Observed, Plan, Stall};
use evenkeel_blocks::pod::{literal, locked_down, spread};
use serde_json::{Value, json};

use crate::layout::{DATA_VOLUME, KEYFILE_KEY, Layout};
use crate::members::MEMBER_GATE;
use crate::mongod_config::{KEYFILE_DIR, MongodConfig};
use crate::spec::Spec;
use crate::{MongoDb, controls, overrides, tls, volumes};

const IMAGE: &str = "mongodb/mongodb-community-server";
const LOGS_VOLUME: &str = "logs-volume";
const CONFIG_ANNOTATION: &str = "evenkeel.dev/mongod.conf";
const UID: u32 = 2000;

pub struct Children<'a> {
    pub layout: &'a Layout<'a>,
    pub spec: &'a Spec,
    pub config: &'a MongodConfig,
    pub openshift: bool,
    pub members: u32,
    /// `None` for no StatefulSet at all.
    pub arbiters: Option<u32>,
    /// Whether pods may get the spec's version yet.
    pub can_roll: bool,
}

impl Children<'_> {
    pub fn want(&self, plan: &mut Plan<MongoDb>, observed: &Observed) -> Result<(), Stall> {
        let layout: &Layout<'_> = self.layout;
        let labels: Value = json!({"app": layout.service()});
        plan.generate(&layout.keyfile_secret(), KEYFILE_KEY, Generate::Base64(500));
        let service: Value = json!({
            "metadata": {"labels": labels},
            "spec": {
                "clusterIP": "None",
                // A pod has to be found before it can join, and it is not ready until it has.
                "publishNotReadyAddresses": true,
                "selector": labels,
                "ports": [{"name": "mongodb", "port": self.config.port}],
            },
        });
        plan.want(Kind::SERVICE, &layout.service(), service);
        let budget: Value =
            json!({"metadata": {"labels": labels}, "spec": {"maxUnavailable": 1, "selector": {"matchLabels": labels}}});
        plan.want(Kind::POD_DISRUPTION_BUDGET, layout.name, budget);

        let mut set: Value = self.stateful_set(&labels);
        overrides::apply(&mut set, &overrides::usable(self.spec, plan)?)?;
        let arbiters: Option<Value> = self.arbiters.map(|count| Self::for_arbiters(set.clone(), count));
        let has_grown: bool = volumes::grow(plan, layout.name, &mut set, observed)?;
        self.want_set(plan, observed, layout.name, set, has_grown);
        if let Some(set) = arbiters {
            // Their volumes hold nothing, so any change to those is safe.
            self.want_set(plan, observed, &layout.arbiter_set(), set, true);
        }
        Ok(())
    }

    fn want_set(&self, plan: &mut Plan<MongoDb>, observed: &Observed, name: &str, set: Value, recreatable: bool) {
        // Upstream's starts its pods in order, and that cannot change in place.
        let is_upstreams: bool = observed
            .child(Kind::STATEFUL_SET, name)
            .is_some_and(|live| live["spec"]["podManagementPolicy"] == "OrderedReady");
        let has_certificate: bool =
            !self.spec.security.tls.enabled || observed.child(Kind::SECRET, &self.layout.tls_secret()).is_some();
        plan.want(Kind::STATEFUL_SET, name, set)
            .recreatable(recreatable || is_upstreams)
            .only_when(self.layout.key(observed).is_some(), "the keyfile")
            .only_when(has_certificate, "the certificate")
            .only_when(self.can_roll, "the feature compatibility version to be lowered")
            // Membership knows better: a pod may be stopped on purpose.
            .ready_when(true);
    }

    fn stateful_set(&self, labels: &Value) -> Value {
        let claim = |name: &str, size: &str| {
            json!({
                "metadata": {"name": name},
                "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}},
            })
        };
        json!({
            "metadata": {"labels": labels},
            "spec": {
                "replicas": self.members,
                "serviceName": self.layout.service(),
                "selector": {"matchLabels": labels},
                // Kubernetes does not know who is primary, so the order of starts and restarts is ours.
                "podManagementPolicy": "Parallel",
                "updateStrategy": {"type": "OnDelete"},
                "template": pod_template(self, labels),
                "volumeClaimTemplates": [claim(DATA_VOLUME, "10G"), claim(LOGS_VOLUME, "2G")],
            },
        })
    }

    /// An arbiter is scheduled like a member, and needs next to nothing.
    fn for_arbiters(mut set: Value, count: u32) -> Value {
        set["spec"]["replicas"] = count.into();
        set["spec"]["template"]["spec"]["containers"][0]["resources"] =
            json!({"requests": {"cpu": "50m", "memory": "200M"}, "limits": {"memory": "500M"}});
        for claim in set["spec"]["volumeClaimTemplates"].as_array_mut().into_iter().flatten() {
            claim.pointer_mut("/spec/resources/requests/storage").map(|size| std::mem::replace(size, "1G".into()));
        }
        set
    }
}

fn pod_template(Children { layout, spec, config, openshift, .. }: &Children<'_>, labels: &Value) -> Value {
    let (has_tls, id) = (spec.security.tls.enabled, (!openshift).then_some(UID));

    let command: [String; 4] =
        ["/bin/sh".into(), "-c".into(), controls::start_script(has_tls), literal(&config.db_path)];
    let config_item: Value = json!({
        "path": "mongod.conf",
        "fieldRef": {"fieldPath": format!("metadata.annotations['{CONFIG_ANNOTATION}']")},
    });

    json!({
        // Each pod carries its own configuration, so a bad option reaches no member that has not been replaced.
        "metadata": {"labels": labels, "annotations": {CONFIG_ANNOTATION: config.file}},
        "spec": {
            "readinessGates": [{"conditionType": MEMBER_GATE}],
            "affinity": spread(labels),
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            // Time to step down, to drain and to write a checkpoint.
            "terminationGracePeriodSeconds": 120,
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": id,
                "fsGroup": id,
                "fsGroupChangePolicy": "OnRootMismatch",
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [{
                "name": "mongod",
                "image": format!("{IMAGE}:{}-ubi8", spec.version),
                "command": command,
                "env": [{"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
                "ports": [{"name": "mongodb", "containerPort": config.port}],
                // Recovery can take hours, and killing it would only start it over.
                "startupProbe": {"tcpSocket": {"port": "mongodb"}, "periodSeconds": 1, "failureThreshold": 86_400},
                "resources": {"requests": {"cpu": "100m", "memory": "400M"}, "limits": {"cpu": "1", "memory": "500M"}},
                "securityContext": locked_down(),
                "terminationMessagePolicy": "FallbackToLogsOnError",
                "volumeMounts": [
                    {"name": DATA_VOLUME, "mountPath": config.db_path},
                    {"name": LOGS_VOLUME, "mountPath": "/var/log/mongodb-mms-automation"},
                    {"name": "config", "mountPath": "/etc/mongod/config"},
                    {"name": "keyfile-secret", "mountPath": "/etc/mongod/secret"},
                    {"name": "keyfile", "mountPath": KEYFILE_DIR},
                    {"name": "tmp", "mountPath": "/tmp"},
                    {"name": "controls", "mountPath": controls::DIR},
                    {"name": "tls", "mountPath": tls::DIR},
                ],
            }],
            "volumes": [
                {"name": "config", "downwardAPI": {"items": [config_item]}},
                {"name": "keyfile-secret", "secret": {"secretName": layout.keyfile_secret(), "defaultMode": 0o440}},
                {"name": "keyfile", "emptyDir": {"medium": "Memory"}},
                {"name": "tmp", "emptyDir": {}},
                {"name": "controls", "configMap": {"name": layout.controls()}},
                {
                    "name": "tls",
                    "secret": {"secretName": layout.tls_secret(), "defaultMode": 0o440, "optional": !has_tls},
                },
            ],
        },
    })
}
