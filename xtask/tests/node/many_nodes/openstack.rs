use std::time::Instant;

use serde_json::json;
use xtask::openstack::Cloud;
use xtask::s3::{BUCKET, LOGIN, S3};

use super::galera::{settled, worker_under};
use super::*;
use crate::openstack::rows::Rows;
use crate::openstack::traffic::Traffic;
use crate::openstack::{apply, edit, ready, when};

const PRODUCTION: &str = include_str!("../../../../examples/openstack/production.yaml");

async fn installed(s3: &S3) -> Result<Cloud> {
    let cloud = Cloud::new(&cluster().await?, "production", &traefik().await?.authority).await?;
    cloud
        .kubectl(&["create", "secret", "generic", "s3-ca", &format!("--from-file={}", s3.authority.display())], "")
        .await?;
    let ours = [
        ("https://s3.example.com", &*s3.endpoint),
        ("= images", &format!("= {BUCKET}")),
        ("change-me-key", LOGIN[0].1),
        ("change-me-secret", LOGIN[1].1),
    ];
    let manifests = ours.iter().fold(PRODUCTION.to_owned(), |text, (example, own)| text.replace(example, own));
    apply(&cloud, &manifests, json!({"tls": {"caBundleSecretName": "s3-ca"}})).await?;
    Ok(cloud)
}

/// The control plane's status can be a moment behind its pods.
async fn whole(cloud: &Cloud) -> Result<()> {
    let is_whole = |workload: &Value| {
        let (wanted, status) = (&workload["spec"]["replicas"], &workload["status"]);
        ["readyReplicas", "updatedReplicas", "replicas"].iter().all(|count| status[count] == *wanted)
            && status["observedGeneration"] == workload["metadata"]["generation"]
    };
    when(cloud, "statefulsets,deployments", |all| all["items"].as_array().into_iter().flatten().all(is_whole)).await?;
    settled(cloud, 3).await?;
    ready(cloud).await
}

#[tokio::test]
#[ignore = "--full"]
async fn on_three_nodes_no_request_fails_in_drains_or_rollouts_and_it_returns_after_power_cuts() -> Result<()> {
    let cluster = cluster().await?;
    let mut nodes = Worker::all(cluster.dir())?;
    let spare = nodes.split_off(3);
    for node in &spare {
        kubectl(&format!("drain {} --delete-emptydir-data", node.name())).await?;
    }
    let s3 = S3::start(&cluster, 9100).await?;
    let cloud = installed(&s3).await?;
    assert!(cloud.history().await?.values().all(|[revisions, _]| *revisions == 1), "{:?}", cloud.history().await?);
    let (traffic, rows) =
        (Traffic::start(&cloud, "change-me-admin").await?, Rows::start(&cloud, "change-me-root").await?);
    let stored = s3.names("").await?;
    assert!(traffic.tally().images[..10].iter().all(|image| stored.contains(image)), "{stored:?}");

    let server = "glance-default-external-api-0";
    let cached = cloud.kubectl(&["exec", server, "--", "ls", "/var/lib/glance/image-cache"], "").await?;
    assert!(traffic.tally().images.iter().any(|image| cached.contains(image)), "{cached}");
    for chore in ["cleaner", "pruner"] {
        cloud.kubectl(&["create", "job", chore, &format!("--from=cronjob/{server}-{chore}")], "").await?;
        when(&cloud, &format!("job/{chore}"), |job| job["status"]["succeeded"] == 1).await?;
        cloud.kubectl(&["delete", "job", chore], "").await?;
    }

    for node in &nodes {
        kubectl(&format!("drain {} --delete-emptydir-data --timeout=10m", node.name())).await?;
        kubectl(&format!("uncordon {}", node.name())).await?;
        whole(&cloud).await?;
        eprintln!("{} was drained", node.name());
    }
    let config = json!({"template": {"customServiceConfig": "[DEFAULT]\nuse_stderr = true\n"}});
    let cache = json!({"templates": {"memcached": {"cacheSize": 512}}});
    edit(
        &cloud,
        "oscp/cloud",
        json!({"spec": {"memcached": cache, "keystone": config, "glance": {"template": {"apiTimeout": 90}}}}),
    )
    .await?;
    until("the rollouts", async || {
        let history = cloud.history().await?;
        let rolled = history.values().filter(|[revisions, _]| *revisions == 2).count();
        ensure!(rolled == 4, "{history:?}");
        Ok(())
    })
    .await?;
    whole(&cloud).await?;
    traffic.steady().await?;
    eprintln!("{} images made the round trip through the drains and the rollouts", traffic.tally().images.len());
    assert_eq!((traffic.tally().failures, rows.tally().failures), (vec![], vec![]));

    let back_after =
        |since: Instant| traffic.tally().failures.last().map(|(time, _)| time.saturating_duration_since(since));
    let writer = worker_under(&cloud, &cloud.get("galera/openstack").await?["status"]["writer"]).await?;
    writer.power_off().await?;
    let cut = Instant::now();
    traffic.steady().await?;
    eprintln!("the last request failed {:.0?} after the writer's node lost power", back_after(cut));
    writer.power_on().await?;
    whole(&cloud).await?;
    traffic.steady().await?;

    for node in &nodes {
        node.power_off().await?;
    }
    futures::future::try_join_all(nodes.iter().map(Worker::power_on)).await?;
    let restored = Instant::now();
    traffic.steady().await?;
    eprintln!("the last request failed {:.0?} after all three nodes had power again", back_after(restored));
    whole(&cloud).await?;
    rows.assert_none_lost().await?;
    traffic.assert_no_image_lost().await?;

    drop((traffic, rows));
    for node in &spare {
        kubectl(&format!("uncordon {}", node.name())).await?;
    }
    cloud.discard().await
}
