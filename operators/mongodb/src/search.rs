//! Upstream's operator points a set at the `MongoDBSearch` that serves it. We do not, so the manifest has to.

use evenkeel::{Kind, Observed, Plan, Stall};
use evenkeel_blocks::json::{name, text};
use serde_json::Value;

use crate::MongoDb;
use crate::children::CONFIG_ANNOTATION;
use crate::layout::Layout;
use crate::mongod_config::MongodConfig;

pub const KIND: Kind = Kind::new("mongodb.com/v1", "MongoDBSearch", "mongodbsearch");

/// A set that is not ours yet is left untouched. One that is goes on being looked after.
pub fn check(
    plan: &mut Plan<MongoDb>,
    layout: &Layout<'_>,
    config: &MongodConfig,
    observed: &Observed,
) -> Result<(), Stall> {
    let serves = |search: &&Value| {
        let source: &Value = &search["spec"]["source"];
        let set: &str = text(&source["mongodbResourceRef"]["name"]);
        source["external"].is_null() && layout.name == if set.is_empty() { name(search) } else { set }
    };
    let Some(search) = observed.neighbours(KIND).find(serves).filter(|_| !config.has_search) else { return Ok(()) };
    let stall = Stall::new(
        "SearchNotConfigured",
        format!(
            "MongoDBSearch {} serves this set, and $search needs mongod to know its address. Put mongotHost, \
             searchIndexManagementHostAndPort and the other search parameters under setParameter in \
             spec.additionalMongodConfig; upstream's operator keeps its values in Secret {}-config",
            name(search),
            layout.name
        ),
    );
    let is_ours = |set: &Value| set["spec"]["template"]["metadata"]["annotations"][CONFIG_ANNOTATION].is_string();
    if !observed.child(Kind::STATEFUL_SET, layout.name).is_some_and(is_ours) && observed.pod(&layout.pod(0)).is_none() {
        return Err(stall);
    }
    plan.block(stall);
    Ok(())
}
