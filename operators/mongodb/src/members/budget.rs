//! The PodDisruptionBudget. It follows the pods that run, and so goes on guarding them while the spec is refused.

use evenkeel::{Kind, Plan};
use evenkeel_blocks::build::{default, labelled, selector, strings};
use evenkeel_blocks::placement;
use k8s_openapi::api::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::Members;
use crate::MongoDb;

impl Members<'_> {
    pub fn want_budget(&self, plan: &mut Plan<MongoDb>) {
        let (live, roster) = (self.live_spec(), self.group.roster.as_ref());
        let most = roster.map_or(1, |roster| placement::max_unavailable(roster, |ordinal| self.pod(ordinal)));
        let app = live.and_then(|live| live.selector.match_labels.as_ref()?.get("app").cloned());
        let selector = Some(selector(&strings([("app", app.unwrap_or_else(|| self.layout.app()))])));
        let spec =
            Some(PodDisruptionBudgetSpec { max_unavailable: Some(IntOrString::Int(most)), selector, ..default() });
        let service = live.and_then(|live| live.service_name.clone()).unwrap_or_else(|| self.layout.service());
        let budget = PodDisruptionBudget { metadata: labelled(&strings([("app", service)])), spec, status: None };
        plan.want(Kind::POD_DISRUPTION_BUDGET, self.layout.name, budget).despite_stall();
    }
}
