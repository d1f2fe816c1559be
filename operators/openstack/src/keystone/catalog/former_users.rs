//! A user that a new `serviceUser` has replaced still has the role admin, so it is disabled. It keeps its id and all
//! that it owns, and naming it again enables it.

use evenkeel::{Observed, Resource};
use evenkeel_blocks::json::{items, name, text};
use reqwest::Method;
use serde_json::{Value, json};

use super::service::{Entries, Spec, id};
use super::session::{Access, Step};
use crate::checklist::readiness;
use crate::deletion;
use crate::kinds::{GLANCE_API, KEYSTONE_SERVICE};

/// The names that status has on record, less today's.
pub fn names(resource: &Resource<Spec>) -> impl Iterator<Item = &str> {
    items(&resource.status["users"]).iter().map(text).filter(|user| *user != resource.spec.service_user)
}

/// Those that can still log in, and are nobody else's.
pub fn enabled<'a>(resource: &Resource<Spec>, observed: &Observed, found: &'a Entries) -> Vec<&'a Value> {
    let is_taken = |user: &str| {
        let mut others = observed.neighbours(KEYSTONE_SERVICE).filter(|other| name(other) != resource.name);
        others.any(|other| text(&other["spec"]["serviceUser"]).eq_ignore_ascii_case(user) && deletion::is_in_use(other))
            || Access::find(observed).is_ok_and(|access| access.user.eq_ignore_ascii_case(user))
    };
    // Keystone ignores case, so a former name can be today's user.
    let is_former = |user: &&Value| found.user.as_ref().is_none_or(|current| id(current) != id(user));
    found
        .former
        .iter()
        .filter(is_former)
        .filter(|user| user["enabled"] == true && !is_taken(text(&user["name"])))
        .collect()
}

/// Whether a pod may still log in as a former user. Of the services, only Glance shows us that.
pub fn may_be_needed(spec: &Spec, observed: &Observed) -> bool {
    let has_moved = |api: &Value| {
        let user: &str = api["spec"]["serviceUser"].as_str().filter(|user| !user.is_empty()).unwrap_or("glance");
        user == spec.service_user && readiness(GLANCE_API, name(api), Some(api)).is_ok()
    };
    spec.service_name == "glance" && !observed.neighbours(GLANCE_API).all(has_moved)
}

pub fn disable(user: &Value) -> Step {
    let description: String = format!("disable the former user {:?}", text(&user["name"]));
    Step::new(description, Method::PATCH, &["users", id(user)], Some(json!({"user": {"enabled": false}})))
}

#[cfg(test)]
mod tests {
    use evenkeel::{Rehearsal, rehearse};

    use super::super::Services;
    use super::*;
    use crate::tests::{live, secret};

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
        let keystone =
            live("KeystoneAPI", "keystone", json!({"spec": {"secret": "words"}, "status": {"readyCount": 1}}));
        let user = |name: &str| json!({"id": name, "name": name, "enabled": true});
        let found = Entries {
            service: Some(json!({"id": "s", "type": "image", "description": "", "enabled": true})),
            project: Some(json!({"id": "p"})),
            roles: Vec::new(),
            user: Some(user("new")),
            granted: vec![json!({"name": "admin"}), json!({"name": "service"})],
            former: vec![user("old")],
            wrong_password: false,
        };
        let objects = [service.clone(), keystone, secret("words", json!({"AdminPassword": "x"})), beside];
        rehearse(&Services, &service, &objects, &Some(Ok(found)))
    }

    #[test]
    fn a_replaced_user_is_disabled_once_nothing_logs_in_as_it() {
        let using =
            |kind: &str, user: &str| plan(json!({}), live(kind, "other", json!({"spec": {"serviceUser": user}})));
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
}
