//! `OpenStackControlPlane`: a child for each section, and the certificates and routes of the Services that they make.

mod api;
mod paths;
mod route;
mod services;
mod spec;
mod trust;

use std::collections::BTreeSet;

use evenkeel::{Blocked, ChildId, Definition, Kind, Observed, Operator, Plan, Resource, Stall};
use evenkeel_blocks::json::{label, name, seniority, text};
use evenkeel_blocks::spec::given;
use evenkeel_blocks::{build, certificates, dns};
use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::{Value, json};

use crate::checks::{Conditions, HOLD, Outcome, child_readiness, ensure, requested};
use crate::endpoints::INTERNAL;
use crate::images::{self, Image};
use crate::kinds::{CONTROL_PLANE, GALERA, KEYSTONE_API, MEMCACHED};
use crate::object::without_blanks;
use crate::settings::OpenStack;
use services::{SERVICES, Service};
use spec::{Instances, Section, Spec, Status, Template, TlsStatus};
use trust::{BUNDLE, Trust};

const INPUT: &str = "InputReady";
const CA: &str = "OpenStackControlPlaneCAReadyCondition";
const MARIADB: &str = "OpenStackControlPlaneMariaDBReady";
const CACHE: &str = "OpenStackControlPlaneMemcachedReady";
const STAGE: &str = "core.openstack.org/deployment-stage";
const MAX_INSTANCES: usize = 100;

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

impl Operator for ControlPlanes {
    type Spec = Spec;
    type Status = Status;
    type Driver = ();

    fn definition(&self) -> Definition {
        let definition = Definition::new(CONTROL_PLANE)
            .children([GALERA, MEMCACHED])
            .children(SERVICES.iter().map(|service| service.kind))
            .neighbours([Kind::SERVICE, CONTROL_PLANE])
            .conditions([INPUT, CA, MARIADB, CACHE])
            .conditions(SERVICES.iter().flat_map(|service| service.conditions));
        let definition =
            ["osctlplane", "osctlplanes", "oscp", "oscps"].into_iter().fold(definition, Definition::short_name);
        self.0.exposure.declare(definition)
    }

    fn plan(&self, resource: &Resource<Spec>, observed: &Observed, _: &(), plan: &mut Plan<Self>) -> Result<(), Stall> {
        let sections =
            SERVICES.iter().flat_map(|service| service.conditions.map(|condition| (service.section, condition)));
        for (section, condition) in sections.chain([("galera", MARIADB), ("memcached", CACHE)]) {
            if !is_enabled(&resource.spec, section) {
                plan.omit_condition(condition);
            }
        }
        resource.spec.enabled_others().for_each(|section| plan.unsupported(format!("spec.{section}")));
        let trust = check(resource, observed).and_then(|()| Trust::new(&resource.spec.tls, observed));
        let trust = plan.require(INPUT, trust)?;
        let (dependencies, matched) = Default::default();
        Ok(Planner { settings: &self.0, resource, observed, plan, trust, dependencies, matched }.want()?)
    }
}

fn is_enabled(spec: &Spec, section: &str) -> bool {
    let instances =
        |instances: &Option<Instances>| instances.as_ref().is_some_and(|instances| instances.enabled.unwrap_or(true));
    let on_by_default = SERVICES.iter().any(|service| service.section == section && service.on_by_default);
    match section {
        "galera" => instances(&spec.galera),
        "memcached" => instances(&spec.memcached),
        _ => spec.section(section).is_some_and(|section| section.enabled.unwrap_or(on_by_default)),
    }
}

fn check(resource: &Resource<Spec>, observed: &Observed) -> Outcome {
    let spec = &resource.spec;
    let own = observed.neighbour(CONTROL_PLANE, &resource.name);
    let is_earlier = |other: &&Value| own.is_none_or(|own| seniority(other) < seniority(own));
    if let Some(earlier) = observed.neighbours(CONTROL_PLANE).find(is_earlier) {
        let remedy = format!("it has the control plane {} already; choose another", name(earlier));
        return Err(Blocked::invalid("metadata.namespace", remedy));
    }
    for service in SERVICES.iter().filter(|service| is_enabled(spec, service.section)) {
        for need in service.needs {
            let remedy = format!("{} needs it; enable it, or disable both", service.section);
            ensure(is_enabled(spec, need), &format!("spec.{need}"), remedy)?;
        }
    }
    for (section, instances) in [("galera", &spec.galera), ("memcached", &spec.memcached)] {
        let names: Vec<&String> = instances.iter().flat_map(|instances| instances.templates.keys()).collect();
        let fits = names.len() <= MAX_INSTANCES && names.iter().all(|name| dns::is_label(name) && name.len() <= 45);
        let remedy =
            format!("give at most {MAX_INSTANCES}, with names of at most 45 lower-case letters, digits and hyphens");
        ensure(fits, &format!("spec.{section}.templates"), remedy)?;
    }
    Ok(())
}

impl Planner<'_> {
    fn want(mut self) -> Outcome {
        let spec = &self.resource.spec;
        let authorities = self.trust.want_authorities(self.plan, self.observed);
        self.plan.require(CA, authorities)?;
        // No child is told of the bundle before it is there.
        if self.observed.child(Kind::SECRET, BUNDLE).is_none() {
            self.trust.want_bundle(self.plan, self.observed, false);
            return self.plan.require(CA, Err(requested(format!("waiting for Secret/{BUNDLE}"))));
        }
        self.plan.status.tls = Some(TlsStatus { ca_bundle_secret_name: BUNDLE.to_owned() });

        let mut all_ready = true;
        for (section, instances, kind, image, condition) in [
            ("galera", &spec.galera, GALERA, images::MARIADB, MARIADB),
            ("memcached", &spec.memcached, MEMCACHED, images::MEMCACHED, CACHE),
        ] {
            if let Some(instances) = instances.as_ref().filter(|_| is_enabled(spec, section)) {
                let want = |(name, template): (&String, &Template)| self.want_instance(kind, name, template, image);
                let outcome = Blocked::worst(Vec::from_iter(instances.templates.iter().map(want)));
                all_ready &= self.plan.check(condition, outcome);
            }
        }
        let is_staged = self.resource.annotations.get(STAGE).is_some_and(|stage| stage == "infrastructure-only");
        for service in SERVICES.iter().filter(|service| is_enabled(spec, service.section)) {
            let outcome = match spec.section(service.section).filter(|_| !is_staged) {
                Some(section) => self.want_service(service, section),
                None => self.hold_all(requested(format!("the annotation {STAGE} holds the services back"))),
            };
            all_ready &= self.plan.check(service.conditions[0], outcome);
        }
        // An API that has left the spec may still be running, as when its child is stalled.
        let ours = self.observed.neighbours(Kind::SERVICE).filter(|service| label(service, "osctlplane").is_some());
        for name in ours.map(name).filter(|name| !self.matched.contains(*name)) {
            self.settings.exposure.hold(self.plan, self.observed, name);
            certificates::hold(self.plan, &format!("{name}-svc"));
        }
        self.trust.want_bundle(self.plan, self.observed, all_ready);
        Ok(())
    }

    /// A Galera or a Memcached. Its Service's name is known, so it is made with its certificate or not at all.
    fn want_instance(&mut self, kind: Kind, name: &str, template: &Template, image: Image) -> Outcome {
        self.require_kind(kind)?;
        let mut template = Value::from(template.clone());
        let inherited: &[&str] = if kind == GALERA { &["secret", "storageClass"] } else { &[] };
        let field = format!("spec.{}.templates.{name}", kind.to_string().to_lowercase());
        let mut outcome = self
            .inherit(&mut template, inherited, &[("containerImage", image)])
            .map_err(|path| not_an_object(&field, &path));
        if outcome.is_ok() && self.trust.pod_level && text(&template["tls"]["secretName"]).is_empty() {
            let hosts: BTreeSet<String> =
                self.hosts(name).into_iter().chain(self.hosts(&format!("*.{name}"))).collect();
            let title = format!("{}-{name}", kind.to_string().to_lowercase());
            outcome =
                self.trust.want_certificate(self.plan, self.observed, &title, INTERNAL, hosts).map(|certificate| {
                    template["tls"] = json!({
                        "secretName": certificate.secret,
                        "caBundleSecretName": BUNDLE,
                        "mtls": template["tls"]["mtls"],
                    });
                });
        }
        let body = json!({"spec": without_blanks(template)});
        let child = if outcome.is_ok() { self.plan.want(kind, name, body) } else { self.plan.hold(kind, name) };
        // One that is still to be made holds nothing up.
        if outcome.is_ok() || self.observed.child(kind, name).is_some() {
            self.dependencies.push(child.ready_when(true).id());
        }
        outcome.and_then(|()| child_readiness(self.observed, kind, name))
    }

    fn want_service(&mut self, service: &Service, section: &Section) -> Outcome {
        self.require_kind(service.kind)?;
        let name: &str = &self.name_of(service, section);
        let mut template: Value = section.template.clone().into();
        let completed = self
            .apply_defaults(service, &mut template)
            .and_then(|()| api::configure_all(self, service, section, name, &mut template));
        let held = match completed {
            Ok(held) => held,
            Err(path) => return self.hold_all(not_an_object(&format!("spec.{}.template", service.section), &path)),
        };
        let hold = (service.honours_hold && !held.is_empty()).then(|| held.join(","));
        let body = json!({"metadata": {"annotations": {HOLD: hold}}, "spec": template});
        let child = self.plan.want(service.kind, name, without_blanks(body)).ready_when(true);
        let id = self.dependencies.iter().fold(child, |child, below| child.after(*below)).id();
        if service.kind == KEYSTONE_API {
            self.dependencies = vec![id];
        }
        child_readiness(self.observed, service.kind, name)
    }

    /// A child keeps its name. Under another it would have new volumes and keys, and so lose its data.
    ///
    /// A unique name comes from the control plane's uid, which its successor does not share. So it is on record in a
    /// ConfigMap that stays, like the volumes.
    fn name_of(&mut self, service: &Service, section: &Section) -> String {
        let unique = format!("{}-{}", service.section, self.resource.uid.get(..5).unwrap_or("uid"));
        let own = given(&section.service_name);
        let asked = if section.unique_pod_names { own.unwrap_or(&unique) } else { service.section };
        let record = format!("{}-{}-name", self.resource.name, service.section);
        let recorded = self.observed.child_as::<ConfigMap>(Kind::CONFIG_MAP, &record).ok().flatten();
        let recorded = recorded.and_then(|record| record.data?.remove("name"));
        let live = self.observed.children(service.kind).next().map(|(live, _)| live);
        let name = live.or(recorded.as_deref()).unwrap_or(asked);
        if section.unique_pod_names || name != service.section {
            self.plan.want(Kind::CONFIG_MAP, &record, build::config_map([("name", name)])).holds_data();
        }
        let (title, kind) = (service.section, service.kind);
        if own.is_some_and(|own| own != name) {
            self.plan.unsupported(format!("spec.{title}.serviceName (it names a new {kind} with uniquePodNames)"));
        } else if section.unique_pod_names == (name == service.section) && own.is_none() {
            self.plan.unsupported(format!("spec.{title}.uniquePodNames ({kind}/{name} keeps its name)"));
        }
        name.to_owned()
    }

    /// Does what upstream's webhooks would.
    fn apply_defaults(&self, service: &Service, template: &mut Value) -> Result<(), String> {
        for (path, default) in service.defaults {
            paths::fill(template, path, &serde_json::from_str(default).unwrap_or_default())?;
        }
        for place in Vec::from_iter(service.dropped.iter().flat_map(|path| paths::places(template, path))) {
            paths::entry(template, &place.path)?.take();
        }
        let shared = self.resource.spec.extra_mounts.iter().cloned().map(Value::from).filter(|_| service.takes_mounts);
        match &mut template["extraMounts"] {
            Value::Array(own) => own.extend(shared),
            none @ Value::Null => *none = shared.collect(),
            _ => {}
        }
        self.inherit(template, service.inherits, service.images)
    }

    fn inherit(&self, template: &mut Value, inherited: &[&str], images: &[(&str, Image)]) -> Result<(), String> {
        for path in ["nodeSelector", "topologyRef"].iter().chain(inherited) {
            paths::fill(template, path, &self.resource.spec.shared(path.rsplit('.').next().unwrap_or(path)))?;
        }
        images
            .iter()
            .try_for_each(|(path, image)| paths::fill(template, path, &self.settings.image(*image, None).into()))
    }

    /// A missing CRD stalls only the service that needs it.
    fn require_kind(&self, kind: Kind) -> Outcome {
        let remedy = format!("the cluster has no kind {kind}; install its operator, or disable it");
        self.observed.has_kind(kind).then_some(()).ok_or_else(|| Blocked::stall("KindMissing", remedy))
    }

    /// The names of a service's certificates and routes do not tell whose they are, so nothing at all is pruned.
    fn hold_all<T>(&mut self, blocked: Blocked) -> Outcome<T> {
        self.plan.hold_rest();
        Err(blocked)
    }

    fn hosts(&self, service: &str) -> [String; 2] {
        let short = format!("{service}.{}.svc", self.resource.namespace);
        [format!("{short}.{}", self.settings.cluster_domain), short]
    }
}

fn not_an_object(field: &str, path: &str) -> Blocked {
    Blocked::invalid(&format!("{field}{path}"), "write an object")
}
