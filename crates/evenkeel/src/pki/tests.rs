use std::collections::BTreeSet;
use std::time::Duration;

use super::issue::*;
use super::x509::{self, Pair};
use super::{Files, Lifetime};

const START: i64 = 1_800_000_000;

fn seconds(count: u64) -> Lifetime {
    Lifetime::new(Duration::from_secs(count))
}

fn names() -> BTreeSet<String> {
    ["web.example.com".to_owned()].into()
}

fn verifies(leaf: &Files, bundle: &str, now: i64) -> bool {
    let leaf = Pair::read(&leaf[CERTIFICATE], &leaf[KEY]).unwrap().certificate;
    now < leaf.expires && x509::read_all(bundle).iter().any(|ca| now < ca.expires && leaf.is_signed_by(ca))
}

#[test]
fn keys_are_on_p_256() {
    let ca = authority("ns/ca", &Files::new(), seconds(100), "", START).unwrap().files;
    let leaf = certificate(&ca, &Files::new(), &names(), seconds(100), START).unwrap().files;
    for files in [ca, leaf] {
        assert_eq!(rcgen::KeyPair::from_pem(&files[KEY]).unwrap().algorithm(), &rcgen::PKCS_ECDSA_P256_SHA256);
    }
}

/// The engine wakes only when something is due, and clients and servers each lag by 10 s.
#[test]
fn lagging_clients_and_servers_never_disagree_across_many_rotations() {
    for (ca_life, leaf_life) in [(120, 45), (120, 120), (120, 1000), (300, 60)] {
        let (mut ca, mut leaf, mut due) = (Files::new(), Files::new(), START);
        let (mut history, mut writes) = (Vec::<(Files, String)>::new(), 0);
        for now in START..START + 600 {
            if due <= now {
                // Publishing the bundle leads to one more pass.
                for _ in 0..2 {
                    let published = ca.get(BUNDLE).cloned().unwrap_or_default();
                    let new_ca = authority("t", &ca, seconds(ca_life), &published, now).unwrap();
                    let new_leaf = certificate(&new_ca.files, &leaf, &names(), seconds(leaf_life), now).unwrap();
                    writes += usize::from(new_leaf.files != leaf);
                    (ca, leaf, due) = (new_ca.files, new_leaf.files, new_ca.due.min(new_leaf.due).unwrap());
                }
                assert!(due > now);
            }
            history.push((leaf.clone(), ca[BUNDLE].clone()));
            let (old_leaf, old_bundle) = &history[history.len().saturating_sub(11)];
            assert!(verifies(&leaf, old_bundle, now) && verifies(old_leaf, &ca[BUNDLE], now), "at {}", now - START);
            assert!(x509::read_all(&ca[BUNDLE]).len() <= 2);
        }
        assert!(!history[0].1.contains(&ca[CERTIFICATE]), "it never rotated");
        assert!(writes < 45, "{writes} writes");
    }
}

#[test]
fn a_successor_signs_only_once_it_is_published_however_late_it_came() {
    let step =
        |files: &Files, published: &str, age: i64| authority("t", files, seconds(900), published, START + age).unwrap();
    let first = step(&Files::new(), "", 0).files;
    let both = step(&first, &first[BUNDLE], 800).files;
    assert_eq!((&both[CERTIFICATE], x509::read_all(&both[BUNDLE]).len()), (&first[CERTIFICATE], 2));
    assert_eq!(step(&both, &both[BUNDLE], 849).files, both);
    assert_eq!(step(&both, &first[BUNDLE], 899).files, both);
    assert_eq!(step(&both, &both[BUNDLE], 850).files[CERTIFICATE], both[NEXT_CERTIFICATE]);
    assert_eq!(step(&both, "", 900).files[BUNDLE], both[NEXT_CERTIFICATE]);
}

#[test]
fn a_certificate_is_replaced_for_cause_and_only_then() {
    let ca = |_| authority("t", &Files::new(), seconds(9000), "", START).unwrap().files;
    let [ours, other] = [0, 1].map(ca);
    let issue = |ca: &Files, live: &Files, names: &BTreeSet<String>, life: u64, age: i64| {
        certificate(ca, live, names, seconds(life), START + age).unwrap().files
    };
    let leaf = issue(&ours, &Files::new(), &names(), 900, 0);
    assert_eq!(issue(&ours, &leaf, &names(), 900, 599), leaf);
    assert_eq!(issue(&ours, &leaf, &names(), 2000, 100), leaf);
    let with = |key: &str, value: &str| Files::from_iter(leaf.clone().into_iter().chain([(key.into(), value.into())]));
    for renewed in [
        issue(&ours, &leaf, &names(), 900, 600),
        issue(&ours, &leaf, &names(), 90, 100),
        issue(&ours, &leaf, &["other.example.com".to_owned()].into(), 900, 1),
        issue(&other, &leaf, &names(), 900, 1),
        issue(&ours, &with(KEY, &other[KEY]), &names(), 900, 1),
        issue(&ours, &with(CERTIFICATE, "-----BEGIN CERTIFICATE-----\n?"), &names(), 900, 1),
    ] {
        assert!(renewed[KEY] != leaf[KEY] && verifies(&renewed, &renewed[BUNDLE], START + 150));
    }
}
