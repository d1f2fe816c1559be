//! Gives a Service a URL, through whichever back end the cluster has.
//!
//! A back end that cannot do what a [`Site`] asks refuses it, and never falls back to less encryption. All that this
//! makes outlives the resource, and any [`Blocked`] leaves a working route as it is.

mod claims;
mod gateway;
mod ingress;
mod route;
mod service;
mod site;

use evenkeel::{Blocked, Child, Definition, Kind, Observed, Operator, Plan};
use serde::Serialize;
use serde_json::{Value, json};

use crate::build::{strings, tls_secret};
use crate::certificates::{self, Certificate};
use crate::dns;
use crate::json::{self, annotation, seniority};
pub use service::ServiceSpec;
pub use site::{Identity, Site, Tls};

/// On a route: the Service that it was made for.
const EXPOSES: &str = "evenkeel.dev/exposes";
/// On a route: its URL, or its scheme alone if OpenShift chooses the host.
const ADDRESS: &str = "evenkeel.dev/address";
/// JSON pointers to where an Ingress or a Service has the address of its load balancer.
pub const BALANCER_ADDRESSES: [&str; 2] =
    ["/status/loadBalancer/ingress/0/hostname", "/status/loadBalancer/ingress/0/ip"];
const ROUTE_KINDS: [Kind; 4] = [route::ROUTE, gateway::HTTP_ROUTE, gateway::TLS_ROUTE, ingress::INGRESS];

/// How this cluster publishes Services.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Exposure {
    /// With none, nothing can be published.
    pub backend: Option<Backend>,
    /// Hosts are made under this. OpenShift can do without.
    pub domain: Option<String>,
    /// How the annotations that a site may put on an Ingress begin. Some run code in its controller, or claim hosts.
    pub ingress_annotations: Vec<String>,
}

/// What serves the URLs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// OpenShift's router.
    Route(RouteKeys),
    /// Gateway API.
    Gateway {
        /// The Gateway's namespace.
        namespace: String,
        /// The Gateway's name.
        name: String,
    },
    /// An Ingress controller.
    Ingress {
        /// Its IngressClass.
        class: String,
    },
}

/// How a Route gets its private key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RouteKeys {
    /// It names a Secret, which the router is allowed to read.
    Referenced,
    /// It holds a copy, which anyone who can read Routes can see. Older OpenShift has nothing else.
    Inline,
}

/// Where clients arrive for a host whose TLS is passed through.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entrance {
    /// The router's port.
    pub port: u64,
    /// The name or address that the host's DNS record should lead to, once that is known.
    pub router: Option<String>,
}

/// One call of [`Exposure::publish`].
struct Publication<'a, O: Operator> {
    plan: &'a mut Plan<O>,
    observed: &'a Observed,
    site: &'a Site,
    /// The live route must go although publishing is blocked.
    drops_route: bool,
}

impl Exposure {
    /// Adds the kinds that this block touches. Those of the other back ends are among them, so that their routes
    /// are pruned after a move.
    pub fn declare(&self, definition: Definition) -> Definition {
        let definition = certificates::declare(definition)
            .children(ROUTE_KINDS)
            .children([gateway::BACKEND_TLS_POLICY, gateway::LISTENER_SET]);
        match &self.backend {
            Some(Backend::Route(_)) => route::declare(definition),
            Some(Backend::Gateway { namespace, .. }) => gateway::declare(definition, namespace),
            Some(Backend::Ingress { .. }) => ingress::declare(definition),
            None => definition,
        }
    }

    /// Wants the site's route and all that it needs. The URL comes once the router or gateway has accepted it.
    pub fn publish<O: Operator>(
        &self,
        plan: &mut Plan<O>,
        observed: &Observed,
        site: &Site,
    ) -> Result<String, Blocked> {
        let mut publication = Publication { plan, observed, site, drops_route: false };
        let outcome = self.dispatch(&mut publication);
        // What the new route replaces is pruned only once the new one works.
        match (&outcome, publication.drops_route) {
            (Ok(_), _) => {}
            (Err(_), true) => self.hold_parts(plan, &site.service),
            (Err(_), false) => self.hold(plan, observed, &site.service),
        }
        outcome
    }

    /// Leaves whatever publishes this Service as it is live.
    pub fn hold<O: Operator>(&self, plan: &mut Plan<O>, observed: &Observed, service: &str) {
        self.hold_parts(plan, service);
        for (kind, name, _) in routes(observed, service) {
            plan.hold(kind, name);
        }
    }

    /// The URLs that this Service's live routes are for, whether or not they have been accepted.
    pub fn live_urls(&self, observed: &Observed, service: &str) -> Vec<String> {
        let url = |(_, _, route): (Kind, &str, &Value)| match address_of(route) {
            scheme if scheme.ends_with("//") => Some(format!("{scheme}{}", route::generated_host(route)?)),
            url => Some(url.to_owned()),
        };
        routes(observed, service).filter_map(url).collect()
    }

    /// The site's host, unless OpenShift is to choose it or there is no domain.
    pub fn host(&self, site: &Site) -> Option<String> {
        site.host.clone().or_else(|| Some(format!("{}.{}", dns::shortened(&site.label()), self.domain.as_ref()?)))
    }

    /// Whether a route in another namespace has this host. It is for hosts that another operator will publish.
    pub fn is_taken_elsewhere(&self, observed: &Observed, namespace: &str, host: &str) -> bool {
        let kinds: &[Kind] = match self.backend {
            Some(Backend::Route(_)) => &[route::ROUTE],
            Some(Backend::Gateway { .. }) => &[gateway::HTTP_ROUTE, gateway::TLS_ROUTE],
            Some(Backend::Ingress { .. }) => &[ingress::INGRESS],
            None => &[],
        };
        let routes = kinds.iter().flat_map(|kind| observed.by_index(*kind, host));
        routes.min_by_key(|route| seniority(route)).is_some_and(|first| json::namespace(first) != namespace)
    }

    /// It is for hosts that another operator will publish, and is `None` with no back end.
    pub fn entrance(&self, observed: &Observed, namespace: &str, host: &str) -> Option<Result<Entrance, Blocked>> {
        let through = |kind: Kind, pointers: &[&str]| {
            let route = observed.by_index(kind, host).find(|route| json::namespace(route) == namespace);
            let router = pointers.iter().find_map(|pointer| route?.pointer(pointer)?.as_str());
            Ok(Entrance { port: 443, router: router.map(str::to_owned) })
        };
        Some(match self.backend.as_ref()? {
            Backend::Route(_) => through(route::ROUTE, &["/status/ingress/0/routerCanonicalHostname"]),
            Backend::Ingress { .. } => through(ingress::INGRESS, &BALANCER_ADDRESSES),
            Backend::Gateway { namespace, name } => gateway::entrance(observed, host, namespace, name),
        })
    }

    /// Whether a site needs a certificate of its own before clients can verify it. A router or a Gateway has one.
    pub fn lacks_default_certificate(&self) -> bool {
        matches!(self.backend, Some(Backend::Ingress { .. }))
    }

    fn hold_parts<O: Operator>(&self, plan: &mut Plan<O>, service: &str) {
        certificates::hold(plan, &certificate_name(service));
        gateway::hold_parts(plan, service);
        if matches!(self.backend, Some(Backend::Route(_))) {
            route::hold_parts(plan, service);
        }
    }

    fn dispatch<O: Operator>(&self, publication: &mut Publication<'_, O>) -> Result<String, Blocked> {
        let site = publication.site;
        site.check()?;
        let host = self.host(site);
        let no_domain = || Blocked::stall("NoDomain", "it has no host; give it one, or start evenkeel with --domain");
        match &self.backend {
            None => Err(Blocked::stall(
                "NoBackend",
                "this is not OpenShift, so nothing can serve a route; start evenkeel with --gateway or --ingress-class",
            )),
            Some(Backend::Route(keys)) => route::publish(publication, host, *keys),
            Some(_) if !site.route_spec.is_empty() => {
                let fields = Vec::from_iter(site.route_spec.keys().map(String::as_str)).join(", ");
                Err(not_supported(format!("only an OpenShift Route has {fields}; remove that override")))
            }
            Some(Backend::Gateway { namespace, name }) => {
                gateway::publish(publication, &host.ok_or_else(no_domain)?, namespace, name)
            }
            Some(Backend::Ingress { class }) => {
                let is_allowed = |name: &str| self.ingress_annotations.iter().any(|prefix| name.starts_with(prefix));
                if let Some(name) = site.annotations.keys().find(|name| !is_allowed(name)) {
                    let remedy = "remove it, or have an administrator add it to --allow-ingress-annotations";
                    return Err(not_supported(format!("an Ingress may not get the annotation {name}; {remedy}")));
                }
                ingress::publish(publication, &host.ok_or_else(no_domain)?, class)
            }
        }
    }
}

impl<'a, O: Operator> Publication<'a, O> {
    fn require(&self, kind: Kind, purpose: &str) -> Result<(), Blocked> {
        let missing = || Blocked::stall("KindMissing", format!("{purpose} needs the kind {kind} at v1; install it"));
        self.observed.has_kind(kind).then_some(()).ok_or_else(missing)
    }

    /// Wants a route for `address`, and returns it as a child and, if it is live with that address, as it is live.
    fn want_route(
        &mut self,
        kind: Kind,
        name: &str,
        address: &str,
        own_annotations: &[(&str, &str)],
        spec: impl Serialize,
    ) -> (&mut Child, Option<&'a Value>) {
        let mut annotations = strings(own_annotations.iter().copied());
        annotations.extend(self.site.annotations.clone());
        annotations.extend(strings([(EXPOSES, self.site.service.as_str()), (ADDRESS, address)]));
        let body = json!({"metadata": {"labels": self.site.labels, "annotations": annotations}, "spec": spec});
        let live = self.observed.child(kind, name).filter(|live| address_of(live) == address);
        // Each back end reads the router's answer for itself.
        (self.plan.want(kind, name, body).outlives_resource().ready_when(true), live)
    }

    /// The site's own certificate, in a Secret of the TLS type.
    fn certificate(&mut self, host: &str) -> Result<Option<Certificate>, Blocked> {
        let name = certificate_name(&self.site.service);
        let (chain, key, authorities): (String, String, String) = match &self.site.identity {
            Identity::Default => return Ok(None),
            Identity::Issued(issuer, lifetime) => {
                let hosts = [host.to_owned()].into();
                return certificates::want(self.plan, self.observed, &name, hosts, issuer, *lifetime).map(Some);
            }
            Identity::Pem { chain, key, authorities } => (chain.clone(), key.clone(), authorities.clone()),
            Identity::Secret(secret) => {
                let theirs = Certificate::from_secret(self.observed, secret)?;
                if self.observed.input(Kind::SECRET, secret).is_none_or(|live| live["type"] == "kubernetes.io/tls") {
                    return Ok(Some(theirs));
                }
                (theirs.chain, theirs.key, theirs.authorities)
            }
        };
        let secret = certificates::own_secret(&name);
        let child = Some(self.plan.want(Kind::SECRET, &secret, tls_secret(&chain, &key)).outlives_resource().id());
        Ok(Some(Certificate { secret, chain, key, authorities, child }))
    }
}

/// A Service's live routes, on any back end, with their kinds and names.
fn routes<'a>(observed: &'a Observed, service: &'a str) -> impl Iterator<Item = (Kind, &'a str, &'a Value)> {
    let of_kind = |kind| observed.children(kind).map(move |(name, route)| (kind, name, route));
    ROUTE_KINDS.into_iter().flat_map(of_kind).filter(move |(_, _, route)| annotation(route, EXPOSES) == Some(service))
}

fn certificate_name(service: &str) -> String {
    format!("{service}-route")
}

fn address_of(route: &Value) -> &str {
    annotation(route, ADDRESS).unwrap_or_default()
}

fn not_supported(message: impl Into<String>) -> Blocked {
    Blocked::stall("NotSupported", message)
}

fn scheme(tls: &Tls) -> &'static str {
    if *tls == Tls::Plain { "http" } else { "https" }
}

/// Whether this outcome of publishing means that a URL which was published earlier has stopped working.
pub fn voids_url(blocked: &Blocked) -> bool {
    ["RouteRefused", "HostTaken", "ListenerBroken"].contains(&blocked.reason())
}
