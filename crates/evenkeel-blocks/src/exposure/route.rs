//! The OpenShift back end.

use std::time::Duration;

use evenkeel::{Blocked, Child, ChildId, Definition, Kind, Operator, Plan};
use k8s_openapi::api::rbac::v1::{PolicyRule, Role, RoleBinding, RoleRef, Subject};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::claims::is_root;
use super::site::MAX_TIMEOUT;
use super::{Publication, RouteKeys, Site, Tls, address_of, routes, scheme};
use crate::build::default;
use crate::dns;
use crate::json::merge;
use crate::partial::{Conditions, spec_of, status_of};

pub(super) const ROUTE: Kind = Kind::new("route.openshift.io/v1", "Route", "routes");
const ROLE: Kind = Kind::new("rbac.authorization.k8s.io/v1", "Role", "roles");
const ROLE_BINDING: Kind = Kind::new("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings");
const TIMEOUT: &str = "haproxy.router.openshift.io/timeout";

crate::partial! {
    struct RouteSpec { host: Option<String>, path: String, tls: RouteTls }
    struct RouteTls { certificate: Option<IgnoredAny>, external_certificate: Option<IgnoredAny> }
    struct RouteStatus { ingress: Vec<Router> }
    struct Router { host: String, conditions: Conditions }
}

pub(super) fn declare(definition: Definition) -> Definition {
    let definition = definition.children([ROLE, ROLE_BINDING]).index(ROUTE, |route| {
        let RouteSpec { host, path, .. } = spec_of(route);
        Vec::from_iter(host.filter(|_| is_root(&path)))
    });
    // Setting a host or a certificate needs this.
    definition.permission(ROUTE, "/custom-host", &["create", "update"])
}

pub(super) fn hold_parts<O: Operator>(plan: &mut Plan<O>, service: &str) {
    plan.hold(ROLE, &role_name(service));
    plan.hold(ROLE_BINDING, &role_name(service));
}

/// With no `chosen` host, OpenShift makes one of the Route's name and namespace. We never send it, so it stays.
pub(super) fn publish<O: Operator>(
    publication: &mut Publication<'_, O>,
    chosen: Option<String>,
    keys: RouteKeys,
) -> Result<String, Blocked> {
    let (site, observed) = (publication.site, publication.observed);
    publication.require(ROUTE, "OpenShift's router")?;
    let own = || routes(observed, &site.service).filter(|(kind, ..)| *kind == ROUTE);
    // A second Route for a host that one of ours has would be refused for as long as the first is held.
    let name = match own().find(|(_, _, route)| spec_of::<RouteSpec>(route).host == chosen) {
        _ if chosen.is_none() => site.prefix.as_str(),
        Some((_, name, _)) => name,
        None => &site.service,
    };
    let address = format!("{}://{}", scheme(&site.tls), chosen.as_deref().unwrap_or_default());
    match &chosen {
        Some(host) => publication.claim(host, &[ROUTE], |_| true)?,
        // OpenShift keeps a host that an update leaves out, and generates one only for a new Route.
        None if own().any(|(_, _, route)| !address_of(route).ends_with("//")) => {
            publication.drops_route = true;
            return Err(Blocked::pending("RoutePending", format!("replacing Route/{name}, to get a generated host")));
        }
        None => {}
    }
    let placeholder = || observed.placeholder(|| format!("{}.generated.invalid", dns::shortened(&site.label())));
    let host = chosen.clone().or_else(|| generated_host(observed.child(ROUTE, name)?)).or_else(placeholder);
    // Until the host is known there is no certificate for it, and the router shows its own.
    let certificate = host.as_ref().map(|host| publication.certificate(host)).transpose()?.flatten();

    let mut spec = json!({
        "host": chosen,
        "to": {"kind": "Service", "name": site.service},
        // A port with no name is the Service's only one.
        "port": site.port_name.as_ref().map(|name| json!({"targetPort": name})),
        "tls": termination(site),
    });
    if chosen.is_none() && site.label().len() > dns::MAX_LABEL {
        spec["subdomain"] = dns::shortened(&site.label()).into();
    }
    let mut needs: Vec<ChildId> = Vec::new();
    if let Some(certificate) = &certificate {
        needs.extend(certificate.child);
        let fields = match keys {
            RouteKeys::Referenced => {
                needs.push(let_router_read(publication.plan, site, &certificate.secret));
                json!({"externalCertificate": {"name": certificate.secret}})
            }
            RouteKeys::Inline => json!({
                "certificate": certificate.chain,
                "key": certificate.key,
                "caCertificate": Some(&certificate.authorities).filter(|pem| !pem.is_empty()),
            }),
        };
        merge(&mut spec["tls"], &fields);
    }
    merge(&mut spec, &site.route_spec.clone().into());

    let timeout = site.timeout.map(haproxy_duration);
    let timeout = timeout.as_deref().map(|timeout| (TIMEOUT, timeout));
    let (route, live) = publication.want_route(ROUTE, name, &address, timeout.as_slice(), spec);
    needs.into_iter().fold(route, Child::after);

    let waiting = || Blocked::pending("RoutePending", format!("waiting for a router to admit Route/{name}"));
    let (live, host) = live.zip(host).ok_or_else(waiting)?;
    let RouteSpec { tls, .. } = spec_of(live);
    if certificate.is_some() && tls.certificate.or(tls.external_certificate).is_none() {
        return Err(waiting());
    }
    let RouteStatus { ingress } = status_of(live);
    let routers = ingress.iter().filter(|router| router.host == host);
    let answers = Vec::from_iter(routers.filter_map(|router| router.conditions.current(live, "Admitted")));
    let refused = |why| Blocked::stall("RouteRefused", format!("the router refused Route/{name}: {why}"));
    observed.assume(match answers.iter().find(|answer| answer.status == "False") {
        _ if answers.iter().any(|answer| answer.status == "True") => Ok(()),
        Some(refusal) => Err(refused(refusal.explanation())),
        None => Err(waiting()),
    })?;
    Ok(format!("{}://{host}", scheme(&site.tls)))
}

/// With a subdomain, each router appends its own domain and says so in status.
pub(super) fn generated_host(route: &Value) -> Option<String> {
    let routers = status_of::<RouteStatus>(route).ingress.into_iter().map(|router| router.host);
    spec_of::<RouteSpec>(route).host.into_iter().chain(routers).find(|host| !host.is_empty())
}

fn termination(site: &Site) -> Value {
    let (mode, authorities) = match &site.tls {
        Tls::Plain => return Value::Null,
        Tls::Preferred | Tls::Edge => ("edge", None),
        Tls::Reencrypt(authorities) => ("reencrypt", Some(authorities)),
        Tls::Passthrough => ("passthrough", None),
    };
    json!({"termination": mode, "insecureEdgeTerminationPolicy": "Redirect", "destinationCACertificate": authorities})
}

/// OpenShift refuses a Route whose Secret the router may not read.
fn let_router_read<O: Operator>(plan: &mut Plan<O>, site: &Site, secret: &str) -> ChildId {
    let name = role_name(&site.service);
    let list = |words: &[&str]| Vec::from_iter(words.iter().map(ToString::to_string));
    let [api_groups, resources, resource_names] = ["", "secrets", secret].map(|word| Some(list(&[word])));
    let rule =
        PolicyRule { api_groups, resources, resource_names, verbs: list(&["get", "list", "watch"]), ..default() };
    let role = plan.want(ROLE, &name, Role { rules: Some(vec![rule]), ..default() }).outlives_resource().id();
    #[allow(clippy::useless_conversion, reason = "the group is optional from Kubernetes 1.36")]
    let role_ref =
        RoleRef { api_group: "rbac.authorization.k8s.io".to_owned().into(), kind: "Role".into(), name: name.clone() };
    let namespace = Some("openshift-ingress".to_owned());
    let router = Subject { kind: "ServiceAccount".into(), namespace, name: "router".into(), api_group: None };
    let binding = RoleBinding { role_ref, subjects: Some(vec![router]), ..default() };
    plan.want(ROLE_BINDING, &name, binding).outlives_resource().after(role).id()
}

fn role_name(service: &str) -> String {
    format!("{service}-route-key")
}

/// HAProxy takes one number and one unit. The router has no way to say "never", so that is a day.
fn haproxy_duration(timeout: Duration) -> String {
    let timeout = if timeout.is_zero() { MAX_TIMEOUT } else { timeout };
    match timeout.subsec_millis() {
        0 => format!("{}s", timeout.as_secs()),
        _ => format!("{}ms", timeout.as_millis()),
    }
}
