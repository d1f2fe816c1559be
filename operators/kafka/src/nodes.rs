//! What the cluster's nodes mean for a new instance, and the placeholders that hold room for one.

use std::collections::BTreeSet;

use evenkeel::{Kind, Observed, Plan, Quantity, Resource, Stall};
use evenkeel_blocks::build::{default, labelled, selector, strings};
use evenkeel_blocks::json::label;
use evenkeel_blocks::placement::{ZONE, open_nodes};
use evenkeel_blocks::pod::{locked_down, non_root, spread_over_zones};
use evenkeel_blocks::spec::require;
use k8s_openapi::api::core::v1::{Container, PodSpec, PodTemplateSpec};
use serde_json::{Value, json};

use crate::capacity::{Size, Sizing};
use crate::layout::{KAFKA, Layout, PRIORITY_CLASS};
use crate::spec::Spec;
use crate::{KafkaFleet, retained};

/// For a cluster that adds nodes when pods are waiting.
const ASSUME_ROOM: &str = "evenkeel.dev/assume-room";
const RESERVED_LABEL: &str = "bf2.org/deployment";
/// Upstream's. With a priority below 0, real pods take the placeholders' places.
const RESERVATION_CLASS: &str = "kas-fleetshard-reservation";
const PAUSE_IMAGE: &str = "registry.k8s.io/pause:3.10";

/// Racks are chosen once. Turning them on or off would restart every broker, and move no replica.
pub fn rack(layout: &Layout<'_>, observed: &Observed) -> Value {
    if let Some(kafka) = observed.child(KAFKA, layout.name) {
        return kafka["spec"]["kafka"]["rack"].clone();
    }
    // Strimzi keeps a broker with a rack off any node that has no zone.
    let zones: Option<BTreeSet<&str>> = open_nodes(observed).into_iter().map(|node| label(node, ZONE)).collect();
    zones.filter(|zones| zones.len() > 1).map(|_| json!({"type": "topology-label", "topologyKey": ZONE})).into()
}

/// Refuses a new instance that the nodes could not hold even if they were empty.
pub fn has_room(resource: &Resource<Spec>, sizing: &Sizing, observed: &Observed) -> Result<(), Stall> {
    let is_assumed = resource.annotations.get(ASSUME_ROOM).is_some_and(|value| value == "true");
    if is_assumed || observed.child(KAFKA, &resource.name).is_some() {
        return Ok(());
    }
    let allocatable = |node: &&Value| {
        let [cpu, memory] = ["cpu", "memory"].map(|what| Quantity::from_json(&node["status"]["allocatable"][what]));
        Some(Size { millicores: cpu?.millis().try_into().ok()?, bytes: memory?.whole().try_into().ok()? })
    };
    let mut free = Vec::from_iter(open_nodes(observed).iter().filter_map(allocatable));
    let (nodes, pods) =
        (free.len(), sizing.pools().into_iter().flat_map(|(count, size)| (0..count).map(move |_| size)));
    let mut place = |pod: Size| {
        let fits = |node: &&mut Size| node.millicores >= pod.millicores && node.bytes >= pod.bytes;
        let node = free.iter_mut().find(fits)?;
        *node = Size { millicores: node.millicores - pod.millicores, bytes: node.bytes - pod.bytes };
        Some(())
    };
    if nodes == 0 || pods.into_iter().all(|pod| place(pod).is_some()) {
        return Ok(());
    }
    let [(brokers, broker), (controllers, controller)] = sizing.pools();
    let message = format!(
        "the nodes cannot hold {brokers} brokers of {broker} and {controllers} controllers of {controller}; add nodes, \
         lower spec.capacity.maxPartitions, or if nodes come on demand, annotate this resource with {ASSUME_ROOM}=true"
    );
    Err(Stall::new("Rejected", message))
}

pub fn is_reserved(resource: &Resource<Spec>) -> bool {
    resource.labels.get(RESERVED_LABEL).is_some_and(|value| value == "reserved")
}

/// Wants pods that do nothing, and ask for what the brokers and the controllers would.
pub fn reserve(
    plan: &mut Plan<KafkaFleet>,
    layout: &Layout<'_>,
    sizing: &Sizing,
    observed: &Observed,
) -> Result<(), Stall> {
    let has_run = observed.child(KAFKA, layout.name).is_some() || retained::has_data(layout, observed);
    let remedy = "an instance that has run cannot become a placeholder; remove the label";
    require(!has_run, &format!("metadata.labels.{RESERVED_LABEL}"), remedy)?;
    for (role, (replicas, size)) in ["brokers", "controllers"].into_iter().zip(sizing.pools()) {
        let name = layout.child(&format!("reserved-{role}"));
        let labels = strings([("app", &name)]);
        let container = Container {
            name: "pause".to_owned(),
            image: Some(PAUSE_IMAGE.to_owned()),
            resources: Some(size.resources()),
            security_context: Some(locked_down()),
            ..default()
        };
        let pod = PodSpec {
            affinity: Some(spread_over_zones(&labels)),
            automount_service_account_token: Some(false),
            priority_class_name: observed
                .neighbour(PRIORITY_CLASS, RESERVATION_CLASS)
                .map(|_| RESERVATION_CLASS.to_owned()),
            security_context: Some(non_root(None)),
            containers: vec![container],
            ..default()
        };
        let template = PodTemplateSpec { metadata: Some(labelled(&labels)), spec: Some(pod) };
        let spec = json!({"replicas": replicas, "selector": selector(&labels), "template": template});
        plan.want(Kind::DEPLOYMENT, &name, json!({"spec": spec}));
    }
    Ok(())
}
