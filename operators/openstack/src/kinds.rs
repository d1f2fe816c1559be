//! The kinds that we serve, under upstream's names.

use evenkeel::Kind;

pub const CONTROL_PLANE: Kind =
    Kind::new("core.openstack.org/v1beta1", "OpenStackControlPlane", "openstackcontrolplanes");
pub const KEYSTONE_API: Kind = Kind::new("keystone.openstack.org/v1beta1", "KeystoneAPI", "keystoneapis");
pub const KEYSTONE_SERVICE: Kind = Kind::new("keystone.openstack.org/v1beta1", "KeystoneService", "keystoneservices");
pub const KEYSTONE_ENDPOINT: Kind =
    Kind::new("keystone.openstack.org/v1beta1", "KeystoneEndpoint", "keystoneendpoints");
pub const GLANCE: Kind = Kind::new("glance.openstack.org/v1beta1", "Glance", "glances");
pub const GLANCE_API: Kind = Kind::new("glance.openstack.org/v1beta1", "GlanceAPI", "glanceapis");
pub const GALERA: Kind = Kind::new("mariadb.openstack.org/v1beta1", "Galera", "galeras");
pub const DATABASE: Kind = Kind::new("mariadb.openstack.org/v1beta1", "MariaDBDatabase", "mariadbdatabases");
pub const ACCOUNT: Kind = Kind::new("mariadb.openstack.org/v1beta1", "MariaDBAccount", "mariadbaccounts");
pub const MEMCACHED: Kind = Kind::new("memcached.openstack.org/v1beta1", "Memcached", "memcacheds");
pub const PLACEMENT_API: Kind = Kind::new("placement.openstack.org/v1beta1", "PlacementAPI", "placementapis");
