//! Kinds of objects, and names for single ones.

use std::fmt;
use std::sync::Arc;

/// A kind, as the API server knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind {
    pub(crate) name: &'static str,
    pub(crate) api_version: &'static str,
    pub(crate) plural: &'static str,
    pub(crate) cluster_scoped: bool,
}

#[expect(missing_docs, reason = "each constant is the built-in kind of its name")]
impl Kind {
    pub const CONFIG_MAP: Self = Self::new("v1", "ConfigMap", "configmaps");
    pub const CRON_JOB: Self = Self::new("batch/v1", "CronJob", "cronjobs");
    pub const JOB: Self = Self::new("batch/v1", "Job", "jobs");
    pub const DEPLOYMENT: Self = Self::new("apps/v1", "Deployment", "deployments");
    pub const PERSISTENT_VOLUME_CLAIM: Self = Self::new("v1", "PersistentVolumeClaim", "persistentvolumeclaims");
    pub const POD_DISRUPTION_BUDGET: Self = Self::new("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets");
    pub const SECRET: Self = Self::new("v1", "Secret", "secrets");
    pub const SERVICE: Self = Self::new("v1", "Service", "services");
    pub const SERVICE_ACCOUNT: Self = Self::new("v1", "ServiceAccount", "serviceaccounts");
    pub const STATEFUL_SET: Self = Self::new("apps/v1", "StatefulSet", "statefulsets");
}

impl Kind {
    pub(crate) const CRD: Self =
        Self::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions").cluster_scoped();
    pub(crate) const CONTROLLER_REVISION: Self = Self::new("apps/v1", "ControllerRevision", "controllerrevisions");
    pub(crate) const EVENT: Self = Self::new("v1", "Event", "events");
    pub(crate) const POD: Self = Self::new("v1", "Pod", "pods");

    /// For example, `Kind::new("apps/v1", "DaemonSet", "daemonsets")`.
    pub const fn new(api_version: &'static str, name: &'static str, plural: &'static str) -> Self {
        Self { name, api_version, plural, cluster_scoped: false }
    }

    /// Its objects are in no namespace. Such a kind can be served or be a neighbour, and its resources have no
    /// children.
    pub const fn cluster_scoped(self) -> Self {
        Self { cluster_scoped: true, ..self }
    }

    /// Its `apiVersion`.
    pub fn api_version(self) -> &'static str {
        self.api_version
    }

    /// Whether a manifest is of this kind.
    pub(crate) fn describes(self, manifest: &serde_json::Value) -> bool {
        manifest["kind"] == self.name && manifest["apiVersion"] == self.api_version
    }

    pub(crate) fn group(self) -> &'static str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    pub(crate) fn version(self) -> &'static str {
        self.api_version.split_once('/').map_or(self.api_version, |(_, version)| version)
    }

    /// The name of its CustomResourceDefinition, if it has one.
    pub fn crd_name(self) -> String {
        format!("{}.{}", self.plural, self.group())
    }

    pub(crate) fn has_pod_template(self) -> bool {
        self.is_workload() || self == Self::JOB
    }

    /// Whether a change to `spec.template` replaces pods.
    pub(crate) fn is_workload(self) -> bool {
        self.group() == "apps" && matches!(self.name, "Deployment" | "StatefulSet" | "DaemonSet")
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// An object in the namespace of the resource at hand or, named `namespace/name`, in another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Reference {
    pub kind: Kind,
    pub name: String,
}

impl Reference {
    pub fn new(kind: Kind, name: impl Into<String>) -> Self {
        Self { kind, name: name.into() }
    }

    /// Its namespace and its name there. `home` is the resource's namespace.
    pub fn location<'a>(&'a self, home: &'a str) -> (&'a str, &'a str) {
        self.name.split_once('/').unwrap_or((home, &self.name))
    }

    /// The inverse of `to_string`. It gives more than one only if two of `kinds` have the same name.
    pub fn parse<'a>(text: &'a str, kinds: &'a [Kind]) -> impl Iterator<Item = Self> + 'a {
        let (kind, name) = text.split_once('/').unwrap_or_default();
        kinds.iter().filter(move |known| known.name == kind).map(move |kind| Self::new(*kind, name))
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

/// A served resource, as `Kind/namespace/name`: its key in the queue, and its children's owner annotation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ResourceId(Arc<str>);

impl ResourceId {
    /// `key` is `namespace/name`.
    pub fn new(kind: Kind, key: &str) -> Self {
        Self(format!("{kind}/{key}").into())
    }

    pub fn from_annotation(text: &str) -> Option<Self> {
        (text.split('/').count() == 3).then(|| Self(text.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// `namespace/name`.
    pub fn key(&self) -> &str {
        self.0.split_once('/').map_or("", |(_, key)| key)
    }

    pub fn kind(&self) -> &str {
        self.part(0)
    }

    pub fn namespace(&self) -> &str {
        self.part(1)
    }

    pub fn name(&self) -> &str {
        self.part(2)
    }

    fn part(&self, index: usize) -> &str {
        self.0.split('/').nth(index).unwrap_or_default()
    }
}

/// Whether Kubernetes takes `name` for most kinds: at most 253 lower-case letters, digits, inner hyphens and dots.
pub fn is_object_name(name: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    let label = |part: &str| !part.is_empty() && part.bytes().all(allowed) && part.trim_matches('-') == part;
    name.len() <= 253 && name.split('.').all(label)
}
