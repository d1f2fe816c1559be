//! `KeystoneService`: an entry in the catalog, and the user that the service logs in as.

use std::collections::BTreeSet;
use std::fmt::Display;

use evenkeel::{Definition, Dialer, Driver, Kind, Observed, Operator, Plan, Resource, Stall};
use evenkeel_blocks::json::text;
use reqwest::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::session::{Access, Session, Step};
use super::{Report, answer, former_users, last_answer, take};
use crate::checklist::{Checklist, Outcome, ensure, password};
use crate::deletion;
use crate::keystone::{NAME_REMEDY, is_name};
use crate::kinds::{CONTROL_PLANE, GLANCE_API, KEYSTONE_API, KEYSTONE_SERVICE};

const PROJECT: &str = "service";
const ROLES: [&str; 2] = ["admin", "service"];

pub struct Services;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    #[schemars(extend("x-kubernetes-validations" = [
        {"rule": "self == oldSelf", "message": "make another service instead"},
    ]))]
    pub(super) service_name: String,
    service_type: String,
    #[serde(default)]
    service_description: String,
    enabled: Option<bool>,
    pub(super) service_user: String,
    secret: String,
    /// The key of the user's password in that Secret.
    password_selector: String,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Status {
    #[serde(rename = "serviceID")]
    service_id: Option<String>,
    /// Its user, and earlier ones that are still to be disabled.
    users: BTreeSet<String>,
}

/// What Keystone has of one service.
pub struct Entries {
    pub(super) service: Option<Value>,
    pub(super) project: Option<Value>,
    pub(super) roles: Vec<Value>,
    pub(super) user: Option<Value>,
    pub(super) granted: Vec<Value>,
    pub(super) former: Vec<Value>,
    /// Only a login can tell, and that is slow, so it is tried last.
    pub(super) wrong_password: bool,
}

impl Operator for Services {
    type Spec = Spec;
    type Status = Status;
    type Driver = Session;

    fn definition(&self) -> Definition {
        Definition::new(KEYSTONE_SERVICE)
            .inputs([Kind::SECRET, Kind::SERVICE])
            .neighbours([CONTROL_PLANE, GLANCE_API, KEYSTONE_API, KEYSTONE_SERVICE])
            .conditions([
                "InputReady",
                "KeystoneAPIReady",
                "KeystoneServiceOSServiceReady",
                "KeystoneServiceOSUserReady",
            ])
            .finalizes()
    }

    fn plan(
        &self,
        resource: &Resource<Spec>,
        observed: &Observed,
        report: &Report<Entries>,
        plan: &mut Plan<Self>,
    ) -> Result<(), Stall> {
        converge(resource, observed, report, plan);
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
        let Some(found) = last_answer(observed, (KEYSTONE_SERVICE, &resource.name), report, registered, plan) else {
            return;
        };
        for user in former_users::enabled(resource, observed, found) {
            plan.step(former_users::disable(user));
        }
        if check(spec, observed).is_err() {
            return;
        }
        let is_shared = |field: &str, value: &str| {
            let mut others =
                observed.neighbours(KEYSTONE_SERVICE).filter(|other| other["metadata"]["name"] != resource.name);
            others.any(|other| other["spec"][field] == value && deletion::is_in_use(other))
        };
        let entries = [
            ("user", "serviceUser", &spec.service_user, &found.user),
            ("service", "serviceName", &spec.service_name, &found.service),
        ];
        for (kind, field, name, entry) in entries {
            if let Some(entry) = entry.as_ref().filter(|_| !is_shared(field, name)) {
                plan.step(Step::new(
                    format!("delete the {kind} {name:?}"),
                    Method::DELETE,
                    &[&format!("{kind}s"), id(entry)],
                    None,
                ));
            }
        }
    }
}

fn converge(
    resource: &Resource<Spec>,
    observed: &Observed,
    report: &Report<Entries>,
    plan: &mut Plan<Services>,
) -> Option<()> {
    let spec: &Spec = &resource.spec;
    let password: String =
        plan.require("InputReady", check(spec, observed).and_then(|()| user_password(spec, observed)))?;
    let found: Outcome<&Entries> = answer(observed, report, plan);
    let found: &Entries = plan.require("KeystoneAPIReady", found)?;
    plan.status.service_id = found.service.as_ref().map(|service| id(service).to_owned());
    let former: Vec<&Value> = former_users::enabled(resource, observed, found);
    plan.status.users =
        former.iter().map(|user| text(&user["name"])).chain([&*spec.service_user]).map(str::to_owned).collect();
    for (condition, step) in [
        ("KeystoneServiceOSServiceReady", service_step(spec, found)),
        ("KeystoneServiceOSUserReady", user_step(spec, &password, found)),
    ] {
        let outcome: Outcome = step.map_or(Ok(()), |step| Err(take(plan, step)));
        plan.require(condition, outcome)?;
    }
    if let Some(user) = former.first().filter(|_| !former_users::may_be_needed(spec, observed)) {
        plan.step(former_users::disable(user));
    }
    Some(())
}

/// Keystone's own entry and its administrator are not ours to reset or delete.
fn check(spec: &Spec, observed: &Observed) -> Outcome {
    for (field, name) in
        [("serviceName", &spec.service_name), ("serviceType", &spec.service_type), ("serviceUser", &spec.service_user)]
    {
        ensure(is_name(name), &format!("spec.{field}"), NAME_REMEDY)?;
    }
    ensure(spec.service_name != "keystone", "spec.serviceName", "Keystone registers itself; choose another name")?;
    let is_admin: bool =
        Access::find(observed).is_ok_and(|access| access.user.eq_ignore_ascii_case(&spec.service_user));
    ensure(!is_admin, "spec.serviceUser", "that is the administrator; choose another name")
}

pub(super) fn user_password(spec: &Spec, observed: &Observed) -> Outcome<String> {
    password(observed, "spec.secret", &spec.secret, &spec.password_selector)
}

fn service_step(spec: &Spec, found: &Entries) -> Option<Step> {
    let (name, enabled) = (&spec.service_name, spec.enabled.unwrap_or(true));
    let wanted: Value =
        json!({"name": name, "type": spec.service_type, "description": spec.service_description, "enabled": enabled});
    let body: Option<Value> = Some(json!({"service": wanted}));
    match &found.service {
        None => Some(Step::new(format!("register the service {name:?}"), Method::POST, &["services"], body)),
        Some(service) if ["type", "description", "enabled"].iter().all(|field| service[field] == wanted[field]) => None,
        Some(service) => {
            Some(Step::new(format!("update the service {name:?}"), Method::PATCH, &["services", id(service)], body))
        }
    }
}

fn user_step(spec: &Spec, password: &str, found: &Entries) -> Option<Step> {
    let name: &str = &spec.service_user;
    let create = |kind: &str, name: &str, mut fields: Value| {
        fields["name"] = name.into();
        Some(Step::new(
            format!("create the {kind} {name:?}"),
            Method::POST,
            &[&format!("{kind}s")],
            Some(json!({kind: fields})),
        ))
    };
    let Some(project) = &found.project else { return create("project", PROJECT, json!({"domain_id": "default"})) };
    let Some(user) = &found.user else {
        return create(
            "user",
            name,
            json!({"domain_id": "default", "default_project_id": id(project), "password": password}),
        );
    };
    if let Some(role) = ROLES.into_iter().find(|role| found.granted.iter().all(|granted| granted["name"] != *role)) {
        let Some(known) = found.roles.iter().find(|known| known["name"] == role) else {
            return create("role", role, json!({}));
        };
        let path: [&str; 6] = ["projects", id(project), "users", id(user), "roles", id(known)];
        return Some(Step::new(format!("give the user {name:?} the role {role:?}"), Method::PUT, &path, None));
    }
    let reset: Value = json!({"user": {"password": password, "enabled": true}});
    found.wrong_password.then(|| {
        Step::new(format!("set the password of the user {name:?}"), Method::PATCH, &["users", id(user)], Some(reset))
    })
}

pub(super) fn id(entry: &Value) -> &str {
    text(&entry["id"])
}

impl Driver<Spec> for Session {
    type Report = Report<Entries>;
    type Step = Step;

    async fn observe(&mut self, resource: &Resource<Spec>, observed: &Observed, dialer: &Dialer) -> Self::Report {
        let (spec, access) = (&resource.spec, Access::find(observed).ok()?);
        let password: Option<String> = user_password(spec, observed).ok();
        let asking = async {
            self.open(dialer, observed, &resource.namespace, access).await?;
            let mut found = Entries {
                service: self
                    .list(&["services"], &[])
                    .await?
                    .into_iter()
                    .find(|service| service["name"] == *spec.service_name),
                project: self.list(&["projects"], &[("name", PROJECT), ("domain_id", "default")]).await?.pop(),
                roles: self.list(&["roles"], &[]).await?,
                user: self.list(&["users"], &[("name", &spec.service_user), ("domain_id", "default")]).await?.pop(),
                granted: Vec::new(),
                former: Vec::new(),
                wrong_password: false,
            };
            for name in former_users::names(resource) {
                found.former.extend(self.list(&["users"], &[("name", name), ("domain_id", "default")]).await?);
            }
            if let Some((project, user)) = found.project.as_ref().zip(found.user.as_ref()) {
                found.granted = self.list(&["projects", id(project), "users", id(user), "roles"], &[]).await?;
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
