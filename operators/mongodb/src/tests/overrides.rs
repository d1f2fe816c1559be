//! What `spec.statefulSet` says arrives, or is refused by name.

use super::*;
use crate::stateful_set_json::named;

/// A set that does not exist yet.
pub fn fresh(spec: Value) -> Scene {
    let mut scene = Scene { resource: resource(3), objects: Vec::new(), report: Report::default() };
    scene.objects.push(secret("password", "password", "pw"));
    evenkeel_blocks::json::merge(&mut scene.resource["spec"], &spec);
    scene
}

pub fn with_pod(pod: Value) -> Value {
    json!({"statefulSet": {"spec": {"template": {"spec": pod}}}})
}

fn with_mongod(mut mongod: Value) -> Value {
    mongod["name"] = json!("mongod");
    with_pod(json!({"containers": [mongod]}))
}

/// The last StatefulSet of a plan that has nothing to complain of.
pub fn stateful_set(scene: &Scene) -> Value {
    let plan = scene.plan();
    assert_eq!((plan.children.is_empty(), &plan.unsupported[..]), (false, &[][..]), "{}", plan.verdict.message());
    child(&plan, "StatefulSet").clone()
}

pub fn pod(spec: Value) -> Value {
    stateful_set(&fresh(spec))["spec"]["template"]["spec"].take()
}

pub fn mongod(spec: Value) -> Value {
    pod(spec)["containers"][0].take()
}

#[track_caller]
pub fn assert_refused(scene: &Scene, message: &str) {
    let plan = scene.plan();
    assert!(plan.verdict.is_stalled() && plan.verdict.message().contains(message), "{}", plan.verdict.message());
    assert!(plan.children.is_empty());
}

fn claims(set: &Value) -> Value {
    let claims = set["spec"]["volumeClaimTemplates"].as_array().unwrap().iter();
    claims.map(|claim| json!([claim["metadata"]["name"], claim["spec"]["resources"]["requests"]["storage"]])).collect()
}

#[test]
fn limits_and_requests_are_each_replaced_whole_and_ours_give_way() {
    let resources = |theirs: Value| mongod(with_mongod(json!({"resources": theirs})))["resources"].take();
    assert_eq!(
        resources(json!({"limits": {"memory": "2Gi"}})),
        json!({"limits": {"memory": "2Gi"}, "requests": {"cpu": "100m", "memory": "400M"}})
    );
    assert_eq!(
        resources(json!({"requests": {"cpu": "2"}})),
        json!({"limits": {"cpu": "2", "memory": "500M"}, "requests": {"cpu": "2"}})
    );
    assert_eq!(resources(json!({"limits": {"memory": "250M"}}))["requests"]["memory"], "250M");
    assert_eq!(resources(json!({"limits": {}}))["limits"]["cpu"], Value::Null);
    assert_eq!(resources(json!({"limits": {"cpu": 0.5}, "requests": {"cpu": 0.25}})).as_object().unwrap().len(), 2);
    let cache = json!({"additionalMongodConfig": {"storage.wiredTiger.engineConfig.cacheSizeGB": 2}});
    assert_eq!(mongod(cache)["resources"]["limits"]["memory"], "5120Mi");
}

#[test]
fn no_default_of_ours_contradicts_the_override() {
    let probe = json!({"exec": {"command": ["true"]}});
    assert_eq!(mongod(with_mongod(json!({"startupProbe": probe})))["startupProbe"], probe);
    let timing = json!({"periodSeconds": 3});
    let slow = mongod(with_mongod(json!({"livenessProbe": timing, "readinessProbe": timing, "image": ""})));
    assert_eq!(slow["livenessProbe"], json!({"periodSeconds": 3, "tcpSocket": {"port": 27017}}));
    let ours = &mongod(json!({}))["readinessProbe"]["exec"];
    assert_eq!(slow["readinessProbe"], json!({"periodSeconds": 3, "timeoutSeconds": 10, "exec": ours}));
    let privileged = mongod(with_mongod(json!({"securityContext": {"privileged": true}})));
    assert_eq!(privileged["securityContext"]["allowPrivilegeEscalation"], Value::Null);

    let apart = json!({"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "zone"}]});
    let pod = pod(with_pod(json!({
        "affinity": {"podAntiAffinity": apart},
        "initContainers": [{"name": "chown", "image": "busybox", "securityContext": {"runAsUser": 0}}],
        "readinessGates": [{"conditionType": "example.com/balanced"}],
        "serviceAccountName": "vault",
        "hostNetwork": true,
    })));
    assert_eq!(pod["affinity"]["podAntiAffinity"], apart);
    assert_eq!(pod["initContainers"][0]["securityContext"]["runAsNonRoot"], false);
    assert_eq!(pod["readinessGates"], json!([{"conditionType": "example.com/balanced"}]));
    assert_eq!(
        [&pod["automountServiceAccountToken"], &pod["dnsPolicy"]],
        [&json!(null), &json!("ClusterFirstWithHostNet")]
    );
}

#[test]
fn without_an_fs_group_mongod_can_still_read_its_secrets() {
    let pod = pod(with_pod(json!({"securityContext": {"runAsUser": 1000}})));
    assert_eq!(pod["securityContext"], json!({"runAsUser": 1000}));
    assert_eq!(
        ["keyfile-secret", "tls"].map(|name| &named(&pod["volumes"], name)["secret"]["defaultMode"]),
        [0o444; 2]
    );
}

#[test]
fn a_volume_that_happens_to_have_one_of_our_names_leaves_ours_in_place() {
    let sidecar = json!({"name": "side", "image": "side:1", "volumeMounts": [{"name": "config", "mountPath": "/c"}]});
    let theirs = json!({"name": "config", "configMap": {"name": "side"}});
    let pod = pod(with_pod(json!({"containers": [sidecar], "volumes": [theirs]})));
    assert_eq!(*named(&pod["volumes"], "config"), theirs);
    assert!(named(&pod["volumes"], "evenkeel-config")["downwardAPI"].is_object());
    assert_eq!(named(&pod["containers"][0]["volumeMounts"], "evenkeel-config")["mountPath"], "/etc/mongod/config");
}

#[test]
fn the_service_and_the_budget_follow_the_selector_and_mongods_ports_arrive() {
    let mut spec = with_mongod(json!({"ports": [{"name": "debug", "containerPort": 9000}]}));
    spec["statefulSet"]["spec"]["selector"] = json!({"matchLabels": {"app": "shop"}});
    let mut scene = fresh(spec);
    let (plan, set) = (scene.plan(), stateful_set(&scene));
    assert_eq!(child(&plan, "Service")["spec"]["selector"], json!({"app": "shop"}));
    assert_eq!(child(&plan, "PodDisruptionBudget")["spec"]["selector"], set["spec"]["selector"]);
    assert_eq!(named(&set["spec"]["template"]["spec"]["containers"][0]["ports"], "debug")["containerPort"], 9000);
    scene.objects.push(set.clone());
    assert_eq!(stateful_set(&scene)["spec"]["template"], set["spec"]["template"], "another port is not mongod's");
}

#[test]
fn an_override_that_could_not_run_is_refused_by_name() {
    let mount = |name: &str, path: &str| with_mongod(json!({"volumeMounts": [{"name": name, "mountPath": path}]}));
    let shared = json!({"name": "data-volume", "persistentVolumeClaim": {"claimName": "one"}});
    for (spec, message) in [
        (
            with_mongod(json!({"resources": {"limits": {"cpu": 1}, "requests": {"cpu": 2}}})),
            "requests.cpu: it is above",
        ),
        (with_mongod(json!({"resources": {"limits": {"memory": "2GB"}}})), "limits.memory: write an amount"),
        (with_mongod(json!({"env": [{"name": "POD_NAME", "value": "x"}]})), "[mongod].env[POD_NAME]: it holds"),
        (with_mongod(json!({"env": [{"name": "N", "value": 1}]})), "containers[0].env[0].value: write text"),
        (with_mongod(json!({"ports": [{"name": "mongodb", "containerPort": 1}]})), "mongod listens on 27017"),
        (with_mongod(json!({"image": "docker.io/library/mongo:7.0"})), "spec.version: mongod's image in"),
        (mount("healthstatus", "/health"), "volumeMounts[/health]: the pod has no volume \"healthstatus\""),
        (mount("tmp", "/var/lib/tls/ca"), "volumeMounts[/var/lib/tls/ca]: the operator's own files"),
        (with_pod(json!({"securityContext": {"runAsUser": 0, "runAsNonRoot": true}})), "runAsNonRoot forbids"),
        (with_pod(json!({"restartPolicy": "Never"})), "restartPolicy: write Always"),
        (with_pod(json!({"tolerations": {}})), "tolerations: write a list"),
        (with_pod(json!({"volumes": [shared]})), "volumes[data-volume]: every member would"),
        (json!({"statefulSet": {"spec": {"template": {"metadata": {"labels": {"app": "x"}}}}}}), "labels[app]: the"),
    ] {
        assert_refused(&fresh(spec), message);
    }
}

#[test]
fn only_a_field_whose_loss_matters_is_reported() {
    let mut spec = with_pod(json!({
        "containers": [{"name": "mongodb-agent", "resources": {"limits": {"cpu": 1}}}, {"name": "mongod", "args": [""]}],
        "initContainers": [{"name": "mongod-posthook", "resources": {"limits": {"cpu": 1}}}],
    }));
    let quiet = json!({
        "agent": {"logLevel": "DEBUG", "logFile": "/dev/stdout", "maxLogFileDurationHours": 1},
        "security": {"authentication": {"agentMode": "SCRAM", "agentCertificateSecretRef": {"name": "agent"}}},
        "statefulSet": {"spec": {"podManagementPolicy": "OrderedReady", "updateStrategy": {"type": "RollingUpdate"}}},
    });
    evenkeel_blocks::json::merge(&mut spec, &quiet);
    let mut scene = fresh(spec);
    scene.resource["spec"]["users"][0]["scramCredentialsSecretName"] = json!("my-scram");
    let set = stateful_set(&scene);

    let theirs = &mut scene.resource["spec"]["statefulSet"]["spec"];
    theirs["updateStrategy"]["rollingUpdate"] = json!({"partition": 2});
    theirs["template"]["spec"]["nodeSelectors"] = json!({"disk": "fast"});
    let plan = scene.plan();
    let fields = ["updateStrategy", "template.spec.nodeSelectors"];
    assert_eq!(plan.unsupported, fields.map(|field| format!("spec.statefulSet.spec.{field}")));
    assert_eq!(*child(&plan, "StatefulSet"), set);
}

fn logging() -> Value {
    json!({"agent": {"systemLog": {"destination": "file", "path": "/var/log/mongodb/mongod.log"}}})
}

#[test]
fn logs_get_a_claim_only_in_a_new_set_that_writes_them_and_a_set_keeps_the_claims_that_it_has() {
    let with = |spec: Value, live: Option<Value>| {
        let mut scene = fresh(spec);
        scene.objects.extend(live);
        stateful_set(&scene)
    };
    let (plain, logged) = (with(json!({}), None), with(logging(), None));
    let kept = |volume: &str| json!({"kind": "PersistentVolumeClaim", "metadata": {"name": format!("{volume}-db-0")}});
    for set in [&logged, &with(json!({}), Some(logged.clone())), &with(json!({}), Some(kept("logs-volume")))] {
        assert_eq!(claims(set), json!([["data-volume", "10G"], ["logs-volume", "2G"]]));
    }
    for set in [&plain, &with(logging(), Some(plain.clone())), &with(logging(), Some(kept("data-volume")))] {
        assert_eq!(claims(set), json!([["data-volume", "10G"]]));
        assert!(named(&set["spec"]["template"]["spec"]["volumes"], "logs-volume")["emptyDir"].is_object());
    }
}

#[test]
fn a_volume_or_a_claim_of_the_users_replaces_our_claim() {
    let logs = with_pod(json!({"volumes": [{"name": "logs-volume", "emptyDir": {}}]}));
    assert_eq!(claims(&stateful_set(&fresh(logs.clone()))), json!([["data-volume", "10G"]]));
    let mut running = fresh(logs);
    running.objects.push(stateful_set(&fresh(logging())));
    assert_eq!(claims(&stateful_set(&running)), json!([["data-volume", "10G"]]));

    let mut own = with_mongod(json!({"volumeMounts": [{"name": "fast", "mountPath": "/data/"}]}));
    own["statefulSet"]["spec"]["volumeClaimTemplates"] =
        json!([{"metadata": {"name": "fast"}, "spec": {"resources": {"requests": {"storage": "1T"}}}}]);
    assert_eq!(claims(&stateful_set(&fresh(own))), json!([["fast", "1T"]]));
}

#[test]
fn a_set_never_loses_sight_of_the_claims_that_hold_its_data() {
    let volume = json!({"name": "data-volume", "emptyDir": {}});
    let with_volume = |live: Value| {
        let mut scene = fresh(with_pod(json!({"volumes": [volume]})));
        scene.objects.push(live);
        scene
    };
    let mut live = stateful_set(&fresh(json!({})));
    assert_refused(&with_volume(live.clone()), "the set would lose sight of its data");

    // Upstream makes both, and Kubernetes then mounts the claim.
    live["spec"]["template"]["spec"]["volumes"].as_array_mut().unwrap().push(volume.clone());
    let kept = json!({"kind": "PersistentVolumeClaim", "metadata": {"name": "data-volume-db-0"}});
    for plan in [with_volume(live).plan(), with_volume(kept).plan()] {
        assert_eq!(claims(child(&plan, "StatefulSet"))[0], json!(["data-volume", "10G"]));
        assert!(plan.unsupported[0].ends_with("volumes[data-volume] (the set has claims of that name)"));
    }
}

#[test]
fn arbiters_get_the_overrides_claims_and_live_ones_keep_theirs() {
    let large =
        json!([{"metadata": {"name": "data-volume"}, "spec": {"resources": {"requests": {"storage": "20Gi"}}}}]);
    let mut scene = Scene::new(3, 3);
    scene.resource["spec"]["arbiters"] = json!(1);
    let small = stateful_set(&scene);
    scene.resource["spec"]["statefulSet"] = json!({"spec": {"volumeClaimTemplates": large}});
    assert_eq!(claims(&stateful_set(&scene)), json!([["data-volume", "20Gi"]]));
    scene.objects.push(small);
    assert_eq!(claims(&stateful_set(&scene)), json!([["data-volume", "1G"]]));
}
