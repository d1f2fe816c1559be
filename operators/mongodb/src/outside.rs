//! `spec.externalAccess`: an address for each member, for clients outside the cluster.
//!
//! A client finds the primary by the addresses that the members give it. mongod gives those of the horizon whose name the
//! client asked for in its TLS handshake, so an address must have a DNS name, and the certificate must have that too.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use evenkeel::{Blocked, Kind, Observed, Plan, Stall};
use evenkeel_blocks::build::{self, default, strings};
use evenkeel_blocks::dns;
use evenkeel_blocks::exposure::{Exposure, Site, Tls};
use evenkeel_blocks::spec::{given, require};
use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use rustls::client::verify_server_name;
use rustls::pki_types::ServerName;
use rustls::server::ParsedCertificate;

use crate::MongoDb;
use crate::certificates::Der;
use crate::layout::{DEFAULT_PORT, Layout, PORT_NAME};
use crate::report::{ConfigMember, Report};
use crate::spec::{Access, ExternalAccess, Spec};
use crate::tls_mode::TlsMode;

pub const HORIZON: &str = "external";
const FIELD: &str = "spec.externalAccess";
const EXTERNAL_DNS: &str = "external-dns.alpha.kubernetes.io/hostname";
/// A cloud takes minutes to make one.
const BALANCER_PATIENCE: Duration = Duration::from_secs(600);

/// Where the members are published.
#[derive(Default)]
pub struct Published {
    /// `host:port` by ordinal, as far as it is known.
    pub addresses: BTreeMap<u32, String>,
    /// Every member is to have a name directly under this.
    domain: Option<String>,
}

pub struct Outside<'a> {
    pub layout: &'a Layout<'a>,
    pub spec: &'a Spec,
    pub observed: &'a Observed,
    pub report: &'a Report,
    pub exposure: &'a Exposure,
    /// What a pod that starts now is told.
    pub tls_mode: Option<TlsMode>,
}

pub fn check(spec: &Spec) -> Result<(), Stall> {
    let Some(access) = &spec.external_access else { return Ok(()) };
    let remedy = "members are published only with TLS; set spec.security.tls.enabled, and not optional";
    require(TlsMode::target(&spec.security.tls) == TlsMode::Require, FIELD, remedy)?;
    let (field, domain) = (format!("{FIELD}.domain"), given(&access.domain));
    let fits = |domain: &str| dns::is_host(domain) && domain.contains('.') && domain.len() <= dns::MAX_DOMAIN;
    require(domain.is_none_or(fits), &field, "write a domain in lower case, such as db.example.com")?;
    let remedy = "mongod cannot give out a node's IP address; write a domain whose names all lead to the nodes";
    require(access.via != Access::NodePort || domain.is_some(), &field, remedy)?;
    let has_balancer_options = !access.load_balancer_source_ranges.is_empty() || access.load_balancer_class.is_some();
    let remedy = "loadBalancerSourceRanges and loadBalancerClass act only with the type LoadBalancer; remove them";
    require(access.via == Access::LoadBalancer || !has_balancer_options, FIELD, remedy)?;
    let is_free = spec.replica_set_horizons.iter().all(|horizons| !horizons.contains_key(HORIZON));
    require(is_free, "spec.replicaSetHorizons", &format!("{FIELD} makes the horizon {HORIZON}; remove or rename yours"))
}

impl Outside<'_> {
    /// `ports` has the port that each member listens on, by ordinal.
    pub fn want(&self, plan: &mut Plan<MongoDb>, ports: &BTreeMap<u32, u16>) -> Published {
        let Some(access) = &self.spec.external_access else { return Published::default() };
        let is_encrypted = self.tls_mode == Some(TlsMode::Require)
            && self.report.answers().all(|(_, answer)| answer.tls_mode == TlsMode::Require);
        // A member keeps its address until it has another.
        let listed =
            |member: &ConfigMember| Some((self.layout.ordinal(&member.host)?, member.horizons.get(HORIZON)?.clone()));
        let mut addresses: BTreeMap<u32, String> = self.report.members().iter().filter_map(listed).collect();
        for (&ordinal, &port) in ports {
            let service = self.layout.external_service(ordinal);
            if !is_encrypted && !self.observed.is_simulated() {
                plan.hold(Kind::SERVICE, &service);
                self.exposure.hold(plan, self.observed, &service);
                continue;
            }
            match self.publish(plan, access, &self.layout.pod(ordinal), &service, port) {
                Ok(address) => _ = addresses.insert(ordinal, address),
                Err(blocked) => self.observed.assume(Err(blocked)).unwrap_or_else(|blocked| plan.block(blocked)),
            }
        }
        let shared = self.exposure.domain.as_deref().filter(|_| access.via == Access::Gateway);
        Published { addresses, domain: given(&access.domain).or(shared).map(str::to_owned) }
    }

    /// Returns the member's address.
    fn publish(
        &self,
        plan: &mut Plan<MongoDb>,
        access: &ExternalAccess,
        pod: &str,
        name: &str,
        port: u16,
    ) -> Result<String, Blocked> {
        let host = given(&access.domain).map(|domain| format!("{pod}.{domain}"));
        plan.want(Kind::SERVICE, name, service(access, pod, host.as_deref(), port));
        let live = self.observed.child_as::<Service>(Kind::SERVICE, name)?.unwrap_or_default();
        let pending = |what: &str| Blocked::wait("Publishing", format!("waiting for Service {name} to get {what}"));
        match access.via {
            Access::NodePort => {
                let node_port = live.spec.and_then(|spec| spec.ports?.first()?.node_port);
                host.zip(node_port).map(|(host, port)| format!("{host}:{port}")).ok_or_else(|| pending("a node port"))
            }
            Access::LoadBalancer => match live.status.and_then(|status| status.load_balancer?.ingress?.pop()) {
                None => Err(pending("a load balancer").stall_after(BALANCER_PATIENCE)),
                Some(ingress) => {
                    let remedy = "the load balancers have only IP addresses, which mongod cannot give out; write a \
                                  domain, and lead each pod's name under it to that pod's load balancer";
                    let host = host.or(ingress.hostname.map(|host| host.to_ascii_lowercase()));
                    let host = host.filter(|host| dns::is_host(host));
                    let no_name = || Blocked::invalid(&format!("{FIELD}.domain"), remedy);
                    host.map(|host| format!("{host}:{DEFAULT_PORT}")).ok_or_else(no_name)
                }
            },
            Access::Gateway => {
                let mut site = Site::new(self.layout.namespace, name, DEFAULT_PORT, Some(PORT_NAME));
                (site.prefix, site.host, site.tls) = (pod.to_owned(), host, Tls::Passthrough);
                self.exposure.publish(plan, self.observed, &site).map(|url| {
                    let address = url.trim_start_matches("https://");
                    if address.contains(':') { address.to_owned() } else { format!("{address}:443") }
                })
            }
        }
    }
}

/// Its own port never changes, so clients need not know if mongod's does.
fn service(access: &ExternalAccess, pod: &str, host: Option<&str>, port: u16) -> Service {
    let is_balanced = access.via == Access::LoadBalancer;
    let mut annotations = strings(host.filter(|_| is_balanced).map(|host| (EXTERNAL_DNS, host)));
    annotations.extend(access.annotations.clone());
    let target_port = Some(IntOrString::Int(port.into()));
    let spec = ServiceSpec {
        type_: Some(if access.via == Access::Gateway { "ClusterIP".to_owned() } else { format!("{:?}", access.via) }),
        selector: Some(strings([("statefulset.kubernetes.io/pod-name", pod)])),
        ports: Some(vec![ServicePort { target_port, ..build::service_port(PORT_NAME, DEFAULT_PORT) }]),
        // A driver knows of an election seconds before any probe does.
        publish_not_ready_addresses: Some(true),
        load_balancer_class: access.load_balancer_class.clone(),
        load_balancer_source_ranges: Some(access.load_balancer_source_ranges.clone()).filter(|all| !all.is_empty()),
        ..default()
    };
    Service { metadata: ObjectMeta { annotations: Some(annotations), ..default() }, ..build::service(spec) }
}

impl Published {
    /// The addresses of the members with data, if each has one.
    pub fn seeds(&self, members: u32) -> Option<String> {
        let all = (0..members).map(|ordinal| self.addresses.get(&ordinal).map(String::as_str));
        Some(all.collect::<Option<Vec<&str>>>()?.join(",")).filter(|seeds| !seeds.is_empty())
    }

    /// What the certificate must have. With a wildcard, a new member needs no new certificate.
    pub fn names(&self) -> BTreeSet<String> {
        let is_covered = |host: &&str| host.split_once('.').map(|(_, parent)| parent) == self.domain.as_deref();
        let others = self.hosts().filter(|host| self.domain.is_none() || !is_covered(host)).map(str::to_owned);
        others.chain(self.domain.iter().map(|domain| format!("*.{domain}"))).collect()
    }

    /// Why clients would refuse a certificate that the user gave.
    pub fn fault_of(&self, leaf: &Der) -> Option<String> {
        let leaf = ParsedCertificate::try_from(leaf).ok()?;
        let is_named =
            |host: &str| ServerName::try_from(host).is_ok_and(|name| verify_server_name(&leaf, &name).is_ok());
        let (host, names) = (self.hosts().find(|host| !is_named(host))?, Vec::from_iter(self.names()).join(", "));
        Some(format!("the certificate is not valid for {host}; give one that also has {names}"))
    }

    fn hosts(&self) -> impl Iterator<Item = &str> {
        self.addresses.values().filter_map(|address| address.split(':').next())
    }
}
