//! What outlives a deleted instance, so that the same manifest finds its topics again.
//!
//! Volumes open only under the cluster id that they were formatted with. Strimzi keeps that id in the status of the
//! Kafka and of every pool, writes it there before it starts a pod, and makes a new one only if none of them has it.
//! A pool owns its pods, so the real pools must go. A third pool, with no nodes, stays and hands the id back.

use evenkeel::{Blocked, Child, Kind, Observed, Plan};
use evenkeel_blocks::json::{is_terminating, items, label, name, namespace, owners};
use evenkeel_blocks::partial::{spec_of, status_of};
use serde_json::{Value, json};

use crate::KafkaFleet;
use crate::layout::{CLUSTER_LABEL, KAFKA, Layout, NODE_POOL};

/// A KRaft quorum cannot change its size, so this annotation records it.
pub const CONTROLLERS: &str = "evenkeel.dev/controllers";
pub const CLUSTER_CA_CERT: &str = "cluster-ca-cert";
const AUTHORITY_SECRETS: [&str; 4] = ["cluster-ca", CLUSTER_CA_CERT, "clients-ca", "clients-ca-cert"];

evenkeel_blocks::partial! {
    pub struct PoolSpec { replicas: u64, storage: Storage }
    pub struct Storage { volumes: Vec<Volume> }
    pub struct Volume { size: Value, delete_claim: Option<bool> }
    struct KafkaSpec { cluster_ca: Authority, clients_ca: Authority }
    struct Authority { generate_secret_owner_reference: Option<bool> }
    /// Of the Kafka or a pool.
    struct Status { cluster_id: String }
    struct ClaimStatus { phase: String }
}

/// Whether the volumes and Strimzi's authorities go with the Kafka and its pools.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Retention {
    Keep,
    Erase,
}

pub fn want_identity<'a>(plan: &'a mut Plan<KafkaFleet>, layout: &Layout<'_>, quorum: Option<u64>) -> &'a mut Child {
    let body = json!({
        "metadata": {
            "labels": {CLUSTER_LABEL: layout.name},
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
pub fn authority_settings(retention: Retention) -> Value {
    let authority = json!({"generateSecretOwnerReference": retention == Retention::Erase});
    json!({"clusterCa": authority, "clientsCa": authority})
}

/// Tells Strimzi what to keep and changes nothing else, for when there is no valid spec to make the children from.
pub fn amend_retention(plan: &mut Plan<KafkaFleet>, layout: &Layout<'_>, observed: &Observed, retention: Retention) {
    let (erases, verb) = if retention == Retention::Erase { (true, "erase") } else { (false, "keep") };
    for pool in layout.node_pools().into_iter().filter_map(|pool| live_child(observed, NODE_POOL, pool)) {
        if spec_of::<PoolSpec>(pool).storage.volumes.iter().any(|volume| volume.delete_claim != Some(erases)) {
            // A merge patch replaces the list, so each volume is copied with all its fields.
            let mut volumes = items(&pool["spec"]["storage"]["volumes"]).to_vec();
            for volume in volumes.iter_mut().filter(|volume| volume.is_object()) {
                volume["deleteClaim"] = erases.into();
            }
            let spec =
                json!({"storage": {"volumes": volumes}, "template": {"persistentVolumeClaim": claim_template()}});
            plan.amend(NODE_POOL, pool, spec, format!("told Strimzi to {verb} the volumes of {}", name(pool)));
        }
    }
    let Some(kafka) = live_child(observed, KAFKA, layout.name) else { return };
    let KafkaSpec { cluster_ca, clients_ca } = spec_of(kafka);
    if [cluster_ca, clients_ca].iter().any(|authority| authority.generate_secret_owner_reference != Some(erases)) {
        let description = format!("told Strimzi to {verb} the authorities of {}", layout.name);
        plan.amend(KAFKA, kafka, authority_settings(retention), description);
    }
}

/// A child that is live and has not been asked to go.
pub fn live_child<'a>(observed: &'a Observed, kind: Kind, name: &str) -> Option<&'a Value> {
    observed.child(kind, name).filter(|child| !is_terminating(child))
}

/// The cluster id in the status of the Kafka or of a pool.
pub fn cluster_id(object: &Value) -> Option<String> {
    Some(status_of::<Status>(object).cluster_id).filter(|id| !id.is_empty())
}

/// The id that Strimzi would find.
pub fn known_cluster_id(layout: &Layout<'_>, observed: &Observed) -> Option<String> {
    let pools =
        [&layout.identity, &layout.controllers, &layout.brokers].map(|pool| live_child(observed, NODE_POOL, pool));
    [live_child(observed, KAFKA, layout.name)].into_iter().chain(pools).flatten().find_map(cluster_id)
}

/// Files a claim under `NAMESPACE/KAFKA`, so that an instance reads only its own.
pub fn index_claim(claim: &Value) -> Vec<String> {
    Vec::from_iter(label(claim, CLUSTER_LABEL).map(|kafka| format!("{}/{kafka}", namespace(claim))))
}

/// One pool's claims, each with its node's id. They are found whether or not the pool is there.
pub fn pool_claims<'a>(layout: &Layout<'_>, observed: &'a Observed, pool: &str) -> Vec<(u64, &'a Value)> {
    let prefix = format!("data-0-{}-{pool}-", layout.name);
    let claims = observed.by_index(Kind::PERSISTENT_VOLUME_CLAIM, &format!("{}/{}", layout.namespace, layout.name));
    claims.filter_map(|claim| Some((name(claim).strip_prefix(&prefix)?.parse().ok()?, claim))).collect()
}

pub fn claims<'a>(layout: &Layout<'_>, observed: &'a Observed) -> Vec<&'a Value> {
    let of_pool = |pool: &str| pool_claims(layout, observed, pool).into_iter().map(|(_, claim)| claim);
    layout.node_pools().into_iter().flat_map(of_pool).collect()
}

/// Whether there is a volume that a node may have formatted.
pub fn has_data(layout: &Layout<'_>, observed: &Observed) -> bool {
    claims(layout, observed).iter().any(|c| !is_terminating(c) && status_of::<ClaimStatus>(c).phase != "Pending")
}

/// The Secrets of the two authorities that Strimzi made.
pub fn authorities<'a>(layout: &Layout<'_>, observed: &'a Observed) -> Vec<&'a Value> {
    let secrets = AUTHORITY_SECRETS.iter().filter_map(|suffix| observed.input(Kind::SECRET, &layout.child(suffix)));
    secrets.filter(|secret| !is_terminating(secret)).collect()
}

/// Whether the garbage collector takes this claim or Secret along with the Kafka or a pool.
pub fn is_cluster_owned(object: &Value) -> bool {
    owners(object).iter().any(|owner| owner.kind == "Kafka" || owner.kind == "KafkaNodePool")
}

/// A Kafka that is made now would get a new id, and none of its nodes could open its volume.
pub fn lost_cluster_id(layout: &Layout<'_>, observed: &Observed) -> Option<Blocked> {
    let is_lost = live_child(observed, KAFKA, layout.name).is_none()
        && known_cluster_id(layout, observed).is_none()
        && has_data(layout, observed);
    is_lost.then(|| {
        let (name, command) = (layout.name, id_command(layout, "ID"));
        let message = format!(
            "volumes of an earlier {name} are here, and their cluster id is not; read cluster.id in \
             kafka-log*/meta.properties on one of them, and run: {command}"
        );
        Blocked::stall("ClusterIdLost", message)
    })
}

pub fn id_command(layout: &Layout<'_>, id: &str) -> String {
    let patch = json!({"status": {"clusterId": id}});
    let (namespace, pool) = (layout.namespace, &layout.identity);
    format!("kubectl -n {namespace} patch kafkanodepool {pool} --subresource=status --type=merge -p '{patch}'")
}
