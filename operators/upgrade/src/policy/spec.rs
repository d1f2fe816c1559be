//! An `UpgradePolicy`'s fields.

use evenkeel::Stall;
use evenkeel_blocks::spec::require;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::version::Version;

const MAX_RELEASES: usize = 1000;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// The Subscription is the one in this namespace with this as its spec.name. It cannot change.
    #[schemars(extend("x-kubernetes-validations" = [
        {"rule": "self == oldSelf", "message": "this cannot change; make another UpgradePolicy"},
    ]))]
    pub(crate) package: String,
    /// Who says which release is wanted. With several, the lowest counts.
    pub(crate) desired: Sources,
    /// What comes before the release in a channel's name. The default is stable-.
    channel_prefix: Option<String>,
    /// OpenShift, which is the default, or None.
    pub(crate) platform: Option<Platform>,
    /// The releases that exist, in order, to cross a withdrawn minor or a major.
    #[serde(default)]
    path: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Sources {
    /// The providers of all StorageClients.
    pub storage_clients: Option<AllClients>,
    /// In quotes, since YAML reads 4.10 as 4.1.
    pub version: Option<String>,
    pub config_map_key_ref: Option<KeyReference>,
}

#[derive(Deserialize, JsonSchema)]
pub struct AllClients {}

#[derive(Deserialize, JsonSchema)]
pub struct KeyReference {
    pub name: String,
    pub key: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum Platform {
    OpenShift,
    None,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub(crate) channel: Option<String>,
    /// The release of the CSV that runs.
    pub(crate) current_version: Option<String>,
    /// The same in full, as it is reported to providers.
    pub(crate) installed_version: Option<String>,
    /// The lowest release that a source wants.
    pub(crate) desired_version: Option<String>,
    pub(crate) platform_version: Option<String>,
    /// The release that the channel moves to next.
    pub(crate) next_version: Option<String>,
}

impl Spec {
    pub(crate) fn prefix(&self) -> &str {
        self.channel_prefix.as_deref().unwrap_or("stable-")
    }

    /// Checks the spec, and returns its path.
    pub(crate) fn checked_path(&self) -> Result<Vec<Version>, Stall> {
        let Sources { storage_clients, version, config_map_key_ref } = &self.desired;
        let has_source = storage_clients.is_some() || version.is_some() || config_map_key_ref.is_some();
        require(has_source, "spec.desired", "give storageClients: {}, version or configMapKeyRef")?;
        let is_release = version.as_ref().is_none_or(|version| Version::parse(version).is_some());
        require(is_release, "spec.desired.version", r#"write a release such as "4.16""#)?;
        let is_prefix = Version::parse(&format!("{}1.2", self.prefix())) == Some(Version { major: 1, minor: 2 });
        require(is_prefix, "spec.channelPrefix", "write words that end in a hyphen, such as stable- or release-v")?;
        let path: Option<Vec<Version>> = self.path.iter().map(|release| Version::parse(release)).collect();
        let remedy =
            format!(r#"write at most {MAX_RELEASES} releases, from the oldest, as in ["4.20", "4.22", "5.0"]"#);
        path.filter(|path| path.len() <= MAX_RELEASES && path.is_sorted_by(|a, b| a < b))
            .ok_or_else(|| Stall::invalid("spec.path", remedy))
    }
}
