//! `Glance`: the database, its schema, the catalog's service, and a `GlanceAPI` for each part of each API.

pub mod api;
mod cache;
mod cinder;
mod custom;
mod files;
mod spec;
mod stores;

use std::collections::BTreeMap;

use evenkeel::{Blocked, ChildId, Definition, Kind, Observed, Operator, Plan, Resource, Stall};
use evenkeel_blocks::build::{Strings, strings};
use evenkeel_blocks::dns;
use evenkeel_blocks::json::{annotation, label};
use evenkeel_blocks::partial::{spec_of, status_of};
use evenkeel_blocks::spec::given;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::checks::{Conditions, HOLD, Outcome, child_readiness, ensure, not_held};
use crate::endpoints::read_certificates;
use crate::images;
use crate::keystone::catalog;
use crate::kinds::{GLANCE, GLANCE_API, KEYSTONE_SERVICE};
use crate::mariadb::client as database;
use crate::object::without_blanks;
use crate::service::identity::User;
use crate::service::notifications::{self, TRANSPORT_URL};
use crate::service::{self, Common, Instance, Service, jobs};
use crate::settings::OpenStack;
use custom::Options;
use spec::{ApiSpec, ApiType, Entry, ImageCache, Layout, Spec, Storage};

const NAME: &str = "glance";

static SERVICE: Service = Service {
    name: NAME,
    catalog: ("image", "Glance Service"),
    image: images::GLANCE,
    id: 42415,
    port: 9292,
    config_dir: "/etc/glance/glance.conf.d",
    files: &files::IN_ORDER,
    database_section: "database",
    db_sync: &["sh", "-c", "glance-manage db sync && glance-manage db load_metadefs"],
    wsgi_script: "/usr/bin/glance-wsgi-api",
    health_path: "/healthcheck",
    threads: 16,
};

const API_LABEL: &str = "api-name";
/// On the GlanceAPIs that are in the catalog.
const IN_CATALOG: &str = "keystoneEndpoint";
/// A StatefulSet's name must leave room for the hash of a revision.
const MAX_SET_NAME: usize = 52;
const MAX_APIS: usize = 100;

pub struct Glances(pub OpenStack);

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    /// URLs by API and interface, as in default-public.
    api_endpoint: Strings,
    #[serde(rename = "glanceAPIReadyCounts")]
    ready_counts: BTreeMap<String, u64>,
    database_hostname: Option<String>,
    #[serde(rename = "serviceID")]
    service_id: Option<String>,
    hash: Strings,
}

/// One GlanceAPI.
struct Part {
    name: String,
    api: String,
    in_catalog: bool,
    spec: ApiSpec,
}

/// What is read of a live GlanceAPI to tell whether its type may change.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LiveApi {
    r#type: String,
    replicas: Option<i64>,
    custom_service_config: String,
    custom_service_config_secrets: Option<Vec<String>>,
}

impl Operator for Glances {
    type Spec = Spec;
    type Status = Status;
    type Driver = ();

    fn definition(&self) -> Definition {
        service::declare_database(service::definition(GLANCE))
            .children([Kind::CRON_JOB, KEYSTONE_SERVICE, GLANCE_API, TRANSPORT_URL])
            .conditions(["CronJobReady", "KeystoneServiceReady", "GlanceAPIReady"])
    }

    fn plan(&self, resource: &Resource<Spec>, observed: &Observed, _: &(), plan: &mut Plan<Self>) -> Result<(), Stall> {
        let Resource { name, namespace, spec, .. } = resource;
        if spec.quotas.values().any(|limit| *limit > 0) {
            plan.unsupported("spec.quotas");
        }
        let user = || User::find(&SERVICE, observed, &spec.service_user, &spec.secret, &spec.password_selectors);
        let (parts, user) =
            plan.require("InputReady", self.parts(resource, observed).and_then(|parts| Ok((parts, user()?))))?;
        let ca_bundle = spec.glance_apis.values().find_map(|entry| given(&entry.tls.ca_bundle_secret_name));
        let Spec { container_image, database_account, node_selector, .. } = spec;
        let common = Common { container_image, database_account, node_selector, ca_bundle };
        let glance = Instance::new(&SERVICE, &self.0, resource, observed, common);

        let mut needs = glance.want_accounts(plan, &spec.database_instance);
        let has_started = observed.children(GLANCE_API).any(|(_, api)| annotation(api, HOLD).is_none());
        let bus = notifications::want(
            plan,
            observed,
            &format!("{name}-glance-transport"),
            &spec.notifications_bus.or_cluster(given(&spec.notification_bus_instance)),
            has_started,
        );
        let host = plan.require("DBReady", database::hostname(observed, namespace, &spec.database_instance))?;
        plan.status.database_hostname = Some(host.clone());
        let synced = want_schema(plan, &glance, resource, &parts, &needs);
        let synced = synced.and_then(|()| plan.require("ServiceConfigReady", bus));
        needs.push(glance.want_user(plan, &user));

        (plan.status.api_endpoint, plan.status.ready_counts) = Default::default();
        let mut outcomes: Vec<Outcome> = Vec::new();
        for Part { name, api, in_catalog, spec } in parts {
            let live = observed.child(GLANCE_API, &name);
            let has_started = live.is_some_and(|live| annotation(live, HOLD).is_none());
            // A new API makes its Services at once. One that runs gets no new image before the schema is ready for it.
            let is_held = synced.is_err() || is_api_held(resource, &api);
            let annotations = json!({HOLD: is_held.then_some("true"), IN_CATALOG: in_catalog.to_string()});
            let notification_bus_secret = synced.clone().ok().flatten();
            let body = json!({
                "metadata": {"labels": {API_LABEL: api}, "annotations": annotations},
                "spec": without_blanks(json!(ApiSpec { database_hostname: host.clone(), notification_bus_secret, ..spec }), &[]),
            });
            let must_wait = synced.is_err() && has_started;
            let child = if must_wait { plan.hold(GLANCE_API, &name) } else { plan.want(GLANCE_API, &name, body) };
            needs.iter().fold(child, |child, need| child.after(*need)).ready_when(true);
            outcomes.push(child_readiness(observed, GLANCE_API, &name));
            plan.status.add(&api, live.map(status_of).unwrap_or_default());
        }
        let registered = observed.child(KEYSTONE_SERVICE, NAME).map(status_of::<catalog::service::Status>);
        plan.status.service_id = registered.and_then(|status| status.service_id);
        synced?;
        if !plan.check("GlanceAPIReady", Blocked::worst(outcomes)) {
            database::hold_former_accounts(plan, observed);
        }
        Ok(())
    }
}

/// The Job that brings the schema up to date, and the CronJob that purges it.
fn want_schema(
    plan: &mut Plan<Glances>,
    glance: &Instance<'_>,
    resource: &Resource<Spec>,
    parts: &[Part],
    needs: &[ChildId],
) -> Outcome {
    let (Resource { name, spec, .. }, observed) = (resource, glance.observed);
    let database = glance.database(plan, &spec.database_instance)?;
    let is_new = observed.child(Kind::JOB, "glance-db-sync").is_none();
    let are_all_held = parts.iter().all(|part| is_api_held(resource, &part.api));
    let released = if is_new && are_all_held { not_held(resource) } else { Ok(()) };
    plan.require("ServiceConfigReady", released.and_then(|()| read_certificates(observed, [], glance.ca_bundle)))?;

    let config = glance.want_config(plan, &files::for_jobs(glance, &database), needs);
    plan.status.hash = strings([("dbsync", glance.want_schema(plan, &database, config, |_| ())?)]);

    let (mut purge, age) = (glance.pod("glance-db-purge"), spec.db_purge.age.unwrap_or(30).to_string());
    purge.command(["glance-manage", "db", "purge", "--age_in_days", &age, "--max_rows", "-1"]);
    let schedule = given(&spec.db_purge.schedule).unwrap_or("1 0 * * *");
    jobs::want_cron(plan, &format!("{name}-db-purge"), schedule, false, purge);
    plan.require("CronJobReady", Ok(()))
}

impl Glances {
    fn parts(&self, Resource { name, spec, .. }: &Resource<Spec>, observed: &Observed) -> Outcome<Vec<Part>> {
        ensure(!spec.database_instance.is_empty(), "spec.databaseInstance", "name a Galera")?;
        ensure(spec.glance_apis.len() <= MAX_APIS, "spec.glanceAPIs", format!("give at most {MAX_APIS}"))?;
        // As upstream, so that the database is ready by the time that a back end has been chosen.
        let placeholder: BTreeMap<String, Entry> =
            [("default".to_owned(), Entry { replicas: Some(0), ..Entry::default() })].into();
        let apis = if spec.glance_apis.is_empty() { &placeholder } else { &spec.glance_apis };
        let only = apis.keys().next().filter(|_| apis.len() == 1).map(String::as_str);
        let eligible: Vec<&str> =
            apis.iter().filter(|(_, e)| e.r#type != Some(Layout::Edge)).map(|(api, _)| api.as_str()).collect();
        let in_catalog: &str = given(&spec.keystone_endpoint).or(only).unwrap_or_default();
        let remedy = format!("write the name of an API that is not edge; there are [{}]", eligible.join(", "));
        ensure(eligible.contains(&in_catalog), "spec.keystoneEndpoint", remedy)?;

        let mut parts: Vec<Part> = Vec::new();
        for (api, entry) in apis {
            let (field, layout) = (format!("spec.glanceAPIs.{api}"), entry.r#type.unwrap_or_default());
            let live = observed.children(GLANCE_API).filter(|(_, live)| label(live, API_LABEL) == Some(api));
            let mut live = live.map(|(_, live)| spec_of::<LiveApi>(live));
            if let Some(live) = live.find(|live| live.r#type != layout.name() && !is_unused(live)) {
                let remedy = format!("it is {}, and cannot change; add another API instead", live.r#type);
                return Err(Blocked::invalid(&format!("{field}.type"), remedy));
            }
            for api_type in layout.parts() {
                let part = format!("{name}-{api}-{}", api_type.name());
                let fits = dns::is_label(&part) && api::set_name(&part, *api_type).len() <= MAX_SET_NAME;
                ensure(fits, &field, "choose a shorter name, of lower-case letters, digits and hyphens")?;
                let spec = self.api_spec(name, spec, entry.clone(), *api_type);
                api::check(&spec, observed, api, &field)?;
                cache::check(&spec, &api::set_name(&part, *api_type), &field)?;
                parts.push(Part { name: part, api: api.clone(), in_catalog: api == in_catalog, spec });
            }
        }
        Ok(parts)
    }

    fn api_spec(&self, name: &str, glance: &Spec, entry: Entry, api_type: ApiType) -> ApiSpec {
        let either = |own: &Option<String>, shared: &Option<String>| given(own).or(given(shared)).map(str::to_owned);
        let own_secrets = Some(entry.custom_service_config_secrets).filter(|secrets| !secrets.is_empty());
        let (own, shared) = (&entry.image_cache, &glance.image_cache);
        let image_cache = either(&own.size, &shared.size).map(|size| ImageCache {
            size: Some(size),
            cleaner_scheduler: either(&own.cleaner_scheduler, &shared.cleaner_scheduler),
            pruner_scheduler: either(&own.pruner_scheduler, &shared.pruner_scheduler),
        });
        ApiSpec {
            api_type: Some(api_type),
            r#type: Some(entry.r#type.unwrap_or_default()),
            container_image: Some(self.0.image(images::GLANCE, given(&glance.container_image))),
            service_account: Some(format!("glance-{name}")),
            secret: glance.secret.clone(),
            password_selectors: glance.password_selectors.clone(),
            service_user: glance.service_user.clone(),
            database_hostname: String::new(),
            database_account: glance.database_account.clone(),
            memcached_instance: glance.memcached_instance.clone(),
            replicas: entry.replicas,
            r#override: entry.r#override,
            tls: entry.tls,
            resources: entry.resources,
            network_attachments: entry.network_attachments,
            custom_service_config: either(&entry.custom_service_config, &glance.custom_service_config),
            custom_service_config_secrets: own_secrets.unwrap_or_else(|| glance.custom_service_config_secrets.clone()),
            extra_mounts: glance.extra_mounts.clone(),
            storage: Storage {
                storage_class: either(&entry.storage.storage_class, &glance.storage.storage_class),
                storage_request: either(&entry.storage.storage_request, &glance.storage.storage_request),
                external: entry.storage.external.or(glance.storage.external),
            },
            api_timeout: entry.api_timeout.filter(|seconds| *seconds > 0).or(glance.api_timeout),
            node_selector: entry.node_selector.or_else(|| glance.node_selector.clone()),
            topology_ref: entry.topology_ref.or_else(|| glance.topology_ref.clone()),
            image_cache: image_cache.unwrap_or_default(),
            notification_bus_secret: None,
            quota: false,
        }
    }
}

/// An API with no pods and no back end has nothing that a change of type could lose.
fn is_unused(api: &LiveApi) -> bool {
    api.replicas == Some(0)
        && api.r#type == Layout::Split.name()
        && api.custom_service_config_secrets.is_none()
        && Options::new(&api.custom_service_config, "").backends().iter().all(|(_, kind)| *kind == "file")
}

fn is_api_held(resource: &Resource<Spec>, api: &str) -> bool {
    resource.annotations.get(HOLD).is_some_and(|held| held.split(',').any(|held| held == api || held == "true"))
}

impl Status {
    /// Adds what one of an API's parts says.
    fn add(&mut self, api: &str, api::Status { api_endpoint, ready_count: ready, .. }: api::Status) {
        self.api_endpoint.extend(api_endpoint.into_iter().map(|(role, url)| (format!("{api}-{role}"), url)));
        self.ready_counts.entry(api.to_owned()).and_modify(|count| *count = ready.min(*count)).or_insert(ready);
    }
}
