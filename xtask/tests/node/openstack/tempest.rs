//! OpenStack's own tests of the identity and image APIs, through the routes.

use std::process::Command;

use super::*;

const INCLUDED: &str = r"^tempest\.api\.(identity\.(admin\.)?v3|image\.v2)\.";

/// Each with the reason why it cannot pass.
const EXCLUDED: [(&str, &str); 0] = [];

#[tokio::test]
#[ignore = "long: cargo xtask test --full"]
async fn tempest_passes_for_identity_v3_and_image_v2() -> Result<()> {
    let cloud = Cloud::new(&cluster().await?, "tempest", &traefik().await?.authority).await?;
    // Tempest 33 manages users as a project's administrator, which Keystone 22 allows only under its older policies. And
    // it makes some thousand users, so their hashes are made cheap.
    let keystone = json!({"enableSecureRBAC": false, "customServiceConfig": "[identity]\npassword_hash_rounds = 4\n"});
    apply(&cloud, EXAMPLE, json!({"keystone": {"template": keystone}, "placement": null})).await?;

    let settings = format!(
        "[DEFAULT]\nlog_file = tempest.log
[oslo_concurrency]\nlock_path = .
[auth]\nadmin_username = admin\nadmin_password = change-me-admin\nadmin_project_name = admin\nadmin_domain_name = Default
create_isolated_networks = false
[identity]\nuri_v3 = {}/v3\nregion = regionOne\nv3_endpoint_type = publicURL\nca_certificates_file = {}
[image-feature-enabled]\nimport_image = true\nos_glance_reserved = true
[service_available]\ncinder = false\nneutron = false\nnova = false\nswift = false
",
        cloud.catalog().await?["keystone public"],
        cloud.authority.display()
    );
    std::fs::write(cloud.dir.join("tempest.conf"), settings)?;
    let excluded = Vec::from_iter(EXCLUDED.map(|(test, _)| test).into_iter().chain(["^$"])).join("|");
    let mut tempest = Command::new("tempest");
    tempest
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .env("HOME", &cloud.dir)
        .env("PYTHON", "python3")
        .current_dir(&cloud.dir);
    tempest.args([
        "run",
        "--config-file=tempest.conf",
        "--concurrency=2",
        "--regex",
        INCLUDED,
        "--exclude-regex",
        &excluded,
    ]);
    let outcome = tokio::task::spawn_blocking(move || tempest.output()).await??;
    let report = String::from_utf8_lossy(&outcome.stdout);
    println!("{report}{}", String::from_utf8_lossy(&outcome.stderr));
    let passed = report.lines().find_map(|line| line.trim().strip_prefix("- Passed: ")?.parse::<u32>().ok());
    assert!(outcome.status.success() && passed > Some(200), "{passed:?} passed");
    cloud.kubectl(&["delete", "namespace", "tempest", "--timeout=8m"], "").await.map(drop)
}
