//! The ends of an instance: a delete and a suspension, which keep its data, and `spec.deleted`, which erases it.

use evenkeel::pki::Authority;
use evenkeel::{Blocked, GeneratedSecret, Kind, Lifetime, Observed, Plan};
use evenkeel_blocks::certificates::AUTHORITY_LIFETIME;
use evenkeel_blocks::json::{annotation, is_terminating, name};
use serde_json::{Value, json};

use crate::layout::{INTERNAL_PORT, KAFKA, Layout, NODE_POOL};
use crate::operands::ADMIN_AUTHORITY;
use crate::retained::{self, Retention, is_cluster_owned, live_child};
use crate::scram::{self, PASSWORD_SECRET};
use crate::{Instance, KafkaFleet};

const CLAIM: Kind = Kind::PERSISTENT_VOLUME_CLAIM;

/// Holds back a teardown for as long as that would take the data along, and says whether it may go ahead.
pub fn keep(plan: &mut Plan<KafkaFleet>, layout: &Layout<'_>, observed: &Observed) -> bool {
    // When the namespace is being deleted, the pools are too.
    if layout.node_pools().iter().all(|pool| live_child(observed, NODE_POOL, pool).is_none()) {
        return true;
    }
    let identity = live_child(observed, NODE_POOL, &layout.identity);
    let unsaved_id = retained::known_cluster_id(layout, observed)
        .filter(|_| identity.and_then(retained::cluster_id).is_none() && retained::has_data(layout, observed));
    let mut at_risk = retained::claims(layout, observed);
    if live_child(observed, KAFKA, layout.name).is_some() {
        at_risk.extend(retained::authorities(layout, observed));
    }
    at_risk.retain(|object| is_cluster_owned(object) && !is_terminating(object));

    let is_safe = unsaved_id.is_none() && at_risk.is_empty();
    if unsaved_id.is_some() && identity.is_none() {
        let message = format!(
            "KafkaNodePool/{} is not there to keep the cluster id; remove this resource's finalizer, which leaves \
             the cluster running, apply the manifest again with no pause, and delete it once it is ready",
            layout.identity
        );
        plan.block(Blocked::stall("DataAtRisk", message));
    } else if let Some(command) = unsaved_id.map(|id| retained::id_command(layout, &id)) {
        // Strimzi answers within seconds, unless it is in the middle of a rollout.
        let message = format!("Strimzi has not saved the cluster id yet; to do so, run: {command}");
        plan.block(Blocked::pending("DataAtRisk", message));
    } else if !at_risk.is_empty() {
        let (namespace, objects) = (layout.namespace, kubectl_names(&at_risk));
        let patch = r#"{"metadata":{"ownerReferences":null}}"#;
        let command = format!("kubectl -n {namespace} patch {objects} --type=merge -p '{patch}'");
        let message = format!("Strimzi has not yet let go of what must be kept; to do so, run: {command}");
        plan.block(Blocked::pending("DataAtRisk", message));
    }
    if !at_risk.is_empty() {
        retained::amend_retention(plan, layout, observed, Retention::Keep);
    }
    is_safe
}

/// Stops all that runs, and keeps what a delete would.
pub fn suspend(plan: &mut Plan<KafkaFleet>, layout: &Layout<'_>, observed: &Observed) {
    if !keep(plan, layout, observed) {
        return plan.hold_rest();
    }
    plan.hold(Kind::CONFIG_MAP, &layout.child(ADMIN_AUTHORITY));
    plan.hold(Kind::SECRET, &layout.child(ADMIN_AUTHORITY));
    plan.hold(Kind::SECRET, &layout.child(PASSWORD_SECRET));
    plan.hold(NODE_POOL, &layout.identity);
    plan.status.routes = None;
    match layout.node_pools().iter().any(|pool| observed.child(NODE_POOL, pool).is_some()) {
        true => plan.wait("Suspending", "stopping the brokers"),
        false => {
            plan.block(Blocked::resting("Suspended", "the data is kept; remove the label bf2.org/suspended to resume"))
        }
    }
}

/// Strimzi keeps the claim of a broker that it has removed. Once the canary has seen it empty, it holds nothing.
pub fn discard_former_claims(plan: &mut Plan<KafkaFleet>, instance: &Instance<'_>, observed: &Observed) {
    let (layout, sizing) = (&instance.layout, &instance.sizing);
    for (id, claim) in retained::pool_claims(layout, observed, &layout.brokers) {
        if sizing.nodes == sizing.staying
            && id.try_into().is_ok_and(|id| !sizing.nodes.contains(&id))
            && !is_terminating(claim)
        {
            plan.discard_claim(claim);
        }
    }
}

/// Gives all that is kept to the Kafka or a pool, and then tears down, so the garbage collector takes it along.
pub fn erase(plan: &mut Plan<KafkaFleet>, layout: &Layout<'_>, observed: &Observed) {
    let unmarks = remove_holds_data(plan, layout, observed);
    let ownerless = ownerless(layout, observed);
    plan.preview_steps((!ownerless.is_empty()).then(|| format!("erasing {}", kubectl_names(&ownerless))));
    let kafka = live_child(observed, KAFKA, layout.name);
    let has_pools = layout.node_pools().iter().any(|pool| observed.child(NODE_POOL, pool).is_some());
    // A new Kafka would start the nodes of any pool that is left, so those go first.
    // In `plan` and `render` no Strimzi would take anything back, so they show the teardown at once.
    let hands_over = !ownerless.is_empty() && (kafka.is_some() || !has_pools) && !observed.is_simulated();
    if hands_over && kafka.is_some() {
        ownerless.iter().filter(|object| is_claim(object)).for_each(|claim| want_claim(plan, claim, kafka));
        hand_over(plan, layout, observed, &ownerless);
    } else if hands_over {
        plan.want(KAFKA, layout.name, empty_kafka()).ready_when(true);
    }

    if hands_over || unmarks {
        plan.hold_rest();
        return plan.wait("TearingDown", "erasing the volumes, the cluster id and the keys");
    }
    plan.tear_down();
    if let Some(claim) = retained::claims(layout, observed).first().filter(|_| kafka.is_none() && !has_pools) {
        plan.wait("TearingDown", format!("waiting for {CLAIM}/{} to go", name(claim)));
    }
}

/// As much of [`erase`] as can be done once the resource itself is deleted, when no child can be wanted.
pub fn finish_erasing(plan: &mut Plan<KafkaFleet>, layout: &Layout<'_>, observed: &Observed) {
    let ownerless = ownerless(layout, observed);
    if !ownerless.is_empty() && live_child(observed, KAFKA, layout.name).is_some() {
        hand_over(plan, layout, observed, &ownerless);
        plan.wait("TearingDown", "erasing the volumes and the keys");
    }
}

/// Takes back the claims that were given up, if `spec.deleted` was unset in time.
pub fn cancel_erase(plan: &mut Plan<KafkaFleet>, observed: &Observed) {
    for (_, claim) in observed.children(CLAIM).filter(|(_, claim)| is_cluster_owned(claim) && !is_terminating(claim)) {
        want_claim(plan, claim, None);
    }
}

/// Wants the children that are marked as holding data without that mark, and says whether there are any.
fn remove_holds_data(plan: &mut Plan<KafkaFleet>, layout: &Layout<'_>, observed: &Observed) -> bool {
    let (password, authority) = (layout.child(PASSWORD_SECRET), layout.child(ADMIN_AUTHORITY));
    let mark = |(kind, name): (Kind, &String)| annotation(live_child(observed, kind, name)?, "evenkeel.dev/holds-data");
    let children = [(NODE_POOL, &layout.identity), (Kind::SECRET, &password), (Kind::SECRET, &authority)];
    let marked = children.map(|child| mark(child).is_some());
    if marked[0] {
        retained::want_identity(plan, layout, None);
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
    let mut objects = retained::claims(layout, observed);
    // With no sign that the instance ever ran, Secrets of these names are someone else's.
    if !objects.is_empty() || observed.children(NODE_POOL).chain(observed.children(KAFKA)).next().is_some() {
        objects.extend(retained::authorities(layout, observed));
    }
    objects.retain(|object| !is_cluster_owned(object) && !is_terminating(object));
    objects
}

fn hand_over(plan: &mut Plan<KafkaFleet>, layout: &Layout<'_>, observed: &Observed, ownerless: &[&Value]) {
    retained::amend_retention(plan, layout, observed, Retention::Erase);
    let command = format!("kubectl -n {} delete --wait=false {}", layout.namespace, kubectl_names(ownerless));
    let cause = "Strimzi has not taken back all that spec.deleted asks to erase";
    let message = format!("{cause}; see that it runs and is not paused, or run: {command}");
    plan.block(Blocked::pending("EraseBlocked", message));
}

/// Strimzi leaves a claim alone if it cannot resize it, or if its pool is gone, so we set its owner ourselves.
/// The claim is copied as JSON, since k8s-openapi's type would drop the fields that it does not know.
fn want_claim(plan: &mut Plan<KafkaFleet>, claim: &Value, kafka: Option<&Value>) {
    let owner =
        |uid| json!([{"apiVersion": KAFKA.api_version(), "kind": "Kafka", "name": kafka.map(name), "uid": uid}]);
    let owners = kafka.map(|kafka| owner(&kafka["metadata"]["uid"]));
    let metadata = json!({"labels": claim["metadata"]["labels"], "ownerReferences": owners});
    plan.want(CLAIM, name(claim), json!({"metadata": metadata, "spec": claim["spec"]}));
}

/// Stands for a Kafka that is gone. Strimzi makes it the owner of the authorities before it finds that there are no
/// nodes to run.
fn empty_kafka() -> Value {
    let login = json!({"type": "tls"});
    let listener =
        json!({"name": "unused", "port": INTERNAL_PORT, "type": "internal", "tls": true, "authentication": login});
    let mut spec = retained::authority_settings(Retention::Erase);
    spec["kafka"] = json!({"listeners": [listener]});
    json!({"spec": spec})
}

/// The other objects here are Secrets, which have no spec.
fn is_claim(object: &Value) -> bool {
    object["spec"].is_object()
}

/// As kubectl takes them.
fn kubectl_names(objects: &[&Value]) -> String {
    let title = |object: &&Value| format!("{}/{}", if is_claim(object) { "pvc" } else { "secret" }, name(object));
    objects.iter().map(title).collect::<Vec<String>>().join(" ")
}
