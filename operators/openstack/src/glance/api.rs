//! `GlanceAPI`: one StatefulSet, behind an internal endpoint, a public one, or both.

use evenkeel::{Definition, Kind, Observed, Operator, Plan, Resource, Stall};
use evenkeel_blocks::build::{self, Strings, default, empty_dir, strings};
use evenkeel_blocks::json::{name, text};
use evenkeel_blocks::partial::status_of;
use evenkeel_blocks::spec::given;
use k8s_openapi::api::core::v1::EnvVar;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::custom::{self, Options};
use super::files::{self, DATA_DIR, KeystoneAccess};
use super::spec::{ApiSpec, ApiType};
use super::stores::{self, DATA_VOLUME};
use super::{API_LABEL, ID, IN_CATALOG, NAME};
use crate::checks::{
    Conditions, Outcome, child_readiness, ensure, ensure_size, not_held, password, readiness, ready_count, requested,
    rollout,
};
use crate::endpoints::{self, Endpoint, INTERNAL, PUBLIC, read_certificates};
use crate::kinds::{ACCOUNT, DATABASE, GALERA, GLANCE_API, KEYSTONE_API, KEYSTONE_ENDPOINT, MEMCACHED};
use crate::mariadb::client::Login;
use crate::memcached::Cache;
use crate::mounts::Mounts;
use crate::pod::{self, Pod};
use crate::settings::OpenStack;
use crate::{httpd, images, keystone};

const PORT: u16 = 9292;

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
    config: String,
    domain: String,
    labels: Strings,
}

/// What it reads before it makes anything.
struct Inputs<'a> {
    endpoints: Vec<Endpoint<'a>>,
    password: String,
    secret_config: String,
}

impl Operator for GlanceApis {
    type Spec = ApiSpec;
    type Status = Status;
    type Driver = ();

    fn definition(&self) -> Definition {
        Definition::new(GLANCE_API)
            .revision(1)
            .children([Kind::SERVICE, Kind::SECRET, Kind::STATEFUL_SET, KEYSTONE_ENDPOINT])
            .inputs([Kind::SECRET])
            .neighbours([ACCOUNT, DATABASE, GALERA, KEYSTONE_API, MEMCACHED])
            .conditions([
                "InputReady",
                "CreateServiceReady",
                "TLSInputReady",
                "MemcachedReady",
                "ServiceConfigReady",
                "DeploymentReady",
                "KeystoneEndpointReady",
            ])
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
        let Inputs { endpoints, password, secret_config } =
            plan.require("InputReady", inputs(spec, &names, observed))?;
        let in_catalog = resource.annotations.get(IN_CATALOG).is_some_and(|value| value == "true");
        // Replicas hand staged uploads to each other by name.
        let pod_names = format!("*.{0},*.{0}.{1}", names.domain, self.0.cluster_domain);
        for endpoint in &endpoints {
            endpoint.want_service(plan, namespace, &names.labels, in_catalog, Some(&pod_names));
        }
        plan.want(Kind::SERVICE, &names.set, pod::headless_service(&names.labels, PORT));
        plan.check("CreateServiceReady", Ok(()));

        let bundle = given(&spec.tls.ca_bundle_secret_name);
        let secrets = endpoints.iter().filter_map(|endpoint| endpoint.secret);
        let certificates = not_held(resource).and_then(|()| read_certificates(observed, secrets, bundle));
        let certificates = plan.require("TLSInputReady", certificates)?;
        let cache = plan.require("MemcachedReady", Cache::find(observed, &spec.memcached_instance))?;
        let server = httpd::Server {
            script: "/usr/bin/glance-wsgi-api",
            health_path: "/healthcheck",
            processes: 2,
            threads: 16,
            timeout: spec.api_timeout.filter(|seconds| *seconds > 0).unwrap_or(60),
            endpoints: &endpoints,
        };
        let account = given(&spec.database_account).unwrap_or(NAME);
        let login = Login::find(observed, NAME, account, bundle);
        let login = login.or_else(|blocked| Login::placeholder(observed, NAME, account).ok_or(blocked));
        let parts = login.and_then(|login| Ok((login, keystone(observed, &names)?, self.pod(spec, &names, &server)?)));
        let (login, keystone, pod) = plan.require("ServiceConfigReady", parts)?;

        let mut files = files::config(spec, &password, secret_config, &login, &keystone, &cache);
        files.insert(httpd::CONFIG_KEY.to_owned(), server.config());
        let config = plan.want(Kind::SECRET, &names.config, build::secret(&files)).id();

        let claim = spec.storage.size().map(|size| build::claim(DATA_VOLUME, given(&spec.storage.storage_class), size));
        let set = pod.stateful_set(spec.replicas.unwrap_or(1), &names.set, claim);
        let set = plan.want(Kind::STATEFUL_SET, &names.set, set).after(config).ready_when(true);
        set.restarts_on(spec.password_selectors.key(), password);
        let set = pod::restart_on(set, files.into_iter().chain(certificates));
        plan.check("DeploymentReady", rollout(observed, Kind::STATEFUL_SET, &names.set));

        (plan.status.api_endpoint, plan.status.domain) = (endpoints::urls(&endpoints, namespace), Some(names.domain));
        if in_catalog {
            let body = json!({"spec": {"serviceName": NAME, "endpoints": plan.status.api_endpoint}});
            plan.want(KEYSTONE_ENDPOINT, name, body).after(set);
        }
        let registered = if in_catalog { child_readiness(observed, KEYSTONE_ENDPOINT, name) } else { Ok(()) };
        plan.check("KeystoneEndpointReady", registered);
        Ok(())
    }
}

impl GlanceApis {
    fn pod(&self, spec: &ApiSpec, names: &Names<'_>, server: &httpd::Server<'_>) -> Outcome<Pod> {
        let image = self.0.image(images::GLANCE, given(&spec.container_image));
        let mut pod = Pod::new(&self.0, "glance-httpd", &image, ID, spec.node_selector.as_ref());
        pod.spec.service_account_name = given(&spec.service_account).map(str::to_owned);
        server.run_in(&mut pod, &names.config, &names.labels, &spec.resources);
        pod.mount(pod::secret_items("config-data", &names.config, files::ALL.map(|file| (file, file))), files::DIR);
        pod.mount_ca_bundle(given(&spec.tls.ca_bundle_secret_name));
        pod.attach_networks(&spec.network_attachments);
        let scheme = server.endpoints.first().map_or("http", Endpoint::scheme);
        let own_url = format!("{scheme}://$(POD_NAME).{}:{PORT}", names.domain);
        pod.add_env(build::env_from_field("POD_NAME", "metadata.name"));
        pod.add_env(EnvVar { name: "OS_DEFAULT__WORKER_SELF_REFERENCE_URL".into(), value: Some(own_url), ..default() });
        if spec.storage.size().is_some() {
            pod.add_mount(build::mount(DATA_VOLUME, DATA_DIR));
        }
        extra_mounts(spec, names.api).add_to(&mut pod)?;
        let is_data = |mount: &Value| text(&mount["mountPath"]).trim_end_matches('/') == DATA_DIR;
        if !pod.mounts().iter().any(is_data) {
            pod.mount(empty_dir(DATA_VOLUME), DATA_DIR);
        }
        Ok(pod)
    }
}

impl<'a> Names<'a> {
    fn new(resource: &'a Resource<ApiSpec>) -> Self {
        let (name, api_type) = (&resource.name, resource.spec.api_type.unwrap_or_default());
        let (api, set) = (resource.labels.get(API_LABEL).map_or("default", String::as_str), set_name(name, api_type));
        let part = format!("glance-{api}-{}", api_type.name());
        Self {
            config: format!("{name}-config-data"),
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
    ensure(!spec.database_hostname.is_empty(), "spec.databaseHostname", "give it")?;
    let has_selector = |(_, live): (&str, &Value)| live["spec"]["selector"]["matchLabels"] == json!(names.labels);
    let remedy = "it cannot change, nor can the label api-name; undo that";
    ensure(observed.children(Kind::STATEFUL_SET).all(has_selector), "spec.apiType", remedy)?;
    let roles = spec.api_type.unwrap_or_default().roles();
    Ok(Inputs {
        endpoints: endpoints::endpoints(roles, &format!("glance-{}", names.api), PORT, &spec.r#override, &spec.tls)?,
        password: password(observed, "spec.secret", &spec.secret, spec.password_selectors.key())?,
        secret_config: custom::from_secrets(spec, observed)?,
    })
}

/// `field` is where the user wrote the API of the name `api`.
pub(super) fn check(spec: &ApiSpec, observed: &Observed, api: &str, field: &str) -> Outcome {
    ensure(spec.replicas.unwrap_or(1) <= 32, &format!("{field}.replicas"), "write at most 32")?;
    keystone::ensure_name(given(&spec.service_user).unwrap_or(NAME), "spec.serviceUser")?;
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

/// The first pods wait for a Keystone that is ready, whose URLs are then final. Later changes do not wait.
fn keystone(observed: &Observed, names: &Names<'_>) -> Outcome<KeystoneAccess> {
    let live = match keystone::find(observed) {
        Ok(live) => live,
        Err(missing) => {
            let [internal_url, public_url, region] =
                ["internal URL", "public URL", "region"].map(|what| format!("<Keystone's {what}>"));
            return observed.placeholder(|| KeystoneAccess { internal_url, public_url, region }).ok_or(missing);
        }
    };
    let (name, status) = (name(live), status_of::<keystone::spec::Status>(live));
    if observed.child(Kind::STATEFUL_SET, &names.set).is_none() {
        readiness(KEYSTONE_API, name, Some(live))?;
    }
    let waiting = || requested(format!("waiting for {KEYSTONE_API}/{name}"));
    let [internal, public] = [INTERNAL, PUBLIC].map(|role| status.api_endpoints.get(role).cloned().ok_or_else(waiting));
    Ok(KeystoneAccess { internal_url: internal?, public_url: public?, region: status.region.ok_or_else(waiting)? })
}
