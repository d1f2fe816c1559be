//! From objects to amendments. The decision's own cases are beside it.

use evenkeel::{Rehearsal, rehearse};
use serde_json::{Value, json};

use super::UpgradePolicies;

struct Scene {
    policy: Value,
    subscription: Value,
    gate: Value,
    platform: Value,
    more: Vec<Value>,
}

fn csv(name: &str, version: &str, phase: &str) -> Value {
    let spec = json!({"version": version, "replaces": "old"});
    json!({"kind": "ClusterServiceVersion", "metadata": {"name": name}, "spec": spec, "status": {"phase": phase}})
}

fn client(annotation: Option<&str>, status: Value) -> Value {
    let name = format!("c-{}", annotation.unwrap_or("plain"));
    let metadata = json!({"name": name, "annotations": {"ocs.openshift.io/subscription.channel": annotation}});
    json!({"kind": "StorageClient", "metadata": metadata, "status": status})
}

fn upgradeable(status: &str, reason: &str) -> Value {
    json!({"type": "Upgradeable", "status": status, "reason": reason})
}

impl Scene {
    fn new(desired: Value) -> Self {
        Self {
            policy: json!({"metadata": {"name": "p"}, "spec": {"package": "x", "desired": desired}}),
            subscription: json!({
                "kind": "Subscription",
                "metadata": {"name": "s"},
                "spec": {"name": "x", "channel": "stable-4.15"},
                "status": {"installedCSV": "old"},
            }),
            gate: json!({
                "kind": "OperatorCondition",
                "metadata": {"name": "old"},
                "spec": {"conditions": [upgradeable("True", "Own")]},
            }),
            platform: json!({"history": [{"state": "Completed", "version": "4.17.2"}]}),
            more: Vec::new(),
        }
    }

    fn plan(&self) -> Rehearsal {
        let platform = json!({"kind": "ClusterVersion", "metadata": {"name": "version"}, "status": self.platform});
        let objects = [self.subscription.clone(), self.gate.clone(), platform, csv("old", "4.15.3", "Succeeded")];
        rehearse(&UpgradePolicies, &self.policy, &[&objects[..], &self.more].concat(), &"now".to_owned())
    }

    fn moves(&self) -> bool {
        self.plan().amendments.contains_key("Subscription/s")
    }
}

#[test]
fn the_platform_is_its_last_completed_version_or_a_lower_target() {
    let entry = |state: &str, version: &str| json!({"state": state, "version": version});
    for (platform, shown) in [
        (
            json!({
                "desired": {"version": "4.16.0"},
                "history": [entry("Partial", "4.16.0"), entry("Completed", "4.15.9")],
            }),
            json!("4.15"),
        ),
        (
            json!({
                "desired": {"version": "4.15.9"},
                "history": [entry("Partial", "4.15.9"), entry("Completed", "4.16.0")],
            }),
            json!("4.15"),
        ),
        (json!({"history": [entry("Partial", "4.16.0")]}), Value::Null),
        (json!({"history": [entry("Completed", "")]}), Value::Null),
        (json!({"history": null}), Value::Null),
    ] {
        let plan = Scene { platform, ..Scene::new(json!({"version": "4.16"})) }.plan();
        assert_eq!((&plan.status["platformVersion"], plan.amendments.len()), (&shown, 0));
        assert!(!plan.verdict.message().is_empty());
    }
}

#[test]
fn a_wish_is_read_from_either_client_operator_or_a_config_map() {
    let ours = |heard: &str, reason: &str, desired: Option<&str>| {
        let conditions = json!([{"type": "ProviderHeard", "status": heard, "reason": reason}]);
        client(
            Some("stable-4.9"),
            json!({"id": "1", "conditions": conditions, "operator": {"desiredVersion": desired}}),
        )
    };
    let eager = client(Some("stable-4.17"), json!({}));
    for (clients, moves) in [
        (vec![eager.clone()], true),
        (vec![client(None, json!({"operator": {"desiredVersion": "4.16"}}))], true),
        (vec![ours("True", "Heard", Some("4.16"))], true),
        (vec![ours("False", "Unreachable", Some("4.16"))], false),
        (vec![eager.clone(), client(Some(""), json!({}))], true),
        (vec![eager.clone(), ours("True", "Heard", None)], true),
        (vec![eager.clone(), ours("Unknown", "NotChecked", None)], false),
        (vec![eager.clone(), ours("False", "GarbledVersion", Some("4.16"))], false),
        (vec![eager, client(Some("alpha"), json!({}))], false),
    ] {
        assert_eq!(
            Scene { more: clients.clone(), ..Scene::new(json!({"storageClients": {}})) }.moves(),
            moves,
            "{clients:?}"
        );
    }
    let mut scene = Scene::new(json!({"configMapKeyRef": {"name": "m", "key": "k"}}));
    assert!(scene.plan().verdict.message().contains(r#"ConfigMap "m" does not exist"#));
    scene.more.push(json!({"kind": "ConfigMap", "metadata": {"name": "m"}, "data": {"k": "v4.17.1\n"}}));
    assert_eq!(scene.plan().amendments["Subscription/s"], json!({"spec": {"channel": "stable-4.16"}}));
}

#[test]
fn the_gate_that_holds_a_pending_csv_back_is_reopened_but_never_the_operators_own() {
    let mut scene = Scene::new(json!({"version": "4.16"}));
    (scene.subscription["spec"]["channel"], scene.subscription["status"]["installedCSV"]) =
        ("stable-4.16".into(), "new".into());
    scene.more.push(csv("new", "4.16.0", "Pending"));
    scene.gate["spec"]["conditions"] = json!([upgradeable("False", "ChannelAheadOfPolicy"), {"type": "Other"}]);
    let plan = scene.plan();
    let conditions = &plan.amendments["OperatorCondition/old"]["spec"]["conditions"];
    assert_eq!(
        [&conditions[0]["type"], &conditions[1]["status"], &plan.status["installedVersion"]],
        ["Other", "True", "4.15.3"]
    );

    scene.gate["spec"]["conditions"] = json!([upgradeable("False", "Migrating")]);
    assert!(
        scene.plan().amendments.is_empty() && scene.plan().verdict.message().contains("holds it back with Migrating")
    );
}

#[test]
fn what_olm_waits_for_or_fails_on_is_passed_on() {
    let mut scene = Scene::new(json!({"version": "4.17"}));
    scene.subscription["spec"]["channel"] = "stable-4.16".into();
    scene.subscription["status"]["installPlanRef"] = json!({"name": "install-abc"});
    for (kind, reason, told) in [
        ("InstallPlanPending", "RequiresApproval", "approve InstallPlan/install-abc"),
        ("ResolutionFailed", "ConstraintsNotSatisfiable", "ResolutionFailed: ConstraintsNotSatisfiable"),
    ] {
        scene.subscription["status"]["conditions"] = json!([{"type": kind, "status": "True", "reason": reason}]);
        assert!(scene.plan().verdict.message().contains(told) && scene.plan().amendments.is_empty());
    }
}

#[test]
fn a_mistake_in_the_spec_names_its_field() {
    for (field, value) in [
        ("desired", json!({})),
        ("desired", json!({"version": "latest"})),
        ("desired", json!({"version": 4.1})),
        ("channelPrefix", json!("4")),
        ("path", json!(["4.10", "4.9"])),
        ("platform", json!("kind")),
    ] {
        let mut scene = Scene::new(json!({"version": "4.16"}));
        scene.policy["spec"][field] = value;
        assert!(scene.plan().verdict.message().starts_with(&format!("spec.{field}")) && !scene.moves(), "{field}");
    }
}

#[test]
fn the_gate_stays_shut_while_a_csv_or_an_install_plan_is_past_the_limit() {
    let shut = || {
        let mut scene = Scene::new(json!({"version": "4.15"}));
        scene.gate["spec"]["conditions"] = json!([upgradeable("False", "ChannelAheadOfPolicy")]);
        scene
    };
    let told = |scene: &Scene| {
        assert_eq!(scene.plan().amendments.len(), 0, "the gate was opened");
        scene.plan().verdict.message().to_owned()
    };
    let mut scene = shut();
    scene.subscription["status"]["installedCSV"] = "new".into();
    scene.more.push(csv("new", "4.16.0", "Pending"));
    assert!(told(&scene).ends_with("blocked; delete ClusterServiceVersion/new, or wait"), "{}", told(&scene));
    for channel in ["stable-4.16", "fast-4.16"] {
        scene.subscription["spec"]["channel"] = channel.into();
        assert!(told(&scene).contains("move the channel back to stable-4.15, then delete ClusterServiceVersion/new"));
    }
    scene.more = vec![csv("new", "4.16.0", "Installing")];
    assert!(told(&scene).ends_with("leave it and wait"));

    let mut scene = shut();
    scene.subscription["status"] = json!({
        "installedCSV": "old",
        "currentCSV": "x.v4.16.0",
        "installPlanRef": {"name": "install-abc"},
        "conditions": [{"type": "InstallPlanPending", "status": "True", "reason": "RequiresApproval"}],
    });
    assert!(told(&scene).ends_with("delete InstallPlan/install-abc, or wait"));

    // The Subscription does not name this one.
    let mut scene = shut();
    let gate = json!({"kind": "OperatorCondition", "metadata": {"name": "x.v4.16.0"}, "spec": scene.gate["spec"]});
    scene.more = vec![csv("x.v4.16.0", "4.16.0", "Pending"), gate];
    assert!(told(&scene).contains("delete ClusterServiceVersion/x.v4.16.0"));
}

#[test]
fn a_step_that_the_client_operators_webhook_would_deny_has_a_reason_of_its_own() {
    let webhook = json!({
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "subscription.ocs.openshift.io"},
        "webhooks": [{}],
    });
    for (channels, has_webhook, is_denied) in [
        (&["stable-4.17"][..], true, true),
        (&["stable-4.16", ""], true, true),
        (&["stable-4.16"], true, false),
        (&["stable-4.17"], false, false),
    ] {
        let mut scene = Scene::new(json!({"storageClients": {}}));
        scene.policy["spec"]["package"] = "ocs-client-operator".into();
        scene.subscription["spec"]["name"] = "ocs-client-operator".into();
        scene.more.extend(channels.iter().map(|channel| client(Some(channel), json!({}))));
        scene.more.extend(has_webhook.then(|| webhook.clone()));
        assert_eq!((scene.plan().ready.1 == "StepDenied", scene.moves()), (is_denied, !is_denied), "{channels:?}");
    }
}
