//! The image that a version selects.

use std::collections::BTreeMap;

/// In full, since CRI-O refuses a short name.
const REGISTRY: &str = "docker.io/mongodb";
const NAME: &str = "mongodb-community-server";
const FLAVOUR: &str = "ubi8";
/// Upstream's variables for the registry, the name and the flavour, and then those of its deprecated operator.
const VARIABLES: [[&str; 3]; 2] = [
    ["MDB_COMMUNITY_REPO_URL", "MDB_COMMUNITY_IMAGE", "MDB_COMMUNITY_IMAGE_TYPE"],
    ["MONGODB_REPO_URL", "MONGODB_IMAGE", "MDB_IMAGE_TYPE"],
];

/// Where mongod's images are.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MongodImage {
    /// With its registry, and no tag.
    pub repository: String,
    /// What follows the version in a tag, such as `ubi9`.
    pub flavour: Option<String>,
}

impl Default for MongodImage {
    fn default() -> Self {
        Self::in_repository(&format!("{REGISTRY}/{NAME}"))
    }
}

impl MongodImage {
    /// MongoDB's own images have a flavour, wherever they are copied to. Others are tagged with the bare version.
    pub fn in_repository(repository: &str) -> Self {
        let is_mongodbs = [NAME, "mongodb-enterprise-server"].iter().any(|name| repository.ends_with(name));
        Self { repository: repository.to_owned(), flavour: is_mongodbs.then(|| FLAVOUR.to_owned()) }
    }

    /// Whether [`MongodImage::from_variables`] reads this one.
    pub fn is_variable(name: &str) -> bool {
        VARIABLES.as_flattened().contains(&name)
    }

    /// The images that upstream's operator would use with this environment.
    pub fn from_variables(variables: &BTreeMap<String, String>) -> Self {
        let [current, deprecated] = VARIABLES.map(|names| names.map(|name| variables.get(name).map(String::as_str)));
        // Other programs have a MONGODB_IMAGE too, but not beside this registry.
        let is_deprecated = current == [None; 3] && deprecated[0].is_some();
        let [registry, name, flavour] = if is_deprecated { deprecated } else { current };
        let registry = registry.unwrap_or(REGISTRY).trim_end_matches('/');
        Self {
            repository: format!("{registry}/{}", name.unwrap_or(NAME)),
            flavour: [REGISTRY, "quay.io/mongodb"].contains(&registry).then(|| flavour.unwrap_or(FLAVOUR).to_owned()),
        }
    }

    pub(crate) fn of(&self, version: &str) -> String {
        let has_flavour = version.split('-').any(|part| part.starts_with("ubi") || part.starts_with("ubuntu"));
        match self.flavour.as_ref().filter(|_| !has_flavour) {
            Some(flavour) => format!("{}:{version}-{flavour}", self.repository),
            None => format!("{}:{version}", self.repository),
        }
    }
}
