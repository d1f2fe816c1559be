//! Whether a wanted child that is live needs a write.

use super::compare::{self, Difference};
use super::intent::Intent;
use crate::object::{Live, names};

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
    if differences.is_empty() || admitted == Some(&compare::fingerprint(differences)) {
        return Need::Nothing;
    }
    // A rival that puts back an old copy brings an old digest with it, but then owns that too.
    if differences.iter().any(|difference| difference.owned && is_news(intent, live, difference)) {
        Need::Update
    } else if differences.iter().all(|difference| difference.owned) {
        Need::Verify
    } else {
        Need::Repair
    }
}

/// Whether this difference may come from a change of plan. A Secret's digest leaves out its values.
pub fn is_news(intent: &Intent, live: &Live, difference: &Difference<'_>) -> bool {
    let new_digest = difference.path.ends_with(names::INTENT) && live.annotation(names::INTENT).is_some();
    difference.changed && (new_digest || (intent.has_secret_values() && difference.path.starts_with("data.")))
}
