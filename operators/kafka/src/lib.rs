//! Kafka fleets: each `ManagedKafka` becomes a Strimzi cluster that is sized from its capacity.

mod admin_route;
mod capacity;
mod cluster;
mod credentials;
mod jaas;
mod layout;
mod listeners;
mod operands;
mod progress;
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
use layout::{KAFKA, Layout, NODE_POOL};
use progress::Progress;
use spec::Spec;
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
    /// Each instance gets an admin server with this image.
    pub admin_image: Option<String>,
}

/// All that one instance's children are made from.
struct Instance<'a> {
    fleet: &'a KafkaFleet,
    layout: Layout<'a>,
    spec: &'a Spec,
    sizing: Sizing,
    credentials: Credentials,
}

impl Operator for KafkaFleet {
    type Spec = Spec;
    type Status = Status;
    type Driver = ();

    fn definition(&self) -> Definition {
        let kind = Kind::new("managedkafka.bf2.org/v1alpha1", "ManagedKafka", "managedkafkas");
        let definition: Definition = Definition::new(kind)
            .children([Kind::SECRET, Kind::CONFIG_MAP, NODE_POOL, KAFKA, Kind::DEPLOYMENT, Kind::SERVICE])
            .inputs([Kind::SECRET])
            .short_name("mk")
            .column("Kafka", ".status.versions.kafka")
            .rule_on_create(&name_rule(layout::LONGEST_NAME), &format!("metadata.name: {}", validate::name_remedy()));
        self.exposure.declare(definition)
    }

    fn plan(&self, resource: &Resource<Spec>, observed: &Observed, _: &(), plan: &mut Plan<Self>) -> Result<(), Stall> {
        // Neither a pause nor a mistake elsewhere in the spec keeps an instance from being deleted.
        if resource.spec.deleted {
            plan.tear_down();
            return Ok(());
        }
        validate::report_unsupported(resource, plan);
        if resource.annotations.get(PAUSE_ANNOTATION).is_some_and(|value| value.eq_ignore_ascii_case("true")) {
            plan.pause(format!("nothing is made or changed until the annotation {PAUSE_ANNOTATION} is removed"));
            return Ok(());
        }

        validate::resource(resource)?;
        let host: &str = &resource.spec.endpoint.bootstrap_server_host;
        if self.exposure.is_taken_elsewhere(observed, &resource.namespace, host) {
            let message: &str =
                "spec.endpoint.bootstrapServerHost: a route in another namespace has it; choose another";
            return Err(Stall::new("HostTaken", message));
        }
        let layout = Layout::new(resource);
        let sizing = Sizing::new(resource, &layout, observed)?;
        let credentials = Credentials::new(&resource.spec, observed)?;
        let instance = Instance { fleet: self, layout, spec: &resource.spec, sizing, credentials };
        let progress = Progress::new(&instance, observed);

        let kafka = cluster::want(plan, &instance).ready_when(progress.kafka_is_ready()).id();
        if !progress.kafka_is_ready() {
            cluster::hold_former_secrets(plan, &instance);
        }
        operands::want(plan, &instance, kafka)?;
        progress.report(plan);
        let admin_uri: Option<String> = admin_route::publish(plan, &instance, observed);
        plan.status.expect(&resource.spec, admin_uri);
        Ok(())
    }

    fn summarize(&self, status: &mut Status, verdict: &Verdict) {
        status.summarize(verdict);
    }

    fn ready_condition(&self, verdict: &Verdict) -> (Option<bool>, &'static str) {
        status::ready_condition(verdict)
    }
}
