//! A canary and an admin server of the user's choice. They come after Kafka is ready, and go before it, so the canary
//! records no false outage.

use evenkeel::{Child, ChildId, Kind, Lifetime, Observed, Plan};
use evenkeel_blocks::build::{
    amounts, container_port, default, env, env_from_secret, labelled, mount, selector, service, service_port, strings,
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

use crate::layout::{ADMIN_TLS_PORT, Layout, OPERAND_PORT};
use crate::retained::CLUSTER_CA_CERT;
use crate::{Instance, KafkaFleet, scram};

pub const CANARY: &str = "canary";
pub const ADMIN_SERVER: &str = "admin-server";
pub const ADMIN_AUTHORITY: &str = "admin-server-ca";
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
    struct LiveVariable { name: String, value: String }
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

/// `cluster` is what they wait for.
pub fn want(plan: &mut Plan<KafkaFleet>, instance: &Instance<'_>, observed: &Observed, cluster: &[ChildId]) {
    want_canary(plan, instance, observed, cluster);
    want_admin_server(plan, instance, observed, cluster);
}

/// The port of the admin server's Service. Tokens call for TLS, but the Service follows the pods that there are.
pub fn admin_port(instance: &Instance<'_>, observed: &Observed) -> Port {
    let is_plain =
        lacks_variable(observed, &instance.layout.child(ADMIN_SERVER), |set| set.name == CERTIFICATE_VARIABLE);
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
        env("EXPECTED_CLUSTER_SIZE", &instance.sizing.staying.len().to_string()),
        env("TLS_ENABLED", "true"),
        cluster_ca("TLS_CA_CERT", instance),
    ];
    let probes = ["/liveness", "/readiness"];
    let mut canary = Operand { suffix: CANARY, image, port: METRICS, probes, env: variables, certificate: None };
    want_service(plan, &layout.child(CANARY), METRICS, cluster);
    if !instance.has_logins() {
        want_deployment(plan, instance, canary, cluster);
        return;
    }
    // One that has no rights would record a false outage until its next restart, so it is pruned and made anew.
    if lacks_variable(observed, &layout.child(CANARY), |set| set.value == scram::MECHANISM) {
        return;
    }
    let (secret, keys) = (layout.child(scram::CONNECTION_SECRET), [scram::USER_KEY, scram::PASSWORD_KEY]);
    let login = keys.map(|key| scram::live_value(layout, observed, key).unwrap_or_default());
    canary.env.extend([
        env(MECHANISM_VARIABLE, scram::MECHANISM),
        env_from_secret("SASL_USER", &secret, keys[0]),
        env_from_secret("SASL_PASSWORD", &secret, keys[1]),
    ]);
    want_deployment(plan, instance, canary, cluster)
        .restarts_on("the canary's login", login.join("\0"))
        .only_when(login.iter().all(|value| !value.is_empty()), format!("Secret/{secret}"));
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

/// Whether this Deployment is live, and none of its containers has such a variable.
fn lacks_variable(observed: &Observed, deployment: &str, is_meant: impl Fn(&LiveVariable) -> bool) -> bool {
    let live = observed.child(Kind::DEPLOYMENT, deployment).map(|live| spec_of::<LiveDeployment>(live).template.spec);
    live.is_some_and(|pod| pod.containers.iter().flat_map(|container| &container.env).all(|set| !is_meant(set)))
}

/// Strimzi's own CA, which signs the internal listener's certificate.
fn cluster_ca(name: &str, instance: &Instance<'_>) -> EnvVar {
    env_from_secret(name, &instance.layout.child(CLUSTER_CA_CERT), "ca.crt")
}
