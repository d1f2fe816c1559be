//! A member that shares a node or a zone moves when there is room.

use evenkeel_blocks::placement::SPARE;

use super::nodes::{HOSTNAME, placed};
use super::*;

/// Members on these nodes with local volumes, of which the first three are asked for.
fn local<const N: usize>(nodes: [&str; N]) -> Scene {
    let mut scene = networked(nodes);
    (0..).zip(nodes).for_each(|(ordinal, node)| scene.tie("data-volume", ordinal, HOSTNAME, node));
    scene
}

fn networked<const N: usize>(nodes: [&str; N]) -> Scene {
    let mut scene = placed(nodes);
    scene.resource["spec"]["members"] = 3.into();
    let affinity = child(&scene.plan(), "StatefulSet")["spec"]["template"]["spec"]["affinity"].clone();
    scene.objects[2]["spec"]["template"]["spec"]["affinity"] = affinity;
    (0..N as u32).for_each(|ordinal| scene.pod(ordinal)["metadata"]["uid"] = format!("first-{ordinal}").into());
    scene
}

impl Scene {
    fn with_node(mut self, name: &str) -> Self {
        self.add_node(name);
        self
    }

    /// Stores the move that the plan has, and returns it.
    fn store(&mut self) -> Value {
        self.objects[3] = child(&self.plan(), "ConfigMap").clone();
        serde_json::from_str(self.objects[3]["data"]["move"].as_str().unwrap_or("null")).unwrap()
    }

    fn replicas(&self) -> Value {
        child(&self.plan(), "StatefulSet")["spec"]["replicas"].clone()
    }

    /// The same move, with the members as they are in `later`.
    fn then(&self, mut later: Self) -> Self {
        later.objects[3] = self.objects[3].clone();
        later
    }
}

/// The spare is a full member on c1, and member 1 is about to lose its vote.
fn leaving() -> Scene {
    let mut scene = local(["a1", "a1", "b1"]).with_node("c1");
    scene.store();
    let mut scene = scene.then(local(["a1", "a1", "b1", "c1"]));
    assert_eq!(scene.store()["stage"], json!({"leaving": "first-1"}));
    scene
}

#[test]
fn a_spare_has_its_vote_before_the_member_gives_up_its_own_and_then_its_volume() {
    let mut scene = local(["a1", "a1", "b1"]).with_node("c1");
    assert_eq!((scene.replicas(), scene.plan().verdict.reason()), (json!(3), "Starting"), "nothing is stored yet");
    assert_eq!((&scene.store()["member"], scene.replicas()), (&json!(1), json!(4)));

    let mut scene = leaving();
    let plan = scene.plan();
    assert_eq!((plan.step.unwrap(), plan.replacement), ("taking the vote of member 1".to_owned(), None));
    assert_eq!(plan.pod_labels, [(("db-3".to_owned(), SPARE), true)].into());
    scene.take_vote(1);
    assert_eq!(scene.plan().replacement, None, "the spare would still drive it away");
    scene.pod(3)["metadata"]["labels"] = json!({SPARE: "true"});
    let plan = scene.plan();
    assert_eq!((plan.replacement.unwrap(), plan.discarded), ("db-1".into(), vec!["data-volume-db-1".to_owned()]));

    let mut scene = scene.then(local(["a1", "c1", "b1", "c1"]));
    scene.pod(1)["metadata"]["uid"] = "second".into();
    assert_eq!(scene.store()["stage"], "finishing");
    let plan = scene.plan();
    assert_eq!((plan.step.unwrap(), plan.discarded.len()), ("removing member 3".to_owned(), 0));
    let mut scene = scene.then(local(["a1", "c1", "b1"]));
    scene.tie("data-volume", 3, HOSTNAME, "c1");
    assert_eq!(scene.plan().discarded, ["data-volume-db-3"]);
    let mut scene = scene.then(local(["a1", "c1", "b1"]));
    assert_eq!([scene.store()["stage"].take(), scene.store()], [json!("over"), Value::Null]);
    assert!(scene.plan().verdict.is_ready());
}

#[test]
fn no_volume_is_given_up_unless_all_the_others_are_well_and_the_move_still_helps() {
    let troubles: [fn(&mut Scene); 5] = [
        |scene| scene.silence(3),
        |scene| scene.answer(2).applied_millis = -60_000,
        |scene| scene.answer(0).config.as_mut().unwrap().committed = false,
        |scene| scene.object("c1")["spec"] = json!({"unschedulable": true}),
        |scene| scene.resource["metadata"]["annotations"] = json!({"evenkeel.dev/move-members": "false"}),
    ];
    for trouble in troubles {
        let mut scene = leaving();
        scene.take_vote(1);
        scene.pod(3)["metadata"]["labels"] = json!({SPARE: "true"});
        trouble(&mut scene);
        assert_eq!(scene.plan().discarded.len(), 0);
        scene.store();
        assert_eq!((scene.plan().replacement, scene.plan().discarded.len()), (None, 0));
    }
}

#[test]
fn a_member_whose_claim_is_being_deleted_gets_no_vote_back_though_the_move_is_called_off() {
    let mut scene = leaving();
    scene.take_vote(1);
    scene.pod(3)["metadata"]["labels"] = json!({SPARE: "true"});
    scene.resource["metadata"]["annotations"] = json!({"evenkeel.dev/move-members": "false"});
    scene.object("data-volume-db-1")["metadata"]["deletionTimestamp"] = json!("2026-01-01T00:00:00Z");
    scene.store();
    assert_eq!((scene.plan().step, scene.plan().replacement.unwrap()), (None, "db-1".to_owned()));
}

#[test]
fn a_member_whose_volume_can_follow_it_is_only_restarted() {
    let mut scene = networked(["a1", "a2", "b1"]).with_node("c1");
    scene.store();
    let plan = scene.plan();
    assert_eq!((plan.replacement.unwrap(), plan.discarded.len(), scene.replicas()), ("db-1".to_owned(), 0, json!(3)));
}

#[test]
fn a_move_that_did_not_help_is_tried_again_only_when_the_nodes_have_changed() {
    let mut scene = local(["a1", "a1", "b1"]).with_node("c1");
    scene.store();
    let mut scene = scene.then(local(["a1", "a1", "b1", "b1"]).with_node("c1"));
    assert_eq!(scene.store()["stage"], "finishing");
    let mut scene = scene.then(local(["a1", "a1", "b1"]).with_node("c1"));
    assert_eq!([scene.store()["stage"].take(), scene.store()["stage"].take()], ["over", "over"]);
    assert!(scene.plan().verdict.is_ready());
    assert_eq!(scene.with_node("d1").store()["stage"], "joining");
}

#[test]
fn a_claim_that_a_former_member_left_is_used_for_the_spare_and_kept() {
    let mut scene = local(["a1", "a1", "b1"]).with_node("c1");
    assert_eq!(local(["a1", "a1", "b1"]).with_node("c1").store()["newClaims"], json!(["data-volume-db-3"]));
    scene.tie("data-volume", 3, HOSTNAME, "c1");
    assert_eq!(scene.store()["newClaims"], json!([]));
}

#[test]
fn nothing_moves_without_room_or_leave_or_with_data_that_is_nowhere_else() {
    let reasons: [fn(&mut Scene); 9] = [
        |scene| scene.object("c1")["spec"] = json!({"unschedulable": true}),
        |scene| scene.object("c1")["spec"] = json!({"taints": [{"key": "gpu", "effect": "NoSchedule"}]}),
        |scene| scene.object("c1")["status"] = json!({}),
        |scene| scene.object("b1")["spec"] = json!({"unschedulable": true}),
        |scene| scene.objects[2]["spec"]["template"]["spec"]["nodeSelector"] = json!({"disk": "fast"}),
        // As in a set that an earlier release made.
        |scene| scene.objects[2]["spec"]["template"]["spec"]["affinity"] = Value::Null,
        |scene| scene.resource["metadata"]["annotations"] = json!({"evenkeel.dev/move-members": "false"}),
        |scene| scene.silence(2),
        |scene| {
            let templates = scene.objects[2]["spec"]["volumeClaimTemplates"].as_array_mut().unwrap();
            templates.push(json!({"metadata": {"name": "dumps"}}));
            (0..2).for_each(|ordinal| scene.tie("dumps", ordinal, HOSTNAME, "a1"));
        },
    ];
    for reason in reasons {
        let mut scene = local(["a1", "a1", "b1"]).with_node("c1");
        reason(&mut scene);
        assert_eq!(scene.store(), Value::Null);
    }
    // Three of five in one zone would be worse than two on one node.
    let mut five = local(["a1", "a1", "b1", "b2", "c1"]).with_node("b3");
    five.resource["spec"]["members"] = 5.into();
    assert_eq!(five.store(), Value::Null);
}
