//! A pod, as an operator needs to know it.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use serde_json::Value;

use crate::object::{Kind, Live, Reference, items, names, text};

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
    /// Whether the application's container is running. Sidecars do not count.
    pub running: bool,
    /// Whether it is Ready.
    pub ready: bool,
    /// Whether its StatefulSet has a newer template.
    pub outdated: bool,
    /// What keeps the application from running, in Kubernetes' word: `Unschedulable`, `CrashLoopBackOff` and the like.
    pub trouble: Option<String>,
    /// Its labels.
    pub labels: BTreeMap<String, String>,
    /// Its annotations, which are those of the template that it was made from.
    pub annotations: BTreeMap<String, String>,
    /// The node that it was scheduled to.
    pub node: Option<String>,
    /// The claims that its StatefulSet made for it alone.
    pub claims: Vec<String>,
    /// The conditions that it needs besides its probes.
    pub readiness_gates: Vec<String>,
    pub(crate) ip: Option<IpAddr>,
    pub(crate) true_conditions: BTreeSet<String>,
}

impl Pod {
    pub(crate) fn new(pod: &Live, container: &str, stateful_set: Option<&Live>) -> Self {
        let (spec, status) = (&pod.json()["spec"], &pod.json()["status"]);
        let application = items(&status["containerStatuses"]).iter().find(|c| c["name"] == container);
        let true_conditions: BTreeSet<String> = items(&status["conditions"])
            .iter()
            .filter(|condition| condition["status"] == "True")
            .map(|condition| text(&condition["type"]).to_owned())
            .collect();
        let latest = stateful_set.filter(|set| set.is_observed()).map(|set| &set.json()["status"]["updateRevision"]);
        let unscheduled = pod.condition("PodScheduled").and_then(|condition| condition["reason"].as_str());
        // The application starts only after every init container, whoever added those.
        let is_initializing = application.is_none_or(|c| c["state"]["waiting"]["reason"] == "PodInitializing");
        let unfinished =
            items(&status["initContainerStatuses"]).iter().filter(|c| c["state"]["terminated"]["exitCode"] != 0);
        let stuck = application.into_iter().chain(unfinished.filter(|_| is_initializing)).find_map(trouble);
        let templates = stateful_set.into_iter().flat_map(|set| items(&set.json()["spec"]["volumeClaimTemplates"]));
        let gates = items(&spec["readinessGates"]).iter().map(|gate| text(&gate["conditionType"]).to_owned());
        Self {
            name: pod.name().to_owned(),
            uid: pod.uid().to_owned(),
            terminating: pod.is_terminating(),
            running: application.is_some_and(|container| container["state"]["running"].is_object()),
            ready: true_conditions.contains("Ready"),
            outdated: latest.is_some_and(|latest| *latest != pod.metadata()["labels"]["controller-revision-hash"]),
            trouble: unscheduled.or(stuck).filter(|_| !pod.is_terminating()).map(str::to_owned),
            labels: serde_json::from_value(pod.metadata()["labels"].clone()).unwrap_or_default(),
            annotations: serde_json::from_value(pod.metadata()["annotations"].clone()).unwrap_or_default(),
            node: spec["nodeName"].as_str().map(str::to_owned),
            claims: templates.map(|claim| format!("{}-{}", text(&claim["metadata"]["name"]), pod.name())).collect(),
            readiness_gates: gates.collect(),
            ip: text(&status["podIP"]).parse().ok(),
            true_conditions,
        }
    }

    /// Whether the template that it was made from [restarts on](crate::Child::restarts_on) a value of this name.
    pub fn restarts_on(&self, name: &str) -> bool {
        let inputs = self.annotations.get(names::INPUTS).and_then(|text| serde_json::from_str::<Value>(text).ok());
        inputs.is_some_and(|inputs| inputs.get(name).is_some())
    }

    pub(crate) fn reference(&self) -> Reference {
        Reference::new(Kind::POD, &self.name)
    }
}

/// One failure goes by several words in turn, and each new word would cost a status write.
fn trouble(container: &Value) -> Option<&str> {
    match text(&container["state"]["waiting"]["reason"]) {
        "ErrImagePull" => Some("ImagePullBackOff"),
        "" if container["state"]["terminated"].is_object() => Some("CrashLoopBackOff"),
        "" | "ContainerCreating" | "PodInitializing" => None,
        reason => Some(reason),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn seen(init: Value, sidecar: &Value, application: &Value) -> (bool, Option<String>) {
        let containers = json!([{"name": "a-proxy", "state": sidecar}, {"name": "db", "state": application}]);
        let status = json!({"initContainerStatuses": [{"state": init}], "containerStatuses": containers});
        let pod = Pod::new(&Live::new(json!({"metadata": {"name": "db-0"}, "status": status})), "db", None);
        (pod.running, pod.trouble)
    }

    #[test]
    fn only_the_application_and_what_it_waits_for_count() {
        let (running, done) = (json!({"running": {}}), || json!({"terminated": {"exitCode": 0}}));
        let [failing, initializing] =
            ["CrashLoopBackOff", "PodInitializing"].map(|reason| json!({"waiting": {"reason": reason}}));
        let stuck = (false, Some("CrashLoopBackOff".to_owned()));
        assert_eq!(seen(done(), &failing, &running), (true, None));
        assert_eq!(seen(failing.clone(), &running, &running), (true, None));
        assert_eq!(seen(done(), &running, &failing), stuck);
        assert_eq!(seen(failing.clone(), &initializing, &initializing), stuck);
        assert_eq!(seen(done(), &initializing, &initializing), (false, None));
    }
}
