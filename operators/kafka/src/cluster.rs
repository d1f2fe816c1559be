//! The Strimzi cluster and what it reads. Any change here can restart every broker, so it has a golden test.

use std::ops::RangeInclusive;

use evenkeel::{Child, ChildId, Kind, Plan};
use evenkeel_blocks::json::merge;
use evenkeel_blocks::spec::given;
use serde_json::{Map, Value, json};

use crate::capacity::Sizing;
use crate::kept::{self, Fate};
use crate::layout::{BROKER_IDS, CONTROLLER_IDS, KAFKA, NODE_POOL};
use crate::listeners::listeners;
use crate::spec::Login;
use crate::{Instance, KafkaFleet, jaas};

pub const TLS_SECRET: &str = "tls-secret";
pub const SSO_SECRET: &str = "sso-secret";
const SSO_CERT: &str = "sso-cert";
const NODE_IDS: &str = "strimzi.io/next-node-ids";
const METRICS: &str = "kafka-metrics";
const METRICS_KEY: &str = "jmx-exporter-config";
const LOGGING: &str = "kafka-logging";
const LOGGING_KEY: &str = "log4j2.properties";

pub const CLIENT_ID_KEY: &str = "ssoClientId";
pub const CLIENT_SECRET_KEY: &str = "ssoClientSecret";
pub const CLIENT_ID_VARIABLE: &str = "SSO_CLIENT_ID";
pub const CLIENT_SECRET_VARIABLE: &str = "SSO_CLIENT_SECRET";
pub const ISSUER_CA_KEY: &str = "keycloak.crt";
/// Strimzi allows extra mounts only under `/mnt`.
pub const ISSUER_CA_DIR: &str = "/mnt/sso";

/// Returns the Kafka. It comes after its pools, which Strimzi must find, and they after all that their pods read.
pub fn want<'a>(plan: &'a mut Plan<KafkaFleet>, instance: &Instance<'_>) -> &'a mut Child {
    let (layout, sizing) = (&instance.layout, &instance.sizing);
    let identity: ChildId = kept::want_identity(plan, layout, Some(sizing.controllers)).holds_data().id();
    let range = |ids: RangeInclusive<u64>| format!("[{}-{}]", ids.start(), ids.end());
    let (files, template) = want_files(plan, instance);
    let mut want_pool = |name: &str, body: Value, restarts_on: &[(&str, &Option<String>)]| {
        // A pool has no readiness of its own before the Kafka exists.
        let pool: &mut Child = plan.want(NODE_POOL, name, body).ready_when(true).pod_template_at("/spec/template/pod");
        for (suffix, value) in restarts_on {
            value.as_ref().map(|value| pool.restarts_on(*suffix, value.as_str()));
        }
        files.iter().fold(pool, |pool, file| pool.after(*file)).id()
    };

    let mut controllers: Value =
        pool(instance, "controller", sizing.controllers, sizing.controller_volume, ("500m", "1Gi"));
    controllers["metadata"]["annotations"] =
        json!({NODE_IDS: range(CONTROLLER_IDS), kept::CONTROLLERS: sizing.controllers.to_string()});
    let controllers: ChildId = want_pool(&layout.controllers, controllers, &[]);

    let mut brokers: Value = pool(
        instance,
        "broker",
        sizing.brokers,
        sizing.volume,
        (sizing.profile.broker_cpu, sizing.profile.broker_memory),
    );
    brokers["metadata"]["annotations"] = json!({NODE_IDS: range(BROKER_IDS)});
    merge(&mut brokers["spec"]["template"], &template);
    // Strimzi restarts brokers for a new listener certificate, but knows nothing of these.
    let credentials = &instance.credentials;
    let read_at_start: [(&str, &Option<String>); 3] = [
        ("spec.oauth.clientId", &credentials.client_id),
        ("spec.oauth.clientSecret", &credentials.client_secret),
        ("spec.oauth.tlsTrustedCertificate", &credentials.issuer_ca),
    ];
    let brokers: ChildId = want_pool(&layout.brokers, brokers, &read_at_start);

    plan.want(KAFKA, layout.name, kafka(instance)).after(identity).after(controllers).after(brokers)
}

/// Brokers mount a Secret until Strimzi has replaced them, which may be long after it has left the spec.
pub fn hold_former_secrets(plan: &mut Plan<KafkaFleet>, instance: &Instance<'_>) {
    let credentials = &instance.credentials;
    let has_client: bool = credentials.client_id.is_some() || credentials.client_secret.is_some();
    let secrets = [
        (TLS_SECRET, credentials.tls.is_some()),
        (SSO_SECRET, has_client),
        (SSO_CERT, credentials.issuer_ca.is_some()),
    ];
    for (suffix, _) in secrets.into_iter().filter(|(_, wanted)| !wanted) {
        plan.hold(Kind::SECRET, &instance.layout.child(suffix));
    }
}

/// Wants the Secrets and ConfigMaps, and returns them with the template that hands them to the brokers.
fn want_files(plan: &mut Plan<KafkaFleet>, instance: &Instance<'_>) -> (Vec<ChildId>, Value) {
    let (layout, credentials) = (&instance.layout, &instance.credentials);
    let mut files: Vec<ChildId> = Vec::new();
    let mut want =
        |kind: Kind, suffix: &str, body: Value| files.push(plan.want(kind, &layout.child(suffix), body).id());
    let mut template: Value = Value::Null;

    if let Some((cert, key)) = &credentials.tls {
        want(
            Kind::SECRET,
            TLS_SECRET,
            json!({"type": "kubernetes.io/tls", "stringData": {"tls.crt": cert, "tls.key": key}}),
        );
    }

    let (mut values, mut env): (Map<String, Value>, Vec<Value>) = Default::default();
    let client = [
        (CLIENT_ID_KEY, CLIENT_ID_VARIABLE, &credentials.client_id),
        (CLIENT_SECRET_KEY, CLIENT_SECRET_VARIABLE, &credentials.client_secret),
    ];
    for (key, variable, value) in
        client.into_iter().filter_map(|(key, variable, value)| Some((key, variable, value.as_ref()?)))
    {
        // A broker pastes the variable between quotes, so it gets an escaped copy.
        let escaped: String = format!("{key}.jaas");
        env.push(json!({
            "name": variable,
            "valueFrom": {"secretKeyRef": {"name": layout.child(SSO_SECRET), "key": escaped}},
        }));
        values.extend([(key.to_owned(), value.as_str().into()), (escaped, jaas::quoted(value).into())]);
    }
    if !values.is_empty() {
        want(Kind::SECRET, SSO_SECRET, json!({"stringData": values}));
        template = json!({"pod": {}, "kafkaContainer": {"env": env}});
    }

    if let Some(ca) = &credentials.issuer_ca {
        want(Kind::SECRET, SSO_CERT, json!({"stringData": {ISSUER_CA_KEY: ca}}));
        template["pod"]["volumes"] = json!([{"name": SSO_CERT, "secret": {"secretName": layout.child(SSO_CERT)}}]);
        template["kafkaContainer"]["volumeMounts"] = json!([{"name": SSO_CERT, "mountPath": ISSUER_CA_DIR}]);
    }

    want(Kind::CONFIG_MAP, METRICS, json!({"data": {METRICS_KEY: include_str!("../assets/metrics.yaml")}}));
    want(Kind::CONFIG_MAP, LOGGING, json!({"data": {LOGGING_KEY: include_str!("../assets/log4j2.properties")}}));
    (files, template)
}

fn pool(instance: &Instance<'_>, role: &str, replicas: u64, bytes: u64, (cpu, memory): (&str, &str)) -> Value {
    let volume: Value = json!({
        "id": 0,
        "type": "persistent-claim",
        "size": bytes.to_string(),
        "deleteClaim": false,
        "kraftMetadata": "shared",
    });
    json!({
        "metadata": {"labels": {"strimzi.io/cluster": instance.layout.name}},
        "spec": {
            "roles": [role],
            "replicas": replicas,
            "storage": {"type": "jbod", "volumes": [volume]},
            "resources": {"requests": {"cpu": cpu, "memory": memory}, "limits": {"memory": memory}},
            "template": {"persistentVolumeClaim": kept::claim_template()},
        },
    })
}

fn kafka(instance: &Instance<'_>) -> Value {
    let (spec, Sizing { profile, produce_rate, fetch_rate, reserve, .. }) = (instance.spec, &instance.sizing);
    let file =
        |suffix: &str, key: &str| json!({"configMapKeyRef": {"name": instance.layout.child(suffix), "key": key}});
    let in_sync: u64 = profile.replication.min(2);
    let mut kafka: Value = json!({"spec": {"kafka": {
        "version": spec.versions.kafka,
        "metadataVersion": given(&spec.versions.kafka_ibp),
        "config": {
            "auto.create.topics.enable": false,
            "default.replication.factor": profile.replication,
            "offsets.topic.replication.factor": profile.replication,
            "transaction.state.log.replication.factor": profile.replication,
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
    kafka["spec"]["kafka"]["listeners"] = listeners(instance);
    merge(&mut kafka["spec"], &kept::authority_settings(Fate::Keep));
    if let Login::Scram = spec.login() {
        let resources: Value = json!({"requests": {"cpu": "100m", "memory": "256Mi"}, "limits": {"memory": "512Mi"}});
        kafka["spec"]["entityOperator"] = json!({"userOperator": {"resources": resources}});
    }
    kafka
}
