//! The Gateway API back end. The scheme, the port and the certificate are the listener's.

mod listener;

use std::time::Duration;

use evenkeel::{Blocked, ChildId, Definition, Kind, Operator, Plan};
use serde_json::{Value, json};

use super::claims::is_root;
use super::{Publication, Site, Tls};
use crate::json::{current_condition, explanation, items, text};
use listener::Listener;

const VERSION: &str = "gateway.networking.k8s.io/v1";
const GATEWAY: Kind = Kind::new(VERSION, "Gateway", "gateways");
pub(super) const HTTP_ROUTE: Kind = Kind::new(VERSION, "HTTPRoute", "httproutes");
pub(super) const TLS_ROUTE: Kind = Kind::new(VERSION, "TLSRoute", "tlsroutes");
pub(super) const BACKEND_TLS_POLICY: Kind = Kind::new(VERSION, "BackendTLSPolicy", "backendtlspolicies");
pub(super) const LISTENER_SET: Kind = Kind::new(VERSION, "ListenerSet", "listenersets");

pub(super) fn declare(definition: Definition, namespace: &str) -> Definition {
    definition.reads_in(GATEWAY, namespace).index(HTTP_ROUTE, claims).index(TLS_ROUTE, claims)
}

/// A route that only redirects, as from HTTP to HTTPS, claims nothing.
fn claims(route: &Value) -> Vec<String> {
    let serves_root = |rule: &Value| {
        let matches: &[Value] = items(&rule["matches"]);
        !items(&rule["backendRefs"]).is_empty()
            && (matches.is_empty() || matches.iter().any(|m| is_root(&m["path"]["value"])))
    };
    let claims: bool = items(&route["spec"]["rules"]).iter().any(serves_root);
    items(&route["spec"]["hostnames"]).iter().filter(|_| claims).map(|host| text(host).to_owned()).collect()
}

pub(super) fn hold_parts<O: Operator>(plan: &mut Plan<O>, service: &str) {
    plan.hold(Kind::CONFIG_MAP, &authorities_name(service));
    plan.hold(BACKEND_TLS_POLICY, service);
    plan.hold(LISTENER_SET, service);
}

pub(super) fn publish<O: Operator>(
    publication: &mut Publication<'_, O>,
    host: &str,
    namespace: &str,
    name: &str,
) -> Result<String, Blocked> {
    let (site, observed) = (publication.site, publication.observed);
    let kind: Kind = if site.tls == Tls::Passthrough { TLS_ROUTE } else { HTTP_ROUTE };
    publication.require(kind, "this route")?;
    let names_gateway = |route: &Value, parent: &Value| {
        let home: &str = parent["namespace"].as_str().unwrap_or(text(&route["metadata"]["namespace"]));
        parent["kind"] == "ListenerSet" || (home, text(&parent["name"])) == (namespace, name)
    };
    publication.claim(host, &[HTTP_ROUTE, TLS_ROUTE], |route| {
        items(&route["spec"]["parentRefs"]).iter().any(|parent| names_gateway(route, parent))
    })?;
    let listener: Listener = listener::find(publication, host, namespace, name)?;

    let mut rule: Value = json!({"backendRefs": [{"name": site.service, "port": site.port}]});
    if kind == HTTP_ROUTE {
        rule["matches"] = json!([{"path": {"type": "PathPrefix", "value": "/"}}]);
    }
    match site.timeout {
        Some(_) if kind == TLS_ROUTE => publication.plan.unsupported("the timeout (a TLSRoute has none)"),
        timeout => rule["timeouts"] = timeout.map(|timeout| json!({"request": spelled(timeout)})).into(),
    }
    let policy: Option<ChildId> = match &site.tls {
        Tls::Reencrypt(authorities) => Some(want_policy(publication, authorities)?),
        _ => None,
    };
    let spec: Value = json!({"parentRefs": [listener.parent], "hostnames": [host], "rules": [rule]});
    let (route, live) = publication.want_route(kind, &site.service, &listener.url, &[], spec);
    // Without its policy, the route would send requests to the pod in the clear.
    policy.into_iter().chain(listener.child).fold(route, |route, need| route.after(need));

    let is_ours = |entry: &Value| ["name", "sectionName"].iter().all(|f| entry["parentRef"][f] == listener.parent[f]);
    observed.assume(accepted(kind, site, live, "parents", is_ours))?;
    if policy.is_some() {
        let is_ours =
            |entry: &Value| [name, text(&listener.parent["name"])].contains(&text(&entry["ancestorRef"]["name"]));
        let live = observed.child(BACKEND_TLS_POLICY, &site.service);
        observed.assume(accepted(BACKEND_TLS_POLICY, site, live, "ancestors", is_ours))?;
    }
    listener.trouble.map_or(Ok(listener.url), Err)
}

fn want_policy<O: Operator>(publication: &mut Publication<'_, O>, authorities: &str) -> Result<ChildId, Blocked> {
    publication.require(BACKEND_TLS_POLICY, "re-encryption")?;
    let (plan, site) = (&mut *publication.plan, publication.site);
    let name: String = authorities_name(&site.service);
    let map: ChildId =
        plan.want(Kind::CONFIG_MAP, &name, json!({"data": {"ca.crt": authorities}})).outlives_resource().id();
    let spec: Value = json!({
        "targetRefs": [{"group": "", "kind": "Service", "name": site.service, "sectionName": site.port_name}],
        "validation": {
            "hostname": site.backend_host(),
            "caCertificateRefs": [{"group": "", "kind": "ConfigMap", "name": name}],
        },
    });
    Ok(plan.want(BACKEND_TLS_POLICY, &site.service, json!({"spec": spec})).outlives_resource().after(map).id())
}

/// The gateway's answer, from the entries of the list `answers` in the object's status.
fn accepted(
    kind: Kind,
    site: &Site,
    live: Option<&Value>,
    answers: &str,
    is_ours: impl Fn(&Value) -> bool,
) -> Result<(), Blocked> {
    let title: String = format!("{kind}/{}", site.service);
    let live: &Value = live.unwrap_or(&Value::Null);
    let entries = items(&live["status"][answers]).iter().filter(|entry| is_ours(entry));
    let conditions: Vec<&Value> = entries
        .flat_map(|entry| ["Accepted", "ResolvedRefs"].map(|name| current_condition(live, entry, name)))
        .flatten()
        .collect();
    judge(&title, &conditions)
}

fn judge(title: &str, conditions: &[&Value]) -> Result<(), Blocked> {
    if let Some(refusal) = conditions.iter().find(|c| c["status"] == "False" && c["reason"] != "Pending") {
        return Err(Blocked::stall("RouteRefused", format!("the gateway refused {title}: {}", explanation(refusal))));
    }
    let agreed: bool =
        conditions.iter().any(|c| c["type"] == "Accepted") && conditions.iter().all(|c| c["status"] == "True");
    agreed
        .then_some(())
        .ok_or_else(|| Blocked::pending("RoutePending", format!("waiting for the gateway to accept {title}")))
}

fn authorities_name(service: &str) -> String {
    format!("{service}-route-backend-ca")
}

fn spelled(timeout: Duration) -> String {
    match timeout.subsec_millis() {
        0 => format!("{}s", timeout.as_secs()),
        rest => format!("{}s{rest}ms", timeout.as_secs()),
    }
}
