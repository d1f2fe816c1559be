use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use mongodb::bson::doc;
use serde_json::json;
use xtask::mongodb::{PASSWORD_SECRET, Writer, manifest};
use xtask::operator;

use crate::support::*;

#[tokio::test]
async fn a_set_keeps_running_and_scales_after_its_password_secret_is_deleted() -> Result<()> {
    let set = running("passwordless", &manifest(1)).await?;
    let secrets = set.namespace.api::<Secret>();
    secrets.delete(PASSWORD_SECRET, &Default::default()).await?;
    let writer = Writer::start(set.uri().await?).await?;
    set.scale(3).await?;
    settled_at(&set, 3).await?;
    assert!(set.uri().await?.contains(&set.host(2)), "the connection string was not kept up to date");
    assert_eq!(events(&set, "PasswordMissing").await?, [""; 0]);

    // Now the password is nowhere at all.
    secrets.delete("orders-admin-app", &Default::default()).await?;
    set.scale(1).await?;
    settled_at(&set, 1).await?;
    assert_nothing_lost(writer).await?;
    set.discard().await
}

#[tokio::test]
async fn users_follow_the_spec_and_a_missing_password_changes_nothing() -> Result<()> {
    let mut manifest = manifest(1);
    manifest["spec"]["additionalMongodConfig"] = json!({"net.port": 40333, "storage": {"dbPath": "/srv/db"}});
    let (cluster, set) = (cluster().await?, running("users", &manifest).await?);
    let (before, old_uri) = (set.containers().await?, set.uri().await?);
    logs_in(&old_uri).await?;
    assert_eq!(set.secret("orders-admin-app", "password").await?, PASSWORD);
    let mongod = set.mongod(0).await?;
    mongod.run(doc! {"createUser": "by-hand", "pwd": "x", "roles": []}).await?;

    let audit = cluster.audit()?;
    let app = manifest["spec"]["users"][0].clone();
    let report = json!({
        "name": "Report Job",
        "db": "shop",
        "passwordSecretRef": {"name": "report", "key": "pw"},
        "roles": [{"name": "read", "db": "shop"}],
    });
    set.edit(json!({"members": 2, "users": [app, report]})).await?;
    told(&set, "Failed", r#"spec.users[1].passwordSecretRef: Secret "report" does not exist; provide it"#).await?;
    let mut writes = audit.requests_by(operator::AGENT).await?;
    writes.retain(|write| write.is_write() && write.namespace == "users" && write.resource != "events");
    assert!(!writes.is_empty() && writes.iter().all(|write| write.resource == "mongodbcommunity/status"), "{writes:?}");

    set.edit(json!({"members": 1})).await?;
    set.namespace
        .apply(
            &json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "report"}, "stringData": {"pw": "r"}}),
        )
        .await?;
    set.settled().await?;
    logs_in(&set.secret("orders-shop-report-job", "connectionString.standard").await?).await?;

    // A user that mongod refuses holds up no other.
    let refused = json!({
        "name": "typo",
        "passwordSecretRef": report["passwordSecretRef"],
        "roles": [{"name": "reed", "db": "shop"}],
    });
    set.edit(json!({"users": [refused, app, report]})).await?;
    told(&set, "Pending", "RoleNotFound").await?;
    set.set_password("rotated").await?;
    let rotated =
        async || set.uri().await?.contains(":rotated@").then_some(()).context("the old password is still there");
    until("the new connection string", rotated).await?;
    logs_in(&set.uri().await?).await?;
    ensure!(logs_in(&old_uri).await.is_err(), "the old password still works");

    let mut app = app;
    app["connectionStringSecretName"] = json!("renamed");
    app["roles"] = json!([{"name": "lister", "db": "admin"}]);
    let privileges = json!([{"resource": {"db": "shop", "collection": ""}, "actions": ["listCollections"]}]);
    let role = json!({"role": "lister", "db": "admin", "privileges": privileges, "roles": []});
    set.edit(json!({"users": [app], "security": {"roles": [role]}})).await?;
    set.settled().await?;
    let uri = set.secret("renamed", "connectionString.standard").await?;
    logs_in(&uri).await?;
    let refusal = Writer::start(uri).await.err().context("the user kept its old role")?;
    assert!(refusal.to_string().contains("Unauthorized"), "{refusal}");
    assert!(set.namespace.api::<Secret>().get_opt("orders-admin-app").await?.is_none());
    let users = mongod.run(doc! {"usersInfo": {"forAllDBs": true}}).await?;
    let names: Vec<_> =
        users.get_array("users")?.iter().filter_map(|user| user.as_document()?.get_str("user").ok()).collect();
    assert_eq!(names, ["app", "by-hand"]);
    assert!(set.namespace.api::<Secret>().get_opt("orders-shop-report-job").await?.is_none());
    assert_eq!(set.containers().await?, before);

    let logs = cluster.kubectl(&["--namespace=evenkeel-system", "logs", "deployment/evenkeel"], "").await?;
    let told = logs + &cluster.kubectl(&["--namespace=users", "get", "events,mdbc", "--output=json"], "").await?;
    assert!(told.contains("Report Job"), "this is not what the operator told");
    for secret in ["p@ss", "p%40ss", "rotated", &set.secret("orders-keyfile", "keyfile").await?] {
        assert!(!told.contains(secret), "{secret} was given away");
    }
    set.discard().await
}

#[tokio::test]
async fn a_connection_secret_goes_only_to_an_allowed_namespace_and_goes_with_its_set() -> Result<()> {
    let (cluster, mut manifest) = (cluster().await?, brisk(1));
    let (allowed, other) = (cluster.namespace("consumers").await?, cluster.namespace("bystanders").await?);
    manifest["spec"]["users"][0]["connectionStringSecretNamespace"] = json!("bystanders");
    let set = running("elsewhere", &manifest).await?;
    let conditions = set.status().await?["conditions"].to_string();
    assert!(conditions.contains("it needs --allow-secret-namespaces=bystanders"), "{conditions}");
    assert!(other.api::<Secret>().get_opt("orders-admin-app").await?.is_none());

    manifest["spec"]["users"][0]["connectionStringSecretNamespace"] = json!("consumers");
    set.namespace.apply(&manifest).await?;
    set.settled().await?;
    let secret = allowed.api::<Secret>().get("orders-admin-app").await?;
    assert_eq!(secret.metadata.owner_references, None);
    logs_in(str::from_utf8(&secret.data.context("no data")?["connectionString.standard"].0)?).await?;
    set.discard().await?;
    until("the Secret to go", async || {
        ensure!(allowed.api::<Secret>().get_opt("orders-admin-app").await?.is_none(), "it is there");
        Ok(())
    })
    .await
}
