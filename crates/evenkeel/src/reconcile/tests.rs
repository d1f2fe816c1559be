//! From a plan and a snapshot to actions, with no server.

use std::time::Duration;

use serde_json::{Value, json};

use super::action::Action;
use super::decide::{Decision, Now, decide};
use super::{Division, ResourceState, Snapshot};
use crate::api::{Child, Content, Definition, Effects, GeneratedSecret, Mode};
use crate::object::{ApiError, Kind, Live, Reference, Refusal, ResourceId, names};
use crate::pki::{Authority, Certificate, Generate, Lifetime};

const KIND: Kind = Kind::new("test.evenkeel.dev/v1", "Widget", "widgets");

struct Scene {
    definition: Definition,
    resource: Value,
    plan: Effects,
    children: Vec<(Reference, Value)>,
    listed: Vec<Reference>,
    failed: Vec<(Reference, (&'static str, ApiError))>,
    state: ResourceState,
    now: Now,
}

impl Scene {
    fn new() -> Self {
        let metadata = json!({"name": "w", "namespace": "ns", "uid": "1", "finalizers": [names::FINALIZER]});
        let (plan, children, listed, failed, state) = Default::default();
        let (definition, resource, now) = (Definition::new(KIND), json!({"metadata": metadata}), Now::read());
        Self { definition, resource, plan, children, listed, failed, state, now }
    }

    fn want(&mut self, kind: Kind, name: &str, body: Value) -> &mut Child {
        self.plan.add(Reference::new(kind, name), Content::Manifest(body))
    }

    fn map(&mut self, name: &str) -> &mut Child {
        self.want(Kind::CONFIG_MAP, name, json!({"data": {"a": "1"}}))
    }

    fn secret(&mut self, name: &str, secret: GeneratedSecret) {
        self.plan.add(Reference::new(Kind::SECRET, name), Content::Generated(Box::new(secret)));
    }

    fn decide(&mut self) -> Decision {
        let (id, resource) = (ResourceId::new(KIND, "ns/w"), Live::new(self.resource.clone()));
        let mut snapshot = Snapshot::new(&self.definition, &id, Division::NONE, resource, &mut self.state, Mode::Live);
        snapshot
            .observed
            .children
            .extend(self.children.iter().map(|(child, json)| (child.clone(), Live::new(json.clone()))));
        snapshot.listed.extend(self.listed.clone());
        snapshot.failed.extend(self.failed.clone());
        decide(&self.plan, &snapshot, self.now)
    }

    fn actions(&mut self) -> Vec<String> {
        let title = |action: &Action| action.subject().map_or("the resource".to_owned(), |subject| subject.name);
        self.decide().actions.iter().map(|action| format!("{} {}", action.verb(), title(action))).collect()
    }

    /// Makes the children that would be created, and starts a new plan.
    fn carry_out(&mut self) {
        for action in self.decide().actions {
            let Action::Create(mut write) = action else { continue };
            let fields = json!({"f:metadata": {}, "f:spec": {}, "f:data": {}, "f:type": {}});
            write.body["metadata"]["managedFields"] =
                json!([{"manager": names::MANAGER, "operation": "Apply", "fieldsV1": fields}]);
            self.listed.push(write.child.clone());
            self.children.push((write.child, write.body));
        }
        self.plan = Effects::default();
    }
}

fn job(image: &str) -> Value {
    json!({"spec": {"template": {"spec": {"containers": [{"name": "a", "image": image}]}}}})
}

#[test]
fn children_are_made_in_order_and_then_need_nothing() {
    let mut scene = Scene::new();
    ["b", "a"].into_iter().for_each(|name| _ = scene.map(name));
    assert_eq!(scene.actions(), ["create b", "create a"]);
    scene.carry_out();
    ["b", "a"].into_iter().for_each(|name| _ = scene.map(name));
    let decision = scene.decide();
    assert_eq!((decision.actions.len(), decision.in_sync.len(), decision.blockers.wait), (0, 2, None));
}

#[test]
fn a_child_follows_what_is_ready_at_once_and_waits_for_what_is_not_and_the_finalizer_comes_first() {
    let mut scene = Scene::new();
    scene.resource["metadata"]["finalizers"].take();
    let config = scene.map("config").id();
    let migration = scene.want(Kind::JOB, "migration", job("1")).after(config).id();
    scene.map("last").after(migration);
    assert_eq!(scene.actions(), ["set the finalizer of the resource", "create config", "create migration"]);
}

#[test]
fn a_paused_resource_gets_no_finalizer() {
    let mut scene = Scene::new();
    scene.resource["metadata"]["finalizers"].take();
    scene.definition = Definition::new(KIND).finalizes();
    assert_eq!(scene.actions(), ["set the finalizer of the resource"]);
    scene.plan.pause = Some("paused".into());
    assert_eq!(scene.actions(), [""; 0]);
}

#[test]
fn a_certificate_is_signed_by_an_authority_that_the_same_round_makes() {
    let (mut scene, lifetime) = (Scene::new(), Lifetime::new(Duration::from_secs(3000)));
    let want = |scene: &mut Scene| {
        let lifetime_of_signer = Lifetime::new(Duration::from_secs(100_000));
        scene.secret(
            "ca",
            GeneratedSecret::managed(Authority { lifetime: lifetime_of_signer, published: String::new() }),
        );
        let certificate = Certificate { authority: "ca".into(), names: ["host".into()].into(), lifetime };
        scene.secret("tls", GeneratedSecret::managed(certificate));
    };
    want(&mut scene);
    assert_eq!(scene.actions(), ["create ca", "create tls"]);
    scene.carry_out();
    want(&mut scene);
    assert_eq!(scene.decide().rechecks[1], Duration::from_secs(2000));
    assert_eq!(scene.actions(), [""; 0]);
    // Only the time has changed.
    scene.now.wall += Duration::from_secs(2000);
    assert!(scene.actions()[0].ends_with(" tls"));
}

#[test]
fn nothing_is_pruned_in_a_round_that_writes_or_while_a_wanted_child_is_refused_and_data_never_is() {
    let mut scene = Scene::new();
    scene.map("old");
    scene.map("data").holds_data();
    scene.carry_out();
    assert_eq!(scene.actions(), ["delete old"]);
    ["new", "other"].into_iter().for_each(|name| _ = scene.map(name));
    assert_eq!(scene.actions(), ["create new", "create other"]);

    scene.failed.push((Reference::new(Kind::CONFIG_MAP, "new"), ("create", ApiError::Refused(Refusal::default()))));
    assert_eq!(scene.actions(), ["create other"]);
    scene.plan.remove(1);
    let decision = scene.decide();
    assert!(decision.actions.is_empty() && decision.failure.is_some());
    assert_eq!(decision.blockers.stall.unwrap().reason, "RequestRefused");
}

#[test]
fn a_job_is_made_anew_only_once_the_server_has_refused_to_change_it() {
    let mut scene = Scene::new();
    scene.want(Kind::JOB, "sync", job("1"));
    scene.carry_out();
    scene.want(Kind::JOB, "sync", job("2"));
    assert_eq!(scene.actions(), ["update sync"]);
    let refusal = Refusal { code: 422, fields: vec!["spec.template".into()], ..Refusal::default() };
    scene.failed.push((Reference::new(Kind::JOB, "sync"), ("update", ApiError::Refused(refusal))));
    assert_eq!(scene.actions(), ["replace sync"]);
}

#[test]
fn no_action_follows_a_question() {
    let mut scene = Scene::new();
    scene.map("first");
    scene.secret("key", GeneratedSecret::new("k", Generate::Hex(8)).existed(true));
    scene.map("last");
    assert_eq!(scene.actions(), ["create first", "read key"]);
}

#[test]
fn a_key_that_status_lists_and_that_is_gone_is_not_made_again() {
    let mut scene = Scene::new();
    scene.listed.push(Reference::new(Kind::SECRET, "key"));
    scene.secret("key", GeneratedSecret::new("k", Generate::Hex(8)));
    let decision = scene.decide();
    assert_eq!((decision.actions.len(), decision.blockers.stall.unwrap().reason), (0, "KeyLost"));
}

#[test]
fn teardown_goes_deepest_first_and_lets_the_resource_go_last() {
    let mut scene = Scene::new();
    let base = scene.map("base").id();
    scene.map("top").after(base);
    scene.map("collected");
    scene.carry_out();
    scene.resource["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
    assert_eq!(scene.actions(), [""; 0]);
    scene.plan.is_cleaned_up = true;
    for name in ["top", "base"] {
        assert_eq!(scene.actions(), [format!("delete {name}")]);
        scene.children.retain(|(child, _)| child.name != name);
    }
    assert_eq!(scene.actions(), ["set the finalizer of the resource"]);
}

#[test]
fn an_authority_whose_note_of_keys_was_emptied_keeps_its_key() {
    let mut scene = Scene::new();
    let authority =
        || GeneratedSecret::managed(Authority { lifetime: Lifetime::new(Lifetime::LONGEST), published: String::new() });
    scene.secret("ca", authority());
    scene.carry_out();
    scene.children[0].1["metadata"]["annotations"][names::KEYS] = "".into();
    scene.secret("ca", authority());
    let Action::DryRun(_, body) = scene.decide().actions.remove(0) else { panic!("the note is still ours") };
    assert_eq!(body["data"], scene.children[0].1["data"]);
}

#[test]
fn a_failure_counts_although_a_later_plan_holds_that_child() {
    let mut scene = Scene::new();
    scene.map("old");
    scene.carry_out();
    let held = Reference::new(Kind::CONFIG_MAP, "held");
    scene.plan.hold(held.clone());
    scene.failed.push((held, ("create", ApiError::Unavailable("down".into()))));
    let decision = scene.decide();
    assert!(decision.actions.is_empty() && decision.failure.is_some());
}
