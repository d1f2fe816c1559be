//! Stand-ins for the operator's application, for other controllers and for the kubelet.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};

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
        let status = json!({"phase": "Running", "conditions": conditions, "containerStatuses": containers});
        (is_new || holds(&json!("Ready")) != ready).then(|| Write::Status(pod.clone(), status))
    })
}
