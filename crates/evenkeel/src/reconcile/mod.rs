//! From a resource to what should be done about it.
//!
//! [`pass`] is the one sequence, and [`decide`] the one reader of a plan. Nothing here does I/O but through an
//! [`Executor`], which is all that `run`, `plan`, `render` and `rehearse` do not share.

mod action;
mod budget;
mod children;
mod compare;
mod contest;
mod decide;
mod decode;
mod evaluate;
mod execute;
mod executor;
mod external;
mod fields;
mod intent;
mod keys;
mod need;
mod orphan;
mod ownership;
mod pass;
mod pending;
mod prune;
mod publish;
mod recreate;
mod refusal;
mod retained;
mod secrets;
mod settled;
mod snapshot;
mod state;
mod status;
mod steps;
mod template;
#[cfg(test)]
mod tests;

pub use action::Action;
pub use compare::differences;
pub use decide::{Now, decide};
pub use decode::decode;
pub use evaluate::plan_with_inputs;
pub use executor::{Executor, Failure};
pub use intent::{Division, normalize};
pub use pass::{Outcome, Reconciler, Registration};
pub use pending::change as pending_change;
pub use prune::is_prunable;
pub use retained::remove_retained;
pub use snapshot::Snapshot;
pub use state::ResourceState;
pub use status::{TAKING_STEP, own_conditions, own_status};
pub use steps::ask;
