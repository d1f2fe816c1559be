//! `KeystoneAPI`: the schema, the administrator, the server, and its keys.

pub mod catalog;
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
use k8s_openapi::api::core::v1::ServiceAccount;
use serde_json::{Value, json};

use crate::checks::{Conditions, Outcome, ensure, not_held, password, ready_count, rollout};
use crate::endpoints::{self, Endpoint, INTERNAL, PUBLIC, read_certificates};
use crate::kinds::KEYSTONE_API;
use crate::mariadb::client::{self as database, Login};
use crate::memcached::Cache;
use crate::mounts::Mounts;
use crate::pod::{self, Pod};
use crate::settings::OpenStack;
use crate::{httpd, images, jobs};
use spec::{Spec, Status};

/// Its database, its Deployment and the Secret with its keys all have this name, whatever the resource's is.
const NAME: &str = "keystone";
const PORT: u16 = 5000;
const ID: i64 = 42425;
const FERNET_KEYS: &str = "FernetKeys";
const CREDENTIAL_KEYS: &str = "CredentialKeys";
const DAY: Duration = Duration::from_secs(86_400);

pub struct Keystones(pub OpenStack);

impl Operator for Keystones {
    type Spec = Spec;
    type Status = Status;
    type Driver = ();

    fn definition(&self) -> Definition {
        let children =
            [Kind::SERVICE_ACCOUNT, Kind::SERVICE, Kind::CONFIG_MAP, Kind::JOB, Kind::DEPLOYMENT, Kind::CRON_JOB];
        // Upstream's operators log in by the first four, and write the rest back as zero when they add a finalizer.
        let defaults = json!({
            "adminUser": "admin",
            "adminProject": "admin",
            "region": "regionOne",
            "passwordSelectors": {"admin": "AdminPassword"},
            "enableSecureRBAC": true,
            "apiTimeout": 60,
        });
        database::declare(Definition::new(KEYSTONE_API).revision(1).stored_defaults(defaults))
            .children(children)
            .neighbours([crate::kinds::MEMCACHED])
            .conditions([
                "InputReady",
                "CreateServiceReady",
                "DBReady",
                "MariaDBAccountReady",
                "MemcachedReady",
                "TLSInputReady",
                "ServiceConfigReady",
                "DBSyncReady",
                "BootstrapReady",
                "DeploymentReady",
                "CronJobReady",
            ])
    }

    fn plan(&self, resource: &Resource<Spec>, observed: &Observed, _: &(), plan: &mut Plan<Self>) -> Result<(), Stall> {
        plan.status.ready_count = ready_count(observed, Kind::DEPLOYMENT, NAME);
        let Resource { name, namespace, spec, .. } = resource;
        let (endpoints, admin_password) = plan.require("InputReady", inputs(resource, observed))?;
        let labels = strings([("service", NAME), ("owner", name)]);
        endpoints.iter().for_each(|endpoint| endpoint.want_service(plan, namespace, &labels, true, None));
        plan.check("CreateServiceReady", Ok(()));
        let service_account =
            plan.want(Kind::SERVICE_ACCOUNT, &format!("keystone-{name}"), ServiceAccount::default()).id();
        let keys = want_keys(plan, resource, observed);

        let account = database::want(plan, observed, NAME, &spec.database_instance, spec.database_account());
        let found = database::hostname(observed, namespace, &spec.database_instance);
        let found = found.and_then(|host| Ok((host, database::ready_uid(observed, NAME)?)));
        let (host, database_uid) = plan.require("DBReady", found)?;
        let bundle = given(&spec.tls.ca_bundle_secret_name);
        let login =
            plan.require("MariaDBAccountReady", Login::find(observed, NAME, spec.database_account(), bundle))?;
        let cache = plan.require("MemcachedReady", Cache::find(observed, &spec.memcached_instance))?;
        let secrets = endpoints.iter().filter_map(|endpoint| endpoint.secret);
        let certificates = not_held(resource).and_then(|()| read_certificates(observed, secrets, bundle));
        let certificates = plan.require("TLSInputReady", certificates)?;

        let server = httpd::Server {
            script: "/usr/bin/keystone-wsgi-public",
            health_path: "/v3",
            processes: spec.httpd_customization.process_number.unwrap_or(3),
            threads: 1,
            timeout: spec.api_timeout.unwrap_or(60),
            endpoints: &endpoints,
        };
        let config_name = format!("{name}-config-data");
        let files = files::config(spec, (&login, &host), &cache, server.config());
        let image = self.0.image(images::KEYSTONE, given(&spec.container_image));
        let pod = |container: &str| self.pod(resource, container, &image, &config_name);
        let mut serving = pod("keystone-api");
        server.run_in(&mut serving, &config_name, &labels, &spec.resources);
        serving.attach_networks(&spec.network_attachments);
        let mounts = Mounts::new(&spec.extra_mounts, &["Keystone", "KeystoneAPI"]);
        plan.require("ServiceConfigReady", mounts.add_to(&mut serving))?;
        let config = plan.want(Kind::SECRET, &config_name, build::secret(&files));
        let config = config.after(service_account).after(account).after(keys).id();

        let mut sync = pod("keystone-db-sync");
        sync.command(["keystone-manage", "db_sync"]);
        let synced = jobs::want_for(plan, observed, "keystone-db-sync", &[&image, &host, &database_uid], sync, config);
        let synced = plan.require("DBSyncReady", synced)?;

        let urls = endpoints::urls(&endpoints, namespace);
        let bootstrap = jobs::want(plan, "keystone-bootstrap", bootstrap(pod("keystone-bootstrap"), spec, &urls));
        bootstrap.after(config).restarts_on(spec.password_key(), &*admin_password);
        let bootstrap = bootstrap.restarts_on("the database", &*synced).id();
        plan.require("BootstrapReady", jobs::outcome(observed, "keystone-bootstrap"))?;

        let deployment = plan.want(Kind::DEPLOYMENT, NAME, serving.deployment(spec.replicas.unwrap_or(1)));
        pod::restart_on(deployment.after(bootstrap), files.into_iter().chain(certificates));
        if !plan.check("DeploymentReady", rollout(observed, Kind::DEPLOYMENT, NAME)) {
            database::hold_former_accounts(plan, observed);
        }

        let mut flush = pod("keystone-cron");
        flush.command(["keystone-manage", "trust_flush"].into_iter().chain(spec.trust_flush_args.split_whitespace()));
        let schedule = given(&spec.trust_flush_schedule).unwrap_or("1 * * * *");
        jobs::want_cron(plan, "keystone-cron", schedule, spec.trust_flush_suspend, flush);
        files::want_client_files(plan, spec, &urls[PUBLIC], &admin_password);
        (plan.status.api_endpoints, plan.status.region) = (urls, Some(spec.region().to_owned()));
        (plan.status.database_hostname, plan.status.hash) = (Some(host), [("dbsync".to_owned(), synced)].into());
        plan.check("CronJobReady", Ok(()));
        Ok(())
    }
}

impl Keystones {
    fn pod(&self, Resource { name, spec, .. }: &Resource<Spec>, container: &str, image: &str, config: &str) -> Pod {
        let mut pod = Pod::new(&self.0, container, image, ID, spec.node_selector.as_ref());
        pod.spec.service_account_name = Some(format!("keystone-{name}"));
        files::mount(&mut pod, spec, config);
        // They are folders, and Keystone reads them for each token, so a rotation restarts nothing.
        for (volume, prefix, count) in
            [("fernet-keys", FERNET_KEYS, ring_size(spec)), ("credential-keys", CREDENTIAL_KEYS, 2)]
        {
            let items = (0..count).map(|index| (format!("{prefix}{index}"), index.to_string()));
            pod.mount(pod::secret_items(volume, NAME, items), &format!("/etc/keystone/{volume}"));
        }
        pod.mount_ca_bundle(given(&spec.tls.ca_bundle_secret_name));
        pod
    }
}

fn inputs<'a>(resource: &'a Resource<Spec>, observed: &Observed) -> Outcome<(Vec<Endpoint<'a>>, String)> {
    let Resource { name, spec, .. } = resource;
    spec.check()?;
    let endpoints = endpoints::endpoints(&[INTERNAL, PUBLIC], name, PORT, &spec.r#override, &spec.tls)?;
    Ok((endpoints, password(observed, "spec.secret", &spec.secret, spec.password_key())?))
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
