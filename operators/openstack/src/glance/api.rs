//! `GlanceAPI`: one StatefulSet, behind an internal endpoint, a public one, or both.

use evenkeel::{Definition, Kind, Observed, Operator, Plan, Quantity, Resource, Stall};
use evenkeel_blocks::build::{self, Strings, default, empty_dir, strings};
use evenkeel_blocks::json::{items, name, text};
use evenkeel_blocks::spec::given;
use k8s_openapi::api::core::v1::EnvVar;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::custom::{self, Options};
use super::files::{self, DATA_DIR};
use super::spec::{ApiSpec, ApiType};
use super::stores::{self, DATA_VOLUME};
use super::{API_LABEL, IN_CATALOG, NAME, SERVICE, cache, cinder};
use crate::checks::{Conditions, Outcome, ensure, ensure_size, ready_count};
use crate::endpoints::{self, Endpoint};
use crate::kinds::{ACCOUNT, DATABASE, GALERA, GLANCE_API, KEYSTONE_API, KEYSTONE_ENDPOINT, MEMCACHED};
use crate::mariadb::client::Login;
use crate::memcached::Cache;
use crate::mounts::Mounts;
use crate::pod::{self, Pod};
use crate::service::httpd::Server;
use crate::service::identity::User;
use crate::service::{self, Common, Instance};
use crate::settings::OpenStack;
use crate::topology::{self, Topology};

pub struct GlanceApis(pub OpenStack);

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    /// URLs by interface.
    pub api_endpoint: Strings,
    pub ready_count: u64,
    /// Under this, each pod has a name.
    domain: Option<String>,
}

/// The names of one API's objects.
struct Names<'a> {
    api: &'a str,
    set: String,
    domain: String,
    labels: Strings,
}

/// What it reads before it makes anything.
struct Inputs<'a> {
    endpoints: Vec<Endpoint<'a>>,
    user: User<'a>,
    secret_config: String,
    topology: Topology,
}

impl Operator for GlanceApis {
    type Spec = ApiSpec;
    type Status = Status;
    type Driver = ();

    fn definition(&self) -> Definition {
        service::declare_servers(service::definition(GLANCE_API))
            .children([Kind::STATEFUL_SET, Kind::CRON_JOB, KEYSTONE_ENDPOINT])
            .neighbours([ACCOUNT, DATABASE, GALERA, KEYSTONE_API, MEMCACHED])
            .conditions(["MemcachedReady", "KeystoneEndpointReady"])
    }

    fn plan(
        &self,
        resource: &Resource<ApiSpec>,
        observed: &Observed,
        _: &(),
        plan: &mut Plan<Self>,
    ) -> Result<(), Stall> {
        if resource.spec.quota {
            plan.unsupported("spec.quota");
        }
        let (Resource { name, namespace, spec, .. }, names) = (resource, Names::new(resource));
        plan.status.ready_count = ready_count(observed, Kind::STATEFUL_SET, &names.set);
        topology::warn_if_ignored(plan, observed, &spec.topology_ref);
        let Inputs { endpoints, user, secret_config, topology } =
            plan.require("InputReady", inputs(spec, &names, observed))?;
        let ApiSpec { container_image, database_account, node_selector, .. } = spec;
        let common = Common {
            container_image,
            database_account,
            node_selector,
            ca_bundle: given(&spec.tls.ca_bundle_secret_name),
        };
        let mut glance = Instance::new(&SERVICE, &self.0, resource, observed, common);
        glance.service_account = given(&spec.service_account).map(str::to_owned);

        let in_catalog = resource.annotations.get(IN_CATALOG).is_some_and(|value| value == "true");
        // Replicas hand staged uploads to each other by name.
        let pod_names = format!("*.{0},*.{0}.{1}", names.domain, self.0.cluster_domain);
        endpoints::want_services(plan, &endpoints, namespace, &names.labels, in_catalog, Some(&pod_names));
        plan.want(Kind::SERVICE, &names.set, pod::headless_service(&names.labels, SERVICE.port));
        let certificates = glance.certificates(plan, &endpoints)?;
        let memcached = plan.require("MemcachedReady", Cache::find(observed, &spec.memcached_instance))?;

        let server = Server {
            processes: 2,
            timeout: spec.api_timeout.filter(|seconds| *seconds > 0).unwrap_or(60),
            preload: "",
            endpoints: &endpoints,
            labels: &names.labels,
            resources: &spec.resources,
            networks: &spec.network_attachments,
            topology,
        };
        let (servers, mut files) = ((Kind::STATEFUL_SET, &*names.set), glance.server_files(&server));
        let configure = || {
            let login = Login::find(observed, NAME, glance.database_account, glance.ca_bundle)
                .or_else(|blocked| Login::placeholder(observed, NAME, glance.database_account).ok_or(blocked))?;
            let keystone = glance.keystone(servers)?;
            files.extend(files::for_api(&glance, spec, &secret_config, (&login, &memcached), (&keystone, &user))?);
            api_pod(&glance, spec, &names, server, &Options::of(spec, &secret_config))
        };
        let pod = plan.require("ServiceConfigReady", configure())?;
        let config = glance.want_config(plan, &files, &[]);

        let data = spec.storage.size().map(|size| build::claim(DATA_VOLUME, given(&spec.storage.storage_class), size));
        let claims = data.into_iter().chain(cache::claim(spec)).collect();
        let set = pod.stateful_set(spec.replicas.unwrap_or(1), &names.set, claims);
        let keeps_data =
            observed.child(Kind::STATEFUL_SET, &names.set).is_some_and(|live| data_claim(live) == data_claim(&set));
        let inputs = files.into_iter().chain(certificates).chain([(user.password_key, user.password)]);
        let set = glance.want_servers(plan, servers, set, &[config], inputs).recreatable(keeps_data).id();
        cache::want_upkeep(plan, &glance, spec, &names.set);

        let urls = endpoints::urls(&endpoints, namespace);
        if in_catalog {
            glance.want_urls(plan, name, &urls, set);
        } else {
            plan.check("KeystoneEndpointReady", Ok(()));
        }
        (plan.status.api_endpoint, plan.status.domain) = (urls, Some(names.domain));
        Ok(())
    }
}

fn api_pod(
    glance: &Instance<'_>,
    spec: &ApiSpec,
    names: &Names<'_>,
    server: Server<'_>,
    options: &Options<'_>,
) -> Outcome<Pod> {
    let scheme = server.endpoints.first().map_or("http", Endpoint::scheme);
    let own_url = format!("{scheme}://$(POD_NAME).{}:{}", names.domain, SERVICE.port);
    let mut pod = glance.server_pod("glance-httpd", server);
    pod.add_env(build::env_from_field("POD_NAME", "metadata.name"));
    pod.add_env(EnvVar { name: "OS_DEFAULT__WORKER_SELF_REFERENCE_URL".into(), value: Some(own_url), ..default() });
    if spec.storage.size().is_some() {
        pod.add_mount(build::mount(DATA_VOLUME, DATA_DIR));
    }
    if cache::claim(spec).is_some() {
        pod.add_mount(build::mount(cache::VOLUME, cache::DIR));
    }
    if options.has_backend("cinder") {
        cinder::give_access_to_node(&mut pod);
    }
    extra_mounts(spec, names.api).add_to(&mut pod)?;
    let is_data = |mount: &Value| text(&mount["mountPath"]).trim_end_matches('/') == DATA_DIR;
    if !pod.mounts().iter().any(is_data) {
        pod.mount(empty_dir(DATA_VOLUME), DATA_DIR);
    }
    Ok(pod)
}

/// The class and the size of the claim that may hold images. Only the cache's can change.
fn data_claim(set: &Value) -> Option<(&Value, Option<Quantity>)> {
    let spec = &items(&set["spec"]["volumeClaimTemplates"]).iter().find(|claim| name(claim) == DATA_VOLUME)?["spec"];
    Some((&spec["storageClassName"], text(&spec["resources"]["requests"]["storage"]).parse().ok()))
}

impl<'a> Names<'a> {
    fn new(resource: &'a Resource<ApiSpec>) -> Self {
        let (name, api_type) = (&resource.name, resource.spec.api_type.unwrap_or_default());
        let (api, set) = (resource.labels.get(API_LABEL).map_or("default", String::as_str), set_name(name, api_type));
        let part = format!("glance-{api}-{}", api_type.name());
        Self {
            domain: format!("{set}.{}.svc", resource.namespace),
            labels: strings([("service", NAME), ("component", "glance-api"), ("glanceAPI", &part), ("owner", name)]),
            api,
            set,
        }
    }
}

pub(super) fn set_name(name: &str, api_type: ApiType) -> String {
    if api_type == ApiType::Single { name.to_owned() } else { format!("{name}-api") }
}

fn inputs<'a>(spec: &'a ApiSpec, names: &Names<'_>, observed: &Observed) -> Outcome<Inputs<'a>> {
    check(spec, observed, names.api, "spec")?;
    cache::check(spec, &names.set, "spec")?;
    ensure(!spec.database_hostname.is_empty(), "spec.databaseHostname", "give it")?;
    let has_selector = |(_, live): (&str, &Value)| live["spec"]["selector"]["matchLabels"] == json!(names.labels);
    let remedy = "it cannot change, nor can the label api-name; undo that";
    ensure(observed.children(Kind::STATEFUL_SET).all(has_selector), "spec.apiType", remedy)?;
    let roles = spec.api_type.unwrap_or_default().roles();
    Ok(Inputs {
        endpoints: endpoints::endpoints(
            roles,
            &format!("glance-{}", names.api),
            SERVICE.port,
            &spec.r#override,
            &spec.tls,
        )?,
        user: User::find(&SERVICE, observed, &spec.service_user, &spec.secret, &spec.password_selectors)?,
        secret_config: custom::from_secrets(spec, observed)?,
        topology: Topology::find(observed, spec.topology_ref.as_ref())?,
    })
}

/// `field` is where the user wrote the API of the name `api`.
pub(super) fn check(spec: &ApiSpec, observed: &Observed, api: &str, field: &str) -> Outcome {
    ensure(spec.replicas.unwrap_or(1) <= 32, &format!("{field}.replicas"), "write at most 32")?;
    spec.storage.size().map_or(Ok(()), |size| ensure_size(size, &format!("{field}.storage.storageRequest")))?;
    custom::check(spec, field)?;
    let secret_config = custom::from_secrets(spec, observed)?;
    if !custom::is_known(spec, observed) {
        return Ok(());
    }
    stores::check(spec, &Options::of(spec, &secret_config), &extra_mounts(spec, api), field)
}

fn extra_mounts(spec: &ApiSpec, api: &str) -> Mounts {
    Mounts::new(&spec.extra_mounts, &["Glance", "GlanceAPI", api])
}
