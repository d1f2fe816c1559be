//! Adjusts those of our defaults that would contradict the user's overrides.

use evenkeel::Quantity;
use evenkeel_blocks::json::{items, text};
use serde_json::{Value, json};

use crate::mongod_config::MongodConfig;
use crate::stateful_set_json::{CONTAINER, each, named};

/// Upstream has no volumes of these names, so a manifest that has one means a volume of its own.
const OUR_VOLUMES: [&str; 7] =
    ["config", "controls", "exporter-login", "exporter-tls", "keyfile", "keyfile-secret", "tls"];
const HANDLERS: [&str; 4] = ["exec", "grpc", "httpGet", "tcpSocket"];
/// mongod's smallest cache, which is what our own memory limit leads to.
const SMALLEST_CACHE_GB: f64 = 0.25;

/// For our pod, before the merge.
pub fn rename_volumes(pod: &mut Value, is_taken: impl Fn(&str) -> bool) {
    for list in ["/volumes", "/containers/0/volumeMounts", "/containers/1/volumeMounts"] {
        for item in each(pod, list) {
            let name = text(&item["name"]);
            if OUR_VOLUMES.contains(&name) && is_taken(name) {
                item["name"] = format!("evenkeel-{name}").into();
            }
        }
    }
}

/// For the merged pod. `theirs` is the override's.
pub fn resolve_conflicts(pod: &mut Value, theirs: &Value, config: &MongodConfig) {
    let (mongod, their_mongod) = (&mut pod["containers"][0], named(&theirs["containers"], CONTAINER));
    resources(&mut mongod["resources"], &their_mongod["resources"], config.cache_gb);
    probes(mongod, their_mongod, config.port);
    privileges(&mut mongod["securityContext"], &their_mongod["securityContext"]);
    if theirs["securityContext"].is_null() {
        allow_root(pod);
    } else if theirs["securityContext"]["fsGroup"].is_null() {
        make_secrets_readable(pod, theirs);
    }
    let has_account = ["serviceAccountName", "serviceAccount"].iter().any(|key| !text(&theirs[key]).is_empty());
    if has_account && theirs["automountServiceAccountToken"].is_null() {
        remove(pod, "automountServiceAccountToken");
    }
    // The members find each other by the cluster's DNS.
    if theirs["hostNetwork"] == true && theirs["dnsPolicy"].is_null() {
        pod["dnsPolicy"] = "ClusterFirstWithHostNet".into();
    }
}

fn resources(merged: &mut Value, theirs: &Value, cache_gb: Option<f64>) {
    let [our_limits, our_requests] = ["limits", "requests"].map(|side| theirs[side].is_null());
    if let Some(cache) = cache_gb.filter(|cache| our_limits && *cache > SMALLEST_CACHE_GB) {
        // The memory in which mongod would choose that cache by itself.
        merged["limits"]["memory"] = format!("{}Mi", ((2.0 * cache + 1.0) * 1024.0).ceil()).into();
    }
    for name in ["cpu", "memory"] {
        let [limit, request] = ["limits", "requests"].map(|side| merged[side][name].clone());
        match Quantity::from_json(&limit).zip(Quantity::from_json(&request)) {
            Some((most, least)) if least > most && our_limits => merged["limits"][name] = request,
            Some((most, least)) if least > most && our_requests => merged["requests"][name] = limit,
            _ => {}
        }
    }
}

/// A probe has exactly one handler.
fn probes(mongod: &mut Value, theirs: &Value, port: u16) {
    for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
        let has_handler = |probe: &Value| HANDLERS.iter().any(|handler| probe.get(handler).is_some());
        if has_handler(&theirs[probe]) {
            mongod[probe] = theirs[probe].clone();
        } else if let Some(merged) = mongod.get_mut(probe).filter(|merged| !has_handler(merged)) {
            merged["tcpSocket"] = json!({"port": port});
        }
    }
}

/// The API server refuses a privileged container that may not gain privileges.
fn privileges(merged: &mut Value, theirs: &Value) {
    let is_admin = |capability: &Value| text(capability).ends_with("SYS_ADMIN");
    let is_privileged = theirs["privileged"] == true || items(&theirs["capabilities"]["add"]).iter().any(is_admin);
    if is_privileged && theirs["allowPrivilegeEscalation"].is_null() {
        remove(merged, "allowPrivilegeEscalation");
    }
}

/// The kubelet would not start a container that asks for root, such as one that sets a volume's owner.
fn allow_root(pod: &mut Value) {
    for list in ["/containers", "/initContainers"] {
        for context in each(pod, list).filter_map(|container| container.get_mut("securityContext")) {
            if context["runAsUser"] == 0 && context["runAsNonRoot"].is_null() {
                context["runAsNonRoot"] = false.into();
            }
        }
    }
}

/// Without an `fsGroup`, a Secret's files belong to root and its group. Only the containers that mount them see them.
fn make_secrets_readable(pod: &mut Value, theirs: &Value) {
    for volume in each(pod, "/volumes") {
        if volume["secret"].is_object() && named(&theirs["volumes"], text(&volume["name"])).is_null() {
            volume["secret"]["defaultMode"] = 0o444.into();
        }
    }
}

fn remove(object: &mut Value, field: &str) {
    object.as_object_mut().map(|fields| fields.remove(field));
}
