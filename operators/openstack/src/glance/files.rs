//! Glance's configuration.

use std::collections::BTreeMap;

use evenkeel_blocks::build::{Strings, strings};
use evenkeel_blocks::spec::given;

use super::custom::{Options, VARIABLES};
use super::spec::{ApiSpec, ApiType};
use super::{cache, cinder};
use crate::checks::Outcome;
use crate::ini;
use crate::mariadb::client::{Login, OPTIONS};
use crate::memcached::Cache;
use crate::service::identity::{Keystone, User};
use crate::service::{Database, Instance};

pub const DATA_DIR: &str = "/var/lib/glance";
pub const IMAGE_DIR: &str = "/var/lib/glance/images";
const GENERATED: &str = "00-config.conf";
const CUSTOM: &str = "02-config.conf";
const FROM_SECRETS: &str = "03-config.conf";
pub const IN_ORDER: [(&str, &str); 4] =
    [(GENERATED, GENERATED), (CUSTOM, CUSTOM), (FROM_SECRETS, FROM_SECRETS), (OPTIONS, OPTIONS)];

pub fn for_jobs(glance: &Instance<'_>, Database { login, host, .. }: &Database) -> Strings {
    strings([(GENERATED, &*glance.basics(login, host)), (CUSTOM, ""), (FROM_SECRETS, ""), (OPTIONS, &login.options())])
}

/// `secrets` is the text of the user's config Secrets.
pub fn for_api(
    glance: &Instance<'_>,
    spec: &ApiSpec,
    secrets: &str,
    (login, cache): (&Login, &Cache),
    (keystone, user): (&Keystone, &User<'_>),
) -> Outcome<Strings> {
    let generated = [
        glance.basics(login, &spec.database_hostname),
        glance.authtoken(keystone, user, Some(&*cache.plain_servers).filter(|servers| !servers.is_empty())),
        glance.notifications(given(&spec.notification_bus_secret), "notifications")?,
        own_sections(spec, &Options::of(spec, secrets), keystone),
    ];
    let values = [&*keystone.internal_url, &keystone.public_url, &keystone.region, user.name, &user.password];
    let variables: BTreeMap<&str, &str> = VARIABLES.into_iter().zip(values).collect();
    let custom = ini::expand(given(&spec.custom_service_config).unwrap_or_default(), &variables);
    Ok(strings([
        (GENERATED, &*generated.concat()),
        (CUSTOM, &custom),
        (FROM_SECRETS, secrets),
        (OPTIONS, &login.options()),
    ]))
}

fn own_sections(spec: &ApiSpec, options: &Options<'_>, keystone: &Keystone) -> String {
    // Whoever can see an image's location may be able to change its data, so no public endpoint shows one.
    let is_private = matches!(spec.api_type, Some(ApiType::Internal | ApiType::Edge));
    let locations = Some(if is_private { "true" } else { "false" });
    let [staging, tasks] = ["os_glance_staging_store", "os_glance_tasks_store"].map(|dir| format!("{DATA_DIR}/{dir}"));
    let cache_size = cache::bytes(spec).map(|bytes| bytes.to_string());
    // Ceph can clone only a raw image for a server's disk.
    let converts = options.has_backend("rbd").then_some("[image_conversion]");
    ini::file(&[
        (
            "DEFAULT",
            &[
                ("enabled_backends", Some("default_backend:file")),
                ("show_image_direct_url", locations),
                ("show_multiple_locations", locations),
                ("image_cache_dir", cache_size.as_ref().map(|_| cache::DIR)),
                ("image_cache_max_size", cache_size.as_deref()),
            ],
        ),
        (
            "paste_deploy",
            &[("flavor", Some(if cache_size.is_some() { "keystone+cachemanagement" } else { "keystone" }))],
        ),
        ("oslo_concurrency", &[("lock_path", Some("/tmp"))]),
        ("os_brick", &[("lock_path", options.has_backend("cinder").then_some(cinder::LOCK_DIR))]),
        (
            "barbican",
            &[("auth_endpoint", Some(&keystone.internal_url)), ("barbican_region_name", Some(&keystone.region))],
        ),
        ("image_import_opts", &[("image_import_plugins", converts)]),
        ("glance_store", &[("default_backend", options.backends().first().map(|(name, _)| *name))]),
        ("default_backend", &[("filesystem_store_datadir", Some(IMAGE_DIR))]),
        ("os_glance_staging_store", &[("filesystem_store_datadir", Some(&staging))]),
        ("os_glance_tasks_store", &[("filesystem_store_datadir", Some(&tasks))]),
    ])
}
