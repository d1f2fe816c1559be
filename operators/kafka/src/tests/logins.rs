//! Who may connect, and what crosses the network.

use super::*;

/// A running instance with no OAuth and no certificate of its own, whose authority Strimzi has made.
fn scram() -> Scene {
    let mut scene = Scene::new();
    let spec = &mut scene.resource["spec"];
    (spec["oauth"], spec["endpoint"]["tls"]) = (Value::Null, Value::Null);
    let files = json!({"ca.crt": pem("NEW"), "ca-2026.crt": pem("OLD"), "ca.password": "not for clients"});
    scene.objects.push(json!({"kind": "Secret", "metadata": {"name": "k-cluster-ca-cert"}, "stringData": files}));
    scene.run()
}

fn connection(scene: &Scene, key: &str) -> Option<String> {
    let encoded = scene.child("k-connection")["data"][key].as_str()?.to_owned();
    String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).ok()
}

fn logins(scene: &Scene) -> Vec<Value> {
    let listeners = scene.child("k")["spec"]["kafka"]["listeners"].take();
    items(&listeners).iter().map(|listener| json!([listener["tls"], listener["authentication"]["type"]])).collect()
}

#[test]
fn a_pool_that_runs_unspread_is_restarted_only_together_with_its_logins() {
    let mut scene = scram();
    scene.resource["spec"]["allowAnonymous"] = json!(true);
    let mut scene = scene.run();
    let pods = |scene: &Scene| scene.child("k-controllers")["spec"]["template"].get("pod").cloned();
    let spread = pods(&scene);
    assert!(spread.as_ref().is_some_and(|pod| pod["affinity"].is_object()));
    scene.live("k-controllers")["spec"]["template"] = Value::Null;
    assert_eq!(pods(&scene), None);
    scene.resource["spec"]["allowAnonymous"] = json!(false);
    assert_eq!(pods(&scene), spread);
}

#[test]
fn every_listener_needs_a_login_unless_the_manifest_says_otherwise() {
    let mut scene = scram();
    assert_eq!(logins(&scene), vec![json!([true, "scram-sha-512"]); 2]);
    assert!(scene.child("k")["spec"]["entityOperator"]["userOperator"].is_object());
    let source = &scene.child("k-scram-user")["spec"]["authentication"]["password"]["valueFrom"]["secretKeyRef"];
    assert_eq!(*source, json!({"name": "k-scram-password", "key": "password"}));

    scene.resource["spec"]["allowAnonymous"] = json!(true);
    assert_eq!(logins(&scene), vec![json!([true, null]); 2]);
    assert!(!scene.wants("KafkaUser/k-scram-user") && scene.wants("Deployment/k-admin-server"));

    let mut scene = Scene::new();
    assert_eq!(logins(&scene), vec![json!([true, "custom"]); 2]);
    scene.resource["spec"]["allowAnonymous"] = json!(true);
    assert!(scene.plan().verdict.message().starts_with("spec.allowAnonymous: spec.oauth asks for a login"));
}

#[test]
fn one_secret_has_all_that_a_client_needs() {
    let mut scene = scram();
    scene.live("k-scram-password")["data"]["password"] = json!(BASE64_STANDARD.encode("a\"b\né"));
    assert_eq!(connection(&scene, "ca.crt"), Some(pem("OLD") + &pem("NEW")));
    let expected = [
        "bootstrap.servers=k-kafka-bootstrap.ns.svc:9095",
        "security.protocol=SASL_SSL",
        "sasl.mechanism=SCRAM-SHA-512",
        r#"sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username="k-scram-user" password="a\\042b\\012\u00e9";"#,
        "ssl.truststore.type=PEM",
        &format!("ssl.truststore.certificates={}", (pem("OLD") + &pem("NEW")).replace('\n', "\\n")),
    ];
    assert_eq!(connection(&scene, "internal.properties").unwrap().lines().collect::<Vec<_>>(), expected);

    let bootstrap = |scene: &Scene| connection(scene, "bootstrap.servers").unwrap();
    assert_eq!(bootstrap(&scene), "k.example.com:9094");
    let address = json!({"host": "2001:db8::1", "port": 9094});
    scene.live("k")["status"]["listeners"] = json!([{"name": "external", "addresses": [address]}]);
    assert_eq!(bootstrap(&scene), "[2001:db8::1]:9094");
    let scene = &mut scene.run();
    assert_eq!(bootstrap(scene), "[2001:db8::1]:9094", "it stands while Strimzi reports no listener");

    let chain = pem("LEAF") + "-----BEGIN PRIVATE KEY-----\nx\n-----END PRIVATE KEY-----\n" + &pem("ISSUER");
    scene.resource["spec"]["endpoint"]["tls"] = json!({"cert": chain, "key": "KEY"});
    assert_eq!((bootstrap(scene), connection(scene, "ca.crt")), ("k.example.com:9094".into(), Some(pem("ISSUER"))));
    scene.fleet.exposure.backend = Some(Backend::Route(RouteKeys::Referenced));
    assert_eq!(bootstrap(scene), "k.example.com:443");
}

#[test]
fn it_is_not_ready_before_a_client_can_verify_the_brokers() {
    let mut scene = scram();
    assert_eq!(scene.plan().ready, (Some(true), "Ready"));
    scene.remove(&["k-cluster-ca-cert", "k-connection"]);
    assert_eq!((scene.plan().verdict.reason(), connection(&scene, "client.properties")), ("AuthorityPending", None));
}

#[test]
fn an_open_instance_is_closed_along_with_its_canary_and_admin_server() {
    let mut scene = scram();
    scene.resource["spec"]["allowAnonymous"] = json!(true);
    let mut scene = scene.run();
    scene.resource["spec"]["allowAnonymous"] = json!(false);
    let plan = scene.plan();
    assert!(plan.prunes && !scene.wants("Deployment/k-canary"), "the canary that has no login goes");
    assert!(!json!([plan.children, plan.held]).to_string().contains("admin-server"));

    let canary = scene.run().child("k-canary").to_string();
    assert!(canary.contains("SCRAM-SHA-512") && canary.contains("k-connection"), "{canary}");
}

#[test]
fn the_issuer_is_reached_only_by_https() {
    for field in ["jwksEndpointURI", "tokenEndpointURI"] {
        for url in ["http://sso.example.com", "sso.example.com", " http://x", "ééééé"] {
            let mut scene = Scene::new();
            scene.resource["spec"]["oauth"][field] = json!(url);
            assert!(scene.plan().verdict.message().starts_with(&format!("spec.oauth.{field}: write an https URL")));
        }
    }
}

#[test]
fn tokens_are_encrypted_all_the_way_to_the_admin_server() {
    let mut scene = Scene::running();
    assert_eq!(scene.plan().status["adminServerURI"], "https://k-admin-server.ns.svc:8443");
    scene.fleet.exposure.backend = Some(Backend::Ingress { class: "nginx".into() });
    assert!(!scene.wants("Ingress/k-admin-server"));

    scene.fleet.exposure.backend = Some(Backend::Route(RouteKeys::Referenced));
    let ending = |scene: &Scene| {
        let route = scene.plan().children.into_iter().find(|child| child["kind"] == "Route").unwrap();
        json!([route["spec"]["tls"]["termination"], route["spec"]["port"]["targetPort"]])
    };
    assert_eq!(ending(&scene), json!(["reencrypt", "https"]));

    // Pods that have yet to get their certificate stay reachable.
    for object in scene.objects.iter_mut().filter(|object| object["metadata"]["name"] == "k-admin-server") {
        object.pointer_mut("/spec/template/spec/containers/0/env").map(Value::take);
        object.pointer_mut("/spec/ports/0/port").map(|port| std::mem::replace(port, json!(8080)));
    }
    assert_eq!(ending(&scene), json!(["edge", "http"]));
}
