//! Kafka fleets: each `ManagedKafka` becomes a Strimzi cluster that is sized from its capacity.

mod admin_route;
mod capacity;
mod cluster;
mod credentials;
mod deletion;
mod jaas;
mod layout;
mod listeners;
mod operands;
mod progress;
mod retained;
mod scram;
mod spec;
mod status;
#[cfg(test)]
mod tests;
mod validate;

use evenkeel::{Definition, Kind, Observed, Operator, Plan, Resource, Stall, Verdict};
use evenkeel_blocks::exposure::Exposure;
use evenkeel_blocks::spec::name_rule;

use capacity::Sizing;
use credentials::Credentials;
use layout::{KAFKA, Layout, NODE_POOL, USER};
use operands::CanaryLogin;
use retained::Retention;
use spec::{Login, Spec};
use status::Status;

const PAUSE_ANNOTATION: &str = "managedkafka.bf2.org/pause-reconciliation";

/// The operator for `ManagedKafka`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct KafkaFleet {
    /// How clients outside the cluster reach the brokers and the admin server. With no back end, each broker gets a
    /// LoadBalancer Service, and the admin server is not published.
    pub exposure: Exposure,
    /// Each instance gets a canary with this image.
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
    canary_login: Option<CanaryLogin>,
}

impl<'a> Instance<'a> {
    fn new(fleet: &'a KafkaFleet, resource: &'a Resource<Spec>, observed: &Observed) -> Result<Self, Stall> {
        let (layout, spec) = (Layout::new(resource), &resource.spec);
        validate::resource(resource)?;
        validate::name_is_free(&layout, observed)?;
        if fleet.exposure.is_taken_elsewhere(observed, layout.namespace, &spec.endpoint.bootstrap_server_host) {
            let message = "spec.endpoint.bootstrapServerHost: a route in another namespace has it; choose another";
            return Err(Stall::new("HostTaken", message));
        }
        let sizing = Sizing::new(resource, &layout, observed)?;
        let credentials = Credentials::new(spec, observed)?;
        let login = fleet.canary_image.as_ref().map(|_| CanaryLogin::new(spec, &layout, &credentials, observed));
        let canary_login = login.transpose()?.flatten();
        Ok(Self { fleet, layout, spec, sizing, credentials, canary_login })
    }

    /// The admin server passes its callers' logins on to the brokers, and cannot do that by SCRAM.
    fn admin_image(&self) -> Option<&'a str> {
        self.fleet.admin_image.as_deref().filter(|_| !matches!(self.spec.login(), Login::Scram))
    }
}

impl Operator for KafkaFleet {
    type Spec = Spec;
    type Status = Status;
    type Driver = ();

    fn definition(&self) -> Definition {
        let kind = Kind::new("managedkafka.bf2.org/v1alpha1", "ManagedKafka", "managedkafkas");
        let definition = Definition::new(kind)
            .revision(1)
            .children([Kind::SECRET, Kind::CONFIG_MAP, NODE_POOL, KAFKA, USER, Kind::DEPLOYMENT, Kind::SERVICE])
            .children([Kind::PERSISTENT_VOLUME_CLAIM])
            .inputs([Kind::SECRET, KAFKA])
            .index(Kind::PERSISTENT_VOLUME_CLAIM, retained::index_claim)
            .finalizes()
            .short_name("mk")
            .column("Kafka", ".status.versions.kafka")
            .rule_on_create(&name_rule(layout::MAX_NAME), &format!("metadata.name: {}", validate::name_remedy()));
        self.exposure.declare(definition)
    }

    fn plan(&self, resource: &Resource<Spec>, observed: &Observed, _: &(), plan: &mut Plan<Self>) -> Result<(), Stall> {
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

        let instance: Instance<'_> = match Instance::new(self, resource, observed) {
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

        let kafka = progress::of_kafka(&instance, observed);
        let kafka_is_ready = kafka.is_ok();
        if let Err(blocked) = kafka.and_then(|()| progress::of_operands(&instance, observed)) {
            plan.block(blocked);
        }
        let mut cluster = vec![cluster::want(plan, &instance).ready_when(kafka_is_ready).id()];
        if !kafka_is_ready {
            cluster::hold_former_secrets(plan, &instance);
        }
        if let Login::Scram = resource.spec.login() {
            cluster.push(scram::want(plan, &instance, observed));
        }
        operands::want(plan, &instance, observed, &cluster);
        let admin_uri = admin_route::publish(plan, &instance, observed);
        plan.status.expect(&resource.spec, admin_uri);
        Ok(())
    }

    fn finalize(&self, resource: &Resource<Spec>, observed: &Observed, _: &(), plan: &mut Plan<Self>) {
        let end = if resource.spec.deleted { deletion::finish_erasing } else { deletion::keep };
        end(plan, &Layout::new(resource), observed);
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
