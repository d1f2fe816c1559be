//! Keystone's own configuration, and its clients'.

use evenkeel::{Kind, Plan};
use evenkeel_blocks::build::{self, Strings, secret_volume};
use evenkeel_blocks::spec::given;
use serde_json::{Value, json};

use super::Keystones;
use super::spec::Spec;
use crate::mariadb::client::{Login, OPTIONS};
use crate::memcached::Cache;
use crate::pod::{self, BUNDLE_FILE, Pod};
use crate::{httpd, ini};

const DIR: &str = "/etc/keystone/keystone.conf.d";
const GENERATED: &str = "keystone.conf";
const CUSTOM: &str = "custom.conf";

pub fn config(spec: &Spec, (login, host): (&Login, &str), cache: &Cache, httpd: String) -> Strings {
    let database_url = login.url(host, DIR);
    let secure = Some(if spec.enable_secure_rbac.unwrap_or(true) { "true" } else { "false" });
    let tls = cache.tls && given(&spec.tls.ca_bundle_secret_name).is_some();
    let servers = if cache.tls && !tls { cache.plain_servers_without_family() } else { cache.servers.clone() };
    let generated = ini::file(&[
        ("DEFAULT", &[("use_stderr", Some("true"))]),
        ("database", &[("connection", Some(&database_url))]),
        (
            "cache",
            &[
                ("enabled", Some(if servers.is_empty() { "false" } else { "true" })),
                ("backend", Some("dogpile.cache.pymemcache")),
                ("memcache_servers", Some(&servers)),
                ("tls_enabled", tls.then_some("true")),
                ("tls_cafile", tls.then_some(BUNDLE_FILE)),
            ],
        ),
        ("oslo_middleware", &[("enable_proxy_headers_parsing", Some("true"))]),
        ("oslo_policy", &[("enforce_new_defaults", secure), ("enforce_scope", secure)]),
    ]);
    let ours = [
        (GENERATED, generated),
        (CUSTOM, spec.custom_service_config.clone()),
        (OPTIONS, login.options()),
        (httpd::CONFIG_KEY, httpd),
    ];
    let theirs = spec.default_config_overwrite.iter().map(|(name, text)| (overwrite_key(name), text.clone()));
    ours.map(|(name, text)| (name.to_owned(), text)).into_iter().chain(theirs).collect()
}

pub fn mount(pod: &mut Pod, spec: &Spec, secret: &str) {
    let in_order = [(GENERATED, "00-keystone.conf"), (CUSTOM, "01-custom.conf"), (OPTIONS, OPTIONS)];
    pod.mount(pod::secret_items("config-data", secret, in_order), DIR);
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
