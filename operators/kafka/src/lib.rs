//! Kafka fleets: each `ManagedKafka` becomes a Strimzi cluster that is sized from its capacity.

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
    /// How clients outside the cluster reach the brokers.
    pub exposure: Exposure,
    /// Each instance gets a canary with this image.
    pub canary_image: Option<String>,
    /// Each instance gets an admin server with this image.
    pub admin_image: Option<String>,
}

/// The type of the external listener.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Exposure {
    /// A LoadBalancer Service for each broker.
    #[default]
    LoadBalancer,
    /// OpenShift Routes.
    Route,
    /// TLSRoutes on a Gateway.
    TlsRoute {
        /// The Gateway's namespace.
        namespace: String,
        /// The Gateway's name.
        name: String,
    },
    /// Ingresses with TLS passthrough.
    Ingress {
        /// The IngressClass.
        class: String,
    },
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
        let name_rule: String =
            format!("self.metadata.name.matches('^[a-z]([-a-z0-9]{{0,{}}}[a-z0-9])?$')", layout::LONGEST_NAME - 2);
        Definition::new(Kind::new("managedkafka.bf2.org/v1alpha1", "ManagedKafka", "managedkafkas"))
            .children([Kind::SECRET, Kind::CONFIG_MAP, NODE_POOL, KAFKA, Kind::DEPLOYMENT, Kind::SERVICE])
            .inputs([Kind::SECRET])
            .short_name("mk")
            .column("Kafka", ".status.versions.kafka")
            .rule_on_create(&name_rule, &format!("metadata.name: {}", validate::name_remedy()))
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
        plan.status.expect(&resource.spec, self.admin_image.as_ref().map(|_| instance.layout.admin_uri()));
        Ok(())
    }

    fn summarize(&self, status: &mut Status, verdict: &Verdict) {
        status.summarize(verdict);
    }

    fn ready_condition(&self, verdict: &Verdict) -> (Option<bool>, &'static str) {
        status::ready_condition(verdict)
    }
}
