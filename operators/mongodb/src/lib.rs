//! MongoDB replica sets for upstream's `MongoDBCommunity`, with no agent in the pods, and their backups.

mod backup;
mod certificates;
mod children;
mod connection_strings;
mod controls;
mod driver;
pub mod exporter;
mod image;
mod keyfile;
mod layout;
mod logs;
mod members;
mod mongod_config;
mod mongod_options;
mod outside;
mod overrides;
mod prometheus;
mod readiness_probe;
mod recovery;
mod replica_config;
mod report;
mod roles;
mod search;
mod series;
mod spec;
mod start_script;
mod stateful_set_json;
mod status;
mod step;
mod survey;
#[cfg(test)]
mod tests;
mod tls;
mod tls_mode;
mod users;
mod validate;
mod versions;
mod volumes;
pub mod worker;
mod write_concern;

use std::time::Duration;

use evenkeel::{Blocked, Definition, Engine, Kind, Observed, Operator, Plan, Resource, Stall, Verdict};
use evenkeel_blocks::exposure::Exposure;
use evenkeel_blocks::placement;
use evenkeel_blocks::spec::name_rule;

pub use backup::{BACKUP, Backups, POLICY, Policies, RESTORE, Restores};
use certificates::Certificates;
use children::Children;
use connection_strings::ConnectionStrings;
pub use image::MongodImage;
use layout::Layout;
use members::{Healing, Members};
use mongod_config::MongodConfig;
use outside::Outside;
use prometheus::Sidecar;
pub use recovery::{NoRecovery, RECOVER, Recovery};
use report::Report;
use spec::Spec;
use status::Status;
pub use survey::MemberSurvey;
use tls_mode::TlsMode;
use users::Users;
use versions::Versions;

/// The kind that [`MongoDb`] serves.
pub const KIND: Kind = Kind::new("mongodbcommunity.mongodb.com/v1", "MongoDBCommunity", "mongodbcommunity");
/// Nothing in Kubernetes shows an election or a member that falls behind, so mongod is asked this often.
const POLL: Duration = Duration::from_secs(5);
const HIBERNATE: &str = "evenkeel.dev/hibernate";
const WIPE_STALE: &str = "evenkeel.dev/wipe-stale-members";
const REPLACE_LOST: &str = "evenkeel.dev/replace-lost-volumes";
const MOVE: &str = "evenkeel.dev/move-members";
const ADOPT: &str = "evenkeel.dev/adopt";

/// The operator for `MongoDBCommunity`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MongoDb {
    /// The cluster's DNS domain, for resources that name none.
    pub cluster_domain: String,
    /// The namespaces, besides its own, where any resource may put its connection Secrets.
    pub secret_namespaces: Vec<String>,
    /// Leave user and group ids to the platform.
    pub openshift: bool,
    /// The images that `spec.version` chooses from.
    pub image: MongodImage,
    /// evenkeel's own image, which has the [`exporter`] and the [`worker`].
    pub own_image: Option<String>,
    /// How members are published through a Gateway.
    pub exposure: Exposure,
}

impl Default for MongoDb {
    fn default() -> Self {
        Self {
            cluster_domain: "cluster.local".to_owned(),
            secret_namespaces: Vec::new(),
            openshift: false,
            image: MongodImage::default(),
            own_image: None,
            exposure: Exposure::default(),
        }
    }
}

impl MongoDb {
    /// Adds this operator, and the three for its backups.
    pub fn add_to(self, engine: Engine) -> Engine {
        engine.with(self.clone()).with(Policies(self.clone())).with(Backups(self.clone())).with(Restores(self))
    }

    fn image_for_pods(&self, observed: &Observed) -> Option<String> {
        evenkeel_blocks::worker::image(&self.own_image, observed)
    }
}

impl Operator for MongoDb {
    type Spec = Spec;
    type Status = Status;
    type Driver = driver::MongoDriver;

    fn definition(&self) -> Definition {
        placement::declare(self.exposure.declare(Definition::new(KIND)))
            .revision(2)
            .own_image(self.own_image.clone())
            .children([Kind::SECRET, Kind::SERVICE, Kind::STATEFUL_SET, Kind::POD_DISRUPTION_BUDGET])
            .inputs([Kind::SECRET, Kind::CONFIG_MAP, Kind::PERSISTENT_VOLUME_CLAIM])
            .neighbours([search::KIND])
            .amends([Kind::PERSISTENT_VOLUME_CLAIM])
            .other_namespaces(self.secret_namespaces.clone())
            .gauge(members::STATE_GAUGE, "By the label `member` too: 1 primary, 2 secondary, 7 arbiter, 8 no answer")
            .gauge(members::LAG_GAUGE, "By the label `member` too: how far a secondary is behind")
            .gauge(tls::EXPIRY_GAUGE, "When the members' certificate, or its authority, expires")
            .conditions([users::CONDITION])
            .short_name("mdbc")
            .column("Phase", ".status.phase")
            .column("Version", ".status.version")
            .column("Members", ".status.currentMongoDBMembers")
            .column("Primary", ".status.primary")
            .scale(".spec.members", ".status.currentMongoDBMembers")
            .rule_on_create(&name_rule(validate::MAX_NAME), &format!("metadata.name: {}", validate::name_remedy()))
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
        let [wipes_stale, replaces_lost, moves] =
            [WIPE_STALE, REPLACE_LOST, MOVE].map(|annotation| switch(resource, annotation).unwrap_or(true));
        let healing = Healing { wipes_stale, replaces_lost, moves };
        let (spec, members) = (&resource.spec, Members::new(&layout, &resource.spec, observed, report, healing)?);
        members.publish(plan);
        members.want_budget(plan);
        let certificates = Certificates::live(&layout, observed);
        certificates.expiry().into_iter().for_each(|expiry| plan.gauge(tls::EXPIRY_GAUGE, &[], expiry));
        if members.exist() {
            plan.recheck(POLL);
        }
        validate::spec(resource)?;
        validate::report_unknown_processes(&layout, spec, plan);
        let config = MongodConfig::new(&layout, spec)?;
        let recorded = versions::recorded(&layout, observed).filter(|_| members.exist());
        let versions = Versions::check(spec, report, &plan.status, recorded)?;
        versions.explain_crash(plan, &layout, observed);
        search::check(plan, &layout, config.has_search, observed)?;
        validate::hosts_are_unchanged(&layout, &config, observed, report)?;
        let (controls, ports) = (members.controls(&config), members.ports(&config));
        let outside =
            Outside { layout: &layout, spec, observed, report, exposure: &self.exposure, tls_mode: controls.tls_mode };
        let published = outside.want(plan, &ports);
        tls::want(plan, &layout, spec, observed, report, &published)?;
        controls.want(plan, &layout);
        keyfile::want(plan, resource, &layout, observed, versions.on_volumes, members.key_progress())?;

        let is_hibernating = switch(resource, HIBERNATE).unwrap_or(false);
        let [pods, arbiters] = if is_hibernating { [0, 0] } else { members.pods() };
        let can_roll = versions.can_roll(report);
        if !can_roll && (is_hibernating || !members.have_pods()) {
            let remedy = "only a running set can be downgraded; set it back, wake the set, and then change it";
            return Err(Stall::invalid("spec.version", remedy));
        }
        // Nothing is pruned from a hibernating set, so its arbiters are scaled to none.
        let keeps_arbiters = is_hibernating && observed.child(Kind::STATEFUL_SET, &layout.arbiter_set()).is_some();
        let arbiters: Option<u32> = (arbiters > 0 || keeps_arbiters).then_some(arbiters);
        Children {
            layout: &layout,
            spec,
            observed,
            config: &config,
            versions: &versions,
            image: self.image.of(&spec.version),
            sidecar: Sidecar::new(plan, spec, &config, observed, self.image_for_pods(observed))?,
            is_changing_port: ports.values().any(|port| *port != config.port),
            openshift: self.openshift,
            members: pods,
            arbiters,
            can_roll,
        }
        .want(plan)?;
        if is_hibernating {
            if members.have_pods() {
                plan.wait("Hibernating", "waiting for the pods to stop");
            }
            // This holds all other children, so only the pods go.
            let message = format!("it has no pods until the annotation {HIBERNATE} is removed");
            return Err(Blocked::resting("Hibernating", message).into());
        }

        recovery::advance(plan, resource, &layout, observed, report);
        let is_settled = members.advance(plan, &config, &controls, &published);
        versions.step(report, is_settled).into_iter().for_each(|step| plan.step(step));
        write_concern::advance(plan, &layout, spec, report, &controls.disabled);
        tls::foresee(plan, TlsMode::target(&spec.security.tls), report);
        tls::advance(plan, members.next_tls_mode(), &certificates, report);
        let uris = ConnectionStrings {
            layout: &layout,
            spec,
            hosts: members.seeds(&config),
            external_hosts: published.seeds(pods.min(spec.members as u32)),
            tls: controls.tls_mode > Some(TlsMode::Allow),
            authorities: certificates.for_clients(&layout, observed),
        };
        let users = Users {
            uris: &uris,
            namespaces: &self.secret_namespaces,
            is_adopted: switch(resource, ADOPT).unwrap_or(false),
            has_data: members.exist(),
            is_settled,
        };
        users.plan(plan, observed, report)?;
        if is_settled && can_roll {
            (plan.status.version, plan.status.mongo_uri) = (Some(spec.version.clone()), uris.plain_uri());
        }
        Ok(())
    }

    fn summarize(&self, status: &mut Status, verdict: &Verdict) {
        status.summarize(verdict);
    }
}

/// An annotation that says true or false.
fn switch(resource: &Resource<Spec>, annotation: &str) -> Option<bool> {
    resource.annotations.get(annotation)?.to_ascii_lowercase().parse().ok()
}
