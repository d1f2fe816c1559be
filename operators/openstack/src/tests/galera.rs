//! What a Galera's plan does about each state of its members.

use evenkeel::Rehearsal;

use super::*;
use crate::mariadb::Galeras;
use crate::mariadb::galera::founder::{Doubt, choose};
use crate::mariadb::galera::report::{Answer, Contents, Report, View};

struct Scene {
    desired: u32,
    writer: u32,
    pods: Vec<Value>,
    report: Report,
    others: Vec<Value>,
}

fn writes(last: i64) -> Contents {
    Contents::Writes { history: "one".into(), last }
}

fn standby(contents: Contents) -> Answer {
    Answer::Standby { contents, has_left: false }
}

fn member(members: impl IntoIterator<Item = u32>) -> Answer {
    Answer::Member {
        view: View { number: 7, members: members.into_iter().collect() },
        is_synced: true,
        has_idle_clients: false,
    }
}

impl Scene {
    /// Each member runs on a node of its own, and is in the primary component.
    fn healthy(size: u32) -> Self {
        let pod = |n: u32| {
            let status = json!({"conditions": [{"type": "Ready", "status": "True"}], "containerStatuses": [{"name": "galera", "state": {"running": {}}}]});
            let metadata =
                json!({"labels": {"controller-revision-hash": "new"}, "ownerReferences": [{"name": "db-galera"}]});
            live(
                "Pod",
                &format!("db-galera-{n}"),
                json!({"metadata": metadata, "spec": {"nodeName": format!("node{n}")}, "status": status}),
            )
        };
        let others = (0..size).map(|n| live("Node", &format!("node{n}"), json!({}))).collect();
        Self {
            desired: size,
            writer: 0,
            pods: (0..size).map(pod).collect(),
            report: (0..size).map(|n| (n, Ok(member(0..size)))).collect(),
            others,
        }
    }

    fn answering(mut self, answers: impl IntoIterator<Item = Option<Answer>>) -> Self {
        self.report = (0..).zip(answers).map(|(n, answer)| (n, answer.ok_or("silent".to_owned()))).collect();
        self
    }

    fn plan(&self) -> Rehearsal {
        let spec = json!({"secret": "words", "storageRequest": "1Gi", "replicas": self.desired});
        let set = json!({
            "metadata": {"generation": 1},
            "spec": {"replicas": self.pods.len(), "template": {"spec": {"containers": [{"name": "galera"}]}}},
            "status": {"observedGeneration": 1, "updateRevision": "new"},
        });
        let selector = json!({"statefulset.kubernetes.io/pod-name": format!("db-galera-{}", self.writer)});
        let pem = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
        let mut objects = vec![
            secret("words", json!({"DbRootPassword": "root"})),
            secret("db-galera-operator", json!({"password": "own"})),
            secret("cert-db-galera-replication", json!({"tls.crt": pem, "tls.key": pem, "ca.crt": pem})),
            live("StatefulSet", "db-galera", set),
            live("Service", "db", json!({"spec": {"selector": selector}})),
        ];
        objects.extend(self.pods.iter().chain(&self.others).cloned());
        rehearse(&Galeras(settings()), &live("Galera", "db", json!({"spec": spec})), &objects, &self.report)
    }
}

fn spec<'a>(plan: &'a Rehearsal, kind: &str) -> &'a Value {
    &plan.children.iter().find(|child| child["kind"] == kind).unwrap()["spec"]
}

#[test]
fn the_founder_is_the_newest_whole_volume_and_never_a_guess() {
    let other = Contents::Writes { history: "other".into(), last: 3 };
    for (volumes, founder) in [
        (vec![writes(9), writes(12), writes(12)], Ok(1)),
        (vec![Contents::Blank, Contents::Partial, writes(0)], Ok(2)),
        (vec![Contents::Blank; 3], Ok(0)),
        (vec![Contents::Blank, Contents::Standalone], Ok(1)),
        (vec![writes(9), other], Err(Doubt::Unrelated(0, 1))),
        (vec![Contents::Standalone, writes(9)], Err(Doubt::Unrelated(0, 1))),
        (vec![Contents::Standalone; 2], Err(Doubt::Unrelated(0, 1))),
        (vec![Contents::Blank, Contents::Partial], Err(Doubt::OnlyPartial(1))),
    ] {
        assert_eq!(choose(&Vec::from_iter(&volumes)), founder, "{volumes:?}");
    }
}

#[test]
fn nothing_is_founded_until_every_member_has_stopped_and_answered() {
    let step = |third: Option<Answer>| {
        Scene::healthy(3).answering([Some(standby(writes(4))), Some(standby(writes(5))), third]).plan().step
    };
    assert_eq!(step(None), None);
    assert_eq!(step(Some(Answer::CutOff)).as_deref(), Some("stop db-galera-2, which has lost the majority"));
    assert_eq!(step(Some(member([2]))), None);
    assert_eq!(
        step(Some(standby(writes(1)))).as_deref(),
        Some("start the cluster from db-galera-1, which has the newest data")
    );
}

#[test]
fn with_no_cluster_every_volume_gets_a_pod_and_no_other_does() {
    let claim = |n: u32| live("PersistentVolumeClaim", &format!("mysql-db-db-galera-{n}"), json!({}));
    for (pods, desired, volumes, size) in [(0, 3, 0, 1), (0, 1, 5, 5), (1, 3, 3, 3), (3, 5, 3, 3), (3, 1, 3, 3)] {
        let mut scene = Scene::healthy(pods).answering([]);
        (scene.desired, scene.others) = (desired, (0..volumes).map(claim).collect());
        assert_eq!(spec(&scene.plan(), "StatefulSet")["replicas"], size, "{pods} {desired} {volumes}");
    }
}

#[test]
fn a_blank_member_founds_nothing_beside_a_former_members_volume() {
    let mut scene = Scene::healthy(1).answering([Some(standby(Contents::Blank))]);
    scene.pods[0]["status"]["conditions"].take();
    assert!(scene.plan().step.is_some());
    scene.others.push(live("PersistentVolumeClaim", "mysql-db-db-galera-2", json!({})));
    let plan = scene.plan();
    assert_eq!((&spec(&plan, "StatefulSet")["replicas"], &plan.step), (&json!(3), &None));
}

#[test]
fn neither_a_pod_that_never_had_a_volume_nor_a_mistake_in_the_spec_keeps_it_down() {
    let mut scene = Scene::healthy(2).answering([Some(standby(writes(4))), None]);
    let unscheduled = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
    (scene.pods[1]["status"], scene.pods[1]["spec"]) = (json!({"conditions": [unscheduled]}), json!({}));
    for (phase, desired, starts) in [("Bound", 3, false), ("Pending", 3, true), ("Pending", 2, true)] {
        let claim = live("PersistentVolumeClaim", "mysql-db-db-galera-1", json!({"status": {"phase": phase}}));
        (scene.desired, scene.others) = (desired, vec![claim]);
        assert_eq!(scene.plan().step.is_some(), starts, "{phase} {desired}");
    }
}

#[test]
fn no_member_leaves_while_most_of_those_that_stay_are_away() {
    let step = |view: Answer, away: usize| {
        let answers = (0..5).map(|n| (n >= away).then(|| view.clone()));
        Scene { desired: 3, writer: 2, ..Scene::healthy(5).answering(answers) }.plan().step
    };
    assert!(step(member(1..5), 1).is_some() && step(member(2..5), 2).is_none());
}

#[test]
fn a_pod_comes_when_the_others_are_synced_and_goes_when_its_member_has_left() {
    let size = |scene: Scene, desired: u32| {
        let plan = Scene { desired, ..scene }.plan();
        (spec(&plan, "StatefulSet")["replicas"].as_u64().unwrap(), plan.step)
    };
    assert_eq!(size(Scene::healthy(3), 5), (4, None));
    let joining = Scene::healthy(4).answering([Some(member(0..4)), Some(member(0..4)), Some(member(0..4)), None]);
    assert_eq!(size(joining, 5), (4, None));
    assert_eq!(size(Scene::healthy(5), 3), (5, Some("take db-galera-4 out of the cluster".into())));
    let leaving = Scene::healthy(4).answering([Some(member(0..4)), None, None, Some(standby(writes(4)))]);
    assert_eq!(size(leaving, 3), (4, None));
    let left = Scene::healthy(4).answering([Some(member(0..3)), Some(member(0..3)), Some(member(0..3)), None]);
    assert_eq!(size(left, 3), (3, None));
}

#[test]
fn the_writer_moves_only_when_it_is_gone_or_about_to_go() {
    let writer =
        |scene: Scene| spec(&scene.plan(), "Service")["selector"]["statefulset.kubernetes.io/pod-name"].clone();
    let without_first = |view: Answer| Scene::healthy(3).answering([None, Some(view.clone()), Some(view)]);
    assert_eq!(writer(Scene { writer: 2, ..Scene::healthy(3) }), "db-galera-2");
    assert_eq!(writer(without_first(member(0..3))), "db-galera-0");
    assert_eq!(writer(without_first(member(1..3))), "db-galera-1");
    let mut cordoned = Scene::healthy(3);
    cordoned.others[0]["spec"]["unschedulable"] = true.into();
    assert_eq!(writer(cordoned), "db-galera-1");
}

#[test]
fn no_eviction_is_admitted_and_no_pod_replaced_beside_a_member_that_is_away() {
    let mut scene = Scene::healthy(3);
    scene.pods.iter_mut().for_each(|pod| pod["metadata"]["labels"]["controller-revision-hash"] = "old".into());
    let plan = scene.plan();
    assert_eq!(
        (&spec(&plan, "PodDisruptionBudget")["maxUnavailable"], plan.replacement.as_deref()),
        (&json!(1), Some("db-galera-2"))
    );
    scene.pods[2]["metadata"]["labels"]["controller-revision-hash"] = "new".into();
    let plan = scene.answering([Some(member(0..2)), Some(member(0..2)), None]).plan();
    assert_eq!((&spec(&plan, "PodDisruptionBudget")["maxUnavailable"], plan.replacement.as_deref()), (&json!(0), None));
}

#[test]
fn an_image_without_galera_runs_one_member_and_says_why_it_cannot_run_more() {
    let plan = Scene { desired: 3, ..Scene::healthy(1).answering([Some(Answer::Unreplicated)]) }.plan();
    assert_eq!((plan.verdict.reason(), &spec(&plan, "StatefulSet")["replicas"]), ("NoGalera", &json!(1)));
}
