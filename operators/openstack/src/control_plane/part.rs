//! One child of the control plane, from its row of the table and its section of the spec.

use std::collections::BTreeSet;

use evenkeel::{Blocked, Kind};
use evenkeel_blocks::json::text;
use evenkeel_blocks::spec::given;
use evenkeel_blocks::{build, dns};
use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::Value;

use super::Planner;
use super::paths::{self, Place};
use super::row::{Certificate, Service};
use super::rules::Context;
use super::services::EVERY;
use super::spec::{Section, Written};
use crate::checks::{Outcome, ensure};

const MAX_CHILDREN: usize = 100;
/// Its name begins those of its pods and their revisions.
const MAX_NAME: usize = 45;
const MAX_REPLICAS: u64 = 100;

pub struct Part<'a> {
    pub service: &'a Service,
    pub section: Option<&'a Section>,
    pub name: String,
    /// Where the user wrote it.
    pub field: String,
    pub spec: Value,
    /// Whether evenkeel serves its kind.
    pub is_ours: bool,
}

impl Part<'_> {
    /// For the error of [`paths::entry`].
    pub fn not_an_object(&self, path: &str) -> Blocked {
        Blocked::invalid(&format!("{}{path}", self.field), "write an object")
    }
}

impl<'a> Planner<'a> {
    /// The children of one row, with all that the rules fill in. This wants nothing.
    pub(super) fn parts(&self, service: &'a Service, written: &Written<'a>) -> Outcome<Vec<Part<'a>>> {
        let root = format!("spec.{}.{}", service.section, written.field);
        let places = paths::places(&written.template, service.at);
        ensure(places.len() <= MAX_CHILDREN, &root, format!("give at most {MAX_CHILDREN}"))?;
        let is_ours = service.is_ours && !self.observed.is_foreign(service.kind);
        let mut parts = Vec::new();
        for Place { path, key } in places {
            let name = match (service.name, written.section) {
                (None, Some(section)) => self.name_of(service, section),
                (name, _) => name.unwrap_or(service.section).replace("{*}", &key),
            };
            let field = path.iter().fold(root.clone(), |field, name| format!("{field}.{name}"));
            let remedy = format!("name it with at most {MAX_NAME} lower-case letters, digits and hyphens");
            ensure(key.is_empty() || (dns::is_label(&key) && key.len() <= MAX_NAME), &field, remedy)?;
            let spec = paths::get(&written.template, &path).clone();
            let mut part = Part { service, section: written.section, name, field, spec, is_ours };
            let completed =
                [EVERY, service.rules].iter().try_for_each(|rules| self.context(is_ours).apply(rules, &mut part.spec));
            completed.map_err(|path| part.not_an_object(&path))?;
            parts.extend(paths::holds(&part.spec, service.when, "").then_some(part));
        }
        Ok(parts)
    }

    /// Wants the certificates whose names are known already, and puts their Secrets into its spec.
    pub(super) fn want_certificates(&mut self, part: &mut Part<'_>) -> Outcome {
        let mut outcomes = Vec::new();
        for certificate in part.service.certificates.iter().filter(|_| self.trust.pod_level).collect::<Vec<_>>() {
            for place in paths::places(&part.spec, certificate.at) {
                let own = paths::get(paths::get(&part.spec, &place.path), certificate.secret[0].split('.'));
                if text(own).is_empty() && paths::holds(&part.spec, certificate.when, &place.key) {
                    outcomes.push(self.want_certificate(part, certificate, &place));
                }
            }
        }
        Blocked::worst(outcomes)
    }

    /// A child keeps its name. Under another it would have new volumes and keys, and so lose its data.
    ///
    /// A unique name comes from the control plane's uid, which its successor does not share. So it is on record in a
    /// ConfigMap that stays, like the volumes.
    pub(super) fn record_name(&mut self, Part { service, section, name, .. }: &Part<'_>) {
        let Some(section) = section else { return };
        let (title, kind, own) = (service.section, service.kind, given(&section.service_name));
        if section.unique_pod_names || name != title {
            self.plan
                .want(Kind::CONFIG_MAP, &self.name_record(service), build::config_map([("name", name)]))
                .holds_data();
        }
        if own.is_some_and(|own| own != name) {
            self.plan.unsupported(format!("spec.{title}.serviceName (it names a new {kind} with uniquePodNames)"));
        } else if section.unique_pod_names == (name == title) && own.is_none() {
            self.plan.unsupported(format!("spec.{title}.uniquePodNames ({kind}/{name} keeps its name)"));
        }
    }

    fn name_of(&self, service: &Service, section: &Section) -> String {
        let unique = format!("{}-{}", service.section, self.resource.uid.get(..5).unwrap_or("uid"));
        let asked =
            if section.unique_pod_names { given(&section.service_name).unwrap_or(&unique) } else { service.section };
        let recorded = self.observed.child_as::<ConfigMap>(Kind::CONFIG_MAP, &self.name_record(service)).ok().flatten();
        let recorded = recorded.and_then(|record| record.data?.remove("name"));
        let live = self.observed.children(service.kind).next().map(|(live, _)| live);
        live.or(recorded.as_deref()).unwrap_or(asked).to_owned()
    }

    fn name_record(&self, service: &Service) -> String {
        format!("{}-{}-name", self.resource.name, service.section)
    }

    fn want_certificate(&mut self, part: &mut Part<'_>, certificate: &Certificate, place: &Place) -> Outcome {
        let expand = |text: &str| {
            text.replace("{child}", &part.name)
                .replace("{namespace}", &self.resource.namespace)
                .replace("{*}", &place.key)
        };
        let replicas = 0..part.spec["replicas"].as_u64().unwrap_or(1).clamp(1, MAX_REPLICAS);
        let hosts = certificate
            .hosts
            .iter()
            .flat_map(|host| replicas.clone().map(|n| expand(&host.replace("{n}", &n.to_string()))));
        let hosts: BTreeSet<String> = hosts.flat_map(|host| self.hosts(host)).collect();
        let (name, subject) = (expand(certificate.name), (hosts, certificate.usage));
        let issued = self.trust.want_certificate(self.plan, self.observed, &name, certificate.ca, subject)?;

        let context = self.context(part.is_ours);
        let filled = paths::entry(&mut part.spec, &place.path).and_then(|spec| {
            certificate.secret.iter().try_for_each(|path| paths::fill(spec, path, |_| issued.secret.clone().into()))?;
            context.apply(certificate.then, spec)
        });
        filled.map_err(|path| part.not_an_object(&path))
    }

    fn context(&self, is_ours: bool) -> Context<'a> {
        Context { settings: self.settings, plane: &self.resource.spec, namespace: &self.resource.namespace, is_ours }
    }
}
