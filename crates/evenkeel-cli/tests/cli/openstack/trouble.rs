//! Mistakes are conditions that name their cause, and what runs is left alone.

use super::*;

#[tokio::test]
async fn each_mistake_is_named_and_touches_no_pod() -> Result<()> {
    let stage = Stage::installed("trouble", plane()).await?;
    let (audit, revisions) = (stage.cluster.audit()?, stage.revisions().await?);
    let glance = |template: Value| (PLANE, "cloud", json!({"spec": {"glance": {"template": template}}}));
    let password = |base64: Value| ("Secret", "osp-secret", json!({"data": {"GlancePassword": base64}}));
    let layout = |name: &str| glance(json!({"glanceAPIs": {"default": {"type": name}}}));
    for (mistake, remedy, failed, cause) in [
        (
            password(Value::Null),
            password("Zw==".into()),
            "InputReady",
            r#"Secret "osp-secret" has no key "GlancePassword""#,
        ),
        (password("Zwo=".into()), password("Zw==".into()), "InputReady", "no line break at its end"),
        (
            glance(json!({"keystoneEndpoint": "x"})),
            glance(json!({"keystoneEndpoint": null})),
            "InputReady",
            "spec.keystoneEndpoint",
        ),
        (
            glance(
                json!({"keystoneEndpoint": "default", "glanceAPIs": {"default": null, "renamed": {"type": "single"}}}),
            ),
            glance(json!({"keystoneEndpoint": null, "glanceAPIs": {"default": {"type": "single"}, "renamed": null}})),
            "InputReady",
            "there are [renamed]",
        ),
        (
            layout("split"),
            layout("single"),
            "InputReady",
            "spec.glanceAPIs.default.type: it is single, and cannot change",
        ),
        (
            glance(json!({"containerImage": "broken"})),
            glance(json!({"containerImage": null})),
            "DBSyncReady",
            "Job/glance-db-sync failed",
        ),
    ] {
        stage.edit(mistake.0, mistake.1, mistake.2).await?;
        let says = |condition: &Value| {
            condition["status"] == "False" && condition["message"].as_str().is_some_and(|m| m.contains(cause))
        };
        eventually_within(TIMEOUT, cause, async || {
            stage.run_pods().await?;
            let plane = stage.get(PLANE, "cloud").await?;
            ensure!(says(condition(&plane, "OpenStackControlPlaneGlanceReady")), "{}", plane["status"]);
            assert_eq!(condition(&plane, "Stalled")["status"], "True");
            Ok(())
        })
        .await?;
        let glance = stage.get("Glance", "glance").await?;
        assert!(says(condition(&glance, failed)), "{glance}");
        // Upstream's operators would rank a False with no severity below any True.
        let severities = ["Ready", failed, "Reconciling"].map(|name| condition(&glance, name)["severity"].as_str());
        assert_eq!(severities, [Some("Error"), Some("Error"), None]);
        assert_eq!(
            [&condition(&glance, "CronJobReady")["status"], &condition(&glance, "GlanceAPIReady")["status"]],
            ["Unknown"; 2]
        );
        stage.edit(remedy.0, remedy.1, remedy.2).await?;
        stage.converge().await?;
    }
    assert_eq!((stage.revisions().await?, stage.replaced_pods(&audit).await?), (revisions, vec![]));
    let mut deletes = stage.writes(&audit).await?;
    deletes.retain(|write| write.starts_with("delete"));
    assert_eq!(deletes, ["delete jobs glance-db-sync"; 2]);
    Ok(())
}

#[tokio::test]
async fn a_missing_crd_and_an_unknown_section_trouble_nothing_else() -> Result<()> {
    let stage = Stage::installed("partial", plane()).await?;
    stage
        .edit(PLANE, "cloud", json!({"spec": {"cinder": {}, "zun": {"enabled": true}, "glance": {"enabled": false}}}))
        .await?;
    stage.has_only(&["Glance", "Route"], &["Route/keystone-public"]).await?;
    let plane = stage.get(PLANE, "cloud").await?;
    assert!(condition(&plane, "OpenStackControlPlaneCinderReady")["message"].to_string().contains("no kind Cinder"));
    assert!(condition(&plane, "UnsupportedFields")["message"].to_string().contains("spec.zun"));
    assert_eq!(condition(&plane, "OpenStackControlPlaneKeystoneAPIReady")["status"], "True");
    assert_eq!(condition(&plane, "OpenStackControlPlaneGlanceReady"), &Value::Null);
    Ok(())
}

#[tokio::test]
async fn the_bundle_has_the_public_authorities_and_routers_are_not_told_to_trust_them() -> Result<()> {
    let stage = Stage::installed("bundle", plane()).await?;
    let count = async |key: &str| {
        let template = format!(r#"-ogo-template={{{{index .data "{key}" | base64decode}}}}"#);
        let pem = stage.cluster.kubectl(&["get", "-nbundle", "secret/combined-ca-bundle", &template], "").await?;
        anyhow::Ok(pem.matches("BEGIN CERTIFICATE").count())
    };
    assert!(count("tls-ca-bundle.pem").await? > 100 && count("internal-ca-bundle.pem").await? == 2);
    let route = stage.get("Route", "keystone-public").await?;
    assert_eq!(route["spec"]["tls"]["destinationCACertificate"].to_string().matches("BEGIN CERTIFICATE").count(), 2);
    Ok(())
}
