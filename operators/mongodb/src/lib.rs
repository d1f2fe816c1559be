//! MongoDB replica sets for upstream's `MongoDBCommunity`, with no agent in the pods.

mod children;
mod driver;
mod layout;
mod members;
mod mongod_config;
mod report;
mod spec;
mod status;
mod step;
#[cfg(test)]
mod tests;
mod users;
mod validate;

use std::time::Duration;

use evenkeel::{Definition, Kind, Observed, Operator, Plan, Resource, Stall, Verdict};

use layout::Layout;
use members::Members;
use mongod_config::MongodConfig;
use report::Report;
use spec::Spec;
use status::Status;

/// Nothing in Kubernetes shows an election or a member that falls behind, so mongod is asked this often.
const POLL: Duration = Duration::from_secs(10);

/// The operator for `MongoDBCommunity`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MongoDb {
    /// The cluster's DNS domain, for resources that name none.
    pub cluster_domain: String,
}

impl Default for MongoDb {
    fn default() -> Self {
        Self { cluster_domain: "cluster.local".to_owned() }
    }
}

impl Operator for MongoDb {
    type Spec = Spec;
    type Status = Status;
    type Driver = driver::Mongods;

    fn definition(&self) -> Definition {
        let name_rule: String =
            format!("self.metadata.name.matches('^[a-z]([-a-z0-9]{{0,{}}}[a-z0-9])?$')", validate::LONGEST_NAME - 2);
        Definition::new(Kind::new("mongodbcommunity.mongodb.com/v1", "MongoDBCommunity", "mongodbcommunity"))
            .children([Kind::SECRET, Kind::SERVICE, Kind::STATEFUL_SET, Kind::POD_DISRUPTION_BUDGET])
            .inputs([Kind::SECRET, Kind::PERSISTENT_VOLUME_CLAIM])
            .pods()
            .conditions([users::CONDITION])
            .short_name("mdbc")
            .column("Phase", ".status.phase")
            .column("Version", ".status.version")
            .column("Members", ".status.currentMongoDBMembers")
            .scale(".spec.members", ".status.currentMongoDBMembers")
            .rule_on_create(&name_rule, &format!("metadata.name: {}", validate::name_remedy()))
    }

    fn plan(
        &self,
        resource: &Resource<Spec>,
        observed: &Observed,
        report: &Report,
        plan: &mut Plan<Self>,
    ) -> Result<(), Stall> {
        // What is true of the running set is reported even if the spec is then refused.
        let layout = Layout::new(resource, &self.cluster_domain);
        let members = Members::new(&layout, resource.spec.members, observed, report);
        members.publish(plan);
        if members.exist() {
            plan.recheck(POLL);
        }

        validate::spec(resource, plan)?;
        let config = MongodConfig::new(&layout, resource.spec.additional_mongod_config.as_ref())?;
        validate::series_is_kept(&resource.spec, report, plan.status.version())?;
        validate::hosts_are_kept(&layout, &config, observed, report)?;

        children::want(plan, &layout, &resource.spec, &config, members.pods(), observed);
        let settled: bool = members.advance(plan, &config);
        users::plan(plan, &layout, &resource.spec, &config, &members, observed, report)?;
        if settled {
            plan.status.set_version(&resource.spec.version);
            plan.status.set_mongo_uri(layout.uri(members.pods(), config.port));
        }
        Ok(())
    }

    fn summarize(&self, status: &mut Status, verdict: &Verdict) {
        status.summarize(verdict);
    }
}
