//! The keyfile's forms, and the rollouts that a pair of keys leads to.

use super::*;
use crate::keyfile::{Keys, fingerprint};

#[test]
fn a_keyfile_is_read_as_mongod_reads_it() {
    let read = |file: &str| Keys::parse(file.as_bytes()).map(|keys| Vec::from_iter(keys.newest_first()).join(" "));
    for (file, keys) in [
        ("abc\r\ndef+/==\r\n", "abcdef+/=="),
        ("\u{feff}\"abc def\"", "abcdef"),
        ("0012e345", "0012e345"),
        ("- oldkey\n- new\n  key\n", "newkey oldkey"),
        ("# rotated\r\n[123456, '+12345']", "+12345 123456"),
    ] {
        assert_eq!(read(file).as_deref(), Some(keys), "{file}");
    }
    for file in ["short", "- first1\n- second\n- third3", "[]", "key: abcdef", "abc-def", &"a".repeat(1025)] {
        assert_eq!(read(file), None, "{file}");
    }
}

#[test]
fn the_pods_restart_as_a_second_key_comes_and_again_as_the_first_goes() {
    let template = |file: &str| {
        let mut scene = Scene::new(3, 3);
        scene.put(secret("db-keyfile", "keyfile", file));
        child(&scene.plan(), "StatefulSet")["spec"]["template"].clone()
    };
    assert_ne!(template("oldkey"), template("[oldkey, newkey]"));
    assert_eq!(template("oldkey"), template("newkey"));
}

#[test]
fn a_pod_that_was_restarted_for_a_key_and_lacks_it_is_restarted_again() {
    let mut scene = Scene::new(3, 3);
    scene.put(secret("db-keyfile", "keyfile", "[oldkey, newkey]"));
    scene.resource["spec"]["users"] = json!([]);
    scene.report.users = Some(Vec::new());
    for (ordinal, key) in [(0, "newkey"), (1, "oldkey"), (2, "newkey")] {
        scene.answer(ordinal).accepted_key = Some(fingerprint(key));
    }
    assert_eq!(scene.plan().replacement, None, "the template has yet to change");
    scene.pod(1)["metadata"]["annotations"] = json!({"evenkeel.dev/inputs": r#"{"keyfile":"digest"}"#});
    assert_eq!(scene.plan().replacement.unwrap(), "db-1");
}

#[test]
fn one_member_with_another_key_is_restarted_and_a_majority_is_not() {
    let mut scene = Scene::new(3, 3);
    scene.report.nodes.insert(2, Err(ProbeFailure::KeyRefused));
    assert_eq!(scene.plan().replacement.unwrap(), "db-2");
    scene.report.nodes.insert(1, Err(ProbeFailure::KeyRefused));
    assert_eq!((scene.plan().replacement, scene.plan().verdict.reason()), (None, "KeyfileChanged"));
}

#[test]
fn a_request_waits_for_a_list_that_a_person_wrote() {
    let mut scene = Scene::new(3, 3);
    scene.resource["metadata"]["annotations"] = json!({"evenkeel.dev/rotate-keyfile": "1"});
    assert_eq!(scene.plan().verdict.message(), "the members get a new key, by two rollouts");
    scene.put(secret("db-keyfile", "keyfile", "[oldkey, newkey]"));
    assert!(scene.plan().verdict.message().contains("waits until the list in Secret db-keyfile is down to one key"));
}
