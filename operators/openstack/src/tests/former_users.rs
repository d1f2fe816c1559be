//! When a service's former user is disabled.

use evenkeel::Rehearsal;

use super::*;
use crate::keystone::catalog::{Services, service::Entries, session::Entry};

/// Glance's user was `old`, and `new` has been set up.
fn plan(metadata: Value, beside: Value) -> Rehearsal {
    let spec = json!({
        "serviceName": "glance",
        "serviceType": "image",
        "serviceUser": "new",
        "secret": "words",
        "passwordSelector": "AdminPassword",
    });
    let service = live("KeystoneService", "glance", json!({"metadata": metadata, "spec": spec}));
    let keystone = live("KeystoneAPI", "keystone", json!({"spec": {"secret": "words"}, "status": {"readyCount": 1}}));
    let entry = |name: &str| Entry { id: name.into(), name: name.into(), enabled: Some(true), ..Entry::default() };
    let found = Entries {
        service: Some(Entry { r#type: Some("image".into()), description: Some(String::new()), ..entry("glance") }),
        project: Some(entry("service")),
        roles: Vec::new(),
        user: Some(entry("new")),
        granted: vec![entry("admin"), entry("service")],
        former: vec![entry("old")],
        wrong_password: false,
    };
    let objects =
        [service.clone(), keystone, secret("words", json!({"AdminPassword": "x", "tls-ca-bundle.pem": ""})), beside];
    rehearse(&Services, &service, &objects, &Some(Ok(found)))
}

#[test]
fn a_replaced_user_is_disabled_once_nothing_logs_in_as_it() {
    let using = |kind: &str, user: &str| plan(json!({}), live(kind, "other", json!({"spec": {"serviceUser": user}})));
    let waiting = using("GlanceAPI", "old");
    assert_eq!((waiting.step, &waiting.status["users"]), (None, &json!(["new", "old"])));
    assert_eq!(using("KeystoneService", "old").step, None);
    assert_eq!(using("GlanceAPI", "new").step.as_deref(), Some(r#"disable the former user "old""#));
}

#[test]
fn another_services_api_holds_no_user() {
    let placement = live("PlacementAPI", "other", json!({"spec": {"serviceUser": "old"}}));
    assert!(plan(json!({}), placement).step.is_some());
}

#[test]
fn nothing_that_other_regions_share_is_disabled_or_deleted_in_an_external_keystone() {
    let service = json!({"internal": {"endpointURL": "https://id.example.org"}, "public": {"endpointURL": "https://id.example.org"}});
    let spec = json!({"secret": "words", "externalKeystoneAPI": true, "override": {"service": service}, "tls": {"caBundleSecretName": "words"}});
    let external = || live("KeystoneAPI", "keystone", json!({"spec": spec}));
    for metadata in
        [json!({}), json!({"deletionTimestamp": "2026-01-01T00:00:00Z", "finalizers": ["evenkeel.dev/teardown"]})]
    {
        let plan = plan(metadata, external());
        assert!(plan.step.is_none() && plan.verdict.reason() != "InputMissing", "{:?}", plan.verdict);
    }
}

#[test]
fn a_service_keeps_its_users_while_another_operators_finalizer_holds_it() {
    let deleted = |finalizer: &str| {
        plan(json!({"deletionTimestamp": "2026-01-01T00:00:00Z", "finalizers": [finalizer]}), Value::Null)
    };
    let held = deleted("openstack.org/glance");
    assert!(held.step.is_none() && held.verdict.message().contains("openstack.org/glance"));
    assert!(deleted("evenkeel.dev/teardown").step.is_some());
}
