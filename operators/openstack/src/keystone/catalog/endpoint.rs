//! `KeystoneEndpoint`: some of a service's URLs. Several can share a service, each with interfaces of its own.

use std::fmt::Display;

use evenkeel::{Blocked, Definition, Dialer, Driver, Kind, Observed, Operator, Plan, Resource, Stall};
use evenkeel_blocks::build::Strings;
use evenkeel_blocks::json::{is_terminating, name, seniority};
use evenkeel_blocks::partial::spec_of;
use reqwest::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::service::Names;
use super::session::{Access, Session, Step};
use super::{Report, answer, answer_for_cleanup};
use crate::checks::{Conditions, Outcome, ensure, requested, wait_for_step};
use crate::endpoints::is_url;
use crate::kinds::{CONTROL_PLANE, KEYSTONE_API, KEYSTONE_ENDPOINT, KEYSTONE_SERVICE};

pub struct Endpoints;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    #[schemars(extend("x-kubernetes-validations" = [
        {"rule": "self == oldSelf", "message": "this cannot change; make another KeystoneEndpoint"},
    ]))]
    pub service_name: String,
    /// URLs by interface: admin, internal or public.
    endpoints: Strings,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Status {
    #[serde(rename = "serviceID")]
    service_id: Option<String>,
    /// By interface. Keystone does not know whose an endpoint is, so this is the only record of that.
    #[serde(rename = "endpointIDs")]
    endpoint_ids: Strings,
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
    pub service_id: Option<String>,
    pub region: String,
    pub endpoints: Vec<Endpoint>,
}

/// An endpoint in Keystone.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Endpoint {
    id: String,
    service_id: String,
    region_id: Option<String>,
    interface: String,
    url: String,
    enabled: bool,
}

impl Entries {
    fn is_in_region(&self, endpoint: &Endpoint) -> bool {
        endpoint.region_id.as_ref() == Some(&self.region)
    }

    /// The endpoint to keep for an interface. One of ours in another region is to be moved.
    fn kept(&self, interface: &str, status: &Status) -> Option<&Endpoint> {
        let rank = |endpoint: &&Endpoint| (self.is_in_region(endpoint), is_recorded(status, endpoint));
        self.endpoints.iter().filter(|e| e.interface == interface && rank(e) != (false, false)).max_by_key(rank)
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
        plan.require("InputReady", check(resource, observed))?;
        let found = answer(observed, report, plan);
        let outcome = converge(resource, observed, plan.require("KeystoneAPIReady", found)?, plan);
        plan.check("KeystoneServiceOSEndpointsReady", outcome);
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
        let Some(found) = answer_for_cleanup(observed, own, report, registered, plan) else { return };
        for endpoint in found.endpoints.iter().filter(|_| resource.spec.service_name != "keystone") {
            // It may have been made just before a crash, and never have reached status.
            let is_wanted = resource.spec.endpoints.get(&endpoint.interface) == Some(&endpoint.url);
            let is_ours = is_recorded(&plan.status, endpoint) || (found.is_in_region(endpoint) && is_wanted);
            if is_ours && others_wanting(resource, observed, &endpoint.interface).is_empty() {
                plan.step(removal(endpoint));
            }
        }
    }
}

fn check(resource: &Resource<Spec>, observed: &Observed) -> Outcome {
    let Spec { service_name, endpoints } = &resource.spec;
    ensure(service_name != "keystone", "spec.serviceName", "Keystone registers itself; choose another name")?;
    let own = observed.neighbour(KEYSTONE_ENDPOINT, &resource.name);
    for (interface, url) in endpoints {
        let is_known = ["admin", "internal", "public"].contains(&&**interface);
        ensure(is_known, "spec.endpoints", "write admin, internal or public as keys")?;
        let field = format!("spec.endpoints.{interface}");
        ensure(is_url(url), &field, "write an http or https URL")?;
        let is_earlier = |other: &&Value| own.is_none_or(|own| seniority(other) < seniority(own));
        if let Some(earlier) = others_wanting(resource, observed, interface).into_iter().find(is_earlier) {
            let remedy = format!("{field}: {KEYSTONE_ENDPOINT}/{} has it; remove one", name(earlier));
            return Err(Blocked::pending("InvalidSpec", remedy));
        }
    }
    Ok(())
}

fn converge(resource: &Resource<Spec>, observed: &Observed, found: &Entries, plan: &mut Plan<Endpoints>) -> Outcome {
    let Spec { service_name, endpoints: urls } = &resource.spec;
    // Reading them subscribes to them, so the service's registration wakes us.
    let mut services = observed.neighbours(KEYSTONE_SERVICE).map(spec_of::<Names>);
    let service_id =
        found.service_id.as_ref().ok_or_else(|| match services.any(|s| s.service_name == *service_name) {
            true => requested(format!("waiting for the service {service_name:?} to be registered")),
            false => Blocked::pending("InputMissing", "spec.serviceName: no such service; create its KeystoneService"),
        })?;
    let ours = Vec::from_iter(urls.keys().filter_map(|interface| found.kept(interface, &plan.status)));
    let is_dropped = |endpoint: &&Endpoint| {
        is_recorded(&plan.status, endpoint)
            && !ours.contains(endpoint)
            && others_wanting(resource, observed, &endpoint.interface).is_empty()
    };
    if let Some(dropped) = found.endpoints.iter().find(is_dropped) {
        return Err(wait_for_step(plan, removal(dropped)));
    }
    let register = |e: &&Endpoint| Registered { interface: e.interface.clone(), url: e.url.clone(), id: e.id.clone() };
    let endpoints = ours.iter().map(register).collect();
    let endpoint_ids = ours.iter().map(|e| (e.interface.clone(), e.id.clone())).collect();
    plan.status = Status { service_id: Some(service_id.clone()), endpoint_ids, endpoints };

    for (interface, url) in urls {
        let (method, path) = match ours.iter().find(|endpoint| endpoint.interface == *interface) {
            Some(endpoint) if endpoint.url == *url && endpoint.enabled && found.is_in_region(endpoint) => continue,
            Some(endpoint) => (Method::PATCH, vec!["endpoints", &endpoint.id]),
            None => (Method::POST, vec!["endpoints"]),
        };
        let body = json!({"endpoint": {
            "service_id": service_id, "region_id": found.region, "interface": interface, "url": url, "enabled": true,
        }});
        let description = format!("set the {interface} endpoint of {service_name:?}");
        return Err(wait_for_step(plan, Step::new(description, method, &path, Some(body))));
    }
    Ok(())
}

/// The other resources that want this interface of the same service.
fn others_wanting<'a>(resource: &Resource<Spec>, observed: &'a Observed, interface: &str) -> Vec<&'a Value> {
    let wants = |spec: Spec| spec.service_name == resource.spec.service_name && spec.endpoints.contains_key(interface);
    let others = observed.neighbours(KEYSTONE_ENDPOINT).filter(|other| name(other) != resource.name);
    others.filter(|other| !is_terminating(other) && wants(spec_of(other))).collect()
}

fn is_recorded(status: &Status, endpoint: &Endpoint) -> bool {
    status.endpoint_ids.values().any(|recorded| *recorded == endpoint.id)
}

fn removal(Endpoint { id, interface, .. }: &Endpoint) -> Step {
    Step::new(format!("delete the {interface} endpoint"), Method::DELETE, &["endpoints", id], None)
}

impl Driver<Spec> for Session {
    type Report = Report<Entries>;
    type Step = Step;

    async fn observe(&mut self, resource: &Resource<Spec>, observed: &Observed, dialer: &Dialer) -> Self::Report {
        let access = Access::find(observed).ok()?;
        let region = access.region.clone();
        let asking = async {
            self.open(dialer, observed, &resource.namespace, access).await?;
            let service_id = self.service(&resource.spec.service_name).await?.map(|service| service.id);
            let mut endpoints = self.list::<Endpoint>(&["endpoints"], &[]).await?;
            endpoints.retain(|endpoint| Some(&endpoint.service_id) == service_id.as_ref());
            endpoints.sort_by(|a, b| (&a.interface, &a.id).cmp(&(&b.interface, &b.id)));
            Ok(Entries { service_id, region, endpoints })
        };
        Some(asking.await)
    }

    async fn perform(&mut self, step: &Step) -> Result<(), impl Display> {
        Session::perform(self, step).await
    }
}
