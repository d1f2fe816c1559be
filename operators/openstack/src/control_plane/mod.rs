//! `OpenStackControlPlane`: the children of each section, and the certificates and routes of the Services that they make.

mod api;
mod part;
mod paths;
mod route;
mod row;
mod rules;
mod services;
mod spec;
mod trust;

use std::collections::BTreeSet;

use evenkeel::{Blocked, ChildId, Definition, Kind, Observed, Operator, Plan, Resource, Stall};
use evenkeel_blocks::certificates;
use evenkeel_blocks::json::{annotation, items, label, name, seniority};
use serde_json::{Value, json};

use crate::checks::{Conditions, HOLD, Outcome, child_readiness, ensure, requested};
use crate::deletion::OUR_FINALIZER;
use crate::kinds::{CONTROL_PLANE, KEYSTONE_API, MEMCACHED, PLACEMENT_API};
use crate::object::without_blanks;
use crate::settings::OpenStack;
use part::Part;
use row::Service;
use services::SERVICES;
use spec::{Spec, Status, Template, TlsStatus, Written};
use trust::{BUNDLE, Trust};

const INPUT: &str = "InputReady";
const CA: &str = "OpenStackControlPlaneCAReadyCondition";
const INFRASTRUCTURE: &str = "OpenStackControlPlaneInfrastructureReady";
const STAGE: &str = "core.openstack.org/deployment-stage";

pub struct ControlPlanes(pub OpenStack);

/// What the parts of one plan share.
struct Planner<'a> {
    settings: &'a OpenStack,
    resource: &'a Resource<Spec>,
    observed: &'a Observed,
    plan: &'a mut Plan<ControlPlanes>,
    trust: Trust,
    /// The next service is deleted before these. Nothing waits for these to be ready: each child does that itself.
    dependencies: Vec<ChildId>,
    /// The Services that an API has been matched with.
    matched: BTreeSet<String>,
}

/// A row that is enabled, and its children.
type Row<'a> = (&'a Service, Outcome<Vec<Part<'a>>>);

impl Operator for ControlPlanes {
    type Spec = Spec;
    type Status = Status;
    type Driver = ();

    fn definition(&self) -> Definition {
        let mut conditions = Vec::from_iter(SERVICES.iter().flat_map(conditions));
        conditions.dedup();
        let definition = Definition::new(CONTROL_PLANE)
            .children(SERVICES.iter().map(|service| service.kind))
            .neighbours([Kind::SERVICE, CONTROL_PLANE])
            .conditions([INPUT, CA, INFRASTRUCTURE])
            .conditions(conditions)
            .severities();
        let definition =
            ["osctlplane", "osctlplanes", "oscp", "oscps"].into_iter().fold(definition, Definition::short_name);
        self.0.exposure.declare(definition)
    }

    fn plan(&self, resource: &Resource<Spec>, observed: &Observed, _: &(), plan: &mut Plan<Self>) -> Result<(), Stall> {
        let (spec, is_on) = (&resource.spec, |feature: &Template| feature.get("enabled") == Some(&true.into()));
        for service in &SERVICES {
            match enabled(spec, service.section).map(|written| written.section) {
                None => conditions(service).for_each(|condition| plan.omit_condition(condition)),
                Some(Some(own)) if is_on(&spec.application_credential) && is_on(&own.application_credential) => {
                    plan.unsupported(format!("spec.{}.applicationCredential", service.section));
                }
                Some(_) => {}
            }
        }
        let trust = check(resource, observed).and_then(|()| Trust::new(&spec.tls, observed));
        let trust = plan.require(INPUT, trust)?;
        let (dependencies, matched) = Default::default();
        Ok(Planner { settings: &self.0, resource, observed, plan, trust, dependencies, matched }.want()?)
    }
}

fn conditions(service: &Service) -> impl Iterator<Item = &'static str> + use<> {
    [service.ready].into_iter().chain(service.exposed)
}

/// A section, unless it is left out or disabled.
fn enabled<'a>(spec: &'a Spec, section: &str) -> Option<Written<'a>> {
    let on_by_default = SERVICES.iter().any(|service| service.section == section && service.on_by_default);
    spec.section(section).filter(|written| written.enabled.unwrap_or(on_by_default))
}

fn check(resource: &Resource<Spec>, observed: &Observed) -> Outcome {
    let spec = &resource.spec;
    let own = observed.neighbour(CONTROL_PLANE, &resource.name);
    let is_earlier = |other: &&Value| own.is_none_or(|own| seniority(other) < seniority(own));
    if let Some(earlier) = observed.neighbours(CONTROL_PLANE).find(is_earlier) {
        let remedy = format!("it has the control plane {} already; choose another", name(earlier));
        return Err(Blocked::invalid("metadata.namespace", remedy));
    }
    for service in SERVICES.iter().filter(|service| enabled(spec, service.section).is_some()) {
        for need in service.needs {
            let remedy = format!("{} needs it; enable it, or disable both", service.section);
            ensure(enabled(spec, need).is_some(), &format!("spec.{need}"), remedy)?;
        }
    }
    Ok(())
}

impl<'a> Planner<'a> {
    fn want(mut self) -> Outcome {
        let row = |service: &'a Service| {
            Some((service, self.parts(service, &enabled(&self.resource.spec, service.section)?)))
        };
        let rows: Vec<Row<'a>> = SERVICES.iter().filter_map(row).collect();
        let routable = rows
            .iter()
            .flat_map(|(_, parts)| parts.iter().flatten())
            .try_for_each(|part| api::check_routes(&self, part));
        self.plan.require(INPUT, routable)?;

        let authorities = self.trust.want_authorities(self.plan, self.observed);
        self.plan.require(CA, authorities)?;
        // No child is told of the bundle before it is there.
        if self.observed.child(Kind::SECRET, BUNDLE).is_none() {
            self.trust.want_bundle(self.plan, self.observed, false);
            return self.plan.require(CA, Err(requested(format!("waiting for Secret/{BUNDLE}"))));
        }
        self.plan.status.tls = Some(TlsStatus { ca_bundle_secret_name: BUNDLE.to_owned() });

        let outcomes =
            Vec::from_iter(rows.into_iter().map(|(service, parts)| (service, self.want_row(service, parts))));
        let worst = |rows: &dyn Fn(&Service) -> bool| {
            Blocked::worst(outcomes.iter().filter(|(service, _)| rows(service)).map(|(_, outcome)| outcome.clone()))
        };
        for (service, _) in &outcomes {
            self.plan.check(service.ready, worst(&|other| other.ready == service.ready));
        }
        self.plan.check(INFRASTRUCTURE, worst(&|service| service.is_infrastructure));
        // An API that has left the spec may still be running, as when its child is stalled.
        let ours = self.observed.neighbours(Kind::SERVICE).filter(|service| label(service, "osctlplane").is_some());
        for name in ours.map(name).filter(|name| !self.matched.contains(*name)) {
            self.settings.exposure.hold(self.plan, self.observed, name);
            certificates::hold(self.plan, &format!("{name}-svc"));
        }
        self.trust.want_bundle(self.plan, self.observed, worst(&|_| true).is_ok());
        Ok(())
    }

    fn want_row(&mut self, service: &Service, parts: Outcome<Vec<Part<'_>>>) -> Outcome {
        let is_staged = self.resource.annotations.get(STAGE).is_some_and(|stage| stage == "infrastructure-only");
        if is_staged && !service.is_infrastructure {
            return self.hold_all(requested(format!("the annotation {STAGE} holds the services back")));
        }
        let parts = parts.or_else(|blocked| self.hold_all(blocked))?;
        // A missing CRD stalls only the section that needs it.
        if !parts.is_empty() && !self.observed.has_kind(service.kind) {
            let remedy = format!("install its operator, or disable spec.{}", service.section);
            return Err(Blocked::stall("KindMissing", format!("the cluster has no kind {}; {remedy}", service.kind)));
        }
        Blocked::worst(Vec::from_iter(parts.into_iter().map(|part| self.want_part(part))))
    }

    fn want_part(&mut self, mut part: Part<'_>) -> Outcome {
        let Service { kind, is_infrastructure, .. } = *part.service;
        self.record_name(&part);
        let issued = self.want_certificates(&mut part);
        let held = api::configure_all(self, &mut part).or_else(|path| self.hold_all(part.not_an_object(&path)))?;
        // One that is still to be made holds nothing up.
        if issued.is_err() && self.observed.child(kind, &part.name).is_none() {
            return issued;
        }
        // Upstream's operators do not know how to wait for their certificates.
        let hold = (part.is_ours && !held.is_empty()).then(|| held.join(","));
        // Upstream's schemas give some parts a network unless the list is there.
        let kept: &[&str] = if part.is_ours { &[] } else { &["networkAttachments"] };
        let body = without_blanks(json!({"metadata": {"annotations": {HOLD: hold}}, "spec": part.spec}), kept);
        let child =
            if issued.is_ok() { self.plan.want(kind, &part.name, body) } else { self.plan.hold(kind, &part.name) };
        if !is_infrastructure {
            let id = self.dependencies.iter().fold(child.ready_when(true), |child, below| child.after(*below)).id();
            if kind == KEYSTONE_API {
                self.dependencies = vec![id];
            }
        } else if part.service.is_ours {
            self.dependencies.push(child.ready_when(true).id());
        } else {
            // That keeps the order on the way down, and one that is refused holds no service up.
            child.outlives_resource();
        }
        issued.and_then(|()| self.check_handover(&part)).and_then(|()| child_readiness(self.observed, kind, &part.name))
    }

    /// What we left of a kind that upstream's operator has since taken would stop that operator, or a deletion.
    fn check_handover(&self, Part { service, name, is_ours, .. }: &Part<'_>) -> Outcome {
        let (kind, namespace) = (service.kind, &self.resource.namespace);
        let made_by_us = |service: &Value| annotation(service, "evenkeel.dev/owner").is_some();
        let finalizers = self.observed.child(kind, name).map_or(&[][..], |live| items(&live["metadata"]["finalizers"]));
        let command = match finalizers.iter().position(|finalizer| finalizer == OUR_FINALIZER) {
            _ if *is_ours => return Ok(()),
            None if kind == MEMCACHED && self.observed.neighbour(Kind::SERVICE, name).is_some_and(made_by_us) => {
                format!("delete statefulset,service {name}")
            }
            Some(index) if kind == PLACEMENT_API => {
                format!(
                    r#"patch placementapi {name} --type=json -p '[{{"op":"remove","path":"/metadata/finalizers/{index}"}}]'"#
                )
            }
            _ => return Ok(()),
        };
        let message = format!("upstream's operator now serves {kind}/{name}; run `kubectl -n {namespace} {command}`");
        Err(Blocked::stall("HandedOver", message))
    }

    /// The names of a service's certificates and routes do not tell whose they are, so nothing at all is pruned.
    fn hold_all<T>(&mut self, blocked: Blocked) -> Outcome<T> {
        self.plan.hold_rest();
        Err(blocked)
    }

    /// A name, and for a Service's its long form too.
    fn hosts(&self, host: String) -> impl Iterator<Item = String> + use<> {
        let long = host.ends_with(".svc").then(|| format!("{host}.{}", self.settings.cluster_domain));
        [host].into_iter().chain(long)
    }
}
