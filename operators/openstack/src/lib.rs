//! An OpenStack control plane, from upstream's own manifests, that installs with one revision of each workload.
//!
//! It serves ten kinds. They know each other only through upstream's contract, so upstream's operators can take over
//! any of them.

mod checklist;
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
mod pod;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use evenkeel::{Engine, Resource};
use evenkeel_blocks::exposure::Exposure;

use checklist::Outcome;

/// On a KeystoneAPI or GlanceAPI: it makes its Services, and nothing that runs. On a Glance: the APIs that are held.
const HOLD: &str = "evenkeel.dev/hold";

/// How the OpenStack operators are set up.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OpenStack {
    /// How public endpoints are published.
    pub exposure: Exposure,
    /// The cluster's DNS domain, for certificates.
    pub cluster_domain: String,
    /// Leave user and group ids to the platform.
    pub openshift: bool,
    /// Images in place of the defaults, by the name of upstream's `RELATED_IMAGE_*` variable.
    pub images: BTreeMap<String, String>,
}

impl Default for OpenStack {
    fn default() -> Self {
        Self {
            exposure: Exposure::default(),
            cluster_domain: "cluster.local".to_owned(),
            openshift: false,
            images: BTreeMap::new(),
        }
    }
}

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

/// Whether the control plane has let an API start.
fn released<S>(resource: &Resource<S>) -> Outcome {
    let held =
        || checklist::requested(format!("held by the annotation {HOLD} until all that its pods start with is there"));
    resource.annotations.get(HOLD).map_or(Ok(()), |_| Err(held()))
}
