//! Application steps: which one to take, and what its failure means.

use std::fmt::Display;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures::FutureExt;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;
use tracing::warn;

use super::api::Target;
use super::memory::FailedStep;
use super::pass::Pass;
use super::publish::Severity;
use super::queue::backoff;
use crate::plan::{Amendment, DriverOf, Remarks, Step};
use crate::status::{Note, TAKING_STEP};
use crate::{Operator, Stall, redact};

const PROMPT: Duration = Duration::from_millis(100);
const DRIVER_LIMIT: Duration = Duration::from_secs(90);
/// How long a step may keep failing before the resource is stalled.
const PATIENCE: Duration = Duration::from_secs(60);

impl Pass<'_> {
    /// The first step that is due. One that keeps failing holds up no other.
    pub(super) fn choose_step<S: Display>(&mut self, steps: Vec<S>, remarks: &mut Remarks) -> Option<S> {
        if !self.progress.is_clean() {
            return None;
        }
        let texts: Vec<String> = steps.iter().map(S::to_string).collect();
        self.memory.failed_steps.retain(|text, _| texts.contains(text));
        if let Some((text, failed)) = self.memory.failed_steps.first_key_value() {
            let message: String = format!("{text} failed, and is being tried again: {}", failed.error);
            remarks.worry = Some((PATIENCE, Stall::new("StepFailed", message.clone())));
            remarks.wait = Some(Note::new("StepFailed", message));
        }
        for (step, text) in steps.into_iter().zip(texts) {
            match self
                .memory
                .failed_steps
                .get(&text)
                .and_then(|failed| failed.retry.checked_duration_since(Instant::now()))
            {
                Some(pause) => self.progress.recheck(pause),
                None => {
                    remarks.wait.get_or_insert_with(|| Note::new(TAKING_STEP, text));
                    return Some(step);
                }
            }
        }
        None
    }

    /// The watch brings each change back, and that starts the next pass.
    pub(super) async fn amend(&mut self, amendments: &[Amendment]) {
        for Amendment { reference, version, patch, description } in amendments {
            if !self.progress.is_clean() || self.is_overtaken() {
                return;
            }
            match self.shared.api.amend(Target::of(reference, self.id.namespace()), version, patch).await {
                Ok(reply) => {
                    if reply.live().version() != version {
                        self.memory.superseded.push((reference.kind, version.clone()));
                    }
                    self.record(Severity::Normal, "Amended", description).await;
                }
                Err(error) => {
                    self.progress.failed(&format!("change {reference}"), error);
                    self.memory.refused_amendment =
                        self.progress.failure.clone().map(|note| (description.clone(), Stall(note)));
                }
            }
        }
    }

    /// Status is written before an amendment is tried, so a refusal shows in the pass after it.
    pub(super) fn recall_refusal(&mut self, amendments: &[Amendment], remarks: &mut Remarks) {
        self.memory
            .refused_amendment
            .take_if(|(refused, _)| amendments.iter().all(|next| next.description != *refused));
        if let Some((_, stall)) = &self.memory.refused_amendment {
            remarks.stall = Some(stall.clone());
        }
    }

    pub(super) async fn take_step<O: Operator>(&mut self, driver: &mut impl DriverOf<O>, step: &Step<O>) {
        if !self.shared.api.fence.is_held() {
            return;
        }
        let text: String = step.to_string();
        let outcome: Result<(), String> =
            guarded(driver.perform(step), &mut self.worker).await.unwrap_or_else(|what| Err(what.to_owned()));
        let failures: u32 = self.memory.failed_steps.remove(&text).map_or(0, |failed| failed.failures);
        match outcome {
            Ok(()) => self.record(Severity::Normal, "Step", &text).await,
            Err(error) => {
                let error: String = redact::values(error, self.observed.secrets());
                warn!(step = text, error, failures, "step failed");
                let retry: Instant = Instant::now() + backoff(failures);
                self.memory
                    .failed_steps
                    .insert(text, FailedStep { error, failures: failures.saturating_add(1), retry });
            }
        }
        self.progress.replan = true;
    }
}

/// Keeps a driver that panics or hangs to its own resource. One that is slow gives up its `worker`, so no number of
/// them can starve the other resources.
pub async fn guarded<T>(
    call: impl Future<Output = T>,
    worker: &mut Option<OwnedSemaphorePermit>,
) -> Result<T, &'static str> {
    let mut call = pin!(timeout(DRIVER_LIMIT, AssertUnwindSafe(call).catch_unwind()));
    let outcome = match timeout(PROMPT, &mut call).await {
        Ok(outcome) => outcome,
        Err(_) => {
            *worker = None;
            call.await
        }
    };
    outcome
        .map_err(|_| "the driver did not return")?
        .map_err(|_| "the driver panicked, and the operator's log says where")
}
