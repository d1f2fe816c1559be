//! A pod, as an operator needs to know it.

use std::collections::BTreeSet;
use std::net::IpAddr;

use serde_json::Value;

use crate::live::{Live, items, text};

/// A pod of one of the resource's workloads.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pod {
    /// Its name.
    pub name: String,
    /// Tells it from earlier and later pods of the same name.
    pub uid: String,
    /// Whether it has been asked to go.
    pub terminating: bool,
    /// Whether all of its containers are running.
    pub running: bool,
    /// Whether it is Ready.
    pub ready: bool,
    /// Whether its StatefulSet has a newer template.
    pub outdated: bool,
    /// What keeps it from running, in Kubernetes' word: `Unschedulable`, `CrashLoopBackOff` and the like.
    pub trouble: Option<String>,
    pub(crate) ip: Option<IpAddr>,
    pub(crate) true_conditions: BTreeSet<String>,
}

impl Pod {
    pub(crate) fn new(pod: &Live, stateful_set: Option<&Live>) -> Self {
        let status: &Value = &pod.json()["status"];
        let containers: &[Value] = items(&status["containerStatuses"]);
        let true_conditions: BTreeSet<String> = items(&status["conditions"])
            .iter()
            .filter(|condition| condition["status"] == "True")
            .map(|condition| text(&condition["type"]).to_owned())
            .collect();
        let latest: Option<&Value> =
            stateful_set.filter(|set| set.is_observed()).map(|set| &set.json()["status"]["updateRevision"]);
        let unscheduled: Option<&str> =
            pod.condition("PodScheduled").and_then(|condition| condition["reason"].as_str());
        // One failure goes by several words in turn, and each new word would cost a status write.
        let stuck: Option<&str> =
            containers.iter().find_map(|container| match text(&container["state"]["waiting"]["reason"]) {
                "ErrImagePull" => Some("ImagePullBackOff"),
                "" if container["state"]["terminated"].is_object() => Some("CrashLoopBackOff"),
                "" | "ContainerCreating" | "PodInitializing" => None,
                reason => Some(reason),
            });
        Self {
            name: pod.name().to_owned(),
            uid: pod.uid().to_owned(),
            terminating: pod.is_terminating(),
            running: !containers.is_empty()
                && containers.iter().all(|container| container["state"]["running"].is_object()),
            ready: true_conditions.contains("Ready"),
            outdated: latest.is_some_and(|latest| *latest != pod.metadata()["labels"]["controller-revision-hash"]),
            trouble: unscheduled.or(stuck).filter(|_| !pod.is_terminating()).map(str::to_owned),
            ip: text(&status["podIP"]).parse().ok(),
            true_conditions,
        }
    }
}
