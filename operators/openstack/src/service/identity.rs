//! How a service checks its clients' tokens with Keystone.

use evenkeel::{Kind, Observed, keyed_digest};
use evenkeel_blocks::json::name;
use evenkeel_blocks::partial::status_of;
use evenkeel_blocks::spec::given;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Instance, Service};
use crate::checks::{Outcome, password, readiness, requested};
use crate::endpoints::{INTERNAL, PUBLIC};
use crate::kinds::KEYSTONE_API;
use crate::pod::BUNDLE_FILE;
use crate::{ini, keystone};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PasswordSelectors {
    /// The key of the Secret that has the service user's password.
    service: Option<String>,
}

/// The user that a service logs in as.
pub struct User<'a> {
    pub name: &'a str,
    pub secret: &'a str,
    pub password_key: String,
    pub password: String,
}

/// What a service must know of Keystone.
pub struct Keystone {
    pub internal_url: String,
    pub public_url: String,
    pub region: String,
}

impl<'a> User<'a> {
    pub fn find(
        service: &Service,
        observed: &Observed,
        name: &'a Option<String>,
        secret: &'a str,
        selectors: &PasswordSelectors,
    ) -> Outcome<Self> {
        let name = given(name).unwrap_or(service.name);
        keystone::ensure_name(name, "spec.serviceUser")?;
        let (initial, rest) = service.name.split_at(1);
        let usual = || format!("{}{rest}Password", initial.to_uppercase());
        let password_key = given(&selectors.service).map_or_else(usual, str::to_owned);
        Ok(Self { name, secret, password: password(observed, "spec.secret", secret, &password_key)?, password_key })
    }
}

impl Instance<'_> {
    /// The first of the `servers` wait for a Keystone that is ready, whose URLs are then final. Later changes do not.
    pub fn keystone(&self, (kind, servers): (Kind, &str)) -> Outcome<Keystone> {
        let live = match keystone::find(self.observed) {
            Ok(live) => live,
            Err(missing) => {
                let [internal_url, public_url, region] =
                    ["internal URL", "public URL", "region"].map(|what| format!("<Keystone's {what}>"));
                return self.observed.placeholder(|| Keystone { internal_url, public_url, region }).ok_or(missing);
            }
        };
        let (name, status) = (name(live), status_of::<keystone::spec::Status>(live));
        if self.observed.child(kind, servers).is_none() {
            readiness(KEYSTONE_API, name, Some(live))?;
        }
        let waiting = || requested(format!("waiting for {KEYSTONE_API}/{name}"));
        let [internal, public] =
            [INTERNAL, PUBLIC].map(|role| status.api_endpoints.get(role).cloned().ok_or_else(waiting));
        Ok(Keystone { internal_url: internal?, public_url: public?, region: status.region.ok_or_else(waiting)? })
    }

    /// Without `cache_servers`, each process remembers the tokens that it has checked.
    pub fn authtoken(&self, keystone: &Keystone, user: &User<'_>, cache_servers: Option<&str>) -> String {
        // Any pod that reaches it can write to the cache, and a forged entry would be a forged token.
        let cache_key = keyed_digest(user.password.as_bytes(), b"token cache");
        ini::file(&[(
            "keystone_authtoken",
            &[
                ("auth_type", Some("password")),
                ("auth_url", Some(&keystone.internal_url)),
                ("www_authenticate_uri", Some(&keystone.public_url)),
                ("interface", Some("internal")),
                ("region_name", Some(&keystone.region)),
                ("username", Some(user.name)),
                ("password", Some(&user.password)),
                ("project_name", Some("service")),
                ("user_domain_name", Some("Default")),
                ("project_domain_name", Some("Default")),
                ("service_type", Some(self.service.catalog.0)),
                ("service_token_roles_required", Some("true")),
                ("http_connect_timeout", Some("15")),
                ("cafile", self.ca_bundle.map(|_| BUNDLE_FILE)),
                ("memcached_servers", cache_servers),
                ("memcache_security_strategy", cache_servers.map(|_| "ENCRYPT")),
                ("memcache_secret_key", cache_servers.map(|_| &*cache_key)),
            ],
        )])
    }
}
