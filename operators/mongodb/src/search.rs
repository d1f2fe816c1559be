//! Upstream's operator points a set at the `MongoDBSearch` that serves it. We do not, so the manifest has to.

use evenkeel::{Kind, Observed, Plan, Stall};
use evenkeel_blocks::spec::given;
use k8s_openapi::api::apps::v1::StatefulSet;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::MongoDb;
use crate::layout::{CONFIG_ANNOTATION, Layout};
use crate::spec::Named;

pub const KIND: Kind = Kind::new("mongodb.com/v1", "MongoDBSearch", "mongodbsearch");

#[derive(Default, Deserialize)]
#[serde(default)]
struct Search {
    metadata: Named,
    spec: Option<SearchSpec>,
}

#[derive(Deserialize)]
struct SearchSpec {
    source: Option<Source>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Source {
    mongodb_resource_ref: Option<Named>,
    external: Option<IgnoredAny>,
}

impl Search {
    /// Unless its source says otherwise, it serves the set of its own name.
    fn serves(&self, set: &str) -> bool {
        let source = self.spec.as_ref().and_then(|spec| spec.source.as_ref());
        let named = source.and_then(|source| given(&source.mongodb_resource_ref.as_ref()?.name));
        source.is_none_or(|source| source.external.is_none()) && named.or(given(&self.metadata.name)) == Some(set)
    }
}

/// Stalls a set that a `MongoDBSearch` serves, unless mongod `is_set_up` for it. A set that we have not taken over
/// yet is left untouched, and one that we have goes on being reconciled.
pub fn check(plan: &mut Plan<MongoDb>, layout: &Layout<'_>, is_set_up: bool, observed: &Observed) -> Result<(), Stall> {
    let search = observed.neighbours_as::<Search>(KIND)?.into_iter().find(|search| search.serves(layout.name));
    let Some(search) = search.filter(|_| !is_set_up) else { return Ok(()) };
    let message = format!(
        "MongoDBSearch {} serves this set, and $search needs mongod to know its address. Put mongotHost, \
         searchIndexManagementHostAndPort and the other search parameters under setParameter in \
         spec.additionalMongodConfig; upstream's operator keeps its values in Secret {}-config",
        search.metadata.name.unwrap_or_default(),
        layout.name
    );
    let stall = Stall::new("SearchNotConfigured", message);
    let set = observed.child_as::<StatefulSet>(Kind::STATEFUL_SET, layout.name)?;
    let annotations = set.and_then(|set| set.spec?.template.metadata?.annotations).unwrap_or_default();
    if !annotations.contains_key(CONFIG_ANNOTATION) && observed.pod(&layout.pod(0)).is_none() {
        return Err(stall);
    }
    plan.block(stall);
    Ok(())
}
