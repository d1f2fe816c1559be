//! mongod's options work, or the conflict is named.

use super::overrides::{assert_refused, fresh, mongod, stateful_set};
use super::*;

pub fn config(spec: Value) -> Value {
    let set = stateful_set(&fresh(spec));
    let file = &set["spec"]["template"]["metadata"]["annotations"]["evenkeel.dev/mongod.conf"];
    serde_json::from_str(file.as_str().unwrap()).unwrap()
}

fn options(options: Value) -> Value {
    json!({"additionalMongodConfig": options})
}

#[test]
fn mongod_listens_on_both_families_unless_it_is_told_otherwise() {
    assert_eq!(config(json!({}))["net"], json!({"bindIp": "*", "ipv6": true, "port": 27017}));
    assert_eq!(config(options(json!({"net.ipv6": false})))["net"]["ipv6"], false);
    assert_eq!(config(options(json!({"net.bindIp": "localhost,0.0.0.0"})))["net"]["ipv6"], Value::Null);
}

#[test]
fn the_mechanisms_follow_the_modes() {
    for (modes, mechanisms) in [
        (json!([]), "SCRAM-SHA-256"),
        (json!(["SCRAM", "SCRAM-SHA-256", "SCRAM-SHA-1"]), "SCRAM-SHA-1,SCRAM-SHA-256"),
        (json!(["X509"]), "MONGODB-X509"),
    ] {
        let spec = json!({"users": [], "security": {"authentication": {"modes": modes}, "tls": {"enabled": true}}});
        assert_eq!(config(spec)["setParameter"]["authenticationMechanisms"], mechanisms);
    }
}

#[test]
fn an_option_that_would_crash_mongod_or_lock_someone_out_is_refused() {
    for (theirs, has_tls, message) in [
        (json!({"setParameter.authenticationMechanisms": "SCRAM-SHA-1"}), false, "modes needs SCRAM-SHA-256"),
        (json!({"net.tls.allowConnectionsWithoutCertificates": false}), true, "would be locked out"),
        (json!({"net": {"ssl.allowConnectionsWithoutCertificates": false}}), true, "would be locked out"),
        (json!({"net.tls.CAFile": "/ca.pem"}), true, "net.tls.CAFile: name the certificate"),
        (json!({"net.tls.disabledProtocols": "TLS1_0"}), false, "it needs spec.security.tls.enabled"),
        (json!({"net": {"tls.mode": "requireTLS"}}), false, "net.tls.mode: the operator sets"),
        (json!({"net.serviceExecutor": "adaptive"}), false, "MongoDB 8.0 does not have this option"),
        (json!({"replication.enableMajorityReadConcern": false}), false, "a member cannot run without it"),
        (json!({"wiredTigerCacheSizeGB": 1}), false, "wiredTigerCacheSizeGB: mongod has no such section"),
        (json!({"storage.wiredTiger.engineConfig.cacheSizeGB": 0.1}), false, "write a number from 0.25"),
        (json!({"storage.dbPath": "/tmp"}), false, "storage.dbPath: write an absolute path that nothing"),
        (json!({"processManagement.pidFilePath": "/run/mongod.pid"}), false, "mongod cannot write there"),
        (json!({"systemLog": {"destination": "file", "path": "/usr/m.log"}}), false, "path: mongod cannot write"),
        (json!({"systemLog": {"destination": "file"}}), false, "systemLog.path: write one such as"),
        (json!({"systemLog.path": "/tmp/m.log"}), false, "add destination: file"),
    ] {
        let spec = json!({"additionalMongodConfig": theirs, "security": {"tls": {"enabled": has_tls}}});
        assert_refused(&fresh(spec), message);
    }
}

#[test]
fn an_option_that_asks_for_what_happens_anyway_is_left_out() {
    let log = json!({"destination": "file", "path": "/dev/stdout", "quiet": true});
    let config = config(options(json!({"storage.journal.enabled": true, "systemLog": log})));
    assert_eq!([&config["storage"]["journal"], &config["systemLog"]], [&json!({}), &json!({"quiet": true})]);
    let required =
        json!({"additionalMongodConfig": {"net.tls.mode": "requireTLS"}, "security": {"tls": {"enabled": true}}});
    assert_eq!(self::config(required)["net"]["tls"]["mode"], Value::Null);
}

#[test]
fn a_log_file_elsewhere_gets_the_logs_volume_and_its_path_stays_text() {
    let log = json!({"destination": "file", "path": "/var/log/mongodb/$(x) y.log", "logAppend": true});
    let mongod = mongod(json!({"agent": {"systemLog": log}}));
    let mount = json!({"name": "logs-volume", "mountPath": "/var/log/mongodb"});
    assert!(mongod["volumeMounts"].as_array().unwrap().contains(&mount));
    assert_eq!(mongod["command"][4], "/var/log/mongodb/$$(x) y.log");

    let agent = json!({"systemLog": log, "logRotate": {"sizeThresholdMB": "1; id"}});
    assert_refused(&fresh(json!({"agent": agent})), "spec.agent.logRotate.sizeThresholdMB: write a number");
}

#[test]
fn a_set_that_a_search_serves_is_not_taken_over_until_it_is_told_where_that_is() {
    let search = |name: &str, source: Value| json!({"kind": "MongoDBSearch", "metadata": {"name": name}, "spec": {"source": source}});
    for serving in [search("db", Value::Null), search("find", json!({"mongodbResourceRef": {"name": "db"}}))] {
        let mut scene = fresh(json!({}));
        scene.objects.push(serving.clone());
        assert_refused(&scene, "serves this set, and $search needs mongod to know its address");
        scene.resource["spec"]["additionalMongodConfig"] = json!({"setParameter.mongotHost": "find:27028"});
        stateful_set(&scene);

        let mut ours = Scene::new(3, 3);
        ours.objects.push(serving);
        assert_eq!((ours.plan().verdict.reason(), ours.plan().children.is_empty()), ("SearchNotConfigured", false));
    }
    let mut scene = fresh(json!({}));
    scene.objects.extend([search("other", Value::Null), search("db", json!({"external": {"hostAndPorts": ["x:1"]}}))]);
    stateful_set(&scene);
}
