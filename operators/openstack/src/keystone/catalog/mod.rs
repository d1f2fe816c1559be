//! The catalog, kept through Keystone's own API. That is reached at its internal endpoint, so no route is needed.

pub mod endpoint;
pub mod former_users;
pub mod service;
pub mod session;

use std::time::Duration;

use evenkeel::{Blocked, Kind, Observed, Operator, Plan};
use evenkeel_blocks::json::is_terminating;

use crate::checks::{Outcome, reply};
use crate::deletion;
use crate::kinds::KEYSTONE_API;
pub use endpoint::Endpoints;
pub use service::Services;
use session::{Access, Error};

/// How soon a change that someone made in the catalog is noticed.
const RECHECK: Duration = Duration::from_secs(300);

/// What Keystone said, or why it did not. `None` is a Keystone that was not asked.
pub type Report<T> = Option<Result<T, Error>>;

fn answer<'a, O: Operator, T>(observed: &Observed, report: &'a Report<T>, plan: &mut Plan<O>) -> Outcome<&'a T> {
    Access::find(observed)?;
    reply(plan, "Keystone", report).inspect(|_| plan.recheck(RECHECK))
}

/// As [`answer`], for a cleanup. It gives up on a Keystone that is going, and does not wait for one if it never
/// `registered` anything.
fn answer_for_cleanup<'a, O: Operator, T>(
    observed: &Observed,
    (kind, name): (Kind, &str),
    report: &'a Report<T>,
    registered: bool,
    plan: &mut Plan<O>,
) -> Option<&'a T> {
    // A control plane deletes Keystone only after us.
    let is_lost = deletion::is_teardown(observed) && Access::find(observed).is_err();
    if is_lost || observed.neighbours(KEYSTONE_API).all(is_terminating) {
        return None;
    }
    deletion::wait_for_finalizers(observed, kind, name).map_err(|held| plan.block(held)).ok()?;
    match answer(observed, report, plan) {
        Err(blocked) if registered => {
            let message = format!("the catalog must be cleaned first, or Keystone deleted: {}", blocked.message());
            plan.block(Blocked::pending("Unreachable", message));
            None
        }
        answer => answer.ok(),
    }
}
