//! Calls to the driver, and what follows once the children are in place: a step, a pod to replace, claims to
//! discard, and amendments.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures::FutureExt;
use kube::api::PropagationPolicy;
use tokio::time::timeout;
use tracing::warn;

use super::evaluate::bug;
use super::executor::{Executor, Failure};
use super::snapshot::Snapshot;
use super::state::ResourceState;
use super::status::TAKING_STEP;
use crate::api::{Amendment, Blocked, Dialer, Driver, Replacement, Resource, StatusReport, Unfetched};
use crate::object::{Event, Kind, Live, Reference, Request, Role, Target, backoff, redact};

/// It also paces the calls, so that a start does not dial every application at once.
const PROMPT: Duration = Duration::from_millis(10);
const DRIVER_LIMIT: Duration = Duration::from_secs(90);
/// An application may take a moment to show what a step did. More successes in a row than this are a failure.
const MAX_REPEATS: u32 = 10;

/// The application's report. The driver is asked again for each input that it reads before that was fetched.
pub async fn ask<Spec: Sync, D: Driver<Spec>>(
    driver: &mut Option<D>,
    new_driver: &(dyn Fn() -> D + Send + Sync),
    resource: &Resource<Spec>,
    dialer: &Dialer,
    snapshot: &mut Snapshot<'_>,
    executor: &mut dyn Executor,
) -> Result<D::Report, Failure> {
    loop {
        snapshot.observed.is_driving = true;
        // The factory is the operator's code too, and may panic.
        let observed = &snapshot.observed;
        let asking = async { driver.get_or_insert_with(new_driver).observe(resource, observed, dialer).await };
        let answer = guarded(asking, executor).await;
        snapshot.observed.is_driving = false;
        match answer {
            Ok(report) => return Ok(report),
            Err(CutShort::Unwound(cause)) if cause.is::<Unfetched>() => _ = snapshot.fetch_inputs(executor).await?,
            Err(cut) => return Err(Failure::Blocked(bug(&cut.to_string()).into())),
        }
    }
}

/// The index of the first step that is due. One that keeps failing holds up no other.
pub fn choose(steps: &[String], report: &mut StatusReport, state: &mut ResourceState, now: Instant) -> Option<usize> {
    state.steps.retain(|step, _| steps.contains(step));
    let error = |step: &String| state.steps.get(step)?.error.as_ref();
    if let Some((step, (error, _))) = steps.iter().find_map(|step| Some((step, error(step)?))) {
        let message = format!("{step} failed, and is being tried again: {error}");
        report.blockers.put_first(Blocked::pending("StepFailed", &message));
        report.blockers.put_first(Blocked::wait("StepFailed", message));
    }
    steps.iter().position(|step| {
        let pause = error(step).and_then(|(_, retry)| retry.checked_duration_since(now));
        match pause {
            Some(pause) => report.recheck(pause),
            None => report.blockers.add(Blocked::wait(TAKING_STEP, step)),
        }
        pause.is_none()
    })
}

/// Notes how a step went. Only its first success is an Event.
pub fn note(step: &str, outcome: Result<(), String>, state: &mut ResourceState, now: Instant) -> Option<Event> {
    let attempts = state.steps.entry(step.to_owned()).or_default();
    attempts.successes += u32::from(outcome.is_ok() && attempts.successes <= MAX_REPEATS);
    let is_futile = attempts.successes > MAX_REPEATS;
    let error =
        outcome.err().or_else(|| is_futile.then(|| "the application accepts it, but it has no effect".to_owned()));
    attempts.error = error.map(|error| (error, now + backoff(attempts.failures)));
    let Some((error, _)) = &attempts.error else {
        return (attempts.successes == 1).then(|| Event::normal("Step", step));
    };
    warn!(step, error, failures = attempts.failures, "step failed");
    attempts.failures = attempts.failures.saturating_add(1);
    None
}

/// `perform` is the driver's call for the step with this text.
pub async fn take(
    step: &str,
    perform: impl Future<Output = Result<(), String>>,
    snapshot: &mut Snapshot<'_>,
    executor: &mut dyn Executor,
) {
    let outcome = guarded(perform, executor).await.unwrap_or_else(|cut| Err(cut.to_string()));
    let outcome = outcome.map_err(|error| redact::values(error, snapshot.observed.secrets()));
    if let Some(event) = note(step, outcome, snapshot.state, Instant::now()) {
        executor.record(event).await;
    }
}

pub async fn replace_pod(
    Replacement { pod, claims }: &Replacement,
    snapshot: &Snapshot<'_>,
    executor: &mut dyn Executor,
) -> Result<(), Failure> {
    let Some(live) = snapshot.observed.pods.iter().find(|live| live.uid() == pod.uid && !live.is_terminating()) else {
        return Ok(());
    };
    // The pod goes last, since its successor would otherwise wait for the same claims.
    for claim in claims.iter().filter(|claim| pod.claims.iter().any(|own| own == claim.name())) {
        let reference = delete_claim(claim, snapshot, executor).await?;
        executor.record(Event::warning("ClaimReplaced", format!("deleted {reference} so that it is made anew"))).await;
    }
    let pod = pod.reference();
    let deleted = executor
        .delete(Target::new(Role::Pod, &pod, snapshot.id.namespace()), live, PropagationPolicy::Background)
        .await;
    deleted.map_err(|error| Failure::new(format!("delete {pod}"), &error))?;
    executor.record(Event::normal("Restart", format!("deleted {pod} so that it is made anew"))).await;
    Ok(())
}

pub async fn discard_claim(claim: &Live, snapshot: &Snapshot<'_>, executor: &mut dyn Executor) -> Result<(), Failure> {
    let reference = delete_claim(claim, snapshot, executor).await?;
    executor.record(Event::normal("ClaimDiscarded", format!("deleted {reference}, which is no longer needed"))).await;
    Ok(())
}

async fn delete_claim(
    claim: &Live,
    snapshot: &Snapshot<'_>,
    executor: &mut dyn Executor,
) -> Result<Reference, Failure> {
    let reference = Reference::new(Kind::PERSISTENT_VOLUME_CLAIM, claim.name());
    let target = Target::new(Role::Other, &reference, snapshot.id.namespace());
    let deleted = executor.delete(target, claim, PropagationPolicy::Background).await;
    deleted.map_err(|error| Failure::new(format!("delete {reference}"), &error))?;
    Ok(reference)
}

/// The watch brings the change back, and that starts the next pass.
pub async fn amend(
    amendment: &Amendment,
    snapshot: &mut Snapshot<'_>,
    executor: &mut dyn Executor,
) -> Result<(), Failure> {
    let Amendment { reference, version, patch, description } = amendment;
    let target = Target::new(Role::Other, reference, snapshot.id.namespace());
    let reply = executor.send(target, Request::Merge { version, patch }).await;
    let reply = reply.map_err(|error| Failure::new(format!("change {reference}"), &error));
    snapshot.state.refused_amendment = match &reply {
        Err(Failure::Blocked(why)) => Some((description.clone(), Blocked::stall(why.reason(), why.message()))),
        Err(Failure::Stale) => None,
        Ok(_) => snapshot.state.refused_amendment.take(),
    };
    if reply?.version() != version {
        snapshot.state.superseded.push((reference.kind, version.clone()));
    }
    executor.record(Event::normal("Amended", description)).await;
    Ok(())
}

/// Status is written before an amendment is tried, so a refusal shows in the pass after it.
pub fn recall_refusal(amendments: &[Amendment], report: &mut StatusReport, state: &mut ResourceState) {
    state.refused_amendment.take_if(|(refused, _)| amendments.iter().all(|next| next.description != *refused));
    if let Some((_, stall)) = &state.refused_amendment {
        report.blockers.put_first(stall.clone());
    }
}

/// How a driver's call ended, if not by returning.
#[derive(thiserror::Error, Debug)]
enum CutShort {
    #[error("the operator gave up waiting for the application")]
    Hung,
    #[error("the driver panicked, and the operator's log says where")]
    Unwound(Box<dyn Any + Send>),
}

/// Keeps a driver that panics or hangs to its own resource. One that is slow gives up its worker, so no number of them
/// can starve the other resources.
async fn guarded<T: Send>(call: impl Future<Output = T>, executor: &mut dyn Executor) -> Result<T, CutShort> {
    let mut call = pin!(timeout(DRIVER_LIMIT, AssertUnwindSafe(call).catch_unwind()));
    let outcome = match timeout(PROMPT, &mut call).await {
        Ok(outcome) => outcome,
        Err(_) => {
            executor.release_worker();
            let outcome = call.await;
            executor.reclaim_worker().await;
            outcome
        }
    };
    outcome.map_err(|_| CutShort::Hung)?.map_err(CutShort::Unwound)
}
