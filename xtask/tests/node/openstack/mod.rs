//! Real Keystone, Glance, Placement, MariaDB and memcached behind real Traefik, and the real client.

mod backends;
pub mod rows;
mod tempest;
pub mod traffic;

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use evenkeel_testkit::eventually_within;
use serde_json::{Value, json};
use xtask::openstack::{Cloud, TIMEOUT};
use xtask::{images, operator};

use crate::support::{cluster, traefik};

const EXAMPLE: &str = include_str!("../../../../examples/openstack/controlplane.yaml");
/// Full of what SQL, URLs, INI files, shells and the kubelet treat specially.
const PASSWORD: &str = r#" "p@ss';--/?#%s %(x)s $(id) \$x ${y} {z} `é☃\"#;
const GLANCE: &str = "glance-default-single";

async fn installed(namespace: &str) -> Result<Cloud> {
    let cloud = Cloud::new(&cluster().await?, namespace, &traefik().await?.authority).await?;
    let password = format!("--from-literal=DatabasePassword={PASSWORD}db");
    cloud.kubectl(&["create", "secret", "generic", "glance-db-secret", &password], "").await?;
    let manifests = ["admin", "root", "glance", "placement"].iter().fold(EXAMPLE.to_owned(), |text, user| {
        text.replace(&format!("change-me-{user}"), &json!(format!("{PASSWORD}{user} ")).to_string())
    });
    let mount = |name: &str| {
        json!({
            "extraVol": [{
                "volumes": [{"name": name, "emptyDir": {}}],
                "mounts": [{"name": name, "mountPath": format!("/{name}")}],
            }],
        })
    };
    cloud
        .kubectl(&["create", "-f-"], &format!("{manifests}  extraMounts: {}\n", json!([mount("a"), mount("b")])))
        .await?;
    ready(&cloud).await?;
    Ok(cloud)
}

/// Applies `manifests` with a merge patch to the control plane's spec, and waits until it is ready.
pub async fn apply(cloud: &Cloud, manifests: &str, patch: Value) -> Result<()> {
    let (others, plane) = manifests.rsplit_once("---\n").context("there is no Secret before the control plane")?;
    let patch = json!({"spec": patch}).to_string();
    let plane = cloud.kubectl(&["patch", "--local", "-f-", "-ojson", "--type=merge", "--patch", &patch], plane).await?;
    cloud.kubectl(&["apply", "-f-"], &format!("{others}---\n{plane}")).await?;
    ready(cloud).await
}

pub async fn ready(cloud: &Cloud) -> Result<()> {
    cloud.ready(|message| println!("{message}")).await
}

pub async fn edit(cloud: &Cloud, what: &str, patch: Value) -> Result<()> {
    cloud.kubectl(&["patch", what, "--type=merge", "--patch", &patch.to_string()], "").await.map(drop)
}

async fn edit_glance(cloud: &Cloud, template: Value) -> Result<()> {
    edit(cloud, "oscp/cloud", json!({"spec": {"glance": {"template": template}}})).await
}

pub async fn when(cloud: &Cloud, what: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
    eventually_within(TIMEOUT, what, async || {
        let object = cloud.get(what).await?;
        ensure!(holds(&object), "its status is {}", object["status"]);
        Ok(object)
    })
    .await
}

fn history(glance: u64) -> BTreeMap<String, [u64; 2]> {
    [(GLANCE, glance), ("keystone", 1), ("memcached", 1), ("placement", 1), ("openstack-galera", 1)]
        .map(|(name, n)| (name.to_owned(), [n, n]))
        .into()
}

pub async fn steps(cloud: &Cloud) -> Result<Vec<String>> {
    let events = cloud.get("events").await?["items"].take();
    let steps = events.as_array().into_iter().flatten().filter(|event| event["reason"] == "Step");
    Ok(steps.filter_map(|event| Some(event["message"].as_str()?.to_owned())).collect())
}

/// Deletes the control plane, and checks that the catalog was cleaned while Keystone and its database were there.
async fn assert_torn_down_in_order(cloud: &Cloud, cascade: &str) -> Result<()> {
    let audit = cluster().await?.audit()?;
    let cleanups = async || {
        anyhow::Ok(
            steps(cloud)
                .await?
                .iter()
                .filter(|step| step.starts_with("delete the") || step.starts_with("drop the"))
                .count(),
        )
    };
    let before = cleanups().await?;
    cloud.kubectl(&["delete", "oscp/cloud", &format!("--cascade={cascade}"), "--timeout=8m"], "").await?;
    when(cloud, "httproutes", |routes| routes["items"] == json!([])).await?;
    // For each of two services, two endpoints, a user and a service in Keystone. And three users in MariaDB.
    assert_eq!(cleanups().await? - before, 11, "{:?}", steps(cloud).await?);
    let mut deletes = audit.requests_by("").await?;
    deletes.retain(|request| request.verb == "delete" && request.namespace == cloud.namespace.name());
    deletes.retain(|request| request.name != "placement");
    let order = ["keystoneendpoints", "keystoneservices", "keystoneapis", "galeras", "httproutes"];
    let positions: Vec<usize> =
        deletes.iter().filter_map(|request| order.iter().position(|kind| request.resource == *kind)).collect();
    assert!(positions.is_sorted() && (0..order.len()).all(|position| positions.contains(&position)), "{deletes:?}");
    Ok(())
}

#[tokio::test]
async fn a_control_plane_installs_in_one_rollout_restarts_only_for_cause_and_goes_in_order() -> Result<()> {
    let (cluster, cloud) = (cluster().await?, installed("openstack").await?);
    assert!(!cloud.client("default", &["token", "issue", "-fvalue", "-cid"]).await?.is_empty());
    let first = cloud.upload("first").await?;
    assert_eq!(cloud.download("first").await?, first);
    assert_eq!(cloud.history().await?, history(1));
    let public = "https://glance-default-public-openstack.apps.test";
    assert_eq!(cloud.catalog().await?["glance public"], public);
    let placement = async |line: &str| cloud.client("default", &line.split(' ').collect::<Vec<_>>()).await;
    placement("--os-interface=public resource provider create compute-0").await?;
    assert_eq!(placement("--os-interface=public resource provider list -fvalue -cname").await?, "compute-0");
    assert_eq!(cloud.catalog().await?["placement public"], "https://placement-public-openstack.apps.test");
    // With TLS, the cache has no other port.
    let cache = cloud.get("pod/memcached-0").await?["status"]["podIP"].take();
    let listens = |port: u16| std::net::TcpStream::connect((cache.as_str().unwrap_or_default(), port)).is_ok();
    assert_eq!([listens(11211), listens(11212)], [false, true]);

    // The client's requests are enough for any late write to have been made.
    let audit = cluster.audit()?;
    cloud.catalog().await?;
    let mut requests = audit.requests_by(operator::AGENT).await?;
    requests.retain(|request| request.namespace == "openstack");
    assert_eq!(requests, []);

    // None of these restarts anything.
    let mut mounts = cloud.get("oscp/cloud").await?["spec"]["extraMounts"].take();
    mounts.as_array_mut().context("there are no mounts")?.reverse();
    let route = json!({"route": {"metadata": {"annotations": {"haproxy.router.openshift.io/timeout": "10m"}}}});
    edit(
        &cloud,
        "oscp/cloud",
        json!({"spec": {"extraMounts": mounts, "glance": {"apiOverrides": {"default": route}}}}),
    )
    .await?;
    edit(&cloud, "secret/osp-secret", json!({"stringData": {"NovaPassword": "unrelated"}})).await?;
    let keys = cloud.get("secret/keystone").await?["data"].take();
    cloud
        .kubectl(
            &["annotate", "--overwrite", "secret/keystone", "keystone.openstack.org/rotatedat=2020-01-01T00:00:00Z"],
            "",
        )
        .await?;
    when(&cloud, "secret/keystone", |secret| secret["data"]["FernetKeys4"] == keys["FernetKeys0"]).await?;
    when(&cloud, "httproute/glance-default-public", |route| route["spec"]["rules"][0]["timeouts"]["request"] == "600s")
        .await?;

    for (kind, url) in [("LoadBalancer", "https://glance-default-public.openstack.svc:9292"), ("ClusterIP", public)] {
        edit_glance(
            &cloud,
            json!({"glanceAPIs": {"default": {"override": {"service": {"public": {"spec": {"type": kind}}}}}}}),
        )
        .await?;
        when(&cloud, &format!("keystoneendpoint/{GLANCE}"), |endpoint| {
            endpoint["status"]["endpoints"][1]["url"] == url
        })
        .await?;
        ready(&cloud).await?;
        assert_eq!(cloud.catalog().await?["glance public"], url);
        let given =
            cloud.get("glance/glance").await?["spec"]["glanceAPIs"]["default"]["override"]["service"]["public"].take();
        assert_eq!(given["endpointURL"].as_str(), (kind == "ClusterIP").then_some(public));
    }

    // An image without Glance in it fails the db-sync, and gets no further.
    edit_glance(&cloud, json!({"containerImage": images::PAUSE})).await?;
    when(&cloud, "oscp/cloud", |plane| {
        plane["status"]["conditions"][0]["message"].to_string().contains("Job/glance-db-sync failed")
    })
    .await?;
    assert_eq!(cloud.download("first").await?, first);
    edit_glance(&cloud, json!({"containerImage": null})).await?;
    ready(&cloud).await?;
    assert_eq!(cloud.history().await?, history(1));

    edit(&cloud, "secret/osp-secret", json!({"stringData": {"GlancePassword": format!("'{PASSWORD}'")}})).await?;
    let rolled = |set: &Value| {
        set["status"]["observedGeneration"] == 2
            && set["status"]["updatedReplicas"] == 1
            && set["status"]["readyReplicas"] == 1
    };
    when(&cloud, &format!("statefulset/{GLANCE}"), rolled).await?;
    ready(&cloud).await?;
    let second =
        eventually_within(TIMEOUT, "Traefik to find the new pod", async || cloud.upload("second").await).await?;
    assert_eq!([cloud.download("first").await?, cloud.download("second").await?], [first.clone(), second]);
    assert_eq!(cloud.history().await?, history(2));

    // Removing Glance cleans the catalog, and keeps the images for its return.
    edit(&cloud, "oscp/cloud", json!({"spec": {"glance": {"enabled": false}}})).await?;
    ready(&cloud).await?;
    assert_eq!(cloud.catalog().await?.into_keys().find(|entry| entry.starts_with("glance")), None);
    let users = cloud.client("system", &["user", "list", "-fvalue", "-cName", "--sort-column=Name"]).await?;
    assert_eq!(users, "admin\nplacement");
    edit(&cloud, "oscp/cloud", json!({"spec": {"glance": {"enabled": true}}})).await?;
    ready(&cloud).await?;
    assert_eq!(eventually_within(TIMEOUT, "the old image", async || cloud.download("first").await).await?, first);

    let messages = [
        cloud.get("events").await?.to_string(),
        cloud.get("oscp,glances,glanceapis,keystoneapis,galeras").await?.to_string(),
    ];
    let log = xtask::operator::log(&cluster).await?;
    assert!(!(messages.concat() + &log).contains("p@ss"));
    assert_torn_down_in_order(&cloud, "foreground").await
}

#[tokio::test]
#[ignore = "long: cargo xtask test --full"]
async fn a_background_delete_keeps_the_order_the_data_survives_it_and_a_namespace_can_go() -> Result<()> {
    let cloud = installed("again").await?;
    let (image, mut plane) = (cloud.upload("kept").await?, cloud.get("oscp/cloud").await?);
    assert_torn_down_in_order(&cloud, "background").await?;

    // Root and the administrator get new passwords on the old volume.
    edit(
        &cloud,
        "secret/osp-secret",
        json!({"stringData": {"DbRootPassword": "new-root", "AdminPassword": "new-admin"}}),
    )
    .await?;
    plane["metadata"] = json!({"name": "cloud"});
    cloud.kubectl(&["create", "-f-"], &plane.to_string()).await?;
    ready(&cloud).await?;
    assert_eq!(eventually_within(TIMEOUT, "the old image", async || cloud.download("kept").await).await?, image);
    cloud.kubectl(&["delete", "namespace", "again", "--timeout=8m"], "").await.map(drop)
}

#[tokio::test]
#[ignore = "long: cargo xtask test --full"]
async fn users_go_when_nothing_needs_them_and_mariadb_may_speak_any_language() -> Result<()> {
    let cloud = installed("users").await?;
    let image = cloud.upload("kept").await?;
    let took = async |step: &str| {
        eventually_within(TIMEOUT, step, async || {
            steps(&cloud).await?.iter().any(|taken| taken == step).then_some(()).context("not yet")
        })
        .await
    };

    edit_glance(&cloud, json!({"serviceUser": "images"})).await?;
    took(r#"disable the former user "glance""#).await?;
    assert_eq!(cloud.client("system", &["user", "show", "glance", "-fvalue", "-cenabled"]).await?, "False");
    assert_eq!(eventually_within(TIMEOUT, "the image", async || cloud.download("kept").await).await?, image);

    let account = json!({
        "apiVersion": "mariadb.openstack.org/v1beta1",
        "kind": "MariaDBAccount",
        "metadata": {"name": "held", "labels": {"mariaDBDatabaseName": "glance"}, "finalizers": ["openstack.org/nova"]},
        "spec": {"userName": "held", "secret": "glance-db-secret"},
    });
    cloud.kubectl(&["create", "-f-"], &account.to_string()).await?;
    when(&cloud, "mariadbaccount/held", |account| account["status"]["conditions"][0]["status"] == "True").await?;
    cloud.kubectl(&["delete", "mariadbaccount/held", "--wait=false"], "").await?;
    when(&cloud, "mariadbaccount/held", |account| account["status"].to_string().contains("openstack.org/nova")).await?;
    assert!(!steps(&cloud).await?.iter().any(|step| step.starts_with("drop the user")));
    edit(&cloud, "mariadbaccount/held", json!({"metadata": {"finalizers": ["evenkeel.dev/teardown"]}})).await?;
    took(r#"drop the user "held""#).await?;

    let german = json!({"openstack": {"customServiceConfig": "[mysqld]\nlc_messages = de_DE\n"}});
    edit(&cloud, "oscp/cloud", json!({"spec": {"galera": {"templates": german}}})).await?;
    when(&cloud, "statefulset/openstack-galera", |set| {
        set["status"]["observedGeneration"] == 2
            && set["status"]["updatedReplicas"] == 1
            && set["status"]["readyReplicas"] == 1
    })
    .await?;
    cloud.discard().await
}
