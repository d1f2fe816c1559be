//! The operators under every fault, on a real API server and a model of MariaDB and Keystone.

use anyhow::Result;
use evenkeel::{Engine, Settings};
use evenkeel_blocks::exposure::Backend;
use evenkeel_blocks::json::items;
use evenkeel_testkit::faults::{self, Coverage, Scenario, Stage};
use serde_json::{Value, json};

use super::model::{Cloud, Drivers};
use crate::OpenStack;

pub fn passwords(glance: &str) -> Value {
    let passwords = json!({"AdminPassword": "admin-word", "DbRootPassword": "root-word", "GlancePassword": glance, "PlacementPassword": "placement-word", "walked": "other-word"});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "osp-secret"}, "stringData": passwords})
}

pub fn engine() -> Engine {
    let mut openstack = OpenStack::default();
    (openstack.exposure.backend, openstack.exposure.domain) =
        (Some(Backend::Ingress { class: "x".into() }), Some("example.com".into()));
    openstack.add_to(Engine::default())
}

async fn created() -> Result<Scenario<Cloud>> {
    faults::cluster()?.install(&engine().crds()).await?;
    let start = async |stage: Stage<Cloud>| {
        let (mut settings, config) = (Settings::default(), stage.config());
        settings.namespace = Some(stage.namespace().to_owned());
        stage.replace_in(engine()).run(config, settings, std::future::pending()).await.ok();
    };
    let plane = json!({"apiVersion": "core.openstack.org/v1beta1", "kind": "OpenStackControlPlane", "metadata": {"name": "cloud"}, "spec": {
        "secret": "osp-secret",
        "tls": {"podLevel": {"enabled": false}},
        "galera": {"templates": {"openstack": {"storageRequest": "1Gi"}}},
        "memcached": {"templates": {"memcached": {}}},
        "keystone": {},
        "placement": {},
        "glance": {"template": {"storage": {"storageRequest": "1Gi"}, "glanceAPIs": {"default": {"type": "single"}}}},
    }});
    Ok(Scenario::new("openstack", start).given(passwords("first")).create(plane))
}

async fn scenario() -> Result<Scenario<Cloud>> {
    let scale = json!({"spec": {"keystone": {"template": {"replicas": 2}}}});
    Ok(created().await?.patch(passwords("second")).patch(scale).delete())
}

#[tokio::test]
async fn a_sample_of_faults_changes_nothing() -> Result<()> {
    scenario().await?.check(Coverage::Sample(6)).await?.ensure_at_least(1)
}

#[tokio::test]
#[ignore = "a long matrix"]
async fn no_fault_changes_anything() -> Result<()> {
    scenario().await?.check(Coverage::Thinned(25)).await?.ensure_at_least(300)
}

#[tokio::test]
#[ignore = "a long matrix"]
async fn every_field_arrives_and_can_be_rolled_back() -> Result<()> {
    let mut hints = json!({
        // Jobs are always kept.
        "preserveJobs": null,
        // The record of the name stays with the volumes.
        "uniquePodNames": null,
        // The old user stays, disabled.
        "serviceUser": null,
        // An Ingress cannot re-encrypt.
        "tls.podLevel.": null,
        // Neither Keystone nor Glance is given it.
        "spec.messagingBus": null,
        // It shows only after a day.
        "fernetRotationDays": null,
        // A database is never dropped.
        "spec.name": null,
        // They need the cache's size.
        "Scheduler": null, "imageCache.size": "1Gi",
        // These need upstream's infra-operator, or another region.
        "notificationsBus": null, "notificationBus": null, "topologyRef": null, "externalKeystoneAPI": null,
        // It is named as unsupported.
        "applicationCredential": null,
        // A GlanceAPI's is its Glance's record of the layout, and a Service's is walked.
        "spec.type": null, ".spec.type": "NodePort",
        "sessionAffinity": "ClientIP", "internalTrafficPolicy": "Local",
        "trustFlushSchedule": "5 * * * *", "dbPurge.schedule": "5 * * * *",
        ".resources": {"requests": {"cpu": "10m"}},
        "spec.extraMounts": [{"extraVol": [{
            "volumes": [{"name": "walked", "emptyDir": {"medium": "Memory"}}],
            "mounts": [{"name": "walked", "mountPath": "/walked"}],
        }]}],
    });
    // Their sections are Keystone's and Glance's again, and only upstream's operators would make them ready.
    for service in ["cinder", "neutron", "nova", "heat", "horizon", "manila", "swift"] {
        hints[format!("spec.{service}.")] = Value::Null;
    }
    // Only upstream's operators would make the sections ready, and the last two ask for nothing.
    for field in [
        "barbican",
        "designate",
        "dns",
        "ironic",
        "octavia",
        "ovn",
        "rabbitmq",
        "redis",
        "telemetry",
        "watcher",
        "quota",
        "logToDisk",
    ] {
        hints[format!("spec.{field}")] = Value::Null;
    }
    let (plane, glance, api) =
        ("core/OpenStackControlPlane/cloud", "glance/Glance/glance", "glance/GlanceAPI/glance-default-single");
    let mut failures = Vec::new();
    // An owner would put each field back, so it is paused.
    for (object, owners) in [
        ("OpenStackControlPlane/cloud", &[][..]),
        ("Galera/openstack", &[plane]),
        ("Memcached/memcached", &[plane]),
        ("KeystoneAPI/keystone", &[plane]),
        ("PlacementAPI/placement", &[plane]),
        ("Glance/glance", &[plane]),
        ("GlanceAPI/glance-default-single", &[glance]),
        ("MariaDBDatabase/glance", &[glance]),
        ("MariaDBAccount/glance", &[glance]),
        ("KeystoneService/glance", &[glance]),
        ("KeystoneEndpoint/glance-default-single", &[api]),
    ] {
        let mut scenario = created().await?.done_when(|object| {
            let (status, is_current) =
                (&object["status"], object["status"]["observedGeneration"] == object["metadata"]["generation"]);
            let is_busy = |condition: &Value| condition["type"] == "Reconciling" && condition["status"] == "True";
            is_current && (!items(&status["conditions"]).iter().any(is_busy) || status.to_string().contains("paused"))
        });
        for [group, kind, name] in
            owners.iter().filter_map(|owner| <[&str; 3]>::try_from(owner.split('/').collect::<Vec<_>>()).ok())
        {
            let metadata = json!({"name": name, "annotations": {"evenkeel.dev/paused": "true"}});
            scenario = scenario.patch(
                json!({"apiVersion": format!("{group}.openstack.org/v1beta1"), "kind": kind, "metadata": metadata}),
            );
        }
        failures.extend(scenario.walk(object, &hints).await.err().map(|error| format!("{error:#}")));
    }
    anyhow::ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}
