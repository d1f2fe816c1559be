//! The exporter's container.

use super::*;

fn scraped(more: Value) -> Scene {
    let mut scene = Scene::new(3, 3);
    scene.resource["spec"]["prometheus"] = json!({"username": "$(id)", "passwordSecretRef": {"name": "password"}});
    evenkeel_blocks::json::merge(&mut scene.resource["spec"]["prometheus"], &more);
    scene
}

fn plan(scene: &Scene, image: &str) -> Rehearsal {
    let operator = MongoDb { own_image: Some(image.to_owned()), ..MongoDb::default() };
    rehearse(&operator, &scene.resource, &scene.objects, &scene.report)
}

#[test]
fn golden_exporter() {
    let plan = plan(&scraped(json!({"tlsSecretKeyRef": {"name": "metrics", "key": "tls.crt"}})), "evenkeel:1");
    let pod = &child(&plan, "StatefulSet")["spec"]["template"]["spec"];
    let own =
        pod["volumes"].as_array().unwrap().iter().filter(|volume| volume["name"].to_string().contains("exporter"));
    let parts = json!([child(&plan, "Service")["spec"]["ports"], pod["containers"][1], Vec::from_iter(own)]);
    insta::assert_snapshot!(serde_saphyr::to_string(&parts).unwrap());
    assert_eq!(plan.unsupported, [""; 0]);
}

#[test]
fn another_image_of_the_operator_is_another_revision_so_that_it_restarts_nothing() {
    let revision = |image: &str| {
        child(&plan(&scraped(json!({})), image), "StatefulSet")["metadata"]["annotations"]["evenkeel.dev/revision"]
            .clone()
    };
    assert_ne!(revision("evenkeel:1"), revision("evenkeel:2"));
    assert!(scraped(json!({})).plan().unsupported[0].ends_with("to be run with --image)"));
}

#[test]
fn a_missing_secret_is_named_and_holds_up_nothing_else() {
    let mut scene = scraped(json!({"passwordSecretRef": {"name": "absent"}}));
    scene.resource["spec"]["members"] = 2.into();
    let plan = plan(&scene, "evenkeel:1");
    assert_eq!(
        plan.verdict.message(),
        r#"spec.prometheus.passwordSecretRef: Secret "absent" does not exist; provide it"#
    );
    assert_eq!(plan.step.unwrap(), "removing member 2");
}

#[test]
fn a_value_that_cannot_work_is_refused() {
    for (field, value) in [("port", json!(27017)), ("username", json!("a:b")), ("metricsPath", json!("a b"))] {
        let verdict = plan(&scraped(json!({field: value})), "evenkeel:1").verdict;
        assert!(verdict.message().starts_with(&format!("spec.prometheus.{field}: ")), "{}", verdict.message());
    }
}
