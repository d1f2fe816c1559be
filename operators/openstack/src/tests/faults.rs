//! The operators under every fault, on a real API server and a model of MariaDB and Keystone.

use anyhow::Result;
use evenkeel::{Engine, Settings};
use evenkeel_blocks::exposure::Backend;
use evenkeel_testkit::faults::{self, Coverage, Scenario, Stage};
use serde_json::{Value, json};

use super::model::{Cloud, Drivers};
use crate::OpenStack;

pub fn passwords(glance: &str) -> Value {
    let passwords = json!({"AdminPassword": "admin-word", "DbRootPassword": "root-word", "GlancePassword": glance, "walked": "other-word"});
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
    assert!(scenario().await?.check(Coverage::Sample(6)).await?.total() > 0);
    Ok(())
}

#[tokio::test]
#[ignore = "a long matrix"]
async fn no_fault_changes_anything() -> Result<()> {
    assert!(scenario().await?.check(Coverage::Thinned(25)).await?.total() >= 300);
    Ok(())
}
