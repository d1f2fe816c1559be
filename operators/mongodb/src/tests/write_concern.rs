//! The default write concern beside arbiters.

use super::*;
use crate::report::WriteConcern;

/// The step that the default needs in a set of `now` members and arbiters, which is on its way to `asked`.
fn step(now: [u32; 2], asked: [u32; 2], is_majority: bool, is_ours: bool) -> Option<String> {
    let mut scene = Scene::new(now[0], now[0]);
    let arbiter =
        |index: u32| ConfigMember { host: host(index).replacen('-', "-arb-", 1), votes: true, ..Default::default() };
    scene.answer(0).config.as_mut().unwrap().members.extend((0..now[1]).map(arbiter));
    (scene.resource["spec"]["members"], scene.resource["spec"]["arbiters"]) = (asked[0].into(), asked[1].into());
    scene.report.write_concern = Some(WriteConcern { is_majority, is_ours });
    scene.plan().step?.strip_prefix("setting the default write concern to ").map(str::to_owned)
}

#[test]
fn ours_follows_the_shape_as_mongods_own_would_and_a_users_is_left_alone() {
    assert_eq!(step([2, 1], [2, 1], true, true).as_deref(), Some("1"));
    assert_eq!(step([3, 1], [3, 1], true, true).as_deref(), Some("1"));
    assert_eq!(step([4, 1], [4, 1], false, true).as_deref(), Some("majority"));
    assert_eq!(step([2, 0], [2, 0], false, true).as_deref(), Some("majority"));
    assert_eq!(step([3, 1], [4, 1], true, true), None, "it was lowered on the way");
    assert_eq!([step([2, 1], [2, 1], true, false), step([3, 0], [3, 0], false, false)], [None, None]);
}
