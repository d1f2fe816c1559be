//! One API of one child: its Services are found by label, and its certificates and URL go back in one write.

use std::collections::{BTreeMap, BTreeSet};

use evenkeel::{Blocked, Kind};
use evenkeel_blocks::build::Strings;
use evenkeel_blocks::certificates::Usage;
use evenkeel_blocks::exposure::Backend;
use evenkeel_blocks::json::{annotation, is_terminating, label, name, text};
use evenkeel_blocks::{certificates, dns};
use serde_json::{Value, json};

use super::part::Part;
use super::paths::{self, Place};
use super::row::{Api, Service, Shape};
use super::spec::{RouteOverride, Section};
use super::trust::{BUNDLE, Ca};
use super::{Planner, route};
use crate::checks::{Conditions, HOLD, Outcome, ensure, requested};
use crate::endpoints::{INTERNAL, PUBLIC};

const SERVICE_LABEL: &str = "osctlplane-service";
const MAX_NAMES: usize = 100;

/// One of an API's Services, and the paths of its settings in the API's part of the template.
struct Endpoint {
    role: &'static str,
    overrides: String,
    secret: String,
}

/// One API, for one key if its path has a `*`.
pub struct Instance<'a> {
    pub service: &'a Service,
    api: &'a Api,
    place: Place,
    labels: Strings,
    endpoints: Vec<Endpoint>,
    /// Its part of the template, as the user wrote it.
    written: Value,
    pub timeout: u64,
    will_be_routed: bool,
    pub route: Option<&'a RouteOverride>,
    pub route_field: String,
}

/// Refuses what the back end could not route, before any certificate restarts a pod.
pub fn check_routes(planner: &Planner<'_>, part: &Part<'_>) -> Outcome {
    if !matches!(planner.settings.exposure.backend, Some(Backend::Ingress { .. })) {
        return Ok(());
    }
    for instance in instances(part, &mut part.section.map(Section::route_overrides).unwrap_or_default()) {
        let Some(public) = instance.endpoints.iter().find(|endpoint| endpoint.role == PUBLIC) else { continue };
        let site = route::site(planner, &instance, &instance.default_service(public))?;
        let remedy = "an Ingress cannot encrypt again on the way to the pod; start evenkeel with --gateway, or write \
                      edge here to leave that one link in the clear";
        let is_encrypted = planner.trust.pod_level && site.is_some_and(|site| route::reaches_pod_by_tls(&site));
        ensure(!is_encrypted, &format!("{}.route.spec.tls.termination", instance.route_field), remedy)?;
    }
    Ok(())
}

fn instances<'a>(part: &Part<'a>, routes: &mut BTreeMap<String, &'a RouteOverride>) -> Vec<Instance<'a>> {
    let places = |api: &'a Api| paths::places(&part.spec, api.at).into_iter().map(move |place| (api, place));
    let present =
        part.service.apis.iter().flat_map(places).filter(|(api, place)| paths::holds(&part.spec, api.when, &place.key));
    present.map(|(api, place)| Instance::new(part, api, place, routes)).collect()
}

/// Gives each API its labels and, once all exist, its certificates and URLs. Returns the APIs that must not
/// start yet. The error is the path of something in the spec that is not an object.
pub fn configure_all(planner: &mut Planner<'_>, child: &mut Part<'_>) -> Result<Vec<String>, String> {
    let service = child.service;
    let live = planner.observed.child(service.kind, &child.name).unwrap_or(&Value::Null);
    let mut routes = child.section.map(Section::route_overrides).unwrap_or_default();
    let (mut held, mut outcomes, mut is_routed) = (Vec::new(), Vec::new(), false);
    for instance in instances(child, &mut routes) {
        let part = paths::entry(&mut child.spec, &instance.place.path)?;
        let inside = |path: String| format!(".{}{path}", instance.place.path.join(".")).replace("..", ".");
        let mut set =
            |path: &str, value: Value| paths::entry(part, path.split('.')).map(|entry| *entry = value).map_err(inside);
        set("tls.caBundleSecretName", BUNDLE.into())?;
        for (endpoint, (name, value)) in
            instance.endpoints.iter().flat_map(|endpoint| instance.labels.iter().map(move |label| (endpoint, label)))
        {
            set(&format!("{}.metadata.labels.{name}", endpoint.overrides), value.as_str().into())?;
        }

        let outcome = instance.configure(planner, &mut is_routed);
        let running = paths::get(&live["spec"], &instance.place.path);
        // What it runs with stays until all that replaces it is there.
        let carried = instance.settings().map(|path| (paths::get(running, path.split('.')).clone(), path));
        let carried: BTreeMap<String, Value> =
            carried.filter(|(value, _)| !value.is_null()).map(|(value, path)| (path, value)).collect();
        for (path, value) in outcome.as_ref().unwrap_or(&carried) {
            set(path, value.clone())?;
        }
        if outcome.is_err() {
            let name = if instance.place.key.is_empty() { "true" } else { &instance.place.key };
            if running.is_null() || annotation(live, HOLD).unwrap_or_default().split(',').any(|held| held == name) {
                held.push(name.to_owned());
            } else if !carried.is_empty() && instance.endpoints.iter().any(|e| instance.find(planner, e).is_err()) {
                // Its certificates and its route are named after a Service that is missing.
                planner.plan.hold_rest();
            }
        }
        outcomes.push(outcome.map(drop));
    }
    for (unused, _) in routes.iter().filter(|(_, route)| route.is_set()) {
        planner.plan.unsupported(format!("spec.{}.{unused}", service.section));
    }
    match (service.exposed, Blocked::worst(outcomes)) {
        (None, _) => {}
        (Some(condition), Ok(())) if !is_routed => planner.plan.omit_condition(condition),
        (Some(condition), outcome) => _ = planner.plan.check(condition, outcome),
    }
    Ok(held)
}

impl<'a> Instance<'a> {
    fn new(part: &Part<'a>, api: &'a Api, place: Place, routes: &mut BTreeMap<String, &'a RouteOverride>) -> Self {
        let Part { service, name: child, spec: template, .. } = part;
        let written = paths::get(template, &place.path);
        let layout = written["type"].as_str().unwrap_or("split");
        let expand = |text: &str| text.replace("{child}", child).replace("{type}", layout).replace("{*}", &place.key);
        let single = |role: &'static str, secret: &str| Endpoint {
            role,
            overrides: "override.service".to_owned(),
            secret: secret.to_owned(),
        };
        let of_pair = |role: &'static str| Endpoint {
            role,
            overrides: format!("override.service.{role}"),
            secret: format!("tls.api.{role}.secretName"),
        };
        let labels =
            [("osctlplane", ""), (SERVICE_LABEL, api.label)].into_iter().chain(api.extra_labels.iter().copied());
        let seconds = |value: &Value| value["apiTimeout"].as_u64().filter(|seconds| *seconds > 0);
        Self {
            service,
            api,
            labels: labels.map(|(name, value)| (name.to_owned(), expand(value))).collect(),
            endpoints: match api.shape {
                Shape::Pair if layout == "edge" => vec![of_pair(INTERNAL)],
                Shape::Pair => vec![of_pair(INTERNAL), of_pair(PUBLIC)],
                Shape::Public(secret) => vec![single(PUBLIC, secret)],
                Shape::Internal(secret) => vec![single(INTERNAL, secret)],
            },
            written: written.clone(),
            timeout: seconds(written).or(seconds(template)).unwrap_or(api.timeout),
            will_be_routed: paths::holds(template, api.routed_when, &place.key),
            route: routes.remove(&expand(api.route)),
            route_field: format!("spec.{}.{}", service.section, expand(api.route)),
            place,
        }
    }

    /// The paths that [`configure`](Self::configure) can give values for.
    fn settings(&self) -> impl Iterator<Item = String> {
        self.endpoints
            .iter()
            .flat_map(|endpoint| [endpoint.secret.clone(), format!("{}.endpointURL", endpoint.overrides)])
    }

    /// Wants its certificates and its route, and returns what to tell the child, by path.
    fn configure(&self, planner: &mut Planner<'_>, is_routed: &mut bool) -> Outcome<BTreeMap<String, Value>> {
        let mut settings: BTreeMap<String, Value> = BTreeMap::new();
        let (mut authorities, mut outcomes): (BTreeSet<String>, Vec<Outcome>) = Default::default();
        for endpoint in &self.endpoints {
            let outcome = self.configure_endpoint(planner, endpoint, &mut settings, &mut authorities, is_routed);
            outcomes.push(outcome);
        }
        Blocked::worst(outcomes).map(|()| settings)
    }

    /// `authorities` gathers those of each certificate that the pods have, since a router may be shown any of them.
    fn configure_endpoint(
        &self,
        planner: &mut Planner<'_>,
        endpoint: &Endpoint,
        settings: &mut BTreeMap<String, Value>,
        authorities: &mut BTreeSet<String>,
        is_routed: &mut bool,
    ) -> Outcome {
        let (exposure, observed) = (&planner.settings.exposure, planner.observed);
        let service = self.find(planner, endpoint)?;
        let name = name(&service);
        planner.matched.insert(name.to_owned());
        let mut publish = || -> Outcome {
            let mut site = if endpoint.role == PUBLIC { route::site(planner, self, &service)? } else { None };
            *is_routed |= site.is_some();
            let is_last = self.endpoints.last().is_some_and(|last| last.role == endpoint.role);
            if is_last && site.is_none() && self.route.is_some_and(RouteOverride::is_set) {
                planner.plan.unsupported(&self.route_field);
            }
            let mut speaks_tls = !text(paths::get(&self.written, endpoint.secret.split('.'))).is_empty();
            if speaks_tls {
                authorities.extend(planner.trust.all_cas().cloned());
            } else if planner.trust.pod_level && site.as_ref().is_none_or(route::reaches_pod_by_tls) {
                let mut hosts: BTreeSet<String> = planner
                    .hosts(format!("{name}.{}.svc", planner.resource.namespace))
                    .chain(additional_names(&service)?)
                    .collect();
                hosts.extend(
                    site.as_ref().filter(|site| route::passes_through(site)).and_then(|site| exposure.host(site)),
                );
                let (title, ca) =
                    (format!("{name}-svc"), if endpoint.role == PUBLIC { Ca::Public } else { Ca::Internal });
                let certificate =
                    planner.trust.want_certificate(planner.plan, observed, &title, ca, (hosts, Usage::Server))?;
                authorities.insert(certificate.authorities);
                settings.insert(endpoint.secret.clone(), certificate.secret.into());
                speaks_tls = true;
            }
            if let Some(site) = &mut site {
                site.labels.insert(SERVICE_LABEL.to_owned(), self.labels[SERVICE_LABEL].clone());
                let pod_cas = speaks_tls.then(|| authorities.iter().map(String::as_str).collect());
                route::set_backend_tls(site, pod_cas, &self.route_field)?;
                let url = exposure.publish(planner.plan, observed, site)?;
                settings.insert(format!("{}.endpointURL", endpoint.overrides), url.into());
            }
            Ok(())
        };
        publish().inspect_err(|_| {
            exposure.hold(planner.plan, observed, name);
            certificates::hold(planner.plan, &format!("{name}-svc"));
        })
    }

    /// The Service that has our labels and this role, whatever its name.
    fn find(&self, planner: &Planner<'_>, endpoint: &Endpoint) -> Outcome<Value> {
        let is_it = |service: &&Value| {
            (!matches!(self.api.shape, Shape::Pair) || annotation(service, "endpoint") == Some(endpoint.role))
                && !is_terminating(service)
                && self.labels.iter().all(|(key, value)| label(service, key) == Some(value))
        };
        let assumed = || planner.observed.placeholder(|| self.default_service(endpoint));
        let (kind, role, api) = (self.service.kind, endpoint.role, &self.labels[SERVICE_LABEL]);
        let missing = || requested(format!("waiting for {kind} to make the {role} Service of {api}"));
        planner.observed.neighbours(Kind::SERVICE).find(is_it).cloned().or_else(assumed).ok_or_else(missing)
    }

    /// The Service that the child would make.
    fn default_service(&self, endpoint: &Endpoint) -> Value {
        let name = self.api.default_service.0.replace("{role}", endpoint.role).replace("{*}", &self.place.key);
        let mut service = json!({
            "metadata": {"name": name, "annotations": {"core.openstack.org/ingress_create": self.will_be_routed.to_string()}},
            "spec": {"ports": [{"name": name, "port": self.api.default_service.1}]},
        });
        evenkeel_blocks::json::merge(&mut service, paths::get(&self.written, endpoint.overrides.split('.')));
        service
    }
}

fn additional_names(service: &Value) -> Outcome<Vec<String>> {
    let names = annotation(service, "additionalSubjectNames").unwrap_or_default().split(',').map(str::trim);
    let names: Vec<String> = names.filter(|name| !name.is_empty()).map(str::to_owned).collect();
    let fits =
        names.len() <= MAX_NAMES && names.iter().all(|name| dns::is_host(name.strip_prefix("*.").unwrap_or(name)));
    let field = format!("Service/{}: additionalSubjectNames", name(service));
    ensure(fits, &field, format!("write at most {MAX_NAMES} host names, separated by commas")).map(|()| names)
}
