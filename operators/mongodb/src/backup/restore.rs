//! The operator for `MongoDBRestore`.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use evenkeel::{Blocked, Definition, Observed, Operator, Plan, Resource, Stall, keyed_digest};
use evenkeel_blocks::spec::{given, require};
use k8s_openapi::jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::RESTORE;
use super::WorkerDriver;
use super::once::outcome;
use super::pod::Worker;
use super::spec::{Names, RestoreSpec};
use crate::MongoDb;
use crate::validate::is_database;
use crate::worker::{Outcome, Report, Request, Scope, Selection, Work, format_time};

/// mongod's limit for a namespace, less the longest database's name.
const MAX_COLLECTION: usize = 190;
const MAX_ID: usize = 100;
/// Between the clocks of mongod and of the API server.
const SKEW: Duration = Duration::from_secs(60);

/// The operator for `MongoDBRestore`.
#[derive(Clone, Debug, Default)]
pub struct Restores(pub(crate) MongoDb);

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Status {
    /// The id of the backup that it began with, once it is done.
    backup: Option<String>,
    /// What the restored data is as of.
    time: Option<String>,
    /// A digest of what was asked for.
    request: Option<String>,
}

impl Operator for Restores {
    type Spec = RestoreSpec;
    type Status = Status;
    type Driver = WorkerDriver;

    fn definition(&self) -> Definition {
        super::definition(RESTORE, &self.0)
            .short_name("mdbr")
            .column("Set", ".spec.set")
            .column("As of", ".status.time")
    }

    fn plan(
        &self,
        resource: &Resource<RestoreSpec>,
        observed: &Observed,
        report: &Option<Report>,
        plan: &mut Plan<Self>,
    ) -> Result<(), Stall> {
        let (spec, request) = (&resource.spec, request(resource)?);
        let digest = request.digest.clone();
        if plan.status.request.is_none() {
            let worker = Worker::new(&self.0, resource, observed, (&spec.set, &spec.storage, &spec.pod))?;
            let name = format!("{}-restore", resource.name);
            let report = worker.want(plan, observed, &name, Work::Restore(request), report)?;
            let Outcome { backup, time, request } = outcome(plan, report, "Restoring")?.clone();
            plan.status = Status { backup: Some(backup), time: Some(format_time(time)), request: Some(request) };
        }
        if plan.status.request != Some(digest) {
            let message = "this restore is done, and its spec was changed afterwards; make a new MongoDBRestore";
            plan.block(Blocked::stall("AlreadyDone", message));
        }
        Ok(())
    }
}

fn request(Resource { name, uid, created, spec, .. }: &Resource<RestoreSpec>) -> Result<Request, Stall> {
    let parse = |text: &str| text.trim().parse::<Timestamp>().ok().filter(|time| time.subsec_nanosecond() == 0);
    let remedy = || Stall::invalid("spec.time", "write a whole second with its zone, such as \"2026-03-02T09:14:07Z\"");
    let time =
        given(&spec.time).map(|text| parse(text).and_then(|time| time.as_second().try_into().ok()).ok_or_else(remedy));
    let (time, backup) = (time.transpose()?, given(&spec.backup));
    // It would otherwise be carried out when that time has come, and nobody expects it any more.
    let is_past = |(time, created): (u32, SystemTime)| UNIX_EPOCH + Duration::from_secs(time.into()) <= created + SKEW;
    let remedy =
        "it is later than this resource, which asks to overwrite; check its zone, or make a new MongoDBRestore";
    require(!spec.overwrite || time.zip(*created).is_none_or(is_past), "spec.time", remedy)?;
    let is_id = |id: &str| id.len() <= MAX_ID && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    require(backup.is_none_or(is_id), "spec.backup", "write an id that `evenkeel backups` lists")?;

    let (from, renamed) = (scope("spec.only", spec.only.as_ref())?, scope("spec.as", spec.renamed.as_ref())?);
    require(spec.only.is_none() || from.database.is_some(), "spec.only.database", "name the database")?;
    let fits = (renamed.database.is_none() || from.database.is_some())
        && (renamed.collection.is_none() || from.collection.is_some());
    require(fits, "spec.as", "it can rename only a database or a collection that spec.only names")?;
    let into = Scope {
        database: renamed.database.or(from.database.clone()),
        collection: renamed.collection.or(from.collection.clone()),
    };
    let selection = Selection { from, into, ..Selection::default() };
    // Its digest is stored, so this must never change.
    let names = [&selection.from, &selection.into].map(|scope| [&scope.database, &scope.collection]);
    let asked = json!([spec.set, spec.storage.location(), time, backup, names]).to_string();
    Ok(Request {
        name: name.clone(),
        uid: uid.clone(),
        digest: keyed_digest(b"", asked.as_bytes()),
        time,
        backup: backup.map(str::to_owned),
        selection,
        overwrite: spec.overwrite,
    })
}

fn scope(field: &str, names: Option<&Names>) -> Result<Scope, Stall> {
    let (database, collection) = names.map_or((None, None), |names| (given(&names.database), given(&names.collection)));
    let fits = |name: &str| is_database(name) && !["admin", "config"].contains(&name);
    let remedy = "name a database other than admin, config and local, in under 64 bytes and without any of /\\. \"$";
    require(database.is_none_or(fits), &format!("{field}.database"), remedy)?;
    let fits = |name: &str| {
        name.len() <= MAX_COLLECTION
            && !name.starts_with("system.")
            && !name.contains(|c: char| c == '$' || c.is_control())
    };
    let remedy = format!("write the name of a collection, a view or a time series, in at most {MAX_COLLECTION} bytes");
    require(collection.is_none_or(fits), &format!("{field}.collection"), &remedy)?;
    Ok(Scope { database: database.map(str::to_owned), collection: collection.map(str::to_owned) })
}
