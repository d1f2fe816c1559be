use anyhow::Result;
use serde_json::{Value, json};

use crate::{EXAMPLE, evenkeel, upstream_samples};

pub fn rendered(input: impl AsRef<[u8]>) -> Result<Value> {
    let outcome = evenkeel(&["render", "-f-", "-ojson"], input)?;
    assert!(outcome.success, "{}", outcome.stderr);
    Ok(serde_json::from_str::<Value>(&outcome.stdout)?["items"].take())
}

#[test]
fn the_example_renders_its_children_the_same_as_yaml_and_as_json() -> Result<()> {
    let children = rendered(EXAMPLE)?;
    let names: Vec<String> = children
        .as_array()
        .into_iter()
        .flatten()
        .map(|c| format!("{}/{}", c["kind"], c["metadata"]["name"]).replace('"', ""))
        .collect();
    assert_eq!(
        names,
        [
            "PodDisruptionBudget/orders",
            "ConfigMap/orders-controls",
            "Secret/orders-keyfile",
            "Service/orders-svc",
            "StatefulSet/orders",
            "Secret/orders-admin-app"
        ]
    );
    assert_eq!(
        [&children[2]["stringData"]["keyfile"], &children[5]["stringData"]["password"]],
        ["<generated>", "change-me"]
    );
    assert_eq!(json!(serde_saphyr::from_multiple::<Value>(&evenkeel(&["render", "-f-"], EXAMPLE)?.stdout)?), children);
    Ok(())
}

#[test]
fn an_input_that_is_not_in_the_files_gets_a_named_placeholder() -> Result<()> {
    let (_, resource) = EXAMPLE.split_once("---\n").expect("two documents");
    assert_eq!(rendered(resource)?[5]["stringData"]["password"], "<password from Secret/orders-app-password>");
    Ok(())
}

#[test]
fn bad_input_is_refused_by_name_and_no_password_is_quoted() -> Result<()> {
    for (from, to, message) in [
        ("members: 3", "members: 0", "MongoDBCommunity/orders: spec.members: write a number from 1 to 50"),
        ("members: 3", "members: three", "spec.members: write a whole number"),
        (
            "  name: orders\n",
            &format!("  name: {}\n", "o".repeat(53)),
            "metadata.name: pods cannot be made from it; choose at most 52",
        ),
        ("kind: MongoDBCommunity", "kind: MongoDB", "no resource of a kind that evenkeel serves"),
    ] {
        let outcome = evenkeel(&["render", "-f-"], EXAMPLE.replace(from, to))?;
        assert!(!outcome.success && outcome.stderr.contains(message), "{to}: {}", outcome.stderr);
        assert!(!outcome.stderr.contains("change-me") && !outcome.stdout.contains("StatefulSet"), "{to}");
    }
    Ok(())
}

#[test]
fn samples_render_and_only_what_the_agent_did_is_unsupported() -> Result<()> {
    let with_audit_log = format!("{EXAMPLE}  agent:\n    auditLogRotate: {{numTotal: 1}}\n");
    let outcome = evenkeel(&["render", "-f-"], with_audit_log)?;
    assert_eq!(
        (outcome.success, &*outcome.stderr),
        (true, "warning: standard input:29: MongoDBCommunity/orders: spec.agent.auditLogRotate has no effect\n")
    );
    for sample in upstream_samples("mongodb", "MongoDBCommunity")? {
        // One sample names a version that is too old.
        let sample = sample.replace("4.2.6", "4.4.0");
        let outcome = evenkeel(&["render", "-f-", "--allow-secret-namespaces=other-namespace"], &sample)?;
        assert_eq!((outcome.success, &*outcome.stderr), (true, ""));
    }
    Ok(())
}

#[test]
fn the_administrator_chooses_mongods_image_by_flag_or_by_upstreams_variables() -> Result<()> {
    let example = xtask::host::workspace().join("examples/mongodb.yaml");
    for (setting, image) in [
        ("--mongodb-flavour=ubi9", "docker.io/mongodb/mongodb-community-server:8.0.23-ubi9"),
        ("--mongodb-flavour=none", "docker.io/mongodb/mongodb-community-server:8.0.23"),
        ("--mongodb-repository=localhost:5000/mongo", "localhost:5000/mongo:8.0.23"),
        ("MDB_COMMUNITY_REPO_URL=quay.io/mongodb", "quay.io/mongodb/mongodb-community-server:8.0.23-ubi8"),
    ] {
        let mut render = std::process::Command::new(env!("CARGO_BIN_EXE_evenkeel"));
        render.env_clear().args(["render", "-ojson", "-f"]).arg(&example);
        match setting.split_once('=').filter(|_| !setting.starts_with('-')) {
            Some((name, value)) => render.env(name, value),
            None => render.arg(setting),
        };
        assert!(xtask::host::output(&mut render)?.contains(&format!("\"{image}\"")), "{setting}");
    }
    Ok(())
}

#[test]
fn our_own_kinds_are_followed_down() -> Result<()> {
    let example = xtask::host::workspace().join("examples/openstack/controlplane.yaml").display().to_string();
    let rendered = evenkeel(&["render", "-f", &example, "--openshift", "-ojson"], "")?.json()?;
    let owner = |kind: &str, name: &str| {
        let child =
            crate::stage::items(&rendered["items"]).iter().find(|c| c["kind"] == kind && c["metadata"]["name"] == name);
        child.map(|child| child["metadata"]["annotations"]["evenkeel.dev/owner"].clone()).unwrap_or_default()
    };
    assert_eq!(owner("Glance", "glance"), "OpenStackControlPlane/default/cloud");
    assert_eq!(owner("StatefulSet", "glance-default-single"), "GlanceAPI/default/glance-default-single");
    Ok(())
}
