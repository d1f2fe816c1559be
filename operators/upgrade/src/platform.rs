//! OpenShift's version.

use evenkeel::{Kind, Observed};
use evenkeel_blocks::json::{items, text};
use serde_json::Value;

use crate::version::{Version, quoted};

pub const CLUSTER_VERSION: Kind =
    Kind::new("config.openshift.io/v1", "ClusterVersion", "clusterversions").cluster_scoped();
pub const DNS: Kind = Kind::new("config.openshift.io/v1", "DNS", "dnses").cluster_scoped();

/// The name by which a provider shows this cluster. It is empty if this is not OpenShift.
pub fn base_domain(observed: &Observed) -> &str {
    let dns: Option<&Value> = observed.neighbours(DNS).find(|object| object["metadata"]["name"] == "cluster");
    dns.map_or("", |dns| text(&dns["spec"]["baseDomain"]))
}

pub fn cluster_version(observed: &Observed) -> Option<&Value> {
    observed.neighbours(CLUSTER_VERSION).find(|object| object["metadata"]["name"] == "version")
}

/// In full. In the middle of an upgrade, the history's first entry is the target.
pub fn last_completed(cluster_version: &Value) -> Option<&str> {
    items(&cluster_version["status"]["history"])
        .iter()
        .find(|entry| entry["state"] == "Completed")
        .map(|entry| text(&entry["version"]))
}

/// The release that the whole platform has. The error says why that is not known.
pub fn release(cluster_version: Option<&Value>) -> Result<Version, String> {
    let live: &Value =
        cluster_version.ok_or("there is no ClusterVersion; if this is not OpenShift, set spec.platform to None")?;
    let completed: &str = last_completed(live).ok_or("the platform has not completed any version yet")?;
    let completed: Version = Version::parse(completed)
        .ok_or_else(|| format!("the platform's version {} cannot be read", quoted(completed)))?;
    // In a rollback, the target is the lower.
    Ok(Version::parse(text(&live["status"]["desired"]["version"])).map_or(completed, |target| target.min(completed)))
}
