//! The OpenShift back end.

use std::time::Duration;

use evenkeel::{Blocked, ChildId, Definition, Kind, Operator, Plan};
use serde_json::{Value, json};

use super::claims::is_root;
use super::{ADDRESS, Publication, RouteKeys, Site, Tls, mark, routes, scheme};
use crate::certificates::Certificate;
use crate::dns;
use crate::json::{current_condition, explanation, items, merge, text};

pub(super) const ROUTE: Kind = Kind::new("route.openshift.io/v1", "Route", "routes");
const ROLE: Kind = Kind::new("rbac.authorization.k8s.io/v1", "Role", "roles");
const ROLE_BINDING: Kind = Kind::new("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings");
const TIMEOUT: &str = "haproxy.router.openshift.io/timeout";

pub(super) fn declare(definition: Definition) -> Definition {
    let claims = |route: &Value| {
        let host: Option<&str> = route["spec"]["host"].as_str().filter(|_| is_root(&route["spec"]["path"]));
        host.map(str::to_owned).into_iter().collect()
    };
    // Setting a host or a certificate needs this.
    definition.children([ROLE, ROLE_BINDING]).index(ROUTE, claims).permission(
        ROUTE,
        "/custom-host",
        &["create", "update"],
    )
}

pub(super) fn hold_parts<O: Operator>(plan: &mut Plan<O>, service: &str) {
    plan.hold(ROLE, &grant_name(service));
    plan.hold(ROLE_BINDING, &grant_name(service));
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
    let name: &str = match &chosen {
        Some(host) => {
            own().find(|(_, _, route)| route["spec"]["host"] == **host).map_or(&site.service, |(_, name, _)| name)
        }
        None => &site.prefix,
    };
    let address: String = format!("{}://{}", scheme(&site.tls), chosen.as_deref().unwrap_or_default());
    let earlier: Option<&Value> = observed.child(ROUTE, name);
    match &chosen {
        Some(host) => publication.claim(host, &[ROUTE], |_| true)?,
        // OpenShift keeps a host that an update leaves out, and generates one only for a new Route.
        None if own().any(|(_, _, route)| !mark(route, ADDRESS).ends_with("//")) => {
            publication.drops_route = true;
            return Err(Blocked::pending("RoutePending", format!("replacing Route/{name}, to get a generated host")));
        }
        None => {}
    }
    let placeholder = || observed.placeholder(|| format!("{}.generated.invalid", dns::shortened(&site.label())));
    let host: Option<String> = chosen.clone().or_else(|| earlier.and_then(generated_host)).or_else(placeholder);
    // Until the host is known there is no certificate for it, and the router shows its own.
    let certificate: Option<Certificate> =
        host.as_ref().map(|host| publication.certificate(host)).transpose()?.flatten();

    let mut spec: Value = json!({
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
        let fields: Value = match keys {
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

    let timeout: Vec<(&str, String)> = site.timeout.map(|timeout| (TIMEOUT, spelled(timeout))).into_iter().collect();
    let (route, live) = publication.want_route(ROUTE, name, &address, &timeout, spec);
    needs.into_iter().fold(route, |route, need| route.after(need));

    let waiting = || Blocked::pending("RoutePending", format!("waiting for a router to admit Route/{name}"));
    let has_certificate =
        |live: &&Value| ["certificate", "externalCertificate"].iter().any(|f| !live["spec"]["tls"][f].is_null());
    let (live, host) =
        live.filter(|live| certificate.is_none() || has_certificate(live)).zip(host).ok_or_else(waiting)?;
    let answers = items(&live["status"]["ingress"]).iter().filter(|router| router["host"] == host);
    let answers: Vec<&Value> = answers.filter_map(|router| current_condition(live, router, "Admitted")).collect();
    let refusal = answers.iter().find(|answer| answer["status"] == "False");
    observed.assume(match refusal {
        _ if answers.iter().any(|answer| answer["status"] == "True") => Ok(()),
        Some(why) => {
            Err(Blocked::stall("RouteRefused", format!("the router refused Route/{name}: {}", explanation(why))))
        }
        None => Err(waiting()),
    })?;
    Ok(format!("{}://{host}", scheme(&site.tls)))
}

/// With a subdomain, each router appends its own domain and says so in status.
pub(super) fn generated_host(route: &Value) -> Option<String> {
    let routers = items(&route["status"]["ingress"]).iter().map(|router| &router["host"]);
    std::iter::once(&route["spec"]["host"]).chain(routers).map(text).find(|host| !host.is_empty()).map(str::to_owned)
}

fn termination(site: &Site) -> Value {
    let (mode, authorities): (&str, Option<&String>) = match &site.tls {
        Tls::Plain => return Value::Null,
        Tls::Preferred | Tls::Edge => ("edge", None),
        Tls::Reencrypt(authorities) => ("reencrypt", Some(authorities)),
        Tls::Passthrough => ("passthrough", None),
    };
    json!({"termination": mode, "insecureEdgeTerminationPolicy": "Redirect", "destinationCACertificate": authorities})
}

/// OpenShift refuses a Route whose Secret the router may not read.
fn let_router_read<O: Operator>(plan: &mut Plan<O>, site: &Site, secret: &str) -> ChildId {
    let name: String = grant_name(&site.service);
    let rule: Value = json!({
        "apiGroups": [""],
        "resources": ["secrets"],
        "resourceNames": [secret],
        "verbs": ["get", "list", "watch"],
    });
    let role: ChildId = plan.want(ROLE, &name, json!({"rules": [rule]})).outlives_resource().id();
    let binding: Value = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
        "subjects": [{"kind": "ServiceAccount", "namespace": "openshift-ingress", "name": "router"}],
    });
    plan.want(ROLE_BINDING, &name, binding).outlives_resource().after(role).id()
}

fn grant_name(service: &str) -> String {
    format!("{service}-route-key")
}

/// HAProxy takes one number and one unit.
fn spelled(timeout: Duration) -> String {
    match timeout.subsec_millis() {
        0 => format!("{}s", timeout.as_secs()),
        _ => format!("{}ms", timeout.as_millis()),
    }
}
