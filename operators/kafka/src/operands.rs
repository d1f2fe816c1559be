//! The canary and the admin server. They come after Kafka is ready, and go before it, so the canary records no false
//! outage.

use evenkeel::{Child, ChildId, Kind, Lifetime, Observed, Plan, Stall};
use evenkeel_blocks::build::literal;
use evenkeel_blocks::certificates::{self, Certificate, Issuer};
use evenkeel_blocks::json::items;
use evenkeel_blocks::spec::given;
use serde_json::{Value, json};

use crate::cluster::{CLIENT_ID_KEY, CLIENT_SECRET_KEY, SSO_SECRET};
use crate::credentials::Credentials;
use crate::kept::CLUSTER_CA_CERT;
use crate::layout::{ADMIN_TLS_PORT, Layout, OPERAND_PORT};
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

struct Operand<'a> {
    suffix: &'static str,
    image: &'a str,
    port: Port,
    /// The paths of its liveness and readiness probes.
    probes: [&'static str; 2],
    env: Vec<Value>,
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
                let values: [String; 2] = keys.map(|key| read(key).unwrap_or_default());
                return Ok(Some(Self { mechanism: scram::MECHANISM, secret, keys, values }));
            }
        };
        if given(&oauth.token_endpoint_uri).is_none() {
            let remedy: &str = "give it, since the canary can log in only by SASL PLAIN";
            return Err(Stall::invalid("spec.oauth.tokenEndpointURI", remedy));
        }
        let (secret, keys, values) = match (&credentials.canary, &credentials.client_id, &credentials.client_secret) {
            (Some((principal, password)), _, _) => (CANARY_SECRET, CANARY_KEYS, [principal, password]),
            (None, Some(id), Some(secret)) => (SSO_SECRET, [CLIENT_ID_KEY, CLIENT_SECRET_KEY], [id, secret]),
            _ => {
                let remedy: &str = "add one named canary, or give spec.oauth a client id and secret";
                return Err(Stall::invalid("spec.serviceAccounts", remedy));
            }
        };
        Ok(Some(Self { mechanism: "PLAIN", secret, keys, values: values.map(String::clone) }))
    }
}

/// `cluster` is what they wait for.
pub fn want(plan: &mut Plan<KafkaFleet>, instance: &Instance<'_>, observed: &Observed, cluster: &[ChildId]) {
    if let Some(image) = &instance.fleet.canary_image {
        want_canary(plan, instance, observed, image, cluster);
    }
    if let Some(image) = instance.admin_image() {
        want_admin_server(plan, instance, observed, image, cluster);
    }
}

/// The port of the admin server's Service. Tokens call for TLS, but the Service follows the pods that there are.
pub fn admin_port(instance: &Instance<'_>, observed: &Observed) -> Port {
    let is_plain: bool = lacks_variable(observed, &instance.layout.child(ADMIN_SERVER), CERTIFICATE_VARIABLE);
    if instance.spec.oauth.is_none() || is_plain { HTTP } else { HTTPS }
}

/// Returns its name. Clients are given it to trust, so a later instance of the same name has the same one.
pub fn want_admin_authority(plan: &mut Plan<KafkaFleet>, layout: &Layout<'_>, observed: &Observed) -> String {
    let name: String = layout.child(ADMIN_AUTHORITY);
    certificates::authority(plan, observed, &name, Lifetime::new(certificates::AUTHORITY_LIFETIME));
    name
}

fn want_canary(
    plan: &mut Plan<KafkaFleet>,
    instance: &Instance<'_>,
    observed: &Observed,
    image: &str,
    cluster: &[ChildId],
) {
    let layout = &instance.layout;
    let env: Vec<Value> = vec![
        plain("KAFKA_BOOTSTRAP_SERVERS", &layout.internal_bootstrap()),
        plain("EXPECTED_CLUSTER_SIZE", &instance.sizing.brokers.to_string()),
        plain("TLS_ENABLED", "true"),
        cluster_ca("TLS_CA_CERT", instance),
    ];
    let probes: [&str; 2] = ["/liveness", "/readiness"];
    let mut canary = Operand { suffix: CANARY, image, port: METRICS, probes, env, certificate: None };
    let Some(login) = &instance.canary_login else {
        want_service(plan, &layout.child(CANARY), METRICS, cluster);
        want_deployment(plan, instance, canary, cluster);
        return;
    };

    let (secret, mut needs): (String, Vec<ChildId>) = (layout.child(login.secret), cluster.to_vec());
    if login.secret == CANARY_SECRET {
        let values: Value = login.keys.into_iter().zip(login.values.clone()).collect();
        needs.push(plan.want(Kind::SECRET, &secret, json!({"stringData": values})).id());
    }
    want_service(plan, &layout.child(CANARY), METRICS, cluster);
    // One that has no login would record a false outage until its next restart, so it is pruned and made anew.
    if lacks_variable(observed, &layout.child(CANARY), MECHANISM_VARIABLE) {
        return;
    }
    canary.env.extend([
        plain(MECHANISM_VARIABLE, login.mechanism),
        secret_key("SASL_USER", &secret, login.keys[0]),
        secret_key("SASL_PASSWORD", &secret, login.keys[1]),
    ]);
    want_deployment(plan, instance, canary, &needs)
        .restarts_on("the canary's login", login.values.join("\0"))
        .only_when(login.values.iter().all(|value| !value.is_empty()), format!("Secret/{secret}"));
}

fn want_admin_server(
    plan: &mut Plan<KafkaFleet>,
    instance: &Instance<'_>,
    observed: &Observed,
    image: &str,
    cluster: &[ChildId],
) {
    let layout = &instance.layout;
    let (name, mut server) = (layout.child(ADMIN_SERVER), admin_server(instance, image));
    want_service(plan, &name, admin_port(instance, observed), cluster);
    if instance.spec.oauth.is_none() {
        want_deployment(plan, instance, server, cluster);
        return;
    }

    let authority: String = want_admin_authority(plan, layout, observed);
    let hosts = [name.clone(), format!("{name}.{}.svc", layout.namespace)].into();
    let (issuer, lifetime) = (Issuer::BuiltIn(authority), Lifetime::new(certificates::LIFETIME));
    let certificate: Certificate = match certificates::want(plan, observed, &name, hosts, &issuer, lifetime) {
        Ok(certificate) => certificate,
        Err(setback) => {
            plan.hold(Kind::DEPLOYMENT, &name);
            return plan.block(setback);
        }
    };
    (server.port, server.certificate) = (HTTPS, Some(certificate.secret.as_str()));
    server.env.extend([
        plain(CERTIFICATE_VARIABLE, &format!("{CERTIFICATE_DIR}/tls.crt")),
        plain("KAFKA_ADMIN_TLS_KEY", &format!("{CERTIFICATE_DIR}/tls.key")),
    ]);
    want_deployment(plan, instance, server, cluster).restarts_on("its certificate", certificate.chain.as_str());
}

fn admin_server<'a>(instance: &Instance<'_>, image: &'a str) -> Operand<'a> {
    let oauth = instance.spec.oauth.as_ref();
    let mut env: Vec<Value> = vec![
        plain("KAFKA_ADMIN_BOOTSTRAP_SERVERS", &instance.layout.internal_bootstrap()),
        plain("KAFKA_ADMIN_REPLICATION_FACTOR", &instance.sizing.profile.replication.to_string()),
        plain("KAFKA_ADMIN_BROKER_TLS_ENABLED", "true"),
        cluster_ca("KAFKA_ADMIN_BROKER_TRUSTED_CERT", instance),
        plain("KAFKA_ADMIN_OAUTH_ENABLED", &oauth.is_some().to_string()),
    ];
    if let Some(oauth) = oauth {
        let settings: [(&str, &Option<String>); 4] = [
            ("KAFKA_ADMIN_OAUTH_JWKS_ENDPOINT_URI", &oauth.jwks_endpoint_uri),
            ("KAFKA_ADMIN_OAUTH_VALID_ISSUER_URI", &oauth.valid_issuer_endpoint_uri),
            ("KAFKA_ADMIN_OAUTH_TOKEN_ENDPOINT_URI", &oauth.token_endpoint_uri),
            ("KAFKA_ADMIN_OAUTH_TRUSTED_CERT", &oauth.tls_trusted_certificate),
        ];
        env.extend(settings.into_iter().filter_map(|(name, value)| Some(plain(name, given(value)?))));
    }
    let probes: [&str; 2] = ["/health/live", "/health/ready"];
    Operand { suffix: ADMIN_SERVER, image, port: HTTP, probes, env, certificate: None }
}

fn want_service(plan: &mut Plan<KafkaFleet>, name: &str, (port_name, port): Port, needs: &[ChildId]) {
    let body: Value = json!({"spec": {"selector": {"app": name}, "ports": [{"name": port_name, "port": port}]}});
    after(plan.want(Kind::SERVICE, name, body), needs);
}

fn want_deployment<'a>(
    plan: &'a mut Plan<KafkaFleet>,
    instance: &Instance<'_>,
    operand: Operand<'_>,
    needs: &[ChildId],
) -> &'a mut Child {
    let name: String = instance.layout.child(operand.suffix);
    let labels: Value = json!({"app": name});
    let [liveness, readiness] =
        operand.probes.map(|path| json!({"httpGet": {"path": path, "port": OPERAND_PORT}, "initialDelaySeconds": 15}));
    let mut deployment: Value = json!({"spec": {
        "replicas": 1,
        "selector": {"matchLabels": labels},
        "template": {
            "metadata": {"labels": labels},
            "spec": {
                "automountServiceAccountToken": false,
                // A namespace with many instances has more Services than an environment can hold.
                "enableServiceLinks": false,
                "containers": [{
                    "name": operand.suffix,
                    "image": operand.image,
                    "ports": [{"name": operand.port.0, "containerPort": operand.port.1}],
                    "livenessProbe": liveness,
                    "readinessProbe": readiness,
                    "resources": {"requests": {"cpu": "50m", "memory": "128Mi"}, "limits": {"memory": "512Mi"}},
                    "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
                }],
            },
        },
    }});
    let pod: &mut Value = &mut deployment["spec"]["template"]["spec"];
    pod["containers"][0]["env"] = operand.env.into();
    if let Some(secret) = operand.certificate {
        pod["volumes"] = json!([{"name": "tls", "secret": {"secretName": secret}}]);
        pod["containers"][0]["volumeMounts"] = json!([{"name": "tls", "mountPath": CERTIFICATE_DIR, "readOnly": true}]);
    }
    after(plan.want(Kind::DEPLOYMENT, &name, deployment), needs)
}

fn after<'a>(child: &'a mut Child, needs: &[ChildId]) -> &'a mut Child {
    needs.iter().fold(child, |child, need| child.after(*need))
}

/// Whether this Deployment is live, and none of its containers has the variable.
fn lacks_variable(observed: &Observed, deployment: &str, variable: &str) -> bool {
    observed.child(Kind::DEPLOYMENT, deployment).is_some_and(|live| {
        let containers: &[Value] = items(&live["spec"]["template"]["spec"]["containers"]);
        containers.iter().flat_map(|container| items(&container["env"])).all(|entry| entry["name"] != variable)
    })
}

fn plain(name: &str, value: &str) -> Value {
    json!({"name": name, "value": literal(value)})
}

fn secret_key(name: &str, secret: &str, key: &str) -> Value {
    json!({"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}})
}

/// Strimzi's own CA, which signs the internal listener's certificate.
fn cluster_ca(name: &str, instance: &Instance<'_>) -> Value {
    secret_key(name, &instance.layout.child(CLUSTER_CA_CERT), "ca.crt")
}
