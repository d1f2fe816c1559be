//! `GlanceAPI`: one StatefulSet, behind an internal endpoint, a public one, or both.

use std::collections::BTreeMap;

use evenkeel::{ChildId, Definition, Kind, Observed, Operator, Plan, Quantity, Resource, Stall};
use evenkeel_blocks::json::{items, text};
use evenkeel_blocks::spec::given;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::custom::{self, Options};
use super::files::{self, DATA_DIR, Identity};
use super::spec::{ApiSpec, ApiType};
use super::stores::{self, DATA_VOLUME};
use super::{API_LABEL, ID, IN_CATALOG, NAME};
use crate::checklist::{
    Checklist, Outcome, child_readiness, ensure, password, readiness, ready_count, requested, rollout,
};
use crate::endpoints::{self, Certificates, Endpoint};
use crate::kinds::{ACCOUNT, DATABASE, GALERA, GLANCE_API, KEYSTONE_API, KEYSTONE_ENDPOINT, MEMCACHED};
use crate::mariadb::client::Login;
use crate::memcached::Cache;
use crate::mounts::Mounts;
use crate::pod::{self, Pod};
use crate::{OpenStack, httpd, images, keystone, released};

const PORT: u16 = 9292;

pub struct GlanceApis(pub OpenStack);

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    /// URLs by interface.
    api_endpoint: BTreeMap<String, String>,
    ready_count: u64,
    /// Under this, each pod has a name.
    domain: Option<String>,
}

/// The names of one API's objects.
struct Layout<'a> {
    api: &'a str,
    set: String,
    config: String,
    domain: String,
    labels: Value,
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
        self.want(resource, observed, plan);
        Ok(())
    }
}

impl GlanceApis {
    fn want(&self, resource: &Resource<ApiSpec>, observed: &Observed, plan: &mut Plan<Self>) -> Option<()> {
        let (Resource { name, namespace, spec, .. }, layout) = (resource, Layout::new(resource));
        plan.status.ready_count = ready_count(observed, Kind::STATEFUL_SET, &layout.set);
        let Inputs { endpoints, password, secret_config } =
            plan.require("InputReady", inputs(spec, &layout, observed))?;
        let in_catalog: bool = resource.annotations.get(IN_CATALOG).is_some_and(|value| value == "true");
        // Replicas hand staged uploads to each other by name.
        let pod_names: String = format!("*.{0},*.{0}.{1}", layout.domain, self.0.cluster_domain);
        endpoints
            .iter()
            .for_each(|endpoint| endpoint.want_service(plan, namespace, &layout.labels, in_catalog, Some(&pod_names)));
        plan.want(Kind::SERVICE, &layout.set, pod::headless(&layout.labels, PORT));
        plan.check("CreateServiceReady", Ok(()));

        let bundle: Option<&str> = given(&spec.tls.ca_bundle_secret_name);
        let secrets = endpoints.iter().filter_map(|endpoint| endpoint.secret);
        let certificates: Certificates = plan.require(
            "TLSInputReady",
            released(resource).and_then(|()| Certificates::read(observed, secrets, bundle)),
        )?;
        let cache: Cache = plan.require("MemcachedReady", Cache::find(observed, &spec.memcached_instance))?;
        let server = httpd::Server {
            script: "/usr/bin/glance-wsgi-api",
            health_path: "/healthcheck",
            processes: 2,
            threads: 16,
            timeout: spec.api_timeout.filter(|seconds| *seconds > 0).unwrap_or(60),
            endpoints: &endpoints,
        };
        let peers = || -> Outcome<(Login, Identity, Pod)> {
            let login = Login::find(observed, NAME, given(&spec.database_account).unwrap_or(NAME), bundle)?;
            Ok((login, identity(observed, &layout)?, self.pod(spec, &layout, &server)?))
        };
        let (login, keystone, pod) = plan.require("ServiceConfigReady", peers())?;

        let mut files: BTreeMap<String, String> =
            files::config(spec, &password, secret_config, &login, &keystone, &cache);
        files.insert(httpd::CONFIG_KEY.to_owned(), server.config());
        let config: ChildId = plan.want(Kind::SECRET, &layout.config, json!({"stringData": files})).id();

        let claim: Option<Value> =
            spec.storage.size().map(|size| pod::claim(DATA_VOLUME, given(&spec.storage.storage_class), size));
        let set: Value = json!({"spec": {
            "replicas": spec.replicas.unwrap_or(1),
            "serviceName": layout.set,
            "podManagementPolicy": "Parallel",
            "selector": {"matchLabels": layout.labels},
            "template": pod.template,
            "volumeClaimTemplates": claim.map(|claim| [claim]),
        }});
        let set = plan.want(Kind::STATEFUL_SET, &layout.set, set).after(config).ready_when(true);
        let set =
            files.into_iter().fold(set.restarts_on(spec.password_selectors.key(), password), |set, (name, text)| {
                set.restarts_on(name, text)
            });
        let id: ChildId = set.id();
        certificates.restart(set);
        plan.check("DeploymentReady", rollout(observed, Kind::STATEFUL_SET, &layout.set));

        (plan.status.api_endpoint, plan.status.domain) = (endpoints::urls(&endpoints, namespace), Some(layout.domain));
        if in_catalog {
            let body: Value = json!({"spec": {"serviceName": NAME, "endpoints": plan.status.api_endpoint}});
            plan.want(KEYSTONE_ENDPOINT, name, body).after(id);
        }
        plan.check(
            "KeystoneEndpointReady",
            if in_catalog { child_readiness(observed, KEYSTONE_ENDPOINT, name) } else { Ok(()) },
        )
    }

    fn pod(&self, spec: &ApiSpec, layout: &Layout<'_>, server: &httpd::Server<'_>) -> Outcome<Pod> {
        let image: String = self.0.image(images::GLANCE, given(&spec.container_image));
        let mut pod = Pod::new(&self.0, "glance-httpd", &image, ID, spec.node_selector.as_ref());
        pod.template["spec"]["serviceAccountName"] = given(&spec.service_account).into();
        server.run_in(&mut pod, &layout.config, &layout.labels, &spec.resources);
        pod.volume(
            "config-data",
            pod::secret_items(&layout.config, files::ALL.map(|f| (f.to_owned(), f.to_owned()))),
            files::DIR,
        );
        pod.trust(given(&spec.tls.ca_bundle_secret_name));
        pod.attach(&spec.network_attachments);
        let scheme: &str = server.endpoints.first().map_or("http", Endpoint::scheme);
        let own_url: String = format!("{scheme}://$(POD_NAME).{}:{PORT}", layout.domain);
        pod.add_env(json!({"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}));
        pod.add_env(json!({"name": "OS_DEFAULT__WORKER_SELF_REFERENCE_URL", "value": own_url}));
        if spec.storage.size().is_some() {
            pod.add_mount(json!({"name": DATA_VOLUME, "mountPath": DATA_DIR}));
        }
        extra_mounts(spec, layout.api).add_to(&mut pod)?;
        let is_data = |mount: &Value| text(&mount["mountPath"]).trim_end_matches('/') == DATA_DIR;
        if !items(&pod.container()["volumeMounts"]).iter().any(is_data) {
            pod.volume(DATA_VOLUME, json!({"emptyDir": {}}), DATA_DIR);
        }
        Ok(pod)
    }
}

impl<'a> Layout<'a> {
    fn new(resource: &'a Resource<ApiSpec>) -> Self {
        let (name, api_type) = (&resource.name, resource.spec.api_type.unwrap_or_default());
        let (api, set) = (resource.labels.get(API_LABEL).map_or("default", String::as_str), set_name(name, api_type));
        let part: String = format!("glance-{api}-{}", api_type.name());
        Self {
            config: format!("{name}-config-data"),
            domain: format!("{set}.{}.svc", resource.namespace),
            labels: json!({"service": NAME, "component": "glance-api", "glanceAPI": part, "owner": name}),
            api,
            set,
        }
    }
}

pub(super) fn set_name(name: &str, api_type: ApiType) -> String {
    if api_type == ApiType::Single { name.to_owned() } else { format!("{name}-api") }
}

fn inputs<'a>(spec: &'a ApiSpec, layout: &Layout<'_>, observed: &Observed) -> Outcome<Inputs<'a>> {
    check(spec, observed, layout.api, "spec")?;
    ensure(!spec.database_hostname.is_empty(), "spec.databaseHostname", "give it")?;
    let is_same = |(_, live): (&str, &Value)| live["spec"]["selector"]["matchLabels"] == layout.labels;
    ensure(
        observed.children(Kind::STATEFUL_SET).all(is_same),
        "spec.apiType",
        "it cannot change, nor can the label api-name; undo that",
    )?;
    let roles: &[&str] = spec.api_type.unwrap_or_default().roles();
    Ok(Inputs {
        endpoints: endpoints::endpoints(roles, &format!("glance-{}", layout.api), PORT, &spec.r#override, &spec.tls)?,
        password: password(observed, "spec.secret", &spec.secret, spec.password_selectors.key())?,
        secret_config: custom::from_secrets(spec, observed)?,
    })
}

/// `field` is where the user wrote the API of the name `api`.
pub(super) fn check(spec: &ApiSpec, observed: &Observed, api: &str, field: &str) -> Outcome {
    ensure(spec.replicas.unwrap_or(1) <= 32, &format!("{field}.replicas"), "write at most 32")?;
    ensure(given(&spec.service_user).is_none_or(keystone::is_name), "spec.serviceUser", keystone::NAME_REMEDY)?;
    let is_size = |size: &str| size.parse::<Quantity>().is_ok_and(|size| size.whole() > 0);
    ensure(
        spec.storage.size().is_none_or(is_size),
        &format!("{field}.storage.storageRequest"),
        "write a quantity such as 10Gi",
    )?;
    custom::check(spec, field)?;
    let secret_config: String = custom::from_secrets(spec, observed)?;
    if !custom::is_known(spec, observed) {
        return Ok(());
    }
    stores::check(spec, &Options::of(spec, &secret_config), &extra_mounts(spec, api), field)
}

fn extra_mounts(spec: &ApiSpec, api: &str) -> Mounts {
    Mounts::new(&spec.extra_mounts, &["Glance", "GlanceAPI", api])
}

/// The first pods wait for a Keystone that is ready, whose URLs are then final. Later changes do not wait.
fn identity(observed: &Observed, layout: &Layout<'_>) -> Outcome<Identity> {
    let live = match keystone::find(observed) {
        Ok(live) => live,
        Err(missing) => {
            let [internal_url, public_url, region] =
                ["internal URL", "public URL", "region"].map(|what| format!("<Keystone's {what}>"));
            return observed.placeholder(|| Identity { internal_url, public_url, region }).ok_or(missing);
        }
    };
    let (name, status) = (text(&live["metadata"]["name"]), &live["status"]);
    if observed.child(Kind::STATEFUL_SET, &layout.set).is_none() {
        readiness(KEYSTONE_API, name, Some(live))?;
    }
    let known = |value: &Value| {
        value.as_str().map(str::to_owned).ok_or_else(|| requested(format!("waiting for {KEYSTONE_API}/{name}")))
    };
    Ok(Identity {
        internal_url: known(&status["apiEndpoints"]["internal"])?,
        public_url: known(&status["apiEndpoints"]["public"])?,
        region: known(&status["region"])?,
    })
}
