use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use evenkeel::RunError;
use evenkeel_testkit::eventually;
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::bundle::Bundles;
use crate::harness::*;

const RESOURCES: usize = 24;
const LABEL: &str = "evenkeel.dev/hash-slot";

fn shard(rig: &Rig, config: kube::Config, name: &str) -> Running {
    let mut settings = rig.settings();
    (settings.lease, settings.sharded) = (Some((rig.namespace.name().to_owned(), "group".to_owned())), true);
    settings.user_agent = format!("{name} {}", rig.agent());
    Running::start(config, Bundles::default(), settings)
}

/// Waits until the Leases that are held claim this many slots each.
async fn divided(rig: &Rig, expected: &[u32]) -> Result<()> {
    eventually("the slots to be divided", async || {
        let leases = rig.api("Lease").await?.list(&Default::default()).await?;
        let held = leases.iter().filter(|lease| lease.data["spec"]["holderIdentity"].is_string());
        let claims = held.filter_map(|lease| lease.annotations().get("evenkeel.dev/hash-slots"));
        let mut counts = Vec::from_iter(claims.map(|claim| u128::from_str_radix(claim, 16).unwrap_or(0).count_ones()));
        counts.sort();
        ensure!(counts == expected, "they have {counts:?}");
        Ok(())
    })
    .await
}

/// Edits every resource, and returns who wrote for each. It fails if two did, or if one wrote more than it had to.
async fn writers(rig: &Rig, value: &str) -> Result<BTreeMap<String, String>> {
    let audit = rig.cluster.audit()?;
    let names = || (0..RESOURCES).map(|index| format!("b-{index}"));
    for name in names() {
        rig.apply(&name, json!({"children": [config_map(&name, json!({"value": value}))]})).await?;
    }
    for name in names() {
        rig.told(&name, "Ready", "").await?;
    }
    let mut requests = audit.requests_by(&rig.agent()).await?;
    requests.retain(|request| request.verb == "patch");
    assert_eq!(requests.len(), RESOURCES * 2, "{requests:?}");
    let pairs =
        BTreeSet::from_iter(requests.into_iter().map(|request| (request.name, request.user_agent[..1].to_owned())));
    assert_eq!(pairs.len(), RESOURCES, "{pairs:?}");
    Ok(pairs.into_iter().collect())
}

fn moved<'a>(from: &'a BTreeMap<String, String>, to: &'a BTreeMap<String, String>) -> BTreeSet<String> {
    from.iter()
        .filter(|(name, shard)| to[*name] != **shard)
        .map(|(name, shard)| format!("{shard}{}", to[name]))
        .collect()
}

#[tokio::test]
async fn as_shards_join_and_leave_each_resource_has_one_writer_and_only_their_shares_move() -> Result<()> {
    let rig = Rig::new("joining").await?;
    let config = rig.cluster.config().await?;
    let (a, _b) = (shard(&rig, config.clone(), "a"), shard(&rig, config.clone(), "b"));
    divided(&rig, &[64, 64]).await?;
    let two = writers(&rig, "1").await?;

    let _c = shard(&rig, config, "c");
    divided(&rig, &[42, 43, 43]).await?;
    let three = writers(&rig, "2").await?;
    let gained = moved(&two, &three);
    assert!(!gained.is_empty() && gained.iter().all(|change| change.ends_with('c')), "{gained:?}");

    a.stop().await?;
    divided(&rig, &[64, 64]).await?;
    let lost = moved(&three, &writers(&rig, "3").await?);
    assert!(!lost.is_empty() && lost.iter().all(|change| change.starts_with('a')), "{lost:?}");
    Ok(())
}

#[tokio::test]
async fn turning_shards_on_or_off_writes_nothing_and_a_wrong_slot_hides_no_child() -> Result<()> {
    let old = config_map("old", json!({}));
    let mut rig = Rig::with("resharded", json!([old])).await?;
    rig.stop().await?;
    let (audit, config) = (rig.cluster.audit()?, rig.cluster.config().await?);
    let shards = [shard(&rig, config.clone(), "a"), shard(&rig, config, "b")];
    divided(&rig, &[64, 64]).await?;
    rig.apply(NAME, json!({"children": [old, config_map("new", json!({}))]})).await?;
    rig.told(NAME, "Ready", "").await?;
    assert_eq!(rig.requests_for(&audit, "configmaps").await?, ["patch configmaps new"]);
    assert_eq!(rig.get("ConfigMap", "old").await?["metadata"]["labels"][LABEL], Value::Null);

    let labels = rig.get("ConfigMap", "new").await?["metadata"]["labels"].take();
    let slot: u8 = labels[LABEL].as_str().unwrap_or_default().parse()?;
    rig.edit("ConfigMap", "new", json!({"metadata": {"labels": {LABEL: (slot ^ 64).to_string()}}})).await?;
    rig.sees("ConfigMap", "new", "/metadata/labels", labels).await?;

    for shard in shards {
        shard.stop().await?;
    }
    let audit = rig.cluster.audit()?;
    rig.start()?;
    rig.settle().await?;
    assert_eq!(rig.requests(&audit).await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn a_shard_that_cannot_renew_has_ended_before_its_share_is_taken_and_its_lease_is_cleared_away() -> Result<()> {
    let rig = Rig::new("cut-off").await?;
    let (cut_off, _other) = (shard(&rig, rig.proxy.config()?, "a"), shard(&rig, rig.cluster.config().await?, "b"));
    divided(&rig, &[64, 64]).await?;
    rig.proxy.refuse(Some("/leases"));
    divided(&rig, &[128]).await?;
    assert!(cut_off.task.is_finished());
    assert!(matches!(cut_off.task.await?, Err(RunError::LeaseLost)));
    eventually("the old Lease to go", async || {
        ensure!(rig.names("Lease").await?.len() == 1, "it is there");
        Ok(())
    })
    .await
}
