//! Brokers go only once they are empty.

use super::data::claim;
use super::*;
use crate::canary::Resizing;

#[test]
fn a_broker_goes_once_the_canary_has_emptied_it_and_its_claim_once_it_has_gone() {
    let mut scene = Scene::running();
    scene.live("k-brokers")["spec"]["replicas"] = json!(6);
    scene.live("k-brokers")["status"]["nodeIds"] = json!([0, 1, 2, 3, 4, 5]);
    scene.objects.extend((0..6).map(|id| claim("brokers", id, "1Ti")));
    assert_eq!(rights::task(&scene)["brokers"], json!([0, 1, 2]));
    let mut brokers_after = |brokers: i32, resizing: Option<Resizing>, failure: Option<&str>| {
        let (brokers, failure) = ((0..brokers).collect(), failure.map(str::to_owned));
        scene.report = Some(Report { brokers, resizing, failure, ..Report::default() });
        assert!(scene.plan().discarded.is_empty() && !scene.plan().verdict.is_ready());
        (scene.sizes()[0].take(), scene.plan().verdict.message().to_owned())
    };
    assert_eq!(brokers_after(6, None, None).0, 6, "that is the canary of the earlier spec");
    assert_eq!(brokers_after(3, None, Some("it is starting")).0, 6);
    let stuck = Resizing { obstacle: Some("the data would not fit".into()), ..Resizing::default() };
    assert_eq!(
        brokers_after(3, Some(stuck), None),
        (json!(6), "shrinking to 3 of 6 brokers waits: the data would not fit".into())
    );
    assert_eq!(brokers_after(3, None, None).0, 3);

    let task = rights::task(&scene);
    scene.live("k-brokers")["spec"]["replicas"] = json!(3);
    let report = scene.report.take();
    assert_eq!((scene.sizes()[0].take(), rights::task(&scene)), (json!(3), task), "silence undoes nothing");
    scene.report = report;
    scene.live("k-brokers")["status"]["nodeIds"] = json!([0, 1, 2]);
    assert_eq!(scene.plan().discarded, [3, 4, 5].map(|id| format!("data-0-k-k-brokers-{id}")));
    scene.report.as_mut().unwrap().resizing = Some(Resizing { needed: 5, ..Resizing::default() });
    assert_eq!((scene.sizes()[0].take(), scene.plan().discarded), (json!(5), vec![]), "a topic came too late");
    scene.report = None;
    assert!(scene.plan().discarded.is_empty());
}

#[test]
fn a_busy_instance_is_ready_only_if_its_administrator_can_log_in() {
    let mut resizing = Scene::running();
    resizing.report =
        Some(Report { brokers: (0..3).collect(), resizing: Some(Resizing::default()), ..Report::default() });
    let mut updating = Scene::running();
    updating.resource["spec"]["versions"]["kafka"] = json!("4.4.0");
    updating.live("k")["metadata"]["generation"] = json!(2);

    for (mut scene, reason) in [(resizing, "Resizing"), (updating, "KafkaUpdating")] {
        assert_eq!(scene.plan().ready, (Some(true), reason));
        scene.live("k-scram-user")["status"] = Value::Null;
        assert_eq!(scene.plan().ready, (Some(false), "Installing"));
        assert_eq!(scene.plan().verdict.message(), "waiting for KafkaUser/k-scram-user to be ready");
    }
}

#[test]
fn a_growth_that_never_becomes_ready_can_be_taken_back() {
    let mut scene = Scene::new();
    scene.resource["spec"]["capacity"]["maxPartitions"] = json!(3000);
    let mut scene = scene.run();
    scene.live("k")["status"]["conditions"] =
        json!([{"type": "NotReady", "status": "True", "reason": "Unschedulable"}]);
    scene.resource["spec"]["capacity"]["maxPartitions"] = json!(100);
    assert_eq!(rights::task(&scene)["brokers"], json!([0, 1, 2]));
}

#[test]
fn a_volume_that_could_not_grow_is_no_fault_once_the_spec_asks_for_no_more() {
    let (mut scene, mut claim) = (Scene::running(), claim("brokers", 0, "1Ti"));
    claim["status"]["capacity"] = json!({"storage": "50G"});
    scene.objects.push(claim);
    scene.live("k")["status"]["conditions"][0]["reason"] = json!("PvcResizingWarning");
    assert!(scene.plan().verdict.is_ready());
    scene.resource["spec"]["capacity"]["maxDataRetentionSize"] = json!("200Gi");
    assert_eq!(scene.plan().verdict.reason(), "KafkaFailed");
}

#[test]
fn another_profile_leaves_as_many_brokers_as_the_topics_have_replicas() {
    let mut scene = Scene::running();
    scene.resource["metadata"]["labels"] = json!({"bf2.org/kafkaInstanceProfileType": "developer"});
    assert_eq!(rights::task(&scene)["brokers"], json!([0, 1, 2]));
}

#[test]
fn a_change_to_a_pool_alone_changes_the_kafka_so_that_it_is_ready_only_once_the_brokers_have_rolled() {
    let mut scene = Scene::running();
    let before = scene.child("k");
    let pool = scene.live("k-brokers");
    (pool["metadata"]["generation"], pool["status"]["observedGeneration"]) = (json!(2), json!(2));
    assert_ne!(scene.child("k")["spec"], before["spec"]);
}

#[test]
fn status_echoes_no_capacity_and_no_version_that_strimzi_could_not_make() {
    for reason in ["PvcResizingWarning", "MetadataUpdateFailed"] {
        let mut scene = Scene::running();
        scene.live("k")["status"]["conditions"][0] =
            json!({"type": "Warning", "status": "True", "reason": reason, "message": "no"});
        let plan = scene.plan();
        assert_eq!(
            (plan.verdict.message(), &plan.status["capacity"]),
            (&*format!("Strimzi reports {reason}: no"), &Value::Null)
        );
    }
}
