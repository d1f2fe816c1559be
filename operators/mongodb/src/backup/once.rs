//! The operator for `MongoDBBackup`, and how work that is done once comes to its end.

use evenkeel::{Blocked, Definition, Observed, Operator, Plan, Resource, Stall, is_object_name};
use evenkeel_blocks::spec::require;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::WorkerDriver;
use super::pod::Worker;
use super::spec::{BackupSpec, PolicySpec};
use super::{BACKUP, POLICY, block, describe};
use crate::MongoDb;
use crate::worker::{Outcome, Report, Work, format_time};

/// The operator for `MongoDBBackup`.
#[derive(Clone, Debug, Default)]
pub struct Backups(pub(crate) MongoDb);

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Status {
    /// The backup's id, once it is whole. A restore can name it.
    backup: Option<String>,
    /// What its data is as of.
    time: Option<String>,
}

impl Operator for Backups {
    type Spec = BackupSpec;
    type Status = Status;
    type Driver = WorkerDriver;

    fn definition(&self) -> Definition {
        super::definition(BACKUP, &self.0)
            .neighbours([POLICY])
            .short_name("mdbb")
            .column("Policy", ".spec.policy")
            .column("Backup", ".status.backup")
    }

    fn plan(
        &self,
        resource: &Resource<BackupSpec>,
        observed: &Observed,
        report: &Option<Report>,
        plan: &mut Plan<Self>,
    ) -> Result<(), Stall> {
        if plan.status.backup.is_some() {
            return Ok(());
        }
        let name = &resource.spec.policy;
        require(is_object_name(name), "spec.policy", &format!("write the name of a {POLICY}"))?;
        let missing =
            || Blocked::pending("PolicyMissing", format!("spec.policy: this namespace has no {POLICY} {name}"));
        let policy = &observed.neighbour(POLICY, name).ok_or_else(missing)?["spec"];
        let refused =
            |_| Blocked::stall("PolicyRefused", format!("the spec of {POLICY} {name} is refused; see its status"));
        let PolicySpec { set, storage, pod, .. } = PolicySpec::deserialize(policy).map_err(refused)?;
        let worker = Worker::new(&self.0, resource, observed, (&set, &storage, &pod))?;
        let work = Work::Backup { name: resource.name.clone(), uid: resource.uid.clone() };
        let report = worker.want(plan, observed, &format!("{}-backup", resource.name), work, report)?;
        let Outcome { backup, time, .. } = outcome(plan, report, "BackingUp")?;
        plan.status = Status { backup: Some(backup.clone()), time: Some(format_time(*time)) };
        Ok(())
    }
}

/// The worker goes in a later pass, once status has its outcome. If that is ever lost, a new worker finds the work done.
pub fn outcome<'r, O: Operator>(
    plan: &mut Plan<O>,
    report: &'r Report,
    reason: &'static str,
) -> Result<&'r Outcome, Blocked> {
    report.failure.iter().for_each(|failure| block(plan, failure));
    report.outcome.as_ref().ok_or_else(|| Blocked::wait(reason, describe(report.progress.as_ref())))
}
