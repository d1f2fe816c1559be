//! The ways in which a plan can read other people's objects.

use std::fmt;

use super::definition::Definition;
use crate::object::{Kind, Reference};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Input {
    /// Whether an object exists is known from the watch.
    Existence(Reference),
    /// What it holds costs a request.
    Content(Reference),
    Neighbour(Reference),
    Neighbours(Kind),
    /// An object in the namespace of this name.
    In(String, Reference),
    Indexed(Kind, String),
    /// This kind's CRD, if it is another operator's.
    ForeignCrd(Kind),
}

/// What a driver is unwound with, when it reads an input that has yet to be fetched.
pub struct Unfetched;

/// No object's key begins like this.
pub fn index_topic(key: &str) -> String {
    format!("#{key}")
}

impl Input {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Existence(object) | Self::Content(object) | Self::Neighbour(object) | Self::In(_, object) => {
                object.kind
            }
            Self::Neighbours(kind) | Self::Indexed(kind, _) => *kind,
            Self::ForeignCrd(_) => Kind::CRD,
        }
    }

    /// What a reader in the namespace `home` subscribes to: `namespace/name`, `namespace/`, or an [`index_topic`].
    pub fn topic(&self, home: &str) -> String {
        let home = if self.kind().cluster_scoped { "" } else { home };
        match self {
            Self::Existence(object) | Self::Content(object) | Self::Neighbour(object) => {
                format!("{home}/{}", object.name)
            }
            Self::Neighbours(_) => format!("{home}/"),
            Self::In(namespace, object) => format!("{namespace}/{}", object.name),
            Self::Indexed(_, key) => index_topic(key),
            Self::ForeignCrd(kind) => format!("/{}", kind.crd_name()),
        }
    }

    /// Whether the operator said that it would read this.
    pub fn is_declared(&self, definition: &Definition) -> bool {
        let mut declared = definition.neighbours.iter().filter(|neighbours| neighbours.kind == self.kind());
        match self {
            Self::Existence(_) | Self::Content(_) => definition.inputs.contains(&self.kind()),
            Self::Neighbour(_) | Self::Neighbours(_) => declared.any(|declared| declared.namespace.is_none()),
            Self::In(namespace, _) => declared.any(|declared| declared.namespace.as_ref() == Some(namespace)),
            Self::Indexed(..) => declared.any(|declared| declared.index.is_some()),
            Self::ForeignCrd(_) => true,
        }
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Existence(object) | Self::Content(object) | Self::Neighbour(object) | Self::In(_, object) => {
                object.fmt(f)
            }
            Self::Neighbours(kind) | Self::Indexed(kind, _) => f.write_str(kind.plural),
            Self::ForeignCrd(kind) => write!(f, "the CRD of {kind}"),
        }
    }
}
