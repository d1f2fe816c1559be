//! OpenStack's own tests of the identity and image APIs, through the routes.

use std::process::Command;

use super::*;

const INCLUDED: &str = r"^tempest\.api\.(identity\.(admin\.)?v3|image\.v2)\.";

/// Each with the reason why it cannot pass.
const EXCLUDED: [(&str, &str); 3] = [
    ("test_credentials_create_get_update_delete", "Debian's Keystone refuses to change a credential's project or type"),
    (r"test_image_web_download_import\b", "it downloads from the internet"),
    ("test_image_web_download_import_with_bad_url", "Debian's Glance refuses the URL at once, and not in the import"),
];

/// The tests of copying need a second store.
const STORES: &str = "[DEFAULT]\nenabled_backends = default_backend:file, second:file
[second]\nfilesystem_store_datadir = /var/lib/glance/second\n";

#[tokio::test]
#[ignore = "long: cargo xtask test --full"]
async fn tempest_passes_for_identity_v3_and_image_v2() -> Result<()> {
    let cloud = Cloud::new(&cluster().await?, "tempest", &traefik().await?.authority).await?;
    // Tempest 33 manages users as a project's administrator, which Keystone 22 allows only under its older policies. And
    // it makes some thousand users, so their hashes are made cheap.
    let keystone = json!({"enableSecureRBAC": false, "customServiceConfig": "[identity]\npassword_hash_rounds = 4\n"});
    let glance = json!({"customServiceConfig": STORES, "imageCache": {"size": "1Gi"}});
    let sections = json!({"keystone": {"template": keystone}, "glance": {"template": glance}, "placement": null});
    apply(&cloud, EXAMPLE, sections).await?;

    let settings = format!(
        "[DEFAULT]\nlog_file = tempest.log
[oslo_concurrency]\nlock_path = .
[auth]\nadmin_username = admin\nadmin_password = change-me-admin\nadmin_project_name = admin\nadmin_domain_name = Default
create_isolated_networks = false
[identity]\nuri_v3 = {}/v3\nregion = regionOne\nv3_endpoint_type = publicURL\nca_certificates_file = {}
[identity-feature-enabled]\naccess_rules = true
[image]\nimage_caching_enabled = true\nbuild_timeout = 60
[image-feature-enabled]\nimport_image = true\nos_glance_reserved = true
[service_available]\ncinder = false\nneutron = false\nnova = false\nswift = false
",
        cloud.catalog().await?["keystone public"],
        cloud.authority.display()
    );
    std::fs::write(cloud.dir.join("tempest.conf"), settings)?;
    let excluded = EXCLUDED.map(|(test, _)| test).join("|");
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
    assert!(outcome.status.success() && passed > Some(190), "{passed:?} passed");
    cloud.discard().await
}
