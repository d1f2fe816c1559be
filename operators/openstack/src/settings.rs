//! What the command line sets.

use std::collections::BTreeMap;

use evenkeel_blocks::exposure::Exposure;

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
    /// The hosts of the external Keystones that the operator may log in to.
    pub keystone_hosts: Vec<String>,
    /// Images in place of the defaults, by the name of upstream's `RELATED_IMAGE_*` variable.
    pub images: BTreeMap<String, String>,
}

impl Default for OpenStack {
    fn default() -> Self {
        Self {
            exposure: Exposure::default(),
            cluster_domain: "cluster.local".to_owned(),
            openshift: false,
            keystone_hosts: Vec::new(),
            images: BTreeMap::new(),
        }
    }
}
