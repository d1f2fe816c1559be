//! The plan tier: from a resource and what was observed to a plan, with no cluster.

mod advice;
pub mod authority;
mod clients;
mod dead_ends;
mod faults;
mod keys;
mod model;
mod moves;
mod nodes;
mod options;
mod outside;
mod overrides;
mod ports;
mod prometheus;
mod recovery;
mod releases;
mod reloading;
mod scale;
mod twin;
mod write_concern;

use evenkeel::{Rehearsal, rehearse};
use serde_json::{Value, json};

use crate::MongoDb;
use crate::report::{Account, Answer, Compatibility, Config, ConfigMember, ProbeFailure, Report, State};
use crate::series::Series;
use crate::spec::Role;

fn resource(members: u32) -> Value {
    let user =
        json!({"name": "app", "passwordSecretRef": {"name": "password"}, "roles": [{"name": "read", "db": "shop"}]});
    json!({
        "metadata": {"name": "db", "namespace": "ns"},
        "spec": {"type": "ReplicaSet", "members": members, "version": "8.0.23", "users": [user]},
    })
}

fn secret(name: &str, key: &str, value: &str) -> Value {
    json!({"kind": "Secret", "metadata": {"name": name}, "stringData": {key: value}})
}

fn host(ordinal: u32) -> String {
    format!("db-{ordinal}.db-svc.ns.svc.cluster.local:27017")
}

/// A healthy set with member 0 as its primary, which each test then disturbs.
struct Scene {
    resource: Value,
    objects: Vec<Value>,
    report: Report,
}

impl Scene {
    fn new(pods: u32, members: u32) -> Self {
        let container = json!({"name": "mongod", "ports": [{"name": "mongodb", "containerPort": 27017}]});
        let spec = json!({"replicas": pods, "template": {"spec": {"containers": [container]}}});
        let stateful_set = json!({"kind": "StatefulSet", "metadata": {"name": "db"}, "spec": spec});
        let pod = |ordinal: u32| {
            let conditions = json!([{"type": "evenkeel.dev/member", "status": "True"}]);
            let status =
                json!({"containerStatuses": [{"name": "mongod", "state": {"running": {}}}], "conditions": conditions});
            let spec = json!({"readinessGates": [{"conditionType": "evenkeel.dev/member"}]});
            json!({"kind": "Pod", "metadata": {"name": format!("db-{ordinal}")}, "spec": spec, "status": status})
        };
        let controls =
            json!({"kind": "ConfigMap", "metadata": {"name": "db-controls"}, "data": {"tls-mode": "disabled"}});
        let fixed =
            [secret("password", "password", "pw"), secret("db-keyfile", "keyfile", "the/key"), stateful_set, controls];

        let listed = (0..members)
            .map(|ordinal| ConfigMember { host: host(ordinal), votes: true, priority: 1.0, ..ConfigMember::default() })
            .collect();
        let config = Config { term: 1, version: 1, members: listed, settings: Value::Null, committed: true };
        let answer = |ordinal: u32| Answer {
            version: "8.0.23".to_owned(),
            state: [State::Primary, State::Secondary, State::Other]
                [usize::from(ordinal > 0) + usize::from(ordinal >= members)],
            term: 1,
            config: Some(config.clone()),
            ..Answer::default()
        };
        let account = Account {
            name: "app".to_owned(),
            db: "admin".to_owned(),
            roles: [Role { name: "read".to_owned(), db: "shop".to_owned() }].into(),
            mechanisms: ["SCRAM-SHA-256".to_owned()].into(),
            // It is stored in mongod, so its recipe must never change.
            password_digest: Some(evenkeel::keyed_digest(b"the/key", b"admin.app\0pw")),
        };
        let report = Report {
            nodes: (0..pods).map(|ordinal| (ordinal, Ok(answer(ordinal)))).collect(),
            users: Some(vec![account]),
            roles: Some(Vec::new()),
            ..Report::default()
        };
        Self { resource: resource(members), objects: fixed.into_iter().chain((0..pods).map(pod)).collect(), report }
    }

    fn answer(&mut self, ordinal: u32) -> &mut Answer {
        self.report.nodes.get_mut(&ordinal).unwrap().as_mut().unwrap()
    }

    fn plan(&self) -> Rehearsal {
        rehearse(&MongoDb::default(), &self.resource, &self.objects, &self.report)
    }
}

fn child<'a>(plan: &'a Rehearsal, kind: &str) -> &'a Value {
    plan.children.iter().rfind(|child| child["kind"] == kind).unwrap()
}

/// A change to the pod template in this snapshot needs a new revision, or an upgrade would restart every set.
#[test]
fn golden_children() {
    let plan = Scene::new(3, 3).plan();
    assert_eq!((plan.step, plan.gates.len(), plan.held.len()), (None, 0, 0));
    insta::assert_snapshot!(serde_saphyr::to_string_multiple(&[plan.children, vec![plan.status]].concat()).unwrap());
}

#[test]
fn size_and_users_are_not_in_the_pod_template() {
    let mut other = Scene::new(5, 5);
    other.resource["spec"]["users"] = json!([]);
    let template = |scene: Scene| child(&scene.plan(), "StatefulSet")["spec"]["template"].clone();
    assert_eq!(template(other), template(Scene::new(3, 3)));
}

#[test]
fn status_counts_pods_and_members_apart() {
    let plan = Scene::new(5, 4).plan();
    assert_eq!([&plan.status["currentStatefulSetReplicas"], &plan.status["currentMongoDBMembers"]], [5, 4]);
    assert_eq!(
        (&child(&plan, "StatefulSet")["spec"]["replicas"], plan.gates.clone()),
        (&json!(4), [("db-4".to_owned(), false)].into())
    );
}

#[test]
fn a_pod_stays_until_its_removal_is_committed_by_the_current_primary() {
    let replicas = |scene: &Scene| child(&scene.plan(), "StatefulSet")["spec"]["replicas"].clone();
    let mut uncommitted = Scene::new(4, 3);
    uncommitted.answer(0).config.as_mut().unwrap().committed = false;
    let mut deposed = Scene::new(4, 3);
    deposed.answer(1).term = 2;
    let unreachable = Scene { report: Report::default(), ..Scene::new(4, 3) };
    let mut orphaned = Scene { report: Report::default(), ..Scene::new(4, 3) };
    orphaned.objects.remove(2);
    assert_eq!([uncommitted, deposed, unreachable, orphaned].each_ref().map(replicas), [4; 4]);
}

#[test]
fn a_lagging_member_keeps_its_readiness_but_is_not_counted_on() {
    let mut scene = Scene::new(3, 3);
    scene.resource["spec"]["members"] = json!(2);
    scene.answer(1).applied_millis = -60_000;
    let plan = scene.plan();
    assert_eq!((plan.step, plan.gates.len()), (None, 0));
    assert_eq!(
        plan.verdict.message(),
        "removing member 2 now would leave no healthy majority; waiting for member 1 to catch up"
    );
}

#[test]
fn only_the_primarys_word_makes_a_silent_pod_unready() {
    let mut scene = Scene::new(3, 3);
    scene.report.nodes.insert(2, Err(ProbeFailure::Unreachable));
    assert!(scene.plan().gates.is_empty());
    scene.answer(0).unreachable.insert(host(2));
    assert_eq!(scene.plan().gates, [("db-2".to_owned(), false)].into());
}

#[test]
fn a_changed_keyfile_is_explained() {
    let mut scene = Scene::new(3, 3);
    scene.report =
        Report { nodes: (0..3).map(|ordinal| (ordinal, Err(ProbeFailure::KeyRefused))).collect(), ..Report::default() };
    assert_eq!(scene.plan().verdict.reason(), "KeyfileChanged");
}

#[test]
fn a_renamed_connection_secret_keeps_the_only_copy_of_the_password_until_the_new_one_has_it() {
    let mut scene = Scene::new(1, 1);
    scene.objects[0] = child(&scene.plan(), "Secret").clone();
    scene.resource["spec"]["users"][0]["connectionStringSecretName"] = json!("renamed");
    let plan = scene.plan();
    assert_eq!(
        (&plan.held[..], &child(&plan, "Secret")["data"]),
        (&["Secret/db-admin-app".to_owned()][..], &scene.objects[0]["data"])
    );
    scene.objects.push(child(&plan, "Secret").clone());
    assert_eq!(scene.plan().held, [""; 0]);
}

#[test]
fn options_are_merged_and_their_text_stays_text() {
    let mut scene = Scene::new(1, 1);
    let hostile = "x\"\nsecurity: {authorization: disabled} $(id)";
    scene.resource["spec"]["additionalMongodConfig"] =
        json!({"net.compression.compressors": hostile, "net": {"bindIpAll": true, "port": null}});
    let plan = scene.plan();
    let file = &child(&plan, "StatefulSet")["spec"]["template"]["metadata"]["annotations"]["evenkeel.dev/mongod.conf"];
    let config: Value = serde_saphyr::from_str(file.as_str().unwrap()).unwrap();
    assert_eq!(
        config["net"],
        json!({"bindIpAll": true, "compression": {"compressors": hostile}, "ipv6": true, "port": 27017})
    );
    assert_eq!(config["security"]["authorization"], "enabled");
}

#[test]
fn a_refused_spec_names_its_field_and_changes_nothing() {
    let user = |name: &str| json!({"name": name, "passwordSecretRef": {"name": "password"}});
    for (field, value, message) in [
        ("members", json!(0), "spec.members: write a number from 1 to 50"),
        ("members", json!(51), "spec.members: write a number from 1 to 50"),
        ("members", json!(-1), "spec.members: write a number from 1 to 50"),
        ("version", json!("8.0"), "spec.version: write the version in full"),
        ("version", json!("8.0.23-x@sha256:0"), "spec.version: write the version in full"),
        ("version", json!("6.0.1"), "spec.version: the set's feature compatibility version is 8.0"),
        ("version", json!("10.0.1"), "spec.version: the set's feature compatibility version is 8.0"),
        ("featureCompatibilityVersion", json!("latest"), "spec.featureCompatibilityVersion: write"),
        ("featureCompatibilityVersion", json!("6.0"), "spec.featureCompatibilityVersion: write"),
        ("arbiters", json!(3), "spec.arbiters: write at most 6, and fewer than spec.members"),
        ("memberConfig", json!([{"votes": 0, "priority": "1"}]), "spec.memberConfig[0].priority"),
        ("memberConfig", json!([{"votes": 0}, {"votes": 0}, {"priority": "0"}]), "spec.memberConfig: give a member"),
        ("replicaSetHorizons", json!([{"outside": "a.example.com:1"}]), "spec.replicaSetHorizons: a member tells"),
        (
            "statefulSet",
            json!({"spec": {"template": {"spec": "x"}}}),
            "spec.statefulSet.spec.template.spec: write an object",
        ),
        (
            "statefulSet",
            json!({"spec": {"template": {"spec": {"containers": [{"name": "x"}]}}}}),
            "spec.statefulSet.spec.template.spec.containers: give each",
        ),
        ("clusterDomain", json!("a b"), "spec.clusterDomain: write a DNS name"),
        (
            "clusterDomain",
            json!("other.local"),
            "the replica set has the member db-0.db-svc.ns.svc.cluster.local:27017",
        ),
        (
            "additionalMongodConfig",
            json!({"net.port": 1}),
            "spec.additionalMongodConfig.net.port: the port cannot change while the set is being taken over",
        ),
        ("additionalMongodConfig", json!({"net.port": 70000}), "spec.additionalMongodConfig.net.port: write a number"),
        (
            "additionalMongodConfig",
            json!({"security": "off"}),
            "spec.additionalMongodConfig.security.authorization: the operator",
        ),
        (
            "additionalMongodConfig",
            json!({"net.tls.mode": "requireTLS"}),
            "spec.additionalMongodConfig.net.tls.mode: the operator",
        ),
        ("additionalMongodConfig", json!({"a": "x".repeat(70_000)}), "spec.additionalMongodConfig: comes to more than"),
        ("additionalMongodConfig", json!({"net.bindIp": "localhost"}), "spec.additionalMongodConfig.net.bindIp: a pod"),
        ("security", json!({"authentication": {"modes": ["X509"]}}), "spec.security.authentication.modes: X509 needs"),
        ("users", json!([user("a"), user("a")]), "spec.users[1]: has the name and db of spec.users[0]"),
        (
            "users",
            json!([user("a_b"), user("A.B")]),
            "spec.users[1].connectionStringSecretName: Secret \"db-admin-a-b\" is also",
        ),
        ("users", json!([{"name": "a"}]), "spec.users[0].passwordSecretRef.name: name the Secret"),
        (
            "users",
            json!([{"name": "a", "passwordSecretRef": {"name": "none"}}]),
            "spec.users[0].passwordSecretRef: Secret \"none\" does not",
        ),
    ] {
        let mut scene = Scene::new(3, 3);
        scene.resource["spec"][field] = value;
        let plan = scene.plan();
        assert!(plan.verdict.is_stalled() && plan.verdict.message().starts_with(message), "{}", plan.verdict.message());
        assert_eq!((plan.children.len(), plan.step, &plan.status["currentMongoDBMembers"]), (0, None, &json!(3)));
    }
}

#[test]
fn the_release_series_is_guarded_while_no_pod_answers() {
    let mut scene = Scene { report: Report::default(), ..Scene::new(1, 1) };
    scene.resource["status"] = json!({"version": "7.0.34", "featureCompatibilityVersion": "6.0"});
    assert!(scene.plan().verdict.message().contains("compatibility version is 6.0; go one series at a time"));
}

#[test]
fn members_that_cannot_return_by_themselves_get_a_remedy() {
    let mut stale = Scene::new(3, 3);
    stale.resource["metadata"]["annotations"] = json!({"evenkeel.dev/wipe-stale-members": "false"});
    (stale.answer(2).state, stale.answer(2).too_stale) = (State::Other, true);
    assert!(stale.plan().verdict.message().contains("delete the claim data-volume-db-2 and the pod db-2"));

    let mut wiped = Scene::new(3, 3);
    for ordinal in [0, 1] {
        *wiped.answer(ordinal) = Answer { version: "8.0.23".to_owned(), ..Answer::default() };
    }
    assert!(wiped.plan().verdict.message().contains("the volumes of db-0, db-1 are empty"));
}

#[test]
fn a_connection_string_keeps_a_member_until_it_has_left() {
    let mut scene = Scene::new(3, 3);
    let before = child(&scene.plan(), "Secret").clone();
    scene.resource["spec"]["members"] = json!(1);
    assert_eq!(child(&scene.plan(), "Secret"), &before);
}

#[test]
fn the_compatibility_version_is_lowered_before_the_binaries_and_raised_after_them() {
    let plan = |running: &str, live: Series, version: &str, asked: &str| {
        let mut scene = Scene::new(1, 1);
        (scene.answer(0).version, scene.report.compatibility) =
            (running.into(), Some(Compatibility { series: live, changing: false }));
        (scene.resource["spec"]["version"], scene.resource["spec"]["featureCompatibilityVersion"]) =
            (version.into(), asked.into());
        let plan = scene.plan();
        (
            plan.step.and_then(|step| Some(step.rsplit_once(" to ")?.1.to_owned())),
            plan.held.contains(&"StatefulSet/db".to_owned()),
        )
    };
    assert_eq!(plan("8.0.23", Series(8, 0), "7.0.34", ""), (Some("7.0".into()), true));
    assert_eq!(plan("8.0.23", Series(7, 0), "7.0.34", ""), (None, false));
    assert_eq!(plan("7.0.34", Series(7, 0), "8.0.23", "8.0"), (None, false));
    assert_eq!(plan("8.0.23", Series(7, 0), "8.0.23", ""), (None, false));
    assert_eq!(plan("8.0.23", Series(7, 0), "8.0.23", "8.0"), (Some("8.0".into()), false));
}

#[test]
fn an_override_is_merged_by_name_and_mongods_command_is_only_reported() {
    let mut scene = Scene::new(2, 2);
    let containers = json!([
        {"name": "mongodb-agent", "resources": {}},
        {"name": "exporter", "image": "exporter:1"},
        {"name": "mongod", "command": ["x"], "resources": {"limits": {"memory": "8G"}}},
    ]);
    let claims = json!([{"metadata": {"name": "data-volume"}, "spec": {"resources": {"requests": {"storage": "1T"}}}}]);
    scene.resource["spec"]["statefulSet"] =
        json!({"spec": {"template": {"spec": {"containers": containers}}, "volumeClaimTemplates": claims}});
    scene.resource["spec"]["arbiters"] = 1.into();
    let plan = scene.plan();
    let summary = |set: &Value| {
        let (containers, claim) =
            (&set["spec"]["template"]["spec"]["containers"], &set["spec"]["volumeClaimTemplates"][0]["spec"]);
        json!([
            containers[0]["resources"]["limits"]["memory"],
            containers[1]["name"],
            containers[2],
            claim["resources"]["requests"]["storage"]
        ])
    };
    let sets: Vec<Value> = plan.children.iter().filter(|child| child["kind"] == "StatefulSet").map(summary).collect();
    assert_eq!(sets, [json!(["8G", "exporter", null, "1T"]), json!(["8G", "exporter", null, "1T"])]);
    assert_eq!(plan.unsupported, ["spec.statefulSet.spec.template.spec.containers[mongod].command"]);
}

#[test]
fn options_reach_the_connection_string_as_text_and_another_namespace_needs_leave() {
    let mut scene = Scene::new(1, 1);
    scene.resource["spec"]["additionalConnectionStringConfig"] =
        json!({"appName": "a&ssl=false", "w": 1, "TLS": false});
    scene.resource["spec"]["users"][0]["additionalConnectionStringConfig"] = json!({"w": "majority"});
    let plan = scene.plan();
    assert!(plan.status["mongoUri"].to_string().ends_with("?replicaSet=db&appName=a%26ssl%3Dfalse&w=1\""));

    scene.resource["spec"]["users"][0]["connectionStringSecretNamespace"] = "apps".into();
    assert!(scene.plan().unsupported[0].ends_with("(it needs --allow-secret-namespaces=apps)"));
    let allowed = MongoDb { secret_namespaces: vec!["apps".into()], ..MongoDb::default() };
    let plan = rehearse(&allowed, &scene.resource, &scene.objects, &scene.report);
    assert_eq!(child(&plan, "Secret")["metadata"]["namespace"], "apps");
}

#[test]
fn a_member_that_the_oplog_has_just_left_behind_gets_no_vote() {
    let mut scene = Scene::new(2, 2);
    scene.answer(0).config.as_mut().unwrap().members[1].votes = false;
    scene.answer(1).newest_entry = (100, 1);
    assert!(scene.plan().step.is_some());
    scene.answer(0).oldest_entry = (100, 2);
    let plan = scene.plan();
    assert_eq!((plan.verdict.message(), &plan.step), ("waiting for member 1 to catch up", &None));
}

#[test]
fn a_stale_member_is_wiped_once_it_has_no_vote_and_a_paused_set_is_left_alone() {
    let mut scene = Scene::new(3, 3);
    (scene.answer(2).state, scene.answer(2).too_stale) = (State::Other, true);
    assert_eq!(child(&scene.plan(), "ConfigMap")["data"], json!({"tls-mode": "disabled"}));
    assert_eq!(scene.plan().step.unwrap(), "taking the vote of member 2");
    scene.answer(0).config.as_mut().unwrap().members[2].votes = false;
    assert_eq!(scene.plan().replacement, None, "its order is not in place yet");
    scene.objects[3] = child(&scene.plan(), "ConfigMap").clone();
    assert_eq!(scene.plan().replacement.as_deref(), Some("db-2"));

    scene.resource["metadata"]["annotations"] = json!({"evenkeel.dev/paused": "true"});
    let plan = scene.plan();
    assert_eq!(
        (plan.verdict.reason(), plan.replacement.clone(), plan.children.len(), plan.prunes),
        ("Paused", None, 0, false)
    );
}
