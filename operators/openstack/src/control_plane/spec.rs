//! The fields of an `OpenStackControlPlane` that we act on. Templates are their children's to judge.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::endpoints::{Metadata, SecretName};

pub type Template = Map<String, Value>;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    /// The Secret with the services' passwords.
    secret: Option<String>,
    storage_class: Option<String>,
    node_selector: Option<Template>,
    topology_ref: Option<Template>,
    messaging_bus: Option<Template>,
    notifications_bus: Option<Template>,
    pub extra_mounts: Vec<Template>,
    pub tls: Tls,
    pub galera: Option<Instances>,
    pub memcached: Option<Instances>,
    keystone: Option<Section>,
    placement: Option<Section>,
    glance: Option<Section>,
    cinder: Option<Section>,
    neutron: Option<Section>,
    nova: Option<Section>,
    heat: Option<Section>,
    horizon: Option<Section>,
    manila: Option<Section>,
    swift: Option<Section>,
    // These are not served. They are read only to tell whether they ask for anything.
    barbican: Option<Template>,
    designate: Option<Template>,
    dns: Option<Template>,
    ironic: Option<Template>,
    octavia: Option<Template>,
    ovn: Option<Template>,
    rabbitmq: Option<Template>,
    redis: Option<Template>,
    telemetry: Option<Template>,
    watcher: Option<Template>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Instances {
    pub enabled: Option<bool>,
    /// Specs by the name of their resource.
    pub templates: BTreeMap<String, Template>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Section {
    pub enabled: Option<bool>,
    /// The child's spec.
    pub template: Template,
    pub unique_pod_names: bool,
    pub service_name: Option<String>,
    api_override: Option<RouteOverride>,
    api_overrides: BTreeMap<String, RouteOverride>,
    #[serde(rename = "cnfAPIOverride")]
    cfn_api_override: Option<RouteOverride>,
    proxy_override: Option<RouteOverride>,
    cell_override: BTreeMap<String, CellOverride>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct CellOverride {
    #[serde(rename = "noVNCProxy")]
    proxy: RouteOverride,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RouteOverride {
    pub route: Route,
    /// The user's own certificate.
    pub tls: SecretName,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Route {
    pub metadata: Metadata,
    /// As in an OpenShift Route.
    pub spec: Template,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Tls {
    pub ingress: Ingress,
    pub pod_level: PodLevel,
    /// A Secret with more authorities to trust.
    pub ca_bundle_secret_name: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Ingress {
    pub enabled: Option<bool>,
    pub ca: Authority,
    pub cert: Validity,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PodLevel {
    pub enabled: Option<bool>,
    pub internal: Internal,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Internal {
    pub ca: Authority,
    pub cert: Validity,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Authority {
    pub duration: Option<String>,
    pub renew_before: Option<String>,
    /// A cert-manager Issuer to use in place of the built-in authority.
    pub custom_issuer: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Validity {
    pub duration: Option<String>,
    pub renew_before: Option<String>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Status {
    pub tls: Option<TlsStatus>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct TlsStatus {
    pub ca_bundle_secret_name: String,
}

impl Spec {
    pub fn section(&self, name: &str) -> Option<&Section> {
        let sections = [
            ("keystone", &self.keystone),
            ("placement", &self.placement),
            ("glance", &self.glance),
            ("cinder", &self.cinder),
            ("neutron", &self.neutron),
            ("nova", &self.nova),
            ("heat", &self.heat),
            ("horizon", &self.horizon),
            ("manila", &self.manila),
            ("swift", &self.swift),
        ];
        sections.into_iter().find(|(known, _)| *known == name)?.1.as_ref()
    }

    /// The sections that are enabled and not served.
    pub fn enabled_others(&self) -> impl Iterator<Item = &'static str> {
        let with_defaults = [
            ("barbican", &self.barbican, true),
            ("designate", &self.designate, false),
            ("dns", &self.dns, true),
            ("ironic", &self.ironic, false),
            ("octavia", &self.octavia, false),
            ("ovn", &self.ovn, true),
            ("rabbitmq", &self.rabbitmq, true),
            ("redis", &self.redis, false),
            ("telemetry", &self.telemetry, true),
            ("watcher", &self.watcher, false),
        ];
        with_defaults.into_iter().filter_map(|(name, section, default)| {
            section.as_ref()?.get("enabled").and_then(Value::as_bool).unwrap_or(default).then_some(name)
        })
    }

    /// One of the settings that children inherit, or null.
    pub fn shared(&self, name: &str) -> Value {
        match name {
            "secret" => self.secret.clone().into(),
            "storageClass" => self.storage_class.clone().into(),
            "nodeSelector" => self.node_selector.clone().into(),
            "topologyRef" => self.topology_ref.clone().into(),
            "messagingBus" => self.messaging_bus.clone().into(),
            "notificationsBus" => self.notifications_bus.clone().into(),
            "databaseInstance" => "openstack".into(),
            _ => Value::Null,
        }
    }
}

impl RouteOverride {
    pub fn is_set(&self) -> bool {
        let Route { metadata, spec } = &self.route;
        !(metadata.labels.is_empty() && metadata.annotations.is_empty() && spec.is_empty())
            || self.tls.secret_name.is_some()
    }
}

impl Section {
    /// Each by its path in the section.
    pub fn route_overrides(&self) -> BTreeMap<String, &RouteOverride> {
        let single = [
            ("apiOverride", &self.api_override),
            ("cnfAPIOverride", &self.cfn_api_override),
            ("proxyOverride", &self.proxy_override),
        ];
        let single = single.into_iter().filter_map(|(path, route)| Some((path.to_owned(), route.as_ref()?)));
        let by_api = self.api_overrides.iter().map(|(api, route)| (format!("apiOverrides.{api}"), route));
        let by_cell =
            self.cell_override.iter().map(|(cell, routes)| (format!("cellOverride.{cell}.noVNCProxy"), &routes.proxy));
        single.chain(by_api).chain(by_cell).collect()
    }
}
