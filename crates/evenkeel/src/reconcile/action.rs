//! What a plan can lead to.

use std::collections::BTreeSet;

use kube::api::PropagationPolicy;
use serde_json::Value;

use crate::api::{Gate, PodLabel};
use crate::object::{Event, Kind, Reference};

/// One thing to do. It is done to its object exactly as the snapshot has it, or not at all.
pub enum Action {
    /// Asks the server for a child that the cache does not have.
    Get(Reference),
    /// Asks what the server would store.
    DryRun(Reference, Value),
    /// Ends the pass unless the server still has the resource.
    ConfirmResource,
    Create(Write),
    Apply(Write),
    /// Takes over all the fields of someone else's object, and then applies.
    Adopt(Write),
    /// Deletes a child that cannot change, if the server would accept its successor.
    Recreate {
        child: Reference,
        successor: Value,
        propagation: PropagationPolicy,
    },
    /// Gives a successor's inherited fields back to their managers, by this merge patch.
    HandBack(Reference, Value),
    Patch(Reference, Value),
    Delete {
        child: Reference,
        propagation: PropagationPolicy,
        event: Option<Event>,
    },
    /// Replaces a field of the resource's own metadata.
    SetMetadata(&'static str, Value),
    SetGate(Gate),
    SetPodLabel(PodLabel),
}

/// A child to write, and what to say and remember once it is written.
pub struct Write {
    pub child: Reference,
    pub body: Value,
    /// `None` unless the child is as intended afterwards.
    pub in_sync: Option<InSync>,
    /// If this is a repair, the managers that made it necessary.
    pub rivals: Option<BTreeSet<String>>,
    /// Why its pods restart, should the server store another template.
    pub restart: Option<String>,
    pub events: Vec<Event>,
}

/// That a child is as intended.
#[derive(Clone, Copy)]
pub struct InSync {
    /// Of all that the intent was made from.
    pub desired_hash: u64,
    /// Whether its values should be remembered, in case they go missing.
    pub is_generated: bool,
    /// When they should next change.
    pub due: Option<i64>,
}

impl Action {
    /// The object that it is about, unless that is the resource itself.
    pub fn subject(&self) -> Option<Reference> {
        match self {
            Self::Get(child)
            | Self::DryRun(child, _)
            | Self::Create(Write { child, .. })
            | Self::Apply(Write { child, .. })
            | Self::Adopt(Write { child, .. })
            | Self::Recreate { child, .. }
            | Self::HandBack(child, _)
            | Self::Patch(child, _)
            | Self::Delete { child, .. } => Some(child.clone()),
            Self::SetGate(gate) => Some(gate.pod.reference()),
            Self::SetPodLabel(label) => Some(Reference::new(Kind::POD, &label.pod)),
            Self::ConfirmResource | Self::SetMetadata(..) => None,
        }
    }

    /// Completes "cannot … its subject".
    pub fn verb(&self) -> &'static str {
        match self {
            Self::Get(_) | Self::ConfirmResource => "read",
            Self::DryRun(..) => "try a change to",
            Self::Create(_) => "create",
            Self::Apply(_) | Self::Adopt(_) | Self::HandBack(..) | Self::Patch(..) => "update",
            Self::Recreate { .. } => "replace",
            Self::Delete { .. } => "delete",
            Self::SetMetadata("finalizers", _) => "set the finalizer of",
            Self::SetMetadata(..) => "annotate",
            Self::SetGate(_) => "set the readiness gate of",
            Self::SetPodLabel(_) => "label",
        }
    }

    /// Whether what is done about its subject depends on its reply. Order matters, so no action may follow it.
    pub fn ends_round(&self) -> bool {
        matches!(self, Self::Get(_) | Self::DryRun(..) | Self::HandBack(..))
    }
}
