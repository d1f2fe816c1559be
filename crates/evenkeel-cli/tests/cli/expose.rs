//! Exposure on a real API server, with its real garbage collector. The routers are stand-ins.

use std::path::Path;

use anyhow::Result;
use evenkeel_testkit::Cluster;
use kube::api::DeleteParams;
use serde_json::{Value, json};
use xtask::fleet::{Fleet, manifest};

use crate::routers::{DOMAIN, key_pair};
use crate::stage::{Stage, cluster};
use crate::{EVENKEEL, evenkeel};

const EXPOSE: &str = "--operators=expose";
const KINDS: [&str; 11] = [
    "Route",
    "HTTPRoute",
    "TLSRoute",
    "Ingress",
    "BackendTLSPolicy",
    "ListenerSet",
    "Certificate",
    "Role",
    "RoleBinding",
    "Secret",
    "ConfigMap",
];
const URL: &str = "evenkeel.dev/url";

fn service(annotations: Value) -> Value {
    json!({
        "metadata": {"annotations": annotations},
        "spec": {"ports": [{"name": "api", "port": 80, "targetPort": 8080}]},
    })
}

/// Each key is completed to one of ours.
fn exposed(overrides: Value) -> Value {
    let overrides =
        overrides.as_object().into_iter().flatten().map(|(k, v)| (format!("evenkeel.dev/expose-{k}"), v.clone()));
    service(overrides.chain([("evenkeel.dev/expose".to_owned(), json!("true"))]).collect())
}

async fn told(stage: &Stage, name: &str, status: &str) -> Result<Value> {
    let says =
        |s: &Value| s["metadata"]["annotations"]["evenkeel.dev/status"].as_str().is_some_and(|s| s.starts_with(status));
    Ok(stage.when("Service", name, says).await?["metadata"]["annotations"][URL].take())
}

async fn on_gateway(namespace: &str) -> Result<Stage> {
    let stage = Stage::new(namespace, &[EXPOSE, DOMAIN, &format!("--gateway=edge/{namespace}")]).await?;
    stage.make_gateway().await?;
    Ok(stage)
}

#[tokio::test]
async fn ingress_name_chooses_the_host_on_every_back_end_and_a_load_balancer_leaves_nothing() -> Result<()> {
    let mut stage = Stage::new("openstack", &[EXPOSE, DOMAIN, "--openshift"]).await?;
    stage.make_gateway().await?;
    let annotations =
        json!({"core.openstack.org/ingress_create": "true", "core.openstack.org/ingress_name": "my-cinder"});
    stage.put("Service", "cinder-public", service(annotations.clone())).await?;
    let mut theirs = service(annotations.clone());
    theirs["metadata"]["labels"] = json!({"osctlplane": ""});
    stage.put("Service", "theirs", theirs).await?;

    for (flag, kind) in
        [("--openshift", "Route"), ("--gateway=edge/openstack", "HTTPRoute"), ("--ingress-class=x", "Ingress")]
    {
        stage.grant(&[EXPOSE, flag]).await?;
        stage.set_flag("--gateway", if kind == "Route" { "" } else { flag })?;
        let kept: &[&str] = if kind == "Ingress" { &["Secret/cinder-public-ca"] } else { &[] };
        for _ in 0..2 {
            stage.get(kind, "cinder-public").await?;
            if kind != "Ingress" {
                assert_eq!(told(&stage, "cinder-public", "Reconciling").await?, Value::Null, "it is not accepted yet");
            }
            stage.accept(kind, "cinder-public").await?;
            assert_eq!(told(&stage, "cinder-public", "Ready").await?, "https://my-cinder-openstack.apps.example.com");
            stage.assert_quiet_across_a_restart(2).await?;

            stage.edit("Service", "cinder-public", json!({"spec": {"type": "LoadBalancer"}})).await?;
            stage.when("Service", "cinder-public", |service| service["metadata"]["annotations"] == annotations).await?;
            stage.has_only(&KINDS, kept).await?;
            stage.operator = None;
            stage.edit("Service", "cinder-public", json!({"spec": {"type": "ClusterIP"}})).await?;
            stage.start()?;
        }
        stage
            .edit("Service", "cinder-public", json!({"metadata": {"annotations": {"evenkeel.dev/expose": "no"}}}))
            .await?;
        stage
            .when("Service", "cinder-public", |s| {
                s["metadata"]["annotations"].as_object().is_some_and(|a| a.len() == 3)
            })
            .await?;
        stage.settle(2).await?;
        stage.has_only(&KINDS, kept).await?;
        stage.operator = None;
        stage
            .edit("Service", "cinder-public", json!({"metadata": {"annotations": {"evenkeel.dev/expose": null}}}))
            .await?;
    }
    assert_eq!(stage.get("Service", "theirs").await?["metadata"]["annotations"], annotations);
    Ok(())
}

#[tokio::test]
async fn a_route_keeps_its_generated_host_refers_to_its_key_and_reports_a_refusal() -> Result<()> {
    let mut stage = Stage::new("router", &[EXPOSE, "--openshift"]).await?;
    let overrides = json!({"name": "shop", "tls": "reencrypt", "issuer": "ClusterIssuer/acme", "timeout": "2m"});
    stage.put("Service", "web", exposed(overrides)).await?;
    let first = stage.accept("Route", "shop").await?;
    assert_eq!(first["spec"]["tls"]["termination"], "reencrypt");
    let host = "shop-router.generated.example.com";
    assert_eq!(stage.get("Certificate", "web-route").await?["spec"]["dnsNames"], json!([host]));
    assert_eq!(told(&stage, "web", "Reconciling (CertificatePending)").await?, Value::Null);
    stage.accept("Certificate", "web-route").await?;
    assert_eq!(told(&stage, "web", "Ready").await?, format!("https://{host}"));

    let route = stage.get("Route", "shop").await?;
    assert_eq!((&route["spec"]["host"], &route["metadata"]["uid"]), (&json!(host), &first["metadata"]["uid"]));
    assert_eq!(route["spec"]["tls"]["externalCertificate"]["name"], "cert-web-route-issued");
    assert_eq!(route["metadata"]["annotations"]["haproxy.router.openshift.io/timeout"], "120s");
    assert_eq!(
        stage.get("Role", "web-route-key").await?["rules"][0]["resourceNames"],
        json!(["cert-web-route-issued"])
    );
    stage.assert_quiet_across_a_restart(1).await?;

    stage.set_flag("--route-keys", "--route-keys=inline")?;
    let inline = stage.when("Route", "shop", |route| route["spec"]["tls"]["key"].is_string()).await?;
    stage.has_only(&["Role", "RoleBinding"], &[]).await?;
    stage.assert_quiet_across_a_restart(1).await?;

    // A router may quote what it refuses.
    let key = inline["spec"]["tls"]["key"].as_str().unwrap_or_default();
    let refusal = json!({"type": "Admitted", "status": "False", "reason": "ExtendedValidationFailed", "message": key});
    stage.set_status("Route", "shop", json!({"ingress": [{"host": host, "conditions": [refusal]}]})).await?;
    stage.warned("web", "the router refused Route/shop: ExtendedValidationFailed: <private key>").await?;
    assert_eq!(told(&stage, "web", "Stalled (RouteRefused)").await?, Value::Null);
    let seen = json!([stage.log(), stage.all("Event").await?, stage.all("Service").await?]).to_string();
    assert!(!seen.contains(key.lines().nth(1).unwrap_or_default()));

    // cert-manager would leave its Secret behind.
    stage.put("Service", "web", service(json!({}))).await?;
    stage.has_only(&KINDS, &["Secret/web-ca"]).await?;
    assert_eq!(stage.all("Secret").await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn every_gateway_object_is_valid_comes_in_order_and_is_then_left_alone() -> Result<()> {
    let mut stage = on_gateway("gateway").await?;
    stage.put("Secret", "own", json!({"type": "kubernetes.io/tls", "stringData": key_pair()?})).await?;
    let labels = json!({"team": "shop"});
    let overrides = json!({"tls": "reencrypt", "certificate": "own", "timeout": "1.5s", "labels": labels.to_string()});
    stage.put("Service", "web", exposed(overrides)).await?;
    stage.put("Service", "db", exposed(json!({"tls": "passthrough"}))).await?;

    told(&stage, "web", "Reconciling (RoutePending): waiting for the gateway to accept ListenerSet/web").await?;
    stage.has_only(&["HTTPRoute"], &[]).await?;
    stage.accept("ListenerSet", "web").await?;
    let route = stage.accept("HTTPRoute", "web").await?;
    assert_eq!(
        [&route["spec"]["rules"][0]["timeouts"]["request"], &route["metadata"]["labels"]["team"]],
        ["1s500ms", "shop"]
    );
    told(&stage, "web", "Reconciling (RoutePending): waiting for the gateway to accept BackendTLSPolicy/web").await?;
    let policy = stage.accept("BackendTLSPolicy", "web").await?;
    let version = |object: &Value| object["metadata"]["resourceVersion"].as_str().and_then(|v| v.parse::<u64>().ok());
    assert!(version(&policy) < version(&route));
    assert_eq!(told(&stage, "web", "Ready").await?, "https://web-gateway.apps.example.com");
    stage.accept("TLSRoute", "db").await?;
    assert_eq!(told(&stage, "db", "Ready").await?, "https://db-gateway.apps.example.com:8443");
    stage.assert_quiet_across_a_restart(2).await?;

    stage.answer("TLSRoute", "db", Some("NotAllowedByListeners")).await?;
    stage.warned("db", "the gateway refused TLSRoute/db: NotAllowedByListeners").await?;

    // Whatever a stand-in's CRDs would let through, all that was made must pass strict validation.
    let services = json!({"apiVersion": "v1", "kind": "List", "items": stage.all("Service").await?}).to_string();
    let services = services.replace(r#""metadata":{"#, r#""apiVersion":"v1","kind":"Service","metadata":{"#);
    let by_issuer = services.replace("expose-certificate", "expose-issuer");
    for flags in
        [&["--gateway=edge/main", DOMAIN][..], &["--openshift"], &["--openshift", "--route-keys=inline", DOMAIN]]
    {
        let rendered = evenkeel(&[&["render", "-f-"], flags].concat(), &by_issuer)?;
        assert!(rendered.success && rendered.stdout.contains("kind: Certificate"), "{}", rendered.stderr);
        let strictly = ["apply", "--server-side", "--force-conflicts", "--dry-run=server", "--validate=strict", "-f-"];
        stage.cluster.kubectl(&strictly, &rendered.stdout).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_route_outlasts_its_service_in_both_deletion_modes_and_blocks_no_namespace() -> Result<()> {
    let mut stage = Stage::new("deletion", &[EXPOSE, DOMAIN, "--ingress-class=x"]).await?;
    for (how, while_down) in
        [(DeleteParams::background(), false), (DeleteParams::foreground(), false), (DeleteParams::foreground(), true)]
    {
        let mut held = exposed(json!({}));
        held["metadata"]["finalizers"] = json!(["example.com/cleanup"]);
        stage.put("Service", "web", held).await?;
        told(&stage, "web", "Ready").await?;
        stage.delete("Service", "web", &how).await?;
        // The collector takes its own finalizer off once it has dealt with every dependent.
        stage
            .when("Service", "web", |service| service["metadata"]["finalizers"] == json!(["example.com/cleanup"]))
            .await?;
        stage.settle(1).await?;
        for (kind, name) in [("Ingress", "web"), ("Secret", "cert-web-route")] {
            assert_eq!(stage.get(kind, name).await?["metadata"]["deletionTimestamp"], Value::Null);
        }
        stage.operator.take_if(|_| while_down);
        stage.edit("Service", "web", json!({"metadata": {"finalizers": null}})).await?;
        if while_down {
            stage.start()?;
        }
        stage.has_only(&KINDS, &["Secret/web-ca"]).await?;
    }
    stage.put("Service", "web", exposed(json!({}))).await?;
    told(&stage, "web", "Ready").await?;
    stage.operator = None;
    stage.cluster.kubectl(&["delete", "namespace", "deletion", "--timeout=3m"], "").await.map(drop)
}

#[tokio::test]
async fn a_mistake_is_an_event_that_names_it_and_the_route_stays() -> Result<()> {
    let stage = on_gateway("mistakes").await?;
    stage.put("Service", "web", service(json!({"core.openstack.org/ingress_create": "True"}))).await?;
    let route = stage.accept("HTTPRoute", "web").await?;
    let url = told(&stage, "web", "Ready").await?;

    let mut two_ports = service(json!({"core.openstack.org/ingress_create": "yes"}));
    two_ports["spec"]["ports"] =
        json!([{"name": "api", "port": 80, "targetPort": 8080}, {"name": "metrics", "port": 81}]);
    for (mistaken, cause) in [
        (service(json!({"evenkeel.dev/expose": "maybe"})), r#"evenkeel.dev/expose: write "true" or "false""#),
        (exposed(json!({"name": "My_Shop"})), "evenkeel.dev/expose-name: write a DNS label"),
        (two_ports, "the Service has several ports; name one of api, metrics"),
        (
            exposed(json!({"port": "https"})),
            "evenkeel.dev/expose-port: the Service has no such TCP port; write one of api",
        ),
        (exposed(json!({"tsl": "edge"})), "evenkeel.dev/expose-tsl: write one of"),
        (exposed(json!({"certificate": "absent"})), r#"Secret "absent" does not exist"#),
    ] {
        stage.put("Service", "web", mistaken).await?;
        stage.warned("web", cause).await?;
        assert_eq!(told(&stage, "web", "Stalled").await?, url);
    }
    stage.cluster.kubectl(&["delete", "gateway/mistakes", "-nedge"], "").await?;
    stage.put("Service", "web", service(json!({"core.openstack.org/ingress_create": "yes"}))).await?;
    stage.warned("web", "Gateway edge/mistakes does not exist").await?;
    stage.make_gateway().await?;
    assert_eq!(told(&stage, "web", "Ready").await?, url);
    let now = stage.get("HTTPRoute", "web").await?;
    assert_eq!([&now["metadata"]["uid"], &now["metadata"]["generation"]], [&route["metadata"]["uid"], &json!(1)]);
    Ok(())
}

#[tokio::test]
async fn with_no_back_end_or_no_crd_the_event_says_so_and_the_route_stays() -> Result<()> {
    let mut stage =
        Stage::on(Cluster::shared()?, "bare", "--namespace=bare", &[EXPOSE, DOMAIN, "--ingress-class=x"]).await?;
    stage.put("Service", "web", exposed(json!({}))).await?;
    let url = told(&stage, "web", "Ready").await?;
    stage.put("Service", "web", exposed(json!({"issuer": "acme"}))).await?;
    stage.warned("web", "Issuer/acme needs cert-manager").await?;
    stage.set_flag("--ingress-class", "")?;
    stage.warned("web", "start evenkeel with --gateway or --ingress-class").await?;
    assert_eq!(told(&stage, "web", "Stalled (NoBackend)").await?, url);
    stage.has_only(&["Ingress", "Secret"], &["Ingress/web", "Secret/cert-web-route", "Secret/web-ca"]).await
}

#[tokio::test]
async fn the_later_claim_on_a_host_waits_until_the_earlier_is_gone() -> Result<()> {
    let flags = [EXPOSE, DOMAIN, "--ingress-class=x"];
    let first = Stage::on(cluster().await?, "b-claim", "--selector=claims", &flags).await?;
    let second = first.beside(first.cluster.namespace("claim").await?);
    let mut labelled = exposed(json!({"tls": "plain"}));
    labelled["metadata"]["labels"] = json!({"claims": "yes"});
    first.put("Service", "a", labelled.clone()).await?;
    let url = told(&first, "a", "Ready").await?;
    second.put("Service", "a-b", labelled).await?;
    second.warned("a-b", "a-b-claim.apps.example.com belongs to an earlier Ingress in another namespace").await?;
    second.has_only(&KINDS, &[]).await?;

    // Leaving the shard is not being deleted.
    first.edit("Service", "a", json!({"metadata": {"labels": null}})).await?;
    first.settle(1).await?;
    first.has_only(&["Ingress", "ConfigMap"], &["Ingress/a", "ConfigMap/a-service-anchor"]).await?;
    first.delete("Ingress", "a", &Default::default()).await?;
    assert_eq!(told(&second, "a-b", "Ready").await?, url);
    Ok(())
}

#[tokio::test]
async fn a_deleted_authority_and_a_spoilt_certificate_are_restored() -> Result<()> {
    let stage = Stage::new("authority", &[EXPOSE, DOMAIN, "--ingress-class=x"]).await?;
    stage.put("Service", "web", exposed(json!({}))).await?;
    told(&stage, "web", "Ready").await?;
    let (authority, leaf) = (stage.get("Secret", "web-ca").await?, stage.get("Secret", "cert-web-route").await?);
    stage.delete("Secret", "web-ca", &Default::default()).await?;
    let restored = stage.when("Secret", "web-ca", |now| now["metadata"]["uid"] != authority["metadata"]["uid"]).await?;
    assert_eq!(restored["data"], authority["data"]);
    stage.edit("Secret", "cert-web-route", json!({"data": {"tls.key": "eA=="}})).await?;
    let restored = stage.when("Secret", "cert-web-route", |now| now["data"]["tls.key"] != "eA==").await?;
    assert_eq!(restored["data"], leaf["data"]);
    Ok(())
}

#[tokio::test]
async fn a_service_that_is_made_again_has_the_authority_that_its_clients_trust() -> Result<()> {
    let stage = Stage::new("made-again", &[EXPOSE, DOMAIN, "--ingress-class=x"]).await?;
    let mut bundles = Vec::new();
    for _ in 0..2 {
        stage.put("Service", "web", exposed(json!({}))).await?;
        told(&stage, "web", "Ready").await?;
        bundles.push(stage.get("ConfigMap", "web-ca").await?["data"].take());
        stage.delete("Service", "web", &Default::default()).await?;
        stage.has_only(&["Ingress", "ConfigMap"], &[]).await?;
        stage.settle(1).await?;
    }
    assert_eq!(bundles[0], bundles[1]);
    Ok(())
}

#[tokio::test]
async fn a_certificate_is_renewed_while_its_service_is_stalled() -> Result<()> {
    let stage = Stage::new("renewal", &[EXPOSE, DOMAIN, "--ingress-class=x"]).await?;
    stage.put("Service", "web", exposed(json!({"certificate-lifetime": "10s"}))).await?;
    told(&stage, "web", "Ready").await?;
    stage.put("Service", "web", exposed(json!({"port": "absent"}))).await?;
    told(&stage, "web", "Stalled").await?;
    let stalled = stage.get("Secret", "cert-web-route").await?;
    let renewed = stage.when("Secret", "cert-web-route", |now| now["data"] != stalled["data"]).await?;
    assert_eq!(renewed["metadata"]["annotations"], stalled["metadata"]["annotations"]);
    Ok(())
}

#[tokio::test]
async fn a_managed_kafkas_admin_server_uri_is_its_published_url() -> Result<()> {
    let fleet = Fleet::start(Path::new(EVENKEEL)).await?;
    for crds in [xtask::crds::STRIMZI, xtask::crds::ROUTE] {
        crds.install(&fleet.cluster).await?;
    }
    let _strimzi = xtask::fleet::strimzi::stand_in(&fleet.client);
    let flags = ["--operators=kafka", "--kafka-admin-image=admin:1", "--openshift"];
    let mut stage = Stage::on(fleet.cluster.clone(), "kafka", "--namespace=kafka", &flags).await?;
    let mut instance = json!({"spec": manifest(0)["spec"]});
    instance["metadata"]["finalizers"] = json!(["example.com/billing"]);
    stage.put("ManagedKafka", "k", instance).await?;
    stage.accept("Route", "k-admin-server").await?;
    let ready = stage.when("ManagedKafka", "k", |kafka| kafka["status"]["conditions"][0]["status"] == "True").await?;
    assert_eq!(ready["status"]["adminServerURI"], "https://admin-server-kafka-0.kafka.example.com");
    stage.assert_quiet_across_a_restart(1).await?;

    stage.delete("ManagedKafka", "k", &DeleteParams::foreground()).await?;
    let is_last = |kafka: &Value| kafka["metadata"]["finalizers"] == json!(["example.com/billing"]);
    evenkeel_testkit::eventually_within(std::time::Duration::from_secs(180), "the teardown", async || {
        stage.when("ManagedKafka", "k", is_last).await
    })
    .await?;
    assert_eq!(stage.get("Route", "k-admin-server").await?["metadata"]["deletionTimestamp"], Value::Null);
    stage.edit("ManagedKafka", "k", json!({"metadata": {"finalizers": null}})).await?;
    stage.has_only(&["Route"], &[]).await
}

#[test]
fn render_shows_no_private_key() -> Result<()> {
    let pair = key_pair()?;
    let mut web = exposed(json!({"certificate": "own"}));
    (web["apiVersion"], web["kind"], web["metadata"]["name"]) = ("v1".into(), "Service".into(), "web".into());
    let own = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "own"}, "stringData": pair});
    let rendered = evenkeel(&["render", "-f-", "--openshift", "--route-keys=inline", "-ojson"], format!("{web}{own}"))?;
    let objects: Value = serde_json::from_str(&rendered.stdout)?;
    assert_eq!(objects["items"][0]["stringData"]["tls.key"], "<private key>\n");
    assert_eq!(objects["items"][1]["spec"]["tls"]["key"], "<private key>\n");
    assert_eq!(objects["items"][1]["spec"]["tls"]["certificate"], pair["tls.crt"]);
    Ok(())
}
