//! `spec.prometheus`: the [exporter](crate::exporter) beside each mongod.
//!
//! Its Secrets are optional and it has no probe, so nothing that is wrong with monitoring keeps a member down.

use evenkeel::{Blocked, Observed, Plan, Stall, is_object_name};
use evenkeel_blocks::build::{self, amounts, default, literal, mount};
use evenkeel_blocks::pod::locked_down;
use evenkeel_blocks::spec::{given, require};
use k8s_openapi::api::core::v1::{Container, KeyToPath, ResourceRequirements, ServicePort, Volume};

use crate::exporter::{IDENTITY_DIR, LOGIN_DIR, PASSWORD_FILE, SUBCOMMAND};
use crate::layout::{SECRET_DIR, TLS_DIR};
use crate::mongod_config::MongodConfig;
use crate::spec::{Prometheus, Spec};
use crate::{MongoDb, tls};

const FIELD: &str = "spec.prometheus";
const PORT_NAME: &str = "prometheus";
const DEFAULT_PORT: u16 = 9216;
const MAX_TEXT: usize = 256;

/// What the exporter adds to a set.
pub struct Sidecar {
    pub container: Container,
    pub volumes: Vec<Volume>,
    pub port: ServicePort,
}

impl Sidecar {
    /// `image` is evenkeel's own.
    pub fn new(
        plan: &mut Plan<MongoDb>,
        spec: &Spec,
        config: &MongodConfig,
        observed: &Observed,
        image: Option<String>,
    ) -> Result<Option<Self>, Stall> {
        let Some(asked) = &spec.prometheus else { return Ok(None) };
        let port = asked.port.filter(|port| *port > 0).unwrap_or(DEFAULT_PORT);
        let (path, identity) =
            (given(&asked.metrics_path).unwrap_or("/metrics"), given(&asked.tls_secret_key_ref.name));
        check(asked, path)?;
        require(port != config.port, &format!("{FIELD}.port"), "mongod listens there; choose another")?;
        let Some(image) = image else {
            plan.unsupported(format!("{FIELD} (it needs the operator to be run with --image)"));
            return Ok(None);
        };
        check_secrets(asked, observed).unwrap_or_else(|blocked| plan.block(blocked));

        let password = &asked.password_secret_ref;
        let item = KeyToPath { key: password.key().to_owned(), path: PASSWORD_FILE.to_owned(), mode: None };
        let mut volumes = vec![optional_volume("exporter-login", &password.name, Some(item))];
        let mut args = vec![
            SUBCOMMAND.to_owned(),
            format!("--port={port}"),
            format!("--path={path}"),
            literal(&format!("--username={}", asked.username)),
            format!("--mongod-port={}", config.port),
        ];
        let mut mounts = vec![mount("exporter-login", LOGIN_DIR), mount("keyfile-secret", SECRET_DIR)];
        if let Some(secret) = identity {
            args.push("--https".to_owned());
            mounts.push(mount("exporter-tls", IDENTITY_DIR));
            volumes.push(optional_volume("exporter-tls", secret, None));
        }
        if spec.security.tls.enabled {
            args.push("--mongod-tls".to_owned());
            mounts.push(mount("tls", TLS_DIR));
        }
        let (requests, limits) = (amounts([("cpu", "10m"), ("memory", "32Mi")]), amounts([("memory", "128Mi")]));
        let container = Container {
            name: "evenkeel-exporter".to_owned(),
            image: Some(image),
            args: Some(args),
            ports: Some(vec![build::container_port(PORT_NAME, port)]),
            resources: Some(ResourceRequirements { requests, limits, ..default() }),
            security_context: Some(locked_down()),
            volume_mounts: Some(mounts),
            ..default()
        };
        Ok(Some(Self { container, volumes, port: build::service_port(PORT_NAME, port) }))
    }
}

fn check(asked: &Prometheus, path: &str) -> Result<(), Stall> {
    let username = &asked.username;
    let fits = (1..=MAX_TEXT).contains(&username.len()) && !username.contains(|c: char| c == ':' || c.is_control());
    require(fits, &format!("{FIELD}.username"), &format!("write 1 to {MAX_TEXT} bytes, with no colon"))?;
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/-._~".contains(c);
    let fits = path.starts_with('/') && path.len() <= MAX_TEXT && path.chars().all(is_plain);
    require(fits, &format!("{FIELD}.metricsPath"), "write a path such as /metrics")?;
    let (password, remedy) = (&asked.password_secret_ref, "write the name of a Secret");
    require(is_object_name(&password.name), &format!("{FIELD}.passwordSecretRef.name"), remedy)?;
    let fits = given(&asked.tls_secret_key_ref.name).is_none_or(is_object_name);
    require(fits, &format!("{FIELD}.tlsSecretKeyRef.name"), remedy)
}

fn check_secrets(asked: &Prometheus, observed: &Observed) -> Result<(), Blocked> {
    let (secret, field) = (&asked.password_secret_ref, format!("{FIELD}.passwordSecretRef"));
    let password = observed.secret(&secret.name, secret.key());
    let password =
        password.map_err(|missing| Blocked::stall("InputMissing", format!("{field}: {missing}; provide it")))?;
    require(!password.trim_ascii().is_empty(), &field, "the password is empty; write one")?;
    if let Some(secret) = given(&asked.tls_secret_key_ref.name) {
        tls::read_pair(&format!("{FIELD}.tlsSecretKeyRef"), secret, observed)?;
    }
    Ok(())
}

fn optional_volume(name: &str, secret: &str, only: Option<KeyToPath>) -> Volume {
    let mut volume = build::secret_volume(name, secret);
    let source = volume.secret.get_or_insert_default();
    (source.optional, source.items) = (Some(true), only.map(|item| vec![item]));
    volume
}
