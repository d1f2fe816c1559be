//! The calls to one client's provider, and what is remembered of them.

use std::fmt;
use std::time::{Duration, Instant};

use evenkeel::{Dialer, Driver, Observed, Resource};
use tonic::Code;

use super::spec::Spec;
use super::wire::proto::{Consumer, Heartbeat, Onboarding};
use super::wire::{Failure, call};
use super::{ONBOARDING, introduction};

/// A deletion waits for this many heartbeats' time for a provider that does not answer.
const PATIENCE: u32 = 5;
const LONGEST_ID: usize = 256;

pub enum Step {
    Onboard(Box<Onboarding>),
    Acknowledge(String),
    Offboard(String),
    /// It does nothing, but leaves an Event.
    GiveUp,
}

#[derive(Clone, Default)]
pub struct Report {
    /// What onboarding gave. It is in status too from the next pass on.
    pub id: Option<String>,
    pub acknowledged: bool,
    pub offboarded: bool,
    /// Of the last step.
    pub failure: Option<Failure>,
    /// The reply to the last heartbeat, and the time until the next.
    pub reply: Option<(Result<String, Failure>, Duration)>,
    pub out_of_patience: bool,
}

#[derive(Default)]
pub struct Caller {
    spec: Option<Spec>,
    report: Report,
    last_beat: Option<(Instant, Heartbeat, Result<String, Failure>)>,
}

pub(super) fn heartbeat(introduction: &Onboarding, id: &str) -> Heartbeat {
    let Onboarding {
        operator_version, platform_version, operator_namespace, client_id, client_name, cluster_id, ..
    } = introduction.clone();
    Heartbeat {
        consumer_uuid: id.to_owned(),
        platform_version,
        operator_version,
        cluster_id,
        client_name,
        client_id,
        operator_namespace,
    }
}

impl Driver<Spec> for Caller {
    type Report = Report;
    type Step = Step;

    async fn observe(&mut self, resource: &Resource<Spec>, observed: &Observed, _: &Dialer) -> Report {
        let spec: &Spec = &resource.spec;
        if self.spec.replace(spec.clone()).as_ref() != Some(spec) {
            (self.last_beat, self.report.failure) = (None, None);
        }
        let Ok(interval) = spec.checked_interval() else { return self.report.clone() };
        if let Some(deleted) = resource.deleted {
            let is_late: bool = deleted.elapsed().is_ok_and(|age| age > interval * PATIENCE);
            return Report { out_of_patience: is_late && self.report.failure.is_some(), ..self.report.clone() };
        }
        let is_connected: bool = resource.status["phase"] != ONBOARDING || self.report.acknowledged;
        let id: Option<&str> = resource.status["id"].as_str().filter(|_| is_connected);
        // The first look at a kind finds nothing, and a heartbeat must not say that.
        let may_speak = |_: &_| observed.is_complete() && !observed.is_forecast();
        let Some((id, introduction)) = id.zip(introduction(resource, observed)).filter(may_speak) else {
            return self.report.clone();
        };
        let beat: Heartbeat = heartbeat(&introduction, id);
        let (sent, _, reply) =
            match self.last_beat.take().filter(|(sent, last, _)| *last == beat && sent.elapsed() < interval) {
                Some(recent) => self.last_beat.insert(recent),
                None => {
                    let request: Heartbeat = beat.clone();
                    let reply = call(spec, async move |mut provider| provider.report_status(request).await).await;
                    self.last_beat.insert((Instant::now(), beat, reply.map(|wish| wish.release)))
                }
            };
        Report { reply: Some((reply.clone(), interval.saturating_sub(sent.elapsed()))), ..self.report.clone() }
    }

    async fn perform(&mut self, step: &Step) -> Result<(), String> {
        let spec: Spec = self.spec.clone().ok_or("nothing has been observed")?;
        let outcome: Result<(), Failure> = self.take(step, &spec).await;
        self.report.failure = outcome.clone().err();
        outcome.map_err(|failure| failure.message)
    }
}

impl Caller {
    async fn take(&mut self, step: &Step, spec: &Spec) -> Result<(), Failure> {
        let unless =
            |harmless: Code| move |failure: Failure| if failure.code == Some(harmless) { Ok(()) } else { Err(failure) };
        match step {
            Step::Onboard(introduction) => {
                let request = Onboarding { ticket: spec.ticket().to_owned(), ..*introduction.clone() };
                let id: String =
                    call(spec, async move |mut provider| provider.onboard_consumer(request).await).await?.uuid;
                if !(1..=LONGEST_ID).contains(&id.len()) {
                    return Err(Failure {
                        code: Some(Code::Internal),
                        message: "its reply has no usable id".to_owned(),
                    });
                }
                self.report.id = Some(id);
            }
            Step::Acknowledge(id) => {
                let consumer = Consumer { uuid: id.clone() };
                let reply = call(spec, async move |mut provider| provider.acknowledge_onboarding(consumer).await).await;
                // The second generation has no such call.
                reply.map(drop).or_else(unless(Code::Unimplemented))?;
                self.report.acknowledged = true;
            }
            Step::Offboard(id) => {
                let consumer = Consumer { uuid: id.clone() };
                let reply = call(spec, async move |mut provider| provider.offboard_consumer(consumer).await).await;
                reply.map(drop).or_else(unless(Code::NotFound))?;
                self.report.offboarded = true;
            }
            Step::GiveUp => self.report.offboarded = true,
        }
        Ok(())
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Onboard(_) => "onboard",
            Self::Acknowledge(_) => "acknowledge the onboarding",
            Self::Offboard(_) => "offboard",
            Self::GiveUp => "give up offboarding; remove the consumer at the provider by hand",
        })
    }
}
