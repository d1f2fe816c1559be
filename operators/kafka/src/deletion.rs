//! The two ends of an instance: a delete, which keeps its data, and `spec.deleted`, which erases it.

use std::time::Duration;

use evenkeel::pki::Authority;
use evenkeel::{Blocked, GeneratedSecret, Kind, Lifetime, Observed, Plan, Stall};
use evenkeel_blocks::certificates::AUTHORITY_LIFETIME;
use evenkeel_blocks::json::{is_terminating, name};
use serde_json::{Value, json};

use crate::KafkaFleet;
use crate::kept::{self, Fate, goes_with_cluster, staying};
use crate::layout::{INTERNAL_PORT, KAFKA, Layout, NODE_POOL};
use crate::operands::ADMIN_AUTHORITY;
use crate::scram::{self, PASSWORD_SECRET};

const CLAIM: Kind = Kind::PERSISTENT_VOLUME_CLAIM;
/// Strimzi answers within seconds, unless it is in the middle of a rollout.
const PATIENCE: Duration = Duration::from_secs(60);

/// Holds back the teardown of a deleted instance for as long as that would take its data along.
pub fn keep(plan: &mut Plan<KafkaFleet>, layout: &Layout<'_>, observed: &Observed) {
    // When the namespace is being deleted, the pools are too.
    if layout.node_pools().iter().all(|pool| staying(observed, NODE_POOL, pool).is_none()) {
        return;
    }
    let identity: Option<&Value> = staying(observed, NODE_POOL, &layout.identity);
    let unsaved_id: Option<&str> = kept::known_cluster_id(layout, observed)
        .filter(|_| identity.and_then(kept::cluster_id).is_none() && kept::has_data(layout, observed));
    let mut at_risk: Vec<&Value> = kept::claims(layout, observed);
    if staying(observed, KAFKA, layout.name).is_some() {
        at_risk.extend(kept::authorities(layout, observed));
    }
    at_risk.retain(|object| goes_with_cluster(object) && !is_terminating(object));

    let stall = |message: String| Stall::new("DataAtRisk", message);
    match (unsaved_id, identity) {
        (Some(_), None) => plan.block(stall(format!(
            "KafkaNodePool/{} is not there to keep the cluster id; remove this resource's finalizer, which leaves \
             the cluster running, apply the manifest again with no pause, and delete it once it is ready",
            layout.identity
        ))),
        (Some(id), Some(_)) => {
            let command: String = kept::id_command(layout, id);
            plan.block(
                Blocked::from(stall(format!("Strimzi has not saved the cluster id yet; to do so, run: {command}")))
                    .stall_after(PATIENCE),
            )
        }
        (None, _) if at_risk.is_empty() => {}
        (None, _) => {
            let message: String = format!(
                "Strimzi has not yet let go of what must be kept; to do so, run: kubectl -n {} patch {} --type=merge \
                 -p '{}'",
                layout.namespace,
                titles(&at_risk),
                json!({"metadata": {"ownerReferences": null}})
            );
            plan.block(Blocked::from(stall(message)).stall_after(PATIENCE))
        }
    }
    if !at_risk.is_empty() {
        kept::amend_fate(plan, layout, observed, Fate::Keep);
    }
}

/// Gives all that is kept to the Kafka or a pool, and then tears down, so the garbage collector takes it along.
pub fn erase(plan: &mut Plan<KafkaFleet>, layout: &Layout<'_>, observed: &Observed) {
    let unmarks: bool = unmark(plan, layout, observed);
    let ownerless: Vec<&Value> = ownerless(layout, observed);
    plan.preview_steps((!ownerless.is_empty()).then(|| format!("erasing {}", titles(&ownerless))));
    let kafka: Option<&Value> = staying(observed, KAFKA, layout.name);
    let has_pools: bool = layout.node_pools().iter().any(|pool| observed.child(NODE_POOL, pool).is_some());
    // A new Kafka would start the nodes of any pool that is left, so those go first.
    let hands_over: bool = !ownerless.is_empty() && (kafka.is_some() || !has_pools) && !observed.is_simulated();
    if hands_over {
        match kafka {
            Some(kafka) => {
                for claim in ownerless.iter().filter(|object| is_claim(object)) {
                    want_claim(plan, claim, Some(kafka));
                }
                hand_over(plan, layout, observed, &ownerless);
            }
            None => drop(plan.want(KAFKA, layout.name, empty_kafka()).ready_when(true)),
        }
    }

    if hands_over || unmarks {
        plan.hold_rest();
        return plan.wait("TearingDown", "giving up the volumes, the cluster id and the keys");
    }
    plan.tear_down();
    if let Some(claim) = kept::claims(layout, observed).first().filter(|_| kafka.is_none() && !has_pools) {
        plan.wait("TearingDown", format!("waiting for {CLAIM}/{} to go", name(claim)));
    }
}

/// As much of [`erase`] as can be done once the resource itself is deleted, when no child can be wanted.
pub fn finish_erasing(plan: &mut Plan<KafkaFleet>, layout: &Layout<'_>, observed: &Observed) {
    let ownerless: Vec<&Value> = ownerless(layout, observed);
    if !ownerless.is_empty() && staying(observed, KAFKA, layout.name).is_some() {
        hand_over(plan, layout, observed, &ownerless);
        plan.wait("TearingDown", "giving up the volumes and the keys");
    }
}

/// Takes back the claims that were given up, if `spec.deleted` was unset in time.
pub fn reprieve(plan: &mut Plan<KafkaFleet>, observed: &Observed) {
    for (_, claim) in observed.children(CLAIM).filter(|(_, claim)| goes_with_cluster(claim) && !is_terminating(claim)) {
        want_claim(plan, claim, None);
    }
}

/// Wants the children that are marked as holding data without that mark, and says whether there are any.
fn unmark(plan: &mut Plan<KafkaFleet>, layout: &Layout<'_>, observed: &Observed) -> bool {
    let is_marked = |kind: Kind, name: &str| {
        let child: Option<&Value> = staying(observed, kind, name);
        child.is_some_and(|child| child["metadata"]["annotations"]["evenkeel.dev/holds-data"].is_string())
    };
    let (password, authority) = (layout.child(PASSWORD_SECRET), layout.child(ADMIN_AUTHORITY));
    let marked: [bool; 3] = [
        is_marked(NODE_POOL, &layout.identity),
        is_marked(Kind::SECRET, &password),
        is_marked(Kind::SECRET, &authority),
    ];
    if marked[0] {
        kept::want_identity(plan, layout, None);
    }
    if marked[1] {
        scram::want_password(plan, layout);
    }
    if marked[2] {
        let signer = Authority { lifetime: Lifetime::new(AUTHORITY_LIFETIME), published: String::new() };
        plan.secret(&authority, GeneratedSecret::managed(signer)).outlives_resource();
    }
    marked.contains(&true)
}

/// The claims and authorities that a teardown would leave behind.
fn ownerless<'a>(layout: &Layout<'_>, observed: &'a Observed) -> Vec<&'a Value> {
    let mut objects: Vec<&Value> = kept::claims(layout, observed);
    // With no sign that the instance ever ran, Secrets of these names are someone else's.
    if !objects.is_empty() || observed.children(NODE_POOL).chain(observed.children(KAFKA)).next().is_some() {
        objects.extend(kept::authorities(layout, observed));
    }
    objects.retain(|object| !goes_with_cluster(object) && !is_terminating(object));
    objects
}

fn hand_over(plan: &mut Plan<KafkaFleet>, layout: &Layout<'_>, observed: &Observed, ownerless: &[&Value]) {
    kept::amend_fate(plan, layout, observed, Fate::Erase);
    let message: String = format!(
        "Strimzi has not taken back all that spec.deleted asks to erase; see that it runs and is not paused, or run: \
         kubectl -n {} delete --wait=false {}",
        layout.namespace,
        titles(ownerless)
    );
    plan.block(Blocked::wait("EraseBlocked", message).stall_after(PATIENCE));
}

/// Strimzi leaves a claim alone if it cannot resize it, or if its pool is gone, so we set its owner ourselves.
fn want_claim(plan: &mut Plan<KafkaFleet>, claim: &Value, kafka: Option<&Value>) {
    let owners: Option<Value> = kafka.map(|kafka| {
        json!([{"apiVersion": KAFKA.api_version(), "kind": "Kafka", "name": name(kafka), "uid": kafka["metadata"]["uid"]}])
    });
    let metadata: Value = json!({"labels": claim["metadata"]["labels"], "ownerReferences": owners});
    plan.want(CLAIM, name(claim), json!({"metadata": metadata, "spec": claim["spec"]}));
}

/// Stands for a Kafka that is gone. Strimzi makes it the owner of the authorities before it finds that there are no
/// nodes to run.
fn empty_kafka() -> Value {
    let listener: Value = json!({
        "name": "unused",
        "port": INTERNAL_PORT,
        "type": "internal",
        "tls": true,
        "authentication": {"type": "tls"},
    });
    let mut spec: Value = kept::authority_settings(Fate::Erase);
    spec["kafka"] = json!({"listeners": [listener]});
    json!({"spec": spec})
}

/// The other objects here are Secrets, which have no spec.
fn is_claim(object: &Value) -> bool {
    object["spec"].is_object()
}

/// As kubectl takes them.
fn titles(objects: &[&Value]) -> String {
    let title = |object: &&Value| format!("{}/{}", if is_claim(object) { "pvc" } else { "secret" }, name(object));
    objects.iter().map(title).collect::<Vec<String>>().join(" ")
}
