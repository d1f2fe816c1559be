//! The logins of the administrator and of the canary, and the one Secret that a client needs.

use evenkeel::{Blocked, Child, ChildId, Generate, GeneratedSecret, Kind, Observed, Plan};
use evenkeel_blocks::build::{self, Strings};
use serde_json::{Value, json};

use crate::layout::{CLUSTER_LABEL, Layout, USER};
use crate::retained::CLUSTER_CA_CERT;
use crate::{Instance, KafkaFleet, authorization, endpoint, jaas};

pub const MECHANISM: &str = "SCRAM-SHA-512";
pub const PASSWORD_SECRET: &str = "scram-password";
pub const CONNECTION_SECRET: &str = "connection";
pub const USER_KEY: &str = "username";
pub const PASSWORD_KEY: &str = "password";
/// Strimzi writes over the Secret that is named like a KafkaUser, so these are names that nobody else would choose.
pub const ADMINISTRATOR: &str = "scram-user";
pub const CANARY: &str = "canary-user";
pub const CANARY_PASSWORD: &str = "canary-password";
const PROTOCOL: &str = "SASL_SSL";
pub const LOGIN_MODULE: &str = "org.apache.kafka.common.security.scram.ScramLoginModule";
pub const BOOTSTRAP_KEY: &str = "bootstrap.servers";

/// Returns the administrator's KafkaUser. The Kafka does not wait for it, so an open listener is closed whatever happens here.
pub fn want(plan: &mut Plan<KafkaFleet>, instance: &Instance<'_>, observed: &Observed, kafka: ChildId) -> ChildId {
    let layout = &instance.layout;
    let (user, secret) = (layout.child(ADMINISTRATOR), layout.child(PASSWORD_SECRET));
    let generated = want_password(plan, layout).holds_data().id();

    let connection = layout.child(CONNECTION_SECRET);
    match observed.child_secret(&secret, PASSWORD_KEY).map(String::from_utf8) {
        Some(Ok(password)) if !password.is_empty() => {
            let has_tokens = instance.spec.oauth.is_some();
            let cluster_ca = cluster_ca(layout, observed, has_tokens).map_err(|blocked| plan.block(blocked)).ok();
            let values = connection_values(instance, observed, &user, &password, cluster_ca);
            let secret = plan.want(Kind::SECRET, &connection, build::secret(values));
            if has_tokens {
                secret.after(kafka);
            }
        }
        Some(_) => {
            plan.hold(Kind::SECRET, &connection);
            let message = format!("{PASSWORD_KEY} of Secret {secret:?} is empty or is not UTF-8; write text there");
            plan.block(Blocked::stall("InvalidInput", message));
        }
        None => drop(plan.hold(Kind::SECRET, &connection)),
    }

    // The first ACL shuts out whoever has none, so the canary's come first.
    let rights = (!instance.starts_authorization).then(authorization::of_administrator);
    plan.want(USER, &user, kafka_user(layout, &secret, rights)).after(generated).id()
}

/// Returns its KafkaUser, which is a super user.
pub fn want_canary(plan: &mut Plan<KafkaFleet>, layout: &Layout<'_>) -> ChildId {
    let secret = layout.child(CANARY_PASSWORD);
    let generated = plan.generate(&secret, PASSWORD_KEY, Generate::Hex(24)).id();
    plan.want(USER, &layout.child(CANARY), kafka_user(layout, &secret, None)).after(generated).id()
}

fn kafka_user(layout: &Layout<'_>, secret: &str, rights: Option<Value>) -> Value {
    let password = json!({"valueFrom": {"secretKeyRef": {"name": secret, "key": PASSWORD_KEY}}});
    json!({
        "metadata": {"labels": {CLUSTER_LABEL: layout.name}},
        "spec": {"authentication": {"type": "scram-sha-512", "password": password}, "authorization": rights},
    })
}

pub fn want_password<'a>(plan: &'a mut Plan<KafkaFleet>, layout: &Layout<'_>) -> &'a mut Child {
    let advice = format!("Clients have it, and so may Secret/{}", layout.child(CONNECTION_SECRET));
    plan.secret(&layout.child(PASSWORD_SECRET), GeneratedSecret::new(PASSWORD_KEY, Generate::Hex(24)).if_lost(advice))
}

/// A listener's authority and properties are left out until the authority is known.
fn connection_values(
    instance: &Instance<'_>,
    observed: &Observed,
    user: &str,
    password: &str,
    cluster_ca: Option<String>,
) -> Strings {
    let layout = &instance.layout;
    let external_ca = match &instance.credentials.tls {
        Some((chain, _)) => Some(issuers(chain)),
        None => cluster_ca.clone(),
    };
    let (external, internal) = (endpoint::bootstrap(instance, observed), layout.qualified_bootstrap());

    let login = jaas::entry(LOGIN_MODULE, &[("username", jaas::quoted(user)), ("password", jaas::quoted(password))]);
    let settings = [("security.protocol", PROTOCOL), ("sasl.mechanism", MECHANISM), ("sasl.jaas.config", &login)];
    let mut values = build::strings([(USER_KEY, user), (PASSWORD_KEY, password)].into_iter().chain(settings));
    let mut put = |key: &str, value: &str| values.insert(key.to_owned(), value.to_owned());
    let listeners =
        [("", "client.properties", external, external_ca), ("internal.", "internal.properties", internal, cluster_ca)];
    for (prefix, file, bootstrap, authority) in listeners {
        put(&format!("{prefix}{BOOTSTRAP_KEY}"), &bootstrap);
        let Some(authority) = authority else { continue };
        let trust = [("ssl.truststore.type", "PEM"), ("ssl.truststore.certificates", &authority)];
        let lines = [(BOOTSTRAP_KEY, bootstrap.as_str())].into_iter().chain(settings).chain(trust);
        put(file, &lines.map(|(name, value)| format!("{name}={}\n", jaas::property(value))).collect::<String>());
        put(&format!("{prefix}ca.crt"), &authority);
    }
    values
}

/// A value of the connection Secret as it is live.
pub fn live_value(layout: &Layout<'_>, observed: &Observed, key: &str) -> Option<String> {
    String::from_utf8(observed.child_secret(&layout.child(CONNECTION_SECRET), key)?).ok()
}

/// While Strimzi replaces its authority, the former one is beside it in its Secret. Reading that costs a request at each
/// start, so where clients have tokens and only the administrator needs this, Strimzi's status will do.
fn cluster_ca(layout: &Layout<'_>, observed: &Observed, from_status: bool) -> Result<String, Blocked> {
    let secret = layout.child(CLUSTER_CA_CERT);
    let files: Vec<String> = if from_status {
        endpoint::reported(layout, observed, "oauth").unwrap_or_default().certificates
    } else {
        let entries =
            observed.input(Kind::SECRET, &secret).and_then(|live| live["data"].as_object()).into_iter().flatten();
        let read = |key: &str| String::from_utf8(observed.secret(&secret, key).ok()?).ok();
        entries.filter(|(key, _)| key.ends_with(".crt")).filter_map(|(key, _)| read(key)).collect()
    };
    let bundle =
        Some(String::from_iter(files.iter().flat_map(|file| certificates(file)))).filter(|pem| !pem.is_empty());
    if let Some(bundle) = bundle.or_else(|| live_value(layout, observed, "internal.ca.crt")) {
        return Ok(bundle);
    }
    observed.assume(Err(Blocked::wait("AuthorityPending", format!("waiting for Strimzi to make Secret/{secret}"))))?;
    Ok("<CA bundle>".to_owned())
}

/// What to trust for the user's own certificate: the rest of its chain, which outlasts a renewal, or else itself.
pub fn issuers(chain: &str) -> String {
    let certificates: Vec<String> = certificates(chain).collect();
    certificates[usize::from(certificates.len() > 1)..].concat()
}

/// Nothing else in the file is taken, since it may hold a key too.
fn certificates(pem: &str) -> impl Iterator<Item = String> {
    const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
    const END: &str = "-----END CERTIFICATE-----";
    pem.split(BEGIN).skip(1).filter_map(|rest| Some(format!("{BEGIN}{}{END}\n", rest.split_once(END)?.0)))
}
