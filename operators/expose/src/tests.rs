//! The plan tier.

use evenkeel::{Rehearsal, rehearse};
use evenkeel_blocks::exposure::{Backend, RouteKeys};
use serde_json::{Value, json};

use crate::Expose;

struct Scene {
    operator: Expose,
    service: Value,
    objects: Vec<Value>,
}

impl Scene {
    fn new(backend: Backend) -> Self {
        let mut operator = Expose::default();
        (operator.exposure.backend, operator.exposure.domain) = (Some(backend), Some("apps.example.com".into()));
        let metadata = json!({"name": "web", "namespace": "shop", "annotations": {"evenkeel.dev/expose": "true"}});
        let service = json!({"metadata": metadata, "spec": {"ports": [{"name": "api", "port": 80}]}});
        Self { operator, service, objects: Vec::new() }
    }

    fn route() -> Self {
        Self::new(Backend::Route(RouteKeys::Referenced))
    }

    fn ingress() -> Self {
        Self::new(Backend::Ingress { class: "nginx".into() })
    }

    fn gateway(listeners: Value) -> Self {
        let mut scene = Self::new(Backend::Gateway { namespace: "edge".into(), name: "main".into() });
        scene.objects.push(json!({"kind": "Gateway", "metadata": {"name": "main"}, "spec": {"listeners": listeners}}));
        scene
    }

    fn with(mut self, suffix: &str, value: &str) -> Self {
        self.service["metadata"]["annotations"][format!("evenkeel.dev/expose-{suffix}")] = value.into();
        self
    }

    fn plan(&self) -> Rehearsal {
        rehearse(&self.operator, &self.service, &self.objects, &())
    }

    /// Makes what the plan wants live, until it wants no more.
    fn converged(mut self) -> Self {
        let given = self.objects.clone();
        for _ in 0..4 {
            self.objects = [given.clone(), self.plan().children].concat();
        }
        self
    }

    fn child(&self, kind: &str) -> Value {
        self.plan().children.into_iter().find(|child| child["kind"] == kind).unwrap_or_default()
    }

    fn stall(&self) -> String {
        let plan = self.plan();
        assert!(plan.verdict.is_stalled() && !plan.children.iter().any(|c| c["kind"].to_string().contains("Route")));
        plan.verdict.message().to_owned()
    }
}

fn listener(name: &str, protocol: &str, port: u16, hostname: Option<&str>) -> Value {
    let everyone = json!({"namespaces": {"from": "All"}});
    json!({"name": name, "protocol": protocol, "port": port, "hostname": hostname, "allowedRoutes": everyone})
}

#[test]
fn golden_children() {
    let gateway = Scene::gateway(json!([listener("https", "HTTPS", 443, None)]));
    let scenes = [gateway.with("tls", "reencrypt"), Scene::route().with("tls", "reencrypt"), Scene::ingress()];
    let lines =
        scenes.into_iter().flat_map(|scene| scene.converged().plan().children).map(|child| format!("{child}\n"));
    insta::assert_snapshot!(lines.collect::<String>());
}

#[test]
fn a_long_host_is_shortened_in_a_way_that_never_changes() {
    let host = |scene: Scene, last: &str| scene.with("name", &("a".repeat(62) + last)).child("Route")["spec"].take();
    let label = format!("{}-56f094ed", "a".repeat(54));
    assert_eq!(host(Scene::route(), "a")["host"], format!("{label}.apps.example.com"));
    assert_ne!(host(Scene::route(), "a")["host"], host(Scene::route(), "b")["host"]);
    let mut generated = Scene::route();
    generated.operator.exposure.domain = None;
    let spec = host(generated, "a");
    assert_eq!([&spec["host"], &spec["subdomain"]], [&Value::Null, &json!(label)]);
}

#[test]
fn a_route_is_made_anew_to_get_a_generated_host() {
    let mut scene = Scene::route().converged();
    scene.operator.exposure.domain = None;
    assert!(scene.child("Route").is_null() && !scene.plan().held.contains(&"Route/web".to_owned()));
}

#[test]
fn the_most_exact_listener_that_admits_us_gives_the_scheme_and_port() {
    let mut private = listener("private", "HTTPS", 443, Some("web-shop.apps.example.com"));
    private["allowedRoutes"] = Value::Null;
    let plain = listener("plain", "HTTP", 8080, None);
    let listeners = json!([
        plain,
        private,
        listener("any", "HTTPS", 443, None),
        listener("other", "HTTPS", 443, Some("*.example.org")),
        listener("apps", "HTTPS", 8443, Some("*.apps.example.com")),
    ]);
    let address = |scene: &Scene| scene.child("HTTPRoute")["metadata"]["annotations"]["evenkeel.dev/address"].take();
    assert_eq!(address(&Scene::gateway(listeners.clone())), "https://web-shop.apps.example.com:8443");
    assert_eq!(address(&Scene::gateway(json!([plain]))), "http://web-shop.apps.example.com:8080");

    let mut once_encrypted = Scene::gateway(listeners).converged();
    once_encrypted.objects[0]["spec"]["listeners"] = json!([plain]);
    assert!(once_encrypted.stall().contains("has no HTTPS listener"));
    assert!(once_encrypted.plan().held.contains(&"HTTPRoute/web".to_owned()));
}

#[test]
fn a_host_that_the_https_listeners_do_not_cover_is_not_served_in_the_clear_unasked() {
    let listeners = json!([listener("plain", "HTTP", 80, None), listener("tls", "HTTPS", 443, Some("*.example.org"))]);
    assert!(Scene::gateway(listeners.clone()).stall().contains("has no HTTPS listener"));
    assert!(Scene::gateway(listeners.clone()).with("tls", "plain").child("HTTPRoute").is_object());

    let mut working = Scene::gateway(json!([listeners[0]])).converged();
    working.objects[0]["spec"]["listeners"] = listeners;
    assert_eq!(working.child("HTTPRoute")["spec"]["parentRefs"][0]["sectionName"], "plain");
}

#[test]
fn a_certificates_secret_with_bytes_that_are_not_text_is_refused_by_key() {
    for key in ["tls.crt", "tls.key", "ca.crt"] {
        // The ends of a certificate's and a key's first line, and then the bytes 0x30 0x82 0xff.
        let mut data = json!({"tls.crt": "QkVHSU4gQ0VSVElGSUNBVEUtLS0tLQ==", "tls.key": "UFJJVkFURSBLRVktLS0tLQ=="});
        data[key] = "MIL/".into();
        let mut scene = Scene::route().with("certificate", "own");
        scene.objects.push(json!({"kind": "Secret", "metadata": {"name": "own"}, "data": data}));
        assert!(scene.stall().contains(&format!("{key} of Secret \"own\" is not UTF-8")), "{}", scene.stall());
    }
}

#[test]
fn what_a_back_end_cannot_do_is_refused_and_never_weakened() {
    let plain_only = || Scene::gateway(json!([listener("plain", "HTTP", 80, None)]));
    for (scene, cause) in [
        (Scene::ingress().with("tls", "passthrough").converged(), "an Ingress can neither"),
        (Scene::ingress().with("tls", "reencrypt").converged(), "an Ingress can neither"),
        (plain_only().with("tls", "edge"), "has no HTTPS listener"),
        (plain_only().with("tls", "passthrough").converged(), "has no TLS Passthrough listener"),
        (plain_only().with("certificate", "own"), "needs a ListenerSet"),
        (Scene::route().with("tls", "plain").with("certificate", "own"), "shows no certificate"),
        (Scene::route().with("issuer", "ca").with("certificate-lifetime", "10m"), "at least 1h"),
    ] {
        assert!(scene.stall().contains(cause) && scene.child("Ingress").is_null(), "{}", scene.stall());
    }
    assert_eq!(Scene::ingress().with("timeout", "5s").plan().unsupported.len(), 1);
}

#[test]
fn a_timeout_of_zero_is_none_or_the_longest_that_a_router_has() {
    assert!(
        json!(Scene::gateway(json!([listener("https", "HTTPS", 443, None)])).with("timeout", "0s").plan().children)
            .to_string()
            .contains(r#"{"request":"0s"}"#)
    );
    assert!(json!(Scene::route().with("timeout", "0s").plan().children).to_string().contains("86400s"));
}

#[test]
fn bad_values_name_their_annotation() {
    for (suffix, value) in [
        ("host", "https://shop.example.com"),
        ("host", "10.0.0.1"),
        ("host", "*.example.com"),
        ("timeout", "60"),
        ("timeout", "-5s"),
        ("timeout", "25h"),
        ("timeout", "99999999999999999999d"),
        ("tls", "on"),
        ("issuer", "Vault/x"),
        ("certificate", "other/secret"),
        ("certificate-lifetime", "1s"),
        ("ca-lifetime", "1y"),
        ("labels", "a=b"),
        ("backend-ca", "ca"),
    ] {
        let stall = Scene::route().with(suffix, value).stall();
        assert!(stall.starts_with(&format!("evenkeel.dev/expose-{suffix}: ")), "{stall}");
    }
    assert!(Scene::route().with("annotations", r#"{"evenkeel.dev/owner": "x"}"#).stall().contains("evenkeel's own"));
}

#[test]
fn the_port_is_the_only_one_or_the_named_one_or_the_services_namesake() {
    let port = |named: &str, ports: Value| {
        let mut scene = Scene::route().with("port", named);
        scene.service["spec"]["ports"] = ports;
        scene.child("Route")["spec"]["port"]["targetPort"].take()
    };
    let [api, web] = [("api", 80), ("web", 81)].map(|(name, port)| json!({"name": name, "port": port}));
    assert_eq!(port("", json!([api, {"name": "dns", "port": 53, "protocol": "UDP"}])), "api");
    assert_eq!(port("", json!([api, web])), "web");
    assert_eq!([port("api", json!([api, web])), port("80", json!([api, web]))], ["api", "api"]);
}

#[test]
fn only_an_earlier_route_for_the_whole_host_on_our_router_is_a_rival() {
    let rival = |class: &str, path: &str, made: &str| {
        let rules = json!([{"host": "web-shop.apps.example.com", "http": {"paths": [{"path": path}]}}]);
        let metadata = json!({"namespace": "shop", "name": "theirs", "creationTimestamp": made});
        json!({"kind": "Ingress", "metadata": metadata, "spec": {"ingressClassName": class, "rules": rules}})
    };
    let reason = |rival: Value| {
        let mut scene = Scene::ingress().with("tls", "plain").converged();
        scene.objects[0]["metadata"]["creationTimestamp"] = "2026".into();
        scene.objects.push(rival);
        scene.plan().verdict.reason()
    };
    assert_eq!(reason(rival("nginx", "/", "2025")), "HostTaken");
    for harmless in [rival("nginx", "/", "2027"), rival("other", "/", "2025"), rival("nginx", "/.well-known/x", "2025")]
    {
        assert_eq!(reason(harmless), "Ready");
    }
}

#[test]
fn a_new_listener_takes_no_working_route_unless_it_is_sure_to_serve_it() {
    let section = |first: Value, added: Value, status: Value| {
        let mut scene = Scene::gateway(json!([first])).converged();
        (scene.objects[0]["spec"]["listeners"], scene.objects[0]["status"]) = (json!([added, first]), status);
        scene.child("HTTPRoute")["spec"]["parentRefs"][0]["sectionName"].take()
    };
    let (https, http) = (listener("old", "HTTPS", 443, None), listener("old", "HTTP", 80, None));
    let exact = |port: u16| listener("new", "HTTPS", port, Some("*.apps.example.com"));
    let mut selective = exact(443);
    selective["allowedRoutes"]["namespaces"]["from"] = "Selector".into();
    let broken = json!({"listeners": [{"name": "new", "conditions": [{"type": "ResolvedRefs", "status": "False"}]}]});
    for first in [https.clone(), http] {
        assert_eq!(section(first.clone(), exact(443), Value::Null), "new");
        assert_eq!(
            [section(first.clone(), selective.clone(), Value::Null), section(first, exact(443), broken.clone())],
            ["old"; 2]
        );
    }
    assert_eq!(section(https, exact(8443), Value::Null), "old");
}

#[test]
fn a_move_to_another_back_end_keeps_the_encryption() {
    let mut scene = Scene::gateway(json!([listener("plain", "HTTP", 80, None)]));
    scene.objects.extend(Scene::ingress().converged().objects);
    assert!(scene.stall().contains("has no HTTPS listener"));
}

#[test]
fn choosing_the_generated_host_keeps_the_route_and_a_dead_url_is_withdrawn() {
    let mut scene = Scene::route().with("name", "shop");
    scene.operator.exposure.domain = None;
    let mut scene = scene.converged().with("host", "shop-shop.apps.example.com");
    scene.objects[0]["spec"]["host"] = "shop-shop.apps.example.com".into();
    scene.service["metadata"]["annotations"]["evenkeel.dev/url"] = "https://shop-shop.apps.example.com".into();
    assert_eq!(
        [&scene.child("Route")["metadata"]["name"], &scene.plan().status["url"]],
        ["shop", "https://shop-shop.apps.example.com"]
    );
    scene.objects.clear();
    assert_eq!(scene.plan().status["url"], Value::Null);
}
