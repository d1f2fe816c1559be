//! The Gateway API back end. The scheme, the port and the certificate are the listener's.

mod listener;

use std::time::Duration;

use evenkeel::{Blocked, Child, ChildId, Definition, Kind, Operator, Plan};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::claims::is_root;
use super::{Publication, Tls};
use crate::build::config_map;
use crate::json;
use crate::partial::{Condition, Conditions, spec_of, status_of};
pub(super) use listener::entrance;

const VERSION: &str = "gateway.networking.k8s.io/v1";
const GATEWAY: Kind = Kind::new(VERSION, "Gateway", "gateways");
pub(super) const HTTP_ROUTE: Kind = Kind::new(VERSION, "HTTPRoute", "httproutes");
pub(super) const TLS_ROUTE: Kind = Kind::new(VERSION, "TLSRoute", "tlsroutes");
pub(super) const BACKEND_TLS_POLICY: Kind = Kind::new(VERSION, "BackendTLSPolicy", "backendtlspolicies");
pub(super) const LISTENER_SET: Kind = Kind::new(VERSION, "ListenerSet", "listenersets");

crate::partial! {
    struct RouteSpec { parent_refs: Vec<ParentRef>, hostnames: Vec<String>, rules: Vec<Rule> }
    #[derive(serde::Serialize)]
    struct ParentRef { kind: Option<String>, namespace: Option<String>, name: String, section_name: Option<String> }
    struct Rule { matches: Vec<Match>, backend_refs: Vec<IgnoredAny> }
    struct Match { path: PathMatch }
    struct PathMatch { value: String }
    /// A route has `parents`, and a policy has `ancestors`.
    struct Status { #[serde(alias = "ancestors")] parents: Vec<ParentStatus> }
    struct ParentStatus { #[serde(alias = "ancestorRef")] parent_ref: ParentRef, conditions: Conditions }
}

pub(super) fn declare(definition: Definition, namespace: &str) -> Definition {
    definition.reads_in(GATEWAY, namespace).index(HTTP_ROUTE, claimed_hosts).index(TLS_ROUTE, claimed_hosts)
}

/// A route that only redirects, as from HTTP to HTTPS, claims nothing.
fn claimed_hosts(route: &Value) -> Vec<String> {
    let RouteSpec { hostnames, rules, .. } = spec_of(route);
    let for_root = |rule: &Rule| rule.matches.is_empty() || rule.matches.iter().any(|m| is_root(&m.path.value));
    if rules.iter().any(|rule| !rule.backend_refs.is_empty() && for_root(rule)) { hostnames } else { Vec::new() }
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
    let kind = if site.tls == Tls::Passthrough { TLS_ROUTE } else { HTTP_ROUTE };
    publication.require(kind, "this route")?;
    publication.claim(host, &[HTTP_ROUTE, TLS_ROUTE], |route| {
        spec_of::<RouteSpec>(route).parent_refs.iter().any(|parent| {
            let home = parent.namespace.as_deref().unwrap_or(json::namespace(route));
            parent.kind.as_deref() == Some("ListenerSet") || (home == namespace && parent.name == name)
        })
    })?;
    let listener = listener::find(publication, host, namespace, name)?;

    let mut rule = json!({"backendRefs": [{"name": site.service, "port": site.port}]});
    if kind == HTTP_ROUTE {
        rule["matches"] = json!([{"path": {"type": "PathPrefix", "value": "/"}}]);
    }
    match site.timeout {
        Some(_) if kind == TLS_ROUTE => publication.plan.unsupported("the timeout (a TLSRoute has none)"),
        timeout => rule["timeouts"] = timeout.map(|timeout| json!({"request": gateway_duration(timeout)})).into(),
    }
    let policy = match &site.tls {
        Tls::Reencrypt(authorities) => Some(want_policy(publication, authorities)?),
        _ => None,
    };
    let spec = json!({"parentRefs": [listener.parent], "hostnames": [host], "rules": [rule]});
    let (route, live) = publication.want_route(kind, &site.service, &listener.url, &[], spec);
    // Without its policy, the route would send requests to the pod in the clear.
    policy.into_iter().chain(listener.child).fold(route, Child::after);

    let ours = &listener.parent;
    let is_ours = |parent: &ParentRef| parent.name == ours.name && parent.section_name == ours.section_name;
    observed.assume(accepted(kind, &site.service, live, is_ours))?;
    if policy.is_some() {
        let is_ours = |ancestor: &ParentRef| ancestor.name == name || ancestor.name == ours.name;
        let live = observed.child(BACKEND_TLS_POLICY, &site.service);
        observed.assume(accepted(BACKEND_TLS_POLICY, &site.service, live, is_ours))?;
    }
    listener.broken.map_or(Ok(listener.url), Err)
}

fn want_policy<O: Operator>(publication: &mut Publication<'_, O>, authorities: &str) -> Result<ChildId, Blocked> {
    publication.require(BACKEND_TLS_POLICY, "re-encryption")?;
    let (plan, site) = (&mut *publication.plan, publication.site);
    let name = authorities_name(&site.service);
    let map = plan.want(Kind::CONFIG_MAP, &name, config_map([("ca.crt", authorities)])).outlives_resource().id();
    let spec = json!({
        "targetRefs": [{"group": "", "kind": "Service", "name": site.service, "sectionName": site.port_name}],
        "validation": {
            "hostname": site.backend_host(),
            "caCertificateRefs": [{"group": "", "kind": "ConfigMap", "name": name}],
        },
    });
    Ok(plan.want(BACKEND_TLS_POLICY, &site.service, json!({"spec": spec})).outlives_resource().after(map).id())
}

/// The gateway's answer, from the entries in the object's status that are for our parent.
fn accepted(kind: Kind, name: &str, live: Option<&Value>, is_ours: impl Fn(&ParentRef) -> bool) -> Result<(), Blocked> {
    let Status { parents } = live.map(status_of).unwrap_or_default();
    let ours = parents.iter().filter(|entry| is_ours(&entry.parent_ref));
    let conditions = ours.flat_map(|entry| ["Accepted", "ResolvedRefs"].map(|c| entry.conditions.current(live?, c)));
    check_conditions(&format!("{kind}/{name}"), &Vec::from_iter(conditions.flatten()))
}

fn check_conditions(title: &str, conditions: &[&Condition]) -> Result<(), Blocked> {
    if let Some(refusal) = conditions.iter().find(|c| c.status == "False" && c.reason != "Pending") {
        return Err(Blocked::stall("RouteRefused", format!("the gateway refused {title}: {}", refusal.explanation())));
    }
    let agreed = conditions.iter().any(|c| c.r#type == "Accepted") && conditions.iter().all(|c| c.status == "True");
    let waiting = || Blocked::pending("RoutePending", format!("waiting for the gateway to accept {title}"));
    agreed.then_some(()).ok_or_else(waiting)
}

fn authorities_name(service: &str) -> String {
    format!("{service}-route-backend-ca")
}

fn gateway_duration(timeout: Duration) -> String {
    match timeout.subsec_millis() {
        0 => format!("{}s", timeout.as_secs()),
        rest => format!("{}s{rest}ms", timeout.as_secs()),
    }
}
