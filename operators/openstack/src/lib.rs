//! An OpenStack control plane, from upstream's own manifests, that installs with one revision of each workload.
//!
//! It serves eleven kinds. They know each other only through upstream's contract, so upstream's operators can take over
//! any of them.

mod checks;
mod control_plane;
mod deletion;
mod endpoints;
mod glance;
mod images;
mod ini;
mod keystone;
mod kinds;
mod mariadb;
mod memcached;
mod mounts;
mod object;
mod placement;
mod pod;
mod service;
mod settings;
#[cfg(test)]
mod tests;
mod topology;

use evenkeel::{Engine, Kind};

pub use settings::OpenStack;

impl OpenStack {
    /// The kinds that one of upstream's operators, named here, serves beside others and cannot be told to leave alone.
    pub const SHARED_KINDS: [(Kind, &str); 2] = [(kinds::MEMCACHED, "infra"), (kinds::PLACEMENT_API, "nova")];

    /// Adds an operator for each kind.
    pub fn add_to(self, engine: Engine) -> Engine {
        let hosts = self.keystone_hosts.clone();
        let session = move || keystone::catalog::session::Session::new(hosts.clone());
        engine
            .with(control_plane::ControlPlanes(self.clone()))
            .with(keystone::Keystones(self.clone()))
            .with_driver(keystone::catalog::Services, session.clone())
            .with_driver(keystone::catalog::Endpoints, session)
            .with(glance::Glances(self.clone()))
            .with(glance::api::GlanceApis(self.clone()))
            .with(placement::Placements(self.clone()))
            .with(mariadb::Galeras(self.clone()))
            .with(mariadb::Databases)
            .with(mariadb::Accounts)
            .with(memcached::Memcacheds(self))
    }
}
