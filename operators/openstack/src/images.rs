//! Default images, and the variables by which upstream replaces them.

use crate::settings::OpenStack;

/// None is published. `deploy/` has their Containerfiles.
const OURS: &str = "localhost/evenkeel";
const UPSTREAM: &str = "quay.io/podified-antelope-centos9";

/// The first part of each is the middle of its variable's name.
#[derive(Clone, Copy)]
pub enum Image {
    /// Then its name, and that of the one that upstream's operator needs.
    Ours(&'static str, &'static str, &'static str),
    /// Then its name, less `openstack-`.
    Upstream(&'static str, &'static str),
    /// Then its whole reference.
    Other(&'static str, &'static str),
}

pub const KEYSTONE: Image = Image::Ours("KEYSTONE_API", "keystone", "keystone");
pub const GLANCE: Image = Image::Ours("GLANCE_API", "glance", "glance-api");
pub const PLACEMENT: Image = Image::Ours("PLACEMENT_API", "placement", "placement-api");
pub const MARIADB: Image = Image::Ours("MARIADB", "mariadb", "mariadb");
pub const MEMCACHED: Image = Image::Ours("INFRA_MEMCACHED", "memcached", "memcached");

impl Image {
    /// The one for a kind that upstream's operator serves.
    pub fn upstreams(self) -> Self {
        if let Self::Ours(variable, _, name) = self { Self::Upstream(variable, name) } else { self }
    }
}

impl OpenStack {
    /// The spec's image, or else the variable's, or else the default.
    pub(crate) fn image(&self, image: Image, chosen: Option<&str>) -> String {
        let (variable, default) = match image {
            Image::Ours(variable, name, _) => (variable, format!("{OURS}/{name}:1")),
            Image::Upstream(variable, name) => (variable, format!("{UPSTREAM}/openstack-{name}:current-podified")),
            Image::Other(variable, reference) => (variable, reference.to_owned()),
        };
        let configured = self.images.get(&format!("RELATED_IMAGE_{variable}_IMAGE_URL_DEFAULT"));
        chosen.map(str::to_owned).or(configured.cloned()).unwrap_or(default)
    }
}
