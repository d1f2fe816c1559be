//! `Galera`: one MariaDB server on a volume.

use evenkeel::{Blocked, Definition, Kind, Observed, Operator, Plan, Quantity, Resource, Stall};
use evenkeel_blocks::spec::given;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{PORT, ROOT_PASSWORD_KEY, service_labels, sql};
use crate::checklist::{Checklist, Outcome, ensure, password, rollout};
use crate::endpoints::Certificates;
use crate::kinds::GALERA;
use crate::pod::{self, Labels, Pod};
use crate::{OpenStack, images};

const ID: u32 = 42434;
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
    secret: String,
    /// 0 or 1.
    replicas: Option<u32>,
    storage_class: Option<String>,
    storage_request: String,
    custom_service_config: String,
    tls: Tls,
    #[serde(rename = "disableNonTLSListeners")]
    disable_non_tls_listeners: bool,
    /// It changes nothing: the log is the container's.
    log_to_disk: bool,
    node_selector: Option<Labels>,
    resources: Map<String, Value>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Tls {
    secret_name: Option<String>,
    ca_bundle_secret_name: Option<String>,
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
        self.want(resource, observed, plan);
        Ok(())
    }
}

impl Galeras {
    fn want(
        &self,
        Resource { name, spec, .. }: &Resource<Spec>,
        observed: &Observed,
        plan: &mut Plan<Self>,
    ) -> Option<()> {
        let secret: Option<&str> = given(&spec.tls.secret_name);
        let root: String = plan.require("InputReady", root_password(spec, observed))?;
        let certificates: Certificates = plan
            .require("TLSInputReady", Certificates::read(observed, secret, given(&spec.tls.ca_bundle_secret_name)))?;

        let (set_name, config_name) = (format!("{name}-galera"), format!("{name}-galera-config-data"));
        // The server runs this as it starts, so a new root password needs no knowledge of the old one.
        let hash: String = sql::password_hash(&root);
        let init: String = format!(
            "CREATE OR REPLACE USER root@'%' IDENTIFIED BY PASSWORD '{hash}';\nGRANT ALL ON *.* TO root@'%' WITH GRANT OPTION;\n"
        );
        let config: String = config(spec);
        let files =
            plan.want(Kind::SECRET, &config_name, json!({"stringData": {"my.cnf": config, "init.sql": init}})).id();

        let labels: Value = json!({"app": "galera", "cr": format!("galera-{name}")});
        let image: String = self.0.image(images::MARIADB, given(&spec.container_image));
        let mut pod = Pod::new(&self.0, "galera", &image, ID, spec.node_selector.as_ref());
        pod.command(["sh", "-c", START]);
        pod.volume("config-data", pod::secret(&config_name), CONFIG_DIR);
        pod.add_mount(json!({"name": "mysql-db", "mountPath": "/var/lib/mysql"}));
        if let Some(secret) = secret {
            pod.volume("tls-certs", pod::secret(secret), "/etc/pki/tls");
        }
        pod.serve(&labels, json!({"exec": {"command": ["sh", "-c", PING]}}), &spec.resources);
        pod.template["spec"]["terminationGracePeriodSeconds"] = 120.into();

        let service: Value = json!({"selector": labels, "ports": [{"name": "database", "port": PORT}]});
        plan.want(Kind::SERVICE, name, json!({"metadata": {"labels": service_labels(name)}, "spec": service}));
        plan.want(Kind::SERVICE, &set_name, pod::headless(&labels, PORT));
        let set: Value = json!({"spec": {
            "replicas": spec.replicas.unwrap_or(1),
            "serviceName": set_name,
            "podManagementPolicy": "Parallel",
            "selector": {"matchLabels": labels},
            "template": pod.template,
            "volumeClaimTemplates": [pod::claim("mysql-db", given(&spec.storage_class), &spec.storage_request)],
        }});
        let set = plan.want(Kind::STATEFUL_SET, &set_name, set).after(files);
        certificates.restart(set.restarts_on("my.cnf", config).restarts_on(ROOT_PASSWORD_KEY, root));
        plan.status.bootstrapped =
            plan.check("DeploymentReady", rollout(observed, Kind::STATEFUL_SET, &set_name)).is_some();
        Some(())
    }
}

fn root_password(spec: &Spec, observed: &Observed) -> Outcome<String> {
    ensure(spec.replicas.unwrap_or(1) <= 1, "spec.replicas", "only one database replica is supported; write 1")?;
    let is_size: bool = spec.storage_request.parse::<Quantity>().is_ok_and(|size| size.whole() > 0);
    ensure(is_size, "spec.storageRequest", "write a quantity such as 10Gi")?;
    let can_listen: bool = !spec.disable_non_tls_listeners || given(&spec.tls.secret_name).is_some();
    ensure(can_listen, "spec.disableNonTLSListeners", "remove it, or give spec.tls.secretName")?;
    check_custom(&spec.custom_service_config)?;
    password(observed, "spec.secret", &spec.secret, ROOT_PASSWORD_KEY)
}

fn check_custom(custom: &str) -> Outcome {
    let (field, ours) = ("spec.customServiceConfig", config(&Spec::default()));
    let mut is_for_server: bool = true;
    for (line, number) in custom.lines().map(str::trim).zip(1..) {
        if let Some(group) = line.strip_prefix('[') {
            let (group, _) = group
                .split_once(']')
                .ok_or_else(|| Blocked::invalid(field, format!("line {number}: end the group's name with ]")))?;
            is_for_server = ["mysqld", "server", "mariadb", "mariadbd", "client-server", "galera"].contains(&group);
        } else if let Some((option, value)) = line.split_once('=').filter(|_| is_for_server) {
            let option: String = option.trim().replace('-', "_");
            let setting: String = format!("{option} = {}", value.trim());
            let is_same: bool = ours.lines().any(|own| own == setting) || setting == format!("port = {PORT}");
            let remedy: String = format!("line {number}: {option} cannot change; remove it");
            ensure(is_same || !FIXED_OPTIONS.contains(&&*option), field, remedy)?;
        }
    }
    Ok(())
}

fn config(spec: &Spec) -> String {
    let tls: Option<&str> =
        given(&spec.tls.secret_name).map(|_| "ssl_cert = /etc/pki/tls/tls.crt\nssl_key = /etc/pki/tls/tls.key\n");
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
