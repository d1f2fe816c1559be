//! Says what is in the way, and what to do about it. No advice here may let OLM pass the limit.

use std::time::Duration;

use evenkeel::Blocked;

use super::olm::{CSV, Package};
use crate::decision::Blocker;
use crate::version::Version;

/// How long an unknown version, or an installation, may last before it needs a person.
const PATIENCE: Duration = Duration::from_secs(120);
const INSTALL_PATIENCE: Duration = Duration::from_secs(30 * 60);

pub fn explain(blocker: Blocker, package: &Package<'_>, prefix: &str) -> Blocked {
    match blocker {
        Blocker::Unknown(why) => Blocked::wait("UnknownVersion", format!("nothing moves: {why}")).stall_after(PATIENCE),
        Blocker::Ahead(limit, source) => ahead(limit, &source, package, prefix),
        Blocker::Platform(platform) => {
            Blocked::wait("WaitingForPlatform", format!("the platform is at {platform}; waiting for it to be upgraded"))
        }
        Blocker::NoPath(desired) => Blocked::stall(
            "NoPath",
            format!("spec.path: list the releases from the channel's to {desired}, which is wanted"),
        ),
        Blocker::Silent(source) => {
            let message = format!("the provider of {source} does not answer, so no upgrade is started for it");
            Blocked::wait("ProviderSilent", message)
        }
        Blocker::Installing(release) => match (package.awaited_approval(), package.failure(), package.held_by()) {
            (Some(install_plan), ..) => {
                Blocked::wait("WaitingForApproval", format!("approve InstallPlan/{install_plan} to install {release}"))
            }
            (_, Some(failure), _) => {
                Blocked::wait("InstallFailed", format!("OLM cannot install {release}: {failure}")).stall_after(PATIENCE)
            }
            (_, _, Some(holder)) => Blocked::wait("HeldBack", format!("{}; {holder}", installing(release))),
            _ => Blocked::wait("Installing", installing(release)).stall_after(INSTALL_PATIENCE),
        },
    }
}

pub fn installing(release: Version) -> String {
    format!("waiting for OLM to install {release}")
}

fn ahead(limit: Version, source: &str, package: &Package<'_>, prefix: &str) -> Blocked {
    let is_past = |release: Option<Version>| release.is_some_and(|release| release > limit);
    let (pending, begun): (Vec<_>, Vec<_>) =
        package.csvs().filter(|csv| is_past(csv.release)).partition(|csv| csv.is_pending());
    let install_plan = package.planned().filter(|(_, release)| *release > limit).map(|(install_plan, _)| install_plan);
    let mut unwanted: Vec<String> = pending.iter().map(|csv| format!("{CSV}/{}", csv.name)).collect();
    unwanted.extend(install_plan.map(|install_plan| format!("InstallPlan/{install_plan}")));

    let is_channel_ahead = is_past(package.named_release());
    let (reason, subject) = match begun.first() {
        _ if is_channel_ahead => ("ChannelAhead", "the channel".to_owned()),
        Some(csv) => ("VersionAhead", format!("{CSV}/{}", csv.name)),
        None => ("VersionAhead", unwanted.first().cloned().unwrap_or_default()),
    };
    // The channel goes first, or OLM would make the rest again. It goes to what runs, so that no release is skipped.
    let running = package.running_version().and_then(Version::parse).unwrap_or(limit);
    let steps = [
        package.is_overridden_open().then(|| "remove that override".to_owned()),
        is_channel_ahead.then(|| format!("move the channel back to {prefix}{running}")),
        (!unwanted.is_empty()).then(|| format!("delete {}", unwanted.join(" and "))),
    ];
    // Deleting a CSV that has begun to run would remove the operator.
    let remedy = match begun.is_empty() {
        true => format!("{}, or wait", Vec::from_iter(steps.into_iter().flatten()).join(", then ")),
        false => "OLM has installed it or begun to, so leave it and wait".to_owned(),
    };
    let gate = if package.is_overridden_open() { "an override keeps upgrades open" } else { "upgrades are blocked" };
    Blocked::stall(reason, format!("{subject} is ahead of {limit}, which {source} allows, and {gate}; {remedy}"))
}
