//! Every section of a control plane, as data. All else about them is the same code. [`row`](super::row) has the notation.

use evenkeel::Kind;
use evenkeel_blocks::certificates::Usage::Peer;

use super::row::{Api, Certificate, SERVICE, Service, Shape, certificate, pair};
use super::rules::Rule::{
    self, Add, All, Copy, Default, Drop, ForUpstream, Image, Inherit, InheritAs, Mounts, OnlyKey, Renamed, When,
};
use super::trust::Ca;
use crate::images;
use crate::images::Image::{Other, Upstream};
use crate::kinds::{GALERA, GLANCE, KEYSTONE_API, MEMCACHED, PLACEMENT_API};

/// Every child gets these first.
pub const EVERY: &[Rule] = &[Inherit("nodeSelector"), Inherit("topologyRef")];

/// For a field that a schema requires, and that its operator sets anyway.
const BLANK: &str = r#""""#;
const BUNDLE: &str = r#""combined-ca-bundle""#;
const RABBITMQ: &str = r#""rabbitmq""#;
const DATABASE: Rule = All(&[Inherit("secret"), Inherit("databaseInstance")]);
const MESSAGING: Rule = All(&[
    Renamed("messagingBus.cluster", "rabbitMqClusterName"),
    Inherit("messagingBus"),
    Default("messagingBus.cluster", RABBITMQ),
]);
const NOTIFICATIONS: Rule =
    All(&[Renamed("notificationsBus.cluster", "notificationsBusInstance"), Inherit("notificationsBus")]);
const PURGE: Rule = All(&[Default("dbPurge.age", "30"), Default("dbPurge.schedule", r#""1 0 * * *""#)]);
const HTTPD: images::Image = Other("APACHE", "registry.redhat.io/ubi9/httpd-24:latest");

const NOVA_CELLS: &str = r#"{
    "cell0": {"cellDatabaseAccount": "nova-cell0", "hasAPIAccess": true},
    "cell1": {"cellDatabaseAccount": "nova-cell1", "cellDatabaseInstance": "openstack-cell1", "hasAPIAccess": true}
}"#;

const INFRASTRUCTURE: Service = Service { at: "*", name: Some("{*}"), is_infrastructure: true, ..SERVICE };
const OVN: Service = Service { section: "ovn", ready: "OpenStackControlPlaneOVNReady", ..INFRASTRUCTURE };
const OVN_RULES: Rule = All(&[
    Default("tls.caBundleSecretName", BUNDLE),
    Image(
        "exporterImage",
        Other(
            "OPENSTACK_NETWORK_EXPORTER",
            "quay.io/openstack-k8s-operators/openstack-network-exporter:current-podified",
        ),
    ),
]);
const OVN_METRICS: Certificate = Certificate {
    then: &[Default("metricsTLS.caBundleSecretName", BUNDLE)],
    ..ovn("ovn-metrics", &["*.{namespace}.svc"], &["metricsTLS.secretName"])
};

/// OVN's parts know each other by an authority of their own.
const fn ovn(name: &'static str, hosts: &'static [&'static str], secret: &'static [&'static str]) -> Certificate {
    Certificate { ca: Ca::Ovn, usage: Peer, ..certificate(name, hosts, secret) }
}

/// Each comes after those that it needs.
pub static SERVICES: [Service; 24] = [
    Service {
        section: "dns",
        kind: Kind::new("network.openstack.org/v1beta1", "DNSMasq", "dnsmasqs"),
        at: "",
        name: None,
        ready: "OpenStackControlPlaneDNSReadyCondition",
        rules: &[
            Image("containerImage", Upstream("NEUTRON_API", "neutron-server")),
            Add("options", r#"{"key": "local", "values": ["/{namespace}.svc/"]}"#),
        ],
        ..INFRASTRUCTURE
    },
    Service {
        section: "rabbitmq",
        kind: Kind::new("rabbitmq.openstack.org/v1beta1", "RabbitMq", "rabbitmqs"),
        ready: "OpenStackControlPlaneRabbitMQReady",
        rules: &[
            Image("containerImage", Upstream("RABBITMQ", "rabbitmq")),
            InheritAs("persistence.storageClassName", "storageClass"),
            Default("persistence.storage", r#""10Gi""#),
            Default("targetVersion", r#""4.2""#),
            Default("queueType", r#""Quorum""#),
        ],
        certificates: &[Certificate {
            usage: Peer,
            then: &[Default("tls.disableNonTLSListeners", "true")],
            ..certificate(
                "{child}-svc",
                &[
                    "{child}.{namespace}.svc",
                    "{child}-nodes.{namespace}.svc",
                    "{child}-server-{n}.{child}-nodes.{namespace}",
                ],
                &["tls.secretName", "tls.caSecretName"],
            )
        }],
        ..INFRASTRUCTURE
    },
    Service {
        section: "galera",
        kind: GALERA,
        ready: "OpenStackControlPlaneMariaDBReady",
        is_ours: true,
        rules: &[Inherit("secret"), Inherit("storageClass"), Image("containerImage", images::MARIADB)],
        certificates: &[Certificate {
            then: &[Default("tls.caBundleSecretName", BUNDLE)],
            ..certificate(
                "galera-{child}-svc",
                &["{child}.{namespace}.svc", "*.{child}.{namespace}.svc"],
                &["tls.secretName"],
            )
        }],
        ..INFRASTRUCTURE
    },
    Service {
        section: "memcached",
        kind: MEMCACHED,
        ready: "OpenStackControlPlaneMemcachedReady",
        is_ours: true,
        rules: &[Image("containerImage", images::MEMCACHED)],
        certificates: &[
            Certificate {
                then: &[Default("tls.caBundleSecretName", BUNDLE)],
                ..certificate(
                    "memcached-{child}-svc",
                    &["{child}.{namespace}.svc", "*.{child}.{namespace}.svc"],
                    &["tls.secretName"],
                )
            },
            Certificate {
                when: "tls.mtls.sslVerifyMode=Request|tls.mtls.sslVerifyMode=Require",
                usage: Peer,
                ..certificate(
                    "{child}-mtls",
                    &["{child}-client.{namespace}.svc"],
                    &["tls.mtls.authCertSecret.secretName"],
                )
            },
        ],
        ..INFRASTRUCTURE
    },
    Service {
        section: "redis",
        kind: Kind::new("redis.openstack.org/v1beta1", "Redis", "redises"),
        ready: "OpenStackControlPlaneRedisReady",
        on_by_default: false,
        rules: &[Image("containerImage", Upstream("INFRA_REDIS", "redis")), Default("tls.caBundleSecretName", BUNDLE)],
        certificates: &[Certificate {
            usage: Peer,
            ..certificate(
                "{child}-svc",
                &["{child}.{namespace}.svc", "{child}-redis.{namespace}.svc", "*.{child}-redis.{namespace}.svc"],
                &["tls.secretName"],
            )
        }],
        ..INFRASTRUCTURE
    },
    Service {
        kind: Kind::new("ovn.openstack.org/v1beta1", "OVNDBCluster", "ovndbclusters"),
        at: "ovnDBCluster.*",
        rules: &[
            OVN_RULES,
            Inherit("storageClass"),
            When("dbType=SB", &[Image("containerImage", Upstream("OVN_SB_DBCLUSTER", "ovn-sb-db-server"))]),
            Image("containerImage", Upstream("OVN_NB_DBCLUSTER", "ovn-nb-db-server")),
        ],
        certificates: &[ovn("{child}-ovndbs", &["*.{namespace}.svc"], &["tls.secretName"]), OVN_METRICS],
        ..OVN
    },
    Service {
        kind: Kind::new("ovn.openstack.org/v1beta1", "OVNNorthd", "ovnnorthds"),
        at: "ovnNorthd",
        name: Some("ovnnorthd"),
        rules: &[OVN_RULES, Image("containerImage", Upstream("OVN_NORTHD", "ovn-northd")), Drop("networkAttachment")],
        certificates: &[ovn("ovnnorthd-ovndbs", &["ovn-northd.{namespace}.svc"], &["tls.secretName"]), OVN_METRICS],
        ..OVN
    },
    Service {
        kind: Kind::new("ovn.openstack.org/v1beta1", "OVNController", "ovncontrollers"),
        at: "ovnController",
        name: Some("ovncontroller"),
        when: "nicMappings",
        rules: &[
            OVN_RULES,
            Image("ovnContainerImage", Upstream("OVN_CONTROLLER", "ovn-controller")),
            Image("ovsContainerImage", Upstream("OVN_CONTROLLER_OVS", "ovn-base")),
        ],
        certificates: &[
            ovn("ovncontroller-ovndbs", &["ovn-controller.{namespace}.svc"], &["tls.secretName"]),
            OVN_METRICS,
        ],
        ..OVN
    },
    Service {
        section: "keystone",
        kind: KEYSTONE_API,
        ready: "OpenStackControlPlaneKeystoneAPIReady",
        exposed: Some("OpenStackControlPlaneExposeKeystoneAPIReady"),
        is_ours: true,
        needs: &["galera", "memcached"],
        rules: &[
            DATABASE,
            Renamed("notificationsBus.cluster", "rabbitMqClusterName"),
            Inherit("notificationsBus"),
            Mounts,
            Image("containerImage", images::KEYSTONE),
            When("externalKeystoneAPI", &[Default("tls.caBundleSecretName", BUNDLE)]),
        ],
        apis: &[Api { when: "!externalKeystoneAPI", ..pair("", "keystone", "apiOverride", ("keystone-{role}", 5000)) }],
        ..SERVICE
    },
    Service {
        section: "placement",
        kind: PLACEMENT_API,
        ready: "OpenStackControlPlanePlacementAPIReady",
        exposed: Some("OpenStackControlPlaneExposePlacementAPIReady"),
        is_ours: true,
        needs: &["galera", "memcached", "keystone"],
        rules: &[DATABASE, Image("containerImage", images::PLACEMENT)],
        apis: &[pair("", "placement", "apiOverride", ("placement-{role}", 8778))],
        ..SERVICE
    },
    Service {
        section: "glance",
        kind: GLANCE,
        ready: "OpenStackControlPlaneGlanceReady",
        exposed: Some("OpenStackControlPlaneExposeGlanceReady"),
        is_ours: true,
        needs: &["galera", "memcached", "keystone"],
        rules: &[
            DATABASE,
            Renamed("notificationsBus.cluster", "notificationBusInstance"),
            Inherit("notificationsBus"),
            Inherit("storage.storageClass"),
            Mounts,
            Image("containerImage", images::GLANCE),
            Default("imageCache.size", BLANK),
            Drop("glanceAPIs.*.preserveJobs"),
            Drop("rabbitMqClusterName"),
            ForUpstream(&[
                When("!glanceAPIs", &[Default("glanceAPIs.default.replicas", "0")]),
                When("!storage.storageRequest", &[Default("storage.external", "true")]),
                OnlyKey("keystoneEndpoint", "glanceAPIs"),
                PURGE,
                Default("apiTimeout", "60"),
                Copy("glanceAPIs.*.apiTimeout", "apiTimeout"),
                Default("glanceAPIs.*.imageCache.size", BLANK),
                Default("glanceAPIs.*.imageCache.cleanerScheduler", r#""*/30 * * * *""#),
                Default("glanceAPIs.*.imageCache.prunerScheduler", r#""1 0 * * *""#),
            ]),
        ],
        apis: &[Api {
            extra_labels: &[("tlGlanceAPI", "{child}-{*}-{type}")],
            routed_when: "!keystoneEndpoint|keystoneEndpoint={*}",
            ..pair("glanceAPIs.*", "{child}", "apiOverrides.{*}", ("glance-{*}-{role}", 9292))
        }],
        ..SERVICE
    },
    Service {
        section: "cinder",
        kind: Kind::new("cinder.openstack.org/v1beta1", "Cinder", "cinders"),
        ready: "OpenStackControlPlaneCinderReady",
        exposed: Some("OpenStackControlPlaneExposeCinderReady"),
        needs: &["galera", "memcached", "keystone"],
        rules: &[
            DATABASE,
            MESSAGING,
            NOTIFICATIONS,
            PURGE,
            Mounts,
            Image("cinderAPI.containerImage", Upstream("CINDER_API", "cinder-api")),
            Image("cinderScheduler.containerImage", Upstream("CINDER_SCHEDULER", "cinder-scheduler")),
            Image("cinderBackup.containerImage", Upstream("CINDER_BACKUP", "cinder-backup")),
            Image("cinderBackups.*.containerImage", Upstream("CINDER_BACKUP", "cinder-backup")),
            Image("cinderVolumes.*.containerImage", Upstream("CINDER_VOLUME", "cinder-volume")),
        ],
        apis: &[pair("cinderAPI", "{child}", "apiOverride", ("cinder-{role}", 8776))],
        ..SERVICE
    },
    Service {
        section: "neutron",
        kind: Kind::new("neutron.openstack.org/v1beta1", "NeutronAPI", "neutronapis"),
        ready: "OpenStackControlPlaneNeutronReady",
        exposed: Some("OpenStackControlPlaneExposeNeutronReady"),
        needs: &["galera", "memcached", "keystone"],
        rules: &[
            DATABASE,
            MESSAGING,
            NOTIFICATIONS,
            Mounts,
            Image("containerImage", Upstream("NEUTRON_API", "neutron-server")),
        ],
        certificates: &[ovn("neutron-ovndbs", &["neutron.{namespace}.svc"], &["tls.ovn.secretName"])],
        apis: &[Api { timeout: 120, ..pair("", "neutron", "apiOverride", ("neutron-{role}", 9696)) }],
        ..SERVICE
    },
    Service {
        section: "nova",
        kind: Kind::new("nova.openstack.org/v1beta1", "Nova", "nova"),
        ready: "OpenStackControlPlaneNovaReady",
        exposed: Some("OpenStackControlPlaneExposeNovaReady"),
        needs: &["galera", "memcached", "keystone", "placement", "neutron", "glance"],
        rules: &[
            Inherit("secret"),
            Renamed("messagingBus.cluster", "apiMessageBusInstance"),
            MESSAGING,
            NOTIFICATIONS,
            Default("metadataServiceTemplate.enabled", "true"),
            When("!cellTemplates", &[Drop("cellTemplates"), Default("cellTemplates", NOVA_CELLS)]),
            Renamed("cellTemplates.*.messagingBus.cluster", "cellTemplates.*.cellMessageBusInstance"),
            Copy("cellTemplates.cell0?.messagingBus", "messagingBus"),
            Default("cellTemplates.cell0?.messagingBus.cluster", RABBITMQ),
            Default("cellTemplates.*.messagingBus.cluster", r#""rabbitmq-{*}""#),
            Default("cellTemplates.cell0?.noVNCProxyServiceTemplate.enabled", "false"),
            Default("cellTemplates.*.noVNCProxyServiceTemplate.enabled", "true"),
            Default("cellTemplates.*.metadataServiceTemplate.enabled", "false"),
            Default("cellTemplates.*.conductorServiceTemplate.replicas", "1"),
            Default("cellTemplates.*.dbPurge.schedule", r#""0 0 * * *""#),
            Image("apiContainerImageURL", Upstream("NOVA_API", "nova-api")),
            Image("metadataContainerImageURL", Upstream("NOVA_API", "nova-api")),
            Image("computeContainerImageURL", Upstream("NOVA_COMPUTE", "nova-compute")),
            Image("conductorContainerImageURL", Upstream("NOVA_CONDUCTOR", "nova-conductor")),
            Image("novncproxyContainerImageURL", Upstream("NOVA_NOVNC", "nova-novncproxy")),
            Image("schedulerContainerImageURL", Upstream("NOVA_SCHEDULER", "nova-scheduler")),
        ],
        certificates: &[Certificate {
            at: "cellTemplates.*.noVNCProxyServiceTemplate",
            when: "cellTemplates.{*}.noVNCProxyServiceTemplate.enabled",
            ca: Ca::Libvirt,
            usage: Peer,
            ..certificate(
                "nova-novncproxy-{*}-vencrypt",
                &["nova-novncproxy-{*}-public.{namespace}.svc"],
                &["tls.vencrypt.secretName"],
            )
        }],
        apis: &[
            pair("apiServiceTemplate", "nova-api", "apiOverride", ("nova-{role}", 8774)),
            Api {
                when: "cellTemplates.{*}.noVNCProxyServiceTemplate.enabled",
                extra_labels: &[("cell", "{*}")],
                shape: Shape::Public("tls.service.secretName"),
                ..pair(
                    "cellTemplates.*.noVNCProxyServiceTemplate",
                    "nova-novncproxy",
                    "cellOverride.{*}.noVNCProxy",
                    ("nova-novncproxy-{*}-public", 6080),
                )
            },
            Api {
                when: "metadataServiceTemplate.enabled",
                extra_labels: &[("type", "central")],
                shape: Shape::Internal("tls.secretName"),
                ..pair("metadataServiceTemplate", "nova-metadata", "", ("nova-metadata-internal", 8775))
            },
            Api {
                when: "cellTemplates.{*}.metadataServiceTemplate.enabled",
                extra_labels: &[("type", "cell"), ("cell", "{*}")],
                shape: Shape::Internal("tls.secretName"),
                ..pair(
                    "cellTemplates.*.metadataServiceTemplate",
                    "nova-metadata",
                    "",
                    ("nova-metadata-{*}-internal", 8775),
                )
            },
        ],
        ..SERVICE
    },
    Service {
        section: "heat",
        kind: Kind::new("heat.openstack.org/v1beta1", "Heat", "heats"),
        ready: "OpenStackControlPlaneHeatReady",
        exposed: Some("OpenStackControlPlaneExposeHeatReady"),
        on_by_default: false,
        needs: &["galera", "memcached", "keystone"],
        rules: &[
            Inherit("secret"),
            MESSAGING,
            NOTIFICATIONS,
            PURGE,
            Mounts,
            Drop("heatEngine?.override"),
            Image("heatAPI.containerImage", Upstream("HEAT_API", "heat-api")),
            Image("heatCfnAPI.containerImage", Upstream("HEAT_CFNAPI", "heat-api-cfn")),
            Image("heatEngine.containerImage", Upstream("HEAT_ENGINE", "heat-engine")),
        ],
        apis: &[
            Api { timeout: 600, ..pair("heatAPI", "heat-api", "apiOverride", ("heat-api-{role}", 8004)) },
            Api { timeout: 600, ..pair("heatCfnAPI", "heat-cfn", "cnfAPIOverride", ("heat-cfnapi-{role}", 8000)) },
        ],
        ..SERVICE
    },
    Service {
        section: "ironic",
        kind: Kind::new("ironic.openstack.org/v1beta1", "Ironic", "ironics"),
        ready: "OpenStackControlPlaneIronicReady",
        exposed: Some("OpenStackControlPlaneExposeIronicReady"),
        on_by_default: false,
        rules: &[
            DATABASE,
            MESSAGING,
            Inherit("storageClass"),
            Default("rpcTransport", r#""json-rpc""#),
            Default("ironicInspector.replicas", "1"),
            Renamed("ironicNeutronAgent.messagingBus.cluster", "ironicNeutronAgent.rabbitMqClusterName"),
            Copy("ironicNeutronAgent.messagingBus", "messagingBus"),
            Default("ironicNeutronAgent.messagingBus.cluster", RABBITMQ),
            Image("images.api", Upstream("IRONIC_API", "ironic-api")),
            Image("images.conductor", Upstream("IRONIC_CONDUCTOR", "ironic-conductor")),
            Image("images.inspector", Upstream("IRONIC_INSPECTOR", "ironic-inspector")),
            Image("images.neutronAgent", Upstream("IRONIC_NEUTRON_AGENT", "ironic-neutron-agent")),
            Image("images.pxe", Upstream("IRONIC_PXE", "ironic-pxe")),
            Image(
                "images.ironicPythonAgent",
                Other("IRONIC_PYTHON_AGENT", "quay.io/podified-antelope-centos9/ironic-python-agent:current-podified"),
            ),
        ],
        apis: &[
            pair("ironicAPI", "ironic-api", "apiOverride", ("ironic-{role}", 6385)),
            Api {
                when: "ironicInspector.replicas",
                ..pair("ironicInspector", "ironic-inspector", "inspectorOverride", ("ironic-inspector-{role}", 5050))
            },
        ],
        ..SERVICE
    },
    Service {
        section: "manila",
        kind: Kind::new("manila.openstack.org/v1beta1", "Manila", "manilas"),
        ready: "OpenStackControlPlaneManilaReady",
        exposed: Some("OpenStackControlPlaneExposeManilaReady"),
        on_by_default: false,
        needs: &["galera", "memcached", "keystone"],
        rules: &[
            DATABASE,
            MESSAGING,
            NOTIFICATIONS,
            PURGE,
            Mounts,
            Image("manilaAPI.containerImage", Upstream("MANILA_API", "manila-api")),
            Image("manilaScheduler.containerImage", Upstream("MANILA_SCHEDULER", "manila-scheduler")),
            Image("manilaShares.*.containerImage", Upstream("MANILA_SHARE", "manila-share")),
        ],
        apis: &[pair("manilaAPI", "manila", "apiOverride", ("manila-{role}", 8786))],
        ..SERVICE
    },
    Service {
        section: "horizon",
        kind: Kind::new("horizon.openstack.org/v1beta1", "Horizon", "horizons"),
        ready: "OpenStackControlPlaneHorizonReady",
        exposed: Some("OpenStackControlPlaneExposeHorizonReady"),
        on_by_default: false,
        needs: &["galera", "memcached", "keystone"],
        rules: &[Inherit("secret"), Mounts, Image("containerImage", Upstream("HORIZON", "horizon"))],
        route_annotations: &[("haproxy.router.openshift.io/hsts_header", "max-age=31536000;includeSubDomains;preload")],
        apis: &[Api { shape: Shape::Public("tls.secretName"), ..pair("", "horizon", "apiOverride", ("horizon", 443)) }],
        ..SERVICE
    },
    Service {
        section: "telemetry",
        kind: Kind::new("telemetry.openstack.org/v1beta1", "Telemetry", "telemetries"),
        ready: "OpenStackControlPlaneTelemetryReady",
        exposed: Some("OpenStackControlPlaneExposeTelemetryReady"),
        rules: &[
            Default("ceilometer.enabled", "true"),
            Default("ceilometer.ksmEnabled", "true"),
            Inherit("ceilometer.secret"),
            Renamed("ceilometer.notificationsBus.cluster", "ceilometer.rabbitMqClusterName"),
            Inherit("ceilometer.notificationsBus"),
            Inherit("autoscaling.aodh.secret"),
            Inherit("autoscaling.aodh.databaseInstance"),
            Renamed("autoscaling.aodh.notificationsBus.cluster", "autoscaling.aodh.rabbitMqClusterName"),
            Inherit("autoscaling.aodh.notificationsBus"),
            Default("autoscaling.aodh.notificationsBus.cluster", RABBITMQ),
            Default("autoscaling.aodh.memcachedInstance", r#""memcached""#),
            Default("autoscaling.heatInstance", r#""heat""#),
            Inherit("cloudkitty.secret"),
            Inherit("cloudkitty.storageClass"),
            Renamed("cloudkitty.messagingBus.cluster", "cloudkitty.rabbitMqClusterName"),
            Inherit("cloudkitty.messagingBus"),
            Default("cloudkitty.messagingBus.cluster", RABBITMQ),
            Default("logging.enabled", "false"),
            Default("metricStorage.enabled", "false"),
            Default(
                "metricStorage.monitoringStack?.storage",
                r#"{"strategy": "persistent", "retention": "24h", "persistent": {"pvcStorageRequest": "20G"}}"#,
            ),
            InheritAs("metricStorage.monitoringStack?.storage.persistent?.pvcStorageClass", "storageClass"),
            Default("autoscaling.aodh.tls.caBundleSecretName", BUNDLE),
            Default("ceilometer.tls.caBundleSecretName", BUNDLE),
            Default("ceilometer.mysqldExporterTLS.caBundleSecretName", BUNDLE),
            Default("ceilometer.ksmTls.caBundleSecretName", BUNDLE),
            Default("metricStorage.prometheusTls.caBundleSecretName", BUNDLE),
            Default("metricStorage.alertmanagerTls.caBundleSecretName", BUNDLE),
            Default("cloudkitty.cloudKittyAPI.tls.caBundleSecretName", BUNDLE),
            Default("cloudkitty.cloudKittyProc.tls.caBundleSecretName", BUNDLE),
            Drop("autoscaling.aodh.passwordSelectors"),
            Drop("logging.ipaddr"),
            Drop("metricStorage.monitoringStack?.alertmanagerConfig"),
            Image("ceilometer.centralImage", Upstream("CEILOMETER_CENTRAL", "ceilometer-central")),
            Image("ceilometer.computeImage", Upstream("CEILOMETER_COMPUTE", "ceilometer-compute")),
            Image("ceilometer.ipmiImage", Upstream("CEILOMETER_IPMI", "ceilometer-ipmi")),
            Image("ceilometer.notificationImage", Upstream("CEILOMETER_NOTIFICATION", "ceilometer-notification")),
            Image(
                "ceilometer.sgCoreImage",
                Other("CEILOMETER_SGCORE", "quay.io/openstack-k8s-operators/sg-core:latest"),
            ),
            Image("ceilometer.proxyImage", HTTPD),
            Image("ceilometer.ksmImage", Other("KSM", "registry.k8s.io/kube-state-metrics/kube-state-metrics:v2.15.0")),
            Image(
                "ceilometer.mysqldExporterImage",
                Other("CEILOMETER_MYSQLD_EXPORTER", "quay.io/openstack-k8s-operators/mysqld_exporter:latest"),
            ),
            Image("autoscaling.aodh.apiImage", Upstream("AODH_API", "aodh-api")),
            Image("autoscaling.aodh.evaluatorImage", Upstream("AODH_EVALUATOR", "aodh-evaluator")),
            Image("autoscaling.aodh.notifierImage", Upstream("AODH_NOTIFIER", "aodh-notifier")),
            Image("autoscaling.aodh.listenerImage", Upstream("AODH_LISTENER", "aodh-listener")),
            Image(
                "cloudkitty.cloudKittyAPI.containerImage",
                Other(
                    "CLOUDKITTY_API",
                    "quay.rdoproject.org/podified-master-centos10/openstack-cloudkitty-api:current",
                ),
            ),
            Image(
                "cloudkitty.cloudKittyProc.containerImage",
                Other(
                    "CLOUDKITTY_PROC",
                    "quay.rdoproject.org/podified-master-centos10/openstack-cloudkitty-processor:current",
                ),
            ),
        ],
        certificates: &[
            Certificate {
                when: "ceilometer.enabled",
                ..certificate(
                    "ceilometer-internal-svc",
                    &["ceilometer-internal.{namespace}.svc"],
                    &["ceilometer.tls.secretName"],
                )
            },
            Certificate {
                when: "ceilometer.enabled",
                ..certificate(
                    "kube-state-metrics-svc",
                    &["kube-state-metrics.{namespace}.svc"],
                    &["ceilometer.ksmTls.secretName"],
                )
            },
            Certificate {
                when: "ceilometer.mysqldExporterEnabled",
                ..certificate(
                    "mysqld-exporter-svc",
                    &["mysqld-exporter.{namespace}.svc"],
                    &["ceilometer.mysqldExporterTLS.secretName"],
                )
            },
            Certificate {
                when: "metricStorage.enabled",
                ..certificate(
                    "metric-storage-prometheus-svc",
                    &["metric-storage-prometheus", "metric-storage-prometheus.{namespace}.svc"],
                    &["metricStorage.prometheusTls.secretName"],
                )
            },
            Certificate {
                when: "metricStorage.enabled",
                ..certificate(
                    "metric-storage-alertmanager-svc",
                    &["metric-storage-alertmanager", "metric-storage-alertmanager.{namespace}.svc"],
                    &["metricStorage.alertmanagerTls.secretName"],
                )
            },
            Certificate {
                when: "metricStorage.enabled",
                usage: Peer,
                ..certificate(
                    "metric-storage-prometheus-client",
                    &["metric-storage-prometheus.{namespace}.svc"],
                    &["metricStorage.prometheusClientCertSecret.secretName"],
                )
            },
        ],
        apis: &[
            Api {
                when: "autoscaling.enabled",
                extra_labels: &[("service", "aodh")],
                ..pair("autoscaling.aodh", "telemetry", "aodhApiOverride", ("aodh-{role}", 8042))
            },
            Api {
                when: "cloudkitty.enabled",
                extra_labels: &[("service", "cloudkitty")],
                ..pair("cloudkitty.cloudKittyAPI", "telemetry", "cloudKittyApiOverride", ("cloudkitty-{role}", 8889))
            },
        ],
        ..SERVICE
    },
    Service {
        section: "barbican",
        kind: Kind::new("barbican.openstack.org/v1beta1", "Barbican", "barbicans"),
        ready: "OpenStackControlPlaneBarbicanReady",
        exposed: Some("OpenStackControlPlaneExposeBarbicanReady"),
        needs: &["galera", "keystone"],
        rules: &[
            DATABASE,
            MESSAGING,
            NOTIFICATIONS,
            Default("serviceAccount", BLANK),
            Drop("enabled"),
            Image("barbicanAPI.containerImage", Upstream("BARBICAN_API", "barbican-api")),
            Image("barbicanWorker.containerImage", Upstream("BARBICAN_WORKER", "barbican-worker")),
            Image(
                "barbicanKeystoneListener.containerImage",
                Upstream("BARBICAN_KEYSTONE_LISTENER", "barbican-keystone-listener"),
            ),
        ],
        apis: &[Api { timeout: 90, ..pair("barbicanAPI", "barbican", "apiOverride", ("barbican-{role}", 9311)) }],
        ..SERVICE
    },
    Service {
        section: "octavia",
        kind: Kind::new("octavia.openstack.org/v1beta1", "Octavia", "octavias"),
        ready: "OpenStackControlPlaneOctaviaReady",
        exposed: Some("OpenStackControlPlaneExposeOctaviaReady"),
        on_by_default: false,
        needs: &["galera", "memcached", "keystone", "glance", "neutron", "nova"],
        rules: &[
            DATABASE,
            MESSAGING,
            NOTIFICATIONS,
            Default("octaviaAPI.databaseInstance", BLANK),
            Default("octaviaAPI.secret", BLANK),
            Default("octaviaAPI.serviceAccount", BLANK),
            Default("octaviaHealthManager.databaseInstance", BLANK),
            Default("octaviaHealthManager.secret", BLANK),
            Default("octaviaHealthManager.serviceAccount", BLANK),
            Default("octaviaHealthManager.role", BLANK),
            Default("octaviaHousekeeping.databaseInstance", BLANK),
            Default("octaviaHousekeeping.secret", BLANK),
            Default("octaviaHousekeeping.serviceAccount", BLANK),
            Default("octaviaHousekeeping.role", BLANK),
            Default("octaviaWorker.databaseInstance", BLANK),
            Default("octaviaWorker.secret", BLANK),
            Default("octaviaWorker.serviceAccount", BLANK),
            Default("octaviaWorker.role", BLANK),
            Default("octaviaRsyslog.serviceAccount", BLANK),
            Image("octaviaAPI.containerImage", Upstream("OCTAVIA_API", "octavia-api")),
            Image("octaviaWorker.containerImage", Upstream("OCTAVIA_WORKER", "octavia-worker")),
            Image("octaviaHealthManager.containerImage", Upstream("OCTAVIA_HEALTHMANAGER", "octavia-health-manager")),
            Image("octaviaHousekeeping.containerImage", Upstream("OCTAVIA_HOUSEKEEPING", "octavia-housekeeping")),
            Image("octaviaRsyslog.containerImage", Upstream("OCTAVIA_RSYSLOG", "rsyslog")),
            Image("octaviaRsyslog.initContainerImage", Upstream("OCTAVIA_HEALTHMANAGER", "octavia-health-manager")),
            Image("apacheContainerImage", HTTPD),
        ],
        certificates: &[ovn("octavia-ovndbs", &["octavia.{namespace}.svc"], &["octaviaAPI.tls.ovn.secretName"])],
        apis: &[Api { timeout: 120, ..pair("octaviaAPI", "octavia", "apiOverride", ("octavia-{role}", 9876)) }],
        ..SERVICE
    },
    Service {
        section: "designate",
        kind: Kind::new("designate.openstack.org/v1beta1", "Designate", "designates"),
        ready: "OpenStackControlPlaneDesignateReady",
        exposed: Some("OpenStackControlPlaneExposeDesignateReady"),
        on_by_default: false,
        rules: &[
            DATABASE,
            MESSAGING,
            NOTIFICATIONS,
            Drop("designateBackendbind9.bind9Services"),
            Image("designateAPI.containerImage", Upstream("DESIGNATE_API", "designate-api")),
            Image("designateCentral.containerImage", Upstream("DESIGNATE_CENTRAL", "designate-central")),
            Image("designateMdns.containerImage", Upstream("DESIGNATE_MDNS", "designate-mdns")),
            Image("designateProducer.containerImage", Upstream("DESIGNATE_PRODUCER", "designate-producer")),
            Image("designateWorker.containerImage", Upstream("DESIGNATE_WORKER", "designate-worker")),
            Image(
                "designateBackendbind9.containerImage",
                Upstream("DESIGNATE_BACKENDBIND9", "designate-backend-bind9"),
            ),
            Image("designateUnbound.containerImage", Upstream("DESIGNATE_UNBOUND", "unbound")),
            Image("designateBackendbind9.netUtilsImage", Upstream("NET_UTILS", "netutils")),
            Image("designateMdns.netUtilsImage", Upstream("NET_UTILS", "netutils")),
        ],
        apis: &[Api { timeout: 120, ..pair("designateAPI", "designate", "apiOverride", ("designate-{role}", 9001)) }],
        ..SERVICE
    },
    Service {
        section: "swift",
        kind: Kind::new("swift.openstack.org/v1beta1", "Swift", "swifts"),
        ready: "OpenStackControlPlaneSwiftReady",
        exposed: Some("OpenStackControlPlaneExposeSwiftReady"),
        needs: &["memcached", "keystone"],
        rules: &[
            Inherit("swiftProxy.secret"),
            Renamed("swiftProxy.notificationsBus.cluster", "swiftProxy.rabbitMqClusterName"),
            Inherit("swiftProxy.notificationsBus"),
            Inherit("swiftStorage.storageClass"),
            Image("swiftProxy.containerImageProxy", Upstream("SWIFT_PROXY", "swift-proxy-server")),
            Image("swiftRing.containerImage", Upstream("SWIFT_PROXY", "swift-proxy-server")),
            Image("swiftStorage.containerImageAccount", Upstream("SWIFT_ACCOUNT", "swift-account")),
            Image("swiftStorage.containerImageContainer", Upstream("SWIFT_CONTAINER", "swift-container")),
            Image("swiftStorage.containerImageObject", Upstream("SWIFT_OBJECT", "swift-object")),
            Image("swiftStorage.containerImageProxy", Upstream("SWIFT_PROXY", "swift-proxy-server")),
        ],
        apis: &[pair("swiftProxy", "swift", "proxyOverride", ("swift-{role}", 8080))],
        ..SERVICE
    },
    Service {
        section: "watcher",
        kind: Kind::new("watcher.openstack.org/v1beta1", "Watcher", "watchers"),
        ready: "OpenStackControlPlaneWatcherReady",
        exposed: Some("OpenStackControlPlaneExposeWatcherReady"),
        on_by_default: false,
        needs: &["galera", "memcached", "keystone", "telemetry"],
        rules: &[
            DATABASE,
            MESSAGING,
            NOTIFICATIONS,
            Default("dbPurge.purgeAge", "90"),
            Default("dbPurge.schedule", r#""0 1 * * *""#),
            Image(
                "apiContainerImageURL",
                Other("WATCHER_API", "quay.io/podified-master-centos9/openstack-watcher-api:current-podified"),
            ),
            Image(
                "applierContainerImageURL",
                Other("WATCHER_APPLIER", "quay.io/podified-master-centos9/openstack-watcher-applier:current-podified"),
            ),
            Image(
                "decisionengineContainerImageURL",
                Other(
                    "WATCHER_DECISION_ENGINE",
                    "quay.io/podified-master-centos9/openstack-watcher-decision-engine:current-podified",
                ),
            ),
        ],
        apis: &[pair("apiServiceTemplate", "watcher", "apiOverride", ("watcher-{role}", 9322))],
        ..SERVICE
    },
];
