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
    let objects = [service.clone(), keystone, secret("words", json!({"AdminPassword": "x"})), beside];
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
fn a_service_keeps_its_users_while_another_operators_finalizer_holds_it() {
    let deleted = |finalizer: &str| {
        plan(json!({"deletionTimestamp": "2026-01-01T00:00:00Z", "finalizers": [finalizer]}), Value::Null)
    };
    let held = deleted("openstack.org/glance");
    assert!(held.step.is_none() && held.verdict.message().contains("openstack.org/glance"));
    assert!(deleted("evenkeel.dev/teardown").step.is_some());
}
