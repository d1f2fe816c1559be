//! What can be asked of an API server, and how that can fail.

use std::time::Duration;

use kube::api::PropagationPolicy;
use serde_json::Value;

use super::{Kind, Live, Reference};

/// The object that a request is about.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub kind: Kind,
    pub namespace: &'a str,
    pub name: &'a str,
    pub role: Role,
}

/// What an object is to the resource at hand, which says where the cache keeps the reply to a write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Resource,
    /// The resource again, where the write only reports on it.
    Status,
    Child,
    Pod,
    Other,
}

impl<'a> Target<'a> {
    /// `home` is the resource's namespace.
    pub fn new(role: Role, reference: &'a Reference, home: &'a str) -> Self {
        let (namespace, name) = reference.location(home);
        Self { kind: reference.kind, namespace, name, role }
    }
}

/// Each write names the object that it expects to find, since a lease does not fence.
pub enum Request<'a> {
    Get,
    /// A server-side apply over exactly this object, or over none.
    Apply {
        body: &'a Value,
        over: Option<&'a Live>,
        dry_run: bool,
    },
    Create {
        body: &'a Value,
        dry_run: bool,
    },
    /// Replaces one field of the metadata.
    SetMetadata {
        over: &'a Live,
        field: &'a str,
        value: &'a Value,
    },
    SetStatus {
        over: &'a Live,
        status: &'a Value,
    },
    /// A merge patch of exactly this version.
    Merge {
        version: &'a str,
        patch: &'a Value,
    },
    /// The kubelet writes a pod's status all the time, so this asks for the same pod rather than the same version.
    SetPodCondition {
        uid: &'a str,
        condition: &'a Value,
    },
    Delete {
        live: &'a Live,
        propagation: PropagationPolicy,
    },
}

/// Something that happened to a resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub(crate) is_warning: bool,
    pub(crate) reason: &'static str,
    pub(crate) message: String,
}

impl Event {
    /// `reason` is one CamelCase word, and `message` shows no secret.
    pub fn normal(reason: &'static str, message: impl Into<String>) -> Self {
        Self { is_warning: false, reason, message: message.into() }
    }

    /// One that somebody may want to be told of.
    pub fn warning(reason: &'static str, message: impl Into<String>) -> Self {
        Self { is_warning: true, ..Self::normal(reason, message) }
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    #[error("it does not exist")]
    Gone,
    /// The object is not the one that we saw, and the watch will bring the newer one.
    #[error("it changed meanwhile")]
    Conflict,
    #[error("the API server asked us to slow down")]
    Throttled,
    #[error("{0}")]
    Refused(Refusal),
    /// The server failed and gave no reason: its storage may be down, or a manifest may not fit its kind's schema.
    #[error("{0}")]
    Unexplained(String),
    #[error("{0}")]
    Unavailable(String),
}

/// A request that the server will turn down until someone changes something. Its words differ between releases, so
/// they are only shown.
#[derive(Clone, Debug, Default, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub message: String,
    pub code: u16,
    /// The paths that validation objects to.
    pub fields: Vec<String>,
    /// It names the object and has no causes, which is how a built-in admission plugin answers, and no policy.
    pub is_built_in: bool,
}

/// The pause after this many failures in a row.
pub fn backoff(failures: u32) -> Duration {
    Duration::from_millis(100 << failures.min(10)).min(Duration::from_secs(60))
}
