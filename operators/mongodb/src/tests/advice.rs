//! No message suggests a step that can lose data, unless the loss is sure.

use super::*;

/// What the set says once its trouble has lasted. Members 0 and 1 are as given, and nobody leads.
fn lasting(nodes: [Result<Answer, ProbeFailure>; 2]) -> (&'static str, String) {
    let mut scene = Scene::new(3, 3);
    scene.report.nodes.extend((0..).zip(nodes));
    let verdict = scene.plan().verdict;
    (verdict.reason(), verdict.message().to_owned())
}

fn is_safe(message: &str) -> bool {
    !["force", "delete", "wipe"].iter().any(|word| message.contains(word))
}

#[test]
fn a_forced_reconfiguration_is_named_only_when_a_majority_has_shown_empty_volumes() {
    let (away, empty) =
        (|| Err(ProbeFailure::Unreachable), || Ok(Answer { version: "8.0.23".into(), ..Answer::default() }));
    for nodes in [[away(), away()], [away(), empty()]] {
        let (reason, message) = lasting(nodes);
        assert!(reason == "QuorumLost" && is_safe(&message), "{message}");
    }
    let (reason, message) = lasting([empty(), empty()]);
    assert!(
        reason == "VolumesLost"
            && message.contains("run `evenkeel recover mdbc/db -n ns`")
            && !message.contains("delete"),
        "{message}"
    );
}

#[test]
fn nobody_is_told_to_delete_data_that_has_no_other_copy() {
    let mut scene = Scene::new(3, 2);
    scene.resource["spec"]["members"] = json!(3);
    (scene.answer(2).config, scene.answer(2).has_standalone_data) = (None, true);
    let verdict = scene.plan().verdict;
    assert!(verdict.reason() == "UnknownData" && is_safe(verdict.message()), "{}", verdict.message());
}

#[test]
fn failing_sidecars_are_no_trouble_wherever_they_are_listed() {
    let mut scene = Scene::new(3, 3);
    for pod in scene.objects.iter_mut().filter(|object| object["kind"] == "Pod") {
        let sidecar = json!({"name": "a-proxy", "state": {"waiting": {"reason": "CrashLoopBackOff"}}});
        pod["status"]["containerStatuses"].as_array_mut().unwrap().insert(0, sidecar);
    }
    scene.report.nodes.insert(2, Err(ProbeFailure::Unreachable));
    assert_eq!(scene.plan().verdict.message(), "waiting for pod db-2 to answer");
}
