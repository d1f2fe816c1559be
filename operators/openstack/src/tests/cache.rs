//! Who can reach memcached, and how.

use super::*;
use crate::memcached::Memcacheds;

fn plan(objects: &[Value]) -> evenkeel::Rehearsal {
    rehearse(&Memcacheds(settings()), &live("Memcached", "cache", json!({"spec": {}})), objects, &())
}

#[test]
fn clients_are_told_the_address_family_of_the_service() {
    for (families, server) in [
        (json!(["IPv4"]), "inet:cache-0.cache.ns.svc:11211"),
        (json!(["IPv6"]), "inet6:[cache-0.cache.ns.svc]:11211"),
        (json!(["IPv4", "IPv6"]), "inet:cache-0.cache.ns.svc:11211"),
    ] {
        let status = plan(&[live("Service", "cache", json!({"spec": {"ipFamilies": families}}))]).status;
        assert_eq!(
            [&status["serverListWithInet"][0], &status["serverList"][0]],
            [server, "cache-0.cache.ns.svc:11211"]
        );
    }
}

#[test]
fn with_tls_it_has_no_plain_port_and_no_client_is_told_of_one() {
    let objects = objects(json!({}));
    let command = objects["StatefulSet/memcached"]["spec"]["template"]["spec"]["containers"][0]["command"].to_string();
    assert!(command.contains("--port=11212") && !command.contains("11211"), "{command}");
    assert!(!files(&objects["Secret/glance-default-single-config-data"]).contains("memcached_servers"));
}

#[test]
fn only_its_namespace_is_let_in_unless_someone_elses_policy_decides() {
    let ours = |selector: Value, direction: &str| {
        let theirs =
            live("NetworkPolicy", "theirs", json!({"spec": {"podSelector": selector, "policyTypes": [direction]}}));
        plan(&[theirs]).children.into_iter().find(|child| child["kind"] == "NetworkPolicy")
    };
    let requirement =
        |operator: &str| json!({"matchExpressions": [{"key": "app", "operator": operator, "values": ["memcached"]}]});
    for (selector, direction, is_made) in [
        (json!({}), "Ingress", false),
        (json!({}), "Egress", true),
        (json!({"matchLabels": {"app": "memcached"}}), "Ingress", false),
        (json!({"matchLabels": {"app": "web"}}), "Ingress", true),
        (requirement("In"), "Ingress", false),
        (requirement("NotIn"), "Ingress", true),
    ] {
        assert_eq!(ours(selector.clone(), direction).is_some(), is_made, "{selector} {direction}");
    }
    let rules = ours(json!({}), "Egress").unwrap()["spec"]["ingress"].take();
    assert_eq!(rules[0], json!({"from": [{"podSelector": {}}]}));
    assert_eq!([&rules[1]["ports"][0]["endPort"], &rules[1]["ports"][1]["port"]], [11210, 11213]);
}
