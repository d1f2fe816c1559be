//! The members' StatefulSet, and what its pods mount.

use evenkeel::{Generate, GeneratedSecret, Kind, Lifetime, Observed, Plan, Resource};
use evenkeel_blocks::build::{self, Strings, default, secret_volume};
use evenkeel_blocks::certificates::{self, AUTHORITY_LIFETIME, Certificate, Issuer};
use evenkeel_blocks::json::items;
use evenkeel_blocks::spec::given;
use k8s_openapi::api::core::v1::{ExecAction, Probe};
use serde_json::json;

use super::Galeras;
use super::files::{self, CONFIG_DIR, REPLICATION_DIR, TLS_DIR};
use super::layout::{CERTIFICATE_INPUT, DATA_VOLUME, Layout, OPERATOR_PASSWORD_KEY};
use super::spec::Spec;
use crate::checks::{Outcome, requested};
use crate::images;
use crate::mariadb::{ROOT_PASSWORD_KEY, sql};
use crate::pod::{self, Pod};
use crate::settings::OpenStack;
use crate::topology::Topology;

const ID: i64 = 42434;
const REPLICATION_VOLUME: &str = "replication";
const START: &str = include_str!("member.sh");
/// A server that has no Galera has no such state.
const PROBE: &str = r#"state=$(mariadb --no-defaults --socket=/tmp/mysql.sock --user=local --skip-column-names \
  --execute="SHOW STATUS LIKE 'wsrep_local_state_comment'") && case $state in ''|*Synced|*Donor*) ;; *) false ;; esac"#;

/// What the pods are made from, once it has been checked.
pub struct Inputs {
    pub root_password: String,
    pub config: Strings,
    pub topology: Topology,
    /// The certificate that clients see, with its key.
    pub certificate: Option<String>,
}

pub fn want(
    plan: &mut Plan<Galeras>,
    settings: &OpenStack,
    resource: &Resource<Spec>,
    observed: &Observed,
    Inputs { root_password, config, topology, certificate }: Inputs,
    size: u32,
) -> Outcome {
    let (spec, layout) = (&resource.spec, Layout(&resource.name));
    let (set_name, config_name) = (layout.set(), format!("{}-config-data", layout.set()));
    let operator_hash = want_operator_password(plan, observed, layout);
    let replication = want_replication_certificate(plan, resource, observed)?;
    let operator_hash = operator_hash?;

    let mut entries = config.clone();
    entries.insert("init.sql".into(), files::users(&sql::password_hash(&root_password), &operator_hash));
    entries.insert("only-member".into(), if size == 1 { layout.pod(0) } else { "none".into() });
    let entries = plan.want(Kind::SECRET, &config_name, build::secret(entries)).id();

    let image = settings.image(images::MARIADB, given(&spec.container_image));
    let mut pod = Pod::new(settings, "galera", &image, ID, spec.node_selector.as_ref());
    pod.command(["sh", "-c", START]);
    pod.add_env(build::env_from_field("POD_NAME", "metadata.name"));
    pod.add_env(build::env_from_field("POD_IP", "status.podIP"));
    pod.add_env(build::env("PEERS", &format!("{set_name}.{}.svc", resource.namespace)));
    pod.mount(secret_volume("config-data", &config_name), CONFIG_DIR);
    pod.mount(secret_volume(REPLICATION_VOLUME, &replication.secret), REPLICATION_DIR);
    pod.add_mount(build::mount(DATA_VOLUME, "/var/lib/mysql"));
    if let Some(secret) = given(&spec.tls.secret_name) {
        pod.mount(secret_volume("tls-certs", secret), TLS_DIR);
    }
    let exec = Some(ExecAction { command: Some(["sh", "-c", PROBE].map(String::from).into()) });
    pod.make_server(&layout.labels(), Probe { exec, ..default() }, &spec.resources, topology);
    pod.spec.termination_grace_period_seconds = Some(120);

    let claim = build::claim(DATA_VOLUME, given(&spec.storage_class), &spec.storage_request);
    let mut set = pod.stateful_set(size, &set_name, vec![claim]);
    // Of several members, only membership knows which may restart. The partition is the default, but must be ours, or it
    // would stay behind and make `OnDelete` invalid.
    set["spec"]["updateStrategy"] = match size {
        0 | 1 => json!({"type": "RollingUpdate", "rollingUpdate": {"partition": 0}}),
        _ => json!({"type": "OnDelete"}),
    };
    let volumes =
        observed.child(Kind::STATEFUL_SET, &set_name).map(|live| items(&live["spec"]["template"]["spec"]["volumes"]));
    let can_replicate = volumes.unwrap_or_default().iter().any(|volume| volume["name"] == REPLICATION_VOLUME);
    let set = plan
        .want(Kind::STATEFUL_SET, &set_name, set)
        .after(entries)
        .needs_template(spec.members() > 1 && !can_replicate);
    set.restarts_on(ROOT_PASSWORD_KEY, root_password).restarts_on("the operator's password", operator_hash);
    set.restarts_on("the replication certificate", replication.chain + &replication.authorities);
    pod::restart_on(set, config.into_iter().chain(certificate.map(|pem| (CERTIFICATE_INPUT.to_owned(), pem))));
    Ok(())
}

/// Gives the password's hash.
fn want_operator_password(plan: &mut Plan<Galeras>, observed: &Observed, layout: Layout<'_>) -> Outcome<String> {
    let secret = layout.operator_secret();
    let cost = "A new password loses no data, but the members must then be restarted by hand, one at a time";
    plan.secret(&secret, GeneratedSecret::new(OPERATOR_PASSWORD_KEY, Generate::Hex(16)).if_lost(cost)).holds_data();
    let password =
        observed.child_secret(&secret, OPERATOR_PASSWORD_KEY).and_then(|bytes| String::from_utf8(bytes).ok());
    let password = password.ok_or_else(|| requested(format!("waiting for Secret/{secret}")))?;
    Ok(if observed.is_placeholder(&password) { password } else { sql::password_hash(&password) })
}

/// Galera gives all its data to anyone with a certificate from its authority, so that authority signs no other.
fn want_replication_certificate(
    plan: &mut Plan<Galeras>,
    resource: &Resource<Spec>,
    observed: &Observed,
) -> Outcome<Certificate> {
    let set = Layout(&resource.name).set();
    let (authority, host) = (format!("{set}-ca"), format!("{set}.{}.svc", resource.namespace));
    certificates::authority(plan, observed, &authority, Lifetime::new(AUTHORITY_LIFETIME));
    let (issuer, lifetime) = (Issuer::BuiltIn(authority), Lifetime::new(AUTHORITY_LIFETIME / 2));
    certificates::want(plan, observed, &format!("{set}-replication"), [host].into(), &issuer, lifetime)
}
