//! New certificates and authorities reach the running members.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use x509_parser::parse_x509_certificate;

use super::authority::{Authority, MEMBERS, Pair};
use super::*;
use crate::certificates::{Handshake, from_pem, subject};
use crate::tls_mode::TlsMode;

const RELOADING: &str = "reloading certificates";

impl Scene {
    /// A set whose members have loaded these.
    pub fn with_tls(pair: &Pair, authorities: &str) -> Self {
        let (mut scene, secret) = (Self::new(3, 3), json!({"name": "tls"}));
        let tls = json!({"enabled": true, "certificateKeySecretRef": secret, "caCertificateSecretRef": secret});
        scene.resource["spec"]["security"] = json!({"tls": tls});
        scene.objects[3]["data"]["tls-mode"] = json!("requireTLS");
        scene.load(0..3, pair, authorities);
        scene.provide(pair, authorities);
        scene
    }

    pub fn put(&mut self, object: Value) {
        self.objects
            .retain(|old| (&old["kind"], &old["metadata"]["name"]) != (&object["kind"], &object["metadata"]["name"]));
        self.objects.push(object);
    }

    /// Makes the plan's Secret of this name live, and returns its entries.
    pub fn apply(&mut self, name: &str) -> Value {
        let secret = self.plan().children.into_iter().find(|child| child["metadata"]["name"] == name).unwrap();
        self.put(secret.clone());
        let text = |value: &Value| String::from_utf8(BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap()).unwrap();
        secret["data"].as_object().unwrap().iter().map(|(key, value)| (key.clone(), text(value))).collect()
    }

    fn provide(&mut self, pair: &Pair, authorities: &str) {
        let data = json!({"tls.crt": pair.certificate, "tls.key": pair.key, "ca.crt": authorities});
        self.put(json!({"kind": "Secret", "metadata": {"name": "tls"}, "stringData": data}));
        self.apply("db-tls-files");
    }

    fn load(&mut self, ordinals: std::ops::Range<u32>, pair: &Pair, authorities: &str) {
        let [chain, authorities] =
            [pair.certificate.as_str(), authorities].map(|pem| from_pem(pem.as_bytes()).unwrap());
        let names = authorities.iter().map(|der| subject(parse_x509_certificate(der).unwrap().1.subject()));
        let handshake = Handshake { chain, authorities: names.collect() };
        for ordinal in ordinals {
            let answer = self.answer(ordinal);
            (answer.tls_mode, answer.handshake) = (TlsMode::Require, Some(handshake.clone()));
        }
    }
}

#[test]
fn an_authority_that_comes_or_goes_is_reloaded() {
    let (first, second) = (Authority::new("first"), Authority::new("second"));
    let pair = first.issue(MEMBERS, 3000);
    let mut scene = Scene::with_tls(&pair, &first.pem());
    for authorities in [first.pem() + &second.pem(), first.pem()] {
        assert!(scene.plan().verdict.is_ready());
        scene.provide(&pair, &authorities);
        scene.load(0..2, &pair, &authorities);
        assert_eq!(scene.plan().step.as_deref(), Some(RELOADING));
        scene.load(2..3, &pair, &authorities);
    }
}

#[test]
fn one_that_shares_its_name_with_another_is_reloaded_until_it_is_sure_to_have_arrived() {
    let (kept, namesake) = (Authority::new("ca"), Authority::new("ca"));
    let (pair, both) = (kept.issue(MEMBERS, 3000), kept.pem() + &namesake.pem());
    let mut scene = Scene::with_tls(&pair, &both);
    scene.provide(&pair, &kept.pem());
    for (loaded, step) in [(&both, Some(RELOADING)), (&kept.pem(), None)] {
        (0..3).for_each(|ordinal| scene.answer(ordinal).loaded_authorities = from_pem(loaded.as_bytes()).unwrap());
        scene.apply("db-tls-files");
        assert_eq!(scene.plan().step.as_deref(), step);
    }
}

#[test]
fn what_was_replaced_is_remembered_until_every_member_has_reloaded() {
    let (old, new) = (Authority::new("old"), Authority::new("new"));
    let (before, after) = (old.issue(MEMBERS, 3000), new.issue(MEMBERS, 3000));
    let mut scene = Scene::with_tls(&before, &old.pem());
    scene.provide(&after, &new.pem());
    scene.load(0..3, &after, &new.pem());
    let answer = scene.report.nodes.insert(2, Err(ProbeFailure::Unreachable)).unwrap();
    let files = scene.apply("db-tls-files");
    assert_eq!([&files["previous.crt"], &files["previous-ca.crt"]], [&before.certificate, &old.pem()]);
    scene.report.nodes.insert(2, answer);
    assert_eq!(Vec::from_iter(scene.apply("db-tls-files").as_object().unwrap().keys()), ["ca.crt", "tls.pem"]);
}

#[test]
fn a_server_that_cannot_reload_is_restarted_instead() {
    let authority = Authority::new("ca");
    let mut scene = Scene::with_tls(&authority.issue(MEMBERS, 3000), &authority.pem());
    scene.provide(&authority.issue(MEMBERS, 3000), &authority.pem());
    (0..3).for_each(|ordinal| scene.answer(ordinal).version = "4.4.29".to_owned());
    scene.resource["spec"]["version"] = json!("4.4.29");
    let plan = scene.plan();
    assert_eq!((plan.step, plan.replacement.as_deref()), (None, Some("db-2")), "{}", plan.verdict.message());
}

#[test]
fn an_unverified_member_is_named_and_is_no_leave_to_turn_tls_off() {
    let authority = Authority::new("ca");
    let mut scene = Scene::with_tls(&authority.issue(MEMBERS, 3000), &authority.pem());
    scene.report = Report { nodes: (0..3).map(|i| (i, Err(ProbeFailure::Untrusted))).collect(), ..Report::default() };
    assert_eq!(scene.plan().verdict.reason(), "UntrustedCertificate");
    scene.resource["spec"]["security"]["tls"]["enabled"] = json!(false);
    assert_eq!(scene.plan().verdict.reason(), "InvalidSpec");
}

#[test]
fn bytes_that_mongod_could_not_use_stall_the_set_and_name_their_key() {
    let authority = Authority::new("ca");
    let (pair, stranger) = (authority.issue(MEMBERS, 3000), authority.issue(MEMBERS, 3000));
    let spoilt = |text: &str| [text.as_bytes(), b"\xff\n"].concat();
    for (secret, key, bytes, message) in [
        ("tls", "tls.crt", spoilt(&pair.certificate), r#""tls.crt" in Secret "tls" is not UTF-8"#),
        ("tls", "tls.key", spoilt(&pair.key), r#""tls.key" in Secret "tls" is not UTF-8"#),
        ("tls", "ca.crt", spoilt(&authority.pem()), r#""ca.crt" in Secret "tls" is not UTF-8"#),
        ("tls", "tls.key", stranger.key.into(), "a certificate and its own unencrypted key"),
        ("tls", "ca.crt", (authority.pem() + &authority.pem()[..200]).into(), "or a damaged one"),
        ("db-keyfile", "keyfile", spoilt("key"), r#""keyfile" in Secret "db-keyfile" is not one key"#),
        ("db-keyfile", "keyfile", "k\u{a0}ey".into(), r#""keyfile" in Secret "db-keyfile" is not one key"#),
        ("password", "password", spoilt("pw"), r#"under "password" in Secret "password""#),
        ("password", "password", "pw\u{1f511}".into(), "SCRAM-SHA-256 cannot take the password"),
    ] {
        let mut scene = Scene::with_tls(&pair, &authority.pem());
        let object = scene.objects.iter_mut().find(|object| object["metadata"]["name"] == secret).unwrap();
        (object["stringData"][key], object["data"][key]) = (Value::Null, BASE64_STANDARD.encode(bytes).into());
        let plan = scene.plan();
        assert!(plan.verdict.is_stalled() && plan.verdict.message().contains(message), "{}", plan.verdict.message());
        assert!(plan.children.is_empty());
    }
}

#[test]
fn the_built_in_authority_outlasts_its_set() {
    let mut scene = Scene::new(0, 3);
    scene.resource["spec"]["security"] = json!({"tls": {"enabled": true}});
    scene.apply("db-ca");
    assert_eq!(scene.objects.last().unwrap()["metadata"]["annotations"]["evenkeel.dev/holds-data"], "true");
}
