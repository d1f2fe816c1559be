//! What each section's child is given.

use super::*;
use crate::control_plane::ControlPlanes;
use crate::kinds::{GLANCE, MEMCACHED};

fn everything() -> Value {
    let mut spec = json!({
        "storageClass": "local",
        "notificationsBus": {"cluster": "notes"},
        "rabbitmq": {"templates": {"rabbitmq": {"replicas": 3}}},
        "redis": {"enabled": true, "templates": {"designate-redis": {}}},
        "ovn": {"template": {
            "ovnDBCluster": {"north": {"storageRequest": "1Gi"}, "south": {"dbType": "SB", "storageRequest": "1Gi"}},
            "ovnController": {"nicMappings": {"datacentre": "eth1"}},
        }},
        "telemetry": {"template": {"autoscaling": {"enabled": true}, "metricStorage": {"enabled": true, "monitoringStack": {}}}},
    });
    for section in [
        "dns",
        "placement",
        "cinder",
        "neutron",
        "nova",
        "heat",
        "ironic",
        "manila",
        "horizon",
        "barbican",
        "octavia",
        "designate",
        "swift",
        "watcher",
    ] {
        spec[section] = json!({"enabled": true});
    }
    spec
}

/// A change here changes the resources of upstream's operators, and so may restart their pods.
#[test]
fn golden_children_of_upstreams_kinds() {
    let renderings = render_with(&settings(), &plane(everything()));
    assert_eq!(
        Vec::from_iter(renderings.iter().flat_map(|rendering| rendering.stall.iter().chain(&rendering.unsupported))),
        [""; 0]
    );
    let ours = Vec::from_iter(settings().add_to(Engine::default()).kinds().map(|kind| kind.to_string()));
    let is_upstreams = |child: &&Value| {
        child["apiVersion"].to_string().contains("openstack.org") && !ours.iter().any(|kind| child["kind"] == *kind)
    };
    let line = |child: &Value| format!("{}/{} {}\n", child["kind"], child["metadata"]["name"], child["spec"]);
    insta::assert_snapshot!(renderings[0].children.iter().filter(is_upstreams).map(line).collect::<String>());
}

#[test]
fn children_have_what_upstreams_operators_crash_or_wait_without() {
    let objects = objects(everything());
    for (child, path, value) in [
        ("Nova/nova", "/metadataServiceTemplate/enabled", json!(true)),
        ("Nova/nova", "/cellTemplates/cell0/noVNCProxyServiceTemplate/enabled", json!(false)),
        ("Nova/nova", "/cellTemplates/cell1/noVNCProxyServiceTemplate/enabled", json!(true)),
        ("Nova/nova", "/cellTemplates/cell1/metadataServiceTemplate/enabled", json!(false)),
        ("Nova/nova", "/cellTemplates/cell0/messagingBus/cluster", json!("rabbitmq")),
        ("Nova/nova", "/cellTemplates/cell1/messagingBus/cluster", json!("rabbitmq-cell1")),
        ("Nova/nova", "/messagingBus/cluster", json!("rabbitmq")),
        ("Cinder/cinder", "/messagingBus/cluster", json!("rabbitmq")),
        ("NeutronAPI/neutron", "/messagingBus/cluster", json!("rabbitmq")),
        ("Heat/heat", "/messagingBus/cluster", json!("rabbitmq")),
        ("Cinder/cinder", "/dbPurge/schedule", json!("1 0 * * *")),
        ("Heat/heat", "/dbPurge/schedule", json!("1 0 * * *")),
        ("DNSMasq/dns", "/options/0", json!({"key": "local", "values": ["/ns.svc/"]})),
    ] {
        assert_eq!(objects[child]["spec"].pointer(path), Some(&value), "{child} {path}");
    }
    assert!(objects["Cinder/cinder"]["spec"]["cinderBackup"].is_object());
}

#[test]
fn the_users_value_wins_and_then_an_older_fields_and_then_the_control_planes() {
    let cluster = |template: Value| {
        let cinder = objects(json!({"messagingBus": {"cluster": "shared"}, "cinder": {"template": template}}))
            .remove("Cinder/cinder");
        let spec = cinder.unwrap()["spec"].take();
        assert_eq!(spec["rabbitMqClusterName"], Value::Null);
        spec["messagingBus"]["cluster"].clone()
    };
    assert_eq!(cluster(json!({"messagingBus": {"cluster": "own"}, "rabbitMqClusterName": "old"})), "own");
    assert_eq!(cluster(json!({"rabbitMqClusterName": "old"})), "old");
    assert_eq!(cluster(json!({})), "shared");
}

#[test]
fn a_kind_that_upstream_serves_gets_its_image_and_its_webhooks_defaults() {
    let engine = settings().add_to(Engine::default()).without(GLANCE).without(MEMCACHED);
    let children = engine.render(&[plane(json!({}))]).unwrap().remove(0).children;
    let spec = |kind: &str| children.iter().find(|child| child["kind"] == kind).unwrap()["spec"].clone();
    assert_eq!(
        spec("Memcached")["containerImage"],
        "quay.io/podified-antelope-centos9/openstack-memcached:current-podified"
    );
    assert_eq!([&spec("Glance")["keystoneEndpoint"], &spec("Glance")["dbPurge"]["schedule"]], ["default", "1 0 * * *"]);
    assert_eq!(spec("Galera")["containerImage"], "localhost/evenkeel/mariadb:1");
}

#[test]
fn tls_that_an_ingress_cannot_route_is_refused_before_anything_is_made() {
    let mut settings = settings();
    settings.exposure.backend = Some(Backend::Ingress { class: "nginx".into() });
    let refused = rehearse(&ControlPlanes(settings.clone()), &plane(json!({})), &[plane(json!({}))], &());
    assert!(refused.verdict.message().starts_with("spec.keystone.apiOverride.route.spec.tls.termination: an Ingress"));
    assert!(refused.children.is_empty() && !refused.prunes);

    let edge = json!({"route": {"spec": {"tls": {"termination": "edge"}}}});
    let second = json!({"keystoneEndpoint": "default", "glanceAPIs": {"unrouted": {"type": "single"}}});
    let more =
        json!({"keystone": {"apiOverride": edge}, "glance": {"apiOverrides": {"default": edge}, "template": second}});
    assert!(objects_with(&settings, more).contains_key("Ingress/glance-default-public"));
}

#[test]
fn a_gateway_cuts_no_request_short_and_a_route_allows_each_services_own_silence() {
    let timeout = |name: &str| {
        objects(everything())[name]["metadata"]["annotations"]["haproxy.router.openshift.io/timeout"].clone()
    };
    assert_eq!(["Route/keystone-public", "Route/heat-api-public"].map(timeout), ["60s", "600s"]);
    let mut settings = settings();
    settings.exposure.backend = Some(Backend::Gateway { namespace: "edge".into(), name: "main".into() });
    let route = objects_with(&settings, json!({})).remove("HTTPRoute/glance-default-public").unwrap();
    assert_eq!(route["spec"]["rules"][0]["timeouts"]["request"], "0s");
}
