//! Members that are published outside the cluster.

use super::authority::{Authority, MEMBERS};
use super::*;
use crate::tls_mode::TlsMode;

const TUNING: &str = "setting priorities, tags, horizons and settings";

fn asking(access: Value) -> Scene {
    let authority = Authority::new("ca");
    let mut scene = Scene::with_tls(&authority.issue(MEMBERS, 3000), &authority.pem());
    scene.resource["spec"]["externalAccess"] = access;
    scene
}

impl Scene {
    fn balance(&mut self, ordinal: u32, ingress: Value) {
        let (name, status) = (format!("db-{ordinal}-external"), json!({"loadBalancer": {"ingress": [ingress]}}));
        self.put(json!({"kind": "Service", "metadata": {"name": name}, "status": status}));
    }
}

fn balanced() -> Scene {
    let mut scene = asking(json!({"type": "LoadBalancer"}));
    (0..3).for_each(|ordinal| scene.balance(ordinal, json!({"hostname": format!("LB{ordinal}.example.com")})));
    scene
}

fn services(plan: &Rehearsal) -> Vec<&Value> {
    plan.children.iter().filter(|child| child["metadata"]["name"].to_string().contains("external")).collect()
}

#[test]
fn horizons_and_the_connection_string_come_once_every_member_has_an_address() {
    let mut scene = balanced();
    assert_eq!(scene.plan().step.unwrap(), TUNING);
    let uri = scene.apply("db-admin-app")["connectionString.external"].to_string();
    assert!(uri.contains("@lb0.example.com:27017,lb1.example.com:27017,lb2.example.com:27017/admin?"), "{uri}");
    scene.object("db-2-external")["status"] = json!({});
    assert_eq!((scene.plan().step, &scene.apply("db-admin-app")["connectionString.external"]), (None, &Value::Null));
}

#[test]
fn a_member_keeps_its_address_while_its_service_has_none_and_a_new_one_waits_for_its_own() {
    let mut scene = balanced();
    for (ordinal, member) in scene.answer(0).config.as_mut().unwrap().members.iter_mut().enumerate() {
        member.horizons = [("external".to_owned(), format!("lb{ordinal}.example.com:27017"))].into();
    }
    scene.object("db-1-external")["status"] = json!({});
    assert_eq!(scene.plan().step, None);
    scene.answer(0).config.as_mut().unwrap().members.pop();
    assert_eq!(scene.plan().step.unwrap(), "adding member 2 without a vote");
    scene.object("db-2-external")["status"] = json!({});
    assert_eq!(scene.plan().step, None);
    scene.resource["spec"]["externalAccess"] = Value::Null;
    assert_eq!((scene.plan().step.unwrap(), services(&scene.plan()).len()), (TUNING.to_owned(), 0));
}

#[test]
fn nothing_is_published_while_any_member_takes_a_plain_connection() {
    let mut scene = asking(json!({"type": "LoadBalancer", "domain": "db.example.com", "annotations": {"a": "b"}}));
    let plan = scene.plan();
    let annotations = &services(&plan)[2]["metadata"]["annotations"];
    assert_eq!(
        [&annotations["external-dns.alpha.kubernetes.io/hostname"], &annotations["a"]],
        ["db-2.db.example.com", "b"]
    );
    scene.answer(1).tls_mode = TlsMode::Prefer;
    assert_eq!(services(&scene.plan()).len(), 0);
}

#[test]
fn what_a_client_could_not_use_is_named() {
    let (mut plain, mut optional, mut numeric) = (balanced(), balanced(), balanced());
    plain.resource["spec"]["security"] = json!({});
    optional.resource["spec"]["security"]["tls"]["optional"] = true.into();
    numeric.balance(0, json!({"ip": "192.0.2.1"}));
    for (scene, message) in [
        (plain, "spec.externalAccess: members are published only with TLS"),
        (optional, "spec.externalAccess: members are published only with TLS"),
        (numeric, "spec.externalAccess.domain: the load balancers have only IP addresses"),
        (balanced(), "spec.security.tls.certificateKeySecretRef: the certificate is not valid for lb0.example.com"),
        (asking(json!({"type": "NodePort"})), "spec.externalAccess.domain: mongod cannot give out"),
        (asking(json!({"type": "NodePort", "domain": "https://a.b"})), "spec.externalAccess.domain: write a domain"),
        (asking(json!({"type": "Gateway", "loadBalancerSourceRanges": ["10.0.0.0/8"]})), "spec.externalAccess: load"),
        (asking(json!({"type": "Gateway"})), "this is not OpenShift, so nothing can serve a route"),
    ] {
        let verdict = scene.plan().verdict;
        assert!(verdict.is_stalled() && verdict.message().starts_with(message), "{}", verdict.message());
    }
}

#[test]
fn a_preview_warns_that_required_tls_cuts_clients_off() {
    let mut scene = asking(Value::Null);
    assert_eq!(scene.plan().warnings.len(), 0);
    scene.answer(1).tls_mode = TlsMode::Prefer;
    assert!(scene.plan().warnings[0].contains("clients that connect without TLS will be cut off"));
}
