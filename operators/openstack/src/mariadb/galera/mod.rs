//! `Galera`: MariaDB servers that each have all the data, behind a Service that leads to one of them.

pub mod driver;
mod files;
pub mod founder;
pub mod layout;
mod members;
pub mod report;
pub mod spec;
mod steps;
mod workload;

use std::time::Duration;

use evenkeel::{Definition, Event, Kind, Observed, Operator, Plan, Resource, Stall};
use evenkeel_blocks::build::{self, default, labelled, service_port};
use evenkeel_blocks::spec::given;
use evenkeel_blocks::{certificates, placement};
use k8s_openapi::api::core::v1::{Service, ServiceSpec};

use super::{PORT, ROOT_PASSWORD_KEY, service_labels};
use crate::checks::{Conditions, Outcome, password, ready_count, rollout};
use crate::endpoints::read_certificates;
use crate::kinds::GALERA;
use crate::pod::{self, POD_NAME_LABEL};
use crate::settings::OpenStack;
use crate::topology::{self, Topology};
use layout::Layout;
use members::Members;
use report::Report;
use spec::{Spec, Status};
use workload::Inputs;

/// Kubernetes takes most of a minute to notice a dead node, and the clients should not wait for that.
const POLL: Duration = Duration::from_secs(3);

pub struct Galeras(pub OpenStack);

impl Operator for Galeras {
    type Spec = Spec;
    type Status = Status;
    type Driver = driver::Sessions;

    fn definition(&self) -> Definition {
        placement::declare(certificates::declare(topology::declare(Definition::new(GALERA))))
            .revision(2)
            .children([Kind::SERVICE, Kind::STATEFUL_SET, Kind::POD_DISRUPTION_BUDGET])
            .conditions(["InputReady", "TLSInputReady", "DeploymentReady"])
            .severities()
    }

    fn plan(
        &self,
        resource: &Resource<Spec>,
        observed: &Observed,
        report: &Report,
        plan: &mut Plan<Self>,
    ) -> Result<(), Stall> {
        let (spec, layout) = (&resource.spec, Layout(&resource.name));
        let members = Members::new(layout, spec.members(), observed, report);
        // These follow the members that run, so they go on whatever is wrong with the spec.
        want_access(plan, &members);
        members.close_stray_connections(plan);

        topology::warn_if_ignored(plan, observed, &spec.topology_ref);
        if let Err(blocked) = self.want_workload(plan, resource, observed, members.size()) {
            // A mistake that the members have run beside must not keep them down after a power cut.
            if members.group.roster.is_none() && !report.is_empty() && spec.members() > 0 {
                let _ = members.advance(plan);
            }
            return Err(blocked.into());
        }
        let needs_no_help = spec.members() == 0 || (members.size() == 1 && spec.members() == 1 && report.is_empty());
        let outcome = if needs_no_help || observed.is_simulated() {
            rollout(observed, Kind::STATEFUL_SET, &layout.set())
        } else {
            members.advance(plan)
        };
        plan.check("DeploymentReady", outcome);
        Ok(())
    }
}

impl Galeras {
    fn want_workload(
        &self,
        plan: &mut Plan<Self>,
        resource: &Resource<Spec>,
        observed: &Observed,
        size: u32,
    ) -> Outcome {
        let Resource { name, spec, .. } = resource;
        let (secret, bundle) = (given(&spec.tls.secret_name), given(&spec.tls.ca_bundle_secret_name));
        let (root_password, config, topology) = plan.require("InputReady", check(name, spec, observed))?;
        let mut certificates = plan.require("TLSInputReady", read_certificates(observed, secret, bundle))?;
        let certificate = certificates.pop_first().map(|(_, pem)| pem);
        workload::want(plan, &self.0, resource, observed, Inputs { root_password, config, topology, certificate }, size)
    }
}

fn check(name: &str, spec: &Spec, observed: &Observed) -> Outcome<(String, build::Strings, Topology)> {
    spec.check()?;
    let (config, topology) = (files::config(spec, name)?, Topology::find(observed, spec.topology_ref.as_ref())?);
    Ok((password(observed, "spec.secret", &spec.secret, ROOT_PASSWORD_KEY)?, config, topology))
}

/// The Services and the budget, and what status says of the members.
fn want_access(plan: &mut Plan<Galeras>, members: &Members<'_>) {
    let (layout, observed) = (members.layout, members.observed);
    let (labels, writer) = (layout.labels(), layout.pod(members.writer()));
    let mut selector = labels.clone();
    selector.insert(POD_NAME_LABEL.to_owned(), writer.clone());
    let ports = Some(vec![service_port("database", PORT)]);
    let service = build::service(ServiceSpec { selector: Some(selector), ports, ..default() });
    plan.want(Kind::SERVICE, layout.0, Service { metadata: labelled(&service_labels(layout.0)), ..service });
    plan.want(Kind::SERVICE, &layout.set(), pod::headless_service(&labels, PORT));

    let mut synced: Vec<String> = members.synced().map(|ordinal| layout.pod(ordinal)).collect();
    if members.live().max(members.group.desired) > 1 {
        let voters = members.voters();
        let most = placement::max_unavailable(&voters, |ordinal| members.pod(ordinal));
        pod::want_budget(plan, &layout.set(), &labels, most);
        members.placement.report(plan, &voters);
        plan.recheck(POLL);
    } else {
        plan.omit_condition(placement::CONDITION);
    }
    // An only member is not asked, and nor is any in `render`.
    if synced.is_empty() && members.live() == 1 && ready_count(observed, Kind::STATEFUL_SET, &layout.set()) == 1 {
        synced.push(layout.pod(0));
    }
    if let Some(former) = plan.status.writer.as_ref().filter(|former| **former != writer) {
        plan.event(Event::normal(
            "WriterChanged",
            format!("new connections go to {writer}, and no longer to {former}"),
        ));
    }
    plan.status = Status { bootstrapped: synced.contains(&writer), writer: Some(writer), members: synced };
}
