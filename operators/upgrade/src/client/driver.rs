//! The calls to one client's provider, and what is remembered of them.

use std::fmt::{self, Display};
use std::time::{Duration, Instant};

use evenkeel::{Dialer, Driver, Kind, Observed, Resource};
use evenkeel_blocks::json::data;
use serde::Deserialize;
use tonic::Code;

use super::spec::{Spec, Status};
use super::volumes::{Stored, quota_used};
use super::wire::proto::{Consumer, Heartbeat, Onboarding};
use super::wire::{Failure, Peer};
use super::{ONBOARDING, introduction};
use crate::platform;

/// A deletion waits for this many heartbeats' time for a provider that does not answer.
const OFFBOARDING_BEATS: u32 = 5;
const MAX_ID: usize = 256;
/// OpenShift puts the authority that signs its Services' certificates into every pod, and into every namespace.
const SERVICE_CA_FILE: &str = "/var/run/secrets/kubernetes.io/serviceaccount/service-ca.crt";
pub const SERVICE_CA_NAMESPACE: &str = "default";
const SERVICE_CA_MAP: &str = "openshift-service-ca.crt";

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
    pub timed_out: bool,
}

#[derive(Default)]
pub struct ProviderDriver {
    peer: Option<Peer>,
    report: Report,
    last_beat: Option<(Instant, Onboarding, Result<String, Failure>)>,
    /// When offboarding was first tried, which may be long after the deletion.
    offboarding_since: Option<Instant>,
}

/// It says nothing of what is stored.
pub(super) fn heartbeat(introduction: &Onboarding, id: &str) -> Heartbeat {
    let introduction = introduction.clone();
    Heartbeat {
        consumer_uuid: id.to_owned(),
        platform_version: introduction.platform_version,
        operator_version: introduction.operator_version,
        cluster_id: introduction.cluster_id,
        cluster_name: introduction.cluster_name,
        client_name: introduction.client_name,
        client_id: introduction.client_id,
        operator_namespace: introduction.operator_namespace,
        ..Heartbeat::default()
    }
}

fn service_ca(observed: &Observed) -> Option<String> {
    // Only OpenShift keeps that ConfigMap true.
    let in_namespace = || {
        platform::cluster_version(observed)?;
        data(observed.get_in(Kind::CONFIG_MAP, SERVICE_CA_NAMESPACE, SERVICE_CA_MAP)?, "service-ca.crt")
            .map(str::to_owned)
    };
    std::fs::read_to_string(SERVICE_CA_FILE).ok().or_else(in_namespace)
}

impl Driver<Spec> for ProviderDriver {
    type Report = Report;
    type Step = Step;

    async fn observe(&mut self, resource: &Resource<Spec>, observed: &Observed, _: &Dialer) -> Report {
        let spec = &resource.spec;
        let peer =
            Peer { spec: spec.clone(), service_ca: spec.names_service().then(|| service_ca(observed)).flatten() };
        if self.peer.replace(peer.clone()).as_ref() != Some(&peer) {
            (self.last_beat, self.report.failure) = (None, None);
        }
        let Ok(interval) = spec.checked_interval() else { return self.report.clone() };
        if resource.deleted.is_some() {
            let is_late = self.offboarding_since.is_some_and(|since| since.elapsed() > interval * OFFBOARDING_BEATS);
            return Report { timed_out: is_late && self.report.failure.is_some(), ..self.report.clone() };
        }
        let stored = Status::deserialize(&resource.status).unwrap_or_default();
        let id =
            stored.id.as_deref().filter(|_| stored.phase.as_deref() != Some(ONBOARDING) || self.report.acknowledged);
        let Some((id, introduction)) = id.zip(introduction(resource, observed)) else { return self.report.clone() };
        let [cephfs_volumes, cephfs_snapshots] =
            Stored::by(resource, observed, &introduction.operator_namespace).on_cephfs();
        let quota_used = quota_used(resource, observed);
        let beat = Heartbeat { quota_used, cephfs_volumes, cephfs_snapshots, ..heartbeat(&introduction, id) };
        // A heartbeat is the one question that changes something at the provider, so `plan` must not send it.
        if observed.is_simulated() {
            return self.report.clone();
        }
        // A new version is told at once, and a new volume with the next heartbeat.
        let (sent, _, reply) =
            match self.last_beat.take().filter(|(sent, last, _)| *last == introduction && sent.elapsed() < interval) {
                Some(recent) => self.last_beat.insert(recent),
                None => {
                    let reply = peer.call(Some(id), async move |mut provider| provider.report_status(beat).await).await;
                    self.last_beat.insert((Instant::now(), introduction, reply.map(|wish| wish.release)))
                }
            };
        Report { reply: Some((reply.clone(), interval.saturating_sub(sent.elapsed()))), ..self.report.clone() }
    }

    async fn perform(&mut self, step: &Step) -> Result<(), impl Display> {
        let peer = self.peer.clone().ok_or_else(|| Failure::new(None, "nothing has been observed"))?;
        let outcome = self.send(step, &peer).await;
        self.report.failure = outcome.clone().err();
        outcome
    }
}

impl ProviderDriver {
    async fn send(&mut self, step: &Step, peer: &Peer) -> Result<(), Failure> {
        match step {
            Step::Onboard(introduction) => {
                let request = Onboarding { ticket: peer.spec.ticket().to_owned(), ..*introduction.clone() };
                let id =
                    peer.call(None, async move |mut provider| provider.onboard_consumer(request).await).await?.uuid;
                if !(1..=MAX_ID).contains(&id.len()) {
                    return Err(Failure::new(Some(Code::Internal), "its reply has no usable id"));
                }
                self.report.id = Some(id);
            }
            Step::Acknowledge(id) => {
                let consumer = Consumer { uuid: id.clone() };
                match peer
                    .call(Some(id), async move |mut provider| provider.acknowledge_onboarding(consumer).await)
                    .await
                {
                    // The second generation has no such call.
                    Err(failure) if failure.code != Some(Code::Unimplemented) => return Err(failure),
                    _ => self.report.acknowledged = true,
                }
            }
            Step::Offboard(id) => {
                self.offboarding_since.get_or_insert_with(Instant::now);
                let consumer = Consumer { uuid: id.clone() };
                match peer.call(Some(id), async move |mut provider| provider.offboard_consumer(consumer).await).await {
                    Err(failure) if !failure.is_gone => return Err(failure),
                    _ => self.report.offboarded = true,
                }
            }
            Step::GiveUp => self.report.offboarded = true,
        }
        Ok(())
    }
}

impl Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Onboard(_) => "onboard",
            Self::Acknowledge(_) => "acknowledge the onboarding",
            Self::Offboard(_) => "offboard",
            Self::GiveUp => "give up offboarding; the consumer stays at the provider",
        })
    }
}
