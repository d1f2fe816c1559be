//! Which listener a route attaches to. It names one, so an encrypted site is never also served in the clear.

use evenkeel::{Blocked, Child, ChildId, Observed, Operator};
use serde_json::{Value, json};

use super::{GATEWAY, HTTP_ROUTE, LISTENER_SET, ParentRef, RouteSpec, TLS_ROUTE, check_conditions};
use crate::exposure::{Entrance, Publication, Tls, address_of, not_supported, routes};
use crate::partial::{Conditions, spec_of, status_of};

const OWN_LISTENER: &str = "https";

crate::partial! {
    /// Of a Gateway or a ListenerSet.
    struct Spec { listeners: Vec<Listener>, allowed_listeners: Allowed }
    struct Listener {
        name: String, protocol: String, port: u64, hostname: Option<String>, tls: ListenerTls, allowed_routes: Allowed
    }
    struct ListenerTls { mode: String }
    struct Allowed { namespaces: Namespaces }
    struct Namespaces { from: Option<String> }
    struct Status { conditions: Conditions, listeners: Vec<ListenerStatus> }
    struct ListenerStatus { name: String, conditions: Conditions }
}

/// The listener that was chosen.
pub(super) struct Attachment {
    pub parent: ParentRef,
    pub url: String,
    /// The ListenerSet, if it is ours.
    pub child: Option<ChildId>,
    /// Why it would not work even for a route that is accepted.
    pub broken: Option<Blocked>,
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
) -> Result<Attachment, Blocked> {
    let (site, observed) = (publication.site, publication.observed);
    let title = format!("Gateway {namespace}/{name}");
    let assumed = observed.placeholder(assumed_gateway);
    let gateway = observed.get_in(GATEWAY, namespace, name).or(assumed.as_ref()).ok_or_else(|| missing(&title))?;
    let (Spec { listeners, allowed_listeners }, status) = (spec_of(gateway), status_of::<Status>(gateway));
    let live = [HTTP_ROUTE, TLS_ROUTE].iter().find_map(|kind| observed.child(*kind, &site.service));
    let section = live.and_then(|live| spec_of::<RouteSpec>(live).parent_refs.into_iter().next()?.section_name);
    let is_in_use = |listener: &Listener| section.as_ref() == Some(&listener.name);
    let in_use = listeners.iter().find(|listener| is_in_use(listener));
    let fault = |listener: &Listener| {
        let state = status.listeners.iter().find(|state| state.name == listener.name)?;
        state.conditions.current(gateway, "ResolvedRefs").filter(|refs| refs.status == "False")
    };
    // Only the gateway knows whether a selector admits us.
    let admission = |listener: &Listener| match listener.allowed_routes.namespaces.from.as_deref().unwrap_or("Same") {
        "Same" if namespace != site.namespace => Admission::Refused,
        "Selector" if !is_in_use(listener) => Admission::Possible,
        _ => Admission::Sure,
    };
    // A new listener takes a working route only if it is sure to serve it, and on the same port.
    let best = |protocol: &str| {
        let fitting = listeners.iter().filter(|l| speaks(l, protocol)).filter_map(|l| Some((l, specificity(l, host)?)));
        let rank = |&(l, specificity): &(&Listener, usize)| {
            let keeps_port = in_use.is_some_and(|used| used.port == l.port);
            let is_sound = is_in_use(l) || fault(l).is_none();
            (admission(l), is_sound, keeps_port, specificity, is_in_use(l), matches!(l.port, 80 | 443))
        };
        fitting.rev().max_by_key(rank).map(|(listener, _)| listener)
    };
    if site.has_own_certificate() {
        let port = best("HTTPS").map_or(443, |listener| listener.port);
        return own_listener(publication, host, port, &allowed_listeners, (namespace, name));
    }

    let was_encrypted = routes(observed, &site.service).any(|(_, _, route)| address_of(route).starts_with("https:"));
    let can_upgrade = best("HTTPS").is_some_and(|best| admission(best) == Admission::Sure && fault(best).is_none());
    // Beside HTTPS listeners a plain one is there for redirects, and is no place for a host that they do not cover.
    let may_be_plain = in_use.is_some() || !listeners.iter().any(|listener| speaks(listener, "HTTPS"));
    let protocols: &[&str] = match site.tls {
        Tls::Preferred if !was_encrypted && in_use.is_some() && !can_upgrade => &["HTTP", "HTTPS"],
        Tls::Preferred if !was_encrypted && may_be_plain => &["HTTPS", "HTTP"],
        Tls::Plain => &["HTTP"],
        Tls::Passthrough => &["TLS"],
        _ => &["HTTPS"],
    };
    let listener = protocols.iter().find_map(|protocol| best(protocol)).ok_or_else(|| {
        let wanted = protocols.join(" or ").replace("TLS", "TLS Passthrough");
        let message = format!("{title} has no {wanted} listener for {host}; add one, or choose another TLS mode");
        Blocked::stall("NoListener", message)
    })?;
    let broken = fault(listener).map(|refs| {
        let message = format!("the listener {:?} of {title} is broken: {}", listener.name, refs.explanation());
        Blocked::stall("ListenerBroken", message)
    });
    let section_name = Some(listener.name.clone());
    let parent = ParentRef { kind: None, namespace: Some(namespace.to_owned()), name: name.to_owned(), section_name };
    let url = url(if listener.protocol == "HTTP" { "http" } else { "https" }, host, listener.port);
    Ok(Attachment { parent, url, child: None, broken })
}

/// Another operator's route names no listener, so it is on each that passes its host through.
pub fn entrance(observed: &Observed, host: &str, namespace: &str, name: &str) -> Result<Entrance, Blocked> {
    let (title, assumed) = (format!("Gateway {namespace}/{name}"), observed.placeholder(assumed_gateway));
    let gateway = observed.get_in(GATEWAY, namespace, name).or(assumed.as_ref()).ok_or_else(|| missing(&title))?;
    let listeners = spec_of::<Spec>(gateway).listeners.into_iter();
    let ports = listeners.filter(|l| speaks(l, "TLS") && specificity(l, host).is_some()).map(|listener| listener.port);
    let none = || Blocked::stall("NoListener", format!("{title} has no TLS Passthrough listener for {host}; add one"));
    let port = ports.min_by_key(|port| *port != 443).ok_or_else(none)?;
    Ok(Entrance { port, router: gateway["status"]["addresses"][0]["value"].as_str().map(str::to_owned) })
}

fn missing(title: &str) -> Blocked {
    Blocked::stall("GatewayMissing", format!("{title} does not exist; create it, or correct --gateway"))
}

/// A route has no certificate, so the site gets a listener of its own. The route moves only once that works.
fn own_listener<O: Operator>(
    publication: &mut Publication<'_, O>,
    host: &str,
    port: u64,
    allowed: &Allowed,
    (namespace, name): (&str, &str),
) -> Result<Attachment, Blocked> {
    let site = publication.site;
    publication.require(LISTENER_SET, "a certificate of the route's own")?;
    let from = allowed.namespaces.from.as_deref().unwrap_or("None");
    if from == "None" || (from == "Same" && namespace != site.namespace) {
        return Err(not_supported(format!(
            "a certificate of the route's own needs a ListenerSet, and Gateway {namespace}/{name} allows none from \
             here; set its spec.allowedListeners, or use its listener's certificate"
        )));
    }
    let (secret, certificate) = publication.certificate(host)?.map(|own| (own.secret, own.child)).unzip();
    let tls = json!({"mode": "Terminate", "certificateRefs": [{"name": secret}]});
    let spec = json!({
        "parentRef": {"namespace": namespace, "name": name},
        "listeners": [{"name": OWN_LISTENER, "hostname": host, "port": port, "protocol": "HTTPS", "tls": tls}],
    });
    let set = publication.plan.want(LISTENER_SET, &site.service, json!({"spec": spec})).outlives_resource();
    let child = Some(certificate.flatten().into_iter().fold(set, Child::after).id());

    let is_for_host =
        |set: &&Value| spec_of::<Spec>(set).listeners.first().is_some_and(|l| l.hostname.as_deref() == Some(host));
    let live = publication.observed.child(LISTENER_SET, &site.service).filter(is_for_host).unwrap_or(&Value::Null);
    let Status { conditions, listeners } = status_of(live);
    let resolved = listeners.first().and_then(|listener| listener.conditions.current(live, "ResolvedRefs"));
    let conditions = Vec::from_iter(conditions.current(live, "Accepted").into_iter().chain(resolved));
    publication.observed.assume(check_conditions(&format!("ListenerSet/{}", site.service), &conditions))?;
    let [kind, section_name] = ["ListenerSet", OWN_LISTENER].map(|text| Some(text.to_owned()));
    let parent = ParentRef { kind, namespace: None, name: site.service.clone(), section_name };
    Ok(Attachment { parent, url: url("https", host, port), child, broken: None })
}

fn speaks(listener: &Listener, protocol: &str) -> bool {
    listener.protocol == protocol && (protocol != "TLS" || listener.tls.mode == "Passthrough")
}

/// `None` if the listener is not for this host. A request goes to the one that names its host most exactly.
fn specificity(listener: &Listener, host: &str) -> Option<usize> {
    let pattern = listener.hostname.as_deref().unwrap_or("*");
    match pattern.strip_prefix('*') {
        Some(suffix) => host.ends_with(suffix).then_some(suffix.len()),
        None => (pattern == host).then_some(host.len()),
    }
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
