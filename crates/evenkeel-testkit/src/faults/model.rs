//! All that is around the operator and is not Kubernetes: its application, and other people's controllers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Saboteur;

/// A model of the application, and stand-ins for other controllers. Each run has its own, and no crash touches it.
pub trait Model: Default + Send + 'static {
    /// What must end up the same with and without faults.
    fn state(&self) -> Value {
        Value::Null
    }

    /// What other controllers would write now. It is asked after every change, until it has nothing more.
    fn react(&self, _objects: &Objects) -> Vec<Write> {
        Vec::new()
    }

    /// Sees each change to an object. An error fails the run, so this is the place for what must never happen.
    fn notice(&mut self, _before: Option<&Value>, _after: Option<&Value>) -> Result<()> {
        Ok(())
    }
}

impl Model for () {}

/// The objects in a run's namespace, of the kinds that the operator has asked for.
#[derive(Clone, Default)]
pub struct Objects(pub(super) BTreeMap<String, Value>);

/// A stand-in's write.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Write {
    /// Merges the second into the status of the first.
    Status(Value, Value),
    /// Creates this, with its status.
    Create(Value),
    /// Deletes this.
    Delete(Value),
}

/// What one life of the operator is given.
pub struct Stage<M = ()> {
    pub(super) config: kube::Config,
    pub(super) kubeconfig: PathBuf,
    pub(super) namespace: String,
    pub(super) model: Arc<Mutex<M>>,
    pub(super) saboteur: Arc<Saboteur>,
}

impl Objects {
    /// Those of one kind.
    pub fn of<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Value> {
        self.0.values().filter(move |object| object["kind"] == kind)
    }

    /// By `Kind/name`.
    pub fn get(&self, title: &str) -> Option<&Value> {
        self.0.get(title)
    }
}

impl<M> Stage<M> {
    /// For an operator in this process.
    pub fn config(&self) -> kube::Config {
        self.config.clone()
    }

    /// For an operator in another process, which must die when its future is dropped.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// The one namespace to serve.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// Asks the application.
    pub fn ask<T>(&self, question: impl FnOnce(&M) -> T) -> T {
        question(&self.model.lock())
    }

    /// Changes the application. Like a write, this is a place for a crash, a failure or a lost reply.
    pub async fn step(&self, text: &str, change: impl FnOnce(&mut M) -> Result<(), String>) -> Result<(), String> {
        self.saboteur.step(text, || change(&mut self.model.lock())).await
    }
}

impl<M> Clone for Stage<M> {
    fn clone(&self) -> Self {
        let Self { config, kubeconfig, namespace, model, saboteur } = self;
        Self {
            config: config.clone(),
            kubeconfig: kubeconfig.clone(),
            namespace: namespace.clone(),
            model: model.clone(),
            saboteur: saboteur.clone(),
        }
    }
}

/// The stand-in for the kubelet: a Job's pod succeeds, and any other runs, and is ready once its gates are open.
pub(super) fn kubelet(objects: &Objects) -> impl Iterator<Item = Write> {
    objects.of("Pod").filter_map(|pod| {
        let list = |pointer: &str| pod.pointer(pointer).and_then(Value::as_array).into_iter().flatten();
        let holds = |name: &Value| list("/status/conditions").any(|condition| condition["type"] == *name && condition["status"] == "True");
        let (is_new, ready) = (pod["status"]["phase"] == "Pending", list("/spec/readinessGates").all(|gate| holds(&gate["conditionType"])));
        if pod["spec"]["restartPolicy"] != "Always" {
            return is_new.then(|| Write::Status(pod.clone(), json!({"phase": "Succeeded"})));
        }
        let running = |container: &Value| {
            let (name, image) = (&container["name"], &container["image"]);
            json!({"name": name, "image": image, "imageID": "", "ready": true, "restartCount": 0, "state": {"running": {}}})
        };
        let others = list("/status/conditions").filter(|condition| condition["type"] != "Ready").cloned();
        let conditions: Value = others.chain([json!({"type": "Ready", "status": if ready { "True" } else { "False" }})]).collect();
        let containers: Value = list("/spec/containers").map(running).collect();
        let status: Value = json!({"phase": "Running", "conditions": conditions, "containerStatuses": containers});
        (is_new || holds(&json!("Ready")) != ready).then(|| Write::Status(pod.clone(), status))
    })
}
