//! One revision of each workload, and no more without a cause.

use super::*;

async fn installs_in_one_rollout(seed: u64) -> Result<()> {
    let stage = Stage::for_openstack(&format!("shuffle-{seed}"), seed % 2 == 1).await?;
    let (audit, mut plane) = (stage.cluster.audit()?, plane());
    let issuer = json!({"ca": {"customIssuer": "corporate"}});
    plane["spec"]["tls"] =
        json!({"caBundleSecretName": "corporate-ca", "ingress": issuer, "podLevel": {"internal": issuer}});
    plane["spec"]["placement"] = json!({});
    let glance = &mut plane["spec"]["glance"]["template"];
    glance["glanceAPIs"] = json!({
        "one": {"type": "single"},
        "two": {"type": "split", "customServiceConfigSecrets": ["swift"]},
        "far": {"type": "edge"},
    });
    glance["keystoneEndpoint"] = ["one", "two"][seed as usize / 2 % 2].into();
    stage.put(PLANE, "cloud", plane).await?;
    stage.converge_shuffled(seed).await?;

    let workloads = [
        "glance-far-edge-api",
        "glance-one-single",
        "glance-two-external-api",
        "glance-two-internal-api",
        "keystone",
        "memcached",
        "openstack-galera",
        "placement",
    ];
    assert_eq!(stage.revisions().await?, workloads.map(|name| (name.to_owned(), 1)).into(), "with the seed {seed}");
    assert_eq!(stage.replaced_pods(&audit).await?, [""; 0], "with the seed {seed}");
    // One revision would also be true of a workload that never got its certificate.
    for workload in [stage.all("StatefulSet").await?, stage.all("Deployment").await?].concat() {
        assert!(
            workload["spec"]["template"]["spec"]["volumes"].to_string().contains("-svc-issued"),
            "{}",
            name(&workload)
        );
    }
    Ok(())
}

#[tokio::test]
async fn every_layout_installs_in_one_rollout_behind_a_router() -> Result<()> {
    installs_in_one_rollout(0).await
}

#[tokio::test]
async fn every_layout_installs_in_one_rollout_behind_a_gateway() -> Result<()> {
    installs_in_one_rollout(3).await
}

#[tokio::test]
#[ignore = "long: cargo xtask test --full"]
async fn it_does_so_in_twenty_more_orders() -> Result<()> {
    for seed in (100..120).step_by(2) {
        tokio::try_join!(installs_in_one_rollout(seed), installs_in_one_rollout(seed + 1))?;
    }
    Ok(())
}

#[tokio::test]
async fn only_what_a_pod_reads_as_it_starts_restarts_it() -> Result<()> {
    let mount = |name: &str| {
        let (volume, mount) =
            (json!({"name": name, "emptyDir": {}}), json!({"name": name, "mountPath": format!("/{name}")}));
        json!({
            "extraVol": [{"propagation": ["Glance", "default", "Keystone"], "volumes": [volume], "mounts": [mount]}],
        })
    };
    let mut plane = plane();
    plane["spec"]["extraMounts"] = json!([mount("a"), mount("b")]);
    let mut stage = Stage::installed("restarts", plane).await?;
    let (audit, mut revisions) = (stage.cluster.audit()?, stage.revisions().await?);
    stage.assert_quiet_across_a_restart(6).await?;

    let route = json!({"route": {"metadata": {"annotations": {"haproxy.router.openshift.io/timeout": "10m"}}}});
    let spec = json!({"extraMounts": [mount("b"), mount("a")], "keystone": {"apiOverride": route}});
    stage.edit(PLANE, "cloud", json!({"spec": spec})).await?;
    stage.edit("Secret", "osp-secret", json!({"stringData": {"NovaPassword": "n"}})).await?;
    let keys = stage.get("Secret", "keystone").await?["data"].take();
    stage
        .edit(
            "Secret",
            "keystone",
            json!({"metadata": {"annotations": {"keystone.openstack.org/rotatedat": "2020-01-01T00:00:00Z"}}}),
        )
        .await?;
    let rotated = stage.when("Secret", "keystone", |secret| secret["data"] != keys).await?["data"].take();
    assert_eq!(
        [&rotated["FernetKeys4"], &rotated["CredentialKeys0"]],
        [&keys["FernetKeys0"], &keys["CredentialKeys0"]]
    );
    stage
        .when("Route", "keystone-public", |route| {
            route["metadata"]["annotations"]["haproxy.router.openshift.io/timeout"] == "600s"
        })
        .await?;
    stage.converge().await?;
    assert_eq!(stage.revisions().await?, revisions);

    stage.edit("Secret", "osp-secret", json!({"stringData": {"GlancePassword": "new"}})).await?;
    let set = stage.when("StatefulSet", "glance-default-single", |set| set["metadata"]["generation"] == 2).await?;
    assert!(set["metadata"]["annotations"]["evenkeel.dev/restart-reason"].to_string().contains("GlancePassword"));
    stage.converge().await?;
    revisions.insert("glance-default-single".to_owned(), 2);
    assert_eq!(
        (stage.revisions().await?, stage.replaced_pods(&audit).await?),
        (revisions, vec!["glance-default-single-0".to_owned()])
    );
    let jobs = audit.writes_by("namespace/restarts").await?;
    assert!(!jobs.iter().any(|write| write.contains(" jobs ")), "{jobs:?}");
    Ok(())
}

#[tokio::test]
async fn an_api_that_is_added_later_is_held_alone() -> Result<()> {
    let stage = Stage::installed("later", plane()).await?;
    let glance = json!({"keystoneEndpoint": "second", "glanceAPIs": {"second": {"type": "single"}}});
    stage.edit(PLANE, "cloud", json!({"spec": {"glance": {"template": glance}}})).await?;
    stage.get("Route", "glance-second-public").await?;
    stage.settle(1).await?;
    assert_eq!(stage.get("Glance", "glance").await?["metadata"]["annotations"]["evenkeel.dev/hold"], "second");
    assert!(!stage.revisions().await?.contains_key("glance-second-single"));
    stage.converge().await?;
    assert_eq!(Vec::from_iter(stage.revisions().await?.into_values()), [1; 5]);
    stage
        .has_only(
            &["Route", "KeystoneEndpoint"],
            &["Route/glance-second-public", "Route/keystone-public", "KeystoneEndpoint/glance-second-single"],
        )
        .await
}

#[tokio::test]
async fn a_glance_with_no_api_can_be_given_one_and_keystone_shows_upstream_how_to_log_in() -> Result<()> {
    let mut plane = plane();
    let apis = plane["spec"]["glance"]["template"]["glanceAPIs"].take();
    plane["spec"]["glance"]["template"]["glanceAPIs"] = json!({});
    let stage = Stage::installed("placeholder", plane).await?;
    stage.edit(PLANE, "cloud", json!({"spec": {"glance": {"template": {"glanceAPIs": apis}}}})).await?;
    stage.converge().await?;
    assert_eq!(stage.revisions().await?["glance-default-single"], 1);
    let spec = stage.get("KeystoneAPI", "keystone").await?["spec"].take();
    assert_eq!([&spec["adminUser"], &spec["passwordSelectors"]["admin"]], ["admin", "AdminPassword"]);
    Ok(())
}
