//! `Galera`: one MariaDB server on a volume.

use evenkeel::{Blocked, Definition, Kind, Observed, Operator, Plan, Resource, Stall};
use evenkeel_blocks::build::{self, Strings, default, labelled, secret_volume, service_port, strings};
use evenkeel_blocks::spec::given;
use k8s_openapi::api::core::v1::{ExecAction, Probe, Service, ServiceSpec};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{PORT, ROOT_PASSWORD_KEY, service_labels, sql};
use crate::checks::{Conditions, Outcome, ensure, ensure_size, password, rollout};
use crate::endpoints::read_certificates;
use crate::images;
use crate::kinds::GALERA;
use crate::pod::{self, Pod};
use crate::settings::OpenStack;

const ID: i64 = 42434;
const CONFIG_DIR: &str = "/etc/mysql/evenkeel";

/// The data is made under another name first, so that a crash leaves nothing that would pass for a whole one.
/// Upstream's claim has the same name as ours, and its data is in `mysql`. A blank server must not pass for that.
const START: &str = r#"set -e
cd /var/lib/mysql
if [ ! -d data ]; then
  if [ -d mysql ]; then
    echo "this volume holds another operator's databases; dump them with that operator, and load them into a Galera of another name" >&2
    exit 1
  fi
  rm -rf new
  mariadb-install-db --no-defaults --datadir=/var/lib/mysql/new --skip-test-db --skip-name-resolve --auth-root-socket-user=root
  mv new data
fi
exec mariadbd --defaults-file=/etc/mysql/evenkeel/my.cnf
"#;

/// Any answer will do, even a refusal. An open port comes too early, during recovery. The server's errors have
/// numbers below 2000, in every language, and the client's own have higher ones.
const PING: &str =
    "mariadb --no-defaults --socket=/tmp/mysql.sock --execute='' 2>&1 | grep -q '^ERROR 1[0-9][0-9][0-9] '";

/// The pod, its probe or its clients rely on these.
const FIXED_OPTIONS: [&str; 5] = ["datadir", "socket", "port", "pid_file", "init_file"];

pub struct Galeras(pub OpenStack);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    container_image: Option<String>,
    /// The Secret with DbRootPassword.
    pub secret: String,
    /// 0 or 1.
    pub replicas: Option<u32>,
    storage_class: Option<String>,
    storage_request: String,
    custom_service_config: String,
    pub tls: Tls,
    #[serde(rename = "disableNonTLSListeners")]
    pub disable_non_tls_listeners: bool,
    /// It changes nothing: the log is the container's.
    log_to_disk: bool,
    node_selector: Option<Strings>,
    resources: Map<String, Value>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Tls {
    pub secret_name: Option<String>,
    pub ca_bundle_secret_name: Option<String>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Status {
    /// Whether the server is up.
    bootstrapped: bool,
}

impl Operator for Galeras {
    type Spec = Spec;
    type Status = Status;
    type Driver = ();

    fn definition(&self) -> Definition {
        Definition::new(GALERA)
            .revision(1)
            .children([Kind::SECRET, Kind::SERVICE, Kind::STATEFUL_SET])
            .inputs([Kind::SECRET])
            .conditions(["InputReady", "TLSInputReady", "DeploymentReady"])
    }

    fn plan(&self, resource: &Resource<Spec>, observed: &Observed, _: &(), plan: &mut Plan<Self>) -> Result<(), Stall> {
        let Resource { name, spec, .. } = resource;
        let (secret, bundle) = (given(&spec.tls.secret_name), given(&spec.tls.ca_bundle_secret_name));
        let root = plan.require("InputReady", root_password(spec, observed))?;
        let certificates = plan.require("TLSInputReady", read_certificates(observed, secret, bundle))?;

        let (set_name, config_name) = (format!("{name}-galera"), format!("{name}-galera-config-data"));
        // The server runs this as it starts, so a new root password needs no knowledge of the old one.
        let hash = sql::password_hash(&root);
        let init = format!(
            "CREATE OR REPLACE USER root@'%' IDENTIFIED BY PASSWORD '{hash}';\nGRANT ALL ON *.* TO root@'%' WITH GRANT OPTION;\n"
        );
        let config = config(spec);
        let files =
            plan.want(Kind::SECRET, &config_name, build::secret([("my.cnf", &config), ("init.sql", &init)])).id();

        let labels = strings([("app", "galera"), ("cr", &format!("galera-{name}"))]);
        let image = self.0.image(images::MARIADB, given(&spec.container_image));
        let mut pod = Pod::new(&self.0, "galera", &image, ID, spec.node_selector.as_ref());
        pod.command(["sh", "-c", START]);
        pod.mount(secret_volume("config-data", &config_name), CONFIG_DIR);
        pod.add_mount(build::mount("mysql-db", "/var/lib/mysql"));
        if let Some(secret) = secret {
            pod.mount(secret_volume("tls-certs", secret), "/etc/pki/tls");
        }
        let exec = Some(ExecAction { command: Some(["sh", "-c", PING].map(String::from).into()) });
        pod.make_server(&labels, Probe { exec, ..default() }, &spec.resources);
        pod.spec.termination_grace_period_seconds = Some(120);

        let ports = Some(vec![service_port("database", PORT)]);
        let service = build::service(ServiceSpec { selector: Some(labels.clone()), ports, ..default() });
        plan.want(Kind::SERVICE, name, Service { metadata: labelled(&service_labels(name)), ..service });
        plan.want(Kind::SERVICE, &set_name, pod::headless_service(&labels, PORT));
        let claim = build::claim("mysql-db", given(&spec.storage_class), &spec.storage_request);
        let set = pod.stateful_set(spec.replicas.unwrap_or(1), &set_name, Some(claim));
        let set = plan.want(Kind::STATEFUL_SET, &set_name, set).after(files);
        pod::restart_on(set.restarts_on("my.cnf", config).restarts_on(ROOT_PASSWORD_KEY, root), certificates);
        plan.status.bootstrapped = plan.check("DeploymentReady", rollout(observed, Kind::STATEFUL_SET, &set_name));
        Ok(())
    }
}

fn root_password(spec: &Spec, observed: &Observed) -> Outcome<String> {
    ensure(spec.replicas.unwrap_or(1) <= 1, "spec.replicas", "only one database replica is supported; write 1")?;
    ensure_size(&spec.storage_request, "spec.storageRequest")?;
    let can_listen = !spec.disable_non_tls_listeners || given(&spec.tls.secret_name).is_some();
    ensure(can_listen, "spec.disableNonTLSListeners", "remove it, or give spec.tls.secretName")?;
    check_custom(&spec.custom_service_config)?;
    password(observed, "spec.secret", &spec.secret, ROOT_PASSWORD_KEY)
}

fn check_custom(custom: &str) -> Outcome {
    let (field, ours) = ("spec.customServiceConfig", config(&Spec::default()));
    let mut is_for_server = true;
    for (line, number) in custom.lines().map(str::trim).zip(1..) {
        if let Some(group) = line.strip_prefix('[') {
            let (group, _) = group
                .split_once(']')
                .ok_or_else(|| Blocked::invalid(field, format!("line {number}: end the group's name with ]")))?;
            is_for_server = ["mysqld", "server", "mariadb", "mariadbd", "client-server", "galera"].contains(&group);
        } else if let Some((option, value)) = line.split_once('=').filter(|_| is_for_server) {
            let option = option.trim().replace('-', "_");
            let setting = format!("{option} = {}", value.trim());
            let is_same = ours.lines().any(|own| own == setting) || setting == format!("port = {PORT}");
            let remedy = format!("line {number}: {option} cannot change; remove it");
            ensure(is_same || !FIXED_OPTIONS.contains(&&*option), field, remedy)?;
        }
    }
    Ok(())
}

fn config(spec: &Spec) -> String {
    let tls = given(&spec.tls.secret_name).map(|_| "ssl_cert = /etc/pki/tls/tls.crt\nssl_key = /etc/pki/tls/tls.key\n");
    format!(
        "[mysqld]
datadir = /var/lib/mysql/data
socket = /tmp/mysql.sock
pid_file = /tmp/mysql.pid
init_file = {CONFIG_DIR}/init.sql
skip_name_resolve
log_warnings = 1
max_connections = 4096
require_secure_transport = {}
{}{}",
        u8::from(spec.disable_non_tls_listeners),
        tls.unwrap_or_default(),
        spec.custom_service_config,
    )
}
