//! `KeystoneService`: an entry in the catalog, and the user that the service logs in as.

use std::collections::BTreeSet;
use std::fmt::Display;

use evenkeel::{Definition, Dialer, Driver, Kind, Observed, Operator, Plan, Resource, Stall};
use evenkeel_blocks::partial::spec_of;
use reqwest::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::session::{Access, Entry, Session, Step};
use super::{Report, answer, answer_for_cleanup, former_users};
use crate::checks::{Conditions, Outcome, ensure, password, wait_for_step};
use crate::deletion;
use crate::keystone::ensure_name;
use crate::kinds::{CONTROL_PLANE, GLANCE_API, KEYSTONE_API, KEYSTONE_SERVICE, PLACEMENT_API};

const PROJECT: &str = "service";
const ROLES: [&str; 2] = ["admin", "service"];

pub struct Services;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    #[schemars(extend("x-kubernetes-validations" = [
        {"rule": "self == oldSelf", "message": "this cannot change; make another KeystoneService"},
    ]))]
    pub service_name: String,
    service_type: String,
    #[serde(default)]
    service_description: String,
    enabled: Option<bool>,
    pub service_user: String,
    secret: String,
    /// The key of the user's password in that Secret.
    password_selector: String,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Status {
    #[serde(rename = "serviceID")]
    pub service_id: Option<String>,
    /// Its user, and earlier ones that are still to be disabled.
    users: BTreeSet<String>,
}

/// What is read of another KeystoneService, or of an API that logs in.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Names {
    pub service_name: String,
    pub service_user: String,
}

/// What Keystone has of one service.
pub struct Entries {
    pub service: Option<Entry>,
    pub project: Option<Entry>,
    pub roles: Vec<Entry>,
    pub user: Option<Entry>,
    pub granted: Vec<Entry>,
    pub former: Vec<Entry>,
    /// Only a login can tell, and that is slow, so it is tried last.
    pub wrong_password: bool,
}

impl Operator for Services {
    type Spec = Spec;
    type Status = Status;
    type Driver = Session;

    fn definition(&self) -> Definition {
        Definition::new(KEYSTONE_SERVICE)
            .inputs([Kind::SECRET, Kind::SERVICE])
            .neighbours([CONTROL_PLANE, GLANCE_API, KEYSTONE_API, KEYSTONE_SERVICE, PLACEMENT_API])
            .conditions([
                "InputReady",
                "KeystoneAPIReady",
                "KeystoneServiceOSServiceReady",
                "KeystoneServiceOSUserReady",
            ])
            .severities()
            .finalizes()
    }

    fn plan(
        &self,
        resource: &Resource<Spec>,
        observed: &Observed,
        report: &Report<Entries>,
        plan: &mut Plan<Self>,
    ) -> Result<(), Stall> {
        let spec = &resource.spec;
        let password =
            plan.require("InputReady", check(spec, observed).and_then(|()| user_password(spec, observed)))?;
        let found = answer(observed, report, plan);
        let found = plan.require("KeystoneAPIReady", found)?;
        plan.status.service_id = found.service.as_ref().map(|service| service.id.clone());
        let former = if is_external(observed) { Vec::new() } else { former_users::enabled(resource, observed, found) };
        plan.status.users = former.iter().map(|user| &user.name).chain([&spec.service_user]).cloned().collect();
        for (condition, step) in [
            ("KeystoneServiceOSServiceReady", Ok(service_step(spec, found))),
            (
                "KeystoneServiceOSUserReady",
                may_set_password(spec, observed, found).map(|()| user_step(spec, &password, found)),
            ),
        ] {
            let outcome = step.and_then(|step| step.map_or(Ok(()), |step| Err(wait_for_step(plan, step))));
            plan.require(condition, outcome)?;
        }
        if let Some(user) = former.first().filter(|_| !former_users::may_be_needed(spec, observed)) {
            plan.step(former_users::disable(user));
        }
        Ok(())
    }

    fn finalize(
        &self,
        resource: &Resource<Spec>,
        observed: &Observed,
        report: &Report<Entries>,
        plan: &mut Plan<Self>,
    ) {
        let (spec, registered) = (&resource.spec, plan.status.service_id.is_some());
        let own = (KEYSTONE_SERVICE, &*resource.name);
        if is_external(observed) {
            return;
        }
        let Some(found) = answer_for_cleanup(observed, own, report, registered, plan) else { return };
        for user in former_users::enabled(resource, observed, found) {
            plan.step(former_users::disable(user));
        }
        if check(spec, observed).is_err() {
            return;
        }
        let others = || deletion::others_in_use(observed, KEYSTONE_SERVICE, &resource.name).map(spec_of::<Names>);
        let (user, service) = (&spec.service_user, &spec.service_name);
        for (kind, name, entry, is_shared) in [
            ("user", user, &found.user, others().any(|other| other.service_user == *user)),
            ("service", service, &found.service, others().any(|other| other.service_name == *service)),
        ] {
            if let Some(entry) = entry.as_ref().filter(|_| !is_shared) {
                let path = [&*format!("{kind}s"), &entry.id];
                plan.step(Step::new(format!("delete the {kind} {name:?}"), Method::DELETE, &path, None));
            }
        }
    }
}

/// Other regions have the same services and users there, so none is deleted, disabled or given another password.
fn is_external(observed: &Observed) -> bool {
    observed.neighbours(KEYSTONE_API).any(|keystone| keystone["spec"]["externalKeystoneAPI"] == true)
}

fn may_set_password(spec: &Spec, observed: &Observed, found: &Entries) -> Outcome {
    let remedy = format!(
        "the external Keystone has another password for {:?}; use that one, or another user",
        spec.service_user
    );
    ensure(!(found.wrong_password && is_external(observed)), "spec.secret", remedy)
}

/// Keystone's own entry and its administrator are not ours to reset or delete.
fn check(spec: &Spec, observed: &Observed) -> Outcome {
    ensure_name(&spec.service_name, "spec.serviceName")?;
    ensure_name(&spec.service_type, "spec.serviceType")?;
    ensure_name(&spec.service_user, "spec.serviceUser")?;
    ensure(spec.service_name != "keystone", "spec.serviceName", "Keystone registers itself; choose another name")?;
    let is_admin = Access::find(observed).is_ok_and(|access| access.user.eq_ignore_ascii_case(&spec.service_user));
    ensure(!is_admin, "spec.serviceUser", "that is the administrator; choose another name")
}

pub fn user_password(spec: &Spec, observed: &Observed) -> Outcome<String> {
    password(observed, "spec.secret", &spec.secret, &spec.password_selector)
}

fn service_step(spec: &Spec, found: &Entries) -> Option<Step> {
    let (name, enabled) = (&spec.service_name, spec.enabled.or(Some(true)));
    let (kind, description) = (Some(spec.service_type.clone()), Some(spec.service_description.clone()));
    let body = Some(json!({"service": {"name": name, "type": kind, "description": description, "enabled": enabled}}));
    match &found.service {
        None => Some(Step::new(format!("register the service {name:?}"), Method::POST, &["services"], body)),
        Some(live) if live.r#type == kind && live.description == description && live.enabled == enabled => None,
        Some(service) => {
            Some(Step::new(format!("update the service {name:?}"), Method::PATCH, &["services", &service.id], body))
        }
    }
}

fn user_step(spec: &Spec, password: &str, found: &Entries) -> Option<Step> {
    let name: &str = &spec.service_user;
    let create = |kind: &str, name: &str, mut fields: Value| {
        fields["name"] = name.into();
        let body = Some(json!({kind: fields}));
        Some(Step::new(format!("create the {kind} {name:?}"), Method::POST, &[&format!("{kind}s")], body))
    };
    let Some(project) = &found.project else { return create("project", PROJECT, json!({"domain_id": "default"})) };
    let Some(user) = &found.user else {
        let fields = json!({"domain_id": "default", "default_project_id": project.id, "password": password});
        return create("user", name, fields);
    };
    if let Some(role) = ROLES.into_iter().find(|role| found.granted.iter().all(|granted| granted.name != *role)) {
        let Some(known) = found.roles.iter().find(|known| known.name == role) else {
            return create("role", role, json!({}));
        };
        let path = ["projects", &project.id, "users", &user.id, "roles", &known.id];
        return Some(Step::new(format!("give the user {name:?} the role {role:?}"), Method::PUT, &path, None));
    }
    let reset = json!({"user": {"password": password, "enabled": true}});
    found.wrong_password.then(|| {
        Step::new(format!("set the password of the user {name:?}"), Method::PATCH, &["users", &user.id], Some(reset))
    })
}

impl Driver<Spec> for Session {
    type Report = Report<Entries>;
    type Step = Step;

    async fn observe(&mut self, resource: &Resource<Spec>, observed: &Observed, dialer: &Dialer) -> Self::Report {
        let (spec, access) = (&resource.spec, Access::find(observed).ok()?);
        let password = user_password(spec, observed).ok();
        let asking = async {
            self.open(dialer, observed, &resource.namespace, access).await?;
            let mut found = Entries {
                service: self.service(&spec.service_name).await?,
                project: self.find("projects", PROJECT).await?,
                roles: self.list(&["roles"], &[]).await?,
                user: self.find("users", &spec.service_user).await?,
                granted: Vec::new(),
                former: Vec::new(),
                wrong_password: false,
            };
            for name in former_users::names(resource) {
                found.former.extend(self.find("users", name).await?);
            }
            if let Some((project, user)) = found.project.as_ref().zip(found.user.as_ref()) {
                found.granted = self.list(&["projects", &project.id, "users", &user.id, "roles"], &[]).await?;
            }
            if let Some(password) = password.filter(|_| found.granted.len() >= ROLES.len()) {
                found.wrong_password = !self.accepts(&spec.service_user, &password).await?;
            }
            Ok(found)
        };
        Some(asking.await)
    }

    async fn perform(&mut self, step: &Step) -> Result<(), impl Display> {
        Session::perform(self, step).await
    }
}
