use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{EagerHash, Hmac, KeyInit, Mac};
use k8s_openapi::api::core::v1::Secret;
use md5::Md5;
use mongodb::bson::doc;
use serde_json::{Value, json};
use sha1::Sha1;
use sha2::{Digest, Sha256};
use xtask::mongodb::{PASSWORD_SECRET, ReplicaSet, Writer, manifest};
use xtask::operator;

use crate::capture::Capture;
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
    wait_for_message(&set, "Failed", r#"spec.users[1].passwordSecretRef: Secret "report" does not exist; provide it"#)
        .await?;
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
    wait_for_message(&set, "Pending", "RoleNotFound").await?;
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

    let logs = xtask::operator::log(&cluster).await?;
    let messages = logs + &cluster.kubectl(&["--namespace=users", "get", "events,mdbc", "--output=json"], "").await?;
    assert!(messages.contains("Report Job"), "this is not what the operator told");
    for secret in ["p@ss", "p%40ss", "rotated", &set.secret("orders-keyfile", "keyfile").await?] {
        assert!(!messages.contains(secret), "{secret} was given away");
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

async fn stored_credentials(set: &ReplicaSet, user: &str) -> Result<Value> {
    let reply = set.mongod(0).await?.run(doc! {"usersInfo": user, "showCredentials": true}).await?;
    Ok(json!(reply)["users"][0]["credentials"].take())
}

/// What a client can log in with: the password as SCRAM takes it, the salted password and the client key.
fn client_secrets<Hash: EagerHash + Digest>(password: &str, stored: &Value) -> Result<[Vec<u8>; 3]> {
    let salt = BASE64_STANDARD.decode(stored["salt"].as_str().context("no salt")?)?;
    let rounds = stored["iterationCount"].as_u64().context("no count")?.try_into()?;
    let mut salted = vec![0; <Hash as Digest>::output_size()];
    pbkdf2::pbkdf2::<Hmac<Hash>>(password.as_bytes(), &salt, rounds, &mut salted)?;
    let client_key = Hmac::<Hash>::new_from_slice(&salted)?.chain_update("Client Key").finalize().into_bytes().to_vec();
    assert_eq!(stored["storedKey"], BASE64_STANDARD.encode(Hash::digest(&client_key)), "these are not the user's");
    Ok([password.into(), salted, client_key])
}

#[tokio::test]
async fn without_tls_the_pod_network_carries_nothing_that_logs_in_as_a_user() -> Result<()> {
    let (mut manifest, app) = (brisk(1), brisk(1)["spec"]["users"][0].take());
    manifest["spec"]["users"] = json!([]);
    manifest["spec"]["security"] = json!({"authentication": {"modes": ["SCRAM-SHA-256", "SCRAM-SHA-1"]}});
    let set = running("overheard", &manifest).await?;
    // As upstream's agent would have made it.
    set.mongod(0).await?.run(doc! {"createUser": "earlier", "pwd": PASSWORD, "roles": []}).await?;
    let earlier = stored_credentials(&set, "earlier").await?;
    let address = set.pods().await?.remove("orders-0").and_then(|pod| pod.status?.pod_ip).context("no address")?;

    for (password, command) in [(PASSWORD, "createUser"), ("the second password", "updateUser")] {
        let capture = Capture::start(&address).await?;
        set.set_password(password).await?;
        let taken_over = json!({"name": "earlier", "passwordSecretRef": app["passwordSecretRef"], "roles": []});
        set.edit(json!({"users": [app, taken_over]})).await?;
        until("the password to be set", async || {
            ensure!(set.secret("orders-admin-app", "password").await? == password, "it is another");
            set.running().await
        })
        .await?;
        let mongod = set.mongod(0).await?;
        let heard = capture.finish(async |mark| mongod.run(doc! {"ping": 1, "comment": mark}).await.map(drop)).await?;
        assert!(heard.has(format!("{command}\0\x04\0\0\0app\0").as_bytes()), "{command} was not captured");

        let stored = stored_credentials(&set, "app").await?;
        let digest = Md5::digest(format!("app:mongo:{password}"));
        let sha_256 = client_secrets::<Sha256>(password, &stored["SCRAM-SHA-256"])?;
        let sha_1 = client_secrets::<Sha1>(&hex::encode(digest), &stored["SCRAM-SHA-1"])?;
        for (index, secret) in sha_256.into_iter().chain(sha_1).chain([digest.to_vec()]).enumerate() {
            let forms = [hex::encode(&secret).into_bytes(), BASE64_STANDARD.encode(&secret).into_bytes(), secret];
            assert!(!forms.iter().any(|form| heard.has(form)), "secret {index} was sent with {command}");
        }
        for mechanism in ["SCRAM-SHA-256", "SCRAM-SHA-1"] {
            logs_in(&format!("{}&authMechanism={mechanism}", set.uri().await?)).await?;
        }
        logs_in(&set.secret("orders-admin-app", "connectionString.tools").await?).await?;
        assert_eq!(stored_credentials(&set, "earlier").await? == earlier, password == PASSWORD);

        // createUser must be given some password. That one never logs in: it comes with a lock, and is then replaced.
        assert_eq!(heard.has(b"\x02pwd\0"), command == "createUser");
        assert!(command != "createUser" || heard.has(b"\x04clientSource\0\x05\0\0\0\0"), "it came with no lock");
    }

    // This is where a crash between the two would leave it.
    let locked = doc! {
        "createUser": "halfway",
        "pwd": "overheard",
        "roles": [{"role": "read", "db": "shop"}],
        "authenticationRestrictions": [{"clientSource": []}],
        "customData": {"evenkeel": "locked"},
    };
    set.mark(json!({"annotations": {"evenkeel.dev/paused": "true"}})).await?;
    set.edit(
        json!({"users": [{"name": "halfway", "passwordSecretRef": app["passwordSecretRef"], "roles": app["roles"]}]}),
    )
    .await?;
    until("the pause", async || set.status().await).await?;
    set.mongod(0).await?.run(locked).await?;
    let overheard = format!("mongodb://halfway:overheard@{}/admin", set.host(0));
    assert!(logs_in(&overheard).await.is_err(), "the lock admits someone");
    set.mark(json!({"annotations": {"evenkeel.dev/paused": null}})).await?;
    logs_in(
        &until("its Secret", async || set.secret("orders-admin-halfway", "connectionString.standard").await).await?,
    )
    .await?;
    assert!(logs_in(&overheard).await.is_err(), "the first password still works");
    set.discard().await
}
