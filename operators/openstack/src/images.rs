//! Default images, and the variables by which upstream replaces them.

use crate::settings::OpenStack;

/// None is published. `deploy/` has their Containerfiles.
const OURS: &str = "localhost/evenkeel";
const UPSTREAM: &str = "quay.io/podified-antelope-centos9";

#[derive(Clone, Copy)]
pub enum Image {
    /// The middle of its variable's name, and its own name.
    Ours(&'static str, &'static str),
    Upstream(&'static str, &'static str),
}

pub const KEYSTONE: Image = Image::Ours("KEYSTONE_API", "keystone");
pub const GLANCE: Image = Image::Ours("GLANCE_API", "glance");
pub const MARIADB: Image = Image::Ours("MARIADB", "mariadb");
pub const MEMCACHED: Image = Image::Ours("INFRA_MEMCACHED", "memcached");

impl OpenStack {
    /// The spec's image, or else the variable's, or else the default.
    pub(crate) fn image(&self, image: Image, chosen: Option<&str>) -> String {
        let (variable, default) = match image {
            Image::Ours(variable, name) => (variable, format!("{OURS}/{name}:1")),
            Image::Upstream(variable, name) => (variable, format!("{UPSTREAM}/openstack-{name}:current-podified")),
        };
        let configured = self.images.get(&format!("RELATED_IMAGE_{variable}_IMAGE_URL_DEFAULT"));
        chosen.map(str::to_owned).or(configured.cloned()).unwrap_or(default)
    }
}
