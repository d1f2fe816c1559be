//! `PlacementAPI`. It has nothing that other services lack, so it shows what one is made of.

use evenkeel::{Definition, Kind, Observed, Operator, Plan, Resource, Stall};
use evenkeel_blocks::build::{Strings, strings};
use evenkeel_blocks::spec::given;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::checks::{Conditions, Outcome, ensure, ensure_within, ready_count};
use crate::endpoints::{self, ApiTls, Endpoint, INTERNAL, Overrides, PUBLIC};
use crate::kinds::{KEYSTONE_API, KEYSTONE_ENDPOINT, KEYSTONE_SERVICE, PLACEMENT_API};
use crate::mariadb::client::OPTIONS;
use crate::service::httpd::Server;
use crate::service::identity::{PasswordSelectors, User};
use crate::service::{self, Common, Instance, Service};
use crate::settings::OpenStack;
use crate::topology::{self, Topology, TopologyRef};
use crate::{images, ini};

const POLICY: &str = "policy.yaml";

static PLACEMENT: Service = Service {
    name: "placement",
    catalog: ("placement", "Placement Service"),
    image: images::PLACEMENT,
    id: 42482,
    port: 8778,
    config_dir: "/etc/placement/placement.conf.d",
    files: &[
        ("placement.conf", "00-placement.conf"),
        ("custom.conf", "01-custom.conf"),
        (POLICY, POLICY),
        (OPTIONS, OPTIONS),
    ],
    database_section: "placement_database",
    db_sync: &["placement-manage", "db", "sync"],
    wsgi_script: "/usr/bin/placement-api",
    health_path: "/",
    threads: 4,
};

pub struct Placements(pub OpenStack);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    container_image: Option<String>,
    /// The Secret with the service user's password.
    secret: String,
    password_selectors: PasswordSelectors,
    service_user: Option<String>,
    database_instance: String,
    database_account: Option<String>,
    replicas: Option<u32>,
    /// In seconds.
    api_timeout: Option<u32>,
    custom_service_config: String,
    /// It can have policy.yaml.
    default_config_overwrite: Strings,
    r#override: Overrides,
    tls: ApiTls,
    resources: Map<String, Value>,
    node_selector: Option<Strings>,
    topology_ref: Option<TopologyRef>,
    network_attachments: Vec<String>,
    /// It changes nothing: Jobs are always kept.
    preserve_jobs: bool,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    ready_count: u64,
    database_hostname: Option<String>,
    hash: Strings,
}

impl Operator for Placements {
    type Spec = Spec;
    type Status = Status;
    type Driver = ();

    fn definition(&self) -> Definition {
        service::declare_servers(service::declare_database(service::definition(PLACEMENT_API)))
            .children([Kind::DEPLOYMENT, KEYSTONE_SERVICE, KEYSTONE_ENDPOINT])
            .neighbours([KEYSTONE_API])
            .conditions(["KeystoneServiceReady", "KeystoneEndpointReady"])
    }

    fn plan(&self, resource: &Resource<Spec>, observed: &Observed, _: &(), plan: &mut Plan<Self>) -> Result<(), Stall> {
        let Resource { name, namespace, spec, .. } = resource;
        let Spec { container_image, database_account, node_selector, .. } = spec;
        let common = Common {
            container_image,
            database_account,
            node_selector,
            ca_bundle: given(&spec.tls.ca_bundle_secret_name),
        };
        let placement = Instance::new(&PLACEMENT, &self.0, resource, observed, common);
        let (servers, labels) =
            ((Kind::DEPLOYMENT, name.as_str()), strings([("service", PLACEMENT.name), ("owner", name)]));
        plan.status.ready_count = ready_count(observed, Kind::DEPLOYMENT, name);

        topology::warn_if_ignored(plan, observed, &spec.topology_ref);
        let (endpoints, user, topology) = plan.require("InputReady", inputs(spec, observed))?;
        endpoints::want_services(plan, &endpoints, namespace, &labels, true, None);
        let accounts = placement.want_accounts(plan, &spec.database_instance);
        let registered = placement.want_user(plan, &user);
        let database = placement.database(plan, &spec.database_instance)?;
        let certificates = placement.certificates(plan, &endpoints)?;
        let keystone = plan.require("ServiceConfigReady", placement.keystone(servers))?;

        let server = Server {
            processes: 2,
            timeout: spec.api_timeout.unwrap_or(60),
            preload: "",
            endpoints: &endpoints,
            labels: &labels,
            resources: &spec.resources,
            networks: &spec.network_attachments,
            topology,
        };
        let generated =
            placement.basics(&database.login, &database.host) + &placement.authtoken(&keystone, &user, None);
        let mut files = placement.server_files(&server);
        files.extend(strings([
            ("placement.conf", generated),
            ("custom.conf", spec.custom_service_config.clone()),
            (POLICY, spec.default_config_overwrite.get(POLICY).cloned().unwrap_or_default()),
            (OPTIONS, database.login.options()),
        ]));
        let config = placement.want_config(plan, &files, &accounts);
        let synced = placement.want_schema(plan, &database, config, |_| ())?;

        let deployment = placement.server_pod("placement-api", server).deployment(spec.replicas.unwrap_or(1));
        let inputs = files.into_iter().chain(certificates).chain([(user.password_key, user.password)]);
        let deployment = placement.want_servers(plan, servers, deployment, &[config, registered], inputs).id();
        placement.want_urls(plan, PLACEMENT.name, &endpoints::urls(&endpoints, namespace), deployment);
        (plan.status.database_hostname, plan.status.hash) = (Some(database.host), strings([("dbsync", synced)]));
        Ok(())
    }
}

fn inputs<'a>(spec: &'a Spec, observed: &Observed) -> Outcome<(Vec<Endpoint<'a>>, User<'a>, Topology)> {
    ensure(!spec.database_instance.is_empty(), "spec.databaseInstance", "name a Galera")?;
    ensure_within(spec.replicas, 0..=32, "spec.replicas")?;
    ensure_within(spec.api_timeout, 10..=86_400, "spec.apiTimeout")?;
    let is_policy = spec.default_config_overwrite.keys().all(|file| file == POLICY);
    ensure(is_policy, "spec.defaultConfigOverwrite", "give only policy.yaml; options go in spec.customServiceConfig")?;
    ini::parse_field("spec.customServiceConfig", &spec.custom_service_config)?;
    Ok((
        endpoints::endpoints(&[INTERNAL, PUBLIC], PLACEMENT.name, PLACEMENT.port, &spec.r#override, &spec.tls)?,
        User::find(&PLACEMENT, observed, &spec.service_user, &spec.secret, &spec.password_selectors)?,
        Topology::find(observed, spec.topology_ref.as_ref())?,
    ))
}
