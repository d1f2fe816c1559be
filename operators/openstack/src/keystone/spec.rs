//! The fields of a `KeystoneAPI` that we act on.

use evenkeel_blocks::build::Strings;
use evenkeel_blocks::spec::given;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::checks::{Outcome, ensure, ensure_within};
use crate::endpoints::{ApiTls, Overrides};
use crate::ini;
use crate::mounts::ExtraMount;
use crate::service::notifications::Bus;
use crate::topology::TopologyRef;

/// Upstream lets the first four be replaced, but here nothing would read them. The others are folders that we mount.
const OWN_FILES: [&str; 7] =
    ["custom.conf", "httpd.conf", "my.cnf", "ssl.conf", "credential-keys", "fernet-keys", "keystone.conf.d"];

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub container_image: Option<String>,
    /// The Secret with the administrator's password.
    pub secret: String,
    password_selectors: PasswordSelectors,
    pub database_instance: String,
    pub database_account: Option<String>,
    pub memcached_instance: Option<String>,
    region: Option<String>,
    admin_project: Option<String>,
    admin_user: Option<String>,
    pub replicas: Option<u32>,
    #[serde(rename = "enableSecureRBAC")]
    pub enable_secure_rbac: Option<bool>,
    pub fernet_rotation_days: Option<u32>,
    pub fernet_max_active_keys: Option<u32>,
    pub trust_flush_schedule: Option<String>,
    pub trust_flush_args: String,
    pub trust_flush_suspend: bool,
    /// In seconds.
    pub api_timeout: Option<u32>,
    pub httpd_customization: Httpd,
    pub custom_service_config: String,
    /// More files for /etc/keystone, such as policy.yaml.
    pub default_config_overwrite: Strings,
    pub r#override: Overrides,
    pub tls: ApiTls,
    pub resources: Map<String, Value>,
    pub node_selector: Option<Strings>,
    pub topology_ref: Option<TopologyRef>,
    pub notifications_bus: Bus,
    pub network_attachments: Vec<String>,
    pub extra_mounts: Vec<ExtraMount>,
    /// It changes nothing: Jobs are always kept.
    preserve_jobs: bool,
    /// Nothing runs. The services use the Keystone at the overrides' endpointURLs.
    #[serde(rename = "externalKeystoneAPI")]
    pub external_keystone_api: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct PasswordSelectors {
    admin: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Httpd {
    pub process_number: Option<u32>,
    custom_config_secret: Option<String>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    /// The URLs in the catalog, by interface.
    pub api_endpoints: Strings,
    pub ready_count: u64,
    pub database_hostname: Option<String>,
    pub region: Option<String>,
    pub hash: Strings,
}

impl Spec {
    pub fn region(&self) -> &str {
        given(&self.region).unwrap_or("regionOne")
    }

    pub fn admin_project(&self) -> &str {
        given(&self.admin_project).unwrap_or("admin")
    }

    pub fn admin_user(&self) -> &str {
        given(&self.admin_user).unwrap_or("admin")
    }

    pub fn password_key(&self) -> &str {
        given(&self.password_selectors.admin).unwrap_or("AdminPassword")
    }

    pub fn database_account(&self) -> &str {
        given(&self.database_account).unwrap_or("keystone")
    }

    pub fn ca_bundle(&self) -> Option<&str> {
        given(&self.tls.ca_bundle_secret_name)
    }

    /// The internal URL of an external Keystone.
    pub fn external_url(&self) -> Option<&str> {
        given(&self.r#override.service.internal.endpoint_url).filter(|_| self.external_keystone_api)
    }

    pub fn check(&self) -> Outcome {
        if self.external_keystone_api {
            // The administrator's password goes there.
            let is_verified = self.external_url().is_some_and(|url| url.starts_with("https://"));
            ensure(is_verified, "spec.override.service.internal.endpointURL", "write the other Keystone's https URL")?;
            let has_public = given(&self.r#override.service.public.endpoint_url).is_some();
            ensure(has_public, "spec.override.service.public.endpointURL", "write the other Keystone's URL")?;
            let remedy = "name the Secret with the authority of the other Keystone";
            ensure(self.ca_bundle().is_some(), "spec.tls.caBundleSecretName", remedy)?;
        } else {
            ensure(!self.database_instance.is_empty(), "spec.databaseInstance", "name a Galera")?;
        }
        // It may be what keeps someone out.
        let is_stock = given(&self.httpd_customization.custom_config_secret).is_none();
        ensure(is_stock, "spec.httpdCustomization.customConfigSecret", "this is not supported; remove it")?;
        for (field, value, least, most) in [
            ("replicas", self.replicas, 0, 32),
            ("fernetRotationDays", self.fernet_rotation_days, 1, 3650),
            ("fernetMaxActiveKeys", self.fernet_max_active_keys, 3, 1000),
            ("apiTimeout", self.api_timeout, 10, 86_400),
            ("httpdCustomization.processNumber", self.httpd_customization.process_number, 1, 256),
        ] {
            ensure_within(value, least..=most, &format!("spec.{field}"))?;
        }
        for (field, name) in
            [("region", self.region()), ("adminProject", self.admin_project()), ("adminUser", self.admin_user())]
        {
            super::ensure_name(name, &format!("spec.{field}"))?;
        }
        let is_file = |name: &String| {
            let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
            is_plain && name.len() <= 200 && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        };
        let are_files = self.default_config_overwrite.keys().all(is_file);
        ensure(are_files, "spec.defaultConfigOverwrite", "write plain file names as keys")?;
        for (name, text) in &self.default_config_overwrite {
            let field = format!("spec.defaultConfigOverwrite.{name}");
            let remedy = "it cannot be replaced; set Keystone's options in spec.customServiceConfig";
            ensure(!OWN_FILES.contains(&name.as_str()), &field, remedy)?;
            if name == "keystone.conf" {
                ini::parse_field(&field, text)?;
            }
        }
        ini::parse_field("spec.customServiceConfig", &self.custom_service_config).map(drop)
    }
}
