//! Growing volumes. The claims grow first, and then the StatefulSet is made anew around its running pods.

use evenkeel::{Kind, Observed, Plan, Quantity, Stall};
use evenkeel_blocks::json::{items, text};
use serde_json::{Value, json};

use crate::MongoDb;
use crate::layout::MOST_MEMBERS;

const SIZE: &str = "/spec/resources/requests/storage";

/// Asks for the sizes in `set`, which keeps its live ones until every claim has its new one. Returns whether the
/// sizes in `set` then differ from the live ones.
pub fn grow(plan: &mut Plan<MongoDb>, name: &str, set: &mut Value, observed: &Observed) -> Result<bool, Stall> {
    let live: &[Value] =
        observed.child(Kind::STATEFUL_SET, name).map_or(&[], |live| items(&live["spec"]["volumeClaimTemplates"]));
    let mut differs: bool = false;
    for template in set["spec"]["volumeClaimTemplates"].as_array_mut().into_iter().flatten() {
        let volume: String = text(&template["metadata"]["name"]).to_owned();
        let field: String = format!("spec.statefulSet.spec.volumeClaimTemplates[{volume}]");
        let wanted: Quantity = size(template).ok_or_else(|| Stall::invalid(&field, "ask for storage such as 20Gi"))?;
        let before: Option<&Value> = live.iter().find(|before| before["metadata"]["name"] == volume);
        let Some(before) = before.filter(|before| size(before) != Some(wanted)) else { continue };
        let old: Value = before.pointer(SIZE).cloned().unwrap_or_default();
        if size(before) > Some(wanted) {
            return Err(Stall::invalid(&field, format!("a volume cannot shrink; ask for at least {}", text(&old))));
        }
        // Those of former members too, since they may return.
        let claims = (0..MOST_MEMBERS)
            .filter_map(|ordinal| observed.input(Kind::PERSISTENT_VOLUME_CLAIM, &format!("{volume}-{name}-{ordinal}")));
        let small: Vec<&Value> = claims.filter(|claim| size(claim) < Some(wanted)).collect();
        let request: Value = template["spec"]["resources"]["requests"]["storage"].clone();
        for claim in &small {
            let description: String = format!("asked for {request} in {}", text(&claim["metadata"]["name"]));
            plan.amend(
                Kind::PERSISTENT_VOLUME_CLAIM,
                claim,
                json!({"resources": {"requests": {"storage": request}}}),
                description,
            );
        }
        if small.is_empty() {
            differs = true;
        } else {
            plan.wait("GrowingVolumes", format!("asking for {request} in each {volume}"));
            template["spec"]["resources"]["requests"]["storage"] = old;
        }
    }
    Ok(differs)
}

fn size(claim: &Value) -> Option<Quantity> {
    Quantity::from_json(claim.pointer(SIZE)?)
}
