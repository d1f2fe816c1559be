//! Kafka fleets: each `ManagedKafka` becomes a Strimzi cluster that is sized from its capacity.

mod admin_route;
mod authorization;
pub mod canary;
mod canary_pod;
mod capacity;
mod cluster;
mod credentials;
mod deletion;
mod endpoint;
mod jaas;
mod layout;
mod listeners;
mod nodes;
mod operands;
mod progress;
mod retained;
mod scram;
mod spec;
mod status;
#[cfg(test)]
mod tests;
mod validate;

use std::collections::BTreeSet;

use evenkeel::{Definition, Kind, Observed, Operator, Plan, Resource, Stall, Verdict};
use evenkeel_blocks::exposure::Exposure;
use evenkeel_blocks::placement::NODE;
use evenkeel_blocks::spec::name_rule;
use evenkeel_blocks::worker::{self, WorkerDriver};

use canary::Report;
use capacity::Sizing;
use credentials::Credentials;
use layout::{KAFKA, Layout, NODE_POOL, PRIORITY_CLASS, USER};
use retained::Retention;
use spec::{Login, Spec};
use status::Status;

const SUSPENDED_LABEL: &str = "bf2.org/suspended";
const PAUSE_ANNOTATION: &str = "managedkafka.bf2.org/pause-reconciliation";

/// The operator for `ManagedKafka`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct KafkaFleet {
    /// How clients outside the cluster reach the brokers and the admin server. With no back end, each broker gets a
    /// LoadBalancer Service, and the admin server is not published.
    pub exposure: Exposure,
    /// Whether the cluster chooses each pod's user.
    pub openshift: bool,
    /// An image whose program passes [`canary::SUBCOMMAND`] on to [`canary::run`].
    pub own_image: Option<String>,
    /// Each instance also gets a canary with this image, which takes upstream's settings.
    pub canary_image: Option<String>,
    /// Each instance gets an admin server with this image, unless its clients log in by SCRAM.
    pub admin_image: Option<String>,
}

/// All that one instance's children are made from.
struct Instance<'a> {
    fleet: &'a KafkaFleet,
    layout: Layout<'a>,
    spec: &'a Spec,
    sizing: Sizing,
    credentials: Credentials,
    owners: BTreeSet<String>,
    /// That of our canary.
    image: Option<String>,
    starts_authorization: bool,
}

impl<'a> Instance<'a> {
    fn new(
        fleet: &'a KafkaFleet,
        resource: &'a Resource<Spec>,
        observed: &Observed,
        report: Option<&Report>,
    ) -> Result<Self, Stall> {
        let (layout, spec) = (Layout::new(resource), &resource.spec);
        validate::resource(resource)?;
        validate::name_is_free(&layout, observed)?;
        if fleet.exposure.is_taken_elsewhere(observed, layout.namespace, &spec.endpoint.bootstrap_server_host) {
            let message = "spec.endpoint.bootstrapServerHost: a route in another namespace has it; choose another";
            return Err(Stall::new("HostTaken", message));
        }
        let image = worker::image(&fleet.own_image, observed);
        let sizing = Sizing::new(resource, &layout, observed, image.is_some(), report)?;
        let (credentials, owners) = (Credentials::new(spec, &layout, observed)?, authorization::owners(spec, &layout)?);
        authorization::refuse_kafka_users(owners.iter().chain(credentials.accounts.keys()), &layout, observed)?;
        let starts_authorization = authorization::is_starting(&layout, image.is_some() || !owners.is_empty(), observed);
        nodes::has_room(resource, &sizing, observed)?;
        Ok(Self { fleet, layout, spec, sizing, credentials, owners, image, starts_authorization })
    }

    fn has_logins(&self) -> bool {
        !matches!(self.spec.login(), Login::Anonymous)
    }

    /// The admin server passes its callers' logins on to the brokers, and cannot do that by SCRAM.
    fn admin_image(&self) -> Option<&'a str> {
        self.fleet.admin_image.as_deref().filter(|_| !matches!(self.spec.login(), Login::Scram))
    }
}

impl Operator for KafkaFleet {
    type Spec = Spec;
    type Status = Status;
    type Driver = WorkerDriver<Report>;

    fn definition(&self) -> Definition {
        let kind = Kind::new("managedkafka.bf2.org/v1alpha1", "ManagedKafka", "managedkafkas");
        let definition = Definition::new(kind)
            .revision(2)
            .own_image(self.own_image.clone())
            .reads_pods()
            .children([Kind::SECRET, Kind::CONFIG_MAP, NODE_POOL, KAFKA, USER, Kind::DEPLOYMENT, Kind::SERVICE])
            .children([Kind::PERSISTENT_VOLUME_CLAIM])
            .reads_conditions(Kind::DEPLOYMENT, &["Progressing"])
            .inputs([Kind::SECRET, Kind::SERVICE, KAFKA, USER])
            .permission(Kind::PERSISTENT_VOLUME_CLAIM, "", &["delete"])
            .neighbours([NODE, PRIORITY_CLASS])
            .conditions([canary_pod::WITHIN_LIMITS, canary_pod::PROBED])
            .index(Kind::PERSISTENT_VOLUME_CLAIM, retained::index_claim)
            .finalizes()
            .short_name("mk")
            .column("Kafka", ".status.versions.kafka")
            .rule_on_create(&name_rule(layout::MAX_NAME), &format!("metadata.name: {}", validate::name_remedy()));
        self.exposure.declare(definition)
    }

    fn plan(
        &self,
        resource: &Resource<Spec>,
        observed: &Observed,
        report: &Option<Report>,
        plan: &mut Plan<Self>,
    ) -> Result<(), Stall> {
        let layout = Layout::new(resource);
        // Neither a pause nor a mistake elsewhere in the spec keeps an instance from being deleted.
        if resource.spec.deleted {
            deletion::erase(plan, &layout, observed);
            return Ok(());
        }
        validate::report_unsupported(resource, plan);
        if resource.annotations.get(PAUSE_ANNOTATION).is_some_and(|value| value.eq_ignore_ascii_case("true")) {
            plan.pause(format!("nothing is made or changed until the annotation {PAUSE_ANNOTATION} is removed"));
            return Ok(());
        }
        deletion::cancel_erase(plan, observed);
        if resource.labels.get(SUSPENDED_LABEL).is_some_and(|value| value == "true") {
            deletion::suspend(plan, &layout, observed);
            return Ok(());
        }
        if nodes::is_reserved(resource) {
            validate::resource(resource)?;
            return nodes::reserve(plan, &layout, &Sizing::new(resource, &layout, observed, false, None)?, observed);
        }

        let current = canary_pod::current(&layout.child(canary_pod::SUFFIX), observed, report);
        let instance: Instance<'_> = match Instance::new(self, resource, observed, current) {
            Ok(instance) => instance,
            Err(stall) if observed.child(KAFKA, layout.name).is_none() => return Err(stall),
            // A mistake in the spec does not leave a running cluster's data unprotected.
            Err(stall) => {
                retained::amend_retention(plan, &layout, observed, Retention::Keep);
                want_only_identity(plan, &layout, observed);
                plan.block(stall);
                plan.hold_rest();
                return Ok(());
            }
        };
        if let Some(lost) = retained::lost_cluster_id(&layout, observed) {
            want_only_identity(plan, &layout, observed);
            return Err(lost.into());
        }

        let kafka_is_ready = progress::report(plan, &instance, observed, report);
        // A canary that is there gets its new task at once. It may be the task that lets the Kafka become ready.
        let has_canary = observed.child(Kind::DEPLOYMENT, &layout.child(canary_pod::SUFFIX)).is_some();
        let kafka = cluster::want(plan, &instance, observed).ready_when(kafka_is_ready || has_canary).id();
        if !kafka_is_ready {
            cluster::hold_former_secrets(plan, &instance);
        } else if current.is_some_and(|report| report.brokers == instance.sizing.staying && report.resizing.is_none()) {
            deletion::discard_former_claims(plan, &instance, observed);
        }
        let administrator = instance.has_logins().then(|| scram::want(plan, &instance, observed, kafka));
        canary_pod::want(plan, &instance, observed, &[kafka]);
        operands::want(plan, &instance, observed, &Vec::from_iter([kafka].into_iter().chain(administrator)));
        plan.status.routes = endpoint::routes(&instance, observed).or(plan.status.routes.take());
        let admin_uri = admin_route::publish(plan, &instance, observed);
        plan.status.expect(&resource.spec, admin_uri);
        Ok(())
    }

    fn finalize(&self, resource: &Resource<Spec>, observed: &Observed, _: &Option<Report>, plan: &mut Plan<Self>) {
        match resource.spec.deleted {
            true => deletion::finish_erasing(plan, &Layout::new(resource), observed),
            false => _ = deletion::keep(plan, &Layout::new(resource), observed),
        }
    }

    fn summarize(&self, status: &mut Status, verdict: &Verdict) {
        status.summarize(verdict);
    }

    fn ready_condition(&self, verdict: &Verdict) -> (Option<bool>, &'static str) {
        status::ready_condition(verdict)
    }
}

/// For a plan that ends blocked, which holds all but the pool that keeps the cluster id.
fn want_only_identity(plan: &mut Plan<KafkaFleet>, layout: &Layout<'_>, observed: &Observed) {
    retained::want_identity(plan, layout, capacity::recorded_quorum(layout, observed)).holds_data();
}
