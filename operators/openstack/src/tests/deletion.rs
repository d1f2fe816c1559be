//! When a deleted account's user is dropped.

use super::*;
use crate::mariadb::Accounts;

const DROP: Option<&str> = Some(r#"drop the user "nova""#);

fn account(name: &str, finalizers: &[&str]) -> Value {
    let metadata = json!({
        "labels": {"mariaDBDatabaseName": "nova"},
        "deletionTimestamp": "2026-01-01T00:00:00Z",
        "finalizers": finalizers,
    });
    let spec = json!({"userName": "nova", "secret": "nova"});
    live("MariaDBAccount", name, json!({"metadata": metadata, "spec": spec, "status": {"galera": "db"}}))
}

fn surroundings() -> Vec<Value> {
    vec![
        live("Galera", "db", json!({"spec": {"secret": "root"}})),
        secret("root", json!({"DbRootPassword": "x"})),
        live("MariaDBDatabase", "nova", json!({"metadata": {"labels": {"dbName": "db"}}})),
    ]
}

/// The step, and what it says. The server has the user.
fn finalize(account: Value, mut objects: Vec<Value>) -> (Option<String>, String) {
    objects.push(account.clone());
    let plan = rehearse(&Accounts, &account, &objects, &Some(Ok(vec![Default::default()])));
    (plan.step, plan.verdict.message().to_owned())
}

#[test]
fn a_user_stays_until_the_services_finalizers_have_left_its_account() {
    let held = || account("a", &["evenkeel.dev/teardown", "openstack.org/nova"]);
    let (step, message) = finalize(held(), surroundings());
    assert!(step.is_none() && message.contains("openstack.org/nova"), "{step:?} {message}");

    let free = || account("b", &["evenkeel.dev/teardown", "foregroundDeletion", "openstack.org/mariadbaccount"]);
    assert_eq!(finalize(free(), surroundings()).0.as_deref(), DROP);
    assert_eq!(finalize(free(), [surroundings(), vec![held()]].concat()).0, None, "the other account needs it");
}

#[test]
fn a_user_is_not_left_behind_by_a_server_that_is_down_or_a_database_that_went_first() {
    let mut objects = surroundings();
    objects.pop();
    assert_eq!(finalize(account("a", &[]), objects.clone()).0.as_deref(), DROP);

    objects[0]["status"]["conditions"][0]["status"] = "False".into();
    assert!(finalize(account("a", &[]), objects.clone()).1.contains("the user must be dropped first"));

    objects.push(live(
        "OpenStackControlPlane",
        "cloud",
        json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}),
    ));
    assert_eq!(finalize(account("a", &[]), objects), (None, String::new()));
}
