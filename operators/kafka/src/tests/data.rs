//! The ways in which data could go.

use super::*;

const ALL_POOLS: [&str; 3] = ["k-brokers", "k-controllers", "k-identity"];

pub fn claim(pool: &str, id: u32, size: &str) -> Value {
    json!({
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": format!("data-0-k-k-{pool}-{id}"), "labels": {"strimzi.io/cluster": "k"}},
        "spec": {"resources": {"requests": {"storage": size}}},
        "status": {"phase": "Bound"},
    })
}

/// It once had six brokers with larger volumes, and one controller, and has lost the claim of one broker.
fn with_data() -> Scene {
    let mut scene = Scene::running();
    for name in ALL_POOLS.into_iter().chain(["k"]) {
        scene.live(name)["status"]["clusterId"] = json!("the-id");
    }
    scene.live("k-identity")["metadata"]["annotations"]["evenkeel.dev/controllers"] = json!("1");
    scene.objects.extend([0, 1, 2, 3, 5].map(|id| claim("brokers", id, "1Ti")));
    scene.objects.push(claim("controllers", 1000, "20Gi"));
    scene
}

/// As it was made before its data was kept.
fn unprotected() -> Scene {
    let mut scene = with_data();
    scene.remove(&["k-identity"]);
    for pool in &ALL_POOLS[..2] {
        scene.live(pool)["spec"]["storage"]["volumes"][0]["deleteClaim"] = json!(true);
    }
    scene.live("k")["spec"]["clusterCa"] = Value::Null;
    scene.live("data-0-k-k-brokers-0")["metadata"]["ownerReferences"] = json!([{"kind": "KafkaNodePool"}]);
    scene
}

fn delete(scene: &mut Scene) -> Rehearsal {
    scene.resource["metadata"]["deletionTimestamp"] = json!("2026-01-01T00:00:00Z");
    scene.plan()
}

#[test]
fn pools_that_are_made_again_fit_the_volumes_that_are_there() {
    let mut scene = with_data();
    scene.remove(&["k", "k-brokers", "k-controllers"]);
    let shape = |pool: &str| {
        let spec = scene.child(pool)["spec"].take();
        json!([spec["replicas"], spec["storage"]["volumes"][0]["size"], spec["storage"]["volumes"][0]["deleteClaim"]])
    };
    assert_eq!(shape("k-brokers"), json!([6, "1099511627776", false]));
    assert_eq!(shape("k-controllers"), json!([1, "21474836480", false]));
}

#[test]
fn a_pool_that_was_shrunk_by_hand_gets_its_brokers_back() {
    let mut scene = with_data();
    scene.resource["spec"]["capacity"]["maxPartitions"] = json!(3000);
    scene.live("k-brokers")["status"]["nodeIds"] = json!([0, 1, 2, 3, 4, 5]);
    assert_eq!(scene.child("k-brokers")["spec"]["replicas"], 6);
}

#[test]
fn no_kafka_is_made_over_volumes_whose_cluster_id_is_lost() {
    let mut scene = with_data();
    scene.remove(&["k", "k-brokers", "k-controllers", "k-identity"]);
    let plan = scene.plan();
    assert_eq!((plan.verdict.reason(), plan.prunes), ("ClusterIdLost", false));
    assert!(scene.wants("KafkaNodePool/k-identity") && !scene.wants("Kafka/k"));

    scene.objects.push(scene.child("k-identity"));
    scene.live("k-identity")["status"] = json!({"clusterId": "from-the-volume"});
    assert!(scene.wants("Kafka/k"));
}

#[test]
fn a_mistake_in_the_spec_does_not_keep_a_running_cluster_from_being_protected() {
    let mut scene = unprotected();
    scene.resource["spec"]["capacity"]["ingressPerSec"] = json!("fast");
    let plan = scene.plan();
    assert_eq!((plan.verdict.reason(), plan.prunes), ("InvalidSpec", false));
    assert!(scene.wants("KafkaNodePool/k-identity"));
    assert_eq!(plan.amendments["KafkaNodePool/k-brokers"]["spec"]["storage"]["volumes"][0]["deleteClaim"], false);
    assert_eq!(plan.amendments["Kafka/k"]["spec"]["clusterCa"]["generateSecretOwnerReference"], false);
}

#[test]
fn a_delete_waits_while_it_would_take_data_along() {
    assert!(delete(&mut with_data()).verdict.is_ready(), "nothing holds it back");

    let mut scene = unprotected();
    let plan = delete(&mut scene);
    assert!(plan.verdict.message().starts_with("KafkaNodePool/k-identity is not there"), "{}", plan.verdict.message());
    assert_eq!(plan.amendments.len(), 3);
    scene.objects.push(json!({"kind": "KafkaNodePool", "metadata": {"name": "k-identity"}}));
    assert!(scene.plan().verdict.message().ends_with(r#"-p '{"status":{"clusterId":"the-id"}}'"#));
    scene.live("k-identity")["status"] = json!({"clusterId": "the-id"});
    assert!(scene.plan().verdict.message().contains(" patch pvc/data-0-k-k-brokers-0 "));

    for pool in ALL_POOLS {
        scene.live(pool)["metadata"]["deletionTimestamp"] = json!("2026-01-01T00:00:00Z");
    }
    assert!(scene.plan().verdict.is_ready(), "a namespace that is being deleted is not held up");
}

#[test]
fn a_delete_right_after_the_flag_still_erases() {
    let mut scene = with_data();
    scene.resource["spec"]["deleted"] = json!(true);
    let plan = delete(&mut scene);
    assert_eq!(plan.amendments["KafkaNodePool/k-brokers"]["spec"]["storage"]["volumes"][0]["deleteClaim"], true);
    assert_eq!(plan.amendments["Kafka/k"]["spec"]["clientsCa"]["generateSecretOwnerReference"], true);
}

#[test]
fn erasing_touches_no_claim_of_another_instance() {
    let mut scene = with_data();
    let mut theirs = claim("brokers", 7, "1Gi");
    theirs["metadata"]["labels"]["strimzi.io/cluster"] = json!("k-k");
    let mut elsewhere = claim("brokers", 8, "1Gi");
    elsewhere["metadata"]["namespace"] = json!("other");
    scene.objects.extend([theirs, elsewhere, claim("brokers-1-brokers", 0, "1Gi")]);
    scene.resource["spec"]["deleted"] = json!(true);
    let claims = scene.plan().children.into_iter().filter(|child| child["kind"] == "PersistentVolumeClaim");
    assert_eq!(claims.filter(|claim| claim["metadata"]["ownerReferences"][0]["name"] == "k").count(), 6);
}

#[test]
fn a_suspension_stops_the_brokers_unless_that_would_take_data_along() {
    let suspend = |mut scene: Scene| {
        scene.resource["metadata"]["labels"] = json!({"bf2.org/suspended": "true"});
        scene
    };
    assert!(!suspend(unprotected()).plan().prunes);
    let mut scene = suspend(with_data());
    let plan = scene.plan();
    assert!(plan.prunes && !json!(plan.children).to_string().contains("strimzi"));
    assert!(plan.held.contains(&"KafkaNodePool/k-identity".to_owned()), "{:?}", plan.held);
    scene.remove(&["k", "k-brokers", "k-controllers"]);
    assert_eq!((scene.plan().ready, scene.plan().verdict.reason()), ((Some(false), "Suspended"), "Suspended"));
}
