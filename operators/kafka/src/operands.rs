//! The canary and the admin server. They come after Kafka is ready, and go before it, so the canary records no false
//! outage.

use evenkeel::{Child, ChildId, Kind, Lifetime, Observed, Plan, Stall};
use evenkeel_blocks::build::{
    self, amounts, container_port, default, env, env_from_secret, labelled, mount, selector, service, service_port,
    strings,
};
use evenkeel_blocks::certificates::{self, Issuer};
use evenkeel_blocks::partial::spec_of;
use evenkeel_blocks::pod::locked_down;
use evenkeel_blocks::spec::given;
use k8s_openapi::api::apps::v1::{Deployment, DeploymentSpec};
use k8s_openapi::api::core::v1::{
    Container, EnvVar, HTTPGetAction, PodSpec, PodTemplateSpec, Probe, ResourceRequirements, SecretVolumeSource,
    SecurityContext, ServiceSpec, Volume, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use crate::cluster::{CLIENT_ID_KEY, CLIENT_SECRET_KEY, SSO_SECRET};
use crate::credentials::Credentials;
use crate::layout::{ADMIN_TLS_PORT, Layout, OPERAND_PORT};
use crate::retained::CLUSTER_CA_CERT;
use crate::spec::{Login, Spec};
use crate::{Instance, KafkaFleet, scram};

pub const CANARY: &str = "canary";
pub const ADMIN_SERVER: &str = "admin-server";
pub const ADMIN_AUTHORITY: &str = "admin-server-ca";
const CANARY_SECRET: &str = "canary-sasl-secret";
const CANARY_KEYS: [&str; 2] = ["sasl.principal", "sasl.password"];
const MECHANISM_VARIABLE: &str = "SASL_MECHANISM";
const CERTIFICATE_VARIABLE: &str = "KAFKA_ADMIN_TLS_CERT";
const CERTIFICATE_DIR: &str = "/mnt/tls";

/// A name and a number.
pub type Port = (&'static str, u16);
pub const HTTP: Port = ("http", OPERAND_PORT);
pub const HTTPS: Port = ("https", ADMIN_TLS_PORT);
const METRICS: Port = ("metrics", OPERAND_PORT);

evenkeel_blocks::partial! {
    struct LiveDeployment { template: LiveTemplate }
    struct LiveTemplate { spec: LivePod }
    struct LivePod { containers: Vec<LiveContainer> }
    struct LiveContainer { env: Vec<LiveVariable> }
    struct LiveVariable { name: String }
}

struct Operand<'a> {
    suffix: &'static str,
    image: &'a str,
    port: Port,
    /// The paths of its liveness and readiness probes.
    probes: [&'static str; 2],
    env: Vec<EnvVar>,
    /// The Secret of the certificate that it serves.
    certificate: Option<&'a str>,
}

pub struct CanaryLogin {
    mechanism: &'static str,
    /// The suffix of the Secret that it is read from.
    secret: &'static str,
    /// The keys of the user and of the password there.
    keys: [&'static str; 2],
    values: [String; 2],
}

impl CanaryLogin {
    pub fn new(
        spec: &Spec,
        layout: &Layout<'_>,
        credentials: &Credentials,
        observed: &Observed,
    ) -> Result<Option<Self>, Stall> {
        let oauth = match spec.login() {
            Login::OAuth(oauth) => oauth,
            Login::Anonymous => return Ok(None),
            Login::Scram => {
                let (secret, keys) = (scram::CONNECTION_SECRET, [scram::USER_KEY, scram::PASSWORD_KEY]);
                let read = |key: &str| String::from_utf8(observed.child_secret(&layout.child(secret), key)?).ok();
                let values = keys.map(|key| read(key).unwrap_or_default());
                return Ok(Some(Self { mechanism: scram::MECHANISM, secret, keys, values }));
            }
        };
        if given(&oauth.token_endpoint_uri).is_none() {
            let remedy = "give it, since the canary can log in only by SASL PLAIN";
            return Err(Stall::invalid("spec.oauth.tokenEndpointURI", remedy));
        }
        let (secret, keys, values) = match (&credentials.canary, &credentials.client_id, &credentials.client_secret) {
            (Some((principal, password)), _, _) => (CANARY_SECRET, CANARY_KEYS, [principal, password]),
            (None, Some(id), Some(secret)) => (SSO_SECRET, [CLIENT_ID_KEY, CLIENT_SECRET_KEY], [id, secret]),
            _ => {
                let remedy = "add one named canary, or give spec.oauth a client id and secret";
                return Err(Stall::invalid("spec.serviceAccounts", remedy));
            }
        };
        Ok(Some(Self { mechanism: "PLAIN", secret, keys, values: values.map(String::clone) }))
    }
}

/// `cluster` is what they wait for.
pub fn want(plan: &mut Plan<KafkaFleet>, instance: &Instance<'_>, observed: &Observed, cluster: &[ChildId]) {
    want_canary(plan, instance, observed, cluster);
    want_admin_server(plan, instance, observed, cluster);
}

/// The port of the admin server's Service. Tokens call for TLS, but the Service follows the pods that there are.
pub fn admin_port(instance: &Instance<'_>, observed: &Observed) -> Port {
    let is_plain = lacks_variable(observed, &instance.layout.child(ADMIN_SERVER), CERTIFICATE_VARIABLE);
    if instance.spec.oauth.is_none() || is_plain { HTTP } else { HTTPS }
}

/// Returns its name. Clients are given it to trust, so a later instance of the same name has the same one.
pub fn want_admin_authority(plan: &mut Plan<KafkaFleet>, layout: &Layout<'_>, observed: &Observed) -> String {
    let name = layout.child(ADMIN_AUTHORITY);
    certificates::authority(plan, observed, &name, Lifetime::new(certificates::AUTHORITY_LIFETIME));
    name
}

fn want_canary(plan: &mut Plan<KafkaFleet>, instance: &Instance<'_>, observed: &Observed, cluster: &[ChildId]) {
    let Some(image) = &instance.fleet.canary_image else { return };
    let layout = &instance.layout;
    let variables = vec![
        env("KAFKA_BOOTSTRAP_SERVERS", &layout.internal_bootstrap()),
        env("EXPECTED_CLUSTER_SIZE", &instance.sizing.brokers.to_string()),
        env("TLS_ENABLED", "true"),
        cluster_ca("TLS_CA_CERT", instance),
    ];
    let probes = ["/liveness", "/readiness"];
    let mut canary = Operand { suffix: CANARY, image, port: METRICS, probes, env: variables, certificate: None };
    let (login, mut needs) = (instance.canary_login.as_ref(), cluster.to_vec());
    if let Some(own) = login.filter(|login| login.secret == CANARY_SECRET) {
        let values = build::secret(own.keys.into_iter().zip(&own.values));
        needs.push(plan.want(Kind::SECRET, &layout.child(own.secret), values).id());
    }
    want_service(plan, &layout.child(CANARY), METRICS, cluster);
    let Some(login) = login else {
        want_deployment(plan, instance, canary, cluster);
        return;
    };
    let secret = layout.child(login.secret);
    // One that has no login would record a false outage until its next restart, so it is pruned and made anew.
    if lacks_variable(observed, &layout.child(CANARY), MECHANISM_VARIABLE) {
        return;
    }
    canary.env.extend([
        env(MECHANISM_VARIABLE, login.mechanism),
        env_from_secret("SASL_USER", &secret, login.keys[0]),
        env_from_secret("SASL_PASSWORD", &secret, login.keys[1]),
    ]);
    want_deployment(plan, instance, canary, &needs)
        .restarts_on("the canary's login", login.values.join("\0"))
        .only_when(login.values.iter().all(|value| !value.is_empty()), format!("Secret/{secret}"));
}

fn want_admin_server(plan: &mut Plan<KafkaFleet>, instance: &Instance<'_>, observed: &Observed, cluster: &[ChildId]) {
    let Some(image) = instance.admin_image() else { return };
    let layout = &instance.layout;
    let (name, mut server) = (layout.child(ADMIN_SERVER), admin_server(instance, image));
    want_service(plan, &name, admin_port(instance, observed), cluster);
    if instance.spec.oauth.is_none() {
        want_deployment(plan, instance, server, cluster);
        return;
    }

    let authority = want_admin_authority(plan, layout, observed);
    let hosts = [name.clone(), format!("{name}.{}.svc", layout.namespace)].into();
    let (issuer, lifetime) = (Issuer::BuiltIn(authority), Lifetime::new(certificates::LIFETIME));
    let certificate = match certificates::want(plan, observed, &name, hosts, &issuer, lifetime) {
        Ok(certificate) => certificate,
        Err(blocked) => {
            plan.hold(Kind::DEPLOYMENT, &name);
            return plan.block(blocked);
        }
    };
    (server.port, server.certificate) = (HTTPS, Some(certificate.secret.as_str()));
    server.env.extend([
        env(CERTIFICATE_VARIABLE, &format!("{CERTIFICATE_DIR}/tls.crt")),
        env("KAFKA_ADMIN_TLS_KEY", &format!("{CERTIFICATE_DIR}/tls.key")),
    ]);
    want_deployment(plan, instance, server, cluster).restarts_on("its certificate", certificate.chain.as_str());
}

fn admin_server<'a>(instance: &Instance<'_>, image: &'a str) -> Operand<'a> {
    let oauth = instance.spec.oauth.as_ref();
    let mut variables = vec![
        env("KAFKA_ADMIN_BOOTSTRAP_SERVERS", &instance.layout.internal_bootstrap()),
        env("KAFKA_ADMIN_REPLICATION_FACTOR", &instance.sizing.profile.replication.to_string()),
        env("KAFKA_ADMIN_BROKER_TLS_ENABLED", "true"),
        cluster_ca("KAFKA_ADMIN_BROKER_TRUSTED_CERT", instance),
        env("KAFKA_ADMIN_OAUTH_ENABLED", &oauth.is_some().to_string()),
    ];
    if let Some(oauth) = oauth {
        let settings = [
            ("KAFKA_ADMIN_OAUTH_JWKS_ENDPOINT_URI", &oauth.jwks_endpoint_uri),
            ("KAFKA_ADMIN_OAUTH_VALID_ISSUER_URI", &oauth.valid_issuer_endpoint_uri),
            ("KAFKA_ADMIN_OAUTH_TOKEN_ENDPOINT_URI", &oauth.token_endpoint_uri),
            ("KAFKA_ADMIN_OAUTH_TRUSTED_CERT", &oauth.tls_trusted_certificate),
        ];
        variables.extend(settings.into_iter().filter_map(|(name, value)| Some(env(name, given(value)?))));
    }
    let probes = ["/health/live", "/health/ready"];
    Operand { suffix: ADMIN_SERVER, image, port: HTTP, probes, env: variables, certificate: None }
}

fn want_service(plan: &mut Plan<KafkaFleet>, name: &str, (port_name, port): Port, needs: &[ChildId]) {
    let (selector, ports) = (Some(strings([("app", name)])), Some(vec![service_port(port_name, port)]));
    let child = plan.want(Kind::SERVICE, name, service(ServiceSpec { selector, ports, ..default() }));
    needs.iter().copied().fold(child, Child::after);
}

fn want_deployment<'a>(
    plan: &'a mut Plan<KafkaFleet>,
    instance: &Instance<'_>,
    operand: Operand<'_>,
    needs: &[ChildId],
) -> &'a mut Child {
    let name = instance.layout.child(operand.suffix);
    let [liveness_probe, readiness_probe] = operand.probes.map(|path| {
        let get =
            HTTPGetAction { path: Some(path.to_owned()), port: IntOrString::Int(OPERAND_PORT.into()), ..default() };
        Some(Probe { http_get: Some(get), initial_delay_seconds: Some(15), ..default() })
    });
    let (requests, limits) = (amounts([("cpu", "50m"), ("memory", "128Mi")]), amounts([("memory", "512Mi")]));
    let tls_mount = || VolumeMount { read_only: Some(true), ..mount("tls", CERTIFICATE_DIR) };
    let container = Container {
        name: operand.suffix.to_owned(),
        image: Some(operand.image.to_owned()),
        env: Some(operand.env),
        ports: Some(vec![container_port(operand.port.0, operand.port.1)]),
        liveness_probe,
        readiness_probe,
        resources: Some(ResourceRequirements { requests, limits, ..default() }),
        security_context: Some(SecurityContext { read_only_root_filesystem: None, ..locked_down() }),
        volume_mounts: operand.certificate.map(|_| vec![tls_mount()]),
        ..default()
    };
    let secret = operand.certificate.map(|name| SecretVolumeSource { secret_name: Some(name.to_owned()), ..default() });
    let pod = PodSpec {
        automount_service_account_token: Some(false),
        // A namespace with many instances has more Services than an environment can hold.
        enable_service_links: Some(false),
        containers: vec![container],
        volumes: secret.map(|secret| vec![Volume { name: "tls".to_owned(), secret: Some(secret), ..default() }]),
        ..default()
    };
    let labels = strings([("app", &name)]);
    let template = PodTemplateSpec { metadata: Some(labelled(&labels)), spec: Some(pod) };
    let spec = DeploymentSpec { replicas: Some(1), selector: selector(&labels), template, ..default() };
    let child = plan.want(Kind::DEPLOYMENT, &name, Deployment { spec: spec.into(), ..default() });
    needs.iter().copied().fold(child, Child::after)
}

/// Whether this Deployment is live, and none of its containers has the variable.
fn lacks_variable(observed: &Observed, deployment: &str, variable: &str) -> bool {
    let live = observed.child(Kind::DEPLOYMENT, deployment).map(|live| spec_of::<LiveDeployment>(live).template.spec);
    live.is_some_and(|pod| pod.containers.iter().flat_map(|container| &container.env).all(|set| set.name != variable))
}

/// Strimzi's own CA, which signs the internal listener's certificate.
fn cluster_ca(name: &str, instance: &Instance<'_>) -> EnvVar {
    env_from_secret(name, &instance.layout.child(CLUSTER_CA_CERT), "ca.crt")
}
