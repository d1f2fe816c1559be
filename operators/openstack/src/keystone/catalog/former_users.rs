//! A user that a new `serviceUser` has replaced still has the role admin, so it is disabled. It keeps its id and all
//! that it owns, and naming it again enables it.

use evenkeel::{Observed, Resource};
use evenkeel_blocks::json::{items, name, text};
use evenkeel_blocks::partial::spec_of;
use reqwest::Method;
use serde_json::json;

use super::service::{Entries, Names, Spec};
use super::session::{Access, Entry, Step};
use crate::checks::readiness;
use crate::deletion;
use crate::kinds::{GLANCE_API, KEYSTONE_SERVICE, PLACEMENT_API};

/// The names that status has on record, less today's.
pub fn names(resource: &Resource<Spec>) -> impl Iterator<Item = &str> {
    items(&resource.status["users"]).iter().map(text).filter(|user| *user != resource.spec.service_user)
}

/// Those that can still log in, and are nobody else's.
pub fn enabled<'a>(resource: &Resource<Spec>, observed: &Observed, found: &'a Entries) -> Vec<&'a Entry> {
    let is_taken = |user: &str| {
        let mut others = deletion::others_in_use(observed, KEYSTONE_SERVICE, &resource.name).map(spec_of::<Names>);
        others.any(|other| other.service_user.eq_ignore_ascii_case(user))
            || Access::find(observed).is_ok_and(|access| access.user.eq_ignore_ascii_case(user))
    };
    // Keystone ignores case, so a former name can be today's user.
    let is_former = |user: &Entry| found.user.as_ref().is_none_or(|current| current.id != user.id);
    found.former.iter().filter(|user| is_former(user) && user.enabled == Some(true) && !is_taken(&user.name)).collect()
}

/// Whether a pod may still log in as a former user. Of the services, only ours show us that.
pub fn may_be_needed(spec: &Spec, observed: &Observed) -> bool {
    let kind = match &*spec.service_name {
        "glance" => GLANCE_API,
        "placement" => PLACEMENT_API,
        _ => return false,
    };
    !observed.neighbours(kind).all(|api| {
        let user = Some(spec_of::<Names>(api).service_user).filter(|user| !user.is_empty());
        *user.as_ref().unwrap_or(&spec.service_name) == spec.service_user
            && readiness(kind, name(api), Some(api)).is_ok()
    })
}

pub fn disable(user: &Entry) -> Step {
    let description = format!("disable the former user {:?}", user.name);
    Step::new(description, Method::PATCH, &["users", &user.id], Some(json!({"user": {"enabled": false}})))
}
