//! Changes that could leave a set waiting for ever.

use super::*;

#[test]
fn disabling_a_majority_is_refused_before_any_pod_is_told() {
    let mut scene = Scene::new(3, 3);
    let disabled = ["db-1", "db-2"].map(|name| json!({"name": name, "disabled": true}));
    scene.resource["spec"]["automationConfig"] = json!({"processes": disabled});
    let plan = scene.plan();
    assert!(plan.verdict.message().starts_with("spec.automationConfig.processes: leave a majority"));
    assert!(plan.children.is_empty());
}

#[test]
fn arbiters_are_not_in_the_pod_template_and_sleep_with_their_set() {
    let mut scene = Scene::new(3, 3);
    let before = child(&scene.plan(), "StatefulSet").clone();
    scene.resource["spec"]["arbiters"] = json!(2);
    assert!(scene.plan().children.contains(&before));

    scene.objects.push(json!({"kind": "StatefulSet", "metadata": {"name": "db-arb"}, "spec": {"replicas": 2}}));
    scene.resource["metadata"]["annotations"] = json!({"evenkeel.dev/hibernate": "true"});
    let plan = scene.plan();
    let arbiters = child(&plan, "StatefulSet");
    assert_eq!((&arbiters["metadata"]["name"], &arbiters["spec"]["replicas"]), (&json!("db-arb"), &json!(0)));
}

#[test]
fn the_others_get_a_priority_before_the_only_electable_member_leaves() {
    let mut scene = Scene::new(3, 3);
    (scene.answer(0).state, scene.answer(2).state) = (State::Secondary, State::Primary);
    scene.answer(2).config.as_mut().unwrap().members[..2].iter_mut().for_each(|member| member.priority = 0.0);
    (scene.resource["spec"]["members"], scene.resource["spec"]["users"]) = (json!(2), json!([]));
    scene.report.users = Some(Vec::new());
    let plan = scene.plan();
    assert!(plan.step.is_some(), "{}", plan.verdict.message());
}

#[test]
fn a_sleeping_set_is_not_downgraded() {
    let mut scene = Scene { report: Report::default(), ..Scene::new(0, 3) };
    scene.resource["status"] = json!({"featureCompatibilityVersion": "8.0"});
    scene.resource["spec"]["version"] = json!("7.0.34");
    let plan = scene.plan();
    assert!(plan.verdict.message().contains("only a running set can be downgraded"), "{}", plan.verdict.message());
}

#[test]
fn a_process_that_is_no_pod_is_named() {
    let mut scene = Scene::new(3, 3);
    scene.resource["spec"]["automationConfig"] =
        json!({"processes": [{"name": "db-1"}, {"name": "bd-2", "disabled": true}]});
    assert_eq!(scene.plan().unsupported, ["spec.automationConfig.processes[1] (name a pod, such as db-0)"]);
}
