//! The admin server's URL.

use evenkeel::{Kind, Lifetime, Observed, Plan};
use evenkeel_blocks::certificates::{self, Issuer};
use evenkeel_blocks::exposure::{Exposure, Identity, Site, Tls};
use evenkeel_blocks::{Setback, dns};

use crate::layout::OPERAND_PORT;
use crate::operands::ADMIN_SERVER;
use crate::{Instance, KafkaFleet};

/// Wants the route, and returns the URL once it works. With no back end, that is the address inside the cluster.
pub fn publish(plan: &mut Plan<KafkaFleet>, instance: &Instance<'_>, observed: &Observed) -> Option<String> {
    instance.fleet.admin_image.as_ref()?;
    let (exposure, layout): (&Exposure, _) = (&instance.fleet.exposure, &instance.layout);
    let service: String = layout.child(ADMIN_SERVER);
    let live: Vec<String> = exposure.live_urls(observed, &service);
    if exposure.backend.is_none() && live.is_empty() {
        return Some(layout.admin_uri());
    }
    let authority: String = format!("{service}-ca");
    // A gateway refuses a route whose Service is not there.
    if observed.child(Kind::SERVICE, &service).is_none() {
        exposure.hold(plan, observed, &service);
        certificates::hold_authority(plan, &authority);
        return None;
    }
    let mut site = Site::new(layout.namespace, &service, OPERAND_PORT, Some("http"));
    // It takes bearer tokens, so a plain listener will not do.
    site.tls = Tls::Edge;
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
        certificates::authority(plan, observed, &authority, Lifetime::new(certificates::AUTHORITY_LIFETIME));
        site.identity = Identity::Issued(Issuer::BuiltIn(authority.clone()), Lifetime::new(certificates::LIFETIME));
    }
    let outcome: Result<String, Setback> = exposure.publish(plan, observed, &site);
    if let Err(setback) = &outcome {
        certificates::hold_authority(plan, &authority);
        plan.status.admin_server_uri.take_if(|url| setback.voids_url() || !live.contains(url));
        setback.report(plan);
    }
    outcome.ok()
}
