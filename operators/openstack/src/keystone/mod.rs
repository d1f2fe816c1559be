//! `KeystoneAPI`: the schema, the administrator, the server, and its keys.

pub mod catalog;
mod external;
mod files;
pub mod spec;

use std::time::Duration;

use evenkeel::{
    Blocked, ChildId, Definition, Generate, GeneratedSecret, Kind, Observed, Operator, Plan, Resource, Stall,
};
use evenkeel_blocks::KeyRing;
use evenkeel_blocks::build::{self, Strings, strings};
use evenkeel_blocks::json::name;
use evenkeel_blocks::spec::given;
use serde_json::{Value, json};

use crate::checks::{Conditions, Outcome, ensure, password, ready_count};
use crate::endpoints::{self, Endpoint, INTERNAL, PUBLIC};
use crate::images;
use crate::kinds::{KEYSTONE_API, MEMCACHED};
use crate::mariadb::client as database;
use crate::memcached::Cache;
use crate::mounts::Mounts;
use crate::pod::{self, Pod};
use crate::service::httpd::Server;
use crate::service::notifications::{self, TRANSPORT_URL};
use crate::service::{self, Common, Instance, Service, jobs};
use crate::settings::OpenStack;
use crate::topology::{self, Topology};
use spec::{Spec, Status};

/// Its Deployment and the Secret with its keys have this name too, whatever the resource's is.
const NAME: &str = "keystone";
const PORT: u16 = 5000;
const FERNET_KEYS: &str = "FernetKeys";
const CREDENTIAL_KEYS: &str = "CredentialKeys";
const DAY: Duration = Duration::from_secs(86_400);

static KEYSTONE: Service = Service {
    name: NAME,
    catalog: ("identity", ""),
    image: images::KEYSTONE,
    id: 42425,
    port: PORT,
    config_dir: "/etc/keystone/keystone.conf.d",
    files: &files::IN_ORDER,
    database_section: "database",
    db_sync: &["keystone-manage", "db_sync"],
    wsgi_script: "/usr/bin/keystone-wsgi-public",
    health_path: "/v3",
    threads: 1,
};

pub struct Keystones(pub OpenStack);

impl Operator for Keystones {
    type Spec = Spec;
    type Status = Status;
    type Driver = ();

    fn definition(&self) -> Definition {
        // Upstream's operators log in by the first four, and write the rest back as zero when they add a finalizer.
        let defaults = json!({
            "adminUser": "admin",
            "adminProject": "admin",
            "region": "regionOne",
            "passwordSelectors": {"admin": "AdminPassword"},
            "enableSecureRBAC": true,
            "apiTimeout": 60,
        });
        service::declare_servers(service::declare_database(service::definition(KEYSTONE_API)))
            .stored_defaults(defaults)
            .children([Kind::DEPLOYMENT, Kind::CRON_JOB, TRANSPORT_URL])
            .neighbours([MEMCACHED])
            .conditions(["MemcachedReady", "BootstrapReady", "CronJobReady"])
    }

    fn plan(&self, resource: &Resource<Spec>, observed: &Observed, _: &(), plan: &mut Plan<Self>) -> Result<(), Stall> {
        plan.status.ready_count = ready_count(observed, Kind::DEPLOYMENT, NAME);
        let Resource { name, namespace, spec, .. } = resource;
        topology::warn_if_ignored(plan, observed, &spec.topology_ref);
        let (endpoints, admin_password, topology) = plan.require("InputReady", inputs(resource, observed))?;
        if spec.external_keystone_api {
            return Ok(external::describe(plan, spec, observed, &admin_password)?);
        }
        let (Spec { container_image, database_account, node_selector, .. }, ca_bundle) = (spec, spec.ca_bundle());
        let common = Common { container_image, database_account, node_selector, ca_bundle };
        let keystone = Instance::new(&KEYSTONE, &self.0, resource, observed, common);
        let labels = strings([("service", NAME), ("owner", name)]);
        endpoints::want_services(plan, &endpoints, namespace, &labels, true, None);
        let keys = want_keys(plan, resource, observed);
        let mut needs = keystone.want_accounts(plan, &spec.database_instance);
        needs.push(keys);
        let (transport, has_started) =
            (format!("{name}-keystone-transport"), observed.child(Kind::DEPLOYMENT, NAME).is_some());
        let bus = notifications::want(plan, observed, &transport, &spec.notifications_bus, has_started);

        let database = keystone.database(plan, &spec.database_instance)?;
        let cache = plan.require("MemcachedReady", Cache::find(observed, &spec.memcached_instance))?;
        let certificates = keystone.certificates(plan, &endpoints)?;
        let server = Server {
            processes: spec.httpd_customization.process_number.unwrap_or(3),
            timeout: spec.api_timeout.unwrap_or(60),
            preload: files::TOLERANT_CACHE,
            endpoints: &endpoints,
            labels: &labels,
            resources: &spec.resources,
            networks: &spec.network_attachments,
            topology,
        };
        let mut files = keystone.server_files(&server);
        let mut serving = keystone.server_pod("keystone-api", server);
        let add_mounts = |pod: &mut Pod| add_own_mounts(pod, spec, &keystone.config);
        add_mounts(&mut serving);
        let mounted = Mounts::new(&spec.extra_mounts, &["Keystone", "KeystoneAPI"]).add_to(&mut serving);
        let own = mounted.and(bus).and_then(|bus| files::config(&keystone, spec, &database, &cache, bus.as_deref()));
        files.extend(plan.require("ServiceConfigReady", own)?);
        let config = keystone.want_config(plan, &files, &needs);
        let synced = keystone.want_schema(plan, &database, config, add_mounts)?;

        let pod = |container: &str| {
            let mut pod = keystone.pod(container);
            add_mounts(&mut pod);
            pod
        };
        let urls = endpoints::urls(&endpoints, namespace);
        let bootstrap = jobs::want(plan, "keystone-bootstrap", bootstrap(pod("keystone-bootstrap"), spec, &urls));
        bootstrap.after(config).restarts_on(spec.password_key(), &*admin_password);
        let bootstrap = bootstrap.restarts_on("the database", &*synced).id();
        plan.require("BootstrapReady", jobs::outcome(observed, "keystone-bootstrap"))?;

        let (deployment, inputs) =
            (serving.deployment(spec.replicas.unwrap_or(1)), files.into_iter().chain(certificates));
        keystone.want_servers(plan, (Kind::DEPLOYMENT, NAME), deployment, &[bootstrap], inputs);

        let mut flush = pod("keystone-cron");
        flush.command(["keystone-manage", "trust_flush"].into_iter().chain(spec.trust_flush_args.split_whitespace()));
        let schedule = given(&spec.trust_flush_schedule).unwrap_or("1 * * * *");
        jobs::want_cron(plan, "keystone-cron", schedule, spec.trust_flush_suspend, flush);
        files::want_client_files(plan, spec, &urls[PUBLIC], &admin_password);
        (plan.status.api_endpoints, plan.status.region) = (urls, Some(spec.region().to_owned()));
        (plan.status.database_hostname, plan.status.hash) = (Some(database.host), strings([("dbsync", synced)]));
        plan.check("CronJobReady", Ok(()));
        Ok(())
    }
}

fn add_own_mounts(pod: &mut Pod, spec: &Spec, config: &str) {
    files::mount_overwrites(pod, spec, config);
    // They are folders, and Keystone reads them for each token, so a rotation restarts nothing.
    for (volume, prefix, count) in
        [("fernet-keys", FERNET_KEYS, ring_size(spec)), ("credential-keys", CREDENTIAL_KEYS, 2)]
    {
        let items = (0..count).map(|index| (format!("{prefix}{index}"), index.to_string()));
        pod.mount(pod::secret_items(volume, NAME, items), &format!("/etc/keystone/{volume}"));
    }
}

fn inputs<'a>(resource: &'a Resource<Spec>, observed: &Observed) -> Outcome<(Vec<Endpoint<'a>>, String, Topology)> {
    let Resource { name, spec, .. } = resource;
    spec.check()?;
    Ok((
        endpoints::endpoints(&[INTERNAL, PUBLIC], name, PORT, &spec.r#override, &spec.tls)?,
        password(observed, "spec.secret", &spec.secret, spec.password_key())?,
        Topology::find(observed, spec.topology_ref.as_ref())?,
    ))
}

fn ring_size(spec: &Spec) -> usize {
    spec.fernet_max_active_keys.unwrap_or(5) as usize
}

/// Credential keys encrypt what is in the database, so they never rotate, and the Secret is never deleted.
///
/// It is made before the database's password, so a password that an earlier resource left shows that there were keys.
fn want_keys(plan: &mut Plan<Keystones>, resource: &Resource<Spec>, observed: &Observed) -> ChildId {
    let spec = &resource.spec;
    let period = DAY * spec.fernet_rotation_days.unwrap_or(1);
    let ring = KeyRing::new(FERNET_KEYS, ring_size(spec), period, "keystone.openstack.org/rotatedat");
    let keys = (0..2)
        .fold(GeneratedSecret::managed(ring), |keys, index| {
            keys.with(&format!("{CREDENTIAL_KEYS}{index}"), Generate::Base64(32))
        })
        .if_lost(
            "A new Fernet key ends the sessions that used the old one, and stored credentials \
             cannot be read without their credential key",
        )
        .existed(observed.is_inherited(resource, Kind::SECRET, &database::secret_name(spec.database_account())));
    plan.secret(NAME, keys).holds_data().id()
}

/// It is safe to run again, and then sets the password and the URLs.
fn bootstrap(mut pod: Pod, spec: &Spec, urls: &Strings) -> Pod {
    pod.command(["keystone-manage", "bootstrap"]);
    for (name, value) in [
        ("USERNAME", spec.admin_user()),
        ("PROJECT_NAME", spec.admin_project()),
        ("SERVICE_NAME", NAME),
        ("REGION_ID", spec.region()),
        ("INTERNAL_URL", &urls[INTERNAL]),
        ("PUBLIC_URL", &urls[PUBLIC]),
    ] {
        pod.add_env(build::env(&format!("OS_BOOTSTRAP_{name}"), value));
    }
    pod.add_env(build::env_from_secret("OS_BOOTSTRAP_PASSWORD", &spec.secret, spec.password_key()));
    pod
}

/// Refuses a name that Keystone would not store as it is.
pub fn ensure_name(name: &str, field: &str) -> Outcome {
    let fits = (1..=64).contains(&name.chars().count()) && name.trim() == name && !name.contains(char::is_control);
    ensure(fits, field, "write 1 to 64 characters on one line, with no space at either end")
}

/// The one KeystoneAPI of the namespace.
pub fn find(observed: &Observed) -> Outcome<&Value> {
    match Vec::from_iter(observed.neighbours(KEYSTONE_API))[..] {
        [only] => Ok(only),
        [] => Err(Blocked::pending("InputMissing", "the namespace has no KeystoneAPI; create one")),
        [first, second, ..] => {
            let remedy = format!("the namespace has the KeystoneAPIs {} and {}; delete one", name(first), name(second));
            Err(Blocked::stall("InvalidInput", remedy))
        }
    }
}
