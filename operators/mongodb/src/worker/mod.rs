//! The process that moves a backup's data, in a pod of its own. It has no access to Kubernetes.
//!
//! All that it must remember is in the bucket or in the set that it restores into, so it can be killed at any moment.

mod archive;
mod bucket;
mod catalog;
mod dump;
mod failure;
mod inventory;
mod lease;
mod mongo;
mod oplog;
mod policy;
mod position;
mod replay;
mod report;
mod restore;
mod retention;
mod selection;
mod target;
mod task;
#[cfg(test)]
mod tests;
mod tools;
mod verify;

use std::io;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use evenkeel_blocks::worker::{PORT, listen};

pub use archive::{Archive, Manifest};
pub(crate) use bucket::{KEY_REMEDY, parse_key};
pub use failure::{Failure, Reason};
pub use inventory::{Listing, Window};
pub(crate) use policy::{VERIFY_SECONDS, parse_schedule};
pub use position::format_time;
use report::Reporter;
pub use report::{Outcome, Progress, Report, Verification};
pub(crate) use selection::{Scope, Selection};
pub use task::{Provider, Store};
pub(crate) use task::{Request, Set, Task, Upkeep, Work};

/// The subcommand of `evenkeel` that must call [`run`].
pub const SUBCOMMAND: &str = "mongodb-worker";
const FIRST_PAUSE: Duration = Duration::from_secs(2);

/// Why a worker ended.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It was started wrongly.
    #[error("the task cannot be read")]
    Task(#[from] serde_json::Error),
    /// It cannot serve its report.
    #[error("cannot listen on port {PORT}")]
    Listen(#[from] io::Error),
    /// A backup did not prove good.
    #[error(transparent)]
    Verification(#[from] Failure),
}

/// Carries out a task that the operator wrote. Only a verification ends: the others report until they are stopped.
pub async fn run(task: &str) -> Result<(), Error> {
    let (task, reporter) = (serde_json::from_str::<Task>(task)?, Reporter::default());
    let work = async {
        match &task.work {
            Work::Policy(upkeep) => policy::run(&task, upkeep, &reporter).await,
            Work::Backup { name, uid } => until_done(&reporter, || dump::on_request(&task, name, uid, &reporter)).await,
            Work::Restore(request) => until_done(&reporter, || restore::attempt(&task, request, &reporter)).await,
            Work::Verify { scratch } => return Ok(verify::run(&task, scratch, &reporter).await?),
        }
        std::future::pending().await
    };
    tokio::select! { outcome = work => outcome, outcome = serve(reporter.clone()) => Ok(outcome?) }
}

async fn until_done<F: Future<Output = Result<Outcome, Failure>>>(reporter: &Reporter, attempt: impl Fn() -> F) {
    let mut pause = FIRST_PAUSE;
    let outcome = loop {
        match attempt().await {
            Ok(outcome) => break outcome,
            Err(failure) => {
                let longest = failure.reason.longest_pause();
                reporter.fail(failure);
                tokio::time::sleep(pause.min(longest)).await;
                pause = pause.min(longest) * 2;
            }
        }
    };
    reporter.update(|report| (report.outcome, report.failure, report.progress) = (Some(outcome), None, None));
}

async fn serve(reporter: Reporter) -> io::Result<()> {
    let router = Router::new().route("/", get(move || std::future::ready(reporter.to_json())));
    axum::serve(listen().await?, router).await
}
