//! Where clients outside the cluster find the brokers.

use evenkeel::{Blocked, Kind, Observed};
use evenkeel_blocks::exposure::{BALANCER_ADDRESSES, Entrance};
use evenkeel_blocks::partial::{spec_of, status_of};

use crate::layout::{EXTERNAL_PORT, KAFKA, Layout};
use crate::operands::ADMIN_SERVER;
use crate::status::Route;
use crate::{Instance, scram};

/// What Strimzi advertises behind any router, unless it is told otherwise.
pub const ROUTER_PORT: u64 = 443;

evenkeel_blocks::partial! {
    struct KafkaStatus { listeners: Vec<Listener> }
    pub struct Listener { name: String, addresses: Vec<Address>, certificates: Vec<String> }
    pub struct Address { host: Option<String>, port: Option<u64> }
    struct KafkaSpec { kafka: Cluster }
    struct Cluster { listeners: Vec<ListenerSpec> }
    struct ListenerSpec { configuration: Configuration }
    struct Configuration { advertised_port_template: String }
}

/// `None` behind load balancers.
pub fn entrance(instance: &Instance<'_>, observed: &Observed) -> Option<Result<Entrance, Blocked>> {
    instance.fleet.exposure.entrance(observed, instance.layout.namespace, &instance.spec.endpoint.bootstrap_server_host)
}

/// While the Gateway is amiss, the live port stands, since another would restart the brokers.
pub fn router_port(instance: &Instance<'_>, observed: &Observed) -> Option<u64> {
    let live = || {
        let KafkaSpec { kafka } = spec_of(observed.child(KAFKA, instance.layout.name)?);
        kafka.listeners.first()?.configuration.advertised_port_template.parse().ok()
    };
    Some(entrance(instance, observed)?.map_or_else(|_| live().unwrap_or(ROUTER_PORT), |entrance| entrance.port))
}

/// A listener, as Strimzi reports it.
pub fn reported(layout: &Layout<'_>, observed: &Observed, name: &str) -> Option<Listener> {
    status_of::<KafkaStatus>(observed.child(KAFKA, layout.name)?).listeners.into_iter().find(|it| it.name == name)
}

/// The live value stands while Strimzi reports no address, as it does after any failure.
pub fn bootstrap(instance: &Instance<'_>, observed: &Observed) -> String {
    let (layout, host) = (&instance.layout, &instance.spec.endpoint.bootstrap_server_host);
    if let Some(port) = router_port(instance, observed) {
        return format!("{host}:{port}");
    }
    // A load balancer's own address needs no DNS record, but only Strimzi's certificate has it.
    let own = || {
        let Address { host, port } = reported(layout, observed, "external")?.addresses.into_iter().next()?;
        let (host, port) = host.zip(port)?;
        Some(if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") })
    };
    let balancer = own().or_else(|| scram::live_value(layout, observed, scram::BOOTSTRAP_KEY));
    balancer.filter(|_| instance.credentials.tls.is_none()).unwrap_or_else(|| format!("{host}:{EXTERNAL_PORT}"))
}

/// The DNS records that clients need, once all their targets are known.
pub fn routes(instance: &Instance<'_>, observed: &Observed) -> Option<Vec<Route>> {
    let layout = &instance.layout;
    let route = |prefix: String, router: &str| {
        let name = if prefix.is_empty() { "bootstrap".to_owned() } else { prefix.clone() };
        Route { name, prefix, router: router.to_owned() }
    };
    let brokers = instance.sizing.nodes.union(&instance.sizing.staying).map(|id| (id, format!("broker-{id}")));
    if let Some(entrance) = entrance(instance, observed) {
        let router = entrance.ok()?.router?;
        let admin = instance
            .admin_image()
            .filter(|_| instance.fleet.exposure.domain.is_none())
            .map(|_| ADMIN_SERVER.to_owned());
        let prefixes = admin.into_iter().chain([String::new()]).chain(brokers.map(|(_, prefix)| prefix));
        return Some(prefixes.map(|prefix| route(prefix, &router)).collect());
    }
    let bootstrap = route(String::new(), &reported(layout, observed, "external")?.addresses.into_iter().next()?.host?);
    let own = |(id, prefix): (&i32, String)| {
        let service = observed.input(Kind::SERVICE, &layout.child(&format!("{}-{id}", layout.brokers)))?;
        Some(route(prefix, BALANCER_ADDRESSES.iter().find_map(|pointer| service.pointer(pointer)?.as_str())?))
    };
    [Some(bootstrap)].into_iter().chain(brokers.filter(|_| instance.credentials.tls.is_some()).map(own)).collect()
}
