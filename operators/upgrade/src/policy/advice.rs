//! Says what is in the way, and what to do about it. No advice here may let OLM pass the limit.

use std::time::Duration;

use evenkeel::{Blocked, Plan, Stall};
use evenkeel_blocks::json::name;

use super::UpgradePolicies;
use super::olm::{CSV, Package};
use crate::decision::Blocker;
use crate::version::Version;

/// How long an unknown version, or an installation, may last before it needs a person.
const PASSING: Duration = Duration::from_secs(120);
const INSTALLATION: Duration = Duration::from_secs(30 * 60);

pub fn explain(blocker: Blocker, package: &Package<'_>, prefix: &str, plan: &mut Plan<UpgradePolicies>) {
    match blocker {
        Blocker::Unknown(why) => {
            plan.block(Blocked::wait("UnknownVersion", format!("nothing moves: {why}")).stall_after(PASSING))
        }
        Blocker::Ahead(limit, source) => plan.block(ahead(limit, &source, package, prefix)),
        Blocker::Platform(platform) => {
            plan.wait("WaitingForPlatform", format!("the platform is at {platform}; waiting for it to be upgraded"))
        }
        Blocker::NoPath(desired) => {
            plan.block(Blocked::stall(
                "NoPath",
                format!("spec.path: list the releases from the channel's to {desired}, which is wanted"),
            ));
        }
        Blocker::Silent(source) => {
            plan.wait("ProviderSilent", format!("the provider of {source} is silent, so its last wish starts no step"))
        }
        Blocker::Installing(release) => match (package.awaited_approval(), package.failure(), package.other_brake()) {
            (Some(install_plan), ..) => {
                plan.wait("WaitingForApproval", format!("approve InstallPlan/{install_plan} to install {release}"))
            }
            (_, Some(failure), _) => plan.block(
                Blocked::wait("InstallFailed", format!("OLM cannot install {release}: {failure}")).stall_after(PASSING),
            ),
            (_, _, Some(brake)) => plan.wait("HeldBack", format!("{}; {brake}", installing(release))),
            _ => plan.block(Blocked::wait("Installing", installing(release)).stall_after(INSTALLATION)),
        },
    }
}

pub fn installing(release: Version) -> String {
    format!("waiting for OLM to install {release}")
}

fn ahead(limit: Version, source: &str, package: &Package<'_>, prefix: &str) -> Stall {
    let is_past = |release: Option<Version>| release.is_some_and(|release| release > limit);
    let (pending, begun): (Vec<_>, Vec<_>) =
        package.csvs().filter(|csv| is_past(csv.release)).partition(|csv| csv.is_pending());
    let install_plan: Option<&str> =
        package.planned().filter(|(_, release)| *release > limit).map(|(install_plan, _)| install_plan);
    let mut unwanted: Vec<String> = pending.iter().map(|csv| format!("{CSV}/{}", name(csv.object))).collect();
    unwanted.extend(install_plan.map(|install_plan| format!("InstallPlan/{install_plan}")));

    let is_channel_ahead: bool = is_past(package.named_release());
    let (reason, subject): (&str, String) = match begun.first() {
        _ if is_channel_ahead => ("ChannelAhead", "the channel".to_owned()),
        Some(csv) => ("VersionAhead", format!("{CSV}/{}", name(csv.object))),
        None => ("VersionAhead", unwanted.first().cloned().unwrap_or_default()),
    };
    // The channel goes first, or OLM would make the rest again. It goes to what runs, so that no release is skipped.
    let running: Version = package.running_version().and_then(Version::parse).unwrap_or(limit);
    let steps: Vec<String> = [
        package.is_overridden_open().then(|| "remove that override".to_owned()),
        is_channel_ahead.then(|| format!("move the channel back to {prefix}{running}")),
        (!unwanted.is_empty()).then(|| format!("delete {}", unwanted.join(" and "))),
    ]
    .into_iter()
    .flatten()
    .collect();
    // Deleting a CSV that has begun to run would remove the operator.
    let remedy: String = match begun.is_empty() {
        true => format!("{}, or wait", steps.join(", then ")),
        false => "OLM has installed it or begun to, so leave it and wait".to_owned(),
    };
    let gate: &str =
        if package.is_overridden_open() { "an override keeps upgrades open" } else { "upgrades are blocked" };
    Stall::new(reason, format!("{subject} is ahead of {limit}, which {source} allows, and {gate}; {remedy}"))
}
