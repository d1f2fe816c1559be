//! The plan tier.

mod data;
mod logins;
mod resizing;
mod rights;
mod surroundings;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use evenkeel::{Rehearsal, rehearse};
use evenkeel_blocks::json::{items, name, text};
use serde_json::{Value, json};

use crate::KafkaFleet;
use crate::canary::Report;
use evenkeel_blocks::exposure::{Backend, RouteKeys};

fn pem(body: &str) -> String {
    format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n")
}

struct Scene {
    fleet: KafkaFleet,
    resource: Value,
    objects: Vec<Value>,
    report: Option<Report>,
}

impl Scene {
    fn new() -> Self {
        let spec = json!({
            "capacity": {
                "ingressEgressThroughputPerSec": "4Mi",
                "totalMaxConnections": 500,
                "maxDataRetentionSize": "100Gi",
                "maxPartitions": 100,
            },
            "endpoint": {"bootstrapServerHost": "k.example.com", "tls": {"cert": "CERT", "key": "KEY"}},
            "oauth": {
                "clientId": "ID",
                "clientSecret": "SECRET",
                "tokenEndpointURI": "https://sso.example.com/token",
                "jwksEndpointURI": "https://sso.example.com/keys",
                "validIssuerEndpointURI": "https://sso.example.com",
                "tlsTrustedCertificate": "CA",
            },
            "versions": {"kafka": "4.3.1"},
        });
        let fleet = KafkaFleet {
            own_image: Some("evenkeel:1".into()),
            canary_image: Some("canary:1".into()),
            admin_image: Some("admin:1".into()),
            ..KafkaFleet::default()
        };
        Self {
            fleet,
            resource: json!({"metadata": {"name": "k", "namespace": "ns"}, "spec": spec}),
            objects: Vec::new(),
            report: None,
        }
    }

    fn running() -> Self {
        Self::new().run()
    }

    /// Its children are live, and all report that they are ready. Some are made from others, so it takes rounds.
    fn run(mut self) -> Self {
        for _ in 0..4 {
            let mut children = self.plan().children;
            for child in &mut children {
                child["metadata"]["generation"] = json!(1);
                let conditions = json!([{"type": "Warning", "status": "True"}, {"type": "Ready", "status": "True"}]);
                child["status"] = json!({
                    "observedGeneration": 1,
                    "conditions": conditions,
                    "kafkaVersion": "4.3.1",
                    "listeners": [{"name": "oauth", "certificates": [pem("CLUSTER")]}],
                    "replicas": 1,
                    "updatedReplicas": 1,
                    "availableReplicas": 1,
                });
            }
            self.objects.retain(|object| object["metadata"]["annotations"]["evenkeel.dev/owner"].is_null());
            self.objects.extend(children);
        }
        self
    }

    fn remove(&mut self, names: &[&str]) {
        self.objects.retain(|object| names.iter().all(|name| object["metadata"]["name"] != *name));
    }

    /// Whether the plan has `Kind/name`.
    fn wants(&self, title: &str) -> bool {
        self.plan().children.iter().any(|child| format!("{}/{}", text(&child["kind"]), name(child)) == title)
    }

    fn live(&mut self, name: &str) -> &mut Value {
        self.objects.iter_mut().rfind(|object| object["metadata"]["name"] == name).unwrap()
    }

    fn plan(&self) -> Rehearsal {
        rehearse(&self.fleet, &self.resource, &self.objects, &self.report)
    }

    fn child(&self, name: &str) -> Value {
        self.plan().children.into_iter().rfind(|child| child["metadata"]["name"] == name).unwrap()
    }

    /// Brokers, volume, produce and fetch rates, and connections.
    fn sizes(&self) -> Value {
        let (pool, kafka) = (self.child("k-brokers")["spec"].take(), self.child("k")["spec"]["kafka"].take());
        let (quotas, limits) = (&kafka["quotas"], &kafka["listeners"][0]["configuration"]);
        json!([
            pool["replicas"],
            pool["storage"]["volumes"][0]["size"],
            quotas["producerByteRate"],
            quotas["consumerByteRate"],
            limits["maxConnections"]
        ])
    }
}

/// A change to a pool, the Kafka or a pod template in this snapshot restarts pods when evenkeel is upgraded.
#[test]
fn golden_children() {
    let plan = Scene::running().plan();
    insta::assert_snapshot!(serde_saphyr::to_string_multiple(&[plan.children, vec![plan.status]].concat()).unwrap());
}

#[test]
fn the_worked_example() {
    assert_eq!(Scene::new().sizes(), json!([3, "48943333354", 1_398_101, 1_398_101, 166]));
}

#[test]
fn brokers_come_in_multiples_of_the_replication_factor() {
    let mut scene = Scene::new();
    let mut brokers = |partitions: u32, profile: &str| {
        scene.resource["spec"]["capacity"]["maxPartitions"] = json!(partitions);
        scene.resource["metadata"]["labels"] = json!({"bf2.org/kafkaInstanceProfileType": profile});
        scene.sizes()[0].take()
    };
    assert_eq!(
        [brokers(1500, "standard"), brokers(1501, "standard"), brokers(1500, "developer"), brokers(1501, "developer")],
        [3, 6, 1, 2]
    );
}

#[test]
fn with_no_canary_nothing_shrinks_below_what_is_live() {
    let mut scene = Scene::running();
    scene.fleet.own_image = None;
    scene.live("k-brokers")["spec"]["replicas"] = json!(6);
    scene.live("k-brokers")["spec"]["storage"]["volumes"][0]["size"] = json!("1Ti");
    scene.resource["spec"]["capacity"]["egressPerSec"] = json!(6000);
    scene.resource["metadata"]["labels"] = json!({"bf2.org/kafkaInstanceProfileType": "developer"});
    assert_eq!(scene.sizes(), json!([6, "1099511627776", 699_050, 1000, 83]));
    assert_eq!(scene.child("k-controllers")["spec"], scene.live("k-controllers")["spec"]);
    assert_eq!(scene.child("k")["spec"]["kafka"]["quotas"]["minAvailableBytesPerVolume"], (1 << 30) + 60 * 699_050);

    scene.live("k-controllers")["spec"]["replicas"] = json!(1);
    assert_eq!(scene.child("k-controllers")["spec"]["replicas"], 3, "a quorum that was scaled by hand is put back");
}

#[test]
fn each_exposure_has_its_listener() {
    let hosts = "broker-{nodeId}-k.example.com";
    for (exposure, kind, pointer, value) in [
        (None, "loadbalancer", "/bootstrap/alternativeNames/0", "k.example.com"),
        (Some(Backend::Route(RouteKeys::Referenced)), "route", "/hostTemplate", hosts),
        (Some(Backend::Ingress { class: "nginx".into() }), "ingress", "/class", "nginx"),
        (
            Some(Backend::Gateway { namespace: "edge".into(), name: "main".into() }),
            "tlsroute",
            "/parentRefs/0/namespace",
            "edge",
        ),
    ] {
        let mut scene = Scene::new();
        scene.fleet.exposure.backend = exposure;
        let listener = scene.child("k")["spec"]["kafka"]["listeners"][0].take();
        assert_eq!([&listener["type"], listener["configuration"].pointer(pointer).unwrap()], [kind, value]);
    }
}

#[test]
fn text_stays_text_and_secrets_stay_in_secrets() {
    let mut scene = Scene::running();
    scene.resource["spec"]["oauth"]["customClaimCheck"] = json!("a\" b=\"\\\n${strimzienv:X} é😀");
    scene.resource["spec"]["oauth"]["jwksEndpointURI"] = json!("https://x/$(TOKEN)");
    let config = scene.child("k")["spec"]["kafka"]["listeners"][0]["authentication"]["listenerConfig"].take();
    let escaped = r#" && (a\\042 b=\\042\\134\\012\\044{strimzienv:X} \u00e9\ud83d\ude00)" "#;
    assert!(config["plain.sasl.jaas.config"].as_str().unwrap().contains(escaped), "{config}");
    assert!(scene.child("k-admin-server").to_string().contains("https://x/$$(TOKEN)"));

    scene.resource["spec"]["oauth"]["clientSecret"] = json!("hunter2");
    let plan = scene.plan();
    assert!(!json!([plan.children, plan.status]).to_string().contains("hunter2"));
}

#[test]
fn references_give_the_same_children_as_inline_values() {
    let mut scene = Scene::new();
    let reference = |key: &str| json!({"name": "master", "key": key});
    scene.resource["spec"]["endpoint"]["tls"] = json!({"certRef": reference("cert"), "keyRef": reference("key")});
    let oauth = &mut scene.resource["spec"]["oauth"];
    (oauth["clientId"], oauth["clientSecret"]) = (Value::Null, json!("outdated"));
    (oauth["clientIdRef"], oauth["clientSecretRef"]) = (reference("id"), reference("secret"));
    let values = json!({"cert": "CERT", "key": "KEY", "id": "ID", "secret": "SECRET"});
    scene.objects.push(json!({"kind": "Secret", "metadata": {"name": "master"}, "stringData": values}));
    assert_eq!(scene.plan().children, Scene::new().plan().children);
}

#[test]
fn the_longest_name_fits_in_strimzis_pod_names() {
    for length in [22, 23, 38] {
        let mut scene = Scene::new();
        scene.resource["metadata"]["name"] = json!("k".repeat(length));
        let pools: Vec<Value> =
            scene.plan().children.into_iter().filter(|child| child["kind"] == "KafkaNodePool").collect();
        let longest = pools
            .iter()
            .map(|pool| format!("{}-{}-1000", "k".repeat(length), pool["metadata"]["name"].as_str().unwrap()).len());
        assert!(longest.max().unwrap() <= 63);
    }
}

#[test]
fn ready_has_upstreams_reasons() {
    let after = |change: &dyn Fn(&mut Scene)| {
        let mut scene = Scene::running();
        change(&mut scene);
        scene.plan()
    };
    let says = |name: &str, status: &str, reason: &str| {
        json!([{
            "type": name,
            "status": status,
            "reason": reason,
            "message": "too old",
        }])
    };
    let edited = |scene: &mut Scene, name: &str| scene.live(name)["metadata"]["generation"] = json!(2);
    let installing = (Some(false), "Installing");

    assert_eq!(after(&|_| {}).ready, (Some(true), "Ready"));
    assert_eq!(after(&|scene| edited(scene, "k")).ready, installing);
    assert_eq!(after(&|scene| edited(scene, "k-brokers")).ready, installing);
    assert_eq!(
        after(&|scene| scene.live("k")["status"]["conditions"] = says("NotReady", "True", "Creating")).ready,
        installing
    );
    assert_eq!(
        after(&|scene| scene.live("k")["status"]["conditions"] = says("ReconciliationPaused", "True", "")).ready,
        (None, "Paused")
    );
    assert_eq!(
        after(&|scene| scene.live("k-canary")["status"]["conditions"] = says("Progressing", "False", "")).ready.1,
        "Error"
    );

    let failing = |scene: &mut Scene| {
        scene.live("k")["status"]["conditions"] = says("NotReady", "True", "UnsupportedKafkaVersionException")
    };
    let failed = after(&failing);
    assert_eq!(
        (failed.ready.1, failed.verdict.message()),
        ("Error", "Strimzi reports UnsupportedKafkaVersionException: too old")
    );
    assert_eq!(failed.status["versions"], Value::Null);
    assert_eq!(
        after(&|scene| (failing(scene), edited(scene, "k")).0).ready,
        installing,
        "that error was for an older spec"
    );

    let upgrading =
        after(&|scene| (scene.resource["spec"]["versions"]["kafka"] = json!("4.4.0"), edited(scene, "k")).0);
    assert_eq!(upgrading.ready, (Some(true), "KafkaUpdating"));
}

#[test]
fn a_pause_stops_changes_but_not_deletion() {
    let mut scene = Scene::running();
    scene.resource["metadata"]["annotations"] = json!({"managedkafka.bf2.org/pause-reconciliation": "true"});
    scene.resource["spec"]["capacity"]["ingressPerSec"] = json!("fast");
    assert_eq!(scene.plan().ready, (None, "Paused"));
    scene.resource["spec"]["deleted"] = json!(true);
    assert_eq!(scene.plan().ready, (None, "Deleted"));
    assert_eq!(scene.run().plan().ready, (Some(false), "Deleted"));
}

#[test]
fn a_refused_spec_names_its_field() {
    for (pointer, value, message) in [
        ("/spec/capacity/maxDataRetentionSize", json!("100GB"), "spec.capacity.maxDataRetentionSize: write a quantity"),
        ("/spec/capacity/maxDataRetentionSize", json!("100m"), "spec.capacity.maxDataRetentionSize: write a quantity"),
        ("/spec/capacity/maxDataRetentionSize", json!("9Ei"), "spec.capacity.maxDataRetentionSize: write a quantity"),
        (
            "/spec/capacity/ingressEgressThroughputPerSec",
            json!(-4096),
            "spec.capacity.ingressEgressThroughputPerSec: write",
        ),
        (
            "/spec/capacity/maxPartitions",
            json!(i64::MAX),
            "spec.capacity.maxPartitions: write a number from 1 to 400000",
        ),
        ("/spec/capacity/totalMaxConnections", json!(0), "spec.capacity.totalMaxConnections: write a number from 1"),
        (
            "/spec/endpoint/bootstrapServerHost",
            json!("k.example.com:443"),
            "spec.endpoint.bootstrapServerHost: write a DNS name",
        ),
        ("/spec/endpoint/bootstrapServerHost", json!(""), "spec.endpoint.bootstrapServerHost: write a DNS name"),
        ("/spec/endpoint/tls", json!({"cert": "CERT"}), "spec.endpoint.tls: give both"),
        (
            "/spec/endpoint/tls",
            json!({"certRef": {"name": "none", "key": "k"}}),
            "spec.endpoint.tls.certRef: Secret \"none\" does not exist",
        ),
        ("/spec/oauth/jwksEndpointURI", json!(""), "spec.oauth.jwksEndpointURI: give"),
        ("/spec/versions/kafka", json!("4\nx"), "spec.versions.kafka: write a version"),
        ("/metadata/name", json!("k".repeat(39)), "metadata.name: Strimzi's names cannot be made from it"),
    ] {
        let mut scene = Scene::running();
        *scene.resource.pointer_mut(pointer).unwrap() = value;
        let plan = scene.plan();
        assert!(plan.ready.1 == "Error" && plan.verdict.message().starts_with(message), "{}", plan.verdict.message());
    }
}

#[test]
fn a_secret_that_left_the_spec_stays_until_strimzi_has_caught_up() {
    let mut scene = Scene::running();
    scene.resource["spec"]["endpoint"]["tls"] = Value::Null;
    assert_eq!(scene.plan().held, [""; 0]);
    scene.live("k")["metadata"]["generation"] = json!(2);
    assert_eq!(scene.plan().held, ["Secret/k-tls-secret"]);
}
