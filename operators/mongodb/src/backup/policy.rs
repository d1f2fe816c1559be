//! The operator for `MongoDBBackupPolicy`.

use std::time::Duration;

use evenkeel::{Definition, Kind, Observed, Operator, Plan, Quantity, Resource, Stall};
use evenkeel_blocks::build::{self, amounts, default, mount};
use evenkeel_blocks::json::{name, seniority};
use evenkeel_blocks::parse_duration;
use evenkeel_blocks::pod::locked_down;
use evenkeel_blocks::spec::{given, require};
use k8s_openapi::api::core::v1::{Container, ResourceRequirements};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::WorkerDriver;
use super::pod::Worker;
use super::spec::{PolicySpec, Verify};
use super::{POLICY, block, describe};
use crate::MongoDb;
use crate::layout::DEFAULT_PORT;
use crate::worker::{Report, Set, Upkeep, VERIFY_SECONDS, Work, format_time, parse_schedule};

const VERIFIED: &str = "Verified";
const FROM_GAUGE: &str = "mongodb_backup_restorable_from_timestamp_seconds";
const UNTIL_GAUGE: &str = "mongodb_backup_restorable_until_timestamp_seconds";
const LAST_GAUGE: &str = "mongodb_backup_last_timestamp_seconds";
const VERIFIED_GAUGE: &str = "mongodb_backup_verified";
const SHORTEST_KEEP: Duration = Duration::from_secs(60);
const SCHEDULE_REMEDY: &str = "write five fields as in a CronJob, such as \"0 2 * * *\", which is 02:00 UTC";

/// The operator for `MongoDBBackupPolicy`.
#[derive(Clone, Debug, Default)]
pub struct Policies(pub(crate) MongoDb);

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    /// The id of the newest backup. `evenkeel backups` shows all of them, and the times that can be restored.
    last_backup: Option<String>,
    last_backup_time: Option<String>,
}

impl Operator for Policies {
    type Spec = PolicySpec;
    type Status = Status;
    type Driver = WorkerDriver;

    fn definition(&self) -> Definition {
        super::definition(POLICY, &self.0)
            .children([Kind::CRON_JOB])
            .neighbours([POLICY])
            .gauge(FROM_GAUGE, "Where the newest window that can be restored begins")
            .gauge(UNTIL_GAUGE, "Where that window ends; 0 if there is none, or if the worker does not answer")
            .gauge(LAST_GAUGE, "When the newest backup ended")
            .gauge(VERIFIED_GAUGE, "1 if the last verification passed, and 0 if it failed")
            .conditions([VERIFIED])
            .short_name("mdbbp")
            .column("Set", ".spec.set")
            .column("Schedule", ".spec.schedule")
            .column("Last backup", ".status.lastBackupTime")
    }

    fn plan(
        &self,
        resource: &Resource<PolicySpec>,
        observed: &Observed,
        report: &Option<Report>,
        plan: &mut Plan<Self>,
    ) -> Result<(), Stall> {
        let spec = &resource.spec;
        publish(plan, spec, report.as_ref());
        require(parse_schedule(&spec.schedule).is_some(), "spec.schedule", SCHEDULE_REMEDY)?;
        let keep =
            given(&spec.keep).map(parse_duration).transpose().map_err(|remedy| Stall::invalid("spec.keep", remedy))?;
        require(
            keep.is_none_or(|keep| keep >= SHORTEST_KEEP),
            "spec.keep",
            "write at least 1m, or remove it to keep all",
        )?;
        let worker = Worker::new(&self.0, resource, observed, (&spec.set, &spec.storage, &spec.pod))?;
        refuse_shared_prefix(resource, observed)?;
        if let Some(verify) = &spec.verify {
            want_verification(plan, &format!("{}-verify", resource.name), verify, &worker)?;
        }
        let work = Work::Policy(Upkeep {
            schedule: spec.schedule.clone(),
            keep_seconds: keep.map(|keep| keep.as_secs()),
            verify_schedule: spec.verify.as_ref().map(|verify| verify.schedule.clone()),
        });
        let report = worker.want(plan, observed, &format!("{}-policy", resource.name), work, report)?;

        report.stream_failure.iter().chain(&report.failure).for_each(|failure| block(plan, failure));
        if !report.is_protected {
            plan.wait("BackingUp", describe(report.progress.as_ref()));
        }
        Ok(())
    }
}

/// The worker keeps other sets out. Two policies of one set would delete what the other still needs.
fn refuse_shared_prefix(resource: &Resource<PolicySpec>, observed: &Observed) -> Result<(), Stall> {
    let shares = |other: &&Value| {
        PolicySpec::deserialize(&other["spec"]).is_ok_and(|other| other.storage.is_same_place(&resource.spec.storage))
    };
    let oldest = observed.neighbours(POLICY).filter(shares).min_by_key(|policy| seniority(policy));
    match oldest.map(name).filter(|holder| *holder != resource.name) {
        Some(holder) => {
            Err(Stall::new("PrefixTaken", format!("spec.storage: the policy {holder} has this prefix; choose another")))
        }
        None => Ok(()),
    }
}

/// What the bucket holds is reported even if the spec is then refused.
fn publish(plan: &mut Plan<Policies>, spec: &PolicySpec, report: Option<&Report>) {
    let listing = report.map(|report| &report.listing);
    let window = listing.and_then(|listing| listing.windows.last());
    plan.gauge(UNTIL_GAUGE, &[], window.map_or(0, |window| window.until.into()));
    window.into_iter().for_each(|window| plan.gauge(FROM_GAUGE, &[], window.from.into()));
    if let Some(last) = listing.and_then(|listing| listing.backups.last()) {
        plan.gauge(LAST_GAUGE, &[], last.time().into());
        plan.status = Status { last_backup: Some(last.id.clone()), last_backup_time: Some(format_time(last.time())) };
    }
    match listing.and_then(|listing| listing.verification.as_ref()) {
        _ if spec.verify.is_none() => plan.omit_condition(VERIFIED),
        Some(last) => {
            plan.gauge(VERIFIED_GAUGE, &[], last.is_good.into());
            plan.condition(VERIFIED, last.is_good, if last.is_good { "Restored" } else { "Failed" }, &last.message);
        }
        None => {}
    }
}

/// The scratch set is one mongod beside the worker. It has no logins, and listens only within their pod.
fn want_verification(plan: &mut Plan<Policies>, name: &str, verify: &Verify, worker: &Worker<'_>) -> Result<(), Stall> {
    require(parse_schedule(&verify.schedule).is_some(), "spec.verify.schedule", SCHEDULE_REMEDY)?;
    let size = given(&verify.size).unwrap_or(&worker.target.size);
    require(Quantity::from_json(&size.into()).is_some(), "spec.verify.size", "write an amount such as 100Gi")?;
    let seeds = vec![format!("127.0.0.1:{DEFAULT_PORT}")];
    let scratch = Set { name: "scratch".to_owned(), seeds, keyfile: None, authorities: None };
    // Whatever expires here would seem to be missing.
    let command = "mongod --replSet=scratch --bind_ip=127.0.0.1 --nounixsocket --dbpath=/scratch --quiet \
                   --wiredTigerCacheSizeGB=0.5 --setParameter=ttlMonitorEnabled=false";
    let mongod = Container {
        name: "mongod".to_owned(),
        image: Some(worker.target.image.clone()),
        command: Some(command.split_whitespace().map(str::to_owned).collect()),
        restart_policy: Some("Always".to_owned()),
        resources: Some(ResourceRequirements { requests: amounts([("cpu", "100m"), ("memory", "1Gi")]), ..default() }),
        security_context: Some(locked_down()),
        volume_mounts: Some(vec![mount("scratch", "/scratch")]),
        ..default()
    };
    let claim = build::claim("", given(&verify.storage_class_name), size).spec;
    let mut template = worker.template(name, Work::Verify { scratch });
    let pod = &mut template["spec"];
    (pod["initContainers"], pod["restartPolicy"]) = (json!([mongod]), "Never".into());
    let volume = json!({"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": claim}}});
    pod["volumes"].as_array_mut().into_iter().for_each(|volumes| volumes.push(volume.clone()));
    // Its claim has a copy of all the data, and goes only with its pod.
    let job = json!({"spec": {
        "backoffLimit": 0,
        "activeDeadlineSeconds": VERIFY_SECONDS,
        "ttlSecondsAfterFinished": 600,
        "template": template,
    }});
    let spec = json!({"schedule": verify.schedule.trim(), "timeZone": "Etc/UTC", "concurrencyPolicy": "Forbid", "jobTemplate": job});
    plan.want(Kind::CRON_JOB, name, json!({"spec": spec}));
    Ok(())
}
