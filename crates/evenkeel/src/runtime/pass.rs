//! One pass over one resource: observe, plan, write what is needed, report, and take at most one step.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use tokio::sync::OwnedSemaphorePermit;
use tracing::warn;

use super::Shared;
use super::memory::Memory;
use super::progress::Progress;
use super::queue::backoff;
use super::steps::guarded;
use crate::evaluate::{Decoded, bug, conditions, decode, evaluate, own_status};
use crate::kind::{Reference, ResourceId};
use crate::live::Live;
use crate::plan::{DriverOf, Remarks, Report, Step};
use crate::status::{Note, Rest, State};
use crate::{Definition, Observed, Operator, Plan, Stall, Verdict};

/// Each round follows a write, and a chain of children that each wait for the last is far shorter than this.
const MOST_ROUNDS: usize = 12;
const SOONEST: Duration = Duration::from_millis(25);
const SOON_AT_MOST: Duration = Duration::from_secs(5);

pub struct Pass<'a> {
    pub(super) shared: &'a Shared,
    pub(super) definition: &'a Definition,
    pub(super) id: &'a ResourceId,
    pub(super) parent: Live,
    pub(super) memory: &'a mut Memory,
    pub(super) observed: Observed,
    /// The children that status listed when the pass began.
    pub(super) recorded: BTreeSet<Reference>,
    /// Children that are live but out of the watch's sight, so no change to them will wake us.
    pub(super) strays: BTreeSet<Reference>,
    /// Wanted names that another object has, and why that stops us.
    pub(super) taken: Vec<(Reference, Result<Note, Stall>)>,
    pub(super) progress: Progress,
    pub(super) worker: Option<OwnedSemaphorePermit>,
}

pub struct Ending {
    /// The `result` label of the metric.
    pub result: &'static str,
    pub again: Option<Duration>,
}

impl<'a> Pass<'a> {
    pub fn new(
        shared: &'a Shared,
        definition: &'a Definition,
        id: &'a ResourceId,
        parent: Live,
        memory: &'a mut Memory,
        worker: OwnedSemaphorePermit,
    ) -> Self {
        Self {
            shared,
            definition,
            id,
            parent,
            memory,
            observed: Observed::default(),
            recorded: BTreeSet::new(),
            strays: BTreeSet::new(),
            taken: Vec::new(),
            progress: Progress::default(),
            worker: Some(worker),
        }
    }

    pub async fn run<O: Operator>(mut self, operator: &O, driver: &mut impl DriverOf<O>) -> Ending {
        if self.parent.is_terminating() && !self.parent.has_finalizer() {
            return Ending { result: "deleted", again: None };
        }
        self.take_snapshot().await;
        let plan: Plan<O> = match decode::<O::Spec>(self.definition, &self.parent) {
            _ if !self.progress.is_clean() => Plan::blank(self.definition, &self.parent),
            decoded if self.parent.is_terminating() => {
                let cleans_up: bool = self.is_orphaning().await == Some(false) && self.definition.finalizes;
                let cleanup: Plan<O> = match decoded {
                    Ok(decoded) if cleans_up => self.converge(operator, driver, &decoded).await,
                    _ => Plan::blank(self.definition, &self.parent),
                };
                if cleanup.is_idle() && self.progress.is_clean() && self.tear_down().await {
                    return Ending { result: "deleted", again: None };
                }
                cleanup
            }
            // Nothing is done in the application before it is sure to be undone.
            _ if self.definition.finalizes && !self.add_finalizer().await => Plan::blank(self.definition, &self.parent),
            Ok(decoded) => self.converge(operator, driver, &decoded).await,
            Err(stall) => Plan::failed(self.definition, &self.parent, stall),
        };
        let Plan { status, steps, effects, mut remarks } = plan;
        if !matches!(remarks.rest, Some(Rest::Paused(_))) {
            self.keep_edit_from_waiting().await;
        }
        self.set_gates(&effects.gates).await;
        self.shared.metrics.show(self.id, &remarks.gauges, &mut self.memory.series);

        let step: Option<Step<O>> = self.choose_step(steps, &mut remarks);
        self.recall_refusal(&effects.amendments, &mut remarks);
        let verdict: Verdict = self.verdict(&mut remarks);
        // Most resources of someone else's kind are none of our business.
        let state: Option<State> = Some(verdict.state).filter(|_| !(self.definition.guest && verdict.is_torn_down()));
        self.shared.metrics.count_resource(self.definition.kind, &mut self.memory.state, state);
        let own_fields: serde_json::Value = own_status(operator, status, &verdict);
        match (self.progress.stale, self.definition.guest) {
            (true, _) => {}
            (_, true) => self.annotate(own_fields, &verdict, &remarks.unsupported).await,
            _ => self.publish(own_fields, &verdict, conditions(operator, self.definition, &verdict, &remarks)).await,
        }

        match (&step, &effects.replacement) {
            (None, None) => {}
            _ if !self.progress.is_clean() || self.is_overtaken() => {}
            (Some(step), _) => self.take_step::<O>(driver, step).await,
            (None, Some(pod)) => self.replace_pod(pod).await,
        }
        self.amend(&effects.amendments).await;
        self.ending(&verdict, &remarks)
    }

    /// Plans and writes in rounds, until a plan made from the latest snapshot needs nothing more.
    async fn converge<O: Operator>(
        &mut self,
        operator: &O,
        driver: &mut impl DriverOf<O>,
        decoded: &Decoded<O::Spec>,
    ) -> Plan<O> {
        self.look_up(self.memory.inputs.iter().cloned().collect()).await;
        self.refuse_superseded_inputs();
        let report: Report<O> = loop {
            match guarded(driver.observe(&decoded.resource, &self.observed, &self.shared.dialer), &mut self.worker)
                .await
            {
                Ok(_) if self.answer_questions().await => {}
                Ok(report) => break report,
                Err(what) => {
                    self.progress.obstacle(bug(what));
                    break Report::<O>::default();
                }
            }
        };
        let asked_by_driver = self.observed.asked.lock().clone();
        let mut rounds: usize = 0;
        while self.progress.is_clean() {
            let mut plan: Plan<O> = evaluate(operator, self.definition, &self.parent, decoded, &self.observed, &report);
            self.observed.asked.lock().extend(asked_by_driver.iter().cloned());
            if self.answer_questions().await || !self.progress.is_clean() {
                continue;
            }
            self.drop_unread_inputs();
            self.progress = Progress::default();
            if !self.parent.is_terminating() && !matches!(plan.remarks.rest, Some(Rest::Paused(_) | Rest::TornDown)) {
                self.vault().add_renewals(&mut plan.effects);
            }
            // What replaces an old child, or stops using it, comes first.
            if self.settle_children(&mut plan.effects).await {
                match plan.remarks.rest {
                    _ if plan.effects.holds_rest => {}
                    Some(Rest::TornDown) => self.remove_all().await,
                    _ => self.prune(&plan.effects.children).await,
                }
            }
            if !self.progress.replan || !self.progress.is_clean() {
                return plan;
            }
            rounds += 1;
            if rounds == MOST_ROUNDS {
                self.progress.failure = Some(Note::new("Unsettled", "the plan keeps changing as it is carried out"));
            }
        }
        Plan::blank(self.definition, &self.parent)
    }

    /// Whether the spec has changed during this pass, which can be long. The next pass is queued already.
    pub(super) fn is_overtaken(&self) -> bool {
        let identity = |parent: &Live| (parent.uid().to_owned(), parent.metadata()["generation"].clone());
        self.shared.cache.resource(self.definition.kind, self.id).as_ref().map(identity) != Some(identity(&self.parent))
    }

    fn verdict(&mut self, remarks: &mut Remarks) -> Verdict {
        let mut stall: Option<Stall> =
            self.progress.lost.take().or(remarks.stall.take()).or(self.progress.stall.take());
        let mut wait: Option<Note> = self.progress.failure.clone().or(remarks.wait.take());
        match remarks.worry.take() {
            None => self.memory.worry.end(),
            Some((patience, worry)) => {
                let left: Duration = patience.saturating_sub(self.memory.worry.extend(worry.0.reason, Instant::now()));
                // The clock starts again with the process, and that must not lift a stall.
                if left.is_zero() || Verdict::new(Some(worry.clone()), None, None).is_shown_on(&self.parent) {
                    stall.get_or_insert(worry);
                } else {
                    self.progress.recheck(left);
                    wait.get_or_insert(worry.0);
                }
            }
        }
        Verdict::new(stall, wait.or(self.progress.wait.take()), remarks.rest.take())
    }

    fn ending(mut self, verdict: &Verdict, remarks: &Remarks) -> Ending {
        if !self.progress.is_clean() {
            if let Some(failure) = &self.progress.failure {
                warn!(reason = failure.reason, failures = self.memory.failures, "{}", failure.message);
            }
            let again: Option<Duration> = Some(backoff(self.memory.failures));
            self.memory.failures = self.memory.failures.saturating_add(1);
            return Ending { result: if self.progress.stale { "conflict" } else { "error" }, again };
        }
        self.memory.failures = 0;

        // Waiting costs a tenth more than it must, and a long wait costs few passes.
        let standstill: Duration = self.memory.standstill.extend(verdict.message(), Instant::now());
        if remarks.recheck_soon || self.progress.replan || !self.strays.is_empty() {
            self.progress.recheck((standstill / 10).clamp(SOONEST, SOON_AT_MOST));
        }
        Ending {
            result: verdict.state.name(),
            again: [self.progress.recheck, remarks.recheck].into_iter().flatten().min(),
        }
    }
}
