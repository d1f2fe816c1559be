//! What outlives a deleted instance, so that the same manifest finds its topics again.
//!
//! Volumes open only under the cluster id that they were formatted with. Strimzi keeps that id in the status of the
//! Kafka and of every pool, writes it there before it starts a pod, and makes a new one only if none of them has it.
//! A pool owns its pods, so the real pools must go. A third pool, with no nodes, stays and hands the id back.

use evenkeel::{Child, Kind, Observed, Plan, Stall};
use evenkeel_blocks::json::{is_terminating, items, name};
use serde_json::{Value, json};

use crate::KafkaFleet;
use crate::layout::{KAFKA, Layout, NODE_POOL};

/// A KRaft quorum cannot change its size, so this annotation records it.
pub const CONTROLLERS: &str = "evenkeel.dev/controllers";
pub const CLUSTER_CA_CERT: &str = "cluster-ca-cert";
const AUTHORITY_SECRETS: [&str; 4] = ["cluster-ca", CLUSTER_CA_CERT, "clients-ca", "clients-ca-cert"];

/// Whether the volumes and Strimzi's authorities go with the Kafka and its pools.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Keep,
    Erase,
}

pub fn want_identity<'a>(plan: &'a mut Plan<KafkaFleet>, layout: &Layout<'_>, quorum: Option<u64>) -> &'a mut Child {
    let body: Value = json!({
        "metadata": {
            "labels": {"strimzi.io/cluster": layout.name},
            "annotations": quorum.map(|size| json!({CONTROLLERS: size.to_string()})),
        },
        // Strimzi asks every pool for a role and for storage.
        "spec": {"replicas": 0, "roles": ["broker"], "storage": {"type": "persistent-claim", "size": "1Gi"}},
    });
    plan.want(NODE_POOL, &layout.identity, body).ready_when(true)
}

/// Strimzi makes the claims. This lets us take one over when it is to be erased.
pub fn claim_template() -> Value {
    json!({"metadata": {"annotations": {"evenkeel.dev/adopt": "true"}}})
}

/// The part of the Kafka's spec that says whether it owns its authorities' Secrets.
pub fn authority_settings(fate: Fate) -> Value {
    let authority: Value = json!({"generateSecretOwnerReference": fate == Fate::Erase});
    json!({"clusterCa": authority, "clientsCa": authority})
}

/// Tells Strimzi the fate and changes nothing else, for when there is no valid spec to make the children from.
pub fn amend_fate(plan: &mut Plan<KafkaFleet>, layout: &Layout<'_>, observed: &Observed, fate: Fate) {
    let (erases, verb): (bool, &str) = if fate == Fate::Erase { (true, "erase") } else { (false, "keep") };
    for pool in layout.node_pools().into_iter().filter_map(|pool| staying(observed, NODE_POOL, pool)) {
        let mut volumes: Vec<Value> = items(&pool["spec"]["storage"]["volumes"]).to_vec();
        if volumes.iter().any(|volume| volume["deleteClaim"] != erases) {
            for volume in volumes.iter_mut().filter(|volume| volume.is_object()) {
                volume["deleteClaim"] = erases.into();
            }
            let spec =
                json!({"storage": {"volumes": volumes}, "template": {"persistentVolumeClaim": claim_template()}});
            plan.amend(NODE_POOL, pool, spec, format!("told Strimzi to {verb} the volumes of {}", name(pool)));
        }
    }
    let settings: Value = authority_settings(fate);
    let differs = |kafka: &&Value| {
        ["clusterCa", "clientsCa"].iter().any(|ca| kafka["spec"][ca]["generateSecretOwnerReference"] != erases)
    };
    if let Some(kafka) = staying(observed, KAFKA, layout.name).filter(differs) {
        plan.amend(KAFKA, kafka, settings, format!("told Strimzi to {verb} the authorities of {}", layout.name));
    }
}

/// A child that is live and has not been asked to go.
pub fn staying<'a>(observed: &'a Observed, kind: Kind, name: &str) -> Option<&'a Value> {
    observed.child(kind, name).filter(|child| !is_terminating(child))
}

/// The cluster id in the status of the Kafka or of a pool.
pub fn cluster_id(object: &Value) -> Option<&str> {
    object["status"]["clusterId"].as_str().filter(|id| !id.is_empty())
}

/// The id that Strimzi would find.
pub fn known_cluster_id<'a>(layout: &Layout<'_>, observed: &'a Observed) -> Option<&'a str> {
    let pools = [&layout.identity, &layout.controllers, &layout.brokers].map(|pool| staying(observed, NODE_POOL, pool));
    [staying(observed, KAFKA, layout.name)].into_iter().chain(pools).flatten().find_map(cluster_id)
}

/// One pool's claims, each with its node's id. They are found whether or not the pool is there.
pub fn pool_claims<'a>(layout: &Layout<'_>, observed: &'a Observed, pool: &str) -> Vec<(u64, &'a Value)> {
    let prefix: String = format!("data-0-{}-{pool}-", layout.name);
    let claims = observed.neighbours(Kind::PERSISTENT_VOLUME_CLAIM);
    claims
        .filter(|claim| claim["metadata"]["labels"]["strimzi.io/cluster"] == layout.name)
        .filter_map(|claim| Some((name(claim).strip_prefix(&prefix)?.parse().ok()?, claim)))
        .collect()
}

pub fn claims<'a>(layout: &Layout<'_>, observed: &'a Observed) -> Vec<&'a Value> {
    let of_pool = |pool: &str| pool_claims(layout, observed, pool).into_iter().map(|(_, claim)| claim);
    layout.node_pools().into_iter().flat_map(of_pool).collect()
}

/// Whether there is a volume that a node may have formatted.
pub fn has_data(layout: &Layout<'_>, observed: &Observed) -> bool {
    claims(layout, observed).iter().any(|claim| !is_terminating(claim) && claim["status"]["phase"] != "Pending")
}

/// The Secrets of the two authorities that Strimzi made.
pub fn authorities<'a>(layout: &Layout<'_>, observed: &'a Observed) -> Vec<&'a Value> {
    let secrets = AUTHORITY_SECRETS.iter().filter_map(|suffix| observed.input(Kind::SECRET, &layout.child(suffix)));
    secrets.filter(|secret| !is_terminating(secret)).collect()
}

/// Whether the garbage collector takes this claim or Secret along with the Kafka or a pool.
pub fn goes_with_cluster(object: &Value) -> bool {
    let mut owners = items(&object["metadata"]["ownerReferences"]).iter();
    owners.any(|owner| owner["kind"] == "Kafka" || owner["kind"] == "KafkaNodePool")
}

/// A Kafka that is made now would get a new id, and none of its nodes could open its volume.
pub fn lost_cluster_id(layout: &Layout<'_>, observed: &Observed) -> Option<Stall> {
    let is_lost: bool = staying(observed, KAFKA, layout.name).is_none()
        && known_cluster_id(layout, observed).is_none()
        && has_data(layout, observed);
    is_lost.then(|| {
        let message: String = format!(
            "volumes of an earlier {} are here, and their cluster id is not; read cluster.id in \
             kafka-log*/meta.properties on one of them, and run: {}",
            layout.name,
            id_command(layout, "ID")
        );
        Stall::new("ClusterIdLost", message)
    })
}

pub fn id_command(layout: &Layout<'_>, id: &str) -> String {
    let patch: Value = json!({"status": {"clusterId": id}});
    let (namespace, pool) = (layout.namespace, &layout.identity);
    format!("kubectl -n {namespace} patch kafkanodepool {pool} --subresource=status --type=merge -p '{patch}'")
}
