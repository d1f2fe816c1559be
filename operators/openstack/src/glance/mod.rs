//! `Glance`: the database, its schema, the catalog's service, and a `GlanceAPI` for each part of each API.

pub mod api;
mod custom;
mod files;
mod spec;
mod stores;

use std::collections::BTreeMap;

use evenkeel::{Blocked, ChildId, Definition, Kind, Observed, Operator, Plan, Resource, Stall};
use evenkeel_blocks::build::{self, Strings, secret_volume};
use evenkeel_blocks::dns;
use evenkeel_blocks::json::{annotation, label};
use evenkeel_blocks::partial::{spec_of, status_of};
use evenkeel_blocks::spec::given;
use k8s_openapi::api::core::v1::ServiceAccount;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::checks::{Conditions, HOLD, Outcome, child_readiness, ensure, not_held, password};
use crate::endpoints::read_certificates;
use crate::keystone::catalog;
use crate::kinds::{GLANCE, GLANCE_API, KEYSTONE_SERVICE};
use crate::mariadb::client::{self as database, Login};
use crate::object::without_blanks;
use crate::pod::Pod;
use crate::settings::OpenStack;
use crate::{images, ini, jobs};
use custom::Options;
use spec::{ApiSpec, ApiType, Entry, Layout, Spec, Storage};

/// Its database, its entry in the catalog and its user all have this name by default, whatever the resource's is.
const NAME: &str = "glance";
const ID: i64 = 42415;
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
        database::declare(Definition::new(GLANCE).revision(1))
            .children([Kind::SERVICE_ACCOUNT, Kind::JOB, Kind::CRON_JOB, KEYSTONE_SERVICE, GLANCE_API])
            .conditions([
                "InputReady",
                "DBReady",
                "MariaDBAccountReady",
                "ServiceConfigReady",
                "DBSyncReady",
                "CronJobReady",
                "KeystoneServiceReady",
                "GlanceAPIReady",
            ])
    }

    fn plan(&self, resource: &Resource<Spec>, observed: &Observed, _: &(), plan: &mut Plan<Self>) -> Result<(), Stall> {
        let Resource { name, namespace, spec, .. } = resource;
        let caches = spec.glance_apis.iter().map(|(api, entry)| (format!("spec.glanceAPIs.{api}"), &entry.image_cache));
        let caches = caches.chain([("spec".to_owned(), &spec.image_cache)]);
        for (path, _) in caches.filter(|(_, cache)| given(&cache.size).is_some()) {
            plan.unsupported(format!("{path}.imageCache"));
        }
        if spec.quotas.values().any(|limit| *limit > 0) {
            plan.unsupported("spec.quotas");
        }
        let parts = plan.require("InputReady", self.parts(resource, observed))?;
        let service_account =
            plan.want(Kind::SERVICE_ACCOUNT, &format!("glance-{name}"), ServiceAccount::default()).id();
        let account = given(&spec.database_account).unwrap_or(NAME);
        let account = database::want(plan, observed, NAME, &spec.database_instance, account);
        let host = plan.require("DBReady", database::hostname(observed, namespace, &spec.database_instance))?;
        plan.status.database_hostname = Some(host.clone());
        let synced = self.want_schema(resource, observed, &parts, &host, [service_account, account], plan);

        let registration = json!({"spec": {
            "serviceName": NAME,
            "serviceType": "image",
            "serviceDescription": "Glance Service",
            "enabled": true,
            "serviceUser": given(&spec.service_user).unwrap_or(NAME),
            "secret": spec.secret,
            "passwordSelector": spec.password_selectors.key(),
        }});
        let service = plan.want(KEYSTONE_SERVICE, NAME, registration).ready_when(true).id();

        (plan.status.api_endpoint, plan.status.ready_counts) = Default::default();
        let mut outcomes: Vec<Outcome> = Vec::new();
        for Part { name, api, in_catalog, spec } in parts {
            let live = observed.child(GLANCE_API, &name);
            let has_started = live.is_some_and(|live| annotation(live, HOLD).is_none());
            // A new API makes its Services at once. One that runs gets no new image before the schema is ready for it.
            let is_held = synced.is_err() || is_api_held(resource, &api);
            let annotations = json!({HOLD: is_held.then_some("true"), IN_CATALOG: in_catalog.to_string()});
            let body = json!({
                "metadata": {"labels": {API_LABEL: api}, "annotations": annotations},
                "spec": without_blanks(json!(ApiSpec { database_hostname: host.clone(), ..spec })),
            });
            let must_wait = synced.is_err() && has_started;
            let child = if must_wait { plan.hold(GLANCE_API, &name) } else { plan.want(GLANCE_API, &name, body) };
            child.after(service_account).after(account).after(service).ready_when(true);
            outcomes.push(child_readiness(observed, GLANCE_API, &name));
            plan.status.add(&api, live.map(status_of).unwrap_or_default());
        }
        let registered = observed.child(KEYSTONE_SERVICE, NAME).map(status_of::<catalog::service::Status>);
        plan.status.service_id = registered.and_then(|status| status.service_id);
        synced?;
        plan.check("KeystoneServiceReady", child_readiness(observed, KEYSTONE_SERVICE, NAME));
        if !plan.check("GlanceAPIReady", Blocked::worst(outcomes)) {
            database::hold_former_accounts(plan, observed);
        }
        Ok(())
    }
}

impl Glances {
    /// The Job that brings the schema up to date, and the CronJob that purges it.
    fn want_schema(
        &self,
        resource: &Resource<Spec>,
        observed: &Observed,
        parts: &[Part],
        host: &str,
        needs: [ChildId; 2],
        plan: &mut Plan<Self>,
    ) -> Outcome {
        let Resource { name, spec, .. } = resource;
        let database_uid = plan.require("DBReady", database::ready_uid(observed, NAME))?;
        let bundle = parts.iter().find_map(|part| given(&part.spec.tls.ca_bundle_secret_name));
        let account = given(&spec.database_account).unwrap_or(NAME);
        let login = plan.require("MariaDBAccountReady", Login::find(observed, NAME, account, bundle))?;
        let is_new = observed.child(Kind::JOB, "glance-db-sync").is_none();
        let are_all_held = parts.iter().all(|part| is_api_held(resource, &part.api));
        let released = if is_new && are_all_held { not_held(resource) } else { Ok(()) };
        plan.require("ServiceConfigReady", released.and_then(|()| read_certificates(observed, [], bundle)))?;

        let config_name = format!("{name}-config-data");
        let url = login.url(host, files::DIR);
        let config =
            ini::file(&[("DEFAULT", &[("use_stderr", Some("true"))]), ("database", &[("connection", Some(&url))])]);
        let config = build::secret([(files::GENERATED, config), (database::OPTIONS, login.options())]);
        let config = plan.want(Kind::SECRET, &config_name, config).after(needs[0]).after(needs[1]).id();
        let image = self.0.image(images::GLANCE, given(&spec.container_image));
        let pod = |container: &str, command: &[&str]| {
            let mut pod = Pod::new(&self.0, container, &image, ID, spec.node_selector.as_ref());
            pod.spec.service_account_name = Some(format!("glance-{name}"));
            pod.mount(secret_volume("config-data", &config_name), files::DIR);
            pod.mount_ca_bundle(bundle);
            pod.command(command.iter().copied());
            pod
        };
        let sync = pod("glance-db-sync", &["sh", "-c", "glance-manage db sync && glance-manage db load_metadefs"]);
        let synced = jobs::want_for(plan, observed, "glance-db-sync", &[&image, host, &database_uid], sync, config);
        plan.status.hash = [("dbsync".to_owned(), plan.require("DBSyncReady", synced)?)].into();

        let age = spec.db_purge.age.unwrap_or(30).to_string();
        let purge =
            pod("glance-db-purge", &["glance-manage", "db", "purge", "--age_in_days", &age, "--max_rows", "-1"]);
        let schedule = given(&spec.db_purge.schedule).unwrap_or("1 0 * * *");
        jobs::want_cron(plan, &format!("{name}-db-purge"), schedule, false, purge);
        plan.require("CronJobReady", Ok(()))
    }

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
                parts.push(Part { name: part, api: api.clone(), in_catalog: api == in_catalog, spec });
            }
        }
        password(observed, "spec.secret", &spec.secret, spec.password_selectors.key()).map(|_| parts)
    }

    fn api_spec(&self, name: &str, glance: &Spec, entry: Entry, api_type: ApiType) -> ApiSpec {
        let either = |own: &Option<String>, shared: &Option<String>| given(own).or(given(shared)).map(str::to_owned);
        let own_secrets = Some(entry.custom_service_config_secrets).filter(|secrets| !secrets.is_empty());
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
