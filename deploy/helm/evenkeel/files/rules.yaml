# Written by `cargo xtask chart`.
Galera:
  always:
  - cluster|apiextensions.k8s.io|customresourcedefinitions|list,watch
  - cluster||nodes|list,watch
  - cluster||persistentvolumes|get,list,watch
  - served|apps|controllerrevisions|create,delete,get
  - served|apps|statefulsets|create,delete,get,list,patch,watch
  - served|cert-manager.io|certificates|create,delete,get,list,patch,watch
  - served|mariadb.openstack.org|galeras/finalizers|update
  - served|mariadb.openstack.org|galeras/status|patch
  - served|mariadb.openstack.org|galeras|get,list,patch,watch
  - served|policy|poddisruptionbudgets|create,delete,get,list,patch,watch
  - served|topology.openstack.org|topologies|list,watch
  - served||configmaps|create,delete,get,list,patch,watch
  - served||events|create
  - served||persistentvolumeclaims|delete,get,list,watch
  - served||pods/status|patch
  - served||pods|delete,get,list,patch,watch
  - served||secrets|create,delete,get,list,patch,watch
  - served||services|create,delete,get,list,patch,watch
  operator: openstack
Glance:
  always:
  - cluster|apiextensions.k8s.io|customresourcedefinitions|list,watch
  - served|batch|cronjobs|create,delete,get,list,patch,watch
  - served|batch|jobs|create,delete,get,list,patch,watch
  - served|glance.openstack.org|glanceapis|create,delete,get,list,patch,watch
  - served|glance.openstack.org|glances/finalizers|update
  - served|glance.openstack.org|glances/status|patch
  - served|glance.openstack.org|glances|get,list,patch,watch
  - >-
    served|keystone.openstack.org|keystoneservices|create,delete,get,list,patch,watch
  - served|mariadb.openstack.org|galeras|list,watch
  - served|mariadb.openstack.org|mariadbaccounts|create,delete,get,list,patch,watch
  - served|mariadb.openstack.org|mariadbdatabases|create,delete,get,list,patch,watch
  - served|rabbitmq.openstack.org|transporturls|create,delete,get,list,patch,watch
  - served||configmaps|create,delete,get,list,patch,watch
  - served||events|create
  - served||secrets|create,delete,get,list,patch,watch
  - served||serviceaccounts|create,delete,get,list,patch,watch
  - served||services|list,watch
  operator: openstack
GlanceAPI:
  always:
  - cluster|apiextensions.k8s.io|customresourcedefinitions|list,watch
  - served|apps|controllerrevisions|create,delete,get
  - served|apps|statefulsets|create,delete,get,list,patch,watch
  - served|batch|cronjobs|create,delete,get,list,patch,watch
  - served|glance.openstack.org|glanceapis/finalizers|update
  - served|glance.openstack.org|glanceapis/status|patch
  - served|glance.openstack.org|glanceapis|get,list,patch,watch
  - served|keystone.openstack.org|keystoneapis|list,watch
  - >-
    served|keystone.openstack.org|keystoneendpoints|create,delete,get,list,patch,watch
  - served|mariadb.openstack.org|galeras|list,watch
  - served|mariadb.openstack.org|mariadbaccounts|list,watch
  - served|mariadb.openstack.org|mariadbdatabases|list,watch
  - served|memcached.openstack.org|memcacheds|list,watch
  - served|policy|poddisruptionbudgets|create,delete,get,list,patch,watch
  - served|topology.openstack.org|topologies|list,watch
  - served||configmaps|create,delete,get,list,patch,watch
  - served||events|create
  - served||secrets|create,delete,get,list,patch,watch
  - served||services|create,delete,get,list,patch,watch
  operator: openstack
KeystoneAPI:
  always:
  - cluster|apiextensions.k8s.io|customresourcedefinitions|list,watch
  - served|apps|deployments|create,delete,get,list,patch,watch
  - served|batch|cronjobs|create,delete,get,list,patch,watch
  - served|batch|jobs|create,delete,get,list,patch,watch
  - served|keystone.openstack.org|keystoneapis/finalizers|update
  - served|keystone.openstack.org|keystoneapis/status|patch
  - served|keystone.openstack.org|keystoneapis|get,list,patch,watch
  - served|mariadb.openstack.org|galeras|list,watch
  - served|mariadb.openstack.org|mariadbaccounts|create,delete,get,list,patch,watch
  - served|mariadb.openstack.org|mariadbdatabases|create,delete,get,list,patch,watch
  - served|memcached.openstack.org|memcacheds|list,watch
  - served|policy|poddisruptionbudgets|create,delete,get,list,patch,watch
  - served|rabbitmq.openstack.org|transporturls|create,delete,get,list,patch,watch
  - served|topology.openstack.org|topologies|list,watch
  - served||configmaps|create,delete,get,list,patch,watch
  - served||events|create
  - served||secrets|create,delete,get,list,patch,watch
  - served||serviceaccounts|create,delete,get,list,patch,watch
  - served||services|create,delete,get,list,patch,watch
  operator: openstack
KeystoneEndpoint:
  always:
  - cluster|apiextensions.k8s.io|customresourcedefinitions|list,watch
  - served|core.openstack.org|openstackcontrolplanes|list,watch
  - served|keystone.openstack.org|keystoneapis|list,watch
  - served|keystone.openstack.org|keystoneendpoints/finalizers|update
  - served|keystone.openstack.org|keystoneendpoints/status|patch
  - served|keystone.openstack.org|keystoneendpoints|get,list,patch,watch
  - served|keystone.openstack.org|keystoneservices|list,watch
  - served||configmaps|create,delete,get,list,patch,watch
  - served||events|create
  - served||secrets|get,list,watch
  - served||services|get,list,watch
  operator: openstack
KeystoneService:
  always:
  - cluster|apiextensions.k8s.io|customresourcedefinitions|list,watch
  - served|core.openstack.org|openstackcontrolplanes|list,watch
  - served|glance.openstack.org|glanceapis|list,watch
  - served|keystone.openstack.org|keystoneapis|list,watch
  - served|keystone.openstack.org|keystoneservices/finalizers|update
  - served|keystone.openstack.org|keystoneservices/status|patch
  - served|keystone.openstack.org|keystoneservices|get,list,patch,watch
  - served|placement.openstack.org|placementapis|list,watch
  - served||configmaps|create,delete,get,list,patch,watch
  - served||events|create
  - served||secrets|get,list,watch
  - served||services|get,list,watch
  operator: openstack
ManagedKafka:
  always:
  - cluster|apiextensions.k8s.io|customresourcedefinitions|list,watch
  - cluster|scheduling.k8s.io|priorityclasses|list,watch
  - cluster||nodes|list,watch
  - served|apps|deployments|create,delete,get,list,patch,watch
  - served|cert-manager.io|certificates|create,delete,get,list,patch,watch
  - >-
    served|gateway.networking.k8s.io|backendtlspolicies|create,delete,get,list,patch,watch
  - served|gateway.networking.k8s.io|httproutes|create,delete,get,list,patch,watch
  - served|gateway.networking.k8s.io|listenersets|create,delete,get,list,patch,watch
  - served|gateway.networking.k8s.io|tlsroutes|create,delete,get,list,patch,watch
  - served|kafka.strimzi.io|kafkanodepools|create,delete,get,list,patch,watch
  - served|kafka.strimzi.io|kafkas|create,delete,get,list,patch,watch
  - served|kafka.strimzi.io|kafkausers|create,delete,get,list,patch,watch
  - served|managedkafka.bf2.org|managedkafkas/finalizers|update
  - served|managedkafka.bf2.org|managedkafkas/status|patch
  - served|managedkafka.bf2.org|managedkafkas|get,list,patch,watch
  - served|networking.k8s.io|ingresses|create,delete,get,list,patch,watch
  - served|route.openshift.io|routes|create,delete,get,list,patch,watch
  - served||configmaps|create,delete,get,list,patch,watch
  - served||events|create
  - served||persistentvolumeclaims|create,delete,get,list,patch,watch
  - served||pods|get,list,watch
  - served||secrets|create,delete,get,list,patch,watch
  - served||services|create,delete,get,list,patch,watch
  gateway:
  - gateway|gateway.networking.k8s.io|gateways|list,watch
  inline:
  - served|rbac.authorization.k8s.io|rolebindings|create,delete,get,list,patch,watch
  - served|rbac.authorization.k8s.io|roles|create,delete,get,list,patch,watch
  - served|route.openshift.io|routes/custom-host|create,update
  operator: kafka
  referenced:
  - served|rbac.authorization.k8s.io|rolebindings|create,delete,get,list,patch,watch
  - served|rbac.authorization.k8s.io|roles|create,delete,get,list,patch,watch
  - served|route.openshift.io|routes/custom-host|create,update
MariaDBAccount:
  always:
  - cluster|apiextensions.k8s.io|customresourcedefinitions|list,watch
  - served|core.openstack.org|openstackcontrolplanes|list,watch
  - served|mariadb.openstack.org|galeras|list,watch
  - served|mariadb.openstack.org|mariadbaccounts/finalizers|update
  - served|mariadb.openstack.org|mariadbaccounts/status|patch
  - served|mariadb.openstack.org|mariadbaccounts|get,list,patch,watch
  - served|mariadb.openstack.org|mariadbdatabases|list,watch
  - served||configmaps|create,delete,get,list,patch,watch
  - served||events|create
  - served||secrets|get,list,watch
  - served||services|get,list,watch
  operator: openstack
MariaDBDatabase:
  always:
  - cluster|apiextensions.k8s.io|customresourcedefinitions|list,watch
  - served|mariadb.openstack.org|galeras|list,watch
  - served|mariadb.openstack.org|mariadbdatabases/finalizers|update
  - served|mariadb.openstack.org|mariadbdatabases/status|patch
  - served|mariadb.openstack.org|mariadbdatabases|get,list,patch,watch
  - served||events|create
  - served||secrets|get,list,watch
  - served||services|get,list,watch
  operator: openstack
Memcached:
  always:
  - cluster|apiextensions.k8s.io|customresourcedefinitions|list,watch
  - served|apps|controllerrevisions|create,delete,get
  - served|apps|statefulsets|create,delete,get,list,patch,watch
  - served|memcached.openstack.org|memcacheds/finalizers|update
  - served|memcached.openstack.org|memcacheds/status|patch
  - served|memcached.openstack.org|memcacheds|get,list,patch,watch
  - served|networking.k8s.io|networkpolicies|create,delete,get,list,patch,watch
  - served|policy|poddisruptionbudgets|create,delete,get,list,patch,watch
  - served|topology.openstack.org|topologies|list,watch
  - served||configmaps|create,delete,get,list,patch,watch
  - served||events|create
  - served||secrets|create,delete,get,list,patch,watch
  - served||services|create,delete,get,list,patch,watch
  operator: openstack
MongoDBBackup:
  always:
  - cluster|apiextensions.k8s.io|customresourcedefinitions|list,watch
  - served|apps|deployments|create,delete,get,list,patch,watch
  - served|evenkeel.dev|mongodbbackuppolicies|list,watch
  - served|evenkeel.dev|mongodbbackups/finalizers|update
  - served|evenkeel.dev|mongodbbackups/status|patch
  - served|evenkeel.dev|mongodbbackups|get,list,patch,watch
  - served|mongodbcommunity.mongodb.com|mongodbcommunity|list,watch
  - served||configmaps|create,delete,get,list,patch,watch
  - served||events|create
  - served||pods/status|patch
  - served||pods|delete,get,list,patch,watch
  - served||secrets|get,list,watch
  operator: mongodb
MongoDBBackupPolicy:
  always:
  - cluster|apiextensions.k8s.io|customresourcedefinitions|list,watch
  - served|apps|deployments|create,delete,get,list,patch,watch
  - served|batch|cronjobs|create,delete,get,list,patch,watch
  - served|evenkeel.dev|mongodbbackuppolicies/finalizers|update
  - served|evenkeel.dev|mongodbbackuppolicies/status|patch
  - served|evenkeel.dev|mongodbbackuppolicies|get,list,patch,watch
  - served|mongodbcommunity.mongodb.com|mongodbcommunity|list,watch
  - served||configmaps|create,delete,get,list,patch,watch
  - served||events|create
  - served||pods/status|patch
  - served||pods|delete,get,list,patch,watch
  - served||secrets|get,list,watch
  operator: mongodb
MongoDBCommunity:
  always:
  - cluster|apiextensions.k8s.io|customresourcedefinitions|list,watch
  - cluster||nodes|list,watch
  - cluster||persistentvolumes|get,list,watch
  - served|apps|controllerrevisions|create,delete,get
  - served|apps|statefulsets|create,delete,get,list,patch,watch
  - served|cert-manager.io|certificates|create,delete,get,list,patch,watch
  - >-
    served|gateway.networking.k8s.io|backendtlspolicies|create,delete,get,list,patch,watch
  - served|gateway.networking.k8s.io|httproutes|create,delete,get,list,patch,watch
  - served|gateway.networking.k8s.io|listenersets|create,delete,get,list,patch,watch
  - served|gateway.networking.k8s.io|tlsroutes|create,delete,get,list,patch,watch
  - served|mongodb.com|mongodbsearch|list,watch
  - served|mongodbcommunity.mongodb.com|mongodbcommunity/finalizers|update
  - served|mongodbcommunity.mongodb.com|mongodbcommunity/status|patch
  - served|mongodbcommunity.mongodb.com|mongodbcommunity|get,list,patch,watch
  - served|networking.k8s.io|ingresses|create,delete,get,list,patch,watch
  - served|policy|poddisruptionbudgets|create,delete,get,list,patch,watch
  - served|route.openshift.io|routes|create,delete,get,list,patch,watch
  - served||configmaps|create,delete,get,list,patch,watch
  - served||events|create
  - served||persistentvolumeclaims|delete,get,list,patch,watch
  - served||pods/status|patch
  - served||pods|delete,get,list,patch,watch
  - served||secrets|create,delete,get,list,patch,watch
  - served||services|create,delete,get,list,patch,watch
  gateway:
  - gateway|gateway.networking.k8s.io|gateways|list,watch
  inline:
  - served|rbac.authorization.k8s.io|rolebindings|create,delete,get,list,patch,watch
  - served|rbac.authorization.k8s.io|roles|create,delete,get,list,patch,watch
  - served|route.openshift.io|routes/custom-host|create,update
  operator: mongodb
  referenced:
  - served|rbac.authorization.k8s.io|rolebindings|create,delete,get,list,patch,watch
  - served|rbac.authorization.k8s.io|roles|create,delete,get,list,patch,watch
  - served|route.openshift.io|routes/custom-host|create,update
MongoDBRestore:
  always:
  - cluster|apiextensions.k8s.io|customresourcedefinitions|list,watch
  - served|apps|deployments|create,delete,get,list,patch,watch
  - served|evenkeel.dev|mongodbrestores/finalizers|update
  - served|evenkeel.dev|mongodbrestores/status|patch
  - served|evenkeel.dev|mongodbrestores|get,list,patch,watch
  - served|mongodbcommunity.mongodb.com|mongodbcommunity|list,watch
  - served||configmaps|create,delete,get,list,patch,watch
  - served||events|create
  - served||pods/status|patch
  - served||pods|delete,get,list,patch,watch
  - served||secrets|get,list,watch
  operator: mongodb
OpenStackControlPlane:
  always:
  - cluster|apiextensions.k8s.io|customresourcedefinitions|list,watch
  - served|barbican.openstack.org|barbicans|create,delete,get,list,patch,watch
  - served|cert-manager.io|certificates|create,delete,get,list,patch,watch
  - served|cinder.openstack.org|cinders|create,delete,get,list,patch,watch
  - served|core.openstack.org|openstackcontrolplanes/finalizers|update
  - served|core.openstack.org|openstackcontrolplanes/status|patch
  - served|core.openstack.org|openstackcontrolplanes|get,list,patch,watch
  - served|designate.openstack.org|designates|create,delete,get,list,patch,watch
  - >-
    served|gateway.networking.k8s.io|backendtlspolicies|create,delete,get,list,patch,watch
  - served|gateway.networking.k8s.io|httproutes|create,delete,get,list,patch,watch
  - served|gateway.networking.k8s.io|listenersets|create,delete,get,list,patch,watch
  - served|gateway.networking.k8s.io|tlsroutes|create,delete,get,list,patch,watch
  - served|glance.openstack.org|glances|create,delete,get,list,patch,watch
  - served|heat.openstack.org|heats|create,delete,get,list,patch,watch
  - served|horizon.openstack.org|horizons|create,delete,get,list,patch,watch
  - served|ironic.openstack.org|ironics|create,delete,get,list,patch,watch
  - served|keystone.openstack.org|keystoneapis|create,delete,get,list,patch,watch
  - served|manila.openstack.org|manilas|create,delete,get,list,patch,watch
  - served|mariadb.openstack.org|galeras|create,delete,get,list,patch,watch
  - served|memcached.openstack.org|memcacheds|create,delete,get,list,patch,watch
  - served|network.openstack.org|dnsmasqs|create,delete,get,list,patch,watch
  - served|networking.k8s.io|ingresses|create,delete,get,list,patch,watch
  - served|neutron.openstack.org|neutronapis|create,delete,get,list,patch,watch
  - served|nova.openstack.org|nova|create,delete,get,list,patch,watch
  - served|octavia.openstack.org|octavias|create,delete,get,list,patch,watch
  - served|ovn.openstack.org|ovncontrollers|create,delete,get,list,patch,watch
  - served|ovn.openstack.org|ovndbclusters|create,delete,get,list,patch,watch
  - served|ovn.openstack.org|ovnnorthds|create,delete,get,list,patch,watch
  - served|placement.openstack.org|placementapis|create,delete,get,list,patch,watch
  - served|rabbitmq.openstack.org|rabbitmqs|create,delete,get,list,patch,watch
  - served|redis.openstack.org|redises|create,delete,get,list,patch,watch
  - served|route.openshift.io|routes|create,delete,get,list,patch,watch
  - served|swift.openstack.org|swifts|create,delete,get,list,patch,watch
  - served|telemetry.openstack.org|telemetries|create,delete,get,list,patch,watch
  - served|watcher.openstack.org|watchers|create,delete,get,list,patch,watch
  - served||configmaps|create,delete,get,list,patch,watch
  - served||events|create
  - served||secrets|create,delete,get,list,patch,watch
  - served||services|list,watch
  gateway:
  - gateway|gateway.networking.k8s.io|gateways|list,watch
  inline:
  - served|rbac.authorization.k8s.io|rolebindings|create,delete,get,list,patch,watch
  - served|rbac.authorization.k8s.io|roles|create,delete,get,list,patch,watch
  - served|route.openshift.io|routes/custom-host|create,update
  operator: openstack
  referenced:
  - served|rbac.authorization.k8s.io|rolebindings|create,delete,get,list,patch,watch
  - served|rbac.authorization.k8s.io|roles|create,delete,get,list,patch,watch
  - served|route.openshift.io|routes/custom-host|create,update
PlacementAPI:
  always:
  - cluster|apiextensions.k8s.io|customresourcedefinitions|list,watch
  - served|apps|deployments|create,delete,get,list,patch,watch
  - served|batch|jobs|create,delete,get,list,patch,watch
  - served|keystone.openstack.org|keystoneapis|list,watch
  - >-
    served|keystone.openstack.org|keystoneendpoints|create,delete,get,list,patch,watch
  - >-
    served|keystone.openstack.org|keystoneservices|create,delete,get,list,patch,watch
  - served|mariadb.openstack.org|galeras|list,watch
  - served|mariadb.openstack.org|mariadbaccounts|create,delete,get,list,patch,watch
  - served|mariadb.openstack.org|mariadbdatabases|create,delete,get,list,patch,watch
  - served|placement.openstack.org|placementapis/finalizers|update
  - served|placement.openstack.org|placementapis/status|patch
  - served|placement.openstack.org|placementapis|get,list,patch,watch
  - served|policy|poddisruptionbudgets|create,delete,get,list,patch,watch
  - served|topology.openstack.org|topologies|list,watch
  - served||configmaps|create,delete,get,list,patch,watch
  - served||events|create
  - served||secrets|create,delete,get,list,patch,watch
  - served||serviceaccounts|create,delete,get,list,patch,watch
  - served||services|create,delete,get,list,patch,watch
  operator: openstack
Service:
  always:
  - cluster|apiextensions.k8s.io|customresourcedefinitions|list,watch
  - served|cert-manager.io|certificates|create,delete,get,list,patch,watch
  - >-
    served|gateway.networking.k8s.io|backendtlspolicies|create,delete,get,list,patch,watch
  - served|gateway.networking.k8s.io|httproutes|create,delete,get,list,patch,watch
  - served|gateway.networking.k8s.io|listenersets|create,delete,get,list,patch,watch
  - served|gateway.networking.k8s.io|tlsroutes|create,delete,get,list,patch,watch
  - served|networking.k8s.io|ingresses|create,delete,get,list,patch,watch
  - served|route.openshift.io|routes|create,delete,get,list,patch,watch
  - served||configmaps|create,delete,get,list,patch,watch
  - served||events|create
  - served||secrets|create,delete,get,list,patch,watch
  - served||services/finalizers|update
  - served||services|get,list,patch,watch
  gateway:
  - gateway|gateway.networking.k8s.io|gateways|list,watch
  inline:
  - served|rbac.authorization.k8s.io|rolebindings|create,delete,get,list,patch,watch
  - served|rbac.authorization.k8s.io|roles|create,delete,get,list,patch,watch
  - served|route.openshift.io|routes/custom-host|create,update
  operator: expose
  referenced:
  - served|rbac.authorization.k8s.io|rolebindings|create,delete,get,list,patch,watch
  - served|rbac.authorization.k8s.io|roles|create,delete,get,list,patch,watch
  - served|route.openshift.io|routes/custom-host|create,update
StorageClient:
  always:
  - cluster|apiextensions.k8s.io|customresourcedefinitions|list,watch
  - cluster|config.openshift.io|clusterversions|list,watch
  - cluster|config.openshift.io|dnses|list,watch
  - cluster|ocs.openshift.io|storageclaims|list,watch
  - cluster|ocs.openshift.io|storageclients/finalizers|update
  - cluster|ocs.openshift.io|storageclients/status|patch
  - cluster|ocs.openshift.io|storageclients|get,list,patch,watch
  - cluster|quota.openshift.io|clusterresourcequotas|list,watch
  - cluster|snapshot.storage.k8s.io|volumesnapshotcontents|list,watch
  - cluster||persistentvolumes|list,watch
  - default||configmaps|list,watch
  - default||events|create
  - served|csi.ceph.io|clientprofiles|list,watch
  - served|evenkeel.dev|upgradepolicies|list,watch
  - served|objectbucket.io|objectbucketclaims|list,watch
  operator: upgrade
UpgradePolicy:
  always:
  - cluster|admissionregistration.k8s.io|validatingwebhookconfigurations|list,watch
  - cluster|apiextensions.k8s.io|customresourcedefinitions|list,watch
  - cluster|config.openshift.io|clusterversions|list,watch
  - cluster|ocs.openshift.io|storageclients|list,watch
  - served|evenkeel.dev|upgradepolicies/finalizers|update
  - served|evenkeel.dev|upgradepolicies/status|patch
  - served|evenkeel.dev|upgradepolicies|get,list,patch,watch
  - served|operators.coreos.com|clusterserviceversions|get,list,watch
  - served|operators.coreos.com|operatorconditions|list,patch,watch
  - served|operators.coreos.com|subscriptions|list,patch,watch
  - served||configmaps|create,delete,get,list,patch,watch
  - served||events|create
  operator: upgrade
