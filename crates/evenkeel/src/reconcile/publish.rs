//! What a pass tells the world: status, Events and the log.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::Value;
use tracing::info;

use super::decide::Now;
use super::executor::{Executor, Failure};
use super::external;
use super::snapshot::Snapshot;
use super::status::{self, CONTESTED, TAKING_STEP, UNSUPPORTED_FIELDS, is_shown};
use crate::api::{Condition, State, StatusReport, Verdict};
use crate::object::{Event, Kind, Live, Reference, Request, Role, listed, names, quick_hash};

/// How long a resource's first status, or its first since it was deleted, may be held back.
const GRACE: Duration = Duration::from_secs(5);

/// What status should say.
pub struct Summary<'a> {
    pub verdict: &'a Verdict,
    /// The status and reason of the `Ready` condition.
    pub ready: (Option<bool>, &'static str),
    pub own_fields: Value,
    pub report: &'a mut StatusReport,
    /// Whether the pass failed, and so may not know of every child.
    pub has_failed: bool,
}

/// Whether status can wait. In a burst of new or deleted resources, most "on its way" is replaced within moments, and
/// each write of it would cost the server more than a child does.
pub fn may_wait(
    verdict: &Verdict,
    report: &mut StatusReport,
    snapshot: &mut Snapshot<'_>,
    executor: &dyn Executor,
) -> bool {
    let is_new = !snapshot.definition.is_external && snapshot.resource.json()["status"]["observedGeneration"].is_null();
    let phase = match (snapshot.resource.is_terminating(), is_new) {
        _ if verdict.state != State::Reconciling || !report.events.is_empty() || !executor.has_backlog() => {
            return false;
        }
        (true, _) => "deleted",
        (_, true) => "new",
        _ => return false,
    };
    let left = GRACE.checked_sub(snapshot.state.unreported.extend(phase, Instant::now()));
    left.inspect(|left| report.recheck(*left)).is_some()
}

/// Writes status if it has changed.
pub async fn publish(
    summary: Summary<'_>,
    snapshot: &mut Snapshot<'_>,
    executor: &mut dyn Executor,
) -> Result<(), Failure> {
    let now = Now::read();
    let contested = contested(snapshot, summary.report, now);
    if snapshot.definition.is_external {
        return annotate(summary, snapshot, executor, now).await;
    }
    let Summary { verdict, ready, own_fields, report, has_failed } = summary;
    let Snapshot { definition, resource, .. } = &*snapshot;
    let mut conditions = status::standard_conditions(verdict, ready);
    conditions.extend(
        status::own_conditions(definition, report).chain(status::unsupported(&report.unsupported)).chain(contested),
    );
    let children = inventory(snapshot, has_failed);
    let mut status =
        status::compose(resource, own_fields, &conditions, &definition.conditions, children, &now.to_rfc3339());
    if definition.has_severities {
        status::add_severities(&mut status, &definition.conditions, verdict);
    }
    if status == resource.json()["status"] {
        return Ok(());
    }
    let reply =
        executor.send(snapshot.target(Role::Status), Request::SetStatus { over: resource, status: &status }).await;
    let before =
        std::mem::replace(&mut snapshot.resource, reply.map_err(|error| Failure::new("write status", &error))?);
    let said_so = before.condition("Ready").is_some_and(|ready| ready["message"] == verdict.message());
    for event in report.events.drain(..).chain(announce(verdict, &before, said_so)) {
        executor.record(event).await;
    }
    Ok(())
}

/// As [`publish`], for a resource of someone else's kind.
async fn annotate(
    Summary { verdict, own_fields, report, has_failed, .. }: Summary<'_>,
    snapshot: &mut Snapshot<'_>,
    executor: &mut dyn Executor,
    now: Now,
) -> Result<(), Failure> {
    let children = inventory(snapshot, has_failed);
    let wanted = external::annotations(&snapshot.resource, own_fields, verdict, &report.unsupported, &children);
    if wanted == snapshot.resource.metadata()["annotations"].as_object().cloned().unwrap_or_default() {
        return Ok(());
    }
    // Having to write the same again means that the resource's own controller takes our annotations off.
    let (itself, hash) = (Reference::new(snapshot.definition.kind, snapshot.id.name()), quick_hash(&wanted));
    let is_undone = snapshot.state.annotated == hash;
    if let Some(pause) = snapshot.state.repair_pause(&itself, now.instant).filter(|_| is_undone) {
        report.recheck(pause);
        return Ok(());
    }
    let request = Request::SetMetadata { over: &snapshot.resource, field: "annotations", value: &wanted.into() };
    let reply = executor.send(snapshot.target(Role::Status), request).await;
    let before =
        std::mem::replace(&mut snapshot.resource, reply.map_err(|error| Failure::new("write annotations", &error))?);
    snapshot.state.annotated = hash;

    let event = match (verdict.state, &report.unsupported[..]) {
        _ if is_undone => {
            snapshot.state.note_repair(itself.clone(), BTreeSet::new(), now.instant);
            Some(Event::warning("Repaired", format!("restored our annotations on {itself}")))
        }
        _ if before.annotation(names::STATUS) == snapshot.resource.annotation(names::STATUS) => None,
        // With no conditions to look at, each new cause of a stall gets an Event.
        (State::Stalled, _) => Some(Event::warning(verdict.reason(), verdict.message())),
        (State::Ready, fields @ [_, ..]) => {
            Some(Event::warning(UNSUPPORTED_FIELDS, format!("these have no effect: {}", listed(fields, 30))))
        }
        _ => announce(verdict, &before, false),
    };
    for event in report.events.drain(..).chain(event) {
        executor.record(event).await;
    }
    Ok(())
}

/// The Event for a transition that ends a wait. Any other is only logged. `said_so` is whether the message is the same.
fn announce(verdict: &Verdict, before: &Live, said_so: bool) -> Option<Event> {
    let (reason, message) = (verdict.reason(), verdict.message());
    match verdict.state {
        _ if is_shown(verdict, before) && said_so => {}
        // A stall whose details keep changing must not flood the Events.
        State::Stalled if is_shown(verdict, before) => info!(reason, "{message}"),
        State::Stalled => return Some(Event::warning(reason, message)),
        State::Resting => return Some(Event::normal(reason, message)),
        State::Ready => return Some(Event::normal("Ready", "all is as the spec asks")),
        // A step is logged once it is taken.
        State::Reconciling if reason == TAKING_STEP => {}
        State::Reconciling => info!(reason, "{message}"),
    }
    None
}

/// The live children. One that is not known to be gone stays listed, so that it is looked for again.
fn inventory(snapshot: &Snapshot<'_>, has_failed: bool) -> Vec<String> {
    let unsure = snapshot.listed.iter().filter(|child| {
        let is_being_restored = snapshot.state.contests.contains_key(child);
        // The list is the only proof that a Secret has existed, and so that its keys must not be made afresh.
        let is_missed = child.kind == Kind::SECRET && snapshot.has_existed(child);
        is_being_restored || is_missed || has_failed || !snapshot.observed.has_kind(child.kind)
    });
    let children: BTreeSet<&Reference> = snapshot.observed.children.keys().chain(unsure).collect();
    children.into_iter().map(ToString::to_string).collect()
}

fn contested(snapshot: &mut Snapshot<'_>, report: &mut StatusReport, now: Now) -> Option<Condition> {
    snapshot.state.contests.retain(|_, contest| now.instant < contest.ends());
    let mut contests = Vec::new();
    for (child, contest) in snapshot.state.contests.iter().filter(|(_, contest)| contest.is_heated()) {
        report.recheck(contest.ends() - now.instant);
        let rivals: Vec<String> = contest.rivals.iter().cloned().collect();
        let rivals = if rivals.is_empty() { "another client".to_owned() } else { listed(&rivals, 3) };
        contests.push(format!("{child} by {rivals}"));
    }
    let message =
        || format!("repairs keep being undone, so they are slowed: {}; stop the other writer", listed(&contests, 5));
    (!contests.is_empty()).then(|| status::raised(CONTESTED, message()))
}
