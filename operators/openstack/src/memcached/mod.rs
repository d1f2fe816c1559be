//! `Memcached`, and what its clients read of it.

mod policy;

use evenkeel::{Definition, Kind, Observed, Operator, Plan, Resource, Stall};
use evenkeel_blocks::build::{Strings, default, secret_volume, strings};
use evenkeel_blocks::partial::{spec_of, status_of};
use evenkeel_blocks::spec::given;
use k8s_openapi::api::core::v1::{Probe, ServiceSpec, TCPSocketAction};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::checks::{Conditions, Outcome, ensure, readiness, ready_count, referenced, rollout};
use crate::endpoints::read_certificates;
use crate::images;
use crate::kinds::MEMCACHED;
use crate::pod::{self, Pod};
use crate::settings::OpenStack;
use crate::topology::{self, Topology, TopologyRef};
use policy::NETWORK_POLICY;

const PORT: u16 = 11211;
const TLS_PORT: u16 = 11212;
const CACHE_SIZE: u32 = 9932;
const CONNECTIONS: u32 = 8192;
const ID: i64 = 42457;
pub const DEFAULT_INSTANCE: &str = "memcached";

pub struct Memcacheds(pub OpenStack);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    container_image: Option<String>,
    replicas: Option<u32>,
    /// The most that it may store, in megabytes.
    cache_size: Option<u32>,
    max_conn: Option<u32>,
    tls: Tls,
    node_selector: Option<Strings>,
    topology_ref: Option<TopologyRef>,
    resources: Map<String, Value>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Tls {
    secret_name: Option<String>,
    ca_bundle_secret_name: Option<String>,
    mtls: MutualTls,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct MutualTls {
    ssl_verify_mode: Option<String>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    ready_count: u64,
    server_list: Vec<String>,
    /// For clients that cannot speak TLS. With TLS there are none.
    server_list_with_inet: Vec<String>,
    tls_support: bool,
}

impl Operator for Memcacheds {
    type Spec = Spec;
    type Status = Status;
    type Driver = ();

    fn definition(&self) -> Definition {
        // Upstream's operators would write these back as zero when they add a finalizer.
        topology::declare(Definition::new(MEMCACHED))
            .revision(2)
            .severities()
            .stored_defaults(json!({"cacheSize": CACHE_SIZE, "maxConn": CONNECTIONS}))
            .children([Kind::SERVICE, Kind::STATEFUL_SET, Kind::SECRET, Kind::POD_DISRUPTION_BUDGET, NETWORK_POLICY])
            .neighbours([NETWORK_POLICY])
            .inputs([Kind::SECRET])
            .conditions(["InputReady", "TLSInputReady", "DeploymentReady"])
    }

    fn plan(&self, resource: &Resource<Spec>, observed: &Observed, _: &(), plan: &mut Plan<Self>) -> Result<(), Stall> {
        let Resource { name, namespace, spec, .. } = resource;
        let (replicas, secret) = (spec.replicas.unwrap_or(1), given(&spec.tls.secret_name));
        let is_mutual = !matches!(given(&spec.tls.mtls.ssl_verify_mode), None | Some("None"));
        let valid = ensure(replicas <= 32, "spec.replicas", "write at most 32")
            .and(ensure(spec.cache_size.is_none_or(|size| size >= 2), "spec.cacheSize", "write at least 2"))
            .and(ensure(spec.max_conn.is_none_or(|most| most >= 64), "spec.maxConn", "write at least 64"))
            .and(ensure(!is_mutual, "spec.tls.mtls", "client certificates are not supported; remove it"));
        topology::warn_if_ignored(plan, observed, &spec.topology_ref);
        let topology = valid.and_then(|()| Topology::find(observed, spec.topology_ref.as_ref()));
        let topology = plan.require("InputReady", topology)?;
        let certificates = read_certificates(observed, secret, given(&spec.tls.ca_bundle_secret_name));
        let certificates = plan.require("TLSInputReady", certificates)?;

        let labels = strings([("app", "memcached"), ("cr", &format!("memcached-{name}"))]);
        let image = self.0.image(images::MEMCACHED, given(&spec.container_image));
        let mut pod = Pod::new(&self.0, "memcached", &image, ID, spec.node_selector.as_ref());
        let (size, connections) = (spec.cache_size.unwrap_or(CACHE_SIZE), spec.max_conn.unwrap_or(CONNECTIONS));
        // Without dumping and watching, a client can read only the entries whose keys it knows.
        let mut command =
            format!("memcached --memory-limit={size} --conn-limit={connections} --disable-dumping --disable-watch");
        if let Some(secret) = secret {
            pod.mount(secret_volume("tls-certs", secret), "/etc/pki/tls");
            command += &format!(
                " --enable-ssl --port={TLS_PORT} \
                 --extended=ssl_chain_cert=/etc/pki/tls/tls.crt,ssl_key=/etc/pki/tls/tls.key"
            );
        }
        pod.command(command.split(' '));
        let port = if secret.is_some() { TLS_PORT } else { PORT };
        let tcp_socket = Some(TCPSocketAction { host: None, port: IntOrString::Int(port.into()) });
        pod.make_server(&labels, Probe { tcp_socket, ..default() }, &spec.resources, topology);

        policy::want(plan, observed, name, &labels);
        plan.want(Kind::SERVICE, name, pod::headless_service(&labels, PORT));
        let set = pod.stateful_set(replicas, name, Vec::new());
        pod::want_budget_for(plan, name, &set);
        pod::restart_on(plan.want(Kind::STATEFUL_SET, name, set), certificates);

        // These are in the clients' configuration, so they follow the spec and not the pods' health.
        let hosts = (0..replicas).map(|i| format!("{name}-{i}.{name}.{namespace}.svc"));
        // python-memcached looks a name up in the one family that it is told, and DNS answers in the Service's.
        let families = observed.child(Kind::SERVICE, name).and_then(|live| spec_of::<ServiceSpec>(live).ip_families);
        let is_ipv6 = families.iter().flatten().next().is_some_and(|family| family == "IPv6");
        let with_family =
            |host: String| if is_ipv6 { format!("inet6:[{host}]:{PORT}") } else { format!("inet:{host}:{PORT}") };
        plan.status = Status {
            ready_count: ready_count(observed, Kind::STATEFUL_SET, name),
            server_list: hosts.clone().map(|host| format!("{host}:{port}")).collect(),
            server_list_with_inet: hosts.filter(|_| secret.is_none()).map(with_family).collect(),
            tls_support: secret.is_some(),
        };
        plan.check("DeploymentReady", rollout(observed, Kind::STATEFUL_SET, name));
        Ok(())
    }
}

/// A cache as its clients see it. The lists are joined by commas.
pub struct Cache {
    pub servers: String,
    pub plain_servers: String,
    pub tls: bool,
}

impl Cache {
    pub fn find(observed: &Observed, instance: &Option<String>) -> Outcome<Self> {
        let name = given(instance).unwrap_or(DEFAULT_INSTANCE);
        let live = referenced(observed, MEMCACHED, name, "spec.memcachedInstance");
        if let (Err(_), Some(servers)) = (&live, observed.placeholder(|| format!("<the servers of Memcached/{name}>")))
        {
            return Ok(Self { plain_servers: servers.clone(), servers, tls: false });
        }
        let live = live?;
        readiness(MEMCACHED, name, Some(live))?;
        let Status { server_list, server_list_with_inet, tls_support: tls, .. } = status_of(live);
        // A status can still list a plain port that is about to close, and its clients would then restart.
        let plain_servers = if tls { String::new() } else { server_list_with_inet.join(",") };
        Ok(Self { servers: server_list.join(","), plain_servers, tls })
    }
}
