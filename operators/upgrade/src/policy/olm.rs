//! A package as OLM has it: its Subscription, its CSVs, and their gates.

use std::collections::BTreeMap;

use evenkeel::{Kind, Observed, Plan};
use evenkeel_blocks::json::{items, name, text};
use serde_json::{Value, json};

use super::UpgradePolicies;
use crate::version::{Version, quoted};

pub const SUBSCRIPTION: Kind = Kind::new("operators.coreos.com/v1alpha1", "Subscription", "subscriptions");
pub const CSV: Kind = Kind::new("operators.coreos.com/v1alpha1", "ClusterServiceVersion", "clusterserviceversions");
pub const OPERATOR_CONDITION: Kind = Kind::new("operators.coreos.com/v2", "OperatorCondition", "operatorconditions");
const UPGRADEABLE: &str = "Upgradeable";
/// The reasons by which our entry is told from the operator's own.
pub const SHUT: &str = "ChannelAheadOfPolicy";
pub const OPEN: &str = "ChannelWithinPolicy";
pub const RELEASED: &str = "PolicyDeleted";

pub struct Package<'a> {
    pub subscription: &'a Value,
    observed: &'a Observed,
    /// By name. While one replaces another, the old one still runs, and it is its gate that holds the new one back.
    csvs: BTreeMap<&'a str, Csv<'a>>,
}

#[derive(Clone, Copy)]
pub struct Csv<'a> {
    pub object: &'a Value,
    pub release: Option<Version>,
}

impl Csv<'_> {
    /// Whether a gate can still hold it back.
    pub fn is_pending(&self) -> bool {
        ["", "Pending"].contains(&self.phase())
    }

    fn phase(&self) -> &str {
        text(&self.object["status"]["phase"])
    }
}

pub fn subscriptions<'a>(observed: &'a Observed, package: &'a str) -> impl Iterator<Item = &'a Value> {
    observed.neighbours(SUBSCRIPTION).filter(move |subscription| subscription["spec"]["name"] == package)
}

impl<'a> Package<'a> {
    pub fn find(observed: &'a Observed, package: &'a str) -> Result<Self, String> {
        match subscriptions(observed, package).collect::<Vec<&Value>>().as_slice() {
            [only] => Ok(Self::of(observed, only)),
            [] => {
                Err(format!("no Subscription in this namespace has {} as its spec.name; create one", quoted(package)))
            }
            [first, second, ..] => Err(format!(
                "the Subscriptions {} and {} are both for this package; delete one",
                name(first),
                name(second)
            )),
        }
    }

    /// A Subscription names only its newest CSV, even once that is deleted. CSVs are large and are copied to every
    /// namespace, so the others are found by their OperatorConditions, which have their names.
    pub fn of(observed: &'a Observed, subscription: &'a Value) -> Self {
        let (package, status) = (text(&subscription["spec"]["name"]), &subscription["status"]);
        let label: String = format!("operators.coreos.com/{package}.{}", text(&subscription["metadata"]["namespace"]));
        let is_its = |gate: &&Value| {
            let version: Option<&str> = name(gate).strip_prefix(package).and_then(|rest| rest.strip_prefix('.'));
            version.and_then(Version::parse).is_some() || gate["metadata"]["labels"][&label].is_string()
        };
        let mut names: Vec<&str> = observed.neighbours(OPERATOR_CONDITION).filter(is_its).map(name).collect();
        names.extend([text(&status["installedCSV"]), text(&status["currentCSV"])]);
        let mut csvs: BTreeMap<&str, Csv<'_>> = BTreeMap::new();
        while let Some(next) = names.pop() {
            let is_new: bool = !next.is_empty() && !csvs.contains_key(next);
            let Some(object) = is_new.then(|| observed.input(CSV, next)).flatten() else { continue };
            let csv = Csv { object, release: Version::parse(text(&object["spec"]["version"])) };
            names.extend((csv.phase() != "Succeeded").then(|| text(&object["spec"]["replaces"])));
            csvs.insert(next, csv);
        }
        Self { subscription, observed, csvs }
    }

    pub fn csvs(&self) -> impl Iterator<Item = Csv<'a>> {
        self.csvs.values().copied()
    }

    /// The release in the channel's name, on whatever track.
    pub fn named_release(&self) -> Option<Version> {
        Version::parse(text(&self.subscription["spec"]["channel"]))
    }

    /// The InstallPlan that has yet to make its CSV, with the release in that CSV's name.
    pub fn planned(&self) -> Option<(&'a str, Version)> {
        let status: &Value = self.raised("InstallPlanPending").map(|_| &self.subscription["status"])?;
        let csv: &str = text(&status["currentCSV"]);
        let release: Version = csv.match_indices('.').find_map(|(dot, _)| Version::parse(&csv[dot + 1..]))?;
        Some((text(&status["installPlanRef"]["name"]), release))
    }

    pub fn furthest(&self) -> Option<Version> {
        let planned: Option<Version> = self.planned().map(|(_, release)| release);
        self.csvs().map(|csv| csv.release).chain([planned, self.named_release()]).max().flatten()
    }

    /// A channel of another track is not ours to leave.
    pub fn channel(&self, prefix: &str) -> Result<Version, String> {
        let channel: &str = text(&self.subscription["spec"]["channel"]);
        let release: Option<Version> = self
            .named_release()
            .filter(|release| [format!("{prefix}{release}"), release.to_string()].contains(&channel.to_owned()));
        release.ok_or_else(|| {
            let (name, channel) = (name(self.subscription), quoted(channel));
            let running: Option<Version> = self.running_version().and_then(Version::parse);
            format!(
                "Subscription/{name} has the channel {channel}, which is not {prefix}X.Y; change it to {prefix}{}, \
                 or change spec.channelPrefix",
                running.map_or("X.Y of the installed release".to_owned(), |release| release.to_string())
            )
        })
    }

    pub fn running_version(&self) -> Option<&'a str> {
        let lowest = || self.csvs().min_by_key(|csv| csv.release);
        self.running().or_else(lowest)?.object["spec"]["version"].as_str()
    }

    /// The release that runs, unless OLM is replacing it.
    pub fn installed(&self) -> Option<Version> {
        let running: Csv<'_> = self.running().filter(|_| self.subscription["status"]["installedCSV"].is_string())?;
        self.latest().is_none_or(|latest| latest.phase() == "Succeeded").then_some(running.release?)
    }

    fn running(&self) -> Option<Csv<'a>> {
        let has_run = self.csvs().filter(|csv| ["Succeeded", "Replacing"].contains(&csv.phase()));
        self.latest().filter(|csv| csv.phase() == "Succeeded").or(has_run.min_by_key(|csv| csv.release))
    }

    /// The one that the Subscription calls installed, which it does as soon as that exists.
    fn latest(&self) -> Option<Csv<'a>> {
        self.csvs.get(text(&self.subscription["status"]["installedCSV"])).copied()
    }

    /// What OLM says has gone wrong with an installation.
    pub fn failure(&self) -> Option<String> {
        let failed = ["ResolutionFailed", "InstallPlanFailed", "BundleUnpackFailed"]
            .into_iter()
            .find_map(|kind| self.raised(kind));
        let of_csv = || {
            let csv: &Value = self.latest().filter(|csv| csv.phase() == "Failed")?.object;
            Some((name(csv), &csv["status"]))
        };
        let (what, details) = failed.map(|condition| (text(&condition["type"]), condition)).or_else(of_csv)?;
        Some(format!("{what}: {} {}", text(&details["reason"]), text(&details["message"])))
    }

    /// The InstallPlan that a person has yet to approve.
    pub fn awaited_approval(&self) -> Option<&str> {
        let pending: Option<&Value> =
            self.raised("InstallPlanPending").filter(|pending| pending["reason"] == "RequiresApproval");
        pending.map(|_| text(&self.subscription["status"]["installPlanRef"]["name"]))
    }

    /// Who else has shut the gate: an administrator by an override, or the operator itself.
    pub fn other_brake(&self) -> Option<String> {
        self.gates().find_map(|gate| {
            let own: Option<&Value> = entry(gate, "conditions").filter(|entry| !is_ours(entry));
            let brake: &Value = entry(gate, "overrides").or(own).filter(|entry| entry["status"] != "True")?;
            Some(format!("OperatorCondition/{} holds it back with {}", name(gate), text(&brake["reason"])))
        })
    }

    pub fn is_overridden_open(&self) -> bool {
        self.gates().any(|gate| entry(gate, "overrides").is_some_and(|entry| entry["status"] == "True"))
    }

    /// OLM never forgets an entry, so the gate is opened by writing True, and never by removing False.
    pub fn set_gate(&self, plan: &mut Plan<UpgradePolicies>, reason: &'static str, message: &str, now: &str) {
        let status: &str = if reason == SHUT { "False" } else { "True" };
        for gate in self.gates() {
            let before: Option<&Value> = entry(gate, "conditions");
            // Each write blocks upgrades for a moment. And the operator's own False is not ours to lift.
            let is_right = |before: &Value| before["status"] == status || (reason != SHUT && !is_ours(before));
            if before.map_or(reason == RELEASED, is_right) {
                continue;
            }
            let ours: Value = json!({
                "type": UPGRADEABLE,
                "status": status,
                "reason": reason,
                "message": message,
                "lastTransitionTime": now,
            });
            let others = items(&gate["spec"]["conditions"]).iter().filter(|condition| condition["type"] != UPGRADEABLE);
            let conditions: Value = others.cloned().chain([ours]).collect();
            let description: String = format!("set Upgradeable of {} to {status}: {message}", name(gate));
            plan.amend(OPERATOR_CONDITION, gate, json!({"conditions": conditions}), description);
        }
    }

    fn gates(&self) -> impl Iterator<Item = &'a Value> {
        self.observed.neighbours(OPERATOR_CONDITION).filter(|gate| self.csvs.contains_key(name(gate)))
    }

    fn raised(&self, kind: &str) -> Option<&'a Value> {
        items(&self.subscription["status"]["conditions"])
            .iter()
            .find(|condition| condition["type"] == kind && condition["status"] == "True")
    }
}

fn entry<'a>(gate: &'a Value, list: &str) -> Option<&'a Value> {
    items(&gate["spec"][list]).iter().find(|condition| condition["type"] == UPGRADEABLE)
}

fn is_ours(entry: &Value) -> bool {
    [SHUT, OPEN, RELEASED].contains(&text(&entry["reason"]))
}
