//! What becomes of an instance's data, with the real garbage collector.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Context;
use evenkeel_testkit::eventually_within;
use kube::ResourceExt;
use kube::api::{DeleteParams, DynamicObject, Patch, PatchParams};

use super::*;

const CLAIM: &str = "PersistentVolumeClaim";
const AUTHORITIES: [&str; 4] = ["cluster-ca", "cluster-ca-cert", "clients-ca", "clients-ca-cert"];
/// The garbage collector looks for new kinds every half minute.
const TIMEOUT: Duration = Duration::from_secs(180);

/// A stand-in for one reconciliation of Strimzi 1.2, as far as that concerns what is stored. It runs no broker.
async fn reconcile(fleet: &Fleet, index: usize) -> Result<()> {
    let name = instance(index).1;
    for claim in fleet.near(index, CLAIM).list(&Default::default()).await? {
        if claim.metadata.deletion_timestamp.is_some() {
            let unused = Patch::Merge(json!({"metadata": {"finalizers": null}}));
            fleet.near(index, CLAIM).patch(&claim.name_any(), &Default::default(), &unused).await?;
        }
    }
    let kafka = fleet.near(index, "Kafka").get_opt(&name).await?;
    let Some(kafka) = kafka.filter(|kafka| kafka.metadata.deletion_timestamp.is_none()) else { return Ok(()) };
    let owner = |kind: &str, object: &DynamicObject, owns: bool| {
        let reference =
            json!({"apiVersion": "kafka.strimzi.io/v1", "kind": kind, "name": object.name_any(), "uid": object.uid()});
        Vec::from_iter(owns.then_some(reference))
    };
    let apply = async |kind: &str, mut object: Value| {
        (object["apiVersion"], object["kind"]) = (json!("v1"), json!(kind));
        let (name, params) = (object["metadata"]["name"].as_str().context("no name")?, PatchParams::apply("strimzi"));
        anyhow::Ok(fleet.near(index, kind).patch(name, &params.force(), &Patch::Apply(&object)).await?)
    };
    let report = async |kind: &str, name: &str, status: Value| {
        let patch = Patch::Merge(json!({"status": status}));
        fleet.near(index, kind).patch_status(name, &Default::default(), &patch).await
    };

    for suffix in AUTHORITIES {
        let settings = &kafka.data["spec"][if suffix.starts_with("cluster") { "clusterCa" } else { "clientsCa" }];
        let owners = owner("Kafka", &kafka, settings["generateSecretOwnerReference"] != false);
        let metadata = json!({"name": format!("{name}-{suffix}"), "ownerReferences": owners});
        apply("Secret", json!({"metadata": metadata, "stringData": {"ca.crt": strimzi::AUTHORITY}})).await?;
    }
    let pools = fleet.near(index, "KafkaNodePool").list(&Default::default()).await?.items;
    if pools.iter().all(|pool| pool.data["spec"]["replicas"] == 0) {
        return Ok(());
    }
    let known = [&kafka].into_iter().chain(&pools).find_map(|object| object.data["status"]["clusterId"].as_str());
    let id = known.map(str::to_owned).or(kafka.uid());
    for pool in pools.iter().filter(|pool| pool.metadata.deletion_timestamp.is_none()) {
        let spec = &pool.data["spec"];
        let (volume, first) = (&spec["storage"]["volumes"][0], if spec["roles"][0] == "controller" { 1000 } else { 0 });
        for node in (first..).take(spec["replicas"].as_u64().context("no replicas")? as usize) {
            let claim = format!("data-0-{name}-{}-{node}", pool.name_any());
            // A claim that cannot be resized is left as it is.
            let live = fleet.near(index, CLAIM).get_opt(&claim).await?;
            if live.is_some_and(|live| live.data["spec"]["resources"]["requests"]["storage"] != volume["size"]) {
                continue;
            }
            let metadata = json!({
                "name": claim,
                "labels": {"strimzi.io/cluster": name},
                "annotations": spec["template"]["persistentVolumeClaim"]["metadata"]["annotations"],
                "ownerReferences": owner("KafkaNodePool", pool, volume["deleteClaim"] == true),
            });
            let spec =
                json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": volume["size"]}}});
            apply(CLAIM, json!({"metadata": metadata, "spec": spec})).await?;
            report(CLAIM, &claim, json!({"phase": "Bound"})).await?;
        }
        let status = json!({"observedGeneration": pool.metadata.generation, "clusterId": id});
        report("KafkaNodePool", &pool.name_any(), status).await?;
    }
    let ready = |object: &DynamicObject| json!({"observedGeneration": object.metadata.generation, "conditions": [{"type": "Ready", "status": "True"}]});
    for user in fleet.near(index, "KafkaUser").list(&Default::default()).await? {
        report("KafkaUser", &user.name_any(), ready(&user)).await?;
    }
    let mut status = ready(&kafka);
    status["clusterId"] = json!(id);
    report("Kafka", &name, status).await?;
    Ok(())
}

/// Lets Strimzi work until the Ready condition reads `expected`, which is "gone" once the resource is.
async fn until(fleet: &Fleet, index: usize, expected: &str) -> Result<()> {
    eventually_within(TIMEOUT, expected, async || {
        reconcile(fleet, index).await?;
        let found = match fleet.near(index, "ManagedKafka").get_opt(&instance(index).1).await? {
            Some(resource) => {
                let (status, ready) = (&resource.data["status"], &resource.data["status"]["conditions"][0]);
                ensure!(status["observedGeneration"].as_i64() == resource.metadata.generation, "the status is old");
                format!("{} {}: {}", ready["status"], ready["reason"], ready["message"]).replace('"', "")
            }
            None => "gone".to_owned(),
        };
        ensure!(found.starts_with(expected), "it is {found}");
        Ok(())
    })
    .await
}

/// Each claim's and authority's uid, the cluster id, the number of brokers, and the clients' password.
async fn stored(fleet: &Fleet, index: usize) -> Result<BTreeMap<String, Value>> {
    let (name, children) = (instance(index).1, fleet.children(index).await?);
    let field = |child: String, pointer: &str| json!(children.get(&child).and_then(|child| child.pointer(pointer)));
    let claims = fleet.near(index, CLAIM).list(&Default::default()).await?;
    let mut stored: BTreeMap<_, _> = claims.iter().map(|claim| (claim.name_any(), json!(claim.uid()))).collect();
    stored.extend(AUTHORITIES.map(|ca| (ca.to_owned(), field(format!("Secret/{name}-{ca}"), "/metadata/uid"))));
    stored.insert("id".into(), field(format!("Kafka/{name}"), "/status/clusterId"));
    stored.insert("brokers".into(), field(format!("KafkaNodePool/{name}-brokers"), "/spec/replicas"));
    stored.insert("password".into(), field(format!("Secret/{name}-connection"), "/data/password"));
    Ok(stored)
}

fn without_oauth(index: usize) -> Value {
    let mut resource = manifest(index);
    (resource["spec"]["oauth"], resource["spec"]["endpoint"]["tls"]) = (Value::Null, Value::Null);
    resource
}

async fn delete(fleet: &Fleet, index: usize, kind: &str, suffix: &str, how: &DeleteParams) -> Result<()> {
    Ok(fleet.near(index, kind).delete(&(instance(index).1 + suffix), how).await.map(drop)?)
}

#[tokio::test]
async fn data_survives_every_delete_and_only_the_flag_erases_it() -> Result<()> {
    let fleet = &with_strimzi().await?;
    let _operator = fleet.run(Path::new(EVENKEEL), &["run", "--operators=kafka"])?;
    // It has grown, so the manifest alone asks for fewer brokers than hold data.
    let start = async |index: usize| {
        let mut grown = without_oauth(index);
        grown["spec"]["capacity"]["maxPartitions"] = json!(3000);
        fleet.create(grown).await?;
        until(fleet, index, "True Ready").await?;
        stored(fleet, index).await
    };
    let survives = async |index: usize, how: DeleteParams| {
        let before = start(index).await?;
        delete(fleet, index, "ManagedKafka", "", &how).await?;
        until(fleet, index, "gone").await?;
        fleet.create(without_oauth(index)).await?;
        until(fleet, index, "True Ready").await?;
        assert_eq!(stored(fleet, index).await?, before);
        assert!(before.len() == 9 + 4 + 3 && !before.values().any(Value::is_null), "{before:?}");
        anyhow::Ok(())
    };
    let survives_losing_children = async |index: usize| {
        let before = start(index).await?;
        fleet.edit(index, "ManagedKafka", "", json!({"spec": {"capacity": {"maxPartitions": 100}}})).await?;
        until(fleet, index, "True Ready").await?;
        for (kind, suffix) in [("Kafka", ""), ("KafkaNodePool", "-brokers"), ("KafkaNodePool", "-controllers")] {
            delete(fleet, index, kind, suffix, &DeleteParams::foreground()).await?;
        }
        eventually_within(TIMEOUT, "the children to be back", async || {
            reconcile(fleet, index).await?;
            let children = fleet.children(index).await?;
            ensure!(children.values().all(|child| child["metadata"]["deletionTimestamp"].is_null()));
            ensure!(stored(fleet, index).await? == before);
            Ok(())
        })
        .await
    };
    let is_erased = async |index: usize| {
        until(fleet, index, "False Deleted").await?;
        eventually("all to be gone", async || {
            let (children, claims) =
                (fleet.children(index).await?, fleet.near(index, CLAIM).list(&Default::default()).await?);
            ensure!(children.is_empty() && claims.items.is_empty(), "{:?} are left", children.keys());
            Ok(())
        })
        .await
    };
    let erased_while_running = async |index: usize| {
        start(index).await?;
        // The brokers' volumes cannot grow, so Strimzi no longer touches their claims.
        fleet.edit(index, "ManagedKafka", "", json!({"spec": {"capacity": {"maxDataRetentionSize": "9Ti"}}})).await?;
        until(fleet, index, "True Ready").await?;
        fleet.edit(index, "ManagedKafka", "", json!({"spec": {"deleted": true}})).await?;
        is_erased(index).await
    };
    let erased_later = async |index: usize| {
        start(index).await?;
        delete(fleet, index, "ManagedKafka", "", &DeleteParams::background()).await?;
        until(fleet, index, "gone").await?;
        let mut flagged = without_oauth(index);
        flagged["spec"]["deleted"] = json!(true);
        fleet.create(flagged).await?;
        is_erased(index).await
    };
    tokio::try_join!(
        survives(0, DeleteParams::background()),
        survives(1, DeleteParams::foreground()),
        survives(2, DeleteParams::orphan()),
        survives_losing_children(3),
        erased_while_running(4),
        erased_later(5),
    )?;
    Ok(())
}
