//! Options and overrides that only a real pod can judge.

use anyhow::{Result, ensure};
use mongodb::bson::doc;
use serde_json::json;
use xtask::images::MONGOD;
use xtask::mongodb::ReplicaSet;

use crate::support::*;

async fn run_in_first_pod(set: &ReplicaSet, script: &str) -> Result<String> {
    let args = ["-n", set.namespace.name(), "exec", "orders-0", "-c", "mongod", "--", "bash", "-c", script];
    cluster().await?.kubectl(&args, "").await
}

#[tokio::test]
async fn a_pod_with_its_own_user_and_volumes_starts_listens_on_ipv6_and_rotates_its_log() -> Result<()> {
    let mut manifest = brisk(1);
    manifest["spec"]["agent"] = json!({
        "systemLog": {"destination": "file", "path": "/var/log/mongodb/mongod.log", "logAppend": true},
        "logRotate": {"sizeThresholdMB": "0.001", "timeThresholdHrs": 24, "numTotal": 3, "numUncompressed": 1},
    });
    manifest["spec"]["statefulSet"] = json!({"spec": {"template": {"spec": {
        "securityContext": {"runAsUser": 1234, "runAsGroup": 1234},
        "containers": [{"name": "mongod", "resources": {"requests": {"memory": "600M"}}}],
        "volumes": [{"name": "logs-volume", "emptyDir": {}}, {"name": "config", "emptyDir": {}}],
    }}}});
    let set = running("own-pod", &manifest).await?;
    logs_in(&set.uri().await?).await?;
    run_in_first_pod(&set, "exec 3<>/dev/tcp/::1/27017").await?;

    let list = async || run_in_first_pod(&set, "cd /var/log/mongodb && ls -d mongod.log.*").await;
    let first = until("a rotation", list).await?.lines().next().unwrap_or_default().to_owned();
    until("the oldest file to go, and the next to be compressed", async || {
        // Each login adds to the log.
        set.mongod(0).await?.run(doc! {"ping": 1}).await?;
        let files = list().await?;
        let compressed: Vec<bool> = files.lines().map(|file| file.ends_with(".gz")).collect();
        ensure!(!files.contains(&first) && compressed == [true, false], "there are {files}");
        Ok(())
    })
    .await?;
    assert_eq!(run_in_first_pod(&set, "id -u").await?.trim(), "1234");
    set.discard().await
}

#[tokio::test]
#[ignore = "--full"]
async fn logins_follow_the_modes_while_the_members_and_the_operator_keep_theirs() -> Result<()> {
    let mut manifest = brisk(2);
    manifest["spec"]["security"] = json!({"tls": {"enabled": true, "optional": true}});
    let chown = json!({"name": "chown", "image": MONGOD, "command": ["true"], "securityContext": {"runAsUser": 0}});
    manifest["spec"]["statefulSet"] = json!({"spec": {"template": {"spec": {"initContainers": [chown]}}}});
    let set = running("modes", &manifest).await?;
    set.elect(0, 2).await?;
    set.mongod(0).await?.run(doc! {"createUser": "by-hand", "pwd": "kept", "roles": ["root"]}).await?;
    let by_hand = format!("mongodb://by-hand:kept@{}/?replicaSet=orders&authMechanism=SCRAM-SHA-256", set.host(0));
    logs_in(&by_hand).await?;

    set.edit(json!({"security": {"authentication": {"modes": ["SCRAM", "SCRAM-SHA-1"]}}})).await?;
    settled_at(&set, 2).await?;
    let login = format!("app:{}", percent(PASSWORD));
    logs_in(&by_hand.replace("by-hand:kept", &login).replace("SHA-256", "SHA-1")).await?;

    set.edit(json!({"users": [], "security": {"authentication": {"modes": ["X509"]}}})).await?;
    settled_at(&set, 2).await?;
    let refusal = logs_in(&by_hand).await.expect_err("a password was taken");
    assert!(refusal.to_string().contains("Authentication failed"), "{refusal}");
    set.scale(3).await?;
    settled_at(&set, 3).await?;
    set.discard().await
}

fn percent(text: &str) -> String {
    text.bytes().map(|byte| format!("%{byte:02X}")).collect()
}
