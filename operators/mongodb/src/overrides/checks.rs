//! Overrides that the API server would refuse, or that would give a pod which cannot start.

use std::collections::BTreeSet;
use std::path::Path;

use evenkeel::{Quantity, Stall};
use evenkeel_blocks::json::{items, name, text};
use evenkeel_blocks::spec::require;
use serde_json::Value;

use super::{FIELD, MANAGED_BY, POD};
use crate::layout::{CONFIG_ANNOTATION, OUR_FOLDERS, PORT_NAME};
use crate::mongod_config::MongodConfig;
use crate::stateful_set_json::{CONTAINER, claims, containers, named, pod};

pub fn before_merging(theirs: &Value, config: &MongodConfig) -> Result<(), Stall> {
    let (template, selector) = (&theirs["spec"]["template"], &theirs["spec"]["selector"]["matchLabels"]);
    require(
        selector.get(MANAGED_BY).is_none_or(|manager| manager == "evenkeel"),
        &format!("{FIELD}.selector.matchLabels[{MANAGED_BY}]"),
        "the operator sets this label; remove it",
    )?;
    require(
        template["metadata"]["annotations"][CONFIG_ANNOTATION].is_null(),
        &format!("{FIELD}.template.metadata.annotations[{CONFIG_ANNOTATION}]"),
        "write these options in spec.additionalMongodConfig",
    )?;
    let pod = &template["spec"];
    require(["", "Always"].contains(&text(&pod["restartPolicy"])), &format!("{POD}.restartPolicy"), "write Always")?;
    let remedy = "a StatefulSet's pods cannot have one; remove it";
    require(pod["activeDeadlineSeconds"].is_null(), &format!("{POD}.activeDeadlineSeconds"), remedy)?;

    let (mongod, field) = (named(&pod["containers"], CONTAINER), format!("{POD}.containers[mongod]"));
    let pod_name = named(&mongod["env"], "POD_NAME");
    require(
        pod_name.is_null() || pod_name["valueFrom"]["fieldRef"]["fieldPath"] == "metadata.name",
        &format!("{field}.env[POD_NAME]"),
        "it holds the pod's name; choose another variable",
    )?;
    let port = named(&mongod["ports"], PORT_NAME);
    require(
        port.is_null() || port["containerPort"] == config.port,
        &format!("{field}.ports[mongodb]"),
        &format!("mongod listens on {}; write that, or set net.port in spec.additionalMongodConfig", config.port),
    )?;
    for path in items(&mongod["volumeMounts"]).iter().map(|mount| text(&mount["mountPath"])) {
        let is_free = |ours: &&str| !Path::new(path).starts_with(ours);
        let remedy = "the operator's own files are there; choose another path";
        require(OUR_FOLDERS.iter().all(is_free), &format!("{field}.volumeMounts[{path}]"), remedy)?;
    }
    Ok(())
}

pub fn after_merging(set: &Value, labels: &Value) -> Result<(), Stall> {
    for (label, value) in set["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten() {
        require(
            labels.get(label).is_none_or(|theirs| theirs == value),
            &format!("{FIELD}.template.metadata.labels[{label}]"),
            &format!("the selector asks for {value}; write that, or remove the label"),
        )?;
    }
    let (pod, claims) = (pod(set), claims(set).iter().map(name));
    let volumes: BTreeSet<&str> = items(&pod["volumes"]).iter().map(|v| text(&v["name"])).chain(claims).collect();
    let mut names: BTreeSet<&str> = BTreeSet::new();
    for (index, container) in containers(pod).enumerate() {
        let list = if index < items(&pod["containers"]).len() { "containers" } else { "initContainers" };
        let name = text(&container["name"]);
        require(
            !name.is_empty() && !text(&container["image"]).is_empty() && names.insert(name),
            &format!("{POD}.{list}"),
            "give each container but mongod a name of its own and an image",
        )?;
        self::container(&format!("{POD}.{list}[{name}]"), container, &pod["securityContext"], &volumes)?;
    }
    Ok(())
}

fn container(field: &str, container: &Value, pod_context: &Value, volumes: &BTreeSet<&str>) -> Result<(), Stall> {
    for mount in items(&container["volumeMounts"]) {
        let volume = text(&mount["name"]);
        let field = format!("{field}.volumeMounts[{}]", text(&mount["mountPath"]));
        let remedy = format!("the pod has no volume {volume:?}; add one, or remove the mount");
        require(volumes.contains(volume), &field, &remedy)?;
    }
    let resources = &container["resources"];
    for side in ["limits", "requests"] {
        for (name, amount) in resources[side].as_object().into_iter().flatten() {
            let (field, amount) = (format!("{field}.resources.{side}.{name}"), Quantity::from_json(amount));
            require(amount.is_some(), &field, "write an amount such as 500m or 2Gi")?;
            let limit = Quantity::from_json(&resources["limits"][name]);
            require(limit.is_none() || amount <= limit, &field, "it is above the limit; lower it, or raise that")?;
        }
    }
    let setting = |name: &str| container["securityContext"].get(name).unwrap_or(&pod_context[name]);
    let remedy = "runAsNonRoot forbids the runAsUser 0; change one of them";
    require(*setting("runAsUser") != 0 || *setting("runAsNonRoot") != true, &format!("{field}.securityContext"), remedy)
}
