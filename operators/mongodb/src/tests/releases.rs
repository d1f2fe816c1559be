//! Versions, and the images that they select.

use std::collections::BTreeMap;

use super::options::config;
use super::overrides::{assert_refused, fresh, mongod, stateful_set};
use super::*;
use crate::MongodImage;

#[test]
fn the_image_is_named_in_full_and_has_one_flavour() {
    for (version, tag) in
        [("8.0.23", "8.0.23-ubi8"), ("8.0.23-ubi9", "8.0.23-ubi9"), ("7.0.1-ubuntu2204-slim", "7.0.1-ubuntu2204-slim")]
    {
        assert_eq!(
            mongod(json!({"version": version}))["image"],
            format!("docker.io/mongodb/mongodb-community-server:{tag}")
        );
    }
}

#[test]
fn upstreams_variables_select_the_image_that_they_do_there() {
    for (variables, image) in [
        ("MDB_COMMUNITY_IMAGE_TYPE=ubi9", "docker.io/mongodb/mongodb-community-server:8.0.1-ubi9"),
        (
            "MDB_COMMUNITY_REPO_URL=mirror.test/ MDB_COMMUNITY_IMAGE_TYPE=ubi8",
            "mirror.test/mongodb-community-server:8.0.1",
        ),
        ("MONGODB_REPO_URL=docker.io MONGODB_IMAGE=mongo", "docker.io/mongo:8.0.1"),
        ("MONGODB_IMAGE=mongo:7", "docker.io/mongodb/mongodb-community-server:8.0.1-ubi8"),
    ] {
        let pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
        let variables: BTreeMap<String, String> = pairs.map(|(name, value)| (name.into(), value.into())).collect();
        assert_eq!(MongodImage::from_variables(&variables).of("8.0.1"), image);
    }
}

#[test]
fn old_series_get_only_the_options_that_they_know_and_older_ones_are_refused() {
    for (version, option) in [("4.4.0", json!(null)), ("5.0.3", json!(null)), ("6.0.5", json!(true))] {
        assert_eq!(config(json!({"version": version}))["setParameter"]["allowMultipleArbiters"], option);
    }
    assert_refused(&fresh(json!({"version": "4.2.6"})), "spec.version: only 4.4 and later are supported");
    let mut upstreams = fresh(json!({"version": "4.4.0"}));
    upstreams.resource["status"] = json!({"version": "4.2.6"});
    assert_refused(&upstreams, "spec.version: only 4.4 and later are supported");
}

#[test]
fn only_a_series_that_cannot_reload_its_certificate_restarts_for_it() {
    let restarts = |version: &str| {
        let set = stateful_set(&fresh(json!({"version": version, "security": {"tls": {"enabled": true}}})));
        set["spec"]["template"]["metadata"]["annotations"]["evenkeel.dev/inputs"].to_string().contains("tls.pem")
    };
    assert_eq!(["4.4.29", "5.0.3"].map(restarts), [true, false]);
}

#[test]
fn a_release_follows_the_major_or_the_minor_one_before_it() {
    for (from, to, is_allowed) in [
        ("4.4", "5.0", true),
        ("4.4", "6.0", false),
        ("8.0", "8.2", true),
        ("8.2", "8.3", true),
        ("8.3", "9.0", true),
        ("8.0", "9.0", true),
        ("8.2", "9.0", false),
        ("9.0", "8.3", true),
    ] {
        let mut scene = Scene::new(1, 1);
        scene.answer(0).version = format!("{from}.1");
        scene.report.compatibility = Series::parse(from).map(|series| Compatibility { series, changing: false });
        scene.resource["spec"]["version"] = json!(format!("{to}.1"));
        assert_eq!(!scene.plan().verdict.is_stalled(), is_allowed, "{from} to {to}");
    }
}

#[test]
fn the_keyfile_stays_with_the_volumes_and_says_which_binaries_can_open_them() {
    let mut earlier = Scene::new(3, 3);
    earlier.report.compatibility = Some(Compatibility { series: Series(7, 0), changing: false });
    let keyfile = |scene: &Scene| scene.plan().children.into_iter().find(|c| c["metadata"]["name"] == "db-keyfile");
    let mut kept = keyfile(&earlier).unwrap();
    kept["data"]["keyfile"] = json!("dGhlL2tleQ==");
    assert_eq!(kept["metadata"]["annotations"]["evenkeel.dev/holds-data"], "true");

    let again = |version: &str| {
        let mut scene = fresh(json!({"version": version}));
        let claim = json!({"kind": "PersistentVolumeClaim", "metadata": {"name": "data-volume-db-0"}});
        scene.objects.extend([kept.clone(), claim]);
        scene
    };
    assert_eq!(keyfile(&again("8.0.23")).unwrap()["metadata"], kept["metadata"]);
    for version in ["9.0.1", "6.0.16"] {
        assert_refused(&again(version), "have the feature compatibility version 7.0; start with a release of 7.0");
    }
    let mut emptied = again("9.0.1");
    emptied.objects.pop();
    assert!(!keyfile(&emptied).unwrap().to_string().contains("feature-compatibility-version"));
}

#[test]
fn a_crash_on_volumes_of_an_unknown_version_has_a_remedy() {
    let mut scene = Scene { report: Report::default(), ..Scene::new(1, 1) };
    scene.objects[4]["status"]["containerStatuses"] =
        json!([{"name": "mongod", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]);
    assert!(scene.plan().verdict.message().contains("set spec.version to the version that last ran on it"));
}
