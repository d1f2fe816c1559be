//! Upgrades on a real API server, with a real gRPC server over TLS. OLM is a stand-in.

use anyhow::{Context, Result, ensure};
use evenkeel_testkit::{Proxy, eventually};
use serde_json::{Value, json};
use xtask::operator::{AGENT, PASSES};
use xtask::process::Process;
use xtask::upgrade::provider::{Provider, SERVICE, TICKET};
use xtask::upgrade::{PACKAGE, SERVING, UpgradeCluster};

use crate::EVENKEEL;

const POLICY: &str = "upgradepolicy/ocs-client-operator";
const SUBSCRIPTION: &str = "subscription/ocs-client-operator";

async fn at_channel(world: &UpgradeCluster, channel: &str) -> Result<Value> {
    eventually(channel, async || {
        let status = world.get(POLICY).await?["status"].take();
        ensure!(status["channel"] == channel, "its status is {status}");
        Ok(status)
    })
    .await
}

async fn heartbeats(provider: &Provider, more: usize) -> Result<()> {
    let count = provider.state().heard.len() + more;
    eventually("heartbeats", async || (provider.state().heard.len() >= count).then_some(()).context("too few")).await
}

async fn gate_becomes(world: &UpgradeCluster, csv: &str, status: &str) -> Result<()> {
    eventually(status, async || (world.gate(csv).await?["status"] == status).then_some(()).context("it is not")).await
}

#[tokio::test]
async fn the_channel_follows_a_step_at_a_time_across_crashes_and_waits_for_the_platform() -> Result<()> {
    let (world, provider) =
        (UpgradeCluster::start(EVENKEEL.as_ref(), &SERVING, "4.14", "4.16").await?, Provider::start("4.14")?);
    provider.state().first_generation = true;
    let (all, mut operator) = (world.cluster.audit()?, world.run()?);
    world.apply(&provider.client("storage")).await?;
    let status = world.wait_for_message("storageclient/storage", "Ready").await?;
    assert_eq!(
        [&status["phase"], &status["operator"]["currentVersion"], &status["operator"]["desiredVersion"]],
        ["Connected", "4.14", "4.14"]
    );

    // An unchanged heartbeat writes nothing, nor does one with no opinion, nor a restart.
    heartbeats(&provider, 2).await?;
    let audit = world.cluster.audit()?;
    provider.state().wish.clear();
    heartbeats(&provider, 2).await?;
    drop(operator);
    operator = world.run()?;
    heartbeats(&provider, 2).await?;
    assert_eq!(audit.writes_by(AGENT).await?, [""; 0]);

    provider.state().wish = "stable-4.17".to_owned();
    for release in ["4.15", "4.16"] {
        at_channel(&world, &format!("stable-{release}")).await?;
        drop(operator);
        operator = world.run()?;
        heartbeats(&provider, 2).await?;
        assert_eq!(world.channel().await?, format!("stable-{release}"), "it went on before OLM had installed");
        assert!(world.run_olm().await?);
    }
    let status = world.wait_for_message(POLICY, "WaitingForPlatform: the platform is at 4.16").await?;
    assert_eq!(
        ["currentVersion", "desiredVersion", "platformVersion", "nextVersion"].map(|field| &status[field]),
        ["4.16", "4.17", "4.16", "4.17"]
    );
    world.set_platform(&[("4.17", "Partial"), ("4.16", "Completed")]).await?;
    heartbeats(&provider, 2).await?;
    assert_eq!(world.channel().await?, "stable-4.16");

    // Silence is a condition and a metric, and starts no step.
    let consumers = std::mem::take(&mut provider.state().consumers);
    world
        .wait_for_message("storageclient/storage", "ConsumerGone: the provider no longer has this client's consumer")
        .await?;
    assert_eq!(operator.metric("evenkeel_provider_silent{").await?, 1.0);
    world.set_platform(&[("4.17", "Completed"), ("4.16", "Completed")]).await?;
    world.wait_for_message(POLICY, "ProviderSilent").await?;
    provider.state().consumers = consumers;
    at_channel(&world, "stable-4.17").await?;
    assert_eq!(operator.metric("evenkeel_provider_silent{").await?, 0.0);
    assert!(world.run_olm().await?);
    world.wait_for_message(POLICY, "Ready").await?;
    heartbeats(&provider, 2).await?;

    let mut heard = provider.state().heard.clone();
    heard.dedup();
    assert_eq!(heard, ["4.14.1", "4.15.1", "4.16.1", "4.17.1"]);
    let moves = all
        .requests_by(AGENT)
        .await?
        .into_iter()
        .filter(|r| r.is_write() && r.resource == "subscriptions" && r.code == 200);
    assert_eq!(moves.count(), 3);
    world.cluster.kubectl(&["delete", "storageclient/storage", "--timeout=1m"], "").await?;
    assert!(provider.state().consumers.is_empty());
    Ok(())
}

/// The fault kit keeps each run to a namespace, and a StorageClient has none.
#[tokio::test]
#[ignore = "a long matrix"]
async fn a_crash_at_any_write_leaves_one_consumer_for_a_client_and_none_after_it() -> Result<()> {
    let (world, provider) =
        (UpgradeCluster::start(EVENKEEL.as_ref(), &SERVING, "4.14", "4.16").await?, Provider::start("4.14")?);
    // It gives an id only until that is acknowledged.
    provider.state().first_generation = true;
    let proxy = Proxy::start(&world.cluster).await?;
    let start =
        || Process::start(&world.cluster, &proxy.kubeconfig(), EVENKEEL.as_ref(), &["run", SERVING[0], SERVING[1]]);
    let (mut operator, mut crashes) = (start()?, 0);
    world.wait_for_message(POLICY, "").await?;
    let has_consumers = async |count: usize| {
        let clients = world.get("storageclients").await?["items"].take();
        let ids = clients.as_array().context("no list")?.iter().map(|client| &client["status"]);
        let ids: Vec<_> = ids
            .map(|status| (status["id"].as_str().unwrap_or_default().to_owned(), status["phase"] == "Connected"))
            .collect();
        ensure!(ids.len() == count && ids.iter().all(|(_, is_connected)| *is_connected), "they are {ids:?}");
        ensure!(Vec::from_iter(provider.state().consumers.clone()) == ids, "the provider has others");
        Ok(())
    };
    for writes in 0.. {
        let before = crashes;
        for count in [1, 0] {
            proxy.limit_writes(Some(writes));
            if count == 1 {
                world.apply(&provider.client("storage")).await?;
            } else {
                world.cluster.kubectl(&["delete", "storageclient/storage", "--wait=false"], "").await?;
            }
            tokio::select! {
                () = proxy.write_held() => crashes += 1,
                done = eventually("the change", async || has_consumers(count).await) => done?,
            }
            drop(operator);
            proxy.limit_writes(None);
            operator = start()?;
            eventually(&format!("recovery after {writes} writes"), async || has_consumers(count).await).await?;
        }
        if crashes == before {
            break;
        }
    }
    assert!(crashes >= 6, "{crashes}");
    Ok(())
}

#[tokio::test]
async fn each_trouble_is_named_moves_nothing_and_delays_no_other_client() -> Result<()> {
    let world = UpgradeCluster::start(EVENKEEL.as_ref(), &SERVING, "4.14", "4.16").await?;
    let [good, hanging, stranger] = [Provider::start("4.14")?, Provider::start("4.16")?, Provider::start("4.14")?];
    let (audit, operator) = (world.cluster.audit()?, world.run()?);
    hanging.state().hangs = true;
    // More than a controller usually has workers for.
    let crowd: String = (0..20).map(|index| hanging.client(&format!("hanging-{index}")).to_string()).collect();
    world.cluster.kubectl(&["create", "-f-"], &crowd).await?;
    for (name, field, value, cause) in [
        (
            "ticket",
            "onboardingTicket",
            json!("forged"),
            "the ticket <the ticket> is not valid; see that spec.onboardingTicket",
        ),
        ("certificate", "tls", stranger.client("")["spec"]["tls"].take(), "invalid peer certificate"),
        ("system", "tls", json!({}), "invalid peer certificate: UnknownIssuer; see spec.tls"),
        ("endpoint", "storageProviderEndpoint", json!("PLACEHOLDER"), "spec.storageProviderEndpoint: write host:port"),
        ("unverified", "tls", json!({"insecureSkipVerify": true}), "Ready"),
    ] {
        let mut client = good.client(name);
        client["spec"][field] = value;
        world.apply(&client).await?;
        world.wait_for_message(&format!("storageclient/{name}"), cause).await?;
    }
    world.wait_for_message("storageclient/hanging-19", "it did not answer within 10 s").await?;
    assert_eq!(world.get("storageclient/ticket").await?["status"]["phase"], "Failed");

    good.state().wish = "four".to_owned();
    world
        .wait_for_message("storageclient/unverified", r#"the provider asks for "four", which is not a version"#)
        .await?;
    world.wait_for_message(POLICY, r#"nothing moves: StorageClient/unverified: the provider asks for "four""#).await?;
    world.subscribe("twin", "stable-4.14").await?;
    world.wait_for_message(POLICY, "the Subscriptions ocs-client-operator and twin are both").await?;
    good.state().wish = "4.16".to_owned();
    world.wait_for_message("storageclient/unverified", "Ready").await?;
    world.cluster.kubectl(&["delete", "subscriptions", "--all"], "").await?;
    world.wait_for_message(POLICY, "no Subscription in this namespace").await?;
    world.subscribe(PACKAGE, "alpha").await?;
    world.wait_for_message(POLICY, r#"has the channel "alpha", which is not stable-X.Y"#).await?;
    let writes = audit.writes_by(AGENT).await?;
    assert!(!writes.iter().any(|write| write.contains("subscriptions")), "{writes:?}");

    // Its provider never answers the offboarding.
    good.state().hangs = true;
    world.cluster.kubectl(&["delete", "storageclients", "--all", "--timeout=2m"], "").await?;
    let events = world.get("events").await?.to_string();
    assert!(events.contains("give up offboarding") && !(events + &operator.daemon.output()).contains(TICKET));
    Ok(())
}

#[tokio::test]
async fn beside_the_real_client_operator_the_gate_is_shut_only_while_the_channel_is_ahead() -> Result<()> {
    let world = UpgradeCluster::start(EVENKEEL.as_ref(), &["--operators=upgrade"], "4.14", "4.16").await?;
    xtask::crds::STORAGE_CLIENT.install(&world.cluster).await?;
    let mut client = Provider::start("")?.client("real");
    client["spec"] = json!({"storageProviderEndpoint": "provider.invalid:1", "onboardingTicket": "x"});
    let wish = |channel: &str| json!({"metadata": {"annotations": {"ocs.openshift.io/subscription.channel": channel}}});
    world.apply(&client).await?;
    world.edit("storageclient/real", wish("stable-4.14")).await?;
    let (old, gate) =
        (format!("{PACKAGE}.v4.14.1"), format!("operatorconditions.v2.operators.coreos.com/{PACKAGE}.v4.14.1"));
    let entry = |kind: &str| {
        json!([{
            "type": kind,
            "status": "Unknown",
            "reason": "R",
            "message": "m",
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        }])
    };
    world.edit(&gate, json!({"spec": {"conditions": entry("Other"), "overrides": entry("Third")}})).await?;

    // An administrator edits the channel while the operator cannot see it, and its own move must not overwrite that.
    let proxy = Proxy::start(&world.cluster).await?;
    let operator =
        Process::start(&world.cluster, &proxy.kubeconfig(), EVENKEEL.as_ref(), &["run", "--operators=upgrade"])?;
    gate_becomes(&world, &old, "True").await?;
    proxy.refuse(Some("/namespaces/default/subscriptions/"));
    world.edit("storageclient/real", wish("stable-4.15")).await?;
    world.wait_for_message(POLICY, "cannot change Subscription/ocs-client-operator").await?;
    operator.settles(PASSES, 1).await?;
    proxy.cut_watches();
    world.edit(SUBSCRIPTION, json!({"spec": {"channel": "stable-4.16"}})).await?;
    let audit = world.cluster.audit()?;
    proxy.refuse(None);
    eventually("its move to be refused", async || {
        audit
            .requests_by(AGENT)
            .await?
            .into_iter()
            .find(|r| r.resource == "subscriptions" && r.code == 409)
            .context("not yet")
    })
    .await?;
    proxy.expire_watches();

    world.wait_for_message(POLICY, "the channel is ahead of 4.15, which StorageClient/real allows").await?;
    gate_becomes(&world, &old, "False").await?;
    assert_eq!((world.channel().await?, world.run_olm().await?), ("stable-4.16".to_owned(), false));
    world.edit("storageclient/real", wish("garbled")).await?;
    world.wait_for_message(POLICY, "nothing moves").await?;
    assert_eq!(world.gate(&old).await?["status"], "False");

    // Moving the channel back is not enough, since OLM would go on to install the CSV that it has made.
    let pending = format!("{PACKAGE}.v4.16.1");
    world.edit("storageclient/real", wish("stable-4.15")).await?;
    world
        .wait_for_message(POLICY, &format!("back to stable-4.14, then delete ClusterServiceVersion/{pending}"))
        .await?;
    world.edit(SUBSCRIPTION, json!({"spec": {"channel": "stable-4.14"}})).await?;
    world.wait_for_message(POLICY, &format!("VersionAhead: ClusterServiceVersion/{pending} is ahead of 4.15")).await?;
    assert_eq!(world.gate(&old).await?["status"], "False");
    world.cluster.kubectl(&["delete", "clusterserviceversion,operatorcondition", &pending], "").await?;
    gate_becomes(&world, &old, "True").await?;
    at_channel(&world, "stable-4.15").await?;
    world.edit("storageclient/real", wish("stable-4.14")).await?;
    gate_becomes(&world, &old, "False").await?;

    world.cluster.kubectl(&["delete", POLICY, "--timeout=1m"], "").await?;
    let spec = world.get(&gate).await?["spec"].take();
    assert_eq!([&spec["conditions"][0], &spec["overrides"][0]], [&entry("Other")[0], &entry("Third")[0]]);
    assert!(world.run_olm().await?);
    assert_eq!(world.get("storageclient/real").await?["status"], Value::Null);
    Ok(())
}

#[tokio::test]
async fn a_client_reports_what_it_stores_and_offboards_only_once_that_is_gone() -> Result<()> {
    let (world, provider) =
        (UpgradeCluster::start(EVENKEEL.as_ref(), &SERVING, "4.19", "4.19").await?, Provider::start("stable-4.19")?);
    let kinds = [
        ("config.openshift.io", ("DNS", "dnses")),
        ("quota.openshift.io", ("ClusterResourceQuota", "clusterresourcequotas")),
        ("snapshot.storage.k8s.io", ("VolumeSnapshotContent", "volumesnapshotcontents")),
        ("csi.ceph.io", ("ClientProfile", "clientprofiles")),
    ];
    world.cluster.install(&kinds.map(|(group, kind)| xtask::crds::stand_in(group, kind))).await?;
    let object = |version: &str, kind: &str, name: &str, spec: Value| json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec});
    let volume = |name: &str, driver: &str, id: &str| {
        let csi = json!({"driver": driver, "volumeHandle": name, "volumeAttributes": {"clusterID": id}});
        let spec = json!({"csi": csi, "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"]});
        object("v1", "PersistentVolume", name, spec)
    };
    let mut others = object("csi.ceph.io/v1", "ClientProfile", "others", json!({}));
    others["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "ocs.openshift.io/v1alpha1", "kind": "StorageClient", "name": "other", "uid": "1"}]);
    // The name has the MD5 of "storage".
    let quota = "storage-client-ddecebdea58b5f264d27f1f7909bab74-resourceqouta";
    let cephfs = "openshift-storage.cephfs.csi.ceph.com";
    let snapshot =
        |name: &str| object("snapshot.storage.k8s.io/v1", "VolumeSnapshotContent", name, json!({"driver": cephfs}));
    let objects = [
        object("config.openshift.io/v1", "DNS", "cluster", json!({"baseDomain": "shop.example.com"})),
        object("quota.openshift.io/v1", "ClusterResourceQuota", quota, json!({})),
        volume("files", cephfs, "own"),
        volume("image", "openshift-storage.rbd.csi.ceph.com", "own"),
        volume("another-clients", cephfs, "others"),
        volume("rooks", "rook-ceph.rbd.csi.ceph.com", "rook-ceph"),
        snapshot("backup"),
        snapshot("another-clients"),
        others,
    ];
    world.cluster.kubectl(&["create", "-f-"], &objects.map(|object| object.to_string()).concat()).await?;
    let total = json!({"hard": {"requests.storage": "8Gi"}, "used": {"requests.storage": "2Gi"}});
    world.edit(&format!("clusterresourcequota/{quota}"), json!({"status": {"total": total}})).await?;
    let handle = json!({"status": {"snapshotHandle": "0001-0006-others-0000000000000001-abc"}});
    world.edit("volumesnapshotcontent/another-clients", handle).await?;

    // With no policy there is no version to onboard with, and the ticket is not to blame.
    let policy = world.get(POLICY).await?["spec"].take();
    world.cluster.kubectl(&["delete", POLICY], "").await?;
    let _operator = world.run()?;
    let mut client = provider.client("storage");
    let authority = client["spec"]["tls"]["caBundle"].take();
    client["spec"]["tls"] = json!({"serverName": SERVICE});
    world.apply(&client).await?;
    world.wait_for_message("storageclient/storage", "NoVersion").await?;
    world.apply(&object("evenkeel.dev/v1alpha1", "UpgradePolicy", PACKAGE, policy)).await?;

    // The service CA is trusted for a Service's name, and for no other.
    world.wait_for_message("storageclient/storage", "invalid peer certificate").await?;
    let metadata = json!({"name": "openshift-service-ca.crt"});
    let data = json!({"service-ca.crt": authority});
    world.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})).await?;
    world.wait_for_message("storageclient/storage", "Ready").await?;
    assert_eq!(provider.state().usage, ("shop.example.com".to_owned(), 0.25, 1, 1));
    let mut by_address = provider.client("by-address");
    by_address["spec"]["tls"] = json!({});
    world.apply(&by_address).await?;
    world.wait_for_message("storageclient/by-address", "invalid peer certificate").await?;

    world.cluster.kubectl(&["delete", "storageclient/storage", "--wait=false"], "").await?;
    for (left, next) in [
        ("PersistentVolume/files and 2 more", "pv/files"),
        ("PersistentVolume/image and 1 more", "pv/image"),
        ("VolumeSnapshotContent/backup to go", "volumesnapshotcontent/backup"),
    ] {
        world.wait_for_message("storageclient/storage", left).await?;
        assert_eq!(provider.state().consumers.len(), 1);
        world.edit(next, json!({"metadata": {"finalizers": null}})).await?;
        world.cluster.kubectl(&["delete", next], "").await?;
    }
    world.cluster.kubectl(&["wait", "--for=delete", "storageclient/storage", "--timeout=1m"], "").await?;
    assert_eq!(provider.state().offboarded.len(), 1);

    // A consumer that is gone already needs no offboarding, though the provider calls that an internal error.
    let mut late = provider.client("late");
    late["spec"]["heartbeatInterval"] = "1h".into();
    world.apply(&late).await?;
    world.wait_for_message("storageclient/late", "Ready").await?;
    provider.state().consumers.clear();
    world.cluster.kubectl(&["delete", "storageclient/late", "--timeout=1m"], "").await.map(drop)
}
