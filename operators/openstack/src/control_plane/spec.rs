//! The fields of an `OpenStackControlPlane` that we act on. Templates are their children's to judge.

use std::collections::BTreeMap;

use evenkeel_blocks::spec::given;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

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
    /// The older form of notificationsBus.cluster.
    notifications_bus_instance: Option<String>,
    /// It has no effect: services log in with their passwords.
    pub application_credential: Template,
    pub extra_mounts: Vec<Template>,
    pub tls: Tls,
    galera: Option<Instances>,
    memcached: Option<Instances>,
    rabbitmq: Option<Instances>,
    redis: Option<Instances>,
    dns: Option<Single>,
    ovn: Option<Single>,
    keystone: Option<Section>,
    placement: Option<Section>,
    glance: Option<Section>,
    cinder: Option<Section>,
    neutron: Option<Section>,
    nova: Option<Section>,
    heat: Option<Section>,
    ironic: Option<Section>,
    manila: Option<Section>,
    horizon: Option<Section>,
    telemetry: Option<Section>,
    barbican: Option<Section>,
    octavia: Option<Section>,
    designate: Option<Section>,
    swift: Option<Section>,
    watcher: Option<Section>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Instances {
    enabled: Option<bool>,
    /// Specs by the name of their resource.
    templates: BTreeMap<String, Template>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Single {
    enabled: Option<bool>,
    template: Template,
}

/// The overrides that one section alone has are plain objects in the schema, which would otherwise be four times the size.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Section {
    enabled: Option<bool>,
    /// The child's spec.
    template: Template,
    pub unique_pod_names: bool,
    pub service_name: Option<String>,
    pub application_credential: Template,
    api_override: Option<RouteOverride>,
    #[schemars(with = "Template")]
    api_overrides: BTreeMap<String, RouteOverride>,
    #[schemars(with = "Template")]
    cell_override: BTreeMap<String, CellOverride>,
    #[serde(rename = "cnfAPIOverride")]
    #[schemars(with = "Option<Template>")]
    cfn_api_override: Option<RouteOverride>,
    #[schemars(with = "Option<Template>")]
    proxy_override: Option<RouteOverride>,
    #[schemars(with = "Option<Template>")]
    inspector_override: Option<RouteOverride>,
    #[schemars(with = "Option<Template>")]
    aodh_api_override: Option<RouteOverride>,
    #[schemars(with = "Option<Template>")]
    cloud_kitty_api_override: Option<RouteOverride>,
    #[schemars(with = "Option<Template>")]
    prometheus_override: Option<RouteOverride>,
    #[schemars(with = "Option<Template>")]
    alertmanager_override: Option<RouteOverride>,
}

/// A section of any of the three forms.
pub struct Written<'a> {
    pub enabled: Option<bool>,
    /// Which of `template` and `templates` it has.
    pub field: &'static str,
    pub template: Value,
    /// All of it, if it has routes.
    pub section: Option<&'a Section>,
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
    /// Upstream's examples have this annotation here, and not in `metadata`.
    #[serde(rename = "haproxy.router.openshift.io/timeout")]
    #[schemars(skip)]
    pub timeout: Option<String>,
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
    pub ovn: Internal,
    pub libvirt: Internal,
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
    pub fn section(&self, name: &str) -> Option<Written<'_>> {
        fn instances(section: &Option<Instances>) -> Option<Written<'_>> {
            let Instances { enabled, templates } = section.as_ref()?;
            Some(Written { enabled: *enabled, field: "templates", template: json!(templates), section: None })
        }
        fn single(section: &Option<Single>) -> Option<Written<'_>> {
            let Single { enabled, template } = section.as_ref()?;
            Some(Written { enabled: *enabled, field: "template", template: json!(template), section: None })
        }
        fn routed(section: &Option<Section>) -> Option<Written<'_>> {
            let Section { enabled, template, .. } = section.as_ref()?;
            Some(Written { enabled: *enabled, field: "template", template: json!(template), section: section.as_ref() })
        }
        match name {
            "galera" => instances(&self.galera),
            "memcached" => instances(&self.memcached),
            "rabbitmq" => instances(&self.rabbitmq),
            "redis" => instances(&self.redis),
            "dns" => single(&self.dns),
            "ovn" => single(&self.ovn),
            "keystone" => routed(&self.keystone),
            "placement" => routed(&self.placement),
            "glance" => routed(&self.glance),
            "cinder" => routed(&self.cinder),
            "neutron" => routed(&self.neutron),
            "nova" => routed(&self.nova),
            "heat" => routed(&self.heat),
            "ironic" => routed(&self.ironic),
            "manila" => routed(&self.manila),
            "horizon" => routed(&self.horizon),
            "telemetry" => routed(&self.telemetry),
            "barbican" => routed(&self.barbican),
            "octavia" => routed(&self.octavia),
            "designate" => routed(&self.designate),
            "swift" => routed(&self.swift),
            "watcher" => routed(&self.watcher),
            _ => None,
        }
    }

    /// One of the settings that children inherit, or null.
    pub fn shared(&self, name: &str) -> Value {
        match name {
            "secret" => self.secret.clone().into(),
            "storageClass" => self.storage_class.clone().into(),
            "nodeSelector" => self.node_selector.clone().into(),
            "topologyRef" => self.topology_ref.clone().into(),
            "messagingBus" => self.messaging_bus.clone().into(),
            "notificationsBus" => match (&self.notifications_bus, given(&self.notifications_bus_instance)) {
                (None, Some(cluster)) => json!({"cluster": cluster}),
                (bus, _) => bus.clone().into(),
            },
            "databaseInstance" => "openstack".into(),
            _ => Value::Null,
        }
    }
}

impl RouteOverride {
    pub fn is_set(&self) -> bool {
        let Route { metadata, spec, timeout } = &self.route;
        !(metadata.labels.is_empty() && metadata.annotations.is_empty() && spec.is_empty())
            || timeout.is_some()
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
            ("inspectorOverride", &self.inspector_override),
            ("aodhApiOverride", &self.aodh_api_override),
            ("cloudKittyApiOverride", &self.cloud_kitty_api_override),
            ("prometheusOverride", &self.prometheus_override),
            ("alertmanagerOverride", &self.alertmanager_override),
        ];
        let single = single.into_iter().filter_map(|(path, route)| Some((path.to_owned(), route.as_ref()?)));
        let by_api = self.api_overrides.iter().map(|(api, route)| (format!("apiOverrides.{api}"), route));
        let by_cell =
            self.cell_override.iter().map(|(cell, routes)| (format!("cellOverride.{cell}.noVNCProxy"), &routes.proxy));
        single.chain(by_api).chain(by_cell).collect()
    }
}
