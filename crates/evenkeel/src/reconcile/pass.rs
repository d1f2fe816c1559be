//! One pass over one resource.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use serde_json::Value;
use tracing::warn;

use super::decide::{Decision, Now, decide};
use super::decode::decode;
use super::evaluate::{blank, plan_with_inputs};
use super::execute::execute;
use super::executor::{Executor, Failure};
use super::publish::{Summary, may_wait, publish};
use super::snapshot::Snapshot;
use super::{pending, status, steps};
use crate::api::{
    Blocked, Definition, DriverOf, Effects, Input, Mode, Operator, Plan, Report, Resource, StatusReport, Verdict,
};
use crate::object::{Reference, backoff};

/// Rounds that write. Each follows a change that the last one made, and real chains of those are far shorter.
const MAX_ROUNDS: usize = 24;
const SOONEST: Duration = Duration::from_millis(25);
const SOON_AT_MOST: Duration = Duration::from_secs(5);

/// An operator, without its types.
pub struct Registration {
    pub definition: Definition,
    pub crd: fn(&Definition) -> Value,
    /// Makes one for each resource.
    pub reconciler: Box<dyn Fn() -> Box<dyn Reconciler> + Send + Sync>,
}

impl Registration {
    pub fn new<O: Operator, D: DriverOf<O>>(
        operator: O,
        new_driver: impl Fn() -> D + Send + Sync + 'static,
        crd: fn(&Definition) -> Value,
    ) -> Self {
        let definition = operator.definition();
        let shared = Arc::new(Shared { operator, new_driver: Box::new(new_driver) });
        let reconciler =
            move || -> Box<dyn Reconciler> { Box::new(Typed { shared: shared.clone(), driver: None, report: None }) };
        Self { definition, crd, reconciler: Box::new(reconciler) }
    }
}

#[async_trait]
pub trait Reconciler: Send {
    /// `None` once the resource is deleted and let go.
    async fn pass(&mut self, snapshot: &mut Snapshot<'_>, executor: &mut dyn Executor) -> Option<Outcome>;
}

/// How a pass went, and its last plan.
pub struct Outcome {
    pub verdict: Verdict,
    pub failure: Option<Failure>,
    /// When to look again, even if nothing changes.
    pub again: Option<Duration>,
    pub effects: Effects,
    pub steps: Vec<String>,
    pub report: StatusReport,
}

struct Shared<O, D> {
    operator: O,
    new_driver: Box<dyn Fn() -> D + Send + Sync>,
}

struct Typed<O: Operator, D> {
    shared: Arc<Shared<O, D>>,
    driver: Option<D>,
    /// Only a simulation keeps it, so that the application is asked once, before anything is taken to have changed.
    report: Option<Box<Report<O>>>,
}

#[async_trait]
impl<O: Operator, D: DriverOf<O>> Reconciler for Typed<O, D> {
    async fn pass(&mut self, snapshot: &mut Snapshot<'_>, executor: &mut dyn Executor) -> Option<Outcome> {
        let shared = self.shared.clone();
        let operator = &shared.operator;
        // Status is written from the last of these, however far the pass gets.
        let (mut plan, mut decision) = (blank(snapshot), Decision::default());

        let converged: Result<(), Failure> = async {
            // 1. Take a snapshot, and ask the application.
            if snapshot.is_released() {
                return Ok(());
            }
            snapshot.take(executor).await?;
            let decoded = decode(snapshot.definition, &snapshot.resource);
            let resource = decoded.as_ref().ok().map(|decoded| &decoded.resource).filter(|_| snapshot.is_planned());
            let (report, read_by_driver) = self.observe(resource, snapshot, executor).await?;

            // 2. Plan, decide and execute, until a plan from the latest snapshot needs nothing more.
            let mut rounds = 0;
            while rounds < MAX_ROUNDS && !snapshot.is_released() {
                plan = plan_with_inputs(operator, &decoded, report, snapshot, executor).await?;
                snapshot.drop_unread_inputs(&read_by_driver, executor);
                decision = decide(&plan.effects, snapshot, Now::read());
                if snapshot.verify(decision.actions.first(), executor).await? {
                    continue;
                }
                for (child, in_sync, admitted) in decision.in_sync.drain(..) {
                    snapshot.note_in_sync(&child, in_sync, admitted);
                }
                if decision.actions.is_empty() {
                    return decision.failure.take().map_or(Ok(()), Err);
                }
                rounds += usize::from(execute(std::mem::take(&mut decision.actions), snapshot, executor).await?);
            }
            let message = "the plan keeps changing as it is carried out; if this lasts, report it as a bug";
            Err(Failure::Blocked(Blocked::wait("Unsettled", message)))
        }
        .await;
        self.report.take_if(|_| snapshot.observed.mode == Mode::Live);
        if snapshot.is_released() {
            return None;
        }
        snapshot.state.note_children(&snapshot.observed.children);
        if decision.prunes {
            let is_planned =
                |child: &Reference| plan.effects.children.iter().any(|planned| planned.reference == *child);
            snapshot.listed.retain(is_planned);
            snapshot.state.stateful_sets.retain(|set, _| is_planned(set));
        }

        // 3. Choose a step, and weigh all that stands in the way.
        let Plan { status: mut own, steps: offered, effects, mut report } = plan;
        let texts: Vec<String> = offered.iter().map(ToString::to_string).collect();
        let step =
            converged.is_ok().then(|| steps::choose(&texts, &mut report, snapshot.state, Instant::now())).flatten();
        steps::recall_refusal(&effects.amendments, &mut report, snapshot.state);
        match converged.clone() {
            Err(Failure::Blocked(stall)) if stall.is_stall() => decision.blockers.add(stall),
            Err(Failure::Blocked(wait)) => report.blockers.put_first(wait),
            _ => {}
        }
        decision.rechecks.into_iter().for_each(|delay| report.recheck(delay));
        let verdict = status::verdict(&mut report, decision.blockers, snapshot, Now::read());

        let finished: Result<(), Failure> = async {
            // 4. Write status.
            let only_waits = converged.is_ok() && step.is_none() && !effects.acts_after_status();
            if converged != Err(Failure::Stale) && !(only_waits && may_wait(&verdict, &mut report, snapshot, executor))
            {
                if converged.is_err() {
                    // The pass may have failed before any decision got to these.
                    execute(pending::revision_stamps(snapshot, &effects).collect(), snapshot, executor).await?;
                }
                let (ready, own_fields) =
                    (operator.ready_condition(&verdict), status::own_status(operator, &mut own, &verdict));
                let summary = Summary {
                    verdict: &verdict,
                    ready,
                    own_fields,
                    report: &mut report,
                    has_failed: converged.is_err(),
                };
                publish(summary, snapshot, executor).await?;
            }
            converged?;

            // 5. Take one step or replace one pod, and make the amendments.
            match (step, &mut self.driver, &effects.replacement) {
                (None, _, None) => {}
                _ if !executor.may_step() || executor.is_overtaken(&snapshot.resource) => {}
                (Some(step), Some(driver), _) => {
                    let perform = async { driver.perform(&offered[step]).await.map_err(|error| error.to_string()) };
                    steps::take(&texts[step], perform, snapshot, executor).await;
                    report.recheck_soon = true;
                }
                (None, _, Some(replacement)) => steps::replace_pod(replacement, snapshot, executor).await?,
                (Some(_), None, _) => {}
            }
            for claim in &effects.discarded {
                if executor.may_step() && !executor.is_overtaken(&snapshot.resource) {
                    steps::discard_claim(claim, snapshot, executor).await?;
                }
            }
            for amendment in &effects.amendments {
                if !executor.is_overtaken(&snapshot.resource) {
                    steps::amend(amendment, snapshot, executor).await?;
                }
            }
            Ok(())
        }
        .await;

        let failure = finished.err();
        let again = requeue(failure.as_ref(), &verdict, &mut report, snapshot);
        Some(Outcome { verdict, failure, again, effects, steps: texts, report })
    }
}

impl<O: Operator, D: DriverOf<O>> Typed<O, D> {
    /// The application's report, and the inputs that the driver read for it.
    async fn observe(
        &mut self,
        resource: Option<&Resource<O::Spec>>,
        snapshot: &mut Snapshot<'_>,
        executor: &mut dyn Executor,
    ) -> Result<(&Report<O>, BTreeSet<Input>), Failure> {
        if let (None, Some(resource), Some(dialer)) = (&self.report, resource, executor.dialer()) {
            let report = steps::ask(&mut self.driver, &*self.shared.new_driver, resource, &dialer, snapshot, executor);
            self.report = Some(Box::new(report.await?));
        }
        Ok((self.report.get_or_insert_default(), snapshot.observed.asked.lock().clone()))
    }
}

fn requeue(
    failure: Option<&Failure>,
    verdict: &Verdict,
    report: &mut StatusReport,
    snapshot: &mut Snapshot<'_>,
) -> Option<Duration> {
    let state = &mut *snapshot.state;
    if let Some(failure) = failure {
        if let Failure::Blocked(why) = failure {
            warn!(reason = why.reason(), failures = state.failures, "{}", why.message());
        }
        state.failures = state.failures.saturating_add(1);
        return Some(backoff(state.failures - 1));
    }
    state.failures = 0;
    // The pause is a tenth of the time that nothing has changed, so a long wait costs few passes.
    let standstill = state.standstill.extend(verdict.message(), Instant::now());
    if report.recheck_soon || !snapshot.unwatched.is_empty() {
        report.recheck((standstill / 10).clamp(SOONEST, SOON_AT_MOST));
    }
    report.recheck
}
