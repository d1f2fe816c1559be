//! `MongoDBBackupPolicy`, `MongoDBBackup` and `MongoDBRestore`.
//!
//! Each runs one [worker](crate::worker) and passes on what it reports. Deleting one stops its worker, and deletes nothing
//! from the bucket.

mod once;
mod pod;
mod policy;
mod restore;
mod set;
mod spec;
mod storage;
#[cfg(test)]
mod tests;

use std::time::Duration;

use evenkeel::{Blocked, Definition, Kind, Operator, Plan};
use evenkeel_blocks::spec::name_rule;

use crate::MongoDb;
use crate::worker::{Failure, Progress, Report};
pub use once::Backups;
pub use policy::Policies;
pub use restore::Restores;

const VERSION: &str = "evenkeel.dev/v1alpha1";
/// The kind that [`Policies`] serves.
pub const POLICY: Kind = Kind::new(VERSION, "MongoDBBackupPolicy", "mongodbbackuppolicies");
/// The kind that [`Backups`] serves.
pub const BACKUP: Kind = Kind::new(VERSION, "MongoDBBackup", "mongodbbackups");
/// The kind that [`Restores`] serves.
pub const RESTORE: Kind = Kind::new(VERSION, "MongoDBRestore", "mongodbrestores");
/// Asking a worker costs no API request.
const POLL: Duration = Duration::from_secs(2);
/// A CronJob's name has at most 52 characters, and one ends in `-verify`.
const MAX_NAME: usize = 45;

type WorkerDriver = evenkeel_blocks::worker::WorkerDriver<Report>;

/// What the three have in common.
fn definition(kind: Kind, settings: &MongoDb) -> Definition {
    Definition::new(kind)
        .own_image(settings.own_image.clone())
        .children([Kind::DEPLOYMENT])
        .pods()
        .inputs([Kind::SECRET])
        .neighbours([crate::KIND])
        .rule_on_create(&name_rule(MAX_NAME), &format!("metadata.name: {}", name_remedy()))
}

fn name_remedy() -> String {
    format!("choose at most {MAX_NAME} lower-case letters, digits and hyphens, starting with a letter")
}

/// The worker tries again whatever the failure, so a stall clears by itself once its cause does.
fn block<O: Operator>(plan: &mut Plan<O>, failure: &Failure) {
    let (reason, message) = (failure.reason.name(), &failure.message);
    plan.block(if failure.reason.may_pass() {
        Blocked::pending(reason, message)
    } else {
        Blocked::stall(reason, message)
    });
}

/// In tenths, so that work of any length costs few status writes.
fn describe(progress: Option<&Progress>) -> String {
    match progress.map(|progress| (&progress.stage, progress.percent.unwrap_or(0) / 10)) {
        None => "the worker is starting".to_owned(),
        Some((stage, 0)) => stage.clone(),
        Some((stage, tenths)) => format!("{stage}: {tenths}0%"),
    }
}
