//! What a policy does by itself.

use xtask::operator;

use super::*;

#[tokio::test]
#[ignore = "--full"]
async fn a_policy_on_a_volume_keeps_its_schedule_and_its_window_and_proves_its_backups() -> Result<()> {
    let (cluster, set) = (cluster().await?, running("upkeep", &brisk(1)).await?);
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1G"}}});
    let claim =
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "vault"}, "spec": spec});
    set.namespace.apply(&claim).await?;
    let (storage, client) = (json!({"volume": {"claimName": "vault", "prefix": "orders"}}), set.client().await?);
    xtask::backup::fill(&client, 2).await?;
    let writer = xtask::mongodb::Writer::start(set.uri().await?).await?;
    let spec = json!({"schedule": "* * * * *", "keep": "1m", "verify": {"schedule": "* * * * *"}});
    let policy = Task::policy(&set, &storage, spec).await?;
    let first = policy.ready().await?["lastBackup"].take();
    let said = policy.is("Verified", None).await?["message"].to_string();
    assert!(said.ends_with("2 of 2 collections were compared, and are the same\""), "{said}");

    let window = until("the first backup to be pruned", async || {
        let listing = listing(&set)?;
        ensure!(listing["backups"][0]["id"] != first, "{listing}");
        Ok(listing["windows"][0].clone())
    })
    .await?;
    let from = window["from"].as_u64().context("there is no window")?;
    assert!(from + 60 <= now().as_secs());
    policy.edit(json!({"schedule": "@yearly", "keep": null, "verify": null})).await?;
    policy.ready().await?;
    drop(writer);

    // For longer than any of its polls.
    archived(&set).await?;
    let audit = cluster.audit()?;
    archived(&set).await?;
    let requests = audit.requests_by(operator::AGENT).await?.into_iter();
    let mut requests =
        requests.filter(|request| !operator::is_watch_or_lease(request) && request.namespace == "upkeep");
    assert!(requests.next().is_none());

    let (expected, from) = (contents(&client).await?, listing(&set)?["windows"][0]["from"].as_u64().unwrap_or(0));
    policy.delete().await?;
    let oldest = json!({"time": time(from), "only": {"database": "bulk"}, "overwrite": true});
    Task::restore(&set, "oldest", &storage, oldest).await?.ready().await?;
    assert_same(&contents(&client).await?, &expected);
    forget(set).await
}
