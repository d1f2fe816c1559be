//! The Strimzi cluster and what it reads. Any change here can restart every broker, so it has a golden test.

use std::ops::RangeInclusive;

use evenkeel::{Child, ChildId, Kind, Observed, Plan};
use evenkeel_blocks::build::{Strings, config_map, env_from_secret, mount, secret, strings, tls_secret};
use evenkeel_blocks::json::{generation, merge};
use evenkeel_blocks::pod::spread_over_zones;
use evenkeel_blocks::spec::given;
use serde_json::{Value, json};

use crate::capacity::{Size, Sizing};
use crate::credentials::Credentials;
use crate::layout::{BROKER_IDS, CLUSTER_LABEL, CONTROLLER_IDS, KAFKA, NODE_POOL};
use crate::listeners::{self, CLIENT_ID_VARIABLE, CLIENT_SECRET_VARIABLE, ISSUER_CA_DIR, ISSUER_CA_KEY, TLS_SECRET};
use crate::retained::{self, Retention};
use crate::{Instance, KafkaFleet, authorization, jaas, nodes};

const SSO_SECRET: &str = "sso-secret";
const SSO_CERT: &str = "sso-cert";
const NODE_IDS: &str = "strimzi.io/next-node-ids";
const POOL_LABEL: &str = "strimzi.io/pool-name";
/// How often the pools have changed.
const POOL_EDITS: &str = "evenkeel.dev/pool-edits";
const METRICS: &str = "kafka-metrics";
const METRICS_KEY: &str = "jmx-exporter-config";
const LOGGING: &str = "kafka-logging";
const LOGGING_KEY: &str = "log4j2.properties";

const CLIENT_ID_KEY: &str = "ssoClientId";
const CLIENT_SECRET_KEY: &str = "ssoClientSecret";

/// Returns the Kafka. It comes after its pools, which Strimzi must find, and they after all that their pods read.
pub fn want<'a>(plan: &'a mut Plan<KafkaFleet>, instance: &Instance<'_>, observed: &Observed) -> &'a mut Child {
    let (layout, sizing) = (&instance.layout, &instance.sizing);
    let identity = retained::want_identity(plan, layout, Some(sizing.controllers)).holds_data().id();
    let range = |ids: RangeInclusive<u64>| format!("[{}-{}]", ids.start(), ids.end());
    let (files, template) = want_files(plan, instance);
    let mut want_pool = |name: &str, body: Value, restarts_on: &[(&str, &Option<String>)]| {
        // A pool has no readiness of its own before the Kafka exists.
        let pool = plan.want(NODE_POOL, name, body).ready_when(true).pod_template_at("/spec/template/pod");
        for (suffix, value) in restarts_on {
            value.as_ref().map(|value| pool.restarts_on(*suffix, value.as_str()));
        }
        files.iter().copied().fold(pool, Child::after).id()
    };

    let [brokers, controllers] = sizing.pools();
    let mut controllers =
        pool((instance, observed), &layout.controllers, "controller", controllers, sizing.controller_volume);
    controllers["metadata"]["annotations"] =
        json!({NODE_IDS: range(CONTROLLER_IDS), retained::CONTROLLERS: sizing.controllers.to_string()});
    let controllers = want_pool(&layout.controllers, controllers, &[]);

    let mut brokers = pool((instance, observed), &layout.brokers, "broker", brokers, sizing.volume);
    brokers["metadata"]["annotations"] = json!({NODE_IDS: range(BROKER_IDS)});
    merge(&mut brokers["spec"]["template"], &template);
    // Strimzi restarts brokers for a new listener certificate, but knows nothing of these.
    let credentials = &instance.credentials;
    let read_at_start = [
        ("spec.oauth.clientId", &credentials.client_id),
        ("spec.oauth.clientSecret", &credentials.client_secret),
        ("spec.oauth.tlsTrustedCertificate", &credentials.issuer_ca),
    ];
    let brokers = want_pool(&layout.brokers, brokers, &read_at_start);

    // Strimzi takes a foreground delete for an edit, and then waits minutes for pods before it looks at a new Kafka.
    let kafka = plan.want(KAFKA, layout.name, kafka(instance, observed)).deleted_in_background();
    kafka.after(identity).after(controllers).after(brokers)
}

/// Brokers mount a Secret until Strimzi has replaced them, which may be long after it has left the spec.
pub fn hold_former_secrets(plan: &mut Plan<KafkaFleet>, instance: &Instance<'_>) {
    let Credentials { tls, client_id, client_secret, issuer_ca, .. } = &instance.credentials;
    let has_client = client_id.is_some() || client_secret.is_some();
    let secrets = [(TLS_SECRET, tls.is_some()), (SSO_SECRET, has_client), (SSO_CERT, issuer_ca.is_some())];
    for (suffix, _) in secrets.into_iter().filter(|(_, wanted)| !wanted) {
        plan.hold(Kind::SECRET, &instance.layout.child(suffix));
    }
}

/// Wants the Secrets and ConfigMaps, and returns them with the template that hands them to the brokers.
fn want_files(plan: &mut Plan<KafkaFleet>, instance: &Instance<'_>) -> (Vec<ChildId>, Value) {
    let (layout, credentials) = (&instance.layout, &instance.credentials);
    let (mut secrets, mut template) = (Vec::new(), Value::Null);
    secrets.extend(credentials.tls.as_ref().map(|(chain, key)| (TLS_SECRET, tls_secret(chain, key))));

    let (mut values, mut env) = (Strings::new(), Vec::new());
    for (key, variable, value) in [
        (CLIENT_ID_KEY, CLIENT_ID_VARIABLE, &credentials.client_id),
        (CLIENT_SECRET_KEY, CLIENT_SECRET_VARIABLE, &credentials.client_secret),
    ] {
        let Some(value) = value else { continue };
        // A broker pastes the variable between quotes, so it gets an escaped copy.
        let escaped = format!("{key}.jaas");
        env.push(env_from_secret(variable, &layout.child(SSO_SECRET), &escaped));
        values.extend([(key.to_owned(), value.clone()), (escaped, jaas::quoted(value))]);
    }
    if !values.is_empty() {
        secrets.push((SSO_SECRET, secret(values)));
        template = json!({"pod": {}, "kafkaContainer": {"env": env}});
    }

    if let Some(ca) = &credentials.issuer_ca {
        secrets.push((SSO_CERT, secret([(ISSUER_CA_KEY, ca)])));
        template["pod"]["volumes"] = json!([{"name": SSO_CERT, "secret": {"secretName": layout.child(SSO_CERT)}}]);
        template["kafkaContainer"]["volumeMounts"] = json!([mount(SSO_CERT, ISSUER_CA_DIR)]);
    }

    let want = |(suffix, secret)| plan.want(Kind::SECRET, &layout.child(suffix), secret).id();
    let mut files = Vec::from_iter(secrets.into_iter().map(want));
    let mut want =
        |suffix, key, text| plan.want(Kind::CONFIG_MAP, &layout.child(suffix), config_map([(key, text)])).id();
    files.push(want(METRICS, METRICS_KEY, include_str!("../assets/metrics.yaml")));
    files.push(want(LOGGING, LOGGING_KEY, include_str!("../assets/log4j2.properties")));
    (files, template)
}

fn pool(
    (instance, observed): (&Instance<'_>, &Observed),
    name: &str,
    role: &str,
    (replicas, size): (u64, Size),
    bytes: u64,
) -> Value {
    // Spreading is worth no restart of its own, so a pool that runs without it gets it together with its logins.
    let is_unspread = |live: &Value| live["spec"]["template"]["pod"]["affinity"].is_null();
    let affinity = (instance.has_logins() || !observed.child(NODE_POOL, name).is_some_and(is_unspread))
        .then(|| spread_over_zones(&strings([(CLUSTER_LABEL, instance.layout.name), (POOL_LABEL, name)])));
    let volume = json!({
        "id": 0,
        "type": "persistent-claim",
        "size": bytes.to_string(),
        "deleteClaim": false,
        "kraftMetadata": "shared",
    });
    json!({
        "metadata": {"labels": {CLUSTER_LABEL: instance.layout.name}},
        "spec": {
            "roles": [role],
            "replicas": replicas,
            "storage": {"type": "jbod", "volumes": [volume]},
            "resources": size.resources(),
            "template": {"pod": affinity.map(|affinity| json!({"affinity": affinity})), "persistentVolumeClaim": retained::claim_template()},
        },
    })
}

fn kafka(instance: &Instance<'_>, observed: &Observed) -> Value {
    let (spec, Sizing { profile, produce_rate, fetch_rate, reserve, .. }) = (instance.spec, &instance.sizing);
    let file = |suffix, key| json!({"configMapKeyRef": {"name": instance.layout.child(suffix), "key": key}});
    let in_sync: u64 = profile.replication.min(2);
    // Strimzi calls a pool current before it has rolled its pods. With this, the Kafka is not current until it has.
    let pools =
        instance.layout.node_pools().map(|pool| observed.child(NODE_POOL, pool).and_then(generation).unwrap_or(1) - 1);
    let edits = Some(pools[0] + pools[1]).filter(|edits| *edits > 0);
    let mut kafka = json!({"spec": {"kafka": {
        "template": edits.map(|edits| json!({"podSet": {"metadata": {"annotations": {POOL_EDITS: edits.to_string()}}}})),
        "rack": nodes::rack(&instance.layout, observed),
        "version": spec.versions.kafka,
        "metadataVersion": given(&spec.versions.kafka_ibp),
        "config": {
            "auto.create.topics.enable": false,
            "default.replication.factor": profile.replication,
            "offsets.topic.replication.factor": profile.replication,
            "transaction.state.log.replication.factor": profile.replication,
            "log.retention.ms": instance.sizing.retention_millis,
            "min.insync.replicas": in_sync,
            "transaction.state.log.min.isr": in_sync,
            "principal.builder.class":
                spec.oauth.as_ref().map(|_| "io.strimzi.kafka.oauth.server.OAuthKafkaPrincipalBuilder"),
            "connections.max.reauth.ms": spec.oauth.as_ref().and_then(|oauth| oauth.maximum_session_lifetime),
        },
        "quotas": {
            "type": "strimzi",
            "producerByteRate": produce_rate,
            "consumerByteRate": fetch_rate,
            "minAvailableBytesPerVolume": reserve,
        },
        "metricsConfig": {"type": "jmxPrometheusExporter", "valueFrom": file(METRICS, METRICS_KEY)},
        "logging": {"type": "external", "valueFrom": file(LOGGING, LOGGING_KEY)},
    }}});
    kafka["spec"]["kafka"]["listeners"] = listeners::both(instance, observed);
    merge(&mut kafka["spec"], &retained::authority_settings(Retention::Keep));
    merge(&mut kafka["spec"], &authorization::settings(instance));
    kafka
}
