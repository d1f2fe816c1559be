//! The plan tier.

mod cache;
mod catalog_model;
mod deletion;
mod faults;
mod former_users;
mod galera;
mod galera_faults;
mod inputs;
mod mariadb_model;
mod model;
mod sections;
mod services;
mod twin;

use std::collections::BTreeMap;

use evenkeel::{Engine, Rendering, rehearse};
use evenkeel_blocks::exposure::{Backend, RouteKeys};
use evenkeel_blocks::json::merge;
use serde_json::{Value, json};

use crate::{OpenStack, ini};

fn settings() -> OpenStack {
    let mut settings = OpenStack::default();
    (settings.exposure.backend, settings.exposure.domain) =
        (Some(Backend::Route(RouteKeys::Referenced)), Some("example.com".into()));
    settings
}

fn plane(more: Value) -> Value {
    let mut spec = json!({
        "secret": "osp-secret",
        "galera": {"templates": {"openstack": {"storageRequest": "1Gi"}}},
        "memcached": {"templates": {"memcached": {}}},
        "keystone": {},
        "glance": {"template": {"storage": {"storageRequest": "1Gi"}, "glanceAPIs": {"default": {"type": "single"}}}},
    });
    merge(&mut spec, &more);
    let metadata = json!({"name": "cloud", "namespace": "ns"});
    json!({
        "apiVersion": "core.openstack.org/v1beta1",
        "kind": "OpenStackControlPlane",
        "metadata": metadata,
        "spec": spec,
    })
}

fn render_with(settings: &OpenStack, resource: &Value) -> Vec<Rendering> {
    settings.clone().add_to(Engine::default()).render(std::slice::from_ref(resource)).expect("the plans settle")
}

fn objects_with(settings: &OpenStack, more: Value) -> BTreeMap<String, Value> {
    let all = render_with(settings, &plane(more));
    assert_eq!(all.iter().find_map(|rendering| rendering.stall.clone()), None);
    let title = |object: &Value| format!("{}/{}", object["kind"], object["metadata"]["name"]).replace('"', "");
    all.into_iter().flat_map(|rendering| rendering.children).map(|object| (title(&object), object)).collect()
}

fn objects(more: Value) -> BTreeMap<String, Value> {
    objects_with(&settings(), more)
}

/// All the files in a Secret, one after another.
fn files(secret: &Value) -> String {
    let secret: k8s_openapi::api::core::v1::Secret = serde_json::from_value(secret.clone()).unwrap();
    secret.data.unwrap().into_values().map(|file| String::from_utf8(file.0).unwrap()).collect()
}

/// A live object of one of our kinds, which is ready.
fn live(kind: &str, name: &str, more: Value) -> Value {
    let mut object = json!({
        "kind": kind,
        "metadata": {"name": name, "namespace": "ns"},
        "status": {"conditions": [{"type": "Ready", "status": "True"}]},
    });
    merge(&mut object, &more);
    object
}

fn secret(name: &str, values: Value) -> Value {
    json!({"kind": "Secret", "metadata": {"name": name}, "stringData": values})
}

fn glance(template: Value) -> Value {
    json!({"glance": {"template": template}})
}

fn keystone_route(spec: Value) -> Value {
    json!({"keystone": {"apiOverride": {"route": {"spec": spec}}}})
}

/// A workload restarts when its template or one of the files in its Secret changes.
#[test]
fn golden_objects() {
    let lines = objects(json!({"placement": {}})).into_iter().map(|(title, mut object)| {
        object["metadata"]["annotations"].as_object_mut().map(|annotations| annotations.remove("evenkeel.dev/intent"));
        format!("{title} {object}\n")
    });
    insta::assert_snapshot!(lines.collect::<String>());
}

#[test]
fn each_tls_setting_gives_a_route_that_agrees_with_its_pod() {
    let off = json!({"enabled": false});
    for (more, termination, pod_has_certificate) in [
        (json!({}), json!("reencrypt"), true),
        (json!({"tls": {"podLevel": off}}), json!("edge"), false),
        (json!({"tls": {"ingress": off}}), Value::Null, false),
        (keystone_route(json!({"tls": {"termination": "edge"}})), json!("edge"), false),
        (keystone_route(json!({"tls": {"termination": "passthrough"}})), json!("passthrough"), true),
    ] {
        let objects = objects(more);
        assert_eq!(objects["Route/keystone-public"]["spec"]["tls"]["termination"], termination);
        let spec = &objects["KeystoneAPI/keystone"]["spec"];
        assert_eq!(spec["tls"]["api"]["public"]["secretName"].is_string(), pod_has_certificate);
        let scheme = if termination.is_null() { "http" } else { "https" };
        assert_eq!(
            spec["override"]["service"]["public"]["endpointURL"],
            format!("{scheme}://keystone-public-ns.example.com")
        );
    }
}

#[test]
fn a_route_override_wins_and_an_inline_key_moves_to_a_secret() {
    let tls = json!({"certificate": "CERT", "key": "KEY", "insecureEdgeTerminationPolicy": "None"});
    let objects = objects(keystone_route(json!({"host": "id.example.org", "wildcardPolicy": "None", "tls": tls})));
    let spec = &objects["Route/keystone-public"]["spec"];
    assert_eq!(
        [&spec["host"], &spec["wildcardPolicy"], &spec["tls"]["insecureEdgeTerminationPolicy"]],
        ["id.example.org", "None", "None"]
    );
    assert_eq!(
        [&spec["tls"]["key"], &spec["tls"]["externalCertificate"]["name"]],
        [&Value::Null, &json!("cert-keystone-public-route")]
    );
}

#[test]
fn images_come_from_the_spec_or_the_variable_and_openshift_picks_the_ids() {
    let mut settings = OpenStack { openshift: true, ..settings() };
    for name in ["KEYSTONE_API", "GLANCE_API"] {
        settings.images.insert(format!("RELATED_IMAGE_{name}_IMAGE_URL_DEFAULT"), "mirror/x:1".into());
    }
    let objects = objects_with(&settings, glance(json!({"containerImage": "own:1"})));
    let [keystone, glance] = ["Deployment/keystone", "StatefulSet/glance-default-single"]
        .map(|name| &objects[name]["spec"]["template"]["spec"]);
    assert_eq!([&keystone["containers"][0]["image"], &glance["containers"][0]["image"]], ["mirror/x:1", "own:1"]);
    assert!(glance["securityContext"]["runAsUser"].is_null() && glance["securityContext"]["fsGroup"].is_null());
}

#[test]
fn what_would_lose_data_or_weaken_security_is_refused_by_field() {
    let api = |api: Value| glance(json!({"glanceAPIs": {"default": api}}));
    let beside_the_images =
        json!([{"extraVol": [{"mounts": [{"name": "x", "mountPath": "/var/lib/glance/staging"}]}]}]);
    let over_ours = json!([{"extraVol": [{"volumes": [{"name": "config-data", "emptyDir": {}}]}]}]);
    for (more, cause) in [
        (json!({"galera": {"templates": {"openstack": {"replicas": 2}}}}), "spec.replicas: write 1, 3, 5, 7 or 9"),
        (json!({"keystone": {"enabled": false}}), "spec.keystone: glance needs it"),
        (json!({"keystone": {"template": {"tls": "yes"}}}), "spec.keystone.template.tls: write an object"),
        (json!({"keystone": {"template": {"region": "a\nb"}}}), "spec.region"),
        (json!({"keystone": {"template": {"defaultConfigOverwrite": {"../x": ""}}}}), "spec.defaultConfigOverwrite"),
        (
            json!({"memcached": {"templates": {"memcached": {"tls": {"mtls": {"sslVerifyMode": "Require"}}}}}}),
            "spec.tls.mtls",
        ),
        (
            json!({"tls": {"ingress": {"cert": {"duration": "1h", "renewBefore": "2h"}}}}),
            "spec.tls.ingress.cert.renewBefore",
        ),
        (json!({"extraMounts": over_ours}), "spec.extraMounts: the name \"config-data\" is in use"),
        (keystone_route(json!({"tls": {"key": "KEY"}})), "spec.keystone.apiOverride.route.spec.tls: give both"),
        (api(json!({"type": "split"})), "cannot share a file back end"),
        (api(json!({"type": "edge"})), "spec.keystoneEndpoint"),
        (api(json!({"storage": {"external": true}})), "images would be lost"),
        (glance(json!({"storage": {"external": true}, "extraMounts": beside_the_images})), "images would be lost"),
        (glance(json!({"glanceAPIs": {"a".repeat(40): {}}, "keystoneEndpoint": "default"})), "choose a shorter name"),
    ] {
        let stalls: Vec<String> =
            render_with(&settings(), &plane(more)).into_iter().filter_map(|rendering| rendering.stall).collect();
        assert!(stalls.iter().any(|stall| stall.contains(cause)), "{cause}: {stalls:?}");
    }
}

#[test]
fn fields_with_no_effect_are_named() {
    let (on, own) = (json!({"enabled": true}), json!({"tls": {"secretName": "own"}}));
    let more = json!({"applicationCredential": on, "glance": {"apiOverride": own, "applicationCredential": on}});
    let named: Vec<String> =
        render_with(&settings(), &plane(more)).into_iter().flat_map(|rendering| rendering.unsupported).collect();
    assert_eq!(named, ["spec.glance.applicationCredential", "spec.glance.apiOverride"]);
}

#[test]
fn fields_that_ask_for_nothing_are_not_named() {
    let more = json!({
        "ironic": {"enabled": false, "template": {"secret": "osp-secret"}},
        "redis": {"templates": {"redis": {"replicas": 1}}},
        "galera": {"templates": {"openstack": {"logToDisk": false}}},
        "glance": {"template": {"quotas": {"imageCountTotal": 0}, "glanceAPIs": {"default": {"preserveJobs": false}}}},
    });
    let named = |more: Value| -> Vec<String> {
        render_with(&settings(), &plane(more)).into_iter().flat_map(|rendering| rendering.unsupported).collect()
    };
    assert_eq!(named(more), [""; 0]);
    assert_eq!(named(glance(json!({"quotas": {"imageCountTotal": 5}}))), ["spec.quotas"]);
}

#[test]
fn every_job_asks_a_mesh_for_a_sidecar_that_ends_with_it() {
    let objects = objects(json!({}));
    let jobs = ["Job/keystone-db-sync", "Job/keystone-bootstrap", "Job/glance-db-sync"].map(|job| &objects[job]);
    let timed = ["CronJob/keystone-cron", "CronJob/glance-db-purge"].map(|cron| &objects[cron]["spec"]["jobTemplate"]);
    for job in jobs.into_iter().chain(timed) {
        assert_eq!(job["spec"]["template"]["metadata"]["annotations"]["sidecar.istio.io/nativeSidecar"], "true");
    }
}

#[test]
fn a_held_api_makes_its_services_and_a_standalone_glance_is_never_held() {
    let mut api = objects(json!({})).remove("GlanceAPI/glance-default-single").unwrap();
    assert_eq!(api["metadata"]["annotations"][crate::checks::HOLD], Value::Null);
    api["metadata"]["annotations"][crate::checks::HOLD] = "true".into();
    let secret = json!({"kind": "Secret", "metadata": {"name": "osp-secret"}, "stringData": {"GlancePassword": "x"}});
    let plan = rehearse(&crate::glance::api::GlanceApis(settings()), &api, &[secret], &());
    assert_eq!(plan.children.iter().map(|child| &child["kind"]).collect::<Vec<_>>(), ["Service"; 3]);
    assert_eq!(
        (plan.conditions["CreateServiceReady"], plan.conditions["DeploymentReady"], plan.prunes),
        (Some(true), None, false)
    );
}

#[test]
fn a_lone_manifest_shows_its_workloads() {
    let all = objects(json!({}));
    for (manifest, workload) in [
        ("KeystoneAPI/keystone", "Deployment"),
        ("Glance/glance", "StatefulSet"),
        ("GlanceAPI/glance-default-single", "StatefulSet"),
    ] {
        let mut lone = all[manifest].clone();
        lone["metadata"] = json!({"name": lone["metadata"]["name"]});
        let renderings = render_with(&settings(), &lone);
        assert!(renderings.iter().flat_map(|r| &r.children).any(|child| child["kind"] == workload), "{manifest}");
        assert_eq!(renderings.into_iter().find_map(|rendering| rendering.stall), None);
    }
}

#[test]
fn the_users_resources_and_volumes_arrive_as_written() {
    let (resources, volume) = (json!({"limits": {"cpu": 2}, "new": 1}), json!({"name": "z", "new": {"size": 1}}));
    let mounts = json!([{"extraVol": [{"volumes": [volume]}]}]);
    let objects = objects(json!({"keystone": {"template": {"resources": resources, "extraMounts": mounts}}}));
    let pod = &objects["Deployment/keystone"]["spec"]["template"]["spec"];
    assert!(pod["containers"][0]["resources"] == resources && pod["volumes"].as_array().unwrap().contains(&volume));
}

#[test]
fn a_placeholder_becomes_text_and_an_unknown_one_stays() {
    let variables = BTreeMap::from([("P", r#" a$b" "#)]);
    assert_eq!(
        ini::expand("key = {{ .P }}\nurl = x/{{.P}}/{{ .Q }} {{\n", &variables),
        "key = \" a\\$b\" \"\nurl = x/ a\\$b\" /{{ .Q }} {{\n"
    );
}

#[test]
fn an_empty_selector_opts_out_and_a_load_balancer_has_no_route_to_override() {
    let public = json!({"service": {"public": {"spec": {"type": "LoadBalancer"}}}});
    let mut more = glance(json!({"glanceAPIs": {"default": {"nodeSelector": {}, "override": public}}}));
    more["nodeSelector"] = json!({"role": "control"});
    more["glance"]["apiOverrides"] = json!({"default": {"tls": {"secretName": "own"}}});
    assert_eq!(render_with(&settings(), &plane(more.clone()))[0].unsupported, ["spec.glance.apiOverrides.default"]);
    let objects = objects(more);
    let selector = |name: &str| &objects[name]["spec"]["template"]["spec"]["nodeSelector"]["role"];
    assert_eq!(
        [selector("Deployment/keystone"), selector("StatefulSet/glance-default-single")],
        [&json!("control"), &Value::Null]
    );
    let annotations = &objects["Service/glance-default-public"]["metadata"]["annotations"];
    assert_eq!(annotations["dnsmasq.network.openstack.org/hostname"], "glance-default-public.ns.svc");
}
