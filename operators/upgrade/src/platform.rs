//! OpenShift's version.

use evenkeel::{Kind, Observed};
use evenkeel_blocks::partial::{spec_of, status_of};
use serde_json::Value;

use crate::version::{Version, quoted};

pub const CLUSTER_VERSION: Kind =
    Kind::new("config.openshift.io/v1", "ClusterVersion", "clusterversions").cluster_scoped();
pub const DNS: Kind = Kind::new("config.openshift.io/v1", "DNS", "dnses").cluster_scoped();

evenkeel_blocks::partial! {
    struct DnsSpec { base_domain: String }
    struct Spec { #[serde(rename = "clusterID")] cluster_id: String }
    struct Status { desired: Update, history: Vec<Update> }
    struct Update { state: String, version: String }
}

/// The name by which a provider shows this cluster. It is empty if this is not OpenShift.
pub fn base_domain(observed: &Observed) -> String {
    observed.neighbour(DNS, "cluster").map(spec_of::<DnsSpec>).unwrap_or_default().base_domain
}

/// It too is empty if this is not OpenShift.
pub fn cluster_id(observed: &Observed) -> String {
    cluster_version(observed).map(spec_of::<Spec>).unwrap_or_default().cluster_id
}

pub fn cluster_version(observed: &Observed) -> Option<&Value> {
    observed.neighbour(CLUSTER_VERSION, "version")
}

/// In full. In the middle of an upgrade, the history's first entry is the target.
pub fn last_completed(observed: &Observed) -> Option<String> {
    let Status { history, .. } = status_of(cluster_version(observed)?);
    Some(history.into_iter().find(|entry| entry.state == "Completed")?.version)
}

/// The release that the whole platform has. The error says why that is not known.
pub fn release(observed: &Observed) -> Result<Version, String> {
    let missing = "there is no ClusterVersion; if this is not OpenShift, set spec.platform to None";
    let Status { desired, .. } = status_of(cluster_version(observed).ok_or(missing)?);
    let text = last_completed(observed).ok_or("the platform has not completed any version yet")?;
    let unreadable = || format!("the platform's version {} cannot be read", quoted(&text));
    let completed = Version::parse(&text).ok_or_else(unreadable)?;
    // In a rollback, the target is the lower.
    Ok(Version::parse(&desired.version).map_or(completed, |target| target.min(completed)))
}
