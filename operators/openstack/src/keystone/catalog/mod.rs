//! The catalog, kept through Keystone's own API. That is reached at its internal endpoint, so no route is needed.

mod endpoint;
mod former_users;
#[cfg(test)]
pub mod model;
mod service;
mod session;

use std::time::Duration;

use evenkeel::{Blocked, Kind, Observed, Operator, Plan};
use evenkeel_blocks::json::is_terminating;

use crate::checklist::{Outcome, requested};
use crate::deletion;
use crate::kinds::KEYSTONE_API;
pub use endpoint::Endpoints;
pub use service::Services;
use session::{Access, Step};

/// How soon a change that someone made in the catalog is noticed.
const RECHECK: Duration = Duration::from_secs(300);

/// What Keystone said, or why it did not. `None` is a Keystone that was not asked.
type Report<T> = Option<Result<T, String>>;

fn answer<'a, O: Operator, T>(observed: &Observed, report: &'a Report<T>, plan: &mut Plan<O>) -> Outcome<&'a T> {
    Access::find(observed)?;
    match report {
        Some(Ok(answer)) => {
            plan.recheck(RECHECK);
            Ok(answer)
        }
        Some(Err(error)) => {
            plan.recheck_soon();
            Err(Blocked::pending("Unreachable", format!("cannot ask Keystone: {error}")))
        }
        None => Err(requested("waiting for Keystone".to_owned())),
    }
}

/// As [`answer`], for a cleanup. It gives up on a Keystone that is going, and does not wait for one if it never
/// `registered` anything.
fn last_answer<'a, O: Operator, T>(
    observed: &Observed,
    (kind, name): (Kind, &str),
    report: &'a Report<T>,
    registered: bool,
    plan: &mut Plan<O>,
) -> Option<&'a T> {
    // A control plane deletes Keystone only after us.
    let is_lost: bool = deletion::is_teardown(observed) && Access::find(observed).is_err();
    if is_lost || observed.neighbours(KEYSTONE_API).all(is_terminating) {
        return None;
    }
    deletion::unheld(observed, kind, name).map_err(|held| plan.block(held)).ok()?;
    match answer(observed, report, plan) {
        Err(blocked) if registered => {
            let message: String =
                format!("the catalog must be cleaned first, or Keystone deleted: {}", blocked.message());
            plan.block(Blocked::pending("Unreachable", message));
            None
        }
        answer => answer.ok(),
    }
}

fn take<O: Operator>(plan: &mut Plan<O>, step: Step) -> Blocked
where
    O::Driver: evenkeel::Driver<O::Spec, Step = Step>,
{
    let waiting = requested(step.to_string());
    plan.step(step);
    waiting
}
