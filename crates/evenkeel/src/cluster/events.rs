//! Events about a resource.

use k8s_openapi::jiff::Timestamp;
use serde_json::json;
use tracing::{info, warn};

use super::client::Client;
use crate::object::{Event, Kind, Request, Role, Target, names};

/// Logs something that happened to the resource with this uid, and makes an Event of it. A lost Event fails nothing.
pub async fn record(client: &Client, resource: Target<'_>, uid: &str, Event { is_warning, reason, message }: Event) {
    info!(reason, "{message}");
    let Target { kind, namespace, name, .. } = resource;
    let time = Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    let body = json!({
        "metadata": {"generateName": format!("{name}-")},
        "involvedObject": {
            "apiVersion": kind.api_version,
            "kind": kind.name,
            "namespace": namespace,
            "name": name,
            "uid": uid,
        },
        "type": if is_warning { "Warning" } else { "Normal" },
        "reason": reason,
        "message": message,
        "source": {"component": names::MANAGER},
        "firstTimestamp": time,
        "lastTimestamp": time,
        "count": 1,
    });
    // That is where kubectl looks for those of a cluster-scoped object.
    let namespace = if namespace.is_empty() { "default" } else { namespace };
    let target = Target { kind: Kind::EVENT, namespace, name: "", role: Role::Other };
    if let Err(error) = client.send(target, Request::Create { body: &body, dry_run: false }).await {
        warn!(%error, "cannot record an Event");
    }
}
