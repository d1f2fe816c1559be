//! `StorageClient`: onboarding, heartbeats and offboarding. It sets up no storage.

mod driver;
mod spec;
mod volumes;
mod wire;

use std::time::Duration;

use evenkeel::{Blocked, Definition, Kind, Observed, Operator, Plan, Resource, Stall};
use evenkeel_blocks::json::{namespace, seniority};
use evenkeel_blocks::partial::{spec_of, status_of};
use serde::de::IgnoredAny;
use serde_json::Value;
use tonic::Code;

use crate::platform::{self, CLUSTER_VERSION, DNS};
use crate::version::{Version, quoted};
use crate::{POLICY, STORAGE_CLIENT};
use driver::{ProviderDriver, Report, SERVICE_CA_NAMESPACE, Step};
use spec::{Spec, Status};
use volumes::Stored;
use wire::Failure;
use wire::proto::Onboarding;

/// The condition that says whether the last heartbeat got a reply that could be read, and one of its reasons.
pub const HEARD: &str = "ProviderHeard";
pub const GARBLED: &str = "GarbledVersion";
const SILENT: &str = "provider_silent";
/// Until the provider has been told that we have stored our id.
const ONBOARDING: &str = "Onboarding";
const FOLLOWS_CLIENTS: &str = "storageClients";
/// A provider raises its own alert after this long.
const PATIENCE: Duration = Duration::from_secs(120);

evenkeel_blocks::partial! {
    struct PolicySpec { desired: Sources }
    struct Sources { storage_clients: Option<IgnoredAny> }
    struct PolicyStatus { installed_version: Option<String> }
}

/// The operator for `StorageClient`. The real client operator serves that kind too, so run one or the other.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct StorageClients;

impl Operator for StorageClients {
    type Spec = Spec;
    type Status = Status;
    type Driver = ProviderDriver;

    fn definition(&self) -> Definition {
        let follows_clients = |policy: &Value| {
            Vec::from_iter(spec_of::<PolicySpec>(policy).desired.storage_clients.map(|_| FOLLOWS_CLIENTS.to_owned()))
        };
        volumes::watch(Definition::new(STORAGE_CLIENT))
            .index(POLICY, follows_clients)
            .neighbours([CLUSTER_VERSION, DNS])
            .reads_in(Kind::CONFIG_MAP, SERVICE_CA_NAMESPACE)
            .conditions([HEARD])
            .gauge(SILENT, "1 while a StorageClient's heartbeats get no reply")
            .finalizes()
            .column("Phase", ".status.phase")
            .column("Current", ".status.operator.currentVersion")
            .column("Desired", ".status.operator.desiredVersion")
    }

    fn plan(
        &self,
        resource: &Resource<Spec>,
        observed: &Observed,
        report: &Report,
        plan: &mut Plan<Self>,
    ) -> Result<(), Stall> {
        resource.spec.checked_interval()?;
        plan.status.phase.get_or_insert_with(|| "Initializing".to_owned());
        let waiting =
            || Blocked::wait("Initializing", "waiting for the UpgradePolicy to say which version is installed");
        let introduction = introduction(resource, observed).ok_or_else(waiting)?;
        plan.status.operator.current_version =
            Version::parse(&introduction.operator_version).as_ref().map(Version::to_string);
        match (plan.status.id.clone(), &report.id) {
            (None, None) if introduction.operator_version.is_empty() => {
                let message = "a provider onboards only a client of its own release, and none is known to be \
                    installed; make an UpgradePolicy with desired.storageClients for the client operator's \
                    package, and see that its status has an installedVersion";
                plan.block(Blocked::wait("NoVersion", message).stall_after(PATIENCE));
            }
            (None, None) => onboard(introduction, report, plan),
            // The first generation never gives an id again once it is acknowledged, so it is stored before that.
            (None, Some(id)) => {
                (plan.status.id, plan.status.phase) = (Some(id.clone()), Some(ONBOARDING.to_owned()));
                plan.wait(ONBOARDING, "storing the id");
                plan.recheck_soon();
            }
            (Some(id), _) if plan.status.phase.as_deref() == Some(ONBOARDING) && !report.acknowledged => {
                plan.step(Step::Acknowledge(id))
            }
            (Some(_), _) => report_heartbeat(report, plan),
        }
        Ok(())
    }

    fn finalize(&self, resource: &Resource<Spec>, observed: &Observed, report: &Report, plan: &mut Plan<Self>) {
        let Some(id) = plan.status.id.clone().or(report.id.clone()).filter(|_| !report.offboarded) else { return };
        plan.status.phase = Some("Offboarding".to_owned());
        if let Some(stored) = Stored::by(resource, observed, namespace(policy(observed))).summary() {
            let message = format!(
                "offboarding can make the provider delete this client's data, so it waits for {stored} to go; to let \
                 the client go and leave its data and its consumer as they are, remove its finalizer"
            );
            return plan.block(Blocked::stall("StorageInUse", message));
        }
        let is_hopeless = report.timed_out || resource.spec.checked_interval().is_err();
        plan.step(if is_hopeless { Step::GiveUp } else { Step::Offboard(id) });
    }
}

fn onboard(introduction: Onboarding, report: &Report, plan: &mut Plan<StorageClients>) {
    plan.status.phase = Some(ONBOARDING.to_owned());
    if let Some(failure) = &report.failure {
        let installed = quoted(&introduction.operator_version);
        let remedy = match failure.code {
            Some(Code::InvalidArgument) => "; see that spec.onboardingTicket is whole and has not expired",
            Some(Code::FailedPrecondition) => &format!(
                "; {installed} is installed, so give the provider's release as the UpgradePolicy's desired.version"
            ),
            _ => "",
        };
        let message = format!("cannot onboard: {failure}{remedy}");
        plan.condition(HEARD, false, reason(failure), &message);
        if failure.code.is_some() {
            plan.status.phase = Some("Failed".to_owned());
            plan.block(Blocked::stall("OnboardingRefused", message));
        }
    }
    plan.step(Step::Onboard(introduction.into()));
}

/// A wish stays until another replaces it, so neither silence nor an empty reply lets the client run ahead.
fn report_heartbeat(report: &Report, plan: &mut Plan<StorageClients>) {
    let Some((reply, next_beat)) = &report.reply else { return };
    plan.status.phase = Some("Connected".to_owned());
    plan.recheck(*next_beat);
    plan.gauge(SILENT, &[], reply.is_err().into());
    match reply.as_deref().map(|release| (release, Version::parse(release))) {
        Ok((release, None)) if !release.is_empty() => {
            let message = format!("the provider asks for {}, which is not a version", quoted(release));
            plan.condition(HEARD, false, GARBLED, &message);
            plan.block(Blocked::stall(GARBLED, message));
        }
        Ok((_, wish)) => {
            plan.status.operator.desired_version =
                wish.as_ref().map(Version::to_string).or(plan.status.operator.desired_version.take());
            plan.condition(HEARD, true, "Heard", "");
        }
        Err(failure) if failure.is_gone => {
            let message = "the provider no longer has this client's consumer; restore it there, or make another \
                StorageClient with a new ticket";
            plan.condition(HEARD, false, "ConsumerGone", message);
            plan.block(Blocked::wait("ConsumerGone", message).stall_after(PATIENCE));
        }
        Err(failure) => {
            let message = format!("the provider is silent: {failure}");
            plan.condition(HEARD, false, reason(failure), &message);
            plan.block(Blocked::wait("ProviderSilent", message).stall_after(PATIENCE));
        }
    }
}

fn reason(failure: &Failure) -> &'static str {
    if failure.code.is_some() { "Refused" } else { "Unreachable" }
}

/// The one that says which version is installed, or null.
fn policy(observed: &Observed) -> &Value {
    observed.by_index(POLICY, FOLLOWS_CLIENTS).min_by_key(|policy| seniority(policy)).unwrap_or(&Value::Null)
}

/// All that a provider is told about this client but its ticket, or `None` while its policy has yet to be looked at.
fn introduction(resource: &Resource<Spec>, observed: &Observed) -> Option<Onboarding> {
    let (policy, cluster_id) = (policy(observed), platform::cluster_id(observed));
    let status = if policy.is_null() { PolicyStatus::default() } else { status_of::<Option<_>>(policy)? };
    // A provider refuses a version that is neither empty nor strict semver.
    let strict = |version: Option<String>| version.filter(|v| semver::Version::parse(v).is_ok()).unwrap_or_default();
    Some(Onboarding {
        ticket: String::new(),
        consumer_name: format!("storageconsumer-{}", if cluster_id.is_empty() { &resource.uid } else { &cluster_id }),
        operator_version: strict(status.installed_version),
        platform_version: strict(platform::last_completed(observed)),
        operator_namespace: namespace(policy).to_owned(),
        client_id: resource.uid.clone(),
        client_name: resource.name.clone(),
        cluster_id,
        cluster_name: platform::base_domain(observed),
    })
}
