//! The admin server's URL.

use evenkeel::{Kind, Lifetime, Observed, Plan};
use evenkeel_blocks::certificates::{self, Issuer};
use evenkeel_blocks::exposure::{Backend, Identity, Site, Tls, voids_url};
use evenkeel_blocks::partial::spec_of;
use evenkeel_blocks::{dns, json};

use crate::operands::{ADMIN_AUTHORITY, ADMIN_SERVER, HTTPS, admin_port, want_admin_authority};
use crate::{Instance, KafkaFleet};

evenkeel_blocks::partial! {
    struct ServiceSpec { ports: Vec<ServicePort> }
    struct ServicePort { port: u16 }
}

/// Wants the route, and returns the URL once it works. Where nothing can publish it, that is the address inside the
/// cluster.
pub fn publish(plan: &mut Plan<KafkaFleet>, instance: &Instance<'_>, observed: &Observed) -> Option<String> {
    instance.admin_image()?;
    let (exposure, layout) = (&instance.fleet.exposure, &instance.layout);
    let service = layout.child(ADMIN_SERVER);
    let (scheme, port) = admin_port(instance, observed);
    let serves_tls = (scheme, port) == HTTPS;
    let live = exposure.live_urls(observed, &service);
    // An Ingress cannot encrypt the tokens on their way to the pod.
    let is_ingress = matches!(exposure.backend, Some(Backend::Ingress { .. }));
    if (exposure.backend.is_none() && live.is_empty()) || (is_ingress && serves_tls) {
        return Some(format!("{scheme}://{service}.{}.svc:{port}", layout.namespace));
    }
    let authority = layout.child(ADMIN_AUTHORITY);
    let bundle = observed.child(Kind::CONFIG_MAP, &authority).and_then(|map| json::data(map, "ca.crt"));
    let tls = if serves_tls { bundle.map(|bundle| Tls::Reencrypt(bundle.to_owned())) } else { Some(Tls::Edge) };
    // A gateway refuses a route whose Service or port is not there.
    let ServiceSpec { ports } = observed.child(Kind::SERVICE, &service).map(spec_of).unwrap_or_default();
    let Some(tls) = tls.filter(|_| ports.first().is_some_and(|first| first.port == port)) else {
        exposure.hold(plan, observed, &service);
        certificates::hold_authority(plan, &authority);
        return None;
    };
    let mut site = Site::new(layout.namespace, &service, port, Some(scheme));
    site.tls = tls;
    if exposure.domain.is_none() {
        let bootstrap: &str = &instance.spec.endpoint.bootstrap_server_host;
        let (first, rest) = bootstrap.split_at(bootstrap.find('.').unwrap_or(bootstrap.len()));
        site.host = Some(dns::shortened(&format!("{ADMIN_SERVER}-{first}")) + rest);
        // A certificate for the brokers' hosts is a wildcard for this one too.
        if let Some((chain, key)) = instance.credentials.tls.clone().filter(|_| exposure.lacks_default_certificate()) {
            site.identity = Identity::Pem { chain, key, authorities: String::new() };
        }
    }
    if exposure.lacks_default_certificate() && matches!(site.identity, Identity::Default) {
        // With OAuth, the server's own certificate has asked for it already.
        if instance.spec.oauth.is_none() {
            want_admin_authority(plan, layout, observed);
        }
        site.identity = Identity::Issued(Issuer::BuiltIn(authority.clone()), Lifetime::new(certificates::LIFETIME));
    }
    let published = exposure.publish(plan, observed, &site).map_err(|blocked| {
        certificates::hold_authority(plan, &authority);
        plan.status.admin_server_uri.take_if(|url| voids_url(&blocked) || !live.contains(url));
        plan.block(blocked);
    });
    published.ok()
}
