//! Turns actions into requests, and their replies into a newer snapshot.

use std::time::Instant;

use kube::api::PropagationPolicy;
use serde_json::{Value, json};
use tracing::debug;

use super::action::{Action, Write};
use super::compare::{differences, fingerprint};
use super::decide::Now;
use super::executor::{Executor, Failure};
use super::intent::mark;
use super::snapshot::Snapshot;
use super::{ownership, recreate, template};
use crate::api::{Gate, PodLabel};
use crate::object::{ApiError, Event, Kind, Live, Reference, Request, Role, Target, names};

/// Carries out actions until one fails, and says whether any of them wrote.
///
/// A failure that concerns one child becomes part of the snapshot, so that the next round can go on without that child.
/// Any other ends the pass.
pub async fn execute(
    actions: Vec<Action>,
    snapshot: &mut Snapshot<'_>,
    executor: &mut dyn Executor,
) -> Result<bool, Failure> {
    let mut has_written = false;
    for action in actions {
        let (subject, verb) = (action.subject(), action.verb());
        let is_create = matches!(action, Action::Create(_));
        let is_read = matches!(action, Action::Get(_) | Action::DryRun(..) | Action::ConfirmResource);
        let Err(error) = perform(action, snapshot, executor).await else {
            has_written |= !is_read;
            continue;
        };
        let Some(child) = subject else { return Err(Failure::new(format!("{verb} the resource"), &error)) };
        match error {
            // It is there after all, so the plan was made without knowing something.
            ApiError::Conflict if is_create => {
                let found = snapshot.fetch(&child, executor).await;
                if !found.map_err(|error| Failure::new(format!("read {child}"), &error))? {
                    return Err(Failure::Stale);
                }
            }
            ApiError::Gone if is_create && child.name.contains('/') => _ = snapshot.failed.insert(child, (verb, error)),
            ApiError::Gone | ApiError::Conflict | ApiError::Throttled => return Err(Failure::Stale),
            _ => _ = snapshot.failed.insert(child, (verb, error)),
        }
        break;
    }
    Ok(has_written)
}

async fn perform(action: Action, snapshot: &mut Snapshot<'_>, executor: &mut dyn Executor) -> Result<(), ApiError> {
    let home = snapshot.id.namespace();
    match action {
        Action::Get(child) => _ = snapshot.fetch(&child, executor).await?,
        Action::DryRun(child, body) => {
            let request = Request::Apply { body: &body, over: Some(snapshot.child(&child)?), dry_run: true };
            let reply = executor.send(Target::new(Role::Child, &child, home), request).await;
            snapshot.dry_runs.insert(child, reply.ok());
        }
        Action::ConfirmResource => snapshot.confirm_resource(executor).await?,
        Action::Create(write) | Action::Apply(write) => apply(write, snapshot, executor).await?,
        Action::Adopt(write) => adopt(write, snapshot, executor).await?,
        Action::Recreate { child, successor, propagation } => {
            dry_run_create(&child, &successor, home, executor).await?;
            if child.kind == Kind::STATEFUL_SET {
                drop_record(&child, snapshot, executor).await?;
                let body = recreate::record(&child, snapshot.child(&child)?, &snapshot.stamp());
                snapshot.state.stateful_sets.insert(child.clone(), snapshot.child(&child)?.folded());
                let name = recreate::record_name(&child);
                executor
                    .send(Target::new(Role::Other, &name, home), Request::Create { body: &body, dry_run: false })
                    .await?;
            }
            delete(&child, propagation, snapshot, executor).await?;
            snapshot.state.deleted.insert(child.clone());
            snapshot.failed.remove(&child);
            let message = format!("deleted {child}, which cannot change, to make it anew");
            executor.record(Event::normal("Recreating", message)).await;
        }
        Action::HandBack(child, changes) => {
            drop_record(&child, snapshot, executor).await?;
            patch(child, &changes, snapshot, executor).await?;
        }
        Action::Patch(child, changes) => patch(child, &changes, snapshot, executor).await?,
        Action::Delete { child, propagation, event } => {
            let is_gone = delete(&child, propagation, snapshot, executor).await?;
            snapshot.state.forget_child(&child);
            snapshot.state.deleted.extend(is_gone.then_some(child));
            if let Some(event) = event {
                executor.record(event).await;
            }
        }
        Action::SetMetadata(field, value) => {
            let request = Request::SetMetadata { over: &snapshot.resource, field, value: &value };
            snapshot.resource = executor.send(snapshot.target(Role::Resource), request).await?;
        }
        Action::SetGate(Gate { pod, condition, open }) => {
            let status = if open { "True" } else { "False" };
            let condition =
                json!({"type": condition, "status": status, "lastTransitionTime": Now::read().to_rfc3339()});
            let request = Request::SetPodCondition { uid: &pod.uid, condition: &condition };
            let reply = executor.send(Target::new(Role::Pod, &pod.reference(), home), request).await?;
            snapshot.observed.pods.retain(|live| live.name() != pod.name);
            snapshot.observed.pods.push(reply);
        }
        Action::SetPodLabel(PodLabel { pod, key, is_set }) => {
            let live = snapshot.observed.pods.iter_mut().find(|live| live.name() == pod).ok_or(ApiError::Gone)?;
            let patch = json!({"metadata": {"labels": {key: is_set.then_some("true")}}});
            let request = Request::Merge { version: live.version(), patch: &patch };
            *live = executor.send(Target::new(Role::Pod, &Reference::new(Kind::POD, pod), home), request).await?;
        }
    }
    Ok(())
}

async fn apply(write: Write, snapshot: &mut Snapshot<'_>, executor: &mut dyn Executor) -> Result<(), ApiError> {
    let Write { child, body, in_sync, rivals, restart, mut events } = write;
    let over = snapshot.observed.children.get(&child);
    let target = Target::new(Role::Child, &child, snapshot.id.namespace());
    let live = executor.send(target, Request::Apply { body: &body, over, dry_run: false }).await?;
    debug!(%child, "applied");

    if let Some(reason) = restart.filter(|_| over.is_some_and(|over| template::of(over) != template::of(&live))) {
        events.push(Event::normal("Restart", format!("{child} gets new pods: {reason}")));
    }
    // Admission seldom touches these, and they seldom change afterwards. If both happen, it costs one dry run.
    let is_inert = over.is_none()
        && live.meta.live_hash != 0
        && [Kind::CONFIG_MAP, Kind::SECRET, Kind::SERVICE].contains(&child.kind);
    let by_admission = if is_inert { Vec::new() } else { differences(&body, &live) };
    let admitted = (!by_admission.is_empty()).then(|| fingerprint(&by_admission));

    snapshot.observed.children.insert(child.clone(), live);
    snapshot.unwatched.remove(&child);
    snapshot.dry_runs.remove(&child);
    snapshot.state.deleted.remove(&child);
    snapshot.state.admitted.remove(&child);
    if let Some(in_sync) = in_sync {
        snapshot.note_in_sync(&child, in_sync, admitted);
    }
    if let Some(rivals) = rivals {
        snapshot.state.note_repair(child, rivals, Instant::now());
    }
    for event in events {
        executor.record(event).await;
    }
    Ok(())
}

async fn adopt(mut write: Write, snapshot: &mut Snapshot<'_>, executor: &mut dyn Executor) -> Result<(), ApiError> {
    let (child, home) = (&write.child, snapshot.id.namespace());
    let over = snapshot.child(child)?;
    if snapshot.definition.pods && child.kind == Kind::STATEFUL_SET {
        // Pods that someone else's template made lack our marks, so they could be neither seen nor replaced.
        let mut marks = Value::Null;
        mark(&mut marks["metadata"], snapshot.id);
        for ordinal in 0..over.json()["spec"]["replicas"].as_u64().unwrap_or(1) {
            let pod = Reference::new(Kind::POD, format!("{}-{ordinal}", child.name));
            let target = Target::new(Role::Other, &pod, home);
            let is_unmarked = |pod: &Live| pod.metadata()["labels"][names::MANAGED_BY] != names::MANAGER;
            if let Some(pod) = executor.get(target).await?.filter(is_unmarked) {
                executor.send(target, Request::Merge { version: pod.version(), patch: &marks }).await?;
            }
        }
    }
    let request =
        Request::SetMetadata { over, field: "managedFields", value: &ownership::transferred(child.kind, over) };
    let transferred = executor.send(Target::new(Role::Other, child, home), request).await?;
    snapshot.observed.children.insert(child.clone(), transferred);
    write.events.insert(0, Event::normal("Adopted", format!("took over {child}")));
    apply(write, snapshot, executor).await
}

async fn patch(
    child: Reference,
    patch: &Value,
    snapshot: &mut Snapshot<'_>,
    executor: &mut dyn Executor,
) -> Result<(), ApiError> {
    let request = Request::Merge { version: snapshot.child(&child)?.version(), patch };
    let reply = executor.send(Target::new(Role::Child, &child, snapshot.id.namespace()), request).await?;
    snapshot.observed.children.insert(child, reply);
    Ok(())
}

/// Says whether the child is gone already.
async fn delete(
    child: &Reference,
    propagation: PropagationPolicy,
    snapshot: &mut Snapshot<'_>,
    executor: &mut dyn Executor,
) -> Result<bool, ApiError> {
    let live = snapshot.observed.children.get_mut(child).ok_or(ApiError::Gone)?;
    let is_gone = executor.delete(Target::new(Role::Child, child, snapshot.id.namespace()), live, propagation).await?;
    live.meta.terminating = true;
    Ok(is_gone)
}

/// Fails if `body` could not be created once the object that has its name is gone.
async fn dry_run_create(
    child: &Reference,
    body: &Value,
    home: &str,
    executor: &mut dyn Executor,
) -> Result<(), ApiError> {
    match executor.send(Target::new(Role::Other, child, home), Request::Create { body, dry_run: true }).await {
        // The name is looked at last, and the old object still counts against a quota.
        Ok(_) | Err(ApiError::Conflict) => Ok(()),
        Err(ApiError::Refused(why)) if why.code == 403 && why.is_built_in => Ok(()),
        Err(error) => Err(error),
    }
}

async fn drop_record(set: &Reference, snapshot: &Snapshot<'_>, executor: &mut dyn Executor) -> Result<(), ApiError> {
    if let Some(record) = snapshot.read_record(set, executor).await? {
        let name = recreate::record_name(set);
        executor
            .delete(Target::new(Role::Other, &name, snapshot.id.namespace()), &record, PropagationPolicy::Background)
            .await?;
    }
    Ok(())
}
