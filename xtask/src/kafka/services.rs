//! The ways to the brokers: Services with no selector, and routes on a Gateway.

use anyhow::Result;
use evenkeel_testkit::Namespace;
use serde_json::{Value, json};

use super::NAME;
use super::properties::{CONTROLLER, Site, text};
use crate::node::ADDRESS;

pub const EXTERNAL_PORT: u16 = 9094;
const INTERNAL_PORT: u16 = 9095;
const EXTERNAL: &str = "external-bootstrap";
const INTERNAL: &str = "bootstrap";

/// Returns the external one's address, which stands for a load balancer's.
pub async fn add_bootstraps(namespace: &Namespace) -> Result<String> {
    add_service(namespace, INTERNAL, INTERNAL_PORT).await?;
    add_service(namespace, EXTERNAL, EXTERNAL_PORT).await
}

/// As Strimzi does, it never looks at whether the Gateway accepts them.
pub async fn add_routes(namespace: &Namespace, listener: &Value, brokers: i64) -> Result<()> {
    let settings = &listener["configuration"];
    let hosts = (0..brokers).map(|id| (id.to_string(), host(settings, id)));
    let hosts = hosts.chain([(EXTERNAL.to_owned(), text(&settings["bootstrap"]["host"]))]);
    for (suffix, host) in hosts.filter(|_| listener["type"] == "tlsroute").collect::<Vec<(String, String)>>() {
        add_service(namespace, &suffix, EXTERNAL_PORT).await?;
        let rules = json!([{"backendRefs": [{"name": name(&suffix), "port": EXTERNAL_PORT}]}]);
        let route = json!({
            "apiVersion": "gateway.networking.k8s.io/v1",
            "kind": "TLSRoute",
            "metadata": {"name": name(&suffix)},
            "spec": {"parentRefs": settings["parentRefs"], "hostnames": [host], "rules": rules},
        });
        namespace.apply(&route).await?;
    }
    Ok(())
}

/// A broker's host, from a listener's `configuration`.
pub fn host(settings: &Value, broker: i64) -> String {
    text(&settings["hostTemplate"]).replace("{nodeId}", &broker.to_string())
}

pub async fn set_endpoints(namespace: &Namespace, site: &Site, id: i64, is_ready: bool) -> Result<()> {
    if id == CONTROLLER {
        return Ok(());
    }
    for (listener, service) in [(1, name(EXTERNAL)), (1, name(&id.to_string())), (2, name(INTERNAL))] {
        let slice = json!({
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": {"name": format!("{service}-{id}"), "labels": {"kubernetes.io/service-name": service}},
            "addressType": "IPv4",
            "ports": [{"name": "tcp", "port": site.port(id, listener)}],
            "endpoints": [{"addresses": [ADDRESS], "conditions": {"ready": is_ready}}],
        });
        namespace.apply(&slice).await?;
    }
    Ok(())
}

async fn add_service(namespace: &Namespace, suffix: &str, port: u16) -> Result<String> {
    let spec = json!({"ports": [{"name": "tcp", "port": port}]});
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name(suffix)}, "spec": spec});
    Ok(text(&namespace.apply(&service).await?["spec"]["clusterIP"]))
}

fn name(suffix: &str) -> String {
    format!("{NAME}-kafka-{suffix}")
}
