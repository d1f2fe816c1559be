//! The two listeners, and how clients log in to them.

use evenkeel::Observed;
use evenkeel_blocks::exposure::Backend;
use evenkeel_blocks::spec::given;
use serde_json::{Value, json};

use crate::layout::{EXTERNAL_PORT, INTERNAL_PORT};
use crate::spec::{Login, OAuth};
use crate::{Instance, authorization, endpoint, jaas, scram};

pub const TLS_SECRET: &str = "tls-secret";
pub const CLIENT_ID_VARIABLE: &str = "SSO_CLIENT_ID";
pub const CLIENT_SECRET_VARIABLE: &str = "SSO_CLIENT_SECRET";
pub const ISSUER_CA_KEY: &str = "keycloak.crt";
/// Strimzi allows extra mounts only under `/mnt`.
pub const ISSUER_CA_DIR: &str = "/mnt/sso";

pub fn both(instance: &Instance<'_>, observed: &Observed) -> Value {
    let login = match instance.spec.login() {
        Login::OAuth(oauth) => Some(oauth_authentication(instance, oauth)),
        Login::Scram => Some(json!({"type": "scram-sha-512"})),
        Login::Anonymous => None,
    };
    let (kind, mut configuration) = exposure(instance, observed);
    configuration["maxConnections"] = instance.sizing.connections.into();
    configuration["maxConnectionCreationRate"] = instance.sizing.connection_rate.into();
    if instance.credentials.tls.is_some() {
        let secret = instance.layout.child(TLS_SECRET);
        configuration["brokerCertChainAndKey"] =
            json!({"secretName": secret, "certificate": "tls.crt", "key": "tls.key"});
    }
    let listener =
        |name, port, kind| json!({"name": name, "port": port, "type": kind, "tls": true, "authentication": login});
    let mut external = listener("external", EXTERNAL_PORT, kind);
    external["configuration"] = configuration;
    vec![external, listener("oauth", INTERNAL_PORT, "internal")].into()
}

/// The external listener's type and configuration.
fn exposure(instance: &Instance<'_>, observed: &Observed) -> (&'static str, Value) {
    let host = &instance.spec.endpoint.bootstrap_server_host;
    let brokers = format!("broker-{{nodeId}}-{host}");
    let by_host = |field: &str, value: Value| {
        let port = endpoint::router_port(instance, observed).filter(|port| *port != endpoint::ROUTER_PORT);
        let port = port.map(|port| port.to_string());
        json!({"bootstrap": {"host": host}, "hostTemplate": brokers, "advertisedPortTemplate": port, field: value})
    };
    match &instance.fleet.exposure.backend {
        Some(Backend::Route(_)) => ("route", by_host("class", Value::Null)),
        Some(Backend::Ingress { class }) => ("ingress", by_host("class", json!(class))),
        Some(Backend::Gateway { namespace, name }) => {
            ("tlsroute", by_host("parentRefs", json!([{"namespace": namespace, "name": name}])))
        }
        // Strimzi puts a load balancer's address in its own certificate. The user's has only names.
        _ => {
            let advertised = instance.credentials.tls.as_ref().map(|_| &brokers);
            ("loadbalancer", json!({"bootstrap": {"alternativeNames": [host]}, "advertisedHostTemplate": advertised}))
        }
    }
}

fn oauth_authentication(instance: &Instance<'_>, oauth: &OAuth) -> Value {
    let credentials = &instance.credentials;
    let text = |text: &Option<String>| given(text).map(jaas::quoted);
    let variable = |value: &Option<String>, name: &str| value.as_ref().map(|_| format!("${{strimzienv:{name}}}"));
    let truststore = credentials.issuer_ca.as_ref().map(|_| format!("{ISSUER_CA_DIR}/{ISSUER_CA_KEY}"));
    let options = [
        ("oauth.valid.issuer.uri", text(&oauth.valid_issuer_endpoint_uri)),
        ("oauth.jwks.endpoint.uri", text(&oauth.jwks_endpoint_uri)),
        ("oauth.username.claim", text(&oauth.user_name_claim)),
        ("oauth.fallback.username.claim", text(&oauth.fallback_user_name_claim)),
        ("oauth.custom.claim.check", Some(jaas::quoted(&authorization::claim_check(oauth, &instance.layout)))),
        ("oauth.client.id", variable(&credentials.client_id, CLIENT_ID_VARIABLE)),
        ("oauth.client.secret", variable(&credentials.client_secret, CLIENT_SECRET_VARIABLE)),
        ("oauth.ssl.truststore.location", truststore),
        ("oauth.ssl.truststore.type", credentials.issuer_ca.as_ref().map(|_| "PEM".to_owned())),
    ];
    let options: Vec<(&str, String)> = options.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
    let line = |module: &str, more: (&str, String)| jaas::line(module, &[&options[..], &[more]].concat());

    // The login module insists on a subject, although a broker never presents it.
    let bearer = ("unsecuredLoginStringClaim_sub", "unused".to_owned());
    let mut config = json!({
        "sasl.enabled.mechanisms": format!("OAUTHBEARER,{}", scram::MECHANISM),
        "scram-sha-512.sasl.jaas.config": jaas::line(scram::LOGIN_MODULE, &[]),
        "oauthbearer.sasl.server.callback.handler.class":
            "io.strimzi.kafka.oauth.server.JaasServerOauthValidatorCallbackHandler",
        "oauthbearer.sasl.jaas.config":
            line("org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule", bearer),
    });
    if let Some(endpoint) = text(&oauth.token_endpoint_uri) {
        config["sasl.enabled.mechanisms"] = format!("OAUTHBEARER,PLAIN,{}", scram::MECHANISM).into();
        config["plain.sasl.server.callback.handler.class"] =
            "io.strimzi.kafka.oauth.server.plain.JaasServerOauthOverPlainValidatorCallbackHandler".into();
        let module = "org.apache.kafka.common.security.plain.PlainLoginModule";
        config["plain.sasl.jaas.config"] = line(module, ("oauth.token.endpoint.uri", endpoint)).into();
    }
    json!({"type": "custom", "sasl": true, "listenerConfig": config})
}
