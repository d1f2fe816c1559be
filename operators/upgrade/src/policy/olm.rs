//! A package as OLM has it: its Subscription, its CSVs, and their gates.

use std::collections::BTreeMap;

use evenkeel::{Kind, Observed, Plan};
use evenkeel_blocks::json::{items, label, name, namespace};
use evenkeel_blocks::partial::{Condition, Conditions, spec_of, status_of};
use serde_json::{Value, json};

use super::UpgradePolicies;
use crate::version::{Version, quoted};

pub const SUBSCRIPTION: Kind = Kind::new("operators.coreos.com/v1alpha1", "Subscription", "subscriptions");
pub const CSV: Kind = Kind::new("operators.coreos.com/v1alpha1", "ClusterServiceVersion", "clusterserviceversions");
pub const OPERATOR_CONDITION: Kind = Kind::new("operators.coreos.com/v2", "OperatorCondition", "operatorconditions");
const UPGRADEABLE: &str = "Upgradeable";
/// The reasons by which our entry is told from the operator's own.
pub const CLOSED: &str = "ChannelAheadOfPolicy";
pub const OPEN: &str = "ChannelWithinPolicy";
pub const RELEASED: &str = "PolicyDeleted";

evenkeel_blocks::partial! {
    pub struct SubscriptionSpec { name: String, channel: Option<String> }
    struct SubscriptionStatus {
        #[serde(rename = "installedCSV")] installed_csv: Option<String>,
        #[serde(rename = "currentCSV")] current_csv: String,
        install_plan_ref: Reference,
        conditions: Conditions,
    }
    struct Reference { name: String }
    struct CsvSpec { version: Option<String>, replaces: String }
    struct CsvStatus { phase: String, reason: String, message: String }
    /// Of an OperatorCondition, which is the gate for upgrades from the CSV of its name.
    struct GateSpec { conditions: Conditions, overrides: Conditions }
}

pub struct Package<'a> {
    pub subscription: &'a Value,
    pub spec: SubscriptionSpec,
    status: SubscriptionStatus,
    observed: &'a Observed,
    /// By name. While one replaces another, the old one still runs, and it is its gate that holds the new one back.
    csvs: BTreeMap<String, Csv>,
}

pub struct Csv {
    pub name: String,
    pub release: Option<Version>,
    version: Option<String>,
    status: CsvStatus,
}

impl Csv {
    /// Whether a gate can still hold it back.
    pub fn is_pending(&self) -> bool {
        ["", "Pending"].contains(&self.status.phase.as_str())
    }
}

pub fn subscriptions<'a>(observed: &'a Observed, package: &'a str) -> impl Iterator<Item = &'a Value> {
    observed.neighbours(SUBSCRIPTION).filter(move |live| spec_of::<SubscriptionSpec>(live).name == package)
}

impl<'a> Package<'a> {
    pub fn find(observed: &'a Observed, package: &'a str) -> Result<Self, String> {
        Err(match Vec::from_iter(subscriptions(observed, package))[..] {
            [only] => return Ok(Self::of(observed, only)),
            [] => format!("no Subscription in this namespace has {} as its spec.name; create one", quoted(package)),
            [a, b, ..] => {
                format!("the Subscriptions {} and {} are both for this package; delete one", name(a), name(b))
            }
        })
    }

    /// A Subscription names only its newest CSV, even once that is deleted. CSVs are large and are copied to every
    /// namespace, so the others are found by their OperatorConditions, which have their names.
    pub fn of(observed: &'a Observed, subscription: &'a Value) -> Self {
        let (spec, status): (SubscriptionSpec, SubscriptionStatus) = (spec_of(subscription), status_of(subscription));
        let package_label = format!("operators.coreos.com/{}.{}", spec.name, namespace(subscription));
        let is_its = |gate: &&Value| {
            let version = name(gate).strip_prefix(&spec.name).and_then(|rest| rest.strip_prefix('.'));
            version.and_then(Version::parse).is_some() || label(gate, &package_label).is_some()
        };
        let gates = observed.neighbours(OPERATOR_CONDITION).filter(is_its).map(|gate| name(gate).to_owned());
        let mut names = Vec::from_iter(gates.chain(status.installed_csv.clone()).chain([status.current_csv.clone()]));
        let mut csvs = BTreeMap::new();
        while let Some(name) = names.pop() {
            let is_new = !name.is_empty() && !csvs.contains_key(&name);
            let Some(csv) = is_new.then(|| observed.input(CSV, &name)).flatten() else { continue };
            let (CsvSpec { version, replaces }, status) = (spec_of(csv), status_of::<CsvStatus>(csv));
            names.extend((status.phase != "Succeeded").then_some(replaces));
            let release = version.as_deref().and_then(Version::parse);
            csvs.insert(name.clone(), Csv { name, release, version, status });
        }
        Self { subscription, spec, status, observed, csvs }
    }

    pub fn csvs(&self) -> impl Iterator<Item = &Csv> {
        self.csvs.values()
    }

    /// The release in the channel's name, on whatever track.
    pub fn named_release(&self) -> Option<Version> {
        Version::parse(self.spec.channel.as_ref()?)
    }

    /// The InstallPlan that has yet to make its CSV, with the release in that CSV's name.
    pub fn planned(&self) -> Option<(&str, Version)> {
        let csv = self.raised("InstallPlanPending").map(|_| &self.status.current_csv)?;
        let release = csv.match_indices('.').find_map(|(dot, _)| Version::parse(&csv[dot + 1..]))?;
        Some((&self.status.install_plan_ref.name, release))
    }

    pub fn furthest(&self) -> Option<Version> {
        let planned = self.planned().map(|(_, release)| release);
        self.csvs().map(|csv| csv.release).chain([planned, self.named_release()]).max().flatten()
    }

    /// A channel of another track is not ours to leave.
    pub fn channel(&self, prefix: &str) -> Result<Version, String> {
        let channel = self.spec.channel.clone().unwrap_or_default();
        let is_on_track = |release: &Version| [format!("{prefix}{release}"), release.to_string()].contains(&channel);
        self.named_release().filter(is_on_track).ok_or_else(|| {
            let (name, channel) = (name(self.subscription), quoted(&channel));
            let running = self.running_version().and_then(Version::parse);
            format!(
                "Subscription/{name} has the channel {channel}, which is not {prefix}X.Y; change it to {prefix}{}, \
                 or change spec.channelPrefix",
                running.map_or("X.Y of the installed release".to_owned(), |release| release.to_string())
            )
        })
    }

    pub fn running_version(&self) -> Option<&str> {
        self.running().or_else(|| self.csvs().min_by_key(|csv| csv.release))?.version.as_deref()
    }

    /// The release that runs, unless OLM is replacing it.
    pub fn installed(&self) -> Option<Version> {
        let running = self.running().filter(|_| self.status.installed_csv.is_some())?;
        self.latest().is_none_or(|latest| latest.status.phase == "Succeeded").then_some(running.release?)
    }

    fn running(&self) -> Option<&Csv> {
        let has_run = self.csvs().filter(|csv| ["Succeeded", "Replacing"].contains(&csv.status.phase.as_str()));
        self.latest().filter(|csv| csv.status.phase == "Succeeded").or(has_run.min_by_key(|csv| csv.release))
    }

    /// The one that the Subscription calls installed, which it does as soon as that exists.
    fn latest(&self) -> Option<&Csv> {
        self.csvs.get(self.status.installed_csv.as_ref()?)
    }

    /// What OLM says has gone wrong with an installation.
    pub fn failure(&self) -> Option<String> {
        let failures = ["ResolutionFailed", "InstallPlanFailed", "BundleUnpackFailed"];
        if let Some(failure) = failures.into_iter().find_map(|kind| self.raised(kind)) {
            return Some(format!("{}: {} {}", failure.r#type, failure.reason, failure.message));
        }
        let Csv { name, status, .. } = self.latest().filter(|csv| csv.status.phase == "Failed")?;
        Some(format!("{name}: {} {}", status.reason, status.message))
    }

    /// The InstallPlan that a person has yet to approve.
    pub fn awaited_approval(&self) -> Option<&str> {
        (self.raised("InstallPlanPending")?.reason == "RequiresApproval").then_some(&self.status.install_plan_ref.name)
    }

    /// Who else has closed the gate: an administrator by an override, or the operator itself.
    pub fn held_by(&self) -> Option<String> {
        self.gates().find_map(|(gate, spec)| {
            let own = spec.conditions.get(UPGRADEABLE).filter(|entry| !is_ours(entry));
            let entry = spec.overrides.get(UPGRADEABLE).or(own).filter(|entry| entry.status != "True")?;
            Some(format!("OperatorCondition/{} holds it back with {}", name(gate), entry.reason))
        })
    }

    pub fn is_overridden_open(&self) -> bool {
        self.gates().any(|(_, spec)| spec.overrides.get(UPGRADEABLE).is_some_and(|entry| entry.status == "True"))
    }

    /// OLM never forgets an entry, so the gate is opened by writing True, and never by removing False.
    pub fn set_gate(&self, plan: &mut Plan<UpgradePolicies>, reason: &'static str, message: &str, now: &str) {
        let status = if reason == CLOSED { "False" } else { "True" };
        for (gate, spec) in self.gates() {
            // Each write blocks upgrades for a moment. And the operator's own False is not ours to lift.
            let is_right = |before: &Condition| before.status == status || (reason != CLOSED && !is_ours(before));
            if spec.conditions.get(UPGRADEABLE).map_or(reason == RELEASED, is_right) {
                continue;
            }
            let ours = json!({
                "type": UPGRADEABLE,
                "status": status,
                "reason": reason,
                "message": message,
                "lastTransitionTime": now,
            });
            // A merge patch replaces the list, so the other entries are copied with all their fields.
            let others = items(&gate["spec"]["conditions"]).iter().filter(|condition| condition["type"] != UPGRADEABLE);
            let conditions: Value = others.cloned().chain([ours]).collect();
            let description = format!("set Upgradeable of {} to {status}: {message}", name(gate));
            plan.amend(OPERATOR_CONDITION, gate, json!({"conditions": conditions}), description);
        }
    }

    fn gates(&self) -> impl Iterator<Item = (&'a Value, GateSpec)> {
        let gates = self.observed.neighbours(OPERATOR_CONDITION).filter(|gate| self.csvs.contains_key(name(gate)));
        gates.map(|gate| (gate, spec_of(gate)))
    }

    fn raised(&self, kind: &str) -> Option<&Condition> {
        self.status.conditions.with(kind, "True")
    }
}

fn is_ours(entry: &Condition) -> bool {
    [CLOSED, OPEN, RELEASED].contains(&entry.reason.as_str())
}
