//! How the ten services differ. All else about them is the same code.
//!
//! A path is relative to the child's spec. In it, `*` is each key of a map, and `name?` is followed only if it is
//! there. In a text, `{*}` is that key, `{child}` the child's name, `{type}` the API's type, and `{role}` internal or
//! public.

use evenkeel::Kind;

use crate::images::Image::Upstream;
use crate::images::{self, Image};
use crate::kinds::{GLANCE, KEYSTONE_API};

pub struct Service {
    /// Its section of the spec, and its child's name.
    pub section: &'static str,
    pub kind: Kind,
    /// For the child, and for its routes.
    pub conditions: [&'static str; 2],
    /// Whether a section that does not say is enabled.
    pub on_by_default: bool,
    /// Whether its child waits for its certificates. Upstream's operators do not know how.
    pub honours_hold: bool,
    /// The sections that must be enabled too.
    pub needs: &'static [&'static str],
    /// Paths that default to the control plane's setting of the same last name. All get nodeSelector and topologyRef.
    pub inherits: &'static [&'static str],
    pub takes_mounts: bool,
    pub images: &'static [(&'static str, Image)],
    /// Paths, with the JSON that upstream's webhook or schema would put there.
    pub defaults: &'static [(&'static str, &'static str)],
    /// Paths that upstream's samples have and its schemas do not, so they have no effect there either.
    pub dropped: &'static [&'static str],
    /// For an OpenShift Route, unless the user sets them.
    pub route_annotations: &'static [(&'static str, &'static str)],
    pub apis: &'static [Api],
}

pub struct Api {
    /// The path of its `override` and `tls`.
    pub at: &'static str,
    /// The value of the label `osctlplane-service`.
    pub label: &'static str,
    /// More labels that tell its Services from its siblings'.
    pub extra_labels: &'static [(&'static str, &'static str)],
    pub shape: Shape,
    /// The path of its route's override, in the section.
    pub route: &'static str,
    /// Its Services' usual name and port. Only `render` needs to guess.
    pub default_service: (&'static str, u16),
    pub presence: Presence,
}

pub enum Shape {
    /// An internal and a public Service, each with an override and a Secret under its role.
    Pair,
    /// One Service, with the path of its Secret's name.
    Public(&'static str),
    Internal(&'static str),
}

pub enum Presence {
    UnlessDisabled,
    IfEnabled,
    /// As `UnlessDisabled`, but never for this key.
    Except(&'static str),
}

const DEFAULTS: Service = Service {
    section: "",
    kind: KEYSTONE_API,
    conditions: ["", ""],
    on_by_default: true,
    honours_hold: false,
    needs: &[],
    inherits: &[],
    takes_mounts: true,
    images: &[],
    defaults: &[],
    dropped: &[],
    route_annotations: &[],
    apis: &[],
};

const fn pair(at: &'static str, label: &'static str, route: &'static str, default_service: (&'static str, u16)) -> Api {
    Api { at, label, extra_labels: &[], shape: Shape::Pair, route, default_service, presence: Presence::UnlessDisabled }
}

const NOVA_CELLS: &str = r#"{
    "cell0": {"cellDatabaseAccount": "nova-cell0", "hasAPIAccess": true},
    "cell1": {
        "cellDatabaseAccount": "nova-cell1",
        "cellDatabaseInstance": "openstack-cell1",
        "hasAPIAccess": true,
        "messagingBus": {"cluster": "rabbitmq-cell1"}
    }
}"#;

/// Each comes after those that it needs.
pub static SERVICES: [Service; 10] = [
    Service {
        section: "keystone",
        kind: KEYSTONE_API,
        conditions: ["OpenStackControlPlaneKeystoneAPIReady", "OpenStackControlPlaneExposeKeystoneAPIReady"],
        needs: &["galera", "memcached"],
        inherits: &["secret", "databaseInstance", "notificationsBus"],
        images: &[("containerImage", images::KEYSTONE)],
        apis: &[pair("", "keystone", "apiOverride", ("keystone-{role}", 5000))],
        honours_hold: true,
        ..DEFAULTS
    },
    Service {
        section: "placement",
        kind: Kind::new("placement.openstack.org/v1beta1", "PlacementAPI", "placementapis"),
        conditions: ["OpenStackControlPlanePlacementAPIReady", "OpenStackControlPlaneExposePlacementAPIReady"],
        needs: &["galera", "memcached", "keystone"],
        inherits: &["secret", "databaseInstance"],
        images: &[("containerImage", Upstream("PLACEMENT_API", "placement-api"))],
        apis: &[pair("", "placement", "apiOverride", ("placement-{role}", 8778))],
        takes_mounts: false,
        ..DEFAULTS
    },
    Service {
        section: "glance",
        kind: GLANCE,
        conditions: ["OpenStackControlPlaneGlanceReady", "OpenStackControlPlaneExposeGlanceReady"],
        needs: &["galera", "memcached", "keystone"],
        inherits: &["secret", "databaseInstance", "notificationsBus", "storage.storageClass"],
        images: &[("containerImage", images::GLANCE)],
        apis: &[Api {
            extra_labels: &[("tlGlanceAPI", "{child}-{*}-{type}")],
            ..pair("glanceAPIs.*", "{child}", "apiOverrides.{*}", ("glance-{*}-{role}", 9292))
        }],
        honours_hold: true,
        defaults: &[("imageCache.size", r#""""#)],
        dropped: &["glanceAPIs.*.preserveJobs"],
        ..DEFAULTS
    },
    Service {
        section: "cinder",
        kind: Kind::new("cinder.openstack.org/v1beta1", "Cinder", "cinders"),
        conditions: ["OpenStackControlPlaneCinderReady", "OpenStackControlPlaneExposeCinderReady"],
        needs: &["galera", "memcached", "keystone"],
        inherits: &["secret", "databaseInstance", "notificationsBus", "messagingBus"],
        images: &[
            ("cinderAPI.containerImage", Upstream("CINDER_API", "cinder-api")),
            ("cinderScheduler.containerImage", Upstream("CINDER_SCHEDULER", "cinder-scheduler")),
            ("cinderBackup?.containerImage", Upstream("CINDER_BACKUP", "cinder-backup")),
            ("cinderBackups.*.containerImage", Upstream("CINDER_BACKUP", "cinder-backup")),
            ("cinderVolumes.*.containerImage", Upstream("CINDER_VOLUME", "cinder-volume")),
        ],
        apis: &[pair("cinderAPI", "{child}", "apiOverride", ("cinder-{role}", 8776))],
        ..DEFAULTS
    },
    Service {
        section: "neutron",
        kind: Kind::new("neutron.openstack.org/v1beta1", "NeutronAPI", "neutronapis"),
        conditions: ["OpenStackControlPlaneNeutronReady", "OpenStackControlPlaneExposeNeutronReady"],
        needs: &["galera", "memcached", "keystone"],
        inherits: &["secret", "databaseInstance", "notificationsBus", "messagingBus"],
        images: &[("containerImage", Upstream("NEUTRON_API", "neutron-server"))],
        apis: &[pair("", "neutron", "apiOverride", ("neutron-{role}", 9696))],
        ..DEFAULTS
    },
    Service {
        section: "nova",
        kind: Kind::new("nova.openstack.org/v1beta1", "Nova", "nova"),
        conditions: ["OpenStackControlPlaneNovaReady", "OpenStackControlPlaneExposeNovaReady"],
        needs: &["galera", "memcached", "keystone", "placement", "neutron", "glance"],
        inherits: &["secret", "notificationsBus", "messagingBus"],
        images: &[
            ("apiContainerImageURL", Upstream("NOVA_API", "nova-api")),
            ("metadataContainerImageURL", Upstream("NOVA_API", "nova-api")),
            ("computeContainerImageURL", Upstream("NOVA_COMPUTE", "nova-compute")),
            ("conductorContainerImageURL", Upstream("NOVA_CONDUCTOR", "nova-conductor")),
            ("novncproxyContainerImageURL", Upstream("NOVA_NOVNC", "nova-novncproxy")),
            ("schedulerContainerImageURL", Upstream("NOVA_SCHEDULER", "nova-scheduler")),
        ],
        apis: &[
            pair("apiServiceTemplate", "nova-api", "apiOverride", ("nova-{role}", 8774)),
            Api {
                at: "cellTemplates.*.noVNCProxyServiceTemplate",
                label: "nova-novncproxy",
                extra_labels: &[("cell", "{*}")],
                shape: Shape::Public("tls.service.secretName"),
                route: "cellOverride.{*}.noVNCProxy",
                default_service: ("nova-novncproxy-{*}-public", 6080),
                presence: Presence::Except("cell0"),
            },
            Api {
                at: "metadataServiceTemplate",
                label: "nova-metadata",
                extra_labels: &[("type", "central")],
                shape: Shape::Internal("tls.secretName"),
                route: "",
                default_service: ("nova-metadata-internal", 8775),
                presence: Presence::UnlessDisabled,
            },
            Api {
                at: "cellTemplates.*.metadataServiceTemplate",
                label: "nova-metadata",
                extra_labels: &[("type", "cell"), ("cell", "{*}")],
                shape: Shape::Internal("tls.secretName"),
                route: "",
                default_service: ("nova-metadata-{*}-internal", 8775),
                presence: Presence::IfEnabled,
            },
        ],
        takes_mounts: false,
        defaults: &[("cellTemplates", NOVA_CELLS)],
        ..DEFAULTS
    },
    Service {
        section: "heat",
        kind: Kind::new("heat.openstack.org/v1beta1", "Heat", "heats"),
        conditions: ["OpenStackControlPlaneHeatReady", "OpenStackControlPlaneExposeHeatReady"],
        needs: &["galera", "memcached", "keystone"],
        inherits: &["secret", "notificationsBus", "messagingBus"],
        images: &[
            ("heatAPI.containerImage", Upstream("HEAT_API", "heat-api")),
            ("heatCfnAPI.containerImage", Upstream("HEAT_CFNAPI", "heat-api-cfn")),
            ("heatEngine.containerImage", Upstream("HEAT_ENGINE", "heat-engine")),
        ],
        apis: &[
            pair("heatAPI", "heat-api", "apiOverride", ("heat-api-{role}", 8004)),
            pair("heatCfnAPI", "heat-cfn", "cnfAPIOverride", ("heat-cfnapi-{role}", 8000)),
        ],
        on_by_default: false,
        dropped: &["heatEngine?.override"],
        ..DEFAULTS
    },
    Service {
        section: "horizon",
        kind: Kind::new("horizon.openstack.org/v1beta1", "Horizon", "horizons"),
        conditions: ["OpenStackControlPlaneHorizonReady", "OpenStackControlPlaneExposeHorizonReady"],
        needs: &["galera", "memcached", "keystone"],
        inherits: &["secret"],
        images: &[("containerImage", Upstream("HORIZON", "horizon"))],
        apis: &[Api { shape: Shape::Public("tls.secretName"), ..pair("", "horizon", "apiOverride", ("horizon", 443)) }],
        on_by_default: false,
        route_annotations: &[("haproxy.router.openshift.io/hsts_header", "max-age=31536000;includeSubDomains;preload")],
        ..DEFAULTS
    },
    Service {
        section: "manila",
        kind: Kind::new("manila.openstack.org/v1beta1", "Manila", "manilas"),
        conditions: ["OpenStackControlPlaneManilaReady", "OpenStackControlPlaneExposeManilaReady"],
        needs: &["galera", "memcached", "keystone"],
        inherits: &["secret", "databaseInstance", "notificationsBus", "messagingBus"],
        images: &[
            ("manilaAPI.containerImage", Upstream("MANILA_API", "manila-api")),
            ("manilaScheduler.containerImage", Upstream("MANILA_SCHEDULER", "manila-scheduler")),
            ("manilaShares.*.containerImage", Upstream("MANILA_SHARE", "manila-share")),
        ],
        apis: &[pair("manilaAPI", "manila", "apiOverride", ("manila-{role}", 8786))],
        on_by_default: false,
        ..DEFAULTS
    },
    Service {
        section: "swift",
        kind: Kind::new("swift.openstack.org/v1beta1", "Swift", "swifts"),
        conditions: ["OpenStackControlPlaneSwiftReady", "OpenStackControlPlaneExposeSwiftReady"],
        needs: &["memcached", "keystone"],
        inherits: &["swiftProxy.secret", "swiftProxy.notificationsBus", "swiftStorage.storageClass"],
        images: &[
            ("swiftProxy.containerImageProxy", Upstream("SWIFT_PROXY", "swift-proxy-server")),
            ("swiftRing.containerImage", Upstream("SWIFT_PROXY", "swift-proxy-server")),
            ("swiftStorage.containerImageAccount", Upstream("SWIFT_ACCOUNT", "swift-account")),
            ("swiftStorage.containerImageContainer", Upstream("SWIFT_CONTAINER", "swift-container")),
            ("swiftStorage.containerImageObject", Upstream("SWIFT_OBJECT", "swift-object")),
            ("swiftStorage.containerImageProxy", Upstream("SWIFT_PROXY", "swift-proxy-server")),
        ],
        apis: &[pair("swiftProxy", "swift", "proxyOverride", ("swift-{role}", 8080))],
        takes_mounts: false,
        ..DEFAULTS
    },
];
