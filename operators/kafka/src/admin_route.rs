//! The admin server's URL.

use evenkeel::{Kind, Observed, Plan};
use evenkeel_blocks::dns;
use evenkeel_blocks::exposure::{Exposure, Identity, Site, Tls};

use crate::layout::OPERAND_PORT;
use crate::operands::ADMIN_SERVER;
use crate::{Instance, KafkaFleet};

/// Wants the route, and returns the URL once it works. With no back end, that is the address inside the cluster.
pub fn publish(plan: &mut Plan<KafkaFleet>, instance: &Instance<'_>, observed: &Observed) -> Option<String> {
    instance.fleet.admin_image.as_ref()?;
    let (exposure, layout): (&Exposure, _) = (&instance.fleet.exposure, &instance.layout);
    if exposure.backend.is_none() {
        return Some(layout.admin_uri());
    }
    let service: String = layout.child(ADMIN_SERVER);
    // A gateway refuses a route whose Service is not there.
    if observed.child(Kind::SERVICE, &service).is_none() {
        exposure.hold(plan, observed, &service);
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
    exposure.publish(plan, observed, &site).inspect_err(|setback| setback.report(plan)).ok()
}
