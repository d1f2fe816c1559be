//! An API's configuration.

use std::collections::BTreeMap;

use evenkeel::keyed_digest;
use evenkeel_blocks::build::Strings;
use evenkeel_blocks::spec::given;

use super::NAME;
use super::custom::{Options, VARIABLES};
use super::spec::{ApiSpec, ApiType};
use crate::ini;
use crate::mariadb::client::{Login, OPTIONS};
use crate::memcached::Cache;
use crate::pod::BUNDLE_FILE;

pub const DIR: &str = "/etc/glance/glance.conf.d";
pub const DATA_DIR: &str = "/var/lib/glance";
pub const IMAGE_DIR: &str = "/var/lib/glance/images";
pub const GENERATED: &str = "00-config.conf";
const CUSTOM: &str = "02-config.conf";
const FROM_SECRETS: &str = "03-config.conf";
pub const ALL: [&str; 4] = [GENERATED, CUSTOM, FROM_SECRETS, OPTIONS];

/// What an API must know of Keystone.
pub struct KeystoneAccess {
    pub internal_url: String,
    pub public_url: String,
    pub region: String,
}

pub fn config(
    spec: &ApiSpec,
    password: &str,
    secrets: String,
    login: &Login,
    keystone: &KeystoneAccess,
    cache: &Cache,
) -> Strings {
    let database_url = login.url(&spec.database_hostname, DIR);
    let user = given(&spec.service_user).unwrap_or(NAME);
    // Whoever can see an image's location may be able to change its data, so no public endpoint shows one.
    let is_private = matches!(spec.api_type, Some(ApiType::Internal | ApiType::Edge));
    let locations = Some(if is_private { "true" } else { "false" });
    let [staging, tasks] = ["os_glance_staging_store", "os_glance_tasks_store"].map(|dir| format!("{DATA_DIR}/{dir}"));
    // Any pod that reaches it can write to the cache, and a forged entry would be a forged token.
    let cache_key = keyed_digest(password.as_bytes(), b"token cache");
    let generated = ini::file(&[
        (
            "DEFAULT",
            &[
                ("use_stderr", Some("true")),
                ("enabled_backends", Some("default_backend:file")),
                ("show_image_direct_url", locations),
                ("show_multiple_locations", locations),
            ],
        ),
        ("database", &[("connection", Some(&database_url))]),
        (
            "keystone_authtoken",
            &[
                ("auth_type", Some("password")),
                ("auth_url", Some(&keystone.internal_url)),
                ("www_authenticate_uri", Some(&keystone.public_url)),
                ("interface", Some("internal")),
                ("region_name", Some(&keystone.region)),
                ("username", Some(user)),
                ("password", Some(password)),
                ("project_name", Some("service")),
                ("user_domain_name", Some("Default")),
                ("project_domain_name", Some("Default")),
                ("service_token_roles_required", Some("true")),
                ("cafile", given(&spec.tls.ca_bundle_secret_name).map(|_| BUNDLE_FILE)),
                ("memcached_servers", Some(&*cache.plain_servers).filter(|servers| !servers.is_empty())),
                ("memcache_security_strategy", Some("ENCRYPT")),
                ("memcache_secret_key", Some(&cache_key)),
            ],
        ),
        ("paste_deploy", &[("flavor", Some("keystone"))]),
        ("oslo_middleware", &[("enable_proxy_headers_parsing", Some("true"))]),
        ("oslo_concurrency", &[("lock_path", Some("/tmp"))]),
        ("glance_store", &[("default_backend", Options::of(spec, &secrets).backends().first().map(|b| b.0))]),
        ("default_backend", &[("filesystem_store_datadir", Some(IMAGE_DIR))]),
        ("os_glance_staging_store", &[("filesystem_store_datadir", Some(&staging))]),
        ("os_glance_tasks_store", &[("filesystem_store_datadir", Some(&tasks))]),
    ]);
    let values = [&*keystone.internal_url, &keystone.public_url, &keystone.region, user, password];
    let variables: BTreeMap<&str, &str> = VARIABLES.into_iter().zip(values).collect();
    let custom = ini::expand(given(&spec.custom_service_config).unwrap_or_default(), &variables);
    ALL.map(str::to_owned).into_iter().zip([generated, custom, secrets, login.options()]).collect()
}
