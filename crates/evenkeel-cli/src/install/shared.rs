//! Kinds that upstream's OpenStack operators serve beside others, and cannot be told to leave alone.

use evenkeel::Kind;
use evenkeel_openstack::OpenStack;
use kube::api::ListParams;
use serde_json::{Value, json};

use super::requests::live;
use super::takeover::is_foreign;
use crate::cluster::Cluster;

const OPERATOR_LABEL: &str = "openstack.org/operator-name";

/// Those whose CRD is upstream's, each with its operator's name. Someone who may not read CRDs finds none.
pub async fn kept_by_upstream(cluster: &Cluster) -> Vec<(Kind, &'static str)> {
    let mut kept = Vec::new();
    for (kind, operator) in OpenStack::SHARED_KINDS {
        let name = json!({"name": kind.crd_name()});
        let crd =
            json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": name});
        if live(cluster, &crd).await.is_ok_and(|live| live.as_ref().is_some_and(is_foreign)) {
            kept.push((kind, operator));
        }
    }
    kept
}

/// Whether one of upstream's operators has a Deployment that asks for pods.
pub async fn is_running(cluster: &Cluster, operator: &str) -> anyhow::Result<bool> {
    let params = ListParams::default().labels(&format!("{OPERATOR_LABEL}={operator}"));
    let found = cluster.list(cluster.built_in("apps/v1", "Deployment")?, None, &params).await?;
    Ok(found.objects.iter().any(|deployment: &Value| deployment["spec"]["replicas"] != 0))
}
