//! Nothing is forced but exactly what a person asked for.

use super::*;

/// Members 0, 1 and 2 of five are gone, and 3 has the later term though 4 has the later timestamp.
fn asking(request: &str) -> Scene {
    let mut scene = Scene::new(5, 5);
    (0..3).for_each(|ordinal| scene.silence(ordinal));
    (scene.answer(3).newest_term, scene.answer(4).newest_entry) = (1, (9, 9));
    scene.resource["metadata"]["annotations"] = json!({crate::RECOVER: request});
    scene
}

const REQUEST: &str = "keep db-3,db-4 as of term 1 and version 1";

#[test]
fn the_most_recent_survivor_is_forced_on_request() {
    assert_eq!(asking(REQUEST).plan().step.unwrap(), "forcing a configuration of the survivors on member 3");
}

#[test]
fn a_request_is_void_once_anything_is_not_as_the_person_saw_it() {
    let disturbances: [fn(&mut Scene); 5] = [
        |scene| scene.answer(3).term = 2,
        |scene| scene.answer(3).config.as_mut().unwrap().version = 2,
        |scene| scene.silence(4),
        |scene| scene.answer(3).unreachable.clear(),
        |scene| {
            let returned = Answer { state: State::Other, ..scene.answer(4).clone() };
            scene.report.nodes.insert(0, Ok(returned));
        },
    ];
    for disturb in disturbances {
        let mut scene = asking(REQUEST);
        disturb(&mut scene);
        assert_eq!(scene.plan().step, None);
    }
    assert_eq!(asking("true").plan().step, None);
}
