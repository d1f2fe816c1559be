//! Keystone's own configuration, and its clients'.

use evenkeel::{Kind, Plan};
use evenkeel_blocks::build::{self, Strings, secret_volume};
use serde_json::{Value, json};

use super::Keystones;
use super::spec::Spec;
use crate::checks::Outcome;
use crate::ini;
use crate::mariadb::client::OPTIONS;
use crate::memcached::Cache;
use crate::pod::{BUNDLE_FILE, Pod};
use crate::service::{Database, Instance};

const GENERATED: &str = "keystone.conf";
const CUSTOM: &str = "custom.conf";
pub const IN_ORDER: [(&str, &str); 3] =
    [(GENERATED, "00-keystone.conf"), (CUSTOM, "01-custom.conf"), (OPTIONS, OPTIONS)];

/// Left to itself, the one client that speaks TLS fails a request when a cache server is down, and waits for ever on a
/// dead node. oslo.cache has no option for either.
pub const TOLERANT_CACHE: &str = "import functools, pymemcache.client.hash as module
module.HashClient = functools.partial(module.HashClient, ignore_exc=True, connect_timeout=2, timeout=2)
";

pub fn config(
    keystone: &Instance<'_>,
    spec: &Spec,
    Database { login, host, .. }: &Database,
    cache: &Cache,
    bus: Option<&str>,
) -> Outcome<Strings> {
    let secure = Some(if spec.enable_secure_rbac.unwrap_or(true) { "true" } else { "false" });
    let is_usable = !cache.servers.is_empty() && (!cache.tls || keystone.ca_bundle.is_some());
    let own = ini::file(&[
        (
            "cache",
            &[
                ("enabled", Some(if is_usable { "true" } else { "false" })),
                ("backend", Some("dogpile.cache.pymemcache")),
                ("memcache_servers", Some(&cache.servers)),
                // A key that moved to another server and back would miss its invalidations. So none is given up.
                ("backend_argument", Some("hashclient_retry_attempts:1000000000")),
                ("tls_enabled", (cache.tls && is_usable).then_some("true")),
                ("tls_cafile", (cache.tls && is_usable).then_some(BUNDLE_FILE)),
            ],
        ),
        ("oslo_policy", &[("enforce_new_defaults", secure), ("enforce_scope", secure)]),
    ]);
    let notifications = keystone.notifications(bus, "notifications,barbican_notifications")?;
    let ours = [
        (GENERATED, keystone.basics(login, host) + &own + &notifications),
        (CUSTOM, spec.custom_service_config.clone()),
        (OPTIONS, login.options()),
    ];
    let theirs = spec.default_config_overwrite.iter().map(|(name, text)| (overwrite_key(name), text.clone()));
    Ok(ours.map(|(name, text)| (name.to_owned(), text)).into_iter().chain(theirs).collect())
}

pub fn mount_overwrites(pod: &mut Pod, spec: &Spec, secret: &str) {
    if !spec.default_config_overwrite.is_empty() {
        pod.add_volume(secret_volume("overwrites", secret));
    }
    for name in spec.default_config_overwrite.keys() {
        pod.mount_file("overwrites", &overwrite_key(name), &format!("/etc/keystone/{name}"));
    }
}

fn overwrite_key(name: &str) -> String {
    format!("overwrite.{name}")
}

/// The cloud `default` is the administrator in their project, and `system` the same with the system's scope.
/// JSON is YAML, and keeps any text as it is.
pub fn want_client_files(plan: &mut Plan<Keystones>, spec: &Spec, url: &str, password: &str) {
    let cloud = |mut auth: Value| {
        (auth["auth_url"], auth["username"], auth["user_domain_name"]) =
            (url.into(), spec.admin_user().into(), "Default".into());
        json!({"auth": auth, "region_name": spec.region(), "identity_api_version": "3"})
    };
    let in_project = cloud(json!({"project_name": spec.admin_project(), "project_domain_name": "Default"}));
    let clouds = json!({"clouds": {"default": in_project, "system": cloud(json!({"system_scope": "all"}))}});
    let config = build::config_map([("clouds.yaml", &*format!("{clouds:#}\n")), ("OS_CLOUD", "default")]);
    plan.want(Kind::CONFIG_MAP, "openstack-config", config);

    let login = json!({"auth": {"password": password}});
    let secure = json!({"clouds": {"default": login, "system": login}});
    let variables = [
        ("AUTH_URL", url),
        ("USERNAME", spec.admin_user()),
        ("PASSWORD", password),
        ("PROJECT_NAME", spec.admin_project()),
        ("REGION_NAME", spec.region()),
        ("USER_DOMAIN_NAME", "Default"),
        ("PROJECT_DOMAIN_NAME", "Default"),
    ];
    let script =
        variables.map(|(name, value)| format!("export OS_{name}='{}'\n", value.replace('\'', r"'\''"))).concat();
    let secret = build::secret([("secure.yaml", format!("{secure:#}\n")), ("cloudrc", script)]);
    plan.want(Kind::SECRET, "openstack-config-secret", secret);
}
