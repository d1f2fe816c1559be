//! Whether to write. All of it is pure.

pub mod compare;
pub mod contest;
pub mod intent;
pub mod ownership;
pub mod prune;
pub mod readiness;
pub mod template;

use compare::Difference;
use intent::Intent;

use crate::live::Live;
use crate::names;

/// What a wanted child that is live needs.
#[derive(Debug, PartialEq, Eq)]
pub enum Need {
    Nothing,
    /// The intent has changed since it was last applied.
    Update,
    /// It differs only in fields that we still own. Whoever changes a field takes it, so this is likely the work of
    /// admission, from before we started. A dry run will tell.
    Verify,
    /// Someone changed or removed fields of ours.
    Repair,
}

/// `admitted` is the fingerprint of the differences that the server itself made, the last time that we wrote.
pub fn need(intent: &Intent, live: &Live, differences: &[Difference<'_>], admitted: Option<&String>) -> Need {
    if live.annotation(names::INTENT).is_some_and(|applied| applied != intent.digest) {
        return Need::Update;
    }
    if differences.is_empty() || admitted == Some(&compare::fingerprint(differences)) {
        return Need::Nothing;
    }
    // A Secret's digest leaves out its values, so a new value shows only here.
    if differences.iter().any(|difference| !difference.owned) {
        Need::Repair
    } else if intent.has_secret_values() && differences.iter().all(|difference| difference.path.starts_with("data.")) {
        Need::Update
    } else {
        Need::Verify
    }
}
