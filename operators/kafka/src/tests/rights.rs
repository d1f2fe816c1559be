//! Who may do what, and the limits.

use super::*;

fn super_users(scene: &Scene) -> Value {
    scene.child("k")["spec"]["kafka"]["authorization"]["superUsers"].take()
}

pub fn task(scene: &Scene) -> Value {
    let container = scene.child("k-evenkeel-canary")["spec"]["template"]["spec"]["containers"][0].take();
    serde_json::from_str(text(&container["args"][1])).unwrap()
}

#[test]
fn an_owner_is_no_super_user_but_while_a_running_cluster_gets_its_first_acls() {
    let mut scene = Scene::new();
    scene.resource["spec"]["owners"] = json!(["User:alice ", "é"]);
    assert_eq!(super_users(&scene), json!(["k-canary-user"]));
    let mut scene = scene.run();
    assert_eq!(task(&scene)["access"]["owners"], json!(["alice", "é"]));

    // As the last release left it.
    scene.remove(&["k-evenkeel-canary"]);
    scene.live("k")["spec"]["kafka"]["authorization"] = Value::Null;
    let early = json!(["k-canary-user", "alice", "\\u00e9", "k-scram-user"]);
    assert_eq!(super_users(&scene), early);
    scene.live("k")["spec"]["kafka"]["authorization"] = json!({"superUsers": early});
    assert_eq!((super_users(&scene), &scene.child("k-scram-user")["spec"]["authorization"]), (early, &Value::Null));
    let image = scene.fleet.own_image.take();
    assert_eq!(items(&super_users(&scene)).len(), 4, "with no canary, the owners would be shut out");
    scene.fleet.own_image = image;
    let scene = scene.run();
    assert_eq!(super_users(&scene), json!(["k-canary-user"]));
    assert_eq!(scene.child("k-scram-user")["spec"]["authorization"]["type"], "simple");
}

#[test]
fn what_could_not_work_is_refused_by_name() {
    let account = |principal: &str| json!({"name": "a", "principal": principal, "password": "x"});
    for (patch, message) in [
        (json!({"owners": ["a;User:b"]}), "spec.owners[0]: write a name"),
        (json!({"owners": ["a", "${strimzienv:X}"]}), "spec.owners[1]: write a name"),
        (json!({"owners": ["app"]}), "spec.owners or spec.serviceAccounts: KafkaUser/app decides"),
        (json!({"owners": ["k-canary-user"]}), "spec.owners[0]: that is the name of a user of"),
        (
            json!({"serviceAccounts": [account("CN=k-kafka,O=io.strimzi")]}),
            "spec.serviceAccounts[0].principal: that is",
        ),
        (json!({"serviceAccounts": [account("a"), account("a\n")]}), "spec.serviceAccounts[1].principal: give each"),
        (json!({"oauth": {"audience": "a' || 'b"}}), "spec.oauth.audience: write it without quotes"),
        (json!({"oauth": {"userNameClaim": "a'b"}}), "spec.oauth.userNameClaim: write a claim's name"),
        (json!({"capacity": {"maxDataRetentionPeriod": "P1M"}}), "spec.capacity.maxDataRetentionPeriod: write"),
        (json!({"capacity": {"maxDataRetentionPeriod": "-P1D"}}), "spec.capacity.maxDataRetentionPeriod: write"),
    ] {
        let mut scene = Scene::new();
        scene
            .objects
            .push(json!({"kind": "KafkaUser", "metadata": {"name": "app", "labels": {"strimzi.io/cluster": "k"}}}));
        evenkeel_blocks::json::merge(&mut scene.resource["spec"], &patch);
        assert!(scene.plan().verdict.message().starts_with(message), "{}", scene.plan().verdict.message());
    }
}

#[test]
fn the_period_sets_retention_and_too_many_partitions_are_reported() {
    let mut scene = Scene::running();
    scene.resource["spec"]["capacity"]["maxDataRetentionPeriod"] = json!("P1DT1H");
    assert_eq!(scene.child("k")["spec"]["kafka"]["config"]["log.retention.ms"], 90_000_000);
    for (partitions, holds) in [(100, true), (101, false)] {
        scene.report = Some(Report { partitions, brokers: [0, 1, 2].into(), ..Report::default() });
        assert_eq!(scene.plan().conditions["WithinLimits"], Some(holds));
    }
}

#[test]
fn status_names_service_accounts_and_shows_no_password() {
    let mut scene = Scene::new();
    scene.resource["spec"]["serviceAccounts"] = json!([{"name": "a", "principal": "billing", "password": "hunter2"}]);
    let plan = scene.run().plan();
    assert_eq!(plan.status["serviceAccounts"], json!([{"name": "a", "principal": "billing"}]));
    assert!(!json!([plan.children, plan.status]).to_string().contains("hunter2"));
}

#[test]
fn it_is_not_ready_while_the_canary_fails_even_during_an_update() {
    let mut scene = Scene::running();
    scene.report = Some(Report { failure: Some("broker 1 cannot be reached".into()), ..Report::default() });
    assert_eq!((scene.plan().ready.0, scene.plan().verdict.reason()), (Some(false), "CanaryFailing"));
    scene.resource["spec"]["versions"]["kafka"] = json!("4.4.0");
    scene.live("k")["metadata"]["generation"] = json!(2);
    assert_eq!(scene.plan().verdict.message(), "the canary does not get through: broker 1 cannot be reached");

    let mut scene = Scene::running();
    scene.live("k-evenkeel-canary")["status"]["availableReplicas"] = json!(0);
    assert_eq!(scene.plan().ready.0, Some(false));
}
