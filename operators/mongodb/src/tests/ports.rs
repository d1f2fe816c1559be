//! A change of port, from wherever its rollout has got to.

use super::*;

/// The spec asks for the port 1, the pods listen on these, and the configuration has them all at the default.
fn listening(ports: [u16; 3]) -> Scene {
    let mut scene = Scene::new(3, 3);
    scene.resource["spec"]["additionalMongodConfig"] = json!({"net.port": 1});
    for (ordinal, port) in (0..).zip(ports) {
        let config = json!({"net": {"port": port}}).to_string();
        scene.pod(ordinal)["metadata"]["annotations"] = json!({"evenkeel.dev/mongod.conf": config});
        if port == 1 {
            scene.answer(ordinal).state = State::Other;
        }
    }
    scene
}

#[test]
fn the_primary_lists_a_member_anew_once_it_has_restarted_and_clients_are_given_each_members_own_port() {
    assert_eq!(listening([27017; 3]).plan().step, None);
    let plan = listening([27017, 27017, 1]).plan();
    assert_eq!(plan.step.as_ref().unwrap(), "listing member 2 as db-2.db-svc.ns.svc.cluster.local:1");
    assert_eq!(child(&plan, "Service")["spec"]["ports"][0]["targetPort"], "mongodb");
    let uri = listening([27017, 27017, 1]).apply("db-admin-app")["connectionString.standard"].to_string();
    assert!(uri.contains(&format!("{},db-2.db-svc.ns.svc.cluster.local:1/", host(1))), "{uri}");
}

#[test]
fn it_is_forced_only_where_a_majority_answers_and_those_that_have_not_moved_can_elect_nobody() {
    let is_forced = |ports: [u16; 3], disturb: fn(&mut Scene)| {
        let mut scene = listening(ports);
        scene.answer(0).state = State::Other;
        disturb(&mut scene);
        scene.plan().step.is_some_and(|step| step.ends_with("which needs no primary"))
    };
    assert!(is_forced([1, 1, 1], |_| {}) && is_forced([27017, 1, 1], |_| {}));
    assert!(is_forced([27017, 27017, 1], |scene| scene.silence(1)));
    assert!(!is_forced([27017, 27017, 1], |_| {}));
    assert!(!is_forced([27017, 27017, 1], |scene| _ = scene.report.nodes.remove(&1)), "only we have lost sight of it");
    assert!(!is_forced([1, 1, 1], |scene| (0..2).for_each(|ordinal| scene.silence(ordinal))));
}
