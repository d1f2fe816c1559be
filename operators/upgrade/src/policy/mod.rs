//! `UpgradePolicy`: gathers the situation, and carries out and explains the decision.

mod advice;
mod olm;
mod spec;
#[cfg(test)]
mod tests;
mod webhook;
mod wishes;

use std::convert::Infallible;
use std::fmt::Display;

use evenkeel::{Definition, Dialer, Driver, Kind, Observed, Operator, Plan, Resource, Stall};
use evenkeel_blocks::json::{is_terminating, name, seniority};
use evenkeel_blocks::partial::spec_of;
use serde_json::{Value, json};

use crate::decision::{Action, Decision, Situation, decide};
use crate::platform::{self, CLUSTER_VERSION};
use crate::version::Version;
use crate::{POLICY, STORAGE_CLIENT};
use advice::{explain, installing};
use olm::{CSV, OPERATOR_CONDITION, Package, SUBSCRIPTION};
use spec::{Platform, Spec, Status};
use webhook::WEBHOOKS;

evenkeel_blocks::partial! { struct OtherSpec { package: String } }

/// The operator for `UpgradePolicy`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct UpgradePolicies;

/// OLM wants a time on each condition, and a plan has no clock.
#[derive(Default)]
pub struct Clock;

impl Driver<Spec> for Clock {
    type Report = String;
    type Step = Infallible;

    async fn observe(&mut self, _: &Resource<Spec>, _: &Observed, _: &Dialer) -> String {
        format!("{:.0}", jiff::Timestamp::now())
    }

    async fn perform(&mut self, step: &Infallible) -> Result<(), impl Display> {
        Err::<(), _>(*step)
    }
}

impl Operator for UpgradePolicies {
    type Spec = Spec;
    type Status = Status;
    type Driver = Clock;

    fn definition(&self) -> Definition {
        Definition::new(POLICY)
            .inputs([CSV, Kind::CONFIG_MAP])
            .neighbours([SUBSCRIPTION, OPERATOR_CONDITION, CLUSTER_VERSION, STORAGE_CLIENT, POLICY, WEBHOOKS])
            .amends([SUBSCRIPTION, OPERATOR_CONDITION])
            .finalizes()
            .column("Current", ".status.currentVersion")
            .column("Desired", ".status.desiredVersion")
            .column("Platform", ".status.platformVersion")
            .column("Next", ".status.nextVersion")
    }

    fn plan(
        &self,
        resource: &Resource<Spec>,
        observed: &Observed,
        now: &String,
        plan: &mut Plan<Self>,
    ) -> Result<(), Stall> {
        let spec = &resource.spec;
        let path = spec.checked_path()?;
        if let Some(earlier) = policies_of_package(resource, observed).next().filter(|first| *first != resource.name) {
            return Err(Stall::invalid("spec.package", format!("{POLICY}/{earlier} has it already; delete one")));
        }
        let found = Package::find(observed, &spec.package);
        let package = found.as_ref().ok();
        let situation = Situation {
            wishes: wishes::all(&spec.desired, observed),
            platform: (spec.platform != Some(Platform::None)).then(|| platform::release(observed)),
            channel: found.as_ref().map_err(String::clone).and_then(|package| package.channel(spec.prefix())),
            installed: package.and_then(Package::installed),
            furthest: package.and_then(Package::furthest),
            path,
        };
        let decision = decide(&situation);
        plan.status = status(package, &situation, &decision);
        // The Subscription is seldom among the manifests, and a policy has no children to render.
        if found.is_err() && observed.placeholder(|| ()).is_some() {
            return Ok(());
        }
        let package = found.map_err(|why| Stall::new("NoSubscription", why))?;
        if decision.upgradeable != Some(false) {
            situation.channel.map_err(|why| Stall::new("UnknownChannel", why))?;
        }

        match decision.upgradeable {
            Some(true) => package.set_gate(plan, olm::OPEN, "the channel is within what is allowed", now),
            Some(false) => {
                let message = format!("the channel or a CSV is ahead of what {POLICY}/{} allows", resource.name);
                package.set_gate(plan, olm::CLOSED, &message, now);
            }
            None => {}
        }
        match decision.action {
            Action::Rest => {}
            Action::Step(next) => {
                let channel = format!("{}{next}", spec.prefix());
                webhook::check(observed, &package, &channel)?;
                plan.wait("Installing", installing(next));
                let description = format!("moved Subscription/{} to {channel}", name(package.subscription));
                plan.amend(SUBSCRIPTION, package.subscription, json!({"channel": channel}), description);
            }
            Action::Wait(blocker) => plan.block(explain(blocker, &package, spec.prefix())),
        }
        Ok(())
    }

    fn finalize(&self, resource: &Resource<Spec>, observed: &Observed, now: &String, plan: &mut Plan<Self>) {
        if policies_of_package(resource, observed).all(|other| other == resource.name) {
            for subscription in olm::subscriptions(observed, &resource.spec.package) {
                Package::of(observed, subscription).set_gate(plan, olm::RELEASED, "its policy was deleted", now);
            }
        }
    }
}

/// The names of those that are not being deleted, from the oldest.
fn policies_of_package<'a>(resource: &Resource<Spec>, observed: &'a Observed) -> impl Iterator<Item = &'a str> {
    let is_rival =
        |other: &&Value| spec_of::<OtherSpec>(other).package == resource.spec.package && !is_terminating(other);
    let mut policies: Vec<&Value> = observed.neighbours(POLICY).filter(is_rival).collect();
    policies.sort_by_key(|policy| seniority(policy));
    policies.into_iter().map(name)
}

fn status(package: Option<&Package<'_>>, situation: &Situation, decision: &Decision) -> Status {
    let running = package.and_then(Package::running_version);
    let show = |version: Option<Version>| version.as_ref().map(Version::to_string);
    Status {
        channel: package.and_then(|package| package.spec.channel.clone()),
        current_version: show(running.and_then(Version::parse)),
        installed_version: running.map(str::to_owned),
        desired_version: show(decision.desired),
        platform_version: show(situation.platform.clone().and_then(Result::ok)),
        next_version: show(decision.next),
    }
}
