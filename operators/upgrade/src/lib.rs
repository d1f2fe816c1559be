//! Moves an OLM operator's channel one release at a time, never past its providers or the platform.

mod client;
mod decision;
mod platform;
mod policy;
mod version;

pub use client::StorageClients;
pub use policy::UpgradePolicies;

use evenkeel::Kind;

const POLICY: Kind = Kind::new("evenkeel.dev/v1alpha1", "UpgradePolicy", "upgradepolicies");
const STORAGE_CLIENT: Kind = Kind::new("ocs.openshift.io/v1alpha1", "StorageClient", "storageclients").cluster_scoped();
