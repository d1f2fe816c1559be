//! `KeystoneEndpoint`: some of a service's URLs. Several can share a service, each with interfaces of its own.

use std::collections::BTreeMap;
use std::fmt::Display;

use evenkeel::{Blocked, Definition, Dialer, Driver, Kind, Observed, Operator, Plan, Resource, Stall};
use evenkeel_blocks::json::{is_terminating, seniority, text};
use reqwest::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::service::id;
use super::session::{Access, Session, Step};
use super::{Report, answer, last_answer, take};
use crate::checklist::{Checklist, Outcome, ensure, requested};
use crate::endpoints::is_url;
use crate::kinds::{CONTROL_PLANE, KEYSTONE_API, KEYSTONE_ENDPOINT, KEYSTONE_SERVICE};

pub struct Endpoints;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    #[schemars(extend("x-kubernetes-validations" = [
        {"rule": "self == oldSelf", "message": "make another endpoint instead"},
    ]))]
    pub(super) service_name: String,
    /// URLs by interface: admin, internal or public.
    endpoints: BTreeMap<String, String>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Status {
    #[serde(rename = "serviceID")]
    service_id: Option<String>,
    /// By interface. Keystone does not know whose an endpoint is, so this is the only record of that.
    #[serde(rename = "endpointIDs")]
    endpoint_ids: BTreeMap<String, String>,
    endpoints: Vec<Registered>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Registered {
    interface: String,
    url: String,
    id: String,
}

/// What Keystone has of one service, in all regions.
pub struct Entries {
    pub(super) service_id: Option<String>,
    pub(super) region: String,
    pub(super) endpoints: Vec<Value>,
}

impl Entries {
    fn is_in_region(&self, endpoint: &Value) -> bool {
        endpoint["region_id"] == *self.region
    }

    /// The endpoint to keep for an interface. One of ours in another region is to be moved.
    fn kept(&self, name: &str, status: &Status) -> Option<&Value> {
        let rank = |endpoint: &&Value| (self.is_in_region(endpoint), is_recorded(status, endpoint));
        self.endpoints
            .iter()
            .filter(|endpoint| interface(endpoint) == name && rank(endpoint) != (false, false))
            .max_by_key(rank)
    }
}

impl Operator for Endpoints {
    type Spec = Spec;
    type Status = Status;
    type Driver = Session;

    fn definition(&self) -> Definition {
        Definition::new(KEYSTONE_ENDPOINT)
            .inputs([Kind::SECRET, Kind::SERVICE])
            .neighbours([CONTROL_PLANE, KEYSTONE_API, KEYSTONE_SERVICE, KEYSTONE_ENDPOINT])
            .conditions(["InputReady", "KeystoneAPIReady", "KeystoneServiceOSEndpointsReady"])
            .finalizes()
    }

    fn plan(
        &self,
        resource: &Resource<Spec>,
        observed: &Observed,
        report: &Report<Entries>,
        plan: &mut Plan<Self>,
    ) -> Result<(), Stall> {
        if plan.require("InputReady", check(resource, observed)).is_some() {
            let found: Outcome<&Entries> = answer(observed, report, plan);
            if let Some(found) = plan.require("KeystoneAPIReady", found) {
                let outcome: Outcome = converge(resource, observed, found, plan);
                plan.check("KeystoneServiceOSEndpointsReady", outcome);
            }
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
        let (own, registered) = ((KEYSTONE_ENDPOINT, &*resource.name), !plan.status.endpoint_ids.is_empty());
        let Some(found) = last_answer(observed, own, report, registered, plan) else { return };
        for endpoint in &found.endpoints {
            // It may have been made just before a crash, and never have reached status.
            let is_ours: bool = is_recorded(&plan.status, endpoint)
                || (found.is_in_region(endpoint)
                    && resource.spec.endpoints.get(interface(endpoint)).is_some_and(|url| endpoint["url"] == **url));
            if is_ours
                && resource.spec.service_name != "keystone"
                && heirs(resource, observed, interface(endpoint)).next().is_none()
            {
                plan.step(removal(endpoint));
            }
        }
    }
}

fn check(resource: &Resource<Spec>, observed: &Observed) -> Outcome {
    ensure(
        resource.spec.service_name != "keystone",
        "spec.serviceName",
        "Keystone registers itself; choose another name",
    )?;
    let own: Option<&Value> = observed.neighbour(KEYSTONE_ENDPOINT, &resource.name);
    for (interface, url) in &resource.spec.endpoints {
        ensure(
            ["admin", "internal", "public"].contains(&&**interface),
            "spec.endpoints",
            "write admin, internal or public as keys",
        )?;
        let field: String = format!("spec.endpoints.{interface}");
        ensure(is_url(url), &field, "write an http or https URL")?;
        let is_earlier = |other: &&Value| own.is_none_or(|own| seniority(other) < seniority(own));
        if let Some(earlier) = heirs(resource, observed, interface).find(is_earlier) {
            let earlier: &str = text(&earlier["metadata"]["name"]);
            return Err(Blocked::pending(
                "InvalidSpec",
                format!("{field}: {KEYSTONE_ENDPOINT}/{earlier} has it; remove one"),
            ));
        }
    }
    Ok(())
}

fn converge(resource: &Resource<Spec>, observed: &Observed, found: &Entries, plan: &mut Plan<Endpoints>) -> Outcome {
    let spec: &Spec = &resource.spec;
    // Reading them subscribes to them, so the service's registration wakes us.
    let has_resource: bool =
        observed.neighbours(KEYSTONE_SERVICE).any(|other| other["spec"]["serviceName"] == *spec.service_name);
    let service_id: &String = found.service_id.as_ref().ok_or_else(|| match has_resource {
        true => requested(format!("waiting for the service {:?} to be registered", spec.service_name)),
        false => {
            Blocked::pending("InputMissing", "spec.serviceName: no such service; create its KeystoneService".to_owned())
        }
    })?;
    let ours: Vec<&Value> = spec.endpoints.keys().filter_map(|name| found.kept(name, &plan.status)).collect();
    let is_dropped = |endpoint: &&Value| {
        is_recorded(&plan.status, endpoint)
            && !ours.contains(endpoint)
            && heirs(resource, observed, interface(endpoint)).next().is_none()
    };
    if let Some(dropped) = found.endpoints.iter().find(is_dropped) {
        return Err(take(plan, removal(dropped)));
    }
    let register = |e: &Value| Registered {
        interface: interface(e).to_owned(),
        url: text(&e["url"]).to_owned(),
        id: id(e).to_owned(),
    };
    let endpoints: Vec<Registered> = ours.iter().copied().map(register).collect();
    let endpoint_ids: BTreeMap<String, String> =
        endpoints.iter().map(|e| (e.interface.clone(), e.id.clone())).collect();
    plan.status = Status { service_id: Some(service_id.clone()), endpoint_ids, endpoints };

    for (name, url) in &spec.endpoints {
        let wanted: Value = json!({
            "service_id": service_id,
            "region_id": found.region,
            "interface": name,
            "url": url,
            "enabled": true,
        });
        let (description, body) =
            (format!("set the {name} endpoint of {:?}", spec.service_name), Some(json!({"endpoint": wanted})));
        match ours.iter().find(|endpoint| interface(endpoint) == name) {
            Some(endpoint)
                if endpoint["url"] == **url && endpoint["enabled"] == true && found.is_in_region(endpoint) => {}
            Some(endpoint) => {
                return Err(take(plan, Step::new(description, Method::PATCH, &["endpoints", id(endpoint)], body)));
            }
            None => return Err(take(plan, Step::new(description, Method::POST, &["endpoints"], body))),
        }
    }
    Ok(())
}

/// The other resources that want this interface of the same service.
fn heirs<'a>(
    resource: &'a Resource<Spec>,
    observed: &'a Observed,
    interface: &'a str,
) -> impl Iterator<Item = &'a Value> {
    observed.neighbours(KEYSTONE_ENDPOINT).filter(move |other| {
        let wants_it: bool = other["spec"]["serviceName"] == *resource.spec.service_name
            && other["spec"]["endpoints"][interface].is_string();
        wants_it && other["metadata"]["name"] != resource.name && !is_terminating(other)
    })
}

fn is_recorded(status: &Status, endpoint: &Value) -> bool {
    status.endpoint_ids.values().any(|recorded| recorded == id(endpoint))
}

fn interface(endpoint: &Value) -> &str {
    text(&endpoint["interface"])
}

fn removal(endpoint: &Value) -> Step {
    Step::new(
        format!("delete the {} endpoint", interface(endpoint)),
        Method::DELETE,
        &["endpoints", id(endpoint)],
        None,
    )
}

impl Driver<Spec> for Session {
    type Report = Report<Entries>;
    type Step = Step;

    async fn observe(&mut self, resource: &Resource<Spec>, observed: &Observed, dialer: &Dialer) -> Self::Report {
        let access: Access = Access::find(observed).ok()?;
        let region: String = access.region.clone();
        let asking = async {
            self.open(dialer, observed, &resource.namespace, access).await?;
            let services: Vec<Value> = self.list(&["services"], &[]).await?;
            let service_id: Option<&str> =
                services.iter().find(|service| service["name"] == *resource.spec.service_name).map(id);
            let mut endpoints: Vec<Value> = self.list(&["endpoints"], &[]).await?;
            endpoints.retain(|endpoint| endpoint["service_id"].as_str() == service_id);
            endpoints.sort_by(|a, b| (interface(a), id(a)).cmp(&(interface(b), id(b))));
            Ok(Entries { service_id: service_id.map(str::to_owned), region, endpoints })
        };
        Some(asking.await)
    }

    async fn perform(&mut self, step: &Step) -> Result<(), impl Display> {
        Session::perform(self, step).await
    }
}
