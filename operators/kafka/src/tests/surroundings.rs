//! Nodes, routers and load balancers.

use super::*;

fn with_nodes(zones: &[&str], cpu: &str) -> Scene {
    let mut scene = Scene::new();
    scene.objects.extend(zones.iter().enumerate().map(|(index, zone)| {
        let labels = json!({"topology.kubernetes.io/zone": Some(zone).filter(|zone| !zone.is_empty())});
        let status = json!({"allocatable": {"cpu": cpu, "memory": "8Gi"}});
        json!({"kind": "Node", "metadata": {"name": index.to_string(), "labels": labels}, "status": status})
    }));
    scene
}

#[test]
fn brokers_have_racks_where_all_nodes_have_zones_and_keep_what_they_began_with() {
    let has_racks = |scene: &Scene| scene.child("k")["spec"]["kafka"]["rack"].is_object();
    assert_eq!(
        [["a", "b", "c"], ["a", "a", "a"], ["a", "b", ""]].map(|zones| has_racks(&with_nodes(&zones, "2"))),
        [true, false, false]
    );
    let mut scene = with_nodes(&["a", "b", "c"], "2").run();
    scene.remove(&["0", "1"]);
    assert!(has_racks(&scene) && scene.plan().verdict.is_ready());
}

#[test]
fn a_new_instance_that_cannot_fit_is_rejected() {
    assert!(with_nodes(&["a"; 3], "1500m").wants("Kafka/k"));
    let mut scene = with_nodes(&["a"; 3], "1490m");
    let plan = scene.plan();
    assert_eq!((plan.ready, plan.children.len()), ((Some(false), "Rejected"), 0));
    assert!(
        plan.verdict
            .message()
            .starts_with("the nodes cannot hold 3 brokers of 1 CPU and 4Gi and 3 controllers of 500m")
    );
    scene.resource["metadata"]["annotations"] = json!({"evenkeel.dev/assume-room": "true"});
    assert!(scene.wants("Kafka/k"));
}

#[test]
fn a_reserved_instance_holds_room_and_runs_nothing() {
    let (mut scene, real) = (Scene::new(), Scene::new().child("k-brokers"));
    let reserved = json!({"bf2.org/deployment": "reserved"});
    scene.resource["metadata"]["labels"] = reserved.clone();
    assert_eq!(
        Vec::from_iter(scene.plan().children.iter().map(name)),
        ["k-reserved-brokers", "k-reserved-controllers"]
    );
    let spec = scene.child("k-reserved-brokers")["spec"].take();
    assert_eq!(
        [&spec["replicas"], &spec["template"]["spec"]["containers"][0]["resources"]],
        [&json!(3), &real["spec"]["resources"]]
    );

    let mut scene = Scene::running();
    scene.resource["metadata"]["labels"] = reserved;
    assert!(scene.plan().verdict.is_stalled() && !scene.plan().prunes);
}

#[test]
fn behind_a_gateway_brokers_advertise_its_port_and_routes_lead_to_its_address() {
    let mut scene = Scene::new();
    (scene.fleet.admin_image, scene.fleet.exposure.backend) =
        (None, Some(Backend::Gateway { namespace: "edge".into(), name: "main".into() }));
    scene.objects.push(json!({
        "kind": "Gateway",
        "metadata": {"namespace": "edge", "name": "main"},
        "spec": {"listeners": [{"protocol": "HTTPS", "port": 443}, {"protocol": "TLS", "port": 8443, "tls": {"mode": "Passthrough"}}]},
        "status": {"addresses": [{"value": "edge.example.com"}]},
    }));
    let mut scene = scene.run();
    let port = |scene: &Scene| {
        scene.child("k")["spec"]["kafka"]["listeners"][0]["configuration"]["advertisedPortTemplate"].take()
    };
    assert_eq!([port(&scene), rights::task(&scene)["external"]["bootstrap"].take()], ["8443", "k.example.com:8443"]);
    let routes = scene.plan().status["routes"].take();
    assert_eq!(
        Vec::from_iter(items(&routes).iter().map(|route| &route["prefix"])),
        ["", "broker-0", "broker-1", "broker-2"]
    );
    assert_eq!(routes[0], json!({"name": "bootstrap", "prefix": "", "router": "edge.example.com"}));

    scene.live("main")["spec"]["listeners"][1]["hostname"] = json!("*.example.org");
    assert_eq!((scene.plan().verdict.reason(), port(&scene)), ("NoListener", json!("8443")));
}

#[test]
fn behind_load_balancers_brokers_advertise_names_that_the_users_certificate_has() {
    let mut scene = Scene::running();
    let advertised = |scene: &Scene| {
        scene.child("k")["spec"]["kafka"]["listeners"][0]["configuration"]["advertisedHostTemplate"].take()
    };
    assert_eq!(advertised(&scene), "broker-{nodeId}-k.example.com");
    scene.live("k")["status"]["listeners"] =
        json!([{"name": "external", "addresses": [{"host": "192.0.2.9", "port": 9094}]}]);
    scene.objects.extend((0..3).map(|id| {
        let status = json!({"loadBalancer": {"ingress": [{"ip": format!("192.0.2.{id}")}]}});
        json!({"kind": "Service", "metadata": {"name": format!("k-k-brokers-{id}")}, "status": status})
    }));
    assert_eq!(
        scene.plan().status["routes"][3],
        json!({"name": "broker-2", "prefix": "broker-2", "router": "192.0.2.2"})
    );
    scene.resource["spec"]["endpoint"]["tls"] = Value::Null;
    assert_eq!(advertised(&scene), Value::Null);
}
