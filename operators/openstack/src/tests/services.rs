//! What Keystone, Glance and Placement make of their options.

use super::*;
use crate::placement::Placements;

const S3: &str = "[DEFAULT]\nenabled_backends = bucket:s3";

fn pod<'a>(objects: &'a BTreeMap<String, Value>, workload: &str) -> &'a Value {
    &objects[workload]["spec"]["template"]["spec"]
}

#[test]
fn several_replicas_get_a_budget_and_are_spread_over_nodes_and_zones() {
    let three = json!({"template": {"replicas": 3}});
    let api = json!({"template": {"customServiceConfig": S3, "glanceAPIs": {"default": {"replicas": 3}}}});
    let instances = |name: &str| json!({"templates": {name: {"replicas": 3}}});
    let objects = objects(
        json!({"keystone": three, "placement": three, "glance": api, "galera": instances("openstack"), "memcached": instances("memcached")}),
    );
    for workload in [
        "Deployment/keystone",
        "Deployment/placement",
        "StatefulSet/glance-default-single",
        "StatefulSet/memcached",
        "StatefulSet/openstack-galera",
    ] {
        let budget = &objects[&format!("PodDisruptionBudget/{}", workload.split_once('/').unwrap().1)]["spec"];
        assert_eq!(
            (&budget["selector"], &budget["maxUnavailable"]),
            (&objects[workload]["spec"]["selector"], &json!(1))
        );
        assert!(pod(&objects, workload)["affinity"].to_string().contains("topology.kubernetes.io/zone"), "{workload}");
    }
    assert!(!super::objects(json!({})).keys().any(|title| title.starts_with("PodDisruptionBudget")));
}

#[test]
fn a_topology_takes_the_place_of_our_spreading() {
    let constraint = json!({"maxSkew": 1, "topologyKey": "rack", "whenUnsatisfiable": "DoNotSchedule"});
    let mut topology = live("Topology", "racks", json!({"spec": {"topologySpreadConstraints": [constraint]}}));
    topology["apiVersion"] = "topology.openstack.org/v1beta1".into();
    let renderings = settings()
        .add_to(Engine::default())
        .render(&[plane(json!({"topologyRef": {"name": "racks"}})), topology])
        .unwrap();
    let keystone = renderings
        .iter()
        .flat_map(|rendering| &rendering.children)
        .find(|child| child["kind"] == "Deployment")
        .unwrap();
    let pod = &keystone["spec"]["template"]["spec"];
    assert_eq!(
        (&pod["topologySpreadConstraints"][0]["labelSelector"], &pod["affinity"]),
        (&keystone["spec"]["selector"], &Value::Null)
    );
}

#[test]
fn each_back_end_gets_what_upstream_gives_it() {
    let with = |backend: &str| {
        objects(glance(json!({"customServiceConfig": format!("[DEFAULT]\nenabled_backends = a:{backend}")})))
    };
    let config = |backend: &str| files(&with(backend)["Secret/glance-default-single-config-data"]);
    assert!(config("rbd").contains("image_conversion") && !config("s3").contains("image_conversion"));
    let is_privileged = |backend: &str| pod(&with(backend), "StatefulSet/glance-default-single")["hostPID"] == true;
    assert_eq!(["cinder", "rbd", "s3", "swift"].map(is_privileged), [true, false, false, false]);
}

#[test]
fn the_image_cache_has_a_claim_and_two_cron_jobs_for_each_replica() {
    let objects = objects(glance(
        json!({"customServiceConfig": S3, "imageCache": {"size": "2G"}, "glanceAPIs": {"default": {"replicas": 2}}}),
    ));
    let claims = &objects["StatefulSet/glance-default-single"]["spec"]["volumeClaimTemplates"];
    assert_eq!([&claims[0]["metadata"]["name"], &claims[1]["metadata"]["name"]], ["glance", "glance-cache"]);
    assert_eq!(objects.keys().filter(|title| title.starts_with("CronJob/glance-default-single-")).count(), 4);
    assert!(
        objects["CronJob/glance-default-single-1-pruner"].to_string().contains("glance-cache-glance-default-single-1")
    );
    assert!(files(&objects["Secret/glance-default-single-config-data"]).contains("2000000000"));
}

#[test]
fn notifications_go_to_the_bus_by_the_login_that_infra_operator_gives() {
    let objects = objects(json!({"notificationsBus": {"cluster": "notes", "vhost": "audit"}}));
    for (transport, config) in
        [("keystone-keystone-transport", "keystone"), ("glance-glance-transport", "glance-default-single")]
    {
        assert_eq!(
            objects[&format!("TransportURL/{transport}")]["spec"],
            json!({"rabbitmqClusterName": "notes", "vhost": "audit"})
        );
        let config = files(&objects[&format!("Secret/{config}-config-data")]);
        assert!(
            config.contains(&format!("<transport_url from Secret/rabbitmq-transport-url-{transport}>")),
            "{config}"
        );
    }
}

#[test]
fn a_lone_glance_may_name_its_bus_by_the_older_field() {
    let mut lone = objects(json!({}))["Glance/glance"].clone();
    (lone["metadata"], lone["spec"]["notificationBusInstance"]) = (json!({"name": "glance"}), json!("notes"));
    let mut children = render_with(&settings(), &lone).into_iter().flat_map(|rendering| rendering.children);
    let transport = children.find(|child| child["kind"] == "TransportURL").unwrap();
    assert_eq!(transport["spec"]["rabbitmqClusterName"], "notes");
}

#[test]
fn an_external_keystone_runs_nothing_and_must_be_one_that_can_be_verified() {
    let external = |url: &str| {
        let service = json!({"internal": {"endpointURL": url}, "public": {"endpointURL": url}});
        json!({"keystone": {"template": {"externalKeystoneAPI": true, "override": {"service": service}}}})
    };
    let objects = objects(external("https://id.example.org"));
    assert!(!objects.keys().any(|title| title.starts_with("Deployment/") || title.contains("keystone-public")));
    assert!(files(&objects["Secret/glance-default-single-config-data"]).contains("https://id.example.org"));
    let stall = render_with(&settings(), &plane(external("http://id.example.org")))
        .into_iter()
        .filter_map(|rendering| rendering.stall);
    assert!(stall.into_iter().any(|stall| stall.contains("write the other Keystone's https URL")));
}

#[test]
fn placement_names_the_field_that_it_cannot_use() {
    for (more, cause) in [
        (json!({"databaseInstance": ""}), "spec.databaseInstance"),
        (json!({"defaultConfigOverwrite": {"placement.conf": ""}}), "spec.defaultConfigOverwrite"),
        (json!({"customServiceConfig": "debug = true"}), "spec.customServiceConfig: line 1"),
        (json!({}), r#"spec.secret: Secret "words" has no key "PlacementPassword""#),
    ] {
        let mut placement =
            live("PlacementAPI", "placement", json!({"spec": {"secret": "words", "databaseInstance": "db"}}));
        merge(&mut placement["spec"], &more);
        let verdict = rehearse(&Placements(settings()), &placement, &[secret("words", json!({}))], &()).verdict;
        assert!(verdict.message().starts_with(cause), "{verdict:?}");
    }
}
