//! The fields of a `Glance` and of a `GlanceAPI` that we act on.

use std::collections::BTreeMap;

use evenkeel_blocks::build::Strings;
use evenkeel_blocks::spec::given;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::endpoints::{ApiTls, INTERNAL, Overrides, PUBLIC};
use crate::mounts::ExtraMount;
use crate::service::identity::PasswordSelectors;
use crate::service::notifications::Bus;
use crate::topology::TopologyRef;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub container_image: Option<String>,
    /// The Secret with the service user's password.
    pub secret: String,
    pub password_selectors: PasswordSelectors,
    pub service_user: Option<String>,
    pub database_instance: String,
    pub database_account: Option<String>,
    pub memcached_instance: Option<String>,
    #[serde(rename = "glanceAPIs")]
    pub glance_apis: BTreeMap<String, Entry>,
    /// The API that is in the catalog. The default is the only one.
    pub keystone_endpoint: Option<String>,
    pub custom_service_config: Option<String>,
    pub custom_service_config_secrets: Vec<String>,
    pub extra_mounts: Vec<ExtraMount>,
    pub storage: Storage,
    pub image_cache: ImageCache,
    pub db_purge: Purge,
    pub notifications_bus: Bus,
    /// Upstream's older name for `notificationsBus.cluster`.
    pub notification_bus_instance: Option<String>,
    /// None is enforced. Upstream's schema fills in zeros, which ask for none.
    pub quotas: BTreeMap<String, i64>,
    /// In seconds.
    pub api_timeout: Option<u32>,
    pub node_selector: Option<Strings>,
    pub topology_ref: Option<TopologyRef>,
    /// It changes nothing: Jobs are always kept.
    preserve_jobs: bool,
}

/// One API. What it leaves out is the Glance's.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Entry {
    pub r#type: Option<Layout>,
    pub replicas: Option<u32>,
    pub r#override: Overrides,
    pub tls: ApiTls,
    pub resources: Map<String, Value>,
    pub network_attachments: Vec<String>,
    /// It replaces the Glance's.
    pub custom_service_config: Option<String>,
    pub custom_service_config_secrets: Vec<String>,
    pub storage: Storage,
    pub image_cache: ImageCache,
    pub api_timeout: Option<u32>,
    pub node_selector: Option<Strings>,
    pub topology_ref: Option<TopologyRef>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ApiSpec {
    pub api_type: Option<ApiType>,
    pub r#type: Option<Layout>,
    pub container_image: Option<String>,
    pub service_account: Option<String>,
    pub secret: String,
    pub password_selectors: PasswordSelectors,
    pub service_user: Option<String>,
    pub database_hostname: String,
    pub database_account: Option<String>,
    pub memcached_instance: Option<String>,
    pub replicas: Option<u32>,
    pub r#override: Overrides,
    pub tls: ApiTls,
    pub resources: Map<String, Value>,
    pub network_attachments: Vec<String>,
    pub custom_service_config: Option<String>,
    pub custom_service_config_secrets: Vec<String>,
    pub extra_mounts: Vec<ExtraMount>,
    pub storage: Storage,
    pub api_timeout: Option<u32>,
    pub node_selector: Option<Strings>,
    pub topology_ref: Option<TopologyRef>,
    pub image_cache: ImageCache,
    /// The Secret with the URL that notifications go to.
    pub notification_bus_secret: Option<String>,
    /// Quotas are not enforced.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub quota: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    #[default]
    Split,
    Single,
    Edge,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ApiType {
    #[default]
    Single,
    Internal,
    External,
    Edge,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Storage {
    pub storage_class: Option<String>,
    pub storage_request: Option<String>,
    /// There is no volume claim.
    pub external: Option<bool>,
}

/// Upstream's schema fills in the schedules, so only a size asks for a cache.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ImageCache {
    /// The size of each replica's claim.
    pub size: Option<String>,
    /// When downloads that never finished are removed.
    pub cleaner_scheduler: Option<String>,
    /// When the cache is cut back to its size.
    pub pruner_scheduler: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Purge {
    /// Rows that were deleted this many days ago are purged.
    pub age: Option<u32>,
    pub schedule: Option<String>,
}

impl Layout {
    pub fn name(self) -> &'static str {
        ["split", "single", "edge"][self as usize]
    }

    pub fn parts(self) -> &'static [ApiType] {
        match self {
            Self::Split => &[ApiType::External, ApiType::Internal],
            Self::Single => &[ApiType::Single],
            Self::Edge => &[ApiType::Edge],
        }
    }
}

impl ApiType {
    pub fn name(self) -> &'static str {
        ["single", "internal", "external", "edge"][self as usize]
    }

    pub fn roles(self) -> &'static [&'static str] {
        match self {
            Self::Single => &[INTERNAL, PUBLIC],
            Self::Internal | Self::Edge => &[INTERNAL],
            Self::External => &[PUBLIC],
        }
    }
}

impl Storage {
    /// The size of the claim, if there is one.
    pub fn size(&self) -> Option<&str> {
        given(&self.storage_request).filter(|_| self.external != Some(true))
    }
}
