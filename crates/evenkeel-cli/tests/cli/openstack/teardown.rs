//! The order of deletion, under the real garbage collector.

use kube::api::DeleteParams;

use super::*;

/// What the data or its clients depend on stays, like the volumes.
const KEPT: [&str; 7] = [
    "Secret/glance-db-secret",
    "Secret/keystone",
    "Secret/keystone-db-secret",
    "Secret/openstack-galera-ca",
    "Secret/openstack-galera-operator",
    "Secret/rootca-internal",
    "Secret/rootca-public",
];

async fn gone(stage: &Stage, kind: &str) -> Result<()> {
    eventually_within(TIMEOUT, kind, async || stage.has_only(&[kind], &[]).await).await
}

async fn goes_in_order(namespace: &str, how: DeleteParams) -> Result<()> {
    let stage = Stage::installed(namespace, plane()).await?;
    let hold = |finalizers: Value| json!({"metadata": {"finalizers": finalizers}});
    stage.edit("KeystoneService", "glance", hold(json!(["example.com/catalog"]))).await?;
    stage.edit("Deployment", "keystone", hold(json!(["example.com/slow"]))).await?;
    stage.delete(PLANE, "cloud", &how).await?;

    let below_keystone = [("Galera", "openstack"), ("Memcached", "memcached"), ("Route", "keystone-public")];
    let keystone = [
        ("KeystoneAPI", "keystone"),
        ("Deployment", "keystone"),
        ("Service", "keystone-internal"),
        ("Secret", "cert-keystone-internal-svc"),
        ("Secret", "combined-ca-bundle"),
    ];
    for ((kind, name), needed) in [
        (("KeystoneService", "glance"), [&keystone[..], &below_keystone].concat()),
        (keystone[1], below_keystone.into()),
    ] {
        let is_going = |object: &Value| object["metadata"]["deletionTimestamp"].is_string();
        eventually_within(TIMEOUT, kind, async || stage.when(kind, name, is_going).await).await?;
        stage.settle(1).await?;
        for (kind, name) in needed {
            assert!(!is_going(&stage.get(kind, name).await?), "{kind}/{name} went too early");
        }
        stage.edit(kind, name, hold(Value::Null)).await?;
    }
    for kind in ["Galera", "Memcached", "Route"] {
        gone(&stage, kind).await?;
    }
    stage.has_only(&["Secret", "ConfigMap", "Service", "Job"], &KEPT).await
}

#[tokio::test]
async fn the_same_manifest_finds_its_keys_its_authorities_and_the_volumes_of_a_unique_name() -> Result<()> {
    let mut plane = plane();
    plane["spec"]["glance"]["uniquePodNames"] = true.into();
    let stage = Stage::installed("again", plane.clone()).await?;
    let kept = async || {
        let mut kept = BTreeMap::new();
        for title in KEPT {
            kept.insert(title, stage.get("Secret", title.trim_start_matches("Secret/")).await?["data"].take());
        }
        let claims = stage.all("PersistentVolumeClaim").await?;
        anyhow::Ok((Vec::from_iter(claims.iter().map(|claim| name(claim).to_owned())), kept))
    };
    let before = kept().await?;
    stage.delete(PLANE, "cloud", &DeleteParams::background()).await?;
    eventually_within(TIMEOUT, "it to go", async || {
        stage.all(PLANE).await?.is_empty().then_some(()).context("it is there")
    })
    .await?;
    gone(&stage, "Route").await?;
    stage.put(PLANE, "cloud", plane).await?;
    stage.converge().await?;
    let after = kept().await?;
    assert_eq!((after.0.len(), &after.0), (2, &before.0));
    assert_eq!(KEPT.into_iter().find(|title| after.1[title] != before.1[title]), None);
    Ok(())
}

#[tokio::test]
async fn in_the_background() -> Result<()> {
    goes_in_order("background", DeleteParams::background()).await
}

#[tokio::test]
async fn in_the_foreground() -> Result<()> {
    goes_in_order("foreground", DeleteParams::foreground()).await
}

/// The catalog's and the database's own operators run here, and have nothing to talk to.
async fn with_keystone_out_of_reach(namespace: &str, delete: &[&str]) -> Result<()> {
    let mut stage = Stage::installed(namespace, plane()).await?;
    stage.set_status("KeystoneService", "glance", json!({"serviceID": "registered"})).await?;
    // Its account and its rights would go with the namespace.
    stage.operator = None;
    let flags = ["run", OPENSTACK, "--openshift", "--namespace", namespace];
    let _operator =
        xtask::process::Process::start(&stage.cluster, &stage.cluster.kubeconfig(), crate::EVENKEEL.as_ref(), &flags)?;
    for (kind, name) in
        [("KeystoneService", "glance"), ("KeystoneEndpoint", "glance-default-single"), ("MariaDBAccount", "glance")]
    {
        stage.when(kind, name, |object| object["metadata"]["finalizers"].is_array() && !is_ready(object)).await?;
    }
    stage.cluster.kubectl(&[&["delete", "--timeout=4m", "--namespace", namespace], delete].concat(), "").await.map(drop)
}

#[tokio::test]
async fn deleting_the_namespace_does_not_hang() -> Result<()> {
    with_keystone_out_of_reach("namespace", &["namespace/namespace"]).await
}

#[tokio::test]
async fn nor_does_deleting_the_passwords_first() -> Result<()> {
    with_keystone_out_of_reach("passwords", &["secret/osp-secret", "oscp/cloud"]).await
}
