//! A package as OLM has it: its Subscription, its CSVs, and their gates.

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
    /// The one that the Subscription calls installed, which it does as soon as that exists.
    latest: Option<&'a Value>,
    /// The one that it is replacing. That still runs, and it is its gate that holds the other back.
    outgoing: Option<&'a Value>,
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

    pub fn of(observed: &'a Observed, subscription: &'a Value) -> Self {
        let csv =
            |name: &Value| name.as_str().filter(|name| !name.is_empty()).and_then(|name| observed.input(CSV, name));
        let latest: Option<&Value> = csv(&subscription["status"]["installedCSV"]);
        let outgoing: Option<&Value> =
            latest.filter(|latest| !has_succeeded(latest)).and_then(|latest| csv(&latest["spec"]["replaces"]));
        Self { subscription, observed, latest, outgoing }
    }

    /// A channel of another track is not ours to leave.
    pub fn channel(&self, prefix: &str) -> Result<Version, String> {
        let channel: &str = text(&self.subscription["spec"]["channel"]);
        let release: Option<Version> = Version::parse(channel)
            .filter(|release| [format!("{prefix}{release}"), release.to_string()].contains(&channel.to_owned()));
        release.ok_or_else(|| {
            let (name, channel) = (name(self.subscription), quoted(channel));
            format!(
                "Subscription/{name} has the channel {channel}, which is not {prefix}X.Y; change it, \
                 or spec.channelPrefix"
            )
        })
    }

    pub fn running_version(&self) -> Option<&'a str> {
        self.outgoing.or(self.latest)?["spec"]["version"].as_str()
    }

    pub fn installed(&self) -> Option<Version> {
        Version::parse(text(&self.latest.filter(|latest| has_succeeded(latest))?["spec"]["version"]))
    }

    /// What OLM says has gone wrong with an installation.
    pub fn failure(&self) -> Option<String> {
        let failed = ["ResolutionFailed", "InstallPlanFailed", "BundleUnpackFailed"]
            .into_iter()
            .find_map(|kind| self.raised(kind));
        let of_csv =
            || self.latest.filter(|csv| csv["status"]["phase"] == "Failed").map(|csv| (name(csv), &csv["status"]));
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
        self.outgoing
            .into_iter()
            .chain(self.latest)
            .filter_map(|csv| self.observed.input(OPERATOR_CONDITION, name(csv)))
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

fn has_succeeded(csv: &Value) -> bool {
    csv["status"]["phase"] == "Succeeded"
}
