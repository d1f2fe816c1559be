//! Why a block has no result yet.

use std::fmt::Display;
use std::time::Duration;

use evenkeel::{Operator, Plan, Stall};

/// How long another controller may stay silent before that is taken for a fault.
const PATIENCE: Duration = Duration::from_secs(60);

/// A wait or a refusal. The block has held what is live, so the rest of the plan can go on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setback {
    reason: &'static str,
    message: String,
    pub(crate) gravity: Gravity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Gravity {
    /// Another controller has yet to answer.
    Pending,
    /// What was asked for cannot be done. What is live works as it did.
    Invalid,
    /// What is live does not work.
    Refused,
}

impl Setback {
    /// A field has a value that cannot be used. Reads as "`field`: `remedy`".
    pub fn invalid(field: &str, remedy: impl Display) -> Self {
        Self::impossible("InvalidSpec", format!("{field}: {remedy}"))
    }

    pub(crate) fn impossible(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), gravity: Gravity::Invalid }
    }

    pub(crate) fn pending(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), gravity: Gravity::Pending }
    }

    pub(crate) fn refused(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), gravity: Gravity::Refused }
    }

    /// One CamelCase word.
    pub fn reason(&self) -> &'static str {
        self.reason
    }

    /// The cause, and the remedy if there is one.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Whether it should pass by itself.
    pub fn is_pending(&self) -> bool {
        self.gravity == Gravity::Pending
    }

    /// Whether a URL that was published earlier has stopped working.
    pub fn voids_url(&self) -> bool {
        self.gravity == Gravity::Refused
    }

    /// Stalls the resource: at once, or for a wait once it has lasted a minute.
    pub fn report<O: Operator>(&self, plan: &mut Plan<O>) {
        let stall = Stall::new(self.reason, &self.message);
        if self.is_pending() { plan.stall_after(PATIENCE, stall) } else { plan.stall(stall) }
    }
}

impl From<Setback> for Stall {
    fn from(setback: Setback) -> Self {
        Self::new(setback.reason, setback.message)
    }
}
