//! Which listener a route attaches to. It names one, so an encrypted site is never also served in the clear.

use evenkeel::{Blocked, ChildId, Operator};
use serde_json::{Value, json};

use super::{GATEWAY, HTTP_ROUTE, LISTENER_SET, TLS_ROUTE, judge};
use crate::certificates::Certificate;
use crate::exposure::{ADDRESS, Publication, Site, Tls, mark, routes};
use crate::json::{current_condition, explanation, items};

const OWN_LISTENER: &str = "https";

pub(super) struct Listener {
    /// The route's `parentRef`.
    pub parent: Value,
    pub url: String,
    /// The ListenerSet, if it is ours.
    pub child: Option<ChildId>,
    /// Why it would not work even for a route that is accepted.
    pub trouble: Option<Blocked>,
}

/// Whether a listener takes routes from the site's namespace.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Admission {
    Refused,
    Possible,
    Sure,
}

pub(super) fn find<O: Operator>(
    publication: &mut Publication<'_, O>,
    host: &str,
    namespace: &str,
    name: &str,
) -> Result<Listener, Blocked> {
    let (site, observed) = (publication.site, publication.observed);
    let title: String = format!("Gateway {namespace}/{name}");
    let assumed: Value = observed.placeholder(assumed_gateway).unwrap_or_default();
    let gateway: &Value = observed.get_in(GATEWAY, namespace, name).unwrap_or(&assumed);
    if gateway.is_null() {
        return Err(Blocked::stall(
            "GatewayMissing",
            format!("{title} does not exist; create it, or correct --gateway"),
        ));
    }
    let live: Option<&Value> = [HTTP_ROUTE, TLS_ROUTE].iter().find_map(|kind| observed.child(*kind, &site.service));
    let listeners: &[Value] = items(&gateway["spec"]["listeners"]);
    let in_use: Option<&Value> =
        live.and_then(|live| listeners.iter().find(|l| l["name"] == live["spec"]["parentRefs"][0]["sectionName"]));
    let fault = |listener: &Value| {
        let state: &Value =
            items(&gateway["status"]["listeners"]).iter().find(|state| state["name"] == listener["name"])?;
        current_condition(gateway, state, "ResolvedRefs").filter(|refs| refs["status"] == "False")
    };
    // Only the gateway knows whether a selector admits us.
    let admission = |listener: &Value| match listener["allowedRoutes"]["namespaces"]["from"].as_str().unwrap_or("Same")
    {
        "Same" if namespace != site.namespace => Admission::Refused,
        "Selector" if in_use != Some(listener) => Admission::Possible,
        _ => Admission::Sure,
    };
    // A new listener takes a working route only if it is sure to serve it, and on the same port.
    let best = |protocol: &str| {
        let fitting = listeners.iter().filter(|l| speaks(l, protocol)).filter_map(|l| Some((l, specificity(l, host)?)));
        let rank = |(listener, specificity): &(&Value, usize)| {
            let (is_in_use, keeps_port) =
                (in_use == Some(listener), in_use.is_some_and(|used| port(used) == port(listener)));
            let is_sound: bool = is_in_use || fault(listener).is_none();
            (admission(listener), is_sound, keeps_port, *specificity, is_in_use, matches!(port(listener), 80 | 443))
        };
        fitting.rev().max_by_key(rank).map(|(listener, _)| listener)
    };
    if site.has_own_certificate() {
        let port: u64 = best("HTTPS").map_or(443, port);
        return own_listener(publication, host, port, gateway, (namespace, name));
    }

    let was_encrypted: bool =
        routes(observed, &site.service).any(|(_, _, route)| mark(route, ADDRESS).starts_with("https:"));
    let can_upgrade: bool =
        best("HTTPS").is_some_and(|listener| admission(listener) == Admission::Sure && fault(listener).is_none());
    // Beside HTTPS listeners a plain one is there for redirects, and is no place for a host that they do not cover.
    let may_be_plain: bool = in_use.is_some() || !listeners.iter().any(|listener| speaks(listener, "HTTPS"));
    let protocols: &[&str] = match site.tls {
        Tls::Preferred if !was_encrypted && in_use.is_some() && !can_upgrade => &["HTTP", "HTTPS"],
        Tls::Preferred if !was_encrypted && may_be_plain => &["HTTPS", "HTTP"],
        Tls::Plain => &["HTTP"],
        Tls::Passthrough => &["TLS"],
        _ => &["HTTPS"],
    };
    let listener: &Value = protocols.iter().find_map(|protocol| best(protocol)).ok_or_else(|| {
        let wanted: String = protocols.join(" or ").replace("TLS", "TLS Passthrough");
        Blocked::stall(
            "NoListener",
            format!("{title} has no {wanted} listener for {host}; add one, or choose another TLS mode"),
        )
    })?;
    Ok(Listener {
        parent: json!({"namespace": namespace, "name": name, "sectionName": listener["name"]}),
        url: url(if listener["protocol"] == "HTTP" { "http" } else { "https" }, host, port(listener)),
        child: None,
        trouble: fault(listener).map(|refs| {
            let message: String =
                format!("the listener {} of {title} is broken: {}", listener["name"], explanation(refs));
            Blocked::stall("ListenerBroken", message)
        }),
    })
}

/// A route has no certificate, so the site gets a listener of its own. The route moves only once that works.
fn own_listener<O: Operator>(
    publication: &mut Publication<'_, O>,
    host: &str,
    port: u64,
    gateway: &Value,
    (namespace, name): (&str, &str),
) -> Result<Listener, Blocked> {
    let site: &Site = publication.site;
    publication.require(LISTENER_SET, "a certificate of the route's own")?;
    let from: &str = gateway["spec"]["allowedListeners"]["namespaces"]["from"].as_str().unwrap_or("None");
    if from == "None" || (from == "Same" && namespace != site.namespace) {
        let message: String = format!(
            "a certificate of the route's own needs a ListenerSet, and Gateway {namespace}/{name} allows none from \
             here; set its spec.allowedListeners, or use its listener's certificate"
        );
        return Err(Blocked::stall("NotSupported", message));
    }
    let certificate: Option<Certificate> = publication.certificate(host)?;
    let tls: Value =
        json!({"mode": "Terminate", "certificateRefs": [{"name": certificate.as_ref().map(|own| &own.secret)}]});
    let spec: Value = json!({
        "parentRef": {"namespace": namespace, "name": name},
        "listeners": [{"name": OWN_LISTENER, "hostname": host, "port": port, "protocol": "HTTPS", "tls": tls}],
    });
    let set = publication.plan.want(LISTENER_SET, &site.service, json!({"spec": spec})).outlives_resource();
    let child: ChildId = certificate.and_then(|own| own.child).into_iter().fold(set, |set, own| set.after(own)).id();

    let live: Option<&Value> = publication.observed.child(LISTENER_SET, &site.service);
    let live: &Value = live.filter(|live| live["spec"]["listeners"][0]["hostname"] == host).unwrap_or(&Value::Null);
    let answers = [(&live["status"], "Accepted"), (&live["status"]["listeners"][0], "ResolvedRefs")];
    let conditions: Vec<&Value> =
        answers.iter().filter_map(|(status, name)| current_condition(live, status, name)).collect();
    publication.observed.assume(judge(&format!("ListenerSet/{}", site.service), &conditions))?;
    Ok(Listener {
        parent: json!({"kind": "ListenerSet", "name": site.service, "sectionName": OWN_LISTENER}),
        url: url("https", host, port),
        child: Some(child),
        trouble: None,
    })
}

fn speaks(listener: &Value, protocol: &str) -> bool {
    listener["protocol"] == protocol && (protocol != "TLS" || listener["tls"]["mode"] == "Passthrough")
}

/// `None` if the listener is not for this host. A request goes to the one that names its host most exactly.
fn specificity(listener: &Value, host: &str) -> Option<usize> {
    let pattern: &str = listener["hostname"].as_str().unwrap_or("*");
    match pattern.strip_prefix('*') {
        Some(suffix) => host.ends_with(suffix).then_some(suffix.len()),
        None => (pattern == host).then_some(host.len()),
    }
}

fn port(listener: &Value) -> u64 {
    listener["port"].as_u64().unwrap_or_default()
}

fn url(scheme: &str, host: &str, port: u64) -> String {
    match (scheme, port) {
        ("http", 80) | ("https", 443) => format!("{scheme}://{host}"),
        _ => format!("{scheme}://{host}:{port}"),
    }
}

/// For `render`, when the Gateway is not among the manifests.
fn assumed_gateway() -> Value {
    json!({"spec": {
        "allowedListeners": {"namespaces": {"from": "All"}},
        "listeners": [
            {"name": "assumed-http", "protocol": "HTTP", "port": 80},
            {"name": "assumed-https", "protocol": "HTTPS", "port": 443},
            {"name": "assumed-tls", "protocol": "TLS", "port": 443, "tls": {"mode": "Passthrough"}},
        ],
    }})
}
