//! The canary and the admin server. They come after Kafka is ready, and go before it, so the canary records no false
//! outage.

use evenkeel::{Child, ChildId, Kind, Plan, Stall};
use evenkeel_blocks::pod::literal;
use evenkeel_blocks::spec::given;
use serde_json::{Value, json};

use crate::cluster::{CLIENT_ID_KEY, CLIENT_SECRET_KEY, SSO_SECRET};
use crate::layout::OPERAND_PORT;
use crate::{Instance, KafkaFleet};

pub const CANARY: &str = "canary";
pub const ADMIN_SERVER: &str = "admin-server";
const CANARY_SECRET: &str = "canary-sasl-secret";

struct Operand<'a> {
    suffix: &'static str,
    image: &'a str,
    port_name: &'static str,
    /// The paths of its liveness and readiness probes.
    probes: [&'static str; 2],
    env: Vec<Value>,
}

pub fn want(plan: &mut Plan<KafkaFleet>, instance: &Instance<'_>, kafka: ChildId) -> Result<(), Stall> {
    if let Some(image) = &instance.fleet.canary_image {
        want_canary(plan, instance, image, kafka)?;
    }
    if let Some(image) = &instance.fleet.admin_image {
        want_operand(plan, instance, admin_server(instance, image), kafka);
    }
    Ok(())
}

fn want_canary(plan: &mut Plan<KafkaFleet>, instance: &Instance<'_>, image: &str, kafka: ChildId) -> Result<(), Stall> {
    let (layout, credentials) = (&instance.layout, &instance.credentials);
    let mut env: Vec<Value> = vec![
        plain("KAFKA_BOOTSTRAP_SERVERS", &layout.internal_bootstrap()),
        plain("EXPECTED_CLUSTER_SIZE", &instance.sizing.brokers.to_string()),
        plain("TLS_ENABLED", "true"),
        cluster_ca("TLS_CA_CERT", instance),
    ];
    let (mut login, mut own_secret): (Option<String>, Option<ChildId>) = (None, None);
    if let Some(oauth) = &instance.spec.oauth {
        if given(&oauth.token_endpoint_uri).is_none() {
            return Err(Stall::invalid(
                "spec.oauth.tokenEndpointURI",
                "give it, since the canary can log in only by SASL PLAIN",
            ));
        }
        let (secret, keys, (user, password)) =
            match (&credentials.canary, &credentials.client_id, &credentials.client_secret) {
                (Some((principal, password)), _, _) => {
                    let body: Value = json!({"stringData": {"sasl.principal": principal, "sasl.password": password}});
                    own_secret = Some(plan.want(Kind::SECRET, &layout.child(CANARY_SECRET), body).id());
                    (CANARY_SECRET, ["sasl.principal", "sasl.password"], (principal, password))
                }
                (None, Some(id), Some(secret)) => (SSO_SECRET, [CLIENT_ID_KEY, CLIENT_SECRET_KEY], (id, secret)),
                _ => {
                    return Err(Stall::invalid(
                        "spec.serviceAccounts",
                        "add one named canary, or give spec.oauth a client id and secret",
                    ));
                }
            };
        let secret: String = layout.child(secret);
        env.extend([
            plain("SASL_MECHANISM", "PLAIN"),
            secret_key("SASL_USER", &secret, keys[0]),
            secret_key("SASL_PASSWORD", &secret, keys[1]),
        ]);
        login = Some([user, "\0", password].concat());
    }
    let canary = Operand { suffix: CANARY, image, port_name: "metrics", probes: ["/liveness", "/readiness"], env };
    let deployment: &mut Child = want_operand(plan, instance, canary, kafka);
    if let Some(login) = login {
        deployment.restarts_on("the canary's login", login);
    }
    if let Some(secret) = own_secret {
        deployment.after(secret);
    }
    Ok(())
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
    Operand { suffix: ADMIN_SERVER, image, port_name: "http", probes: ["/health/live", "/health/ready"], env }
}

/// Returns the Deployment.
fn want_operand<'a>(
    plan: &'a mut Plan<KafkaFleet>,
    instance: &Instance<'_>,
    operand: Operand<'_>,
    kafka: ChildId,
) -> &'a mut Child {
    let name: String = instance.layout.child(operand.suffix);
    let labels: Value = json!({"app": name});
    let service: Value =
        json!({"spec": {"selector": labels, "ports": [{"name": operand.port_name, "port": OPERAND_PORT}]}});
    plan.want(Kind::SERVICE, &name, service).after(kafka);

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
                    "ports": [{"name": operand.port_name, "containerPort": OPERAND_PORT}],
                    "livenessProbe": liveness,
                    "readinessProbe": readiness,
                    "resources": {"requests": {"cpu": "50m", "memory": "128Mi"}, "limits": {"memory": "512Mi"}},
                    "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
                }],
            },
        },
    }});
    deployment["spec"]["template"]["spec"]["containers"][0]["env"] = operand.env.into();
    plan.want(Kind::DEPLOYMENT, &name, deployment).after(kafka)
}

fn plain(name: &str, value: &str) -> Value {
    json!({"name": name, "value": literal(value)})
}

fn secret_key(name: &str, secret: &str, key: &str) -> Value {
    json!({"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}})
}

/// Strimzi's own CA, which signs the internal listener's certificate.
fn cluster_ca(name: &str, instance: &Instance<'_>) -> Value {
    secret_key(name, &instance.layout.child("cluster-ca-cert"), "ca.crt")
}
