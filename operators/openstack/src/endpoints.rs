//! An API's internal and public endpoints: their Services, certificates and URLs.

use evenkeel::{Blocked, Kind, Observed, Operator, Plan};
use evenkeel_blocks::build::{Strings, default, labelled, secret_volume, service_port, strings};
use evenkeel_blocks::certificates::read_pem;
use evenkeel_blocks::json::merge;
use evenkeel_blocks::spec::given;
use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::checks::{Conditions, Outcome, ensure};
use crate::pod::{BUNDLE_KEY, Pod};

pub const INTERNAL: &str = "internal";
pub const PUBLIC: &str = "public";
const DNSMASQ_HOSTNAME: &str = "dnsmasq.network.openstack.org/hostname";
const MAX_URL: usize = 2000;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Both<T: Default> {
    pub internal: T,
    pub public: T,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Overrides {
    pub service: Both<ServiceOverride>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ServiceOverride {
    metadata: Metadata,
    spec: ServiceSettings,
    /// The URL to give out, in place of the Service's own.
    #[serde(rename = "endpointURL")]
    pub endpoint_url: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Metadata {
    pub labels: Strings,
    pub annotations: Strings,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct ServiceSettings {
    r#type: Option<String>,
    session_affinity: Option<String>,
    session_affinity_config: Option<Map<String, Value>>,
    load_balancer_source_ranges: Option<Vec<String>>,
    load_balancer_class: Option<String>,
    external_traffic_policy: Option<String>,
    internal_traffic_policy: Option<String>,
    ip_family_policy: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ApiTls {
    /// An endpoint speaks TLS exactly when it has a Secret.
    pub api: Both<SecretName>,
    pub ca_bundle_secret_name: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SecretName {
    pub secret_name: Option<String>,
}

/// Each has a port of its own in the pod, so a router that sends no server name still meets the right certificate.
pub struct Endpoint<'a> {
    pub role: &'static str,
    pub service: String,
    pub pod_port: u16,
    pub secret: Option<&'a str>,
    port: u16,
    overrides: &'a ServiceOverride,
}

/// The endpoints for `roles`, internal first. Their Services are `PREFIX-ROLE`, on `port`.
pub fn endpoints<'a>(
    roles: &[&'static str],
    prefix: &str,
    port: u16,
    overrides: &'a Overrides,
    tls: &'a ApiTls,
) -> Outcome<Vec<Endpoint<'a>>> {
    let endpoint = |(role, pod_port): (&&'static str, u16)| {
        let (overrides, secret) = match *role {
            INTERNAL => (&overrides.service.internal, &tls.api.internal),
            _ => (&overrides.service.public, &tls.api.public),
        };
        let field = |name: &str| format!("override.service.{role}.{name}");
        let is_known = matches!(given(&overrides.spec.r#type), None | Some("ClusterIP" | "NodePort" | "LoadBalancer"));
        ensure(is_known, &field("spec.type"), "write ClusterIP, NodePort or LoadBalancer")?;
        ensure(given(&overrides.endpoint_url).is_none_or(is_url), &field("endpointURL"), "write an http or https URL")?;
        let (service, secret) = (format!("{prefix}-{role}"), given(&secret.secret_name));
        Ok(Endpoint { role, service, pod_port, secret, port, overrides })
    };
    roles.iter().zip(port..).map(endpoint).collect()
}

/// Wants their Services, which lead to the pods with these `labels`. `routed` is whether a public one asks for a route.
pub fn want_services<O: Operator>(
    plan: &mut Plan<O>,
    endpoints: &[Endpoint<'_>],
    namespace: &str,
    labels: &Strings,
    routed: bool,
    more_names: Option<&str>,
) {
    endpoints.iter().for_each(|endpoint| endpoint.want_service(plan, namespace, labels, routed, more_names));
    plan.check("CreateServiceReady", Ok(()));
}

pub fn is_url(text: &str) -> bool {
    let rest = text.strip_prefix("https://").or(text.strip_prefix("http://"));
    rest.is_some_and(|rest| (1..=MAX_URL).contains(&rest.len()) && rest.chars().all(|c| c.is_ascii_graphic()))
}

pub fn urls(endpoints: &[Endpoint<'_>], namespace: &str) -> Strings {
    let url = |endpoint: &Endpoint<'_>| match given(&endpoint.overrides.endpoint_url) {
        Some(url) => url.to_owned(),
        None => format!("{}://{}.{namespace}.svc:{}", endpoint.scheme(), endpoint.service, endpoint.port),
    };
    endpoints.iter().map(|endpoint| (endpoint.role.to_owned(), url(endpoint))).collect()
}

impl Endpoint<'_> {
    pub fn scheme(&self) -> &'static str {
        if self.secret.is_some() { "https" } else { "http" }
    }

    /// The user's labels and annotations win over ours.
    fn want_service<O: Operator>(
        &self,
        plan: &mut Plan<O>,
        namespace: &str,
        selector: &Strings,
        routed: bool,
        more_names: Option<&str>,
    ) {
        let kind = given(&self.overrides.spec.r#type).unwrap_or("ClusterIP");
        let wants_route = routed && self.role == PUBLIC && kind == "ClusterIP";
        let mut metadata = labelled(selector);
        metadata.labels.get_or_insert_default().insert("endpoint".into(), self.role.into());
        let annotations = [
            ("endpoint", Some(self.role.to_owned())),
            ("core.openstack.org/ingress_create", Some(wants_route.to_string())),
            ("additionalSubjectNames", more_names.map(str::to_owned)),
            // Upstream's DNS server publishes this name to hosts outside the cluster.
            (DNSMASQ_HOSTNAME, (kind == "LoadBalancer").then(|| format!("{}.{namespace}.svc", self.service))),
        ];
        metadata.annotations = Some(strings(annotations.into_iter().filter_map(|(key, value)| Some((key, value?)))));
        let port = ServicePort {
            target_port: Some(IntOrString::Int(self.pod_port.into())),
            app_protocol: self.secret.map(|_| "https".to_owned()),
            ..service_port(&self.service, self.port)
        };
        let spec = ServiceSpec { selector: Some(selector.clone()), ports: Some(vec![port]), ..default() };
        let mut service = json!(Service { metadata, spec: Some(spec), status: None });
        merge(&mut service, &json!({"metadata": self.overrides.metadata, "spec": self.overrides.spec}));
        service["spec"]["type"] = kind.into();
        plan.want(Kind::SERVICE, &self.service, service);
    }

    pub fn certificate_file(&self) -> String {
        format!("/etc/pki/tls/certs/{}.crt", self.role)
    }

    pub fn key_file(&self) -> String {
        format!("/etc/pki/tls/private/{}.key", self.role)
    }

    pub fn add_to(&self, pod: &mut Pod) {
        if let Some(secret) = self.secret {
            let volume = format!("{}-tls-certs", self.role);
            pod.add_volume(secret_volume(&volume, secret));
            pod.mount_file(&volume, "tls.crt", &self.certificate_file());
            pod.mount_file(&volume, "tls.key", &self.key_file());
        }
    }
}

/// The certificates that a server loads as it starts, by their Secrets.
///
/// It checks that the Secrets are whole: a pod would wait for a missing one, and crash on one that is not PEM.
pub fn read_certificates<'a>(
    observed: &Observed,
    secrets: impl IntoIterator<Item = &'a str>,
    bundle: Option<&str>,
) -> Outcome<Strings> {
    let read = |secret: &str, key: &str| {
        read_pem(observed, secret, key).map_err(|blocked| match (blocked.reason(), blocked.message()) {
            ("InputMissing", message) => Blocked::pending("InputMissing", format!("tls: {message}")),
            (reason, message) => Blocked::stall(reason, format!("tls: {message}")),
        })
    };
    bundle.map(|bundle| read(bundle, BUNDLE_KEY)).transpose()?;
    let pair = |secret| Ok((format!("Secret/{secret}"), read(secret, "tls.crt")? + &read(secret, "tls.key")?));
    secrets.into_iter().map(pair).collect()
}

/// The CAs that verify the server `whose`, if it has a certificate: its bundle, or else that certificate's `ca.crt`.
pub fn server_cas(
    observed: &Observed,
    whose: &str,
    secret: Option<&str>,
    bundle: Option<&str>,
) -> Outcome<Option<Vec<u8>>> {
    let read =
        |own: &str| bundle.map_or_else(|| observed.secret(own, "ca.crt"), |bundle| observed.secret(bundle, BUNDLE_KEY));
    let unverifiable = |missing| Blocked::stall("InputMissing", format!("{whose} cannot be verified: {missing}"));
    secret.map(read).transpose().map_err(unverifiable)
}
