//! Nodes that are drained, fall silent or are deleted.

use evenkeel_blocks::placement::CONDITION;

use super::*;

pub const HOSTNAME: &str = "kubernetes.io/hostname";

/// A healthy set whose members are on these nodes. A node's zone is the first letter of its name.
pub fn placed<const N: usize>(nodes: [&str; N]) -> Scene {
    let mut scene = Scene::new(N as u32, N as u32);
    scene.objects[2]["spec"]["volumeClaimTemplates"] =
        json!([{"metadata": {"name": "data-volume"}, "spec": {"resources": {"requests": {"storage": "10G"}}}}]);
    let mounts = json!([{"name": "data-volume", "mountPath": "/data"}]);
    scene.objects[2]["spec"]["template"]["spec"]["containers"][0]["volumeMounts"] = mounts;
    for (ordinal, name) in (0..).zip(nodes) {
        let pod = scene.pod(ordinal);
        (pod["spec"], pod["metadata"]["ownerReferences"]) = (json!({"nodeName": name}), json!([{"name": "db"}]));
        pod["status"]["conditions"] = json!([{"type": "Ready", "status": "True"}]);
        scene.add_node(name);
    }
    scene
}

impl Scene {
    pub fn add_node(&mut self, name: &str) {
        let labels = json!({HOSTNAME: name, "topology.kubernetes.io/zone": name[..1]});
        let status = json!({"conditions": [{"type": "Ready", "status": "True"}]});
        self.put(json!({"kind": "Node", "metadata": {"name": name, "labels": labels}, "status": status}));
    }

    pub fn pod(&mut self, ordinal: u32) -> &mut Value {
        self.object(&format!("db-{ordinal}"))
    }

    pub fn object(&mut self, name: &str) -> &mut Value {
        self.objects.iter_mut().find(|object| object["metadata"]["name"] == name).unwrap()
    }

    pub fn silence(&mut self, ordinal: u32) {
        self.report.nodes.insert(ordinal, Err(ProbeFailure::Unreachable));
        self.report.nodes.values_mut().flatten().for_each(|answer| _ = answer.unreachable.insert(host(ordinal)));
    }

    /// The member's pod cannot be scheduled, and its volume asks for a node with this label.
    fn strand(&mut self, ordinal: u32, key: &str, value: &str) {
        self.silence(ordinal);
        self.report.nodes.remove(&ordinal);
        let unscheduled = json!([{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]);
        (self.pod(ordinal)["spec"], self.pod(ordinal)["status"]) = (json!({}), json!({"conditions": unscheduled}));
        self.tie("data-volume", ordinal, key, value);
    }

    /// Gives the member a claim whose volume asks for a node with this label.
    pub fn tie(&mut self, template: &str, ordinal: u32, key: &str, value: &str) {
        let term = json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]});
        let (claim, volume) = (format!("{template}-db-{ordinal}"), format!("{template}-disk-{ordinal}"));
        let spec = json!({"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}});
        self.objects.extend([
            json!({"kind": "PersistentVolumeClaim", "metadata": {"name": claim}, "spec": {"volumeName": volume}}),
            json!({"kind": "PersistentVolume", "metadata": {"name": volume}, "spec": spec}),
        ]);
    }

    pub fn take_vote(&mut self, ordinal: usize) {
        let member = &mut self.answer(0).config.as_mut().unwrap().members[ordinal];
        (member.votes, member.priority) = (false, 0.0);
    }
}

fn max_unavailable(scene: &Scene) -> Value {
    child(&scene.plan(), "PodDisruptionBudget")["spec"]["maxUnavailable"].clone()
}

#[test]
fn a_condition_says_whether_any_node_or_zone_could_be_lost() {
    let tolerant = |scene: Scene| scene.plan().conditions[CONDITION];
    let spreads = [["a1", "b1", "c1"], ["a1", "a1", "b1"], ["a1", "a2", "b1"]];
    assert_eq!(spreads.map(placed).map(tolerant), [true, false, false].map(Some));
    let mut degraded = placed(spreads[0]);
    degraded.silence(2);
    assert_eq!([degraded, Scene::new(3, 3)].map(tolerant), [Some(false), None]);
}

#[test]
fn the_budget_is_spent_on_a_dead_member_whose_pod_is_still_ready_even_while_the_spec_is_refused() {
    let mut scene = placed(["a1", "b1", "c1"]);
    assert_eq!(max_unavailable(&scene), 1);
    scene.objects.push(child(&scene.plan(), "PodDisruptionBudget").clone());
    scene.report.nodes.insert(2, Err(ProbeFailure::Unreachable));
    assert_eq!(max_unavailable(&scene), 0);
    scene.resource["spec"]["version"] = json!("latest");
    assert_eq!((max_unavailable(&scene), scene.plan().children.len()), (json!(0), 1));
    scene.pod(2)["status"]["conditions"] = json!([]);
    assert_eq!(max_unavailable(&scene), 1, "Kubernetes now counts it, and would count it twice");
}

#[test]
fn the_primary_hands_over_when_its_node_is_cordoned_unless_it_would_come_straight_back() {
    let mut scene = placed(["a1", "b1", "c1"]);
    scene.object("a1")["spec"] = json!({"unschedulable": true});
    assert_eq!(scene.plan().step.unwrap(), "stepping down member 0");
    scene.resource["spec"]["memberConfig"] = json!([{"priority": "2"}]);
    scene.answer(0).config.as_mut().unwrap().members[0].priority = 2.0;
    assert_eq!(scene.plan().step, None);
}

#[test]
fn a_member_whose_node_was_deleted_loses_its_vote_and_then_its_claim() {
    for key in [HOSTNAME, "topology.topolvm.io/node", "openebs.io/nodename"] {
        let mut scene = placed(["a1", "b1", "c1"]);
        scene.strand(2, key, "gone");
        let plan = scene.plan();
        assert_eq!((plan.step.unwrap(), plan.replacement), ("taking the vote of member 2".to_owned(), None));
        scene.take_vote(2);
        let plan = scene.plan();
        assert_eq!((plan.replacement.unwrap(), plan.discarded), ("db-2".into(), vec!["data-volume-db-2".to_owned()]));
        assert!(plan.verdict.message().ends_with("the claim data-volume-db-2 is on the node gone, which was deleted"));
    }
}

#[test]
fn no_claim_is_deleted_that_may_yet_be_mounted_or_be_needed() {
    let stranded = |key: &str, value: &str| {
        let mut scene = placed(["a1", "b1", "c1"]);
        scene.strand(2, key, value);
        scene.take_vote(2);
        scene
    };
    let mut silent = stranded(HOSTNAME, "c1");
    silent.object("c1")["status"] = json!({});
    let empty_zone = stranded("topology.kubernetes.io/zone", "d");
    let (mut lagging, mut uncommitted, mut forbidden) =
        (stranded(HOSTNAME, "gone"), stranded(HOSTNAME, "gone"), stranded(HOSTNAME, "gone"));
    lagging.answer(1).applied_millis = -60_000;
    uncommitted.answer(0).config.as_mut().unwrap().committed = false;
    forbidden.resource["metadata"]["annotations"] = json!({"evenkeel.dev/replace-lost-volumes": "false"});
    for plan in [silent, empty_zone, lagging, uncommitted, forbidden].each_ref().map(Scene::plan) {
        assert_eq!((plan.replacement, plan.discarded.len()), (None, 0), "{}", plan.verdict.message());
    }
}

#[test]
fn a_majority_on_deleted_nodes_keeps_its_claims_and_waits_for_a_person() {
    let mut scene = placed(["a1", "b1", "c1"]);
    [0, 2].into_iter().for_each(|ordinal| scene.strand(ordinal, HOSTNAME, "gone"));
    let plan = scene.plan();
    assert_eq!((plan.verdict.reason(), plan.step, plan.replacement), ("VolumesLost", None, None));
}

#[test]
fn a_silent_node_is_named_with_what_a_person_can_do_even_once_its_pod_is_terminating() {
    let mut scene = placed(["a1", "b1", "c1"]);
    scene.silence(2);
    scene.object("c1")["status"] = json!({});
    scene.pod(2)["metadata"]["deletionTimestamp"] = json!("2026-01-01T00:00:00Z");
    let plan = scene.plan();
    assert!(plan.verdict.message().contains("see that it is off and run `kubectl delete node c1`"));
    assert_eq!((plan.step, plan.replacement), (None, None));
}

#[test]
fn a_failover_and_a_lost_member_raise_one_event_each_and_a_restart_raises_no_warning() {
    let mut scene = placed(["a1", "b1", "c1"]);
    scene.resource["status"] = json!({"primary": "db-2"});
    scene.silence(2);
    let plan = scene.plan();
    let failover = "db-0 has taken over from db-2 as the primary";
    assert_eq!(
        plan.events,
        ["MemberLost: db-2 on the node c1 does not answer".into(), format!("Failover: {failover}")]
    );
    scene.resource["status"] = plan.status;
    assert_eq!(scene.plan().events, [""; 0]);

    scene.resource["status"] = json!({"primary": "db-2"});
    scene.pod(2)["metadata"]["deletionTimestamp"] = json!("2026-01-01T00:00:00Z");
    assert_eq!(scene.plan().events, [format!("PrimaryChanged: {failover}")]);
}
