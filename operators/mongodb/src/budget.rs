//! The PodDisruptionBudget. It follows the pods that run, and so goes on guarding them while the spec is refused.

use evenkeel::{Blocked, Kind, Observed, Plan};
use evenkeel_blocks::build::{default, labelled, selector, strings};
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use crate::MongoDb;
use crate::layout::Layout;

pub fn want(plan: &mut Plan<MongoDb>, layout: &Layout<'_>, observed: &Observed, most: i32) -> Result<(), Blocked> {
    let live = observed.child_as::<StatefulSet>(Kind::STATEFUL_SET, layout.name)?;
    let app = live.as_ref().and_then(|set| set.spec.as_ref()?.selector.match_labels.as_ref()?.get("app").cloned());
    let selector = Some(selector(&strings([("app", app.unwrap_or_else(|| layout.app()))])));
    let spec = Some(PodDisruptionBudgetSpec { max_unavailable: Some(IntOrString::Int(most)), selector, ..default() });
    let service = live.and_then(|set| set.spec?.service_name).unwrap_or_else(|| layout.service());
    let budget = PodDisruptionBudget { metadata: labelled(&strings([("app", service)])), spec, status: None };
    plan.want(Kind::POD_DISRUPTION_BUDGET, layout.name, budget).despite_stall();
    Ok(())
}
