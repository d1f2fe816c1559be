//! The objects that run a replica set. A change to the pod template needs a new revision, so it has a golden test.

use evenkeel::{Generate, GeneratedSecret, Kind, Observed, Plan, Stall};
use evenkeel_blocks::pod::{locked_down, spread};
use serde_json::{Value, json};

use crate::layout::{DATA_VOLUME, KEYFILE_KEY, LOGS_VOLUME, Layout};
use crate::members::MEMBER_GATE;
use crate::mongod_config::{CONFIG_DIR, KEYFILE_DIR, MongodConfig, SECRET_DIR};
use crate::mongod_options::refuse;
use crate::overrides::Overrides;
use crate::spec::Spec;
use crate::versions::{self, Series, Versions};
use crate::volumes::{ARBITER_SIZE, Volumes};
use crate::{MongoDb, controls, logs, start_script, tls};

pub const CONFIG_ANNOTATION: &str = "evenkeel.dev/mongod.conf";
const UID: u32 = 2000;

pub struct Children<'a> {
    pub layout: &'a Layout<'a>,
    pub spec: &'a Spec,
    pub config: &'a MongodConfig,
    pub versions: &'a Versions,
    pub image: String,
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
        let overrides = Overrides::new(self.spec, plan)?;
        let labels: Value = json!({"app": layout.service()});
        let selector: Value = overrides.app().map_or(labels.clone(), |app| json!({"app": app}));
        // It stays with the volumes, and tells a later resource of this name which binaries can open them.
        let record: Value = json!({versions::ANNOTATION: self.versions.on_volumes.map(|series| series.to_string())});
        let is_running = |(_, set): (&str, &Value)| set["status"]["readyReplicas"].as_u64() > Some(0);
        let keyfile = GeneratedSecret::new(KEYFILE_KEY, Generate::Base64(500))
            .manifest(json!({"metadata": {"annotations": record}}))
            .existed(observed.children(Kind::STATEFUL_SET).any(is_running))
            .if_lost(format!(
                "A running member still has it in {KEYFILE_DIR}/keyfile. With a new key, all members must stop \
                 together, by hibernating the set"
            ));
        plan.secret(&layout.keyfile_secret(), keyfile).holds_data();
        let service: Value = json!({
            "metadata": {"labels": labels},
            "spec": {
                "clusterIP": "None",
                // A pod has to be found before it can join, and it is not ready until it has.
                "publishNotReadyAddresses": true,
                "selector": selector,
                "ports": [{"name": "mongodb", "port": self.config.port}],
            },
        });
        plan.want(Kind::SERVICE, &layout.service(), service);
        let budget: Value = json!({"metadata": {"labels": labels}, "spec": {"maxUnavailable": 1, "selector": {"matchLabels": selector}}});
        plan.want(Kind::POD_DISRUPTION_BUDGET, layout.name, budget);

        let volumes = Volumes { set_name: layout.name, db_path: &self.config.db_path, overrides: &overrides, observed };
        let mut set: Value = self.overridden(self.stateful_set(&labels, &selector), &overrides)?;
        let is_remade: bool = volumes.settle(plan, &mut set)?;
        if self.spec.members > 1 {
            volumes.check_unshared(&set)?;
        }
        self.want_set(plan, observed, layout.name, set, is_remade);
        if let Some(count) = self.arbiters {
            let volumes = Volumes { set_name: &layout.arbiter_set(), ..volumes };
            let ours: Value = Self::for_arbiters(self.stateful_set(&labels, &selector), count);
            let mut set: Value = self.overridden(ours, &overrides)?;
            volumes.keep_arbiters_sizes(&mut set);
            volumes.settle(plan, &mut set)?;
            // Their volumes hold nothing, so any change to those is safe.
            self.want_set(plan, observed, volumes.set_name, set, true);
        }
        Ok(())
    }

    fn overridden(&self, mut set: Value, overrides: &Overrides) -> Result<Value, Stall> {
        overrides.apply(&mut set, self.config)?;
        let pod: &mut Value = &mut set["spec"]["template"]["spec"];
        self.versions.check_image(pod["containers"][0]["image"].as_str().unwrap_or_default())?;
        self.config.log.iter().try_for_each(|log| log.make_room(pod))?;
        if self.config.pid_file.as_ref().is_some_and(|file| !logs::is_writable(pod, file)) {
            return Err(refuse("processManagement.pidFilePath", "mongod cannot write there; choose a file in /tmp"));
        }
        Ok(set)
    }

    fn want_set(&self, plan: &mut Plan<MongoDb>, observed: &Observed, name: &str, set: Value, recreatable: bool) {
        // Upstream's starts its pods in order, and that cannot change in place.
        let is_upstreams: bool = observed
            .child(Kind::STATEFUL_SET, name)
            .is_some_and(|live| live["spec"]["podManagementPolicy"] == "OrderedReady");
        let has_certificate: bool =
            !self.spec.security.tls.enabled || observed.child(Kind::SECRET, &self.layout.tls_secret()).is_some();
        let child = plan
            .want(Kind::STATEFUL_SET, name, set)
            .recreatable(recreatable || is_upstreams)
            .only_when(self.layout.key(observed).is_some(), "the keyfile")
            .only_when(has_certificate, "the certificate")
            .only_when(self.can_roll, "the feature compatibility version to be lowered")
            // Membership knows better: a pod may be stopped on purpose.
            .ready_when(true);
        // Only later series can load a certificate while they run.
        if self.spec.security.tls.enabled && self.versions.binary < Series(5, 0) {
            for file in [tls::PEM, tls::AUTHORITIES] {
                child.restarts_on(file, observed.child_secret(&self.layout.tls_secret(), file).unwrap_or_default());
            }
        }
    }

    fn stateful_set(&self, labels: &Value, selector: &Value) -> Value {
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
                "selector": {"matchLabels": selector},
                // Kubernetes does not know who is primary, so the order of starts and restarts is ours.
                "podManagementPolicy": "Parallel",
                "updateStrategy": {"type": "OnDelete"},
                "template": pod_template(self, selector),
                "volumeClaimTemplates": [claim(DATA_VOLUME, "10G"), claim(LOGS_VOLUME, "2G")],
            },
        })
    }

    /// An arbiter is scheduled like a member, and needs next to nothing unless the override says otherwise.
    fn for_arbiters(mut set: Value, count: u32) -> Value {
        set["spec"]["replicas"] = count.into();
        set["spec"]["template"]["spec"]["containers"][0]["resources"] =
            json!({"requests": {"cpu": "50m", "memory": "200M"}, "limits": {"memory": "500M"}});
        for claim in set["spec"]["volumeClaimTemplates"].as_array_mut().into_iter().flatten() {
            claim
                .pointer_mut("/spec/resources/requests/storage")
                .map(|size| std::mem::replace(size, ARBITER_SIZE.into()));
        }
        set
    }
}

fn pod_template(Children { layout, spec, config, image, openshift, .. }: &Children<'_>, labels: &Value) -> Value {
    let (has_tls, id) = (spec.security.tls.enabled, (!openshift).then_some(UID));

    let config_item: Value = json!({
        "path": "mongod.conf",
        "fieldRef": {"fieldPath": format!("metadata.annotations['{CONFIG_ANNOTATION}']")},
    });

    json!({
        // Each pod carries its own configuration, so a bad option reaches no member that has not been replaced.
        "metadata": {"labels": labels, "annotations": {CONFIG_ANNOTATION: config.file}},
        "spec": {
            "readinessGates": [{"conditionType": MEMBER_GATE}],
            "affinity": spread(&serde_json::from_value(labels.clone()).unwrap_or_default()),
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
                "image": image,
                "command": start_script::command(config, has_tls),
                "env": [{"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
                "ports": [{"name": "mongodb", "containerPort": config.port}],
                // Recovery can take hours, and killing it would only start it over.
                "startupProbe": {"tcpSocket": {"port": config.port}, "periodSeconds": 1, "failureThreshold": 86_400},
                "resources": {"requests": {"cpu": "100m", "memory": "400M"}, "limits": {"cpu": "1", "memory": "500M"}},
                "securityContext": locked_down(),
                "terminationMessagePolicy": "FallbackToLogsOnError",
                "volumeMounts": [
                    {"name": DATA_VOLUME, "mountPath": config.db_path},
                    {"name": LOGS_VOLUME, "mountPath": logs::DIR},
                    {"name": "config", "mountPath": CONFIG_DIR},
                    {"name": "keyfile-secret", "mountPath": SECRET_DIR},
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
