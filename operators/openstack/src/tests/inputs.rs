//! What would lose images or crash a pod is refused by name, and what would not is let through.

use super::*;
use crate::control_plane::ControlPlanes;
use crate::glance::Glances;
use crate::keystone::Keystones;
use crate::memcached::Memcacheds;

const IMAGES: &str = "/var/lib/glance/images";

fn stall(more: Value) -> String {
    render_with(&settings(), &plane(more)).into_iter().find_map(|rendering| rendering.stall).unwrap_or_default()
}

fn assert_stalls(cases: impl IntoIterator<Item = (Value, &'static str)>) {
    for (more, cause) in cases {
        let stall = stall(more.clone());
        assert!(stall.contains(cause) && stall.is_empty() == cause.is_empty(), "{more}: {stall:?}");
    }
}

fn store(replicas: u32, config: &str, mount: Option<(&str, Value)>) -> Value {
    let mounts = mount.map(|(path, mut volume)| {
        volume["name"] = "images".into();
        json!([{"extraVol": [{"volumes": [volume], "mounts": [{"name": "images", "mountPath": path}]}]}])
    });
    glance(
        json!({"customServiceConfig": config, "extraMounts": mounts, "glanceAPIs": {"default": {"replicas": replicas}}}),
    )
}

#[test]
fn a_file_back_end_needs_a_folder_that_lasts_and_that_all_replicas_share() {
    let nfs = || json!({"nfs": {"server": "nas", "path": "/images"}});
    let apart = "spec.glanceAPIs.default.replicas: each replica would have";
    let elsewhere = "[default_backend]\nfilesystem_store_datadir = /srv/images";
    let second = "[DEFAULT]\nenabled_backends = a:file, b:file\n[b]\nfilesystem_store_datadir: /var/lib/glance/b";
    assert_stalls([
        (store(2, "", None), apart),
        (store(2, "", Some((IMAGES, json!({"hostPath": {"path": "/images"}})))), apart),
        (store(2, "", Some(("/var/lib", nfs()))), apart),
        (store(2, second, Some((IMAGES, nfs()))), apart),
        (store(1, "", Some((IMAGES, json!({"emptyDir": {}})))), "images would be lost"),
        (store(1, elsewhere, None), "images would be lost"),
        (store(2, "", Some((IMAGES, nfs()))), ""),
        (store(2, elsewhere, Some(("/srv", json!({"persistentVolumeClaim": {"claimName": "shared"}})))), ""),
        (store(2, "[DEFAULT]\nenabled_backends = s:swift", None), ""),
        // The back end may be in a Secret that render was not given.
        (glance(json!({"customServiceConfigSecrets": ["swift"], "glanceAPIs": {"default": {"replicas": 2}}})), ""),
    ]);
}

#[test]
fn what_would_crash_a_pod_is_refused_by_field() {
    let keystone = |template: Value| json!({"keystone": {"template": template}});
    let config = |text: &str| json!({"customServiceConfig": text});
    let galera = |text: &str| json!({"galera": {"templates": {"openstack": config(text)}}});
    let unmatched = json!([{"extraVol": [{"mounts": [{"name": "absent", "mountPath": "/x"}]}]}]);
    assert_stalls([
        (keystone(config("debug = true")), "spec.customServiceConfig: line 1: put a section"),
        (keystone(config("[DEFAULT]\n  debug = true")), "line 2: remove its indentation"),
        (keystone(config("# a\n[DEFAULT]\nlist = a,\n  b\n\n; c\nd: e\r\n")), ""),
        (keystone(json!({"defaultConfigOverwrite": {"httpd.conf": ""}})), "spec.defaultConfigOverwrite.httpd.conf"),
        (glance(config("[DEFAULT]\n{{ if .Wsgi }}")), "default.customServiceConfig: line 2: write OPTION = VALUE"),
        (glance(config("[DEFAULT]\nlog_file = {{ .LogFile }}")), "log_file has a placeholder with no value"),
        (galera("[mysqld]\ndatadir=/var/lib/mysql"), "line 2: datadir cannot change"),
        (
            json!({"galera": {"templates": {"openstack": {"replicas": 3, "customServiceConfig": "[galera]\nwsrep-new-cluster"}}}}),
            "line 2: wsrep_new_cluster cannot change",
        ),
        (galera("[mysqld]\nwsrep_provider_options = a=1\" # b"), "line 2: write OPTION=VALUE"),
        (galera("[mysqld]\nport=3306\nmax_connections=8192\n[client]\nsocket=/x"), ""),
        (json!({"memcached": {"templates": {"memcached": {"cacheSize": 1}}}}), "spec.cacheSize: write at least 2"),
        (json!({"extraMounts": unmatched}), "add the volume \"absent\""),
    ]);
}

#[test]
fn bytes_that_cannot_be_used_are_refused_by_key() {
    // The bytes of `[a]`, a line break, and `b = é` in Latin-1.
    let latin = json!({"kind": "Secret", "metadata": {"name": "given"}, "data": {"a": "", "b": "W2FdCmIgPSDp"}});
    let given = |text: &str| secret("given", json!({"a": "[DEFAULT]\n", "b": text}));
    let spec = json!({"databaseInstance": "db", "customServiceConfigSecrets": ["given"]});
    let in_glance = |secret: Value| {
        rehearse(&Glances(settings()), &live("Glance", "glance", json!({"spec": spec})), &[secret], &()).verdict
    };
    let plane = plane(json!({"tls": {"caBundleSecretName": "given"}}));
    let in_bundle = |secret: Value| rehearse(&ControlPlanes(settings()), &plane, &[secret, plane.clone()], &()).verdict;
    let cache = live("Memcached", "cache", json!({"spec": {"tls": {"secretName": "given"}}}));
    let pair = secret("given", json!({"tls.crt": "x", "tls.key": "x"}));
    for (verdict, cause) in [
        (in_glance(latin.clone()), r#"b of Secret "given" is not UTF-8"#),
        (in_glance(given("x = 1\nhunter2")), r#"b of Secret "given", line 2: write OPTION = VALUE"#),
        (in_bundle(latin), r#"b of Secret "given" is not UTF-8"#),
        (in_bundle(given("-----BEGIN CERTIFICATE-----\nMIIB")), r#"b of Secret "given" has a broken certificate"#),
        (rehearse(&Memcacheds(settings()), &cache, &[pair], &()).verdict, r#"tls.crt of Secret "given" is not PEM"#),
    ] {
        assert!(verdict.reason() == "InvalidInput" && verdict.message().contains(cause), "{verdict:?}");
        assert!(!verdict.message().contains("hunter2"));
    }
}

#[test]
fn a_database_that_takes_only_tls_needs_a_client_that_can_verify_it() {
    let keystone = live("KeystoneAPI", "keystone", json!({"spec": {"secret": "words", "databaseInstance": "db"}}));
    let objects = [
        secret("words", json!({"AdminPassword": "a", "DatabasePassword": "d"})),
        live("Service", "db", json!({"metadata": {"labels": {"app": "mariadb", "cr": "mariadb-db"}}})),
        live("Galera", "db", json!({"spec": {"disableNonTLSListeners": true}})),
        live(
            "MariaDBDatabase",
            "keystone",
            json!({"metadata": {"labels": {"dbName": "db"}}, "status": {"tlsSupport": true}}),
        ),
        live("MariaDBAccount", "keystone", json!({"spec": {"userName": "keystone", "secret": "words"}})),
    ];
    let verdict = rehearse(&Keystones(settings()), &keystone, &objects, &()).verdict;
    assert!(verdict.message().starts_with("tls.caBundleSecretName: the database takes only TLS"), "{verdict:?}");
}
