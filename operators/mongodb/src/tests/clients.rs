//! What a user's Secret tells its clients.

use super::authority::{Authority, MEMBERS};
use super::*;
use crate::tls_mode::TlsMode;

const SECRET: &str = "db-admin-app";
const STANDARD: &str = "connectionString.standard";
const FAILOVER: &str = "&connectTimeoutMS=5000&heartbeatFrequencyMS=5000";

fn with_optional_tls(authority: &Authority) -> Scene {
    let mut scene = Scene::with_tls(&authority.issue(MEMBERS, 3000), &authority.pem());
    scene.resource["spec"]["security"]["tls"]["optional"] = json!(true);
    (0..3).for_each(|ordinal| scene.answer(ordinal).tls_mode = TlsMode::Prefer);
    scene
}

#[test]
fn a_plain_string_stays_plain_until_tls_is_required_and_the_secret_has_the_authority() {
    let (authority, mut plain) = (Authority::new("ca"), Scene::new(3, 3));
    let (before, mut scene) = (plain.apply(SECRET), with_optional_tls(&authority));
    scene.put(plain.objects.pop().unwrap());
    let optional = scene.apply(SECRET);
    assert_eq!([&optional[STANDARD], &optional["ca.crt"]], [&before[STANDARD], &json!(authority.pem())]);
    assert_eq!(optional["connectionString.tls"], before[STANDARD].as_str().unwrap().replace("ssl=false", "ssl=true"));

    for is_optional in [false, true] {
        scene.resource["spec"]["security"]["tls"]["optional"] = json!(is_optional);
        assert_eq!(scene.apply(SECRET)[STANDARD], optional["connectionString.tls"]);
    }
}

#[test]
fn a_set_that_always_had_tls_asks_for_it_even_if_it_is_optional() {
    assert!(with_optional_tls(&Authority::new("ca")).apply(SECRET)[STANDARD].to_string().contains("ssl=true"));
}

#[test]
fn the_string_for_tools_names_no_database_and_says_once_where_to_log_in() {
    let (mut scene, start) = (Scene::new(1, 1), format!("mongodb://app:pw@{}/?replicaSet=db&ssl=false", host(0)));
    assert_eq!(scene.apply(SECRET)["connectionString.tools"], format!("{start}{FAILOVER}&authSource=admin"));
    scene.resource["spec"]["additionalConnectionStringConfig"] = json!({"authSource": "shop"});
    assert_eq!(scene.apply(SECRET)["connectionString.tools"], format!("{start}&authSource=shop{FAILOVER}"));
}

#[test]
fn the_users_own_timeout_replaces_ours_in_any_spelling() {
    let mut scene = Scene::new(1, 1);
    scene.resource["spec"]["users"][0]["additionalConnectionStringConfig"] = json!({"connecttimeoutms": 30_000});
    let uri = scene.apply(SECRET)[STANDARD].to_string();
    assert!(uri.ends_with("ssl=false&connecttimeoutms=30000&heartbeatFrequencyMS=5000\""), "{uri}");
}
