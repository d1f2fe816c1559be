//! An OpenStack control plane, from upstream's own manifests, that installs with one revision of each workload.
//!
//! It serves ten kinds. They know each other only through upstream's contract, so upstream's operators can take over
//! any of them.

mod checks;
mod control_plane;
mod deletion;
mod endpoints;
mod glance;
mod httpd;
mod images;
mod ini;
mod jobs;
mod keystone;
mod kinds;
mod mariadb;
mod memcached;
mod mounts;
mod object;
mod pod;
mod settings;
#[cfg(test)]
mod tests;

use evenkeel::Engine;

pub use settings::OpenStack;

impl OpenStack {
    /// Adds an operator for each kind.
    pub fn add_to(self, engine: Engine) -> Engine {
        engine
            .with(control_plane::ControlPlanes(self.clone()))
            .with(keystone::Keystones(self.clone()))
            .with(keystone::catalog::Services)
            .with(keystone::catalog::Endpoints)
            .with(glance::Glances(self.clone()))
            .with(glance::api::GlanceApis(self.clone()))
            .with(mariadb::Galeras(self.clone()))
            .with(mariadb::Databases)
            .with(mariadb::Accounts)
            .with(memcached::Memcacheds(self))
    }
}
